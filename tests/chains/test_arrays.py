"""`gr.Array`: its views, and its use wherever a buffer serves."""

import numpy as np
import pytest

import gpureduce as gr
from gpureduce import ops
from gpureduce.ir import global_id
from tests.arrays.support import DIGITS, assert_same, expected
from tests.back_doors import bindings_of
from tests.support import make_buffer, need_features, random_values

POINT = np.dtype(
    [("position", "f4", 3), ("id", "u4"), ("tint", "u1", 4), ("mass", "f2"), ("age", "i2")]
)


@pytest.fixture
def points(rng):
    values = np.zeros(1000, POINT)
    for name in POINT.names:
        values[name] = random_values(rng, POINT[name].base, values[name].shape)
    return values


def test_the_bounding_box_of_one_field_is_one_line(points):
    low, high = gr.reduce(gr.asarray(points)["position"][100:900], ops.minmax, axis=0)
    assert_same(low, points["position"][100:900].min(0))
    assert_same(high, points["position"][100:900].max(0))


VIEWS = {
    "field": lambda a: a["id"],
    "vector field": lambda a: a["position"],
    "bytes": lambda a: a["tint"][3:-2],
    "halves": lambda a: a[7:]["mass"],
    "one row": lambda a: a["position"][-2],
    "one column": lambda a: a["tint"][:, 2],
    "reshaped": lambda a: a["age"].reshape(10, -1)[2:5],
    "empty": lambda a: a["id"][5:5],
    "steps": lambda a: a[::7]["tint"][1:, 1::2],
    "a step past the end": lambda a: a["id"][3 :: 10**12],
    "new axes": lambda a: a["id"][None, ::3, None],
    "ellipsis": lambda a: a["position"][..., None, 1],
    "transposed": lambda a: a["position"].T,
    "axes in order": lambda a: a["id"].reshape(10, 20, 5).transpose(1, -1, 0)[::2],
    "axes in a tuple": lambda a: np.transpose(a["id"].reshape(10, 20, 5), (2, 0, 1)),
    "reshaped after": lambda a: a["id"].reshape(10, 100).T.reshape(4, 25, 10),
}


@pytest.mark.parametrize("name", VIEWS)
def test_a_view_reads_and_writes_what_numpy_s_does(points, name):
    array, view = gr.asarray(points), VIEWS[name]
    assert (view(array).dtype, view(array).shape) == (view(points).dtype, view(points).shape)
    for measure in len, np.ndim, np.size:
        assert measure(view(array)) == measure(view(points))
    assert view(array).buffer is array.buffer
    assert_same(view(array).numpy(), view(points))
    if view(points).size:
        assert gr.reduce(view(array), ops.argmax) == view(points).argmax()
        assert gr.Quantiles(view(array), 1, method="lower").reduce_sync() == view(points).max()
    view(array).write(3.7)
    view(points)[...] = 3.7
    assert array.numpy().tobytes() == points.tobytes()


def test_views_with_gaps_serve_every_algorithm_past_one_binding(device, rng):
    rows = random_values(rng, "u4", (700, 9))
    array, part = gr.asarray(rows)[3:, 2:7], rows[3:, 2:7]
    with bindings_of(device, 16384):
        for axis in None, 0, 1:
            assert_same(gr.reduce(array, DIGITS, axis), expected(DIGITS, part, axis))
        assert_same(gr.PrefixScan(array).reduce_sync(), part.cumsum())
        counts = gr.Histogram(array, 7, components=5).reduce_sync().counts
    assert_same(counts, np.array([np.histogram(column, 7)[0] for column in part.T]))


def test_a_64_bit_field_may_start_at_any_word(device):
    need_features(device, "shader-int64")
    records = np.array([(1, -(2**40)), (2, 2**50)], [("a", "u4"), ("b", "i8")])
    assert gr.reduce(gr.asarray(records)["b"], ops.sum) == 2**50 - 2**40


def test_asarray_makes_packed_and_swapped_fields_readable():
    records = np.array([(1, 2.5), (3, 4.5)], [("flag", "u1"), ("value", ">f4")])
    assert gr.reduce(gr.asarray(records)["value"], ops.sum) == 7
    assert_same(
        gr.asarray(np.arange(6, dtype=">i2").reshape(2, 3).T).numpy(),
        np.int16([[0, 3], [1, 4], [2, 5]]),
    )


def test_a_buffer_that_the_library_made_keeps_its_type():
    array = gr.asarray(np.uint8([1, 2, 250]))
    assert gr.reduce(array.buffer, ops.fuse(n=ops.count, total=ops.sum)) == (3, 253)
    assert gr.reduce(array.buffer, ops.min, dtype="int8") == -6


