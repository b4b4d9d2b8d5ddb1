"""What is kept from one use to the next: it saves work, changes no value and holds no source."""

import gc
import itertools
import threading
import weakref
from unittest import mock

import numpy as np
import pytest
from wgpu.backends.wgpu_native._helpers import generate_report

import gpureduce as gr
from gpureduce import ops
from gpureduce.gpu import _upload
from gpureduce.runtime import _engine, _submission
from tests.back_doors import chunks_of
from tests.support import (
    counting,
    make_buffer,
    make_texture,
    new_device,
    read_result,
    run,
    write_texture,
)

VALUES = np.arange(600, dtype="float32").reshape(20, 30)


@pytest.fixture(autouse=True)
def _no_collector():
    gc.disable()
    yield
    gc.enable()


def ring_of(device, length):
    return [make_texture(device, VALUES + k) for k in range(length)]


def go_round(work, ring, times=1):
    for _, (k, work.source) in itertools.product(range(times), enumerate(ring)):
        assert work.reduce_sync() == 599 + k


def bind_groups():
    return generate_report()["hub"]["bindGroups"]["kept"]


def test_a_source_seen_before_makes_nothing_and_is_still_reported(device):
    ring, events = ring_of(device, 8), []
    reducer = gr.ReduceTexture(ring[0], ops.max)
    go_round(reducer, ring)
    reducer.rebuilds.subscribe(events.append)
    with counting(device) as made:
        go_round(reducer, ring, 3)
        gr.Param(1.0).value = 2.0
        assert reducer.reduce_sync() == 606
    assert not made
    reducer.region = 0, 0, 3, 1
    assert reducer.reduce_sync() == 9
    assert events == [(("bindings",), ("source",))] * 24 + [(("bindings",), ("region",))]


def test_a_chain_follows_a_ring_without_making_anything(device):
    ring = ring_of(device, 3)
    rows = gr.ReduceTexture(ring[0], ops.max, axis=1)
    peak = gr.ReduceBuffer(rows, ops.max)
    for lap in range(4):
        with counting(device) as made:
            for k, rows.source in enumerate(ring):
                assert peak.reduce_sync() == 599 + k
        assert bool(made) == (lap == 0)


@pytest.mark.parametrize("dropped", range(3))
def test_a_dropped_source_of_a_ring_is_freed_with_its_bind_groups(device, dropped):
    ring = ring_of(device, 4)
    reducer = gr.ReduceTexture(ring[0], ops.max)
    go_round(reducer, ring[:3])
    go_round(reducer, ring, 3)
    before, reference = bind_groups(), weakref.ref(ring.pop(dropped))
    assert reference() is None
    assert bind_groups() < before


def test_a_reducer_with_a_history_is_freed_when_it_is_dropped(device):
    ring = ring_of(device, 2)
    reducer = gr.ReduceTexture(ring[0], ops.max)
    go_round(reducer, ring, 3)
    result = weakref.ref(reducer.result)
    del reducer
    assert result() is None


def test_going_back_to_a_destroyed_source_is_refused(device):
    ring = ring_of(device, 2)
    reducer = gr.ReduceTexture(ring[0], ops.max)
    go_round(reducer, ring, 3)
    ring[0].destroy()
    with pytest.raises(gr.ReduceError, match="was destroyed"):
        go_round(reducer, ring)


def test_going_back_never_brings_back_a_replaced_result_or_texture(device):
    ring = ring_of(device, 2)
    rows = gr.ReduceTexture(ring[0], ops.max, axis=1, out="r32float")
    total = gr.ReduceBuffer(rows, ops.sum)
    for name, other in ("op", ops.argmax), ("out", "rgba32float"), ("axis", 0):
        usual = getattr(rows, name)
        for k, rows.source in [*enumerate(ring)] * 2:
            assert total.reduce_sync() == (VALUES + k).max(1).sum()
        setattr(rows, name, other)
        assert rows.result.size
        setattr(rows, name, usual)
        want = (VALUES + 1).max(1)
        assert total.reduce_sync() == want.sum()
        np.testing.assert_array_equal(read_result(rows), want)
        assert gr.reduce(rows.texture, ops.sum) == want.sum()


def test_an_accumulator_keeps_one_state_over_a_ring(device):
    ring = ring_of(device, 2)
    total = gr.Accumulate(ring[0], ops.sum)
    for _ in range(2):
        for total.source in ring * 3:
            got = total.reduce_sync()
        np.testing.assert_array_equal(got, 6 * VALUES + 3)
        total.reset()


def test_a_dragged_param_makes_nothing_and_recordings_keep_their_values(device):
    floor = gr.Param(0.0)
    reducer = gr.ReduceTexture(make_texture(device, VALUES), ops.count, where=lambda x: x >= floor)
    for floor.value in 1.0, 2.0, 3.0, 4.0, 5.0:
        assert reducer.reduce_sync() == 600 - floor.value
    with counting(device) as made:
        for floor.value in 6.0, 7.0, 7.0, 8.0:
            assert reducer.reduce_sync() == 600 - floor.value
    assert not made
    encoder = device.create_command_encoder()
    reducer.commands(encoder)
    for floor.value in 10.0, 11.0, 12.0, 13.0, 14.0:
        assert reducer.reduce_sync() == 600 - floor.value
    device.queue.submit([encoder.finish()])
    assert reducer.read_sync() == 592


