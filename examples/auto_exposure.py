"""An exposure that adapts over time, as an eye does, with no readback.

Each frame's log-average luminance is folded into a mean that forgets. That gives a gain in a
texture of one texel, and the next effect pass multiplies the frame by it.

Usage: python examples/auto_exposure.py [FOLDER]
"""

import math
from typing import Any, NamedTuple

import numpy as np
import pygfx as gfx
from _scene import avenue, save
from pygfx.renderers.wgpu.engine.effectpasses import EffectPass, FullQuadPass
from rendercanvas.offscreen import RenderCanvas

import gpureduce as gr
from gpureduce import ops
from gpureduce.pygfx import ReducePass

MIDDLE_GREY, MEMORY, FRAMES = 0.18, 0.6, 12


class Fading(NamedTuple):
    """A weighted sum of some frames, and the share of all before them that is left."""

    total: float
    weight: float
    left: float


adapt = gr.BinOp(
    identity=Fading(0.0, 0.0, 1.0),
    lift=lambda mean_log: Fading(mean_log, 1.0, MEMORY),
    combine=lambda a, b: Fading(
        a.total * b.left + b.total, a.weight * b.left + b.weight, a.left * b.left
    ),
    finish=lambda a: MIDDLE_GREY / math.exp(a.total / a.weight),
    commutative=False,
)


def gain_for(frame: Any) -> gr.Accumulate:
    mean_log = gr.ReduceTexture(
        frame, ops.mean, source_component="luminance", transform=lambda y: math.log(y + 1e-4)
    )
    return gr.Accumulate(mean_log, adapt, out="r32float")


meter = ReducePass(gain_for, read_back=False)


class Expose(EffectPass):  # type: ignore[misc]
    wgsl = """
        @fragment
        fn fs_main(varyings: Varyings) -> @location(0) vec4f {
            let colour = textureLoad(colorTex, vec2i(varyings.position.xy), 0);
            return vec4f(colour.rgb * textureLoad(gainTex, vec2i(0), 0).r, colour.a);
        }
    """

    def render(self, encoder: Any, colour: Any, depth: Any, target: Any) -> None:
        gain = meter.reducer.texture.create_view()
        FullQuadPass.render(self, encoder, colorTex=colour, gainTex=gain, targetTex=target)


canvas = RenderCanvas(size=(330, 240))
renderer = gfx.WgpuRenderer(canvas, pixel_scale=1, ppaa="none")
renderer.effect_passes = [meter, Expose()]
scene, camera, lights = avenue(indoors=True)
canvas.request_draw(lambda: renderer.render(scene, camera))

frames = []
for frame in range(FRAMES):
    if frame == 2:
        for light in lights:
            light.intensity *= 0.1
    frames.append(np.asarray(canvas.draw()))
titles = {1: "bright lights", 2: "a tenth of the light", 4: "2 frames later", 11: "9 frames later"}
save("auto_exposure.png", {title: frames[frame] for frame, title in titles.items()})
