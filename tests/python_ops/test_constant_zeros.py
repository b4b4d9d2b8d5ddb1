"""Constant zeros and infinities in products and quotients, which drivers would simplify."""

import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpureduce as gr
from gpureduce import ir, ops
from tests.ir.support import device as bare_device
from tests.support import counting

VALUES = np.float32([1, -2, 0, np.inf, -np.inf, np.nan])
LOW = HIGH = np.float32(2)


def literals(v):
    return (
        *(v / 0, v / -0.0, v // 0, v % 0, v * 0, 0.0 * v, 0 / v, 0 // v, 0 % v, np.fmod(v, 0)),
        *(v * math.inf, v / math.inf, math.inf / v, v % math.inf, v // math.inf, v * math.nan),
    )


def ratio(a, b):
    return a / b


def gap(a, b):
    return a - b


def folded(v):
    zero = np.float32(0)
    if v > 0:
        zero = HIGH - LOW
    quotients = products = 0.0
    for k in range(-2, 2):
        quotients += v / k
    for weight in 1.0, 0.0, 2.0:
        products = np.maximum(products, v * weight)
    return (
        *((v - LOW) / (HIGH - LOW), v / zero, ratio(v, HIGH - LOW), v / gap(HIGH * 1, LOW * 1)),
        *(quotients, products, np.float32(1) / np.float32(0), v / (np.int32(v > 0) * 0)),
        *(v * (0.0 if v > 0 else 2.0), v / (0.0 if v > 0 else 2.0), v * (v < 0)),
    )


def doubles(v):
    return v / 0, v * 0, 0 / v, v / math.inf, ratio(v, HIGH - LOW)


@pytest.mark.parametrize(("function", "dtype"), [(literals, "f4"), (folded, "f4"), (doubles, "f8")])
def test_they_give_what_numpy_does(either_device, function, dtype):
    values = VALUES.astype(dtype)
    with np.errstate(all="ignore"):
        want = [function(v) for v in values]
    got = gr.Map(gr.asarray(values, device=either_device), function).reduce_sync()
    assert_array_equal(got, want)


def test_in_kernels_and_operators():
    def divide(out, x):
        out[ir.global_id.x] = x[ir.global_id.x] / 0

    out = np.zeros(3, "f4")
    gr.kernel(divide)(out, VALUES[:3])
    assert_array_equal(out, [np.inf, -np.inf, np.nan])
    op = gr.BinOp(
        lambda a, b: a + b, 0, lift=lambda v: ratio(v, v + v), finish=lambda a: ratio(a, HIGH - LOW)
    )
    assert gr.reduce(VALUES[:2], op) == np.inf


def test_a_sweep_through_zero_keeps_its_shader(device):
    array = gr.asarray(VALUES)
    for number, k in enumerate([0.0, 1.0, 2.0, 0.0, 4.0]):
        with counting(device) as made, np.errstate(all="ignore"):
            assert_array_equal(gr.Map(array, lambda v: v / k).reduce_sync(), VALUES / k)  # noqa: B023
        assert number < 2 or not made["compute_pipeline"]
    assert gr.reduce(np.int32([3]), ops.sum, transform=lambda n: n / 0) == np.inf


def test_other_constants_stay_literals():
    def mean(v):
        total, count = 0.0, 0
        while total < v:
            total, count = total + 2 * v + 0.0, count + 1
        for k in range(4):
            total += v / (k + 1) + k * 0.5
        return max(total / count, 0) if v != math.inf else 0

    assert "^" not in ir.to_wgsl(ir.from_python(mean, np.float32))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_lone_function_needs_no_binding(dtype):
    text = ir.to_wgsl(ir.from_python(literals, dtype), features=bare_device().features)
    assert "uniform" not in text
    bare_device().create_shader_module(code=text)
