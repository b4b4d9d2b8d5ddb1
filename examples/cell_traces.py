"""Live traces of 200 labelled cells in a fastplotlib movie.

A simulated microscope films a calcium wave that spreads through the cells. One read of each frame
gives every cell's mean brightness, and only those 200 numbers come back.

Usage: python examples/cell_traces.py [FOLDER]
"""

import os
from typing import Any

# Importing fastplotlib chooses a window toolkit, and fails if there is none.
os.environ["RENDERCANVAS_BACKEND"] = "offscreen"

import fastplotlib as fpl
import numpy as np
from _scene import Picture, write

import gpureduce as gr
from gpureduce import ops
from gpureduce.pygfx import source

SIDE, CELLS, FRAMES = 400, 200, 80
rng = np.random.default_rng(5)

# A sunflower's pattern keeps the cells apart, and numbers them from the middle outwards.
numbers = np.arange(CELLS)
centres = 13.2 * np.sqrt(numbers + 0.5) * np.exp(2.39996j * numbers) + SIDE / 2 * (1 + 1j)
centres += rng.uniform(-1.5, 1.5, CELLS) + 1j * rng.uniform(-1.5, 1.5, CELLS)
pixels = np.add.outer(1j * np.arange(SIDE), np.arange(SIDE))
labels, dye = np.full((SIDE, SIDE), -1, np.int32), np.zeros((SIDE, SIDE))  # -1 is no cell
for cell, centre in enumerate(centres):
    near = tuple(slice(max(int(at) - 12, 0), int(at) + 13) for at in (centre.imag, centre.real))
    offset = (pixels[near] - centre) * np.exp(1j * rng.uniform(0, np.pi))
    radius = np.hypot(offset.real / rng.uniform(8, 10.5), offset.imag / rng.uniform(6.5, 8))
    labels[near][radius < 1] = cell
    dye[near] += np.exp(-(radius**6)) * (1 - 0.5 * np.exp(-((radius / 0.4) ** 4)))

# Each cell fires as a wave passes it, and now and then by itself. Then its glow fades.
spikes = 0.6 * (rng.random((FRAMES + 60, CELLS)) < 0.004)
for start in 3, 32, 63:
    arrival = start + 1.7 * np.sqrt(numbers) + rng.normal(0, 0.6, CELLS)
    spikes[arrival.astype(int), numbers] = rng.uniform(0.55, 1, CELLS)
age = np.subtract.outer(np.arange(FRAMES), np.arange(FRAMES))
calcium = np.tril(np.exp(-abs(age) / 4.5)) @ spikes[:FRAMES]
noise = rng.integers(0, 60, (SIDE + FRAMES, SIDE))


def exposure(frame: int) -> Picture:
    light = dye * (150 + 900 * calcium[frame][labels])
    counts: Picture = (light + noise[frame : frame + SIDE]).astype(np.uint16)
    return counts


names = ["the movie", "the mean of each of 200 cells, over time", "six of the traces"]
figure = fpl.Figure((1, 3), size=(1260, 450), names=[names])
movie = figure[0, 0].add_image(exposure(0), cmap="magma", vmin=30, vmax=1000)
traces = figure[0, 1].add_image(np.zeros((CELLS, FRAMES), "f4"), cmap="magma", vmin=30, vmax=900)
chosen = np.linspace(3, CELLS - 30, 6, dtype=int)
colours = "#fcd37b", "#fc9f63", "#f2706a", "#d95c9c", "#a878e0", "#6aa6f5"
lines = [
    figure[0, 2].add_line(np.zeros(FRAMES, "f4"), colors=colour, offset=(0, -800 * row, 0))
    for row, colour in enumerate(colours)
]


def plot(reading: Any) -> None:
    traces.data[:, reading.frame] = reading.value
    for line, cell in zip(lines, chosen, strict=True):
        line.data[reading.frame, 1] = reading.value[cell]


means = gr.ReduceTexture(source(movie), ops.mean, by=labels, groups=CELLS)
stream = means.stream(max_in_flight=FRAMES)  # room for all, so that a slow device drops no frame
stream.readings.subscribe(plot)

figure.show()
for frame in range(FRAMES):
    movie.data = exposure(frame)
    stream.tick()  # never waits; with a window, call it from figure.add_animations
stream.flush()

for subplot in figure:
    subplot.axes.visible = False
    subplot.auto_scale(maintain_aspect=False, zoom=0.97)
figure[0, 2].camera.show_rect(0, FRAMES, -4050, 1100)
write("cell_traces.png", np.asarray(figure.canvas.draw()))
