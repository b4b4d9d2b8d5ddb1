"""Finds what a linked shader binds, and numbers the bindings that its modules left unnumbered."""

from __future__ import annotations

import itertools
import math
import struct
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import attrs
import numpy as np

from gpureduce._checks import flattened
from gpureduce.gpu._sharing import MERGED, STARTS, Edits, merge_uniforms, share_storage
from gpureduce.wesl._program import Program
from gpureduce.wesl._resolver import Symbol
from gpureduce.wesl._variants import Edit

_SAMPLE_TYPES = {"f32": "unfilterable-float", "u32": "uint", "i32": "sint"}
_TEXTURE_ACCESS = {"write": "write-only", "read": "read-only", "read_write": "read-write"}
STRUCT_CODES = {"i4": "i", "u4": "I", "i8": "q", "u8": "Q", "f2": "e", "f4": "f", "f8": "d"}


@attrs.frozen
class Binding:
    # The variable's name. In a package with its own scope it is qualified, as in "source.words".
    name: str
    number: int
    # "uniform", "storage", "read-only-storage", "texture", "sampler" or "alarm".
    kind: str
    # The part of a bind group layout's entry that describes the resource.
    layout: Mapping[str, Any]
    # For a uniform: makes its bytes from a mapping that has each of its fields.
    pack: Callable[[Mapping[str, Any]], bytes] | None = None
    # If several uniforms were merged into this binding, their names. `pack` then takes the
    # mapping of all resources.
    parts: tuple[str, ...] = ()


class PipelineOptions(NamedTuple):
    """What a pipeline depends on besides the text of its shader."""

    entry_point: str = "main"
    # The names in each group of arrays that share one binding. See _sharing.py.
    shared_arrays: tuple[tuple[str, ...], ...] = ()
    # The names of the uniforms that each dispatch gives a dynamic offset for.
    dynamic_uniforms: tuple[str, ...] = ()


def bound_variables(program: Program) -> list[Symbol]:
    variables = (each.symbol for each in program.declarations if each.symbol.item.kind == "var")
    return [v for v in variables if v.item.words[:1] in ((), ("uniform",), ("storage",))]


def binding_names(program: Program) -> tuple[str, ...]:
    return tuple(map(name_of, bound_variables(program)))


def name_of(variable: Symbol) -> str:
    package = variable.module.package
    return variable.item.name if package.scope is None else f"{package.name}.{variable.item.name}"


def attribute_numbers(program: Program, symbol: Symbol, attribute: str) -> list[int]:
    """The arguments of an attribute such as `@binding`. Empty if the declaration lacks it."""
    found = symbol.item.attribute(attribute)
    arguments = found.arguments if found else ()
    return [int(program.reflection()._value(symbol.module, each)) for each in arguments]


def numbered_bindings(
    program: Program, options: PipelineOptions, most_uniforms: float, merges_uniforms: bool
) -> tuple[Program, tuple[Binding, ...]]:
    """Gives each variable that has no `@binding` a number, in the order of the linked text.

    The uniforms past `most_uniforms` are bound as read-only storage, which has the same layout.
    A variable that has a `@binding` is left as it is, and its uniform is given as bytes.
    """
    bindings: list[Binding] = []
    edits: Edits = {}
    variables, added = _share(program, options.shared_arrays, merges_uniforms, edits)
    declared = {each: n for each in variables for n in attribute_numbers(program, each, "binding")}
    free_numbers = itertools.count(max(declared.values(), default=-1) + 1)
    for variable in variables:
        item, name, layout = variable.item, name_of(variable), layout_of(program, variable)
        kind = layout["buffer"]["type"] if "buffer" in layout else next(iter(layout))
        if name in options.dynamic_uniforms:
            layout["buffer"]["has_dynamic_offset"] = True
        pack: Any = bytes if kind == "uniform" else None
        if (number := declared.get(variable)) is None:
            number, own = next(free_numbers), edits.setdefault(variable, [])
            own.append(Edit(item.start, item.start, f"@group(0) @binding({number}) "))
            pack = pack and _packer_of(program, variable)
            if pack and len(added) + sum(b.kind == "uniform" for b in bindings) >= most_uniforms:
                start = variable.module.variant.text.rindex("uniform", item.start, item.name_start)
                own.append(Edit(start, start + len("uniform"), "storage"))
                layout = {"buffer": {"type": "read-only-storage"}}
        bindings.append(Binding(name, number, kind.removeprefix("storage_"), layout, pack))
    for (declaration, binding), number in zip(added, free_numbers, strict=False):
        end, numbered = variables[0].item.end, f"@group(0) @binding({number}) var<"
        text = "\n" + declaration.replace("var<", numbered)
        edits.setdefault(variables[0], []).append(Edit(end, end, text))
        bindings.append(attrs.evolve(binding, number=number))
    return program.rewritten(edits), tuple(bindings)


