"""`Accumulate(window=n)`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpureduce as gr
from gpureduce import ops
from tests.arrays.support import DIGITS
from tests.back_doors import bindings_of, chunks_of
from tests.support import counting, make_texture, random_values, read_result, run, write_texture


def digits(frames, window):
    total = np.zeros_like(frames[0])
    for number in range(max(len(frames) - window, 0), len(frames)):
        total = total * np.uint32(31) + frames[number] * np.uint32(2 * number + 1)
    return total + np.uint32(7)


@pytest.mark.parametrize("window", [1, 2, 16, 17, 48, 275])
def test_the_last_runs_come_in_order_and_with_their_numbers(device, rng, window):
    frames = random_values(rng, "u4", (2 * window + 20, 3, 5))
    texture = make_texture(device, frames[0])
    work = gr.Accumulate(texture, DIGITS, window=window)
    for number, frame in enumerate(frames):
        write_texture(device, texture, frame)
        assert_array_equal(work.reduce_sync(), digits(frames[: number + 1], window))


def test_a_frame_that_has_left_leaves_no_trace():
    frames = np.full((60, 3), 0.3, "f4")
    frames[7] = 3e38, np.inf, np.nan
    work = gr.Accumulate(frames[0], ops.fuse(mean=ops.mean, var=ops.var, max=ops.max), window=20)
    for number, work.source in enumerate(frames):
        got, last = work.reduce_sync(), frames[max(number - 19, 0) : number + 1]
        assert_allclose(got.mean, last.mean(0, "f8"), 1e-6)
        assert_array_equal(got.max, last.max(0))
        assert got.var.any() == (7 <= number < 27)


def test_runs_in_one_encoder_keep_the_bound_of_a_long_sum(device):
    work = gr.Accumulate(gr.asarray(np.full(3, 0.1, "f4")), ops.sum, window=4500)
    work.reduce_sync()
    with counting(device) as made:
        run(device, *[work] * 5000)
    assert not made
    assert_allclose(read_result(work), 4500 * float(np.float32(0.1)), 1e-6)


def test_another_window_starts_again_and_compiles_nothing(device):
    work = gr.Accumulate(gr.asarray(np.ones(3, "f4")), ops.sum, window=2)
    assert [work.reduce_sync()[0] for _ in range(3)] == [1, 2, 2]
    with counting(device) as made:
        work.window = 300
        assert [work.reduce_sync()[0] for _ in range(3)] == [1, 2, 3]
        work.reset()
        assert work.reduce_sync()[0] == 1
    assert made["compute_pipeline"] == 0


def test_a_ring_larger_than_a_binding_goes_on_with_another_source(device, rng):
    frames = random_values(rng, "u4", (12, 37, 50))
    with bindings_of(device, 1 << 15), chunks_of(1000):
        work = gr.Accumulate(frames[0], DIGITS, window=5)
        for number, frame in enumerate(frames):
            work.source = make_texture(device, frame) if number % 3 else frame
            assert_array_equal(work.reduce_sync(), digits(frames[: number + 1], 5))


def test_it_goes_on_when_weights_are_set(device, rng):
    frames, weights = rng.random((45, 40, 6), "f4"), rng.random((45, 40), "f4")
    weights[:25] = 1
    with bindings_of(device, 1 << 15):
        work = gr.Accumulate(gr.asarray(frames[0]), ops.mean, window=18, components=6)
        for number, frame in enumerate(frames):
            work.source, work.weights = gr.asarray(frame), weights[number] if number >= 25 else None
            last = slice(max(number - 17, 0), number + 1)
            want = np.average(frames[last], 0, np.repeat(weights[last, :, None], 6, 2))
            assert_allclose(work.reduce_sync(), want, 2e-6)


def test_a_ring_that_would_not_fit_is_refused_before_it_is_allocated(device):
    work = gr.Accumulate(gr.asarray(np.zeros((1000, 1000), "f4")), ops.max, window=100_000)
    with counting(device) as made, pytest.raises(gr.ReduceError, match="window of 100,000 runs"):
        work.reduce_sync()
    assert made["buffer"] <= 1


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"window": 0}, "window must be at least 1"),
        ({"window": (3, 3)}, "window must be an integer"),
        ({"window": 3, "trailing": True}, "takes no trailing"),
        ({"regions": [(0, 1)]}, "takes no regions"),
    ],
)
def test_a_bad_window_is_named(given, message):
    with pytest.raises(gr.ReduceError, match=message):
        gr.Accumulate(np.zeros(3, "f4"), ops.sum, **given).reduce_sync()
