"""A kernel IR, with a Python front end and two back ends: WGSL and an interpreter."""

from gpureduce.ir._back_ends._interpret import interpret
from gpureduce.ir._back_ends._text import to_text
from gpureduce.ir._back_ends._wgsl import to_wgsl
from gpureduce.ir._core._nodes import (
    Apply,
    ArrayLoad,
    Break,
    BufferLength,
    BufferLoad,
    BufferParameter,
    BufferStore,
    Constant,
    Continue,
    Convert,
    If,
    Invoke,
    Kernel,
    Load,
    Loop,
    ReadBuiltin,
    ReadParam,
    Register,
    Return,
    Store,
    Variable,
)
from gpureduce.ir._core._types import Scalar, TupleType
from gpureduce.ir._core._verify import verify
from gpureduce.ir._errors import OutOfRangeError, TranslationError, VerificationError
from gpureduce.ir._front_end._from_python import from_python
from gpureduce.ir._grid import global_id, grid_size, local_id, workgroup_id, workgroup_size
from gpureduce.ir._param import Param

__all__ = [
    "Apply",
    "ArrayLoad",
    "Break",
    "BufferLength",
    "BufferLoad",
    "BufferParameter",
    "BufferStore",
    "Constant",
    "Continue",
    "Convert",
    "If",
    "Invoke",
    "Kernel",
    "Load",
    "Loop",
    "OutOfRangeError",
    "Param",
    "ReadBuiltin",
    "ReadParam",
    "Register",
    "Return",
    "Scalar",
    "Store",
    "TranslationError",
    "TupleType",
    "Variable",
    "VerificationError",
    "from_python",
    "global_id",
    "grid_size",
    "interpret",
    "local_id",
    "to_text",
    "to_wgsl",
    "verify",
    "workgroup_id",
    "workgroup_size",
]
