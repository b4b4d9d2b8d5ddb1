"""Holds scans against NumPy."""

import numpy as np

import gpureduce as gr
from tests.support import make_buffer

# Composes the maps x -> a·x + b modulo 2³², which shows any change of order.
AFFINE = gr.BinOp.from_wesl(
    """
    struct Map { a: u32, b: u32 }
    fn identity() -> Map { return Map(1u, 0u); }
    fn lift(x: u32, index: u32) -> Map { return Map(x | 1u, index); }
    fn combine(f: Map, g: Map) -> Map { return Map(f.a * g.a, f.b * g.a + g.b); }
    """,
    commutative=False,
)


def composed(values, start=(1, 0)):
    a, b = start
    rows = []
    for index, x in enumerate((values | 1).tolist()):
        a, b = a * x % 2**32, (b * x + index) % 2**32
        rows.append((a, b))
    return np.array(rows, np.uint32).T


def scan_of(device, values, *args, **properties):
    """The columns of a matrix are components."""
    properties = {"count": values.size, "components": values[:1].size or 1, **properties}
    buffer = make_buffer(device, values if values.size else np.zeros(1))
    return gr.PrefixScan(buffer, *args, dtype=values.dtype, **properties)


def assert_same(got, want):
    np.testing.assert_array_equal(got, want, strict=True)


def assert_float_sums(got, values):
    exact = values.astype(np.float64)
    assert got.dtype == values.dtype
    assert (np.abs(got - exact.cumsum(axis=0)) <= 1e-6 * np.abs(exact).cumsum(axis=0)).all()
