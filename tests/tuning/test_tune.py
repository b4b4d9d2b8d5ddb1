"""`gr.tune`. Where the choice is tested, a stand-in clock decides which shape is fastest."""

import math

import numpy as np
import pytest

import gpureduce as gr
from gpureduce import ops
from gpureduce.tuning import _shapes, _tune
from gpureduce.tuning._trial import ExpectedResult, Trials
from tests.support import assert_reduced, make_buffer, make_texture, read_result

FAST = (8, 1), (16, 8)


@pytest.fixture(autouse=True)
def few_shapes(monkeypatch):
    """Each further workgroup is another shader to compile."""
    monkeypatch.setattr(_shapes, "_grid", lambda device: ([(8, 1)], [(16, 8), (16, 16)]))


@pytest.fixture
def clock(monkeypatch):
    """Takes a function that gives the seconds of a shape."""

    def timed_pass(trial, run_seconds):
        return tuple(getattr(trial, name) for name in trial._request.names), 1

    def install(seconds_of):
        def seconds(watch, shape):
            return 1.0 if callable(shape) else seconds_of(shape)

        monkeypatch.setattr(_tune._Contest, "_timed_pass", staticmethod(timed_pass))
        monkeypatch.setattr(_tune.Stopwatch, "seconds", seconds)

    return install


@pytest.fixture
def values(rng):
    return rng.standard_normal((70, 300)).astype(np.float32)


@pytest.fixture
def reducer(device, values):
    return gr.ReduceTexture(make_texture(device, values), ops.sum)


def shape_of(reducer):
    return reducer.force_workgroup_size, reducer.block_size


def test_shapes_that_are_one_for_a_buffer_are_tried_once(device, monkeypatch):
    grid = [(8, 2), (4, 4)], [(16, 8), (8, 16)]
    monkeypatch.setattr(_shapes, "_grid", lambda device: grid)
    reducer = gr.ReduceBuffer(make_buffer(device, np.ones(999, "float32")), ops.sum)
    assert gr.tune(reducer, seconds=1e-9).untried == 1


def test_every_shape_is_timed_with_or_without_timestamps(either_device, values):
    reducer = gr.ReduceTexture(make_texture(either_device, values), ops.sum)
    table = gr.tune(reducer, seconds=math.inf)
    shapes = {(row.workgroup, row.block) for row in table}
    assert shapes == {(None, None), FAST, ((8, 1), (16, 16))}
    assert all(row.agrees and 0 < row.seconds < 10 for row in table)
    assert [row.seconds for row in table] == sorted(row.seconds for row in table)
    assert table.applied.seconds <= table.before.seconds
    assert shape_of(reducer) == (table.applied.workgroup, table.applied.block)
    assert_reduced("sum", reducer.reduce_sync(), values)


def test_the_fastest_shape_is_applied(reducer, clock):
    clock(lambda shape: 0.5 if shape == FAST else 1.0)
    table = gr.tune(reducer, seconds=math.inf)
    assert shape_of(reducer) == FAST
    assert table.properties == {"force_workgroup_size": FAST[0], "block_size": FAST[1]}
    assert str(table).splitlines()[1].endswith("500,000.00  applied")


@pytest.mark.parametrize("others", [0.99, 1.5])
def test_the_default_stays_unless_it_is_clearly_beaten(reducer, clock, others):
    clock(lambda shape: 1.0 if shape == (None, None) else others)
    assert gr.tune(reducer, seconds=math.inf).applied.seconds == 1.0
    assert shape_of(reducer) == (None, None)


def test_the_default_competes_with_a_forced_shape_however_short_the_time(reducer, clock):
    clock(lambda shape: 0.5 if shape == (None, None) else 1.0)
    reducer.force_workgroup_size, reducer.block_size = FAST
    table = gr.tune(reducer, seconds=1e-9)
    assert (len(table), table.untried, shape_of(reducer)) == (2, 1, (None, None))


def test_an_interruption_leaves_the_reducer_its_result_and_its_cache_alone(reducer, clock):
    def interrupted(shape):
        if shape == FAST:
            raise KeyboardInterrupt
        return 1.0

    clock(interrupted)
    total, cache, rebuilds = reducer.reduce_sync(), reducer.pipeline_cache, []
    reducer.rebuilds.subscribe(rebuilds.append)
    before = repr(cache)
    with pytest.raises(KeyboardInterrupt):
        gr.tune(reducer, seconds=math.inf)
    assert (shape_of(reducer), read_result(reducer)) == ((None, None), total)
    assert (reducer.reduce_sync(), repr(cache), rebuilds) == (total, before, [])


