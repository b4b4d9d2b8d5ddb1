"""What the public classes share: the choice of elements, their grouping, and a texture to fill."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

import attrs
import numpy as np
import wgpu

from gpureduce._axes import axis_numbers
from gpureduce._checks import boolean, integer
from gpureduce._errors import ArgumentError, ReduceError
from gpureduce._reactive import reactive
from gpureduce.algorithms._grouping import Grouping
from gpureduce.inputs._companions import (
    MOST_GROUPS,
)
from gpureduce.inputs._selection import Selection
from gpureduce.ir._param import Capturable
from gpureduce.ops._binop import BinOp
from gpureduce.ops._weighted import weighted
from gpureduce.outputs._kept import Kept
from gpureduce.outputs._texture import Canvas, check_out
from gpureduce.reducers._companions import companion_prop
from gpureduce.reducers._grouping import GROUPINGS, check_segments, grouping_of
from gpureduce.reducers._properties import check_skip, expression, prop
from gpureduce.reducers._reading import OpenSources
from gpureduce.reducers._sourced import Sourced
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._recording import Recording


@reactive
class Reducer(Sourced):
    """The base of the public classes. Each gives `_compute`, which calls its algorithm."""

    # Which of `GROUPINGS` and "out" the class accepts. Setting another is an error.
    _OFFERS: ClassVar[tuple[str, ...]] = ()

    skip: str | None = prop(check_skip)
    where: Any = companion_prop()
    transform: Callable[..., Any] | str | None = prop(expression)
    mask: Any = companion_prop()
    weights: Any = companion_prop()
    axis: int | tuple[int, ...] | None = prop(axis_numbers)
    keepdims: bool = prop(boolean, False)
    by: Any = companion_prop()
    groups: int | None = prop(integer(0, MOST_GROUPS))
    segments: Any = prop(check_segments)
    out: wgpu.GPUTexture | str | None = prop(check_out)

    def __attrs_pre_init__(self) -> None:
        super().__attrs_pre_init__()
        self._kept = Kept()

    def __repr__(self) -> str:
        cells = self._cells
        parts = []
        if label := cells["label"].get():
            parts.append(repr(label))
        if "source" in cells:
            parts.append(_describe(cells["source"].get()))
        if "op" in cells:
            parts.append(cells["op"].get()._name)
        return f"<{type(self).__name__} {', '.join(parts)}>"

    def _on_set(self, name: str, value: object) -> None:
        is_optional = name in ("axis", "by", "segments", "out")
        if is_optional and value is not None and name not in self._OFFERS:
            offered = ", ".join(self._OFFERS) or "none"
            raise ArgumentError(
                f"{type(self).__name__} takes no {name}; of {', '.join(GROUPINGS)} and out it "
                f"takes {offered}"
            )
        super()._on_set(name, value)

    def _stand_in(self) -> Reducer:
        other = object.__new__(type(self))
        vars(other).update(vars(self), _derived={}, _kept=Kept())
        return other

    def _compute(self, input: Selection, grouping: Grouping, captures: Captures) -> Recording:
        raise NotImplementedError

    def _input(self, captures: Captures) -> Selection:
        return OpenSources(self, captures).selection()

    def _operator(self, input: Selection, captures: Captures) -> BinOp:
        op: BinOp = self._typed("op", captures)
        return weighted(op) if input.has("weight") else op

    def _record(self, captures: Captures) -> Recording:
        input = self._input(captures)
        recording = self._compute(input, self._grouping(input), captures)
        if self.out is None:
            self._kept.drop("texture")
            return recording
        canvas = Canvas.of(
            self.device, self.out, recording.layout, bool(input.channel_shape), self._kept
        )
        return attrs.evolve(recording, dispatches=[*recording.dispatches, canvas.copy()])

    def _grouping(self, input: Selection) -> Grouping:
        return grouping_of(self, input, self._OFFERS)

    @property
    def texture(self) -> wgpu.GPUTexture:
        """The texture that it fills: `out`, or its own, which is replaced only to be resized."""
        if (texture := self._settled(lambda: self._recorded and self._filled_texture())) is None:
            raise ReduceError(
                f"{self!r} fills no texture; set out to a texture, or to a format's name"
            )
        return texture

    def _filled_texture(self) -> wgpu.GPUTexture | None:
        """The texture that the latest recording fills."""
        return self.out if isinstance(self.out, wgpu.GPUTexture) else self._kept.find("texture")

    def destroy(self) -> None:
        super().destroy()
        self._kept = Kept()


def _describe(source: Any) -> str:
    if isinstance(source, wgpu.GPUTexture):
        size = source.size if source.size[2] > 1 else source.size[:2]
        return f"{source.format} {'×'.join(map(str, size))}"
    if isinstance(source, wgpu.GPUBuffer):
        return f"a buffer of {source.size:,} bytes"
    if isinstance(source, Capturable):
        array = source._captured()
        work = array._work
        return f"the output of a {type(work).__name__}" if work else f"{array.dtype} {array.shape}"
    if isinstance(source, np.ndarray):
        return f"{source.dtype} {source.shape} on the host"
    if callable(source):
        return "a function"
    return f"a {type(source).__name__.replace('tuple', 'list').replace('Zipped', 'zip')}"
