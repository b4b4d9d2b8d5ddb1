"""Finds the zeros, infinities and NaNs that a driver would simplify a product or a quotient by.

A driver that knows an operand takes `x * 0` and `x / inf` for 0, and `x / 0` for undefined. It
knows more than literals, since it folds constants, inlines calls and unrolls loops. So the same is
done here: a kernel runs on the values that are known, with None for all others.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpureduce.ir._core import _nodes as ir
from gpureduce.ir._core._operations import OPERATIONS, convert
from gpureduce.ir._core._types import FLOATS, INTEGERS, leaves

PRODUCTS = frozenset({"multiply", "divide", "floor_divide", "remainder", "fmod"})
# Drivers unroll only short loops, and only up to a size.
_MOST_ROUNDS, _MOST_STEPS = 64, 10_000

Operands = frozenset[tuple[ir.Kernel, ir.Register]]
# The known values of variables at some point, or None if control cannot get there.
_Known = dict[Any, Any] | None
_Jumps = list[tuple[type, _Known]]


def operands_to_hide(kernel: ir.Kernel) -> Operands:
    """The registers, of the kernel and its callees, whose values the driver must not see."""
    folder = _Folder()
    with np.errstate(all="ignore"):
        folder.call(kernel, ())
    return frozenset(folder.found)


def _agreed(paths: Sequence[_Known]) -> _Known:
    """What is known where paths meet."""
    reached = [path for path in paths if path is not None]
    if not reached:
        return None
    first, *others = reached
    return {k: v for k, v in first.items() if all(repr(o.get(k)) == repr(v) for o in others)}


def _taken(jumps: _Jumps, kind: type) -> list[_Known]:
    return [known for each, known in jumps if each is kind]


class _Folder:
    def __init__(self) -> None:
        self.found: set[tuple[ir.Kernel, ir.Register]] = set()
        self.steps = 0
        self._results: dict[tuple[ir.Kernel, str], dict[int, Any]] = {}

    def call(self, kernel: ir.Kernel, arguments: Sequence[Any]) -> dict[int, Any]:
        """The known scalars of the result, by their positions."""
        key = kernel, repr(arguments)
        if key not in self._results:
            places = ((v.name, path) for v in kernel.variables for path, _ in leaves(v.type))
            jumps: _Jumps = []
            _Call(self, kernel).block(
                kernel.body, dict(zip(places, arguments, strict=False)), jumps
            )
            self._results[key] = _agreed(_taken(jumps, ir.Return)) or {}
        return self._results[key]


class _Call:
    def __init__(self, folder: _Folder, kernel: ir.Kernel) -> None:
        self.folder, self.kernel = folder, kernel
        self.registers: dict[int, Any] = {}

    def read(self, *registers: ir.Register) -> list[Any]:
        return [self.registers.get(each.number) for each in registers]

    def block(self, block: ir.Block, known: _Known, jumps: _Jumps) -> _Known:
        """What is known at the block's end. Paths that leave it earlier are added to `jumps`."""
        self.folder.steps += len(block)
        for instruction in block:
            if known is not None:
                known = self.execute(instruction, known, jumps)
        return known

    def execute(self, instruction: ir.Instruction, known: dict[Any, Any], jumps: _Jumps) -> _Known:
        registers = self.registers
        match instruction:
            case ir.Constant(result, value):
                registers[result.number] = result.type.dtype.type(value)
            case ir.Apply(result):
                registers[result.number] = self.apply(instruction)
            case ir.Convert(result, source):
                (number,) = self.read(source)
                registers[result.number] = None if number is None else convert(number, result.type)
            case ir.Load(result, name, path):
                registers[result.number] = known.get((name, path))
            case ir.Store(name, source):
                return known | {(name, ()): registers.get(source.number)}
            case ir.Invoke(results, callee, arguments):
                returned = self.folder.call(callee, self.read(*arguments))
                registers.update({r.number: returned.get(n) for n, r in enumerate(results)})
            case ir.If(condition, then, otherwise):
                (holds,) = self.read(condition)
                if holds is None:
                    return _agreed([self.block(each, known, jumps) for each in (then, otherwise)])
                # A round of a loop that is not followed here may take the other branch.
                self.block(otherwise if holds else then, known, [])
                return self.block(then if holds else otherwise, known, jumps)
            case ir.Loop():
                return self.loop(instruction, known, jumps)
            case ir.Break() | ir.Continue():
                jumps.append((type(instruction), known))
                return None
            case ir.Return(values):
                jumps.append((ir.Return, dict(enumerate(self.read(*values)))))
                return None
        return known

    def loop(self, loop: ir.Loop, before: _Known, jumps: _Jumps) -> _Known:
        """Follows the first round, and the next ones for as long as their number is known."""
        known = before
        ends: list[_Known] = []
        for rounds in range(_MOST_ROUNDS):
            known = self.block(loop.head, known, [])
            holds = self.read(loop.condition)[0] if loop.condition else True
            if holds is not None and not holds:
                self.block(() if rounds else loop.body, known, [])
                return _agreed([*ends, known])
            if rounds and (holds is None or self.folder.steps > _MOST_STEPS):
                break
            inner: _Jumps = []
            known = _agreed([self.block(loop.body, known, inner), *_taken(inner, ir.Continue)])
            ends += _taken(inner, ir.Break)
            jumps += (jump for jump in inner if jump[0] is ir.Return)
            if (known := self.block(loop.step, known, [])) is None:
                return _agreed([*ends, before if holds is None else None])
        return _agreed([*ends, before, known])

    def apply(self, apply: ir.Apply) -> Any:
        name, type, values = apply.operation, apply.result.type, self.read(*apply.operands)
        if name == "select" and values[2] is not None:
            return values[int(values[2])]
        if name == "select":
            return values[0] if repr(values[0]) == repr(values[1]) else None
        is_known = all(each is not None for each in values)
        result = OPERATIONS[name].evaluate(*values) if is_known else None
        if type in INTEGERS and (name in PRODUCTS or name == "and") and 0 in values:
            return type.dtype.type(0)
        if type in FLOATS and name in PRODUCTS and (result is None or not math.isfinite(result)):
            for register, value in zip(apply.operands, values, strict=True):
                if value is not None and (value == 0 or not math.isfinite(value)):
                    self.folder.found.add((self.kernel, register))
        return result