def test_runs_that_were_encoded_ahead_see_new_contents_and_changes(device):
    texture = make_texture(device, VALUES)
    reducer, values = gr.ReduceTexture(texture, ops.max), []
    with reducer.stream(max_in_flight=40) as stream:
        stream.values.subscribe(values.append)
        for k in range(30):
            write_texture(device, texture, VALUES + k)
            reducer.region = None if k < 25 else (0, 0, 1, 1)
            stream.tick()
            stream.flush()
            assert k % 7 or reducer.reduce_sync() == values[-1]
    assert values == [*range(599, 624), *range(25, 30)]


def test_an_unchanged_sequence_notices_changes_and_lets_its_parts_go(device):
    parts = [gr.ReduceTexture(each, ops.max) for each in ring_of(device, 2)]
    sequence = gr.Sequence(*parts)
    run(device, sequence, sequence)
    old, parts[1].source = weakref.ref(parts[1].source), make_texture(device, -VALUES)
    assert parts[1].reduce_sync() == 0
    assert old() is None
    run(device, sequence, sequence)
    write_texture(device, parts[0].source, VALUES * 2)
    parts[1].source.destroy()
    encoder = device.create_command_encoder()
    with pytest.raises(gr.ReduceError, match="was destroyed"):
        sequence.commands(encoder)
    device.queue.submit([encoder.finish()])
    assert parts[0].read_sync() == 1198


def test_reduce_called_again_makes_nothing_and_keeps_nothing_of_the_caller_s(device):
    texture, mask = make_texture(device, VALUES), make_texture(device, VALUES % 2)
    assert gr.reduce(texture, ops.sum, mask=mask) == VALUES[:, 1::2].sum()
    with counting(device) as made:
        assert gr.reduce(texture, ops.sum, mask=mask) == VALUES[:, 1::2].sum()
    assert not made
    references = weakref.ref(texture), weakref.ref(mask)
    del texture, mask
    assert [reference() for reference in references] == [None, None]


def test_reduce_reads_its_arguments_anew_at_each_call(device):
    buffer = make_buffer(device, VALUES)
    for least, count in (1.0, 10), (5.0, 10), (5.0, 20):
        got = gr.reduce(buffer, ops.count, count=count, where=lambda x: x >= least)  # noqa: B023
        assert got == count - least
    with pytest.raises(ValueError, match="count"):
        gr.reduce(buffer, ops.count, count=-1, where=None)
    assert gr.reduce(buffer, ops.count, count=None, where=None) == 600


def test_reduce_takes_small_arrays_and_zips_of_them_in_turn():
    values = np.arange(5, dtype="f4")
    for source in [values, gr.zip(values, values)] * 2:
        transform = (lambda a: a + a) if source is values else (lambda a, b: a + b)
        assert gr.reduce(source, ops.max, transform=transform) == 8


def test_small_arrays_of_any_shape_and_type_share_a_buffer_between_threads(rng):
    shapes, wrong = [(7,), (3, 5), (1000,), (3, 5)], []
    arrays = [rng.integers(0, 99, s).astype(t) for s in shapes for t in ("u1", "i4")]

    def reduce_all():
        wrong.extend(a for a in arrays * 5 if np.any(gr.reduce(a, ops.sum, axis=0) != a.sum(0)))
        wrong.append(None)

    threads = [threading.Thread(target=reduce_all) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert wrong == [None] * 3


@pytest.mark.parametrize("chunk_bytes", [1 << 19, 1 << 25])
def test_large_arrays_go_through_a_few_kept_buffers(rng, chunk_bytes):
    # A device of its own, since it would keep these small pieces.
    plain_device = new_device()
    array = rng.integers(0, 1000, 400_001, np.int32)
    with (
        chunks_of(chunk_bytes),
        mock.patch.object(_upload, "_PIECE_BYTES", 100_000),
        mock.patch.object(_engine, "LEAST_STAGED_BYTES", 50_000),
        mock.patch.object(_submission, "LEAST_STAGED_BYTES", 50_000),
        counting(plain_device) as made,
    ):
        assert gr.reduce(array, ops.sum, device=plain_device) == array.sum()
        assert made["buffer"] < 16
        with (
            mock.patch.object(_upload._Piece, "fill", side_effect=KeyboardInterrupt),
            pytest.raises(KeyboardInterrupt),
        ):
            gr.reduce(array, ops.sum, device=plain_device)
        assert gr.reduce(array[1:], ops.sum, device=plain_device) == array[1:].sum()


def test_a_ring_of_more_sources_than_the_history_holds(device):
    arrays = [gr.asarray(np.full(9, k, "f4")) for k in range(20)]
    work = gr.ReduceBuffer(arrays[0], ops.max)
    for k in [*range(20)] * 3:
        work.source = arrays[k]
        assert work.reduce_sync() == k
