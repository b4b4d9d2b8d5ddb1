"""The contents of a kernel's uniform, which may hold loop variables, timers and Params."""

from __future__ import annotations

import struct
from collections.abc import Iterable
from typing import Any

import attrs
import numpy as np

from gpureduce._errors import ArgumentError
from gpureduce.gpu._bindings import STRUCT_CODES
from gpureduce.ir._param import Word
from gpureduce.plan._values import Known, Value


@attrs.frozen(eq=False)
class ParamBits(Value):
    """One word of a `Param`, read each time that the step runs."""

    param: Word
    sample = 0

    def evaluate(self, known: Known) -> int:
        return self.param._word()


class VaryingUniform:
    """A uniform with numbers that are known only when a step runs."""

    def __init__(self, name: str, layout: struct.Struct, numbers: list[Any]) -> None:
        self._name, self._layout, self._numbers, self.size = name, layout, numbers, layout.size
        self.values = [(k, each) for k, each in enumerate(numbers) if isinstance(each, Value)]

    def contents(self, known: Known | None) -> bytes:
        """With no `known`, each value's sample takes its place."""
        numbers = self._numbers.copy()
        for place, value in self.values:
            numbers[place] = value.sample if known is None else value.evaluate(known)
        try:
            return self._layout.pack(*numbers)
        except (struct.error, OverflowError) as error:
            raise ArgumentError(f"{self._name} cannot hold {numbers}: {error}") from None


def uniform_of(
    name: str, size: int, fields: Iterable[tuple[int, np.dtype[Any], Any]]
) -> VaryingUniform | bytes:
    """Each field is an offset, a type, and a number or a `Value`. `name` is for errors."""
    layout, end, numbers = "<", 0, []
    for offset, dtype, number in fields:
        layout += f"{offset - end}x{STRUCT_CODES[dtype.str[1:]]}"
        end = offset + dtype.itemsize
        numbers.append(int(number) if isinstance(number, np.bool_) else number)
    uniform = VaryingUniform(name, struct.Struct(f"{layout}{size + -size % 16 - end}x"), numbers)
    sample = uniform.contents(None)
    return uniform if uniform.values else sample
