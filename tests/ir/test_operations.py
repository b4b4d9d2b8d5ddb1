"""Every operation and conversion of the IR, on the device against NumPy."""

import itertools

import numpy as np
import pytest

from gpureduce import ir
from gpureduce.ir import Scalar
from gpureduce.ir._core._operations import OPERATIONS
from tests.ir.support import LONG, WIDE, awkward, device, on_both, pairs
from tests.support import awkward_float64, need_features, random_values

ROUNDED = {"divide", "floor_divide", "sqrt", "hypot", "power", "cbrt", "logaddexp"}
ROUNDED |= {"exp", "exp2", "expm1", "log", "log2", "log10", "log1p"}
SINGLE_ONLY = {
    name
    for name, operation in OPERATIONS.items()
    if Scalar.F64 not in operation.types and not name.startswith("round_to")
}
NUMBERS = [type for type in Scalar if type is not Scalar.BOOL]
LONGS = [type for type in NUMBERS if type.dtype.itemsize == 8]
PLAIN = frozenset()


def on(features, types):
    return [pytest.param(t, features, id="-".join([str(t), *sorted(features)])) for t in types]


def table_kernel(source, target, rows):
    """out[i, n] = rows[n](a[i], b[i]), where a row is an operation or a type to convert to."""
    numbers, body = itertools.count(), []

    def emit(node, type, *fields):
        body.append(node(ir.Register(next(numbers), type), *fields))
        return body[-1].result

    thread = emit(ir.ReadBuiltin, Scalar.U32, "global_id", 0)
    a, b = (emit(ir.BufferLoad, source, name, thread) for name in "ab")
    width = emit(ir.Constant, Scalar.U32, len(rows))
    first = emit(ir.Apply, Scalar.U32, "multiply", (thread, width))
    for number, row in enumerate(rows):
        if isinstance(row, Scalar):
            result = emit(ir.Convert, row, a)
        else:
            types = OPERATIONS[row].operand_types(source)
            operands = tuple(emit(ir.Convert, t, v) for t, v in zip(types, (a, b, a), strict=False))
            result = emit(ir.Apply, OPERATIONS[row].result_type(source), row, operands)
        index = emit(ir.Apply, Scalar.U32, "add", (first, emit(ir.Constant, Scalar.U32, number)))
        body.append(ir.BufferStore("out", index, emit(ir.Convert, target, result)))
    buffers = (
        ir.BufferParameter("out", target),
        *(ir.BufferParameter(n, source, True) for n in "ab"),
    )
    return ir.Kernel("table", None, buffers, (), tuple(body), ("global_id",))


def run_table(source, target, rows, a, b, features):
    out = np.zeros((len(a), len(rows)), target.dtype)
    computed, interpreted = on_both(
        table_kernel(source, target, rows), out, a, b, features=features
    )
    return zip(rows, computed.T, interpreted.T, strict=True)


def mismatches(name, a, b, computed, expected, close):
    wrong = ~(close | (computed == expected) | ((computed != computed) & (expected != expected)))
    return [
        f"{name}({a[i]}, {b[i]}) = {computed[i]}, not {expected[i]}"
        for i in np.flatnonzero(wrong)[:4]
    ]


@pytest.mark.parametrize("type", NUMBERS, ids=str)
@pytest.mark.directx
def test_device_agrees_with_numpy_on_every_operation(type):
    if type in LONGS:
        need_features(device(), *WIDE)
    a, b = pairs(awkward(type.dtype), awkward(type.dtype))
    if type.dtype.kind == "f" and not LONG:
        a, b = a[::4], b[::4]
    random = np.random.default_rng(0).normal(size=(2, 60)) * np.logspace(-3, 4, 60)
    more = random if type.dtype.kind == "f" else (random * 1e5).astype(np.int64)
    a, b = np.concatenate([[a, b], more.astype(type.dtype)], axis=1)
    names = [name for name, operation in OPERATIONS.items() if type in operation.types]
    problems = []
    for name, computed, expected in run_table(type, type, names, a, b, WIDE):
        close = np.zeros(len(a), bool)
        if type.dtype.kind == "f" and (name in ROUNDED or name in SINGLE_ONLY):
            tolerance = 3e-5 if type is Scalar.F32 else 1e-14
            close = np.isclose(computed, expected, rtol=tolerance, atol=1e-37)
        if name in ("sin", "cos", "tan"):
            # WGSL promises only an absolute error of 2**-11, and only from -pi to pi.
            far = np.isfinite(a) & (abs(a) > np.pi)
            close = far | np.isclose(computed, expected, rtol=2e-2 * (name == "tan"), atol=2**-11)
        if name in ("log", "log2", "log10") and type is Scalar.F32:
            close |= np.isclose(computed, expected, rtol=0, atol=2**-21)
        if name == "logaddexp":
            # Its two terms can cancel.
            close |= np.isclose(computed, expected, rtol=0, atol=np.finfo(type.dtype).eps)
        problems += mismatches(name, a, b, computed, expected, close)
    assert not problems, "\n".join(problems)


