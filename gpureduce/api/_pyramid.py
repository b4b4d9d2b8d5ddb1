"""Pyramids of reductions."""

from __future__ import annotations

import attrs

from gpureduce._checks import integer
from gpureduce._errors import ArgumentError
from gpureduce._reactive import reactive
from gpureduce.algorithms.reduce._pyramid import pyramid
from gpureduce.api._properties import (
    BufferProperties,
    TextureProperties,
    converter,
)
from gpureduce.api._work import Work
from gpureduce.groups._lowering import as_image
from gpureduce.ops._binop import BinOp, check_operator
from gpureduce.outputs._texture import Canvas, format_for, texels_of
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._recording import Recording
from gpureduce.runtime._view import View


@reactive
class Pyramid(TextureProperties, BufferProperties, Work):
    """Reduces an image to half its size, then to half of that, and so on down to 1×1.

    `texture` has the levels as its mip chain, and `reduce()` gives a list of them. The texel `x` of
    the source belongs to the texel `min(x >> (k + 1), size - 1)` of level k, and likewise in y.
    """

    _OFFERS = ("out",)

    op: BinOp = attrs.field(converter=check_operator, kw_only=False)
    levels: int | None = attrs.field(
        default=None, converter=converter(integer(1), optional=True), kw_only=False
    )

    def _record(self, captures: Captures) -> Recording:
        recording = Recording(self.device)
        input = as_image(self._grouped(self._input(captures))[0], "a pyramid")
        if input.numbers > 4:
            raise ArgumentError(f"a pyramid has up to four channels, not {input.numbers}")
        rank = len(input.shape)
        if isinstance(given := self._out(), View):
            raise ArgumentError("a pyramid's levels differ in shape, so its out must be a texture")
        if rank > 2 and given is not None:
            raise ArgumentError("the pyramids of several layers fit no texture; choose a layer")

        def canvas_for(level: View, levels: int) -> Canvas | None:
            if rank == 2 and (out := given or format_for(texels_of(level, rank))):
                return Canvas.of(self.device, out, level, rank, self._kept, levels)
            self._kept.drop("texture")
            return None

        op = self._operator(input, captures)
        return recording.finish(pyramid(recording, input, op, self.levels, canvas_for))
