"""Awaiting results, and streaming them."""

import asyncio
import importlib
import threading
from unittest import mock

import numpy as np
import pytest
import trio

import gpureduce as gr
from gpureduce import ops
from gpureduce.gpu._readback import _watcher
from tests.back_doors import gpu_is_behind
from tests.support import counting, make_buffer, run


@pytest.fixture
def counter(device):
    """Its result is its `count`."""
    return gr.ReduceBuffer(make_buffer(device, np.ones(1 << 18, "float32")), ops.sum, count=1)


def test_concurrent_awaits_each_get_their_own_answer_under_asyncio(counter):
    async def ask(count):
        counter.count = count
        return await counter.reduce()

    async def main():
        return await asyncio.gather(*(ask(count) for count in range(200_000, 200_020)))

    assert asyncio.run(main()) == list(range(200_000, 200_020))


def test_concurrent_awaits_each_get_their_own_answer_under_trio(counter):
    answers = {}

    async def ask(count):
        counter.count = count
        answers[count] = await counter.reduce()

    async def main():
        async with trio.open_nursery() as nursery:
            for count in range(200_000, 200_010):
                nursery.start_soon(ask, count)

    trio.run(main)
    assert answers == {count: count for count in range(200_000, 200_010)}


def test_a_cancelled_await_leaves_the_reducer_usable(counter):
    async def main():
        with gpu_is_behind():
            task = asyncio.create_task(counter.reduce())
            await asyncio.sleep(0)
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
        counter.count = 7
        return await counter.reduce(), counter.reduce_sync()

    assert asyncio.run(main()) == (7, 7)


def test_values_arrive_in_order_with_their_frame_numbers(counter):
    stream, values, readings = counter.stream(max_in_flight=50), [], []
    stream.values.subscribe(values.append)
    stream.readings.subscribe(readings.append)
    assert (stream.latest, stream.latest_frame) == (None, None)
    for frame in range(30):
        counter.count = frame
        stream.tick()
    stream.flush()
    assert values == list(range(30))
    assert readings == [(frame, frame) for frame in range(30)]
    assert (stream.latest, stream.latest_frame, stream.dropped) == (29, 29, 0)


def test_readbacks_are_dropped_and_counted_when_the_gpu_is_behind(device, counter):
    stream, readings = counter.stream(), []
    stream.readings.subscribe(readings.append)
    counter.commands(device.create_command_encoder())
    with gpu_is_behind(), counting(device) as made:
        for _ in range(10):
            stream.tick()
    assert (readings, stream.dropped, made["buffer"]) == ([], 7, 3)
    stream.flush()
    stream.tick()
    stream.close()
    assert [reading.frame for reading in readings] == [0, 1, 2, 10]
    with pytest.raises(gr.ReduceError, match="closed"):
        stream.tick()


def test_a_tick_can_follow_the_caller_s_own_submit(device, counter):
    stream = counter.stream()
    counter.count = 5
    run(device, counter)
    device.queue.write_buffer(counter.source, 0, np.zeros(5, "float32"))
    stream.tick(run=False)
    stream.flush()
    assert stream.latest == 5


def test_a_tick_can_follow_a_plan(device, counter):
    plan = gr.Plan(device)
    plan.run(counter)
    plan.execute_sync()
    with counter.stream() as stream:
        stream.tick(run=False)
    assert stream.latest == 1


def test_a_request_reads_what_was_recorded_whatever_changed_since(device, counter):
    stream = counter.stream()
    counter.count = 5
    run(device, counter)
    counter.op = ops.minmax
    stream.tick(run=False)
    stream.flush()
    assert stream.latest == 5


def test_a_request_before_any_run_gives_no_value(counter):
    with counter.stream() as stream:
        stream.tick(run=False)
    assert stream.latest is None


def test_values_in_flight_keep_the_type_that_they_were_made_with(counter):
    stream, values = counter.stream(), []
    stream.values.subscribe(values.append)
    for op in ops.sum, ops.minmax, ops.sum:
        counter.op = op
        stream.tick()
    stream.flush()
    assert values == [1, (1, 1), 1]


def test_an_exception_in_a_subscriber_reaches_the_caller(counter):
    stream = counter.stream()
    subscription = stream.values.subscribe(lambda value: 1 / 0)
    stream.tick()
    with pytest.raises(ZeroDivisionError):
        stream.flush()
    subscription.dispose()
    counter.count = 2
    stream.tick()
    stream.flush()
    assert stream.latest == 2


def test_a_stream_closes_even_if_a_subscriber_raises(counter):
    ended = []
    with pytest.raises(ZeroDivisionError), counter.stream() as stream:
        stream.values.subscribe(lambda value: 1 / 0)
        stream.readings.subscribe(on_completed=lambda: ended.append(True))
        stream.tick()
    assert ended == [True]


@pytest.mark.parametrize("library", [asyncio, trio])
def test_under_a_loop_values_arrive_by_themselves_and_errors_are_kept(counter, library):
    stream = counter.stream()

    async def main():
        arrived = library.Event()
        stream.values.subscribe(lambda value: (arrived.set(), 1 / 0))
        stream.tick()
        await arrived.wait()

    asyncio.run(main()) if library is asyncio else trio.run(main)
    with pytest.raises(ZeroDivisionError):
        stream.tick()
    assert stream.latest == 1


def run_on_uvloop(main):
    return pytest.importorskip("uvloop").run(main)


def run_without_hooks(main):
    """As on an asyncio loop that sets no hooks for async generators."""
    with mock.patch("sys.set_asyncgen_hooks"):
        return asyncio.run(main)


@pytest.mark.parametrize("run_loop", [run_on_uvloop, run_without_hooks])
def test_any_asyncio_loop_serves(counter, run_loop):
    async def main():
        await counter.prepare()
        with gpu_is_behind():
            task = asyncio.create_task(counter.reduce())
            await asyncio.sleep(0.01)
            assert not task.done()
        stream, arrived = counter.stream(), asyncio.Queue()
        stream.values.subscribe(arrived.put_nowait)
        stream.tick()
        return await task, await counter.read(), await asyncio.wait_for(arrived.get(), 60)

    assert run_loop(main()) == (1, 1, 1)


def test_an_await_with_no_loop_waits(counter):
    with pytest.raises(StopIteration) as ended:
        counter.reduce().send(None)
    assert ended.value.value == 1


@pytest.mark.parametrize("name", ["raw", "asyncio", "trio"])
def test_a_value_that_arrives_late_leaves_a_stopped_canvas_loop_stopped(counter, name):
    pytest.importorskip("rendercanvas")
    loop = type(importlib.import_module(f"rendercanvas.{name}").loop)()
    stream, woken = counter.stream(), threading.Event()
    watch = _watcher.watch

    def watch_and_tell(staging, wake):
        watch(staging, lambda: (wake(), woken.set()))

    with gpu_is_behind(), mock.patch.object(_watcher, "watch", watch_and_tell):
        loop.call_soon(lambda: (stream.tick(), loop.stop()))
        loop.run()
    assert woken.wait(60)
    assert "'off'" in repr(loop)
    assert stream.latest == 1
