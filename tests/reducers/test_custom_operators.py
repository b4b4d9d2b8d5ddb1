"""Operators written as WESL modules, and expressions written in WGSL."""

import functools

import numpy as np
import pytest

import gpureduce as gr
from gpureduce import ops
from tests.back_doors import as_adapter
from tests.support import make_buffer, make_layers, make_texture, random_values

SPAN = """
import gpureduce::element::{Value, lowest, highest};
struct Acc { low: Value, high: Value }
fn identity() -> Acc { return Acc(highest(), lowest()); }
fn lift(x: Value, index: u32) -> Acc { return Acc(x, x); }
fn combine(a: Acc, b: Acc) -> Acc { return Acc(min(a.low, b.low), max(a.high, b.high)); }
fn finish(a: Acc) -> Value { return a.high - a.low; }
"""

# Each element's low bits choose a matrix of determinant 1, so that no product collapses to zero.
MATRIX_PRODUCT = gr.BinOp.from_wesl(
    """
    alias Acc = vec4u;
    fn identity() -> Acc { return Acc(1u, 0u, 0u, 1u); }
    fn lift(x: u32, index: u32) -> Acc {
        let p = x & 7u; let q = (x >> 3u) & 7u;
        return Acc(1u + p * q, p, q, 1u);
    }
    fn combine(a: Acc, b: Acc) -> Acc { return a.xxzz * b.xyxy + a.yyww * b.zwzw; }
    """,
    commutative=False,
)


def matrix_product(values):
    p, q = values.ravel() & 7, (values.ravel() >> 3) & 7
    matrices = np.stack([1 + p * q, p, q, np.ones_like(p)], -1).reshape(-1, 2, 2)
    return functools.reduce(np.matmul, matrices).ravel().tolist()


@pytest.mark.parametrize("dtype", ["float32", "int32", "uint32"])
def test_one_module_serves_every_element_type(device, rng, dtype):
    values = rng.integers(3, 1000, 20_000).astype(dtype)
    got = gr.reduce(make_buffer(device, values), gr.BinOp.from_wesl(SPAN), dtype=dtype)
    assert (got, got.dtype) == (np.ptp(values), dtype)


def test_lift_runs_once_for_each_element_and_finish_once(device):
    op = gr.BinOp.from_wesl("""
        fn identity() -> f32 { return 0.0; }
        fn lift(x: f32, index: u32) -> f32 { return x * x; }
        fn combine(a: f32, b: f32) -> f32 { return a + b; }
        fn finish(a: f32) -> f32 { return a + 1000.0; }
    """)
    twos = make_buffer(device, np.full(64, 2, "float32"))
    assert gr.reduce(twos, op, force_workgroup_length=4, block_length=2) == 1256


@pytest.mark.directx
def test_an_operator_file_imports_its_neighbours(device, tmp_path):
    (tmp_path / "maths").mkdir()
    (tmp_path / "wesl.toml").write_text('[package]\nroot = "."\n')
    (tmp_path / "maths/add.wesl").write_text("fn combine(a: f32, b: f32) -> f32 { return a + b; }")
    (tmp_path / "maths/my-op.wesl").write_text("""
        import super::add::combine;
        fn identity() -> f32 { return 0.0; }
        fn lift(x: f32, index: u32) -> f32 { return x * f32(index); }
    """)
    op = gr.BinOp.from_wesl(tmp_path / "maths/my-op.wesl")
    assert gr.reduce(make_buffer(device, np.ones(5, "float32")), op) == 10


