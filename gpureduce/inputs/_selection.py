"""`skip`, `where`, `transform` and side inputs: what an algorithm sees of an input's elements."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import wgpu

from gpureduce._boxes import Shape, ceil_div
from gpureduce._errors import ArgumentError
from gpureduce._memo import memoised
from gpureduce._typing import DType
from gpureduce.gpu._code import ShaderParts, flags, generated
from gpureduce.gpu._conversions import converted, held_name
from gpureduce.inputs._array import ArrayInput
from gpureduce.inputs._computed import ConstantInput, PositionInput
from gpureduce.inputs._input import Input, Signature, Wrapper, channel_code
from gpureduce.inputs._side_inputs import Role, SideInput, below_length, weight_type
from gpureduce.inputs._skip import SkippedValues
from gpureduce.inputs._vectors import Vectors
from gpureduce.inputs._zip import zipped
from gpureduce.ir._param import Word
from gpureduce.ops._element_function import ElementArgument, Indices, TupleArgument
from gpureduce.ops._elements import WGSL_NAMES, held_type, is_soft, value_code, widened
from gpureduce.ops._expressions import Applied, PythonExpression, UserExpression
from gpureduce.runtime._length import Length
from gpureduce.runtime._view import View

_PACKAGE = """import gpureduce::element::Value;
fn is_selected(x: source::Element) -> bool {{ return {test}; }}
fn value(x: source::Element, channel: u32) -> Value {{ return {value}; }}
fn weight(x: source::Element) -> gpureduce::weight::Weight {{ return {weight}; }}
fn label(x: source::Element) -> u32 {{ return {label}; }}
fn index(x: source::Element) -> u32 {{ return {index}; }}
fn end() -> u32 {{
    let x = source::fetch(gpureduce::inputs::coordinates::along_line(vec4u()), false)[0][0];
    return {end};
}}
"""
WGSL_READS_NO_ZIP = (
    "a WGSL expression has only the number x, so it cannot read a zip or vectors; give a Python "
    "function with an argument for each member, or the text of one"
)
# The WGSL for each role that no side input has.
_WITHOUT = {"weight": "1.0", "label": "0u", "index": "0u", "end": "~0u", "slice": "0u"}
_KEEPS = {"nan": "!gpureduce::float::is_nan_{}", "nonfinite": "gpureduce::float::is_finite_{}"}
# How many storage buffers a kernel binds besides its inputs. An input with wide loads takes two.
_OTHER_BINDINGS = 5

# A member of a zip: an input, or for `gr.position`, one for each axis.
ZipMember = Input | tuple[PositionInput, ...]


class Choices(NamedTuple):
    """What is done to each element before an algorithm sees it."""

    skip: SkippedValues | None = None
    where: UserExpression | None = None
    transform: UserExpression | None = None
    # The type that values are converted to last, as by `astype`.
    dtype: DType | None = None
    # Whether arrays of two or three axes are walked as images.
    as_image: bool = False
    # Whether `skip` leaves out a whole vector for one of its numbers, and not only that channel.
    skips_rows: bool = False


@attrs.frozen(eq=False)
class SelectedInput(Wrapper):
    """An input after `skip`, `where` and `transform`. Its signature is that of the values.

    The inner input is the zip of all that is read: the members, and the side inputs.
    """

    device: wgpu.GPUDevice
    members: Sequence[ZipMember]
    choices: Choices
    side_inputs: tuple[SideInput, ...]
    # If the source is a `Select` or the like: how much of its first axis is filled.
    filled: Length | None = None
    # The shape of the groups of `by`. `beside` resets it to None.
    key_shape: Shape | None = attrs.field(default=None, kw_only=True)

    @classmethod
    def of(cls, device: wgpu.GPUDevice, view: View, length: Length | None = None) -> SelectedInput:
        """All of an array, or the first `length` elements of an array of one axis."""
        inputs = [ArrayInput.of(view, device)]
        if length is None or length.count is None:
            return select(device, inputs, Choices())
        return select(
            device, inputs, Choices(), (below_length(device, view.shape, (1,), 0, length),), length
        )

    @property
    def channel_shape(self) -> Shape:
        if not (length := self.signature.tuple_length):
            return self.inner.channel_shape
        return (self.signature.channels if self.has("slice") else length,)

    @property
    def whole_numbers(self) -> int:
        """The numbers of an element before `slices` cut it."""
        return self.signature.tuple_length or self.numbers

    @property
    def own_numbers(self) -> slice:
        """Which of the `whole_numbers` this input gives."""
        first = 0
        for each in self.side_inputs:
            if each.role == "slice" and (number := _constant_of(each)):
                first = _slice_starts(self.whole_numbers)[number.most]
        return slice(first, first + self.numbers)

    @property
    def uncounted_axes(self) -> set[int]:
        """The axes that run into the unfilled room of a `Select`, where `filled` cannot tell."""
        found: set[int] = set()
        for each in self.side_inputs:
            length = each.role == "test" and _constant_of(each)
            if length and isinstance(position := each.inputs[0], PositionInput):
                steps = enumerate(zip(self.shape, position.steps, strict=False))
                found |= {k for k, (n, step) in steps if n > 1 and n * step > length.scale}
        return found

    @property
    def numbers(self) -> int:
        return math.prod(self.channel_shape)

    @property
    def may_end_within_a_row(self) -> bool:
        """Whether the count of a reshaped `Select` can leave the last `filled` row incomplete."""
        row = math.prod(self.shape[1:])
        ends = (_constant_of(each) for each in self.side_inputs if each.role == "end")
        return self.filled is not None and any(
            end and end.factor != row and (end.scale % (end.step * row) or end.skipped >= end.step)
            for end in ends
        )

    def slices(self) -> list[tuple[int, SelectedInput]]:
        """Cuts a tuple of more than four numbers into inputs, each with its first channel.

        All slices have one width, to share a shader, so the last two may overlap.
        """
        length = self.signature.tuple_length or 0
        if length <= self.signature.channels or self.has("slice"):
            return []
        numbers = (ConstantInput.of(self.device, self.shape, Length(k)) for k in itertools.count())
        return [
            (first, self.beside(SideInput("slice", (next(numbers),), "{0}")))
            for first in _slice_starts(length)
        ]

    @property
    def is_filtered(self) -> bool:
        """Whether some elements may be left out."""
        return bool(self.choices.skip or self.choices.where or self.has("test") or self.has("end"))

    @property
    def weights(self) -> DType | None:
        """The type of the weights, or None."""
        found = (
            each.inputs[0].signature.element for each in self.side_inputs if each.role == "weight"
        )
        return next(found, None)

    def has(self, role: Role) -> bool:
        return any(each.role == role for each in self.side_inputs)

    def applied(self, function: UserExpression, package: str) -> Applied:
        """Translates a function that takes the arguments of `where`, such as a `by`."""
        arguments = tuple(_argument(each, ["x"] * 3) for each in self.members)
        return _applied(function, package, arguments, self.device)

    def beside(self, *side_inputs: SideInput, without: tuple[Role, ...] = ()) -> SelectedInput:
        """Adds side inputs, and drops those whose roles are in `without`."""
        kept = (each for each in self.side_inputs if each.role not in without)
        return select(self.device, self.members, self.choices, (*kept, *side_inputs), self.filled)

    def choosing(self, **changes: Any) -> SelectedInput:
        choices = self.choices._replace(**changes)
        chosen = select(self.device, self.members, choices, self.side_inputs, self.filled)
        return attrs.evolve(chosen, key_shape=self.key_shape) if self.key_shape else chosen


def _constant_of(side_input: SideInput) -> Length | None:
    last = side_input.inputs[-1] if side_input.inputs else None
    return last.length if isinstance(last, ConstantInput) else None


def _slice_width(length: int) -> int:
    return ceil_div(length, ceil_div(length, 4))


def _slice_starts(length: int) -> list[int]:
    width = _slice_width(length)
    return [min(first, length - width) for first in range(0, length, width)]


class _Path(str):
    """How WGSL reaches an input's element in an element `x` of the zip."""

    @property
    def package(self) -> str:
        return "source" + self[1:].replace(".", "_")


