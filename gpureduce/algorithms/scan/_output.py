"""What a scan writes."""

from __future__ import annotations

from typing import Any

import attrs
import wgpu

from gpureduce._boxes import ceil_div
from gpureduce.gpu._code import Code, constants, flags
from gpureduce.gpu._device import binding_limit, window_alignment
from gpureduce.gpu._dispatch import Slice
from gpureduce.gpu._words import laid_out_words
from gpureduce.inputs._input import Input
from gpureduce.ops._elements import WGSL_NAMES, DType, widened
from gpureduce.runtime._recording import RESULT
from gpureduce.runtime._results import Layout, layout_of
from gpureduce.wesl import Scalar, Type

# Keeps positions well within u32.
_MOST_WINDOW_BYTES = 1 << 30
_ONE_WORD_NUMBERS = Scalar("f32"), Scalar("i32"), Scalar("u32")


@attrs.frozen
class Output:
    """An output for each channel of each element. See scan/output.wesl."""

    type: Type
    # The 8- or 16-bit type that outputs are stored as, if not as their own.
    narrow: DType | None
    per_element: int
    # Whether outputs follow each other as the elements of the one line do.
    is_flat: bool

    @classmethod
    def of(cls, result: Type, input: Input, is_flat: bool) -> Output:
        """A result of the type that elements were widened to goes back to their own."""
        element = input.form.element
        is_small = element.itemsize < 4 and element.kind != "b" and input.form.is_stored
        narrows = is_small and result == Scalar(WGSL_NAMES[widened(element)])
        return cls(result, element if narrows else None, input.numbers, is_flat)

    @property
    def _is_wide(self) -> bool:
        return self.is_flat and self.per_element == 1 and self.type in _ONE_WORD_NUMBERS

    @property
    def code(self) -> Code:
        write_word, narrow = "gpureduce::scan::output::write_word", self.narrow
        return (
            laid_out_words("result_words", self.type, "op::Finished", write_word)
            | constants(OUTPUTS=self.per_element)
            | flags(
                WIDE_OUTPUT=self._is_wide,
                NARROW_OUTPUT=narrow is not None,
                NARROW_8=narrow is not None and narrow.itemsize == 1,
                NARROW_BFLOAT=narrow is not None and narrow.name == "bfloat16",
            )
        )

    @property
    def layout(self) -> Layout:
        general = layout_of(self.type)
        if isinstance(self.type, Scalar) and self.type.name != "bool":
            # Decodes with no copy, which counts for a long scan.
            return Layout(general.dtype if self.narrow is None else self.narrow)
        return general

    def most(self, device: wgpu.GPUDevice) -> int:
        """How many elements' outputs a window can write."""
        room = min(binding_limit(device) - window_alignment(device), _MOST_WINDOW_BYTES)
        return room // (self.layout.dtype.itemsize * self.per_element)

    def bound(self, device: wgpu.GPUDevice, start: int, count: int, length: int) -> dict[str, Any]:
        """The resources for a window that spans `count` elements, in lines of `length`."""
        alignment, itemsize = window_alignment(device), self.layout.dtype.itemsize
        first, end = (n * self.per_element * itemsize for n in (start, start + count))
        # Two writable bindings may not overlap, so the wide one ends where the other can start.
        is_wide = self._is_wide and first % alignment == 0
        split = end - end % alignment if is_wide else first - first % alignment
        wide_bytes, word_bytes = max(split - first, 0), ceil_div(end - split, 4) * 4
        resources = {
            "scan_fours": Slice(RESULT, first, wide_bytes) if wide_bytes else None,
            "scan_words": Slice(RESULT, split, word_bytes) if word_bytes else None,
        }
        origin = (first - split) // min(itemsize, 4) % (1 << 32)
        job = {"count": length, "wide_quads": wide_bytes // (4 * itemsize), "origin": origin}
        return {**resources, "scan_job": job}
