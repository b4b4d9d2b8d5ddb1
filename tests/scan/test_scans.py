import asyncio

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpureduce as gr
from gpureduce import ops
from tests.back_doors import as_adapter
from tests.scan.support import AFFINE, assert_float_sums, assert_same, composed, scan_of
from tests.support import (
    LONG,
    counting,
    make_buffer,
    need_features,
    random_values,
    read_result,
    run,
)

LENGTHS = [0, 1, 2, 3, 4, 5, 63, 64, 65, 8191, 8192, 8193, 32 * 8192, 33 * 8192 + 7]


@pytest.fixture(params=["CPU", "DISCRETE"] + ["INTEGRATED"] * LONG)
def adapter(request):
    with as_adapter(request.param):
        yield


@pytest.mark.directx
def test_integer_sums_wrap_as_numpy_does_at_every_length(device, adapter, rng):
    for length in LENGTHS:
        values = random_values(rng, np.uint32, length)
        want = values.cumsum(dtype=np.uint32)
        scan = scan_of(device, values)
        assert_same(scan.reduce_sync(), want)
        scan.exclusive = True
        assert_same(scan.reduce_sync(), want - values)
        scan.initial = 4_000_000_000
        assert_same(scan.reduce_sync(), want - values + np.uint32(4_000_000_000))


def test_any_offset_and_count_scan_only_their_elements(device, adapter, rng):
    values = random_values(rng, np.uint32, 30_000)
    scan = scan_of(device, values)
    for offset, count in [(1, 20_000), (2, 3), (3, 8192), (4, 16_384), (77, 29_923), (30_000, 0)]:
        scan.source_offset, scan.count = offset, count
        assert_same(scan.reduce_sync(), values[offset:][:count].cumsum(dtype=np.uint32))


def test_float_error_stays_small_and_bits_repeat(device, adapter, rng):
    # NumPy's own float32 cumsum of the constant is off by 1%.
    for values in np.full(1 << 20, 0.1, np.float32), random_values(rng, np.float32, 300_001):
        scan = scan_of(device, values)
        first = scan.reduce_sync()
        assert_float_sums(first, values)
        assert scan.reduce_sync().tobytes() == first.tobytes()


@pytest.mark.directx
def test_nan_and_infinity_reach_only_later_outputs(device):
    values = np.ones(20_000, np.float32)
    values[[9000, 17_001]] = np.inf, np.nan
    assert_same(scan_of(device, values).reduce_sync(), values.cumsum())


@pytest.mark.directx
def test_a_struct_accumulator_keeps_source_order(device, adapter, rng):
    values = random_values(rng, np.uint32, 140_001)
    scan = scan_of(device, values, AFFINE, initial=(3, 5))
    got = scan.reduce_sync()
    assert got._fields == ("a", "b")
    assert_same(np.array(got), composed(values, (3, 5)))


@pytest.mark.directx
def test_python_operators_finish_each_output_after_selection(plain_device, rng):
    mean = gr.BinOp(
        lambda a, b: (a[0] + b[0], a[1] + b[1]),
        (0.0, 0.0),
        lift=lambda x: (x, 1.0),
        finish=lambda a: a[0] / a[1],
    )
    values = rng.integers(-9, 9, 10_000).astype(np.float32)
    values[0], values[5::7] = 1, np.nan
    scan = scan_of(plain_device, values, mean, skip="nan", where="x > 0", transform=lambda x: x * x)
    kept = values > 0
    want = np.where(kept, values**2, 0).cumsum() / kept.cumsum()
    np.testing.assert_allclose(scan.reduce_sync(), want, rtol=1e-6)


def test_initial_is_an_element_for_built_in_operators(device, rng):
    values = rng.standard_normal(10_000).astype(np.float32)
    scan = scan_of(device, values, ops.fuse(top=ops.max, at=ops.argmax), exclusive=True)
    got = scan.reduce_sync()
    assert np.isnan(got.top[0]) and got.at[0] == -1
    scan.initial = 2.5
    top, at = scan.reduce_sync()
    assert_same(top, np.maximum.accumulate(np.r_[np.float32(2.5), values[:-1]]))
    assert_same(np.where(at < 0, np.float32(2.5), values[at]), top)


