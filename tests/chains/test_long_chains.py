"""A chain costs in proportion to its length. Calls and bytes are counted, and nothing is timed."""

import gc
import sys
import tracemalloc

import numpy as np
import pytest

import gpureduce as gr
from gpureduce import ops

LINKS = {
    "source": lambda work, first: gr.ReduceBuffer(work, ops.max, axis=0, keepdims=True),
    "view": lambda work, first: gr.ReduceBuffer(work.output[:1], ops.max, axis=0, keepdims=True),
    "mask": lambda work, first: gr.ReduceBuffer(first, ops.max, axis=0, keepdims=True, mask=work),
    "accumulate": lambda work, first: gr.Accumulate(work, ops.max, out="r32float"),
}


def life_of_a_chain(link, length, head=lambda array: array):
    """Makes and runs a chain, changes its first work and then its last, and gives the last."""
    first = work = gr.ReduceBuffer(head(gr.asarray(np.float32([1]))), ops.max, keepdims=True)
    for _ in range(length):
        work = LINKS[link](work, first)
    assert work.output.shape == (1,)
    assert work.reduce_sync() == 1
    first.source = head(gr.asarray(np.float32([2, 3])))
    assert work.reduce_sync() == work.reduce_sync() == 3
    work.count = 1
    assert work.reduce_sync() == work.output.numpy() == 3
    return work


def as_function(array):
    return lambda: array


def calls_of(action):
    count = 0

    def note(frame, event, argument):
        nonlocal count
        # Waiting for the GPU takes as many calls as it happens to.
        count += event == "call" and not frame.f_code.co_filename.endswith(
            ("_readback.py", "_native.py", "_device.py", "threading.py")
        )

    sys.setprofile(note)
    try:
        action()
    finally:
        sys.setprofile(None)
    return count


@pytest.mark.parametrize("link", LINKS)
def test_four_times_the_length_takes_four_times_the_calls(link):
    life_of_a_chain(link, 2)
    short, long = (calls_of(lambda n=n: life_of_a_chain(link, n)) for n in (30, 120))
    assert long < 4.4 * short


def record_in_a_sequence(device, works):
    sequence, encoder = gr.Sequence(*works), device.create_command_encoder()
    sequence.commands(encoder)
    sequence.prepare_sync()
    device.queue.submit([encoder.finish()])


def run_in_a_plan(device, works):
    plan = gr.Plan(device)
    plan.run(*works)
    assert plan.execute_sync().error is None


@pytest.mark.parametrize("run", [record_in_a_sequence, run_in_a_plan])
@pytest.mark.parametrize("order", [list, reversed])
@pytest.mark.parametrize("head", [gr.asarray, lambda values: as_function(gr.asarray(values))])
def test_all_works_of_a_chain_together_take_calls_in_proportion(device, run, order, head):
    def life(length):
        works = [gr.ReduceBuffer(head(np.float32([1])), ops.max, keepdims=True)]
        for _ in range(length):
            works.append(LINKS["source"](works[-1], None))
        for value in 2, 3:
            works[0].source = head(np.float32([value]))
            run(device, list(order(works)))
            assert works[-1].read_sync() == value
        # Alone, the last work runs its whole chain again.
        works[-2].output.write(9)
        assert works[-1].reduce_sync() == 3

    life(2)
    short, long = (calls_of(lambda n=n: life(n)) for n in (30, 120))
    assert long < 4.4 * short


def test_four_times_the_length_holds_four_times_the_memory():
    def bytes_held(length):
        # This empties Python's lists of free tuples, whose reuse tracemalloc would not see.
        gc.collect()
        tracemalloc.start()
        try:
            chain = life_of_a_chain("source", length)
            gc.collect()
            return chain and tracemalloc.get_traced_memory()[0]
        finally:
            tracemalloc.stop()

    life_of_a_chain("source", 2)
    assert bytes_held(120) < 4.4 * bytes_held(30)


def test_a_chain_may_be_longer_than_python_s_stack_is_deep():
    life_of_a_chain("view", sys.getrecursionlimit(), as_function)
