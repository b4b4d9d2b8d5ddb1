"""Keys that the shader computes as it reads: functions in `by`, `gr.among`, and tuples of keys.

Each key becomes a side input with the role "label".
"""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpureduce._boxes import Shape
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._typing import DType
from gpureduce.gpu._code import ShaderParts, constants, flags, generated, mounted
from gpureduce.inputs._computed import ConstantInput
from gpureduce.inputs._input import Input
from gpureduce.inputs._selection import SelectedInput, as_held
from gpureduce.inputs._side_inputs import NO_GROUP, SOUGHT, SideInput, as_label, check_integers
from gpureduce.ops._elements import held_type, widened
from gpureduce.ops._expressions import Applied, PythonExpression, UserExpression
from gpureduce.policy._table import FEW_COPIES
from gpureduce.runtime._length import Length
from gpureduce.runtime._proxies import ConstantBuffer

MOST_KEYS = 3


class Key(NamedTuple):
    """An element's place along one axis of groups, or as a vector along several."""

    place: SideInput
    # The number of groups along each of those axes, where the key knows it.
    shape: tuple[int | None, ...]


class KeyNumbers(NamedTuple):
    """A number for each element: the side input that gives it, and its type."""

    read: SideInput
    dtype: DType
    # The shape of the source.
    shape: Shape


def _applied(input: SelectedInput, function: UserExpression, package: str) -> Applied:
    applied = input.applied(function, package)
    numbers = [each.numbers if isinstance(each, Input) else 1 for each in input.members]
    if any(count > 1 and _reads(function, member) for member, count in enumerate(numbers)):
        raise ArgumentError(
            "an element has one key for all its channels, so a function in by cannot take them one "
            "by one; give the source to gr.vectors, and the function gets them together"
        )
    return applied


def _reads(function: UserExpression, argument: int) -> bool:
    if not isinstance(function, PythonExpression) or function.library_function:
        return True
    definition = function.captured.definition
    nodes = (node for statement in definition.body for node in ast.walk(statement))
    return definition.parameters[argument] in {n.id for n in nodes if isinstance(n, ast.Name)}


def computed_numbers(input: SelectedInput, function: UserExpression, package: str) -> KeyNumbers:
    applied = _applied(input, function, package)
    if applied.length:
        raise ArgumentTypeError(
            f"a function within by must give one number, not a tuple of {applied.length}"
        )
    text = as_held(input.device, f"{package}::apply({{elements}})", applied.result)
    return KeyNumbers(SideInput("label", (), text, applied.code), applied.result, input.shape)


def function_key(input: SelectedInput, function: UserExpression, package: str) -> Key:
    applied, device = _applied(input, function, package), input.device
    dtype, axes = applied.result, applied.length or 1
    if dtype.kind not in "biu":
        raise ArgumentTypeError(
            f"a function given as by must give integers as its keys, not {dtype}; convert them "
            "with int() or math.floor(), or use gr.bins"
        )
    if axes > MOST_KEYS:
        raise ArgumentError(
            f"a function given as by may give a tuple of up to {MOST_KEYS} integers, not {axes}"
        )
    call, code = f"{package}::apply({{elements}})", applied.code
    if axes == 1:
        return Key(
            SideInput("label", (), as_label(as_held(device, call, dtype), dtype), code), (None,)
        )
    labels = ", ".join(as_label(as_held(device, f"y[{k}]", dtype), dtype) for k in range(axes))
    given = "bool" if dtype.kind == "b" else held_type(dtype, device)
    text = f"fn place(y: array<{given}, {axes}>) -> vec{axes}u {{ return vec{axes}({labels}); }}"
    code |= generated(f"{package}_place", text)
    return Key(SideInput("label", (), f"{package}_place::place({call})", code), (None,) * axes)


def looked_up(numbers: KeyNumbers, code: ShaderParts, resources: dict[str, Any]) -> SideInput:
    """The label that a table gives each number.

    `code` is an input module with a function `label_of`, which takes the number's bits. `resources`
    hold the module's table.
    """
    bits = "{0}" if numbers.dtype.itemsize == 8 else "vec2(bitcast<u32>({0}), 0u)"
    read, table = numbers.read, ConstantInput.linking(code, numbers.shape, resources)
    last = len(read.inputs)
    text = f"{{{last}.package}}::label_of({bits.replace('{0}', read.expression)}, {{{last}}})"
    # A search of the table is a loop.
    return SideInput("label", (*read.inputs, table), text, read.code | flags(FEW_COPIES))


def among_key(labels: KeyNumbers, wanted: np.ndarray[Any, Any]) -> Key:
    """Each label's place in `wanted`, which the shader finds by a search of the sorted ids."""
    check_integers(SOUGHT, labels.dtype)
    dtype = widened(labels.dtype)
    limits = np.iinfo(dtype)
    (places,) = np.nonzero((wanted >= limits.min) & (wanted <= limits.max))
    ids = wanted[places].astype(dtype).view(f"u{dtype.itemsize}")
    entries = np.zeros(max(len(ids), 1), [("id", ids.dtype), ("place", "u4")])
    order = np.argsort(ids)
    entries["place"] = NO_GROUP
    entries["id"][: len(ids)], entries["place"][: len(ids)] = ids[order], places[order]
    table = ConstantBuffer(np.uint32(len(entries)).tobytes() + entries.tobytes())
    code = mounted("source", "inputs/among.wesl", constants(ID_WORDS=dtype.itemsize // 4))
    return Key(looked_up(labels, code, {"table": table}), (len(wanted),))


def flat_label(input: SelectedInput, places: Sequence[SideInput], shape: Shape) -> SideInput:
    """The flat number of an element's group. The shape is in uniforms, so it can change freely."""
    if len(shape) == 1:
        return places[0]
    lengths = [
        SideInput("label", (ConstantInput.of(input.device, input.shape, Length(length)),), "{0}")
        for length in shape
    ]
    slots = [f"{{{number}}}" for number in range(len(places) + len(shape))]
    place = ", ".join(slots[: len(places)] + ["0u"] * (MOST_KEYS - len(shape)))
    grid = ", ".join(slots[len(places) :] + ["1u"] * (MOST_KEYS - len(shape)))
    template = f"gpureduce::groups::keys::flat(vec3({place}), vec3({grid}))"
    return SideInput.joined("label", template, *places, *lengths)
