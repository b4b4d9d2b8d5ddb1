"""A mask, named axes and an index are honoured or refused, in whichever argument they arrive."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpureduce as gr
from gpureduce import ops

MASKED = np.ma.array(np.float32([1, 2, 3, -9999]), mask=[0, 0, 0, 1])


def test_the_masks_of_chunks_and_of_items_count():
    dask_array = pytest.importorskip("dask.array")
    lazy = dask_array.from_array(MASKED, 3, asarray=False)
    for source in lazy, [MASKED, MASKED], [[MASKED[:2]], [MASKED[2:]]]:
        assert gr.reduce(source, ops.mean) == 2
        assert gr.Quantiles(source, 0.5).reduce_sync() == 2
    assert gr.reduce(np.float32([1, 2, 3, 4]), ops.sum, weights=lazy) == 14
    assert gr.reduce(gr.asarray(np.float32([1, 2, 3, 4])), ops.sum, mask=lazy) == 6
    with pytest.raises(gr.ReduceError, match="no mask"):
        gr.asarray(lazy)


def test_a_mask_is_refused_where_nothing_can_be_left_out():
    for mistake in [
        lambda: gr.Histogram(MASKED, MASKED),
        lambda: gr.Quantiles(MASKED, np.ma.array([0.5, 0.1], mask=[0, 1])),
        lambda: gr.reduce(MASKED, ops.sum, segments=MASKED.astype(int)),
        lambda: gr.asarray(MASKED.data).write(MASKED),
        lambda: gr.reduce(MASKED.data, ops.sum, transform=lambda x: x + MASKED[3]),
    ]:
        with pytest.raises(gr.ReduceError, match="mask"):
            mistake()


def test_dimensions_are_matched_by_name(rng):
    xarray = pytest.importorskip("xarray")
    image = xarray.DataArray(rng.integers(0, 99, (4, 4)), dims=("y", "x"), coords={"x": range(4)})
    mask, labels = (xarray.DataArray(rng.integers(0, 2, (4, 4)), dims=("x", "y")) for _ in "ab")
    assert gr.reduce(image, ops.sum, mask=mask) == (image * mask).sum()
    assert_array_equal(
        gr.reduce(image, ops.sum, by=labels), image.groupby(labels.rename("k")).sum()
    )
    rows = xarray.DataArray([1, 0, 2, 0], dims="y")
    product = gr.reduce(gr.zip(image, rows), ops.sum, transform=lambda a, b: a * b)
    assert product == (image * rows).sum()
    for other, message in [(rows.rename(y="z"), "dimension 'z'"), (image[:, ::-1], "along 'x'")]:
        with pytest.raises(gr.ReduceError, match=message):
            gr.reduce(image, ops.sum, mask=other)


def test_an_index_in_another_order_is_refused_and_missing_values_are_left_out():
    pandas = pytest.importorskip("pandas")
    values = pandas.Series([1, 2, None, 4], list("abcd"), "Int64")
    labels = pandas.Series([0, 0, 1, 1], list("dcba"))
    with pytest.raises(gr.ReduceError, match="differs from the source in its index"):
        gr.reduce(values, ops.sum, by=labels)
    got = gr.reduce(values, ops.sum, by=labels.reindex_like(values))
    assert_array_equal(got, values.groupby(labels).sum())


def test_a_series_is_matched_with_the_rows_or_the_columns_of_a_frame(rng):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(rng.integers(0, 99, (3, 3)), columns=list("abc"))
    of_rows, of_columns = pandas.Series([0, 1, 0]), pandas.Series([0, 1, 0], list("abc"))
    assert_array_equal(
        gr.reduce(frame, ops.sum, by=of_rows), frame.sum(axis=1).groupby(of_rows).sum()
    )
    assert_array_equal(
        gr.reduce(frame, ops.sum, by=of_columns), frame.sum().groupby(of_columns).sum()
    )
