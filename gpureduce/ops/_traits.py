"""What an operator declares about itself, so that algorithms need not know operators by name."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import attrs

AtomicMethod = Literal[
    "count",
    "sum",
    "exact sum",
    "sum and count",
    "extremes",
    "index of extreme",
    "first or last",
    "moments",
    "moments and extremes",
]


@attrs.frozen
class Traits:
    """The defaults are safe for any operator."""

    # Whether the operator takes 64-bit elements as two words, on a device that lacks their type.
    takes_soft: bool = False
    # Whether the results come from arithmetic on floats, and not from their bits. A GPU may
    # then flush subnormals anyway, so texels may be read in a way that flushes them.
    only_arithmetic: bool = False
    # Whether the operator is known to add or multiply floats, whose errors grow in a long chain.
    rounds: bool = False
    reads_index: bool = True
    # Whether the result is one of the elements.
    picks_element: bool = False
    # How integer atomics can combine the accumulators, if they can. See kernels/reduce/atomic.wesl.
    atomic: AtomicMethod | None = None
    # A shader module that folds a batch of float32 in less time than `lift` and `combine` would.
    batch_folder: str | None = None

    @classmethod
    def of_parts(cls, parts: Sequence[Traits]) -> Traits:
        takes_soft = all(part.takes_soft for part in parts)
        return cls(
            takes_soft,
            all(part.only_arithmetic for part in parts),
            takes_soft and any(part.rounds for part in parts),
            any(part.reads_index for part in parts),
            atomic="extremes" if all(part.atomic == "extremes" for part in parts) else None,
        )


_EXACT = Traits(takes_soft=True, reads_index=False)
_ROUNDING = attrs.evolve(_EXACT, rounds=True)
_ARITHMETIC = attrs.evolve(_ROUNDING, only_arithmetic=True)
_SPREAD = attrs.evolve(_ROUNDING, atomic="moments", batch_folder="fold/spread.wesl")
_EXTREMES = attrs.evolve(_EXACT, atomic="extremes")

# By the name of the module in kernels/ops.
BUILT_IN_TRAITS = {
    "sum": attrs.evolve(_ARITHMETIC, atomic="sum"),
    "fsum": attrs.evolve(_EXACT, atomic="exact sum", batch_folder="fold/exact_sum.wesl"),
    "mean": attrs.evolve(_ARITHMETIC, atomic="sum and count"),
    "count": attrs.evolve(_EXACT, only_arithmetic=True, atomic="count"),
    **dict.fromkeys(["absmax", "wrapping_sum", "moments"], _EXACT),
    **dict.fromkeys(["min", "max"], attrs.evolve(_EXTREMES, picks_element=True)),
    **dict.fromkeys(["minmax", "finite_range", "any", "all"], _EXTREMES),
    **dict.fromkeys(
        ["argmin", "argmax"], attrs.evolve(_EXACT, reads_index=True, atomic="index of extreme")
    ),
    **dict.fromkeys(
        ["first", "last"],
        attrs.evolve(_EXACT, reads_index=True, picks_element=True, atomic="first or last"),
    ),
    **dict.fromkeys(
        ["variance", "deviation"],
        attrs.evolve(_SPREAD, only_arithmetic=True),
    ),
    "stats": attrs.evolve(_SPREAD, atomic="moments and extremes"),
    **dict.fromkeys(["norm", "window_mean"], _ARITHMETIC),
    **dict.fromkeys(["prod", "weighted_stats"], _ROUNDING),
    **{f"weighted_{name}": _ROUNDING for name in ("sum", "mean", "variance", "deviation")},
}
