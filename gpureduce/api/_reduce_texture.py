"""The reducers of textures."""

from __future__ import annotations

import math
from typing import Any

import attrs

from gpureduce._checks import integer, integers
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._reactive import Unset, reactive
from gpureduce.algorithms._fold import Request
from gpureduce.algorithms.reduce._reduce import reduce
from gpureduce.algorithms.reduce._tiles import launch_for_tiles, reduce_tiles
from gpureduce.api._draggable import Draggable
from gpureduce.api._properties import MAX_BLOCK, TextureProperties, prop
from gpureduce.api._work import Work
from gpureduce.groups._kinds import Groups
from gpureduce.groups._lowering import as_image, check_tile_size
from gpureduce.inputs._kinds import TEXTURES, kind_of
from gpureduce.inputs._selection import SelectedInput
from gpureduce.inputs._sources import members_of
from gpureduce.ops._binop import BinOp, check_operator
from gpureduce.policy._table import Size
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._recording import Recording, Result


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
    return check_tile_size(value, name)


@reactive
class ReduceTexture(Draggable):
    """Reduces a texture, or a list of them, to one value, or to one for each line or label."""

    _TAKES = (TEXTURES,)

    op: BinOp = attrs.field(converter=check_operator, kw_only=False)
    block_size: Size | None = prop(_block_size)
    force_workgroup_size: Size | None = prop(integers("x, y", 1))
    buffer_block_length: int | None = prop(integer(1, MAX_BLOCK))

    @property
    def _request(self) -> Request:
        merge_block = self.buffer_block_length
        return Request(self.force_workgroup_size, self.block_size, merge_block=merge_block)

    def _compute(
        self, recording: Recording, input: SelectedInput, groups: Groups, captures: Captures
    ) -> Result:
        return reduce(recording, input, self._operator(input, captures), groups, self._request)


@reactive
class ReduceTextureToBuffer(TextureProperties, Work):
    """Reduces each tile of a texture to one value.

    The result's shape is (rows, columns), after the layers if several are read, and before the
    channels if several are. `tile_size` is (x, y) or (x, y, z) texels. Until it is set, it is the
    block size times the workgroup size.
    """

    _OFFERS = ("tile_size", "out")

    op: BinOp = attrs.field(converter=check_operator, kw_only=False)
    block_size: Size | None = prop(_block_size)
    force_workgroup_size: Size | None = prop(integers("x, y", 1))
    tile_size: tuple[int, ...] = prop(_tile_size, _AS_LAUNCHED)

    def _accept(self, given: Any, name: str = "source", leads: bool = True) -> Any:
        source = super()._accept(given, name, leads)
        if (
            leads
            and isinstance(first := members_of(source)[0], tuple)
            and kind_of(first) is TEXTURES
        ):
            raise ArgumentTypeError(
                "ReduceTextureToBuffer takes one texture, not a list; make one for each"
            )
        return source

    @property
    def _request(self) -> Request:
        return Request(self.force_workgroup_size, self.block_size)

    def _launched_tile_size(self) -> Size:
        captures = Captures()
        input = as_image(self._settled(lambda: self._input(captures)), "tile_size")
        launch = launch_for_tiles(
            self.device, input, self._operator(input, captures), self._request
        )
        return launch.tiling.tile[0] // input.samples, launch.tiling.tile[1]

    def _compute(
        self, recording: Recording, input: SelectedInput, groups: Groups, captures: Captures
    ) -> Result:
        op = self._operator(input, captures)
        if self._is_set("tile_size"):
            return reduce(recording, input, op, groups, self._request)
        return reduce_tiles(recording, as_image(input, "tile_size"), op, self._request)
