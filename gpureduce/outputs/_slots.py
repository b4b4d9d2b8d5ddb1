"""Buffers with a slot for each result, and for each state that a later dispatch goes on from."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import wgpu

from gpureduce.gpu._dispatch import Slice


class SlotBuffer(NamedTuple):
    """A buffer, or None if the kernel does not write it, and the bytes of one slot."""

    buffer: Any
    slot_bytes: int


class Slots(NamedTuple):
    """Where a kernel writes results, states or both, from slot `first`. See outputs/slots.wesl."""

    results: SlotBuffer
    host_results: SlotBuffer
    states: SlotBuffer
    first: int = 0
    # This many slots already hold a state, which the new state is combined with.
    continued: int = 0

    @property
    def slot_bytes(self) -> int:
        """The most bytes that one slot takes in any of the buffers."""
        return max(size for buffer, size in self[:3] if buffer)

    def after(self, count: int) -> Slots:
        return self._replace(first=self.first + count)

    def bound(self, device: wgpu.GPUDevice, count: int, width: int = 1) -> dict[str, Any]:
        """The bindings for the next `count` slots, for a kernel that takes `width` slots as one."""
        alignment = device.limits["min-storage-buffer-offset-alignment"]
        steps = (alignment // math.gcd(alignment, size) for buffer, size in self[:3] if buffer)
        lead = self.first % math.lcm(width, *steps)
        # A binding must start at an aligned byte, and so may start `lead` slots early.
        results, host_results, states = (
            buffer and Slice(buffer, (self.first - lead) * size, (lead + count) * size)
            for buffer, size in self[:3]
        )
        job = {
            "first": lead // width,
            "finishes": bool(results),
            "keeps": bool(states),
            "continued": self.continued,
        }
        return {
            "fold_results": results,
            "host_results": host_results,
            "fold_partials": states,
            "slots_job": job,
        }