class _Placed(NamedTuple):
    """A side input whose expression names its inputs by their paths in the zip."""

    role: Role
    text: str
    # For an "end", the WGSL of the index at which the selected elements end.
    end: str
    # For a "weight", the type of the weights.
    type: Any
    code: ShaderParts

    @classmethod
    def of(cls, side_input: SideInput, paths: list[str], call: str) -> _Placed:
        role, inputs, expression, code = side_input
        text = expression.format(*map(_Path, paths), elements=call)
        type = inputs[0].signature.element if role == "weight" else None
        return cls(role, text, paths[-1] if role == "end" else "", type, code)


def select(
    device: wgpu.GPUDevice,
    members: Sequence[ZipMember],
    choices: Choices,
    side_inputs: tuple[SideInput, ...] = (),
    filled: Length | None = None,
) -> SelectedInput:
    groups: list[tuple[Input, ...]] = [
        each if isinstance(each, tuple) else (each,) for each in members
    ]
    first, read = next(each for each in members if isinstance(each, Input)), side_inputs
    skips_channels = choices.skip and not (choices.transform or choices.skips_rows)
    if isinstance(first, Vectors) and skips_channels:
        channels = ConstantInput.channel_numbers(first.shape, _slice_width(first.argument.length))
        read = (*read, SideInput("channel", (channels,), "{0}"))
    groups += [side_input.inputs for side_input in read]
    # The first input that holds data leads, since it gives the order and the parts.
    inputs = sorted(itertools.chain(*groups), key=lambda each: isinstance(each, PositionInput))
    whole, reached = zipped(inputs)
    # How WGSL reaches each input of each group. One input may be there twice, and is read twice.
    left = list(zip(inputs, reached, strict=True))
    paths = [
        [left.pop(next(k for k, (own, _) in enumerate(left) if own is each))[1] for each in group]
        for group in groups
    ]
    arguments = tuple(map(_argument, members, paths))
    call = ", ".join(text for text, _ in arguments)
    roles = tuple(
        _Placed.of(each, own, call) for each, own in zip(read, paths[len(members) :], strict=True)
    )
    room = device.limits["max-storage-buffers-per-shader-stage"] - _OTHER_BINDINGS
    few_bindings = len(inputs) > 1 and 2 * len(inputs) > room
    has_channels = any(each.numbers > 1 for each in members if isinstance(each, Input))
    signature = _signature(
        device, whole.signature, has_channels, arguments, choices, roles, few_bindings
    )
    fields = whole, device, members, choices, side_inputs, filled
    return SelectedInput(
        signature, whole.shape, *fields, planes=whole.planes, samples=whole.samples
    )


