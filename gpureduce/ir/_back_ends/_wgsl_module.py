"""Writes kernels as WGSL functions.

Variables, registers and callees are numbered rather than named. So equal IR gives equal text,
and no Python name can clash with one of WGSL's.
"""

import math
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from gpureduce.ir._back_ends import _wgsl_operations as operations
from gpureduce.ir._back_ends import _wgsl_soft as soft
from gpureduce.ir._back_ends._wgsl_constants import filled_in, placeholder
from gpureduce.ir._back_ends._wgsl_folding import PRODUCTS, Operands, operands_to_hide
from gpureduce.ir._back_ends._wgsl_loads import loaded_from, loader
from gpureduce.ir._back_ends._wgsl_names import field_name
from gpureduce.ir._core import _nodes as ir
from gpureduce.ir._core._types import Path, Scalar, TupleType, Type, leaves
from gpureduce.ir._param import FixedWord, Param, ParamWord, Word


class WgslModule:
    """Functions, with the structs, callees and helpers that they need.

    `param_word(k)` is the WGSL for the k-th word in `params`, where k is a number or WGSL.
    `buffers` has the WGSL name of each buffer. With any `soft_types` or captured arrays, the text
    must be linked. `zero` is WGSL for a u32 that is 0, though the driver cannot know that. By
    default it is a word in `params`.
    """

    def __init__(
        self,
        param_word: Callable[[int | str], str],
        soft_types: Collection[Scalar],
        buffers: Mapping[str, str] | None = None,
        zero: str | None = None,
    ) -> None:
        self.param_word = param_word
        self.soft_types = soft_types
        self.buffers = buffers or {}
        self.zero = zero
        self.params: dict[Word, int] = {}
        self._constants: list[tuple[Any, Scalar]] = []
        self._hidden_constants: set[int] = set()
        self._loaders: dict[ir.StoredNumbers, str] = {}
        self._type_names: dict[TupleType, str] = {}
        self._callees: dict[tuple[ir.Kernel, Operands], str] = {}
        self._declarations: list[str] = []

    def declare(self, text: str) -> None:
        self._declarations.append(text)

    def word(self, source: Word) -> str:
        """WGSL that reads a word from the uniform, where it gets a place if it has none."""
        return self.param_word(self.params.setdefault(source, len(self.params)))

    def of_words(self, type: Scalar, words: Sequence[str]) -> str:
        """A number as a register holds it, from its one or two words."""
        if type is Scalar.BOOL:
            return f"({words[0]} != 0u)"
        if len(words) == 1:
            return f"bitcast<{type}>({words[0]})"
        pair = ", ".join(words)
        if type in self.soft_types:
            return f"vec2({pair})"
        if type is Scalar.F64:
            return f"from_words_f64({pair})"
        return f"{type}(from_words_u64(vec2({pair})))"

    def param(self, param: Param, type: Scalar, index: int | str) -> str:
        """One number of a Param. If `index` is WGSL, the whole Param goes into the uniform."""
        width = 2 if type is Scalar.F64 else 1
        first = param._size * (width - 1)
        if isinstance(index, str):
            run = [ParamWord(param, first + k, True) for k in range(width * param._size)]
            start, *_ = [self.params.setdefault(each, len(self.params)) for each in run]
            places = (f"{start + k}u + {width}u * {index}" for k in range(width))
            return self.of_words(type, [*map(self.param_word, places)])
        numbers = range(first + width * index, first + width * (index + 1))
        words = [self.word(ParamWord(param, n) if n else param) for n in numbers]
        return self.of_words(type, words)

    def stored(self, array: ir.StoredNumbers, byte: str) -> str:
        """WGSL that loads the number at a byte of a captured buffer."""
        if len(array.bindings) == 1 and array.dtype.itemsize == 4:
            return loaded_from(array, 0, byte)
        if array not in self._loaders:
            self._loaders[array] = f"loader{len(self._loaders)}"
            self.declare(loader(self._loaders[array], array))
        held = f"{self._loaders[array]}({byte})"
        if array.dtype.itemsize < 8 or array.type in self.soft_types:
            return f"{held} != 0u" if array.type is Scalar.BOOL else held
        return self.of_words(array.type, (f"{held}.x", f"{held}.y"))

    def hidden(self, value: str, type: Scalar) -> str:
        """The same float, in a form that the driver cannot take for a constant."""
        if type in self.soft_types:
            return value
        zero = self.zero or self.word(FixedWord("zero", 0))
        if type is Scalar.F32:
            return f"from_bits_f32(bitcast<u32>({value}) ^ {zero})"
        return f"select(opaque_f64({value}), f64({zero}), {zero} != 0u)"

    def constant(self, value: Any, type: Scalar, is_hidden: bool) -> str:
        # It is hidden only when it is filled in, so that a sweep through 0 keeps its shader.
        if is_hidden:
            self._hidden_constants.add(len(self._constants))
        self._constants.append((value, type))
        return placeholder(len(self._constants) - 1)

    def _from_uniform(self, number: int) -> str:
        value, type = self._constants[number]
        bits = np.array([value], np.uint32 if type is Scalar.BOOL else type.dtype).view(np.uint32)
        words = [self.word(FixedWord((number, k), word)) for k, word in enumerate(bits.tolist())]
        return self.of_words(type, words)

    def add_function(self, kernel: ir.Kernel, name: str) -> None:
        self.declare("\n".join(_Function(self, kernel, operands_to_hide(kernel)).lines(name)))

    def settle_constants(self, functions: Hashable) -> None:
        """Writes each constant so far as a literal, or adds it to `params` if it has changed."""
        literals: list[str] = [
            (soft if type in self.soft_types else operations).literal(value, type)
            for value, type in self._constants
        ]

        def written(number: int, has_changed: bool) -> str:
            if has_changed:
                return self._from_uniform(number)
            if number in self._hidden_constants:
                return self.hidden(literals[number], self._constants[number][1])
            return literals[number]

        text = "\n\n".join(self._declarations)
        self._declarations = [filled_in(text, literals, functions, written)]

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

    def callee_name(self, kernel: ir.Kernel, to_hide: Operands) -> str:
        if (kernel, to_hide) not in self._callees:
            name = self._callees[kernel, to_hide] = f"callee{len(self._callees)}"
            self.declare("\n".join(_Function(self, kernel, to_hide).lines(name)))
        return self._callees[kernel, to_hide]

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
    def __init__(self, module: WgslModule, kernel: ir.Kernel, to_hide: Operands) -> None:
        self.module, self.kernel, self.to_hide = module, kernel, to_hide
        self.locals = {each.name: f"local{number}" for number, each in enumerate(kernel.locals)}
        self.arguments = {
            each.name: module.scalars_of(each.type, f"arg{number}")
            for number, each in enumerate(kernel.variables)
        }
        self.texts: dict[ir.Register, str] = {}
        self.constants: dict[ir.Register, float] = {}
        # Each Param is read once, at the top, which leaves the driver less to compile.
        self.param_reads: dict[str, str] = {}

    def lines(self, name: str) -> Iterator[str]:
        kernel, type_name = self.kernel, self.module.type_name
        parameters = (f"arg{n}: {type_name(each.type)}" for n, each in enumerate(kernel.variables))
        returns = f" -> {type_name(kernel.return_type)}" if kernel.return_type else ""
        yield f"fn {name}({', '.join(parameters)}){returns} {{"
        for local in kernel.locals:
            assert isinstance(local.type, Scalar)
            yield f"    var {self.locals[local.name]} = {self.module.held_name(local.type)}();"
        body = list(self.block(kernel.body))
        yield from (f"    let {name} = {read};" for read, name in self.param_reads.items())
        yield from body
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
                is_hidden = (self.kernel, result) in self.to_hide
                self.texts[result] = self.module.constant(value, result.type, is_hidden)
                self.constants[result] = value
            case ir.Load(result, name, path) if name in self.arguments:
                self.texts[result] = self.arguments[name][path]
            case ir.ReadParam(result, param):
                self.read_param(result, param, 0)
            case ir.ArrayLoad(result, Param() as param, index) if index in self.constants:
                self.read_param(result, param, int(self.constants[index]))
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

    def read_param(self, result: ir.Register, param: Param, index: int) -> None:
        read = self.module.param(param, result.type, index)
        self.texts[result] = self.param_reads.setdefault(read, f"p{len(self.param_reads)}")

    def invoke(self, invoke: ir.Invoke) -> str:
        module, callee = self.module, invoke.callee
        scalars = iter(self.read(*invoke.arguments))
        arguments = ", ".join([module.construct(each.type, scalars) for each in callee.variables])
        call = f"{module.callee_name(callee, self.to_hide)}({arguments});"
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
                for number, each in enumerate(operands if name in PRODUCTS else ()):
                    if (self.kernel, each) in self.to_hide and each not in self.constants:
                        texts[number] = self.module.hidden(texts[number], each.type)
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
            case ir.ArrayLoad(_, ir.StoredNumbers() as array, index):
                return self.module.stored(array, self.texts[index])
            case ir.ArrayLoad(result, Param() as param, index):
                return self.module.param(param, result.type, self.texts[index])
        raise AssertionError(instruction)
