"""The table of default shapes."""

import numpy as np
import pytest

import gpureduce as gr
from gpureduce import ops
from gpureduce.gpu._formats import texel_bytes
from tests.support import (
    as_adapter,
    assert_reduced,
    counting,
    make_texture,
    random_values,
    too_long_for_swiftshader,
)


def test_a_format_s_name_tells_its_bytes():
    sizes = {"r8unorm": 1, "bc1-rgba-unorm": 1, "stencil8": 1, "rg8uint": 2, "depth16unorm": 2}
    sizes |= dict.fromkeys(["bgra8unorm-srgb", "rgb10a2unorm", "rg11b10ufloat", "depth32float"], 4)
    sizes |= {"rgb9e5ufloat": 4, "rgba16float": 8, "rgba32sint": 16}
    assert {name: texel_bytes(name) for name in sizes} == sizes


@pytest.mark.parametrize(("dtype", "name"), [(np.uint8, "minmax"), (np.float32, "argmax")])
def test_blocks_grow_with_the_source_and_compile_nothing(device, rng, dtype, name):
    if dtype is np.uint8:
        too_long_for_swiftshader(device)
    with as_adapter("DISCRETE"):
        reducer = gr.ReduceTexture(make_texture(device, np.ones((3, 5), dtype)), getattr(ops, name))
        reducer.reduce_sync()
        small, shape = reducer._tiling, reducer._launch
        rows = 2 * shape.fewest_tiles * small.capacity // 4000 + 1 if shape.max_stretch > 1 else 99
        values = random_values(rng, dtype, (rows, 4001))
        reducer.source = make_texture(device, values)
        with counting(device) as made:
            assert_reduced(name, reducer.reduce_sync(), values)
        assert made["compute_pipeline"] == 0
        assert reducer._tiling.trips == small.trips * min(shape.max_stretch, 2)
