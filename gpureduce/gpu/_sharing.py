"""Rewrites a shader so that several variables share one binding, for a device that has too few.

Each variable that gives up its binding becomes an alias of its type, so that errors keep their
line numbers.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from gpureduce.wesl._naming import Linked
from gpureduce.wesl._program import Program
from gpureduce.wesl._resolver import Symbol
from gpureduce.wesl._variants import Edit

Edits = dict[Symbol, list[Edit]]

# The uniform that says at which word of its binding each shared array starts.
STARTS = "shared_starts"
MERGED = "merged_uniforms"


def _linked(program: Program, variable: Symbol) -> Linked:
    return next(each for each in program.declarations if each.symbol == variable)


def _type_text(program: Program, variable: Symbol) -> str:
    return _linked(program, variable).text().rpartition(":")[2].strip("; \n")


def _uses(program: Program, variable: Symbol) -> Iterator[tuple[Symbol, int, int]]:
    """Each use of a variable: the declaration that has it, and its start and end in the file."""
    for user in program.declarations:
        for path, target in user.targets.items():
            if target.symbol == variable:
                yield from ((user.symbol, *span) for span in user.body.uses[path])


def can_share(program: Program, variable: Symbol) -> bool:
    """Whether a variable is an array of words that the shader only indexes."""
    item = variable.item
    if item.words != ("storage", "read") or item.attribute("binding"):
        return False
    following = {user.module.variant.text[end] for user, _, end in _uses(program, variable)}
    return _type_text(program, variable) == "array<u32>" and following == {"["}


def _retire(edits: Edits, variable: Symbol) -> None:
    """Turns `var<...> name: T` into `alias name = T`."""
    item, text = variable.item, variable.module.variant.text
    start = text.rindex("var<", item.start, item.name_start)
    colon = text.index(":", item.name_start)
    edits.setdefault(variable, []).extend(
        [Edit(start, item.name_start, "alias "), Edit(colon, colon + 1, " =")]
    )


def _closing_bracket(text: str, opening: int) -> int:
    depth = 0
    for bracket in re.compile(r"[\[\]]").finditer(text, opening):
        depth += 1 if bracket[0] == "[" else -1
        if not depth:
            return bracket.start()
    raise AssertionError("the parser has matched all brackets")


def share_storage(program: Program, groups: Sequence[Sequence[Symbol]], edits: Edits) -> str:
    """The first array of each group holds them all. Gives the declaration of `STARTS`."""
    members = [(group[0], variable) for group in groups for variable in group]
    for number, (holder, variable) in enumerate(members):
        opening = f"{_linked(program, holder).name}[{STARTS}[{number // 4}][{number % 4}] + u32("
        for user, start, end in _uses(program, variable):
            closing = _closing_bracket(user.module.variant.text, end)
            own = edits.setdefault(user, [])
            own += Edit(start, end + 1, opening), Edit(closing, closing + 1, ")]")
        if variable != holder:
            _retire(edits, variable)
    return f"var<uniform> {STARTS}: array<vec4u, {-(-len(members) // 4)}>;"


def merge_uniforms(program: Program, variables: Sequence[Symbol], edits: Edits) -> str:
    """Makes the variables members of the uniform `MERGED`, and gives its declaration."""
    for number, variable in enumerate(variables):
        _retire(edits, variable)
        for user, start, end in _uses(program, variable):
            edits.setdefault(user, []).append(Edit(start, end, f"{MERGED}.part{number}"))
    types = (_type_text(program, variable) for variable in variables)
    members = ", ".join(f"@align(16) part{number}: {type}" for number, type in enumerate(types))
    return f"struct MergedUniforms {{ {members} }}\nvar<uniform> {MERGED}: MergedUniforms;"
