"""What another library's array means beyond its numbers: a mask, named axes, an index.

Every host array comes in through here, and each such meaning is either honoured or refused.
"""

from __future__ import annotations

import sys
from collections.abc import Hashable
from typing import Any, NamedTuple

import attrs
import numpy as np

from gpureduce._boxes import Box
from gpureduce._checks import flattened
from gpureduce._errors import ArgumentError, ArgumentTypeError


class AxisLabel(NamedTuple):
    """An axis of xarray or pandas. Either part may be None."""

    name: Hashable
    index: Any


Labels = tuple[AxisLabel, ...]


def _is_of(library: str, source: Any, *classes: str) -> bool:
    # If the library was never imported, the source cannot be one of its objects.
    module = sys.modules.get(library)
    return isinstance(source, tuple(getattr(module, name, ()) for name in classes))


def labels_of(source: Any) -> Labels:
    """The label of each axis. Empty unless the source is of xarray or pandas."""
    if _is_of("xarray", source, "DataArray", "Variable"):
        return tuple(AxisLabel(dim, getattr(source, "indexes", {}).get(dim)) for dim in source.dims)
    if _is_of("pandas", source, "Series", "DataFrame"):
        return tuple(AxisLabel(None, index) for index in source.axes)
    return ()


def aligned(data: Any, labels: Labels, wanted: Labels, what: str) -> Any:
    """`data` with its axes in the order of `wanted`. A missing axis gets the length 1."""
    if not labels or not wanted:
        return data
    names, order = [label.name for label in labels], [label.name for label in wanted]
    if None not in names + order:
        if unknown := [name for name in names if name not in order]:
            raise ArgumentError(
                f"{what} has the dimension {unknown[0]!r}, but the source has only {tuple(order)}; "
                "rename it, or pass its .data to match by position"
            )
        data = data.transpose([names.index(name) for name in order if name in names])
        data = data[tuple(slice(None) if name in names else None for name in order)]
        labels = tuple(labels[names.index(n)] if n in names else AxisLabel(n, None) for n in order)
    elif len(labels) == 1 and [_same_index(labels[0], each) for each in wanted] == [True, False]:
        # A Series that has the index of a DataFrame's rows, as `groupby` takes it.
        return data[:, None]
    for own, other in zip(reversed(labels), reversed(wanted), strict=False):
        if not _same_index(own, other):
            axis = "index" if own.name is None else f"coordinates along {own.name!r}"
            raise ArgumentError(
                f"{what} differs from the source in its {axis}; align it with "
                "reindex_like(source), "
                "or pass its .to_numpy() to match by position"
            )
    return data


def _same_index(own: AxisLabel, other: AxisLabel) -> bool:
    return own.index is None or other.index is None or bool(own.index.equals(other.index))


def array_data(source: Any) -> Any:
    """A NumPy array, which may be masked, or a lazy array whose slices `loaded` can read."""
    if (lazy := dask_array_in(source)) is not None:
        if any(np.isnan(length) for length in lazy.shape):
            raise ArgumentError("the array's chunk sizes are unknown; call compute_chunk_sizes()")
        return lazy
    if _is_of("torch", source, "Tensor"):
        return _without_torch(source)
    if isinstance(source, list | tuple) and _holds_arrays(source):
        first = labels_of(source[0])
        parts = [aligned(whole_array(each), labels_of(each), first, "an item") for each in source]
        return (np.ma.stack if any(map(np.ma.isMaskedArray, parts)) else np.stack)(parts)
    if _is_of("pandas", source, "Series", "DataFrame", "Index") or _is_of(
        "pandas.api.extensions", source, "ExtensionArray"
    ):
        return _without_pandas(source)
    return np.asanyarray(source)


def _holds_arrays(items: list[Any] | tuple[Any, ...]) -> bool:
    kinds = {*map(type, flattened(items))}
    return any(hasattr(kind, "__array__") and not issubclass(kind, np.generic) for kind in kinds)


def whole_array(source: Any) -> Any:
    data = array_data(source)
    return data if isinstance(data, np.ndarray) else loaded(data[...])


def loaded(piece: Any) -> np.ndarray[Any, Any]:
    """A slice of a lazy array as a NumPy array. Dask's own conversion would drop a mask."""
    computed: object = piece.compute() if _is_of("dask.array", piece, "Array") else piece
    return np.asanyarray(computed)


def dask_array_in(source: Any) -> Any:
    """The Dask array that the source is, or that it wraps as an xarray does. Else None."""
    if _is_of("xarray", source, "DataArray", "Variable") and source.chunks:
        source = source.data
    return source if _is_of("dask.array", source, "Array") else None


def _without_pandas(source: Any) -> Any:
    """The missing values of a nullable type become a mask, and integers stay integers."""
    dtypes = list(source.dtypes) if source.ndim == 2 else [source.dtype]
    if not any(hasattr(dtype, "numpy_dtype") for dtype in dtypes):
        return np.asanyarray(source)
    dtype = np.result_type(*(getattr(each, "numpy_dtype", each) for each in dtypes))
    return np.ma.array(source.to_numpy(dtype, na_value=dtype.type(0)), mask=np.array(source.isna()))


def _without_torch(source: Any) -> Any:
    """PyTorch gives NumPy neither a tensor that requires a gradient, nor one of bfloat16."""
    if source.device.type != "cpu":
        raise ArgumentTypeError(f"the tensor is on {source.device}; pass tensor.cpu()")
    tensor = source.detach().resolve_neg()
    is_bfloat = tensor.dtype == sys.modules["torch"].bfloat16
    return _Widened(tensor) if is_bfloat else np.asanyarray(tensor)


@attrs.frozen
class _Widened:
    """A bfloat16 tensor as float32, which is exact, a chunk at a time."""

    tensor: Any
    dtype = np.dtype(np.float32)

    @property
    def shape(self) -> Any:
        return self.tensor.shape

    def __getitem__(self, box: Box) -> Any:
        return self.tensor[box].float().numpy()


def unmasked(value: Any, name: str) -> np.ndarray[Any, Any]:
    """For an argument of which no part can be left out, such as the edges of bins."""
    array = whole_array(value)
    if np.ma.is_masked(array):
        raise ArgumentError(f"{name} has masked items, and needs them all; pass its compressed()")
    return np.asarray(array)
