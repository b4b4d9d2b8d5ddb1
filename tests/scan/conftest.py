import pytest

from tests.back_doors import LaunchShape, launch_shapes


@pytest.fixture(autouse=True)
def short_batches_on_swiftshader(device, monkeypatch):
    """It would take minutes to compile the long batches that only a GPU is given."""
    if "SwiftShader" in device.adapter.summary:
        for words in 1, 2:
            monkeypatch.setitem(
                launch_shapes("DISCRETE", "scan"), words, LaunchShape((256, 1), (8, 1), 8)
            )
