"""What the readers of images give: one tensor for each channel."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from gpureduce._typing import NumPyArray
from gpureduce.tensors import Tensor

RGB = ("red", "green", "blue")
CMYK = ("cyan", "magenta", "yellow", "black")
_BY_COUNT = {1: ("grey",), 2: ("grey", "alpha"), 3: RGB, 4: (*RGB, "alpha")}

Image = list[Tensor]
Note = Callable[[str], object]
"""Takes a line for the user, about something that is missing or left out."""


def channels_of(pixels: NumPyArray, names: Sequence[str] | None = None) -> Image:
    """The channels are the last axis."""
    names = names or _BY_COUNT[pixels.shape[-1]]
    return [Tensor(name, pixels[..., k]) for k, name in enumerate(names)]


def numbered(images: list[Image]) -> list[Image]:
    """Tells the channels of several images in one file apart."""
    if len(images) == 1:
        return images
    return [
        [Tensor(f"image {number} {channel.name}", channel) for channel in image]
        for number, image in enumerate(images)
    ]
