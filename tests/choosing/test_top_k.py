"""TopK against NumPy's stable sort."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpureduce as gr
from gpureduce import ops
from tests.back_doors import bindings_of, chunks_of
from tests.support import awkward_float64, make_texture, random_values


def check(work, values, chosen=True):
    values = np.ravel(values)
    candidates = np.flatnonzero(np.broadcast_to(np.ravel(chosen), values.shape))
    with np.errstate(invalid="ignore"):
        levels = np.unique(values[candidates], return_inverse=True)[1]
    is_kept = (values == values) | (values.dtype != np.float16)
    for work.largest in True, False:
        order = np.argsort(-levels if work.largest else levels, stable=True)
        want = candidates[order[: work.k]]
        got = work.reduce_sync()
        assert_array_equal(got.indices, want, strict=True)
        assert_array_equal(got.values, values[want], strict=True)
        # The zeros keep their signs. A GPU that widens a half float need not keep a NaN's bits.
        exact = is_kept[want]
        assert got.values[exact].tobytes() == values[want][exact].tobytes()


@pytest.mark.directx
def test_the_best_come_first_and_the_first_of_equals(rng, either_policy):
    length = 40_001
    work = gr.TopK(np.float32([1]), 1)
    for values in (
        [],
        [2, 3, 1],
        rng.random(length),
        np.arange(length),
        np.zeros(length),
        rng.integers(0, 20, length),
        np.where(rng.random(length) < 3e-4, np.nan, rng.standard_normal(length)),
        rng.choice([0.0, -0.0, np.inf, -np.inf, 1e-45, -np.nan, np.nan], 60),
    ):
        work.source = np.float32(values)
        for work.k in 1, 16, 1000:
            check(work, work.source)


def test_the_greatest_k_among_ties(rng):
    values = np.float32(rng.random(30_000) < 0.2)
    check(gr.TopK(values, 4096), values)


@pytest.mark.parametrize("dtype", ["?", "i1", "f2", "u4", "i8"])
def test_each_type(plain_device, rng, dtype):
    values = random_values(rng, dtype, 9000)
    if dtype == "f2":
        values[rng.integers(0, values.size, 8)] = [np.nan, -np.nan, np.inf, -np.inf] * 2
    for k in (5, 50) if dtype in ("f2", "i8") else (50,):
        check(gr.TopK(values, k, device=plain_device), values)


def test_awkward_float64(either_device, rng):
    values = rng.choice(awkward_float64(), 500)
    check(gr.TopK(values, 400, device=either_device), values)


def test_textures_lists_and_regions(device, rng):
    images = np.float32(rng.integers(0, 500, (2, 150, 131)))
    first, second = (make_texture(device, each) for each in images)
    work = gr.TopK([first, second], 200)
    check(work, images)
    work.source = [[first, second]]
    check(work, np.hstack(images))
    work.source, work.region = first, (3, 5, 100, 70)
    check(work, images[0, 5:75, 3:103])


def test_with_fewer_selected_it_gives_fewer_and_a_reader_sees_only_those(rng):
    a, b = rng.random((2, 90, 100), np.float32)
    a[::7], mask, level = np.nan, rng.random(a.shape) < 0.5, gr.Param(1.0)
    work = gr.TopK(
        gr.zip(a, b),
        100,
        skip="nan",
        mask=mask,
        where=lambda a, b: b < level,
        transform=lambda a, b: a - b,
    )
    found = gr.ReduceBuffer(work.output["values"], ops.count)
    for level.value in 1.0, 2**-7, 0.0:
        chosen = mask & ~np.isnan(a) & (b < level.value)
        check(work, a - b, chosen)
        assert found.reduce_sync() == min(chosen.sum(), 100)


def test_chunks_and_windows(device, rng):
    values = np.float32(rng.integers(0, 2000, (300, 201)))
    array = gr.asarray(values)
    with chunks_of(50_000):
        for k in 7, 70:
            check(gr.TopK(values.T, k), values.T)
    with bindings_of(device, 1 << 17):
        for k in 7, 70:
            check(gr.TopK(array[1:], k), values[1:])


def test_what_it_cannot_do_is_refused():
    values = gr.asarray(np.zeros(40, np.float32))
    for k, properties, message in [
        (0, {}, "k must be"),
        (1.5, {}, "k must be"),
        (1, {"components": 2}, "one number for each element"),
    ]:
        with pytest.raises(gr.ReduceError, match=message):
            gr.TopK(values, k, **properties).reduce_sync()
