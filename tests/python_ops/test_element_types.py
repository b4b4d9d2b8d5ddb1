"""Python functions on each type of element, against NumPy and against exact arithmetic."""

import math
import pickle
import random

import ml_dtypes
import numpy as np
import pytest

import gpureduce as gr
from gpureduce import ir, ops
from tests.ir.support import awkward
from tests.support import LONG, make_texture, need_features, random_values

HALVES = [np.float16, ml_dtypes.bfloat16]


def mapped(values, function, device=None):
    """`function` of each element, from a reduction along an axis of length one."""
    return gr.reduce(values[:, None], ops.max, axis=1, transform=function, device=device)


def called(text, *arguments):
    with np.errstate(all="ignore"):
        return eval(text, {"np": np, "math": math})(*arguments)


def every(dtype):
    info = np.iinfo(dtype)
    return np.arange(info.min, info.max + 1).astype(dtype)


@pytest.mark.parametrize(
    ("dtype", "text"),
    [
        (bool, "~x"),
        (bool, "~(x & (x == 1)) | np.logical_not(x)"),
        (bool, "~(x ^ True)"),
        (np.uint8, "~x"),
        (np.uint8, "np.invert(x >> 2) - (~x > 100)"),
        (np.uint8, "~np.where(x > 9, np.clip(x, 20, 200), 0)"),
        (np.uint8, "np.uint8(x * x) + np.int16(np.int8(x))"),
        (np.uint8, "np.uint32(x) - 128"),
        (np.uint16, "~(x & 0xFF0)"),
        (np.int8, "~x"),
        (np.int16, "np.uint16(x)"),
    ],
)
def test_bits_and_conversions_are_those_of_the_element_s_own_type(dtype, text):
    values = np.array([True, False]) if dtype is bool else every(dtype)
    text = f"lambda x: {text}"
    np.testing.assert_array_equal(mapped(values, text), called(text, values.astype(dtype)))


def centred(x):
    if x < 3:
        return 0
    return x


def summed(x):
    total = 0
    for shift in range(3):
        total += (x >> shift) - 100
    return total


@pytest.mark.parametrize(
    ("dtype", "function"),
    [
        (np.uint8, lambda x: int(x) - 128),
        (np.uint8, lambda x: ~int(x)),
        (np.uint8, lambda x: abs(x - 128) + -x // 7 + (x - 200) / 4),
        (np.uint8, lambda x: (centred(x) - 128) * 2),
        (np.uint8, lambda x: (x & ~0xF) - round(x) - math.floor(x)),
        (np.uint8, lambda x: x + (x > 50) * 10 - 128),
        (np.uint8, summed),
        (np.uint16, lambda x: x * x - x),
        (np.uint16, lambda x: max(x, -3) ** 2),
        (np.uint16, lambda x: max(x, (x > 9) - 3) - 5),
        (np.uint16, lambda x: x * (x - 1)),
        (np.uint16, lambda x: (x - 1000) ** 2),
        (np.uint16, lambda x: max(x - 1000, 5) ** 2),
    ],
)
def test_arithmetic_on_small_unsigned_integers_is_exact(dtype, function):
    values = every(dtype)
    assert mapped(values, function).tolist() == [function(x) for x in values.tolist()]


def test_a_result_that_cannot_be_negative_stays_unsigned():
    for function in (lambda x: 255 - x), (lambda x: x * x), (lambda x: abs(x - 9)), int:
        assert mapped(every(np.uint8), function).dtype == np.uint32


def random_expression(rng, depth):
    """Over one 8-bit `x`, with products bounded so that every step fits in 32 bits."""
    if depth == 0:
        return rng.choice(["x", "x", "x", "int(x)", "(x > 50)", "1", "7", "100", "300"])
    a, b = (random_expression(rng, depth - 1) for _ in range(2))
    forms = [f"{a} {op} {b}" for op in ("+", "-", "-", "-", "&", "|", "^", "<", "==", "or")]
    forms += [f"{a} {op} ({b} or 3)" for op in ("//", "%")]
    forms += [f"{name}({a}, {b})" for name in ("min", "max")]
    forms += [f"-{a}", f"abs({a})", f"{a} * ({b} % 19)", f"{a} << 3", f"{a} >> ({b} & 3)"]
    return f"({rng.choice([*forms, f'{a} if x % 3 else {b}'])})"


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int8, np.uint16, np.int16, np.int64])
@pytest.mark.directx
def test_random_integer_expressions_are_exact(device, rng, dtype):
    if dtype is np.int64:
        need_features(device, "shader-int64")
    values = random_values(rng, np.int32 if dtype is np.int64 else dtype, 200).astype(dtype)
    values[:3] = 0, 1, 100
    for seed in range(60 if LONG else 3):
        writer = random.Random(f"{dtype.__name__} {seed}")
        text = f"lambda x: {' + '.join(random_expression(writer, 3) for _ in range(6))}"
        assert mapped(values, text).tolist() == [called(text, x) for x in values.tolist()], text


