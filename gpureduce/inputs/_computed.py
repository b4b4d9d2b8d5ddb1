"""Inputs whose elements are computed from where they are, and not stored."""

from __future__ import annotations

import functools
from typing import Any

import attrs
import wgpu

from gpureduce._boxes import INDEX_RANGE, Shape, box_start
from gpureduce.gpu._code import Code, flags, mounted
from gpureduce.inputs._input import Form, Input, Placement, Window
from gpureduce.ops._elements import DTYPES
from gpureduce.runtime._length import Length


@functools.cache
def _form(code: Code) -> Form:
    return Form(code, DTYPES["u32"], "buffer")


def _position_form(*conditions: str) -> Form:
    return _form(mounted("source", "inputs/position.wesl", flags(*conditions)))


_POSITION, _DIVIDED, _SEARCHED = (_position_form(*c) for c in ((), ["DIVIDED"], ["SEARCHED"]))


@attrs.frozen(eq=False)
class _Computed(Input):
    @property
    def is_packed(self) -> bool:
        return True


@attrs.frozen(eq=False)
class Position(_Computed):
    """Each element is `origin` plus its coordinates times `steps`."""

    steps: Shape
    origin: int = 0
    # What inputs/position.wesl needs to turn a position into the number of an interval.
    intervals: dict[str, Any] = attrs.Factory(dict)

    @classmethod
    def of(cls, shape: Shape, steps: Shape, origin: int = 0) -> Position:
        return cls(_POSITION, shape, (*steps, 0), origin)

    @classmethod
    def along(cls, shape: Shape, axis: int) -> Position:
        return cls.of(shape, tuple(int(k == axis) for k in range(len(shape))))

    def divided(self, size: int, factor: int) -> Position:
        """`position // size * factor`."""
        job = {"size": min(size, INDEX_RANGE - 1), "factor": factor}
        return attrs.evolve(self, form=_DIVIDED, intervals={"intervals": job})

    def searched(self, offsets: Any, count: int, factor: int) -> Position:
        """`factor` times the number of its interval among rising offsets, or all ones for none."""
        job = {"intervals": {"size": count, "factor": factor}, "offsets": offsets}
        return attrs.evolve(self, form=_SEARCHED, intervals=job)

    def place(self, window: Window) -> Placement:
        walked = window.strided([step % INDEX_RANGE for step in self.steps])
        origin = (self.origin + box_start(window.box, self.steps)) % INDEX_RANGE
        resources = {"strides": walked.uniform(origin), **self.intervals}
        return Placement(resources, len(walked.x) > 1, side_by_side=walked.side_by_side)


@attrs.frozen(eq=False)
class Uniform(_Computed):
    """Each element is one number, which may be known only on the GPU."""

    resources: dict[str, Any]

    @classmethod
    def of(cls, device: wgpu.GPUDevice, shape: Shape, length: Length) -> Uniform:
        return cls(_form(length.code("source")), shape, length.resources(device, ""))

    def place(self, window: Window) -> Placement:
        return Placement(self.resources)
