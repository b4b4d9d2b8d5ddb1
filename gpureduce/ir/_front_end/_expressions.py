"""Translates Python expressions, and assignments to targets."""

from __future__ import annotations

import abc
import ast
import functools
import inspect
from collections.abc import Iterator, Mapping, Sequence

from gpureduce.ir._core import _nodes as ir
from gpureduce.ir._errors import NeedsConstant, Refusal
from gpureduce.ir._front_end import _arithmetic as arithmetic
from gpureduce.ir._front_end import _tables as tables
from gpureduce.ir._front_end import _vectors as vectors
from gpureduce.ir._front_end._arithmetic import binary, cast, compare, logical_not, truth
from gpureduce.ir._front_end._builder import Builder, Names
from gpureduce.ir._front_end._library import LIBRARY, TAKE_MASKED, items_of, unmasked
from gpureduce.ir._front_end._values import (
    NONE,
    Captured,
    Group,
    Kind,
    LibraryFunction,
    Literal,
    Masked,
    Number,
    Table,
    TupleClass,
    Unusable,
    Value,
    constant,
    describe,
)
from gpureduce.ir._param import StandIn

OPERATORS: dict[type, str] = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.Pow: "pow"},
    **{ast.FloorDiv: "floordiv", ast.Mod: "mod", ast.LShift: "lshift", ast.RShift: "rshift"},
    **{ast.BitAnd: "and_", ast.BitOr: "or_", ast.BitXor: "xor"},
    **{ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"},
}
TEXEL_FIELDS = ("r", "g", "b", "a")
_ARRAY_ATTRIBUTES = ("T", "shape", "value")


def bind(
    names: Sequence[str],
    positional: int,
    defaults: Mapping[str, Value],
    arguments: Sequence[Value],
    keywords: Mapping[str, Value],
) -> list[Value]:
    """The value of each of `names` in a call."""
    given = dict(zip(names, arguments, strict=False))
    bound = {**defaults, **given, **keywords}
    if len(arguments) > positional or given.keys() & keywords or bound.keys() != set(names):
        passed = ", ".join([f"{len(arguments)} positional", *keywords])
        raise Refusal(f"The function takes ({', '.join(names)}), but is given ({passed})")
    return [bound[name] for name in names]


