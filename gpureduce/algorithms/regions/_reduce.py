"""An operator over regions: a state for each tile of a region, and then one for the region."""

from __future__ import annotations

import math

from gpureduce._boxes import ceil_div, floor_power_of_two
from gpureduce.algorithms._fold import Fold, Request
from gpureduce.algorithms._tiling import Tiling, check_in_rows, count_of
from gpureduce.algorithms.reduce._assignment import lanes_job
from gpureduce.algorithms.reduce._launch import fitting_workgroup
from gpureduce.algorithms.reduce._segments import with_carry
from gpureduce.algorithms.regions._tiles import FEWER_REGIONS, RegionTiling, grid_of, region_tiles
from gpureduce.gpu._code import constants, flags
from gpureduce.gpu._loop_limit import limits_loops
from gpureduce.groups._overlapping import InRegions
from gpureduce.inputs._input import Input
from gpureduce.outputs._slots import Slots
from gpureduce.runtime._recording import Kernel, Recording

# Many regions are mostly small, so each gets fewer threads: about this many for all of them.
_ALL_LANES, _FEWEST_LANES = 1 << 20, 8
# Tiles grow rather than be many more than this, since each has a state.
_MOST_TILES = 1 << 14
# Where the driver limits loops, tiles do not grow past this many quads for each thread.
_MOST_LANE_QUADS = 4096


class RegionFolder:
    """Cuts the regions into tiles once. `record` may then be called any number of times."""

    def __init__(
        self, recording: Recording, input: Input, fold: Fold, regions: InRegions, request: Request
    ) -> None:
        self._recording, self._input, self._fold, self._regions = recording, input, fold, regions
        signature, policy = input.signature, recording.policy_for(input.signature.code, fold.code)
        if fold.in_order and signature.is_image:
            check_in_rows(input)
        shape = fold.suited(policy.shape("boxes", fold.state_words))
        workgroup, _ = fitting_workgroup(recording.device, shape.workgroup, fold, request)
        self._threads = math.prod(workgroup)
        wanted = max(floor_power_of_two(_ALL_LANES // regions.count), _FEWEST_LANES)
        self._lanes = lanes = min(wanted, self._threads)
        most = _MOST_TILES
        if limits_loops(recording.device):
            most = max(most, regions.count * count_of(input) // (lanes * _MOST_LANE_QUADS))
        quads = ceil_div(lanes * math.prod(request.block or shape.block), 4)
        tiling = RegionTiling(
            quads, min(most.bit_length(), 30), fold.in_order, self._threads // lanes
        )
        self._chunks = list(region_tiles(recording, input, regions, tiling))

        self._code = (
            fold.code | constants(WORKGROUP=self._threads) | flags(TREE_LOOPS=policy.tree_loops)
        )
        gathers = signature.gathers[fold.only_arithmetic] and not fold.in_order
        # A quad of several channels has that many loads in flight already.
        batch = shape.batch if fold.channels == 1 else 1
        one_thread = Tiling(
            1, (4 * batch, 1), batch, 1, in_order=fold.in_order, square_quads=gathers
        )
        code = signature.code | self._code | one_thread.code | flags("MANY_ITERATIONS")
        self._kernel = Kernel("regions/fold.wesl", code)

    def record(self, into: Slots) -> None:
        recording, fold, planes = self._recording, self._fold, self._input.planes
        count, slots = self._regions.count, self._regions.count * planes
        into = with_carry(recording, fold, into, slots, len(self._chunks))
        carries = into.states.buffer is not None
        conditions = flags("MERGING", CARRIES=carries, ONLY_RESULTS=not carries)
        merging = Kernel("regions/fold.wesl", self._code | conditions)
        for tiled in self._chunks:
            states = fold.states(recording, tiled.most * planes, FEWER_REGIONS)
            resources = tiled.resources | {"region_fold_job": {"planes": planes}}
            own = fold.slots(states=states).bound(recording.device, tiled.most * planes)
            own["lines_job"] = lanes_job(tiled.most, self._threads, self._lanes)
            recording.dispatch(tiled.applied_to(self._kernel), resources | own, tiled.grid)
            own = into.bound(recording.device, slots)
            own["lines_job"] = lanes_job(count, self._threads, self._lanes)
            own["regions"] = tiled.resources["regions"]
            own |= {"region_fold_job": {"planes": planes}, "earlier_states": states}
            grid = grid_of(ceil_div(count, self._threads // self._lanes), planes)
            recording.dispatch(merging, own, grid)
            into = into._replace(continued=slots)
