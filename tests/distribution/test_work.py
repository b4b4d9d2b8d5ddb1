"""What histograms and quantiles share with the reducers: sources, recording and properties."""

import asyncio
import gc
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest
import reactivex
import wgpu

import gpureduce as gr
from gpureduce import ops
from tests.back_doors import as_adapter, chunks_of, resident_up_to
from tests.distribution.support import assert_counted, assert_quantiles
from tests.support import (
    counting,
    make_buffer,
    make_texture,
    random_values,
    read_result,
    run,
    write_texture,
)

Q = [0.01, 0.99]


def check_both(source, values, q=Q, **properties):
    """`values` has a last axis of channels."""
    histogram = gr.Histogram(source, 50, **properties).reduce_sync()
    quantiles = gr.Quantiles(source, q, **properties).reduce_sync()
    for k in range(values.shape[-1]):
        channel, own = values[..., k], k if values.shape[-1] > 1 else ...
        got = histogram._make(field[own] for field in histogram)
        np.testing.assert_array_equal(
            got.edges, np.histogram_bin_edges(np.ma.compressed(channel), 50)
        )
        assert_counted(got, channel)
        assert_quantiles(quantiles[:, own], channel, q)


def test_regions_and_lists_of_textures(device, rng):
    images = random_values(rng, np.float32, (2, 150, 301, 1))
    textures = [make_texture(device, image) for image in images]
    check_both(textures[0], images[0, 7:140, 3:290], region=(3, 7, 287, 133))
    check_both(textures, images)
    check_both([textures], images)


def test_a_result_for_each_channel(device, rng):
    image = random_values(rng, np.uint8, (40, 70, 4)) >> np.uint8([0, 2, 4, 6])
    texture = make_texture(device, image, "rgba8unorm")
    for q in Q, np.linspace(0, 1, 60):
        check_both(texture, image[..., :3], q, source_component="rgb", raw=True)


def test_a_result_for_each_of_many_components(device, rng):
    rows = random_values(rng, np.float32, (3000, 6)) * np.arange(1, 7, dtype=np.float32)
    buffer = make_buffer(device, rows)
    for q in Q, np.linspace(0, 1, 60):
        check_both(buffer, rows[1:], q, components=6, source_offset=6)
    shared = gr.ReduceBuffer(buffer, ops.minmax)
    got = gr.Histogram(buffer, 50, shared, components=6).reduce_sync()
    edges = np.histogram_bin_edges(rows, 50)
    np.testing.assert_array_equal(got.edges, [edges] * 6)
    np.testing.assert_array_equal(got.counts, [np.histogram(row, edges)[0] for row in rows.T])


def test_where_and_transform_follow_a_param(device, rng):
    values, floor = random_values(rng, np.float32, 4000), gr.Param(0.0)
    buffer = make_buffer(device, values)
    properties = {"where": lambda x: x > floor, "transform": "-x"}
    histogram, quantiles = gr.Histogram(buffer, **properties), gr.Quantiles(buffer, Q, **properties)
    for floor.value in 0.0, 50.0:
        selected = -values[values > floor.value]
        assert histogram.reduce_sync().edges[-1] == selected.max()
        assert_counted(histogram.reduce_sync(), selected)
        assert_quantiles(quantiles.reduce_sync(), selected, Q)


@pytest.mark.parametrize("resident_bytes", [1 << 20, 5000])
def test_arrays_of_any_layout_in_several_chunks(rng, resident_bytes):
    values = random_values(rng, np.float32, (60, 70, 1))
    masked = np.ma.masked_greater(values, 30)
    with resident_up_to(resident_bytes), chunks_of(4000):
        check_both(values.astype(">f4").T[:, ::-2], values[:, ::-2])
        check_both(masked, masked)


@resident_up_to(5000)
@chunks_of(4000)
def test_a_large_array_takes_turns_in_one_buffer_and_survives_a_failure(device, rng, monkeypatch):
    values = rng.random(10_000, np.float32)
    histogram, upload = gr.Histogram(values, range=(0, 1)), device.queue.write_buffer
    result, targets = histogram.result, []

    def failing_once(buffer, offset, chunk):
        targets.append(buffer)
        if len(targets) == 5:
            raise OSError("the disk went away")
        return upload(buffer, offset, chunk)

    monkeypatch.setattr(device.queue, "write_buffer", failing_once)
    with pytest.raises(OSError, match="disk"):
        histogram.reduce_sync()
    assert_counted(histogram.reduce_sync(), values)
    assert len(set(targets[5:])) == 1
    assert histogram.result is result
    values *= 0.5
    run(device, histogram)
    np.testing.assert_array_equal(
        read_result(histogram)["counts"], np.histogram(values, 256, (0, 1))[0]
    )


