"""Writes kernels as WGSL functions.

Variables, registers and callees are numbered rather than named. So equal IR gives equal text,
and no Python name can clash with one of WGSL's.
"""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from gpureduce.ir._back_ends import _wgsl_operations as operations
from gpureduce.ir._back_ends import _wgsl_soft as soft
from gpureduce.ir._back_ends._wgsl_names import field_name
from gpureduce.ir._core import _nodes as ir
from gpureduce.ir._core._types import Path, Scalar, TupleType, Type, leaves
from gpureduce.ir._param import DoubleWord, Param


class Module:
    """Functions, with the structs, callees and helpers that they need.

    `param_word(k)` is the WGSL for the k-th word in `params`. `buffers` has the WGSL name of each
    buffer. With any `soft_types`, the text may name the library's modules, and must be linked.
    """

    def __init__(
        self,
        param_word: Callable[[int], str],
        soft_types: Collection[Scalar],
        buffers: Mapping[str, str] | None = None,
    ) -> None:
        self.param_word = param_word
        self.soft_types = soft_types
        self.buffers = buffers or {}
        # Each key has `_word()`, which gives its current 32 bits.
        self.params: dict[Any, int] = {}
        self._type_names: dict[TupleType, str] = {}
        self._callees: dict[ir.Kernel, str] = {}
        self._declarations: list[str] = []

    def declare(self, text: str) -> None:
        self._declarations.append(text)

    def word(self, source: Param | DoubleWord) -> str:
        return self.param_word(self.params.setdefault(source, len(self.params)))

    def add_function(self, kernel: ir.Kernel, name: str) -> None:
        self.declare("\n".join(_Function(self, kernel).lines(name)))

    def text(self) -> str:
        own = "\n\n".join(self._declarations)
        return "\n\n".join([own, *operations.helpers_reached(own)]) + "\n"

    def held_name(self, type: Scalar) -> str:
        """The WGSL type of a register, a local, or an element of a buffer."""
        return soft.HELD if type in self.soft_types else str(type)

    def type_name(self, type: Type) -> str:
        """The WGSL type of a parameter or a result."""
        if isinstance(type, Scalar):
            return soft.STRUCTS[type] if type in self.soft_types else str(type)
        if type not in self._type_names:
            name = self._type_names[type] = f"Tuple{len(self._type_names)}"
            self.add_struct(type, name)
        return self._type_names[type]

    def add_struct(self, type: TupleType, name: str) -> None:
        self._type_names[type] = name
        members = (f"{_member(type, n)}: {self.type_name(t)}" for n, t in enumerate(type.items))
        self.declare(f"struct {name} {{ {', '.join(members)} }}")

    def callee_name(self, kernel: ir.Kernel) -> str:
        if kernel not in self._callees:
            name = self._callees[kernel] = f"callee{len(self._callees)}"
            self.add_function(kernel, name)
        return self._callees[kernel]

    def conversion(self, value: str, source: Scalar, target: Scalar) -> str:
        if source in self.soft_types or target in self.soft_types:
            return soft.conversion(value, source, target, self.soft_types)
        return operations.conversion(value, source, target)

    def construct(self, type: Type, scalars: Iterator[str]) -> str:
        if isinstance(type, Scalar):
            held = next(scalars)
            return f"{self.type_name(type)}({held})" if type in self.soft_types else held
        items = ", ".join([self.construct(item, scalars) for item in type.items])
        return f"{self.type_name(type)}({items})"

    def scalars_of(self, type: Type, name: str) -> dict[Path, str]:
        """The WGSL for each scalar in the value `name`, as a register would hold it."""
        return {
            path: name + _access(type, path) + ".words" * (scalar in self.soft_types)
            for path, scalar in leaves(type)
        }


def _member(type: TupleType, number: int) -> str:
    return field_name(type.fields[number]) if type.fields else f"_{number}"


def _access(type: Type, path: Path) -> str:
    if isinstance(type, Scalar):
        return ""
    return f".{_member(type, path[0])}{_access(type.items[path[0]], path[1:])}"


