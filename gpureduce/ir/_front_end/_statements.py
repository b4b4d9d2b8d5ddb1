"""Translates Python statements into structured control flow.

A variable keeps a register, and may change its type, for as long as control runs straight. It
gets a local where paths meet: after an `if`, at the top of a loop, and after a loop.
"""

from __future__ import annotations

import ast
import functools

from attrs import define, field

from gpureduce.ir._core import _nodes as ir
from gpureduce.ir._errors import Refusal
from gpureduce.ir._front_end._arithmetic import compare
from gpureduce.ir._front_end._builder import Builder, Draft, Edge, OpenIf, OpenLoop, Slot
from gpureduce.ir._front_end._definition import assigned_names
from gpureduce.ir._front_end._expressions import Expressions
from gpureduce.ir._front_end._library import LIBRARY
from gpureduce.ir._front_end._ranges import Counter, counter_shape, range_counter
from gpureduce.ir._front_end._tables import loaded_if_small
from gpureduce.ir._front_end._values import (
    NONE,
    Captured,
    Kind,
    Literal,
    RangeValue,
    Unusable,
    Value,
    ValueShape,
    join_for_good,
    shape_of,
)


@define
class Exit:
    """A `return`. It is emitted once the function's result type is known."""

    block: Draft
    value: Value
    node: ast.AST


@define
class _LoopDraft:
    """A loop and its edges. `finished` has the edge for a false condition, unless none can be."""

    node: ast.stmt
    loop: OpenLoop = field(factory=OpenLoop)
    finished: list[Edge] = field(factory=list)
    breaks: list[Edge] = field(factory=list)
    continues: list[Edge] = field(factory=list)


class Statements(Expressions):
    """The translator's layer for statements."""

    def __init__(self, function: Captured, builder: Builder) -> None:
        super().__init__(function, builder)
        self.exits: list[Exit] = []
        self._assigned = functools.cache(lambda statement: assigned_names([statement]))
        self._loops: list[_LoopDraft] = []
        # The types so far of the variables that each loop carries. None where no type fits.
        self._carried: dict[ast.stmt, dict[str, ValueShape | None]] = {}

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
        self.count_step()
        match node:
            case ast.Assign(targets, value):
                result = self.refer(value)
                for target in targets:
                    self.assign(target, result)
            case ast.AnnAssign(target, value=ast.expr() as value):
                self.assign(target, self.refer(value))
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
                edges = jumps.breaks if isinstance(node, ast.Break) else jumps.continues
                edges.append(self._edge(jumps.node))
                return False
            case ast.If():
                return self._branch(node)
            case ast.While():
                return self._loop(node, None)
            case ast.For():
                return self._loop(node, self._counter(self.refer(node.iter), node.iter))
        return True

    def _edge(self, statement: ast.stmt) -> Edge:
        """An edge from here to the statement's end or top, where its variables will be merged."""
        for name in self._assigned(statement):
            if name in self.names:
                self.names[name] = loaded_if_small(self.builder, self.names[name])
        return Edge(self.builder.block, dict(self.names))

    def _update(self, node: ast.AugAssign) -> None:
        def updated(old: Value) -> Value:
            return self.operate(node.op, old, self.evaluate(node.value))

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
                    edges.append(self._edge(node))
        if len(edges) == 2:
            self.names = builder.merge(edges, before, {})
        elif edges:
            # The other branch jumps away, so this one can follow the `if` and needs no locals.
            builder.block += edges[0].block
            edges[0].block.clear()
            self.names = edges[0].names
        return bool(edges)

    def _counter(self, sequence: Value, node: ast.expr) -> Counter:
        if isinstance(sequence, RangeValue):
            return range_counter(self.builder, sequence)
        length = LIBRARY["len"](self.builder, sequence)
        return Counter(Literal(0), length, lambda count: self.item(sequence, count, node))

    def _loop(self, node: ast.While | ast.For, counter: Counter | None) -> bool:
        self.names = self._edge(node).names
        builder, before = self.builder, self.names
        has_iterations = counter.has_iterations if counter else None
        if has_iterations is False:
            return True
        slots, draft = self._settle(node, counter)
        for edge in draft.continues:
            with builder.inside(edge.block):
                for name, slot in slots.items():
                    builder.store(slot, edge.names[name])
        edges = draft.finished + draft.breaks
        if edges:
            self.names = builder.merge(edges, before, slots)
        if has_iterations and (iteration_ends := draft.continues + draft.breaks):
            # The body runs at least once, so what every iteration assigns has a value afterwards.
            fresh = [
                Edge(e.block, {n: v for n, v in e.names.items() if n not in before})
                for e in iteration_ends
            ]
            self.names |= builder.merge(fresh, before, {})
        for edge in draft.breaks:
            edge.block.append(ir.Break())
        for edge in draft.continues:
            if edge.block is not draft.loop.body:
                edge.block.append(ir.Continue())
        return bool(edges)

    def _settle(
        self, node: ast.While | ast.For, counter: Counter | None
    ) -> tuple[dict[str, Slot], _LoopDraft]:
        """Translate the loop again until the types at its end fit those at its top."""
        builder, before = self.builder, self.names
        carried = [name for name in self._assigned(node) if name in before]
        shapes = self._carried.setdefault(node, {})
        self._widen(shapes, carried, [self._edge(node)])
        undo, exit_count = builder.checkpoint(), len(self.exits)
        while True:
            self.names, slots = dict(before), {}
            for name in carried:
                if (shape := shapes[name]) is None:
                    self.names[name] = Unusable(f"`{name}` has no single type in this loop")
                else:
                    slots[name] = builder.declare(name, shape)
                    builder.store(slots[name], before[name])
            draft = self._iteration(node, counter, slots)
            if not self._widen(shapes, carried, draft.continues):
                return slots, draft
            undo()
            del self.exits[exit_count:]

    def _iteration(
        self, node: ast.While | ast.For, counter: Counter | None, slots: dict[str, Slot]
    ) -> _LoopDraft:
        builder, draft = self.builder, _LoopDraft(node)
        loop = draft.loop
        if counter:
            count_slot = builder.declare("count", counter_shape(builder, counter))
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
                draft.finished.append(self._edge(node))

        self._loops.append(draft)
        with builder.inside(loop.body):
            if counter and isinstance(node, ast.For):
                self.assign(node.target, counter.item(count))
            if self.run(node.body):
                draft.continues.append(self._edge(node))
        self._loops.pop()
        if counter:
            with builder.inside(loop.step):
                builder.store(
                    count_slot, builder.apply("add", builder.kind(count), count, Literal(1))
                )
        return draft

    def _widen(
        self, shapes: dict[str, ValueShape | None], names: list[str], edges: list[Edge]
    ) -> bool:
        """Make each type hold its variable on all `edges`. Returns whether any changed."""
        old = dict(shapes)
        for name in names:
            for edge in edges:
                try:
                    shape = shape_of(edge.names[name], self.builder.defaults, shapes.get(name))
                    known = shapes.setdefault(name, shape)
                    shapes[name] = None if known is None else join_for_good(known, shape)
                except Refusal:
                    shapes[name] = None
        return shapes != old
