"""A result for each label, and for each segment."""

import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import gpureduce as gr
from gpureduce import ops
from tests.arrays.support import DIGITS, assert_same
from tests.back_doors import as_adapter, bindings_of, chunks_of
from tests.support import (
    assert_reduced,
    make_layers,
    make_texture,
    random_values,
    too_long_for_swiftshader,
)


def digits_of(values, indices):
    """What `DIGITS` gives for some elements of a source."""
    total = 0
    for index in np.asarray(indices).tolist():
        total = (total * 31 + int(values.flat[index]) * (2 * index + 1)) % 2**32
    return (total + 7) % 2**32


def assert_each_group(name, got, groups):
    assert len(got[0] if isinstance(got, tuple) else got) == len(groups)
    for k, values in enumerate(groups):
        assert_reduced(
            name, got._make(f[k] for f in got) if isinstance(got, tuple) else got[k], values
        )


# The built-in sum is tallied, exactly. This one takes turns, as other operators do.
PYTHON_SUM = gr.BinOp(combine=lambda a, b: a + b, identity=0.0)
BOTH_SUMS = pytest.mark.parametrize("op", [ops.sum, PYTHON_SUM], ids=["tallied", "in turns"])


def labels_of(rng, pattern, shape, groups):
    if pattern == "noise":
        return rng.integers(-1, groups + 1, shape)
    rows, columns = np.indices(shape)
    return (rows // 23 * 7 + columns // 31) % (groups + 1)


@pytest.mark.parametrize("adapter", ["CPU", "DISCRETE"])
def test_statistics_of_labels_that_change_in_every_frame(plain_device, rng, adapter):
    if adapter != "CPU":
        too_long_for_swiftshader(plain_device)
    image = random_values(rng, "f4", (101, 150))
    with as_adapter(adapter):
        work = gr.ReduceTexture(make_texture(plain_device, image), ops.stats)
        for pattern, groups in ("blobs", 40), ("noise", 40), ("noise", 1), ("noise", 2500):
            labels = labels_of(rng, pattern, image.shape, groups)
            work.by, work.groups = make_texture(plain_device, labels.astype("i2")), groups
            got = work.reduce_sync()
            assert_each_group("stats", got, [image[labels == k] for k in range(groups)])
            assert np.array(work.reduce_sync()).tobytes() == np.array(got).tobytes()


def test_means_and_boxes_agree_with_scipy(device, rng):
    ids, count = ndimage.label(ndimage.uniform_filter(rng.random((90, 120)), 5) > 0.55)
    image, texture = rng.random(ids.shape, np.float32), make_texture(device, ids.astype("u2"))
    means = gr.reduce(make_texture(device, image), ops.mean, by=ids)
    np.testing.assert_allclose(means, ndimage.mean(image, ids, range(count + 1)), 1e-6)
    low, high = gr.reduce(
        gr.zip(texture, gr.position),
        ops.minmax,
        transform=lambda _, at: at,
        by=texture,
        groups=count + 1,
    )
    boxes = [
        tuple(map(slice, first, last + 1)) for first, last in zip(low[1:], high[1:], strict=True)
    ]
    assert boxes == ndimage.find_objects(ids)


@pytest.mark.parametrize("kind", ["textures", "Array", "host"])
def test_each_label_s_elements_come_in_order_with_their_indices(device, rng, kind):
    values = random_values(rng, "u4", (3, 21, 40))
    labels = rng.integers(0, 5, values.shape) * 1024 * (rng.random(values.shape) < 0.9)
    source = {
        "textures": lambda: [make_texture(device, each) for each in values],
        "Array": lambda: gr.asarray(values),
        "host": lambda: values,
    }[kind]()
    with chunks_of(3000):
        got = gr.reduce(source, DIGITS, by=labels)
    assert got[::1024].tolist() == [
        digits_of(values, np.flatnonzero(labels == k)) for k in range(0, 4097, 1024)
    ]
    assert set(np.delete(got, np.s_[::1024]).tolist()) == {7}


@pytest.mark.parametrize("dtype", ["bool", "i1", "u2", "i4", "u4", "i8", "u8"])
@pytest.mark.parametrize("on_host", [False, True])
def test_labels_of_any_integer_type_and_those_out_of_range(plain_device, dtype, on_host):
    far = (
        [0, 0]
        if dtype == "bool"
        else [np.iinfo(dtype).max, 2**32 + 1 if dtype[1] == "8" else np.iinfo(dtype).max - 1]
    )
    labels = np.array([1, 0, 1, *far], dtype)
    values = gr.asarray(np.uint32([1, 2, 4, 8, 16]), device=plain_device)
    by = labels if on_host else gr.asarray(labels, device=plain_device)
    assert gr.reduce(values, ops.sum, by=by, groups=3).tolist() == [
        26 if dtype == "bool" else 2,
        5,
        0,
    ]


@BOTH_SUMS
def test_a_million_groups(rng, op):
    labels = rng.integers(0, 10**6, 50_000)
    values = rng.integers(0, 100, labels.size).astype("f4")
    assert_same(
        gr.reduce(values, op, by=labels, groups=10**6),
        np.bincount(labels, values, 10**6).astype("f4"),
    )


@BOTH_SUMS
def test_a_large_group_s_float_sum_stays_accurate(op):
    values = np.full(400_000, 0.1, "f4")
    got = gr.reduce(gr.asarray(values), op, by=np.arange(values.size) % 2, groups=30_000)
    assert_reduced("sum", got[1], values[::2])


@pytest.mark.parametrize("adapter", ["CPU", "DISCRETE"])
@pytest.mark.parametrize("dtype", ["f4", "i4", "u4"])
def test_counts_sums_and_means_of_labels(plain_device, rng, adapter, dtype):
    image = random_values(rng, dtype, (101, 150))
    source = make_texture(plain_device, image)
    for pattern, groups in ("blobs", 40), ("noise", 3), ("noise", 600), ("noise", 2500):
        labels = labels_of(rng, pattern, image.shape, groups)
        members = [image[labels == k] for k in range(groups)]
        for name in "count", "sum", "mean":
            with as_adapter(adapter):
                got = gr.reduce(source, getattr(ops, name), by=labels, groups=groups)
            assert_each_group(name, got, members)


def test_sums_of_scattered_labels_are_rounded_once(rng):
    """Terms of any size and sign cancel and carry, yet no neighbours share a label."""
    terms = (rng.normal(size=(2000, 50)) * 2.0 ** rng.integers(-90, 100, 50)).astype("f4")
    terms *= (2.0 ** rng.integers(-20, 20, terms.shape)).astype("f4")
    terms[1000:, :25] = -terms[:1000, :25]
    terms[0, 5:25] = 2.0 ** rng.integers(-120, 0, 20)
    terms[1000, 5:25] = 0
    terms[:, 49] = -(2.0**10)
    got = gr.reduce(gr.asarray(terms), ops.sum, by=np.indices(terms.shape)[1])
    assert_same(got, np.float32([math.fsum(column) for column in terms.T.tolist()]))


@pytest.mark.parametrize("op", [ops.sum, ops.mean])
def test_what_is_not_finite_stays_in_its_label(op):
    inf, nan = np.inf, np.nan
    rows = np.float32([[1, inf, -inf, inf, nan, 3e38, 0], [2, 1, -inf, -inf, 1, 3e38, 0]])
    work = gr.ReduceBuffer(gr.asarray(rows), op, by=np.indices(rows.shape)[1])
    first, large = (3, inf) if op is ops.sum else (1.5, 3e38)
    want = np.float32([first, inf, -inf, nan, nan, large, 0])
    np.testing.assert_array_equal(work.reduce_sync(), want)
    work.source = gr.asarray(np.zeros_like(rows))
    assert not work.reduce_sync().any()


@pytest.mark.parametrize("components", [3, 6])
@pytest.mark.slow
def test_means_of_components_past_a_binding(device, rng, components):
    rows, labels = random_values(rng, "f4", (5000, components)), rng.integers(0, 4, 5000)
    with bindings_of(device, 40_000):
        got = gr.reduce(
            gr.asarray(rows), ops.mean, components=components, by=labels, where=lambda x: x > 0
        )
    for k, component in np.ndindex(got.shape):
        values = rows[labels == k, component]
        assert_reduced("mean", got[k, component], values[values > 0])


@pytest.mark.parametrize("components", [3, 6])
def test_groups_of_components_with_weights(rng, components):
    rows, weights = rng.random((500, components), np.float32), rng.random(500)
    labels, offsets = np.sort(rng.integers(0, 4, 500)), [0]
    offsets += np.cumsum(np.bincount(labels)).tolist()
    want = [np.average(rows[labels == k], 0, weights[labels == k]) for k in range(4)]
    for grouping in {"by": labels}, {"segments": offsets}:
        got = gr.reduce(
            gr.asarray(rows), ops.mean, components=components, weights=weights, **grouping
        )
        np.testing.assert_allclose(got, want, 2e-6)


@pytest.mark.parametrize("groups", [3, 700])
@pytest.mark.parametrize("range_", [None, (-150, 200)])
def test_a_histogram_for_each_label(device, rng, groups, range_):
    image = random_values(rng, "f4", (2, 30, 40, 2))
    labels = rng.integers(0, groups + 1, image.shape[:3])
    by = make_layers(device, labels.astype("u2")[..., None])
    both = {"transform": lambda x: (x, 2 * x)}
    got = gr.Histogram(
        make_layers(device, image), 11, range_, by=by, groups=groups, **both
    ).reduce_sync()
    for k, channel in np.ndindex(groups, 2):
        values = (1 + channel) * image[labels == k, 0]
        assert_same(got.counts[k, channel], np.histogram(values, got.edges[k, channel])[0])
        np.testing.assert_allclose(
            got.edges[k, channel], np.histogram_bin_edges(values, 11, range_), 1e-6, 1e-5
        )


def offsets_of(rng, length):
    """Empty, tiny and giant segments, which leave out both ends."""
    cuts = np.concatenate(
        [rng.integers(3, 900, 60), [900] * 3, rng.integers(length - 1500, length - 2, 5)]
    )
    return np.sort(cuts)


@pytest.mark.parametrize(
    "kind", ["Array", "host", "GPU offsets", "past a binding", "GPU offsets past a binding"]
)
def test_segments_come_in_order_with_their_indices(device, rng, kind):
    values = random_values(rng, "u4", 110_000)
    offsets = offsets_of(rng, values.size)
    given = gr.asarray(offsets) if "GPU" in kind else offsets
    with chunks_of(100_000), bindings_of(device, 150_000 if "binding" in kind else 1 << 27):
        got = gr.reduce(values if kind == "host" else gr.asarray(values), DIGITS, segments=given)
    assert got.tolist() == [digits_of(values, range(a, b)) for a, b in itertools.pairwise(offsets)]


@pytest.mark.parametrize("adapter", ["CPU", "DISCRETE"])
def test_statistics_of_segments(plain_device, rng, adapter):
    values = random_values(rng, "f4", 300_000)
    with as_adapter(adapter):
        work = gr.ReduceBuffer(
            gr.asarray(values, device=plain_device), ops.fuse(sum=ops.sum, var=ops.var, max=ops.max)
        )
        for offsets in (
            offsets_of(rng, values.size),
            np.array([0, values.size]),
            np.arange(8) * values.size // 7,
        ):
            work.segments = 7 if len(offsets) == 8 else offsets
            assert_each_group("fused", work.reduce_sync(), np.split(values, offsets)[1:-1])


def test_a_million_tiny_segments_and_more_segments_than_elements(rng):
    values = rng.integers(0, 100, 1_700_000, "u1")
    offsets = np.arange(10**6 + 1) * values.size // 10**6
    assert_same(
        gr.reduce(values, ops.max, segments=10**6),
        np.maximum.reduceat(values, offsets[:-1]).astype("u4"),
    )
    assert gr.reduce(values[:2], ops.count, segments=5).tolist() == [0, 0, 1, 0, 1]
    assert gr.reduce(values[:0], ops.count, segments=2).tolist() == [0, 0]


def test_segments_cut_the_first_axis(rng):
    rows = rng.integers(0, 99, (10, 3), "i4")
    for offsets in [0, 4, 4, 10], gr.asarray(np.uint8([0, 4, 4, 10])):
        got = gr.reduce(gr.asarray(rows), ops.sum, segments=offsets)
        assert got.tolist() == [rows[:4].sum(), 0, rows[4:].sum()]


@pytest.mark.parametrize("dtype", ["i4", "i8"])
def test_bad_offsets_on_the_gpu_are_clamped(plain_device, dtype):
    most = np.iinfo(dtype).max
    offsets = gr.asarray(np.array([-5, 3, 2, most, 9, -most, 4], dtype), device=plain_device)
    got = gr.reduce(gr.asarray(np.ones(10, "f4"), device=plain_device), ops.sum, segments=offsets)
    assert got.tolist() == [3, 0, 8, 0, 0, 4]


ONES = np.ones(4, "f4")


@pytest.mark.parametrize(
    ("properties", "message"),
    [
        ({"by": ONES}, "by must hold integers"),
        ({"by": [0, 1]}, "by must have the source's shape"),
        ({"by": [0, 1, 2, 2**40]}, "too many groups"),
        ({"groups": 3}, "by, which is not set"),
        ({"by": [0] * 4, "keepdims": True}, "no meaning for by"),
        ({"by": [0] * 4, "segments": 2}, "one grouping at a time"),
        ({"segments": [0, 3, 2]}, "must not descend, but 3 at 1 is followed by 2"),
        ({"segments": [0, 5]}, "outside the source's 4 rows"),
        ({"segments": [0.0, 2.0]}, "must hold integers"),
        ({"segments": 0}, "at least 1"),
    ],
)
def test_mistakes_are_named(properties, message):
    for source in ONES, gr.asarray(ONES):
        with pytest.raises(gr.ReduceError, match=message):
            gr.reduce(source, ops.sum, **properties)


def test_what_is_not_offered_says_what_is(device):
    with pytest.raises(gr.ReduceError, match="need groups="):
        gr.reduce(ONES, ops.sum, by=gr.asarray(np.int32([0] * 4)))
    with pytest.raises(gr.ReduceError, match="for a texture, give axis too"):
        gr.reduce(make_texture(device, ONES[None]), ops.sum, segments=2)


def test_sums_of_equal_floats_stay_accurate_under_scattered_labels():
    labels = np.random.default_rng(0).integers(0, 8, 1 << 20).astype("i4")
    values = np.full(labels.shape, 1.403, "f4")
    with as_adapter("CPU"):
        sums = gr.reduce(gr.asarray(values), PYTHON_SUM, by=labels)
    np.testing.assert_allclose(sums, np.bincount(labels, values), 1e-6)


def test_equal_floats_under_scattered_labels_keep_the_bound_on_a_sum(device, rng):
    too_long_for_swiftshader(device)
    labels, levels = rng.integers(0, 64, (1024, 256), "u4"), 1 + rng.random(64, "f4")
    with as_adapter("DISCRETE"):
        sums = gr.reduce(make_texture(device, levels[labels]), PYTHON_SUM, by=labels)
    np.testing.assert_allclose(sums, np.bincount(labels.ravel()) * levels.astype("f8"), 1e-6)


def test_offsets_of_64_bits_on_the_gpu_with_an_axis_or_quantiles(rng):
    values = rng.random((30, 3), "f4")
    offsets = gr.asarray(np.int64([0, 4, 4, 30]))
    got = gr.reduce(values, ops.max, segments=offsets, axis=0)
    assert_array_equal(got[[0, 2]], [values[:4].max(0), values[4:].max(0)])
    got = gr.Quantiles(values[:, 0], 0.5, segments=offsets).reduce_sync()
    assert_allclose(got[[0, 2]], [np.median(values[:4, 0]), np.median(values[4:, 0])], 1e-6)


def test_very_many_equal_segments(rng):
    values = rng.random(300_001, "f4")
    n = 200_000
    got = gr.reduce(gr.asarray(values), ops.max, segments=n)
    assert_array_equal(got, np.maximum.reduceat(values, np.arange(n) * len(values) // n))


@pytest.mark.slow
def test_a_scan_of_segments_with_a_large_accumulator(rng):
    values = rng.random(40, "f4")
    op = ops.fuse(a=ops.stats, b=ops.stats(ddof=1), c=ops.minmax)
    got = gr.PrefixScan(values, op, segments=[0, 15, 40]).reduce_sync()
    assert_allclose(got.a.sum, np.r_[values[:15].cumsum(), values[15:].cumsum()], 1e-5)
