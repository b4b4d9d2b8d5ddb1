"""How elements become the unsigned keys of radix sorts and selections (kernels/radix.wesl).

A source of few bits gets short keys, and so takes few passes.
"""

from __future__ import annotations

from typing import Any

import attrs

from gpureduce._typing import DType
from gpureduce.gpu._code import ShaderParts, constants, flags
from gpureduce.inputs._input import Signature
from gpureduce.ops._elements import widened


@attrs.frozen
class KeyEncoding:
    bits: int
    code: ShaderParts = attrs.Factory(ShaderParts)
    # Whether a key cannot be turned back into its element. A selection must then keep a *witness*:
    # one element that has the key.
    needs_witness: bool = False

    @property
    def reversible(self) -> KeyEncoding:
        """This encoding, or one of 32 bits if an element cannot be recovered from its key."""
        return KeyEncoding(32) if self.needs_witness else self

    def order(self, descending: bool) -> dict[str, Any]:
        """The uniform that tells the shader which way to sort."""
        greatest = (1 << min(self.bits, 32)) - 1
        return {"sort_order": {"greatest": greatest, "flips": greatest if descending else 0}}


def _short(bits: int, signed: bool, floats: ShaderParts | None = None) -> KeyEncoding:
    code = flags("KEY_SHORT") | constants(KEY_BIAS=signed << (bits - 1))
    return KeyEncoding(bits, code | (floats or ShaderParts()), needs_witness=floats is not None)


def integer_encoding(dtype: DType) -> KeyEncoding:
    """For a bool, or an integer of 8 or 16 bits."""
    return _short(8 * dtype.itemsize, dtype.kind == "i")


def encoding_of(signature: Signature) -> KeyEncoding:
    dtype = signature.element
    if signature.steps:
        steps, signed = signature.steps
        floats = flags("KEY_STEPS") | constants(KEY_STEP_COUNT=steps)
        return _short(steps.bit_length() + signed, signed, floats)
    if dtype.itemsize > 2 or not signature.is_stored:
        return KeyEncoding(8 * widened(dtype).itemsize)
    if dtype.name == "float16":
        return _short(16, False, flags("KEY_HALF"))
    if dtype.name == "bfloat16":
        return _short(16, True, flags("KEY_BFLOAT"))
    return integer_encoding(dtype)
