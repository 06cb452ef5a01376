"""Views of an image that leave its diagnosis as it is. A dermoscopy image has no right way up.

Pixels are (images, side, side, RGB), with values up to 255.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample

from ..arrays import Array

# Assumptions. Each is the most by which an image is varied.
ZOOM, STRETCH = (0.65, 1.1), 1.2  # the share of the side that is shown, and its width for height
SHIFT = 0.15  # of half the side
BRIGHTNESS, TINT, CONTRAST, SATURATION = 0.2, 0.07, 0.2, 0.25  # as logarithms of factors


def views(pixels: Tensor) -> Iterator[Tensor]:
    """Yield the four quarter turns of the images, and of their mirror images."""
    for side in pixels, pixels.flip(2):
        for turns in range(4):
            yield side.rot90(turns, (1, 2))


def varied(pixels: Tensor, random: np.random.Generator) -> Tensor:
    """Return each image turned, mirrored, cropped and recoloured at random, as floats."""
    count = len(pixels)

    def factors(reach: float, columns: int = 1) -> Array:
        return np.exp(random.uniform(-reach, reach, (count, columns)))

    angle = random.uniform(0, 2 * np.pi, count)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]).T
    sides = random.uniform(*ZOOM, (count, 1)) * factors(np.log(STRETCH) / 2, 2)
    sides[:, 0] *= random.choice([-1, 1], count)
    moves = np.dstack([turn * sides[:, None], random.uniform(-SHIFT, SHIFT, (count, 2))])
    colours = factors(BRIGHTNESS) * factors(TINT, 3), factors(CONTRAST), factors(SATURATION)
    drawn = np.hstack([moves.reshape(count, 6), *colours]).astype(np.float32)
    move, gain, contrast, saturation = torch.as_tensor(drawn, device=pixels.device).split(
        [6, 3, 1, 1], dim=1
    )

    images: Tensor = pixels.permute(0, 3, 1, 2).float()
    grid = affine_grid(move.unflatten(1, (2, 3)), list(images.shape), align_corners=False)
    images = grid_sample(images, grid, padding_mode="reflection", align_corners=False)
    images = images * gain[..., None, None]
    images = images.mean((2, 3), keepdim=True).lerp(images, contrast[..., None, None])
    images = images.mean(1, keepdim=True).lerp(images, saturation[..., None, None])
    return images.clamp(0, 255).permute(0, 2, 3, 1)
