"""What the parser keeps of a module.

Linking edits the source text rather than printing a tree, so that literals and comments pass
through untouched. Trees are kept only where reflection and conditions need them, and a function's
body is reduced to *marks*: where names are used and declared, and where scopes open and close.
"""

from typing import Literal, NamedTuple, TypeAlias

import attrs

NamePath: TypeAlias = tuple[str, ...]


@attrs.define(eq=False, weakref_slot=False)
class Expression:
    """An expression or a type.

    | kind    | words                       | operands                    |
    | literal | its text                    |                             |
    | name    | the path                    | template arguments          |
    | call    |                             | the name, then arguments    |
    | unary   | operators, outermost first  | the operand                 |
    | binary  | operators, left to right    | one more than the operators |
    | member  | the member's name           | the value                   |
    | index   |                             | the value and the index     |
    """

    kind: Literal["literal", "name", "call", "unary", "binary", "member", "index"]
    start: int
    words: tuple[str, ...]
    operands: tuple["Expression", ...]


# A mark's kind, start, end and path. The kind "word" is for an address space or an access mode.
Mark: TypeAlias = tuple[Literal["use", "word", "declare", "open", "close"], int, int, NamePath]


class Attribute(NamedTuple):
    name: str
    start: int
    end: int
    arguments: tuple[Expression, ...]


class Conditional(NamedTuple):
    """An `@if`, `@elif` or `@else`. `previous` indexes the guard that it is the alternative to."""

    condition: Expression | None
    previous: int | None


class Guarded(NamedTuple):
    """The text that a guard keeps or removes. `guard` indexes the module's guards."""

    guard: int
    attribute: Attribute
    start: int
    end: int


class Field(NamedTuple):
    """A struct's member or a function's parameter."""

    name: str
    type: Expression
    attributes: tuple[Attribute, ...]
    guard: int | None


class Import(NamedTuple):
    name: str
    path: NamePath
    start: int


@attrs.define(eq=False)
class Item:
    """A top-level import, directive, assertion or declaration. Its `kind` is its keyword."""

    kind: str
    start: int
    end: int = 0
    name: str = ""
    name_start: int = 0
    guard: int | None = None
    attributes: tuple[Attribute, ...] = ()
    type: Expression | None = None  # for a function, what it returns
    type_text: str | None = None
    value: Expression | None = None
    fields: list[Field] = attrs.Factory(list)
    imports: list[Import] = attrs.Factory(list)
    words: tuple[str, ...] = ()  # a directive's subjects; a variable's address space and access
    marks: list[Mark] = attrs.Factory(list)
    guarded: list[Guarded] = attrs.Factory(list)

    def attribute(self, name: str) -> Attribute | None:
        return next((found for found in self.attributes if found.name == name), None)


@attrs.frozen(eq=False)
class Syntax:
    """A parsed module. It is shared between threads and links, and never changed."""

    text: str
    items: list[Item]
    guards: list[Conditional]
    flags: frozenset[str]
