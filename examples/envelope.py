"""A zoomable fastplotlib plot of ten million samples, drawn from their envelope.

The samples in view are cut into one run for each column of pixels, and the line goes through the
least and the greatest of each run. So no spike is lost, as most are when only every nth sample is
drawn. The recording stays on the GPU, and a zoom reads back one pair of numbers for each column.

Usage: python examples/envelope.py [FOLDER]
"""

import os

# Importing fastplotlib chooses a window toolkit, and fails if there is none.
os.environ["RENDERCANVAS_BACKEND"] = "offscreen"

import fastplotlib as fpl
import numpy as np
from _scene import write

import gpureduce as gr
from gpureduce import ops

SAMPLES, RATE, COLUMNS = 10_000_000, 20_000, 1200
rng = np.random.default_rng(11)

# An electrode's noise, which swells and ebbs, and bursts of spikes that last 1.5 ms each.
recording = rng.standard_normal(SAMPLES, np.float32)
blocks = recording.reshape(-1, 1000)
blocks *= (
    5 + 2 * np.sin(np.arange(len(blocks)) / 310 + np.sin(np.arange(len(blocks)) / 130))[:, None]
)
bursts = np.append(rng.uniform(5, 495, 45), 212.0)
spike = np.sin(np.linspace(0, 2 * np.pi, 30)) * np.linspace(-1.3, -0.3, 30)
for burst in bursts:
    height = 110 if burst == bursts[-1] else rng.uniform(35, 110)
    for number, delay in enumerate(np.cumsum(np.geomspace(0.02, 0.3, 16))):
        at = int((burst + delay) * RATE)
        recording[at : at + len(spike)] += height * 0.96**number * spike

samples = gr.asarray(recording)
envelope = gr.ReduceBuffer(samples, ops.minmax, segments=COLUMNS)


def redraw(plot: fpl.layouts.Subplot) -> None:
    """Called before each frame. It follows the camera, and so the mouse in a window."""
    middle, span = plot.camera.local.x * RATE, plot.camera.width / plot.camera.zoom * RATE
    count = int(np.clip(span, COLUMNS, SAMPLES))
    first = int(np.clip(middle - count / 2, 0, SAMPLES - count))

    envelope.source = samples[first : first + count]
    low, high = envelope.reduce_sync()

    starts = first + np.arange(COLUMNS) * count // COLUMNS
    plot["envelope"].data[:, 0] = np.repeat(starts / RATE, 2)
    plot["envelope"].data[:, 1] = np.column_stack([low, high]).ravel()
    plot["every nth"].data[:, :2] = np.column_stack([starts / RATE, recording[starts]])


views = {
    "10,000,000 samples: their envelope (blue), and every nth sample (orange)": (0, 500),
    "zoomed to 60,000 samples": (211.5, 214.5),
}
figure = fpl.Figure((2, 1), size=(COLUMNS, 540), names=list(views))
for plot in figure:
    plot.add_line(np.zeros(2 * COLUMNS, "f4"), name="envelope", colors="#58b4f5", thickness=1.3)
    plot.add_line(np.zeros(COLUMNS, "f4"), name="every nth", colors="#ff9440", thickness=1)
    plot.add_animations(redraw)

figure.show(maintain_aspect=False)
for plot, (start, end) in zip(figure, views.values(), strict=True):
    plot.axes.visible = False
    plot.camera.show_rect(start, end, -160, 95)
    plot.camera.zoom = 1
write("envelope.png", np.asarray(figure.canvas.draw()))
