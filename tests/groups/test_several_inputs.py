"""Zips, positions, masks and weights."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpureduce as gr
from gpureduce import ops
from tests.arrays.support import DIGITS, assert_same, expected
from tests.back_doors import as_adapter, bindings_of, chunks_of
from tests.distribution.support import assert_counted, assert_quantiles
from tests.support import (
    assert_reduced,
    make_buffer,
    make_layers,
    make_texture,
    need_features,
    random_values,
    too_long_for_swiftshader,
)

SHAPE = 37, 50
# Ways to give the same numbers.
KINDS = {
    "texture": lambda device, x: make_texture(device, x.astype("u1") if x.dtype == bool else x),
    "Array": lambda device, x: gr.asarray(x, device=device),
    "host": lambda device, x: np.asfortranarray(x),
    "function": lambda device, x: functools.partial(gr.asarray, gr.asarray(x, device=device)),
}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("texture", "texture"),
        ("texture", "Array"),
        ("Array", "texture"),
        ("Array", "function"),
        ("host", "host"),
        ("host", "Array"),
        ("function", "host"),
        ("host", "texture"),
    ],
)
def test_members_of_any_kind_and_format_are_read_together(device, rng, first, second):
    a, b = random_values(rng, "f4", SHAPE), random_values(rng, "i2", SHAPE)
    both = gr.zip(KINDS[first](device, a), KINDS[second](device, b))
    with chunks_of(2000):
        for axis in None, 0:
            got = gr.reduce(both, ops.argmax, axis, transform=lambda a, b: a - b)
            assert_same(got, (a - b).argmax(axis))


@pytest.mark.parametrize("kind", ["texture", "Array"])
def test_zips_on_the_paths_of_gpus(device, rng, kind):
    too_long_for_swiftshader(device)
    a, b, shown = (
        random_values(rng, "f4", (130, 300)),
        random_values(rng, "u1", (130, 300)),
        rng.random((130, 300)) < 0.5,
    )
    a_, b_, shown_ = (KINDS[kind](device, each) for each in (a, b, shown))
    with as_adapter("DISCRETE"):
        got = gr.reduce(gr.zip(a_, b_), ops.sum, transform=lambda a, b: (a - b) ** 2, mask=shown_)
    assert_reduced("sum", got, ((a - b) ** 2)[shown])


def test_four_members_at_any_alignment_past_one_binding(plain_device, rng):
    parts = [random_values(rng, "u4", 5000 + k) for k in range(4)]
    members = [gr.asarray(part, device=plain_device)[k:] for k, part in enumerate(parts)]
    want = parts[0] ^ parts[1][1:] ^ parts[2][2:] ^ parts[3][3:]
    with bindings_of(plain_device, 8192):
        got = gr.reduce(gr.zip(*members), DIGITS, transform=lambda a, b, c, d: a ^ b ^ c ^ d)
    assert got == expected(DIGITS, want)


@pytest.mark.slow
def test_every_algorithm_takes_a_zip_and_a_mask(device, rng):
    a, b, shown = *rng.random((2, *SHAPE), np.float32), rng.random(SHAPE) < 0.3
    a[3, 4], b[5, 6] = np.nan, np.nan
    kept = shown & (a < b)
    both = gr.zip(gr.asarray(a), gr.asarray(b))
    choice = {
        "mask": shown,
        "skip": "nan",
        "where": lambda a, b: not a >= b,
        "transform": np.subtract,
    }
    assert_counted(gr.Histogram(both, 9, **choice).reduce_sync(), (a - b)[kept])
    assert_quantiles(
        gr.Quantiles(both, [0.2, 0.5], **choice).reduce_sync(), (a - b)[kept], [0.2, 0.5]
    )
    assert_same(gr.PrefixScan(both, ops.count, **choice).reduce_sync(), kept.cumsum())
    images = gr.zip(make_texture(device, a), make_texture(device, b))
    assert gr.ReduceTextureToBuffer(images, ops.count, **choice).reduce_sync().sum() == kept.sum()


def test_texture_properties_apply_to_each_member_and_channels_pair_up(device, rng):
    a, b = rng.integers(0, 256, (2, *SHAPE, 4), "u1")
    both = gr.zip(make_texture(device, a, "rgba8unorm"), make_texture(device, b))
    got = gr.reduce(
        both,
        ops.sum,
        transform=lambda a, b: abs(a - b),
        source_component="rgb",
        raw=True,
        region=(3, 5, 40, 20),
    )
    assert_same(got, np.abs(a.astype(int) - b)[5:25, 3:43, :3].sum((0, 1)).astype(got.dtype))


@pytest.mark.parametrize("kind", ["texture", "Array", "host"])
def test_positions_count_within_what_is_reduced(device, rng, kind):
    volume = (rng.random((4, 9, 11)) < 0.05).astype("u1")
    source = (
        make_layers(device, volume[..., None], dimension="3d")
        if kind == "texture"
        else KINDS[kind](device, volume)
    )
    properties = {"region": (2, 1, 8, 7), "layer": slice(1, 4)} if kind == "texture" else {}
    places = np.argwhere(volume[1:, 1:8, 2:10] if properties else volume)
    with chunks_of(100):
        got = gr.reduce(
            gr.zip(gr.position, source),
            ops.sum,
            where=lambda at, x: x > 0,
            transform=lambda at, x: at,
            **properties,
        )
    assert got.tolist() == places.sum(0).tolist()


def test_a_tuple_gets_a_result_for_each_number(rng):
    values = rng.random((8, 12), np.float32)
    got = gr.reduce(gr.asarray(values), ops.max, 0, transform=lambda x: (x, -x, 2))
    assert_same(got, np.stack([values.max(0), -values.min(0), np.full(12, 2, "f4")], axis=1))
    counts = gr.Histogram(values, 2, (-1, 1), transform=lambda x: (x, -x)).reduce_sync().counts
    assert counts.tolist() == [[0, 96], [96, 0]]


@pytest.mark.parametrize("dtype", ["bool", "i1", "f4", "i8", "f8"])
@pytest.mark.parametrize("kind", ["Array", "host"])
def test_a_mask_of_any_type_selects_where_it_is_not_zero(plain_device, kind, dtype):
    mask = np.array([0, 1, -0.0, -1, 0, 0], dtype)
    mask[5] = {"f4": 1e-42, "f8": 1e-320, "i8": 2**40}.get(dtype, 1)
    values = gr.asarray(2 ** np.arange(6, dtype="u4"), device=plain_device)
    assert gr.reduce(values, ops.sum, mask=KINDS[kind](plain_device, mask)) == 2 + 8 + 32


@pytest.mark.parametrize("kind", KINDS)
def test_a_region_applies_to_the_mask_too(device, rng, kind):
    image, shown = rng.random(SHAPE, np.float32), rng.random(SHAPE) < 0.5
    work = gr.ReduceTexture(make_texture(device, image), ops.max, mask=KINDS[kind](device, shown))
    for x, y, width, height in (0, 0, 50, 37), (7, 3, 11, 20):
        work.region = x, y, width, height
        part = np.s_[y : y + height, x : x + width]
        assert work.reduce_sync() == image[part][shown[part]].max()


def test_a_buffer_s_mask_follows_its_offset_components_and_shape(device, rng):
    rows, shown = rng.integers(0, 99, (12, 6), "i4"), rng.random(12) < 0.5
    buffer, properties = make_buffer(device, rows), {"dtype": "i4", "components": 6}
    got = gr.reduce(buffer, ops.sum, source_offset=12, mask=shown, **properties)
    assert got.tolist() == rows[2:][shown[2:]].sum(0).tolist()
    got = gr.reduce(buffer, ops.sum, 1, shape=(3, 4), where=shown.reshape(3, 4), **properties)
    assert got.tolist() == (rows * shown[:, None]).reshape(3, 4, 6).sum(1).tolist()


def test_a_host_mask_is_copied_only_beside_a_source_on_the_gpu():
    values, shown = np.float32([1, 2]), np.array([True, False])
    works = [gr.Quantiles(source, 1, mask=shown) for source in (gr.asarray(values), values)]
    shown[1] = True
    assert [work.reduce_sync() for work in works] == [1, 2]


def test_a_work_is_a_mask_for_another():
    values = gr.asarray(np.float32([[1, 2], [30, 40], [5, 6]]))
    is_low = gr.ReduceBuffer(values, ops.all, axis=1, transform=lambda x: x < 10)
    assert gr.reduce(gr.ReduceBuffer(values, ops.sum, axis=1), ops.sum, mask=is_low) == 14


@pytest.mark.parametrize(
    ("kind", "dtype"), [("texture", "f4"), ("Array", "u2"), ("host", "f4"), ("host", "f8")]
)
@pytest.mark.slow
def test_weights_weigh_as_numpy_s_average_does(plain_device, rng, kind, dtype):
    values = (30_000 + 50 * rng.standard_normal(SHAPE)).astype(dtype)
    weights = rng.random(SHAPE) * (rng.random(SHAPE) < 0.7)
    values[weights == 0] = 1
    op = ops.fuse(stats=ops.stats, sum=ops.sum, mean=ops.mean, std=ops.std, peak=ops.max)
    got = gr.reduce(KINDS[kind](plain_device, values), op, weights=weights, device=plain_device)
    mean = np.average(values, weights=weights)
    variance = np.average((values - mean) ** 2, weights=weights)
    assert (got.peak, got.stats.max, got.stats.count) == (values.max(), values.max(), values.size)
    np.testing.assert_allclose([got.sum, got.stats.sum], (values * weights).sum(), 2e-6)
    np.testing.assert_allclose([got.mean, got.stats.mean], mean, 2e-6)
    np.testing.assert_allclose([got.std**2, got.stats.var], variance, 2e-5)


def test_no_weight_at_all_gives_nan():
    got = gr.reduce(np.float32([1, 2]), ops.stats, weights=[0, 0])
    assert (got.sum, np.isnan(got.mean), np.isnan(got.var)) == (0, True, True)


@pytest.mark.parametrize("dtype", ["f4", "u1"])
def test_a_weighted_histogram_adds_its_weights_exactly(device, rng, dtype):
    values, weights = random_values(rng, dtype, SHAPE), rng.standard_normal(SHAPE, np.float32)
    work = gr.Histogram(
        make_texture(device, values), 7, weights=make_texture(device, weights), sums=True
    )
    for _ in range(2):
        counts, edges, sums = work.reduce_sync()
        for got, terms in (counts, weights), (sums, weights.astype("f8") * values):
            np.testing.assert_allclose(
                got, np.histogram(values, edges, weights=terms.astype("f8"))[0], 1e-9
            )


ONES = np.ones((2, 3), "f4")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: gr.zip(ONES), "2 to 8 sources"),
        (lambda: gr.zip(gr.zip(ONES, ONES), ONES), "cannot be a member"),
        (lambda: gr.zip(gr.position, gr.position), "besides gr.position"),
        (lambda: gr.reduce(gr.zip(ONES, "a"), ops.sum), "source must be .*, not str"),
        (lambda: gr.reduce(gr.zip(ONES, ONES.T), ops.sum), r"not \(2, 3\) and \(3, 2\)"),
        (lambda: gr.reduce(gr.zip(ONES, ONES), ops.sum), "needs a transform"),
        (lambda: gr.reduce(gr.zip(ONES, ONES), ops.sum, transform="x"), "cannot read a zip"),
        (lambda: gr.reduce(gr.zip(ONES, ONES), ops.sum, transform=lambda x: x), r"takes \(x\)"),
        (lambda: gr.reduce(ONES, ops.sum, mask=ONES[:, 0]), "mask must have the source's shape"),
        (lambda: gr.reduce(ONES, ops.sum, where=ONES), "array of bools"),
        (lambda: gr.reduce(ONES, ops.max, weights=ONES), "would weigh nothing"),
        (lambda: gr.reduce(ONES, ops.var(ddof=1), weights=ONES), "ddof"),
        (lambda: gr.Quantiles(ONES, 0.5, weights=ONES).reduce_sync(), "inverted_cdf"),
        (
            lambda: gr.reduce(gr.asarray(ONES), ops.sum, components=3, transform=lambda x: (x, x)),
            "one channel",
        ),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(gr.ReduceError, match=message):
        mistake()


@pytest.mark.parametrize("weight", ["f8", "i8", "u1"])
@pytest.mark.parametrize(("value", "tolerance"), [("f4", 1e-6), ("f8", 1e-14)])
def test_weights_of_any_type_on_the_gpu(either_device, rng, value, tolerance, weight):
    values, weights = rng.random(50).astype(value), (100 * rng.random(50)).astype(weight)
    source, given = (gr.asarray(each, device=either_device) for each in (values, weights))
    np.testing.assert_allclose(
        gr.reduce(source, ops.mean, weights=given), np.average(values, weights=weights), tolerance
    )
    if weight == "f8":
        counts, edges = gr.Histogram(source, 3, (0, 1), weights=given).reduce_sync()
        np.testing.assert_allclose(
            counts, np.histogram(values, edges, weights=weights)[0], tolerance
        )


def test_a_histogram_of_int64_keeps_its_weights_whole_without_float64(device, rng):
    need_features(device, "shader-int64")
    only_int64 = device.adapter.request_device_sync(required_features=["shader-int64"])
    values, weights = rng.integers(0, 1 << 40, 500), rng.random(500)
    work = gr.Histogram(values, 4, (0, 1 << 40), weights=weights, sums=True, device=only_int64)
    counts, edges, sums = work.reduce_sync()
    for got, terms in (counts, weights), (sums, weights.astype("f8") * values):
        want = [terms[values >> 38 == number].sum() for number in range(len(edges) - 1)]
        np.testing.assert_allclose(got, want, 1e-14)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_weight_that_is_not_finite_shows_in_its_bin(device, dtype):
    values = np.arange(10, dtype=dtype) // 2 - 1
    weights = np.array([np.inf, 1, -np.inf, 1, np.nan, 1, np.inf, -np.inf, 1, 2])
    work = gr.Histogram(values, 5, (-1, 4), weights=weights, sums=True)
    counts, _, sums = work.reduce_sync()
    np.testing.assert_array_equal(counts, [np.inf, -np.inf, np.nan, np.nan, 3])
    np.testing.assert_array_equal(sums, [-np.inf, np.nan, np.nan, np.nan, 9])
    work.weights = np.ones(10)
    assert work.reduce_sync().counts.tolist() == [2] * 5


def test_weights_that_cancel_never_give_a_wrong_variance():
    values = np.float32([1, 2, 3, 4])
    for weights, want in ([1, -1, 2, 0], 1.25), ([2, 0, -1, 1], 2.25):
        got = gr.reduce(values, ops.var, weights=weights)
        assert np.isnan(got) or got == pytest.approx(want)
    assert gr.reduce(values, ops.var, weights=[4, -1, 2, 3]) == pytest.approx(2)


def test_more_arrays_than_the_device_can_bind_are_refused_by_their_number(device):
    limits = {"max-storage-buffers-per-shader-stage": 8}
    small = device.adapter.request_device_sync(required_limits=limits)
    a, b = (gr.asarray(np.ones(9, "f4"), device=small) for _ in range(2))
    # An old lavapipe takes some uniforms as storage buffers, so it reaches the limit sooner.
    try:
        assert gr.reduce(gr.zip(a, b), ops.sum, transform=np.add, mask=a, weights=b) == 18
    except gr.ReduceError as error:
        assert "storage buffers, but the device allows 8" in str(error)


def test_a_texture_of_one_channel_serves_all_channels_of_a_zip(device, rng):
    colour, gain = rng.random((9, 7, 4), "f4"), rng.random((9, 7, 1), "f4")
    pair = gr.zip(make_texture(device, colour), make_texture(device, gain))
    got = gr.reduce(pair, ops.max, transform=lambda a, b: a * b, source_component="rgba")
    np.testing.assert_array_equal(got, (colour * gain).max((0, 1)))


def test_a_mask_of_a_whole_volume_is_cut_by_layer_and_region(device, rng):
    volume, mask = rng.integers(0, 99, (4, 9, 7), "i4"), rng.random((4, 9, 7)) < 0.5
    work = gr.ReduceTexture(make_layers(device, volume[..., None]), ops.sum, mask=mask)
    for work.layer in 2, slice(1, 3):
        for work.region, box in (None, np.s_[:, :]), ((-2, 3, 6, 50), np.s_[3:, :4]):
            assert work.reduce_sync() == (volume * mask)[work.layer, *box].sum()


def test_a_texture_as_a_mask_may_have_the_region_s_size_or_broadcast(device, rng):
    image = rng.integers(0, 99, (5, 3), "u4")
    work = gr.ReduceTexture(make_texture(device, image), ops.sum, region=(1, 2, 2, 9))
    for mask, columns in ([[0, 1]] * 3, [2]), ([[1, 1, 0]], [1]), ([[1]], [1, 2]):
        work.mask = make_texture(device, np.uint32(mask))
        assert work.reduce_sync() == image[2:, columns].sum()


def test_a_plain_buffer_takes_the_shape_of_the_source(device, rng):
    image, other = rng.random((2, 5, 7), "f4")
    texture, is_kept = make_texture(device, image), other > 0.5
    pairs = gr.zip(texture, make_buffer(device, other))
    assert gr.reduce(pairs, ops.max, transform=lambda a, b: a - b) == (image - other).max()
    mask = make_buffer(device, np.float32(is_kept))
    for source in texture, gr.asarray(image), image:
        assert gr.reduce(source, ops.min, mask=mask) == image[is_kept].min()
    in_region = image[1:4, 2:6][is_kept[1:4, 2:6]]
    assert gr.reduce(texture, ops.min, mask=mask, region=(2, 1, 4, 3)) == in_region.min()


def test_a_function_may_give_a_zip_or_vectors(rng):
    a, b = rng.random((2, 50), "f4")
    assert gr.reduce(lambda: gr.zip(a, b), ops.max, transform=lambda x, y: x - y) == (a - b).max()
    points = rng.random((9, 3), "f4")
    assert_array_equal(gr.reduce(lambda: gr.vectors(points), ops.max), points.max(0))


def test_float64_weights_that_float32_holds(rng):
    values = rng.random(50, "f4")
    weights = rng.integers(1, 9, 50) / 4
    assert_allclose(
        gr.reduce(gr.asarray(values), ops.mean, weights=weights),
        np.average(values, weights=weights),
        1e-6,
    )


@pytest.mark.parametrize("row", [3, 6])
def test_a_mask_is_cut_like_an_array_with_components(rng, row):
    table = rng.random((8, row), "f4")
    points = table.reshape(-1, 3)
    mask, read = np.arange(len(points)) % 3 == 0, slice(2 * row // 3, 6 * row // 3)
    got = gr.reduce(gr.asarray(table), ops.max, components=3, source_offset=2, count=4, mask=mask)
    assert_array_equal(got, points[read][mask[read]].max(0))


def test_weights_broadcast_beside_a_part_of_a_buffer(device):
    buffer = make_buffer(device, np.ones(16, "f4"))
    got = gr.reduce(buffer, ops.sum, components=3, count=12, weights=np.float32([2]))
    assert got.tolist() == [8, 8, 8]


def test_dtype_never_reinterprets_an_array_of_numbers(device):
    values = gr.asarray(np.float32([1, 2, 3, 4]))
    with pytest.raises(gr.ReduceError, match="this array holds float32; to convert"):
        gr.reduce(values, ops.sum, dtype=np.float64)
    assert gr.reduce(values, ops.sum, dtype=np.float32) == 10
    pairs = gr.zip(make_buffer(device, np.int32([1, 0, 2, 0])), values)
    assert gr.reduce(pairs, ops.sum, dtype=np.int32, transform=lambda n, x: n * x) == 7
