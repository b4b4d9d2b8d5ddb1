"""Mistakes on which wgpu aborts, hangs or returns stale values. They run in a subprocess.

Usage: python -m tests.reliability.mishaps NAME...
"""

import _thread
import asyncio
import contextlib
import functools
import operator
import os
import signal
import sys
import threading
import time

import numpy as np
from wgpu.backends.wgpu_native._ffi import ffi, lib

import gpureduce as gr
from gpureduce import ops
from tests.support import make_buffer, make_texture, new_device

ONES = np.ones((6, 10), "float32")
MISHAPS = {}


def mishap(function):
    MISHAPS[function.__name__] = function
    return function


@contextlib.contextmanager
def refused(words):
    try:
        yield
    except gr.ReduceError as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"no error about {words!r}")


def ways_to_submit(work):
    return [work.reduce_sync, lambda: asyncio.run(work.reduce()), work.stream().tick]


def every_kind_of_work(device):
    yield gr.ReduceTexture(make_texture(device, ONES), ops.sum)
    yield gr.ReduceTextureToBuffer(make_texture(device, ONES), ops.sum)
    yield gr.ReduceBuffer(make_buffer(device, ONES), ops.sum)
    yield gr.Histogram(make_texture(device, ONES), 4, (0, 2))
    yield gr.Quantiles(make_buffer(device, ONES), 0.5)
    yield gr.PrefixScan(make_buffer(device, ONES))


def slow_reducer(device):
    """Tens of milliseconds or more on a CPU driver, for work that is really in flight."""
    return gr.ReduceBuffer(make_buffer(device, np.ones(1 << 23, "float32")), ops.sum)


@mishap
def source_or_result_destroyed_after_first_use(device):
    for name in "source", "result":
        for work in every_kind_of_work(device):
            work.reduce_sync()
            resource = getattr(work, name)
            # Through the class, which the library cannot notice.
            type(resource).destroy(resource)
            for submit in ways_to_submit(work):
                with refused("was destroyed"):
                    submit()


@mishap
def source_destroyed_with_a_readback_in_flight(device):
    reducer = slow_reducer(device)
    with reducer.stream() as stream:
        stream.tick()
        reducer.source.destroy()
    assert stream.latest == 1 << 23


@mishap
def mapped_source(device):
    buffer = device.create_buffer(size=8, usage="STORAGE", mapped_at_creation=True)
    buffer.write_mapped(np.array([2, 3], "float32"))
    reducer = gr.ReduceBuffer(buffer, ops.sum)
    for submit in ways_to_submit(reducer):
        with refused("unmap"):
            submit()
    buffer.unmap()
    assert reducer.reduce_sync() == 5


@mishap
def resource_of_another_device(device):
    sources = [
        make_buffer(device, ONES),
        make_buffer(new_device(), ONES),
    ]
    reducer = gr.ReduceBuffer(lambda: sources[0], ops.sum)
    reducer.reduce_sync()
    sources.reverse()
    for submit in ways_to_submit(reducer):
        with refused("another device"):
            submit()


@mishap
def empty_buffer(device):
    empty = device.create_buffer(size=0, usage="STORAGE")
    assert gr.reduce(empty, ops.sum) == 0
    assert gr.PrefixScan(empty).reduce_sync().size == 0
    assert np.isnan(gr.Quantiles(empty, 0.5).reduce_sync())


@mishap
def mip_or_layer_out_of_range(device):
    texture = device.create_texture(size=(4, 4, 2), format="r32float", usage="TEXTURE_BINDING")
    for name, value in ("mip_level", 1), ("layer", 2):
        with refused("out of range"):
            gr.reduce(texture, ops.sum, **{name: value})


@mishap
def use_after_destroy(device):
    for work in every_kind_of_work(device):
        submits = ways_to_submit(work)
        work.reduce_sync()
        work.destroy()
        for submit in [*submits, work.stream, lambda work=work: work.result]:
            with refused("was destroyed"):
                submit()


@mishap
def destroy_with_a_readback_in_flight(device):
    async def main():
        reducer = slow_reducer(device)
        stream, task = reducer.stream(), asyncio.create_task(reducer.reduce())
        await asyncio.sleep(0)
        stream.tick()
        reducer.destroy()
        assert await task == 1 << 23
        stream.flush()
        assert stream.latest == 1 << 23

    asyncio.run(main())


