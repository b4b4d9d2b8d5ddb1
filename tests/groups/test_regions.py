"""`regions` with every computation, with boxes on the host and on the GPU."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpureduce as gr
from gpureduce import ops
from tests.arrays.support import DIGITS, expected
from tests.back_doors import as_adapter, bindings_of, chunks_of
from tests.groups.oracle import for_each, groups_of, padded, region_slices
from tests.support import (
    counting,
    make_layers,
    make_texture,
    random_values,
    too_long_for_swiftshader,
)


def random_boxes(rng, shape, count, columns=4):
    """Some are empty, some reach past an edge, and one covers everything."""
    lengths = np.array(shape[:-3:-1] if columns == 4 else shape[:1])
    starts = rng.integers(-lengths // 4, lengths + 2, (count, len(lengths)))
    boxes = np.hstack([starts, rng.integers(-1, lengths + 1, starts.shape)])
    boxes[count // 2] = np.repeat([-(2**40), 2**63 - 1], len(lengths))
    boxes[0] = np.repeat([1, 2**63 - 1], len(lengths))
    return boxes


def in_regions(values, boxes, compute):
    return for_each(groups_of(values.shape, regions=boxes), values, compute)


def digits(x, indices):
    powers = np.power(np.uint32(31), np.arange(x.size, dtype="u4"))[::-1]
    return np.add((x * (2 * indices.astype("u4") + 1) * powers).sum(dtype="u4"), 7, dtype="u4")


@pytest.mark.parametrize("adapter", ["CPU", "DISCRETE"])
def test_each_element_comes_once_in_order_and_with_its_index(device, rng, adapter):
    if adapter != "CPU":
        too_long_for_swiftshader(device)
    for shape, columns in (
        ((301, 403), 4),
        ((5, 60, 71), 4),
        ((5, 60, 71), 2),
        ((90_001,), 2),
        ((9, 2, 3, 5), 2),
    ):
        values, boxes = random_values(rng, "u4", shape), random_boxes(rng, shape, 20, columns)
        sources = [values]
        if len(shape) in (2, 3):
            layers = values.reshape(-1, *shape[-2:], 1)
            sources.append(make_layers(device, layers, dimension=f"{len(shape)}d"))
        want = in_regions(values, boxes, digits)
        assert want[10] == expected(DIGITS, values)
        with as_adapter(adapter):
            for source in sources:
                for regions in boxes, gr.asarray(boxes):
                    assert_array_equal(gr.reduce(source, DIGITS, regions=regions), want)


def test_means_keep_their_bound_and_dragging_compiles_nothing(device, rng):
    image = 1000 + rng.random((500, 700), "f4")
    work = gr.ReduceTexture(make_texture(device, image), ops.mean, regions=[(0, 0, 1, 1)])
    work.reduce_sync()
    with counting(device) as made:
        for count in 3, 3, 40:
            work.regions = boxes = random_boxes(rng, image.shape, count)
            want = in_regions(image, boxes, lambda x, _: x.mean(dtype="f8") if x.size else np.nan)
            assert_allclose(work.reduce_sync(), want, 1e-6)
    assert made["compute_pipeline"] == 0


def test_very_many_regions_and_one_of_everything(rng):
    values = rng.integers(0, 1000, 300_000, "u4")
    boxes = np.column_stack(
        [rng.integers(0, values.size - 9, 150_000), rng.integers(0, 9, 150_000)]
    )
    boxes[77] = 0, values.size
    running = np.append(0, values.cumsum(dtype="i8"))
    want = running[boxes.sum(1)] - running[boxes[:, 0]]
    for regions in boxes, gr.asarray(boxes):
        assert_array_equal(gr.reduce(values, ops.sum, regions=regions), want)


def test_boxes_that_a_work_finds(rng):
    values, boxes = rng.integers(0, 1000, 500, "u4"), np.array([(3, 9), (0, 500), (490, 20)], "i4")
    moved = gr.Param(0)
    finder = gr.ReduceBuffer(gr.asarray(boxes), ops.max, axis=(), transform=lambda x: x + moved)
    work = gr.ReduceBuffer(gr.asarray(values), ops.sum, regions=finder)
    for moved.value in 0, 5:
        assert_array_equal(
            work.reduce_sync(), in_regions(values, boxes + moved.value, lambda x, _: x.sum())
        )
    least = gr.Param(-1)
    chosen = gr.Select(gr.asarray(boxes.ravel()), components=2, where=lambda x: x > least)
    work.regions = chosen
    for least.value in -1, 2:
        kept = boxes[(boxes > least.value).all(1)]
        assert_array_equal(work.reduce_sync(), in_regions(values, kept, lambda x, _: x.sum()))


def test_every_computation_with_boxes_on_the_gpu(device, rng):
    image = rng.integers(-50, 50, (130, 170)).astype("f4")
    image[rng.random(image.shape) < 0.1] = np.nan
    boxes = random_boxes(rng, image.shape, 12)
    texture, given = make_texture(device, image), {"regions": gr.asarray(boxes), "skip": "nan"}
    groups = [image[region_slices(box)].ravel() for box in boxes]
    groups = [each[~np.isnan(each)] for each in groups]
    counts = gr.Histogram(texture, 7, **given).reduce_sync().counts
    assert_array_equal(counts, [np.histogram(each, 7)[0] for each in groups])
    medians = gr.Quantiles(texture, 0.5, **given).reduce_sync()
    assert_array_equal(medians, [np.median(each) if each.size else np.nan for each in groups])

    def least(x, indices):
        return padded(indices[np.argsort(x, stable=True)][: (~np.isnan(x)).sum()], 300, -1)

    best = gr.TopK(texture, 300, largest=False, **given).reduce_sync()
    assert_array_equal(best.indices, in_regions(image, boxes, least))
    assert_array_equal(best.values, [padded(np.sort(each), 300, np.nan) for each in groups])


def test_weights_and_components(rng):
    points, weights = rng.random((300, 5), "f4"), rng.integers(0, 4, 300).astype("f4")
    points[250, 1], weights[:10], weights[299] = np.nan, 0, -1
    boxes, q = np.array([(0, 10), (5, 200), (100, 160), (290, 10), (20, 0)]), [0, 0.5, 1]
    given = {"components": 5, "regions": boxes, "weights": weights}
    got = gr.Quantiles(gr.asarray(points), q, method="inverted_cdf", **given).reduce_sync()
    counts = gr.Histogram(gr.asarray(points), 4, (0, 1), **given).reduce_sync().counts
    for number, span in enumerate(map(region_slices, boxes)):
        for component, values in enumerate(points[span].T):
            own, want = weights[span], [np.nan] * 3
            if own.any() and own.min() >= 0 and not np.isnan(values).any():
                want = np.quantile(values, q, weights=own, method="inverted_cdf")
            assert_array_equal(got[:, number, component], want)
            assert_array_equal(
                counts[number, component], np.histogram(values, 4, (0, 1), weights=own)[0]
            )


def test_a_source_in_several_chunks(device, rng):
    values = rng.integers(0, 100, (120, 150), "u4")
    array, textures = (
        gr.asarray(values),
        [[make_texture(device, each)] for each in np.split(values, 3)],
    )
    for columns in 2, 4:
        boxes = random_boxes(rng, values.shape, 6, columns)
        counts = in_regions(values, boxes, lambda x, _: np.histogram(x, 5, (0, 100))[0])
        for regions in boxes, gr.asarray(boxes):
            for source in values, array, textures:
                with chunks_of(1 << 14), bindings_of(device, 1 << 15):
                    got = gr.reduce(source, DIGITS, regions=regions)
                    histogram = gr.Histogram(source, 5, (0, 100), regions=regions).reduce_sync()
                assert_array_equal(got, in_regions(values, boxes, digits))
                assert_array_equal(histogram.counts, counts)


@pytest.mark.parametrize(("length", "boxes"), [(9, []), (0, [(0, 3)])])
def test_no_regions_or_no_elements(length, boxes):
    values, count = np.ones(length, "f4"), len(boxes)
    assert_array_equal(gr.reduce(values, ops.sum, regions=boxes), np.zeros(count))
    counts = gr.Histogram(values, 3, (0, 1), regions=boxes).reduce_sync().counts
    assert_array_equal(counts, np.zeros((count, 3)))
    assert_array_equal(
        gr.TopK(values, 2, regions=boxes).reduce_sync().indices, np.full((count, 2), -1)
    )
    for given in {}, {"weights": values, "method": "inverted_cdf"}:
        medians = gr.Quantiles(values, 0.5, regions=boxes, **given).reduce_sync()
        assert_array_equal(medians, np.full(count, np.nan))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"regions": (0, 0, 2, 2)}, r"regions must have the shape \(n, 4\).*not \(4,\)"),
        ({"regions": [(0, 1, 2)]}, r"regions must have the shape.*not \(1, 3\)"),
        ({"regions": [(0, 1), (0, 1, 2, 3)]}, "regions must have the shape"),
        ({"regions": [(0.5, 2)]}, "regions must hold integers"),
        ({"regions": [(0, 0, 2, 2)]}, r"regions of \(x, y, width, height\) need an image"),
        ({"regions": [(0, 2)], "axis": 0}, "not regions and axis"),
        ({"regions": [(0, 2)], "window": 3}, "not regions and window"),
    ],
)
def test_bad_regions_are_named(given, message):
    with pytest.raises(gr.ReduceError, match=message):
        gr.reduce(np.zeros(9, "f4"), ops.sum, **given)


def test_bad_regions_on_the_gpu_are_named():
    for boxes, message in (
        (np.zeros((2, 3), "i4"), "the shape"),
        (np.zeros((2, 2), "f4"), "integers"),
    ):
        with pytest.raises(gr.ReduceError, match=f"regions must .* {message}"):
            gr.reduce(np.zeros(9, "f4"), ops.sum, regions=gr.asarray(boxes))
