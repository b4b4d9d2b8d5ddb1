"""From a default or forced launch shape to a tiling, within the limits of the device."""

from __future__ import annotations

import math

import attrs
import wgpu

from gpureduce._errors import ArgumentError
from gpureduce._memo import memoised
from gpureduce.algorithms._fold import Fold, Request
from gpureduce.algorithms._tiling import ChunkKernels, Tiling, iteration_code
from gpureduce.gpu._code import ShaderParts, flags
from gpureduce.gpu._device import most_threads
from gpureduce.inputs._input import Signature
from gpureduce.policy._table import Extent, Policy

_FEWEST_DEFAULT_THREADS = 32
# The *collector* is the workgroup that merges the tiles' states as they arrive, which saves a
# dispatch. It falls behind if its threads times a tile's elements are fewer than this. For 8192² on
# an H100, 64 threads collecting tiles of 1,024 took 323 µs, and two dispatches with tiles of 512
# took 94.
_COLLECTOR_PACE = 1 << 19
# The collector has two variables in workgroup memory, each of which counts as 16 bytes.
_COLLECTOR_BYTES = 32
# Beyond this many words, a state is cheaper in workgroup memory than in shuffles.
_MOST_SHUFFLED_WORDS = 2


@attrs.frozen(eq=False)
class TileLaunch:
    tiling: Tiling
    kernels: ChunkKernels
    # Whether the first tile's workgroup merges the others' states. See reduce/collect.wesl.
    collects: bool
    fewest_tiles: int
    max_stretch: int


@memoised
def choose_launch(
    device: wgpu.GPUDevice,
    policy: Policy,
    signature: Signature,
    fold: Fold,
    request: Request,
    samples: int | None = None,
) -> TileLaunch:
    """Give `samples`, the samples of a texel, if each tile has a result of its own.

    Such tiles never grow with the source, and their width is counted in whole texels.
    """
    shape = fold.suited(policy.shape(signature.job, fold.state_words, signature.texel_bytes))
    workgroup, spare_bytes = fitting_workgroup(device, shape.workgroup, fold, request)
    threads, block = math.prod(workgroup), request.block or shape.block
    tiling = Tiling.of(
        threads,
        (workgroup[0] * block[0] * (samples or 1), workgroup[1] * block[1]),
        shape.batch,
        is_image=signature.is_image,
        in_order=fold.in_order,
        square_quads=signature.gathers[fold.only_arithmetic] and not fold.in_order,
        # Only whole quads for each thread make the tile a whole number of patches.
        patch=workgroup if signature.is_image and block[0] % 2 == block[1] % 2 == 0 else None,
    )
    max_stretch = 1 if request.block or samples else shape.max_stretch
    collects = (
        policy.waits
        and not fold.in_order
        and samples is None
        and request.merge_block is None
        and request.max_workgroups is None
        # The collector's loops stay short.
        and threads >= 64
        and threads * math.prod(tiling.tile) >= _COLLECTOR_PACE
        and spare_bytes >= _COLLECTOR_BYTES
    )
    code: ShaderParts = signature.code | fold.code | iteration_code(tiling.iterations * max_stretch)
    code |= flags(
        SUBGROUPS=_shuffles(device, threads, fold),
        UNMASKED_TILES=shape.unmasked == "tiles",
        UNMASKED_BATCHES=shape.unmasked == "batches",
        TREE_LOOPS=policy.tree_loops,
        SOLE_SENDERS=collects,
        PAIRS=collects and fold.state_words <= 2,
    )
    root = "reduce/collect.wesl" if collects else "reduce/tiles.wesl"
    kernels = tiling.kernels(root, code)
    return TileLaunch(tiling, kernels, collects, shape.fewest_tiles, max_stretch)


def _shuffles(device: wgpu.GPUDevice, threads: int, fold: Fold) -> bool:
    return (
        "subgroup" in device.features
        # Lavapipe 22 miscounts the subgroups if the last one is partial.
        and threads % 32 == 0
        and not fold.in_order
        # Shuffled bools came out false on NVIDIA's driver.
        and not fold.holds_bool
        and fold.state_words <= _MOST_SHUFFLED_WORDS
    )


def fitting_workgroup(
    device: wgpu.GPUDevice, usual: Extent, fold: Fold, request: Request
) -> tuple[Extent, int]:
    """A workgroup with room for a state for each thread, and the bytes of memory it leaves.

    The workgroup is the one in `request`, or else `usual`, halved until it fits.
    """
    memory = device.limits["max-compute-workgroup-storage-size"]
    fit = memory // fold.state_bytes
    # A bulky operator is slow anyway, and may be a built-in that the user cannot make smaller.
    fewest = 1 if fold.instance.is_bulky else _FEWEST_DEFAULT_THREADS
    allowed = min(max(fit, fewest), most_threads(device))
    width, height = request.workgroup or usual
    while width * height > allowed and not request.workgroup:
        width, height = (width, height // 2) if height > 1 else (width // 2, 1)
    threads = width * height
    request.check_threads(device, threads)
    # Vulkan drivers do not check this themselves.
    if threads > fit:
        remedy = f"set {request.names[0]} to at most {fit} threads, or use" if fit else "use"
        raise ArgumentError(
            f"an accumulator of {fold.state_bytes:,} bytes for each of {threads} threads exceeds "
            f"the device's {memory:,} bytes of workgroup memory; {remedy} a smaller accumulator"
        )
    return (width, height), memory - threads * fold.state_bytes
