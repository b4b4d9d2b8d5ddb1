"""A loop in the code for an element is not unrolled often. Each copy is slow to compile."""

import functools
import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpureduce as gr
from gpureduce import ops
from tests.back_doors import as_adapter
from tests.support import spy_on_shaders

# The kernels have about ten loops of their own. Unrolled in full, one search would add 64.
MOST_LOOPS = 30


def inlined_loops(shader):
    """How many loops a shader has once all its calls are inlined."""
    bodies = dict(re.findall(r"\bfn (\w+)(.*?)(?=\bfn |\Z)", re.sub("//.*", "", shader), re.DOTALL))

    @functools.cache
    def loops(name):
        called = [each for each in re.findall(r"(\w+)\(", bodies[name]) if each in bodies]
        return len(re.findall(r"\b(?:for|while|loop)\b", bodies[name])) + sum(map(loops, called))

    return loops("main")


def has_odd_length(n):
    digits = 1
    while n >= 10:
        n, digits = n // 10, digits + 1
    return digits % 2 == 1


def grouping_of(kind, values):
    """The arguments, and each element's group or −1."""
    if kind == "bins":
        return {"by": gr.bins(values, 5, (0, 2000))}, values // 400
    if kind == "among":
        ids, places = values % 7, np.array([-1, -1, 1, -1, -1, 0, -1])
        return {"by": gr.among(ids, [5, 2])}, places[ids]
    return {"where": has_odd_length}, np.array([*map(has_odd_length, values)]) - 1


@pytest.mark.parametrize("kind", ["bins", "among", "function"])
@pytest.mark.slow
def test_selects_and_scans_of_a_gpu_have_few_loops(device, rng, kind):
    values = rng.integers(0, 2000, 9001, "i4")
    grouping, keys = grouping_of(kind, values)
    given = {**grouping, "pipeline_cache": gr.PipelineCache()}
    with as_adapter("DISCRETE"), spy_on_shaders(device) as spy:
        selected = gr.Select(gr.asarray(values), **given).reduce_sync()
        running = gr.PrefixScan(gr.asarray(values), ops.max, **given).reduce_sync()

    groups = [keys == key for key in range(keys.max() + 1)]
    assert_array_equal(selected, np.concatenate([values[group] for group in groups]))
    for group in groups:
        assert_array_equal(running[group], np.maximum.accumulate(values[group]))
    assert max(inlined_loops(call.kwargs["code"]) for call in spy.call_args_list) <= MOST_LOOPS
