"""Lets one recording serve many regions of a texture, so that dragging one plans nothing.

Work that gives one result for an image is recorded for a *padded region*: one at the texture's
corner that is a little larger than the real one. Two uniforms then move and crop it. The padding
depends on the region's size alone, so a result does not depend on the regions that came before.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from gpureduce.inputs._texture_parts import Region, clipped

# In texels. Most tiles are at least this large, so the padding adds few tiles.
_STEP = 64


class PaddedRegion(NamedTuple):
    """The region that a recording is made for. `cropped` narrows it down to the real region."""

    x: int
    y: int
    width: int
    height: int


def padded(region: Region | None, size: tuple[int, int] | None) -> Region | None:
    """The padded region. An empty region, or any on a texture of unknown size, stays as it is."""
    if region is None or size is None:
        return region
    (*_, width, height), (right, bottom) = clipped(region, *size), size
    if not (width and height):
        return region
    return PaddedRegion(
        0, 0, min(width + -width % _STEP, right), min(height + -height % _STEP, bottom)
    )


def cropped(resources: Mapping[str, Any], region: Region) -> dict[str, Any]:
    """The uniforms that make a dispatch for a padded region read `region` instead."""
    image = resources.get("image")
    if image is None or 0 in image["size"]:
        return {}
    x, y, width, height = region
    placement = resources["source.placement"]
    across, down = image["whole_tiles"]
    tile_width, tile_height = image["tile_size"]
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
