"""The IR's rules, its listing, and whole kernels on both back ends."""

import numpy as np
import pytest
from numpy.typing import NDArray

from gpureduce import ReduceError, ir
from gpureduce.ir import Register, Scalar
from tests.ir.support import device, run_on_device

R0, R1, FLAG = Register(0, Scalar.I32), Register(1, Scalar.I32), Register(2, Scalar.BOOL)
ONE, TRUE = ir.Constant(R0, 1), ir.Constant(FLAG, True)


def running_total(out: NDArray[np.float32], values: NDArray[np.float32], scale: float):
    total = 0
    for i in range(ir.global_id.x):
        if values[i] < 0:
            continue
        total += values[i]
    out[ir.global_id.x] = total * scale


def test_listing():
    assert (
        ir.to_text(ir.from_python(running_total))
        == """\
kernel running_total(out: buffer of f32, values: read-only buffer of f32, scale: f32)
  builtins global_id
  local total: f32
  local count: i32
  %0: f32 = load scale
  %1: u32 = builtin global_id.x
  %2: i32 = convert %1
  %3: f32 = constant 0.0
  store total, %3
  %4: i32 = constant 0
  store count, %4
  loop
    %5: f32 = load total
    %6: i32 = load count
    %7: bool = less %6, %2
  while %7
    %8: f32 = load values[%6]
    %9: f32 = constant 0.0
    %10: bool = less %8, %9
    if %10
      continue
    %11: f32 = load values[%6]
    %12: f32 = add %5, %11
    store total, %12
  step
    %13: i32 = constant 1
    %14: i32 = add %6, %13
    store count, %14
  %15: f32 = load total
  %16: f32 = multiply %15, %0
  %17: u32 = builtin global_id.x
  %18: i32 = convert %17
  store out[%18], %16
  return
"""
    )


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ([ONE, ONE], "written twice"),
        ([ir.Return((R0,))], "not defined"),
        ([TRUE, ir.If(FLAG, (ONE,)), ir.Return((R0,))], "not defined"),
        ([ir.Loop((), None, (ONE,), (ir.Store("local", R0),))], "not defined"),
        ([ONE, ir.If(R0, ())], "is i32, not bool"),
        ([ONE, TRUE, ir.Apply(R1, "add", (R0, FLAG))], "is bool, not i32"),
        ([ONE, ir.Apply(R1, "add", (R0,))], "expected 2 registers"),
        ([ONE, ir.Apply(R1, "sqrt", (R0,))], "does not take i32"),
        ([ONE, ir.Apply(R1, "gamma", (R0,))], "not an operation"),
        ([ir.Constant(R0, 2**31)], "cannot hold"),
        ([ir.Load(R0, "missing")], "not a variable"),
        ([ONE, ir.Store("x", R0)], "not a local"),
        ([ONE, ir.BufferStore("table", R0, R0)], "read-only"),
        ([ir.ReadBuiltin(Register(0, Scalar.U32), "global_id", 0)], "not listed"),
        ([ir.Break()], "not allowed"),
        ([ir.Loop((), None, (), (ir.Continue(),))], "not allowed"),
        ([ONE, ir.Return((R0,)), TRUE], "cannot be reached"),
        ([ir.Loop((), None, (ir.Break(),))], "returns no value"),
    ],
)
def test_the_verifier_names_the_broken_rule(body, problem):
    parameters = ir.Variable("x", Scalar.I32), ir.BufferParameter("table", Scalar.I32, True)
    kernel = ir.Kernel(
        "k", Scalar.I32, parameters, (ir.Variable("local", Scalar.I32),), tuple(body)
    )
    with pytest.raises(ir.VerificationError, match=problem):
        ir.verify(kernel)


def test_equal_functions_give_equal_kernels_whatever_their_names():
    def square(x):
        return x * x

    first, second = (ir.from_python(each, np.float32) for each in (square, lambda x: x**2))
    assert first == second and hash(first) == hash(second)
    assert first != ir.from_python(square, np.int32)


