"""Dask arrays, on a cluster of two spawned processes and on Dask's own threads."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

import gpureduce as gr
from gpureduce import ops
from tests.arrays.support import DIGITS, WEIGHTED, assert_each_line, assert_same, expected
from tests.support import LONG, assert_reduced, random_values

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

from gpureduce.dask import reduce  # noqa: E402


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, processes=True, **options) as started,
        distributed.Client(started, set_as_default=False) as client,
    ):
        yield client


def test_every_built_in_on_two_processes(cluster, rng):
    array = random_values(rng, "f4", (60, 70))
    array[40, 3] = array[7, 66] = array.max() + 1
    chunked = da.from_array(array, chunks=(25, 20))
    # Each worker compiles for itself, and `stats` has the accumulator of `var` and `std`.
    left_out = {"fuse", "stats"} if LONG else {"fuse", "stats", "var", "std"}
    for names in ["stats"], sorted(set(ops.__all__) - left_out):
        op = ops.fuse(**{name: getattr(ops, name) for name in names})
        assert_reduced("fused", cluster.compute(reduce(chunked, op)).result(), array)

    def compiled():
        from gpureduce.gpu._pipelines import shared_cache

        return os.getpid(), shared_cache(gr.default_device()).misses

    workers = dict(cluster.run(compiled).values())
    assert len(workers.keys() - {os.getpid()}) == 2
    assert all(workers.values())


def test_users_operators_and_functions_reach_the_workers(cluster, rng, tmp_path):
    array = random_values(rng, "u4", (30, 40))
    chunked = da.from_array(array, chunks=(11, 13))
    assert cluster.compute(reduce(chunked, DIGITS)).result() == expected(DIGITS, array)

    (tmp_path / "bits.wesl").write_text("fn combine(a: u32, b: u32) -> u32 { return a ^ b; }")
    (tmp_path / "parity.wesl").write_text("""
        import package::bits::combine;
        fn identity() -> u32 { return 0u; }
        fn lift(x: u32, index: u32) -> u32 { return x; }
    """)
    shift, least = 20, gr.Param(2**31)
    op = ops.fuse(
        parity=gr.BinOp.from_wesl(tmp_path / "parity.wesl"),
        total=gr.BinOp(lambda a, b: a + b, 0, lift=lambda x: x >> shift, finish=lambda a: a + 1),
    )
    lazy = reduce(chunked, op, skip="nan", where=lambda x: x >= least, transform="x / 2u")
    chosen = array[array >= 2**31] // 2
    want = np.bitwise_xor.reduce(chosen), (chosen >> shift).sum() + 1
    assert cluster.compute(lazy).result() == want


@pytest.mark.parametrize("op", [WEIGHTED, DIGITS], ids=["commutative", "ordered"])
@pytest.mark.parametrize(
    "chunks", [(2, 5, 6), ((5, 0, 1), (1, 8), (3, 7)), (1, 2, -1), (2, -1, -1), -1]
)
def test_indices_and_order_are_row_major_whatever_the_chunks(rng, op, chunks):
    array = random_values(rng, "u4", (6, 9, 10))
    chunked = da.from_array(array, chunks=chunks)
    for axis in [None, (0, 2)] + [1] * (chunks == (2, 5, 6)):
        assert_same(reduce(chunked, op, axis=axis).compute(), expected(op, array, axis))


def test_keepdims_masks_and_skip(rng):
    values = random_values(rng, "f4", (12, 15))
    values[3, 4] = np.nan
    masked = np.ma.masked_array(values, rng.random(values.shape) < 0.3)
    lazy = reduce(da.from_array(masked, chunks=5), ops.sum, axis=0, keepdims=True, skip="nan")
    got = lazy.compute()
    assert got.shape == (1, 15)
    assert_each_line("sum", got[0], np.ma.masked_invalid(masked), 0)


@pytest.mark.parametrize(("shape", "axis"), [((), None), ((0, 6), None), ((0, 6), 0), ((0, 6), 1)])
def test_arrays_with_no_axes_or_no_elements(shape, axis):
    array = np.ones(shape, np.uint32)
    lazy = reduce(da.from_array(array, chunks=2), DIGITS, axis=axis)
    assert_same(lazy.compute(), expected(DIGITS, array, axis))


def test_nothing_runs_until_it_is_computed():
    def fail(block):
        raise LookupError("a chunk was read")

    lazy = reduce(da.ones(8, chunks=4, dtype="f4").map_blocks(fail, dtype="f4"), ops.sum)
    with pytest.raises(LookupError, match="a chunk was read"):
        lazy.compute()


def test_the_client_needs_no_device():
    script = """
import pickle, sys, dask.array as da, gpureduce.dask, gpureduce as gr
lazy = gpureduce.dask.reduce(da.ones(9, chunks=2, dtype="f4"), gr.ops.sum, skip="nan")
assert gr.gpu._device._default is None
pickle.dump(lazy, sys.stdout.buffer)
"""
    built = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert pickle.loads(built.stdout).compute() == 9


def test_bad_arguments_are_refused_at_the_call():
    ones = da.ones(6, chunks=3, dtype="f4")
    for array, op, properties, message in [
        (np.ones(3), ops.sum, {}, "must be a Dask array"),
        (ones[ones > 0], ops.sum, {}, "compute_chunk_sizes"),
        (ones.astype("c8"), ops.sum, {}, "complex64"),
        (ones, sum, {}, "must be an operator"),
        (ones, ops.sum, {"axis": 1}, "out of range"),
        (ones, ops.sum, {"skip": "zero"}, "skip must be one of"),
        (ones, ops.sum, {"where": 3}, "where must be"),
    ]:
        with pytest.raises(gr.ReduceError, match=message):
            reduce(array, op, **properties)


def test_a_chunk_that_is_not_as_declared_is_refused():
    lying = da.ones(8, chunks=4, dtype="f4").map_blocks(lambda block: block[1:], dtype="f4")
    with pytest.raises(gr.ReduceError, match="promised a chunk"):
        reduce(lying, ops.sum).compute()
