"""Emits the instructions of one kernel, and joins values where paths meet."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from attrs import define, field

from gpureduce.ir._core import _nodes as ir
from gpureduce.ir._core._operations import OPERATIONS, wrapped
from gpureduce.ir._core._types import Scalar
from gpureduce.ir._errors import Refusal
from gpureduce.ir._front_end._bounds import exact_result
from gpureduce.ir._front_end._halves import half_result
from gpureduce.ir._front_end._kinds import Defaults, wider
from gpureduce.ir._front_end._spans import are_exact, exact_spans
from gpureduce.ir._front_end._values import (
    Group,
    Kind,
    Literal,
    Number,
    Table,
    Unusable,
    Value,
    ValueShape,
    assemble,
    constant,
    join,
    kind_of,
    kinds_in,
    numeric,
    scalar_shape,
    scalars_in,
    shape_of,
)
from gpureduce.ir._grid import ThreadAxis
from gpureduce.ir._param import Param

MAX_NESTING = 48  # Shader compilers limit the depth of braces.

Names = dict[str, Value]


@define
class OpenIf:
    """An `If` whose blocks can still grow, since merging variables later appends stores to them."""

    condition: ir.Register
    then: Draft = field(factory=list)
    otherwise: Draft = field(factory=list)


@define
class OpenLoop:
    """A `Loop` whose blocks can still grow."""

    head: Draft = field(factory=list)
    condition: ir.Register | None = None
    body: Draft = field(factory=list)
    step: Draft = field(factory=list)


Draft = list[ir.Instruction | OpenIf | OpenLoop]


@define
class Edge:
    """An edge of the control flow: the block that it leaves, and the variables' values there."""

    block: Draft
    names: Names


@define
class Slot:
    """The locals that hold one Python variable. `held` is what was last loaded from them."""

    shape: ValueShape
    locals: list[ir.Variable]
    held: Value | None = None


def close(draft: Draft, depth: int = 0) -> ir.Block:
    """The finished block, as immutable nodes."""
    if depth > MAX_NESTING:
        raise Refusal(f"This function nests over {MAX_NESTING} branches and loops. Split it up")
    block: list[ir.Instruction] = []
    for each in draft:
        if isinstance(each, OpenIf):
            then, otherwise = (close(part, depth + 1) for part in (each.then, each.otherwise))
            block.append(ir.If(each.condition, then, otherwise))
        elif isinstance(each, OpenLoop):
            head, body, step = (
                close(part, depth + 1) for part in (each.head, each.body, each.step)
            )
            block.append(ir.Loop(head, each.condition, body, step))
        else:
            block.append(each)
    return tuple(block)


