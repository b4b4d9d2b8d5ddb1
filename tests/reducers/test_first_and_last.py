"""`ops.first` and `ops.last`."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpureduce as gr
from gpureduce import ops
from tests.back_doors import chunks_of
from tests.groups.oracle import for_each, groups_of, only
from tests.groups.test_matrix import GROUPINGS, SHAPE
from tests.support import LONG, make_texture, random_values

BOTH = ops.fuse(first=ops.first, last=ops.last)


def ends(values, _=None):
    return values[[0, -1]] if values.size else [np.nan if values.dtype.kind == "f" else 0] * 2


@pytest.mark.parametrize("grouping", GROUPINGS)
def test_with_each_grouping(device, rng, grouping):
    values, mask = random_values(rng, "f4", SHAPE), rng.random(SHAPE) < 0.5
    values[rng.random(SHAPE) < 0.2], mask[5] = np.nan, False
    given = GROUPINGS[grouping]
    want = for_each(only(groups_of(SHAPE, **given), mask), values, ends)
    source = gr.asarray(values) if grouping == "segments" else make_texture(device, values)
    assert_array_equal(np.stack(gr.reduce(source, BOTH, mask=mask, **given), -1), want)


@pytest.mark.parametrize("dtype", ["f4", "i1"])
def test_alone_by_label(rng, dtype):
    values, labels = random_values(rng, dtype, 5000), rng.integers(-1, 900, 5000)
    labels[[0, -1]], values[-1] = (900, 901), 0
    want = for_each(groups_of(values.shape, by=labels, groups=903), values, ends)
    for op, column in zip((ops.first, ops.last), want.T, strict=True):
        assert_array_equal(gr.reduce(values, op, by=labels, groups=903), column)


@pytest.mark.parametrize("dtype", ["f8", "u8", *["i8", "f2", "bool"] * LONG])
def test_types_and_chunks(either_device, rng, dtype):
    values = random_values(rng, dtype, (30, 100))
    for mask in rng.random(values.shape) < 0.01, np.zeros(values.shape, bool):
        with chunks_of(2048):
            got = gr.reduce(np.asfortranarray(values), BOTH, mask=mask, device=either_device)
        assert_array_equal(got, ends(values[mask]))


def test_a_scan_fills_gaps_forward():
    values = np.array([np.nan, 1, np.nan, np.nan, -2, np.nan], "f4")
    work = gr.PrefixScan(values, BOTH, skip="nan")
    assert_array_equal(work.reduce_sync(), [[np.nan, 1, 1, 1, 1, 1], [np.nan, 1, 1, 1, -2, -2]])
    work.initial = 7
    assert_array_equal(work.reduce_sync(), [[7] * 6, [7, 1, 1, 1, -2, -2]])


@pytest.mark.parametrize(("op", "want"), [(ops.first, [1, 5, np.nan]), (ops.last, [3, 5, np.nan])])
def test_over_frames(op, want):
    frames = np.array([[1, np.nan, np.nan], [2, 5, np.nan], [3, np.nan, np.nan]], "f4")
    work = gr.Accumulate(gr.asarray(frames[0]), op, skip="nan")
    for frame in frames:
        work.source = gr.asarray(frame)
        got = work.reduce_sync()
    assert_array_equal(got, want)


def test_in_windows_and_the_last_runs(rng):
    image = random_values(rng, "f4", (6, 9))
    got = gr.reduce(image, BOTH, window=(2, 3), trailing=True)
    assert_array_equal(got, [np.pad(image, ((1, 0), (2, 0)), "edge")[:6, :9], image])
    work = gr.Accumulate(gr.asarray(image[0]), BOTH, window=3)
    for number, row in enumerate(image):
        work.source = gr.asarray(row)
        assert_array_equal(work.reduce_sync(), [image[max(number - 2, 0)], row])
