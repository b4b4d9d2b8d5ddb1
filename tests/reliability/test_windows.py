"""A canvas ends its textures without destroying them in the usual way."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import gpureduce as gr
from gpureduce import ops
from tests.support import not_on_opengl


def test_a_window_s_texture_is_refused_after_its_end(device):
    pytest.importorskip("glfw")
    not_on_opengl(device, "the test is written for a Vulkan surface")
    if "llvmpipe" not in device.adapter.summary:
        pytest.skip("of the Vulkan drivers, only lavapipe is known to draw to Xvfb")
    if not shutil.which("xvfb-run"):
        pytest.skip("it needs xvfb-run, from Debian's packages xvfb and xauth")
    command = ["xvfb-run", "-a", sys.executable, "-m", "tests.reliability.window_program"]
    root = Path(__file__).parents[2]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=240)
    ends = ["present", "resize", "configure", "unconfigure"]
    assert (done.stdout.split(), done.returncode) == (ends, 0), done.stderr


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
