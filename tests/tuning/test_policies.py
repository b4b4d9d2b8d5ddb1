"""Which policy an adapter gets, and what the policies promise to backends that we cannot run."""

import math
from types import SimpleNamespace

import pytest

from gpureduce.policy._table import CPU, DIRECTX, DISCRETE, INTEGRATED, policy_of
from gpureduce.tuning._shapes import free_shapes, shapes_of_tile


@pytest.mark.parametrize(
    ("backend", "kind", "policy"),
    [
        ("Vulkan", "DiscreteGPU", DISCRETE),
        ("Vulkan", "IntegratedGPU", INTEGRATED),
        ("Vulkan", "CPU", CPU),
        ("OpenGL", "Unknown", INTEGRATED),
        ("Metal", "DiscreteGPU", INTEGRATED),
        ("D3D12", "DiscreteGPU", DIRECTX),
        ("D3D12", "CPU", DIRECTX),
    ],
)
def test_the_backend_decides_before_the_kind_of_adapter(backend, kind, policy):
    adapter = SimpleNamespace(info={"backend_type": backend, "adapter_type": kind})
    assert policy_of(SimpleNamespace(adapter=adapter)) is policy


@pytest.mark.parametrize("policy", [INTEGRATED, DIRECTX], ids=["integrated", "directx"])
def test_workgroups_are_small_and_never_wait(policy):
    shapes = [shape for rows in policy.shapes.values() for shape in rows.values()]
    assert max(math.prod(shape.workgroup) for shape in shapes) <= 256
    assert not policy.waits


@pytest.mark.parametrize(("backend", "most"), [("Metal", 256), ("Vulkan", 512)])
def test_tune_tries_no_workgroup_that_metal_might_skip(device, backend, most):
    adapter = SimpleNamespace(info={"backend_type": backend, "adapter_type": "DiscreteGPU"})
    gpu = SimpleNamespace(adapter=adapter, limits=dict.fromkeys(device.limits, 1024))
    for shapes in free_shapes(gpu), shapes_of_tile(gpu, (64, 64)):
        assert max(math.prod(workgroup) for workgroup, _ in shapes) == most


def test_every_policy_has_a_shape_for_every_job():
    jobs = {job for job in DISCRETE.shapes if " of " not in job}
    for policy in CPU, DIRECTX, INTEGRATED:
        assert all(policy.shape(job, words=1000) for job in jobs)
