"""`reduce`: one call, for any kind of source."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import attrs

from gpureduce._advice import advising, for_source, unknown_keyword
from gpureduce._errors import ArgumentTypeError
from gpureduce.api._idle import reduce_once
from gpureduce.api._reduce_buffer import ReduceBuffer
from gpureduce.api._reduce_host import ReduceHost
from gpureduce.api._reduce_texture import ReduceTexture, ReduceTextureToBuffer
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
    source: Any,
    op: BinOp,
    axis: int | tuple[int, ...] | None = None,
    *,
    _progress: Callable[[int], object] | None = None,
    **properties: Any,
) -> Any:
    """Reduces a texture, a buffer, an array or a work's output now, and returns the result.

    It takes the properties of the reducer that fits. A host array takes those that all works have.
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
    if reducer is ReduceTexture and "tile_size" in properties and axis is None:
        reducer = ReduceTextureToBuffer
    properties |= {} if axis is None else {"axis": axis}
    known = [field.alias for field in attrs.fields(reducer) if field.kw_only]
    if unknown := [name for name in properties if name not in known]:
        raise unknown_keyword(f"reducing {noun}", unknown[0], known)
    if _progress and kind is HOST_ARRAYS:
        source = attrs.evolve(host_array(given), on_read=_totalling(_progress))
    elif kind is HOST_ARRAYS and first is given:
        source = host_array(given)
    return reduce_once(reducer, source, op, properties)


def _with_first_called(source: Any) -> tuple[Any, Any]:
    """What the function that leads a zip gives, and a zip that need not call it again."""
    if not isinstance(source, Zipped):
        return source, source
    function = members_of(source)[0]
    called = call_source(function)
    members = tuple(called if each is function else each for each in source.members)
    return called(), attrs.evolve(source, members=members)


def _totalling(progress: Callable[[int], object]) -> Callable[[int], None]:
    """Tells `progress` after each chunk how many elements have been read in all."""
    done = 0

    def on_read(size: int) -> None:
        nonlocal done
        if size:
            progress(done := done + size)

    return on_read