class Expressions(abc.ABC):
    """The translator's layer for expressions. `names` has each Python variable's current value."""

    def __init__(self, function: Captured, builder: Builder) -> None:
        self.function, self.builder = function, builder
        self.source = function.definition.source
        self.names: Names = {}

    @abc.abstractmethod
    def invoke(self, function: Captured, arguments: list[Value], keywords: Names) -> Value:
        """Translate another function for these arguments, and call it."""

    @abc.abstractmethod
    def count_step(self) -> None:
        """Count one unit of work towards the limit on a translation's size."""

    def evaluate(self, node: ast.expr) -> Value:
        value = self.refer(node)
        try:
            return tables.loaded(self.builder, value)
        except Refusal as refusal:
            raise self.source.error(node, refusal) from None

    def refer(self, node: ast.expr) -> Value:
        """Like `evaluate`, but a captured array stays a `Table`, of which nothing is loaded yet."""
        try:
            self.count_step()
            number = self.function.definition.outside.get(node)
            if number is not None:
                if isinstance(captured := self.function.outside[number], StandIn):
                    raise NeedsConstant(self.function.definition)
                return tables.fetched(self.builder, captured)
            return self._evaluate(node)
        except Refusal as refusal:
            raise self.source.error(node, refusal) from None

    def _operands(self, *nodes: ast.expr) -> list[Value]:
        """Evaluates both sides of <, >, + - * or /.

        Beside a float, and only there, a captured constant may have been replaced by a Param.
        """
        outside, numbers = self.function.outside, map(self.function.definition.outside.get, nodes)
        captured = [None if number is None else outside[number] for number in numbers]
        values = [
            self.builder.fetch(each) if isinstance(each, StandIn) else self.evaluate(node)
            for each, node in zip(captured, nodes, strict=True)
        ]
        has_float = any(isinstance(v, Number) and v.kind in (Kind.F32, Kind.F64) for v in values)
        if not has_float and any(isinstance(each, StandIn) for each in captured):
            raise NeedsConstant(self.function.definition)
        return values

    def operate(self, op: ast.operator, left: Value, right: Value) -> Value:
        if isinstance(op, ast.MatMult):
            return vectors.matmul(self.builder, left, right)
        return binary(self.builder, OPERATORS[type(op)], left, right)

    def test(self, node: ast.expr) -> Value:
        """An expression as a bool. The operands of `and` and `or` need no common type here."""
        try:
            if isinstance(node, ast.BoolOp):
                return self._short_circuit(node.op, node.values, as_bool=True)
            return truth(self.builder, self.evaluate(node))
        except Refusal as refusal:
            raise self.source.error(node, refusal) from None

    def _evaluate(self, node: ast.expr) -> Value:
        builder = self.builder
        match node:
            case ast.Constant(int() | float() | str() | None as value):
                return Literal(value)
            case ast.Name(name):
                return self.variable(name)
            case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.Div() as op, right):
                return self.operate(op, *self._operands(left, right))
            case ast.BinOp(left, op, right):
                return self.operate(op, self.evaluate(left), self.evaluate(right))
            case ast.UnaryOp(ast.Not(), operand):
                return logical_not(builder, self.test(operand))
            case ast.UnaryOp(ast.USub(), operand):
                return arithmetic.negate(builder, self.evaluate(operand))
            case ast.UnaryOp(ast.Invert(), operand):
                return arithmetic.invert(builder, self.evaluate(operand))
            case ast.UnaryOp(ast.UAdd(), operand):
                return arithmetic.positive(builder, self.evaluate(operand))
            case ast.BoolOp(op, values):
                return self._short_circuit(op, values, as_bool=False)
            case ast.Compare(left, [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE() as op], [right]):
                return self._compare(op, *self._operands(left, right))
            case ast.Compare(left, [ast.Is() | ast.IsNot() as op], [right]):
                return self._compare(op, self.refer(left), self.refer(right))
            case ast.Compare(left, [ast.In() | ast.NotIn() as op], [right]):
                return self._compare(op, self.evaluate(left), self._sequence(right))
            case ast.Compare(left, ops, comparators):
                return self._chain(self.evaluate(left), ops, comparators)
            case ast.IfExp(test, then, otherwise):
                branches = (functools.partial(self.evaluate, each) for each in (then, otherwise))
                return builder.choose(self.test(test), *branches)
            case ast.Tuple(items) | ast.List(items):
                return Group(tuple(self._unstarred(items)))
            case ast.GeneratorExp() | ast.ListComp():
                return self._comprehension(node, masks=False)
            case ast.Attribute(owner, name):
                return _field(builder, self.refer(owner), name)
            case ast.Subscript(owner, index):
                return self._subscript(self.refer(owner), self._keys(index), node)
            case ast.Call():
                return self._call(node)
        raise Refusal("This expression is not supported here")

    def variable(self, name: str) -> Value:
        if name not in self.names:
            raise Refusal(f"`{name}` may not have been assigned here. Give it a value earlier")
        value = self.names[name]
        if isinstance(value, Unusable):
            raise Refusal(value.reason)
        return value

    def _short_circuit(self, op: ast.boolop, nodes: list[ast.expr], as_bool: bool) -> Value:
        first = self.test(nodes[0]) if as_bool else self.evaluate(nodes[0])
        if len(nodes) == 1:
            return first
        branches = [lambda: first, lambda: self._short_circuit(op, nodes[1:], as_bool)]
        if isinstance(op, ast.And):
            branches.reverse()
        return self.builder.choose(truth(self.builder, first), *branches)

    def _chain(self, left: Value, ops: list[ast.cmpop], nodes: list[ast.expr]) -> Value:
        right = self.evaluate(nodes[0])
        holds = self._compare(ops[0], left, right)
        if len(ops) == 1:
            return holds
        rest = functools.partial(self._chain, right, ops[1:], nodes[1:])
        return self.builder.choose(holds, rest, lambda: Literal(False))

    def _compare(self, op: ast.cmpop, left: Value, right: Value) -> Value:
        builder = self.builder
        if isinstance(op, ast.Is | ast.IsNot):
            if NONE not in (left, right):
                raise Refusal("`is` can only test for None in GPU functions. Use ==")
            return Literal((left == right) == isinstance(op, ast.Is))
        if isinstance(op, ast.In | ast.NotIn):
            items = map(unmasked, items_of(right))
            matches = (Masked(compare(builder, "eq", left, v), counts) for v, counts in items)
            found = LIBRARY["any"](builder, Group(tuple(matches)))
            return found if isinstance(op, ast.In) else logical_not(builder, found)
        return compare(builder, OPERATORS[type(op)], left, right)

    def _unstarred(self, nodes: list[ast.expr]) -> Iterator[Value]:
        for node in nodes:
            if isinstance(node, ast.Starred):
                yield from items_of(self.refer(node.value))
            else:
                yield self.refer(node)

    def _sequence(self, node: ast.expr) -> Value:
        """Like `evaluate`, but the items of a partly filled array are `Masked`, not refused."""
        if isinstance(node, ast.GeneratorExp | ast.ListComp):
            return self._comprehension(node, masks=True)
        return tables.loaded(self.builder, tables.masked(self.builder, self.refer(node)))

    def _comprehension(self, node: ast.GeneratorExp | ast.ListComp, masks: bool) -> Value:
        outer, self.names = self.names, dict(self.names)
        group = Group(tuple(self._unroll(node.elt, node.generators, masks, Literal(True))))
        self.names = outer
        return group

    def _masked_item(self, item: ast.expr, is_filled: Value) -> Value:
        evaluated = functools.cache(lambda: self.evaluate(item))
        if any(isinstance(each, ast.Call) for each in ast.walk(item)):
            # A call may write, or loop forever on 0. That is worth a branch, which compiles slowly.
            value = self.builder.choose(is_filled, evaluated, lambda: _zeros_like(evaluated()))
        else:
            value = self.builder.select(is_filled, evaluated(), _zeros_like(evaluated()))
        return Masked(value, is_filled)

    def _unroll(
        self, item: ast.expr, generators: list[ast.comprehension], masks: bool, counts: Value
    ) -> Iterator[Value]:
        """The items of a comprehension, whose loops all run while translating."""
        if not generators:
            is_sure = isinstance(counts, Literal)
            yield self.evaluate(item) if is_sure else self._masked_item(item, counts)
            return
        sequence = self.refer(generators[0].iter)
        rows = items_of(tables.masked(self.builder, sequence) if masks else sequence)
        for value, is_filled in map(unmasked, rows):
            self.count_step()
            self.assign(generators[0].target, value)
            kept = [constant(self.test(each)) for each in generators[0].ifs]
            if None in kept:
                raise Refusal("The `if` of a comprehension must be constant. Use a loop")
            if all(kept):
                both = self.builder.select(counts, is_filled, Literal(False))
                yield from self._unroll(item, generators[1:], masks, both)

    def _keys(self, index: ast.expr) -> list[Value | slice]:
        """As in NumPy, a tuple has an index for each axis."""
        keys: list[Value | slice] = []
        for node in index.elts if isinstance(index, ast.Tuple) else [index]:
            if isinstance(node, ast.Slice):
                keys.append(self._slice(node))
            else:
                key = self.evaluate(node.value if isinstance(node, ast.Starred) else node)
                is_spread = node is index or isinstance(node, ast.Starred)
                keys += key.items if is_spread and isinstance(key, Group) else [key]
        return keys

    def _subscript(self, owner: Value, keys: list[Value | slice], node: ast.AST) -> Value:
        axis = 0
        for number, key in enumerate(keys):
            if not isinstance(key, slice):
                owner = self.item(owner, key, node, axis)
            elif isinstance(owner, Table) and (part := tables.sliced(owner, axis, key)):
                owner, axis = part, axis + 1
            else:
                rest: list[Value | slice] = [*[slice(None)] * axis, *keys[number:]]
                rows = items_of(owner)[rest[0]]  # type: ignore[index]
                return Group(tuple(self._subscript(row, rest[1:], node) for row in rows))
        return owner

    def _slice(self, node: ast.Slice) -> slice:
        values = [
            self.evaluate(each) if each else NONE for each in (node.lower, node.upper, node.step)
        ]
        bounds = [constant(each) for each in values]
        whole = all(v == NONE or isinstance(n, int) for v, n in zip(values, bounds, strict=True))
        if not whole or bounds[2] == 0:
            raise Refusal("The bounds of a slice must be constant integers, and its step not zero")
        return slice(*bounds)

    def _call(self, node: ast.Call) -> Value:
        builder, callee = self.builder, node.func
        is_replace = isinstance(callee, ast.Attribute) and callee.attr == "_replace"
        function = self.evaluate(
            callee.value if isinstance(callee, ast.Attribute) and is_replace else callee
        )
        if _takes_sequence(function, node.args):
            arguments = [self._sequence(node.args[0]), *self._unstarred(node.args[1:])]
        else:
            arguments = list(self._unstarred(node.args))
        keywords = {str(each.arg): self.refer(each.value) for each in node.keywords}
        if not isinstance(function, Captured) and function != LibraryFunction("len"):
            arguments = [tables.loaded(builder, each) for each in arguments]
            keywords = {name: tables.loaded(builder, each) for name, each in keywords.items()}
        match function:
            case Captured():
                return self.invoke(function, arguments, keywords)
            case TupleClass(fields, last):
                defaults = (tables.fetched(builder, each) for each in reversed(last))
                named = zip(reversed(fields), defaults, strict=False)
                items = bind(fields, len(fields), dict(named), arguments, keywords)
                return Group(tuple(items), fields)
            case Group(old, tuple(fields)) if is_replace:
                current = dict(zip(fields, old, strict=True))
                return Group(tuple(bind(fields, 0, current, arguments, keywords)), fields)
            case LibraryFunction(name):
                try:
                    inspect.signature(LIBRARY[name]).bind(builder, *arguments, **keywords)
                except TypeError as error:
                    raise Refusal(f"{name} cannot be called this way on the GPU: {error}") from None
                return LIBRARY[name](builder, *arguments, **keywords)
        raise Refusal(f"Expected a function, not {describe(function)}")

    def item(self, owner: Value, index: Value, node: ast.AST, axis: int = 0) -> Value:
        builder = self.builder
        if isinstance(index, Literal) and isinstance(index.value, str):
            return _field(builder, owner, index.value)
        if isinstance(owner, Table) and (owner.axes or not tables.field_names(owner)):
            self._require_index(index)
            return tables.taken(builder, owner, axis, index)
        if isinstance(owner, ir.BufferParameter):
            place = owner.name, self._buffer_index(owner, index), self.source.position(node)
            return builder.emit(ir.BufferLoad, Kind[owner.element.name], *place)
        items = items_of(owner)
        self._require_index(index)
        number = constant(index)
        if not items or not -len(items) <= (number or 0) < len(items):
            raise Refusal(f"This index is out of range for {describe(owner)}")
        if number is not None:
            return items[int(number)]
        if builder.kind(index) in (Kind.I32, Kind.I64):
            from_end = binary(builder, "add", index, Literal(len(items)))
            index = builder.select(compare(builder, "lt", index, Literal(0)), from_end, index)
        found, *_ = items = tuple(tables.loaded(builder, item) for item in items)
        for position, item in enumerate(items[1:], 1):
            self.count_step()
            found = builder.select(compare(builder, "ge", index, Literal(position)), item, found)
        return found

    def _require_index(self, index: Value) -> None:
        if self.builder.kind(index).is_float:
            raise Refusal("An index must be an integer, not a float. Use // or int()")

    def _buffer_index(self, buffer: ir.BufferParameter, index: Value) -> ir.Register:
        self._require_index(index)
        if (constant(index) or 0) < 0:
            index = binary(self.builder, "add", LIBRARY["len"](self.builder, buffer), index)
        kind = self.builder.common_kind(index)
        if kind.is_long:
            # WGSL's indices have 32 bits.
            kind = Kind.U32 if kind is Kind.U64 else Kind.I32
            index = cast(self.builder, index, kind)
        return self.builder.read(index, kind)

    def store_item(self, owner: Value, index: Value, value: Value, node: ast.AST) -> None:
        if not isinstance(owner, ir.BufferParameter):
            raise Refusal(
                f"Only a buffer's elements can be assigned, and this is {describe(owner)}"
            )
        kind = Kind[owner.element.name]
        if isinstance(value, Number) or self.builder.kind(value).is_float:
            value = cast(self.builder, value, kind)
        registers = self._buffer_index(owner, index), self.builder.read(value, kind)
        self.builder.block.append(
            ir.BufferStore(owner.name, *registers, self.source.position(node))
        )

    def assign(self, target: ast.expr, value: Value) -> None:
        match target:
            case ast.Name(name):
                self.names[name] = value
            case ast.Subscript(owner, index):
                stored = tables.loaded(self.builder, value)
                self.store_item(self.refer(owner), self.evaluate(index), stored, target)
            case ast.Tuple(targets) | ast.List(targets):
                items = items_of(value)
                if len(items) != len(targets):
                    raise Refusal(f"Cannot unpack {len(items)} values into {len(targets)}")
                for each, item in zip(targets, items, strict=True):
                    self.assign(each, item)