def _share(
    program: Program, arrays: tuple[tuple[str, ...], ...], merges_uniforms: bool, edits: Edits
) -> tuple[list[Symbol], list[tuple[str, Binding]]]:
    """Gives the variables that keep a binding, and each new uniform with its declaration."""
    variables, added = bound_variables(program), []
    layout = {"buffer": {"type": "uniform"}}
    if arrays:
        named = {name_of(variable): variable for variable in variables}
        groups = [[named[name] for name in group] for group in arrays]
        variables = [each for each in variables if not any(each in group[1:] for group in groups)]
        starts = Binding(STARTS, 0, "uniform", layout, bytes)  # type: ignore[arg-type]
        added.append((share_storage(program, groups, edits), starts))
    # Params change more often than other uniforms, so they keep a binding that can be rewritten.
    merged = [
        each
        for each in variables
        if merges_uniforms
        and each.item.words == ("uniform",)
        and not each.item.attribute("binding")
        and name_of(each) != "param_words"
    ]
    if merged:
        packers = {name_of(each): _packer_of(program, each) for each in merged}

        def pack(resources: Mapping[str, Any]) -> bytes:
            return b"".join([packer(resources[name]) for name, packer in packers.items()])

        binding = Binding(MERGED, 0, "uniform", layout, pack, tuple(packers))
        added.append((merge_uniforms(program, merged, edits), binding))
    return [each for each in variables if each not in merged], added


def _packer_of(program: Program, uniform: Symbol) -> Callable[[Mapping[str, Any]], bytes]:
    return _packer(program.reflection().declared_type(uniform).dtype)


def layout_of(program: Program, variable: Symbol) -> dict[str, Any]:
    """A variable's layout entry, empty if unknown. Nothing filters, so any format can be bound."""
    item = variable.item
    if item.words:
        storage = "storage" if "read_write" in item.words else "read-only-storage"
        return {"buffer": {"type": "uniform" if item.words[0] == "uniform" else storage}}
    assert item.type is not None
    kind, details = item.type.words[-1], item.type.operands
    if not details:
        return {"sampler": {"type": "non-filtering"}} if kind == "sampler" else {}
    shape = kind.removeprefix("texture_").removeprefix("multisampled_").removeprefix("storage_")
    view = {"view_dimension": shape.replace("_", "-")}
    if "storage" in kind:
        access = _TEXTURE_ACCESS.get(details[-1].words[-1])
        return {"storage_texture": {"format": details[0].words[-1], "access": access, **view}}
    sampled: Any = program.reflection().type(variable.module, details[0])
    sample_type = _SAMPLE_TYPES[sampled.name]
    return {"texture": {"sample_type": sample_type, "multisampled": "multi" in kind, **view}}


def _packer(dtype: np.dtype[Any]) -> Callable[[Mapping[str, Any]], bytes]:
    """Makes a uniform's bytes from its fields. An array field may be given too short."""
    layout, end, fields = "<", 0, []
    for name, (field, offset, *_) in (dtype.fields or {}).items():
        count = math.prod(field.shape)
        layout += f"{offset - end}x{count}{STRUCT_CODES[field.base.str[1:]]}"
        end = offset + field.itemsize
        fields.append((name, field.ndim, count))
    packed = struct.Struct(f"{layout}{-end % 16}x")

    def pack(given: Mapping[str, Any]) -> bytes:
        numbers: list[Any] = []
        for name, rank, count in fields:
            if rank == 0:
                numbers.append(given[name])
            elif rank == 1:
                numbers += given[name]
            else:
                rows = list(flattened(given[name]))
                numbers += rows + [0] * (count - len(rows))
        return packed.pack(*numbers)

    return pack
