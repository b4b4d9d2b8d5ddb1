"""The default launch shapes, for each kind of adapter and each job.

Figures are µs at 1080p, 4K and 8192², or for a buffer at 4K and 1 GiB. `python -m benchmarks sweep`
compares the rows for one channel of a texture with other shapes.
"""

from __future__ import annotations

import math
from typing import Literal

import attrs
import wgpu

from gpureduce._memo import memoised

Extent = tuple[int, int]

_ANY = math.inf
# Special cases of other jobs, whose shapes they take unless a policy has rows for them.
_CASE_OF = {"boxes": "lines", "row totals": "lines", "sums": "histogram"}
# Conditions by which the code for an element asks for other shapes: it has loops that count towards
# the driver's limit for a thread, or each copy of it is slow to compile.
SHORT_BLOCKS, FEW_COPIES = "SHORT_BLOCKS", "FEW_COPIES"
_SHORT_BLOCK = 16
# These jobs read their source twice unless a thread's block is one batch. With FEW_COPIES, a batch
# of two is about as fast as one of eight, and NVIDIA's driver compiles it many times sooner.
_ONE_BATCH_JOBS = "select", "scan"


@attrs.frozen
class LaunchShape:
    workgroup: Extent
    # Elements for each thread.
    block: Extent
    # Quads that a thread has in flight.
    batch: int
    # Whether whole tiles or whole batches get a second copy of the code, without bounds checks
    # (*masks*). That takes longer to compile.
    # A buffer's wide loads are only safe in whole tiles.
    unmasked: Literal["tiles", "batches"] | None = None
    # On a large source a default block grows up to this many times, to keep the tiles few.
    max_stretch: int = 1
    # The block grows only while this many tiles are left.
    fewest_tiles: int = 8192


@attrs.frozen(eq=False)
class Policy:
    # By job, then by the most words of a state that the shape is for. A reduction's job is its
    # input's: "texture" and "buffer" if one fetch brings a quad, else "texels" and "strided".
    shapes: dict[str, dict[float, LaunchShape]]
    is_cpu: bool = False
    # Whether workgroups may wait for each other. Then a reduction or a scan is one dispatch.
    waits: bool = False
    # Whether a workgroup's tree is folded in loops: less to compile, but slower to run.
    tree_loops: bool = False
    # wgpu checks each indirect dispatch with a dispatch of its own, which costs as much as this
    # many workgroups that have nothing to do.
    most_idle_workgroups: int = 4096
    # How many threads of a sort rank their keys together. Narrower subgroups use no ballots.
    warp: int = 32
    # What `Accumulate(window=)` may keep. WebGPU does not tell how much memory a device has.
    most_ring_bytes: int = 4 << 30

    def shape(self, job: str, words: int = 1, texel_bytes: int = 0) -> LaunchShape:
        job = job if job in self.shapes else _CASE_OF[job]
        narrow = self.shapes.get(f"{job} of {texel_bytes} bytes", {})
        shapes = {**self.shapes[job], **narrow} if words in narrow else self.shapes[job]
        return shapes[min(most for most in shapes if words <= most)]


