"""Nothing that reads a `Select` sees past its count, where earlier runs have left their values."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpureduce as gr
from gpureduce import ops
from gpureduce.ir import global_id


@pytest.fixture
def shrunk():
    """A `Select` that held 0 to 9, and now holds 0, 1 and 2."""
    limit = gr.Param(99)
    select = gr.Select(gr.asarray(np.arange(10, dtype="i4")), where=lambda v: v < limit)
    select.run()
    limit.value = 3
    select.run()
    return select


def test_its_output_on_the_host(shrunk):
    assert_array_equal(shrunk.output.numpy(), [0, 1, 2])
    assert_array_equal(shrunk.output[1::2].numpy(), [1])
    assert shrunk.output[5:].numpy().size == 0
    with pytest.raises(IndexError, match="past the count"):
        shrunk.output[3].numpy()


def test_the_works_that_read_it(shrunk):
    assert_array_equal(gr.PrefixScan(shrunk).reduce_sync(), [0, 1, 3])
    assert_array_equal(gr.reduce(shrunk, ops.sum, segments=3), [0, 1, 2])
    assert_array_equal(gr.Accumulate(shrunk, ops.max).reduce_sync(), [0, 1, 2])
    assert gr.reduce(gr.PrefixScan(shrunk), ops.max) == 3
    assert gr.reduce(shrunk.result, ops.sum) == 3


def test_an_element_past_the_count_serves_as_a_count_of_zero(shrunk):
    values = gr.asarray(np.ones(20, "f4"))
    sums = [gr.reduce(values, ops.sum, count=shrunk.output[k]) for k in (1, 2, 3, 7)]
    assert sums == [1, 2, 0, 0]


def test_a_reshaped_view_has_the_rows_that_hold_any_element(shrunk):
    for shape, sums in [((5, 2), [1, 2]), ((2, 5), [3]), ((1, 10), [3])]:
        assert_array_equal(gr.reduce(shrunk.output.reshape(shape), ops.sum, axis=1), sums)
    pairs = gr.Select(gr.vectors(gr.asarray(np.arange(10, dtype="i4").reshape(5, 2))))
    assert_array_equal(gr.PrefixScan(pairs.output.reshape(-1)[:3]).reduce_sync(), [0, 1, 3])
    assert_array_equal(gr.reduce(pairs.output.reshape(-1)[:4], ops.sum, segments=2), [1, 5])


def test_a_grouping_of_another_axis_keeps_the_count(shrunk):
    rows = shrunk.output[:, None]
    for grouping in {"segments": 1}, {"by": [0]}:
        assert_array_equal(gr.reduce(rows, ops.sum, axis=1, **grouping), [[0], [1], [2]])


ROWS = np.random.default_rng(0).random((9, 4), "f4") + np.arange(9, dtype="f4")[:, None]


def first_rows(rows=ROWS):
    """A `Select` of as many of the rows as the `Param` says."""
    count = gr.Param(len(rows))
    source = gr.zip(gr.vectors(gr.asarray(rows)), gr.position)
    return gr.Select(source, where=lambda p, at: at[0] < count, transform=lambda p, at: p), count


def test_as_segments_or_regions_it_gives_its_count_to_the_result():
    ranges, count = first_rows(np.int32([[0, 2], [2, 4], [3, 1], [7, 2]]))
    values = gr.asarray(ROWS)
    cut = gr.ReduceBuffer(values, ops.max, segments=ranges.output[:, 0])
    boxed = gr.ReduceBuffer(values, ops.max, regions=ranges)
    scanned = gr.PrefixScan(values[:, 0], ops.max, segments=ranges.output[:, 0])
    least = gr.ReduceBuffer(boxed, ops.min)
    for count.value in 4, 3, 0, 1:
        found = ranges.reduce_sync()
        pairs = itertools.pairwise(found[:, 0])
        assert_array_equal(cut.reduce_sync(), [ROWS[a:b].max() for a, b in pairs])
        assert_array_equal(boxed.reduce_sync(), [ROWS[a : a + n].max() for a, n in found])
    assert least.reduce_sync() == ROWS[:2].max()
    assert scanned.result_shape == (9,) and scanned.result.size == 36


@pytest.mark.parametrize("kind", [gr.Sort, gr.Select])
def test_offsets_pass_on_the_count_of_the_segments_that_made_them(kind):
    cuts, count = first_rows(np.int32([[0], [2], [3], [7], [9]]))
    listed = kind(gr.asarray(ROWS[:, 0]), segments=cuts.output.reshape(-1))
    means = gr.ReduceBuffer(listed, ops.mean, segments=listed.offsets)
    for count.value in 5, 3, 0, 1, 4:
        pairs = itertools.pairwise(cuts.reduce_sync().ravel())
        assert_allclose(means.reduce_sync(), [ROWS[a:b, 0].mean() for a, b in pairs], 1e-6)
    listed.segments = [0, 4, 9]
    assert_allclose(means.reduce_sync(), [ROWS[:4, 0].mean(), ROWS[4:, 0].mean()], 1e-6)


def test_offsets_of_a_cut_first_axis_pass_on_the_count():
    cuts, count = first_rows(np.int32([[0], [2], [3], [7]]))
    count.value = 3
    listed = gr.Select(gr.asarray(ROWS), segments=cuts.output.reshape(-1), axis=0)
    got = gr.reduce(listed, ops.max, segments=listed.offsets)
    assert_array_equal(got, [*ROWS[:2].max(0), *ROWS[2]])


def test_tiles_pass_the_count_on():
    rows, count = first_rows()
    tiles = gr.ReduceBuffer(rows, ops.max, tile_size=(2, 2))
    medians = gr.Quantiles(rows, 0.5, method="lower", tile_size=(4, 2))
    least = gr.ReduceBuffer(tiles, ops.min)
    for count.value in 9, 0, 4, 3:
        strips = [ROWS[: count.value][k : k + 2] for k in range(0, count.value, 2)]
        want = [[strip[:, :2].max(), strip[:, 2:].max()] for strip in strips]
        assert tiles.reduce_sync().tolist() == want
        assert medians.reduce_sync().tolist() == [
            [np.quantile(strip, 0.5, method="lower")] for strip in strips
        ]
    assert least.reduce_sync() == np.min(want)


@pytest.mark.parametrize("window", [None, 2])
def test_an_accumulate_has_the_greatest_count_of_its_runs(window):
    rows, count = first_rows()
    peaks, seen = gr.Accumulate(rows, ops.max, window=window), []
    least = gr.ReduceBuffer(peaks, ops.min, axis=0)
    for count.value in 2, 5, 3, 1, 4:
        seen = [*seen, count.value][-(window or 9) :]
        assert_array_equal(least.reduce_sync(), ROWS[: max(seen)].min(0))
        assert_array_equal(peaks.read_sync(), ROWS[: max(seen)])
    peaks.source, kept = gr.asarray(-ROWS), 4 if window else 5
    assert_array_equal(peaks.reduce_sync(), [*ROWS[:kept], *-ROWS[kept:]])

    peaks.reset()
    peaks.run()
    peaks.source = rows
    with pytest.raises(gr.ReduceError, match="call its reset"):
        least.run()
    peaks.reset()
    assert_array_equal(peaks.reduce_sync(), ROWS[:4])


def test_no_work_reads_a_result_that_cannot_have_the_count(shrunk):
    rows, count = first_rows()
    count.value = 3
    quartiles = gr.Quantiles(rows, [0.25, 0.75], axis=1)
    assert_allclose(quartiles.reduce_sync()[:, :3], np.quantile(ROWS[:3], [0.25, 0.75], 1), 1e-6)
    for work, remedy in (
        (quartiles, "a Quantiles for each q"),
        (gr.Pyramid(rows, ops.max), "tile_size"),
        (gr.ReduceBuffer(gr.asarray(ROWS), ops.max, segments=shrunk, axis=1), "transpose"),
    ):
        with pytest.raises(gr.ReduceError, match=f"empty groups past the count.*{remedy}"):
            gr.reduce(work, ops.min)
    with pytest.raises(gr.ReduceError, match="empty groups past the count"):
        gr.Map(np.int32([0]), lambda k: quartiles[k, k]).run()
    with pytest.raises(gr.ReduceError, match="empty groups past the count"):
        gr.Histogram(gr.asarray(ROWS), 4, quartiles.output[:, 0]).run()
    sizes = gr.ReduceBuffer(gr.asarray(ROWS), ops.count, segments=shrunk, axis=1)
    with pytest.raises(gr.ReduceError, match="empty groups past the count"):
        gr.reduce(gr.asarray(ROWS), ops.max, count=sizes.output[0, 1])


def test_a_kernel_finds_zeros_past_the_count(shrunk):
    def copy(out, given):
        out[global_id.x] = given[global_id.x]

    out = np.ones(10, "i4")
    gr.kernel(copy)(out, shrunk)
    assert_array_equal(out, [0, 1, 2] + [0] * 7)


def test_a_function_s_index_is_clamped_to_the_count():
    limit = gr.Param(99)
    s = gr.Select(gr.asarray(np.arange(1, 11, dtype="i4")), where=lambda v: v <= limit)
    odd, places = s.output[1::2], gr.asarray(np.int32([0, 1, 9, -1, -9]))

    def total(v):
        found = 0
        for number in s:
            found += number
        return found, sum(s), len(s), len(odd)

    indexed = gr.ReduceBuffer(
        places, ops.max, axis=(), transform=lambda k: (s[k], odd[k], s[0], s[7])
    )
    summed = gr.ReduceBuffer(places, ops.max, transform=total)
    assert_array_equal(indexed.reduce_sync()[2], [10, 10, 1, 8])
    limit.value = 3
    assert_array_equal(indexed.reduce_sync().T, [[1, 2, 3, 3, 1], [2] * 5, [1] * 5, [3] * 5])
    assert_array_equal(summed.reduce_sync(), [6, 6, 3, 1])
    limit.value = 0
    assert not indexed.reduce_sync().any()
    assert not summed.reduce_sync().any()


def test_a_plan_prints_only_what_is_filled(shrunk):
    plan = gr.Plan(shrunk.device)
    plan.run(order := gr.Sort(shrunk, descending=True))
    plan.display("order", order.output[1:])
    plan.emit("%d", order.output[0])
    assert plan.execute_sync().output.split() == ["order", "=", "1", "0", "2"]


def test_a_large_result_comes_back_only_as_far_as_it_is_filled(rng):
    values, least = rng.random(400_000, "f4"), gr.Param(0.0)
    select, seen = gr.Select(gr.asarray(values), where=lambda v: v >= least), []
    levels = 0.0, 0.999, 1.0, 0.5
    with select.stream(max_in_flight=9) as stream:
        stream.values.subscribe(seen.append)
        for least.value in levels:
            stream.tick()
    for got, level in zip(seen, levels, strict=True):
        assert_array_equal(got, values[values >= np.float32(level)])
    assert_array_equal(select.output.numpy(), seen[-1])


def test_its_offsets_serve_as_segments(rng):
    values, cells = rng.integers(0, 99, 500, "i4"), rng.integers(0, 7, 500)
    grid = gr.Select(gr.asarray(values), by=cells, where=lambda v: v > 50)
    got = gr.reduce(grid, ops.sum, segments=grid.offsets)
    assert_array_equal(got, np.bincount(cells, values * (values > 50)))


def test_a_zip_of_selections_is_as_long_as_the_shortest():
    values, least = gr.asarray(np.float32([5, 1, 7, 2, 10, 3])), gr.Param(4.0)
    large = gr.Select(values, where=lambda x: x > least)
    gaps = gr.Map(gr.zip(large.output[:-1], large.output[1:]), lambda a, b: b - a)
    assert gaps.reduce_sync().tolist() == [2, 3]
    assert gr.reduce(gaps, ops.min) == 2
    sums = gr.Map(gr.zip(large, gr.Select(values, where=lambda x: x < 3)), lambda a, b: a + b)
    for least.value, want in (4, [6, 9]), (7, [11]), (99, []), (0, [6, 3]):
        assert sums.reduce_sync().tolist() == want


def test_no_result_keeps_the_room_of_a_selection_on_a_later_axis():
    points = np.float32([[1, 2], [-3, 4], [5, 6]])
    kept = gr.Select(gr.vectors(gr.asarray(points)), where=lambda p: p[0] > 0).output
    columns = kept.transpose()
    assert gr.reduce(columns, ops.min, axis=1).tolist() == [1, 2]
    pairs = gr.zip(kept[:, None, 0], kept[None, :, 1])
    assert gr.reduce(pairs, ops.min, axis=1, transform=lambda a, b: a + b).tolist() == [3, 7]
    for work in (
        gr.Map(columns),
        gr.Map(pairs, lambda a, b: a + b),
        gr.PrefixScan(columns),
        gr.ReduceBuffer(columns, ops.sum, axis=0),
        gr.ReduceBuffer(columns, ops.sum, window=3),
        gr.ReduceBuffer(columns, ops.sum, tile_size=(1, 1)),
        gr.ReduceBuffer(columns, ops.sum, segments=2, axis=1),
        gr.Accumulate(columns, ops.sum),
    ):
        with pytest.raises(gr.ReduceError, match="axis 1 of this view runs past the count"):
            work.reduce_sync()
    with pytest.raises(gr.ReduceError, match="axis 1 of this view runs past the count"):
        gr.Sort(columns, axis=1).reduce_sync()
    with pytest.raises(gr.ReduceError, match="vectors runs along a Select"):
        gr.reduce(gr.vectors(columns), ops.sum)


def test_a_result_that_must_be_full_is_a_plain_array():
    values, table = gr.asarray(np.float32([3, 1, 2])), np.float32([[1, 1, 1], [0, 2, 4]])
    ordered, top = gr.Sort(values), gr.TopK(values, 2).output["values"]
    weighted = gr.ReduceBuffer(gr.asarray(table), ops.sum, axis=0, weights=ordered)
    assert weighted.reduce_sync().tolist() == [1, 6, 15]
    gaps = gr.Map(gr.zip(values[:, None], top), lambda a, b: b - a)
    assert gaps.reduce_sync().tolist() == [[0, -1], [2, 1], [1, 0]]

    # It has a count again for as long as it may leave something out.
    doubled = gr.Map(ordered, lambda x: 2 * x)
    for where, want in 2 * [(None, [2, 4, 6]), (lambda x: x > 1, [4, 6])]:
        ordered.where = where
        assert doubled.reduce_sync().tolist() == want


@pytest.mark.parametrize("dtype", ["u1", "f4", "f8"])
def test_the_count_passes_through_a_reshaped_selection(dtype):
    values = gr.asarray(np.array([9, 1, 0, 2, 3, 0, 4, 0, 0], dtype))
    pairs = gr.Select(values, where=lambda x: x > 0).output[1:].reshape(-1, 2)
    assert gr.reduce(pairs, ops.sum, axis=1).tolist() == [3, 7]
    assert gr.reduce(pairs, ops.min, axis=0).tolist() == [1, 2]
    with pytest.raises(gr.ReduceError, match="reshape the result instead"):
        gr.Map(pairs).reduce_sync()
    rows = gr.Select(gr.vectors(values[1:].reshape(2, 4)), where=lambda p: p[0] == 1).output
    assert gr.Map(rows.reshape(-1, 2)).reduce_sync().tolist() == [[1, 0], [2, 3]]
