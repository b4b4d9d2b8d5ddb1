"""Inputs whose elements are computed from where they are, and not stored."""

from __future__ import annotations

from typing import Any

import attrs
import wgpu

from gpureduce._boxes import INDEX_RANGE, Shape, box_start, ceil_div
from gpureduce.gpu._code import ShaderParts, flags, mounted
from gpureduce.inputs._input import Chunk, Input, Placement, Signature, channel_code
from gpureduce.ops._elements import DTYPES
from gpureduce.runtime._length import Length


def _signature(code: ShaderParts, channels: int = 1) -> Signature:
    return Signature(code, DTYPES["u32"], "buffer", channels)


def _position_signature(*conditions: str) -> Signature:
    return _signature(mounted("source", "inputs/position.wesl", flags(*conditions)))


_POSITION, _DIVIDED, _SEARCHED = (_position_signature(*c) for c in ((), ["DIVIDED"], ["SEARCHED"]))


@attrs.frozen(eq=False)
class _Computed(Input):
    @property
    def is_packed(self) -> bool:
        return True


@attrs.frozen(eq=False)
class PositionInput(_Computed):
    """Each element is `origin` plus its coordinates times `steps`."""

    steps: Shape
    origin: int = 0
    # What inputs/position.wesl needs to turn a position into the number of an interval.
    intervals: dict[str, Any] = attrs.Factory(dict)

    @classmethod
    def of(cls, shape: Shape, steps: Shape, origin: int = 0) -> PositionInput:
        return cls(_POSITION, shape, (*steps, 0), origin)

    @classmethod
    def along(cls, shape: Shape, axis: int) -> PositionInput:
        return cls.of(shape, tuple(int(k == axis) for k in range(len(shape))))

    def divided(self, size: int, factor: int) -> PositionInput:
        """Each element becomes `position // size * factor`."""
        length = max(self.shape)
        size = max(min(size, length, INDEX_RANGE - 1), 1)
        shift = (length * size).bit_length()
        inverse = ceil_div(1 << shift, size) if length < 1 << 15 else 0
        job = {"size": size, "factor": factor, "inverse": inverse, "shift": shift}
        return attrs.evolve(self, signature=_DIVIDED, intervals={"intervals": job})

    def searched(self, offsets: Any, count: int, factor: int) -> PositionInput:
        """Each element becomes `factor` times its interval among `offsets`, or ~0u outside."""
        job = {
            "intervals": {"size": count, "factor": factor, "inverse": 0, "shift": 0},
            "offsets": offsets,
        }
        return attrs.evolve(self, signature=_SEARCHED, intervals=job)

    def place(self, chunk: Chunk) -> Placement:
        walked = chunk.strided([step % INDEX_RANGE for step in self.steps])
        origin = (self.origin + box_start(chunk.box, self.steps)) % INDEX_RANGE
        resources = {"strides": walked.uniform(origin), **self.intervals}
        return Placement(resources, len(walked.x) > 1, side_by_side=walked.side_by_side)


@attrs.frozen(eq=False)
class ConstantInput(_Computed):
    """Every element is the same number, which may be known only on the GPU."""

    resources: dict[str, Any]
    # The number, unless it comes from other code.
    length: Length | None = None

    @classmethod
    def of(cls, device: wgpu.GPUDevice, shape: Shape, length: Length) -> ConstantInput:
        return cls(_signature(length.code("source")), shape, length.resources(device, ""), length)

    @classmethod
    def linking(cls, code: ShaderParts, shape: Shape, resources: dict[str, Any]) -> ConstantInput:
        """For any shader package `source` whose elements do not depend on their coordinates."""
        return cls(_signature(code), shape, resources)

    @classmethod
    def channel_numbers(cls, shape: Shape, channels: int) -> ConstantInput:
        code = mounted("source", "inputs/channels.wesl", channel_code(channels, "INPUT_CHANNELS"))
        return cls(_signature(code, channels), shape, {})

    def place(self, chunk: Chunk) -> Placement:
        return Placement(self.resources)
