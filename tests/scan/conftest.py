import pytest

from gpureduce.reducers import _scan_launch


@pytest.fixture(autouse=True)
def short_batches_on_swiftshader(device, monkeypatch):
    """It would take minutes to compile the long batches that only a GPU is given."""
    if "SwiftShader" in device.adapter.summary:
        monkeypatch.setattr(_scan_launch, "_GPU_SHAPE", (256, 8))
