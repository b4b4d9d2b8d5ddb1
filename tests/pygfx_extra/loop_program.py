"""Run by test_processes.py: uses gpureduce under each of rendercanvas's loops, after pygfx."""

import importlib

import numpy as np
import pygfx as gfx
from rendercanvas.base import BaseCanvasGroup, BaseRenderCanvas
from rendercanvas.utils.asyncs import sleep

import gpureduce as gr
from gpureduce import ops
from gpureduce.pygfx import ReducePass, source


def run_under(name):
    loop = importlib.import_module(f"rendercanvas.{name}").loop

    class Canvas(BaseRenderCanvas):
        """A loop runs only while it has a canvas, and the offscreen one joins no loop."""

        _rc_canvas_group = BaseCanvasGroup(loop)

    canvas = Canvas()
    texture = gfx.Texture(np.zeros((512, 512), np.uint16), dim=2)
    reducer = gr.ReduceTexture(source(texture), ops.minmax)
    seen = {"awaited": [], "streamed": [], "drawn": []}

    async def work():
        stream = reducer.stream()
        stream.values.subscribe(lambda value: seen["streamed"].append(int(value.max)))
        for frame in (1, 2, 3):
            texture.set_data(np.full((512, 512), frame, np.uint16))
            seen["awaited"].append(int((await reducer.reduce()).max))
            stream.tick()

        target = gfx.Texture(size=(8, 8, 1), dim=2, format="rgba8unorm")
        renderer = gfx.WgpuRenderer(target, ppaa="none", pixel_filter="nearest")
        renderer.effect_passes = [red := ReducePass(ops.minmax, raw=True)]
        red.values.subscribe(lambda value: seen["drawn"].append(int(value.max)))
        renderer.render(gfx.Background.from_color("red"), gfx.NDCCamera())

        # Nothing asks for the last values: the loop alone must bring them.
        while len(seen["streamed"]) < 3 or not seen["drawn"]:
            await sleep(0.005)
        loop.stop()

    loop.add_task(work)
    loop.call_later(30, loop.stop)
    loop.run()
    canvas.close()
    print(name, seen)


for name in ("raw", "asyncio", "trio"):
    run_under(name)
assert gr.default_device() is not gfx.renderers.wgpu.get_shared().device
