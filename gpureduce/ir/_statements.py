"""Translates Python statements into structured control flow.

A variable keeps a register, and may change its type, for as long as control runs straight. It
gets a local where paths meet: after an `if`, at the top of a loop, and after a loop.
"""

from __future__ import annotations

import ast
from collections.abc import Callable

from attrs import define, field

from gpureduce.ir import _nodes as ir
from gpureduce.ir._arithmetic import binary, cast, compare
from gpureduce.ir._builder import Builder, Draft, Edge, OpenIf, OpenLoop, Slot
from gpureduce.ir._definition import assigned_names
from gpureduce.ir._errors import Refusal
from gpureduce.ir._expressions import OPERATORS, Expressions
from gpureduce.ir._library import LIBRARY
from gpureduce.ir._values import (
    NONE,
    Captured,
    Kind,
    Literal,
    Range,
    Shape,
    Unusable,
    Value,
    constant,
    join,
)

_ZERO, _ONE = Literal(0), Literal(1)


@define
class Exit:
    """A `return`. It is emitted once the function's result type is known."""

    block: Draft
    value: Value
    node: ast.AST


@define
class _Jumps:
    breaks: list[Edge] = field(factory=list)
    continues: list[Edge] = field(factory=list)


@define
class _Counter:
    """Runs from `start` up to `stop` in ones. `item` gives the loop variable for each count."""

    start: Value
    stop: Value
    item: Callable[[Value], Value]


