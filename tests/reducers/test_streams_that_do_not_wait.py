"""`stream(wait=False)`: ticks are dropped while another thread compiles."""

import itertools
import sys
import threading
import time
from unittest import mock

import numpy as np
import pytest

import gpureduce as gr
from gpureduce import ops
from gpureduce.gpu import _code
from gpureduce.ir._front_end import _translate
from tests.back_doors import before_each_compile, slow_compiler
from tests.support import make_texture

VALUES = np.arange(64, dtype="f4").reshape(8, 8)


@pytest.fixture
def work(device):
    """Its cache is empty, so it must compile."""
    return gr.ReduceTexture(
        make_texture(device, VALUES), ops.sum, pipeline_cache=gr.PipelineCache()
    )


def next_value(stream):
    """Ticks, without ever waiting in the stream, until one of these ticks has delivered."""
    first, end = stream._ticks, time.monotonic() + 120
    while stream.latest_frame is None or stream.latest_frame < first:
        assert time.monotonic() < end
        stream.tick()
        time.sleep(1e-3)
    return stream.latest


def test_ticks_are_dropped_and_counted_at_the_start_and_after_a_new_operator(work):
    stream, readings, interval = work.stream(wait=False), [], sys.getswitchinterval()
    stream.readings.subscribe(readings.append)
    for op in ops.sum, ops.max:
        work.op = op
        with slow_compiler():
            for _ in range(5):
                stream.tick()
        stream.flush()
        stream.tick()
    stream.close()
    assert (readings, stream.dropped) == ([(5, VALUES.sum()), (11, 63)], 10)
    assert sys.getswitchinterval() == interval


def test_the_ticking_thread_neither_translates_nor_links_nor_compiles(work):
    # A number that no other test has, so that no cache holds the function.
    floor, threads = 1.0625, {"translate": set(), "link": set(), "compile": set()}

    def noting(step, module, name):
        real = getattr(module, name)

        def call(*arguments, **named):
            threads[step].add(threading.get_ident())
            return real(*arguments, **named)

        return mock.patch.object(module, name, call)

    with (
        noting("translate", _translate, "_Translator"),
        noting("link", _code, "link_program"),
        before_each_compile(lambda: threads["compile"].add(threading.get_ident())),
    ):
        above = gr.ReduceTexture(work.source, ops.count, where=lambda x: x > floor + work / 64)
        stream = above.stream(wait=False)
        assert next_value(stream) == 31
        work.op = ops.max
        assert next_value(stream) == 61
    assert all(each and threading.get_ident() not in each for each in threads.values())


KINDS = {
    "reduce": lambda source, **given: gr.ReduceTexture(source, ops.sum, **given),
    "histogram": lambda source, **given: gr.Histogram(source, 4, (0, 64), **given),
    "quantiles": lambda source, **given: gr.Quantiles(source, 0.5, **given),
    "select": gr.Select,
    "accumulate": lambda source, **given: gr.Accumulate(source, ops.max, **given),
}


@pytest.mark.parametrize("kind", KINDS)
def test_changes_that_need_no_new_shader_drop_nothing(device, kind):
    floor, sizes = gr.Param(0.0), itertools.cycle([8, 6, 7])
    streamed = KINDS[kind](make_texture(device, VALUES), where=lambda x: x > floor)
    stream = streamed.stream(wait=False)
    next_value(stream)
    stream.flush()
    dropped = stream.dropped
    for step in range(6):
        floor.value, streamed.region = step, (0, step % 2, 5, 5)
        streamed.source = make_texture(device, VALUES[: next(sizes)])
        stream.tick()
        stream.flush()
        np.testing.assert_equal(stream.latest, streamed.reduce_sync())
    assert stream.dropped == dropped


def test_an_operator_that_was_compiled_before_drops_nothing(work):
    stream, values = work.stream(wait=False), []
    stream.values.subscribe(values.append)
    for op in ops.sum, ops.max:
        work.op = op
        work.prepare_sync()
        stream.tick()
    work.op = ops.sum
    stream.tick()
    stream.close()
    assert (values, stream.dropped) == ([VALUES.sum(), 63, VALUES.sum()], 0)


@pytest.mark.parametrize("where", ["x >>> 1", lambda x: x.nothing], ids=["wgsl", "python"])
@pytest.mark.parametrize("call", ["tick", "flush", "close"])
def test_an_error_of_the_compile_is_raised_by_a_later_call(work, where, call):
    work.where, stream = where, work.stream(wait=False)
    stream.tick()
    with pytest.raises(gr.ReduceError, match=r">>>|nothing"):
        next_value(stream) if call == "tick" else getattr(stream, call)()
    work.where = None
    assert next_value(work.stream(wait=False) if call == "close" else stream) == VALUES.sum()


def test_an_error_is_raised_although_a_property_changes_in_every_frame(work):
    work.where, stream = "x >>> 1", work.stream(wait=False)
    with pytest.raises(gr.ReduceError, match=">>>"):
        for frame in range(60_000):
            work.label = str(frame)
            stream.tick()
            time.sleep(1e-3)


def test_a_state_between_two_changes_is_no_error(device, work):
    work.mask, stream = np.ones((8, 8), bool), work.stream(wait=False)
    go_on = threading.Event()
    # The other thread finds the new source with the old mask.
    with mock.patch("gpureduce.runtime._background.compile_nodes") as compile_nodes:
        compile_nodes.side_effect = lambda nodes: (go_on.wait(60), work.prepare_sync())
        stream.tick()
        work.source = make_texture(device, VALUES[:2])
        go_on.set()
        assert "must have the source's shape" in str(stream._compiler._job[0].exception())
    work.mask = np.ones((2, 8), bool)
    assert next_value(stream) == VALUES[:2].sum()


def test_a_source_function_stays_on_the_ticking_thread_and_may_compile(work):
    texture, callers = work.source, set()

    def source():
        callers.add(threading.get_ident())
        assert gr.reduce(texture, ops.max, pipeline_cache=gr.PipelineCache()) == 63
        return texture

    work.source = source
    stream = work.stream(wait=False)
    for _ in range(2):
        stream.tick()
        stream.flush()
    assert (stream.latest, callers) == (VALUES.sum(), {threading.get_ident()})


def test_a_work_may_be_destroyed_while_it_compiles(work):
    stream = work.stream(wait=False)
    with slow_compiler():
        stream.tick()
        work.destroy()
    stream.flush()
    with pytest.raises(gr.ReduceError, match="was destroyed"):
        stream.tick()
    with pytest.raises(TypeError, match="wait must be True or False"):
        gr.ReduceTexture(work.source, ops.sum).stream(wait="no")
