"""Run by test_windows.py on an X server: uses a window's textures after their end."""

import glfw
import wgpu

import gpureduce as gr
from gpureduce import ops
from gpureduce.gpu import _native
from tests.reliability.mishaps import refused, ways_to_submit

glfw.init()
glfw.window_hint(glfw.CLIENT_API, glfw.NO_API)
window = glfw.create_window(64, 64, "test", None, None)
handles = {"window": int(glfw.get_x11_window(window)), "display": int(glfw.get_x11_display())}
context = wgpu.gpu.get_canvas_context(
    {"method": "screen", "platform": "x11", "vsync": False, **handles}
)
context.set_physical_size(64, 64)
device = gr.default_device()


def configure():
    context.configure(device=device, format="bgra8unorm", usage="RENDER_ATTACHMENT|TEXTURE_BINDING")


def drawn_frame():
    frame, encoder = context.get_current_texture(), device.create_command_encoder()
    red = {"load_op": "clear", "store_op": "store", "clear_value": (1, 0, 0, 1)}
    encoder.begin_render_pass(color_attachments=[{"view": frame.create_view(), **red}]).end()
    device.queue.submit([encoder.finish()])
    return frame


def resize():
    context.present()
    glfw.set_window_size(window, 48, 32)
    glfw.poll_events()
    context.set_physical_size(48, 32)
    context.get_current_texture()


configure()
live = gr.ReduceTexture(context.get_current_texture, ops.sum)
for end in context.present, resize, configure, context.unconfigure:
    frame = drawn_frame()
    used, unused = gr.ReduceTexture(frame, ops.sum), gr.ReduceTexture(frame, ops.sum)
    reader, plan = gr.ReduceBuffer(used, ops.sum), gr.Plan()
    plan.run(used)
    # Several runs, since a run that repeats is encoded ahead.
    for work in used, used, used, reader, live:
        assert work.reduce_sync() == frame.width * frame.height
    end()
    for work in used, unused, reader:
        for submit in ways_to_submit(work):
            with refused("destroyed by its canvas"):
                submit()
        with refused("destroyed by its canvas"):
            work.commands(device.create_command_encoder())
    assert "destroyed by its canvas" in str(plan.execute_sync().error)
    assert used.read_sync() == frame.width * frame.height
    print(end.__name__, flush=True)

# A frame that no work has read makes no work check its resources again.
configure()
before = _native.destructions
drawn_frame()
context.present()
assert _native.destructions == before
