"""A string is WGSL. One that is written as Python gets advice that works."""

import numpy as np
import pytest

import gpureduce as gr
from gpureduce import ops


@pytest.mark.parametrize(
    ("dtype", "text", "advice", "corrected"),
    [
        ("f4", "x**2", "x * x", "x * x"),
        ("i4", "x ** 2", "pow(f32(x), 2.0)", "pow(f32(x), 2.0)"),
        ("u1", "x > 0.5", "write f32(x)", "f32(x) > 0.5"),
        ("i2", "x * 1e-3", "write f32(x)", "f32(x) * 1e-3"),
        ("u2", "x > -1", "write i32(x)", "i32(x) > -1"),
        ("f4", "x > 1 and x < 4", "&&", "x > 1 && x < 4"),
        ("f4", "1 < x < 4", "cannot chain", "1 < x && x < 4"),
        ("f4", "x if x > 2 else 0", "select(b, a, c)", "select(0, x, x > 2)"),
        ("f4", "np.sqrt(x)", "write sqrt(x)", "sqrt(x)"),
        ("f4", "int(x)", "i32(x)", "i32(x)"),
    ],
)
def test_both_remedies_give_what_python_would(dtype, text, advice, corrected):
    values = np.arange(1, 7).astype(dtype)
    with pytest.raises(gr.ReduceError) as caught:
        gr.reduce(values, ops.sum, transform=text)
    first_line = str(caught.value).splitlines()[0]
    assert advice in first_line
    function = first_line[first_line.index("lambda x") :]
    expected = sum(map(eval(function), values.tolist()))
    for transform in corrected, function:
        np.testing.assert_allclose(gr.reduce(values, ops.sum, transform=transform), expected, 1e-5)


def test_wgsl_with_another_mistake_keeps_the_compiler_s_words():
    with pytest.raises(gr.ReduceError, match=r"(?s)lambda x: \.\.\.\n.*nowhere"):
        gr.reduce(np.float32([1]), ops.sum, transform="f32(nowhere)")
