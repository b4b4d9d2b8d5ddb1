"""The layouts of results that hold elements of the source, or their indices."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpureduce._boxes import Shape
from gpureduce._typing import DType
from gpureduce.ops._elements import DTYPES, widened
from gpureduce.results import Best, Distinct
from gpureduce.runtime._results import Decoder, Layout

_NO_INDEX = np.uint32(0xFFFFFFFF)


def _indices(held: NDArray[Any]) -> NDArray[Any]:
    indices = held.astype(np.int64)
    indices[held == _NO_INDEX] = -1
    return indices


def _values(element: DType) -> Decoder:
    if element.kind == "i" and element.itemsize < 4:
        # The greatest int32 stands for an element that is not there.
        return lambda held: np.minimum(held, np.iinfo(element).max).astype(element)
    return lambda held: held.astype(element)


def chosen_layout(element: DType, indices: bool, shape: Shape) -> Layout:
    if indices:
        return Layout(DTYPES["u32"], shape[:1], _indices, is_counted=True)
    return Layout(widened(element), shape, _values(element), is_counted=True)


def _records(element: DType, kind: Any) -> Layout:
    """A value and a uint32, with the field names of the named tuple `kind`."""
    second = kind._fields[1]
    dtype = np.dtype([("values", widened(element)), (second, np.uint32)], align=True)
    return Layout(
        dtype,
        (),
        lambda held: kind(_values(element)(held["values"]), _indices(held[second])),
        is_counted=True,
    )


def best_layout(element: DType) -> Layout:
    return _records(element, Best)


def unique_layout(element: DType) -> Layout:
    return _records(element, Distinct)
