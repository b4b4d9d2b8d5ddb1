"""The dispatches that scan tiles through a tree of their totals. See kernels/scan/tree.wesl."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import attrs

from gpureduce.algorithms._fold import Fold
from gpureduce.algorithms._tiling import TiledChunk
from gpureduce.algorithms.scan._launch import ScanLaunch
from gpureduce.gpu._code import ShaderParts, flags
from gpureduce.runtime._proxies import Scratch
from gpureduce.runtime._recording import Kernel, Recording, split_grid

# Each node of the tree folds 2 to this power nodes below it, as in scan/tree.wesl.
_DIGIT_BITS = 5
# How often a workgroup looks for another's state before it gives up: a millisecond or two.
_PATIENCE = 4096
_IDLE_FIELDS = (
    *("iterations", "first_slot", "row_slots", "slots", "tiles", "levels", "level", "exclusive"),
    *("initial_kind", "groups", "count", "wide_quads", "line_quads", "origin"),
)
# The uniform `scan_job` with zeros, for the fields that a kernel does not read.
IDLE_JOB: dict[str, Any] = dict.fromkeys(_IDLE_FIELDS, 0) | {"first_tile": (0, 0, 0), "patience": 0}


@attrs.frozen(eq=False)
class TileScan:
    """Scans each tile with a workgroup, in one pass if workgroups may wait for each other."""

    recording: Recording
    fold: Fold
    launch: ScanLaunch
    # The input, the walk, the operator and the output.
    code: ShaderParts
    # Whether tiles past a length on the GPU do nothing.
    ends_early: bool = False
    max_workgroups: int | None = None

    def record(
        self,
        chunks: list[TiledChunk],
        shared: Mapping[str, Any],
        outputs_of: Callable[[TiledChunk], list[dict[str, Any]]] = lambda chunk: [{}],
    ) -> None:
        """Scans some lines, given the chunks that follow each other along them.

        A chunk is written once for each set of resources that `outputs_of` gives.
        """
        recording, launch = self.recording, self.launch
        code = launch.code | self.code
        code |= flags(SINGLE_PASS=launch.single_pass, ENDS_EARLY=self.ends_early)
        write, post_totals = Kernel("scan/tiles.wesl", code), Kernel("scan/totals.wesl", code)
        lines = chunks[0].grid[1]
        tiles = sum(chunk.grid[0] * chunk.grid[2] for chunk in chunks)
        levels = max(tiles - 1, 1).bit_length() // _DIGIT_BITS + 1
        slots = 2 * tiles * lines
        job = IDLE_JOB | shared.get("scan_job", {})
        job |= {"slots": slots, "tiles": tiles, "levels": levels, "patience": _PATIENCE}
        job |= {"iterations": launch.tiling.iterations, "tile_quads": launch.tiling.tile[0] // 4}
        tile_states: Any = self.fold.tile_states(recording.device, slots, lines)
        if self.ends_early or not launch.single_pass:
            tile_states = Scratch(tile_states.size)
        if self.ends_early and launch.single_pass:
            # Tiles past the length write no state, so their tags would fall out of step between
            # runs.
            recording.clear(tile_states)

        def sweep(kernel: Kernel, over: list[TiledChunk], level: int = 0) -> None:
            first_slot = 0
            for chunk in over:
                placed = {**job, "level": level, "first_slot": first_slot}
                placed |= chunk.resources.get("scan_job", {})
                given = {**shared, **chunk.resources, "posted_states": tile_states}
                for first, grid in split_grid(recording.device, chunk.grid, self.max_workgroups):
                    for outputs in outputs_of(chunk) if kernel is write else [{}]:
                        own = {**outputs, "scan_job": {**placed, "first_tile": first}}
                        recording.dispatch(kernel, given | own, grid)
                first_slot += chunk.grid[0]

        if not launch.single_pass:
            recording.rereads = True
            recording.spares.append(post_totals)
        if not launch.single_pass and tiles > 1:
            sweep(post_totals, chunks)
            for level in range(1, levels):
                if nodes := (tiles - 1) >> (_DIGIT_BITS * level):
                    sweep(post_totals, [chunks[0]._replace(grid=(nodes, lines, 1))], level)
        sweep(write, chunks)
