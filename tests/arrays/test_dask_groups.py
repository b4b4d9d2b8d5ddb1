"""Dask's lazy results, zips, keys and axes, against NumPy or against the classes."""

import operator
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpureduce as gr
from gpureduce import ops
from gpureduce.algorithms.quantiles._digits import ChunkedRankFinder, DigitCounts
from gpureduce.algorithms.quantiles._ranks import METHODS, Fractions
from tests.arrays.support import DIGITS, WEIGHTED, assert_same
from tests.back_doors import chunks_of
from tests.groups.oracle import for_each, groups_of
from tests.reducers.test_exact_sums import scattered
from tests.support import LONG, exact_sum, random_values

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")

from gpureduce.dask import histogram, quantiles, reduce  # noqa: E402

SHAPE, CHUNKS = (14, 6, 5), ((5, 0, 8, 1), (4, 2), (5,))
MONTHS = np.array([0, 0, 1, 1, 1, 3, 3, -1, 0, 9, 3, 3, 1, 0])[:, None, None]


def assert_computes(lazy, want):
    """The lazy result declares the type and the shape that it then has."""
    got = lazy.compute()
    assert type(got) is type(want)
    if isinstance(want, tuple):
        for own, other in zip(lazy, want, strict=True):
            assert_computes(own, other)
        return
    assert isinstance(lazy, da.Array)
    assert (lazy.dtype, lazy.shape) == (want.dtype, want.shape)
    assert_same(got, want)


@pytest.mark.parametrize(
    ("dtype", "op", "given"),
    [
        ("u4", ops.fuse(ends=ops.minmax, last=ops.last, any=ops.any), {"axis": 0}),
        ("u4", ops.mean, {"axis": (0, 2), "keepdims": True}),
        ("i2", ops.sum, {"weights": np.arange(5, dtype="u1")}),
        ("f4", ops.max, {"axis": 1, "transform": lambda x: (x, -x)}),
        ("f4", ops.max, {"transform": "i32(x)"}),
        (
            "u4",
            gr.BinOp(lambda a, b: (a[0] | b[0], a[1] + b[1]), (0, 0), lift=lambda x: (x, 1)),
            {},
        ),
    ],
)
def test_a_result_is_dask_arrays_of_the_right_types(rng, dtype, op, given):
    values = random_values(rng, dtype, SHAPE)
    want, lazy = gr.reduce(values, op, **given), reduce(da.from_array(values, CHUNKS), op, **given)
    assert_computes(lazy, want)
    (computed,) = dask.compute({"nested": [lazy]})
    for got in computed["nested"][0], pickle.loads(pickle.dumps(lazy.persist())).compute():
        assert repr(got) == repr(want)


def test_a_slice_of_a_result_reads_only_its_own_chunks(rng):
    values, read = random_values(rng, "f4", (4, 600)), set()

    def note(chunk, block_id):
        read.add(block_id[0])
        return chunk

    chunked = da.from_array(values, (1, 200)).map_blocks(note, meta=values[:0])
    for lazy, want in [
        (reduce(chunked, ops.max, 1), values[2].max()),
        (histogram(chunked, 3, axis=1).counts, np.histogram(values[2], 3)[0]),
        (quantiles(chunked, 1, axis=1), values[2].max()),
    ]:
        read.clear()
        assert lazy.chunks[0] == (1, 1, 1, 1)
        assert_array_equal(lazy[2].compute(), want)
        assert read == {2}


def test_a_chunk_with_large_results_is_split(rng):
    values = random_values(rng, "f4", SHAPE)
    with chunks_of(1000):
        lazy = histogram(da.from_array(values, CHUNKS), 30, (-99, 99), axis=0)
    assert lazy.counts.chunks[:2] == ((1,) * 6, (4, 1))
    assert_computes(lazy, gr.Histogram(values, 30, (-99, 99), axis=0).reduce_sync())


@pytest.mark.parametrize("chunks", [CHUNKS, (1, 6, 5), -1])
@pytest.mark.parametrize("op", [WEIGHTED, DIGITS], ids=["commutative", "ordered"])
def test_labels_along_axes(rng, op, chunks):
    values = random_values(rng, "u4", SHAPE)
    for given in {"axis": 0, "groups": 5}, {"axis": (0, 1)}:
        lazy = reduce(da.from_array(values, chunks), op, by=MONTHS, **given)
        assert_computes(lazy, gr.reduce(values, op, by=MONTHS, **given))


