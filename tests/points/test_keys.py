"""`by` as a function, `gr.bins`, `gr.among`, and tuples of them."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpureduce as gr
from gpureduce import ops
from tests.support import awkward_float64, counting, make_texture, random_values


def around(edges, dtype):
    """Each edge and its neighbours of this type."""
    edges = np.asarray(edges, np.float64)
    if np.dtype(dtype).kind != "f":
        limits = np.iinfo(dtype)
        near = [int(edge) + step for edge in edges for step in (-1, 0, 1)]
        return np.array([min(max(each, limits.min), limits.max) for each in near], dtype)
    edges = edges.astype(dtype)
    return np.concatenate([edges, np.nextafter(edges, -np.inf), np.nextafter(edges, np.inf)])


RANGES = {
    "f4": [(0.1, 0.7), (-3e6, 1e-3), (1e6, 1e6 + 1), (0.0, 0.0), (-1e38, 3e38), (-1e-40, 1e-39)],
    "f8": [(5e6 + 0.1, 5e6 + 0.101), (-1.0, 0.0), (1e30, 1.5e38)],
    "i4": [(-2.5, 40.25), (7, 7), (0.2, 0.8), (-1e12, 1e12), (3e9, 4e9), (2**31 - 9, 2**31 + 9)],
    "u4": [(-5.5, 2.0), (-9.0, -1.0), (0, 2**32)],
    "i8": [(2**53, 2**53 + 4000), (-9, 9)],
}


@pytest.mark.parametrize("dtype", RANGES)
def test_bins_are_those_of_a_histogram_for_numbers_and_for_params(plain_device, rng, dtype):
    low, high = gr.Param(0.0), gr.Param(1.0)
    for ends in RANGES[dtype]:
        values = around(np.linspace(*map(float, ends), 14), dtype)
        with np.errstate(all="ignore"):
            odd = awkward_float64().astype(dtype) if dtype[0] == "f" else values[:1]
        values = np.concatenate([values, odd, random_values(rng, dtype, 50)])
        array = gr.asarray(values, device=plain_device)
        want, edges = gr.Histogram(array, 13, ends).reduce_sync()
        with np.errstate(all="ignore"):
            assert_array_equal(want, np.histogram(values[values == values], edges)[0])
        low.value, high.value = map(float, ends)
        for range in ends, (low, high):
            assert_array_equal(gr.reduce(array, ops.count, by=gr.bins(array, 13, range)), want)
        if dtype[1] == "4":
            got = gr.Histogram(array, 13, (low, high)).reduce_sync()
            assert_array_equal(got.counts, want)
            assert_array_equal(got.edges, edges)


def test_a_range_from_the_data_from_a_work_or_from_edges(rng):
    values = np.append(rng.normal(size=3000), [np.nan, np.inf]).astype("f4")
    array, finite = gr.asarray(values), values[:-2]
    want = np.histogram(finite, 20)[0]
    ends = gr.ReduceBuffer(array, ops.minmax, skip="nonfinite")
    for key in gr.bins(array, 20), gr.bins(lambda v: v, 20), gr.bins(values, 20, ends):
        assert_array_equal(gr.reduce(array, ops.count, by=key), want)
    edges = [-np.inf, -1, 0, 0.25, 2]
    got = gr.reduce(values, ops.count, by=gr.bins(values, edges))
    assert_array_equal(got, np.histogram(finite, edges)[0])


def test_masked_values_are_in_no_bin_and_no_range():
    values = np.ma.array(np.float32([0, 1, 2, 99]), mask=[0, 0, 0, 1])
    for source in np.ones(4, "f4"), gr.asarray(np.ones(4, "f4")):
        assert_array_equal(gr.reduce(source, ops.count, by=gr.bins(values, 2)), [1, 2])


def test_a_pan_and_a_resize_compile_nothing(device, rng):
    points = rng.random((4000, 2), "f4")
    x, y = gr.asarray(points).T
    left, right = gr.Param(0.0), gr.Param(1.0)
    pixel = gr.bins(y, 8, (0, 1)), gr.bins(x, 16, (left, right))
    work = gr.ReduceBuffer(x, ops.count, by=pixel)
    work.run()

    def check(rows, vertical):
        ranges = vertical, (left.value, right.value)
        want = np.histogram2d(points[:, 1], points[:, 0], (rows, 16), ranges)[0]
        assert_array_equal(work.reduce_sync(), want)

    with counting(device) as made:
        for step in range(1, 7):
            left.value, right.value = step / 16, 1 + step / 8
            check(8, (0, 1))
        work.by = gr.bins(y, 4, (0.25, 0.75)), pixel[1]
        check(4, (0.25, 0.75))
    assert made["compute_pipeline"] == 0
    left.value = 9.0
    with pytest.raises(gr.ReduceError, match="reversed"):
        work.run()


@pytest.mark.parametrize("dtype", ["i4", "u8", "i8"])
def test_among(plain_device, rng, dtype):
    ids = np.unique(random_values(rng, dtype, 40))
    labels, values = rng.choice(ids, 2000), rng.integers(0, 99, 2000, "i4")
    array = gr.asarray(values, device=plain_device)
    for count in 0, 1, 2, 7, 32:
        wanted = rng.permutation(ids)[:count]
        got = gr.reduce(array, ops.sum, by=gr.among(labels, wanted))
        assert_array_equal(got, [values[labels == each].sum() for each in wanted])


def test_ids_that_the_labels_cannot_hold_stay_empty():
    labels = gr.asarray(np.int32([-1, 5, 5, 0]))
    key = gr.among(labels, [2**32 + 5, 5, 2**32 - 1, -1])
    assert_array_equal(gr.reduce(labels, ops.count, by=key), [0, 2, 0, 1])
    assert_array_equal(gr.reduce(labels, ops.count, by=gr.among(labels, [2**40])), [0])


def test_a_function_sees_the_elements_before_transform(either_device, rng):
    values = rng.integers(-(2**33), 2**33, 3000) >> rng.integers(0, 34, 3000)
    got = gr.reduce(
        gr.asarray(values, device=either_device),
        ops.sum,
        transform=lambda v: np.int32(7),
        by=lambda v: (v >> 1, v & 1),
        groups=(5, 2),
    )
    assert_array_equal(got, 7 * np.bincount(values[(values >= 0) & (values < 10)]).reshape(5, 2))


def test_a_part_out_of_range_does_not_spill_into_the_next_group():
    a, b = gr.asarray(np.int32([0, 0, 1, 2**30, 1])), gr.asarray(np.int32([4, 1, -1, 0, 3]))
    got = gr.reduce(a, ops.count, by=(a, b), groups=(2, 4))
    assert_array_equal(got, [[0, 1, 0, 0], [0, 0, 0, 1]])


def test_three_kinds_of_key_with_an_axis(rng):
    values, month = rng.random((60, 3), "f4"), rng.integers(0, 4, (60, 1))
    by = month, gr.bins(lambda v: v * 2, 5, (0, 2)), lambda v: v > 0.3
    got = gr.reduce(gr.asarray(values), ops.max, by=by, groups=(None, None, 2), axis=0)
    want = np.full((3, 4, 5, 2), np.nan, "f4")
    np.fmax.at(want, (np.arange(3), month, (values * 5).astype(int), (values > 0.3) * 1), values)
    assert_array_equal(got, want)


@pytest.mark.slow
def test_every_class_takes_computed_keys(rng):
    values, other = rng.permutation(400).astype("f4"), rng.random(400, "f4")
    array = gr.asarray(values)
    by = {"by": (gr.bins(other, 2, (0, 1)), lambda v: int(v) % 4), "groups": (None, 3)}
    keys = np.where(values % 4 < 3, (other >= 0.5) * 3 + values % 4, -1)
    groups = [values[keys == key] for key in range(6)]

    def each(function):
        found = np.array([function(group) for group in groups])
        return found.reshape(2, 3, *found.shape[1:])

    assert_allclose(gr.reduce(array, ops.var, **by), each(np.var), 1e-4)
    assert_array_equal(gr.Quantiles(array, 0.5, **by).reduce_sync(), each(np.median))
    counts = gr.Histogram(array, 4, (0, 400), **by).reduce_sync().counts
    assert_array_equal(counts, each(lambda group: np.histogram(group, 4, (0, 400))[0]))
    top = gr.TopK(array, 2, **by).reduce_sync().values
    assert_array_equal(top, each(lambda group: np.sort(group)[:-3:-1]))
    assert_array_equal(gr.Select(array, **by).reduce_sync(), np.concatenate(groups))
    assert_array_equal(gr.Sort(array, **by).reduce_sync(), np.concatenate([*map(np.sort, groups)]))
    running = gr.PrefixScan(array, **by).reduce_sync()
    assert_array_equal(running[keys == 4], np.cumsum(groups[4]))


@pytest.mark.slow
def test_a_radial_profile_of_channels(device, rng):
    image = rng.integers(0, 99, (20, 30, 4), "u1")
    source = gr.zip(make_texture(device, image), gr.position)
    rings = np.hypot(*np.indices((20, 30))).astype(int)
    options = {"source_component": "rgb", "groups": 8}
    got = gr.reduce(source, ops.sum, by=lambda v, at: int(np.hypot(*at)), **options)
    assert_array_equal(got, [image[rings == ring, :3].sum(0) for ring in range(8)])
    with pytest.raises(gr.ReduceError, match=r"gr\.vectors"):
        gr.reduce(source, ops.sum, by=lambda v, at: v, **options)


def test_a_joint_histogram_of_raw_textures(device, rng):
    images = rng.integers(0, 256, (2, 20, 30), "u1")
    a, b = (make_texture(device, image, "r8unorm") for image in images)
    got = gr.reduce(a, ops.count, raw=True, by=(gr.bins(a, 4, (0, 256)), gr.bins(b, 8, (0, 256))))
    assert_array_equal(got, np.histogram2d(*images.reshape(2, -1), (4, 8), [(0, 256)] * 2)[0])


def test_what_by_meant_before_keys_were_computed(device):
    values, labels = gr.asarray(np.int32([[1, 2], [3, 4]])), gr.asarray(np.int32([[0, 1], [1, 1]]))
    for by in ((0, 1), (1, 1)), [[0, 1], [1, 1]], lambda: labels:
        assert_array_equal(gr.reduce(values, ops.sum, by=by, groups=2), [1, 9])
    textures = tuple(make_texture(device, np.int32([[k, 1]])) for k in (0, 1))
    assert_array_equal(gr.reduce(textures, ops.count, by=textures, groups=2), [1, 3])


def test_a_key_s_source_may_be_a_function():
    arrays = [gr.asarray(np.float32(each)) for each in ([0, 0, 1], [1, 1, 1])]
    work = gr.ReduceBuffer(arrays[0], ops.count, by=gr.bins(lambda: arrays[0], 2, (0, 1)))
    assert_array_equal(work.reduce_sync(), [2, 1])
    del arrays[0]
    assert_array_equal(work.reduce_sync(), [0, 3])


def test_keys_can_be_pickled():
    keys = gr.bins(lambda v: v / 2, 2, (gr.Param(0.0), 2)), gr.among(lambda v: v % 2, [1, 0])
    got = gr.reduce(np.int32([0, 1, 3, 3, 9]), ops.count, by=pickle.loads(pickle.dumps(keys)))
    assert_array_equal(got, [[1, 1], [2, 0]])


BAD = {
    "must give integers.*float32": lambda x: {"by": lambda v: v, "groups": 2},
    "needs groups=": lambda x: {"by": lambda v: int(v)},
    "a tuple of 2, not 4": lambda x: {"by": lambda v: (1, 2), "groups": 4},
    r"one number, not \(2, 2\)": lambda x: {"by": lambda v: 1, "groups": (2, 2)},
    "up to 3 integers, not 4": lambda x: {"by": lambda v: (1, 2, 3, 4), "groups": 4},
    "up to 3 keys, not 4": lambda x: {"by": (gr.bins(x, 2),) * 4},
    "contradicts gr.bins": lambda x: {"by": gr.bins(x, 2), "groups": 3},
    "one number, not a tuple": lambda x: {"by": gr.bins(lambda v: (v, v), 2)},
    "values of gr.bins must have the source's shape": lambda x: {"by": gr.bins(x[:3], 2)},
    "labels of gr.among must hold integers": lambda x: {"by": gr.among(x, [1])},
    "3 repeats": lambda x: {"by": gr.among(x, [3, 1, 3])},
    "wanted must be a host array of integers": lambda x: {"by": gr.among(x, [0.5])},
    "more than the limit": lambda x: {"by": (gr.bins(x, 65536),) * 2},
    "range can have no effect": lambda x: {"by": gr.bins(x, [0, 1], (0, 1))},
}


@pytest.mark.parametrize("message", BAD)
def test_bad_keys_are_named(message):
    x = gr.asarray(np.ones(5, "f4"))
    with pytest.raises(gr.ReduceError, match=message):
        gr.reduce(x, ops.count, **BAD[message](x))
