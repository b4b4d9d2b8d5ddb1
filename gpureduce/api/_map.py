"""A result for each element."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import attrs

from gpureduce._errors import ArgumentError
from gpureduce._reactive import reactive
from gpureduce.algorithms._tiling import count_of, whole_chunk
from gpureduce.algorithms._values import can_write_directly, write_values
from gpureduce.api._properties import BufferProperties, TextureProperties, converter, expression
from gpureduce.api._work import Work
from gpureduce.groups._kinds import Groups
from gpureduce.inputs._input import Chunk
from gpureduce.inputs._selection import SelectedInput
from gpureduce.ops._elements import widened
from gpureduce.outputs._array import paired_numbers
from gpureduce.outputs._texture import Canvas
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._recording import Recording, Result
from gpureduce.runtime._results import Layout
from gpureduce.runtime._view import View


def _decoded(values: Any) -> Any:
    return values[()]


def _is_read(target: View | Canvas, input: SelectedInput, captures: Captures) -> bool:
    """One dispatch cannot both read and write a buffer or a texture."""
    written = target.buffer if isinstance(target, View) else target.texture
    axes = None if input.signature.is_image else whole_chunk(input).axes
    placements = [input.place(Chunk(box, axes)).resources for box in input.parts()]
    bound = (each for resources in (captures.resources, *placements) for each in resources.values())
    return any(getattr(each, "buffer", getattr(each, "texture", None)) is written for each in bound)


@reactive
class Map(TextureProperties, BufferProperties, Work):
    """The value of each element after `transform`: a conversion, a tone curve, a gather.

    The result has the source's shape, then its channels or the numbers of the function's tuple. Its
    type is that of the function, or `dtype` if that is given. An element that is left out gives 0.
    """

    _OFFERS = ("out",)
    _CONVERTS = True

    transform: Callable[..., Any] | str | None = attrs.field(
        default=None, converter=converter(expression, optional=True), kw_only=False
    )

    def _input(self, captures: Captures) -> SelectedInput:
        input = super()._input(captures)
        if input.has("weight"):
            raise ArgumentError("weights would weigh nothing in Map; zip them, and use transform")
        function = input.choices.transform
        if function and input.choices.dtype is None and input.signature.element == "int32":
            return input.choosing(dtype=input.applied(function, "transform").narrowest)
        return input

    def _compute_all(
        self, recording: Recording, input: SelectedInput, groups: Groups, captures: Captures
    ) -> Result:
        """Only makes room, so that `_put` can fill the result and `out` in one read."""
        shape = (count_of(input),) if input.is_ragged else input.shape
        layout = Layout(input.signature.element, (*shape, *input.channel_shape), _decoded)
        return recording.output(layout)

    def _put(
        self, recording: Recording, input: SelectedInput, result: Result, captures: Captures
    ) -> None:
        out = self._out()
        target: View | Canvas | None = None
        if isinstance(out, View):
            self._kept.drop("texture")
            ((_, target),) = paired_numbers(result.view, out)
        elif out is not None:
            held = View.of(None, widened(result.layout.dtype), result.layout.shape)
            target = Canvas.of(self.device, out, held, self._texels(result)[1], self._kept)
        if target and can_write_directly(input, target) and not _is_read(target, input, captures):
            write_values(recording, input, result.view, target)
        else:
            write_values(recording, input, result.view)
            super()._put(recording, input, result, captures)

    def _kept_axes(self, input: SelectedInput, groups: Groups) -> tuple[bool, bool]:
        return bool(input.shape), bool(input.shape)
