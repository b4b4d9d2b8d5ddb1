"""The reducers of textures."""

from __future__ import annotations

import math
from collections.abc import Sized
from typing import Any

import attrs

from gpureduce._checks import integer, integers
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._reactive import Unset, reactive
from gpureduce.algorithms._fold import Request
from gpureduce.algorithms._grouping import Grouping, InBoxes
from gpureduce.algorithms.reduce._reduce import reduce
from gpureduce.algorithms.reduce._tiles import launch_for_tiles, reduce_tiles
from gpureduce.inputs._kinds import TEXTURES
from gpureduce.inputs._selection import Selection
from gpureduce.inputs._sources import members_of
from gpureduce.ops._binop import BinOp
from gpureduce.policy._table import Size
from gpureduce.reducers._draggable import Draggable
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


_AS_LAUNCHED = Unset(None, lambda work, name: work._launched_tile_size())


def _tile_size(value: Any, name: str) -> Any:
    if value is None or value is _AS_LAUNCHED:
        return _AS_LAUNCHED
    has_depth = isinstance(value, Sized) and len(value) == 3
    return integers("x, y, z" if has_depth else "x, y", 1)(value, name)


@reactive
class ReduceTexture(Draggable):
    """Reduces a texture, or a list of them, to one value, or to one for each line or label."""

    _TAKES = (TEXTURES,)
    _OFFERS = ("axis", "by", "out")

    op: BinOp = attrs.field(converter=check_operator, kw_only=False)
    block_size: Size | None = prop(_block_size)
    force_workgroup_size: Size | None = prop(integers("x, y", 1))
    buffer_block_length: int | None = prop(integer(1, MAX_BLOCK))

    @property
    def _request(self) -> Request:
        merge_block = self.buffer_block_length
        return Request(self.force_workgroup_size, self.block_size, merge_block=merge_block)

    def _compute(self, input: Selection, grouping: Grouping, captures: Captures) -> Recording:
        return reduce(self.device, input, self._operator(input, captures), grouping, self._request)


@reactive
class ReduceTextureToBuffer(TextureProperties, Reducer):
    """Reduces each tile of a texture to one value.

    The result's shape is (rows, columns), after the layers if several are read, and before the
    channels if several are. `tile_size` is (x, y) or (x, y, z) texels. Until it is set, it is the
    block size times the workgroup size.
    """

    _TAKES = (TEXTURES,)
    _OFFERS = ("tile_size", "out")

    op: BinOp = attrs.field(converter=check_operator, kw_only=False)
    block_size: Size | None = prop(_block_size)
    force_workgroup_size: Size | None = prop(integers("x, y", 1))
    tile_size: tuple[int, ...] = prop(_tile_size, _AS_LAUNCHED)

    def _accept(self, given: Any, name: str = "source", leads: bool = True) -> Any:
        source = super()._accept(given, name, leads)
        if leads and isinstance(members_of(source)[0], tuple):
            raise ArgumentTypeError(
                "ReduceTextureToBuffer takes one texture, not a list; make one for each"
            )
        return source

    @property
    def _request(self) -> Request:
        return Request(self.force_workgroup_size, self.block_size)

    def _launched_tile_size(self) -> Size:
        captures = Captures()
        input = self._settled(lambda: self._input(captures))
        launch = launch_for_tiles(
            self.device, input, self._operator(input, captures), self._request
        )
        return launch.tiling.tile[0] // input.samples, launch.tiling.tile[1]

    def _compute(self, input: Selection, grouping: Grouping, captures: Captures) -> Recording:
        op = self._operator(input, captures)
        if not self._is_set("tile_size"):
            return reduce_tiles(self.device, input, op, self._request)
        size = (1, *self.tile_size[::-1])[-len(input.shape) :]
        recording = reduce(self.device, input, op, InBoxes(size), self._request)
        shape = recording.layout.shape
        if input.shape[:-2] == (1,):
            # One layer has no axis of its own.
            shape = shape[1:]
        return attrs.evolve(recording, layout=recording.layout.shaped(shape))