@gr.kernel
def advance(position, velocity):
    position[global_id.x] += velocity[global_id.x]


@pytest.mark.parametrize("planned", [False, True])
def test_a_kernel_takes_two_fields_of_one_array(rng, planned):
    host = (
        rng.random((300, 2, 3), np.float32)
        .reshape(300, 6)
        .view([("x", "f4", 3), ("v", "f4", 3)])[:, 0]
    )
    array = gr.asarray(host)
    if planned:
        plan = gr.Plan()
        plan.kernel(advance, array["x"][5:], array["v"][5:])
        assert plan.execute_sync().error is None
    else:
        advance(array["x"][5:], array["v"][5:])
    host["x"][5:] += host["v"][5:]
    assert_same(array.numpy(), host)


def test_a_plan_copies_writes_and_prints_arrays():
    first, second = gr.asarray(np.zeros((4, 2), "i4")), gr.asarray(np.zeros(4, "i4"))
    plan = gr.Plan()
    plan.write(first[:, 1], [1, 2, 3, 4])
    plan.copy(first[1:, 1], second[:3])
    plan.kernel(
        """@group(0) @binding(0) var<storage, read_write> x: array<i32>;
        @compute @workgroup_size(1) fn main() { x[0] = i32(arrayLength(&x)); }""",
        second[3:],
        workgroups=1,
    )
    with plan.loop(2) as k:
        plan.emit("%d %d", second[3], (second, k))
    plan.display("second", second)
    assert plan.execute_sync().output == "1 2\n1 3\nsecond =\n  2  3  4  1\n"


@pytest.mark.parametrize(
    ("mistake", "kind", "message"),
    [
        (lambda a: a["colour"], KeyError, "no field 'colour'; it has 'position', 'id'"),
        (lambda a: a["id"]["x"], KeyError, "no field 'x'; it is uint32"),
        (lambda a: a[1000], IndexError, "index 1000 is out of range for a length of 1000"),
        (lambda a: a[10:1001], IndexError, r"slice \[10:1001\] is out of range"),
        (lambda a: a[::-1], ValueError, "positive step, not -1"),
        (lambda a: a[::0], ValueError, "positive step, not 0"),
        (lambda a: a[::1.5], TypeError, "an index or a slice"),
        (lambda a: a[..., ...], IndexError, "only one"),
        (lambda a: a[None, 0, 0], IndexError, "too many indices"),
        (lambda a: a["tint"].transpose(0), ValueError, "must name every axis"),
        (lambda a: a["tint"].transpose(0, 0), ValueError, "twice"),
        (lambda a: a["tint"].transpose(0, 2), ValueError, "axis 2 is out of range"),
        (lambda a: gr.Array(a.buffer, "f4", (2, 3)).T.reshape(6), ValueError, "is transposed"),
        (lambda a: len(a[0]), TypeError, "no length"),
        (lambda a: list(a[0]), TypeError, "no rows"),
        (lambda a: bool(a), TypeError, "neither true nor false"),
        (lambda a: np.asarray(a, copy=False), ValueError, "only as a copy"),
        (lambda a: a[[1, 2]], TypeError, "a field's name, an index or a slice"),
        (lambda a: a.reshape(7), ValueError, "cannot take the shape"),
        (lambda a: a["position"].reshape(-1), ValueError, "has gaps"),
        (lambda a: gr.reduce(a, ops.sum), TypeError, "has the fields 'position'.*choose one"),
        (lambda a: a["id"].write([1, 2]), ValueError, "cannot write"),
        (lambda a: gr.Array(a.buffer, "f4", 10**6), ValueError, "needs 4,000,000 bytes"),
        (lambda a: gr.Array(np.ones(3), "f4"), TypeError, "gr.asarray uploads"),
        (lambda a: gr.Array(a.buffer, complex), TypeError, "dtype must be one of"),
        (
            lambda a: gr.reduce(gr.Array(a.buffer, "u1, f4")["f1"], ops.sum),
            ValueError,
            "align=True",
        ),
    ],
)
def test_mistakes_are_named(points, mistake, kind, message):
    with pytest.raises(kind, match=message) as raised:
        mistake(gr.asarray(points))
    assert isinstance(raised.value, gr.ReduceError)


def test_reading_and_writing_name_the_usage_that_they_need(device):
    array = gr.Array(make_buffer(device, np.ones(4, "f4"), "STORAGE"), "f4")
    with pytest.raises(gr.ReduceError, match="COPY_SRC"):
        array.numpy()
    with pytest.raises(gr.ReduceError, match="COPY_DST"):
        array.write(0)
