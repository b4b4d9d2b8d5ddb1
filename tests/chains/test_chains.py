"""Works that read other works."""

import asyncio
import gc
import weakref
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpureduce as gr
from gpureduce import ops
from gpureduce.ir import global_id
from tests.arrays.support import assert_same
from tests.back_doors import chunks_of
from tests.support import counting, make_buffer, make_texture, need_features, random_values, run

TILES = {"force_workgroup_size": (4, 4), "block_size": (2, 2)}


def tile_maxima(image):
    return image.reshape(-1, 8, image.shape[1] // 8, 8).max((1, 3))


def dispatched(device, part):
    """The bind groups that a recording sets, in order, and how many passes it takes."""
    encoder = device.create_command_encoder()
    kind = type(device.create_command_encoder().begin_compute_pass())
    begin = mock.patch.object(encoder, "begin_compute_pass", wraps=encoder.begin_compute_pass)
    with mock.patch.object(kind, "set_bind_group") as groups, begin as passes:
        part.commands(encoder)
    return [call.args[1] for call in groups.call_args_list], passes.call_count


@pytest.fixture
def image(rng):
    return rng.random((40, 64), np.float32)


@pytest.fixture
def chain(either_device, image):
    frame = make_texture(either_device, image)
    tiles = gr.ReduceTextureToBuffer(frame, ops.minmax, **TILES)
    typical_peak = gr.Quantiles(tiles.output["max"], 0.5)
    level = typical_peak.output
    return tiles, typical_peak, gr.ReduceTexture(frame, ops.count, where=lambda x: x > level)


def test_recording_the_last_work_records_the_chain_in_one_pass(chain, image):
    tiles, typical_peak, hot = chain
    run(hot.device, hot)
    assert_same(tiles.read_sync().max, tile_maxima(image))
    assert typical_peak.read_sync() == pytest.approx(np.median(tile_maxima(image)))
    assert asyncio.run(hot.read()) == (image > typical_peak.read_sync()).sum()
    assert dispatched(hot.device, hot)[1] == 1
    with counting(hot.device) as made:
        run(hot.device, hot)
    assert not made


def test_a_chain_follows_a_resize_and_a_change_of_type(chain, rng):
    tiles, typical_peak, hot = chain
    hot.reduce_sync()
    events = []
    typical_peak.rebuilds.subscribe(events.append)
    for dtype, rebuilt in (
        ("f4", {"bindings", "result"}),
        ("u2", {"bindings", "pipelines", "result"}),
    ):
        image = random_values(rng, dtype, (16, 24))
        hot.source = tiles.source = make_texture(hot.device, image)
        assert hot.reduce_sync() == (image > np.median(tile_maxima(image))).sum()
        assert (set(events[-1].what), events.pop().why) == (rebuilt, ("source",))
    assert (tiles.output["max"].dtype, tiles.output.shape) == (np.uint32, (2, 3))


def test_a_change_upstream_leaves_the_bindings_downstream_alone(chain):
    tiles, _, hot = chain
    before, _ = dispatched(hot.device, hot)
    tiles.where = "x < 0.5"
    after, _ = dispatched(hot.device, hot)
    assert (before[0] is after[0], before[1:] == after[1:]) == (False, True)


def test_each_work_is_recorded_once(device, image):
    tiles = gr.ReduceTextureToBuffer(make_texture(device, image), ops.max, **TILES)
    low, high = gr.ReduceBuffer(tiles, ops.min), gr.ReduceBuffer(tiles, ops.max)
    both = gr.ReduceBuffer(tiles, ops.count, where=lambda x: low < x < high)
    for part in both, gr.Sequence(tiles, low, both), gr.Sequence(both, low, high, tiles):
        groups, passes = dispatched(device, part)
        assert (len(groups), len(set(groups)), passes) == (4, 4, 1)
    assert len(dispatched(device, gr.Sequence(low, low))[0]) == 4
    assert both.reduce_sync() == 5 * 8 - 2


def test_read_gives_the_last_run_and_runs_nothing():
    array = gr.asarray(np.float32([1, 2]))
    total = gr.ReduceBuffer(array, ops.sum)
    with pytest.raises(gr.ReduceError, match="has not run yet"):
        total.read_sync()
    assert total.output.numpy() == 3
    array.write(5)
    total.op = ops.minmax
    assert (total.read_sync(), total.reduce_sync(), total.read_sync()) == (3, (5, 5), (5, 5))


def test_a_result_buffer_keeps_its_type(device):
    texture = make_texture(device, np.full((64, 64), 1000, "u2"))
    tiles = gr.ReduceTextureToBuffer(texture, ops.max, **TILES)
    mean = gr.ReduceBuffer(lambda: tiles.result, ops.mean)
    run(device, gr.Sequence(tiles, mean))
    assert mean.read_sync() == 1000
    tiles.op = ops.stats
    with pytest.raises(gr.ReduceError, match="has the fields 'count'"):
        mean.reduce_sync()


def test_an_empty_scan_has_no_elements(device):
    scan = gr.PrefixScan(make_buffer(device, np.ones(4, "f4")), count=0)
    assert gr.reduce(scan, ops.count) == gr.reduce(scan.result, ops.count) == 0


def test_the_sign_of_a_zero_is_a_change(device):
    scan = gr.PrefixScan(gr.asarray(np.float32([1])), ops.min, exclusive=True, initial=0.0)
    assert not np.signbit(scan.reduce_sync()[0])
    scan.initial = -0.0
    assert np.signbit(scan.reduce_sync()[0])


def test_the_padding_of_a_vector_is_not_an_element():
    three = gr.BinOp.from_wesl("""
        fn identity() -> vec3f { return vec3f(); }
        fn lift(x: f32, index: u32) -> vec3f { return x * vec3(1.0, 2.0, 3.0); }
        fn combine(a: vec3f, b: vec3f) -> vec3f { return a + b; }""")
    rows = gr.ReduceBuffer(gr.asarray(np.ones((2, 5), "f4")), three, axis=1)
    assert gr.reduce(rows, ops.min, axis=1).tolist() == [5, 5]


@pytest.mark.parametrize(
    "dtype", ["bool", "u1", "i1", "u2", "i2", "f2", "u4", "i4", "f4", "u8", "i8", "f8"]
)
def test_a_function_reads_an_element_of_any_type_on_the_gpu(either_device, dtype):
    table = gr.asarray(
        np.array([0, 1, -3, 100]).astype(dtype)
        if dtype[0] in "if"
        else np.array([0, 1, 3, 100], dtype),
        device=either_device,
    )
    ones = gr.asarray(np.ones(2, "f4"), device=either_device)
    total = gr.ReduceBuffer(ones, ops.sum, transform=lambda x: x * table[2] + table[-1])
    for _ in range(2):
        assert total.reduce_sync() == 2 * table.numpy()[2:].astype("f8").sum()
        table[3].write(0)


def test_functions_capture_fields_and_whole_results(image):
    array = gr.asarray(image)
    stats, ends = gr.ReduceBuffer(array, ops.stats).output, gr.ReduceBuffer(array, ops.minmax)

    def scaled(x):
        low, high = ends
        return (x - low) / (high - low) + stats["sum"] / stats.count - stats.mean

    np.testing.assert_allclose(gr.reduce(array, ops.minmax, transform=scaled), (0, 1), atol=1e-5)
    above = gr.BinOp(lambda a, b: a + b, 0, lift=lambda x: int(x > stats.mean))
    assert gr.reduce(image, ops.fuse(n=above)).n == (image > stats["mean"].numpy()).sum()


@pytest.mark.parametrize("dtype", ["u4", "i2", "i8", "u8"])
def test_a_count_on_the_gpu_is_clamped_to_the_source(plain_device, rng, dtype):
    values = random_values(rng, "i2", (50, 3))
    count = gr.asarray(np.zeros(1, dtype), device=plain_device)
    array = gr.asarray(values, device=plain_device)
    rows = gr.ReduceBuffer(array, ops.sum, axis=0, count=count)
    numbers = gr.ReduceBuffer(array.buffer, ops.sum, source_offset=3, components=3, count=count)
    for n in 0, 7, 50, np.iinfo(dtype).max, np.iinfo(dtype).min:
        count.write(n)
        assert rows.reduce_sync().tolist() == values[: max(n, 0)].sum(0).tolist()
        assert numbers.reduce_sync().tolist() == values[1:][: max(n, 0) // 3].sum(0).tolist()


def test_a_work_counts_for_another():
    values = gr.asarray(np.float32([4, 3, 2, 1, 0, 0]))
    alive = gr.ReduceBuffer(values, ops.count, where=lambda x: x > 0)
    assert gr.Quantiles(values, 0.5, count=alive).reduce_sync() == 2.5
    assert gr.PrefixScan(values, ops.count, count=alive).reduce_sync().tolist() == [
        1,
        2,
        3,
        4,
        4,
        4,
    ]
    with pytest.raises(gr.ReduceError, match="count must hold one integer"):
        gr.reduce(values, ops.sum, count=values)


@gr.kernel
def doubled(source, target):
    target[global_id.x] = 2 * source[global_id.x]


@pytest.mark.parametrize("planned", [False, True])
def test_a_kernel_that_is_bound_to_a_work_follows_a_resize(device, rng, planned):
    tiles = gr.ReduceTextureToBuffer(make_texture(device, np.ones((8, 8), "u4")), ops.max, **TILES)
    target, plan = gr.asarray(np.zeros(6, "u4")), gr.Plan()
    bound = doubled.bind(tiles, target)
    plan.kernel(doubled, tiles, target)
    for shape in (8, 8), (16, 24):
        image = rng.integers(0, 9999, shape, "u4")
        tiles.source = make_texture(device, image)
        plan.execute_sync() if planned else run(device, bound)
        assert_same(target.numpy()[: image.size // 64], 2 * tile_maxima(image).ravel())


def test_a_kernel_captures_a_result_of_the_array_that_it_writes():
    array = gr.asarray(np.float32([1, 2, 8]))
    peak = gr.ReduceBuffer(array, ops.max)

    @gr.kernel
    def normalise(x):
        x[global_id.x] = x[global_id.x] / peak + array[0]

    normalise(array)
    assert array.numpy().tolist() == [1.125, 1.25, 2]


@gr.kernel
def halve(x):
    x[global_id.x] /= 2


@pytest.mark.parametrize(("every", "left"), [(1, 0.5), (4, 0.25)])
@pytest.mark.parametrize("runs_it", [False, True])
def test_a_loop_ends_when_its_test_is_true(every, left, runs_it):
    x = gr.asarray(np.float32([64, 1]))
    peak, plan = gr.ReduceBuffer(x, ops.max), gr.Plan()
    plan.run(peak)
    with plan.loop(100, until=lambda: peak < 1, every=every):
        plan.kernel(halve, x)
        if runs_it:
            plan.run(peak)
    assert plan.execute_sync().error is None
    assert x.numpy()[0] == left


def test_a_loop_whose_test_stays_false_makes_all_its_trips():
    x, plan = gr.asarray(np.float32([64])), gr.Plan()
    with plan.loop(3, until=lambda: x[0] < 0):
        plan.kernel(halve, x)
    assert (asyncio.run(plan.execute()).error, x.numpy()[0]) == (None, 8)
    with (
        pytest.raises(gr.ReduceError, match="function of no arguments"),
        plan.loop(3, until=lambda k: k),
    ):
        pass


def test_a_range_reducer_is_part_of_the_chain(device, image):
    texture = make_texture(device, image)
    ends = gr.ReduceTexture(texture, ops.minmax)
    histogram, events = gr.Histogram(texture, 4, ends), []
    histogram.reduce_sync()
    histogram.rebuilds.subscribe(events.append)
    ends.where = "x < 0.5"
    assert histogram.reduce_sync().edges[-1] == image[image < 0.5].max()
    assert events == [(("bindings", "pipelines"), ("where",))]


def test_a_range_reducer_that_reads_its_own_result_is_refused(device):
    buffer = make_buffer(device, np.float32([1, 2]))
    ends = gr.ReduceBuffer(buffer, ops.minmax)
    for source in ends.result, lambda: ends.result:
        ends.source = source
        with pytest.raises(gr.ReduceError, match="own result"):
            gr.Histogram(buffer, 4, ends).reduce_sync()


def test_cycles_are_refused_and_change_nothing():
    first = gr.ReduceBuffer(gr.asarray(np.int32([1, 2])), ops.sum)
    second = gr.ReduceBuffer(first, ops.max)
    for name, value in {"source": second, "count": second, "where": lambda x: x > second}.items():
        with pytest.raises(gr.ReduceError, match=f"this {name} would make a cycle"):
            setattr(first, name, value)
        assert second.reduce_sync() == 3
    source, first.source = first.source, lambda: second
    with pytest.raises(gr.ReduceError, match="cycle"):
        second.reduce_sync()
    first.source = source
    assert second.reduce_sync() == 3


def test_a_link_that_breaks_is_named_and_can_be_mended(device, plain_device):
    first = gr.ReduceBuffer(gr.asarray(np.ones((4, 2), "f4")), ops.minmax, axis=1)
    second = gr.ReduceBuffer(first.output["max"][1:4], ops.sum)
    foreign = gr.ReduceBuffer(gr.asarray(np.ones(1, "f4"), device=plain_device), ops.sum)
    with pytest.raises(gr.ReduceError, match="another device"):
        second.source = foreign
    for work, name, value, message in [
        (first, "op", ops.sum, "no field 'max'"),
        (first, "axis", 0, r"slice \[1:4\] is out of range"),
        (second, "where", lambda x: x > foreign, "where of .* belongs to another device"),
    ]:
        before = getattr(work, name)
        setattr(work, name, value)
        with pytest.raises(gr.ReduceError, match=message):
            second.reduce_sync()
        setattr(work, name, before)
        assert second.reduce_sync() == 3
    first.destroy()
    with pytest.raises(gr.ReduceError, match="destroyed"):
        second.reduce_sync()


@pytest.mark.parametrize(
    ("make", "changes"),
    [
        (gr.Histogram, {"range": (0, 1)}),
        (lambda s: gr.ReduceBuffer(s, ops.sum, shape=(32, 32), axis=0), {"axis": None}),
        (lambda s: gr.ReduceBuffer(lambda: s, ops.sum), {}),
        (lambda s: gr.ReduceBuffer(gr.ReduceBuffer(s, ops.sum), ops.sum), {}),
    ],
)
def test_a_replaced_source_is_freed(device, make, changes):
    old = make_buffer(device, np.ones(1024, "f4"))
    alive, work = weakref.ref(old), make(old)
    work.reduce_sync()
    for name, value in {**changes, "source": make_buffer(device, np.ones(1024, "f4"))}.items():
        setattr(work, name, value)
    work.reduce_sync()
    del old
    gc.collect()
    assert alive() is None


def test_no_cache_keeps_a_captured_array():
    def use():
        level = gr.asarray(np.float32([1]))
        assert gr.reduce(np.float32([1, 2]), ops.count, where=lambda x: x > level) == 1
        return weakref.ref(level.buffer)

    alive = use()
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize("values", [[2**60, 2**60 + 1], [-5, -4], [0.1, 0.1 + 1e-15]])
def test_captured_numbers_of_64_bits_lose_no_digit(device, values):
    need_features(device, "shader-int64", "shader-f64")
    least = gr.ReduceBuffer(gr.asarray(values), ops.min)
    assert gr.reduce(values, ops.count, where=lambda x: x > least) == 1


def test_a_sequence_records_into_a_pass_again_and_again(device):
    a = gr.asarray(np.float32([1, 2]))
    low, high = gr.ReduceBuffer(a, ops.min), gr.ReduceBuffer(a, ops.max)
    sequence = gr.Sequence(low, high)
    for k in range(4):
        a.write([k, k + 5])
        encoder = device.create_command_encoder()
        compute_pass = encoder.begin_compute_pass()
        sequence.dispatches(compute_pass)
        compute_pass.end()
        device.queue.submit([encoder.finish()])
        assert (low.read_sync(), high.read_sync()) == (k, k + 5)


def test_an_array_in_chunks_reads_a_work_upstream(rng):
    values = rng.random(5000, "f4")
    top = gr.ReduceBuffer(gr.asarray(values), ops.max)
    with chunks_of(4096):
        assert gr.reduce(values, ops.count, where=lambda x: x == top) == 1
        assert_array_equal(gr.Map(values, lambda x: x - top).reduce_sync(), values - values.max())


def test_bools_stay_bools_along_a_chain():
    mask = gr.asarray(np.array([0, 1, 1, 1, 0], bool))
    eroded = gr.ReduceBuffer(mask, ops.all, window=3)
    assert gr.reduce(eroded, ops.count, where=lambda b: ~b) == 4
    assert gr.reduce(eroded, ops.sum, dtype=eroded.result_dtype) == 1
    for work in gr.PrefixScan(mask, ops.any), gr.Sort(mask):
        assert_array_equal(gr.Map(work, lambda b: ~b).reduce_sync(), ~work.reduce_sync())
    distinct = gr.Unique(mask).output
    assert gr.Map(distinct["values"], lambda b: ~b).reduce_sync().tolist() == [True, False]
    assert gr.Map(distinct["counts"]).reduce_sync().tolist() == [2, 3]
    summary = gr.ReduceBuffer(mask, ops.fuse(total=ops.sum, some=ops.any))
    assert gr.reduce(mask, ops.count, where=lambda b: b | ~summary.some) == 3

    counted = gr.Map(eroded, lambda b: b * 1)
    assert counted.reduce_sync().tolist() == [0, 0, 1, 0, 0]
    eroded.op = gr.BinOp(lambda a, b: a + b, np.uint32(0), lift=lambda b: np.uint32(b) * 256)
    assert counted.reduce_sync().tolist() == [256, 512, 768, 512, 256]


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_a_sort_hands_on_its_narrow_type(dtype):
    values = np.array([200, 1, 7], dtype)
    by_parity = gr.Sort(values, by=values % 2)
    assert_array_equal(gr.Map(by_parity, lambda x: ~x).reduce_sync(), ~values)
    assert gr.reduce(by_parity, ops.sum, segments=by_parity.offsets).tolist() == [200, 8]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_floats_stay_half_floats_along_a_chain(dtype):
    if dtype == "bfloat16":
        pytest.importorskip("ml_dtypes")
    values = np.array([0.1, 0.5, 0.1, 0.3], dtype)
    array, places = gr.asarray(values), np.int32([0, 1, 2, 3])
    ordered, top = gr.Sort(array), gr.TopK(array, 4, largest=False)
    assert_array_equal(gr.Select(ordered, skip=0.1).reduce_sync(), values[[3, 1]], strict=True)
    assert gr.reduce(top.output["values"], ops.count, where=lambda x: x == 0.1) == 2
    found = gr.Map(places, lambda k: (array[k] == 0.1, ordered[k] == 0.1, top[k].values == 0.1))
    want = np.c_[values, np.sort(values), np.sort(values)] == values[0]
    assert_array_equal(found.reduce_sync(), want)


@pytest.mark.parametrize("dtype", ["i1", "u2"])
def test_a_reader_sees_the_host_s_value_for_an_element_that_is_left_out(dtype):
    lines = gr.Sort(np.array([[3, 0, -2]]).astype(dtype), axis=1, where=lambda x: x != 0)
    want = lines.reduce_sync()
    assert want[0, -1] == np.iinfo(dtype).max
    assert_array_equal(gr.Map(lines).reduce_sync(), want, strict=True)
    looked_up = gr.Map(np.int32([0, 1, 2]), lambda k: lines[0, k])
    assert_array_equal(looked_up.reduce_sync(), want[0], strict=True)
