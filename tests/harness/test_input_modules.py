"""The shaders of kernels/inputs/, each run by itself."""

import numpy as np
import pytest

from gpureduce.testing import run_compute

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("dtype", "flags"),
    [
        ("u1", ["PACKED_8"]),
        ("i1", ["PACKED_8"]),
        ("u2", ["PACKED_16"]),
        ("i2", ["PACKED_16"]),
        ("f2", ["PACKED_16", "PACKED_HALF"]),
        ("i4", []),
        ("f4", []),
    ],
)
def test_packed_numbers_read_alike_singly_and_in_fours(dtype, flags):
    if dtype[0] == "f":
        numbers = RNG.normal(size=32).astype(dtype)
    else:
        numbers = np.frombuffer(RNG.bytes(32 * int(dtype[1])), dtype)
    words = numbers.view("u4")
    found = run_compute(
        """import gpureduce::inputs::packed::{Number, read_four, read_number};
        @buffer var<storage, read_write> singly: array<Number, 32>;
        @buffer var<storage, read_write> together: array<vec4<Number>, 8>;
        @compute @workgroup_size(32) fn main(@builtin(local_invocation_index) i: u32) {
            singly[i] = read_number(i);
            if i < 8u {
                let four = read_four(4u * i);
                together[i] = vec4(four[0], four[1], four[2], four[3]);
            }
        }""",
        conditions=dict.fromkeys(flags, True),
        constants={"Element": f"{dtype[0]}32"},
        inputs={"words": words, "fours": words},
    )
    np.testing.assert_array_equal(found["singly"], numbers)
    np.testing.assert_array_equal(found["together"].ravel(), numbers)


def test_strides_take_a_line_and_a_place_apart_axis_by_axis():
    positions = np.arange(2 * 3 * 4 * 5).reshape(2, 3, 4, 5).transpose(0, 2, 1, 3)
    table = np.zeros((2, 31, 4), "u4")
    table[:, 0, :2] = (4, 5), (5, 1)
    strides = {"steps": (20, 0, 0), "origin": 7, "line": 60, "line_axes": 1, "x_axes": 1}
    found = run_compute(
        """import gpureduce::inputs::{coordinates::along_line, strides::{line_start, positions_of}};
        @buffer var<storage, read_write> found: array<array<u32, 15>, 8>;
        @compute @workgroup_size(15, 8) fn main(@builtin(local_invocation_id) id: vec3u) {
            found[id.y][id.x] = positions_of(along_line(vec4(id.x)), line_start(id.y)).x;
        }""",
        conditions={"LINES": True, "NESTED": True},
        inputs={"strides": strides | {"line_table": table[0], "x_table": table[1]}},
    )
    np.testing.assert_array_equal(found["found"], 7 + positions.reshape(8, 15))
