"""Each mistake of a first day gets an error that names the call to write, and that call works."""

import inspect
import operator
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpureduce as gr
from gpureduce import ops
from tests.support import LONG

VALUES = np.array([3, 0, 8, 1, 1, 5], "f4")
IMAGE = VALUES.reshape(2, 3)
CLASSES = [
    each
    for each in map(vars(gr).get, gr.__all__)
    if isinstance(each, type) and each.__name__[-5:] != "Error"
]


def message_of(call, *args, error=TypeError, **keywords):
    with pytest.raises(gr.ReduceError) as caught:
        call(*args, **keywords)
    assert isinstance(caught.value, error)
    return str(caught.value)


@pytest.mark.parametrize(
    ("op", "advice"),
    [
        *((name, f"write ops.{name}") for name in ops.__all__ if name != "fuse"),
        (np.sum, "write ops.sum"),
        (np.maximum, "write ops.max"),
        (min, "write ops.min"),
        (np.nanmean, 'write ops.mean, with skip="nan"'),
        ("maen", "did you mean ops.mean?"),
        ("median", "write gr.Quantiles(values, 0.5).reduce_sync()"),
        (ops.fuse, "ops.fuse(low=ops.min, high=ops.max)"),
        ([ops.min, ops.max], "ops.fuse(low=ops.min, high=ops.max)"),
        (lambda a, b: a + b, "gr.BinOp(function, identity)"),
        (3, "prod, stats, std, sum, var"),
    ],
)
def test_what_is_no_operator(op, advice):
    assert message_of(gr.reduce, VALUES, op).endswith(advice)
    assert message_of(gr.PrefixScan, VALUES, op).endswith(advice)
    assert message_of(ops.fuse, part=op).endswith(advice)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("nanmedian", ()),
        ("percentile", (30,)),
        ("nansum", ()),
        ("count_nonzero", ()),
        ("cumsum", ()),
        ("flatnonzero", ()),
        *[(each, ()) for each in ("sort", "average", "cumprod", "nanargmax")] * LONG,
    ],
)
def test_the_call_that_is_advised_gives_numpy_s_answer(name, arguments):
    values = np.append(VALUES, np.float32(np.nan)) if name.startswith("nan") else VALUES
    for module in gr, ops:
        with pytest.raises(AttributeError, match="; write ") as caught:
            getattr(module, name)
    call = str(caught.value).partition("; write ")[2]
    got = eval(call, {"gr": gr, "ops": ops, "values": values, "q": 30})
    assert_allclose(got, getattr(np, name)(values, *arguments), 1e-6)


