"""Element types, offsets and sizes of buffers."""

import ml_dtypes
import numpy as np
import pytest

import gpureduce as gr
from gpureduce import ops
from tests.support import assert_reduced, make_buffer, new_device, random_values

WHERE = ops.fuse(sum=ops.sum, argmin=ops.argmin)


@pytest.mark.parametrize(
    "dtype", ["float32", "float16", "int8", "uint8", "int16", "uint16", "bool", ml_dtypes.bfloat16]
)
def test_elements_of_any_width_at_any_offset(plain_device, rng, dtype):
    values = random_values(rng, dtype, 40_003)
    reducer = gr.ReduceBuffer(make_buffer(plain_device, values), WHERE, dtype=dtype)
    for offset, count in [
        (0, 40_003),
        (1, 1),
        (2, 5),
        (3, 40_000),
        (257, 20_000),
        (40_002, 1),
        (9, 0),
    ]:
        reducer.source_offset, reducer.count = offset, count
        assert_reduced("fused", reducer.reduce_sync(), values[offset : offset + count])


@pytest.mark.directx
def test_every_float16_keeps_its_value(device):
    values = np.arange(1 << 16, dtype="uint16").view("float16")
    reducer = gr.ReduceBuffer(make_buffer(device, values), ops.minmax, dtype="float16")
    for offset, count in [(1, 1023), (0x7BFF, 2), (0x7C00, 2), (0x8001, 3)]:
        reducer.source_offset, reducer.count = offset, count
        assert_reduced("minmax", reducer.reduce_sync(), values[offset : offset + count])


@pytest.mark.directx
def test_an_offset_applies_in_the_first_layer_only(device):
    ones = make_buffer(device, np.ones(128, "float32"))
    assert (
        gr.reduce(ones, ops.sum, source_offset=32, force_workgroup_length=4, block_length=4) == 96
    )


@pytest.mark.directx
def test_the_bounding_box_of_packed_positions(device, rng):
    points = random_values(rng, "float32", (10_001, 3))
    low, high = gr.reduce(make_buffer(device, points), ops.minmax, components=3)
    assert (low.tolist(), high.tolist()) == (points.min(0).tolist(), points.max(0).tolist())


@pytest.mark.parametrize(("components", "dtype"), [(2, "int16"), (3, "uint8"), (7, "int32")])
def test_interleaved_components(device, rng, components, dtype):
    values = random_values(rng, dtype, 1 + 9_001 * components)
    buffer = make_buffer(device, values)
    got = gr.reduce(
        buffer, WHERE, dtype=dtype, components=components, source_offset=1, count=values.size - 1
    )
    records = values[1:].reshape(-1, components)
    assert got.sum.tolist() == records.sum(0).tolist()
    assert got.argmin.tolist() == records.argmin(0).tolist()


@pytest.mark.parametrize("size", [0, 4, 12])
@pytest.mark.directx
def test_empty_and_tiny_buffers(plain_device, size):
    buffer = plain_device.create_buffer(size=size, usage="STORAGE")
    assert_reduced("fused", gr.reduce(buffer, WHERE), np.zeros(size // 4, "float32"))


@pytest.mark.parametrize(("components", "offset"), [(1, 0), (1, 3), (3, 1), (5, 0)])
def test_buffers_larger_than_one_binding(rng, components, offset):
    limits = {"max-storage-buffer-binding-size": 1 << 16}
    device = new_device(required_limits=limits)
    values = random_values(rng, "float32", offset + 30_000 * components + 7 * components)
    got = gr.reduce(make_buffer(device, values), WHERE, components=components, source_offset=offset)
    for number, column in enumerate(values[offset:].reshape(-1, components).T):
        assert_reduced("sum", np.atleast_1d(got.sum)[number], column)
        assert_reduced("argmin", np.atleast_1d(got.argmin)[number], column)


def test_a_buffer_past_lavapipe_s_real_binding_limit(plain_device):
    length = (128 << 20) // 4 + 1000
    buffer = plain_device.create_buffer(size=4 * length, usage="STORAGE|COPY_DST")
    plain_device.queue.write_buffer(buffer, 4 * (length - 2), np.array([-3, 10], "float32"))
    assert gr.reduce(buffer, WHERE) == (7, length - 2)


@pytest.mark.directx
def test_more_workgroups_than_one_dispatch_has(device):
    ones = make_buffer(device, np.ones(4 * 70_000, "float32"))
    assert gr.reduce(ones, ops.sum, force_workgroup_length=1, block_length=4) == 4 * 70_000
