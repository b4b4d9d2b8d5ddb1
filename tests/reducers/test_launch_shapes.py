"""Any launch shape, on each of the paths that adapters take."""

import numpy as np
import pytest

import gpureduce as gr
from gpureduce import ops
from tests.back_doors import as_adapter, run_tiles
from tests.support import (
    LONG,
    assert_reduced,
    dispatches_of,
    make_buffer,
    make_layers,
    make_texture,
    need_features,
    random_values,
    read_result,
    shaders_of,
    too_long_for_swiftshader,
)

SMALLEST_COLLECTOR = {"force_workgroup_length": 64, "block_length": 128}


def dispatch_count(reducer):
    return len(dispatches_of(reducer))


@pytest.mark.parametrize(
    ("workgroup", "block"),
    [((1, 1), (1, 1)), ((3, 5), (3, 1)), ((40, 1), (1, 7)), ((8, 8), (4, 4)), ((16, 16), (2, 2))],
)
@pytest.mark.directx
def test_texture_shapes(either_device, rng, workgroup, block):
    reducer = gr.ReduceTexture(
        lambda: texture, ops.sum, force_workgroup_size=workgroup, block_size=block
    )
    for shape in (1, 1), (33, 65), (128, 96):
        values = random_values(rng, "int16", shape)
        texture = make_texture(either_device, values)
        assert reducer.reduce_sync() == values.sum()


@pytest.mark.parametrize("threads", [1, 2, 40, 96, "most"])
@pytest.mark.subgroups
def test_buffer_workgroups(either_device, rng, threads):
    if threads == "most":
        threads = either_device.limits["max-compute-invocations-per-workgroup"]
    reducer = gr.ReduceBuffer(
        lambda: buffer, ops.sum, force_workgroup_length=threads, block_length=1
    )
    for length in 160, 5003:
        values = rng.integers(1, 100, length).astype("float32")
        buffer = make_buffer(either_device, values)
        assert reducer.reduce_sync() == values.sum()


@pytest.mark.subgroups
def test_subgroups_are_used_only_where_the_device_has_them(device, plain_device):
    need_features(device, "subgroup")
    for each in device, plain_device:
        buffer = make_buffer(each, np.ones(999, "float32"))
        total, text = shaders_of(buffer, ops.sum, each, force_workgroup_length=64)
        assert (total, "subgroupShuffleDown" in text) == (999, each is device)


def test_bools_are_never_shuffled(device):
    buffer = make_buffer(device, np.ones(999, "float32"))
    result, text = shaders_of(buffer, ops.all, device, force_workgroup_length=64)
    assert result is np.True_ and "subgroup" not in text


def test_forcing_few_workgroups_splits_the_dispatches(device):
    ones = make_buffer(device, np.ones(1000, "float32"))
    reducer = gr.ReduceBuffer(
        ones, ops.sum, force_workgroup_length=4, block_length=4, force_max_workgroups=7
    )
    assert reducer.reduce_sync() == 1000
    assert dispatch_count(reducer) == 63 // 7 + 1


def test_the_buffer_stage_is_left_out_when_one_tile_covers_the_texture(device):
    shape = {"force_workgroup_size": (4, 4), "block_size": (2, 2), "buffer_block_length": 1}
    reducer = gr.ReduceTexture(lambda: texture, ops.sum, **shape)
    for side, dispatches in (8, 1), (9, 2), (40, 3):
        texture = make_texture(device, np.ones((side, side), "float32"))
        assert (reducer.reduce_sync(), dispatch_count(reducer)) == (side * side, dispatches)


@pytest.mark.parametrize("name", ["sum", "minmax", "argmax", "var"])
@pytest.mark.parametrize("adapter", ["DISCRETE", "INTEGRATED"][: 2 if LONG else 1])
@pytest.mark.subgroups
def test_the_paths_of_gpus(device, rng, adapter, name):
    with as_adapter(adapter):
        reducer = gr.ReduceTexture(lambda: texture, getattr(ops, name))
        for shape in (1, 1), (128, 256), (300, 401):
            # Twice, so that the second run finds the first one's states in the mailbox.
            for _ in range(2):
                values = random_values(rng, "float32", shape)
                texture = make_texture(device, values)
                assert_reduced(name, reducer.reduce_sync(), values)
        assert dispatch_count(reducer) == (1 if adapter == "DISCRETE" else 2)


def test_one_collector_serves_buffers_lists_layers_and_channels(plain_device, rng):
    too_long_for_swiftshader(plain_device)
    values = rng.integers(0, 9, (3, 100, 300, 4)).astype("float32")
    with as_adapter("DISCRETE"):
        assert (
            gr.reduce(make_buffer(plain_device, values), ops.sum, source_offset=1)
            == values.ravel()[1:].sum()
        )
        textures = [make_layers(plain_device, values), make_layers(plain_device, values[:2])]
        got = gr.reduce(textures, ops.sum, source_component="rgba")
    assert got.tolist() == (values.sum((0, 1, 2)) + values[:2].sum((0, 1, 2))).tolist()


