"""Records the passes of a moving window. See kernels/windows/slide.wesl."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import wgpu

from gpureduce._errors import ArgumentError
from gpureduce.algorithms._fold import Fold, fold_of
from gpureduce.algorithms.windows._tiles import Pass, Tiles, best_tiles
from gpureduce.gpu._code import ShaderParts, constants, flags, generated
from gpureduce.gpu._device import most_threads
from gpureduce.gpu._words import packed_words
from gpureduce.inputs._input import Signature
from gpureduce.policy._table import Extent, Policy
from gpureduce.runtime._recording import Kernel, Recording, split_grid

_BLOCK_FUNCTIONS = {
    "blocks": ("hold", "release", "write_prefix", "make_suffix", "append_blocks", "append_element"),
    "transfer": ("locate_short", "locate_long", "load", "lift", "store"),
}
_TRANSFER = "gpureduce::windows::transfer"
_WARP = 32
# Beyond this many words, a block no longer fits a thread's registers.
_MOST_UNROLLED_WORDS = 12
_NO_STEPS = 0, 0, 0, 0


class Port(NamedTuple):
    """What a pass reads or writes: the source, states, or results."""

    resources: Mapping[str, Any]
    # What a step along x, y, the layers and the numbers adds to a slot.
    steps: tuple[int, ...] = _NO_STEPS
    # For states, the slots of one word. For results, the first slot.
    slots: int = 0
    first: int = 0
    # For the source: the kernel that reads it, and how an image's axes lie.
    kernel: Kernel | None = None
    is_image: bool = False
    is_transposed: bool = False

    def with_steps(self, steps: tuple[int, ...]) -> Port:
        """With other steps along x, y and the layers."""
        return self._replace(steps=(*steps, self.steps[3]))


def _block_package(block: int, unrolls: bool) -> ShaderParts:
    """The package `block`. Unrolled code keeps a block in registers, but compiles slowly."""
    lines = ["import gpureduce::windows::job::slide_job;"]
    for module, names in _BLOCK_FUNCTIONS.items():
        for name in names:
            callee = f"gpureduce::windows::{module}::{name}"
            body = f"for (var nth = 0u; nth < slide_job.block; nth++) {{ {callee}(nth); }}"
            calls = " ".join(f"{callee}({nth}u);" for nth in range(block))
            lines.append(f"fn {name}() {{ {calls if unrolls else body} }}")
    return generated("block", "\n".join(lines))


def stored_copies(fold: Fold) -> int:
    """A mean that may overflow has room for a shrunk copy. See kernels/windows/overflow.wesl."""
    conditions = fold.code.conditions
    return 2 if "KNOWN_COUNT" in conditions and "BOUNDED" not in conditions else 1


class _Shape(NamedTuple):
    threads: int
    block: int
    code: ShaderParts


def _shape(device: wgpu.GPUDevice, policy: Policy, fold: Fold) -> _Shape:
    """The policy's shape for a fold of one channel, cut to fit the workgroup memory."""
    shape = fold.suited(policy.shape("windows", fold.state_words))
    block, memory = shape.block[0], device.limits["max-compute-workgroup-storage-size"]
    # Each of the four variables is rounded up to 16 bytes.
    fit = (memory - 64) // ((block + 2) * fold.state_bytes)
    if fit < 2:
        raise ArgumentError(
            f"a window needs {2 * (block + 2)} accumulators of {fold.state_bytes:,} bytes in the "
            f"device's {memory:,} bytes of workgroup memory; use a smaller accumulator"
        )
    threads = min(shape.workgroup[0], most_threads(device), fit - fit % _WARP or fit)
    code = packed_words(
        "accumulator_words",
        fold.instance.accumulator,
        "op::Acc",
        readers=(
            ("read_input", f"{_TRANSFER}::input_word"),
            ("read_middle", f"{_TRANSFER}::middle_word"),
        ),
        writers=(("write", f"{_TRANSFER}::write_word"),),
    )
    code |= _block_package(block, shape.batch > 1 and fold.state_words <= _MOST_UNROLLED_WORDS)
    return _Shape(threads, block, code | constants(THREADS=threads, BLOCK=block))


