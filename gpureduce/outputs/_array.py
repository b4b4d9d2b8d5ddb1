"""Results as the numbers of an array, of any type and at any strides. See outputs/array.wesl."""

from __future__ import annotations

from typing import Any

import wgpu

from gpureduce._errors import ArgumentError
from gpureduce._typing import DType
from gpureduce.gpu._code import ShaderParts, flags, generated, mounted
from gpureduce.gpu._conversions import converted, held_name
from gpureduce.gpu._device import binding_alignment
from gpureduce.gpu._dispatch import Slice
from gpureduce.gpu._guards import check_usage
from gpureduce.ops._elements import widened
from gpureduce.runtime._array import check_reachable
from gpureduce.runtime._view import View, check_numbers


def array_code(package: str, given: DType, stored: DType) -> ShaderParts:
    """A package that stores `given` numbers as `stored`. Integers are clamped to fit."""
    number = "given" if given.itemsize == 8 else f"bitcast<{held_name(given)}>(given.x)"
    if given != stored:
        number = converted(number, widened(given), stored, clamps=True)
    if stored.itemsize < 8:
        number = f"bitcast<u32>({number})"
        if stored.name in ("float16", "bfloat16"):
            number = f"gpureduce::convert::to_{stored.name}({number})"
        number = f"vec2({number}, 0u)"
    size = stored.itemsize
    scope = flags(STORED_8=size == 1, STORED_16=size == 2, STORED_64=size == 8)
    text = f"fn bits(given: vec2u) -> vec2u {{ return {number}; }}"
    return mounted(package, "outputs/array.wesl", scope) | generated(f"{package}.number", text)


def position_unit(dtype: DType) -> int:
    return min(dtype.itemsize, 4)


def array_resources(
    device: wgpu.GPUDevice, package: str, view: View, span: range, steps: tuple[int, int]
) -> dict[str, Any]:
    """Binds a span of the buffer's bytes. `steps` are the strides of indices and of numbers."""
    unit, start = position_unit(view.dtype), span.start - span.start % binding_alignment(device)
    job = {
        "origin": (view.offset - start) // unit % (1 << 32),
        "step": steps[0] // unit,
        "number_step": steps[1] // unit,
    }
    words = Slice(view.buffer, start, span.stop + -span.stop % 4 - start) if span else None
    return {f"{package}.job": job, f"{package}.words": words, f"{package}.fours": None}


def paired_numbers(result: View, out: View) -> list[tuple[View, View]]:
    """Each array of numbers in a result, with its place in `out`.

    Fields go to the fields of the same names, or else along one more axis.
    """
    check_usage(out.buffer, "STORAGE")
    check_reachable(out.buffer, out.offset + out.span if out.size else 0)
    names = result.dtype.names or ()
    if names and set(names) <= set(out.dtype.names or ()):
        parts = [(result.field(name), out.field(name)) for name in names]
    elif names and out.shape == (*result.shape, len(names)):
        parts = [(result.field(name), out.take((..., k))) for k, name in enumerate(names)]
    elif names or out.shape != result.shape or out.dtype.names:
        wanted = (*result.shape, len(names)) if names else result.shape
        fields = f" for the fields {', '.join(names)}" if names else ""
        raise ArgumentError(
            f"out needs numbers of the shape {wanted}{fields}, but it is {out.dtype} with the "
            f"shape {out.shape}"
        )
    else:
        check_numbers(out)
        return [(result, out)]
    return [pair for part in parts for pair in paired_numbers(*part)]
