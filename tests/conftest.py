"""Devices for the tests. With no adapter they fail, with a message that says what to install."""

from unittest import mock

import numpy as np
import pytest
from wgpu.backends.wgpu_native import GPUAdapter

import gpureduce as gr
from tests.support import is_opengl, new_device


@pytest.fixture(scope="session")
def device():
    """The library's own device, with every useful feature that the adapter has."""
    return gr.default_device()


@pytest.fixture(scope="session")
def plain_device():
    """A device with no optional features."""
    return new_device()


@pytest.fixture(scope="session", autouse=True)
def _opengl_devices_stay_alive():
    """On OpenGL, dropping any device leaves wgpu's other devices unable to draw."""
    request, kept = GPUAdapter.request_device_sync, []

    def request_and_keep(adapter, **options):
        made = request(adapter, **options)
        if is_opengl(made):
            kept.append(made)
        return made

    with mock.patch.object(GPUAdapter, "request_device_sync", request_and_keep):
        yield


@pytest.fixture(params=["device", "plain_device"])
def either_device(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def rng(request):
    """Random numbers that differ from test to test, and not from run to run."""
    return np.random.default_rng(list(request.node.name.encode()))


# The folders whose results depend on the driver. CI runs them on a second one.
DEVICE_FOLDERS = {
    "arrays",
    "chains",
    "choosing",
    "distribution",
    "groups",
    "harness",
    "ir",
    "plan",
    "points",
    "python_ops",
    "reducers",
    "reliability",
    "scan",
    "sort",
}
# These files start clusters, windows or benchmarks, or compile many variants of kernels that other
# files test too.
SLOW_FILES = {
    "test_benchmarks.py",
    "test_dask.py",
    "test_dask_groups.py",
    "test_dask_query_planning.py",
    "test_element_types.py",
    "test_examples.py",
    "test_long_chains.py",
    "test_partly_filled.py",
    "test_recipes.py",
    "test_several_inputs.py",
    "test_vectors.py",
    "test_wide_results.py",
}
# These compile many shaders. `make test` leaves them out too, but the second driver does not.
LONG_FILES = {"test_command.py", "test_soft_elements.py"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.name in SLOW_FILES:
            item.add_marker("slow")
        if item.path.parent.name in DEVICE_FOLDERS and not item.get_closest_marker("slow"):
            item.add_marker("second_driver")
        if item.path.name in LONG_FILES:
            item.add_marker("slow")
