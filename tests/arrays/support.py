"""Operators whose results show that each element was read once, with its index, or in order."""

import itertools
import math

import numpy as np

import gpureduce as gr
from tests.support import assert_reduced

WEIGHTED = gr.BinOp.from_wesl("""
    fn identity() -> u32 { return 0u; }
    fn lift(x: u32, index: u32) -> u32 { return x * (2u * index + 1u); }
    fn combine(a: u32, b: u32) -> u32 { return a + b; }
    fn finish(a: u32) -> u32 { return a + 7u; }
""")

# The weighted elements as the digits of a number in base 31.
DIGITS = gr.BinOp.from_wesl(
    """
    fn identity() -> vec2u { return vec2u(0u, 1u); }
    fn lift(x: u32, index: u32) -> vec2u { return vec2u(x * (2u * index + 1u), 31u); }
    fn combine(a: vec2u, b: vec2u) -> vec2u { return vec2u(a.x * b.y + b.x, a.y * b.y); }
    fn finish(a: vec2u) -> u32 { return a.x + 7u; }
    """,
    commutative=False,
)


def lines_of(array, axis):
    """The kept axes, then one with each result's elements in row-major order."""
    rank = array.ndim
    reduced = range(rank) if axis is None else sorted(int(k) % rank for k in np.atleast_1d(axis))
    moved = array.transpose([k for k in range(rank) if k not in reduced] + list(reduced))
    split = rank - len(reduced)
    return moved.reshape(*moved.shape[:split], math.prod(moved.shape[split:]))


def expected(op, array, axis=None):
    lines = lines_of(array, axis).astype(np.uint32)
    length = lines.shape[-1]
    weights = 2 * np.arange(length, dtype=np.uint32) + 1
    if op is DIGITS:
        weights *= np.power(np.uint32(31), np.arange(length, dtype=np.uint32))[::-1]
    return np.add((lines * weights).sum(-1, np.uint32), 7, dtype=np.uint32)


def assert_same(got, want):
    np.testing.assert_array_equal(got, want, strict=True)


def assert_each_line(name, got, array, axis):
    """Holds a built-in against NumPy, line by line. Masked elements are left out."""
    lines = lines_of(array, axis)
    for place in np.ndindex(lines.shape[:-1]):
        if isinstance(got, tuple):
            assert {field.shape for field in got} == {lines.shape[:-1]}
            one = type(got)(*(field[place] for field in got))
        else:
            assert got.shape == lines.shape[:-1]
            one = got[place]
        assert_reduced(name, one, np.ma.compressed(lines[place]))


def every_choice_of_axes(rank):
    return [axes for n in range(rank + 1) for axes in itertools.combinations(range(rank), n)]
