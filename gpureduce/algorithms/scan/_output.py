"""What a scan writes. See kernels/scan/output.wesl."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np
import wgpu

from gpureduce._boxes import ceil_div
from gpureduce._typing import DType
from gpureduce.algorithms._fold import Fold
from gpureduce.algorithms._tiling import MOST_CHUNK_BYTES
from gpureduce.gpu._code import ShaderParts, constants, flags
from gpureduce.gpu._device import binding_alignment, binding_limit
from gpureduce.gpu._dispatch import Slice
from gpureduce.gpu._words import laid_out_words, packed_words, scalars_of
from gpureduce.runtime._results import Layout, layout_of
from gpureduce.wesl import Scalar, Type

_TYPE, _WRITE_WORD = "gpureduce::scan::output::Output", "gpureduce::scan::output::write_word"


@attrs.frozen
class Output:
    """A result for each channel of each element, or with no `type` a state for each element."""

    fold: Fold
    planes: int
    type: Type | None = None
    is_for_host: bool = False
    # The 8- or 16-bit type that outputs are stored as, if not as their own.
    narrow: DType | None = None

    @property
    def per_element(self) -> int:
        return self.planes * (self.fold.channels if self.type else 1)

    @property
    def layout(self) -> Layout:
        if self.type is None:
            return Layout(np.dtype((np.uint32, (self.fold.state_words,))))
        general = layout_of(self.type)
        if general.dtype.kind in "iuf" and self.type != Scalar("bool"):
            # Decodes with no copy, which counts for a long scan.
            return Layout(general.dtype if self.narrow is None else self.narrow)
        return general

    @property
    def can_be_wide(self) -> bool:
        """Whether four outputs that follow each other can be stored together."""
        if self.type is None:
            return self.per_element == self.fold.state_words == 1
        names = [scalar.name for _, scalar, _ in scalars_of(self.type)]
        return self.per_element == 1 and self.layout.dtype.kind in "iuf" and names != ["bool"]

    def code(self, is_wide: bool) -> ShaderParts:
        narrow = self.narrow
        is_signed = narrow is not None and narrow.kind == "i"
        code = constants(OUTPUTS=self.per_element, PLANES=self.planes) | flags(
            TO_STATES=self.type is None,
            FOR_HOST=self.is_for_host,
            WIDE_OUTPUT=is_wide,
            WIDE_PAIRS=is_wide and self.layout.dtype.itemsize == 8,
            NARROW_OUTPUT=narrow is not None,
            NARROW_8=narrow is not None and narrow.itemsize == 1,
            NARROW_BFLOAT=narrow is not None and narrow.name == "bfloat16",
            NARROW_CLAMPS=is_signed and self.fold.traits.picks_element,
        )
        if self.type is None:
            return code | self.fold.words("output_words", writers=(("write", _WRITE_WORD),))
        code |= laid_out_words("output_words", self.type, _TYPE, _WRITE_WORD)
        return code | packed_words("pair_words", self.type, _TYPE) if is_wide else code

    def most(self, device: wgpu.GPUDevice) -> int:
        """How many elements' outputs a chunk can write."""
        room = min(binding_limit(device) - binding_alignment(device), MOST_CHUNK_BYTES)
        return room // (self.layout.dtype.itemsize * self.per_element)

    def bound(
        self,
        device: wgpu.GPUDevice,
        buffer: Any,
        start: int,
        count: int,
        length: int,
        is_wide: bool,
    ) -> dict[str, Any]:
        """The resources for a chunk of `count` elements from `start`, in lines of `length`."""
        alignment, itemsize = binding_alignment(device), self.layout.dtype.itemsize
        first, end = (n * self.per_element * itemsize for n in (start, start + count))
        # Two writable bindings may not overlap. So the binding for wide stores ends at an aligned
        # offset, where the binding for single words starts.
        is_wide = is_wide and first % alignment == 0 and (count == length or length % 4 == 0)
        split = end - end % alignment if is_wide else first - first % alignment
        wide_bytes, word_bytes = max(split - first, 0), ceil_div(end - split, 4) * 4
        resources = {
            "scan_fours": Slice(buffer, first, wide_bytes) if wide_bytes else None,
            "scan_words": Slice(buffer, split, word_bytes) if word_bytes else None,
        }
        job = {
            "count": length,
            "wide_quads": wide_bytes // (4 * itemsize),
            "line_quads": length // 4,
            "origin": (first - split) // min(itemsize, 4) % (1 << 32),
        }
        return {**resources, "scan_job": job}
