"""The reducers of textures."""

from __future__ import annotations

import math
from typing import Any

import attrs
import wgpu

from gpureduce._checks import integer, integers
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._reactive import reactive
from gpureduce.algorithms._fold import Request
from gpureduce.algorithms.reduce._reduce import reduce_all
from gpureduce.algorithms.reduce._tiles import launch_for_tiles, reduce_tiles
from gpureduce.inputs._kinds import TEXTURES
from gpureduce.ops._binop import BinOp
from gpureduce.policy._table import Size
from gpureduce.reducers._properties import MAX_BLOCK, TextureProperties, check_operator, prop
from gpureduce.reducers._reducer import Reducer
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._recording import Recording


def _block_size(value: Any, name: str) -> Size:
    size: Size = integers("x, y", 1)(value, name)
    if (elements := math.prod(size)) > MAX_BLOCK:
        raise ArgumentError(
            f"{name} gives each thread {elements:,} elements, but the limit is {MAX_BLOCK:,}; "
            "choose a smaller block, or None"
        )
    return size


@reactive
class ReduceTexture(TextureProperties, Reducer):
    """Reduces a texture, or a list of them, to one value."""

    _TAKES = (TEXTURES,)

    op: BinOp = attrs.field(converter=check_operator, kw_only=False)
    block_size: Size | None = prop(_block_size)
    force_workgroup_size: Size | None = prop(integers("x, y", 1))
    buffer_block_length: int | None = prop(integer(1, MAX_BLOCK))

    @property
    def _request(self) -> Request:
        merge_block = self.buffer_block_length
        return Request(self.force_workgroup_size, self.block_size, merge_block=merge_block)

    def _record(self, captures: Captures) -> Recording:
        input, op = self._input(captures), self._typed("op", captures)
        return reduce_all(self.device, input, op, self._request)


@reactive
class ReduceTextureToBuffer(TextureProperties, Reducer):
    """Reduces each tile of a texture to one value.

    The result's shape is (rows, columns), after the layers if several are read, and before the
    channels if several are.
    """

    _TAKES = (TEXTURES,)

    op: BinOp = attrs.field(converter=check_operator, kw_only=False)
    block_size: Size | None = prop(_block_size)
    force_workgroup_size: Size | None = prop(integers("x, y", 1))

    def _accept(self, given: Any) -> Any:
        if not isinstance(source := super()._accept(given), wgpu.GPUTexture):
            raise ArgumentTypeError(
                "ReduceTextureToBuffer takes one texture, not a list; make one for each"
            )
        return source

    @property
    def _request(self) -> Request:
        return Request(self.force_workgroup_size, self.block_size)

    def _arguments(self, captures: Captures) -> tuple[Any, ...]:
        input, op = self._input(captures), self._typed("op", captures)
        return self.device, input, op, self._request, self._described.source.sample_count

    @property
    def tile_size(self) -> Size:
        """The (x, y) texels that each value covers: the block size times the workgroup size."""
        arguments = self._settled(lambda: self._arguments(Captures()))
        width, height = launch_for_tiles(*arguments).tiling.tile
        return width // arguments[-1], height

    def _record(self, captures: Captures) -> Recording:
        return reduce_tiles(*self._arguments(captures))
