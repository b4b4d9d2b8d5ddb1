"""From a ready device and source to a new reducer's first result."""

from __future__ import annotations

import multiprocessing
import statistics
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import gpureduce as gr
from benchmarks._harness import Bench, check, texture_of
from gpureduce.gpu._code import link_kernel


def _first_ms(operator: str, bound: float) -> float:
    """A `bound` that no earlier run had keeps the shader out of the driver's own cache."""
    data = np.random.default_rng(0).random((256, 256), np.float32)
    texture = texture_of(gr.default_device(), data, "r32float")
    link_kernel.cache_clear()
    start = time.perf_counter()
    op, cache = getattr(gr.ops, operator), gr.PipelineCache()
    got = gr.ReduceTexture(texture, op, where=f"x < {bound}", pipeline_cache=cache).reduce_sync()
    elapsed = time.perf_counter() - start
    if operator == "sum":
        check("first sum", got, data.sum(dtype=np.float64), 1e-6 * data.size)
    else:
        check(f"first {operator}", got.max, data.max())
    return elapsed * 1e3


def _in_a_new_process(operator: str, bound: float) -> float:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_first_ms, operator, bound).result()


def run(bench: Bench) -> None:
    cases = [("first sum of a process", _in_a_new_process, "sum")]
    cases += [(f"first {name}", _first_ms, name) for name in ("sum", "minmax", "stats")]
    for work, measure, operator in cases:
        bounds = 2 + np.random.default_rng().random(1 if bench.quick else 3)
        for cache in "new to the driver", "in the driver's cache":
            ms = statistics.median(measure(operator, bound) for bound in bounds)
            bench.report(f"{work}, shader {cache}", ms, unit="ms", limit=100)
