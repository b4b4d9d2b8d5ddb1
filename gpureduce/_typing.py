"""Type names that several layers share."""

from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

DType = np.dtype[Any]
NumPyArray = np.ndarray[Any, Any]
Bytes = np.ndarray[Any, np.dtype[np.uint8]]

# `R` is what a work or an operator gives on the host.
if TYPE_CHECKING:
    # The defaults let a program write a bare `BinOp`. Python's own TypeVar has them from 3.13.
    import typing_extensions

    R = typing_extensions.TypeVar("R", covariant=True, default=Any)
    # For `PrefixScan`, whose operator is `ops.sum` unless another is given.
    ScanR = typing_extensions.TypeVar("ScanR", covariant=True, default=NDArray[Any])
else:
    R = ScanR = TypeVar("R", covariant=True)
