"""WGSL that reads numbers of any type from arrays of words.

A number of up to 32 bits is *held* as an f32, i32 or u32, and one of 64 bits as a vec2u of its
words.
"""

import itertools

from gpureduce._typing import DType
from gpureduce.ir._core._nodes import StoredNumbers

MOST_CAPTURED_BINDINGS = 64


def captured_name(binding: int) -> str:
    return f"captured_{binding}_words"


# The package `captured_arrays`. Functions that capture parts of one buffer share its binding.
CAPTURED_PACKAGE = "\n".join(
    f"var<storage, read> {captured_name(number)}: array<u32>;"
    for number in range(MOST_CAPTURED_BINDINGS)
)


def held_name(dtype: DType) -> str:
    if dtype.itemsize == 8:
        return "vec2u"
    return {"b": "u32", "u": "u32", "i": "i32"}.get(dtype.kind, "f32")


def loaded(dtype: DType, words: str, byte: str) -> str:
    """The number that starts at a byte of the `array<u32>` named `words`."""
    word = f"{words}[({byte}) / 4u]"
    if dtype.itemsize == 8:
        return f"vec2({word}, {words}[({byte}) / 4u + 1u])"
    if dtype.itemsize == 4:
        return f"bitcast<{held_name(dtype)}>({word})"
    bits = f"extractBits({word}, ({byte}) % 4u * 8u, {8 * dtype.itemsize}u)"
    special = {
        "bool": f"u32({bits} != 0u)",
        "float16": f"unpack2x16float({bits}).x",
        "bfloat16": f"bitcast<f32>({bits} << 16u)",
    }
    return special.get(dtype.name) or low_bits(bits, dtype)


def low_bits(word: str, target: DType) -> str:
    """The low bits of a u32, as a number of an integer type."""
    spare = 32 - 8 * target.itemsize
    return f"(bitcast<{held_name(target)}>(({word}) << {spare}u) >> {spare}u)"


def loaded_from(array: StoredNumbers, stretch: int, byte: str) -> str:
    """The number at a byte of the buffer, through the array's binding of the index `stretch`."""
    start = array.start + stretch * array.stretch
    words = f"captured_arrays::{captured_name(array.bindings[stretch])}"
    return loaded(array.dtype, words, f"{byte} - {start}u" if start else byte)


def loader(name: str, array: StoredNumbers) -> str:
    """A function that gives the number at any byte of the array."""
    *earlier, last = (
        f"return {loaded_from(array, k, 'byte')};" for k in range(len(array.bindings))
    )
    ends = itertools.count(array.start + array.stretch, array.stretch)
    tests = "".join(f"if byte < {next(ends)}u {{ {statement} }} " for statement in earlier)
    return f"fn {name}(byte: u32) -> {held_name(array.dtype)} {{ {tests}{last} }}"
