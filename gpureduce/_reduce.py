"""`reduce`: one call, for any kind of source."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import attrs

from gpureduce._errors import ArgumentTypeError
from gpureduce.inputs._described import call_source
from gpureduce.inputs._host import host_array, is_host_array
from gpureduce.inputs._kinds import HOST_ARRAYS, kind_of
from gpureduce.ir._param import Capturable
from gpureduce.ops._binop import BinOp
from gpureduce.reducers._reduce_buffer import ReduceBuffer
from gpureduce.reducers._reduce_host import ReduceHost
from gpureduce.reducers._reduce_texture import ReduceTexture

_REDUCERS: dict[str, tuple[Any, str]] = {
    "textures": (ReduceTexture, "a texture"),
    "buffers": (ReduceBuffer, "a buffer"),
    "arrays": (ReduceHost, "an array"),
}


def reduce(
    source: Any,
    op: BinOp,
    axis: int | tuple[int, ...] | None = None,
    *,
    _progress: Callable[[int], object] | None = None,
    **properties: Any,
) -> Any:
    """Reduces a texture, a buffer, an array or a work's output now, and returns the result.

    It takes the properties of the reducer that fits. A host array takes `axis` and `keepdims`, as
    in NumPy, and `skip`, `where`, `transform`, `device`, `label` and `pipeline_cache`.
    """
    # A function is called once, and passed on with what it tells about its data.
    source = call_source(source) if callable(source) else source
    given = source() if callable(source) else source
    kind = kind_of(given._captured() if isinstance(given, Capturable) else given)
    if kind is None:
        raise ArgumentTypeError(
            "source must be a wgpu.GPUTexture, a wgpu.GPUBuffer or an array, "
            f"not {type(given).__name__}"
        )
    reducer, noun = _REDUCERS[kind.name]
    properties |= {} if axis is None else {"axis": axis}
    known = [field.alias for field in attrs.fields(reducer) if field.kw_only]
    if unknown := [name for name in properties if name not in known]:
        raise ArgumentTypeError(
            f"reducing {noun} takes no {unknown[0]!r}; it takes {', '.join(sorted(known))}"
        )
    if kind is HOST_ARRAYS:
        if is_host_array(properties.get("where")):
            raise ArgumentTypeError(
                "where takes a function of one value, such as lambda x: x > 0. To select with an "
                "array of bools, reduce np.ma.masked_where(~selected, array)"
            )
        source = host_array(given)
        source = attrs.evolve(source, on_read=_totalling(_progress)) if _progress else source
    with reducer(source, op, **properties) as work:
        return work.reduce_sync()


def _totalling(progress: Callable[[int], object]) -> Callable[[int], None]:
    """Tells `progress` after each chunk how many elements have been read in all."""
    done = 0

    def on_read(size: int) -> None:
        nonlocal done
        if size:
            progress(done := done + size)

    return on_read
