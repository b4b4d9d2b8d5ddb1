"""Auto-exposure of a pygfx scene, from the log-average of each frame's luminance.

pygfx draws into 8 bits, so, like a camera's, the exposure is applied before the picture is taken:
it scales the lights until the frame averages to middle grey.

Usage: python examples/auto_exposure.py [FOLDER]
"""

import math

import numpy as np
import pygfx as gfx
from _scene import avenue, save
from rendercanvas.offscreen import RenderCanvas

from gpureduce import ops
from gpureduce.pygfx import ReducePass

MIDDLE_GREY, FRAMES = 0.18, 10

canvas = RenderCanvas(size=(480, 320))
renderer = gfx.WgpuRenderer(canvas, pixel_scale=1, ppaa="none")
scene, camera, lights = avenue(indoors=True)
canvas.request_draw(lambda: renderer.render(scene, camera))


def scale_lights(factor: float) -> None:
    for light in lights:
        light.intensity *= factor


def adapt(mean_log: float) -> None:
    # Part of the way each frame: values arrive late, and a full step would overshoot.
    scale_lights((MIDDLE_GREY / math.exp(mean_log)) ** 0.5)


meter = ReducePass(ops.mean, source_component="luminance", transform=lambda y: math.log(y + 1e-4))
renderer.effect_passes = [meter, *renderer.effect_passes]
meter.values.subscribe(adapt)

scale_lights(0.15)  # dusk
pictures = {}
for frame in range(FRAMES):
    picture = np.asarray(canvas.draw())
    average = math.exp(meter.flush())  # waits, so that the example repeats; a window need not
    print(f"frame {frame}: log-average luminance {average:.3f}")
    if frame in (0, FRAMES - 1):
        pictures[f"frame {frame}: log-average {average:.3f}"] = picture
save("auto_exposure.png", pictures)
