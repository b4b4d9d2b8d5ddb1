"""Translates a captured function, and those that it calls, for given argument types."""

from __future__ import annotations

from collections.abc import Sequence

from attrs import evolve, frozen

from gpureduce._slow_steps import before_slow_step
from gpureduce.ir._core import _nodes as ir
from gpureduce.ir._core._types import leaves
from gpureduce.ir._errors import Refusal
from gpureduce.ir._front_end._builder import Builder, Names, close, has_no_halves
from gpureduce.ir._front_end._expressions import bind
from gpureduce.ir._front_end._kinds import Defaults
from gpureduce.ir._front_end._statements import Exit, Statements
from gpureduce.ir._front_end._tables import fetched
from gpureduce.ir._front_end._values import (
    NONE,
    Captured,
    Group,
    Kind,
    Literal,
    Number,
    RangeValue,
    Table,
    Value,
    ValueShape,
    assemble,
    kinds_in,
    scalars_in,
    type_of,
    without_python_floats,
)

MAX_STEPS = 50_000

ArgumentType = ValueShape | ir.BufferParameter


@frozen
class Translated:
    """A kernel and the static type of its result. `constant` is set if it only returns that."""

    kernel: ir.Kernel
    shape: ValueShape | None
    constant: Literal | None


def defaults_for(arguments: Sequence[ArgumentType]) -> Defaults:
    shapes = (Kind[a.element.name] if isinstance(a, ir.BufferParameter) else a for a in arguments)
    return Defaults.beside(kind for shape in shapes for kind in kinds_in(shape))


def translate(
    function: Captured,
    arguments: Sequence[ArgumentType],
    returns: ValueShape | None = None,
    defaults: Defaults | None = None,
) -> Translated:
    """Translate for these arguments. The result is widened to hold `returns`, if that is given.

    With no `defaults`, the arguments decide them.
    """
    before_slow_step()
    defaults = defaults or defaults_for(arguments)
    definition = function.definition
    try:
        translator = _Translator(function, _Program(defaults))
        names = definition.parameters
        bind(names, definition.positional, dict(function.defaults), [NONE] * len(arguments), {})
        given = zip(names, arguments, strict=False)
        return translator.finish({n: translator.parameter(n, each) for n, each in given}, returns)
    except Refusal as refusal:
        raise definition.source.error(definition.node, refusal) from None
    except RecursionError:
        reason = "This function nests too deeply, or calls itself. Split it up, or use a loop"
        raise definition.source.error(definition.node, reason) from None


class _Program:
    """What the functions of one translation share."""

    def __init__(self, defaults: Defaults) -> None:
        self.defaults = defaults
        self.steps = 0
        self.callees: dict[object, Translated] = {}


def _specialisation(value: Value) -> object:
    """What a callee is specialised for: the types of numbers, and all else as it is."""
    if isinstance(value, Group):
        return tuple(map(_specialisation, value.items)), value.fields
    if isinstance(value, RangeValue):
        raise Refusal("A range cannot be passed to a function. Pass its bounds")
    if isinstance(value, Table):
        return evolve(value, shift=None), value.shift is None
    return (value.kind, value.span) if isinstance(value, Number) else value