class _Function:
    def __init__(self, module: Module, kernel: ir.Kernel) -> None:
        self.module, self.kernel = module, kernel
        self.locals = {each.name: f"local{number}" for number, each in enumerate(kernel.locals)}
        self.arguments = {
            each.name: module.scalars_of(each.type, f"arg{number}")
            for number, each in enumerate(kernel.variables)
        }
        self.texts: dict[ir.Register, str] = {}
        self.constants: dict[ir.Register, float] = {}

    def lines(self, name: str) -> Iterator[str]:
        kernel, type_name = self.kernel, self.module.type_name
        parameters = (f"arg{n}: {type_name(each.type)}" for n, each in enumerate(kernel.variables))
        returns = f" -> {type_name(kernel.return_type)}" if kernel.return_type else ""
        yield f"fn {name}({', '.join(parameters)}){returns} {{"
        for local in kernel.locals:
            assert isinstance(local.type, Scalar)
            yield f"    var {self.locals[local.name]} = {self.module.held_name(local.type)}();"
        yield from self.block(kernel.body)
        if kernel.return_type and not isinstance(kernel.body[-1], ir.Return):
            # Never reached, but naga does not see that a loop can only be left by returning.
            yield f"    return {type_name(kernel.return_type)}();"
        yield "}"

    def block(self, block: ir.Block) -> Iterator[str]:
        return (f"    {line}" for instruction in block for line in self.statement(instruction))

    def read(self, *registers: ir.Register) -> list[str]:
        return [self.texts[each] for each in registers]

    def operands(self, *registers: ir.Register) -> list[str]:
        """WGSL rejects overflow and division by zero among constants, so hide one in a call."""
        texts = self.read(*registers)
        is_soft = registers[0].type in self.module.soft_types
        if not is_soft and all(each in self.constants for each in registers):
            texts[0] = f"opaque_{registers[0].type}({texts[0]})"
        return texts

    def element(self, buffer: str, index: ir.Register) -> str:
        return f"{self.module.buffers[buffer]}[{self.operands(index)[0]}]"

    def statement(self, instruction: ir.Instruction) -> Iterator[str]:
        match instruction:
            case ir.Constant(result, value):
                writer = soft if result.type in self.module.soft_types else operations
                self.texts[result] = writer.literal(value, result.type)
                self.constants[result] = value
            case ir.Load(result, name, path) if name in self.arguments:
                self.texts[result] = self.arguments[name][path]
            case ir.Store(name, value):
                yield f"{self.locals[name]} = {self.texts[value]};"
            case ir.BufferStore(name, index, value):
                yield f"{self.element(name, index)} = {self.texts[value]};"
            case ir.Invoke():
                yield self.invoke(instruction)
            case ir.If(condition, then, otherwise):
                yield from (f"if {self.texts[condition]} {{", *self.block(then))
                if otherwise:
                    yield from ("} else {", *self.block(otherwise))
                yield "}"
            case ir.Loop(head, condition, body, step):
                yield from ("loop {", *self.block(head))
                if condition:
                    yield f"    if !{self.texts[condition]} {{ break; }}"
                yield from self.block(body)
                if step:
                    yield "    continuing {"
                    yield from (f"    {line}" for line in self.block(step))
                    yield "    }"
                yield "}"
            case ir.Break():
                yield "break;"
            case ir.Continue():
                yield "continue;"
            case ir.Return(values) if self.kernel.return_type:
                scalars = iter(self.read(*values))
                yield f"return {self.module.construct(self.kernel.return_type, scalars)};"
            case ir.Return():
                yield "return;"
            case _:
                name = f"r{len(self.texts)}"
                yield f"let {name} = {self.expression(instruction)};"
                self.texts[instruction.result] = name

    def invoke(self, invoke: ir.Invoke) -> str:
        module, callee = self.module, invoke.callee
        scalars = iter(self.read(*invoke.arguments))
        arguments = ", ".join([module.construct(each.type, scalars) for each in callee.variables])
        call = f"{module.callee_name(callee)}({arguments});"
        if callee.return_type is None:
            return call
        name = f"r{len(self.texts)}"
        results = module.scalars_of(callee.return_type, name).values()
        self.texts.update(zip(invoke.results, results, strict=True))
        return f"let {name} = {call}"

    def expression(self, instruction: ir.Instruction) -> str:
        soft_types = self.module.soft_types
        match instruction:
            case ir.Apply(_, name, operands) if operands[0].type in soft_types:
                return soft.operation(name, operands[0].type, self.read(*operands))
            case ir.Apply(_, name, operands):
                unknown = [r for r in operands if math.isnan(self.constants.get(r, math.nan))]
                texts = self.operands(*operands)
                return operations.operation(name, operands[0].type, texts, self.read(*unknown))
            case ir.Convert(result, value):
                return self.module.conversion(self.operands(value)[0], value.type, result.type)
            case ir.Load(_, name):
                return self.locals[name]
            case ir.BufferLoad(_, name, index):
                return self.element(name, index)
            case ir.BufferLength(_, name):
                return f"arrayLength(&{self.module.buffers[name]})"
            case ir.ReadBuiltin(_, name, axis):
                return f"{name}.{'xyz'[axis]}"
            case ir.ReadParam(result, param) if result.type.dtype.itemsize == 8:
                low, high = (self.module.word(DoubleWord(param, place)) for place in (0, 1))
                if result.type in soft_types:
                    return f"vec2({low}, {high})"
                if result.type is not Scalar.F64:
                    return f"{result.type}(from_words_u64(vec2({low}, {high})))"
                return f"from_words_f64({low}, {high})"
            case ir.ReadParam(result, param):
                word = self.module.word(param)
                is_bool = result.type is Scalar.BOOL
                return f"{word} != 0u" if is_bool else f"bitcast<{result.type}>({word})"
        raise AssertionError(instruction)
