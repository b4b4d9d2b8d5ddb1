"""The first layer of the parser: tokens, expressions, types and attributes."""

from collections.abc import Iterator

from gpureduce.wesl._diagnostics import ParseError
from gpureduce.wesl._limits import MAX_NESTING, TOO_DEEP
from gpureduce.wesl._syntax import Attribute, Expression, Mark, NamePath
from gpureduce.wesl._tokens import (
    END,
    KEYWORDS,
    NAME,
    NUMBER,
    TEMPLATE_END,
    TEMPLATE_START,
    tokenize,
)

# `--` is here because `a--b` and `--a` are two minus signs each.
_UNARY = frozenset(["-", "--", "!", "~", "*", "&"])
_BINARY = frozenset("|| && | ^ & == != < > <= >= << >> + - -- * / %".split())  # noqa: SIM905
PATH_STARTS = frozenset([NAME, "package", "super"])

# How many leading arguments of an attribute are plain words, which no declaration can shadow.
_PLAIN_ARGUMENTS = {
    "builtin": 1,
    "diagnostic": 2,
    "early_depth_test": 1,
    "elif": 1,
    "if": 1,
    "interpolate": 2,
    "sampler": 1,
    "test_texture": 1,
}


class ExpressionParser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.kinds, self.texts, self.starts = tokenize(text)
        self.at = 0
        self.depth = 0
        self.marks: list[Mark] = []

    @property
    def last_end(self) -> int:
        return self.starts[self.at - 1] + len(self.texts[self.at - 1])

    def accept(self, kind: str) -> bool:
        if self.kinds[self.at] == kind:
            self.at += 1
            return True
        return False

    def expect(self, kind: str) -> str:
        if self.kinds[self.at] != kind:
            error = self.unexpected(_shown(kind))
            if kind == ";":
                error.offset = self.last_end  # the line that lacks it, not the next one
            raise error
        self.at += 1
        return self.texts[self.at - 1]

    def unexpected(self, wanted: str) -> ParseError:
        kind, text = self.kinds[self.at], self.texts[self.at]
        found = END if kind == END else f"{'the keyword ' * (kind in KEYWORDS)}`{text[:40]}`"
        return ParseError(f"expected {wanted}, found {found}", self.starts[self.at])

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise ParseError(TOO_DEEP, self.starts[self.at])

    def comma_separated(self, closer: str, *, at_least_one: bool = False) -> Iterator[None]:
        """Yield wherever the caller is to parse an entry, and consume the closer."""
        while at_least_one or not self.accept(closer):
            at_least_one = False
            yield
            if not self.accept(",") and self.kinds[self.at] != closer:
                raise self.unexpected(f"`,` or {_shown(closer)}")

    def expression(self) -> Expression:
        # Operators stay a flat list: a sum of thousands of terms must not be a deep tree.
        first = self.unary()
        if self.kinds[self.at] not in _BINARY:
            return first
        operators, operands = [], [first]
        while (operator := self.kinds[self.at]) in _BINARY:
            self.at += 1
            operators.append("+" if operator == "--" else operator)
            operands.append(self.unary())
        return Expression("binary", first.start, tuple(operators), tuple(operands))

    def unary(self) -> Expression:
        kinds, first = self.kinds, self.at
        while kinds[self.at] in _UNARY:
            self.at += 1
        last = self.at
        kind, start = kinds[self.at], self.starts[self.at]
        if kind in PATH_STARTS:
            value = self.type()
            if kinds[self.at] == "(":
                self.at += 1
                value = Expression("call", start, (), (value, *self.arguments(")")))
        elif kind in (NUMBER, "true", "false"):
            value = Expression("literal", start, (self.expect(kind),), ())
        elif self.accept("("):
            value = self.enclosed(")")
        else:
            raise self.unexpected("an expression")
        while kinds[self.at] in (".", "["):
            if self.accept("."):
                value = Expression("member", start, (self.expect(NAME),), (value,))
            else:
                self.at += 1
                value = Expression("index", start, (), (value, self.enclosed("]")))
        if first < last:
            return Expression("unary", self.starts[first], tuple(kinds[first:last]), (value,))
        return value

    def enclosed(self, closer: str) -> Expression:
        self.descend()
        value = self.expression()
        self.expect(closer)
        self.depth -= 1
        return value

    def arguments(self, closer: str) -> tuple[Expression, ...]:
        self.descend()
        values = []
        for _ in self.comma_separated(closer, at_least_one=closer == TEMPLATE_END):
            values.append(self.expression())
        self.depth -= 1
        return tuple(values)

    def type(self) -> Expression:
        """A path and its template arguments, which is also how a value is named."""
        kinds, at = self.kinds, self.at
        start = self.starts[at]
        if kinds[at] == NAME and kinds[at + 1] != "::":  # a fifth of all tokens
            name = self.texts[at]
            path: NamePath = (name,)
            self.at += 1
            self.marks.append(("use", start, start + len(name), path))
        else:
            path = self._long_path()
            self.marks.append(("use", start, self.last_end, path))
        if kinds[self.at] != TEMPLATE_START:
            return Expression("name", start, path, ())
        self.at += 1
        return Expression("name", start, path, self.arguments(TEMPLATE_END))

    def _long_path(self) -> NamePath:
        if self.kinds[self.at] not in PATH_STARTS:
            raise self.unexpected("a type")
        path = [*self.path_prefix(), self.expect(NAME)]
        while self.accept("::"):
            path.append(self.expect(NAME))
        return tuple(path)

    def path_prefix(self) -> NamePath:
        if self.accept("package"):
            self.expect("::")
            return ("package",)
        count = 0
        while self.accept("super"):
            self.expect("::")
            count += 1
        return ("super",) * count

    def attribute(self) -> Attribute:
        start = self.starts[self.at]
        self.expect("@")
        name = self.expect(self.kinds[self.at] if self.kinds[self.at] in KEYWORDS else NAME)
        arguments: list[Expression] = []
        if name != "else" and self.accept("("):
            self.descend()
            for _ in self.comma_separated(")"):
                mark_count = len(self.marks)
                arguments.append(self.expression())
                if len(arguments) <= _PLAIN_ARGUMENTS.get(name, 0):
                    del self.marks[mark_count:]
            self.depth -= 1
        return Attribute(name, start, self.last_end, tuple(arguments))


def _shown(kind: str) -> str:
    return kind if kind in (NAME, END) else f"`{kind.removeprefix('template ')}`"
