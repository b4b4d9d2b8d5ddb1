"""`gr.Map`, and `out` into arrays."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpureduce as gr
from gpureduce import ops
from tests.back_doors import as_adapter, chunks_of, planned_dispatches, written_chunks_of
from tests.support import counting, make_layers, make_texture, random_values


def texels_of(work):
    """Through a second work, which reads the texture."""
    return gr.Map(gr.vectors(work.texture), raw=True).reduce_sync()


@pytest.mark.parametrize("policy", ["CPU", "DISCRETE"])
@pytest.mark.parametrize("dtype", ["f4", "u1", "f2", "i8"])
def test_a_copy_of_any_length_from_any_start(plain_device, rng, policy, dtype):
    values = random_values(rng, dtype, 9000)
    array = gr.asarray(values, device=plain_device)
    with as_adapter(policy):
        work = gr.Map(array[:5])
        work.run()
        with counting(plain_device) as made:
            for length in 0, 1, 127, 8192, 9000:
                work.source = array[:length]
                got = work.reduce_sync()
                assert got.dtype == dtype
                assert_array_equal(got, values[:length])
        assert made["compute_pipeline"] == 0
        work.source = array[3:]
        assert_array_equal(work.reduce_sync(), values[3:])


@pytest.mark.parametrize(
    ("function", "dtype"),
    [
        (lambda v: v > 100, "?"),
        (lambda v: np.int16(v - 500), "i2"),
        (lambda v: (np.uint8(v), np.uint8(2 * v), np.uint8(3)), "u1"),
        (lambda v: (v / 2, v / 4), "f4"),
    ],
)
def test_the_type_is_that_of_the_function(rng, function, dtype):
    values = rng.integers(0, 999, (9, 70), "i4")
    got = gr.Map(gr.asarray(values), function).reduce_sync()
    want = function(values)
    assert got.dtype == dtype
    assert_array_equal(
        got, np.stack(np.broadcast_arrays(*want), -1) if type(want) is tuple else want
    )


def test_conversions_components_and_what_is_left_out(rng):
    values = rng.integers(0, 999, (30, 6), "i4")
    work = gr.Map(gr.asarray(values), dtype="f8", components=6, where=lambda v: v % 2 == 1)
    got = work.reduce_sync()
    assert got.dtype == np.float64
    assert_array_equal(got, values * (values % 2))
    assert gr.Map(np.float32(3), np.sqrt).reduce_sync() == pytest.approx(3**0.5)


@chunks_of(3000)
@written_chunks_of(2000)
def test_a_source_of_many_chunks(rng):
    values, out = rng.random((37, 101), "f4"), gr.asarray(np.zeros((101, 37, 2), "f4"))
    for source in values, gr.asarray(values):
        assert_array_equal(gr.Map(source).reduce_sync(), values)
    assert_array_equal(gr.Map(values, out=out[..., 1].T).reduce_sync(), values)
    assert_array_equal(out.numpy(), np.stack([0 * values.T, values.T], -1))


@pytest.mark.parametrize("policy", ["CPU", "DISCRETE"])
def test_into_a_texture_in_one_dispatch(device, rng, policy):
    image = rng.integers(0, 255, (70, 131), "u1")
    curve = gr.asarray(rng.random(256, "f4"))
    with as_adapter(policy):
        for source in make_texture(device, image), gr.asarray(image):
            work = gr.Map(source, lambda v: curve[v], out="r32float")
            assert_array_equal(work.reduce_sync(), curve.numpy()[image])
            assert len(planned_dispatches(work)) == 1
            assert_array_equal(texels_of(work)[..., 0], curve.numpy()[image])


def test_channels_layers_and_a_texture_in_place(device, rng):
    volume = rng.integers(0, 99, (3, 5, 9, 4), "u4")
    usage = "TEXTURE_BINDING|STORAGE_BINDING|COPY_DST"
    texture = make_layers(device, volume, usage=usage)
    swapped = gr.Map(gr.vectors(texture), lambda t: (t.a, t.b, t.g, t.r), out=texture)
    swapped.run()
    assert_array_equal(texels_of(swapped), volume[..., ::-1])
    other = make_layers(device, volume.astype("u1"), usage=usage)
    tripled = gr.Map(texture, lambda v: 3 * v, source_component="rgba", out=other)
    tripled.run()
    assert_array_equal(texels_of(tripled), np.minimum(3 * volume[..., ::-1], 255))


@pytest.mark.parametrize("dtype", ["u1", "f2", "f8", "i4"])
def test_out_converts_and_leaves_the_rest_alone(rng, dtype):
    values = rng.integers(-50, 400, (3, 11)).astype("f4") + 0.75
    whole = gr.asarray(np.full((12, 3), 7, dtype))
    gr.ReduceBuffer(gr.asarray(values), ops.max, axis=0, out=whole[1:, 1]).run()
    want = np.full((12, 3), 7, dtype)
    want[1:, 1] = np.clip(values.max(0), 0, 255) if dtype == "u1" else values.max(0)
    assert_array_equal(whole.numpy(), want)


def test_a_map_into_the_buffer_that_it_reads():
    table = gr.asarray(np.int32([[2, 0], [0, 0], [1, 0]]))
    gr.Map(table[:, 0], lambda k: k + 10, out=table[:, 1]).run()
    gr.Map(gr.asarray(np.int32([2, 1, 0])), lambda k: table[k, 1], out=table[:, 0]).run()
    assert_array_equal(table.numpy(), [[11, 12], [10, 10], [12, 11]])


def test_fields_and_counts_go_into_a_line(rng):
    values = rng.random(1000, "f4")
    line = gr.asarray(np.zeros((20, 3), "f4"))
    gr.reduce(gr.asarray(values), ops.minmax, segments=10, out=line[:, 1].reshape(10, 2))
    parts = values.reshape(10, -1)
    assert_array_equal(line.numpy()[:, 1], np.stack([parts.min(1), parts.max(1)], 1).ravel())
    gr.Histogram(values, 20, (0, 1), out=line[:, 2]).run()
    assert_array_equal(line.numpy()[:, 2], np.histogram(values, 20, (0, 1))[0])
    record = gr.asarray(np.zeros((), [("max", "f8"), ("min", "f4")]))
    gr.reduce(values, ops.minmax, out=record)
    assert record.numpy().item() == (values.max(), values.min())


def test_a_missing_index_stays_minus_one():
    row, options = np.float32([[3, np.nan, 1]]), {"axis": 1, "skip": "nan"}
    order, best = gr.asarray(np.zeros((1, 3), "i4")), gr.asarray(np.zeros((1, 3, 2), "f4"))
    gr.Sort(row, indices=True, out=order, **options).run()
    gr.TopK(row, 3, out=best, **options).run()
    assert_array_equal(order.numpy(), [[2, 0, -1]])
    assert_array_equal(best.numpy(), [[[3, 0], [1, 2], [np.nan, -1]]])


def test_a_bad_out_is_named(device):
    x = gr.asarray(np.ones((4, 6), "f4"))
    unusable = gr.Array(device.create_buffer(size=96, usage="COPY_DST"), "f4")
    for make, message in (
        (lambda: gr.Map(x, out=x[0]), r"shape \(4, 6\).*shape \(6,\)"),
        (lambda: gr.ReduceBuffer(x, ops.minmax, axis=1, out=x[:, 0]), r"\(4, 2\).*min, max"),
        (lambda: gr.Map(x, out=np.ones((4, 6))), "out must be a gr.Array"),
        (lambda: gr.Map(x, out=gr.Map(x).output), "a buffer of yours"),
        (lambda: gr.Map(x, out=unusable), "STORAGE"),
        (lambda: gr.Pyramid(x, ops.max, out=x), "must be a texture"),
        (lambda: gr.Map(x, axis=0), "Map takes no axis"),
        (lambda: gr.Map(x, weights=x), "weigh nothing"),
    ):
        with pytest.raises(gr.ReduceError, match=message):
            make().run()


def test_floats_go_into_bools_as_in_numpy(rng):
    out = gr.asarray(np.zeros(5, bool))
    gr.Map(np.float32([0, 0.5, np.nan, -0.0, 3]), out=out).run()
    assert out.numpy().tolist() == [0, 1, 1, 0, 1]
