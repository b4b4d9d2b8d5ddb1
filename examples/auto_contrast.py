"""Auto-contrast of a streamed uint16 image in fastplotlib.

A simulated microscope films cells that bleach, on a sensor with a few hot pixels. Limits taken from
the minimum and maximum would follow the hot pixels, so these are two quantiles of every pixel.

Usage: python examples/auto_contrast.py [FOLDER]
"""

import os
import sys
from pathlib import Path
from typing import Any

# Importing fastplotlib chooses a window toolkit, and fails if there is none.
os.environ["RENDERCANVAS_BACKEND"] = "offscreen"

import fastplotlib as fpl
import numpy as np
from PIL import Image

import gpureduce as gr
from gpureduce.pygfx import source

SIDE, FRAMES = 384, 8
rng = np.random.default_rng(7)


def cells() -> np.ndarray[Any, Any]:
    """Photons per pixel: a bright membrane and nucleus for each cell of a random mosaic."""
    places = np.mgrid[:SIDE, :SIDE].astype(np.float32)
    places += 5 * np.sin(places[::-1] / 17)
    grid = np.mgrid[:SIDE:7j, :SIDE:7j].reshape(2, -1)
    centres = (grid + rng.normal(0, 13, grid.shape)).astype(np.float32)
    distances = np.hypot(*(places[..., None] - centres[:, None, None]))
    nearest, second = np.moveaxis(np.sort(distances)[..., :2], -1, 0)
    glow = rng.uniform(0.3, 1, grid.shape[1])[distances.argmin(-1)]
    membrane, nucleus = np.exp((nearest - second) / 4), np.exp(-((nearest / 10) ** 4))
    photons: np.ndarray[Any, Any] = 20000 * (0.6 * membrane + glow * (0.12 + nucleus))
    return photons


specimen = cells()
hot_pixels = tuple(rng.integers(SIDE, size=(2, 20)))


def exposure(frame: int) -> np.ndarray[Any, Any]:
    counts: np.ndarray[Any, Any] = (400 + rng.poisson(specimen * 0.75**frame)).astype(np.uint16)
    counts[hot_pixels] = 65535
    return counts


names = ["limits of the first frame", "limits from gpureduce"]
figure = fpl.Figure((1, 2), size=(900, 480), names=[names])
fixed, image = (plot.add_image(exposure(0), cmap="magma", vmin=400, vmax=22000) for plot in figure)
for plot in figure:
    plot.axes.visible = False


def set_limits(limits: Any) -> None:
    image.vmin, image.vmax = map(float, limits)


stream = gr.Quantiles(source(image), [0.005, 0.995]).stream()
stream.values.subscribe(set_limits)

figure.show()
for plot in figure:
    plot.auto_scale(zoom=1)
for frame in range(FRAMES):
    fixed.data = image.data = exposure(frame)
    stream.tick()  # never waits; with a window, call it from figure.add_animations
    figure.canvas.draw()
stream.flush()  # so that the picture has the last frame's own limits

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "out")
folder.mkdir(parents=True, exist_ok=True)
Image.fromarray(np.asarray(figure.canvas.draw())).save(folder / "auto_contrast.png")
print(f"limits {image.vmin:.0f} to {image.vmax:.0f}; wrote {folder / 'auto_contrast.png'}")
