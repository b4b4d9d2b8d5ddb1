"""Pyramids of reductions."""

from __future__ import annotations

import attrs

from gpureduce._checks import integer
from gpureduce._reactive import reactive
from gpureduce.algorithms.reduce._pyramid import pyramid
from gpureduce.inputs._kinds import TEXTURES
from gpureduce.ops._binop import BinOp
from gpureduce.outputs._texture import Canvas, format_for, texels_of
from gpureduce.reducers._properties import TextureProperties, check_operator, converter
from gpureduce.reducers._reducer import Reducer
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._recording import Recording
from gpureduce.runtime._results import Layout


@reactive
class Pyramid(TextureProperties, Reducer):
    """Reduces a texture to half its size, then to half of that, and so on down to 1×1.

    `texture` has the levels as its mip chain, and `reduce()` gives a list of them. The texel `x` of
    the source belongs to the texel `min(x >> (k + 1), size - 1)` of level k, and likewise in y.
    """

    _TAKES = (TEXTURES,)
    _OFFERS = ("out",)

    op: BinOp = attrs.field(converter=check_operator, kw_only=False)
    levels: int | None = attrs.field(
        default=None, converter=converter(integer(1), optional=True), kw_only=False
    )

    def _record(self, captures: Captures) -> Recording:
        input = self._input(captures)
        self._grouping(input)  # Refuses properties that contradict each other.
        has_channels = bool(input.channel_shape)

        def canvas_for(level: Layout, levels: int) -> Canvas | None:
            if out := self.out or format_for(texels_of(level, has_channels)[1]):
                return Canvas.of(self.device, out, level, has_channels, self._kept, levels)
            self._kept.drop("texture")
            return None

        return pyramid(self.device, input, self._operator(input, captures), self.levels, canvas_for)
