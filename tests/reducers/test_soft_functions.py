"""Python functions and operators on numbers of 64 bits, on devices that lack their types."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpureduce as gr
from examples.log_sum_exp import log_sum_exp
from gpureduce import ops
from gpureduce.ir import global_id
from gpureduce.testing import check_op
from tests.support import (
    make_texture,
    need_features,
    new_device,
    random_values,
    too_long_for_swiftshader,
)


@pytest.fixture(scope="module", params=[(), ("shader-int64",), ("shader-f64",)], ids=str)
def lacking(request, device):
    """With none of the 64-bit features, like pygfx's device, or with only one, like a Mac."""
    need_features(device, *request.param)
    return new_device(required_features=list(request.param))


def test_where_compares_every_digit(lacking):
    values = np.array([0.5, np.nextafter(0.5, 1), np.nan, -np.inf, 7])
    assert gr.reduce(values, ops.count, where=lambda x: x > 0.5, device=lacking) == 2


def test_where_may_give_a_number(plain_device):
    values = np.array([0.0, -0.0, 5e-324, np.nan])
    assert gr.reduce(values, ops.count, where=lambda x: x, device=plain_device) == 2


def test_counts_are_functions_arguments(plain_device, rng):
    labels = rng.integers(0, 9, 500, np.int32)
    counts = gr.ReduceBuffer(
        gr.asarray(labels, device=plain_device), ops.count, by=labels, groups=10
    )
    found = gr.reduce(counts, ops.sum, transform=lambda c: math.log1p(c))
    assert_allclose(found, np.log1p(np.bincount(labels)).sum(), 1e-15)


def test_captured_numbers_keep_64_bits(lacking):
    wide = [np.array([each]) for each in (2**53 + 1, np.uint64(2**64 - 3), 0.1)]
    signed, unsigned, double = (gr.asarray(each, device=lacking) for each in wide)
    found = gr.reduce(
        gr.asarray(np.float32([3]), device=lacking),
        ops.max,
        transform=lambda x: (signed % 10, unsigned % 10, x * double),
    )
    assert found.tolist() == [3, 3, 3 * 0.1]


def test_a_zip_of_mixed_types_may_give_a_tuple(plain_device, rng):
    a, b, c = (random_values(rng, dtype, 300) for dtype in ("f8", "i8", "f4"))
    found = gr.reduce(
        gr.zip(a, b, c), ops.max, transform=lambda a, b, c: (a / c, b, c), device=plain_device
    )
    assert_array_equal(found, [(a / c).max(), float(b.max()), c.max()])


def test_a_texel_s_component_may_have_64_bits(plain_device, rng):
    image = random_values(rng, np.uint32, (5, 7, 2))
    found = gr.reduce(
        make_texture(plain_device, image),
        ops.max,
        source_component=lambda t: np.uint64(t.r) << 32 | t.g,
    )
    assert found == image[..., ::-1].copy().view(np.uint64).max()


def test_operators(lacking, rng):
    values = rng.integers(-(2**60), 2**60, 1000)
    least = gr.BinOp(min, (2**63 - 1, 0), lift=lambda x, index: (x, index))
    found = gr.reduce(values, ops.fuse(least=least, mean=ops.mean), device=lacking)
    assert found.least == (values.min(), values.argmin())
    assert_allclose(found.mean, values.mean(), 1e-13)


def test_an_operator_of_exponentials(plain_device, rng):
    too_long_for_swiftshader(plain_device)
    values = rng.normal(size=300) * 100
    found = gr.reduce(values, log_sum_exp, device=plain_device)
    assert_allclose(found, np.logaddexp.reduce(values), 1e-14)


def test_a_scan_and_its_laws(plain_device, rng):
    values, op = random_values(rng, np.uint64, 3000), gr.BinOp(lambda a, b: a ^ b, 0)
    found = gr.PrefixScan(gr.asarray(values, device=plain_device), op).reduce_sync()
    assert_array_equal(found, np.bitwise_xor.accumulate(values))
    check_op(op, np.uint64, device=plain_device)


def test_kernels(lacking, rng):
    @gr.kernel
    def scale(out, counts, gain: np.float64, offset: np.int64):
        out[global_id.x] *= (counts[global_id.x] + offset) * gain

    values, counts = rng.normal(size=100), rng.integers(0, 2**40, 100)
    expected = values * ((counts - 2**50) * 0.1)
    scale(values, counts, 0.1, -(2**50), device=lacking)
    assert_array_equal(values, expected)
