"""log(sum(exp(x))) in one pass and without overflow, as an operator written in Python.

The accumulator holds the largest value so far, and the sum of exp(x - largest).
"""

import math
from typing import NamedTuple

import numpy as np

import gpureduce as gr


class Scaled(NamedTuple):
    peak: float
    total: float


def rescale(part: Scaled, peak: float) -> float:
    # Testing first keeps infinite peaks from giving inf - inf.
    return part.total if part.peak == peak else part.total * math.exp(part.peak - peak)


def combine(a: Scaled, b: Scaled) -> Scaled:
    peak = max(a.peak, b.peak)
    return Scaled(peak, rescale(a, peak) + rescale(b, peak))


log_sum_exp = gr.BinOp(
    identity=Scaled(-math.inf, 0.0),
    lift=lambda x: Scaled(x, 1.0),
    combine=combine,
    finish=lambda a: a.peak + math.log(a.total),
)


def main() -> None:
    # exp() of these overflows even in float64.
    logits = np.random.default_rng(0).normal(1000, 3, 1_000_000).astype(np.float32)
    print("GPU:  ", gr.reduce(logits, log_sum_exp))
    print("NumPy:", np.logaddexp.reduce(logits, dtype=np.float64))


if __name__ == "__main__":
    main()