def _takes_sequence(function: Value, arguments: list[ast.expr]) -> bool:
    """Whether a call reduces its first argument. `min(a, b)` compares the two instead."""
    if not (isinstance(function, LibraryFunction) and function.name in TAKE_MASKED and arguments):
        return False
    is_alone = len(arguments) == 1 or function.name == "sum"
    return is_alone and not isinstance(arguments[0], ast.Starred)


def _zeros_like(value: Value) -> Value:
    """False is the zero that widens no other type."""
    if isinstance(value, Group):
        return Group(tuple(map(_zeros_like, value.items)), value.fields)
    return Literal(False)


def _field(builder: Builder, owner: Value, name: str) -> Value:
    if isinstance(owner, Table) and (
        name in tables.field_names(owner) or name not in _ARRAY_ATTRIBUTES
    ):
        return tables.field_of(owner, name)
    if isinstance(owner, Number | Table) and name == "value":
        return owner  # A Param that was passed on as an argument.
    if isinstance(owner, Table):
        lengths = (tables.length_of(builder, owner, axis) for axis in range(len(owner.axes)))
        return owner.T if name == "T" else Group(tuple(lengths))
    if isinstance(owner, Group) and name == "T" and not owner.fields:
        return vectors.transposed(tables.loaded(builder, owner))
    if not isinstance(owner, Group) or owner.fields is None:
        raise Refusal(
            f"Only named tuples have attributes, and this is {describe(owner)}. In place of a "
            "method, call a function, as in sum(p) or np.float32(x)"
        )
    if owner.fields == TEXEL_FIELDS[: len(owner.fields)]:
        name = dict(zip("xyzw", TEXEL_FIELDS, strict=True)).get(name, name)
    if name not in owner.fields:
        raise Refusal(f"This tuple has no field `{name}`. It has {', '.join(owner.fields)}")
    return owner.items[owner.fields.index(name)]
