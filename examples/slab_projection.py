"""A live maximum projection of a slab that moves through a volume, in pygfx.

The projection is written to a texture that pygfx draws. Nothing is read back.

Usage: python examples/slab_projection.py [FOLDER]
"""

import numpy as np
import pygfx as gfx
from _scene import Picture, save
from cmap import Colormap
from rendercanvas.offscreen import RenderCanvas

import gpureduce as gr
from gpureduce import ops
from gpureduce.pygfx import source, texture

LAYERS, SIDE = 64, 300
rng = np.random.default_rng(4)


def neuron() -> Picture:
    """A confocal stack of dendrites that fork, and grow thinner and dimmer."""
    light = rng.integers(0, 250, (LAYERS, SIDE, SIDE), np.uint16)
    around, shape = np.mgrid[-7:8, -7:8, -7:8], np.array(light.shape)
    angles = np.linspace(0, 2 * np.pi, 7, endpoint=False)
    tips = [(shape / 2, np.array([0.5 * np.cos(3 * a), np.sin(a), np.cos(a)]), 2.6) for a in angles]
    while tips:
        place, heading, radius = tips.pop()
        for _ in range(rng.integers(16, 40)):
            heading = heading + rng.normal(0, 0.11, 3)
            heading[0] -= 0.002 * (place[0] - LAYERS / 2)
            place = place + 1.1 * heading / np.linalg.norm(heading)
            corner = place.astype(int) - 7
            if (corner < 0).any() or (corner + 15 > shape).any():
                break
            glow = np.exp(-((around - (place % 1)[:, None, None, None]) ** 2).sum(0) / radius**2)
            part = light[tuple(slice(at, at + 15) for at in corner)]
            part[...] = np.maximum(part, glow * 2400 * radius**0.55)
        else:
            heading /= np.linalg.norm(heading)
            if radius > 1:
                turn = rng.uniform(0.3, 0.7) * np.array(
                    [rng.normal(0, 0.5), heading[2], -heading[1]]
                )
                tips += [(place, heading + side * turn, 0.8 * radius) for side in (-1, 1)]
    return light


volume = gfx.Texture(neuron(), dim=3)
slab = gr.ReduceTexture(source(volume), ops.max, axis=0, out="r32float")

colours = gfx.Texture(Colormap("inferno").lut().astype(np.float32), dim=1)
material = gfx.ImageBasicMaterial(clim=(250, 3600), map=gfx.TextureMap(colours, wrap="clamp"))
image = gfx.Image(gfx.Geometry(grid=texture(slab)), material)

canvas = RenderCanvas(size=(SIDE, SIDE))
renderer = gfx.WgpuRenderer(canvas, pixel_scale=1, ppaa="none")
camera = gfx.OrthographicCamera()
camera.show_rect(-0.5, SIDE - 0.5, -0.5, SIDE - 0.5)


def draw() -> None:
    slab.run()
    renderer.render(image, camera)


canvas.request_draw(draw)
pictures = {}
for first, end in (0, LAYERS), (0, 26), (26, 38), (38, LAYERS):
    slab.layer = slice(first, end)  # with a window, a slider would set it
    pictures[f"layers {first} to {end - 1}"] = np.asarray(canvas.draw())
save("slab_projection.png", pictures)