# Measured on an H100. In a workgroup eight threads wide, 32 neighbours read texels that are stored
# together. Tiles of one batch keep the reads of the whole GPU close to each other.
DISCRETE = Policy(
    shapes={
        "texture": {
            # r32float sum: 6.8, 14.5, 87.7. With twice the block: 6.8, 14.8, 87.4.
            2: LaunchShape((8, 32), (8, 2), 4),
            # r32float argmax: 7.9, 15.7, 90.9. With masks: 8.0, 18.1, 99.5.
            4: LaunchShape((8, 32), (8, 2), 4, "batches"),
            # r32float stats: 17.2 at 4K. On an H200, masked batches of 2 compile in 0.7 of the
            # time, but run for 22 where this row takes 16.
            _ANY: LaunchShape((8, 32), (16, 2), 8, "batches"),
        },
        "texels": {
            # rgba16float sum of each channel: 26.2 at 4K. With twice the block: 26.8.
            4: LaunchShape((8, 32), (4, 2), 2),
            # rgba16float stats of the luminance: 27.6 at 4K.
            8: LaunchShape((8, 32), (16, 2), 2, "batches"),
            # rgba8unorm stats of rgb: 30.7 at 4K. With blocks of 16 × 8 in half the batch: 48.2.
            _ANY: LaunchShape((8, 16), (16, 6), 4, "batches"),
        },
        "buffer": {
            # float32 sum: 14.4, 336.6. With 256 threads the collector falls behind: 15.2, 459.
            1: LaunchShape((512, 1), (16, 1), 4, "tiles"),
            # float32 minmax: 15.2, 336.5. The row above: 14.9, 338.3.
            2: LaunchShape((512, 1), (32, 1), 8, "tiles"),
            # float32 argmax: 15.9, 341.
            4: LaunchShape((256, 1), (16, 1), 4, "tiles", max_stretch=8, fewest_tiles=4000),
            # float32 stats: 17.9 at 4K. With twice the tiles, which do not all fit at once: 20.4.
            _ANY: LaunchShape((256, 1), (32, 1), 4, "tiles", max_stretch=8, fewest_tiles=250),
        },
        "strided": {
            4: LaunchShape((256, 1), (16, 1), 2, max_stretch=4),
            _ANY: LaunchShape((128, 1), (32, 1), 1, "tiles"),
        },
        # With few bytes to wait for, masks and the number of tiles set the pace.
        "texture of 1 bytes": {
            # r8unorm at 4K: sum 7.8, max 8.8. With masks: 7.7, 9.6.
            1: LaunchShape((16, 16), (8, 4), 8, "tiles"),
            # r8unorm minmax: 5.6, 8.6, 34.8. At 8192², masks cost a tenth more.
            2: LaunchShape((8, 32), (16, 2), 8, "tiles"),
        },
        # r16float minmax: 5.7, 9.7, 46.7. With half the block: 5.8, 10.3, 50.7.
        "texture of 2 bytes": {2: LaunchShape((8, 32), (16, 2), 8)},
        # On an H200, the choice hardly matters where loads are wide. Rows of 4,099 floats, where
        # they are not, took a quarter longer with 256 threads and blocks of 32.
        "lines": {
            _ANY: LaunchShape((128, 1), (64, 1), 4, "tiles", max_stretch=2, fewest_tiles=2048)
        },
        # The lines of an image.
        "boxes": {
            4: LaunchShape((128, 1), (64, 1), 4, max_stretch=2, fewest_tiles=2048),
            # Stats of the rows of 4K r32float, and of rgba8uint: 19, 57. The row above: 25, 126.
            _ANY: LaunchShape((128, 1), (64, 1), 4, "batches", max_stretch=2, fewest_tiles=2048),
        },
        # One workgroup merges the rows' totals. The 2,160 of 4K take a µs longer with 128 threads.
        "row totals": {_ANY: LaunchShape((256, 1), (64, 1), 4, max_stretch=2, fewest_tiles=2048)},
        # By the words of a workgroup's table, each of which it must add to the global table.
        # Batches of 4 are no quicker, and take twice as long to compile.
        "histogram": {
            # 256 bins of 4K r32float: 19.0. The row below: 20.1.
            1024: LaunchShape((16, 32), (2, 4), 2, "tiles", max_stretch=64, fewest_tiles=1000),
            # Two quantiles: 68. The row above: 78.
            _ANY: LaunchShape((64, 8), (2, 4), 2, "tiles", max_stretch=64, fewest_tiles=500),
        },
        # A histogram whose cells have sums. Means of 576 labels at 4K: 37 for blobs, 56 for noise.
        # With half the threads, half as long again.
        "sums": {_ANY: LaunchShape((128, 8), (2, 8), 1, fewest_tiles=250)},
        # By the words of a key and its payloads. A workgroup has at least 256 threads.
        # 2²³ float32 on an H200: 323. With 512 threads: 371. With 20 keys for each, a third more.
        "sort": {_ANY: LaunchShape((256, 1), (16, 1), 4)},
        # For kernels that write about as much as they read.
        "elements": {_ANY: LaunchShape((32, 8), (2, 2), 1)},
        # By the channels of an element. A thread's block is one batch, of up to four quads.
        "values": {1: LaunchShape((16, 16), (4, 4), 4), _ANY: LaunchShape((16, 16), (2, 2), 1)},
        "pyramid": {4: LaunchShape((16, 16), (4, 4), 4), _ANY: LaunchShape((16, 16), (2, 2), 1)},
        # 2,000 random segments of 4K float32: 23.4. With 128 threads: 26.5.
        "segments": {_ANY: LaunchShape((64, 1), (4, 1), 1)},
        # The block's length is odd. With a batch of 1, the shader has loops in place of unrolled
        # code.
        "windows": {_ANY: LaunchShape((512, 1), (7, 1), 2)},
        # A state has a word for each channel.
        "select": {
            # Half of float32: 31.0 at 4K. With 128 or 512 threads, about a tenth more.
            1: LaunchShape((256, 1), (32, 1), 8),
            2: LaunchShape((256, 1), (16, 1), 4),
            _ANY: LaunchShape((256, 1), (8, 1), 2),
        },
        # A thread holds its whole block in registers, up to 64 words.
        "scan": {
            # 256 MiB of float32: 216. With 256 threads: 234.
            1: LaunchShape((512, 1), (32, 1), 8),
            # 256 MiB of uint32 into uint64: 478. With 128 threads: 498. With half the block: 558.
            2: LaunchShape((256, 1), (32, 1), 8),
            4: LaunchShape((256, 1), (8, 1), 8),
            16: LaunchShape((256, 1), (4, 1), 8),
            _ANY: LaunchShape((256, 1), (16, 1), 8),
        },
    },
    waits=True,
    most_ring_bytes=16 << 30,
)
# Not measured. Waiting on other workgroups is only known to pay on discrete GPUs. Workgroups have
# at most 256 threads, since Metal silently skips a dispatch with more than its shader allows.
INTEGRATED = Policy(
    shapes={job: rows for job, rows in DISCRETE.shapes.items() if job not in _CASE_OF}
    | {
        # With blocks long enough to sum in stages, stats of four channels fill the registers of
        # AMD's Renoir, or spill.
        "lines": {
            16: DISCRETE.shape("lines"),
            _ANY: LaunchShape((128, 1), (32, 1), 1, "tiles", fewest_tiles=2048),
        },
        "texels": DISCRETE.shapes["texels"] | {_ANY: LaunchShape((8, 16), (16, 2), 1)},
        "buffer": DISCRETE.shapes["buffer"]
        | {
            1: LaunchShape((256, 1), (32, 1), 8, "tiles"),
            2: LaunchShape((256, 1), (32, 1), 8, "tiles"),
        },
        "histogram": {
            _ANY: LaunchShape((32, 8), (2, 4), 2, "tiles", max_stretch=128, fewest_tiles=500)
        },
        "sort": {_ANY: LaunchShape((256, 1), (12, 1), 3)},
        "windows": {_ANY: LaunchShape((256, 1), (7, 1), 2)},
        "scan": DISCRETE.shapes["scan"] | {1: LaunchShape((256, 1), (32, 1), 8)},
    }
)
# Chosen for the time to compile, which in FXC grows faster than the code does: only small states
# get batches, and no block is long enough to be summed in stages. No workgroup waits, since wgpu
# makes atomic loads plain loads there, which need never see another workgroup's store.
DIRECTX = Policy(
    shapes={
        "sort": {_ANY: LaunchShape((256, 1), (8, 1), 2)},
        "elements": DISCRETE.shapes["elements"],
        "values": {_ANY: LaunchShape((16, 16), (2, 2), 1)},
        "pyramid": {_ANY: LaunchShape((16, 16), (2, 2), 1)},
        "segments": DISCRETE.shapes["segments"],
        "windows": {2: LaunchShape((256, 1), (7, 1), 2), _ANY: LaunchShape((256, 1), (7, 1), 1)},
        "texture": {2: LaunchShape((8, 32), (8, 2), 4), _ANY: LaunchShape((8, 32), (16, 2), 1)},
        "texels": {_ANY: LaunchShape((8, 16), (16, 2), 1)},
        "buffer": {
            2: LaunchShape((256, 1), (32, 1), 2, "tiles"),
            _ANY: LaunchShape((256, 1), (32, 1), 1),
        },
        "strided": {_ANY: LaunchShape((128, 1), (32, 1), 1)},
        "lines": {_ANY: LaunchShape((128, 1), (32, 1), 1, "tiles", fewest_tiles=2048)},
        "histogram": {_ANY: LaunchShape((32, 8), (2, 8), 1, max_stretch=64, fewest_tiles=500)},
        "select": {_ANY: LaunchShape((256, 1), (8, 1), 2)},
        "scan": {2: LaunchShape((256, 1), (8, 1), 2), _ANY: LaunchShape((64, 1), (4, 1), 1)},
    },
    tree_loops=True,
)
# Little code, since compiling it takes longer than most reductions do. Measured on lavapipe 22,
# in CPU time, where workgroups of more than one vector of 8 threads took up to twice as long.
# It also stops a thread's loops after 65,535 iterations in all, without a word.
CPU = Policy(
    shapes={
        # r32float sum: 5,300 at 1080p.
        "texture": {_ANY: LaunchShape((8, 1), (32, 16), 1)},
        # rgba32float sum: 8,300 at 1080p.
        "texels": {_ANY: LaunchShape((8, 1), (32, 16), 1)},
        "buffer": {_ANY: LaunchShape((16, 1), (512, 1), 1, "tiles")},
        "strided": {_ANY: LaunchShape((16, 1), (512, 1), 1)},
        "lines": {_ANY: LaunchShape((32, 1), (512, 1), 1, "tiles", fewest_tiles=1)},
        # Each element may cost a search.
        "histogram": {_ANY: LaunchShape((32, 1), (2, 2), 1, max_stretch=256, fewest_tiles=8)},
        "sort": {_ANY: LaunchShape((256, 1), (4, 1), 1)},
        "elements": {_ANY: LaunchShape((16, 2), (2, 2), 1)},
        "values": {_ANY: LaunchShape((16, 2), (2, 2), 1)},
        "select": {_ANY: LaunchShape((16, 1), (512, 1), 1)},
        "pyramid": {_ANY: LaunchShape((16, 2), (2, 2), 1)},
        "segments": {_ANY: LaunchShape((32, 1), (4, 1), 1)},
        "windows": {_ANY: LaunchShape((128, 1), (7, 1), 1)},
        # An operator may loop over a large accumulator.
        "scan": {
            **{8 << k: LaunchShape((16, 1), (512 >> k, 1), 1) for k in range(7)},
            _ANY: LaunchShape((16, 1), (4, 1), 1),
        },
    },
    is_cpu=True,
    most_idle_workgroups=16,
    most_ring_bytes=2 << 30,
)