@pytest.mark.directx
def test_accumulators_may_hold_any_layout_and_take_the_library_s_names(device):
    op = gr.BinOp.from_wesl("""
        struct Acc { seen: bool, sums: vec3f, rows: array<vec3u, 2>, m: mat2x3f }
        const source_words = 2u;
        fn main() -> u32 { return source_words; }
        fn identity() -> Acc { return Acc(); }
        fn lift(x: f32, index: u32) -> Acc {
            let rows = array(vec3(1u), vec3(main()));
            return Acc(x > 2.0, vec3(x), rows, mat2x3f(vec3(x), vec3(1.0)));
        }
        fn combine(a: Acc, b: Acc) -> Acc {
            let rows = array(a.rows[0] + b.rows[0], a.rows[1] + b.rows[1]);
            return Acc(a.seen | b.seen, a.sums + b.sums, rows, a.m + b.m);
        }
    """)
    buffer = make_buffer(device, np.array([1, 2, 3] * 10, "float32"))
    got = gr.reduce(buffer, op, force_workgroup_length=2, block_length=4)
    assert got.seen is np.True_
    assert got.sums.tolist() == [60] * 3
    assert got.rows.tolist() == [[30] * 3, [60] * 3]
    assert got.m.tolist() == [[60] * 3, [30] * 3]


@pytest.mark.parametrize("shape", [{}, {"force_workgroup_length": 7, "block_length": 3}])
@pytest.mark.directx
def test_buffers_are_reduced_in_order(device, rng, shape):
    values = random_values(rng, "uint32", 20_011)
    reducer = gr.ReduceBuffer(make_buffer(device, values), MATRIX_PRODUCT, dtype="uint32", **shape)
    for offset in 0, 5:
        reducer.source_offset = offset
        assert reducer.reduce_sync().tolist() == matrix_product(values[offset:])


@pytest.mark.parametrize("shape", [{}, {"force_workgroup_size": (3, 5), "block_size": (3, 1)}])
@pytest.mark.parametrize("adapter", ["CPU", "DISCRETE"])
def test_textures_are_reduced_in_row_major_order(device, rng, shape, adapter):
    with as_adapter(adapter):
        reducer = gr.ReduceTexture(lambda: texture, MATRIX_PRODUCT, **shape)
        for size in (131, 97), (2, 9001), (3000, 1):
            values = random_values(rng, "uint32", size[::-1] if size[1] > 8192 else size)[:8192]
            texture = make_texture(device, values)
            assert reducer.reduce_sync().tolist() == matrix_product(values)


def test_layers_lists_and_tiles_keep_the_order(device, rng):
    values = random_values(rng, "uint32", (3, 20, 30, 1))
    got = gr.reduce(make_layers(device, values), MATRIX_PRODUCT, region=(2, 3, 25, 11))
    assert got.tolist() == matrix_product(values[:, 3:14, 2:27])
    textures = [make_texture(device, layer) for layer in values]
    assert gr.reduce(textures, MATRIX_PRODUCT).tolist() == matrix_product(values)
    with pytest.raises(ValueError, match="side by side"):
        gr.reduce([textures], MATRIX_PRODUCT)
    tiles = gr.ReduceTextureToBuffer(
        textures[0], MATRIX_PRODUCT, block_size=(3, 3), force_workgroup_size=(4, 3)
    ).reduce_sync()
    assert tiles[2, 2].tolist() == matrix_product(values[0, 18:, 24:])
    assert tiles[1, 0].tolist() == matrix_product(values[0, 9:18, :12])


def test_the_order_is_component_skip_where_transform(device):
    texels = np.array([[[0, 1], [0, np.nan], [0, 2], [0, 30], [0, 3]]], "float32")
    properties = {"skip": "nan", "where": "!(x > 10.0)", "transform": "x * 100.0"}
    got = gr.reduce(make_texture(device, texels), ops.sum, source_component="g", **properties)
    assert got == 600


def test_a_transform_runs_in_the_first_layer_only(device):
    twos = make_buffer(device, np.full(64, 2, "float32"))
    assert (
        gr.reduce(twos, ops.sum, transform="x * x", force_workgroup_length=4, block_length=2) == 256
    )


@pytest.mark.parametrize(
    ("transform", "want"),
    [("f32(x) * 0.5", np.float32(3)), ("-i32(x)", np.int64(-6)), ("x > 1u // large", np.uint64(2))],
)
def test_a_transform_may_change_the_type(device, transform, want):
    buffer = make_buffer(device, np.array([1, 2, 3], "uint32"))
    got = gr.reduce(buffer, ops.sum, dtype="uint32", transform=transform)
    assert (got, got.dtype) == (want, want.dtype)
