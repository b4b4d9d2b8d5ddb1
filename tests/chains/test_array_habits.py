"""What NumPy's users do with a `gr.Array`, or with a work in its place."""

import operator
from unittest import mock

import numpy as np
import pytest

import gpureduce as gr
from gpureduce import ops
from gpureduce.ir import global_id
from tests.arrays.support import DIGITS, assert_same, expected
from tests.back_doors import bindings_of
from tests.support import LONG, counting, dispatches_of, make_buffer, random_values

VALUES = np.float32([3, 0, 4])


@pytest.fixture(params=["array", "output", "work"])
def on_gpu(request):
    array = gr.asarray(VALUES)
    work = gr.ReduceBuffer(array[:, None], ops.max, axis=1)
    return {"array": array, "output": work.output, "work": work}[request.param]


def test_numpy_s_functions_see_the_values(on_gpu):
    assert_same(np.asarray(on_gpu), VALUES)
    assert_same(np.array(on_gpu, np.int64), VALUES.astype(np.int64))
    assert (np.sum(on_gpu), np.max(on_gpu), np.count_nonzero(on_gpu)) == (7, 4, 2)
    assert np.array_equal(on_gpu, VALUES)


@pytest.mark.parametrize("name", ["eq", "ne", "lt", "le", "gt", "ge"])
def test_a_comparison_is_refused(on_gpu, name):
    compare = getattr(operator, name)
    others = 0, 0.5, True, np.float32(0), [3, 0, 4], VALUES, gr.asarray(VALUES)
    for pair in [*((on_gpu, other) for other in others), (0, on_gpu)]:
        with pytest.raises(TypeError, match=r"cannot be compared.*np\.asarray"):
            compare(*pair)


def test_a_test_for_nans_or_for_a_member_is_refused():
    array = gr.asarray(VALUES)
    for test in lambda: array != array, lambda: 0 in array:
        with pytest.raises(TypeError, match="cannot be compared"):
            test()


def test_arrays_and_works_can_still_be_keys():
    array = gr.asarray(VALUES)
    works = [gr.ReduceBuffer(array, ops.max) for _ in range(2)]
    names = {array[-1]: "last", array[-2]: "middle", works[0]: "work", works[0].output: "output"}
    assert [names[array[-2]], names[works[0]], names[works[0].output]] == [*names.values()][1:]
    assert works.index(works[1]) == 1
    assert array not in (None, "text")


def test_a_loop_gives_the_rows():
    table = np.arange(6, dtype="f4").reshape(3, 2)
    assert [row.numpy().tolist() for row in gr.asarray(table).T] == table.T.tolist()


def test_no_argument_is_copied_to_the_host_unasked(on_gpu):
    array = gr.asarray(VALUES)
    with mock.patch.object(gr.Array, "numpy", side_effect=AssertionError):
        assert gr.reduce(on_gpu, ops.sum) == 7
        assert gr.reduce(VALUES, ops.count, mask=on_gpu) == 2
        for mistake in (
            lambda: gr.reduce([on_gpu, on_gpu], ops.sum),
            lambda: gr.asarray([[1, 2, 3], on_gpu]),
            lambda: gr.reduce(array, ops.sum, weights=[on_gpu]),
            lambda: gr.reduce(array, ops.sum, segments=[0, on_gpu]),
            lambda: gr.Histogram(array, on_gpu),
            lambda: gr.Histogram(array, 4, (0, on_gpu)),
            lambda: gr.Quantiles(array, on_gpu),
            lambda: gr.PrefixScan(array, initial=on_gpu),
        ):
            with pytest.raises(gr.ReduceError):
                mistake()


def test_an_equal_view_rebuilds_nothing_and_another_is_noticed(device):
    array, limits = gr.asarray(VALUES), gr.asarray(np.float32([1, 3]))

    def above(limit):
        return lambda x: x > limit

    count = gr.ReduceBuffer(array[..., ::2], ops.count, where=above(limits[0]))
    assert count.reduce_sync() == 2
    count.source, count.where = array[..., ::2], above(limits[0])
    with counting(device) as made:
        assert count.reduce_sync() == 2
    assert not made["bind_group"]
    count.where = above(limits[1])
    assert count.reduce_sync() == 1
    count.source = array[1::2]
    assert count.reduce_sync() == 0


