"""Translated functions compute what Python computes, on the device and in the interpreter."""

import enum
import math
import operator
from collections import namedtuple
from typing import NamedTuple

import numpy as np
import pytest

from gpureduce import ir
from tests.ir.support import WIDE, awkward, elementwise, pairs

INTEGERS = np.array([-17, -6, -3, -1, 1, 2, 3, 6, 40], np.int32)
FLOATS = np.array([-7.5, -3, -0.1, 0.1, 1, 2.5, 3, 6], np.float32)
WEIGHTS = np.array([0.25, 0.5, 2.0])


class Span(NamedTuple):
    low: float
    high: float = 100


class Level(enum.IntEnum):
    HIGH = 3


def check(function, a, b, rtol=0.0, features=WIDE):
    a, b = pairs(a, b)
    expected = [function(x, y) for x, y in zip(a.tolist(), b.tolist(), strict=True)]
    for result in elementwise(function, a, b, features):
        np.testing.assert_allclose(result, np.array(expected, float), rtol=rtol)


def greatest_common_divisor(a, b):
    while b:
        a, b = b, a % b
    return abs(a)


def skips_and_stops(a, b):
    total = 0
    for i in range(a, 20, 3):
        if i % 2:
            continue
        for j in reversed(range(b % 4)):
            if j == 1:
                break
            total += j
        if total > 30:
            return -total
        total += i
    return total


def changes_type(a, b):
    a = a & 7
    a = a / 2
    total = 0
    for _ in range(3):
        total = total * 0.5 + a + b
    return total


def leaves_an_endless_loop(a, b):
    while True:
        a += 5
        latest = a * b
        if a > 10:
            break
    return latest


def reads_what_the_last_trip_assigned(a, b):
    for i in range(9, 0, -2):
        pair = i * a, b
        if i < b:
            break
    return pair[0] + i


def widen(span, x, *, margin=0):
    return span._replace(low=min(span.low, x) - margin)


def uses_named_tuples(a, b):
    low, high = widen(widen(Span(a), b, margin=2), x=-4)
    return high - low


def uses_reserved_names(loop, var):
    fn, let, f32, select, größe = loop, var, 2, 3, 4
    return fn * f32 + let * select + größe


def twice(function, x):
    return function(function(x))


def walks_tuples(a, b):
    total = sum(w * v for w, v in zip(WEIGHTS, (a, b, 1), strict=True))
    for number, value in enumerate((a, b, a * b)):
        total += number * value
    return total + WEIGHTS[a % 3] + (a, b)[b % 2 - 2] + len((a, b, 1)[1:])


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: a // b * 100 + a % b,
        lambda a, b: a**3 - (-2) ** abs(b % 5) + divmod(a, b)[1],
        lambda a, b: -6 < a <= b < 6,
        lambda a, b: (a > 0 and b) or -a,
        lambda a, b: (a > 0) + (b > 0) + (a in (1, 2, 40)) * Level.HIGH,
        lambda a, b: max((a, 1), (b, 2))[1] + ((a, b) < (b, 3)),
        lambda a, b: twice(abs, a) + twice(operator.neg, b) + np.sign(a) + np.clip(a, -2, b),
        greatest_common_divisor,
        skips_and_stops,
        changes_type,
        leaves_an_endless_loop,
        reads_what_the_last_trip_assigned,
        uses_named_tuples,
        uses_reserved_names,
        walks_tuples,
    ],
)
def test_integer_functions_match_python(function):
    check(function, INTEGERS, INTEGERS)
    check(function, INTEGERS.astype(np.int64), INTEGERS, features=frozenset())


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: a // b,
        lambda a, b: a % b,
        lambda a, b: a / b + a**-2 + abs(a) ** b + abs(b) ** 0.5,
        lambda a, b: math.floor(a) * 100 + math.ceil(b) * 10 + round(a) + int(b),
        lambda a, b: math.log(abs(a) + 2, 3) + math.hypot(a, b, 1) + math.degrees(math.atan2(1, b)),
        lambda a, b: np.where(~np.isnan(a) & (a > b), np.square(a), round(b / 3, 1)),
    ],
)
@pytest.mark.directx
def test_float_functions_match_python(function):
    check(function, FLOATS, FLOATS, rtol=2e-5)


def test_float64_functions_match_python_on_a_device_without_features():
    def function(a, b):
        whole = math.floor(a) * 100 + math.ceil(b) * 10 + round(a) + int(b) + a // b
        return whole + a % b + a**-2 + abs(a) ** b + math.hypot(a, b, 1) + round(b / 3, 1)

    check(function, FLOATS.astype(np.float64), FLOATS.astype(np.float64), 1e-14, frozenset())


