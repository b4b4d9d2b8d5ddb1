"""How a scan's tiles are shaped for a device and an accumulator."""

from __future__ import annotations

import attrs
import wgpu

from gpureduce._boxes import ceil_div
from gpureduce._errors import ArgumentError
from gpureduce._memo import memoised
from gpureduce.algorithms._fold import Fold, Request
from gpureduce.algorithms._tiling import Tiling
from gpureduce.gpu._code import ShaderParts, constants, flags, mounted
from gpureduce.gpu._device import most_threads
from gpureduce.policy._table import Policy

# A thread of scan/striped.wesl holds at most this many words, which must stay in registers.
_MOST_HELD_WORDS = 64
_OTHER_WORKGROUP_BYTES = 32
# The tiles' totals form a tree of up to six levels, and a workgroup holds 32 nodes of each.
_SUBTREES = 6 * 32
# A short line gets short blocks before it gets fewer threads than this.
_FEWEST_THREADS = 32


@attrs.frozen(eq=False)
class ScanLaunch:
    tiling: Tiling
    code: ShaderParts
    single_pass: bool


@memoised
def choose_scan_launch(
    device: wgpu.GPUDevice,
    policy: Policy,
    fold: Fold,
    request: Request,
    longest: int | None,
    job: str = "scan",
) -> ScanLaunch:
    memory = device.limits["max-compute-workgroup-storage-size"] - _OTHER_WORKGROUP_BYTES
    room, shape = memory // fold.state_bytes, fold.suited(policy.shape(job, fold.state_words))
    threads, block = min(shape.workgroup[0], most_threads(device)), shape.block[0]

    def needed(threads: int, is_capped: bool) -> int:
        """How many states a workgroup holds. A capped scan, which never falls, needs more."""
        return tree_states(threads) + is_capped * (2 * threads + 1 + _SUBTREES)

    if longest is not None:
        block = min(block, max(longest // _FEWEST_THREADS, 4))
        threads = min(threads, ceil_div(longest, block))
    is_capped = fold.instance.has_cap and needed(1, True) <= room
    while threads > 1 and needed(threads, is_capped) > room:
        threads //= 2
    threads = request.workgroup[0] if request.workgroup else threads
    request.check_threads(device, threads)
    if needed(threads, is_capped) > room:
        remedy = f"lower {request.names[0]}, or use" if tree_states(1) <= room else "use"
        raise ArgumentError(
            f"scanning accumulators of {fold.state_bytes:,} bytes with {threads} threads exceeds "
            f"the device's workgroup memory; {remedy} a smaller accumulator"
        )

    tile = threads * (request.block[0] if request.block else block), 1
    tiling = Tiling.of(threads, tile, shape.batch)
    quad_states = threads * tiling.batch + threads * tiling.batch // 32
    cap_states = threads + _SUBTREES if is_capped else 0
    # A striped scan reads each element once instead of twice, but must hold a tile in registers.
    striped = (
        not policy.is_cpu
        and tiling.iterations == 1
        and 4 * tiling.batch * fold.state_words <= _MOST_HELD_WORDS
        and tree_states(threads) + quad_states + threads + 1 + cap_states <= room
    )
    code = (
        mounted("tile", "scan/striped.wesl" if striped else "scan/blocked.wesl")
        | constants(TREE_STATES=tree_states(threads), QUAD_STATES=quad_states if striped else 0)
        | constants(SUBTREES=_SUBTREES)
        | flags(CAPPED=is_capped, TREE_LOOPS=policy.tree_loops)
    )
    tiling = tiling if striped else Tiling.of(threads, tile, 1, in_order=True)
    return ScanLaunch(tiling, code, policy.waits)


def tree_states(threads: int) -> int:
    """How many states all levels of the tree in scan/workgroup.wesl have."""
    above = ceil_div(threads, 4)
    return threads + (tree_states(above) if above > 1 else 1)