@pytest.mark.parametrize("name", ["plain", "loop", "select", "f32", "isnan_f32", "__x", "r1"])
def test_a_function_of_any_name_compiles(name):
    kernel = ir.from_python(f"def {name}(x): return max(x, 1.0)", np.float32)
    text = ir.to_wgsl(kernel)
    assert text.startswith(f"fn {name.lstrip('_')}")
    device().create_shader_module(code=text)


def test_float64_is_the_device_s_own_only_with_the_feature():
    kernel = ir.from_python(lambda x: np.float32(np.float64(x) / 3), np.float32)
    device(frozenset()).create_shader_module(code=ir.to_wgsl(kernel))
    assert "f64(arg0)" in ir.to_wgsl(kernel, features={"shader-f64"})


@pytest.mark.parametrize("offset", [-1, 4])
def test_the_interpreter_reports_an_index_out_of_range_with_its_line(offset):
    def shifted(values):
        values[0] = values[ir.global_id.x + offset]

    with pytest.raises(IndexError, match=f"Index {offset} .* values, which has 4") as caught:
        ir.interpret(ir.from_python(shifted, NDArray[np.int32]), np.zeros(4, np.int32))
    assert f"line {shifted.__code__.co_firstlineno + 1}\n    values[0] = " in str(caught.value)


@pytest.mark.parametrize(
    "arguments",
    [
        (np.zeros(2, "f4"), np.zeros(2, "f4")),
        (np.zeros(2), np.zeros(2, "f4"), 1),
        (np.zeros((2, 2), "f4").T, np.zeros(2, "f4"), 1),
        (np.zeros(2, "f4"), np.zeros(2, "f4"), "1"),
    ],
)
def test_the_interpreter_checks_its_arguments(arguments):
    with pytest.raises(ReduceError):
        ir.interpret(ir.from_python(running_total), *arguments)


def test_callees_reach_buffers_and_only_written_buffers_are_writable():
    def add(target, i, amount):
        target[i] += amount

    def last(source):
        return source[-1] + len(source)

    def kernel(a: NDArray[np.int32], b: NDArray[np.uint32], on: bool, level: float):
        if on:
            add(a, ir.global_id.x, last(b) + sum(b[i] for i in (0, 1)) + (level > 1))

    translated = ir.from_python(kernel)
    assert [each.read_only for each in translated.buffers] == [False, True]
    for run in (run_on_device, ir.interpret):
        a = np.arange(3, dtype=np.int32)
        run(translated, a, np.uint32([1, 2, 30]), True, 1.5, threads=(3, 1, 1))
        assert a.tolist() == [37, 38, 39]


def test_each_thread_knows_its_place_even_when_x_spills_past_the_dispatch_limit():
    def places(out: NDArray[np.int32]):
        x, y, z = ir.global_id
        at = 15 * (x + ir.grid_size.x * (y + ir.grid_size.y * z))
        known = (*ir.global_id, *ir.local_id, *ir.workgroup_id, *ir.workgroup_size, *ir.grid_size)
        for number, value in enumerate(known):
            out[at + number] += value

    grid, size = (19, 3, 3), (2, 2, 2)
    ids = np.indices(grid).T
    expected = np.concatenate(
        [ids, ids % size, ids // size, ids * 0 + size, ids * 0 + grid], axis=-1
    )
    computed, interpreted = np.zeros((2, *expected.shape), np.int32)
    run_on_device(ir.from_python(places), computed, threads=grid, workgroup_size=size, limit=4)
    ir.interpret(ir.from_python(places), interpreted, threads=grid, workgroup_size=size)
    np.testing.assert_array_equal(computed, expected)
    np.testing.assert_array_equal(interpreted, expected)


def test_a_missing_type_and_a_missing_translation_are_named():
    def scaled(x, gain: np.float32, offset=1):
        return x * gain + offset

    with pytest.raises(ReduceError, match="type of x is not known"):
        ir.from_python(scaled)
    with pytest.raises(ReduceError, match="Expected a Kernel"):
        ir.to_text(scaled)