def test_integer_division_is_true_division():
    check(lambda a, b: a / b, INTEGERS, INTEGERS, rtol=1e-6)


@pytest.mark.parametrize(
    ("dtype", "features"), [(np.float32, WIDE), (np.float64, WIDE), (np.float64, frozenset())]
)
@pytest.mark.directx
def test_comparisons_with_nan_match_python(dtype, features):
    def flags(a, b):
        tests = (
            a < b,
            a <= b,
            a == b,
            a != b,
            a != a,
            not a < 1,
            not a >= b,
            bool(a),
            a < math.inf,
        )
        return sum(test << place for place, test in enumerate(tests))

    check(flags, awkward(dtype), awkward(dtype), features=features)


@pytest.mark.parametrize("dtype", [np.int32, np.uint32])
@pytest.mark.directx
def test_integers_compare_exactly_with_any_constant_and_either_sign(dtype):
    def flags(a, b):
        tests = (
            a < -1,
            a > 3000000000,
            a < 2**40,
            a > 16777216.5,
            a == 0.5,
            a <= -2.5,
            a < math.inf,
        )
        tests = (*tests, a != math.nan, a < b, b <= a, a == b, min(a, b) < 0, max(a, b) > 2**31)
        return sum(test << place for place, test in enumerate(tests))

    check(flags, awkward(dtype), awkward(np.int32))


@pytest.mark.parametrize(
    ("text", "type", "argument", "expected"),
    [
        ("x + 1", np.uint32, 2**32 - 2, np.uint32(2**32 - 1)),
        ("x - 1", np.uint32, 2**32 - 1, np.int64(2**32 - 2)),
        ("x * 0.5", np.uint32, 3, np.float32(1.5)),
        ("x * -1", np.uint32, 3, np.int64(-3)),
        ("x & ~0xff", np.uint32, 2**32 - 1, np.uint32(0xFFFFFF00)),
        ("x & 0xffffffff", np.int32, -1, np.uint32(2**32 - 1)),
        ("x / 2**32", np.uint32, 2**31, np.float32(0.5)),
        ("x * 0.1", np.float64, 1, np.float64(0.1)),
        ("0.1 if x else 0.2", np.float64, 1, np.float64(0.1)),
        ("x + 1e39", np.float32, 1, np.float32(np.inf)),
        ("x + float('-inf')", np.int32, 1, np.float32(-np.inf)),
    ],
)
def test_literals_adapt_to_what_they_meet(text, type, argument, expected):
    result = ir.interpret(ir.from_python(f"lambda x: {text}", type), argument)
    assert (result, result.dtype) == (expected, expected.dtype)


def test_overflow_among_constants_reaches_the_device_as_ordinary_arithmetic():
    def function(a, b):
        wrapped = np.int32(2**31 - 1) + np.int32(1) + a // 0 + a % 0 + (a << 40)
        return wrapped if b > 0 and np.float32(3e38) < 1 / 0 and math.isnan(math.sqrt(-1)) else 5

    for result in elementwise(function, INTEGERS, INTEGERS):
        np.testing.assert_array_equal(result, np.where(INTEGERS > 0, -(2**31), 5))


def test_branches_on_captured_settings_are_decided_when_translating():
    def make(mode, limit):
        return lambda x: (abs(x) if mode == "abs" else x) if limit is None else min(x, limit)

    assert ir.from_python(make("abs", None), np.int32) == ir.from_python(lambda x: abs(x), np.int32)
    assert ir.interpret(ir.from_python(make("", 2), np.int32), 7) == 2


@pytest.mark.parametrize("whole", [np.sum, np.prod, np.any, np.all, np.min, np.max])
def test_numpy_reduces_nested_tuples_over_all_axes(whole):
    def function(a, b):
        return whole(((a, b), (b, a * 2)))

    kernel = ir.from_python(function, np.int32, np.int32)
    for pair in (0, 0), (0, 3), (2, -5):
        assert ir.interpret(kernel, *pair) == function(*pair)


def test_tuples_go_in_and_come_out():
    Pair = namedtuple("Pair", "self total")
    kernel = ir.from_python(lambda p, q: Pair(p[0], (q.low, True)), (np.int32, np.uint32), Span)
    result = ir.interpret(kernel, (1, 2), (3.5, 4.5))
    assert (result.self, result.total) == (1, (3.5, True))