def test_labels_that_are_many_or_not_counted_yet(rng):
    values, labels = random_values(rng, "i4", (3, 40_000)), rng.integers(-2, 7, 40_000)
    lazy = reduce(da.from_array(values, (2, 17_000)), ops.argmin, 1, by=da.from_array(labels, 9000))
    assert np.isnan(lazy.shape[1])
    want = for_each(groups_of(values.shape, 1, labels, 7), values, lambda x, i: i[x.argmin()])
    assert_same(lazy.compute(), want)


@pytest.mark.parametrize("chunks", [CHUNKS, (3, 1, 5), -1])
def test_an_exact_sum_has_the_same_bits_for_any_chunks(rng, chunks):
    values = scattered(rng, "f4", SHAPE)
    chunked = da.from_array(values, chunks)
    assert reduce(chunked, ops.fsum).compute() == exact_sum(values)
    want = for_each(groups_of(SHAPE, 0, MONTHS, 4), values, lambda x, _: exact_sum(x))
    assert_same(reduce(chunked, ops.fsum, 0, by=MONTHS, groups=4).compute(), want)


def test_a_zip_broadcasts_and_knows_its_positions(rng):
    a, b, c = (rng.integers(-99, 99, shape, "i4") for shape in ((14, 1, 5), (6, 1), SHAPE))
    b, mask = np.ma.masked_greater(b, 50), np.array([1, 1, 0, 1, 1])
    zipped = gr.zip(da.from_array(a, 4), gr.position, da.from_array(b, 4), c)
    lazy = reduce(
        zipped, ops.sum, 2, transform=lambda a, at, b, c: a * b + c * at[0] - at[1], mask=mask
    )
    rows, columns, _ = np.indices(SHAPE)
    assert lazy.chunks == ((4, 4, 4, 2), (4, 2))
    assert_computes(lazy, ((a * b + c * rows - columns) * mask).sum(2).filled(0))


def test_vectors(rng):
    points = np.ma.masked_greater(rng.integers(0, 99, (40, 3), "i4"), 95)
    chunked = gr.vectors(da.from_array(points, (15, 2)))
    assert_computes(reduce(chunked, ops.max), gr.reduce(gr.vectors(points), ops.max))
    given = {"by": gr.bins(np.arange(40), 3), "transform": lambda p: p[0] * p[1] - p[2]}
    assert_computes(
        reduce(chunked, ops.sum, **given), gr.reduce(gr.vectors(points), ops.sum, **given)
    )
    got = quantiles(chunked, 0.5).compute()
    assert_same(got, np.median(points.data[~points.mask.any(1)], 0))


