"""Quantiles near the ends, which a discrete GPU finds within brackets from a sample."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpureduce as gr
from gpureduce.algorithms.quantiles import _brackets
from tests.support import as_adapter, make_texture

SHAPE = 301, 517


@pytest.fixture(autouse=True)
def small_sources_too(monkeypatch):
    monkeypatch.setattr(_brackets, "_ELEMENTS", range(1, 1 << 20))
    monkeypatch.setattr(_brackets, "_MOST_CANDIDATES", 1)
    with as_adapter("DISCRETE"):
        yield


def images(rng):
    noise, ramp = rng.standard_normal(SHAPE), np.arange(np.prod(SHAPE)).reshape(SHAPE)
    rare = rng.random(SHAPE) < 0.01
    others = 0 * noise, ramp, -ramp, rare, ~rare, ramp % 64, noise.round(1), noise**9 * 1e-40
    return [np.float32(each) for each in (noise, *others)]


def check(work, values):
    assert [each.kernel.root for each in work._recorded[0].dispatches][-1].endswith("select.wesl")
    want = np.quantile(values.astype("f8"), work.q, method=work.method) if values.size else np.nan
    got = work.reduce_sync()
    assert_array_equal(got, np.asarray(want, got.dtype))


# Brackets that reach nowhere miss nearly always, as if the data had been made to mislead the
# sample.
@pytest.mark.parametrize("reach", [_brackets._REACH, 0.3, 0])
def test_every_image_gives_the_exact_answer(device, rng, monkeypatch, reach):
    monkeypatch.setattr(_brackets, "_REACH", reach)
    for image in images(rng):
        work = gr.Quantiles(make_texture(device, image), 0)
        for work.q in [0.99, 0.01, 0.99], [0, 1], [0.02, 0.03]:
            check(work, image)


def test_more_candidates_than_there_is_room_for(rng):
    values = rng.random(100_000, "f4")
    work = gr.Quantiles(gr.asarray(values), [0.01, 0.99])
    work._recorded[0].dispatches[0].resources["bracket_job"]["room"] = 8
    check(work, values)


def test_integers_that_are_selected_from_a_view(rng):
    values, least = rng.integers(-(2**31), 2**31, SHAPE, "i4"), gr.Param(0)
    work = gr.Quantiles(gr.asarray(values)[:, 1:], 0.98, where=lambda v: v > least)
    for least.value in -(2**31), 0, 2**31 - 10**6, 2**31 - 1:
        check(work, values[:, 1:][values[:, 1:] > least.value])


def test_a_dragged_region_and_a_nan(device, rng):
    image = rng.random(SHAPE, "f4")
    image[200, 300] = np.nan
    work = gr.Quantiles(make_texture(device, image), [0.01, 0.99])
    for x, y, width, height in (3, 5, 200, 100), (9, 9, 201, 99), (250, 150, 200, 100):
        work.region = x, y, width, height
        check(work, image[y : y + height, x : x + width])


def test_long_rows_get_a_workgroup_each(device, rng):
    image = rng.standard_normal((70, 1500), "f4").round(2)
    image[3, 77], image[4], image[5] = np.nan, 7, -9
    for source in make_texture(device, image), gr.asarray(image):
        work = gr.Quantiles(source, [0.5, 0.9], axis=1, where=lambda v: v != -9)
        want = np.quantile(image.astype("f8"), work.q, 1).astype("f4")
        want[:, 5] = np.nan
        assert len(work._recorded[0].dispatches) == 1
        assert_array_equal(work.reduce_sync(), want)