@pytest.mark.parametrize("kind", ["texture", "buffer"])
def test_the_launch_shapes_of_gpus(device, rng, kind):
    image = random_values(rng, np.float32, (301, 517))
    source = make_texture(device, image) if kind == "texture" else make_buffer(device, image)
    with as_adapter("DISCRETE"):
        histogram = gr.Histogram(source, range=(-200, 200))
        for _ in range(2):
            assert_counted(histogram.reduce_sync(), image)
        if kind == "texture":
            assert_quantiles(gr.Quantiles(source, Q).reduce_sync(), image, Q)


def test_new_contents_give_new_results(device, rng):
    image = np.zeros((20, 30), np.float32)
    texture = make_texture(device, image)
    pairs = [(gr.Histogram(source), gr.Quantiles(source, Q)) for source in (texture, image)]
    for _ in range(3):
        image[:] = rng.standard_normal(image.shape)
        write_texture(device, texture, image)
        for histogram, quantiles in pairs:
            assert_counted(histogram.reduce_sync(), image)
            assert_quantiles(asyncio.run(quantiles.reduce()), image, Q)


def test_two_recordings_before_one_submit_keep_their_own_values(device, rng):
    first, second = rng.random((2, 900), np.float32)
    values = first.copy()
    histogram, quantiles = gr.Histogram(values, 9, (0, 1)), gr.Quantiles(values, Q)
    encoder, copies = device.create_command_encoder(), []
    for values[:], histogram.range, quantiles.q in (first, (0, 0.5), Q), (second, None, [0.5, 0.2]):
        compute_pass = encoder.begin_compute_pass()
        gr.Sequence(histogram, quantiles, histogram).dispatches(compute_pass)
        compute_pass.end()
        for work in histogram, quantiles:
            copies.append(device.create_buffer(size=work.result.size, usage="COPY_DST|COPY_SRC"))
            encoder.copy_buffer_to_buffer(work.result, 0, copies[-1], 0, work.result.size)
    device.queue.submit([encoder.finish()])
    data = [device.queue.read_buffer(copy) for copy in copies]
    records = np.frombuffer(b"".join(data[::2]), histogram.result_dtype)
    wanted = np.histogram(first, 9, (0, 0.5))[0], np.histogram(second, 9)[0]
    np.testing.assert_array_equal(records["counts"], wanted)
    assert_quantiles(np.frombuffer(data[1], np.float32), first, Q)
    assert_quantiles(np.frombuffer(data[3], np.float32), second, [0.5, 0.2])


@pytest.mark.parametrize("make", [gr.Histogram, lambda source: gr.Quantiles(source, Q)])
def test_a_resize_compiles_nothing_and_a_steady_frame_creates_nothing(device, rng, make):
    work = make(make_texture(device, rng.random((3, 3), np.float32)))
    run(device, work)
    result, events = work.result, []
    work.rebuilds.subscribe(events.append)
    work.source = larger = make_texture(device, rng.random((700, 900), np.float32))
    with counting(device) as made:
        run(device, work)
    assert not made["compute_pipeline"]
    assert events == [(("bindings",), ("source",))]
    with counting(device) as made:
        run(device, work)
    assert not made
    assert work.result is result
    fresh = make(larger)
    run(device, fresh)
    assert read_result(work).tobytes() == read_result(fresh).tobytes()


def test_streams_bindings_and_destroy(device, rng):
    values, bins = rng.random(500, np.float32), reactivex.subject.Subject()
    with gr.Histogram(lambda: values) as histogram:
        histogram.bind("bins", bins)
        seen, stream = [], histogram.stream()
        stream.values.subscribe(seen.append)
        for count in 3, 5:
            bins.on_next(count)
            stream.tick()
        stream.flush()
    assert [got.counts.tolist() for got in seen] == [
        np.histogram(values, n)[0].tolist() for n in (3, 5)
    ]
    with pytest.raises(gr.ReduceError, match="destroyed"):
        histogram.reduce_sync()


