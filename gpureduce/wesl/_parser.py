"""The top layer of the parser: imports, directives and declarations."""

from gpureduce._memo import memoised_up_to
from gpureduce._slow_steps import before_slow_step
from gpureduce.wesl._diagnostics import ParseError, Place
from gpureduce.wesl._limits import MAX_MODULE_LENGTH, TOO_LONG
from gpureduce.wesl._parse_statements import StatementParser
from gpureduce.wesl._sources import SourceText
from gpureduce.wesl._syntax import Field, Import, Item, Mark, NamePath, Syntax
from gpureduce.wesl._tokens import END, NAME, clean

DIRECTIVES = ("enable", "requires", "diagnostic")
DECLARATIONS = ("fn", "struct", "alias", "const", "override", "var")
_ITEMS = frozenset([*DIRECTIVES, *DECLARATIONS, "import", "const_assert", ";"])


def parse(source: SourceText) -> Syntax:
    if len(source.text) > MAX_MODULE_LENGTH:
        raise Place(source.display_name, source.text, 0).error(TOO_LONG)
    try:
        return parse_text(source.text)
    except ParseError as error:
        place = Place(source.display_name, clean(source.text), error.offset)
        raise place.error(error.message) from None


@memoised_up_to(2048)
def parse_text(text: str) -> Syntax:
    before_slow_step()
    return _ModuleParser(clean(text)).module()


class _ModuleParser(StatementParser):
    def module(self) -> Syntax:
        items: list[Item] = []
        for attributes, guard in self.entries(END):
            kind, start = self.kinds[self.at], self.starts[self.at]
            if kind not in _ITEMS or (kind == ";" and attributes):
                raise self.unexpected("a declaration, such as `fn`, `struct`, `const` or `var`")
            self.at += 1
            item = Item(kind, attributes[0].start if attributes else start)
            item.attributes, item.guard = attributes, guard
            # `entries` adds the item's own guard after this body, so the lists are handed
            # over only when the next item begins.
            self._hand_over(items, before=item.start)
            self._item(item)
            item.end = self.last_end
            items.append(item)
        self._hand_over(items, before=len(self.text) + 1)
        return Syntax(self.text, items, self.guards, frozenset(self.flags))

    def _hand_over(self, items: list[Item], before: int) -> None:
        if items:
            items[-1].marks = [mark for mark in self.marks if mark[1] < before]
            items[-1].guarded = self.guarded
            self.marks = self.marks[len(items[-1].marks) :]
            self.guarded = []

    def _item(self, item: Item) -> None:
        kind = item.kind
        if kind == "var":
            item.words = self.address_space()
        if kind in DECLARATIONS:
            item.name_start = self.starts[self.at]
            item.name = self.expect(NAME)

        if kind == "fn":
            self._function(item)
        elif kind == "struct":
            self.expect("{")
            self._fields(item, "}")
        elif kind != ";":
            if kind == "import":
                self._import_tree(item, self.path_prefix())
            elif kind == "diagnostic":
                self._diagnostic(item)
            elif kind in DIRECTIVES:
                names = self.comma_separated(";", at_least_one=True)
                item.words = tuple(self.expect(NAME) for _ in names)
                return
            elif kind == "const_assert":
                self.expression()
            elif kind == "alias":
                self.expect("=")
                item.type = self.type()
            else:
                self._value(item)
            self.expect(";")

    def _import_tree(self, item: Item, prefix: NamePath, *, braces_first: bool = True) -> None:
        path = list(prefix)
        while not (braces_first and self.accept("{")):
            start = self.starts[self.at]
            path.append(self.expect(NAME))
            if not self.accept("::"):
                name = self.expect(NAME) if self.accept("as") else path[-1]
                item.imports.append(Import(name, tuple(path), start))
                return
            braces_first = True
        self.descend()
        for _ in self.comma_separated("}", at_least_one=True):
            self._import_tree(item, tuple(path) or self.path_prefix(), braces_first=False)
        self.depth -= 1

    def _diagnostic(self, item: Item) -> None:
        self.expect("(")
        self.expect(NAME)
        self.expect(",")
        rule = self.expect(NAME)
        item.words = (f"{rule}.{self.expect(NAME)}" if self.accept(".") else rule,)
        self.accept(",")
        self.expect(")")

    def _value(self, item: Item) -> None:
        if self.accept(":"):
            item.type = self.type()
        if item.kind == "const" or self.kinds[self.at] == "=":
            self.expect("=")
            item.value = self.expression()

    def _function(self, item: Item) -> None:
        self.expect("(")
        parameters = self._fields(item, ")")
        if self.accept("->"):
            self.plain_attributes()
            start = self.starts[self.at]
            item.type = self.type()
            item.type_text = self.text[start : self.last_end]
        # Parameters are in scope in the body alone, not in each other's types or the result's.
        self.open_scope()
        self.marks += parameters
        self.block()
        self.close_scope()

    def _fields(self, item: Item, closer: str) -> list[Mark]:
        names = []
        for attributes, guard in self.entries(closer):
            name = self.texts[self.at]
            names.append(self.local_name())
            self.expect(":")
            item.fields.append(Field(name, self.type(), attributes, guard))
            if not self.accept(",") and self.kinds[self.at] != closer:
                raise self.unexpected(f"`,` or `{closer}`")
        return names
