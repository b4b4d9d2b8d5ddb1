"""Drives examples/density.py in a real window. Prints each action that changed its picture."""

import os
import runpy
import sys
from pathlib import Path

import numpy as np

EXAMPLES = Path(__file__).parents[2] / "examples"
os.environ["RENDERCANVAS_BACKEND"] = "glfw"
sys.path.insert(0, str(EXAMPLES))
sys.argv[1:] = ["--window"]
example = runpy.run_path(str(EXAMPLES / "density.py"))
figure, image = example["figure"], example["images"][0]
# One plot is enough, and a CPU driver takes a second for each.
figure[0, 1].remove_animation(example["images"][1].redraw)
canvas, cache = figure.canvas, image.counts.pipeline_cache


def send(kind, x, y, **fields):
    state = {"button": 1, "buttons": (1,), "modifiers": (), "ntouches": 0, "touches": {}}
    canvas.submit_event({"event_type": kind, "x": x, "y": y, **state, **fields})


def pan():
    for kind, x in ("pointer_down", 200), ("pointer_move", 300), ("pointer_up", 300):
        send(kind, x, 250)


def drawn():
    for _ in range(2):
        canvas._process_events()
        canvas.force_draw()
    return image.counts.read_sync()


counts = drawn()
compiled = cache.misses
for name, action in {
    "pan": pan,
    "zoom": lambda: send("wheel", 250, 250, dx=0, dy=-300),
    "resize": lambda: canvas.set_logical_size(900, 400),
}.items():
    action()
    before, counts = counts, drawn()
    assert cache.misses == compiled, f"the {name} compiled a shader"
    if counts.any() and not np.array_equal(counts, before):
        print(name)
canvas.close()
