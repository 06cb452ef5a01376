"""Running the frozen part of a network once for each image, with its output kept on disk."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch

from ..arrays import Array
from ..errors import InputError
from ..files import replacing
from .files import read_pixels
from .network import ImageNetwork

BATCH = 16
RECIPE = "nevisim-classifier-1"  # change it when the frozen outputs change, so that old ones lapse


def frozen_batch(network: ImageNetwork, paths: Sequence[Path]) -> Array:
    """Return what is the same at each showing of some images.

    That is the frozen part's output, as float16, which halves the cache. Where images are varied
    at each showing, it is only their pixels.
    """
    pixels = np.stack([read_pixels(path, network.layout.size) for path in paths])
    if network.layout.augmented:
        return pixels
    return network.frozen(torch.from_numpy(pixels)).half().cpu().numpy()


def frozen_outputs(
    network: ImageNetwork,
    paths: Sequence[Path],
    cache: Path | None,
    scratch: Path,
    progress: Callable[[float], None],
) -> Array:
    """A row for each image, mapped from a file that is reused while nothing in it would change.

    The file goes in `scratch` where there is no `cache`, or it cannot be written.
    """
    name = f"{_fingerprint(network, paths)}.npy"
    if cache is not None:
        with suppress(OSError, ValueError, EOFError):  # absent or cut short
            return np.load(cache / name, mmap_mode="r")  # type: ignore[no-any-return]
        with suppress(InputError):
            return _write(network, paths, cache / name, progress)
    return _write(network, paths, scratch / name, progress)


def _write(
    network: ImageNetwork, paths: Sequence[Path], path: Path, progress: Callable[[float], None]
) -> Array:
    # Plain writes: through a memory map, a full disk would kill the process.
    with replacing(path) as staged, staged.open("wb") as file:
        first = frozen_batch(network, paths[:1])
        header = np.lib.format.header_data_from_array_1_0(np.ascontiguousarray(first))
        shape = (len(paths), *first.shape[1:])
        np.lib.format.write_array_header_1_0(file, header | {"shape": shape})
        for start in range(0, len(paths), BATCH):
            progress(start / len(paths))
            file.write(frozen_batch(network, paths[start : start + BATCH]).tobytes())
    outputs: Array = np.load(path, mmap_mode="r")
    return outputs


def _fingerprint(network: ImageNetwork, paths: Sequence[Path]) -> str:
    layout = network.layout
    settings = (RECIPE, layout.size, layout.tuned_blocks, layout.mean, layout.sd, layout.augmented)
    digest = hashlib.sha256(repr(settings).encode())
    for name, weight in network.backbone.state_dict().items():
        if not name.startswith("pooler"):  # unused, and random where a checkpoint has none
            digest.update(weight.cpu().numpy().tobytes())
    for path in paths:
        digest.update(path.read_bytes())
    return digest.hexdigest()[:32]
