"""The default launch shapes for each kind of adapter.

The rows for one channel of a texture come from `python -m benchmarks sweep`. Their figures are µs
at 1080p, 4K and 8192², and then the worst ratio to the sweep's best shape.
"""

from __future__ import annotations

import attrs
import wgpu

from gpureduce.reducers._tiling import Reading, Size


@attrs.frozen
class Shape:
    workgroup: Size
    # Elements for each thread.
    block: Size
    # Quads that a thread has in flight.
    batch: int
    # Whether all but the edges get a copy of the code without masks. It takes longer to compile.
    unmasked: bool = False
    # On a large source a default block grows up to this many times, to keep the tiles few.
    max_stretch: int = 1
    # It grows only while this many tiles are left.
    fewest_tiles: int = 8192


@attrs.frozen
class Profile:
    """The defaults for a kind of adapter."""

    # By the kind of source, and by whether one fetch brings a whole quad: shapes for states
    # of up to 2, 4 and 8 words, and of more. The last one given serves the rest.
    shapes: dict[tuple[str, bool], tuple[Shape, ...]]
    # Whether the whole reduction is one dispatch. See reduce_collect.wesl.
    collects: bool
    # Beyond this many words, a state is cheaper in workgroup memory than in shuffles.
    max_shuffled_words: int
    merge_batch: int
    # What replaces those for whole quads of a texture, by bytes of texel and words of state.
    narrow_texels: dict[tuple[int | None, int], Shape] = attrs.Factory(dict)

    def shape_for(self, reading: Reading, words: int) -> Shape:
        """`words` is the size of a state."""
        if reading.fetches_quads and (reading.texel_bytes, words) in self.narrow_texels:
            return self.narrow_texels[reading.texel_bytes, words]
        weight = (words > 2) + (words > 4) + (words > 8)
        shapes = self.shapes[reading.kind, reading.fetches_quads]
        return shapes[min(weight, len(shapes) - 1)]


# Measured on an H100. A workgroup eight threads wide reads what the GPU stores together. Tiles of
# one trip keep the reads of the whole GPU close to each other, which stretched ones do not.
DISCRETE = Profile(
    shapes={
        ("texture", True): (
            Shape((8, 32), (8, 2), 4),
            Shape((8, 32), (8, 2), 4, unmasked=True),
            Shape((8, 32), (16, 2), 8, unmasked=True),
        ),
        ("texture", False): (
            Shape((8, 32), (4, 2), 2),
            Shape((8, 32), (4, 2), 2),
            Shape((8, 32), (16, 2), 2, unmasked=True),
            Shape((8, 16), (16, 8), 2, unmasked=True),
        ),
        ("buffer", True): (
            Shape((512, 1), (16, 1), 4, unmasked=True),
            Shape((256, 1), (16, 1), 4, unmasked=True, max_stretch=8, fewest_tiles=4000),
            Shape((256, 1), (32, 1), 4, unmasked=True, max_stretch=4, fewest_tiles=500),
        ),
        ("buffer", False): (
            Shape((256, 1), (16, 1), 2, max_stretch=4),
            Shape((256, 1), (16, 1), 2, max_stretch=4),
            Shape((128, 1), (32, 1), 1, unmasked=True),
        ),
    },
    collects=True,
    max_shuffled_words=2,
    merge_batch=4,
    # With few bytes to wait for, the number of tiles sets the pace.
    narrow_texels={
        (1, 1): Shape((16, 16), (8, 4), 8),
        (1, 2): Shape((16, 16), (8, 4), 8),
    },
)
# Waiting on other workgroups is only known to pay on discrete GPUs.
INTEGRATED = attrs.evolve(DISCRETE, collects=False)
# Little code, since compiling it takes longer than most reductions do. Measured on lavapipe 22,
# in CPU time, where workgroups of more than one vector of 8 threads took up to twice as long.
CPU = Profile(
    shapes={
        # r32float sum: 7,700, 22,400, 154,000; 1.11.
        ("texture", True): (Shape((8, 1), (32, 16), 1),),
        # rgba32float sum: 9,400, 30,900, 251,000; 1.09.
        ("texture", False): (Shape((8, 1), (32, 16), 1),),
        # A buffer's wide loads are only safe in whole tiles.
        ("buffer", True): (Shape((16, 1), (512, 1), 1, unmasked=True),),
        ("buffer", False): (Shape((16, 1), (512, 1), 1),),
    },
    collects=False,
    max_shuffled_words=2,
    merge_batch=1,
)


def profile_of(device: wgpu.GPUDevice) -> Profile:
    kind = device.adapter.info["adapter_type"]
    return {"DiscreteGPU": DISCRETE, "CPU": CPU}.get(kind, INTEGRATED)
