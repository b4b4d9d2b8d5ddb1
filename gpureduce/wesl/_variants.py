"""A module under one setting of its flags: which items remain, and what their names refer to."""

import bisect
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import attrs
import numpy as np

from gpureduce._errors import ArgumentTypeError
from gpureduce._memo import memoised
from gpureduce.wesl._parser import DECLARATIONS, DIRECTIVES
from gpureduce.wesl._syntax import Expression, Field, Import, Item, NamePath, Syntax

Conditions: TypeAlias = Mapping[str, bool]
TextSpan: TypeAlias = tuple[int, int]


class Edit(NamedTuple):
    """Text that takes the place of a span of the source."""

    start: int
    end: int
    text: str


@attrs.define(eq=False)
class Body:
    """The names in what remains of an item."""

    # They remove each `@if` attribute, and the text under a false condition.
    cuts: list[Edit]
    # Where each path to a top-level declaration is used.
    uses: dict[NamePath, list[TextSpan]]
    # Where each name that the module neither declares nor imports is used: the built-ins.
    free_names: dict[str, int]
    # Where each local name is declared or used.
    local_spans: dict[str, list[TextSpan]]
    # For each local name, the offsets at which it comes into scope and leaves it, by turns.
    local_scopes: dict[str, list[int]]
    # The latest linked text and the names that it was made with, which seldom change.
    rendered: tuple[list[str], str] = ([], "")

    def hides(self, name: str, path: NamePath) -> bool:
        """Whether a local would capture `name`, were it written in place of `path`."""
        edges = self.local_scopes.get(name)
        return edges is not None and any(
            bisect.bisect_right(edges, start) % 2 for start, _ in self.uses[path]
        )


class Variant:
    def __init__(self, syntax: Syntax, flags: frozenset[str]) -> None:
        self.text = syntax.text
        self._kept = _decide_guards(syntax, flags)
        self._bodies: dict[Item, Body] = {}
        self.items = [item for item in syntax.items if self._keeps(item.guard)]
        self.removed = {item.name for item in syntax.items if not self._keeps(item.guard)}
        self.directives = [item for item in self.items if item.kind in DIRECTIVES]
        self.assertions = [item for item in self.items if item.kind == "const_assert"]
        # Lists, since a name given twice is an error only if it is used.
        self.declarations: dict[str, list[Item]] = {}
        self.imports: dict[str, list[Import]] = {}
        for item in self.items:
            if item.kind in DECLARATIONS:
                self.declarations.setdefault(item.name, []).append(item)
            for imported in item.imports:
                self.imports.setdefault(imported.name, []).append(imported)

    def _keeps(self, guard: int | None) -> bool:
        return guard is None or self._kept[guard]

    def fields(self, item: Item) -> list[Field]:
        return [field for field in item.fields if self._keeps(field.guard)]

    def body(self, item: Item) -> Body:
        if item not in self._bodies:
            body = _bind_locals(item, self._cuts(item))
            for name, *rest in list(body.uses):
                if not rest and name not in self.declarations and name not in self.imports:
                    body.free_names[name] = body.uses.pop((name,))[0][0]
            self._bodies[item] = body
        return self._bodies[item]

    def _cuts(self, item: Item) -> list[Edit]:
        spans = sorted(
            (part.attribute.start, part.attribute.end)
            if self._kept[part.guard]
            else (part.start, part.end)
            for part in item.guarded
        )
        cuts: list[Edit] = []
        for start, end in spans:
            if not cuts or start >= cuts[-1].end:
                while self.text[end] in " \t\n":
                    end += 1
                joins_words = start > item.start and self.text[start - 1] not in " \t\n("
                cuts.append(Edit(start, end, " " * joins_words))
        return cuts


def flags_set_in(conditions: Conditions | None) -> frozenset[str]:
    if conditions is None:
        return frozenset()
    if not isinstance(conditions, Mapping):
        raise ArgumentTypeError(f"conditions maps flags to True or False, not {conditions!r}")
    for name, value in conditions.items():
        if not isinstance(value, int | np.bool_ | None):
            raise ArgumentTypeError(f"condition {name!r} must be True or False, not {value!r}")
    return frozenset(name for name, value in conditions.items() if value)


def variant_of(syntax: Syntax, flags: frozenset[str]) -> Variant:
    return _cached_variant(syntax, flags & syntax.flags)


_cached_variant = memoised(Variant, 2048)


def _decide_guards(syntax: Syntax, flags: frozenset[str]) -> list[bool]:
    kept: list[bool] = []
    chain_taken: list[bool] = []
    for condition, previous in syntax.guards:
        taken = previous is not None and chain_taken[previous]
        kept.append(not taken and (condition is None or _holds(condition, flags)))
        chain_taken.append(taken or kept[-1])
    return kept


def _holds(condition: Expression, flags: frozenset[str]) -> bool:
    kind, words, operands = condition.kind, condition.words, condition.operands
    if kind == "unary":
        return _holds(operands[0], flags) != (len(words) % 2 == 1)
    if kind == "binary":
        alternatives = [True]
        for operator, operand in zip(("&&", *words), operands, strict=True):
            if operator == "||":
                alternatives.append(True)
            alternatives[-1] &= _holds(operand, flags)
        return any(alternatives)
    return words[0] == "true" if kind == "literal" else words[0] in flags


def _bind_locals(item: Item, cuts: list[Edit]) -> Body:
    body = Body(cuts, {}, {}, {}, {})
    cut_edges = [edge for cut in cuts for edge in (cut.start, cut.end)]
    # Each scope lists the names that it added. Declaring a visible name again changes nothing.
    scopes: list[list[str]] = []
    visible: set[str] = set()
    reached = item.start
    for kind, start, end, path in item.marks:
        if cuts and bisect.bisect_right(cut_edges, start) % 2:
            continue
        if end > reached:
            reached = end
        if kind == "use":
            if len(path) == 1 and path[0] in visible:
                body.local_spans[path[0]].append((start, end))
            else:
                body.uses.setdefault(path, []).append((start, end))
        elif kind == "word":
            body.free_names[path[0]] = start
        elif kind == "declare":
            name = path[0]
            body.local_spans.setdefault(name, []).append((start, end))
            if name not in visible:
                visible.add(name)
                scopes[-1].append(name)
                body.local_scopes.setdefault(name, []).append(reached)
        elif kind == "open":
            scopes.append([])
        else:
            for name in scopes.pop():
                visible.remove(name)
                body.local_scopes[name].append(reached)
    return body
