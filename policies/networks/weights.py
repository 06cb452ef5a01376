"""Saved networks: safetensors files that say what they hold. Nothing in one is executed."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from ...cohorts.arrays import Array
from ...cohorts.errors import InputError, check_version
from ...cohorts.files import check_undamaged, checksum, open_input, saving

FORMAT_VERSION = 2  # version 1 had no checksum, and no scale of the scores
HEADER = "nevisim"  # one entry, since safetensors writes several in no fixed order


def save_weights(
    path: str | Path, kind: str, tensors: Mapping[str, Array], settings: Mapping[str, Any]
) -> None:
    """Write the file whole or not at all. `settings` holds JSON values."""
    # Through JSON first, so that the checksum is of the settings as they will be read.
    stored = json.loads(json.dumps(dict(settings)))
    header = {"format_version": FORMAT_VERSION, "kind": kind, "settings": stored}
    arrays = {name: np.asarray(values, order="C") for name, values in tensors.items()}
    content = save(arrays, {HEADER: json.dumps(header | {"sha256": checksum(arrays, header)})})
    with saving(Path(path)) as staged:
        staged.write_bytes(content)


def load_weights(path: str | Path) -> tuple[str, dict[str, Array], dict[str, Any]]:
    """Return the kind of network, its tensors and its settings. A damaged file is refused."""
    path = Path(path)
    try:
        if not path.is_file():
            raise InputError(f"There is no file {path}.")
        with open_input(path), safe_open(path, "numpy") as file:
            header, saved = _header(path, file.metadata() or {})
            tensors = {name: file.get_tensor(name) for name in list(file.keys())}
    except PermissionError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (SafetensorError, OSError) as error:
        raise InputError(f"{path} is damaged, or is not a safetensors file: {error}") from error
    check_undamaged(path, tensors, header, saved)
    return header["kind"], tensors, header["settings"]


def _header(path: Path, metadata: dict[str, str]) -> tuple[dict[str, Any], str | None]:
    """Return what the file says that it holds, and its checksum if its format has one."""
    try:
        saved = json.loads(metadata[HEADER])
        header = {name: saved[name] for name in ("format_version", "kind", "settings")}
    except (KeyError, TypeError, ValueError):
        raise InputError(f"{path} is not a network that nevisim saved.") from None
    try:
        version = check_version("weights", header["format_version"], FORMAT_VERSION)
    except InputError as error:
        raise InputError(f"{path}: {error} Use the nevisim that wrote it.") from None
    return header, saved.get("sha256", None if version == 1 else "")
