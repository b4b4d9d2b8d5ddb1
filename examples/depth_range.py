"""The depth range of a pygfx scene, with the background masked.

The background has depth 1, which would always be the maximum, so `where` leaves it out. The range
then fits the camera's clipping planes to what it sees.

Usage: python examples/depth_range.py [FOLDER]
"""

import numpy as np
import pygfx as gfx
from _scene import avenue, distance, save
from rendercanvas.offscreen import RenderCanvas

from gpureduce import ops
from gpureduce.pygfx import ReducePass

canvas = RenderCanvas(size=(480, 320))
renderer = gfx.WgpuRenderer(canvas, pixel_scale=1, ppaa="none")
scene, camera, _ = avenue()
canvas.request_draw(lambda: renderer.render(scene, camera))

depth = ReducePass(ops.minmax, "depth", where=lambda depth: depth < 1)
renderer.effect_passes = [depth, *renderer.effect_passes]
pictures = {"scene": np.asarray(canvas.draw())}
ends = depth.flush()
assert ends is not None
nearest, farthest = (distance(value, camera) for value in ends)
print(f"the visible surfaces lie {nearest:.2f} to {farthest:.2f} units from the camera")

renderer.effect_passes = [depth, gfx.renderers.wgpu.DepthPass()]
for near, far in [camera.depth_range, (0.99 * nearest, 1.01 * farthest)]:
    camera.depth_range = near, far
    pictures[f"depth, clipping at {near:.1f} and {far:.1f}"] = np.asarray(canvas.draw())
save("depth_range.png", pictures)