def test_a_shape_with_another_result_is_reported_and_never_applied(device, values, clock):
    clock(lambda shape: 1.0 if shape == (None, None) else 0.1)
    not_associative = gr.BinOp(combine=lambda a, b: a + b + 1.0, identity=0.0)
    reducer = gr.ReduceTexture(make_texture(device, values), not_associative)
    with pytest.warns(RuntimeWarning, match="2 of 3 launch shapes gave another result"):
        table = gr.tune(reducer, seconds=math.inf)
    assert shape_of(reducer) == (None, None)
    assert str(table).count("DISAGREES") == 2


@pytest.mark.parametrize("transform", [None, lambda x: -2 * x])
def test_sums_that_cancel_agree_up_to_the_rounding_of_their_terms(device, values, transform):
    values -= values.mean()
    reducer = gr.ReduceTexture(make_texture(device, values), ops.sum, transform=transform)
    total, magnitude = reducer.reduce_sync(), np.abs(values).sum()
    reference = ExpectedResult(total, Trials(reducer))
    assert reference.agrees_with(total + np.float32(1e-6) * magnitude)
    assert not reference.agrees_with(total + np.float32(1e-5) * magnitude)


def test_integers_agree_exactly_and_nan_agrees_with_nan(reducer):
    reference = ExpectedResult((np.int64(10**9), np.float32("nan")), Trials(reducer))
    assert reference.agrees_with((np.int64(10**9), np.float32("nan")))
    assert not reference.agrees_with((np.int64(10**9 + 1), np.float32("nan")))


def test_shapes_past_a_limit_of_the_device_are_left_out(reducer, monkeypatch):
    monkeypatch.setattr(_shapes, "_grid", lambda device: ([(128, 128)], [(2, 2)]))
    assert [row.workgroup for row in gr.tune(reducer, seconds=math.inf)] == [None]


def test_a_source_function_is_called_once(reducer):
    texture, calls = reducer.source, []
    reducer.source = lambda: calls.append(1) or texture
    assert len(gr.tune(reducer, seconds=math.inf)) == 3
    assert len(calls) == 1


def test_tiles_keep_their_size(device, values, clock):
    clock(lambda shape: 1.0 if shape[0] == (3, 5) else 0.5)
    texture = make_texture(device, values)
    tiles = gr.ReduceTextureToBuffer(
        texture, ops.max, force_workgroup_size=(3, 5), block_size=(10, 7)
    )
    table = gr.tune(tiles, seconds=math.inf)
    assert (len(table), tiles.tile_size) == (2, (30, 35))
    assert tiles.force_workgroup_size != (3, 5)
    np.testing.assert_array_equal(tiles.reduce_sync(), values.reshape(2, 35, 10, 30).max((1, 3)))


@pytest.mark.parametrize(
    ("kind", "properties", "expected"),
    [
        (gr.ReduceBuffer, {}, np.sum),
        (gr.ReduceBuffer, {"shape": (70, 300), "axis": 1}, lambda x: x.sum(1)),
        (gr.PrefixScan, {}, np.cumsum),
    ],
)
def test_buffers_axes_and_scans_are_tuned(device, values, clock, kind, properties, expected):
    clock(lambda shape: 0.5 if shape == (8, 128) else 1.0)
    work = kind(make_buffer(device, values), ops.sum, **properties)
    assert [row.agrees for row in gr.tune(work, seconds=math.inf)] == [True] * 3
    assert (work.force_workgroup_length, work.block_length) == (8, 128)
    np.testing.assert_allclose(work.reduce_sync(), expected(values.astype(float)), atol=0.01)


def test_other_things_are_refused(reducer, values):
    for other in gr.Histogram(reducer.source), gr.Sequence(reducer), values:
        with pytest.raises(TypeError, match=f"ReduceBuffer or PrefixScan.*{type(other).__name__}"):
            gr.tune(other)
    for seconds in 0, -1, math.nan, "3", None:
        with pytest.raises(gr.ReduceError, match="seconds must be"):
            gr.tune(reducer, seconds=seconds)
    reducer.destroy()
    with pytest.raises(gr.ReduceError, match="destroyed"):
        gr.tune(reducer)
