"""Element functions of several arguments, and those that give tuples, called from a shader."""

import numpy as np
import pytest

import gpureduce as gr
from gpureduce.gpu._code import link_kernel
from gpureduce.ir._param import param_words
from gpureduce.ops._element_function import Indices, Texel
from gpureduce.ops._elements import WGSL_NAMES, widened
from gpureduce.ops._expressions import expression_of
from gpureduce.testing._compute import run_program
from gpureduce.wesl._sources import SourceText
from tests.support import need_features, random_values

COUNT = 50
UINT8, FLOAT16, FLOAT32 = map(np.dtype, ("u1", "f2", "f4"))


def applied_to(device, function, *given):
    """`function` of each row. Each of `given` is an argument's description, and its values."""
    arguments = [argument for argument, _ in given]
    applied = expression_of(function, "transform").apply_to("f", arguments, device, tuples=True)
    length, held = applied.length or 1, WGSL_NAMES[widened(applied.result)]
    lines, passed, inputs = [], [], {}
    for number, (_, values) in enumerate(given):
        rows = inputs[f"in{number}"] = values.astype(widened(values.dtype)).reshape(-1)
        width, scalar = rows.size // COUNT, WGSL_NAMES[rows.dtype]
        lines.append(f"@buffer var<storage> in{number}: array<{scalar}, {rows.size}>;")
        items = ", ".join(f"in{number}[i * {width} + {k}]" for k in range(width))
        passed.append(f"vec{width}({items})" if width > 1 else items)
    parts = [f"y[{k}]" for k in range(length)] if length > 1 else ["y"]
    stores = " ".join(f"out[i * {length} + {k}] = {held}({part});" for k, part in enumerate(parts))
    lines += [
        f"@buffer var<storage, read_write> out: array<{held}, {COUNT * length}>;",
        "@compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {",
        f"let i = id.x; let y = f::apply({', '.join(passed)}); {stores} }}",
    ]
    if applied.code.params:
        inputs["param_words"] = param_words(applied.code.params)
    program = link_kernel(SourceText("\n".join(lines), "<test>"), applied.code)
    out = np.asarray(run_program(program, device, inputs, COUNT)["out"])
    return out.reshape((COUNT, length) if applied.length else COUNT), applied.result


def column(rng, dtype):
    return np.dtype(dtype), random_values(rng, dtype, COUNT)


def test_each_argument_has_its_own_type(plain_device, rng):
    given = [column(rng, dtype) for dtype in ("u1", "u1", "bool", "f2")]
    a, b, flag, half = (values for _, values in given)
    half[::2], limit = 0.1, gr.Param(0.1)
    got, _ = applied_to(
        plain_device, lambda a, b, flag, half: (a - b) * ~flag + (half >= limit), *given
    )
    np.testing.assert_array_equal(got, (a.astype(int) - b) * ~flag + (half >= 0.1))


def test_a_library_function_takes_as_many_arguments_as_there_are(plain_device, rng):
    a, b = column(rng, "f4"), column(rng, "i2")
    got, _ = applied_to(plain_device, np.subtract, a, b)
    np.testing.assert_array_equal(got, a[1] - b[1])


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_indices_are_a_tuple_whose_differences_may_be_negative(plain_device, rng, axes):
    at = rng.integers(0, 1000, (COUNT, axes), np.uint32)
    given = column(rng, "f4"), (Indices(axes), at)
    got, dtype = applied_to(plain_device, lambda _, at: [index - 500 for index in at], *given)
    np.testing.assert_array_equal(got, at.astype(int) - 500)
    assert dtype == np.int32


@pytest.mark.parametrize(
    ("function", "dtype"),
    [
        (lambda t, x: (t.r, x, x > 0, 2), "f4"),
        (lambda t, x: (t.b, t.g, t.r), "u1"),
        (lambda t, x: (t.r - 128, t.a), "i4"),
        (lambda t, x: (x > 0, t.r > 99), "bool"),
        (lambda t, x: (x,), "f4"),
    ],
)
def test_a_tuple_is_promoted_to_one_type(plain_device, rng, function, dtype):
    texels, x = random_values(rng, UINT8, (COUNT, 4)), column(rng, "f4")
    got, result = applied_to(plain_device, function, (Texel(UINT8), texels), x)
    named = np.rec.fromarrays(texels.T.astype(int), names="r,g,b,a")
    np.testing.assert_array_equal(got, np.stack(np.broadcast_arrays(*function(named, x[1])), 1))
    assert result == dtype


def test_64_bit_arguments_promote_as_in_numpy(device, rng):
    need_features(device, "shader-int64", "shader-f64")  # For the shader that calls the function.
    a, b = column(rng, "i8"), column(rng, "f4")
    got, result = applied_to(device, lambda a, b: (a, b), a, b)
    np.testing.assert_array_equal(got, np.stack([a[1], b[1]], 1))
    assert result == np.float64


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda a, b: [a for _ in range(33)], "up to 32"),
        (lambda a, b: (a, (b, b)), "flat tuple"),
        (lambda a: a, r"takes \(a\), but is given \(2 positional\)"),
    ],
)
def test_other_shapes_are_refused(device, function, message):
    with pytest.raises(gr.ReduceError, match=message):
        expression_of(function, "transform").apply_to("f", [FLOAT16, FLOAT32], device, tuples=True)
