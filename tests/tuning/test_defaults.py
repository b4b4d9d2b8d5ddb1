"""The table of default shapes."""

import numpy as np

import gpureduce as gr
from gpureduce import ops
from gpureduce.gpu._formats import texel_bytes
from gpureduce.policy._table import DISCRETE
from gpureduce.tuning._trial import tiling_of
from tests.back_doors import as_adapter, planned_dispatches
from tests.support import (
    assert_reduced,
    counting,
    make_buffer,
    random_values,
    too_long_for_swiftshader,
)


def test_a_format_s_name_tells_its_bytes():
    sizes = {"r8unorm": 1, "bc1-rgba-unorm": 1, "stencil8": 1, "rg8uint": 2, "depth16unorm": 2}
    sizes |= dict.fromkeys(["bgra8unorm-srgb", "rgb10a2unorm", "rg11b10ufloat", "depth32float"], 4)
    sizes |= {"rgb9e5ufloat": 4, "rgba16float": 8, "rgba32sint": 16}
    assert {name: texel_bytes(name) for name in sizes} == sizes


def test_blocks_grow_with_the_source_and_compile_nothing(device, rng):
    too_long_for_swiftshader(device)
    with as_adapter("DISCRETE"):
        reducer = gr.ReduceBuffer(make_buffer(device, np.ones(15, "float32")), ops.var)
        reducer.reduce_sync()
        small, shape = tiling_of(reducer), DISCRETE.shape("buffer", words=5)
        values = random_values(rng, "float32", 2 * shape.fewest_tiles * small.capacity + 1)
        reducer.source = make_buffer(device, values)
        with counting(device) as made:
            assert_reduced("var", reducer.reduce_sync(), values)
        assert made["compute_pipeline"] == 0
        (dispatch,) = planned_dispatches(reducer)
        assert dispatch.resources["fold_job"]["iterations"] == 2 * small.iterations
