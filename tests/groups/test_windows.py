"""`window` with operators and `Quantiles`, against SciPy's filters and NumPy's slices."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import gpureduce as gr
from gpureduce import ops
from tests.arrays.support import DIGITS
from tests.back_doors import as_adapter, bindings_of
from tests.groups.oracle import for_each, groups_of, only
from tests.support import counting, make_layers, make_texture, not_on_opengl, random_values


def digits_in_windows(values, window, axis=None, trailing=False):
    """What `DIGITS` gives, one axis at a time, which is quick enough for long windows."""
    axes = range(values.ndim) if axis is None else [k % values.ndim for k in np.atleast_1d(axis)]
    lengths = [n if k in axes else 1 for k, n in enumerate(values.shape)]
    indices = np.arange(np.prod(lengths), dtype="u4").reshape(lengths)
    total, scale = values * (2 * indices + 1), np.full(values.shape, 31, "u4")
    for number, size in sorted(zip(axes, np.broadcast_to(window, len(axes)), strict=True))[::-1]:
        total, scale = (np.moveaxis(each, number, 0) for each in (total, scale))
        length, lead = len(total), size - 1 if trailing else size // 2
        folded, scaled = np.zeros_like(total), np.ones_like(scale)
        for shift in range(max(-lead, 1 - length), min(size - lead, length)):
            own = slice(max(-shift, 0), length - max(shift, 0))
            other = slice(own.start + shift, own.stop + shift)
            folded[own] = folded[own] * scale[other] + total[other]
            scaled[own] *= scale[other]
        total, scale = (np.moveaxis(each, 0, number) for each in (folded, scaled))
    return total + np.uint32(7)


def sums_in_windows(values, window):
    total = values.astype(np.float64)
    for axis, size in enumerate(np.broadcast_to(window, values.ndim)):
        total = ndimage.correlate1d(total, np.ones(size), axis, mode="constant")
    return total


def by_slices(values, compute, selected=None, **window):
    groups = groups_of(values.shape, **window)
    with np.errstate(all="ignore"):
        return for_each(groups if selected is None else only(groups, selected), values, compute)


WINDOWS = [
    *[
        ((3000,), {"window": size})
        for size in (1, 2, 7, 8, 9, 14, 15, 16, 100, 895, 897, 2999, 9999)
    ],
    ((200_000,), {"window": 700, "trailing": True}),
    ((1,), {"window": 5}),
    ((70, 90), {"window": 3}),
    ((70, 90), {"window": (15, 8), "trailing": True}),
    ((70, 90), {"window": (60, 33)}),
    ((70, 90), {"window": (4, 500), "axis": (1, 0)}),
    ((3, 2500), {"window": (2, 1200)}),
    ((2500, 3), {"window": (1200, 2)}),
    ((1100, 130), {"window": 1000, "axis": -2}),
    ((9, 10, 11), {"window": (3, 4, 5)}),
    ((9, 10, 11), {"window": (9, 1, 2)}),
    ((9, 10, 11), {"window": 4, "axis": 0}),
    ((9, 10, 11), {"window": (2, 3), "axis": (0, 1)}),
    ((9, 10, 11), {"window": 3, "axis": ()}),
    ((1500, 2, 3), {"window": 1000, "axis": 0}),
    ((3, 4, 5, 6, 2), {"window": (2, 3, 1, 4, 2)}),
]


@pytest.mark.parametrize("adapter", ["CPU", "DISCRETE"])
def test_each_element_comes_once_in_order_and_with_its_index(device, rng, adapter):
    for shape, given in WINDOWS:
        values = random_values(rng, "u4", shape)
        sources = [values]
        if len(shape) in (2, 3) and max(shape[:-2], default=0) < 1000:
            layers = values.reshape(-1, *shape[-2:], 1)
            sources.append(make_layers(device, layers, dimension=f"{len(shape)}d"))
        want = digits_in_windows(values, **given)
        for source in sources:
            with as_adapter(adapter):
                assert_array_equal(gr.reduce(source, DIGITS, **given), want, f"{shape} {given}")


def test_a_window_whose_middles_are_long_too(rng):
    values = rng.integers(0, 100, 1_000_000, "u4")
    running = np.cumsum(values, dtype="u8")
    running[800_000:] -= running[:200_000].copy()
    assert_array_equal(gr.reduce(values, ops.sum, window=800_000, trailing=True), running)


@pytest.mark.parametrize("size", [2, 3, (4, 7), 15, (41, 30)])
def test_it_is_placed_as_scipy_places_it(device, rng, size):
    image = random_values(rng, "f4", (90, 120))
    texture = make_texture(device, image)
    want = ndimage.maximum_filter(image, size, mode="nearest")
    assert_array_equal(gr.reduce(texture, ops.max, window=size), want, strict=True)
    counts = ndimage.uniform_filter(np.ones(image.shape), size, mode="constant")
    want = ndimage.uniform_filter(image.astype("f8"), size, mode="constant") / counts
    assert_allclose(gr.reduce(texture, ops.mean, window=size), want, atol=1e-4)


@pytest.mark.parametrize(
    ("shape", "size"), [((50_000,), 7), ((50_000,), 5000), ((300, 400), 101), ((1200, 9), (999, 3))]
)
def test_sums_and_means_keep_their_bound(rng, shape, size):
    for values in 1000 + rng.random(shape, "f4"), np.full(shape, 0.1, "f4"):
        want, counts = sums_in_windows(values, size), sums_in_windows(np.ones(shape), size)
        assert_allclose(gr.reduce(values, ops.sum, window=size), want, 1e-6)
        assert_allclose(gr.reduce(values, ops.mean, window=size), want / counts, 1e-6)


@pytest.mark.parametrize("size", [5, 40, 1000])
def test_an_element_that_has_left_leaves_no_trace(size):
    signal = np.full(9000, 0.3, "f4")
    signal[[100, 101, 2000, 4000, 6000]] = 3e38, 3e38, np.inf, np.nan, -1e30
    given = {"window": size, "trailing": True}
    want = by_slices(signal.astype("f8"), lambda x, _: x.mean(), **given)
    assert_allclose(gr.reduce(signal, ops.mean, **given), want, 1e-6)
    is_constant = by_slices(signal, lambda x, _: (x == signal[0]).all(), **given)
    assert not gr.reduce(signal, ops.var, **given)[is_constant].any()


@pytest.mark.parametrize(
    ("shape", "size"), [((30_000,), 6), ((30_000,), 5000), ((400, 300), 101), ((2500, 5), (999, 3))]
)
def test_means_that_overflow_leave_tiny_neighbours_whole(rng, shape, size):
    values = (1 + rng.random(shape, "f4")) * np.float32(1e-36)
    middle = len(values) // 2
    values[middle : middle + 4] = 3e38
    is_huge = values > 1
    sums = sums_in_windows(np.where(is_huge, 0, values), size)
    sums += sums_in_windows(is_huge * 1.0, size) * float(values.max())
    want = sums / sums_in_windows(np.ones(shape), size)
    assert_allclose(gr.reduce(values, ops.mean, window=size), want, 1e-6)


def test_a_mean_of_huge_elements_on_several_axes_does_not_overflow():
    assert_allclose(
        gr.reduce(np.full((9, 70, 80), 3e38, "f4"), ops.mean, window=(3, 50, 60)), 3e38, 1e-6
    )


def test_mask_skip_and_weights(rng):
    image, weights = rng.random((2, 20, 30), "f4")
    image[rng.random(image.shape) < 0.2] = np.nan
    mask = rng.random(image.shape) < 0.7
    mask[5:12, 5:15] = False
    kept = weights * (mask & ~np.isnan(image))
    with np.errstate(invalid="ignore"):
        want = sums_in_windows(np.nan_to_num(image) * kept, (3, 5)) / sums_in_windows(kept, (3, 5))
    got = gr.reduce(image, ops.mean, window=(3, 5), mask=mask, skip="nan", weights=weights)
    assert np.isnan(want).any()
    assert_allclose(got, want, 2e-6)
    got = gr.reduce(image, ops.mean, window=(3, 5), skip="nan")
    assert_allclose(got, by_slices(image, lambda x, _: np.nanmean(x), window=(3, 5)), 2e-6)


def test_channels_of_a_list_of_textures_into_a_texture(device, rng):
    not_on_opengl(device, "it cannot fill a volume")
    frames = rng.integers(0, 256, (3, 20, 30, 4), "u1")
    textures = [make_texture(device, each, "rgba8unorm") for each in frames]
    given = {"source_component": "rgba", "out": "rgba32float"}
    for source, values, window in (textures, frames, (2, 3, 5)), (textures[0], frames[0], (3, 5)):
        counts = sums_in_windows(np.ones(values.shape), (*window, 1))
        work = gr.ReduceTexture(source, ops.mean, window=window, **given)
        got = work.reduce_sync()
        assert_allclose(got, sums_in_windows(values / 255, (*window, 1)) / counts, 2e-6)
        assert work.texture.size == (30, 20, len(values) if values.ndim == 4 else 1)
        stored = gr.reduce(work.texture, ops.max, axis=(), source_component="rgba")
        assert_array_equal(stored, got)


def test_components_of_a_strided_array_with_exact_means(rng):
    points = rng.integers(2**30, 2**31, (400, 6), "i4")
    work = gr.ReduceBuffer(gr.asarray(points)[::2], ops.mean, components=6, window=9)
    want = by_slices(points[::2], lambda x, _: x.mean(), window=9, axis=0)
    assert_array_equal(work.reduce_sync(), want, strict=True)


def test_a_window_over_a_selection_ends_with_it(rng):
    values = random_values(rng, "f4", 500)
    chosen = gr.Select(values, where=lambda x: x < 0)
    got = gr.ReduceBuffer(chosen, ops.max, window=5).reduce_sync()
    assert_array_equal(got, ndimage.maximum_filter(values[values < 0], 5, mode="nearest"))


def test_a_source_larger_than_a_binding(device, rng):
    for shape, window in ((30_000,), 1001), ((150, 200), (9, 31)), ((3, 9000), (1, 40)):
        values = random_values(rng, "u4", shape)
        array = gr.asarray(values)
        with bindings_of(device, 1 << 15):
            for source in values, array:
                got = gr.reduce(source, DIGITS, window=window)
                assert_array_equal(got, digits_in_windows(values, window))
            got = gr.reduce(values.astype("f4"), ops.mean, window=window)
        counts = sums_in_windows(np.ones(shape), window)
        assert_allclose(got, sums_in_windows(values, window) / counts, 1e-6)
    with bindings_of(device, 1 << 15), pytest.raises(gr.ReduceError, match="than one binding"):
        gr.reduce(values, DIGITS, window=(3, 8000))


def test_no_elements_and_no_axes():
    for values in np.zeros((0, 4), "f4"), np.zeros((4, 0), "f4"), np.float32(3):
        assert_array_equal(gr.reduce(values, ops.max, window=3), values, strict=True)
        assert_array_equal(gr.Quantiles(values, 0.5, window=3).reduce_sync(), values, strict=True)


@pytest.mark.parametrize("size", [3, (1, 4), (3, 4), 5, 7, (9, 11)])
def test_median_and_rank_filters(device, rng, size):
    image = random_values(rng, "f4", (24, 31))
    image[3, 4], image[15, 20] = np.inf, -np.inf
    texture = make_texture(device, image)
    got = gr.Quantiles(texture, [0.5, 0, 1], window=size, method="higher").reduce_sync()
    assert_array_equal(got[0, 5:-5, 5:-5], ndimage.median_filter(image, size)[5:-5, 5:-5])
    assert_array_equal(got[1], ndimage.minimum_filter(image, size, mode="nearest"))
    assert_array_equal(got[2], ndimage.maximum_filter(image, size, mode="nearest"))


@pytest.mark.parametrize("dtype", ["u1", "i4", "f4", "f8"])
def test_quantiles_of_what_is_selected(plain_device, rng, dtype):
    values, q = random_values(rng, dtype, (13, 17)), [0.5, 0.37, 1]
    is_float = values.dtype.kind == "f"
    values[2:4, 2:4] = -np.nan if is_float else np.iinfo(dtype).max
    values[6:9] = 7
    mask = rng.random(values.shape) < 0.8
    mask[9:, :5] = False
    work = gr.Quantiles(values, q, mask=mask, device=plain_device)
    for work.window in 3, (8, 7):

        def compute(x, _):
            return np.quantile(x.astype("f8"), q) if x.size else [np.nan] * 3

        want = np.moveaxis(by_slices(values, compute, mask, window=work.window), -1, 0)
        assert_allclose(work.reduce_sync(), want, 1e-7 if dtype == "f4" else 1e-14)


def test_the_largest_window_of_quantiles(rng):
    values = random_values(rng, "i8", (33, 33))
    got = gr.Quantiles(values, 0.5, window=64, method="lower").reduce_sync()
    assert_array_equal(
        got, by_slices(values, lambda x, _: np.sort(x)[(x.size - 1) // 2], window=64)
    )


def test_a_weighted_median_of_each_channel(device, rng):
    image, weights = rng.random((9, 12, 4), "f4"), rng.integers(0, 4, (9, 12)).astype("f4")
    weights[:3, :3], weights[8, 11] = 0, -1
    given = {"source_component": "rgb", "weights": weights, "method": "inverted_cdf"}
    got = gr.Quantiles(make_texture(device, image), [0, 0.5], window=3, **given).reduce_sync()
    for channel in range(3):

        def compute(x, indices):
            own = weights.ravel()[indices]
            is_valid = own.any() and own.min() >= 0
            return (
                np.quantile(x, [0, 0.5], weights=own, method="inverted_cdf")
                if is_valid
                else [np.nan] * 2
            )

        want = by_slices(image[..., channel], compute, window=3)
        assert_array_equal(got[..., channel], np.moveaxis(want, -1, 0))


def test_another_size_compiles_nothing(device, rng):
    image = rng.random((40, 1200), "f4")
    texture = make_texture(device, image)
    peaks = gr.ReduceTexture(texture, ops.max, window=3, pipeline_cache=gr.PipelineCache())
    median = gr.Quantiles(
        texture, 0.5, window=5, method="higher", pipeline_cache=gr.PipelineCache()
    )
    peaks.reduce_sync(), median.reduce_sync()
    with counting(device) as made:
        for peaks.window in 4, 33, (3, 1000):
            want = ndimage.maximum_filter(image, peaks.window, mode="nearest")
            assert_array_equal(peaks.reduce_sync(), want)
        for median.window in 7, 8, 6:
            want = ndimage.median_filter(image, median.window)
            assert_array_equal(median.reduce_sync()[4:-4, 4:-4], want[4:-4, 4:-4])
    assert made["compute_pipeline"] == 0


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"window": 0}, "window must be at least 1, not 0"),
        ({"window": (3, -1)}, "each size in window must be at least 1"),
        ({"window": 2.5}, "window must be an integer"),
        ({"window": (3, 3, 3)}, r"window=\(3, 3, 3\) must have a size for each axis of the source"),
        ({"window": (3, 3), "axis": 0}, "a size for each axis in axis=0"),
        ({"window": 3, "axis": 2}, "axis 2 is out of range"),
        ({"window": 3, "keepdims": True}, "no meaning for window"),
        ({"window": 3, "tile_size": (2, 2)}, "not tile_size and window"),
        ({"trailing": True}, "trailing places a window"),
        ({"window": 65}, "4,225 elements, but Quantiles take at most 4,096"),
    ],
)
def test_a_bad_window_is_named(given, message):
    with pytest.raises(gr.ReduceError, match=message):
        gr.Quantiles(np.zeros((70, 70), "f4"), 0.5, **given).reduce_sync()


@pytest.mark.slow
def test_an_operator_with_a_large_accumulator(rng):
    count_ones = gr.BinOp.from_wesl("""
        alias Acc = array<u32, 32>;
        fn identity() -> Acc { return Acc(); }
        fn lift(x: u32, index: u32) -> Acc { var a = Acc(); a[x] = 1u; return a; }
        fn combine(a: Acc, b: Acc) -> Acc {
            var sum = a;
            for (var k = 0u; k < 3u; k++) { sum[k] += b[k]; }
            return sum;
        }
        fn finish(a: Acc) -> u32 { return a[1]; }
    """)
    values = rng.integers(0, 3, (150, 9), "u4")
    got = gr.reduce(values, count_ones, window=(101, 3))
    assert_array_equal(got, sums_in_windows(values == 1, (101, 3)))
