"""Ten million points as a shaded density image in fastplotlib, binned again at each pan and zoom.

The points stay on the GPU. Each is counted in the pixel that it falls on, and the counts are shaded
by their logarithm into the texture that is drawn. A pan sets two Params, and reads nothing back.

Usage: python examples/density.py [FOLDER | --window]
"""

import os
import sys
from typing import Any

# Importing fastplotlib chooses a window toolkit, and fails if there is none.
if "--window" not in sys.argv:
    os.environ["RENDERCANVAS_BACKEND"] = "offscreen"

import fastplotlib as fpl
import numpy as np
import pygfx as gfx
from _scene import write

import gpureduce as gr
from gpureduce import ops
from gpureduce.pygfx import texture

# Clifford's attractor, as 100,000 orbits of 100 steps.
positions = np.empty((100, 100_000, 2), np.float32)
x, y = np.random.default_rng(3).uniform(-1, 1, (2, positions.shape[1])).astype(np.float32)
for step in range(-20, len(positions)):
    x, y = np.sin(-1.4 * y) + np.cos(-1.4 * x), np.sin(1.6 * x) + 0.7 * np.cos(1.6 * y)
    positions[step, :, 0], positions[step, :, 1] = x, y


class DensityImage:
    """An image that covers what a plot's camera sees, with a bin for each pixel."""

    def __init__(self, plot: fpl.layouts.Subplot, points: gr.Array) -> None:
        self.points, self.size = points, (1, 1)
        self.across, self.up = gr.Param([0.0, 1.0]), gr.Param([0.0, 1.0])
        self.counts = gr.ReduceBuffer(points[:, 0], ops.count, by=self.pixel())
        peak: Any = gr.ReduceBuffer(self.counts, ops.max)
        self.shaded = gr.Map(
            self.counts,
            lambda count: np.log1p(np.float32(count)) / np.log1p(np.float32(peak) + 1),
            out="r32float",
        )
        material = gfx.ImageBasicMaterial(clim=(0, 1), map=gfx.cm.inferno)
        self.image = gfx.Image(gfx.Geometry(grid=texture(self.shaded)), material)
        plot.scene.add(self.image)
        plot.add_animations(self.redraw)

    def pixel(self) -> tuple[object, object]:
        (x, y), (width, height) = self.points.T, self.size
        return gr.bins(y, height, self.up), gr.bins(x, width, self.across)

    def redraw(self, plot: fpl.layouts.Subplot) -> None:
        """Called before each frame. It follows the camera, and so the mouse in a window."""
        width, height = (max(int(length), 1) for length in plot.viewport.logical_size)
        if (width, height) != self.size:
            self.size = width, height
            self.counts.by = self.pixel()
        plot.camera.set_view_size(width, height)
        corners = np.linalg.solve(plot.camera.camera_matrix, [[-1, 1], [-1, 1], [0, 0], [1, 1]])
        (left, right), (bottom, top) = self.across.value, self.up.value = corners[:2]
        self.shaded.run()
        # pygfx puts the centre of the first texel at the image's origin.
        step = (right - left) / width, (top - bottom) / height
        self.image.local.scale = *step, 1
        self.image.local.position = left + step[0] / 2, bottom + step[1] / 2, 0


views = {"10,000,000 points": (-2.1, 2.1, -1.8, 1.8), "zoomed": (0.1, 1.1, 0.4, 1.3)}
figure = fpl.Figure((1, 2), size=(1100, 520), names=list(views))
points = gr.asarray(positions.reshape(-1, 2), device=figure.renderer.device)
images = [DensityImage(plot, points) for plot in figure]

figure.show(autoscale=False, axes_visible=False)
for plot, rect in zip(figure, views.values(), strict=True):
    plot.camera.show_rect(*rect)
    plot.camera.zoom = 1

if "--window" not in sys.argv:
    write("density.png", np.asarray(figure.canvas.draw()))
elif __name__ == "__main__":
    fpl.loop.run()