def test_an_element_keeps_its_type_from_one_function_to_the_next(device, rng):
    image = random_values(rng, np.uint8, (9, 11, 4))
    brightest = {"source_component": lambda t: max(t.r, t.g), "transform": lambda x: ~x - 128}
    got = gr.reduce(make_texture(device, image), ops.sum, **brightest)
    assert got == ((~image[..., :2].max(-1)).astype(int) - 128).sum()

    flags = image > 99
    assert gr.reduce(flags, ops.count, where=lambda x: ~x) == (~flags).sum()
    falses = gr.BinOp(lambda a, b: a + b, 0, lift=lambda x: ~x)
    assert gr.reduce(image, falses, transform=lambda x: x > 99) == (~flags).sum()


def test_operators_see_small_elements_as_functions_do(rng):
    values = rng.integers(0, 100, 5000, np.uint8)
    offsets = gr.BinOp(lambda a, b: a + b, 0, lift=lambda x: x - 128)
    assert gr.reduce(values, offsets) == (values.astype(int) - 128).sum()
    assert gr.reduce(values, gr.BinOp(max, 0, finish=lambda a: a - 128)) == int(values.max()) - 128
    flags = values > 50
    assert gr.reduce(flags, gr.BinOp(lambda a, b: ~(a ^ b), True)) == ((~flags).sum() % 2 == 0)


def comparisons(x, limit):
    tests = x < limit, x <= limit, x == limit, limit != x, limit < abs(x), -x >= -limit
    tests = (*tests, np.maximum(x, 0) >= limit, np.where(x > 0, x, 0) > limit)
    return sum(test * 2**place for place, test in enumerate(tests))


@pytest.mark.parametrize("dtype", [*HALVES, np.float32, np.float64])
def test_a_python_number_takes_the_type_of_the_element_that_it_is_compared_with(device, rng, dtype):
    limits = [0.1, 0.7, -0.3, 2049.0, 1e-7, 1e6, math.inf, *rng.normal(size=5).tolist()]
    with np.errstate(over="ignore"):
        exact = np.array([*limits, 0, np.nan]).astype(dtype)
        values = np.concatenate([exact, np.nextafter(exact[:4], dtype(9e3))])
    param = gr.Param(0.5)
    # Older releases of ml_dtypes do not yet round a Python number themselves.
    typed = float if np.issubdtype(dtype, np.floating) else dtype
    for limit in limits:
        param.value = limit
        with np.errstate(all="ignore"):
            expected = comparisons(values, typed(limit))
        got = mapped(values, lambda x: comparisons(x, param))
        np.testing.assert_array_equal(got, expected, f"Param({limit})")
    for limit in 0.1, 0.7, 2049:
        got = mapped(values, lambda x, limit=limit: comparisons(x, limit))
        with np.errstate(all="ignore"):
            np.testing.assert_array_equal(got, comparisons(values, typed(limit)), str(limit))


def test_numbers_with_a_type_of_their_own_are_not_rounded_to_halves():
    values, double, single = np.float16([0.1, 0.1, 0.2]), np.float64(0.1), np.float32(0.1)
    param = gr.Param(0.1, dtype=np.float32)
    for where in (
        lambda x: x >= double,
        lambda x: x >= single,
        lambda x: x >= param,
        lambda x: np.float32(x) >= 0.1,
    ):
        assert gr.reduce(values, ops.count, where=where) == (values >= single).sum()