@pytest.mark.parametrize(
    ("dtype", "components"),
    [("uint8", 1), ("int16", 3), ("int8", 5)]
    + [("int8", 1), ("uint16", 1), ("int32", 2), ("uint32", 4), ("int32", 9)] * LONG,
)
def test_small_integers_and_components_keep_their_type(device, rng, dtype, components):
    for length in 1, 6, 9001:
        values = random_values(rng, dtype, (length, components)[: 1 + (components > 1)])
        initial = np.arange(components) + 1
        scan = scan_of(device, values, initial=initial)
        want = values.cumsum(axis=0, dtype=dtype) + initial.astype(dtype)
        for _ in range(2):
            assert_same(scan.reduce_sync(), want)
        assert_same(read_result(scan), want)


def test_half_floats_are_rounded_once(device, rng):
    # Each pair of rows is a case, since the operator keeps a pair's sum only.
    pairs = gr.BinOp(
        lambda a, b: (b[0] if b[1] else a[0] + b[0], a[1] or b[1]),
        (0.0, False),
        lift=lambda x, index: (x, index % 2 == 0),
        finish=lambda a: a[0],
        commutative=False,
    )
    values = rng.integers(0, 1 << 16, (20_000, 2), np.uint16).view(np.float16)
    values[:3] = [[65504, 16], [65504, 15.99], [2048, 1]]
    with np.errstate(all="ignore"):
        want = values.astype(np.float32).cumsum(axis=1).astype(np.float16)
    assert_same(scan_of(device, values.ravel(), pairs).reduce_sync(), want.ravel())


def test_bfloat16_is_rounded_once(device, rng):
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    values = rng.integers(-9, 99, 1001).astype(bfloat16)
    want = values.astype(np.float32).cumsum().astype(bfloat16)
    assert scan_of(device, values).reduce_sync().tobytes() == want.tobytes()


def test_a_transform_widens_small_integers(device):
    values = np.full(1000, 255, np.uint8)
    assert_same(scan_of(device, values, transform="x").reduce_sync(), values.cumsum(dtype="uint32"))


def test_64_bit_elements(device, rng):
    need_features(device, "shader-int64")
    values = random_values(rng, np.int64, 9001)
    assert_same(scan_of(device, values, initial=-(2**40)).reduce_sync(), values.cumsum() - 2**40)


def test_a_source_past_one_binding_gives_one_result(device, adapter, rng, monkeypatch):
    values = random_values(rng, np.uint32, 300_003)
    monkeypatch.setitem(device.limits, "max-storage-buffer-binding-size", 100_000)
    scan = scan_of(device, values, source_offset=2, count=300_001)
    assert_same(scan.reduce_sync(), values[2:].cumsum(dtype=np.uint32))
    assert scan.result.size == 4 * 300_001
    scan.op, scan.count = AFFINE, 30_001
    assert_same(np.array(scan.reduce_sync()), composed(values[2:30_003]))


@pytest.mark.skipif(not LONG, reason="long")
def test_a_source_past_the_real_binding_limit(device):
    length = min(device.limits["max-storage-buffer-binding-size"], 1 << 29) // 4 + 12_345
    got = scan_of(device, np.ones(length, np.uint32), exclusive=True).reduce_sync()
    assert np.array_equal(got, np.arange(length, dtype=np.uint32))


def test_changes_compile_nothing_and_each_recording_keeps_its_values(device):
    values = np.arange(100, dtype=np.uint32)
    scan = scan_of(device, values)
    result = scan.result
    run(device, scan)
    early, late = device.create_command_encoder(), device.create_command_encoder()
    with counting(device) as created:
        scan.initial = 7
        scan.commands(early)
        scan.initial, scan.exclusive = 9, True
        scan.commands(late)
    device.queue.submit([late.finish(), early.finish()])
    assert_same(read_result(scan), values.cumsum(dtype=np.uint32) + 7)
    assert scan.result is result and not created["compute_pipeline"]


def test_a_scan_feeds_another_without_readback(device):
    first = scan_of(device, np.ones(50, np.uint32))
    second = gr.PrefixScan(lambda: first.result, dtype=np.uint32)
    run(device, gr.Sequence(first, second))
    want = np.arange(1, 51).cumsum().astype(np.uint32)
    assert_same(read_result(second), want)
    assert_same(asyncio.run(second.reduce()), want)


