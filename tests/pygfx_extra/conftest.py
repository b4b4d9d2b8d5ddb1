import os

import pytest

# Read when rendercanvas first chooses a back end.
os.environ["RENDERCANVAS_BACKEND"] = "offscreen"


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
