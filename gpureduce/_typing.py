"""The type variables for what a work or an operator gives on the host."""

from typing import TYPE_CHECKING, Any, TypeVar

from numpy.typing import NDArray

if TYPE_CHECKING:
    # The defaults let a program write a bare `BinOp`. Python's own TypeVar has them from 3.13.
    import typing_extensions

    R = typing_extensions.TypeVar("R", covariant=True, default=Any)
    # For `PrefixScan`, whose operator is `ops.sum` unless another is given.
    ScanR = typing_extensions.TypeVar("ScanR", covariant=True, default=NDArray[Any])
else:
    R = ScanR = TypeVar("R", covariant=True)
