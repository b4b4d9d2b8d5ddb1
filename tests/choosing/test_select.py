"""Select against NumPy's boolean indexing."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpureduce as gr
from gpureduce import ops
from tests.back_doors import as_adapter, bindings_of, chunks_of
from tests.support import (
    awkward_float64,
    make_buffer,
    make_layers,
    make_texture,
    random_values,
    run,
    too_long_for_swiftshader,
)


def check(work, values, chosen):
    work.indices = False
    assert_array_equal(work.reduce_sync(), values[chosen], strict=True)
    work.indices = True
    assert_array_equal(work.reduce_sync(), np.flatnonzero(chosen), strict=True)


@pytest.mark.directx
@pytest.mark.parametrize("policy", ["CPU", "DISCRETE", "DIRECTX"])
def test_any_share_of_any_length_comes_in_source_order(device, rng, policy):
    if policy == "DISCRETE":
        too_long_for_swiftshader(device)
    level = gr.Param(0.0)
    with as_adapter(policy):
        work = gr.Select(np.float32([]), where=lambda x: x < level)
        for length in 0, 1, 5, 8192, 300_001:
            values = rng.random(length, np.float32)
            work.source = gr.asarray(values)
            for level.value in 0.0, 0.015625, 0.5, 1.0:
                assert_array_equal(work.reduce_sync(), values[values < level.value], strict=True)


@pytest.mark.parametrize("dtype", ["?", "i1", "f2", "u4", "i8"])
def test_values_keep_their_type(plain_device, rng, dtype):
    values, mask = random_values(rng, dtype, (37, 101)), rng.random((37, 101)) < 0.3
    work = gr.Select(values, mask=mask, device=plain_device)
    assert_array_equal(work.reduce_sync(), values[mask], strict=True)


def test_float64_keeps_its_bits(either_device, rng, either_policy):
    values = rng.choice(awkward_float64(), 9000)
    got = gr.Select(values, skip="nan", device=either_device).reduce_sync()
    assert got.tobytes() == values[~np.isnan(values)].tobytes()


def test_textures_are_read_row_by_row(device, rng, either_policy):
    volume = rng.random((3, 70, 131), np.float32)
    first, second, third = (make_texture(device, each) for each in volume)
    small = make_texture(device, volume[0, :9, :5])
    work = gr.Select(first, where="x > 0.5")
    for work.source, values in [
        (first, volume[0]),
        ([first, second, third], volume),
        ([small, second], np.concatenate([volume[0, :9, :5], volume[1]], None)),
        ([[first, second], [third, first]], np.block([[*volume[:2]], [volume[2], volume[0]]])),
    ]:
        check(work, values, values > 0.5)
    work.source, work.region = first, (3, 5, 100, 1)
    check(work, volume[0, 5, 3:103], volume[0, 5, 3:103] > 0.5)
    # Rows of whole quads are read without masks.
    for work.source, values in (first, volume[0]), (make_layers(device, volume[..., None]), volume):
        work.region = 1, 0, 124, 70
        check(work, values[..., 1:125], values[..., 1:125] > 0.5)


def test_narrow_texels_and_doubles_in_a_gpu_s_long_batches(device, rng):
    too_long_for_swiftshader(device)
    image, values = random_values(rng, "u1", (90, 203)), rng.random(20_000)
    with as_adapter("DISCRETE"):
        odd = gr.Select(make_texture(device, image), where="x % 2u == 1u")
        assert_array_equal(odd.reduce_sync(), image[image % 2 == 1], strict=True)
        assert_array_equal(gr.Select(values, mask=values > 0.3).reduce_sync(), values[values > 0.3])


def test_volumes_side_by_side(device, rng):
    volume = rng.random((3, 7, 8600), np.float32)
    halves = [make_layers(device, part[..., None]) for part in np.split(volume, [8100], 2)]
    check(gr.Select([halves], where="x > 0.5"), volume, volume > 0.5)


def test_channels_and_tuples_give_rows(device, rng, either_policy):
    image, weights = rng.random((40, 51, 4), np.float32), rng.random((40, 51), np.float32)
    bright = gr.Select(make_texture(device, image), source_component="rgb", where="x > 0.3")
    assert_array_equal(bright.reduce_sync(), image[(image[..., :3] > 0.3).all(2)][:, :3])
    places = gr.Select(
        gr.zip(weights, gr.position), where=lambda w, _: w > 0.5, transform=lambda _, at: at
    )
    assert_array_equal(places.reduce_sync(), np.argwhere(weights > 0.5))


def test_sources_and_results_past_one_binding(device, rng, either_policy):
    values = rng.random((30, 1001), np.float32)
    array = gr.asarray(values)
    with chunks_of(10_000):
        check(gr.Select(values.T, where="x > 0.2"), values.T, values.T > 0.2)
    with bindings_of(device, 1 << 15):
        check(gr.Select(array[1:], where="x > 0.2"), values[1:], values[1:] > 0.2)


def test_a_work_that_reads_it_sees_only_what_is_selected(device, rng):
    values = random_values(rng, np.int32, 5000)
    source = gr.asarray(values)
    positive = gr.Select(source, where=lambda x: x > 0)
    total = gr.ReduceBuffer(positive, ops.sum)
    tail = gr.ReduceBuffer(positive.output[100:], ops.count)
    even = gr.Select(positive, where=lambda x: x % 2 == 0)
    # Each run selects fewer, and so leaves stale values behind them.
    for kept in 5000, 1000, 50, 0:
        values[kept:] = 0
        source.write(values)
        want = values[values > 0]
        assert total.reduce_sync() == want.sum()
        assert tail.reduce_sync() == want[100:].size
        assert_array_equal(even.reduce_sync(), want[want % 2 == 0])


def test_rows_and_side_inputs_are_cut_too(device, rng):
    points, mask = rng.random((900, 3), np.float32), rng.random(900) < 0.2
    rows = gr.Select(gr.asarray(points), components=3, mask=mask)
    assert_array_equal(gr.reduce(rows, ops.min, axis=0), points[mask].min(0))
    assert gr.reduce(rows.output[:, 1], ops.min) == points[mask, 1].min()
    labels = gr.Select(np.arange(900, dtype=np.uint32) % 3, mask=mask)
    counts = gr.reduce(gr.asarray(points)[:, 0], ops.count, by=labels, groups=3)
    assert_array_equal(counts, np.bincount(np.flatnonzero(mask) % 3))


def test_count_out_sizes_an_indirect_dispatch(device, rng):
    values = rng.random(3000, np.float32)
    arguments = make_buffer(device, np.uint32([1, 7, 1, 9]), "STORAGE|INDIRECT|COPY_SRC")
    work = gr.Select(values, where="x > 0.9", count_out=gr.Array(arguments, np.uint32)[1:2])
    calls = make_buffer(device, np.uint32([0]))
    shader = device.create_shader_module(
        code="""@group(0) @binding(0) var<storage, read_write> calls: atomic<u32>;
        @compute @workgroup_size(1) fn main() { atomicAdd(&calls, 1u); }"""
    )
    pipeline = device.create_compute_pipeline(layout="auto", compute={"module": shader})
    entries = [{"binding": 0, "resource": {"buffer": calls}}]
    group = device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)

    class Indirect:
        def commands(self, encoder):
            compute_pass = encoder.begin_compute_pass()
            compute_pass.set_pipeline(pipeline)
            compute_pass.set_bind_group(0, group)
            compute_pass.dispatch_workgroups_indirect(arguments, 0)
            compute_pass.end()

    run(device, work, Indirect())
    count = (values > np.float32(0.9)).sum()
    assert gr.Array(arguments, np.uint32).numpy().tolist() == [1, count, 1, 9]
    assert gr.Array(calls, np.uint32).numpy() == count


def test_what_it_cannot_do_is_refused(device):
    values = gr.asarray(np.zeros(40, np.float32))
    indirect_only = device.create_buffer(size=16, usage="INDIRECT")
    for properties, message in [
        ({"count_out": values.buffer}, "must be a gr.Array"),
        ({"count_out": values[:1]}, "one aligned uint32"),
        ({"count_out": gr.Array(values.buffer, np.uint32)[:2]}, "one aligned uint32"),
        ({"count_out": gr.Array(indirect_only, np.uint32)[:1]}, "STORAGE"),
        ({"tile_size": (2, 2)}, "takes no tile_size; it groups by axis or by or segments"),
        ({"keepdims": True}, "takes no keepdims"),
        ({"weights": values}, "weigh nothing"),
        ({"components": 5}, "at most four components"),
    ]:
        with pytest.raises(gr.ReduceError, match=message):
            gr.Select(values, **properties).reduce_sync()