class Statements(Expressions):
    def __init__(self, function: Captured, builder: Builder) -> None:
        super().__init__(function, builder)
        self.exits: list[Exit] = []
        self._loops: list[_Jumps] = []
        # The shapes of each loop's variables so far. None where no shape fits.
        self._carried: dict[ast.stmt, dict[str, Shape | None]] = {}

    def run(self, statements: list[ast.stmt]) -> bool:
        """Translate statements. Returns whether control can reach their end."""
        for statement in statements:
            try:
                if not self._statement(statement):
                    return False
            except Refusal as refusal:
                raise self.source.error(statement, refusal) from None
        return True

    def _statement(self, node: ast.stmt) -> bool:
        self.spend()
        match node:
            case ast.Assign(targets, value):
                result = self.evaluate(value)
                for target in targets:
                    self.assign(target, result)
            case ast.AnnAssign(target, value=ast.expr() as value):
                self.assign(target, self.evaluate(value))
            case ast.AugAssign():
                self._update(node)
            case ast.Expr(value):
                self.evaluate(value)
            case ast.Return(returned):
                result = self.evaluate(returned) if returned else NONE
                self.exits.append(Exit(self.builder.block, result, node))
                return False
            case ast.Break() | ast.Continue():
                jumps = self._loops[-1]
                (jumps.breaks if isinstance(node, ast.Break) else jumps.continues).append(
                    self._edge()
                )
                return False
            case ast.If():
                return self._branch(node)
            case ast.While():
                return self._loop(node, None)
            case ast.For():
                return self._loop(node, self._counter(self.evaluate(node.iter), node.iter))
        return True

    def _edge(self) -> Edge:
        return Edge(self.builder.block, dict(self.names))

    def _update(self, node: ast.AugAssign) -> None:
        def updated(old: Value) -> Value:
            return binary(self.builder, OPERATORS[type(node.op)], old, self.evaluate(node.value))

        if isinstance(node.target, ast.Subscript):
            owner, index = self.evaluate(node.target.value), self.evaluate(node.target.slice)
            self.store_item(
                owner, index, updated(self.item(owner, index, node.target)), node.target
            )
        else:
            self.assign(node.target, updated(self.evaluate(node.target)))

    def _branch(self, node: ast.If) -> bool:
        builder, condition, before = self.builder, self.test(node.test), self.names
        if isinstance(condition, Literal):
            return self.run(node.body if condition.value else node.orelse)
        branch = OpenIf(builder.read(condition, Kind.BOOL))
        builder.block.append(branch)
        edges = []
        for block, statements in ((branch.then, node.body), (branch.otherwise, node.orelse)):
            self.names = dict(before)
            with builder.inside(block):
                if self.run(statements):
                    edges.append(self._edge())
        if len(edges) == 2:
            self.names = builder.merge(edges, before, {})
        elif edges:
            # The other branch jumps away, so this one can follow the `if` and needs no locals.
            builder.block += edges[0].block
            edges[0].block.clear()
            self.names = edges[0].names
        return bool(edges)

    def _counter(self, sequence: Value, node: ast.expr) -> _Counter:
        builder = self.builder
        if not isinstance(sequence, Range):
            length = LIBRARY["len"](builder, sequence)
            return _Counter(_ZERO, length, lambda count: self.item(sequence, count, node))
        start, stop, step = sequence.start, sequence.stop, sequence.step
        if constant(step) == 1:
            return _Counter(start, stop, lambda count: count)

        # Counting the trips beforehand keeps the last step from wrapping around.
        def trips(low: Value, high: Value, stride: Value) -> Value:
            span = binary(
                builder, "sub", cast(builder, high, Kind.U32), cast(builder, low, Kind.U32)
            )
            last = binary(
                builder,
                "floordiv",
                binary(builder, "sub", span, _ONE),
                cast(builder, stride, Kind.U32),
            )
            runs = binary(
                builder,
                "and_",
                compare(builder, "lt", low, high),
                compare(builder, "gt", stride, _ZERO),
            )
            return builder.select(runs, binary(builder, "add", last, _ONE), _ZERO)

        def item(count: Value) -> Value:
            offset = binary(
                builder, "mul", cast(builder, count, Kind.U32), cast(builder, step, Kind.U32)
            )
            total = binary(builder, "add", cast(builder, start, Kind.U32), offset)
            return cast(builder, total, builder.common_kind(start, stop, step))

        total = builder.choose(
            compare(builder, "lt", step, _ZERO),
            lambda: trips(stop, start, binary(builder, "sub", _ZERO, step)),
            lambda: trips(start, stop, step),
        )
        return _Counter(_ZERO, total, item)

    def _loop(self, node: ast.While | ast.For, counter: _Counter | None) -> bool:
        """Translate the loop again until the types at its end fit those at its top."""
        builder, before = self.builder, self.names
        if counter and isinstance(counter.stop, Literal) and counter.stop == counter.start:
            return True
        carried = [name for name in assigned_names([node]) if name in before]
        shapes = self._carried.setdefault(node, {})
        self._widen(shapes, carried, [self._edge()])
        marks = len(builder.block), len(builder.locals), len(self.exits), builder.register_count
        taken_names = set(builder.taken_names)
        while True:
            slots = {
                name: builder.declare(name, shape)
                for name in carried
                if (shape := shapes[name]) is not None
            }
            for name, slot in slots.items():
                builder.store(slot, before[name])
            self.names = before | {
                name: Unusable(f"`{name}` has no single type in this loop") for name in carried
            }
            finished, jumps = self._iteration(node, counter, slots)
            if not self._widen(shapes, carried, jumps.continues):
                break
            del builder.block[marks[0] :], builder.locals[marks[1] :], self.exits[marks[2] :]
            builder.register_count, builder.taken_names = marks[3], set(taken_names)

        for edge in jumps.continues:
            with builder.inside(edge.block):
                for name, slot in slots.items():
                    builder.store(slot, edge.names[name])
            edge.block.append(ir.Continue())
        self._drop_final_continue()
        edges = finished + jumps.breaks
        if edges:
            self.names = builder.merge(edges, before, slots)
        for edge in jumps.breaks:
            edge.block.append(ir.Break())
        return bool(edges)

    def _drop_final_continue(self) -> None:
        loop = self.builder.block[-1]
        assert isinstance(loop, OpenLoop)
        if loop.body and isinstance(loop.body[-1], ir.Continue):
            loop.body.pop()

    def _iteration(
        self, node: ast.While | ast.For, counter: _Counter | None, slots: dict[str, Slot]
    ) -> tuple[list[Edge], _Jumps]:
        """Emit the loop. Returns the edge where its condition fails, if it can, and its jumps."""
        builder, loop, jumps = self.builder, OpenLoop(), _Jumps()
        if counter:
            count_slot = builder.declare("count", builder.common_kind(counter.start, counter.stop))
            builder.store(count_slot, counter.start)
        builder.block.append(loop)
        with builder.inside(loop.head):
            self.names |= {name: builder.load(slot) for name, slot in slots.items()}
            if counter:
                count = builder.load(count_slot)
                condition = compare(builder, "lt", count, counter.stop)
            else:
                assert isinstance(node, ast.While)
                condition = self.test(node.test)
            if condition != Literal(True):
                loop.condition = builder.read(condition, Kind.BOOL)
            finished = [self._edge()] if loop.condition else []

        self._loops.append(jumps)
        with builder.inside(loop.body):
            if counter and isinstance(node, ast.For):
                self.assign(node.target, counter.item(count))
            if self.run(node.body):
                jumps.continues.append(self._edge())
        self._loops.pop()
        if counter:
            with builder.inside(loop.step):
                builder.store(count_slot, binary(builder, "add", count, _ONE))
        return finished, jumps

    def _widen(self, shapes: dict[str, Shape | None], names: list[str], edges: list[Edge]) -> bool:
        """Make each shape hold its variable on all `edges`. Returns whether any changed."""
        old = dict(shapes)
        for name in names:
            for edge in edges:
                try:
                    shape = self.builder.common_shape([edge.names[name]])
                    known = shapes.setdefault(name, shape)
                    shapes[name] = None if known is None else join(known, shape)
                except Refusal:
                    shapes[name] = None
        return shapes != old
