"""The reducers of textures."""

from __future__ import annotations

import math
from typing import Any

import wgpu

from gpureduce._checks import integer, integers
from gpureduce._errors import ArgumentTypeError
from gpureduce._reactive import derived, reactive
from gpureduce.gpu._dispatch import Step
from gpureduce.reducers._launch import MAX_BLOCK, Request, check_block
from gpureduce.reducers._properties import prop
from gpureduce.reducers._reducer import Reducer, TileReducer
from gpureduce.reducers._results import Layout, ResultLayout, byte_size
from gpureduce.reducers._stages import check_bindable
from gpureduce.reducers._texture_parts import check_textures
from gpureduce.reducers._texture_source import ReadsTextures, TextureReader
from gpureduce.reducers._tiling import Size, ceil_div


def _block_size(value: Any, name: str) -> Size:
    size: Size = integers("x, y", 1)(value, name)
    check_block(math.prod(size), name)
    return size


@reactive
class _TextureTiles(TileReducer, ReadsTextures):
    block_size: Size | None = prop(_block_size)
    force_workgroup_size: Size | None = prop(integers("x, y", 1))

    def _check_source(self, source: Any) -> None:
        check_textures(source)

    @derived
    def _reader(self) -> TextureReader:
        return self._texture_reader(self._source)


@reactive
class ReduceTexture(Reducer, _TextureTiles):
    """Reduces a texture, or a list of them, to one value.

    It is the tile stage of `ReduceTextureToBuffer` followed by the merge stage of `ReduceBuffer`,
    which is left out when one tile covers the texture. On a discrete GPU both share one dispatch.
    """

    buffer_block_length: int | None = prop(integer(1, MAX_BLOCK))

    @derived
    def _request(self) -> Request:
        merge_block = self.buffer_block_length
        return Request(self.force_workgroup_size, self.block_size, merge_block=merge_block)


@reactive
class ReduceTextureToBuffer(_TextureTiles):
    """Reduces each tile of a texture to one value.

    The result's shape is (rows, columns), after the layers if several are read, and before the
    channels if several are.
    """

    def _check_source(self, source: Any) -> None:
        check_textures(source)
        if not isinstance(source, wgpu.GPUTexture):
            raise ArgumentTypeError(
                "ReduceTextureToBuffer takes one texture, not a list; make one for each"
            )

    @derived
    def _request(self) -> Request:
        samples = self._source.sample_count
        return Request(self.force_workgroup_size, self.block_size, samples_per_texel=samples)

    @property
    def tile_size(self) -> Size:
        """The (x, y) texels that each value covers: the block size times the workgroup size."""
        with self._lock:
            self._begin_use()
            width, height = self._launch.tiling.tile
            return width // self._source.sample_count, height

    @derived
    def _layout(self) -> Layout:
        part, tile = self._reader.parts[0], self._launch.tiling.tile
        layers = (part.layers,) if part.layers > 1 else ()
        grid = ceil_div(part.size[1], tile[1]), ceil_div(part.size[0], tile[0])
        layout = ResultLayout(self._instance.result, (*layers, *grid, *self._reading.shape))
        check_bindable(self.device, byte_size(layout), "the result")
        return layout

    @derived
    def _steps(self) -> tuple[Step, ...]:
        stage, tiling = self._tile_stage, self._launch.tiling
        if not self._reader.count:
            return ()
        return tuple(stage.steps(self._reader.windows(tiling), tiling, results=self._result_buffer))
