"""Which declarations a root module reaches, and what each is called in the linked text."""

import itertools
from collections import deque
from collections.abc import Iterator

import attrs

from gpureduce.wesl._builtins import is_built_in
from gpureduce.wesl._parser import DECLARATIONS
from gpureduce.wesl._resolver import Module, Resolver, Symbol
from gpureduce.wesl._syntax import NamePath
from gpureduce.wesl._variants import Body, Edit

_STAGES = ("compute", "vertex", "fragment", "mesh", "task")


@attrs.define(eq=False)
class Linked:
    """A declaration or assertion that is in the output.

    `targets` has what each path in it refers to, and `users` the reverse. `local_names` has the new
    names of its locals that had to be renamed.
    """

    symbol: Symbol
    body: Body
    name: str
    targets: dict[NamePath, "Linked"]
    users: list[tuple["Linked", NamePath]]
    local_names: dict[str, str]

    def text(self) -> str:
        names = [self.name, *self.local_names, *self.local_names.values()]
        names += [
            self.targets[path].name if path in self.targets else "" for path in self.body.uses
        ]
        known_names, text = self.body.rendered
        if names != known_names:
            text = "".join(run for run, _, _ in runs_of(self.symbol, self.edits()))
            self.body.rendered = names, text
        return text

    def edits(self) -> list[Edit]:
        """What turns the item's source into its linked text."""
        item, edits = self.symbol.item, list(self.body.cuts)
        if self.name != item.name:
            edits.append(Edit(item.name_start, item.name_start + len(item.name), self.name))
        for path, target in self.targets.items():
            if path != (target.name,):
                edits += [Edit(start, end, target.name) for start, end in self.body.uses[path]]
        for old, new in self.local_names.items():
            edits += [Edit(start, end, new) for start, end in self.body.local_spans[old]]
        return edits


def runs_of(symbol: Symbol, edits: list[Edit]) -> Iterator[tuple[str, int, bool]]:
    """An item's edited text in runs, each with its source offset and whether it is a copy."""
    text, position = symbol.module.variant.text, symbol.item.start
    for start, end, replacement in sorted(edits):
        if start >= position:  # else it lies within a span that is replaced whole
            yield text[position:start], position, True
            yield replacement, start, False
            position = end
    yield text[position : symbol.item.end], position, True


class Reach:
    """All that a root module or its `entry_point` needs, in the order of first use."""

    def __init__(self, resolver: Resolver, root: Module, entry_point: str | None = None) -> None:
        self.root = root
        self.modules = {root: None}
        self.linked: dict[Symbol, Linked] = {}
        # Names that no module declares, each with a place of use. They must stay undeclared.
        self._free_names: dict[str, tuple[Module, int]] = {}
        self._local_names: set[str] = set()
        self._pending: deque[Linked] = deque()
        self._numbers: dict[str, Iterator[int]] = {}

        for item in root.variant.items:
            is_wanted = item.kind in DECLARATIONS and entry_point in (None, item.name)
            if is_wanted or item.kind == "const_assert":
                root.declared(item.name)  # refuses a duplicate
                self._add(Symbol(root, item), item.name)
        while self._pending:
            self._follow_uses(resolver, self._pending.popleft())
        self._choose_names()

    def _add(self, symbol: Symbol, name: str) -> Linked:
        module = symbol.module
        if module not in self.modules:
            self.modules[module] = None
            for assertion in module.variant.assertions:
                self._add(Symbol(module, assertion), "")
        linked = self.linked[symbol] = Linked(
            symbol, module.variant.body(symbol.item), name, {}, [], {}
        )
        self._pending.append(linked)
        return linked

    def _follow_uses(self, resolver: Resolver, user: Linked) -> None:
        module = user.symbol.module
        for name, offset in user.body.free_names.items():
            if name not in self._free_names:
                self._free_names[name] = module, offset
        self._local_names.update(user.body.local_scopes)
        for path, spans in user.body.uses.items():
            symbol = module.resolved.get(path) or resolver.resolve(module, path, spans[0][0])
            if symbol is None:
                self._free_names.setdefault(path[0], (module, spans[0][0]))
            else:
                # Named as where it is first used, so that `import a as b` gives `b`.
                target = self.linked.get(symbol) or self._add(symbol, path[-1])
                user.targets[path] = target
                target.users.append((user, path))

    def _choose_names(self) -> None:
        named = [linked for linked in self.linked.values() if linked.name]
        fixed = {linked for linked in named if self._keeps_root_name(linked)}
        taken = {linked.name for linked in fixed} | self._free_names.keys()

        def is_free(name: str, linked: Linked) -> bool:
            if name in taken or name not in self._local_names:
                return name not in taken
            return not any(user.body.hides(name, path) for user, path in linked.users)

        # First keep every name that can stay, so that no numbered name takes its place.
        clashing = []
        for linked in named:
            if linked in fixed or is_free(linked.name, linked):
                taken.add(linked.name)
            else:
                clashing.append(linked)
        for linked in clashing:
            linked.name = next(n for n in self._numbered(linked.name) if is_free(n, linked))
            taken.add(linked.name)

        # A root name stays, so a local that would capture it gives way.
        for linked in named:
            for user, path in linked.users if linked in fixed else ():
                if linked.name not in user.local_names and user.body.hides(linked.name, path):
                    names = (n for n in self._numbered(linked.name) if n not in taken)
                    name = next(n for n in names if n not in user.body.local_spans)
                    user.local_names[linked.name] = name
                    taken.add(name)

    def _numbered(self, name: str) -> Iterator[str]:
        return (f"{name}{number}" for number in self._numbers.setdefault(name, itertools.count()))

    def _keeps_root_name(self, linked: Linked) -> bool:
        """Root names stay, unless one would take the place of a built-in in another module."""
        if linked.symbol.module is not self.root:
            return False
        name, item = linked.name, linked.symbol.item
        if name not in self._free_names:
            return True
        module, offset = self._free_names[name]
        use = module.place(offset)
        if not is_built_in(name):
            raise use.error(
                f"`{name}` is not declared in this module; import it from {self.root.display_name}"
            )
        if item.kind == "override" or any(item.attribute(stage) for stage in _STAGES):
            raise linked.symbol.place.error(
                f"`{name}` hides a built-in that another module uses; give it another name",
                use.describe("the built-in is used here"),
            )
        return False
