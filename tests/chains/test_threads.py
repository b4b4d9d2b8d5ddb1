"""Changes that another thread makes while a chain runs."""

import contextlib
import itertools
import sys
import threading

import numpy as np
import pytest

import gpureduce as gr
from gpureduce import ops
from tests.support import LONG, make_texture, random_values


@contextlib.contextmanager
def meanwhile(step):
    """Repeats a step in another thread, which takes turns with this one as often as it can."""
    stop, errors, interval = threading.Event(), [], sys.getswitchinterval()

    def repeat():
        try:
            while not stop.wait(1e-4):
                step()
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=repeat)
    sys.setswitchinterval(1e-5)
    thread.start()
    try:
        yield thread
    finally:
        stop.set()
        thread.join()
        sys.setswitchinterval(interval)
    assert errors == []


def test_one_run_sees_one_value_of_a_param():
    values, floor = gr.asarray(np.arange(1001, dtype="f4") + 0.25), gr.Param(100.0)
    median = gr.Quantiles(values, 0.5, method="lower", where=lambda x: x > floor)
    gap = gr.ReduceBuffer(median, ops.sum, transform=lambda x: x - floor)

    def toggle():
        floor.value = 1000 - floor.value

    with meanwhile(toggle):
        assert {float(gap.reduce_sync()) for _ in range(150)} <= {450.25, 50.25}


def test_an_output_on_the_host_is_always_that_of_a_run():
    sources = itertools.cycle([gr.asarray(np.ones(length, "f4")) for length in (10, 20)])
    scan = gr.PrefixScan(next(sources))
    seen = []
    with meanwhile(lambda: setattr(scan, "source", next(sources))) as thread:
        while thread.is_alive() and (len(seen) < 200 or len(set(seen)) < 2):
            seen.append(tuple(scan.output[5:].numpy()))
    assert set(seen) == {tuple(range(6, 11)), tuple(range(6, 21))}


def test_threads_may_write_to_columns_of_one_array():
    table = gr.asarray(np.zeros((8, 2), "i4"))
    with meanwhile(lambda: table[:, 1].write(-1)):
        for number in range(100):
            table[:, 0].write(number)
            assert table[:, 0].numpy().tolist() == [number] * 8


def test_subscribers_may_read_each_other_s_streams():
    ones = gr.asarray(np.ones(9, "f4"))
    low, high = (gr.ReduceBuffer(ones, op).stream() for op in (ops.min, ops.max))
    both_deliver, seen = threading.Barrier(2, timeout=60), []

    def reading(other):
        return lambda value: (both_deliver.wait(), seen.append((value, other.latest)))

    low.values.subscribe(reading(high))
    high.values.subscribe(reading(low))
    threads = [
        threading.Thread(target=lambda s=s: (s.tick(), s.flush()), daemon=True) for s in (low, high)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(60)
    assert seen == [(1, 1)] * 2


class Chain:
    """Tiles, a reduction of some of their rows, and a count against that. NumPy follows along."""

    def __init__(self, device, rng):
        self.device, self.rng, self.shift = device, rng, gr.Param(0)
        shape = {"force_workgroup_size": (2, 2), "block_size": (2, 2)}
        self.tiles = gr.ReduceTextureToBuffer(self.new_texture(), ops.minmax, **shape)
        self.rows, self.field, self.name = gr.asarray(np.uint32([1]), device=device), "max", "max"
        level = self.level = gr.ReduceBuffer(self.tiles.output["max"], ops.max, count=self.rows)
        shift = self.shift
        self.last = gr.ReduceBuffer(
            self.tiles.output["max"], ops.count, where=lambda x: x + shift >= level
        )

    def new_texture(self):
        dtype = ["f4", "i2", "u1"][self.rng.integers(3)]
        self.image = random_values(self.rng, dtype, 4 * self.rng.integers(1, 12, 2))
        return make_texture(self.device, self.image)

    def change(self):
        match self.rng.integers(5):
            case 0:
                self.tiles.source = self.new_texture()
            case 1:
                self.shift.value = self.rng.integers(50)
            case 2:
                self.field = ["min", "max"][self.rng.integers(2)]
                self.level.source = self.tiles.output[self.field]
            case 3:
                self.name = ["min", "max"][self.rng.integers(2)]
                self.level.op = getattr(ops, self.name)

    def expected(self):
        tiles = self.image.astype("f4").reshape(-1, 4, self.image.shape[1] // 4, 4)
        level = getattr(getattr(tiles, self.field)((1, 3))[: self.rows.numpy()[0]], self.name)()
        return int((tiles.max((1, 3)) + np.float32(self.shift.value) >= level).sum())


@pytest.mark.parametrize("seed", range(20 if LONG else 1))
def test_a_chain_agrees_with_numpy_through_random_changes(device, plain_device, seed):
    chain = Chain([device, plain_device][seed % 2], np.random.default_rng(seed))
    for _ in range(60):
        chain.change()
        chain.rows.write(chain.rng.integers(1, 12))
        assert chain.last.reduce_sync() == chain.expected()


@pytest.mark.parametrize("seed", range(20 if LONG else 1))
def test_each_run_sees_a_state_that_another_thread_s_changes_passed_through(device, seed):
    chain = Chain(device, np.random.default_rng(seed))
    states = [chain.expected()]

    def change():
        chain.change()
        states.append(chain.expected())

    runs = []
    with meanwhile(change) as thread:
        while thread.is_alive() and (len(runs) < 60 or len(states) < 20):
            runs.append((len(states) - 1, chain.last.reduce_sync(), len(states) + 1))
    assert all(got in states[first:end] for first, got, end in runs)
