"""A buffer with a slot for each result, or for each state that a later dispatch merges."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import wgpu

from gpureduce.gpu._dispatch import Slice


class Slots(NamedTuple):
    """From the slot `first` of a buffer. kernels/outputs/slots.wesl writes them."""

    buffer: Any
    slot_bytes: int
    # Whether they hold finished results.
    finishes: bool
    first: int = 0

    def after(self, count: int) -> Slots:
        return self._replace(first=self.first + count)

    def bound(self, device: wgpu.GPUDevice, count: int) -> tuple[dict[str, Any], int]:
        """The resources that reach the next `count` slots, and the first one's number there."""
        size, alignment = self.slot_bytes, device.limits["min-storage-buffer-offset-alignment"]
        # Whole fours, since a kernel may take four slots for one.
        lead = self.first % (math.lcm(alignment, 4 * size) // size)
        part = Slice(self.buffer, (self.first - lead) * size, (lead + count) * size)
        results, partials = (part, None) if self.finishes else (None, part)
        return {"fold_results": results, "fold_partials": partials}, lead