class Slider:
    """Slides windows of one operator, for each of `numbers` channels or planes by itself."""

    def __init__(
        self, recording: Recording, signature: Signature, fold: Fold, numbers: int
    ) -> None:
        self._recording, self._signature, self._numbers = recording, signature, numbers
        self._fold = fold
        self._one = fold_of(recording.device, fold.op, fold.element, 1)
        policy = recording.policy_for(signature.code, fold.code)
        self._shape = _shape(recording.device, policy, self._one)
        code = self._one.code | self._shape.code | flags("STATES")
        self._state_kernel = Kernel("windows/slide.wesl", code)
        # So that another size of window compiles nothing.
        recording.spares.append(self._state_kernel)

    def source_kernel(self, is_nested: bool) -> Kernel:
        code = self._signature.code | self._fold.code | self._shape.code
        manner = flags(IMAGE=self._signature.is_image, NESTED=is_nested)
        return Kernel("windows/slide.wesl", code | manner)

    def cost(self, sweep: Pass, is_image: bool = False) -> float:
        return best_tiles(sweep, self._shape.threads, self._shape.block, is_image)[0]

    def states(self, extents: Extent, layers: int) -> Port:
        """Room for states, row-major, one number after the other."""
        (width, height), count = extents, math.prod(extents) * layers
        slots = count * self._numbers * stored_copies(self._fold)
        buffer = self._one.states(self._recording, slots, "use a smaller window")
        return Port({"states": buffer}, (1, width, width * height, count), slots)

    def record(self, sweep: Pass, source: Port, target: Port, *, is_whole: bool = True) -> None:
        """Unless it `is_whole`, the pass finds the middles of another's windows."""
        _, tiles = best_tiles(sweep, self._shape.threads, self._shape.block, source.is_image)
        assert tiles is not None
        middles = Port({})
        if tiles.long_axis is not None:
            cells, count = tiles.period_cells, tiles.periods * tiles.period_cells
            extents = [tiles.along(sweep.outputs, length) for length in (count + cells, count)]
            totals, middles = (self.states(each, sweep.layers) for each in extents)
            totalling = sweep._replace(outputs=extents[0])
            self._dispatch(totalling, tiles, source, totals, Port({}), makes_totals=True)
            # A cell's middle starts with the next cell.
            window, lead = tiles.along((1, 1), cells - 1), tiles.along((0, 0), -1)
            inner = Pass(extents[0], extents[1], sweep.layers, window, lead)
            self.record(inner, totals, middles, is_whole=False)
        self._dispatch(sweep, tiles, source, target, middles, is_whole=is_whole)

    def _dispatch(
        self,
        sweep: Pass,
        tiles: Tiles,
        source: Port,
        target: Port,
        middles: Port,
        *,
        makes_totals: bool = False,
        is_whole: bool = False,
    ) -> None:
        job = tiles.uniform(sweep.window) | {
            "numbers": self._numbers,
            "block": self._shape.block,
            "inputs": sweep.inputs,
            "outputs": sweep.outputs,
            "window": sweep.window,
            "lead": [each % (1 << 32) for each in sweep.lead],
            "first_output": target.first,
            "makes_totals": makes_totals,
            "finishes": "states" not in target.resources,
            "has_whole_windows": is_whole,
            "is_transposed": source.is_transposed,
        }
        resources: dict[str, Any] = {"fold_results": None, "host_results": None}
        for name, port in ("input", source), ("middle", middles), ("output", target):
            own = dict(port.resources)
            job |= {f"{name}_steps": port.steps, f"{name}_slots": port.slots}
            resources |= {f"{name}_states": own.pop("states", None)} | own
        across, down = tiles.totals_grid if makes_totals else tiles.grid
        kernel, whole = (
            source.kernel or self._state_kernel,
            (across * self._numbers, down, sweep.layers),
        )
        for first, grid in split_grid(self._recording.device, whole):
            placed = {"slide_job": job | {"first_tile": first}}
            self._recording.dispatch(kernel, resources | placed, grid)