@pytest.mark.parametrize(
    "kind", [each for each in CLASSES if each not in (gr.Sequence, gr.Stream, gr.PipelineCache)]
)
def test_a_misspelt_keyword_on_any_class(kind):
    name = list(inspect.signature(kind).parameters)[-1]
    message = message_of(kind, **{f"{name}{name[-1]}": 1})
    assert message == f"{kind.__name__} takes no '{name}{name[-1]}'; did you mean {name}=?" or (
        len(name) < 2 and "it takes" in message
    )


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda: gr.reduce(VALUES, ops.var, ddof=1), "ops.var(ddof=1)"),
        (lambda: gr.Accumulate(VALUES, ops.var, ddof=1), "ops.var(ddof=1)"),
        (lambda: gr.reduce(VALUES, ops.sum, dim=0), "write axis="),
        (lambda: gr.reduce(VALUES, ops.sum, wieghts=VALUES), "did you mean weights=?"),
        (lambda: gr.reduce(VALUES, ops.sum, skipna=True), 'write skip="nan"'),
        (lambda: gr.reduce(VALUES, ops.sum, colour=1), "it takes axis, by,"),
        (lambda: gr.reduce(VALUES), "needs its op, such as ops.sum"),
        (lambda: gr.reduce(ops.sum, VALUES), "as in gr.reduce(values, ops.sum)"),
        (lambda: ops.sum(VALUES), "as in gr.reduce(values, ops.sum)"),
        (lambda: ops.fuse(ops.min, ops.max), "by name, as in fuse(peak=ops.max"),
        (lambda: gr.reduce(IMAGE, ops.sum, axis="y"), "axis=array.get_axis_num('y')"),
        (lambda: gr.reduce(VALUES, ops.sum, by="month"), "by=table['month']"),
        (lambda: gr.reduce(VALUES, ops.sum, groups=np.arange(6)), "their labels as by="),
        (lambda: gr.reduce(VALUES, ops.sum, weights=VALUES * 1j), "weights holds complex64"),
        (lambda: gr.reduce(VALUES.astype("m8[s]"), ops.max), 'values.view("int64")'),
        (lambda: gr.reduce("values.npy", ops.sum), "np.load(path"),
        (lambda: gr.Sort(iter(VALUES)), "np.fromiter"),
        (lambda: gr.Sort(VALUES, reverse=True), "write descending=True"),
        (lambda: gr.Sort(IMAGE, 1), "write axis=1"),
        (lambda: gr.Unique(VALUES, return_counts=True), "always (values, counts)"),
        (lambda: gr.TopK(VALUES, 2, descending=False), "largest=False"),
        (lambda: gr.Select(VALUES, VALUES > 1), "by name, such as axis= or where="),
        (lambda: gr.Quantiles(VALUES), "Quantiles(source, q) needs its q, such as 0.5"),
        (lambda: gr.Quantiles(VALUES, 0.5, q=0.5), "multiple values for argument 'q'"),
        (lambda: gr.Histogram(VALUES, density=True), "counts.sum() * np.diff(edges)"),
        (lambda: gr.asarray(VALUES, dtype="f8"), "values.astype(dtype)"),
        (lambda: gr.asarray(gr.zip(VALUES, VALUES)), "upload each member"),
        (lambda: gr.asarray(lambda: VALUES), "a function; call it"),
        (lambda: gr.reduce(IMAGE, ops.max, size=3), "write window="),
        (lambda: gr.reduce(IMAGE, ops.max, window=3, mode="wrap"), "cut at the edges"),
        (lambda: gr.reduce(IMAGE, ops.max, window=3, stride=2), "write tile_size="),
        (lambda: gr.reduce(IMAGE, ops.max, regions=[np.s_[:1, :2]]), "(x, y, width, height)"),
        (lambda: gr.reduce(VALUES, ops.count, bins=3), "by=gr.bins(values, bins)"),
        (lambda: gr.reduce(gr.bins(VALUES, 3), ops.count), "ops.count, by=key)"),
        (lambda: gr.bins(VALUES, 3, 0, 1), "as a tuple, (low, high)"),
        (lambda: gr.among([1, 2], {1}), "sorted(wanted)"),
        (lambda: gr.vectors(VALUES, VALUES), "gr.zip(x, y, z)"),
        (lambda: gr.Map([0, 1], VALUES), "lambda i: table[i]"),
        (lambda: gr.Map(VALUES).stream(block=False), "stream takes no 'block'; write wait="),
        (lambda: gr.Map(VALUES).reduce_sync(where=None), "give it to the work"),
        (lambda: ops.std(dof=1), "did you mean ddof=?"),
        (lambda: gr.asarray(VALUES) + 1, "gr.Map(a, lambda x: x + 1)"),
        (lambda: 1 / gr.Map(VALUES), "gr.Map(a, lambda x: x + 1)"),
        (lambda: float(gr.asarray(VALUES)[0]), "np.asarray(a)"),
        (lambda: gr.asarray(VALUES)[VALUES > 1], "gr.Select(a, mask=mask)"),
        (lambda: operator.setitem(gr.asarray(VALUES), 0, 1), "a[index].write(values)"),
    ],
)
def test_a_habit_from_another_library(call, advice):
    assert advice in message_of(call)


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda: gr.reduce(IMAGE, ops.sum, 0, by=[0, 1]), "write array[:, None]"),
        (lambda: gr.reduce(VALUES, ops.sum, by=np.arange(6) << 40), "by=gr.among(labels"),
        (lambda: gr.reduce(VALUES, ops.stats, by=[0] * 6, groups=2**28), "by=gr.among(labels"),
        (lambda: gr.reduce(IMAGE, ops.max, regions=(0, 0, 1, 1)), "regions=[box]"),
        (lambda: gr.Unique(IMAGE, axis=0), "write gr.Histogram("),
        (lambda: gr.Accumulate(IMAGE, ops.max, axis=0), "gr.Accumulate(gr.ReduceBuffer("),
    ],
)
def test_a_grouping_that_cannot_be(call, advice):
    assert advice in message_of(call, error=ValueError)


