"""The nearest and farthest depth in each 16×16 tile of a pygfx frame.

Tiled light culling and occlusion tests start from these bounds. A kernel would take
`bounds.reducer` as an argument; here they are read back and painted.

Usage: python examples/tile_depth_bounds.py [FOLDER]
"""

import numpy as np
import pygfx as gfx
from _scene import Picture, avenue, distance, save
from cmap import Colormap
from rendercanvas.offscreen import RenderCanvas

import gpureduce as gr
from gpureduce import ops
from gpureduce.pygfx import ReducePass

canvas = RenderCanvas(size=(440, 320))
renderer = gfx.WgpuRenderer(canvas, pixel_scale=2, ppaa="none")
scene, camera, _ = avenue()
canvas.request_draw(lambda: renderer.render(scene, camera))

bounds = ReducePass(
    lambda depth: gr.ReduceTextureToBuffer(
        depth, ops.minmax, tile_size=(16, 16), where=lambda depth: depth < 1
    ),
    "depth",
)
renderer.effect_passes = [bounds, *renderer.effect_passes]
frame = np.asarray(canvas.draw())

# Arrays of (rows, columns). A tile that shows only background has NaN.
depths = bounds.flush()
assert depths is not None
nearest, farthest = (distance(depth, camera) for depth in depths)
print(f"{nearest.shape[0]} rows of {nearest.shape[1]} tiles of {bounds.reducer.tile_size} texels")


def painted(share: Picture, colormap: str) -> Picture:
    """Each tile's value, from 0 to 1, as a coloured square with a dark edge."""
    colours = Colormap(colormap, bad="#1b2130")(share, bytes=True)
    square = np.pad(np.ones((7, 7, 1)), [(0, 1), (0, 1), (0, 0)], constant_values=0.7)
    return np.kron(colours, square).astype(np.uint8)


low, high = np.nanmin(nearest), np.nanmax(farthest)
nearness = np.log(high / nearest) / np.log(high / low)
spread = np.sqrt((farthest - nearest) / np.nanmax(farthest - nearest))
save(
    "tile_depth_bounds.png",
    {
        "a pygfx frame": frame,
        "nearest depth in each tile": painted(0.1 + 0.9 * nearness, "mako"),
        "farthest minus nearest": painted(0.1 + 0.9 * spread, "inferno"),
    },
)
