"""`skip`, `where`, `transform` and companions: what an algorithm sees of an input's elements."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import attrs
import wgpu

from gpureduce._boxes import Box, Shape
from gpureduce._errors import ArgumentError
from gpureduce.gpu._code import Code, flags, generated
from gpureduce.gpu._device import cached_on_device
from gpureduce.inputs._companions import Companion
from gpureduce.inputs._input import Form, Input, Placement, Window, channel_code
from gpureduce.inputs._zip import Position, zipped
from gpureduce.ops._element_function import Argument, Indices
from gpureduce.ops._elements import WGSL_NAMES, is_soft, value_code, widened
from gpureduce.ops._expressions import Applied, Expression, PythonExpression

_PACKAGE = """import gpureduce::element::{{Real, Value}};
fn is_selected(x: source::Element) -> bool {{ return {test}; }}
fn value(x: source::Element, channel: u32) -> Value {{ return Value({value}); }}
fn weight(x: source::Element) -> Real {{ return {weight}; }}
fn label(x: source::Element) -> u32 {{ return {label}; }}
"""
_KEEPS = {"nan": "!gpureduce::float::is_nan_{}", "nonfinite": "gpureduce::float::is_finite_{}"}
# How many storage buffers a kernel binds besides its inputs. An input with wide loads takes two.
_OTHER_BINDINGS = 5

# A member of a zip: an input, or for `gr.position`, one for each axis.
Member = Input | tuple[Position, ...]


class Choices(NamedTuple):
    skip: str | None = None
    where: Expression | None = None
    transform: Expression | None = None


@attrs.frozen(eq=False)
class Selection(Input):
    """An input after `skip`, `where` and `transform`. Its form describes the values they give."""

    whole: Input
    members: Sequence[Member]
    choices: Choices
    companions: tuple[Companion, ...]

    @property
    def channel_shape(self) -> Shape:
        return (self.form.channels,) if self.form.gives_tuple else self.whole.channel_shape

    @property
    def most(self) -> int:
        return self.whole.most

    @property
    def memory_order(self) -> tuple[int, ...]:
        return self.whole.memory_order

    @property
    def is_ragged(self) -> bool:
        return self.whole.is_ragged

    @property
    def is_packed(self) -> bool:
        return self.whole.is_packed

    def has(self, role: str) -> bool:
        return any(each.role == role for each in self.companions)

    def parts(self) -> Iterator[Box]:
        return self.whole.parts()

    def place(self, window: Window) -> Placement:
        return self.whole.place(window)

    def beside(self, device: wgpu.GPUDevice, companion: Companion) -> Selection:
        return select(device, self.members, self.choices, (*self.companions, companion))


def select(
    device: wgpu.GPUDevice,
    members: Sequence[Member],
    choices: Choices,
    companions: tuple[Companion, ...] = (),
) -> Selection:
    groups: list[tuple[Input, ...]] = [
        each if isinstance(each, tuple) else (each,) for each in members
    ]
    groups += [companion.inputs for companion in companions]
    # The first input that holds data leads, since it gives the order and the parts.
    inputs = sorted(itertools.chain(*groups), key=lambda each: isinstance(each, Position))
    whole, reached = zipped(inputs)
    # How WGSL reaches each input of each group. One input may be there twice, and is read twice.
    left = list(zip(inputs, reached, strict=True))
    paths = [
        [left.pop(next(k for k, (own, _) in enumerate(left) if own is each))[1] for each in group]
        for group in groups
    ]
    arguments = tuple(map(_argument, members, paths))
    roles = tuple(
        (each.role, each.expression.format(*own), each.bound)
        for each, own in zip(companions, paths[len(members) :], strict=True)
    )
    room = device.limits["max-storage-buffers-per-shader-stage"] - _OTHER_BINDINGS
    few_bindings = len(inputs) > 1 and 2 * len(inputs) > room
    form = _form(device, whole.form, whole.planes > 1, arguments, choices, roles, few_bindings)
    extents = {"planes": whole.planes, "samples": whole.samples}
    return Selection(form, whole.shape, whole, members, choices, companions, **extents)


def _argument(member: Member, paths: list[str]) -> tuple[str, Argument]:
    """The WGSL that passes a member to `where` and `transform`, and its type."""
    if not isinstance(member, tuple):
        return paths[0], member.form.element
    text = f"vec{len(paths)}({', '.join(paths)})" if len(paths) > 1 else paths[0]
    return text, Indices(len(paths))


def _skip_tests(device: wgpu.GPUDevice, skip: str, numbers: list[tuple[str, Any]]) -> Iterator[str]:
    """The WGSL that applies `skip` to each member that is a float."""
    for text, stored in numbers:
        type = widened(stored)
        if type.kind == "f":
            name = "words" if is_soft(type, device) else WGSL_NAMES[type]
            yield f"{_KEEPS[skip].format(name)}({text})"


@cached_on_device
def _form(
    device: wgpu.GPUDevice,
    whole: Form,
    has_planes: bool,
    arguments: tuple[tuple[str, Argument], ...],
    choices: Choices,
    roles: tuple[tuple[str, str, Any], ...],
    few_bindings: bool,
) -> Form:
    numbers = [(text, type) for text, type in arguments if not isinstance(type, Indices)]
    element: Any
    value, element = numbers[0]
    call = ", ".join(text for text, _ in arguments)
    if len(arguments) > 1 and choices.where is None and choices.transform is None:
        raise ArgumentError(
            "a zip needs a transform that makes a number of its members, as in lambda a, b: a - b"
        )
    bounds = tuple(dict.fromkeys(bound for *_, bound in roles if bound))
    words = {b: f"gpureduce::params::word(FIRST_PARAM + {k}u)" for k, b in enumerate(bounds)}
    tests = [f"({t.replace('BOUND', words.get(b, ''))})" for role, t, b in roles if role == "test"]
    if choices.skip:
        tests += _skip_tests(device, choices.skip, numbers)
    code, length = Code(), None
    if choices.where:
        code |= _applied(choices.where, "predicate", arguments, device).code
        tests.append(f"bool(predicate::apply({call}))")
    if choices.transform:
        applied = _applied(choices.transform, "transform", arguments, device)
        code, element, length = code | applied.code, applied.result, applied.length
        value = f"transform::apply({call})"
        if length and length > 1:
            value += "[channel]"
        whole = attrs.evolve(whole, is_stored=False, steps=None)
    if length and (whole.channels > 1 or has_planes):
        raise ArgumentError(
            "a transform that gives a tuple needs a source of one channel or component, since "
            "both would take the result's last axis"
        )
    others = {"weight": "Real()", "label": "0u", **{role: text for role, text, _ in roles}}
    text = _PACKAGE.format(**others | {"test": " && ".join(tests) or "true", "value": value})
    channels = length or whole.channels
    code |= generated("selection", text, bounds)
    code |= value_code(widened(element), device) | channel_code(channels)
    code |= flags(WEIGHTED=any(role == "weight" for role, *_ in roles), FEW_BINDINGS=few_bindings)
    return attrs.evolve(
        whole, code=whole.code | code, element=element, channels=channels, gives_tuple=bool(length)
    )


def _applied(
    function: Expression,
    package: str,
    arguments: tuple[tuple[str, Any], ...],
    device: wgpu.GPUDevice,
) -> Applied:
    types = [type for _, type in arguments]
    if isinstance(function, PythonExpression):
        return function.apply_to(package, types, device, tuples=package == "transform")
    if len(types) > 1:
        raise ArgumentError(
            "a WGSL expression has only x, so it cannot read a zip; give a Python function with "
            "an argument for each member, or the text of one"
        )
    return function.apply(package, types[0], 1, value_code(widened(types[0]), device), device)
