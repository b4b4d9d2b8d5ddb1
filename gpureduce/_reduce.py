"""`reduce`: one call, for any kind of source."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import Any, Unpack

import attrs

from gpureduce._advice import advising, for_source, unknown_keyword
from gpureduce._errors import ArgumentTypeError
from gpureduce._typing import R
from gpureduce.api._idle import reduce_once
from gpureduce.api._reduce_buffer import ReduceBuffer
from gpureduce.api._reduce_host import ReduceHost
from gpureduce.api._reduce_texture import ReduceTexture
from gpureduce.api._types import ReduceKeywords, Source
from gpureduce.inputs._described import call_source
from gpureduce.inputs._host import host_array
from gpureduce.inputs._kinds import HOST_ARRAYS, kind_of
from gpureduce.inputs._sources import Zipped, members_of
from gpureduce.ir._param import Capturable
from gpureduce.ops._binop import BinOp


def _keywords_of(function: Any) -> dict[str, inspect.Parameter]:
    parameters = inspect.signature(function).parameters
    return {name: each for name, each in parameters.items() if each.kind is each.KEYWORD_ONLY}


# For each kind of source: its reducer, that reducer's keywords, and a noun for error messages.
_REDUCERS: dict[str, tuple[Any, dict[str, inspect.Parameter], str]] = {
    "textures": (ReduceTexture, _keywords_of(ReduceTexture), "a texture"),
    "buffers": (ReduceBuffer, _keywords_of(ReduceBuffer), "a buffer"),
    "arrays": (ReduceHost, _keywords_of(ReduceHost), "an array"),
}


@advising
def reduce(
    source: Source,
    op: BinOp[R],
    axis: int | Sequence[int] | None = None,
    **properties: Unpack[ReduceKeywords],
) -> R:
    """Reduces any source with an operator now, waits, and returns the result.

    It makes the reducer that fits the source, and keeps the last few so that another call is cheap.
    A host array is uploaded in chunks, so it may be larger than the GPU's memory.

    A texture takes the keywords of `ReduceTexture`. A buffer, an `Array` or a work takes those of
    `ReduceBuffer`, and a host array takes those that both have. `Work` has their full rules.

    Args:
        source: A texture or a list of them, a buffer, an `Array`, a work, a host array or a zip.
        op: The operator: one of `ops`, or a `BinOp` of your own.
        axis: The axes to reduce, as in NumPy.
        skip: Leaves out `"nan"` or `"nonfinite"` elements, or those equal to a number.
        where: Selects the elements for which a function, or an array of bools, is true.
        transform: A function that gives the value to use in place of each element.
        mask: A second source, which selects the elements where it is not zero.
        weights: A second source, with a weight for each element.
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
        shape: Reads a buffer as a row-major array of this shape. One length may be −1.
        dtype: The type of the numbers in a buffer.
        source_offset: How many numbers to pass over at the start of a buffer.
        count: How many numbers to read of a buffer. An `Array` or a work may hold the count.
        components: How many interleaved numbers of a buffer make one element.
        block_size: The `(x, y)` texels that each thread reads, to override the launch shape.
        force_workgroup_size: The `(x, y)` threads in a workgroup, for a texture.
        buffer_block_length: How many of a texture's partial results each thread merges.
        block_length: How many elements of a buffer each thread reads.
        force_workgroup_length: How many threads a workgroup has, for a buffer.
        force_max_workgroups: The most workgroups in one dispatch, for a buffer.
        device: The device to run on. The default is the source's, or else `gr.default_device()`.
        pipeline_cache: Where to keep compiled pipelines. The default is the device's shared cache.
        label: A name for error messages and GPU debuggers.

    Returns:
        The operator's result as NumPy values. With a grouping or several channels, each number in
        it is an array, with the axes of the groups and then the channels.

    Examples:
        >>> values = np.float32([[3, 1], [4, np.nan]])
        >>> print(gr.reduce(values, ops.sum, skip="nan"))
        8.0
        >>> print(gr.reduce(values, ops.max, axis=1))
        [ 3. nan]
    """
    # A source function is called only here. The reducer gets a function that repeats the answer.
    source = call_source(source) if callable(source) else source
    given = source() if callable(source) else source
    first = members_of(given)[0]
    if callable(first):
        first, source = _with_first_called(given)
    kind = kind_of(first._captured() if isinstance(first, Capturable) else first)
    if kind is None:
        raise ArgumentTypeError(
            "source must be a wgpu.GPUTexture, a wgpu.GPUBuffer or an array, "
            f"not {type(first).__name__}{for_source(first)}"
        )
    reducer, known, noun = _REDUCERS[kind.name]
    keywords: dict[str, Any] = {**properties} if axis is None else {**properties, "axis": axis}
    if unknown := [name for name in keywords if name not in known]:
        raise unknown_keyword(f"reducing {noun}", unknown[0], known)
    if kind is HOST_ARRAYS and first is given:
        source = host_array(given)
    result: R = reduce_once(reducer, source, op, keywords)
    return result


def _spelled_out(signature: inspect.Signature) -> inspect.Signature:
    """Lists the reducers' keywords in the place of `**properties`, so that `help` shows them."""
    *own, _ = signature.parameters.values()
    keywords = _keywords_of(ReduceTexture) | _keywords_of(ReduceBuffer)
    del keywords["axis"]
    return signature.replace(parameters=[*own, *keywords.values()])


reduce.__signature__ = _spelled_out(inspect.signature(reduce))  # type: ignore[attr-defined]


def _with_first_called(source: Any) -> tuple[Any, Any]:
    """Calls the function that leads a zip. Gives its source, and a zip that has the answer."""
    if not isinstance(source, Zipped):
        return source, source
    function = members_of(source)[0]
    called = call_source(function)
    members = tuple(called if each is function else each for each in source.members)
    return called(), attrs.evolve(source, members=members)