def test_a_dropped_histogram_is_freed_without_the_collector(device):
    histogram = gr.Histogram(np.float32([1, 2]))
    histogram.reduce_sync()
    result = weakref.ref(histogram.result)
    gc.disable()
    try:
        del histogram
        assert result() is None
    finally:
        gc.enable()


ONES = np.ones(4, np.float32)


@pytest.mark.parametrize(
    ("make", "kind", "message"),
    [
        (lambda: gr.Histogram(ONES, 0), ValueError, "bins must be at least 1"),
        (lambda: gr.Histogram(ONES, 65537), ValueError, "bins must be at most 65536"),
        (lambda: gr.Histogram(ONES, 2.5), TypeError, "bins must be an integer"),
        (lambda: gr.Histogram(ONES, "auto"), TypeError, "bins must be an integer"),
        (lambda: gr.Histogram(ONES, []), ValueError, "bins must be a number, or 2 to"),
        (lambda: gr.Histogram(ONES, [1, 0]), ValueError, "must rise"),
        (lambda: gr.Histogram(ONES, [0, 1], (0, 1)), ValueError, "range can have no effect"),
        (lambda: gr.Histogram(ONES, range=(1, 0)), ValueError, "range.* is reversed"),
        (lambda: gr.Histogram(ONES, range=(0, np.inf)), ValueError, "range must be finite"),
        (lambda: gr.Histogram(ONES, range=(np.nan, 1)), ValueError, "range must be finite"),
        (lambda: gr.Histogram(ONES, range=(0, 1e300)), ValueError, "range .* float32 edges"),
        (lambda: gr.Histogram(ONES, range=5), TypeError, r"range must be \(low, high\)"),
        (lambda: gr.Histogram(ONES, region=(0, 0, 1, 1)), ValueError, "region.* is for textures"),
        (lambda: gr.Histogram(ONES, components=2), ValueError, "components=2 is for buffers"),
        (lambda: gr.Histogram("image.png"), TypeError, "source must be"),
        (lambda: gr.Histogram(ONES.astype(complex)), TypeError, "dtype must be one of"),
        (lambda: gr.Quantiles(np.broadcast_to(ONES[0], 1 << 32), 0.5), ValueError, "at most"),
        (lambda: gr.Quantiles(ONES, 99), ValueError, "q must be from 0 to 1, not 99"),
        (lambda: gr.Quantiles(ONES, [0.5, -0.1]), ValueError, "q must be from 0 to 1"),
        (lambda: gr.Quantiles(ONES, np.nan), ValueError, "q must be from 0 to 1"),
        (lambda: gr.Quantiles(ONES, []), ValueError, "q must have from 1 to"),
        (lambda: gr.Quantiles(ONES, None), TypeError, "q must be a number"),
        (lambda: gr.Quantiles(ONES, 0.5, method="cubic"), ValueError, "method must be one of"),
    ],
)
def test_bad_arguments_are_named(device, make, kind, message):
    with pytest.raises(kind, match=message) as raised:
        make().reduce_sync()
    assert isinstance(raised.value, gr.ReduceError)


def test_a_reducer_that_cannot_be_the_range_is_refused(device, plain_device):
    buffer = make_buffer(device, ONES)
    for reducer, message in (
        (gr.ReduceBuffer(buffer, ops.sum), "use ops.minmax"),
        (gr.ReduceBuffer(buffer, ops.minmax, components=2), "one for each channel"),
        (gr.ReduceBuffer(buffer, ops.minmax, dtype=np.int32), "finds int32 values"),
        (gr.ReduceBuffer(make_buffer(plain_device, ONES), ops.minmax), "another device"),
    ):
        with pytest.raises(gr.ReduceError, match=message):
            gr.Histogram(buffer, range=reducer).reduce_sync()


def test_the_result_binds_as_a_uniform_too(device):
    assert gr.Quantiles(ONES, Q).result.usage & wgpu.BufferUsage.UNIFORM


def test_the_contrast_example_finds_numpys_percentiles(tmp_path):
    pytest.importorskip("matplotlib")
    script = Path(__file__).parents[2] / "examples" / "percentile_contrast.py"
    done = subprocess.run([sys.executable, script, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    gpu, numpy = (line.split(":")[1].split() for line in done.stdout.splitlines()[:2])
    assert gpu == numpy
    assert (tmp_path / "percentile_contrast.png").stat().st_size > 50_000