def _argument(member: ZipMember, paths: list[str]) -> tuple[str, ElementArgument]:
    """The WGSL that passes a member to `where` and `transform`, and its type."""
    if isinstance(member, Vectors):
        return paths[0], member.argument
    if not isinstance(member, tuple):
        return paths[0], member.signature.element
    text = f"vec{len(paths)}({', '.join(paths)})" if len(paths) > 1 else paths[0]
    return text, Indices(len(member))


def _skip_test(skip: str | None, text: str, type: DType, is_words: bool) -> list[str]:
    """The WGSL test that applies `skip` to a float. Other numbers need none."""
    if not skip or widened(type).kind != "f":
        return []
    return [f"{_KEEPS[skip].format('words' if is_words else WGSL_NAMES[widened(type)])}({text})"]


def as_held(device: wgpu.GPUDevice, number: str, dtype: DType) -> str:
    """WGSL that brings a number into the form that `converted` takes."""
    if dtype.itemsize < 8:
        return f"{held_name(dtype)}({number})"
    if is_soft(dtype, device):
        return number
    return f"gpureduce::wide::from_u64(bitcast<u64>({number}))"


def _as_value(device: wgpu.GPUDevice, number: str, source: DType, target: DType) -> str:
    if source == target:
        return f"Value({number})"
    number = converted(as_held(device, number, source), source, target)
    return f"gpureduce::soft::value::from_bits({number})" if target.itemsize == 8 else number


