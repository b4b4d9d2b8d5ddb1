import os

import pytest

from tests.support import need_features

# Read when rendercanvas first chooses a back end.
os.environ["RENDERCANVAS_BACKEND"] = "offscreen"


@pytest.fixture(autouse=True)
def _an_adapter_that_pygfx_takes(device):
    need_features(device, "float32-filterable")


@pytest.fixture
def canvas():
    from rendercanvas.offscreen import RenderCanvas

    canvas = RenderCanvas(size=(48, 32))
    yield canvas
    canvas.close()


@pytest.fixture
def renderer(canvas):
    import pygfx

    return pygfx.WgpuRenderer(canvas, pixel_scale=1, ppaa="none")
