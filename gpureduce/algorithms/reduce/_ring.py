"""A result for each element, over the last runs. See kernels/reduce/ring.wesl and rows.wesl."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import attrs
import numpy as np
import wgpu

from gpureduce._boxes import (
    box_shape,
    box_start,
    ceil_div,
    ceil_power_of_two,
    floor_power_of_two,
    row_major_steps,
    runs,
)
from gpureduce._errors import ArgumentError
from gpureduce.algorithms._columns import element_tiling
from gpureduce.algorithms._fold import Fold
from gpureduce.algorithms._tiling import tiles_of
from gpureduce.gpu._code import flags
from gpureduce.gpu._device import binding_alignment, binding_limit
from gpureduce.inputs._selection import SelectedInput
from gpureduce.runtime._recording import Recording, Result, check_bindable, split_grid
from gpureduce.runtime._view import View

_RADIX = 16
_LARGEST_BUNDLE = 1024
_MOST_BOUND_BYTES = 1 << 32
_SHORTER = "use a shorter window, a smaller source, or an operator with a smaller accumulator"


@attrs.frozen
class Ring:
    """How a ring lies in memory. It is fixed for as long as the accumulation goes on."""

    window: int
    # Where each level's blocks start, and where the last level's end.
    first_rows: tuple[int, ...]
    bundle: int
    # A ring may be larger than a buffer can be. These are the slots of each of its buffers.
    banks: tuple[range, ...] = ()

    @classmethod
    def of(cls, recording: Recording, input: SelectedInput, fold: Fold, window: int) -> Ring:
        device, blocks = recording.device, [window]
        while blocks[-1] > _RADIX:
            blocks.append(ceil_div(blocks[-1], _RADIX))
        first_rows = tuple(itertools.accumulate(blocks, initial=len(blocks)))
        slots, slot_bytes = math.prod(input.extents), first_rows[-1] * fold.stored_bytes
        _check_fits(recording, window, slots * slot_bytes)
        # Several bundles fit a binding, even if weights make the states larger later.
        fitting = floor_power_of_two(binding_limit(device) // (16 * slot_bytes))
        ring = cls(window, first_rows, min(_LARGEST_BUNDLE, ceil_power_of_two(slots), fitting))
        steps, banks = row_major_steps(input.shape), []
        # Each bank is a chunk of the source, so that it takes one dispatch.
        for box in runs(input.shape, ring._chunk_elements(device, input, fold)) if slots else ():
            first = box_start(box, steps) * input.planes
            banks.append(range(first, first + math.prod(box_shape(box)) * input.planes))
        return attrs.evolve(ring, banks=tuple(banks))

    def _bundle_bytes(self, fold: Fold) -> int:
        return self.bundle * self.first_rows[-1] * fold.stored_bytes

    def _chunk_elements(self, device: wgpu.GPUDevice, input: SelectedInput, fold: Fold) -> int:
        """How many elements one dispatch can take. Its first and last bundles may be partial."""
        limit = min(binding_limit(device), device.limits["max-buffer-size"], _MOST_BOUND_BYTES)
        alignment, bundle_bytes = binding_alignment(device), self._bundle_bytes(fold)
        least = (ceil_div(input.planes - 1, self.bundle) + 1) * bundle_bytes + alignment
        check_bindable(device, least, "the window's states of one element", _SHORTER)
        slots = ((limit - alignment) // bundle_bytes - 1) * self.bundle + 1
        result_bytes = max(each.dtype.itemsize for each in (fold.layout, fold.host_layout) if each)
        results = limit // (result_bytes * fold.channels) - alignment // 4
        return max(min(slots, results) // input.planes, 1)

    def buffer_sizes(self, recording: Recording, fold: Fold) -> list[int]:
        sizes = [ceil_div(len(bank), self.bundle) * self._bundle_bytes(fold) for bank in self.banks]
        _check_fits(recording, self.window, sum(sizes))
        return sizes

    def record(
        self,
        recording: Recording,
        input: SelectedInput,
        fold: Fold,
        buffers: Sequence[wgpu.GPUBuffer],
        run_count: wgpu.GPUBuffer,
        result: Result,
    ) -> None:
        device, lines, bundle_bytes = recording.device, input.planes, self._bundle_bytes(fold)
        tiling = element_tiling(device, recording.policy, input.signature.is_image)
        words = fold.words(
            "ring_words",
            readers=(("read", "gpureduce::reduce::rows::read_word"),),
            writers=(("write", "gpureduce::reduce::rows::write_word"),),
        )
        code = input.signature.code | fold.code | words | flags("INTERLEAVED")
        kernels = tiling.kernels("reduce/ring.wesl", code)
        shared = {
            "lines": lines,
            "bundle_bits": self.bundle.bit_length() - 1,
            "rows": self.first_rows[-1],
            "window": self.window,
            "levels": len(self.first_rows) - 1,
            "first_rows": [(row, 0, 0, 0) for row in self.first_rows],
        }
        chunks = (
            tiles_of(input, tiling, self._chunk_elements(device, input, fold)) if buffers else []
        )
        for chunk, (bank, buffer) in itertools.product(
            chunks, zip(self.banks, buffers, strict=True)
        ):
            first = max(chunk.first * lines, bank.start)
            count = min((chunk.first + chunk.length) * lines, bank.stop) - first
            if count <= 0:
                continue
            skipped, first_slot = divmod(first - bank.start, self.bundle)
            size = ceil_div(first_slot + count, self.bundle) * bundle_bytes
            lead, states = recording.bound(
                View.of(buffer, np.dtype("u1"), (size,), skipped * bundle_bytes)
            )
            results = fold.slots(result).after(first).bound(device, count)
            job = shared | {
                "origin": (first_slot - first) % (1 << 32),
                "first_slot": first_slot,
                "slots": count,
                "first_result": (results["slots_job"]["first"] - first_slot) % (1 << 32),
                "first_word": lead // 4,
            }
            resources = chunk.resources | results | {"runs": run_count, "ring_states": states}
            for tile, grid in split_grid(device, chunk.grid):
                placed = {"ring_job": job | {"first_tile": tile}}
                recording.dispatch(kernels.for_chunk(chunk), resources | placed, grid)


def _check_fits(recording: Recording, window: int, size: int) -> None:
    if size > (most := recording.policy.most_ring_bytes):
        raise ArgumentError(
            f"a window of {window:,} runs would keep {size:,} bytes of states, and the limit on "
            f"this device is {most:,}; {_SHORTER}"
        )
