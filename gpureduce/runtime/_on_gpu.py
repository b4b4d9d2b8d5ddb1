"""What `Array`s and works have in common: their values are on the GPU, out of Python's sight."""

from __future__ import annotations

import numbers
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike

from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce.ir._param import Capturable


class OnGpu(Capturable):
    """NumPy can copy the values to the host. Python's operators cannot see them, and raise."""

    __slots__ = ()

    def __array__(
        self, dtype: DTypeLike | None = None, copy: bool | None = None
    ) -> np.ndarray[Any, Any]:
        if copy is False:
            raise ArgumentError("values on the GPU reach the host only as a copy; allow the copy")
        return np.asarray(self._captured().numpy(), dtype)

    def _is_same(self, other: Any) -> bool:
        """Whether `other`, of the same class, stands for the same elements."""
        return self is other

    def _refuse_comparison(self, other: object) -> NoReturn:
        raise ArgumentTypeError(
            "values on the GPU cannot be compared in Python; compare np.asarray(a) on the host, "
            "or test them on the GPU, as in gr.reduce(a, ops.count, where=lambda x: x == 0)"
        )

    __lt__ = __le__ = __gt__ = __ge__ = _refuse_comparison

    def __eq__(self, other: object) -> bool:
        if _has_numbers(other):
            self._refuse_comparison(other)
        return NotImplemented

    __hash__ = object.__hash__

    def _refuse_arithmetic(self, *other: object) -> NoReturn:
        raise ArgumentTypeError(
            "Python cannot compute with values on the GPU; compute with np.asarray(a) on the host, "
            "or on the GPU, as in gr.Map(a, lambda x: x + 1) or gr.Map(gr.zip(a, b), np.add)"
        )

    # Type checkers should go on reporting these uses.
    if not TYPE_CHECKING:
        __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = _refuse_arithmetic
        __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __pow__ = _refuse_arithmetic
        __neg__ = __abs__ = __float__ = __int__ = _refuse_arithmetic


def _has_numbers(value: object) -> bool:
    """Whether NumPy would compare the value element by element."""
    is_host_array = hasattr(value, "__array__") and not isinstance(value, OnGpu)
    return is_host_array or isinstance(value, numbers.Number | list | tuple | range)


def holds_gpu_values(value: object) -> bool:
    """Whether `np.asarray(value)` would read from the GPU, which the library never does unasked."""
    if not isinstance(value, list | tuple):
        return isinstance(value, OnGpu)
    # A list of plain numbers may be long, so look at its types first.
    is_nested = any(issubclass(kind, list | tuple | OnGpu) for kind in set(map(type, value)))
    return is_nested and any(map(holds_gpu_values, value))