def test_halves_are_computed_with_in_float32_and_can_be_rounded_back(rng):
    values = random_values(rng, np.float16, 500)
    singles = values.astype(np.float32)
    np.testing.assert_array_equal(mapped(values, lambda x: x * x), singles * singles)
    spread = singles * np.float32(2) ** rng.integers(-35, 12, 500).astype(np.float32) * 1.5
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(mapped(spread, np.float16), spread.astype(np.float16))


def test_a_param_keeps_its_digits_beside_float64(either_device):
    param, ones = gr.Param(0.1), np.ones(3)
    for value in 0.1, -1e-300, 3e38, -math.inf, math.nan, 0.0:
        param.value = value
        np.testing.assert_array_equal(mapped(ones, lambda x: x * -param, either_device), -value)
    param.value = 0.1
    copy = pickle.loads(pickle.dumps(param))
    assert ir.interpret(ir.from_python(lambda x: x * copy, np.float64), 1) == 0.1
    assert mapped(ones, lambda x: np.float32(x) * param).dtype == np.float32

    @gr.kernel
    def scale(values):
        values[ir.global_id.x] *= param

    scale(ones, device=either_device)
    assert ones.tolist() == [0.1] * 3


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
@pytest.mark.parametrize(
    "text",
    [
        "x * x + 10**12",
        "x // 1000 - x % (2**40 + 1)",
        "(x >> 33) ^ (x << 7) ^ ~x ^ (1 << (x & 31) + 20)",
        "np.where(x > 2**53, np.maximum(x, 2**60), np.sign(x)) + (x < -1) + (x == 2**63)",
        "x ** 3 + abs(x)",
        "x / 4 + x * 0.5",
        "np.int32(x)",
        "np.where(np.int64(np.int32(x)) < 5, 2**40, np.uint64(np.uint32(x)) < 2**32 + 1)",
    ],
)
def test_64_bit_integers_agree_with_numpy(either_device, rng, dtype, text):
    values = np.concatenate([awkward(dtype), random_values(rng, dtype, 100)])
    got, expected = (
        mapped(values, f"lambda x: {text}", either_device),
        called(f"lambda x: {text}", values),
    )
    assert got.dtype == expected.dtype
    np.testing.assert_array_equal(got, expected)


def factorial_and_more(x):
    product = 1
    for factor in range(1, x + 1):
        product *= factor
    for step in range(x << 33, 0, -(2**34)):
        product += step
    return product + (x > 3) * 10**9 * 9 + int(x * 1e10) + (5, 6, 7)[x % 3 - 3]


def test_python_s_integers_have_64_bits_beside_such_elements(either_device):
    assert gr.reduce([1, 2, 3], ops.sum, transform=lambda x: x * x, device=either_device) == 14
    got = mapped(np.arange(20), factorial_and_more, either_device)
    assert got.tolist() == [factorial_and_more(x) for x in range(20)]


def test_64_bit_integers_compare_exactly_across_signs(either_device):
    values, negative = awkward(np.uint64), gr.Param(-2)

    def function(x, other):
        return (x > other) + 2 * (np.int64(x) < x) + 4 * (min(x, other) < 0)

    expected = [function(x, -2) for x in values]
    assert mapped(values, lambda x: function(x, negative), either_device).tolist() == expected


def test_operators_and_kernels_take_64_bit_integers(either_device, rng):
    values = rng.integers(-(2**50), 2**50, 1000)
    least = gr.BinOp(min, (2**63 - 1, 0), lift=lambda x, index: (x, index))
    assert gr.reduce(values, least, device=either_device) == (values.min(), values.argmin())

    @gr.kernel
    def gather(out, source, order):
        out[ir.global_id.x] = source[order[ir.global_id.x]] * 3

    out, order = np.zeros_like(values), rng.permutation(1000)
    gather(out, values, order, device=either_device)
    np.testing.assert_array_equal(out, values[order] * 3)
