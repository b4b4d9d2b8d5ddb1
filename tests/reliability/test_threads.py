"""Eight threads on one device."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

import gpureduce as gr
from gpureduce import ops
from tests.support import make_buffer, make_texture

THREADS, ROUNDS = 8, 25


def in_threads(function):
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(function, range(THREADS)))


def test_threads_with_their_own_reducers(device):
    cache = gr.PipelineCache()

    def work(number):
        reducer = gr.ReduceTexture(lambda: texture, ops.sum, pipeline_cache=cache)
        answers = []
        for side in range(120, 120 + ROUNDS):
            texture = make_texture(device, np.full((side, side), number, "float32"))
            answers.append(reducer.reduce_sync() / side**2)
        return answers

    assert in_threads(work) == [[number] * ROUNDS for number in range(THREADS)]


def test_threads_that_share_a_reducer_see_only_whole_states(device):
    sources = [make_buffer(device, np.full(length, 2, "float32")) for length in (10, 50_000)]
    reducer = gr.ReduceBuffer(sources[0], ops.sum)

    def work(number):
        answers = set()
        for turn in range(ROUNDS):
            if number == 0:
                reducer.source = sources[turn % 2]
            elif number == 1:
                reducer.op = (ops.sum, ops.minmax)[turn % 2]
            answers.add(tuple(np.ravel(reducer.reduce_sync())))
        return answers

    seen = set().union(*in_threads(work))
    assert len(seen) > 1
    assert seen <= {(20,), (100_000,), (2, 2)}


def test_threads_that_share_a_stream_lose_no_tick(device):
    stream, readings = (
        gr.ReduceBuffer(make_buffer(device, np.ones(9, "float32")), ops.sum).stream(),
        [],
    )
    stream.readings.subscribe(readings.append)
    in_threads(lambda _: [stream.tick() for _ in range(ROUNDS)])
    stream.flush()
    assert readings == sorted(readings)
    assert {value for _, value in readings} == {9}
    assert len(readings) + stream.dropped == THREADS * ROUNDS
