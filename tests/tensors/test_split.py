import io
import itertools
from unittest import mock

import ml_dtypes
import numpy as np
import pytest

import gpureduce as gr
from gpureduce import ops
from gpureduce.tensors import Split, Tensor, _tensor, split_dim
from tests.back_doors import chunks_of
from tests.support import assert_reduced, random_values
from tests.tensors.support import Watched

X, Y = {"a": "x"}, {"b": "y"}


@pytest.fixture
def ab():
    return Tensor("a.b", np.arange(12, dtype=np.float32).reshape(3, 4))


def written(tensor):
    file = io.BytesIO()
    assert tensor.write_to(file) == file.tell()
    return file.getvalue()


def summary(parts):
    return [(p.name, p.shape, np.frombuffer(written(p), "<f4").tolist()) for p in parts]


def test_one_split_only_renames(ab):
    assert summary(split_dim(ab, 0, Split(X))) == [("x.b", (3, 4), list(range(12)))]


@pytest.mark.parametrize("axis", [1, -1])
def test_splits_without_sizes_are_equal(ab, axis):
    assert summary(split_dim(ab, axis, Split(X), Split(Y))) == [
        ("x.b", (3, 2), [0, 1, 4, 5, 8, 9]),
        ("a.y", (3, 2), [2, 3, 6, 7, 10, 11]),
    ]


def test_fn_transforms_a_part_and_its_shape(ab):
    _, second = split_dim(ab, 1, Split(X), Split(Y, fn=np.transpose))
    assert summary([second]) == [("a.y", (2, 3), [2, 6, 10, 3, 7, 11])]


@pytest.mark.parametrize("sizes", [(2, 1), (2, None), (None, 1)])
def test_uneven_sizes(ab, sizes):
    assert summary(split_dim(ab, 0, Split(X, sizes[0]), Split(Y, sizes[1]))) == [
        ("x.b", (2, 4), list(range(8))),
        ("a.y", (1, 4), list(range(8, 12))),
    ]


@pytest.mark.parametrize("sizes", [(None, None), (1, 1), (2, 2), (2,), (4, None), (0, None, None)])
def test_sizes_that_do_not_add_up_fail_at_the_call(ab, sizes):
    with pytest.raises(ValueError, match=r"axis 0 of 'a\.b'"):
        split_dim(ab, 0, *(Split({}, size) for size in sizes))


@pytest.mark.parametrize(
    "call",
    [
        lambda t: split_dim(t, 2, Split({})),
        lambda t: split_dim(t, -3, Split({})),
        lambda t: split_dim(t, 0),
        lambda t: split_dim(t, 0, [Split({})]),
        lambda t: split_dim(t.numpy(), 0, Split({})),
        lambda t: split_dim(Tensor("s", 1.0), 0, Split({})),
        lambda t: next(split_dim(t, 0, Split({}, fn=lambda x: None))).shape,
        lambda t: Split("a"),
        lambda t: Split({"": "x"}),
        lambda t: Split({}, -1),
        lambda t: Split({}, 1.5),
        lambda t: Split({}, fn="T"),
        lambda t: Tensor(3, [1]),
        lambda t: Tensor("t", None),
        lambda t: Tensor("t", [[1], [1, 2]]),
        lambda t: t.write_to("a path"),
        lambda t: t.write_to(None),
        lambda t: t.write_to(io.StringIO()),
    ],
)
def test_bad_arguments_are_refused(ab, call):
    with pytest.raises(gr.ReduceError):
        call(ab)


@pytest.mark.parametrize(
    "name, rename, expected",
    [
        ("a.b.a", {"a": "b", "b": "a"}, "b.a.b"),
        ("aaa", {"aa": "a"}, "aa"),
        ("qkv.q", {"q": "1", "qkv": "2"}, "2.1"),
        ("axb.a.b", {"a.b": r"\1"}, r"axb.\1"),
        ("same", {}, "same"),
    ],
)
def test_renaming_is_one_pass_over_plain_text(name, rename, expected):
    assert next(split_dim(Tensor(name, [1]), 0, Split(rename))).name == expected