def test_tiles_too_small_for_a_collector_are_merged_by_a_second_dispatch(device):
    texture = make_texture(device, np.ones((100, 100), "float32"))
    with as_adapter("DISCRETE"):
        reducer = gr.ReduceTexture(texture, ops.sum, force_workgroup_size=(8, 8), block_size=(8, 2))
        assert (reducer.reduce_sync(), dispatch_count(reducer)) == (10_000, 2)


# A sum's collector watches two slots at once, and a variance's one.
@pytest.mark.parametrize("name", ["sum", "var"])
@pytest.mark.subgroups
def test_tiles_that_run_after_the_collector_change_no_bit(device, rng, name):
    """As on a device that starts no other workgroup while the collector waits."""
    tiles, shape = 70, SMALLEST_COLLECTOR
    buffer = make_buffer(device, np.zeros(tiles * 8192 - 5, "float32"))
    with as_adapter("DISCRETE"):
        usual, delayed = (gr.ReduceBuffer(buffer, getattr(ops, name), **shape) for _ in range(2))
        for late in [range(1, tiles), [], [1, 64, 69], [], [2, 65], [5]]:
            values = random_values(rng, "float32", buffer.size // 4)
            device.queue.write_buffer(buffer, 0, values)
            run_tiles(delayed, [*(tile for tile in range(1, tiles) if tile not in late), 0, *late])
            assert read_result(delayed).tobytes() == usual.reduce_sync().tobytes()
            assert_reduced(name, usual.reduce_sync(), values)


def test_a_collector_finishes_no_total_that_lacks_a_tile(device):
    counted = gr.BinOp.from_wesl("""
        var<private> calls: u32 = 0u;
        alias Acc = f32;
        fn identity() -> Acc { return 0.0; }
        fn lift(x: f32, index: u32) -> Acc { return x; }
        fn combine(a: Acc, b: Acc) -> Acc { return a + b; }
        fn finish(a: Acc) -> vec2f { calls++; return vec2(a, f32(calls)); }
    """)
    with as_adapter("DISCRETE"):
        reducer = gr.ReduceBuffer(
            make_buffer(device, np.ones(40_000, "float32")), counted, **SMALLEST_COLLECTOR
        )
        run_tiles(reducer, [0])
        assert read_result(reducer).tolist() == [40_000, 1]


def test_a_collector_that_runs_alone_finds_the_tiles_of_every_row_and_layer(device, rng):
    values = random_values(rng, "float32", (3, 130, 200, 1))
    with as_adapter("DISCRETE"):
        reducer = gr.ReduceTexture(make_layers(device, values), ops.sum)
        run_tiles(reducer, [0])
        assert_reduced("sum", read_result(reducer)[()], values)


@pytest.mark.parametrize("workgroup", [(8, 32), (3, 6), (5, 4)])
@pytest.mark.parametrize("dtype", ["float32", "uint16"], ids=["loaded", "gathered"])
def test_patches_and_unmasked_batches_leave_out_no_texel(device, rng, workgroup, dtype):
    # Any element that is lost, repeated or given another's index changes it.
    weighted = gr.BinOp.from_wesl("""
        import gpureduce::element::Value;
        alias Acc = vec3u;
        fn identity() -> Acc { return Acc(); }
        fn lift(x: Value, index: u32) -> Acc { return Acc(1u, index, u32(x) * index); }
        fn combine(a: Acc, b: Acc) -> Acc { return a + b; }
    """)
    values = rng.integers(1, 999, (150, 200)).astype(dtype)
    with as_adapter("DISCRETE"):
        shape = {"force_workgroup_size": workgroup, "block_size": (8, 4)}
        reducer = gr.ReduceTexture(make_texture(device, values), weighted, **shape)
        for x, y, width, height in (0, 0, 200, 150), (3, 1, 128, 136), (7, 9, 191, 131):
            reducer.region = x, y, width, height
            inside = values[y : y + height, x : x + width].ravel().astype("uint32")
            index = np.arange(inside.size, dtype="uint32")
            want = inside.size, index.sum(dtype="uint32"), (inside * index).sum(dtype="uint32")
            assert reducer.reduce_sync().tolist() == list(want)


@pytest.mark.skipif(not LONG, reason="it takes lavapipe 15 s to compile")
def test_the_mailbox_carries_every_bit_of_a_long_state(device):
    op = gr.BinOp.from_wesl("""
        alias Acc = array<vec4u, 8>;
        fn identity() -> Acc { return Acc(); }
        fn lift(x: u32, index: u32) -> Acc {
            var a = Acc();
            a[index / 4u % 8u][index % 4u] = x;
            return a;
        }
        fn combine(a: Acc, b: Acc) -> Acc {
            var c = a;
            for (var k = 0; k < 8; k++) { c[k] ^= b[k]; }
            return c;
        }
    """)
    values = random_values(np.random.default_rng(5), "uint32", (100, 32))
    with as_adapter("DISCRETE"):
        reducer = gr.ReduceBuffer(
            make_buffer(device, values), op, dtype="uint32", **SMALLEST_COLLECTOR
        )
        assert reducer.reduce_sync().ravel().tolist() == np.bitwise_xor.reduce(values).tolist()
        assert dispatch_count(reducer) == 1