class _Translator(Statements):
    def __init__(self, function: Captured, program: _Program, is_callee: bool = False) -> None:
        super().__init__(function, Builder(program.defaults))
        self.program, self.is_callee = program, is_callee
        self.parameters: list[ir.Variable | ir.BufferParameter] = []

    def count_step(self) -> None:
        self.program.steps += 1
        if self.program.steps + self.builder.register_count > MAX_STEPS:
            raise Refusal(f"This function takes over {MAX_STEPS} steps to translate. Simplify it")

    def parameter(self, name: str, argument: ArgumentType) -> Value:
        """Declare a parameter, and return its value."""
        name = self.builder.unique_name(name)
        if isinstance(argument, ir.BufferParameter):
            self.parameters.append(buffer := evolve(argument, name=name))
            return buffer
        type = type_of(argument)
        self.parameters.append(ir.Variable(name, type))
        places = zip(kinds_in(argument), leaves(type), strict=True)
        loads = (self.builder.emit(ir.Load, kind, name, path) for kind, (path, _) in places)
        return assemble(argument, (load.register for load in loads))

    def _received(self, name: str, value: Value) -> Value:
        """A caller's value, as the callee sees it."""
        if isinstance(value, Group):
            return Group(tuple(self._received(name, item) for item in value.items), value.fields)
        if isinstance(value, Table) and value.shift:
            return evolve(value, shift=self._received(name, value.shift))  # type: ignore[arg-type]
        return (
            self.parameter(name, value.span or value.kind) if isinstance(value, Number) else value
        )

    def invoke(self, function: Captured, arguments: list[Value], keywords: Names) -> Value:
        builder, definition = self.builder, function.definition
        defaults = {name: fetched(builder, value) for name, value in function.defaults}
        values = bind(definition.parameters, definition.positional, defaults, arguments, keywords)
        scalars = [scalar for value in values for scalar in scalars_in(value)]
        key = function, tuple(map(_specialisation, values))
        if key not in self.program.callees:
            callee = _Translator(function, self.program, is_callee=True)
            for buffer in dict.fromkeys(s for s in scalars if isinstance(s, ir.BufferParameter)):
                callee.parameter(buffer.name, buffer)
            received = map(callee._received, definition.parameters, values)
            names = dict(zip(definition.parameters, received, strict=True))
            self.program.callees[key] = callee.finish(names, None)

        translated = self.program.callees[key]
        if translated.constant:
            return translated.constant
        shape = translated.shape
        results = tuple(
            builder.register(k.scalar) for k in ([] if shape is None else kinds_in(shape))
        )
        passed = (each.shift if isinstance(each, Table) else each for each in scalars)
        registers = tuple(each.register for each in passed if isinstance(each, Number))
        builder.block.append(ir.Invoke(results, translated.kernel, registers))
        return NONE if shape is None else assemble(shape, iter(results))

    def finish(self, arguments: Names, returns: ValueShape | None) -> Translated:
        """Translate the body for these arguments, and close the kernel."""
        builder, definition = self.builder, self.function.definition
        self.names = dict(arguments)
        for name, value in self.function.defaults:
            if name not in self.names:
                self.names[name] = fetched(builder, value)
        if self.run(definition.body):
            self.exits.append(Exit(builder.block, NONE, definition.node))

        first = self.exits[0].value if self.exits else None
        is_constant = isinstance(first, Literal) and all(
            isinstance(each, ir.Load) for each in builder.block
        )
        shape = self._emit_returns(returns)
        body = close(builder.block)
        written, builtins = _effects(body)
        parameters = tuple(
            evolve(each, read_only=each.name not in written)
            if isinstance(each, ir.BufferParameter)
            else each
            for each in self.parameters
        )
        return_type = None if shape is None else type_of(shape)
        kernel = ir.Kernel(
            definition.name, return_type, parameters, tuple(builder.locals), body, builtins
        )
        return Translated(
            kernel, shape, first if is_constant and isinstance(first, Literal) else None
        )

    def _emit_returns(self, shape: ValueShape | None) -> ValueShape | None:
        builder = self.builder
        has_value = shape is not None or any(each.value != NONE for each in self.exits)
        try:
            # Constants come last, so that they can take on the type of the other values.
            in_turn = sorted(self.exits, key=lambda each: has_no_halves(each.value))
            for exit in in_turn if has_value else []:
                if exit.value == NONE:
                    raise Refusal("This can return without a value. Return one on every path")
                if shape is None:
                    shape = builder.common_shape([exit.value])
                shape = builder.shape_with(shape, exit.value)
            if shape is not None and not self.is_callee:
                shape = without_python_floats(shape)
            for exit in self.exits:
                with builder.inside(exit.block):
                    values = () if shape is None else builder.flatten(exit.value, shape)
                exit.block.append(ir.Return(values))
        except Refusal as refusal:
            raise self.source.error(exit.node, refusal) from None
        return shape


def _effects(body: ir.Block) -> tuple[set[str], tuple[str, ...]]:
    """The buffers that a body writes and the built-ins that it reads, through callees too."""
    written, read = set(), set()
    for instruction in ir.walk(body):
        if isinstance(instruction, ir.BufferStore):
            written.add(instruction.buffer)
        elif isinstance(instruction, ir.ReadBuiltin):
            read.add(instruction.builtin)
        elif isinstance(instruction, ir.Invoke):
            written.update(each.name for each in instruction.callee.buffers if not each.read_only)
            read.update(instruction.callee.builtins)
    return written, tuple(name for name in ir.BUILTINS if name in read)