@pytest.mark.parametrize(
    ("source", "features"),
    on(WIDE, NUMBERS) + on(PLAIN, NUMBERS) + on(frozenset({"shader-int64"}), LONGS),
)
@pytest.mark.directx
def test_device_agrees_with_the_interpreter_on_every_conversion(source, features):
    need_features(device(), *features)
    a = awkward(source.dtype)
    problems = []
    for stored in NUMBERS:
        table = run_table(source, stored, [Scalar.BOOL, stored], a, a, features)
        for target, computed, expected in table:
            problems += mismatches(target, a, a, computed, expected, False)
    assert not problems, "\n".join(problems)


def of_any_size(rng, type, count):
    if type is not Scalar.F64:
        return random_values(rng, type.dtype, count) >> rng.integers(0, 64, count, type.dtype)
    halves = np.ldexp(rng.integers(-99, 99, count), rng.integers(-3, 3, count))
    near = np.ldexp(rng.normal(size=count), rng.integers(-3, 66, count))
    anything = rng.integers(0, 1 << 64, count, np.uint64).view(np.float64)
    return rng.choice(np.concatenate([halves, near, anything, *[awkward_float64()] * 9]), count)


@pytest.mark.parametrize("type", LONGS, ids=str)
@np.errstate(all="ignore")
@pytest.mark.slow
def test_soft_numbers_are_exact_wherever_the_host_s_are(rng, type):
    drawn = [of_any_size(rng, type, 20_000 if LONG else 500) for _ in "ab"]
    a, b = np.concatenate([pairs(awkward(type.dtype), awkward(type.dtype)), drawn], axis=1)
    names = [name for name, operation in OPERATIONS.items() if type in operation.types]
    # Signalling NaNs make the host's fmin and fmax give NaN.
    if type is Scalar.F64:
        a[a != a] = b[b != b] = np.nan
    problems = []
    for name, computed, expected in run_table(type, type, names, a, b, PLAIN):
        is_rounded = type is Scalar.F64 and name in ROUNDED - {"divide", "sqrt"}
        close = is_rounded and np.isclose(computed, expected, rtol=1e-14, atol=1e-322)
        if name == "logaddexp":
            close |= np.isclose(computed, expected, rtol=0, atol=2e-16)
        problems += mismatches(name, a, b, computed, expected, close)
    for stored in NUMBERS:
        table = run_table(type, stored, [Scalar.BOOL, stored], a, a, PLAIN)
        for target, computed, expected in table:
            problems += mismatches(target, a, a, computed, expected, False)
    assert not problems, "\n".join(problems)


@pytest.mark.parametrize(
    ("text", "type", "a", "b", "expected"),
    [
        ("a + b", np.int32, 2**31 - 1, 1, -(2**31)),
        ("np.uint32(a) - b", np.uint32, 0, 1, 2**32 - 1),
        ("a // b", np.int32, 7, 0, 0),
        ("a % b", np.int32, 7, 0, 0),
        ("a // b", np.int32, -(2**31), -1, -(2**31)),
        ("a << b", np.int32, 1, 32, 0),
        ("a << b", np.int32, 1, -1, 0),
        ("a >> b", np.int32, -8, 40, -1),
        ("a ** b", np.int32, 2, -1, 0),
        ("abs(a)", np.int32, -(2**31), 0, -(2**31)),
        ("a / b", np.float32, 1, 0, np.inf),
        ("a % b", np.float32, 1, 0, np.nan),
        ("int(a)", np.float32, 3e9, 0, 3_000_000_000),
        ("np.int32(round(a))", np.float32, 3e9, 0, 2**31 - 1),
        ("int(a)", np.float32, np.nan, 0, 0),
        ("np.uint32(a)", np.float32, -1.5, 0, 0),
        ("np.uint32(a)", np.int32, -1, 0, 2**32 - 1),
        ("max(a, b)", np.float32, 1, np.nan, np.nan),
        ("math.log(a)", np.float32, 0, 0, -np.inf),
    ],
)
@pytest.mark.directx
def test_awkward_cases_have_their_documented_values(text, type, a, b, expected):
    kernel = ir.from_python(f"lambda a, b: {text}", type, type)
    np.testing.assert_equal(ir.interpret(kernel, a, b), expected)
