"""The translator's choice of integer types, against Python's own integers. Nothing is compiled."""

import ast
import random
import re

import numpy as np
import pytest

from gpureduce import ir
from gpureduce.ir._capture import capture
from gpureduce.ir._front_end._translate import translate
from gpureduce.ops._element_function import element_shape
from tests.ir.support import LONG

CONSTANTS = ["0", "1", "3", "255", "40000", "-1", "-300", "2**31", "(2**32 - 1)", "10**10"]
STATEMENTS = [
    "t = {0}",
    "if {0} > {1}:\n        t = {2}",
    "for i in range(x % 4):\n        t += {0} - i",
    "for i in range({0}, {0} - 5, -2):\n        t = i * {1}",
    "for i in reversed(range({0}, {0} + 2)):\n        t = max(t, i) + x",
]


def expression(rng, depth):
    if depth == 0:
        return rng.choice(["x", "x", "y", "y", "t", rng.choice(CONSTANTS), rng.choice(CONSTANTS)])
    a, b = (expression(rng, rng.randrange(depth)) for _ in range(2))
    forms = [f"{a} {op} {b}" for op in ("+", "-", "-", "*", "*", "&", "|", "^", "or")]
    forms += [f"{a} {op} ({b} or -3)" for op in ("//", "%")]
    forms += [f"{name}({a}, {b})" for name in ("min", "max")]
    forms += [f"({a}) {op} (({b}) % {end})" for op, end in (("<<", 40), (">>", 70), ("**", 4))]
    forms += [f"-{a}", f"abs({a})", f"~int({a})", f"({a}) ** 2", f"({a} < {b}) * x"]
    return f"({rng.choice([*forms, f'{a} if x % 3 else {b}'])})"


class _Steps(ast.NodeTransformer):
    """Passes the value of each step through `step`."""

    def visit(self, node):
        node = self.generic_visit(node)
        if isinstance(node, ast.BinOp | ast.UnaryOp | ast.Name) and not isinstance(
            getattr(node, "ctx", None), ast.Store
        ):
            return ast.Call(ast.Name("step", ast.Load()), [node], [])
        return node


def within_int64(value):
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise OverflowError
    return value


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4"])
def test_small_elements_and_int_of_others_are_exact_up_to_64_bits(rng, dtype):
    info, shape, compared = np.iinfo(dtype), element_shape(np.dtype(dtype)), 0
    values = [info.min, info.max, 0, 1, 7, *rng.integers(info.min, info.max, 3).tolist()]
    for seed in range(2000 if LONG else 60):
        writer = random.Random(f"{dtype} {seed}")
        lines = ["x, y = int(x), int(y)"] * (info.bits == 32) + ["t = y"]
        lines += [writer.choice(STATEMENTS).format(*(expression(writer, 2) for _ in "abc"))]
        text = "\n    ".join(["def f(x, y):", *lines, f"return {expression(writer, 3)} + t"])
        scope = {"step": within_int64}
        exec(ast.unparse(_Steps().visit(ast.parse(text))), scope)
        try:
            kernel = translate(capture(text), [shape, shape]).kernel
        except ir.TranslationError as error:
            assert re.search("fit in (u?int64|64 bits)", error.reason), text
            continue
        for x, y in rng.choice(values, (10, 2)).tolist():
            try:
                expected = scope["f"](x, y)
            except OverflowError:
                continue
            assert ir.interpret(kernel, x, y) == expected, f"x = {x}, y = {y}\n{text}"
            compared += 1
    assert compared > 300


@pytest.mark.parametrize(
    ("text", "dtypes", "result"),
    [
        ("a * a - a // 2 + (b << 3) + 1", "i4 i4", "i4"),
        ("(a * 3 + b) & ~0xff", "u4 u4", "u4"),
        ("abs(a - b)", "u4 u4", "u4"),
        ("a % b", "u4 i4", "i4"),
        ("a * b - 5", "u1 i4", "i4"),
        ("a * b", "u2 u2", "u4"),
        ("abs(a * b)", "i2 i2", "i4"),
        ("(a * a - 9) // 2", "u2 u2", "i4"),
        ("(a > 0) - (b > 0)", "f4 f4", "i4"),
        ("(a > 0) * 2", "i8 f4", "i8"),
        ("int(a) * 3 + round(b)", "f4 f4", "i8"),
        ("int(a) % 3 + min(max(round(b), 0), 255)", "f4 f4", "i4"),
        ("(a - b) / 2", "u4 u4", "f4"),
        ("np.uint32(a) * 31 + (b - 128)", "u1 u1", "u4"),
        ("a * np.uint32(2654435761)", "i4 i4", "u4"),
        ("np.uint32(a) + (b > 0) * 5 * 2654435761", "f4 f4", "u4"),
        ("(a + b) * 2654435761 >> 7", "i4 i4", "u4"),
    ],
)
def test_results_keep_32_bits_unless_they_need_more(text, dtypes, result):
    shapes = [element_shape(np.dtype(each)) for each in dtypes.split()]
    assert translate(capture(f"lambda a, b: {text}"), shapes).kernel.return_type.dtype == result


def test_a_kernel_s_indices_and_counters_need_no_64_bits():
    def blur(out, image, width):
        x, y, _ = ir.global_id
        total, taps = 0.0, 0
        for row in range(max(y - 2, 0), y + 3):
            for step in range(-4, 5, 2):
                at = row * width + np.int32(x + step * 0.5)
                if 0 <= at < len(image):
                    total, taps = total + image[at] * (1 << taps % 3), taps + 1
        out[y * ir.grid_size.x + x] = total / taps

    floats = np.typing.NDArray[np.float32]
    listing = ir.to_text(ir.from_python(blur, floats, floats, np.int32))
    assert "i32" in listing and "64" not in listing.replace("%64", "")
