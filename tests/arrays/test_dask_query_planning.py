"""Dask's arrays of expressions, whose keys and graphs differ from those of its other arrays."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
import dask.array as da, numpy as np, gpureduce as gr, gpureduce.dask as gd

values = np.arange(1200, dtype="f4").reshape(40, 30)
x = da.from_array(values, chunks=16)
assert hasattr(x, "expr")
for chunked in x.rechunk(17), x.rechunk(17).T, (x + 1)[::-1] * 2, (x + 1).persist():
    array = chunked.compute()
    assert gr.reduce(chunked, gr.ops.max) == array.max()
    np.testing.assert_equal(gd.reduce(chunked, gr.ops.argmax, 0).compute(), array.argmax(0))
    # Each of these reads the array again after a first pass.
    assert gd.quantiles(chunked, 0.5).compute() == np.median(array)
    np.testing.assert_equal(gd.histogram(chunked, 7).compute().counts, np.histogram(array, 7)[0])
    labels = da.from_array(array > 99, chunks=11)
    places = gd.reduce(chunked, gr.ops.argmax, mask=array < 999, by=labels).compute()
    assert places.tolist() == [np.where(array <= most, array, -1).argmax() for most in (99, 998)]
    assert gd.reduce(chunked, gr.ops.minmax, 1).max[3:5].sum().compute() == array[3:5].max(1).sum()
least = gr.Param(0.0)
lazy = gd.reduce(x, gr.ops.count, where="lambda x: x >= 7", by=gr.bins(x, 2, (least, 1200)))
for least.value in 0.0, 1000.0:
    assert lazy.compute().sum() == 1200 - max(least.value, 7)
"""


def test_arrays_under_query_planning():
    pytest.importorskip("dask.array")
    # Dask reads this setting once, on import.
    planning = os.environ | {"DASK_ARRAY__QUERY_PLANNING": "True"}
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM], env=planning, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
