"""A canvas ends its textures without destroying them in the usual way."""

import pytest

import gpureduce as gr
from gpureduce import ops
from tests.support import run_in_a_window


def test_a_window_s_texture_is_refused_after_its_end(device):
    ends = ["present", "resize", "configure", "unconfigure"]
    assert run_in_a_window(device, "tests.reliability.window_program") == ends


def test_an_offscreen_canvas_s_texture_is_refused_after_its_end(device):
    canvas = pytest.importorskip("rendercanvas.offscreen").RenderCanvas(size=(8, 8))
    context = canvas.get_wgpu_context()
    context.configure(device=device, format="rgba8unorm", usage="RENDER_ATTACHMENT|TEXTURE_BINDING")
    frame = context.get_current_texture()
    assert gr.reduce(frame, ops.count) == 64
    context.unconfigure()
    with pytest.raises(gr.ReduceError, match="destroyed by its canvas"):
        gr.ReduceTexture(frame, ops.count).reduce_sync()
    canvas.close()
