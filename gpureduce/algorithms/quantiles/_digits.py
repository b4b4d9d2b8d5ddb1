"""One pass of a radix selection whose counts go to the host. See `kernels/digits/binner.wesl`."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpureduce.algorithms._privatised import Cells, PrivatisedHistogram
from gpureduce.gpu._code import ShaderParts, mounted
from gpureduce.inputs._selection import SelectedInput
from gpureduce.ops._elements import DType
from gpureduce.runtime._recording import Recording, Result
from gpureduce.runtime._results import Layout

KEY_BITS = 64
Keys = np.ndarray[Any, np.dtype[np.uint64]]

_BINNER = mounted("binner", "digits/binner.wesl")


def count_digits(
    recording: Recording, input: SelectedInput, prefixes: Keys, prefix_bits: int, digit_bits: int
) -> Result:
    """`prefixes` has a rising row for each channel, or one row for all."""
    rows = prefixes.shape[-1]
    cells = (rows << digit_bits) + 1
    table = PrivatisedHistogram(recording, input, Cells(cells), _BINNER, None)
    job = {
        "prefix_mask": divmod((1 << KEY_BITS) - (1 << KEY_BITS - prefix_bits), 1 << 32)[::-1],
        "prefixes": rows,
        "shift": KEY_BITS - prefix_bits - digit_bits,
        "digit_bits": digit_bits,
    }
    known = table.constant(np.broadcast_to(prefixes, (table.channels, rows)))
    result = recording.output(Layout(np.dtype(np.uint32), (*input.channel_shape, cells)))
    table.read({"digits_job": job, "key_prefixes": known})
    table.then(
        "digits/finish.wesl", ShaderParts(), {"digit_counts": result.buffer}, table.grid(cells)
    )
    return result


def elements_of(keys: Keys, dtype: DType) -> np.ndarray[Any, Any]:
    """The inverse of the shader's `key_of`."""
    bits = (keys >> KEY_BITS - 8 * dtype.itemsize).astype(f"u{dtype.itemsize}")
    sign = bits.dtype.type(1 << 8 * dtype.itemsize - 1)
    if dtype.kind == "f":
        return np.where(bits & sign, bits ^ sign, ~bits).view(dtype)
    return (bits ^ sign if dtype.kind == "i" else bits).view(dtype)
