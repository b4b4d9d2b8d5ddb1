"""`skip`, `where`, `transform` and masks: what an algorithm sees of an input's elements."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import attrs
import wgpu

from gpureduce._boxes import Box
from gpureduce.gpu._captured import StoredParam
from gpureduce.gpu._code import Code, generated
from gpureduce.gpu._device import cached_on_device
from gpureduce.inputs._input import Form, Input, Placement, Window, channel_code
from gpureduce.inputs._zip import zipped
from gpureduce.ops._elements import WGSL_NAMES, DType, value_code, widened
from gpureduce.ops._expressions import Expression

_PACKAGE = """import gpureduce::element::Value;
fn is_selected(x: source::Element) -> bool {{ return {tests}; }}
fn value(x: source::Element, channel: u32) -> Value {{ return Value({value}); }}
"""
_KEEPS = {"nan": "!gpureduce::float::is_nan_{}", "nonfinite": "gpureduce::float::is_finite_{}"}


class Choices(NamedTuple):
    skip: str | None = None
    where: Expression | None = None
    transform: Expression | None = None


class Filter(NamedTuple):
    """Another input of the same shape, which decides whether an element is selected."""

    input: Input
    # What follows its element in a WGSL test.
    test: str
    # What the test may name as `BOUND`.
    bound: StoredParam | None = None


@attrs.frozen(eq=False)
class Selection(Input):
    """Its form has the package `selection` too, and the type and the channels of its values."""

    whole: Input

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

    def parts(self) -> Iterator[Box]:
        return self.whole.parts()

    def place(self, window: Window) -> Placement:
        return self.whole.place(window)


def select(
    device: wgpu.GPUDevice, values: Input, choices: Choices, filters: Sequence[Filter] = ()
) -> Selection:
    whole, members = zipped([values, *(each.input for each in filters)])
    tests = tuple((path, *each[1:]) for (path, _), each in zip(members[1:], filters, strict=True))
    form = _form(device, whole.form, members[0], choices, tests)
    return Selection(form, whole.shape, whole, planes=whole.planes)


@cached_on_device
def _form(
    device: wgpu.GPUDevice,
    whole: Form,
    member: tuple[str, DType],
    choices: Choices,
    filters: tuple[tuple[str, str, Any], ...],
) -> Form:
    (value, element), code = member, Code()
    context = value_code(widened(element), device)
    bounds = tuple(bound for *_, bound in filters if bound)
    tests = [
        path + test.replace("BOUND", "gpureduce::params::word(FIRST_PARAM)")
        for path, test, _ in filters
    ]
    if choices.skip and widened(element).kind == "f":
        tests.append(f"{_KEEPS[choices.skip].format(WGSL_NAMES[widened(element)])}({value})")
    if choices.where:
        code |= choices.where.apply("predicate", element, 1, context, device).code
        tests.append(f"bool(predicate::apply({value}))")
    if choices.transform:
        applied = choices.transform.apply("transform", element, 1, context, device)
        code, value, element = code | applied.code, f"transform::apply({value})", applied.result
        whole = attrs.evolve(whole, is_stored=False, steps=None)
    text = _PACKAGE.format(tests=" && ".join(tests) or "true", value=value)
    code |= generated("selection", text, bounds) | value_code(widened(element), device)
    return attrs.evolve(
        whole, code=whole.code | code | channel_code(whole.channels), element=element
    )
