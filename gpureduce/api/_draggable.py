"""Works whose `region` can change without a new recording. See algorithms/_cropping.py."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import wgpu

from gpureduce._reactive import Cell, derived
from gpureduce._typing import R
from gpureduce.algorithms._cropping import PaddedRegion, cropped, padded
from gpureduce.api._declaring import GROUPINGS, with_properties
from gpureduce.api._properties import ReadsTextures
from gpureduce.api._work import Work
from gpureduce.inputs._texture_parts import Region, clipped, mip_size
from gpureduce.ops._expressions import UserExpression
from gpureduce.runtime._captures import Captures

# The properties whose meaning depends on the shape of the region.
_SHAPED = *GROUPINGS, "mask", "weights"


@with_properties
class Draggable(ReadsTextures, Work[R]):
    """For a class whose algorithm reads an ungrouped image in tiles, in any order."""

    def __attrs_pre_init__(self) -> None:
        super().__attrs_pre_init__()
        self._cells["region"] = Cell(None, "region", changes_often=True)
        # The recording depends on this in place of `region`, so most drags leave it unchecked. It
        # holds the size that the last recording found, and the region as padded for that size.
        self._padding: Cell[Any] = Cell(None, "region")
        self._recorded_size: tuple[int, int] | None = None

    def _on_set(self, name: str, value: Any) -> None:
        if name == "region":
            self._padding.set((self._recorded_size, padded(value, self._recorded_size)))
        else:
            super()._on_set(name, value)

    @derived
    def _croppable_size(self) -> tuple[int, int] | None:
        """The size of the source, if it is one texture and nothing else depends on its shape."""
        source = self._resolved(self.source).source
        is_plain = (
            isinstance(source, wgpu.GPUTexture)
            and source.sample_count == 1
            and all(self._option(name) is None for name in _SHAPED)
            and isinstance(self._meaning("where"), UserExpression | None)
            and ("op" not in self._cells or self._meaning("op").commutative)
        )
        return mip_size(source, self.mip_level)[:2] if is_plain else None

    @derived
    def _recorded_region(self) -> Region | None:
        self._padding.get()
        region = self._cells["region"].peek()
        self._recorded_size = self._croppable_size if region else None
        return padded(region, self._recorded_size)

    def _typed(self, name: str, captures: Captures) -> Any:
        return self._recorded_region if name == "region" else super()._typed(name, captures)

    def _is_set(self, name: str) -> bool:
        # Reading `region` itself would make the recording depend on it.
        return name == "region" or super()._is_set(name)

    def _late_uniforms(self, resources: Mapping[str, Any]) -> Mapping[str, Any]:
        region = self._meaning("region")
        if region and type(self._recorded_region) is PaddedRegion and self._recorded_size:
            return cropped(resources, clipped(region, *self._recorded_size))
        return {}
