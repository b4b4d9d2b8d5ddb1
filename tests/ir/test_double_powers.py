"""Exponentials, logarithms and powers of float64, over its whole range."""

import numpy as np
import pytest

from tests.ir.support import NATIVE_AND_SOFT, device, elementwise
from tests.support import need_features


@pytest.fixture(params=NATIVE_AND_SOFT)
def assert_close(request):
    need_features(device(), *request.param)

    def check(function, a, b, tolerance=2e-15):
        with np.errstate(all="ignore"):
            expected = function(a, b)
        computed, _ = elementwise(function, a, b, request.param)
        np.testing.assert_allclose(computed, expected, tolerance, 1e-322)

    return check


@pytest.mark.parametrize("function", [np.log, np.log2, np.log10, np.log1p, np.cbrt])
def test_logarithms_and_roots(assert_close, rng, function):
    near_one = 1 + rng.normal(size=500) * 10 ** rng.uniform(-16, 0, 500)
    values = np.concatenate([10 ** rng.uniform(-307, 308, 1000), near_one, near_one - 1])
    values = np.append(values, [np.finfo(float).max, np.finfo(float).tiny])
    assert_close(lambda x, _: function(x), values, values)


@pytest.mark.parametrize("function", [np.exp, np.exp2, np.expm1])
def test_exponentials(assert_close, rng, function):
    small = rng.normal(size=500) * 10 ** rng.uniform(-20, 1, 500)
    values = np.concatenate([rng.uniform(-700, 1100, 1000), small, [709.78, 1023.9, -1e300, 1e300]])
    assert_close(lambda x, _: function(x), values, values)


def test_powers_stay_accurate_up_to_the_ends_of_the_range(assert_close, rng):
    near_one = 1 + rng.uniform(-0.5, 0.5, 1000) * 10 ** -rng.exponential(3, 1000).clip(0, 13)
    bases = np.concatenate([10 ** rng.uniform(-300, 300, 1000), near_one])
    exponents = rng.uniform(-700, 720, 2000) / np.log(bases)
    assert_close(lambda x, y: x**y, bases, exponents, 1e-14)
    assert_close(lambda x, y: x**y, -rng.uniform(0, 9, 200), np.arange(-100.0, 100), 1e-14)


def test_logarithms_of_whole_powers_are_whole(assert_close):
    exponents = np.arange(-300.0, 300)
    twos, tens = 2**exponents, np.array([float(f"1e{n:.0f}") for n in exponents])
    assert_close(lambda x, y: np.log2(x) + np.log10(y), twos, tens, 0)
