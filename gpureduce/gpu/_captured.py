"""Numbers that a shader reads from a buffer, where a Python function sees a `Param`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from gpureduce.ir import Param, Scalar
from gpureduce.ir._param import DoubleWord, Word

Reading = Literal["exact", "count", "clamped", "rounded"]

# The 32 bits that stand for each type of number, in terms of its `low` and `high` words.
_VALUES = {
    "bool": "u32((low & 0xffu) != 0u)",
    "uint8": "low & 0xffu",
    "uint16": "low & 0xffffu",
    "int8": "bitcast<u32>(bitcast<i32>(low << 24u) >> 24u)",
    "int16": "bitcast<u32>(bitcast<i32>(low << 16u) >> 16u)",
    "float16": "bitcast<u32>(unpack2x16float(low).x)",
    "bfloat16": "low << 16u",
    **dict.fromkeys(["uint32", "int32", "float32"], "low"),
    "uint64": "bitcast<u32>(f32(high) * 0x1p32f + f32(low))",
    "int64": "bitcast<u32>(f32(bitcast<i32>(high + (low >> 31u))) * 0x1p32f "
    "+ f32(bitcast<i32>(low)))",
    "float64": "gpureduce::soft::number::encode(gpureduce::soft::number::decode(vec2(low, high), "
    "gpureduce::soft::number::DOUBLE), gpureduce::soft::number::SINGLE).x",
}


class StoredParam(Param):
    """The number of type `stored` at a byte of the buffer that is bound under the name `binding`.

    It holds no buffer, so caches may keep it. With "count", an integer is clamped to the range of
    uint32.
    """

    __slots__ = ("_key", "binding", "byte", "reading", "stored")

    def __init__(self, binding: str, byte: int, stored: np.dtype[Any], reading: Reading) -> None:
        self.binding, self.byte, self.stored, self.reading = binding, byte, stored, reading
        self._key, self._adapts = (binding, byte, stored, reading), False
        kinds = {"b": Scalar.BOOL, "u": Scalar.U32, "i": Scalar.I32}
        self._type = kinds.get(stored.kind, Scalar.F32)
        if stored.itemsize == 8 and reading == "exact":
            self._type = Scalar(stored.name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, StoredParam) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        return f"<{self.stored} on the GPU>"

    def _word(self) -> int:
        """The uniform only says where the number is, so that moving it compiles nothing."""
        return self.byte

    def _half(self, place: int) -> int:
        return self.byte + 4 * place


def word_expression(stored: np.dtype[Any], reading: Reading) -> str:
    """WGSL for the 32 bits that stand for a number.

    "clamped" keeps an integer's signedness. With "rounded", a number of 64 bits becomes a float32.
    """
    value, is_signed = _VALUES[stored.name], stored.kind == "i"
    if reading == "clamped" and stored.itemsize == 8 and is_signed:
        return "select(0x7fffffffu + (high >> 31u), low, high + (low >> 31u) == 0u)"
    if reading not in ("count", "clamped"):
        return value
    sign = value
    if stored.itemsize == 8:
        value, sign = "select(low, ~0u, high != 0u)", "high"
    is_floored = is_signed and reading == "count"
    return f"select({value}, 0u, bitcast<i32>({sign}) < 0)" if is_floored else value


def stored_param(word: Word) -> StoredParam | None:
    param = word.param if isinstance(word, DoubleWord) else word
    return param if isinstance(param, StoredParam) else None


def captured_words(words: Sequence[Word]) -> str:
    """The package `captured` of kernels/params.wesl, or "" if no parameter is stored."""
    stored = {number: param for number, word in enumerate(words) if (param := stored_param(word))}
    if not stored:
        return ""
    bindings = dict.fromkeys(param.binding for param in stored.values())
    lines = [f"var<storage, read> {name}: array<u32>;" for name in bindings]
    lines.append("fn word(number: u32, given: u32) -> u32 {")
    for number, param in stored.items():
        is_whole = words[number] is param
        body = f"let low = {param.binding}[given / 4u] >> (given % 4u * 8u);"
        if is_whole and param.stored.itemsize == 8:
            body += f" let high = {param.binding}[given / 4u + 1u];"
        value = word_expression(param.stored, param.reading) if is_whole else "low"
        lines.append(f"if number == {number}u {{ {body} return {value}; }}")
    return "\n".join([*lines, "return given; }"])