def random_views(rng, values, array, count):
    """Pairs of a view on the host and the same view on the GPU."""
    for _ in range(count):
        starts, steps = rng.integers(0, 3, values.ndim), rng.integers(1, 4, values.ndim)
        index = [slice(start, None, step) for start, step in zip(starts, steps, strict=True)]
        index.insert(rng.integers(values.ndim + 1), None)
        order = rng.permutation(values.ndim + 1)
        yield tuple(each[tuple(index)].transpose(order) for each in (values, array))


@pytest.mark.parametrize("dtype", ["u4", "u1", "i2", "f8"] if LONG else ["u4", "u1"])
def test_views_are_sources_of_every_class(rng, dtype):
    values = rng.integers(0, 250, (9, 14, 24)).astype(dtype)
    for want, view in random_views(rng, values, gr.asarray(values), 200 if LONG else 12):
        axis = int(rng.integers(want.ndim))
        assert_same(view.numpy(), want)
        for got, reference in [
            (gr.reduce(view, ops.argmax), want.argmax()),
            (gr.reduce(view, ops.max, axis), want.max(axis)),
            (gr.reduce(view, ops.max, segments=1), [want.max()]),
            (gr.Accumulate(view, ops.max).reduce_sync(), want),
            (
                gr.PrefixScan(view, ops.max, axis=axis).reduce_sync(),
                np.maximum.accumulate(want, axis),
            ),
            (gr.Histogram(view, 5, (0, 250)).reduce_sync()[0], np.histogram(want, 5, (0, 250))[0]),
            (gr.Quantiles(view, 0.5).reduce_sync(), np.median(want)),
            (gr.Select(view, where="x > 99").reduce_sync(), want[want > 99]),
            (gr.TopK(view, 3).reduce_sync()[0], np.sort(want, None)[:-4:-1]),
        ]:
            np.testing.assert_array_equal(got, reference)


def test_views_are_masks_weights_labels_and_offsets(rng):
    table = rng.integers(0, 3, (8, 6, 10), np.uint32)
    for want, view in random_views(rng, table, gr.asarray(table), 8):
        values = rng.integers(0, 99, want.shape).astype("f4")
        array = gr.asarray(values)
        assert gr.reduce(array, ops.sum, mask=view) == values[want != 0].sum()
        assert gr.reduce(array, ops.sum, weights=view) == (values * want).sum()
        sums = gr.reduce(array, ops.sum, by=view, groups=3)
        assert sums.tolist() == np.bincount(want.ravel(), values.ravel(), 3).tolist()
    offsets = gr.asarray(np.arange(7, dtype="u4"))[::3]
    assert gr.reduce(gr.asarray(np.ones(6, "f4")), ops.sum, segments=offsets).tolist() == [3, 3]


def test_a_transposed_view_takes_one_binding_if_it_fits_and_several_if_not(device, rng):
    values = random_values(rng, "u4", (50, 70))
    array = gr.asarray(values)
    for size, fits in (16384, True), (8192, False):
        with bindings_of(device, size):
            work = gr.ReduceBuffer(array.T, DIGITS)
            assert work.reduce_sync() == expected(DIGITS, values.T)
            assert (len(dispatches_of(work)) <= 2) == fits
            assert_same(gr.reduce(array.T, DIGITS, 1), expected(DIGITS, values.T, 1))


def test_a_transposed_view_without_gaps_is_written_without_a_read(device):
    array = gr.Array(make_buffer(device, np.zeros(6, "u4"), "STORAGE|COPY_DST"), "u4", (2, 3))
    values = np.arange(6, dtype="u4").reshape(3, 2)
    array.T.write(values)
    assert gr.reduce(array, DIGITS) == expected(DIGITS, values.T)


@gr.kernel
def add_place(target, source):
    target[global_id.x] = source[global_id.x] + global_id.x


def test_kernels_and_plans_take_a_transposed_view_in_its_own_order():
    values = np.arange(6, dtype="u4").reshape(2, 3) * 10
    source, target = gr.asarray(values), gr.asarray(np.zeros((3, 2), "u4"))
    add_place(target.T, source)
    assert_same(target.numpy().T, values + values // 10)
    plan = gr.Plan()
    plan.copy(source.T, target)
    assert plan.execute_sync().error is None
    assert_same(target.numpy(), values.T)


def test_a_function_reads_a_field_that_is_named_like_a_member_of_an_array():
    point = gr.asarray(np.array([(2, 3)], [("size", "f4"), ("T", "f4")]))[0]
    assert gr.reduce(VALUES, ops.sum, transform=lambda x: x * point.size + point.T) == 23