def test_nothing_is_read_until_asked_and_then_only_the_part():
    data = Watched(np.arange(24.0).reshape(4, 6))
    flip = Split(Y, fn=lambda x: x.T.astype(np.float16))
    first, second = split_dim(Tensor("a.b", data).clone(), 1, Split(X, 2), flip)
    assert (first.shape, second.shape, second.dtype, data.reads) == ((4, 2), (4, 4), np.float16, [])
    first.numpy()
    assert data.reads == [8]


def test_parts_are_independent_of_each_other_and_of_the_original(ab):
    def negate_in_place(x):
        x *= -1
        return x

    first, second = split_dim(ab, 1, Split(X), Split(Y, fn=negate_in_place))
    clone = ab.clone()
    clone.name = "other"
    for tensor in ab, clone, first, second:
        tensor.numpy()[...] = np.asarray(tensor)[...] = 99
    assert (ab.name, ab.numpy().ravel().tolist()) == ("a.b", list(range(12)))
    assert [first.numpy()[0].tolist(), second.numpy()[0].tolist()] == [[0, 1], [-2, -3]]


def test_a_function_that_zeros_do_not_suit_works_or_is_refused():
    matrix = Tensor("m", 2 * np.eye(3))
    (inverse,) = split_dim(matrix, 0, Split({}, fn=np.linalg.inv))
    assert (inverse.shape, inverse.numpy()[0, 0]) == ((3, 3), 0.5)
    (positive,) = split_dim(matrix, 0, Split({}, fn=lambda x: x[x > 0]))
    assert positive.shape == (0,)
    with pytest.raises(ValueError, match="must not depend on the values"):
        positive.numpy()


@pytest.mark.parametrize("wrap", [np.asarray, Watched])
def test_parts_of_parts_slice_as_numpy_does(rng, wrap):
    data = rng.random((4, 6, 5))
    _, half = split_dim(Tensor("t", wrap(data)), 1, Split({}), Split({}))
    _, empty, part = split_dim(half, 2, Split({}, 2), Split({}, 0), Split({}))
    assert empty.numpy().shape == (4, 3, 0)
    slices = [slice(None), slice(1, 2), slice(-2, 99), slice(None, None, -2), slice(2, 1)]
    for box in itertools.product(slices, repeat=3):
        assert np.array_equal(part._lazy_array()[box], data[:, 3:, 2:][box])


@pytest.mark.parametrize("dtype", [">f4", "<i2", ">u8", "?", ml_dtypes.bfloat16])
@pytest.mark.parametrize("shape", [(7, 5, 3), (), (0, 2)])
def test_bytes_are_row_major_and_little_endian(rng, dtype, shape):
    data = np.array(rng.integers(0, 100, shape), dtype).T
    with mock.patch.object(_tensor, "_WRITE_BYTES", 16):
        got = written(Tensor("t", data))
    assert got == (data.byteswap() if data.dtype.byteorder == ">" else data).tobytes("C")


def test_a_part_streams_through_the_reducers(rng):
    values = random_values(rng, "f4", (60, 90))
    _, part = split_dim(Tensor("t", data := Watched(values)), 1, Split({}, 40), Split({}))
    values = values[:, 40:]
    with chunks_of(4000):
        assert_reduced("stats", gr.reduce(part, ops.stats, skip="nonfinite"), values)
        counts, edges = gr.Histogram(part, skip="nonfinite").reduce_sync()
        median = gr.Quantiles(part, [0.5], skip="nonfinite").reduce_sync()
    assert np.array_equal(counts, np.histogram(values, edges)[0])
    np.testing.assert_allclose(median, np.median(values), rtol=1e-6)
    assert max(data.reads) <= 1000
