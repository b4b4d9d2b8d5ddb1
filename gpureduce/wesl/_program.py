"""A linked shader: its text, the types in it, and the way back from the text to the sources."""

import re
from collections.abc import Iterator, Mapping
from typing import TypeAlias

from gpureduce.wesl._diagnostics import Place, WeslError, suggestion
from gpureduce.wesl._driver_messages import Label, read_driver_message
from gpureduce.wesl._naming import Linked, Reach, runs_of
from gpureduce.wesl._reflection import Reflection
from gpureduce.wesl._resolver import Module, Resolver, Symbol
from gpureduce.wesl._types import Type
from gpureduce.wesl._variants import Edit

Rewrites: TypeAlias = Mapping[Symbol, list[Edit]]

_COMMENT = re.compile(r"//.*|/\*[\s\S]*?\*/")


class Program:
    def __init__(self, resolver: Resolver, reach: Reach, rewrites: Rewrites | None = None) -> None:
        self._resolver = resolver
        self._reach = reach
        self._rewrites = rewrites or {}
        # Each item of the output, with its text and the blank after it.
        self._sections = [(symbol, self._edited(symbol) + "\n") for symbol in _directives(reach)]
        for symbol, linked in reach.linked.items():
            text = self._edited(symbol) if symbol in self._rewrites else linked.text()
            self._sections.append((symbol, text + "\n\n"))
        self.text = "".join([text for _, text in self._sections])

    @property
    def root(self) -> Module:
        return self._reach.root

    @property
    def declarations(self) -> list[Linked]:
        return [linked for linked in self._reach.linked.values() if linked.name]

    def rewritten(self, rewrites: Rewrites) -> "Program":
        """This program with spans of some declarations replaced. Errors keep their places."""
        earlier = self._rewrites
        merged = {s: [*earlier.get(s, ()), *rewrites.get(s, ())] for s in {*earlier, *rewrites}}
        return Program(self._resolver, self._reach, merged)

    def without_aliases(self) -> "Program":
        """With each alias written out where it is used. Its declaration stays, for errors to name.

        naga takes two aliases of one type for two types. It then refuses to build one from the
        other, and its HLSL declares their helper functions twice.
        """
        spelled: dict[Linked, str] = {}

        def edits_of(user: Linked) -> list[Edit]:
            return [
                Edit(start, end, spelling(target))
                for path, target in user.targets.items()
                if target.symbol.item.kind == "alias"
                for start, end in user.body.uses[path]
            ]

        def spelling(alias: Linked) -> str:
            if alias not in spelled:
                spelled[alias] = alias.name  # The driver names an alias that refers to itself.
                runs = runs_of(alias.symbol, _overridden(alias.edits(), edits_of(alias)))
                text = _COMMENT.sub(" ", "".join(run for run, _, _ in runs))
                spelled[alias] = text.partition("=")[2].rstrip("; \n").strip() + " "
            return spelled[alias]

        rewrites = {symbol: edits_of(linked) for symbol, linked in self._reach.linked.items()}
        return self.rewritten({symbol: edits for symbol, edits in rewrites.items() if edits})

    def reflection(self) -> Reflection:
        return Reflection(self._resolver)

    def type_of(self, name: str) -> Type:
        """The type of a struct, alias or variable, by its name in `text` or its full path."""
        symbol = self._find(name)
        if symbol.item.kind == "fn":
            raise symbol.place.error(f"`{name}` is a function, not a type or a variable")
        return self.reflection().declared_type(symbol)

    def return_type_of(self, name: str) -> Type:
        symbol = self._find(name)
        if symbol.item.kind != "fn" or symbol.item.type is None:
            raise symbol.place.error(f"`{name}` must be a function that returns a value")
        return self.reflection().declared_type(symbol)

    def explain(self, driver_message: str) -> WeslError:
        """The driver's complaint about `text`, as an error in the file that caused it."""
        summary, labels = read_driver_message(driver_message, self.text)
        located = [(*self._origin(label.start), label) for label in labels]
        if not located:
            # Some complaints, as about an aliased type, have no span but quote a name.
            for linked in self.declarations:
                if f"'{linked.name}'" in summary:
                    return linked.symbol.place.error(summary)
            return WeslError(summary, self.root.display_name)
        located.sort(key=lambda entry: not _is_users(entry[0].module))
        notes = [place.describe(label.text or "see also") for _, place, label in located[1:]]
        symbol, place, label = located[0]
        if not _is_users(symbol.module) and (culprit := self._users_declaration_in(label)):
            notes.insert(0, place.describe(label.text or "it is used here"))
            return culprit.place.error(f"`{culprit.item.name}` does not fit: {summary}", *notes)
        detail = f" ({label.text})" if label.text and label.text not in summary else ""
        return place.error(summary + detail, *notes)

    def _users_declaration_in(self, label: Label) -> Symbol | None:
        """A user's declaration that the library's code uses at this label: the likely mistake."""
        symbol, place = self._origin(label.start)
        end = self._origin(label.end)[1].offset
        linked = self._reach.linked.get(symbol)
        for path, target in linked.targets.items() if linked else ():
            spans = linked.body.uses[path] if linked else []
            if _is_users(target.symbol.module) and any(place.offset <= s < end for s, _ in spans):
                return target.symbol
        return None

    def _find(self, name: str) -> Symbol:
        root, declarations = self.root, self.declarations
        if own := root.declared(name):
            return own
        if name in root.variant.imports and (imported := self._resolver.resolve(root, (name,), 0)):
            return imported
        for linked in declarations:
            if name == (linked.symbol.full_path if "::" in name else linked.name):
                return linked.symbol
        if "::" in name and (unreached := self._resolver.find(root, tuple(name.split("::")))):
            return unreached
        hint = suggestion(name, [linked.name for linked in declarations])
        raise WeslError(f"{root.display_name} has no `{name}`{hint}", root.display_name)

    def _runs(self, symbol: Symbol) -> Iterator[tuple[str, int, bool]]:
        linked = self._reach.linked.get(symbol)
        edits = linked.edits() if linked else symbol.module.variant.body(symbol.item).cuts
        return runs_of(symbol, _overridden(edits, self._rewrites.get(symbol, [])))

    def _edited(self, symbol: Symbol) -> str:
        return "".join(run for run, _, _ in self._runs(symbol))

    def _origin(self, offset: int) -> tuple[Symbol, Place]:
        """The item and the place in its source that an offset in `text` comes from."""
        for symbol, text in self._sections:  # noqa: B007
            if offset < len(text):
                break
            offset -= len(text)
        for run, start, is_copy in self._runs(symbol):
            if offset < len(run):
                return symbol, symbol.module.place(start + offset * is_copy)
            offset -= len(run)
        return symbol, symbol.module.place(symbol.item.end)


def _overridden(edits: list[Edit], rewrites: list[Edit]) -> list[Edit]:
    """A rewrite takes the place of an edit that starts where it does."""
    starts = {edit.start for edit in rewrites if edit.end > edit.start}
    return [edit for edit in edits if edit.start not in starts] + rewrites


def _directives(reach: Reach) -> Iterator[Symbol]:
    """The used modules' directives, once each. The root's come first, so its diagnostics win."""
    seen: set[tuple[str, str]] = set()
    for module in reach.modules:
        for item in module.variant.directives:
            subjects = {(item.kind, word) for word in item.words}
            if module is reach.root or not subjects <= seen:
                seen |= subjects
                yield Symbol(module, item)


def _is_users(module: Module) -> bool:
    is_ours = module.display_name.startswith(("<generated", "gpureduce/kernels/"))
    return not is_ours and module.package.name != "gpureduce"