@pytest.mark.parametrize(
    ("method", "arguments"), [("sum", ()), ("astype", ("i4",)), ("tolist", ())]
)
def test_a_method_of_numpy_s_arrays(method, arguments):
    array = gr.asarray(VALUES)
    with pytest.raises(AttributeError, match="; write ") as caught:
        getattr(array, method)
    call = str(caught.value).partition("; write ")[2]
    got = eval(call, {"gr": gr, "ops": ops, "values": array, "dtype": "i4"})
    assert_allclose(np.asarray(got), getattr(VALUES, method)(*arguments))


def test_the_advice_for_a_negative_step_reverses():
    array = gr.asarray(VALUES)
    call = message_of(array.__getitem__, np.s_[::-1], error=ValueError).partition("write ")[2]
    assert call == "gr.Map(gr.zip(a, gr.position), lambda _, at: a[-1 - at[0]])"
    turned = gr.Map(gr.zip(array, gr.position), lambda _, at: array[-1 - at[0]])
    assert turned.reduce_sync().tolist() == VALUES[::-1].tolist()


@pytest.mark.parametrize(
    ("source", "function", "advice"),
    [
        (IMAGE, lambda p: p[0], "read gr.vectors(source)"),
        (gr.vectors(IMAGE), lambda p: p - p, "[a - b for a, b in zip(p, q)]"),
        (gr.vectors(IMAGE), lambda p: p.sum(), "as in sum(p)"),
        (gr.vectors(IMAGE), lambda p: np.array([p[0], 1]), "write a tuple or a list"),
        (gr.vectors(IMAGE), lambda p: np.outer(p, p), "[a * b for a in p for b in q]"),
    ],
)
def test_a_vector_taken_for_a_numpy_array(source, function, advice):
    assert advice in message_of(gr.reduce, source, ops.sum, transform=function, error=Exception)


def test_wanted_ids_on_both_sides_of_the_sign_bit():
    ids = np.uint64([1, 2**64 - 1, 2**64 - 2, 2**64 - 1])
    assert gr.reduce(ids, ops.count, by=gr.among(ids, [2**64 - 1, 1])).tolist() == [2, 1]


def test_labels_that_are_strings():
    pandas, labels = pytest.importorskip("pandas"), list("babcab")
    for each in labels, np.array(labels), pandas.Series(labels), pandas.Categorical(labels):
        message = message_of(gr.reduce, VALUES, ops.sum, by=each)
        assert message.startswith("by must hold integers")
    scope = {"np": np, "labels": labels}
    exec(re.search("with (.*), and give by=codes", message)[1], scope)
    assert gr.reduce(VALUES, ops.sum, by=scope["codes"]).tolist() == [1, 16, 1]


def test_a_misspelt_property_or_name():
    with pytest.raises(AttributeError, match=r"did you mean descending=\?"):
        gr.Sort(VALUES).decending = True
    with pytest.raises(AttributeError, match=r"did you mean Quantiles\?"):
        _ = gr.Quantils


def test_a_type_error_of_the_user_s_own_is_left_alone():
    with pytest.raises(TypeError, match="has no len") as caught:
        gr.reduce(lambda: len(3), ops.sum)
    assert not isinstance(caught.value, gr.ReduceError)


def test_a_tuple_in_place_of_a_zip():
    with pytest.raises(gr.ReduceError, match=r"each member of gr\.zip\(a, b\)"):
        gr.reduce((VALUES, VALUES), ops.sum, transform=lambda a, b: a * b)