def test_function_keys(rng):
    values = random_values(rng, "u4", (9, 11))
    given = {"by": lambda v, at: (v % 3, at[1] // 4), "groups": (3, 3)}
    lazy = reduce(gr.zip(da.from_array(values, 4), gr.position), ops.max, **given)
    assert_computes(lazy, gr.reduce(gr.zip(values, gr.position), ops.max, **given))


def test_bins_find_the_range_of_the_whole_array(rng):
    x, y = random_values(rng, "f4", (9, 1)), random_values(rng, "f4", (9, 8))
    ids, x[4], y[2, 2] = rng.choice([7, 10**12, 3], 8), 1e4, np.inf
    # The greatest x lies beside masked elements only, and the greatest y is masked itself.
    values = np.ma.masked_array(y, (x == x.max()) | (y == y[np.isfinite(y)].max()))

    def keys(wrap):
        return gr.bins(wrap(x), 3), gr.bins(lambda v: v / 2, 4), gr.among(wrap(ids), [10**12, 7])

    lazy = reduce(da.from_array(values, 4), ops.count, by=keys(lambda a: da.from_array(a, 5)))
    assert_computes(lazy, gr.reduce(values, ops.count, by=keys(np.asarray)))
    assert lazy.sum((1, 2)).compute()[[0, -1]].all()


@pytest.mark.parametrize("meaning", ["masks", "names"])
def test_masks_and_named_dimensions_in_every_argument(rng, meaning):
    xarray = pytest.importorskip("xarray")
    arrays = [rng.integers(0, 9, (6, 6)).astype(each) for each in ("f4", "f4", "f4", "i4", "i4")]
    arrays.append(rng.random((6, 6)) < 0.8)
    is_read = np.ones((6, 6), bool)
    if meaning == "masks":
        hidden = rng.random((len(arrays), 6, 6)) < 0.05
        is_read = ~hidden.any(0)
        given = [da.from_array(each, 4) for each in map(np.ma.masked_array, arrays, hidden)]
    else:
        given = [xarray.DataArray(da.from_array(each.T, 4), dims=("x", "y")) for each in arrays]
        given[0] = given[0].T
    lazy = reduce(
        gr.zip(*given[:2]),
        ops.sum,
        axis="x" if meaning == "names" else 1,
        transform=lambda a, b: a - b,
        groups=7,
        skip=8,
        **dict(zip(("weights", "mask", "by", "where"), given[2:], strict=True)),
    )
    a, b, weights, mask, labels, where = arrays
    terms = (a - b) * weights * (is_read & where & (mask != 0) & (a != 8) & (b != 8))
    assert_array_equal(lazy.compute().T, [(terms * (labels == k)).sum(1) for k in range(7)])


def test_other_coordinates_are_refused():
    xarray = pytest.importorskip("xarray")
    array, labels = (xarray.DataArray([1, 2], coords={"x": [k, 2]}) for k in (0, 1))
    with pytest.raises(gr.ReduceError, match="by differs from the source in its coordinates"):
        reduce(array.chunk(), ops.sum, by=labels)


@pytest.mark.parametrize(
    "given",
    [
        {"axis": 0},
        {"axis": 2, "keepdims": True},
        {"axis": (0, 1), "range": (-50, 50), "weights": np.arange(5.0)},
        {"axis": 0, "by": MONTHS, "groups": 4},
    ],
)
def test_histograms_along_axes(rng, given):
    values = random_values(rng, "f4", SHAPE)
    lazy = histogram(da.from_array(values, CHUNKS), 4, **given)
    assert_computes(lazy, gr.Histogram(values, 4, **given).reduce_sync())


@pytest.mark.parametrize(
    ("dtype", "chunks", "given"),
    [
        ("f4", CHUNKS, {"axis": 0}),
        ("f4", (2, 2, 3), {"axis": (0, 2), "keepdims": True}),
        ("f4", (7, 3, 5), {"by": MONTHS, "groups": 4}),
        ("i2", (2, 2, 3), {"by": MONTHS, "groups": 4, "axis": 0}),
        ("u1", (7, 3, 5), {"by": MONTHS * 3000, "groups": 9001}),
        *[("f8", (2, 2, 3), {"axis": 0, "transform": lambda x: (x, x * 2)})] * LONG,
    ],
)
def test_quantiles_of_groups(rng, dtype, chunks, given):
    values, q = random_values(rng, dtype, SHAPE), [[0.5, 0.1], [1, 0.5]]
    if dtype == "f4":
        values[2, 1, 1], values[:, 3] = np.nan, np.round(values[:, 3] / 200)
    lazy = quantiles(da.from_array(values, chunks), q, **given)
    assert_computes(lazy, gr.Quantiles(values, q, **given).reduce_sync())


def test_quantiles_by_labels_that_are_not_counted_yet(rng):
    values = random_values(rng, "f4", 200)
    chunked = da.from_array(values, 70)
    want = [np.median(values[(values > 0) == k].astype("f8")) for k in (0, 1)]
    assert_allclose(quantiles(chunked, 0.5, by=chunked > 0).compute(), want, 1e-7)


def test_a_shared_selection_counts_past_32_bits():
    selection = ChunkedRankFinder(Fractions((), (0.5,), (0,)), METHODS["linear"], np.dtype("u1"), 8)
    part = DigitCounts((1, 257), np.array([3, 200]), np.array([2**32 - 1] * 2))
    known = selection.choose(None, DigitCounts.total([part] * 3))
    assert (known.prefixes.tolist(), known.weights.tolist()) == ([[3, 200]], [[0.5]])


def test_a_graph_of_tuples_is_read_again():
    tasks = {"base": np.arange(4, dtype="f4"), "alias": "base", ("x", 0): (np.copy, "alias")}
    tasks["x", 1] = operator.add, (np.negative, "base"), 9
    chunked = da.Array(tasks, "x", ((4, 4),), dtype="f4")
    with dask.config.set({"optimization.fuse.active": False}):
        assert quantiles(chunked, 0.5).compute() == np.median(chunked.compute())


@pytest.mark.parametrize("shape", [(0, 6), (6, 0)])
def test_groups_of_nothing(shape):
    values = np.ones(shape, "f4")
    chunked, given = da.from_array(values, 2), {"axis": 0, "by": np.zeros((shape[0], 1), int)}
    assert_computes(reduce(chunked, ops.sum, **given), gr.reduce(values, ops.sum, **given))
    assert_computes(histogram(chunked, 2, **given), gr.Histogram(values, 2, **given).reduce_sync())
    assert_computes(quantiles(chunked, 1, **given), gr.Quantiles(values, 1, **given).reduce_sync())
    nobody = {"by": np.zeros(9, int), "groups": 0}
    assert quantiles(da.ones(9, chunks=2), 0.5, **nobody).compute().shape == (0,)
