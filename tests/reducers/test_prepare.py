"""Compiling before the first use."""

import asyncio
import sys
import threading

import numpy as np
import pytest
import trio

import gpureduce as gr
from gpureduce import ops
from tests.back_doors import before_each_compile
from tests.support import counting, make_buffer, not_on_opengl

VALUES = np.arange(64, dtype="float32")
WAYS = {
    "sync": lambda work: work.prepare_sync(),
    "asyncio": lambda work: asyncio.run(work.prepare()),
    "trio": lambda work: trio.run(work.prepare),
}


@pytest.fixture
def chain(device):
    """Its cache is too small to hold what it needs."""
    cache = {"pipeline_cache": gr.PipelineCache(max_size=1)}
    rows = gr.ReduceBuffer(make_buffer(device, VALUES), ops.sum, shape=(8, 8), axis=1, **cache)
    return gr.ReduceBuffer(rows, ops.max, **cache)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("wrap", [lambda work: work, gr.Sequence], ids=["work", "sequence"])
def test_the_next_use_compiles_nothing(device, chain, way, wrap):
    interval = sys.getswitchinterval()
    WAYS[way](wrap(chain))
    with pytest.raises(gr.ReduceError, match="has not run"):
        chain.read_sync()
    with counting(device) as made:
        assert chain.reduce_sync() == VALUES[-8:].sum()
    assert made["compute_pipeline"] == made["shader_module"] == 0
    assert sys.getswitchinterval() == interval


@pytest.mark.parametrize("way", WAYS)
def test_errors_reach_the_caller(chain, way):
    chain.where = "x >>> 1"
    with pytest.raises(gr.ReduceError):
        WAYS[way](chain)
    chain.destroy()
    with pytest.raises(gr.ReduceError, match="was destroyed"):
        WAYS[way](chain)


def test_other_reducers_deliver_meanwhile_and_cancelling_does_no_harm(device, chain):
    other, callers = gr.ReduceBuffer(make_buffer(device, VALUES), ops.sum), set()
    other.reduce_sync()
    rows, compiling, go_on = chain.source, threading.Event(), threading.Event()
    buffer, rows.source = rows.source, lambda: callers.add(threading.get_ident()) or buffer

    async def main():
        task = asyncio.create_task(chain.prepare())
        while not compiling.is_set() and not task.done():
            await asyncio.sleep(1e-3)
        other.count = 4
        assert await other.reduce() == 6
        assert not task.done()
        task.cancel()
        go_on.set()

    with before_each_compile(lambda: (compiling.set(), go_on.wait(60))):
        asyncio.run(main())
    assert chain.reduce_sync() == VALUES[-8:].sum()
    assert callers == {threading.get_ident()}


@pytest.mark.parametrize("method", ["prepare_sync", "reduce_sync"])
def test_a_chain_compiles_side_by_side(device, chain, method):
    not_on_opengl(device, "it has one context")
    started, second = [], threading.Event()

    def wait_for_a_second():
        started.append(None)
        if len(started) > 1:
            second.set()
        assert second.wait(60)

    with before_each_compile(wait_for_a_second):
        getattr(chain, method)()
    assert chain.reduce_sync() == VALUES[-8:].sum()


def test_preparing_leaves_what_was_accumulated(device):
    total = gr.Accumulate(make_buffer(device, VALUES), ops.sum)
    for _ in range(3):
        total.prepare_sync()
        got = total.reduce_sync()
    np.testing.assert_array_equal(got, 3 * VALUES)