@mishap
def destroy_with_a_recording_not_yet_submitted(device):
    reducer, encoder = slow_reducer(device), device.create_command_encoder()
    reducer.commands(encoder)
    result = reducer.result
    reducer.destroy()
    device.queue.submit([encoder.finish()])
    assert np.frombuffer(device.queue.read_buffer(result), "float32") == 1 << 23


@mishap
def cancelled_await_and_closed_loop(device):
    reducer = slow_reducer(device)
    stream = reducer.stream()

    async def main():
        task = asyncio.create_task(reducer.reduce())
        await asyncio.sleep(0)
        task.cancel()
        stream.tick()

    asyncio.run(main())
    time.sleep(0.2)
    reducer.count = 5
    assert (asyncio.run(reducer.reduce()), reducer.reduce_sync()) == (5, 5)
    stream.flush()
    assert stream.latest == 1 << 23


@mishap
def ctrl_c_during_a_wait(device):
    reducer = slow_reducer(device)
    reducer.reduce_sync()
    for delay in 0.001, 0.005, 0.02:
        reducer.count = None
        with contextlib.suppress(KeyboardInterrupt):
            threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT)).start()
            while True:
                reducer.reduce_sync()
        reducer.count = 5
        assert reducer.reduce_sync() == 5


@mishap
def ctrl_c_while_the_driver_ends_a_readback(device):
    stream = slow_reducer(device).stream()
    stream.tick()
    wait_in_the_driver = functools.partial(lib.wgpuDevicePoll, device._internal, True, ffi.NULL)
    try:
        # No Python runs between these two, so the signal is handled in the driver's callback.
        list(map(operator.call, [_thread.interrupt_main, wait_in_the_driver]))
        for _ in range(1000):
            time.sleep(0.005)
    except KeyboardInterrupt:
        stream.flush()
    else:
        raise AssertionError("the Ctrl-C was lost")
    assert stream.latest == 1 << 23


@mishap
def use_after_fork(device):
    reducer = gr.ReduceBuffer(make_buffer(device, ONES), ops.sum)
    reducer.reduce_sync()
    if (child := os.fork()) == 0:
        status = 1
        try:
            for submit in [*ways_to_submit(reducer), lambda: gr.reduce(ONES, ops.sum)]:
                with refused("spawn"):
                    submit()
            status = 0
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    assert reducer.reduce_sync() == 60


@mishap
def destroy_looked_up_before_the_first_use(device):
    texture = make_texture(device, np.ones((4, 4), "f4"))
    destroy, reducer = texture.destroy, gr.ReduceTexture(texture, ops.sum)
    reducer.reduce_sync()
    destroy()
    with refused("destroyed"):
        reducer.commands(device.create_command_encoder())


@mishap
def another_thread_destroys_each_source_that_it_replaces(device):
    ones, done = np.ones(100, "f4"), threading.Event()
    reducer = gr.ReduceBuffer(make_buffer(device, ones), ops.sum)

    def produce():
        while not done.wait(0.001):
            old, reducer.source = reducer.source, make_buffer(device, ones)
            old.destroy()

    producer = threading.Thread(target=produce)
    producer.start()
    try:
        for _ in range(600):
            with contextlib.suppress(gr.ReduceError):
                assert reducer.reduce_sync() == 100
    finally:
        done.set()
        producer.join()


@mishap
def device_destroyed(device):
    doomed = new_device()
    reducer = gr.ReduceBuffer(make_buffer(doomed, ONES), ops.sum)
    arrived, on_its_way = reducer.stream(), reducer.stream()
    arrived.tick()
    reducer.reduce_sync()
    on_its_way.tick()
    doomed.destroy()
    for submit in [*ways_to_submit(reducer), arrived.flush, on_its_way.flush]:
        with refused("device was destroyed"):
            submit()


# These are about how the process ends, so they come last in theirs.


@mishap
def exit_with_work_pending(device):
    stream = slow_reducer(device).stream()
    for _ in range(5):
        stream.tick()


@mishap
def exit_with_an_await_pending(device):
    async def main():
        task = asyncio.create_task(slow_reducer(device).reduce())
        await asyncio.sleep(0)
        assert task is not None

    asyncio.run(main())


@mishap
def exit_while_a_stream_compiles(device):
    gr.Quantiles(make_buffer(device, ONES), 0.5).stream(wait=False).tick()


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for name in sys.argv[1:]:
        MISHAPS[name](gr.default_device())
        print(name, flush=True)
