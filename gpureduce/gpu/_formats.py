"""What a shader sees of each texture format."""

from __future__ import annotations

import re
from typing import Any, Literal

import attrs
import numpy as np

from gpureduce._errors import ArgumentError
from gpureduce._memo import memoised

Aspect = Literal["depth", "stencil"]


@attrs.frozen
class TexelFormat:
    # The format and aspect of a view that shaders can read.
    view_format: str
    view_aspect: str
    # "f32", "u32" or "i32".
    sampled: str
    channels: str
    # For "unorm" and "snorm" formats, the stored integers that stand for 1.0.
    normalised: Literal["unorm", "snorm"] | None = None
    colour_steps: int = 1
    alpha_steps: int = 1
    srgb: bool = False
    is_colour: bool = True

    def element(self, raw: bool) -> np.dtype[Any]:
        """The NumPy type of a channel. With `raw`, a normalised format gives what it stores."""
        if self.normalised and raw:
            kind = "u" if self.normalised == "unorm" else "i"
            return np.dtype(f"{kind}{1 if self.colour_steps < 256 else 2}")
        name = self.view_format.replace("10a2", "16")
        width = re.search(r"(8|16)([us]int|float)$|stencil(8)", name)
        return np.dtype(f"{self.sampled[0]}{int(width[1] or width[3]) // 8 if width else 4}")


@memoised
def texel_format(name: str, aspect: Aspect | None) -> TexelFormat:
    """With no `aspect`, a format that has both depth and stencil gives its depth."""
    if name.startswith(("depth", "stencil")):
        return _depth_or_stencil(name, aspect)
    if aspect is not None:
        raise ArgumentError(f"{name} is a colour format with no {aspect} aspect; leave aspect out")
    return _colour(name)


def is_compressed(name: str) -> bool:
    return name.startswith(("bc", "etc2", "eac", "astc"))


def texel_bytes(name: str) -> int:
    """The bytes of a texel, going by the format's name. A compressed texel counts as 1."""
    if is_compressed(name):
        return 1
    fields = re.findall(r"(?:depth|stencil|([rgbae]+))(\d+)", name)
    return sum(max(len(channels), 1) * int(bits) for channels, bits in fields) // 8


def _depth_or_stencil(name: str, aspect: Aspect | None) -> TexelFormat:
    aspect = aspect or ("depth" if "depth" in name else "stencil")
    if aspect not in name:
        raise ArgumentError(f"{name} has no {aspect} aspect; leave aspect out")
    view_aspect = f"{aspect}-only" if "-" in name else "all"
    if aspect == "stencil":
        return TexelFormat("stencil8", view_aspect, "u32", "r", is_colour=False)
    depth = TexelFormat(name.removesuffix("-stencil8"), view_aspect, "f32", "r", is_colour=False)
    if name == "depth16unorm":
        return attrs.evolve(depth, normalised="unorm", colour_steps=65535)
    return depth


def _colour(name: str) -> TexelFormat:
    sampled = "u32" if name.endswith("uint") else "i32" if name.endswith("sint") else "f32"
    layout = re.sub(r"^(bc\w+|etc2|eac)-", "", "rgba8" if name.startswith("astc") else name)
    layout = re.sub(r"(unorm|snorm|uint|sint|ufloat|float|-).*", "", layout)
    channels = "".join(channel for channel in "rgba" if channel in layout)
    plain = TexelFormat(name, "all", sampled, channels, srgb=name.endswith("-srgb"))
    if "norm" not in name:
        return plain
    # Block-compressed formats name no width, and decode to 8 bits.
    bits = int(width[0]) if (width := re.search(r"\d+", layout)) else 8
    if "snorm" in name:
        steps = 2 ** (bits - 1) - 1
        return attrs.evolve(plain, normalised="snorm", colour_steps=steps, alpha_steps=steps)
    steps = 2**bits - 1
    alpha_steps = 3 if name == "rgb10a2unorm" else steps
    return attrs.evolve(plain, normalised="unorm", colour_steps=steps, alpha_steps=alpha_steps)
