"""What cannot run on the GPU is reported at the user's own line."""

import math
import pickle

import numpy as np
import pytest

from gpureduce import ir


def refusal(function, *types):
    with pytest.raises(ir.TranslationError) as caught:
        ir.from_python(function, *(types or [np.float32]))
    return caught.value


def test_the_message_has_file_line_and_caret_even_inside_a_callee():
    def inner(größe):
        return größe + math.gamma(größe)

    error = pickle.loads(pickle.dumps(refusal(lambda x: inner(x))))
    assert str(error).splitlines()[1:] == [
        f'  File "{__file__}", line {inner.__code__.co_firstlineno + 1}',
        "    return größe + math.gamma(größe)",
        "                   ^^^^^^^^^^",
    ]


def test_an_assert_is_named_although_pytest_rewrites_it():
    def function(x):
        assert x > 0

    assert "no exceptions" in refusal(function).reason


@pytest.mark.parametrize(
    ("body", "culprit", "reason"),
    [
        ("return x +", "", "Invalid Python"),
        ("break", "b", "outside loop"),
        ("return y", "y", "not defined"),
        ("return math.nope(x)", "math.nope", "no attribute"),
        ("print(x)", "print", "cannot run on the GPU"),
        ("return f(x)", "f", "recursive"),
        ("return {1: x}", "{1: x}", "named tuple"),
        ("return x + 1j", "1j", "complex"),
        ("return x + 'a'", "x + 'a'", "not a string"),
        ("return x & 1", "x & 1", "needs integers"),
        ("return int(x) + 2**70", "int(x) + 2**70", "does not fit in int64"),
        ("return int(np.uint64(x)) - 1", "int(np.uint64(x)) - 1", "Write np.int64(x)"),
        ("return x * 10**400", "10**400", "too large"),
        ("return 9**9**9**9", "9**9**9", "too large"),
        ("return (x, x) * 2", "(x, x) * 2", "does not apply to tuples"),
        ("return np.maximum((x, 1), (2, x))", None, "np.maximum does not apply to tuples"),
        ("return np.clip(x, a_min=(1, 2), a_max=3)", None, "does not apply to tuples"),
        ("return np.equal((x, 1), (2, 1))", None, "does not apply to tuples"),
        ("return np.logical_not((x, 1))", None, "does not apply to tuples"),
        ("return np.where((x, 0), (1, 2), (3, 4))", None, "does not apply to tuples"),
        ("return np.sum((x, x), -1)", "np.sum((x, x), -1)", "too many"),
        ("return (x, x)[2]", "(x, x)[2]", "out of range"),
        ("return x.real", "x.real", "Only named tuples"),
        ("return abs(x, x)", "abs(x, x)", "too many"),
        ("return np.sin(np.float64(x))", "np.sin(np.float64(x))", "no float64 sin"),
        ("a, b = x, x, x", "a, b = x, x, x", "unpack 3 values into 2"),
        ("for i in range(x): pass", "range(x)", "needs integers"),
        ("if x: y = 1\n return y", "y", "may not have been assigned"),
        ("for i in range(int(x)): pass\n return i", "i", "may not have been assigned"),
        ("y = 1\n if x: y = 1, 2\n return y", "y", "no single type"),
        ("if x: return 1", "def f(x):", "without a value"),
        ("if x: return 1\n return x, x", "return x, x", r"both i32 and (f32, f32)"),
        ("return " + "-" * 150 + "x", "-" * 50 + "x", "nested over"),
        ("x = x, x\n " * 40, "x, x", "at most 1024"),
        ("return sum(sum(x for i in range(999)) for j in range(999))", None, "steps"),
        ("return " + "x if x else " * 60 + "x", "def f(x):", "nests over"),
        ("return " + "(" * 5000, None, "Invalid Python"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_unsupported_code_is_pointed_at(body, culprit, reason):
    error = refusal(f"def f(x):\n {body}")
    place = error.position
    assert reason in error.reason
    assert culprit in (None, place.text[place.column :][: place.width])


def test_a_wrong_number_of_arguments_is_reported():
    assert "takes (a, b)" in refusal(lambda a, b: a).reason


@pytest.mark.parametrize("type", [np.complex64, np.float16, str, None, (), "nonsense"])
def test_other_types_are_refused(type):
    with pytest.raises(TypeError, match="They take float32, int32"):
        ir.from_python(lambda x: x, type)
