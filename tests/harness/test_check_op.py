import re

import numpy as np
import pytest

from gpureduce import BinOp, Param, ops
from gpureduce.testing import OperatorLawError, check_op
from gpureduce.wesl import WeslError
from tests.support import need_features
from tests.wesl.support import write_files


def operator(combine, identity="0", *, acc="Value", lift="x", finish="", **options):
    return BinOp.from_wesl(
        f"""import gpureduce::element::Value;
        alias Acc = {acc};
        fn identity() -> Acc {{ return Acc({identity}); }}
        fn lift(x: Value, index: u32) -> Acc {{ return {lift}; }}
        fn combine(a: Acc, b: Acc) -> Acc {{ return {combine}; }}
        {finish}""",
        **options,
    )


SCALE = Param(0.3)
LAST = {"combine": "select(a, b, b.y != 0)", "acc": "vec2<Value>", "lift": "Acc(x, 1)"}


@pytest.mark.parametrize("dtype", ["f4", "i4", "u1"])
def test_the_built_in_operators_keep_the_laws(dtype):
    built_ins = {f"of_{name}": getattr(ops, name) for name in ops.__all__ if name != "fuse"}
    assert check_op(ops.fuse(**built_ins), dtype) is None


@pytest.mark.parametrize("dtype", [bool, "f2", "u4", "i8", "f8"])
def test_every_element_type_can_be_tried(device, dtype):
    if dtype in ("i8", "f8"):
        need_features(device, "shader-int64", "shader-f64")
    assert check_op(ops.sum, dtype) is None


@pytest.mark.parametrize(
    "op",
    [
        operator("a * b", "1"),
        operator("sqrt(a * a + b * b)", lift="abs(x)"),
        operator("a + b", lift="log(x)"),
        operator("a + b", lift="x / 3"),
        operator("min(a, b)", "3.4e38"),
        operator(**LAST, commutative=False),
        operator("a * b", "1, 0, 0, 1", acc="mat2x2f", lift="Acc(x, 1, 1, 0)", commutative=False),
        BinOp(lambda a, b: a + b, 0.0, lift=lambda x: x * SCALE),
    ],
    ids=["product", "norm", "log", "thirds", "min", "last", "matrices", "python"],
)
def test_rounding_overflow_and_declared_order_break_no_law(op):
    assert check_op(op, np.float32) is None


@pytest.mark.parametrize(
    ("op", "dtype", "law"),
    [
        (operator("a * b", "0"), "f4", "identity"),
        (operator("max(a, b)", "0"), "i4", "identity"),
        (operator("min(a, b)", "1e30"), "f4", "identity"),
        (operator("min(a, b)", "0x7fffffff"), "u4", "identity"),
        (operator("a + b", "0.01"), "f4", "identity"),
        (
            operator(
                "Acc((a.x * a.y + b.x * b.y) / (a.y + b.y), a.y + b.y)",
                acc="vec2f",
                lift="Acc(x, 1)",
            ),
            "f4",
            "identity",
        ),
        (operator("abs(a - b)", lift="abs(x)"), "f4", "associativity"),
        (operator("select((a + b) / 2, a + b, a == 0 || b == 0)"), "u4", "associativity"),
        (operator(**LAST), "f4", "commutativity"),
        (
            operator("select(a, b, b.x > a.x)", "0, 0", acc="vec2u", lift="Acc(x / 2 + 1, index)"),
            "u4",
            "commutativity",
        ),
    ],
    ids=["product", "max", "1e30", "signed", "0.01", "0 / 0", "gap", "mean", "last", "ties"],
)
def test_a_broken_law_is_named(op, dtype, law):
    with pytest.raises(AssertionError, match=f"breaks {law}") as caught:
        check_op(op, dtype)
    assert caught.value.law == law


@pytest.mark.directx
def test_the_counter_example_is_true():
    with pytest.raises(OperatorLawError) as caught:
        check_op(operator("abs(a - b)", lift="abs(x)"), np.int32)
    a, b, c = (abs(int(x)) for x in re.findall(r"[abc] = lift\((-?\d+),", str(caught.value)))
    assert f"finish(combine(combine(a, b), c)) = {abs(abs(a - b) - c)}\n" in str(caught.value)
    assert f"finish(combine(a, combine(b, c))) = {abs(a - abs(b - c))}\n" in str(caught.value)


def test_a_compile_error_points_into_the_operators_file(tmp_path):
    text = """fn identity() -> f32 { return 0; }
        fn lift(x: f32, index: u32) -> f32 { return x; }
        fn combine(a: f32, b: f32) -> f32 { return a + c; }"""
    file = write_files(tmp_path, {"my-op.wesl": text}) / "my-op.wesl"
    with pytest.raises(WeslError) as caught:
        check_op(BinOp.from_wesl(file), np.float32)
    assert (caught.value.file, caught.value.line) == (str(file), 3)


def test_bad_arguments_are_named():
    with pytest.raises(TypeError, match="takes a BinOp"):
        check_op(sum, np.float32)
    with pytest.raises(ValueError, match="not complex64"):
        check_op(ops.sum, np.complex64)
    for dtype in ("real", "f4,,", ("f4", -1)):
        with pytest.raises(TypeError, match="must be a NumPy type"):
            check_op(ops.sum, dtype)
    with pytest.raises(TypeError, match="device must be"):
        check_op(ops.sum, device="gpu")