@pytest.mark.parametrize(
    ("properties", "message"),
    [
        ({"initial": -1}, "initial holds -1"),
        ({"initial": 0.5}, "initial holds 0.5"),
        ({"initial": float("nan")}, "initial holds nan"),
        ({"initial": (1, 2)}, "initial has 2 numbers"),
        ({"initial": ()}, "initial has 0 numbers"),
        ({"initial": "0"}, "initial must be a number"),
        ({"exclusive": "yes"}, "exclusive must be"),
        ({"op": np.add}, "op must be"),
        ({"force_workgroup_length": 5000}, "force_workgroup_length"),
        ({"count": 11}, "past the end"),
    ],
)
def test_bad_arguments_are_named(device, properties, message):
    with pytest.raises(gr.ReduceError, match=message):
        scan_of(device, np.ones(10, np.uint32), **properties).reduce_sync()


def vector_sum(length):
    return gr.BinOp.from_wesl(f"""
        alias Acc = array<u32, {length}>;
        fn identity() -> Acc {{ return Acc(); }}
        fn lift(x: u32, index: u32) -> Acc {{ var a = Acc(); a[x] = 1u; return a; }}
        fn combine(a: Acc, b: Acc) -> Acc {{
            var sum = a;
            for (var k = 0; k < {length}; k++) {{ sum[k] += b[k]; }}
            return sum;
        }}""")


@pytest.mark.skipif(not LONG, reason="long")
def test_a_large_accumulator_gets_a_shape_that_fits(device, rng):
    values = rng.integers(0, 17, 9001, np.uint32)
    want = np.eye(17, dtype=np.uint32)[values].cumsum(axis=0, dtype=np.uint32)
    assert_same(scan_of(device, values, vector_sum(17)).reduce_sync(), want)


def test_an_accumulator_that_fits_no_workgroup_is_refused(device):
    with pytest.raises(gr.ReduceError, match="use a smaller accumulator"):
        scan_of(device, np.ones(4, np.uint32), vector_sum(9000)).reduce_sync()


def test_a_scan_refuses_its_own_result(device):
    scan = gr.PrefixScan(make_buffer(device, np.ones(8, np.uint32)), dtype=np.uint32)
    scan.source = scan.result
    with pytest.raises(gr.ReduceError, match="its own result"):
        scan.reduce_sync()


def test_a_bool_as_initial():
    flags = np.float32([1, 1, 0, 1])
    assert gr.PrefixScan(flags, ops.all, initial=True).reduce_sync().tolist() == [1, 1, 0, 0]
    assert gr.PrefixScan(flags, ops.all, initial=False).reduce_sync().tolist() == [0] * 4


@pytest.mark.parametrize("shape", [(0, 5), (5, 0)])
def test_rows_of_an_empty_array(shape):
    assert gr.PrefixScan(np.zeros(shape, "f4"), axis=1).reduce_sync().shape == shape


@pytest.mark.parametrize("dtype", ["i1", "i2", "u1"])
def test_a_narrow_extreme_of_no_elements_is_an_end_of_its_type(dtype):
    values, limits = np.array([5, 3, 7], dtype), np.iinfo(dtype)
    for source, grouping in (values, {"by": [0, 0, 0]}), (gr.Select(values), {}):
        greatest = gr.PrefixScan(source, ops.max, exclusive=True, **grouping).reduce_sync()
        assert_array_equal(greatest, np.array([limits.min, 5, 5], dtype), strict=True)
        least = gr.PrefixScan(source, ops.min, where=lambda x: x == 3, **grouping).reduce_sync()
        assert_array_equal(least, [limits.max, 3, 3])
    for initial in limits.min, 4:
        got = gr.PrefixScan(values, ops.min, initial=initial).reduce_sync()
        assert_array_equal(got, np.minimum([5, 3, 3], initial))
    with pytest.raises(gr.ReduceError, match=f"initial holds 100000, which is no {limits.dtype}"):
        gr.PrefixScan(values, ops.max, initial=100_000).reduce_sync()
