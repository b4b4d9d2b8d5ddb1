"""A kernel IR, with a Python front end and two back ends: WGSL and an interpreter.

`from_python(fn, *types)` takes NumPy scalar types, tuples of types, or `NDArray[type]` for a
buffer. With no types it uses the annotations. It also takes a function marked with `@gr.kernel`.
`to_text` lists a kernel, callees first. `verify` raises a `VerificationError` that names the broken
rule, and both back ends call it. The interpreter runs threads one after another, x fastest.

## Structure

Nodes are frozen attrs classes. Two kernels are equal when they differ only in their names and
source positions, and Params compare by identity.

A `Kernel` has a name, a return type or `None`, parameters, locals, a body, and the built-ins that
it reads. A parameter is a `Variable` or a `BufferParameter`, which may be read-only. A `Register`
holds one `Scalar`: i32, u32, i64, u64, f32, f64 or bool. It is written once, and can be read in the
rest of its block. Parameters and results may be a `TupleType`, with a register for each scalar.

- `Constant` is a value, and `Convert` a conversion. There are no implicit conversions.
- `Apply` is one of `add subtract multiply divide remainder`, `and or xor shift_left shift_right`,
  `equal not_equal less less_equal greater greater_equal`, `not negate bit_not`, `select`,
  `round_to_half round_to_bfloat`, or a maths function under its NumPy name.
- `Load` reads a parameter or a local, and `Store` writes a local. Names are unique, and locals
  start at zero.
- `BufferLoad`, `BufferStore` and `BufferLength` go by the buffer's name. An index has 32 bits.
- `ReadBuiltin` reads one axis of a thread built-in, and `ReadParam` a `gr.Param`. `ArrayLoad`
  reads an element of a captured array.
- `Invoke` calls another kernel, which sees the caller's buffers by the same names.
- `If` has two blocks. `Loop` has a head, an optional condition, a body and a step. The body and the
  step see the head's registers.
- `Break` leaves the innermost loop, `Continue` goes to its step, and `Return` returns. None of the
  three may stand in a head or a step.

## Arithmetic

Both back ends give these results.

- Integers wrap, so `-x`, `abs(x)` and `x // -1` leave −2³¹ as it is.
- Integer `divide` rounds down. `remainder` has the divisor's sign, and `fmod` the dividend's.
  Dividing an integer by zero gives 0, and so does the remainder.
- A shift by the type's width or more gives 0, or −1 for a negative number shifted right. The count
  is a u32, so a negative count is large.
- An integer to a computed negative power is 0, unless the base is 1 or −1.
- Float to integer truncates and saturates, and NaN gives 0. Integer to integer keeps the low bits,
  and widening extends the sign. A conversion to a float rounds, and may give infinity.
  A conversion to bool tells whether the number differs from zero, as NaN does.
- Dividing a float by zero gives ±infinity, or NaN for 0 / 0. `remainder` and `fmod` are Python's
  `%` and `math.fmod`, exact at any ratio, and NaN for a zero divisor.
- A comparison with NaN is false, except `not_equal`. `minimum` and `maximum` give NaN, and `fmin`
  and `fmax` the other operand.
- `rint` rounds halves to even.
- Outside its domain a function gives NaN, or an infinity at a pole: `log(0)` is −infinity.

WGSL leaves the following to the driver, so there the device can differ from the interpreter.

- Float operations may be fused, reordered or simplified: `x - x` may be 0 for an infinite `x`.
  Subnormals may become zero, and zeros may lose their sign. A constant zero or infinity in a
  product or a quotient is hidden behind a uniform, except in a lone function from `to_wgsl`.
- Division, roots, exponentials and logarithms are approximate, in f64 to about 1e-14. `sin` and
  `cos` are promised only to 2⁻¹¹, and only from −π to π.
- An index outside a buffer reads zero or some element, and may write to some element.
- A CPU driver may end long loops early. Reducers and kernels then raise an error.

## The compute shader

The entry point is `main`. Group 0 binds the buffers in order, then one uniform struct. That has
`threads_x`, `threads_y` and `threads_z`, then `scalar0`, `scalar1`, … for the other arguments, then
`param0`, `param1`, … for the bits of each Param. A bool is a u32. A Param that is read as an f64
takes two words, the low word first. Threads beyond the counts do nothing.
"""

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
