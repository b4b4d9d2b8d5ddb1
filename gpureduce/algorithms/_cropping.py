"""Lets one recording serve many regions of a texture, so that dragging one plans nothing.

Work that gives one result for an image is recorded for a *window* at the texture's corner, a little
larger than the region. Two uniforms then crop it. The window depends on the region's size alone, so
a result does not depend on the regions that came before.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from gpureduce.inputs._texture_parts import Region

# In texels. Most tiles are at least this large, so the window adds few.
_STEP = 64


class CropWindow(NamedTuple):
    """A region that `cropped` must narrow down."""

    x: int
    y: int
    width: int
    height: int


def window_for(region: Region, right: int, bottom: int) -> Region:
    """A region that is empty, or that does not fit the texture, is its own window."""
    x, y, width, height = region
    if not (0 < width <= right - x and 0 < height <= bottom - y):
        return region
    return CropWindow(
        0, 0, min(width + -width % _STEP, right), min(height + -height % _STEP, bottom)
    )


def cropped(resources: Mapping[str, Any], region: Region) -> dict[str, Any]:
    """What a dispatch needs in place of its own uniforms of walks/patches.wesl and its input."""
    image = resources.get("image")
    if image is None or 0 in image["size"]:
        return {}
    (x, y, width, height), placement = region, resources["source.placement"]
    (across, down), (tile_width, tile_height) = image["whole_tiles"], image["tile_size"]
    return {
        "source.placement": {**placement, "origin": (x, y, placement["origin"][2])},
        "image": {
            **image,
            "size": (width, height),
            "whole_tiles": (min(across, width // tile_width), min(down, height // tile_height)),
            "row_pitch": width,
            "layer_pitch": width * height,
        },
    }
