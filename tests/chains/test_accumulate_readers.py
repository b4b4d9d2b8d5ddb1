"""How often an `Accumulate` folds when other works read it."""

import numpy as np
import pytest

import gpureduce as gr
from gpureduce import ops
from tests.support import run


@pytest.fixture(params=["array", "function", "host"])
def total(request):
    """Its result is the number of its folds."""
    ones = np.ones(4, "f4")
    array = gr.asarray(ones)
    source = {"array": array, "function": lambda: array, "host": ones}[request.param]
    return gr.Accumulate(source, ops.sum)


class InOwnPass:
    def __init__(self, *parts):
        self.parts = parts

    def commands(self, encoder):
        compute_pass = encoder.begin_compute_pass()
        for part in self.parts:
            part.dispatches(compute_pass)
        compute_pass.end()


# What is recorded into one encoder, from the Accumulate and two readers; and the folds.
ENCODERS = {
    "two readers": (lambda total, a, b: [a, b], 1),
    "one reader twice": (lambda total, a, b: [a, a, b], 1),
    "itself, then readers": (lambda total, a, b: [total, a, b], 1),
    "itself again": (lambda total, a, b: [a, total, total, b], 3),
    "one pass": (lambda total, a, b: [InOwnPass(a, b)], 1),
    "several passes": (lambda total, a, b: [InOwnPass(a), b, InOwnPass(b)], 1),
    "sequences": (lambda total, a, b: [gr.Sequence(a, a), gr.Sequence(b), b], 1),
    "itself in a sequence": (lambda total, a, b: [a, gr.Sequence(a, total, b)], 2),
    "a reader's reader": (lambda total, a, b: [gr.ReduceBuffer(a, ops.max), b], 1),
}


@pytest.mark.parametrize("name", ENCODERS)
def test_readers_fold_once_in_each_encoder(device, total, name):
    make, folds = ENCODERS[name]
    last = gr.ReduceBuffer(total, ops.max)
    parts = make(total, gr.ReduceBuffer(total, ops.max), last)
    for frame in 1, 2, 3:
        run(device, *parts)
        assert total.read_sync().tolist() == [frame * folds] * 4
        assert last.read_sync() == frame * folds


def test_encoders_that_are_open_together_each_fold(device, total):
    reader = gr.Sequence(gr.ReduceBuffer(total, ops.max))
    encoders = [device.create_command_encoder() for _ in range(2)]
    for encoder in encoders * 2:
        reader.commands(encoder)
    device.queue.submit([encoder.finish() for encoder in encoders])
    assert total.read_sync()[0] == 2


def test_a_reader_fills_an_accumulate_that_has_started_again(device, total):
    total.reduce_sync()
    reader, encoder = gr.ReduceBuffer(total, ops.max), device.create_command_encoder()
    reader.commands(encoder)
    total.reset()
    reader.commands(encoder)
    device.queue.submit([encoder.finish()])
    assert reader.read_sync() == 1


def test_each_step_of_a_plan_folds(total):
    reader, plan = gr.ReduceBuffer(total, ops.max), gr.Plan()
    with plan.loop(5):
        plan.run(reader, reader)
    assert plan.execute_sync().error is None
    assert reader.read_sync() == 5
