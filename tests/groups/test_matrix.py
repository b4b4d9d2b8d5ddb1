"""Every computation with every grouping and every kind of source, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpureduce as gr
from gpureduce import ops
from tests.arrays.support import DIGITS
from tests.groups.oracle import for_each, groups_of, only, padded
from tests.support import LONG, make_texture

SHAPE = 37, 50
_random = np.random.default_rng(0)
# The group 2 has nearly everything, and 4 nothing. The labels −1 and 7 are in no group.
LABELS = _random.choice([-1, 0, 1, 2, 3, 5, 7], SHAPE, p=[0.02] * 3 + [0.88] + [0.02] * 3)
GROUPINGS = {
    "none": {},
    "columns": {"axis": 0},
    "rows": {"axis": 1},
    "segments": {"segments": [1, 1, 2, 35, 35, 36]},
    "segments of rows": {"segments": [2, 3, 3, 47, 49], "axis": 1},
    "segments of columns": {"segments": [0, 0, 30, 37], "axis": 0},
    "labels": {"by": LABELS, "groups": 6},
    "labels of columns": {"by": LABELS[:, :1], "groups": 6, "axis": 0},
    "tiles": {"tile_size": (16, 10)},
    "rectangles": {"regions": [(3, 2, 20, 31), (-4, 30, 99, 99), (10, 5, 9, 1), (7, 7, 0, 3)]},
    "spans": {"regions": [(0, 37), (30, 20), (5, 1), (40, 2)]},
    "window": {"window": (3, 4)},
    "trailing window of columns": {"window": 11, "axis": 0, "trailing": True},
}
# The computations that refuse a grouping.
REFUSING = {
    "tile_size": ("scan", "select", "sort"),
    "regions": ("scan", "select", "sort"),
    "window": ("scan", "select", "sort", "histogram", "top_k"),
}


def check_maximum(source, given, groups, values):
    want = for_each(groups, values, lambda x, _: x.max(initial=0))
    assert_array_equal(gr.reduce(source, ops.max, **given), want)


def check_order_and_indices(source, given, groups, values):
    def digits(x, indices):
        total = 0
        for value, index in zip(x.tolist(), indices.tolist(), strict=True):
            total = (total * 31 + value * (2 * index + 1)) % 2**32
        return (total + 7) % 2**32

    assert_array_equal(gr.reduce(source, DIGITS, **given), for_each(groups, values, digits))


def check_histogram(source, given, groups, values):
    want = for_each(groups, values, lambda x, _: np.histogram(x, 5, (10, 90))[0])
    assert_array_equal(gr.Histogram(source, 5, (10, 90), **given).reduce_sync().counts, want)


def check_quantiles(source, given, groups, values):
    q = [0.5, 0.1]
    want = for_each(groups, values, lambda x, _: np.quantile(x, q) if x.size else [np.nan] * 2)
    assert_allclose(gr.Quantiles(source, q, **given).reduce_sync(), np.moveaxis(want, -1, 0), 1e-12)


def check_top_k(source, given, groups, values):
    best = gr.TopK(source, 4, **given).reduce_sync()
    want = for_each(groups, values, lambda x, i: padded(i[np.argsort(~x, stable=True)], 4, -1))
    assert_array_equal(best.indices, want)
    want = for_each(groups, values, lambda x, _: padded(np.sort(x)[::-1], 4, 2**32 - 1))
    assert_array_equal(best.values, want)


def check_scan(source, given, groups, values):
    # What is left out adds nothing, and still has a result.
    grouping = {name: value for name, value in given.items() if name != "mask"}
    terms, want = (values * given.get("mask", 1)).ravel(), np.zeros(values.size, "u8")
    for group in groups_of(SHAPE, **grouping).flat:
        want[group.elements] = terms[group.elements].cumsum()
    got = gr.PrefixScan(source, **given).reduce_sync()
    assert_array_equal(got, want.reshape(SHAPE) if grouping else want, strict=True)


def assert_listed(work, groups, lists):
    assert_array_equal(work.reduce_sync(), np.concatenate(lists))
    if groups.shape:
        assert_array_equal(work.offsets.numpy(), np.cumsum([0, *map(len, lists)]))


def check_select(source, given, groups, values):
    work = gr.Select(source, indices=True, **given)
    assert_listed(work, groups, [each.indices for each in groups.flat])


def check_sort(source, given, groups, values):
    def order(x, indices):
        return indices[np.argsort(x, stable=True)]

    work = gr.Sort(source, indices=True, **given)
    if given.keys() - {"mask"} == {"axis"}:
        want = for_each(groups, values, lambda *each: padded(order(*each), SHAPE[work.axis], -1))
        assert_array_equal(work.reduce_sync(), np.moveaxis(want, -1, work.axis))
    else:
        lists = [order(values.ravel()[each.elements], each.indices) for each in groups.flat]
        assert_listed(work, groups, lists)


CHECKS = {name[6:]: each for name, each in globals().items() if name.startswith("check_")}


@pytest.mark.parametrize("computation", CHECKS)
@pytest.mark.parametrize("grouping", GROUPINGS)
@pytest.mark.parametrize("has_mask", [True, False] if LONG else [True])
def test_the_matrix(device, rng, computation, grouping, has_mask):
    values, given = rng.integers(0, 100, SHAPE, "u4"), GROUPINGS[grouping]
    groups = groups_of(SHAPE, **given)
    if has_mask:
        given = {**given, "mask": rng.random(SHAPE) < 0.7}
        given["mask"][5] = False
        groups = only(groups, given["mask"])
    sources = [values, gr.asarray(values)]
    if grouping != "segments":
        sources.append(make_texture(device, values))
    refused = [name for name in given if computation in REFUSING.get(name, ())]
    for source in sources:
        if refused:
            with pytest.raises(
                gr.ReduceError, match=f"takes no {refused[0]}; it groups by axis or"
            ):
                CHECKS[computation](source, given, groups, values)
        else:
            CHECKS[computation](source, given, groups, values)
