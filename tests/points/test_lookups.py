"""Captured arrays, Params that hold arrays, and products of vectors and matrices."""

import pickle

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpureduce as gr
from gpureduce import ir, ops
from tests.back_doors import bindings_of
from tests.support import counting, random_values


def mapped(source, function):
    return gr.reduce(source, ops.max, axis=(), transform=function)


def nearest(indices, length):
    return np.clip(np.where(indices < 0, indices + length, indices), 0, length - 1)


@pytest.mark.parametrize("dtype", ["f4", "u1", "i2", "f2", "?", "f8", "i8"])
def test_a_table_of_any_type_and_size(either_device, rng, dtype):
    indices = np.int32([0, 1, -1, -2, 2**31 - 1, -(2**31), *rng.integers(-80_000, 80_000, 99)])
    source = gr.asarray(indices, device=either_device)
    for number, length in enumerate([70_001, 1, 5]):
        values = random_values(rng, dtype, length + 1)
        table = gr.asarray(values, device=either_device)[1:]
        with counting(either_device) as made:
            got = mapped(source, lambda k: table[k])  # noqa: B023
        assert_array_equal(got, values[1:][nearest(indices.astype(int), length)])
        assert not (number and made["compute_pipeline"])


@pytest.mark.parametrize("dtype", ["i8", "u8", "u4"])
def test_a_wide_index_gives_the_nearest_end(plain_device, dtype):
    limits, table = np.iinfo(dtype), gr.asarray(np.int32([5, 6, 7]), device=plain_device)
    indices = np.array([1, limits.max, limits.min, limits.max // 2**32 + 2], dtype)
    assert_array_equal(
        mapped(gr.asarray(indices, device=plain_device), lambda k: table[k]), [6, 7, 5, 7]
    )


def test_a_table_that_takes_several_bindings(device, rng):
    values = rng.integers(0, 2**40, 200)
    records = gr.asarray(np.concatenate([np.uint32([0]), values.view("u4")]))
    table = gr.Array(records.buffer, np.dtype([("pad", "u4"), ("long", "i8", 200)]), ())["long"]
    with bindings_of(device, 600):
        assert_array_equal(mapped(np.arange(200, dtype="i4"), lambda k: table[k]), values)


def interpolated(row, at):
    return row[at] + row[at + 1]


def through_views(table, k):
    row = table[k % 3]
    best = table[0, :2]
    for pair in table[:, 1:3]:
        if pair[0] > best[0]:
            best = pair
    at = k % 3, k
    return (
        table[k % 3, k] + table[at] + table.T[k][1] + row[-1] + table[1:, ::2][1, k // 2],
        interpolated(row, k) + interpolated(table[-1], 2),
        best[1] + len(table) * table.shape[1],
        sum(table[::-1, k]) + (table[:, :3] @ (k, 1, 2))[2],
    )


@pytest.mark.parametrize("kind", [gr.asarray, gr.Param])
def test_indices_slices_and_loops_mean_what_they_do_in_numpy(rng, kind):
    values = rng.integers(-99, 99, (3, 80), "i4")
    table, indices = kind(values), np.arange(79, dtype="i4")
    want = [through_views(values, k) for k in indices]
    assert_array_equal(mapped(indices, lambda k: through_views(table, k)), want)
    kernel = ir.from_python(lambda k: through_views(table, k), np.int32)
    assert ir.interpret(kernel, 41) == want[41]
    assert "= load " + ("param" if kind is gr.Param else "array") in ir.to_text(kernel)
    gr.default_device().create_shader_module(code=ir.to_wgsl(kernel))


def test_records_are_indexed_by_field(rng):
    values = np.zeros(100, [("id", "u2"), ("at", "f4", 3)])
    values["id"], values["at"] = rng.integers(0, 999, 100), rng.integers(0, 99, (100, 3))
    records = gr.asarray(values)

    def read(k):
        number, (x, _, _) = records[k]
        return records[k].id + number, records[k]["at"][k % 3], records.at[k, 2], x

    want = [(2 * n, at[k % 3], at[2], at[0]) for k, (n, at) in enumerate(values)]
    assert_array_equal(mapped(np.arange(100, dtype="i4"), read), want)


def test_kernels_and_operators_index_them_too(rng):
    values = rng.integers(0, 99, 200, "i4")
    table, gains = gr.asarray(values), gr.Param([2, 3, 5])

    def scale(out):
        out[ir.global_id.x] = table[199 - ir.global_id.x] * gains[ir.global_id.x % 3]

    out = np.zeros(200, "i4")
    gr.kernel(scale)(out)
    assert_array_equal(out, values[::-1] * np.resize([2, 3, 5], 200))
    op = gr.BinOp(lambda a, b: a + b, 0, lift=lambda k: table[k] * gains[k])
    assert gr.reduce(np.int32([0, 2, 7]), op) == values[[0, 2, 7]] @ [2, 5, 5]


def products(m, v):
    n = np.transpose(m) @ m
    return (
        (m @ v)[1] + (v[:2] @ m)[2] + n[2, 0],
        np.dot(v, v) + np.dot(2, v)[1] + np.matmul(m.T, (1, 2))[0],
        np.cross(v, m[0])[0] - 3 * np.cross(v, m[1])[1] + 7 * np.cross(v, (1, 2, 3))[2],
        np.linalg.norm(v) + np.linalg.norm(m),
    )


def test_products_and_a_new_matrix(device, rng):
    matrix, xs = gr.Param(np.zeros((2, 3))), rng.normal(size=20).astype("f4")
    work = gr.ReduceBuffer(
        gr.asarray(xs), ops.max, axis=(), transform=lambda x: products(matrix, (x, 2 - x, 0.5))
    )
    work.run()
    with counting(device) as made:
        for _ in range(6):
            matrix.value = values = rng.normal(size=(2, 3))
            want = [products(values, (x, 2 - x, 0.5)) for x in xs]
            assert_allclose(work.reduce_sync(), want, atol=2e-5)
    assert made["compute_pipeline"] == 0


def test_a_param_of_float64_keeps_its_digits_beside_float64(either_device):
    origin = gr.Param([5e6 + 0.125, 6e6 + 0.25])
    source = gr.zip(gr.asarray(np.array([5e6, 6e6]), device=either_device), gr.position)
    got = mapped(source, lambda x, at: (origin[at[0]] - x, origin[1] - x))
    assert_array_equal(got, [[0.125, 1e6 + 0.25], [0.25, 0.25]])


def test_a_param_s_value():
    param = gr.Param([[1, 2], [3, 4]])
    assert (param.dtype, param.shape) == (np.int32, (2, 2))
    param.value = param.value.T
    assert_array_equal(pickle.loads(pickle.dumps(param)).value, [[1, 3], [2, 4]])
    assert_array_equal(gr.Param([True, False]).value, [True, False])
    with pytest.raises(ValueError, match="read-only"):
        param.value[0, 0] = 9
    for bad, message in (
        (3, r"shape \(2, 2\) for life"),
        (np.eye(2), "type int32"),
        ([[2**40, 0], [0, 0]], "cannot hold"),
        ([[1], [2, 3]], "must be numbers"),
    ):
        with pytest.raises(gr.ReduceError, match=message):
            param.value = bad
    for bad in np.zeros(257), np.zeros((2, 2, 2)), []:
        with pytest.raises(gr.ReduceError, match="1 to 256"):
            gr.Param(bad)


def test_one_param_may_hold_a_range():
    ends, values = gr.Param([0.0, 4.0]), gr.asarray(np.float32([0, 1, 3, 5]))
    work = gr.ReduceBuffer(values, ops.count, by=gr.bins(values, 2, ends))
    assert_array_equal(work.reduce_sync(), [2, 1])
    ends.value = 1, 5
    assert_array_equal(work.reduce_sync(), [1, 2])


def test_what_cannot_be_indexed_or_multiplied_is_named():
    big, m = gr.asarray(np.zeros(2000, "f4")), gr.Param(np.eye(3))
    for function, message in (
        (lambda x: sum(big), r"all of an array of the shape \(2000,\)"),
        (lambda x: big[x], "must be an integer"),
        (lambda x: big[int(x), 0], "too many indices"),
        (lambda x: m[0, 3], "out of range"),
        (lambda x: (m @ (x, x))[0], r"\(3, 3\) and \(2,\) do not fit"),
        (lambda x: x @ m, "not a number"),
        (lambda x: np.cross((x, x), m[0])[0], "three numbers, not a tuple of 2"),
    ):
        with pytest.raises(gr.ReduceError, match=message):
            mapped(np.float32([1]), function)


def test_small_integers_in_a_table_compute_as_elements_do():
    values, indices = np.uint8([5, 200]), np.int32([0, 1])
    for table in values, gr.asarray(values), gr.Select(values, where=lambda x: x > 0):
        got = gr.Map(indices, lambda k: ~table[k]).reduce_sync()  # noqa: B023
        assert_array_equal(got, ~values, strict=True)

    def of_constants(k):
        one = np.uint16(1)
        return ~values[0], ~(values[1] >> 2), ~(values[k] & values[0]), ~int(values[0]), ~one

    assert_array_equal(gr.Map(indices, of_constants).reduce_sync(), [*map(of_constants, indices)])


@pytest.mark.parametrize("dtype", ["f2", ml_dtypes.bfloat16, "f4"])
def test_captured_floats_compare_as_their_type_does(dtype):
    table, indices = np.array([0.1, 0.3], dtype), np.int32([0, 1])
    first = table[0]

    def compared(k):
        return (
            *(table[k] == 0.1, table[k] < 0.3, table[k] > 0.3, -first == -0.1, first >= 0.1),
            *(first > 0.1, 0.1 in (first,), (first if k else 0) == 0.1, float(first) == 0.1),
            *(first == np.float32(0.1), np.float16(first) == 0.1),
        )

    assert_array_equal(gr.Map(indices, compared).reduce_sync(), [*map(compared, indices)])


@pytest.mark.parametrize(("captured", "element"), [("i8", "i4"), ("i8", "u4"), ("u8", "u4")])
def test_a_captured_integer_of_64_bits_does_not_wrap_at_32(captured, element):
    table, values = np.array([100_000, 7], captured), np.array([100_000, 2**31 - 1], element)
    first = table[0]

    def widened(x):
        return x * first, x * table[x % 2], x + first * 20_000, x << table[1], x * (first + 1)

    assert_array_equal(gr.Map(values, widened).reduce_sync(), [*map(widened, values)])


@pytest.mark.parametrize("step", [np.int64(4), np.uint64(4)])
def test_a_captured_integer_widens_only_what_might_overflow(step):
    values, pixels = np.int32([-9, 2**31 - 1]), np.uint8([3, 254])
    got = gr.Map(values, lambda x: x // step + x % step).reduce_sync()
    assert_array_equal(got, values // 4 + values % 4, strict=True)
    got = gr.Map(pixels, lambda x: x % step).reduce_sync()
    assert_array_equal(got, np.uint32([3, 2]), strict=True)
    assert_array_equal(gr.Map(pixels, lambda x: ~(x & step)).reduce_sync(), ~(pixels & step))


def test_a_captured_uint64_can_count_down_and_meet_negative_numbers():
    values, start = np.int32([-3, 2]), np.uint64(4)

    def counted_down(x):
        left = start
        while left > x:
            left -= 1
        return left, x - start

    assert gr.Map(values, counted_down).reduce_sync().tolist() == [[-3, -7], [2, -2]]


def test_inverting_a_captured_uint64_flips_64_bits():
    table, indices = np.uint64([5, 2**63]), np.int32([0, 1])

    def inverted(k):
        return ~table[k], ~table[0] >> 1

    got = gr.Map(indices, inverted).reduce_sync()
    assert_array_equal(got, np.array([*map(inverted, indices)]), strict=True)


def test_a_hash_with_a_captured_uint64_wraps():
    values, factor = np.uint32([0, 7, 2**32 - 1]), np.uint64(0x9E3779B97F4A7C15)

    def hashed(x):
        h = x * factor - 1
        return (h ^ h >> 33) * factor - x

    assert_array_equal(gr.Map(values, hashed).reduce_sync(), hashed(values), strict=True)
