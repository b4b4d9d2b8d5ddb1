"""`reduce`: one call, for any kind of source."""

from __future__ import annotations

from typing import Any

import wgpu

from gpureduce.ops._binop import BinOp
from gpureduce.reducers._described import call_source
from gpureduce.reducers._reduce_buffer import ReduceBuffer
from gpureduce.reducers._reduce_texture import ReduceTexture


def reduce(source: Any, op: BinOp, **properties: Any) -> Any:
    """Reduces now and returns the result. It takes the properties of the reducer that fits."""
    # A function is called once, and passed on with what it tells about its data.
    source = call_source(source) if callable(source) else source
    given = source() if callable(source) else source
    kind = ReduceBuffer if isinstance(given, wgpu.GPUBuffer) else ReduceTexture
    with kind(source, op, **properties) as reducer:
        return reducer.reduce_sync()
