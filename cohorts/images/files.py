"""Finding and decoding a folder's images."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from ..arrays import Array
from ..errors import InputError

SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp")


def content_hash(path: Path) -> str:
    """Return a short hash, by which a file is recognised under another name."""
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16]


def find_images(folder: Path) -> dict[str, Path]:
    """The images in a folder and its subfolders, by id."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    found: dict[str, Path] = {}
    for path in sorted(folder.rglob("*")):
        hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if path.suffix.lower() in SUFFIXES and not hidden and not path.is_dir():
            if path.stem in found:
                raise InputError(f"{found[path.stem]} and {path} have the same image id.")
            found[path.stem] = path
    if not found:
        raise InputError(f"{folder} holds no images ({', '.join(SUFFIXES)}).")
    return found


def read_pixels(path: Path, size: int) -> Array:
    """The whole image, upright and squashed to a square, as RGB bytes."""
    try:
        with Image.open(path) as image:
            if image.mode.startswith(("I", "F")):  # converting would clip these to white
                raise ValueError("it has more than 8 bits a channel")
            image.draft("RGB", (2 * size, 2 * size))  # large JPEGs decode faster at a fraction
            upright = ImageOps.exif_transpose(image).convert("RGB")
            return np.asarray(upright.resize((size, size), Image.Resampling.BICUBIC))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read the image {path}: {error}.") from error


def check_readable(paths: Sequence[Path], progress: Callable[[float], None]) -> None:
    """Name the unreadable images now, not an hour into a run."""
    faults = []
    for done, path in enumerate(paths):
        progress(done / len(paths))
        try:
            read_pixels(path, 8)
        except InputError as error:
            faults.append(str(error))
    if faults:
        more = [f"And {len(faults) - 20:,} more."] if len(faults) > 20 else []
        raise InputError("\n".join(faults[:20] + more))
