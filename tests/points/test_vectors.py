"""`gr.vectors`, long tuples and long zips."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpureduce as gr
from gpureduce import ops
from tests.back_doors import chunks_of
from tests.support import make_buffer, make_texture, random_values


@pytest.mark.parametrize(("dtype", "length"), [("i4", 3), ("u1", 1), ("i2", 32), ("f8", 5)])
@chunks_of(1000)
def test_rows_of_any_type_and_length(plain_device, rng, dtype, length):
    values = random_values(rng, dtype, (7, 33, length + 2))[..., 1:-1]
    padded = gr.asarray(np.pad(values, [(0, 0), (0, 0), (1, 1)]), device=plain_device)
    for source in padded[..., 1:-1], values, np.asfortranarray(values):
        rows, options = gr.vectors(source), {"device": plain_device}
        assert_array_equal(gr.reduce(rows, ops.max, **options), values.max((0, 1)))
        got = gr.reduce(rows, ops.min, 0, transform=lambda p: max(p), **options)
        assert_array_equal(got, values.max(2).min(0))


def test_the_components_of_a_buffer(device, rng):
    points = rng.integers(0, 99, (50, 3), "i4")
    rows, mask = gr.vectors(make_buffer(device, points)), gr.asarray(points[:, 0] > 30)
    options = {"dtype": "i4", "transform": lambda p: p[0] * p[2]}
    products = points[:, 0] * points[:, 2]
    assert gr.reduce(rows, ops.sum, shape=(-1, 3), **options) == products.sum()
    options |= {"components": 3, "mask": mask}
    got = gr.reduce(rows, ops.sum, source_offset=30, count=60, **options)
    assert got == (products * (points[:, 0] > 30))[10:30].sum()
    got = gr.reduce(rows, ops.sum, count=gr.asarray(np.uint32(32)), **options)
    assert got == (products * (points[:, 0] > 30))[:10].sum()


@pytest.mark.parametrize("channels", [2, 4])
def test_texels(device, rng, channels):
    image = rng.integers(0, 255, (9, 21, channels), "u1")
    texels = gr.vectors(make_texture(device, image))
    got = gr.reduce(texels, ops.sum, where=lambda t: t.r > t.y, region=(2, 1, 15, 8))
    part = image[1:, 2:17]
    assert_array_equal(got, part[part[..., 0] > part[..., 1]].sum(0))


def test_skip_goes_by_channel_unless_a_function_or_a_select_takes_the_row(rng):
    values = rng.integers(0, 9, (40, 6)).astype("f4")
    values[rng.random(values.shape) < 0.1] = np.nan
    rows, whole = gr.vectors(gr.asarray(values)), values[~np.isnan(values).any(1)]
    assert_array_equal(gr.reduce(rows, ops.sum, skip="nan"), np.nansum(values, 0))
    assert gr.reduce(rows, ops.sum, skip="nan", transform=lambda p: p[0]) == whole[:, 0].sum()
    assert_array_equal(gr.Select(rows, skip="nan").reduce_sync(), whole)
    masked = gr.vectors(np.ma.masked_invalid(values))
    assert gr.reduce(masked, ops.count, transform=lambda p: 1) == len(whole)


def test_the_rows_of_a_select_end_at_its_count(rng):
    values, limit = rng.integers(0, 99, (60, 3), "i4"), gr.Param(99)
    chosen = gr.Select(gr.vectors(gr.asarray(values)), where=lambda p: p[0] < limit)
    sums = gr.Map(gr.vectors(chosen), lambda p: sum(p))
    sums.run()
    limit.value = 20
    assert_array_equal(sums.reduce_sync(), values[values[:, 0] < 20].sum(1))


def powers(v):
    return [v + k * k for k in range(7)]


@pytest.mark.slow
def test_every_class_takes_a_long_tuple(device, rng):
    image, labels = rng.integers(0, 50, (8, 12), "i4"), rng.integers(0, 3, (8, 12))
    array, long = gr.asarray(image), {"transform": powers}
    want = np.stack(powers(image), -1)
    flat = want.reshape(-1, 7)
    assert_array_equal(gr.reduce(image, ops.minmax, **long), [flat.min(0), flat.max(0)])
    ends = gr.reduce(array, ops.max, window=(1, 2), trailing=True, **long)
    assert_array_equal(ends[:, 1:], np.maximum(want[:, 1:], want[:, :-1]))
    boxes = gr.reduce(make_texture(device, image), ops.sum, regions=[(1, 2, 5, 3)], **long)
    assert_array_equal(boxes, [want[2:5, 1:6].sum((0, 1))])
    tiles = gr.reduce(make_texture(device, image), ops.sum, tile_size=(4, 4), **long)
    assert_array_equal(tiles, want.reshape(2, 4, 3, 4, 7).sum((1, 3)))
    means = gr.reduce(array, ops.mean, by=labels, **long)
    assert_array_equal(means, [want[labels == label].mean(0) for label in range(3)])
    counts = gr.Histogram(array, 4, (0, 99), **long).reduce_sync().counts
    assert_array_equal(counts, [np.histogram(column, 4, (0, 99))[0] for column in flat.T])
    quantiles = gr.Quantiles(array, [0.25, 0.5], **long).reduce_sync()
    assert_array_equal(quantiles, np.quantile(flat, [0.25, 0.5], 0))
    assert_array_equal(gr.PrefixScan(array, **long).reduce_sync(), flat.cumsum(0))
    chosen = gr.Select(array, where=lambda v: v > 20, by=labels, **long)
    groups = [want[(labels == label) & (image > 20)] for label in range(3)]
    assert_array_equal(chosen.reduce_sync(), np.concatenate(groups))
    assert_array_equal(np.diff(chosen.offsets), [*map(len, groups)])
    total = gr.Accumulate(array, ops.sum, mask=labels, **long)
    total.run()
    assert_array_equal(total.reduce_sync(), 2 * want * (labels[..., None] > 0))
    assert_array_equal(gr.Map(array, powers).reduce_sync(), want)
    for work in gr.Sort(array, **long), gr.Pyramid(array, ops.max, **long):
        with pytest.raises(gr.ReduceError, match="not 7"):
            work.run()


def test_a_zip_of_eight(rng):
    values = rng.random((7, 100), "f4")
    members = gr.zip(*map(gr.asarray, values[:6]), gr.position, gr.vectors(values[6:].T))

    def total(a, b, c, d, e, f, at, g):
        return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g[0] + at[0]

    want = np.arange(1, 8) @ values + np.arange(100)
    assert_allclose(gr.Map(members, total).reduce_sync(), want, 1e-6)


def test_bad_vectors_and_tuples_are_named():
    rows = gr.vectors(np.ones((4, 3), "f4"))
    for action, message in (
        (lambda: gr.reduce(gr.vectors(np.ones((2, 33))), ops.sum), r"1 to 32.*\(2, 33\)"),
        (lambda: gr.reduce(gr.vectors(np.float32(1)), ops.sum), r"1 to 32.*\(\)"),
        (lambda: gr.reduce(rows, ops.sum, transform=lambda p: [1 for _ in range(33)]), "not 33"),
        (lambda: gr.reduce(rows, ops.sum, transform=lambda p: p[3]), "a tuple of 3"),
        (lambda: gr.reduce(rows, ops.sum, transform="x + 1"), "WGSL expression"),
        (lambda: gr.reduce(rows, ops.sum, mask=np.ones((4, 3))), r"shape, \(4,\)"),
        (lambda: gr.vectors(rows), "one texture, buffer or array"),
        (lambda: gr.zip(*[rows] * 9), "2 to 8"),
    ):
        with pytest.raises(gr.ReduceError, match=message):
            action()


def test_vectors_of_three_channels_of_four(device, rng):
    colours = rng.random((4, 5, 4), "f4")
    texture = make_texture(device, colours, "rgba32float")
    assert_array_equal(
        gr.reduce(gr.vectors(texture), ops.max, source_component="rgb"), colours.max((0, 1))[:3]
    )
    got = gr.reduce(
        gr.vectors(texture), ops.max, source_component="rgb", transform=lambda p: min(p)
    )
    assert got == colours[..., :3].min(-1).max()


@pytest.mark.parametrize("hold", [gr.Param, gr.asarray])
def test_a_captured_matrix_can_be_transposed(rng, hold):
    points, matrix = rng.random((9, 3), "f4"), rng.random((3, 3), "f4")
    held = hold(matrix)
    got = gr.Map(gr.vectors(points), lambda p: held.T @ p).reduce_sync()
    assert_allclose(got, points @ matrix, 1e-5)


@pytest.mark.parametrize("length", [6, 7])
def test_long_vectors_where_quantiles_sort(rng, length):
    values, labels = rng.random((12, length), "f4"), np.arange(12) % 2
    vectors = gr.vectors(values)
    got = gr.Quantiles(vectors, 0.5, by=labels).reduce_sync()
    assert_allclose(got, [np.median(values[k::2], 0) for k in (0, 1)], 1e-6)
    weighted = {"weights": rng.integers(1, 5, 12).astype("f4"), "method": "inverted_cdf"}
    got = gr.Quantiles(vectors, 0.5, **weighted).reduce_sync()
    assert_array_equal(got, np.quantile(values, 0.5, 0, **weighted))


def test_each_number_of_a_long_vector_has_its_own_initial_and_range(rng):
    values = rng.integers(0, 64, (2, 20, 7)).astype("f4") * np.arange(1, 8, dtype="f4")
    vectors, initial = gr.vectors(gr.asarray(values)), 100 * np.arange(7)
    got = gr.PrefixScan(vectors, initial=initial).reduce_sync()
    assert_array_equal(got, initial + values.reshape(-1, 7).cumsum(0))
    with pytest.raises(gr.ReduceError, match="each of the 7 components"):
        gr.PrefixScan(vectors, initial=initial[:4]).reduce_sync()
    limits = gr.ReduceBuffer(vectors, ops.minmax, axis=1)
    counts = gr.Histogram(vectors, 4, limits, axis=1).reduce_sync().counts
    for row, number in np.ndindex(2, 7):
        assert_array_equal(counts[row, number], np.histogram(values[row, :, number], 4)[0])
