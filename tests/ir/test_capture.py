"""Finding a function's source, and taking a snapshot of what it captures."""

import ast
import functools
import importlib.util
import linecache
import math
import os
import pickle
import subprocess
import sys
import types

import numpy as np
import pytest

from gpureduce import ReduceError, ir
from gpureduce.ir._capture import capture
from gpureduce.ir._front_end._source import is_python_text


def run(function, x=10):
    return ir.interpret(ir.from_python(function, np.float32), x)


def scaled_by(factor):
    return lambda x: x * factor


def import_file(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    exec(compile(path.read_bytes(), str(path), "exec"), vars(module))
    return module


def test_lambdas_on_one_line_are_told_apart():
    functions = ["é", lambda x: x + 1, lambda x: x - 1, (lambda k: lambda x: x * k)(3)][1:]
    assert [run(each) for each in functions] == [11, 9, 30]


def test_lambdas_are_told_apart_without_column_information(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "from gpureduce import ir\n"
        "for f in (lambda x: x + 1, lambda x: x - 1):\n"
        "    print(ir.interpret(ir.from_python(f, int), 10))\n"
    )
    environment = os.environ | {"PYTHONNODEBUGRANGES": "1"}
    output = subprocess.check_output([sys.executable, script], env=environment, text=True)
    assert output.split() == ["11", "9"]


def test_notebook_cells_are_read_from_the_line_cache(monkeypatch):
    cell = "import math\nf = lambda x: math.floor(x) + 1\nawait something()\n"
    monkeypatch.setitem(linecache.cache, "<cell 1>", (len(cell), None, cell.splitlines(True), ""))
    namespace = {"math": math}
    # Notebooks compile each statement on its own.
    exec(compile("\nf = lambda x: math.floor(x) + 1", "<cell 1>", "exec"), namespace)
    assert run(namespace["f"]) == 11


def test_a_function_without_source_names_the_way_out():
    with pytest.raises(ir.TranslationError, match=r"no source.*text as a string"):
        run(eval("lambda x: x + 1"))
    assert run("lambda x: math.floor(x) + 1") == 11
    assert run("\n  def half(x, by=2):\n    return x / by\n  def f(x):\n    return half(x)") == 5


def test_only_the_statement_around_a_function_is_parsed(tmp_path, monkeypatch):
    path, padding = tmp_path / "long.py", "padding = 1\n" * 50
    choice = "if not padding:\n  pass\nelse:\n  g = [\n# note\n  lambda x: x + 2,\n]\n"
    path.write_text(f"{padding}@(lambda f: f)\ndef f(x):\n\n  return x + 1\n{choice}{padding}")
    module, parsed, parse = import_file(path), [], ast.parse
    with monkeypatch.context() as patch:
        patch.setattr(ast, "parse", lambda text: parsed.append(text) or parse(text))
        assert (run(module.f), run(module.g[0])) == (11, 12)
    assert parsed
    assert not any("padding = 1" in text for text in parsed)


def test_text_in_the_margin_does_not_hide_a_function(tmp_path):
    path = tmp_path / "margin.py"
    path.write_text('f = ("""\ntext""",\nlambda x: x +\n1,\nNone)[1]\n')
    assert run(import_file(path).f) == 11


def test_an_edited_file_is_never_taken_for_the_running_code(tmp_path):
    path = tmp_path / "edited.py"
    path.write_text("f = lambda x: x + 1\n")
    old = import_file(path)
    path.write_text("f = lambda x: x + 22\n")
    with pytest.raises(ir.TranslationError, match="may have changed"):
        run(old.f)
    assert run(import_file(path).f) == 32
    path.write_text("f = lambda x: x + 333\n")
    assert run(import_file(path).f) == 343


def test_captured_values_are_read_once_even_through_called_functions():
    settings = types.SimpleNamespace(gains={"red": 2})

    def gain(x):
        return x * settings.gains["red"]

    def function(x):
        return gain(x)

    early = capture(function)
    settings.gains["red"] = 3
    assert (run(early), run(function)) == (20, 30)


def test_captures_are_equal_only_when_their_values_are_identical():
    assert capture(scaled_by(math.nan)) == capture(scaled_by(float("nan")))
    assert hash(capture(scaled_by(2))) == hash(capture(scaled_by(2)))
    factors = [1, 1.0, True, 0.0, -0.0, np.uint32(1), ir.Param(1), ir.Param(1)]
    assert len({capture(scaled_by(each)) for each in factors}) == len(factors)


def test_defaults_methods_and_library_functions_can_be_given():
    class Scale:
        __factor = 4

        def apply(self, x):
            return x * self.__factor

    assert [run(f) for f in [lambda x, k=k: x + k for k in (1, 2)]] == [11, 12]
    assert (run(Scale().apply), run(np.negative), run(math.sqrt, 16)) == (40, -10, 4)


@pytest.mark.parametrize("thing", [3, None, np.mean, print, functools.partial(max, 1)])
def test_other_things_are_refused(thing):
    with pytest.raises(TypeError, match="Give a def, a lambda"):
        run(thing)


def test_a_capture_survives_pickling_without_its_file(tmp_path):
    path = tmp_path / "gone.py"
    path.write_text(
        "from gpureduce.ir import Param\np = Param(2.0)\nf = lambda x: abs(x) * p + p\n"
    )
    module = import_file(path)
    data = pickle.dumps((capture(module.f), module.p))
    path.unlink()
    linecache.clearcache()
    captured, param = pickle.loads(data)
    param.value = 3
    assert run(captured) == 33


def test_python_text_is_told_from_shader_expressions():
    assert all(map(is_python_text, ["lambda x: x", " (lambda: 1)", "# note\ndef f(x): ..."]))
    assert not any(map(is_python_text, ["x * lambda", "lambda * x", "default_of(x)", "a::b(x)"]))


def test_a_param_is_read_when_run_and_never_when_translated(monkeypatch):
    param = ir.Param(1.0)
    with monkeypatch.context() as patch:
        patch.delattr(ir.Param, "_word")
        kernel = ir.from_python(lambda x: x * param + param.value, np.float32)
    param.value = 2
    assert ir.interpret(kernel, 10) == 22


@pytest.mark.parametrize(
    ("first", "dtype"),
    [(1, "int32"), (2**31, "uint32"), (np.uint8(1), "uint32"), (-0.5, "float32"), (True, "bool")],
)
def test_a_param_takes_its_type_from_its_first_value(first, dtype):
    param = ir.Param(first)
    assert (param.value, param.dtype, param.value.dtype) == (first, dtype, dtype)


@pytest.mark.parametrize(
    ("first", "later", "message"),
    [
        (1, 0.5, r"start with Param\(1.0\)"),
        (True, 2, "has type bool"),
        (1.0, "2", "cannot be '2'"),
        (1, 2**31, "cannot hold"),
        (np.uint32(1), np.int32(-1), "cannot hold"),
        (1.0, 1e39, "cannot hold"),
    ],
)
def test_a_param_refuses_what_its_type_cannot_hold(first, later, message):
    param = ir.Param(first)
    with pytest.raises(ReduceError, match=message):
        param.value = later
    assert param.value == first