def policy_of(device: wgpu.GPUDevice) -> Policy:
    info = device.adapter.info
    if policy := {"D3D12": DIRECTX, "Metal": INTEGRATED}.get(info["backend_type"]):
        return policy
    return {"DiscreteGPU": DISCRETE, "CPU": CPU}.get(info["adapter_type"], INTEGRATED)


def policy_for(device: wgpu.GPUDevice, conditions: frozenset[str]) -> Policy:
    """The device's policy, adjusted if the conditions have SHORT_BLOCKS or FEW_COPIES."""
    return _suited(policy_of(device), conditions & {SHORT_BLOCKS, FEW_COPIES})


@memoised
def _suited(policy: Policy, demands: frozenset[str]) -> Policy:
    def suited(job: str, shape: LaunchShape) -> LaunchShape:
        if FEW_COPIES in demands and job in _ONE_BATCH_JOBS and shape.batch > 1:
            shape = attrs.evolve(shape, batch=2, block=(min(shape.block[0], 8), 1))
        elif FEW_COPIES in demands:
            shape = attrs.evolve(shape, batch=1, unmasked=None)
        if SHORT_BLOCKS in demands and policy.is_cpu:
            height = min(shape.block[1], 2)
            block = min(shape.block[0], _SHORT_BLOCK // height), height
            stretch = min(shape.max_stretch, _SHORT_BLOCK // math.prod(block))
            shape = attrs.evolve(shape, block=block, max_stretch=stretch)
        return shape

    shapes = {
        job: {words: suited(job, shape) for words, shape in rows.items()}
        for job, rows in policy.shapes.items()
    }
    return attrs.evolve(policy, shapes=shapes) if demands else policy
