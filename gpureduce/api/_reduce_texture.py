"""The reducers of textures."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from gpureduce._checks import integer, integers
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._reactive import Unset
from gpureduce._typing import R
from gpureduce.algorithms._fold import Request
from gpureduce.algorithms.reduce._tiles import launch_for_tiles, reduce_tiles
from gpureduce.api._declaring import prop, with_properties
from gpureduce.api._draggable import Draggable
from gpureduce.api._properties import MAX_BLOCK, GroupedInWindows, ReadsTextures
from gpureduce.api._reducer import Reducer
from gpureduce.api._sourced import check_source
from gpureduce.api._types import TextureSource
from gpureduce.groups._kinds import Groups
from gpureduce.groups._lowering import as_image, check_tile_size
from gpureduce.inputs._kinds import TEXTURES, kind_of
from gpureduce.inputs._selection import SelectedInput
from gpureduce.inputs._sources import members_of
from gpureduce.policy._table import Extent
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._recording import Recording, Result


def _block_size(value: Any, name: str) -> Extent:
    size: Extent = integers("x, y", 1)(value, name)
    if (elements := math.prod(size)) > MAX_BLOCK:
        raise ArgumentError(
            f"{name} gives each thread {elements:,} elements, but the limit is {MAX_BLOCK:,}; "
            "choose a smaller block, or None"
        )
    return size


@with_properties
class _TextureLaunch:
    """Overrides the launch shape that the policy chooses for a texture."""

    block_size: Sequence[int] | None = prop(_block_size, default=None)
    force_workgroup_size: Sequence[int] | None = prop(integers("x, y", 1), default=None)


@with_properties
class ReduceTexture(_TextureLaunch, GroupedInWindows, Draggable[R], Reducer[R]):
    """Reduces a texture, or a list of them, with an operator.

    It gives the operator's result. With a grouping or several channels, each number in that result
    is an array, with the axes of the groups and then the channels.

    `Work` has the methods, and the full rules of the arguments that classes share.

    Args:
        source: A texture, a list of textures, or a zip that starts with one of these.
        op: The operator: one of `ops`, or a `BinOp` of your own.
        skip: Leaves out `"nan"` or `"nonfinite"` elements, or those equal to a number.
        where: Selects the elements for which a function, or an array of bools, is true.
        transform: A function that gives the value to use in place of each element.
        mask: A second source, which selects the elements where it is not zero.
        weights: A second source, with a weight for each element.
        axis: The axes to reduce, as in NumPy.
        keepdims: Keeps the reduced axes, with the length 1.
        by: Groups the elements by labels, a function, `gr.bins`, `gr.among` or a tuple of these.
        groups: The number of groups of `by`, or their shape.
        segments: Cuts an axis into groups: at these offsets, or into this many equal runs.
        tile_size: Groups an image into tiles of `(x, y)` or `(x, y, z)` elements.
        regions: A group for each `(x, y, width, height)` or `(start, length)`. They may overlap.
        window: A result for each element, from a window of this size around it.
        trailing: Makes each window end at its element.
        out: A texture, a format's name or an `Array` that also gets the result.
        source_component: What to read of a texel, such as `"g"`, `"rgb"` or `"luminance"`.
        region: The `(x, y, width, height)` to read of a texture.
        mip_level: The mip level to read of a texture.
        layer: The layer to read of a texture, or a slice of layers.
        aspect: `"depth"` or `"stencil"`, for a texture that has both.
        raw: Reads a normalised texture as the integers that it stores.
        block_size: The `(x, y)` texels that each thread reads, to override the launch shape.
        force_workgroup_size: The `(x, y)` threads in a workgroup, likewise.
        buffer_block_length: How many of the tiles' results each thread merges, likewise.
        device: The device to run on. The default is the source's, or else `gr.default_device()`.
        pipeline_cache: Where to keep compiled pipelines. The default is the device's shared cache.
        label: A name for error messages and GPU debuggers.

    Examples:
        >>> device = gr.default_device()
        >>> usage = "TEXTURE_BINDING|COPY_DST"
        >>> texture = device.create_texture(size=(2, 2, 1), format="r32float", usage=usage)
        >>> pixels = np.float32([[3, 1], [4, 2]])
        >>> layout = {"bytes_per_row": 8}
        >>> device.queue.write_texture({"texture": texture}, pixels, layout, texture.size)
        >>> low, high = gr.ReduceTexture(texture, ops.minmax).reduce_sync()
        >>> print(low, high)
        1.0 4.0
    """

    _TAKES = (TEXTURES,)

    source: TextureSource = prop(check_source, kw_only=False, takes_work=True)
    buffer_block_length: int | None = prop(integer(1, MAX_BLOCK), default=None)

    @property
    def _request(self) -> Request:
        workgroup, block = self._meaning("force_workgroup_size"), self._meaning("block_size")
        return Request(workgroup, block, merge_block=self.buffer_block_length)


_AS_LAUNCHED = Unset(None, lambda work, name: work._launched_tile_size())


def _tile_size(value: Any, name: str) -> Any:
    return _AS_LAUNCHED if value is None else check_tile_size(value, name)


@with_properties
class ReduceTextureToBuffer(_TextureLaunch, ReadsTextures, Reducer[R]):
    """Reduces each tile of an image with an operator.

    Each number in the operator's result is an array of `(rows, columns)` of tiles. Its layers come
    before those axes if there are several, and its channels after them. An index counts through all
    that is read, and not only through its tile.

    `Work` has the methods, and the full rules of the arguments that classes share.

    Args:
        source: One texture, or an array of two or three axes, or a zip that starts with one.
        op: The operator: one of `ops`, or a `BinOp` of your own.
        tile_size: `(x, y)` or `(x, y, z)` elements. Until you set it, it is the block size times
            the workgroup size, which differs between adapters.
        skip: Leaves out `"nan"` or `"nonfinite"` elements, or those equal to a number.
        where: Selects the elements for which a function, or an array of bools, is true.
        transform: A function that gives the value to use in place of each element.
        mask: A second source, which selects the elements where it is not zero.
        weights: A second source, with a weight for each element.
        out: A texture, a format's name or an `Array` that also gets the result.
        source_component: What to read of a texel, such as `"g"`, `"rgb"` or `"luminance"`.
        region: The `(x, y, width, height)` to read of a texture.
        mip_level: The mip level to read of a texture.
        layer: The layer to read of a texture, or a slice of layers.
        aspect: `"depth"` or `"stencil"`, for a texture that has both.
        raw: Reads a normalised texture as the integers that it stores.
        block_size: The `(x, y)` texels that each thread reads, to override the launch shape.
        force_workgroup_size: The `(x, y)` threads in a workgroup, likewise.
        device: The device to run on. The default is the source's, or else `gr.default_device()`.
        pipeline_cache: Where to keep compiled pipelines. The default is the device's shared cache.
        label: A name for error messages and GPU debuggers.

    Examples:
        >>> image = np.float32([[3, 1, 4, 1], [5, 9, 2, 6]])
        >>> print(gr.ReduceTextureToBuffer(image, ops.max, tile_size=(2, 2)).reduce_sync())
        [[9. 6.]]
    """

    tile_size: Sequence[int] | None = prop(_tile_size, default=_AS_LAUNCHED)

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
        return Request(self._meaning("force_workgroup_size"), self._meaning("block_size"))

    def _launched_tile_size(self) -> Extent:
        captures = Captures()
        input = as_image(self._settled(lambda: self._input(captures)), "tile_size")
        launch = launch_for_tiles(
            self.device, input, self._operator(input, captures), self._request
        )
        return launch.tiling.tile[0] // input.samples, launch.tiling.tile[1]

    def _compute(
        self, recording: Recording, input: SelectedInput, groups: Groups, captures: Captures
    ) -> Result:
        if self._is_set("tile_size"):
            return super()._compute(recording, input, groups, captures)
        op = self._operator(input, captures)
        return reduce_tiles(recording, as_image(input, "tile_size"), op, self._request)
