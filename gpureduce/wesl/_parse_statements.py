"""The second layer of the parser: lists whose entries may be conditional, and statements."""

from collections.abc import Iterator

from gpureduce.wesl._diagnostics import ParseError
from gpureduce.wesl._parse_expressions import PATH_STARTS, ExpressionParser
from gpureduce.wesl._syntax import Attribute, Conditional, Expression, Guarded, Mark
from gpureduce.wesl._tokens import ASSIGNMENTS, END, NAME, TEMPLATE_END, TEMPLATE_START

_GUARDS = ("if", "elif", "else")


class StatementParser(ExpressionParser):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.guards: list[Conditional] = []
        self.guarded: list[Guarded] = []
        self.flags: set[str] = set()

    def entries(self, closer: str) -> Iterator[tuple[tuple[Attribute, ...], int | None]]:
        """Yield the attributes and guard of each entry, for the caller to parse the rest of it."""
        opener = self.at - 1
        open_guard = None  # what an @elif or @else here would continue
        while not self.accept(closer):
            if self.kinds[self.at] == END:
                raise ParseError(
                    f"this `{self.texts[opener]}` is never closed", self.starts[opener]
                )
            start = self.starts[self.at]
            if self.kinds[self.at] != "@":
                open_guard = None
                yield (), None
                continue
            attributes = []
            while self.kinds[self.at] == "@":
                attributes.append(self.attribute())
            guards = [attribute for attribute in attributes if attribute.name in _GUARDS]
            if len(guards) > 1:
                raise ParseError("only one condition fits here; join them with &&", guards[1].start)
            guard = self._add_guard(guards[0], open_guard) if guards else None
            yield tuple(attributes), guard
            if guard is not None:
                self.guarded.append(Guarded(guard, guards[0], start, self.last_end))
            open_guard = guard if guards and guards[0].name != "else" else None

    def _add_guard(self, attribute: Attribute, previous: int | None) -> int:
        name, condition = attribute.name, None
        if name != "if" and previous is None:
            raise ParseError(f"`@{name}` must follow an `@if` or `@elif`", attribute.start)
        if name != "else":
            if len(attribute.arguments) != 1:
                raise ParseError(f"`@{name}` takes one condition: `@{name}(flag)`", attribute.start)
            condition = attribute.arguments[0]
            self._collect_flags(condition)
        self.guards.append(Conditional(condition, None if name == "if" else previous))
        return len(self.guards) - 1

    def _collect_flags(self, condition: Expression) -> None:
        kind, words, operands = condition.kind, condition.words, condition.operands
        if kind == "name" and len(words) == 1 and not operands:
            self.flags.add(words[0])
        elif kind == "name" or not words or set(words) - {"true", "false", "!", "&&", "||"}:
            raise ParseError(
                "a condition is made of flags, true, false, !, && and ||", condition.start
            )
        for operand in operands:
            self._collect_flags(operand)

    def plain_attributes(self) -> None:
        while self.kinds[self.at] == "@":
            attribute = self.attribute()
            if attribute.name in _GUARDS:
                raise ParseError(
                    f"`@{attribute.name}` cannot stand here; "
                    "put it before the whole statement or declaration",
                    attribute.start,
                )

    def open_scope(self) -> None:
        self.marks.append(("open", self.last_end - 1, self.last_end, ()))

    def close_scope(self) -> None:
        self.marks.append(("close", self.last_end - 1, self.last_end, ()))

    def local_name(self) -> Mark:
        """The mark that brings a name into scope. The caller says when, by appending it."""
        start, name = self.starts[self.at], self.expect(NAME)
        return ("declare", start, self.last_end, (name,))

    def address_space(self) -> tuple[str, ...]:
        if not self.accept(TEMPLATE_START):
            return ()
        entries = self.comma_separated(TEMPLATE_END, at_least_one=True)
        words = [self.local_name() for _ in entries]
        self.marks += [("word", start, end, path) for _, start, end, path in words]
        return tuple(path[0] for *_, path in words)

    def block(self) -> None:
        self.plain_attributes()
        self.expect("{")
        self.descend()
        self.open_scope()
        for _ in self.entries("}"):
            self._statement()
        self.close_scope()
        self.depth -= 1

    def _statement(self) -> None:
        if self.kinds[self.at] in (NAME, "let", "var"):  # the commonest, without the tests below
            self._simple_statement(";")
            self.expect(";")
        elif self.kinds[self.at] == "{":
            self.block()
        elif self.accept("if"):
            self._if()
        elif self.accept("for"):
            self._for()
        elif self.accept("switch"):
            self._switch()
        elif self.accept("while"):
            self.expression()
            self.block()
        elif self.accept("loop") or self.accept("continuing"):
            self.block()
        else:
            if self.accept("return"):
                if self.kinds[self.at] != ";":
                    self.expression()
            elif self.accept("break"):
                if self.accept("if"):
                    self.expression()
            elif self.accept("const_assert"):
                self.expression()
            elif not (self.accept("continue") or self.accept("discard")):
                self._simple_statement(";")
            self.expect(";")

    def _if(self) -> None:
        while True:
            self.expression()
            self.block()
            if not self.accept("else"):
                return
            if not self.accept("if"):
                self.block()
                return

    def _for(self) -> None:
        self.expect("(")
        self.open_scope()
        self._simple_statement(";")
        self.expect(";")
        if self.kinds[self.at] != ";":
            self.expression()
        self.expect(";")
        self._simple_statement(")")
        self.expect(")")
        self.block()
        self.close_scope()

    def _switch(self) -> None:
        self.expression()
        self.plain_attributes()
        self.expect("{")
        for _ in self.entries("}"):
            if self.accept("case"):
                while True:
                    if not self.accept("default"):
                        self.expression()
                    if not self.accept(",") or self.kinds[self.at] in (":", "{", "@"):
                        break
            elif not self.accept("default"):
                raise self.unexpected("`case` or `default`")
            self.accept(":")
            self.block()

    def _simple_statement(self, closer: str) -> None:
        """A declaration, an assignment, a call or nothing: what may stand in a `for` header."""
        kind = self.kinds[self.at]
        if kind in ("let", "var", "const"):
            self.at += 1
            if kind == "var":
                self.address_space()
            name = self.local_name()
            if self.accept(":"):
                self.type()
            if kind != "var" or self.kinds[self.at] == "=":
                self.expect("=")
                self.expression()
            self.marks.append(name)  # only now: `let x = x;` reads the outer x
        elif self.accept("_"):
            self.expect("=")
            self.expression()
        elif kind in PATH_STARTS or kind in ("(", "*", "&"):
            target = self.unary()
            if self.kinds[self.at] in ASSIGNMENTS:
                self.at += 1
                self.expression()
            elif not (self.accept("++") or self.accept("--") or target.kind == "call"):
                raise self.unexpected("an assignment or a call")
        elif kind != closer:
            raise self.unexpected("a statement")
