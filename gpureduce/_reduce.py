"""`reduce`: one call, for any kind of source."""

from __future__ import annotations

from typing import Any

import attrs
import wgpu

from gpureduce._errors import ArgumentTypeError
from gpureduce.ops._binop import BinOp
from gpureduce.reducers._array_reducer import ReduceArray
from gpureduce.reducers._array_upload import Progress, host_array, is_array
from gpureduce.reducers._described import call_source, is_from_renderer
from gpureduce.reducers._reduce_buffer import ReduceBuffer
from gpureduce.reducers._reduce_texture import ReduceTexture


def reduce(source: Any, op: BinOp, *, _progress: Progress | None = None, **properties: Any) -> Any:
    """Reduces a texture, a buffer or an array now, and returns the result.

    It takes the properties of the reducer that fits. An array takes `axis` and `keepdims`, as in
    NumPy, and `skip`, `where`, `transform`, `device`, `label` and `pipeline_cache`.
    """
    # A function is called once, and passed on with what it tells about its data.
    source = call_source(source) if callable(source) else source
    given = source() if callable(source) else source
    if not is_from_renderer(given) and is_array(given):
        _check_names(ReduceArray, "an array", properties)
        if is_array(properties.get("where")):
            raise ArgumentTypeError(
                "where takes a function of one value, such as lambda x: x > 0. To select with an "
                "array of bools, reduce np.ma.masked_where(~selected, array)"
            )
        with ReduceArray(host_array(given), op, **properties) as array_reducer:
            return array_reducer.reduce_sync(_progress)
    kind, noun = _reducer_for(given)
    _check_names(kind, noun, properties)
    with kind(source, op, **properties) as reducer:
        return reducer.reduce_sync()


def _reducer_for(source: Any) -> tuple[type[ReduceBuffer | ReduceTexture], str]:
    if isinstance(source, wgpu.GPUBuffer):
        return ReduceBuffer, "a buffer"
    # ReduceTexture has advice of its own for views, and for the objects of renderers.
    is_texture = isinstance(source, wgpu.GPUTexture | wgpu.GPUTextureView | list | tuple)
    if is_texture or is_from_renderer(source):
        return ReduceTexture, "a texture"
    raise ArgumentTypeError(
        "source must be a wgpu.GPUTexture, a wgpu.GPUBuffer or an array, "
        f"not {type(source).__name__}"
    )


def _check_names(kind: Any, noun: str, properties: dict[str, Any]) -> None:
    known = [field.alias for field in attrs.fields(kind) if field.kw_only]
    if unknown := [name for name in properties if name not in known]:
        raise ArgumentTypeError(
            f"reducing {noun} takes no {unknown[0]!r}; it takes {', '.join(sorted(known))}"
        )
