"""The default launch shapes for each kind of adapter."""

from __future__ import annotations

import attrs
import wgpu

from gpureduce.reducers._tiling import Size


@attrs.frozen
class Shape:
    workgroup: Size
    # Elements for each thread.
    block: Size
    # Quads that a thread has in flight.
    batch: int
    # Whether whole tiles get a copy of the code that has no masks. It takes longer to compile.
    unmasked: bool = False
    # On a large source a default block grows up to this many times, to keep the tiles few.
    max_stretch: int = 1


@attrs.frozen
class Profile:
    """The defaults for a kind of adapter."""

    # By the kind of source, and by whether one fetch brings a whole quad: a shape for accumulators
    # of up to 2 words, one for up to 4, and one for more.
    shapes: dict[tuple[str, bool], tuple[Shape, Shape, Shape]]
    # Whether the whole reduction is one dispatch. See reduce_collect.wesl.
    collects: bool
    # Beyond this many words, a state is cheaper in workgroup memory than in shuffles.
    max_shuffled_words: int
    merge_batch: int


DISCRETE = Profile(
    shapes={
        ("texture", True): (
            Shape((16, 16), (8, 2), 4),
            Shape((16, 8), (8, 8), 4, unmasked=True),
            Shape((16, 16), (8, 8), 4, unmasked=True),
        ),
        ("texture", False): (
            Shape((16, 16), (8, 2), 2),
            Shape((16, 8), (8, 8), 1, unmasked=True),
            Shape((16, 8), (8, 8), 1, unmasked=True),
        ),
        ("buffer", True): (
            Shape((256, 1), (16, 1), 4, unmasked=True, max_stretch=8),
            Shape((128, 1), (64, 1), 4, unmasked=True, max_stretch=2),
            Shape((256, 1), (64, 1), 4, unmasked=True, max_stretch=2),
        ),
        ("buffer", False): (
            Shape((256, 1), (16, 1), 2, max_stretch=4),
            Shape((128, 1), (32, 1), 1, unmasked=True),
            Shape((128, 1), (32, 1), 1, unmasked=True),
        ),
    },
    collects=True,
    max_shuffled_words=1,
    merge_batch=4,
)
# Waiting on other workgroups is only known to pay on discrete GPUs.
INTEGRATED = attrs.evolve(DISCRETE, collects=False)
# Little code, since compiling it takes longer than most reductions do.
CPU = Profile(
    shapes={
        ("texture", True): (Shape((8, 2), (16, 32), 1),) * 3,
        ("texture", False): (Shape((8, 2), (16, 32), 1),) * 3,
        # A buffer's wide loads are only safe in whole tiles.
        ("buffer", True): (Shape((16, 1), (512, 1), 1, unmasked=True),) * 3,
        ("buffer", False): (Shape((16, 1), (512, 1), 1),) * 3,
    },
    collects=False,
    max_shuffled_words=2,
    merge_batch=1,
)


def profile_of(device: wgpu.GPUDevice) -> Profile:
    kind = device.adapter.info["adapter_type"]
    return {"DiscreteGPU": DISCRETE, "CPU": CPU}.get(kind, INTEGRATED)
