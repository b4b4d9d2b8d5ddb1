"""Dask arrays, on a cluster of two spawned processes and on Dask's own threads."""

import contextlib
import gc
import os
import pickle
import subprocess
import sys
import threading
import uuid
import weakref

import numpy as np
import pytest
import wgpu

import gpureduce as gr
from gpureduce import ops
from tests.arrays.support import DIGITS, WEIGHTED, assert_each_line, assert_same, expected
from tests.back_doors import chunks_of
from tests.distribution.support import assert_quantiles
from tests.support import LONG, QUANTILE_METHODS, assert_reduced, awkward_float64, random_values
from tests.test_docs import ROOT, run_examples

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

from gpureduce.dask import histogram, quantiles, reduce  # noqa: E402


class PatientNanny(distributed.Nanny):
    """Dask gives a worker five seconds to exit, which a busy machine can miss."""

    async def close(self, timeout=None, **named):
        return await super().close(timeout=120, **named)


@contextlib.contextmanager
def new_cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    # The scheduler serves HTTP even with no dashboard, and would take a fixed port for it.
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, worker_class=PatientNanny, **options) as started,
        distributed.Client(started, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def cluster():
    with new_cluster() as client:
        yield client


def test_every_built_in_on_two_processes(cluster, rng):
    array = random_values(rng, "f4", (60, 70))
    array[40, 3] = array[7, 66] = array.max() + 1
    chunked = da.from_array(array, chunks=(25, 20))
    # Each worker compiles for itself, and `stats` has the accumulator of `var` and `std`.
    left_out = {"fuse", "stats"} if LONG else {"fuse", "stats", "var", "std"}
    for names in ["stats"], sorted(set(ops.__all__) - left_out):
        op = ops.fuse(**{name: getattr(ops, name) for name in names})
        assert_reduced("fused", reduce(chunked, op).compute(scheduler=cluster), array)

    def compiled():
        return os.getpid(), wgpu.diagnostics.object_counts.get_dict()["ComputePipeline"]["count"]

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
    assert lazy.compute(scheduler=cluster) == want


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
import pickle, sys, dask.array as da, gpureduce.dask, gpureduce as gr, wgpu
ones = da.ones(9, chunks=2, dtype="f4")
lazy = (
    gpureduce.dask.reduce(ones, gr.ops.sum, skip="nan"),
    gpureduce.dask.histogram(ones, 1),
    gpureduce.dask.quantiles(ones, 0.5),
)
assert wgpu.diagnostics.object_counts.get_dict()["Device"]["count"] == 0
pickle.dump(lazy, sys.stdout.buffer)
"""
    built = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    total, (counts, _), median = dask.compute(*pickle.loads(built.stdout))
    assert (total, counts, median) == (9, 9, 1)


def test_bad_arguments_are_refused_at_the_call():
    ones = da.ones(6, chunks=3, dtype="f4")
    on_gpu = gr.asarray(np.ones(6, "f4"))
    for array, op, properties, message in [
        (np.ones(3), ops.sum, {}, "must be a Dask array"),
        (ones[ones > 0], ops.sum, {}, "compute_chunk_sizes"),
        (ones.astype("c8"), ops.sum, {}, "complex64"),
        (ones, sum, {}, "must be an operator"),
        (ones, ops.sum, {"axis": 1}, "out of range"),
        (ones, ops.sum, {"skip": "zero"}, "skip must be"),
        (ones, ops.sum, {"where": 3}, "where must be"),
        (ones, ops.sum, {"where": ones}, "an array of bools"),
        (ones, ops.sum, {"mask": ones[1:]}, r"mask must have the source's shape, \(6,\), or"),
        (ones, ops.sum, {"mask": ones[ones > 0]}, "compute_chunk_sizes"),
        (ones, ops.sum, {"weights": on_gpu}, "weights must be a Dask array or a host array"),
        (ones, ops.max, {"weights": ones}, "weigh nothing"),
        (ones, ops.sum, {"by": ones}, "by must hold integers"),
        (ones, ops.sum, {"by": ones > 0, "keepdims": True}, "keepdims is for axis alone"),
        (ones, ops.sum, {"by": "lambda x: int(x)"}, "needs groups="),
        (ones, ops.sum, {"by": gr.bins(ones, 3), "groups": 4}, "contradicts"),
        (ones, ops.sum, {"by": gr.bins(ones, 3, on_gpu)}, "no worker can read"),
        (ones, ops.sum, {"by": list("abcabc")}, "number the labels with"),
        (ones, ops.sum, {"axis": "time"}, "axis names 'time'"),
        (ones, ops.sum, {"segments": 2}, "takes no 'segments'; it groups by axis and by"),
        (ones, ops.sum, {"device": None}, "each worker uses its own"),
        (ones, ops.var, {"ddof": 1}, r"ops.var\(ddof=1\)"),
        (gr.zip(ones, ones), ops.sum, {}, "a zip needs a transform"),
        (gr.zip(ones, ones), ops.sum, {"transform": "x"}, "cannot read a zip"),
        (gr.zip(ones, ones[1:]), ops.sum, {}, "shapes that broadcast together"),
        (gr.vectors(ones), ops.sum, {}, "up to four numbers, not 6"),
        (gr.vectors(ones[0]), ops.sum, {}, "vectors needs a last axis"),
        (gr.zip(ones, on_gpu), ops.sum, {}, "must be a Dask array or a host array"),
        (ones, ops.sum, {"by": ones > 0, "groups": -1}, "groups must be"),
        (ones, ops.sum, {"groups": 2}, "by, which is not set"),
        (ones, ops.sum, {"where": lambda x: x > on_gpu[0]}, "no worker can read"),
    ]:
        with pytest.raises(gr.ReduceError, match=message):
            reduce(array, op, **properties)
    for call, message in [
        (lambda: histogram(np.ones(3)), "gr.Histogram takes other arrays"),
        (lambda: histogram(ones, 0), "bins must be"),
        (lambda: histogram(ones, 4, (1, 0)), "reversed"),
        (lambda: histogram(ones, [0, 1], (0, 1)), "range can have no effect"),
        (lambda: histogram(ones, 4, on_gpu), "no worker can read"),
        (lambda: quantiles(ones, 0.5, weights=ones), "gr.Quantiles takes weights"),
        (lambda: quantiles(ones, 50), "divide a percentile"),
        (lambda: quantiles(ones, 0.5, method="best"), "method must be one of"),
    ]:
        with pytest.raises(gr.ReduceError, match=message):
            call()


def test_a_chunk_that_is_not_as_declared_is_refused():
    lying = da.ones(8, chunks=4, dtype="f4").map_blocks(lambda block: block[1:], dtype="f4")
    with pytest.raises(gr.ReduceError, match="promised a chunk"):
        reduce(lying, ops.sum).compute()


def test_a_changed_param_never_gives_the_earlier_answer(cluster):
    least = gr.Param(0.0)
    lazy = reduce(da.arange(10, dtype="f4", chunks=5), ops.count, where=lambda x: x > least)
    derived = lazy + 1
    # While these live, the cluster keeps their results.
    kept = [cluster.compute(derived)]
    for least.value in 0.0, 3.0, 8.0, 3.0:
        kept.append(cluster.compute(lazy))
        assert lazy.compute(scheduler=cluster) == kept[-1].result() == 9 - least.value
        assert (lazy + 1).compute(scheduler=cluster) == derived.compute() == 10 - least.value
    with pytest.raises(Exception) as refusal:
        derived.compute(scheduler=cluster)
    assert "gr.Param has changed" in str(refusal.getrepr(style="short"))


def test_a_named_tuple_follows_a_param_in_a_range(cluster):
    high = gr.Param(10.0)
    lazy = histogram(da.arange(10, dtype="f4", chunks=5), 2, (0, high))
    kept = []
    for high.value, want in (10.0, [5, 5]), (20.0, [10, 0]), (4.0, [2, 3]):
        kept.append(cluster.compute(lazy.counts))
        assert lazy.compute(scheduler=cluster).counts.tolist() == kept[-1].result().tolist() == want
        assert lazy.counts.blocks[0][1:].compute(scheduler=cluster) == want[1]
        assert pickle.loads(pickle.dumps(lazy)).compute().edges[-1] == high.value


def test_the_recipes_on_two_processes(cluster):
    pytest.importorskip("xarray")
    made = {}
    with dask.config.set(scheduler=cluster):
        run_examples(ROOT / "docs" / "dask.md", made)
        climate = made["climate"].compute()
    assert made["means"].chunks == ((10, 10), (30,), (12,))
    want = made["days"].compute().astype("f8").groupby("time.month").mean()
    np.testing.assert_allclose(climate.transpose(*want.dims), want, 1e-6)
    assert (made["july"] == climate[..., 6]).all()
    edges = np.linspace(-3, 3, 271, dtype="f4"), np.linspace(-4, 4, 481, dtype="f4")
    want = np.histogram2d(*made["points"].compute().T[::-1], edges)[0]
    assert_same(made["density"], want.astype("i8"))


def test_several_passes_over_a_peer_to_peer_rechunk(cluster, rng):
    values = random_values(rng, "f4", (40, 30))
    with cluster.as_current():
        chunked = da.from_array(values, chunks=(10, 30)).rechunk((40, 6), method="p2p") + 1
    got = quantiles(chunked, 0.25, method="lower").compute(scheduler=cluster)
    assert got == np.quantile(values + 1, 0.25, method="lower")


def test_a_lazy_result_keeps_its_persisted_chunks(cluster):
    lazy = quantiles(cluster.persist(da.arange(9, dtype="f4", chunks=4)), 0.5)
    gc.collect()
    cluster.submit(int).result()  # By now the scheduler has heard of what was released.
    assert lazy.compute(scheduler=cluster) == 4


def test_side_inputs_in_other_chunks_on_two_processes(cluster, rng):
    values = random_values(rng, "f4", (30, 40))
    mask, weights = rng.integers(0, 3, values.shape), rng.random(values.shape)
    labels = rng.integers(-1, 5, values.shape)
    lazy = reduce(
        da.from_array(values, chunks=(8, 13)),
        ops.fuse(mean=ops.mean, place=ops.argmax),
        mask=da.from_array(mask, chunks=(30, 7)),
        weights=da.from_array(weights, chunks=11),
        by=da.from_array(labels, chunks=(4, 40)),
    )
    got = lazy.compute(scheduler=cluster)
    chosen = [(labels == label) & (mask != 0) for label in range(5)]
    means = [np.average(values[each], weights=weights[each]) for each in chosen]
    np.testing.assert_allclose(got.mean, means, atol=1e-4)
    assert got.place.tolist() == [np.where(each, values, -np.inf).argmax() for each in chosen]


@pytest.mark.parametrize(("chunks", "groups"), [((2, 5, 6), 4), (-1, None), ((1, 9, 10), 0)])
def test_labels_keep_the_order_and_the_indices(rng, chunks, groups):
    values, labels = random_values(rng, "u4", (6, 9, 10)), rng.integers(0, 3, (6, 9, 10), "u1")
    lazy = reduce(da.from_array(values, chunks=chunks), DIGITS, by=labels, groups=groups)
    assert_same(lazy.compute(), gr.reduce(values, DIGITS, by=labels, groups=groups))


def test_an_array_of_bools_selects_along_an_axis(rng):
    values = random_values(rng, "i4", (12, 15))
    chunked = da.from_array(values, chunks=5)
    got = reduce(chunked, ops.sum, 1, where=chunked > 0).compute()
    assert_same(got, values.sum(1, where=values > 0))


def test_histograms_and_quantiles_on_two_processes(cluster, rng):
    values = random_values(rng, "f4", (60, 70))
    persisted = cluster.persist(da.from_array(values, chunks=(25, 20)) * 2)
    q = [[0.999, 0], [0.25, 1]]
    for chunked in persisted, persisted[::-1].rechunk((9, 70)):
        lazy = histogram(chunked, 50), quantiles(chunked, q)
        counted, found = dask.compute(*lazy, scheduler=cluster)
        for got, want in zip(counted, np.histogram(values * 2, 50), strict=True):
            assert_same(got, want)
        assert_same(found, np.quantile(values.astype("f8") * 2, q).astype("f4"))


@pytest.mark.parametrize(
    ("dtype", "settings"),
    [
        ("f4", {"bins": 7, "range": (-50, 120), "sums": True}),
        ("f4", {"bins": [-90, 0, 0.1, 300]}),
        ("i2", {"transform": lambda x: (x, x // 7), "where": "x > 0"}),
        ("f8", {"bins": 5, "weights": np.arange(300) / 4, "by": np.arange(300) % 4 * 2}),
    ],
)
def test_a_histogram_is_that_of_the_class(rng, dtype, settings):
    values = random_values(rng, dtype, 300)
    if values.dtype.kind == "f":
        values[[5, 250]] = np.nan, np.inf
    got = histogram(da.from_array(values, chunks=((100, 0, *[20] * 10),)), **settings).compute()
    want = gr.Histogram(values, **settings).reduce_sync()
    assert got._fields == want._fields
    for own, other in zip(got, want, strict=True):
        assert_same(own, other)


@pytest.mark.parametrize("method", QUANTILE_METHODS)
def test_every_method_is_numpy_s(rng, method):
    values, q = random_values(rng, "i4", 40), np.arange(81) / 80
    got = quantiles(da.from_array(values, chunks=25), q, method=method).compute()
    assert_same(got, gr.Quantiles(values, q, method=method).reduce_sync())
    np.testing.assert_allclose(got, np.quantile(values.astype("f8"), q, method=method), 1e-14)


@pytest.mark.parametrize("dtype", ["f8", "i8"] + ["u1", "u8", "f2", "i1", "u4", "?"] * LONG)
def test_quantiles_are_exact_for_each_type(rng, dtype):
    values = random_values(rng, dtype, 101)
    if dtype == "f8":
        values[:24] = awkward_float64()
    chunked = da.from_array(values, chunks=60)
    cases = {"i8": (0.5, "lower"), "f8": (np.arange(101) / 100, "linear")}
    for q, method in cases.values() if LONG else [cases[dtype]]:
        got = quantiles(chunked, q, method=method, skip="nan").compute()
        want = gr.Quantiles(values, q, method=method, skip="nan").reduce_sync()
        assert type(got) is type(want)
        assert_same(got, want)


def test_quantiles_of_chosen_and_transformed_elements(rng):
    values = random_values(rng, "f4", (20, 30))
    mask = rng.random(values.shape) < 0.5
    chunked, q = da.from_array(values, chunks=(20, 16)), [0.9, 0.1, 0.9]
    pair = {"transform": lambda x: (np.sqrt(x), -x), "where": lambda x: x > -50, "mask": mask}
    got = quantiles(chunked, q, **pair).compute()
    assert np.isnan(got[:, 0]).all()
    assert_quantiles(got[:, 1], -values[mask & (values > -50)], q)
    got = quantiles(chunked, q, transform="i32(x)", method="higher").compute()
    assert_same(got, np.quantile(values.astype("i4"), q, method="higher"))


@pytest.mark.parametrize(
    "values", [np.empty((0, 3), "f4"), np.array(2, "f4"), np.full(3, np.nan, "f4")]
)
def test_distributions_of_next_to_nothing(values):
    chunked = da.from_array(values, chunks=2)
    assert_same(quantiles(chunked, 0.5).compute(), gr.Quantiles(values, 0.5).reduce_sync())
    pairs = zip(histogram(chunked, 3).compute(), gr.Histogram(values, 3).reduce_sync(), strict=True)
    for got, want in pairs:
        assert_same(got, want)


def test_an_array_that_changes_between_passes_is_refused(rng):
    restless = da.empty(90, chunks=30).map_blocks(lambda _: rng.random(30, "f4"), dtype="f4")
    with pytest.raises(gr.ReduceError, match="other values when it was computed again"):
        quantiles(restless, [0.2, 0.5, 0.7]).compute(scheduler="sync")


CHUNKS, CHUNK = 24, 1000


def counted_chunks():
    """An array of 0, 1, 2 and so on. Each process notes how many chunks it has held at once."""
    # The notes outlive a test, so each array has its own.
    name = uuid.uuid4().hex

    def make(block_id):
        notes = vars(threading.main_thread()).setdefault(name, {"now": set(), "most": 0})
        chunk = np.arange(CHUNK, dtype="f4") + CHUNK * block_id[0]
        notes["now"].add(id(chunk))
        weakref.finalize(chunk, notes["now"].discard, id(chunk))
        notes["most"] = max(notes["most"], len(notes["now"]))
        return chunk

    def most_held():
        return vars(threading.main_thread()).pop(name)["most"]

    return da.map_blocks(make, chunks=((CHUNK,) * CHUNKS,), meta=np.empty(0, "f4")), most_held


def test_no_worker_holds_more_than_a_few_chunks():
    array, most_held = counted_chunks()
    # New workers take a while to import gpureduce, and chunks must not pile up meanwhile.
    with new_cluster() as cluster:
        assert quantiles(array, 0.5).compute(scheduler=cluster) == (array.size - 1) / 2
        assert (histogram(array, CHUNKS).compute(scheduler=cluster).counts == CHUNK).all()
        assert max(cluster.run(most_held).values()) <= CHUNKS // 3
    rows = array.reshape(2, -1)
    for lazy in (
        histogram(array, CHUNKS),
        reduce(array, ops.count, by=array > 5),
        reduce(array, ops.count, by=gr.bins(array, 5)),
        histogram(rows, 4, axis=1),
        quantiles(rows, 0.5, axis=1),
    ):
        lazy.compute(scheduler="sync")
        assert most_held() <= 2


def test_the_classes_do_not_load_a_dask_array_whole():
    array, most_held = counted_chunks()
    with chunks_of(8 * CHUNK):
        assert (gr.Histogram(array, CHUNKS).reduce_sync().counts == CHUNK).all()
        assert gr.Quantiles(array, 0.5).reduce_sync() == (array.size - 1) / 2
    assert 1 <= most_held() <= 4


def test_an_xarray_stays_lazy():
    xarray = pytest.importorskip("xarray")
    array, most_held = counted_chunks()
    labelled = xarray.DataArray(array, dims="time")
    with chunks_of(8 * CHUNK):
        assert gr.reduce(labelled, ops.max) == array.size - 1
    assert reduce(labelled, ops.count, mask=labelled).compute(scheduler="sync") == array.size - 1
    assert 1 <= most_held() <= 4
    with pytest.raises(gr.ReduceError, match="must be a Dask array"):
        reduce(labelled.compute(), ops.sum)
