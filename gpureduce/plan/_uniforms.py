"""Uniforms that differ from dispatch to dispatch within one submit."""

from __future__ import annotations

import struct
from collections.abc import Iterable
from typing import Any

import attrs
import numpy as np
import wgpu

from gpureduce._errors import ArgumentError
from gpureduce.gpu._bindings import STRUCT_CODES
from gpureduce.ir._param import Word
from gpureduce.plan._values import Known, Value

_FEWEST_PAGE_BYTES = 4096


@attrs.frozen
class ParamBits:
    param: Word

    def evaluate(self, known: Known) -> int:
        return self.param._word()


class Uniform:
    """A uniform variable's contents, some of which are only known when a dispatch is recorded."""

    def __init__(
        self, name: str, size: int, fields: Iterable[tuple[int, np.dtype[Any], Any]]
    ) -> None:
        """Each field is an offset, a type, and a number, a `Value` or `ParamBits`."""
        self.size = size + -size % 16
        self._name = name
        self._numbers: list[Any] = []
        layout, end = "<", 0
        for offset, dtype, number in fields:
            layout += f"{offset - end}x{STRUCT_CODES[dtype.str[1:]]}"
            end = offset + dtype.itemsize
            self._numbers.append(int(number) if isinstance(number, np.bool_) else number)
        self._struct = struct.Struct(f"{layout}{self.size - end}x")
        self._unknown = [
            (k, n) for k, n in enumerate(self._numbers) if isinstance(n, Value | ParamBits)
        ]
        self._pack([getattr(n, "sample", 0) for _, n in self._unknown])

    def contents(self, known: Known) -> bytes:
        return self._pack([value.evaluate(known) for _, value in self._unknown])

    def _pack(self, values: list[Any]) -> bytes:
        numbers = self._numbers.copy()
        for (place, _), value in zip(self._unknown, values, strict=True):
            numbers[place] = value
        try:
            return self._struct.pack(*numbers)
        except (struct.error, OverflowError) as error:
            raise ArgumentError(f"{self._name} cannot hold {numbers}: {error}") from None


class Page:
    """A buffer that is created mapped and filled before its one submit, so it needs no write."""

    def __init__(self, device: wgpu.GPUDevice, size: int) -> None:
        self.buffer = device.create_buffer(
            label="a plan's uniforms", size=size, usage="UNIFORM", mapped_at_creation=True
        )
        self.size = size
        self.data = bytearray()
        # Each kernel's bind group for this page.
        self.bind_groups: dict[object, wgpu.GPUBindGroup] = {}


class UniformPages:
    """Gives each dispatch's uniforms a place of their own, which a dynamic offset selects."""

    def __init__(self, device: wgpu.GPUDevice) -> None:
        self._device = device
        self._alignment: int = device.limits["min-uniform-buffer-offset-alignment"]
        self._pages: list[Page] = []
        self._next_size = _FEWEST_PAGE_BYTES

    def place(self, contents: list[bytes]) -> tuple[Page, list[int]]:
        """All in one page."""
        alignment = self._alignment
        padded = [data + bytes(-len(data) % alignment) for data in contents]
        needed = sum(map(len, padded))
        page = self._pages[-1] if self._pages else None
        if page is None or len(page.data) + needed > page.size:
            page = Page(self._device, max(self._next_size, needed))
            self._pages.append(page)
            self._next_size = 8 * page.size
        offsets = []
        for data in padded:
            offsets.append(len(page.data))
            page.data += data
        return page, offsets

    def close(self) -> None:
        """Fills the pages, ahead of a submit. The next is likely to need as much room."""
        pages, self._pages = self._pages, []
        for page in pages:
            if page.data:
                page.buffer.write_mapped(page.data)
            page.buffer.unmap()
        self._next_size = max(sum(len(page.data) for page in pages), _FEWEST_PAGE_BYTES)