@memoised
def _signature(
    device: wgpu.GPUDevice,
    whole: Signature,
    has_channels: bool,
    arguments: tuple[tuple[str, ElementArgument], ...],
    choices: Choices,
    roles: tuple[_Placed, ...],
    few_bindings: bool,
) -> Signature:
    numbers: list[Any] = [each for each in arguments if not isinstance(each[1], Indices)]
    value, element = numbers[0]
    call, skip = ", ".join(text for text, _ in arguments), choices.skip and choices.skip.word
    texts: dict[str, str] = dict(_WITHOUT)
    code, length, tests = ShaderParts(), None, []
    for role, text, end, type, packages in roles:
        texts[role], code = end or text, code | packages
        if role in ("test", "end"):
            tests.append(f"({text})")
        if role == "weight":
            is_wide = weight_type(type).itemsize == 8
            code |= flags("WEIGHTED", WEIGHT_64=is_wide)
            tests += _skip_test(skip, text, type, is_wide)
    if isinstance(element, TupleArgument):
        length, element = element.length, element.number
    # Helpers that take a tuple `y`, so that its expression is not repeated for each number.
    functions: list[str] = []
    fill_words: list[Word] = []

    def kept(text: str, type: DType, count: int | None, is_source: bool = True) -> list[str]:
        """The tests of `skip`, for a number or for a tuple of `count`."""
        items = [f"y[{k}]" for k in range(count)] if count else [text]
        own = [t for item in items for t in _skip_test(skip, item, type, is_soft(type, device))]
        if is_source and choices.skip:
            own += choices.skip.fill_tests(items, type, is_soft(type, device), fill_words)
        if not (own and count):
            return own
        name, held = f"keeps_{len(functions)}", f"array<{held_type(type, device)}, {count}>"
        functions.append(f"fn {name}(y: {held}) -> bool {{ return {' & '.join(own)}; }}")
        return [f"{name}({text})"]

    for number, (text, type) in enumerate(numbers):
        if not isinstance(type, TupleArgument):
            tests += kept(text, type, None)
        elif number == 0 and "channel" in texts:
            tests += kept(f"picked({text}, {texts['slice']}, {texts['channel']})", element, None)
        else:
            tests += kept(text, type.number, type.length)
    if choices.where:
        code |= _applied(choices.where, "predicate", arguments, device).code
        tests.append(f"bool(predicate::apply({call}))")
    if choices.transform:
        applied = _applied(choices.transform, "transform", arguments, device)
        code, element, length = code | applied.code, applied.result, applied.length
        value = f"transform::apply({call})"
        value = f"array({value})" if length == 1 else value
        tests += kept(value, element, length, is_source=False)
    if length:
        is_bool = choices.transform and element.kind == "b"
        functions.append(_picker("bool" if is_bool else held_type(element, device), length))
        value = f"picked({value}, {texts['slice']}, channel)"
    if choices.transform or (length or 0) > 4:
        whole = attrs.evolve(whole, is_stored=False, steps=None)
    if length and has_channels:
        raise ArgumentError(
            "a tuple needs a source of one channel or component, since both would take the "
            "result's last axis; with gr.vectors, a function gets the channels together"
        )
    given, element = element, element if choices.dtype is None else choices.dtype
    if given != element:
        whole = attrs.evolve(whole, is_stored=False, steps=None)
    if choices.as_image and not whole.is_image:
        whole = attrs.evolve(whole, job="texels")
    texts |= {
        "test": " && ".join(tests) or "true",
        "value": _as_value(device, value, given, element),
    }
    channels = _slice_width(length) if length else whole.channels
    present = {role for role, *_ in roles}
    package = _PACKAGE.format(**texts) + "\n".join(functions)
    code |= generated("selection", package, tuple(fill_words))
    code |= value_code(widened(element), device) | channel_code(channels)
    code |= flags(
        FEW_BINDINGS=few_bindings,
        OWN_INDEX="index" in present,
        COUNTED="end" in present and not whole.is_image,
    )
    return attrs.evolve(
        whole, code=whole.code | code, element=element, channels=channels, tuple_length=length
    )


def _picker(number: str, length: int) -> str:
    """WGSL that picks a tuple's number with `select`, since a run-time index would spill it."""
    text = "y[channel]"
    for slice, first in enumerate(_slice_starts(length)[1:], 1):
        text = f"select({text}, y[{first}u + channel], slice == {slice}u)"
    head = f"fn picked(y: array<{number}, {length}>, slice: u32, channel: u32) -> {number}"
    return f"{head} {{ return {text}; }}"


def _applied(
    function: UserExpression,
    package: str,
    arguments: tuple[tuple[str, Any], ...],
    device: wgpu.GPUDevice,
) -> Applied:
    types = [type for _, type in arguments]
    if isinstance(function, PythonExpression):
        return function.apply_to(package, types, device, tuples=package != "predicate")
    if len(types) > 1 or isinstance(types[0], TupleArgument):
        raise ArgumentError(WGSL_READS_NO_ZIP)
    return function.apply(package, types[0], 1, value_code(widened(types[0]), device), device)
