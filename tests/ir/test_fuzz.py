"""Damaged text either translates to a valid shader, or gets our own error with a position."""

import os
import random
import re
import warnings

import numpy as np
from numpy.typing import NDArray

from gpureduce import ir
from gpureduce.ir._front_end._library import LIBRARY
from tests.ir.programs import program
from tests.ir.support import LONG, device

FIRST_SEED = int(os.environ.get("GPUREDUCE_FUZZ_SEED", "0"))
TYPES = [
    np.float32,
    np.int32,
    np.uint32,
    np.float64,
    np.int64,
    np.uint64,
    bool,
    (np.float32, np.int32),
    NDArray[np.int32],
]
ATOMS = [
    *(
        "a",
        "b",
        "a",
        "b",
        "0",
        "1",
        "-1",
        "2",
        "0.5",
        "-0.0",
        "1e39",
        "1e999",
        "True",
        "None",
        "'inf'",
    ),
    *(
        "2147483648",
        "-2147483648",
        "4294967296",
        "10 ** 300",
        "math.nan",
        "()",
        "(a, b)",
        "range(a)",
    ),
    *(
        "range(3)",
        "(1, 2.5)",
        "abs",
        "np",
        "global_id",
        "np.uint32(3)",
        "np.int32(-3)",
        "np.float64(1)",
    ),
]
OPERATORS = ["+", "-", "*", "/", "//", "%", "**", "<<", ">>", "&", "|", "^", "<", "==", ">=", "!="]
OPERATORS += ["and", "or", "in", "is", "if a else"]
TOKENS = [
    *ATOMS,
    *OPERATORS,
    *"()[]{},:.=*~@#'\\\n\t\r\0é\ud800\f",
    *(
        "lambda",
        "def",
        "return",
        "yield",
        "await",
        "for",
        "while",
        "else",
        "break",
        "not",
        "f",
        "+=",
    ),
]


def expression(rng, depth):
    if depth == 0:
        return rng.choice(ATOMS)
    a, b, c = (expression(rng, rng.randrange(depth)) for _ in range(3))
    call = (
        f"{rng.choice(list(LIBRARY))}({', '.join([a, b, c][: rng.choice([0, 1, 1, 1, 2, 2, 3])])})"
    )
    forms = [f"{a} {rng.choice(OPERATORS)} {b}"] * 4 + [call] * 5
    forms += [f"{rng.choice(['-', '+', '~', 'not '])}{a}", f"({a})[{b}]", f"({a})[{b}:{c}]"]
    forms += [f"({a}).x", f"{a}, {b}", f"[{a} for b in {b}]", f"({a})({b})", f"max(*{a})"]
    return f"({rng.choice(forms)})"


def odd_function(rng):
    a, b, c = (expression(rng, 2) for _ in range(3))
    bodies = [f"return {expression(rng, 3)}"] * 3 + [
        f"for a in {a}:\n        b = {b}\n    return b",
        f"while {a}:\n        a, b = {b}, {c}",
        f"if {a}:\n        return {b}\n    return {c}",
        f"a[{a}] {rng.choice(['=', '+=', '<<='])} {b}",
    ]
    return f"def f(a, b):\n    {rng.choice(bodies)}\n"


def damaged(rng, text):
    tokens = re.findall(r"\w+|\s+|.", text)
    for _ in range(rng.choice([1, 1, 2, 4])):
        place = rng.randrange(len(tokens))
        tokens[place : place + rng.choice([0, 1, 1, 2])] = rng.choice([[], [rng.choice(TOKENS)]])
    return "".join(tokens)


def translates(text, types):
    try:
        with warnings.catch_warnings(action="ignore", category=(SyntaxWarning, DeprecationWarning)):
            kernel = ir.from_python(text, *types)
    except ir.TranslationError as error:
        assert error.position and "^" in str(error)
        return False
    ir.to_text(kernel)
    for gpu in device(), device(frozenset()):
        gpu.create_shader_module(code=ir.to_wgsl(kernel, features=gpu.features))
    return True


def fuzz(count, case):
    outcomes = set()
    for seed in range(FIRST_SEED, FIRST_SEED + count):
        text, types = case(random.Random(seed))
        try:
            outcomes.add(translates(text, types))
        except Exception as error:
            error.add_note(f"seed {seed}, types {types}, text {text!r}")
            raise
    assert outcomes == {True, False}


def test_odd_expressions_translate_or_are_refused_with_a_position():
    fuzz(30_000 if LONG else 1000, lambda rng: (odd_function(rng), rng.choices(TYPES, k=2)))


def test_damaged_programs_translate_or_are_refused_with_a_position():
    def case(rng):
        if rng.random() < 0.8:
            return damaged(rng, odd_function(rng)), rng.choices(TYPES, k=2)
        return damaged(rng, program(rng.random())), [np.int32, np.int32, np.uint32, np.float32]

    fuzz(10_000 if LONG else 400, case)