class Builder:
    def __init__(self, defaults: Defaults) -> None:
        self.defaults = defaults
        self.block: Draft = []
        self.register_count = 0
        self.locals: list[ir.Variable] = []
        self.taken_names: set[str] = set()

    @contextlib.contextmanager
    def inside(self, block: Draft) -> Iterator[None]:
        outer, self.block = self.block, block
        try:
            yield
        finally:
            self.block = outer

    def checkpoint(self) -> Callable[[], None]:
        """A function that takes back all that is emitted into this block from now on."""
        length, count = len(self.block), self.register_count
        variables, names = list(self.locals), set(self.taken_names)

        def undo() -> None:
            del self.block[length:]
            self.register_count, self.locals, self.taken_names = count, list(variables), set(names)

        return undo

    def register(self, type: Scalar) -> ir.Register:
        self.register_count += 1
        return ir.Register(self.register_count - 1, type)

    def emit(self, node: Callable[..., ir.Instruction], kind: Kind, *fields: Any) -> Number:
        result = self.register(kind.scalar)
        self.block.append(node(result, *fields))
        return Number(result, kind)

    def exact(self, operation: str, *operands: Value) -> Number | None:
        """An integer operation in a type that holds its result. None if NumPy's rules apply."""
        shapes = [scalar_shape(each, self.defaults) for each in operands]
        if operation.startswith("shift") and not are_exact(shapes[:1]):
            return None
        spans = exact_spans(shapes, subtracts=operation in ("subtract", "negate"))
        if not spans or self.counts_in_64_bits(*operands):
            return None
        is_square = operation == "multiply" and operands[0] == operands[1]
        if not (found := exact_result(operation, spans, is_square)):
            return None
        kind, span = found
        fitted = (
            each if (n := constant(each)) is None else Literal(wrapped(int(n), kind.scalar))
            for each in operands
        )
        register = self.read(self.apply(operation, kind, *fitted), span.kind)
        return Number(register, span.kind, span if span.kind.is_long or are_exact(shapes) else None)

    def counts_in_64_bits(self, *values: Value) -> bool:
        """Whether all values are constants or counters, in a function with 64-bit integers."""
        are_counts = all((numeric(each).kind or Kind.BOOL) <= Kind.COUNT for each in values)
        return are_counts and self.defaults.int_kind.is_long

    def apply(self, operation: str, kind: Kind, *operands: Value) -> Number:
        """Apply an operation of the IR, after converting its operands to `kind`."""
        if kind is Kind.F32:
            kind = half_result(operation, operands) or kind
        signature = OPERATIONS[operation].signature
        kinds = [
            {"T": kind, "u": Kind.U32, "b": Kind.BOOL}[each] for each in signature.replace(">", "")
        ]
        registers = tuple(map(self.read, operands, kinds))
        return self.emit(ir.Apply, kinds[-1], operation, registers)

    def read(self, value: Value, kind: Kind) -> ir.Register:
        """A register that holds `value` as `kind`."""
        value = numeric(value)
        if isinstance(value, Literal):
            return self.emit(ir.Constant, kind, _constant_as(value, kind)).register
        if value.kind.scalar is kind.scalar:
            return value.register
        if (source := value.truncated) and kind.is_float:
            whole = self.apply("trunc", source.kind, source)
            is_nan = self.apply("isnan", source.kind, source)
            return self.read(self.apply("select", source.kind, whole, Literal(0), is_nan), kind)
        return self.emit(ir.Convert, kind, value.register).register

    def convert(self, value: Value, kind: Kind) -> Number:
        return Number(self.read(value, kind), kind)

    def flatten(self, value: Value, shape: ValueShape) -> tuple[ir.Register, ...]:
        return tuple(map(self.read, scalars_in(value), kinds_in(shape)))

    def param_kind(self, param: Param) -> Kind:
        if not param._adapts:
            return Kind[param._type.name]
        return Kind.PYTHON_F64 if self.defaults.float_kind is Kind.F64 else Kind.PYTHON_F32

    def fetch(self, value: Value) -> Value:
        """Reads a Param of one number, or a thread built-in."""
        match value:
            case Param():
                return self.emit(ir.ReadParam, self.param_kind(value), value)
            case ThreadAxis(builtin, axis):
                # Signed, so that `global_id.x - 1 < 0` means what it says.
                return self.convert(self.emit(ir.ReadBuiltin, Kind.U32, builtin, axis), Kind.COUNT)
        return value

    def kind(self, value: Value) -> Kind:
        return kind_of(value, self.defaults)

    def common_kind(self, *values: Value, least: Kind = Kind.COUNT) -> Kind:
        """The type in which an operation on `values` is done."""
        own = [numeric(each).kind or Kind.BOOL for each in values]
        typed = functools.reduce(wider, own)
        if typed.is_float:
            if any(kind.is_long for kind in own):
                return max(typed, self.defaults.float_kind)
            return Kind.F32 if typed.is_half else typed
        if least.is_float:
            return self.defaults.float_kind
        kind = functools.reduce(wider, map(self.kind, values), least)
        if kind is Kind.U64 and any((constant(each) or 0) < 0 for each in values):
            return Kind.I64
        if Kind.COUNT <= kind <= Kind.I32 and self.counts_in_64_bits(*values):
            return wider(kind, Kind.LONG_COUNT)
        return kind

    def common_shape(self, values: Sequence[Value]) -> ValueShape:
        first, *others = sorted(values, key=has_no_halves)
        return functools.reduce(self.shape_with, others, shape_of(first, self.defaults))

    def shape_with(self, shape: ValueShape, value: Value) -> ValueShape:
        """`shape`, widened to hold `value` too."""
        return join(shape, shape_of(value, self.defaults, shape))

    # Variables

    def unique_name(self, wanted: str) -> str:
        name, number = wanted, len(self.taken_names)
        while name in self.taken_names:
            name, number = f"{wanted}_{number}", number + 1
        self.taken_names.add(name)
        return name

    def declare(self, name: str, shape: ValueShape) -> Slot:
        variables = [ir.Variable(self.unique_name(name), kind.scalar) for kind in kinds_in(shape)]
        self.locals += variables
        return Slot(shape, variables)

    def store(self, slot: Slot, value: Value) -> None:
        if value is not slot.held:
            names = (local.name for local in slot.locals)
            self.block += map(ir.Store, names, self.flatten(value, slot.shape))

    def load(self, slot: Slot) -> Value:
        pairs = zip(kinds_in(slot.shape), slot.locals, strict=True)
        slot.held = assemble(slot.shape, (self.emit(ir.Load, k, v.name).register for k, v in pairs))
        return slot.held

    def merge(self, edges: Sequence[Edge], before: Names, slots: Mapping[str, Slot]) -> Names:
        """The variables where `edges` meet. The registers of `before` are still in scope there."""
        merged: Names = {}
        for name in edges[0].names:
            values = [edge.names[name] for edge in edges if name in edge.names]
            if len(values) < len(edges):
                continue
            first = values[0]
            in_scope = first is before.get(name) or not isinstance(first, Number | Group | Table)
            if in_scope and all(each is first or each == first for each in values):
                merged[name] = first
                continue
            try:
                merged[name] = self._merge_values(name, edges, slots.get(name))
            except Refusal as refusal:
                merged[name] = Unusable(f"`{name}` has no single type here. {refusal}")
        return merged

    def _merge_values(self, name: str, edges: Sequence[Edge], slot: Slot | None) -> Value:
        values = [edge.names[name] for edge in edges]
        shape = self.common_shape(values)
        if slot is None or slot.shape != shape:
            slot = self.declare(name, shape)
        for edge in edges:
            with self.inside(edge.block):
                self.store(slot, edge.names[name])
        return self.load(slot)

    def choose(
        self, condition: Value, then: Callable[[], Value], otherwise: Callable[[], Value]
    ) -> Value:
        """The value of one of two branches. Only the branch taken is evaluated."""
        if isinstance(condition, Literal):
            return then() if condition.value else otherwise()
        branch = OpenIf(self.read(condition, Kind.BOOL))
        self.block.append(branch)
        edges = []
        for block, evaluate in ((branch.then, then), (branch.otherwise, otherwise)):
            with self.inside(block):
                edges.append(Edge(block, {"choice": evaluate()}))
        return self._merge_values("choice", edges, None)

    def select(self, condition: Value, yes: Value, no: Value) -> Value:
        """One of two values that are both evaluated already."""
        if isinstance(condition, Literal):
            return yes if condition.value else no
        shape = self.common_shape([yes, no])
        triples = zip(kinds_in(shape), scalars_in(no), scalars_in(yes), strict=True)
        registers = (self.apply("select", *each, condition).register for each in triples)
        return assemble(shape, registers)


def has_no_halves(value: Value) -> bool:
    """A key that sorts half floats first, so that the constants after them can take their type."""
    numbers = (each for each in scalars_in(value) if isinstance(each, Number | Literal))
    return not any(each.kind and each.kind.is_half for each in numbers)


def _constant_as(literal: Literal, kind: Kind) -> bool | int | float:
    value = constant(literal)
    assert value is not None
    if kind is Kind.BOOL:
        return bool(value)
    if kind.is_float:
        with np.errstate(over="ignore"):
            return float(np.array(float(value), kind.scalar.dtype))
    limits = np.iinfo(kind.scalar.dtype)
    if not limits.min <= value <= limits.max:
        raise Refusal(
            f"{value} does not fit in {kind.scalar.dtype}. "
            "Use a float, or convert the other value with np.int64 or np.uint64"
        )
    return int(value)
