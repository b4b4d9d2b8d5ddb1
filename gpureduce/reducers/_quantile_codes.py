"""How short the codes of a source's elements can be. See `kernels/quantiles/code.wesl`."""

from __future__ import annotations

import re

import attrs

from gpureduce.gpu._code import Code, constants, flags
from gpureduce.gpu._formats import TexelFormat, is_compressed
from gpureduce.ops._elements import DType


@attrs.frozen
class Coding:
    bits: int
    code: Code = attrs.Factory(Code)
    # Whether an element must be kept, since its code does not give its bits.
    needs_witness: bool = False


def _short(bits: int, signed: bool, floats: Code | None = None) -> Coding:
    code = flags("CODE_SHORT") | constants(CODE_BIAS=signed << (bits - 1))
    return Coding(bits, code | (floats or Code()), needs_witness=floats is not None)


def buffer_coding(dtype: DType) -> Coding | None:
    if dtype.itemsize > 2:
        return None
    if dtype.name == "float16":
        return _short(16, False, flags("CODE_HALF"))
    if dtype.name == "bfloat16":
        return _short(16, True, flags("CODE_BFLOAT"))
    return _short(8 * dtype.itemsize, dtype.kind == "i")


def texture_coding(texels: TexelFormat, raw: bool) -> Coding | None:
    name = texels.view_format
    # Compressed texels are interpolated, at a precision that is the hardware's own.
    if is_compressed(name):
        return None
    if name.endswith("16float"):
        return _short(16, False, flags("CODE_HALF"))
    if texels.normalised:
        signed = texels.normalised == "snorm"
        # Decoded sRGB values are uneven, but many 16-bit steps apart.
        steps = 65535 if texels.srgb and not raw else texels.colour_steps
        floats = None if raw else flags("CODE_STEPS") | constants(CODE_STEP_COUNT=steps)
        return _short(steps.bit_length() + signed, signed, floats)
    bits = int(re.findall(r"\d+", name)[0])
    return _short(bits, texels.sampled == "i32") if texels.sampled != "f32" and bits < 32 else None
