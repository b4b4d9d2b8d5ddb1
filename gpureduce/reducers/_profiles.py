"""The default launch shapes for each kind of adapter.

Figures are µs at 1080p, 4K and 8192², or for a buffer at 4K and 1 GiB. `python -m benchmarks sweep`
holds the rows for one channel of a texture against other shapes.
"""

from __future__ import annotations

import math
from typing import Literal

import attrs
import wgpu

from gpureduce.reducers._tiling import Reading, Size

_ANY = math.inf


@attrs.frozen
class Shape:
    workgroup: Size
    # Elements for each thread.
    block: Size
    # Quads that a thread has in flight.
    batch: int
    # What gets a copy of the code without masks, if it is whole. That takes longer to compile.
    # A buffer's wide loads are only safe in whole tiles.
    unmasked: Literal["tiles", "batches"] | None = None
    # On a large source a default block grows up to this many times, to keep the tiles few.
    max_stretch: int = 1
    # It grows only while this many tiles are left.
    fewest_tiles: int = 8192


@attrs.frozen
class Profile:
    """The defaults for a kind of adapter."""

    # By the kind of source and its `fetches_quads`, then by the most words of a state.
    shapes: dict[tuple[str, bool], dict[float, Shape]]
    # Whether the whole reduction is one dispatch. See reduce_collect.wesl.
    collects: bool
    # Beyond this many words, a state is cheaper in workgroup memory than in shuffles.
    max_shuffled_words: int
    merge_batch: int
    # What replaces `shapes` for one channel of a texture, by bytes of texel and words of state.
    narrow_texels: dict[tuple[int | None, int], Shape] = attrs.Factory(dict)

    def shape_for(self, reading: Reading, words: int) -> Shape:
        if reading.fetches_quads and (reading.texel_bytes, words) in self.narrow_texels:
            return self.narrow_texels[reading.texel_bytes, words]
        shapes = self.shapes[reading.kind, reading.fetches_quads]
        return shapes[min(most for most in shapes if words <= most)]


# Measured on an H100. In a workgroup eight threads wide, 32 neighbours read texels that are stored
# together. Tiles of one trip keep the reads of the whole GPU close to each other.
DISCRETE = Profile(
    shapes={
        ("texture", True): {
            # r32float sum: 6.8, 14.5, 87.7. With twice the block: 6.8, 14.8, 87.4.
            2: Shape((8, 32), (8, 2), 4),
            # r32float argmax: 7.9, 15.7, 90.9. With masks: 8.0, 18.1, 99.5.
            4: Shape((8, 32), (8, 2), 4, "batches"),
            # r32float stats: 8.4, 16.3, 92.7. With whole tiles unmasked instead: 9.2, 18.1, 91.9.
            _ANY: Shape((8, 32), (16, 2), 8, "batches"),
        },
        ("texture", False): {
            # rgba16float sum of each channel: 26.2 at 4K. With twice the block: 26.8.
            4: Shape((8, 32), (4, 2), 2),
            # rgba16float stats of the luminance: 27.6 at 4K.
            8: Shape((8, 32), (16, 2), 2, "batches"),
            # rgba16float stats of each channel: 52.7 at 4K. The row above: 76.
            _ANY: Shape((8, 16), (16, 8), 2, "batches"),
        },
        ("buffer", True): {
            # float32 sum: 14.4, 336.6. With 256 threads the collector falls behind: 15.2, 459.
            1: Shape((512, 1), (16, 1), 4, "tiles"),
            # float32 minmax: 15.2, 336.5. The row above: 14.9, 338.3.
            2: Shape((512, 1), (32, 1), 8, "tiles"),
            # float32 argmax: 15.9, 341.
            4: Shape((256, 1), (16, 1), 4, "tiles", max_stretch=8, fewest_tiles=4000),
            # float32 stats: 16.6, 349.
            _ANY: Shape((256, 1), (32, 1), 4, "tiles", max_stretch=4, fewest_tiles=500),
        },
        ("buffer", False): {
            4: Shape((256, 1), (16, 1), 2, max_stretch=4),
            _ANY: Shape((128, 1), (32, 1), 1, "tiles"),
        },
    },
    collects=True,
    max_shuffled_words=2,
    merge_batch=4,
    # With few bytes to wait for, masks and the number of tiles set the pace.
    narrow_texels={
        # r8unorm sum: 5.1, 7.8, 30.9.
        (1, 1): Shape((16, 16), (8, 4), 8),
        # r8unorm minmax: 5.2, 8.0, 33.4. With masks: 5.1, 8.3, 37.1.
        (1, 2): Shape((8, 32), (16, 2), 8, "tiles"),
        # r16float minmax: 5.7, 9.7, 46.7. With half the block: 5.8, 10.3, 50.7.
        (2, 2): Shape((8, 32), (16, 2), 8),
    },
)
# Waiting on other workgroups is only known to pay on discrete GPUs.
INTEGRATED = attrs.evolve(DISCRETE, collects=False)
# Little code, since compiling it takes longer than most reductions do. Measured on lavapipe 22,
# in CPU time, where workgroups of more than one vector of 8 threads took up to twice as long.
CPU = Profile(
    shapes={
        # r32float sum: 5,300 at 1080p.
        ("texture", True): {_ANY: Shape((8, 1), (32, 16), 1)},
        # rgba32float sum: 8,300 at 1080p.
        ("texture", False): {_ANY: Shape((8, 1), (32, 16), 1)},
        ("buffer", True): {_ANY: Shape((16, 1), (512, 1), 1, "tiles")},
        ("buffer", False): {_ANY: Shape((16, 1), (512, 1), 1)},
    },
    collects=False,
    max_shuffled_words=2,
    merge_batch=1,
)


def profile_of(device: wgpu.GPUDevice) -> Profile:
    kind = device.adapter.info["adapter_type"]
    return {"DiscreteGPU": DISCRETE, "CPU": CPU}.get(kind, INTEGRATED)
