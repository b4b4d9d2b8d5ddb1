"""The contents of a test's buffers: the caller's inputs, or the mark of an unwritten slot."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import numpy.typing as npt

from gpureduce._errors import ArgumentError
from gpureduce.wesl._types import Struct, Type, open_array, packed_dtype, with_length

UNWRITTEN = -999


def unwritten(type: Type) -> npt.NDArray[Any]:
    values = np.empty((), packed_dtype(type))
    values[...] = np.array(UNWRITTEN).astype(values.dtype)  # a cast, so that unsigned types wrap
    return values


def sized_for(type: Type, given: Any, name: str) -> Type:
    """The type with the run-time length, if it has one, that the input calls for."""
    tail = open_array(type)
    if tail is None:
        return type
    if isinstance(type, Struct) and given is not None:
        given = _fields_of(given, packed_dtype(type), name).get(type.members[-1].name)
    if given is None:
        raise ArgumentError(
            f"`{name}` has an array with no length; write one, as in array<f32, 64>, "
            "or give the array in `inputs`"
        )
    element = packed_dtype(tail[1].element)
    if element.base.names:
        given = next(iter(_fields_of(given, element.base, name).values()), [])
        length = len(np.atleast_1d(given))
    else:
        length = numbers_of(given, name).size // (element.itemsize // element.base.itemsize)
    if length == 0:
        raise ArgumentError(f"input `{name}` needs at least one element")
    return with_length(type, length)


def fill(values: npt.NDArray[Any], given: Any, name: str) -> None:
    """Copy an input into `values`. Members of a struct that it leaves out stay as they are."""
    if values.dtype.names:
        for field, part in _fields_of(given, values.dtype, name).items():
            fill(values[field], part, f"{name}.{field}")
        return
    numbers = numbers_of(given, name)
    if numbers.shape != values.shape and not (numbers.ndim <= 1 and numbers.size == values.size):
        raise ArgumentError(
            f"input `{name}` has shape {numbers.shape}, but the shader's type has {values.shape}"
        )
    with np.errstate(invalid="ignore", over="ignore"):
        values[...] = numbers.reshape(values.shape)
    if values.dtype.kind == "f":
        changed = np.isfinite(values.ravel()) != np.isfinite(numbers.ravel())
    else:
        changed = values.ravel() != numbers.ravel()
    if changed.any():
        raise ArgumentError(
            f"input `{name}` holds {numbers.ravel()[changed][0]}, which does not fit {values.dtype}"
        )


def numbers_of(given: Any, name: str) -> npt.NDArray[Any]:
    try:
        numbers = np.asarray(given)
    except ValueError as error:
        raise ArgumentError(f"input `{name}` is not an array: {error}") from None
    if numbers.dtype.kind not in "biuf":
        raise ArgumentError(f"input `{name}` must hold real numbers, not {numbers.dtype}")
    return numbers


def _fields_of(given: Any, dtype: np.dtype[Any], name: str) -> Mapping[str, Any]:
    members = dtype.names or ()
    if isinstance(given, np.ndarray | np.void) and given.dtype.names:
        given = {field: given[field] for field in given.dtype.names}
    if not isinstance(given, Mapping) or not given.keys() <= set(members):
        raise ArgumentError(
            f"input `{name}` must be a dict or a structured array, "
            f"with fields among: {', '.join(members)}"
        )
    return given
