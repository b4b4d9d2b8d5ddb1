"""The shaders of kernels/load/, each run by itself."""

import numpy as np
import pytest

from gpureduce.testing import run_compute

RNG = np.random.default_rng(0)


def on(*flags):
    return dict.fromkeys(flags, True)


@pytest.mark.parametrize(
    ("dtype", "flags"),
    [
        ("u1", ["PACKED_8", "STORED_INTEGER", "STORED_UNSIGNED"]),
        ("i1", ["PACKED_8", "STORED_INTEGER"]),
        ("u2", ["PACKED_16", "STORED_INTEGER", "STORED_UNSIGNED"]),
        ("i2", ["PACKED_16", "STORED_INTEGER"]),
        ("f2", ["PACKED_16"]),
        ("i4", ["STORED_INTEGER"]),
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
        """import gpureduce::load::{packed::{read_four, read_number}, quad::Stored};
        @buffer var<storage, read_write> singly: array<Stored, 32>;
        @buffer var<storage, read_write> fours: array<vec4<Stored>, 8>;
        @compute @workgroup_size(32) fn main(@builtin(local_invocation_index) i: u32) {
            singly[i] = read_number(i);
            if i < 8u { fours[i] = read_four(i); }
        }""",
        conditions=on(*flags),
        inputs={"source_words": words, "source_fours": words},
    )
    np.testing.assert_array_equal(found["singly"], numbers)
    np.testing.assert_array_equal(found["fours"].ravel(), numbers)


@pytest.mark.parametrize(
    ("flag", "keeps"), [("SKIP_NAN", lambda x: ~np.isnan(x)), ("SKIP_NONFINITE", np.isfinite)]
)
def test_selection_skips_what_it_is_told_to(flag, keeps):
    values = np.array([0, -np.nan, np.nan, np.inf, -np.inf, 1e-42, 3.4e38, -1], "f4")
    found = run_compute(
        """@buffer var<storage> values: array<f32, 8>;
        @buffer var<storage, read_write> kept: array<u32, 8>;
        @compute @workgroup_size(8) fn main(@builtin(local_invocation_index) i: u32) {
            kept[i] = u32(gpureduce::load::selection::is_selected(values[i]));
        }""",
        conditions=on(flag),
        inputs={"values": values},
    )
    np.testing.assert_array_equal(found["kept"], keeps(values))


def elements_read(module, count, tiles, quads, **options):
    """By index: the channels of each element that a source says is inside, and how often it did."""
    found = run_compute(
        f"""import gpureduce::load::{{{module}::read_quad, quad::CHANNELS}};
        @buffer var<storage, read_write> read: array<array<f32, CHANNELS>, {count}>;
        @buffer var<storage, read_write> times: array<atomic<i32>, {count + 1}>;
        @compute @workgroup_size({quads})
        fn main(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) nth: u32) {{
            var quad = read_quad(tile, nth, false);
            for (var k = 0u; k < 4u; k++) {{
                if quad.inside[k] {{
                    let index = min(quad.index[k], {count}u);
                    atomicAdd(&times[index], 1);
                    for (var c = 0u; c < CHANNELS; c++) {{ read[index][c] = quad.channels[c][k]; }}
                }}
            }}
        }}""",
        dispatch_workgroups=tiles,
        **options,
    )
    assert (found["times"] + 999).tolist() == [1] * count + [0]
    return found["read"]


@pytest.mark.parametrize("components", [1, 3])
def test_a_buffer_delivers_each_element_of_its_run_once(components):
    data = RNG.normal(size=(48, components)).astype("f4")
    window = {
        "origin": 0,
        "first_place": 3,
        "end_place": 41,
        "tile_quads": 4,
        "first_index": [0, 0],
    }
    inputs = {"source_window": window, "source_words": data.view("u4").ravel()}
    if components == 1:
        inputs["source_fours"] = inputs["source_words"]
    read = elements_read(
        "buffer",
        38,
        tiles=3,
        quads=6,  # more than a tile has
        conditions=on("INTERLEAVED", "CHANNELS_2", "CHANNELS_3") if components == 3 else {},
        constants={"CHANNELS": components, "COMPONENTS": components},
        inputs=inputs,
    )
    np.testing.assert_array_equal(read, data[3:41])


@pytest.mark.parametrize("flags", [[], ["IN_ORDER"], ["GATHER"]], ids=str)
def test_a_texture_delivers_each_texel_of_its_region_once(flags):
    image = RNG.normal(size=(9, 12, 4)).astype("f4")
    window = {
        "origin": (2, 1),
        "size": (9, 7),
        "tile_size": (4, 4),
        "texel_step": (1 / 12, 1 / 9),
        "first_layer": 0,
        "first_index": 0,
        "row_pitch": 9,
    }
    read = elements_read(
        "texture",
        9 * 7,
        tiles=(3, 2),
        quads=4,
        conditions=on(*flags),
        constants={
            "CHANNELS": 1,
            "FIRST_CHANNEL": 1,
            "PATCH_WIDTH": 2,
            "PATCH_HEIGHT": 1,
            "PATCHES_PER_ROW": 1,
        },
        inputs={"source_window": window, "source_texture": image},
    )
    np.testing.assert_array_equal(read.reshape(7, 9), image[1:8, 2:11, 1])
