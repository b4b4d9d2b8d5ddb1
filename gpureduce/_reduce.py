"""`reduce`: one call, for any kind of source."""

from __future__ import annotations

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

_REDUCERS: dict[str, tuple[Any, str]] = {
    "textures": (ReduceTexture, "a texture"),
    "buffers": (ReduceBuffer, "a buffer"),
    "arrays": (ReduceHost, "an array"),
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

    Args:
        source: A texture or a list of them, a buffer, an `Array`, a work, a host array or a zip.
        op: The operator: one of `ops`, or a `BinOp` of your own.
        axis: The axes to reduce, as in NumPy.
        **properties: Any keyword of `ReduceTexture` for a texture, or of `ReduceBuffer` for a
            buffer, an `Array` or a work. A host array takes the keywords that those two share.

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
    # A function is called once, and passed on with what it tells about its data.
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
    reducer, noun = _REDUCERS[kind.name]
    keywords: dict[str, Any] = {**properties} if axis is None else {**properties, "axis": axis}
    known = [field.alias for field in attrs.fields(reducer) if field.kw_only]
    if unknown := [name for name in keywords if name not in known]:
        raise unknown_keyword(f"reducing {noun}", unknown[0], known)
    if kind is HOST_ARRAYS and first is given:
        source = host_array(given)
    result: R = reduce_once(reducer, source, op, keywords)
    return result


def _with_first_called(source: Any) -> tuple[Any, Any]:
    """What the function that leads a zip gives, and a zip that need not call it again."""
    if not isinstance(source, Zipped):
        return source, source
    function = members_of(source)[0]
    called = call_source(function)
    members = tuple(called if each is function else each for each in source.members)
    return called(), attrs.evolve(source, members=members)
