"""How a scan's tiles are shaped for a device and an accumulator."""

from __future__ import annotations

import attrs
import wgpu

from gpureduce._errors import ArgumentError
from gpureduce.gpu._code import Code, constants, flags, mounted
from gpureduce.reducers import _profiles
from gpureduce.reducers._launch import Load, Request, check_workgroup, most_threads
from gpureduce.reducers._tiling import Tiling, ceil_div, tiling_for

# Threads, and elements for each.
_CPU_SHAPE = 16, 512
_GPU_SHAPE = 256, 32
# A thread of scan/striped.wesl holds at most this many words, which must stay in registers.
_MOST_HELD_WORDS = 64
_DEFAULT_HELD_WORDS = 32
_BLOCK_OF_LARGE_STATES = 16
_OTHER_WORKGROUP_BYTES = 16


@attrs.frozen
class ScanLaunch:
    tiling: Tiling
    code: Code
    single_pass: bool


def choose_scan_launch(device: wgpu.GPUDevice, load: Load, request: Request) -> ScanLaunch:
    profile = _profiles.profile_of(device)
    on_cpu = profile is _profiles.CPU
    memory = device.limits["max-compute-workgroup-storage-size"] - _OTHER_WORKGROUP_BYTES
    room = memory // load.state_bytes
    threads, block = _cpu_shape(load) if on_cpu else _gpu_shape(load)
    threads = min(threads, most_threads(device))
    while threads > 1 and _tree_states(threads) > room:
        threads //= 2
    threads = request.workgroup[0] if request.workgroup else threads
    block = request.block[0] if request.block else block
    check_workgroup((threads, 1), request.names[0], device)
    if _tree_states(threads) > room:
        remedy = f"lower {request.names[0]}, or use" if _tree_states(1) <= room else "use"
        raise ArgumentError(
            f"scanning accumulators of {load.state_bytes:,} bytes with {threads} threads exceeds "
            f"the device's workgroup memory; {remedy} a smaller accumulator"
        )

    tile = threads * block, 1
    tiling = tiling_for(threads, tile, 8, flat=True, in_order=False)
    quad_states = threads * tiling.batch + threads * tiling.batch // 32
    striped = (
        not on_cpu
        and tiling.trips == 1
        and 4 * tiling.batch * load.state_words <= _MOST_HELD_WORDS
        and _tree_states(threads) + quad_states + threads <= room
    )
    if not striped:
        tiling = tiling_for(threads, tile, 1, flat=True, in_order=True)
    code = (
        tiling.code
        | mounted("tile", "scan/striped.wesl" if striped else "scan/blocked.wesl")
        | constants(TREE_STATES=_tree_states(threads), QUAD_STATES=quad_states if striped else 0)
        | flags(SINGLE_PASS=profile.collects)
    )
    return ScanLaunch(tiling, code, profile.collects)


def _cpu_shape(load: Load) -> tuple[int, int]:
    """An operator may loop over a large accumulator, and Lavapipe 22 caps a thread's iterations."""
    threads, block = _CPU_SHAPE
    return threads, max(block // ceil_div(load.state_words, 8), 4)


def _gpu_shape(load: Load) -> tuple[int, int]:
    threads, block = _GPU_SHAPE
    while block > 4 and block * load.state_words > _DEFAULT_HELD_WORDS:
        block //= 2
    return (
        threads,
        block if block * load.state_words <= _MOST_HELD_WORDS else _BLOCK_OF_LARGE_STATES,
    )


def _tree_states(threads: int) -> int:
    """See scan/workgroup.wesl."""
    above = ceil_div(threads, 4)
    return threads + (_tree_states(above) if above > 1 else 1)
