"""Python functions as operators, transforms, masks and components, through real reducers."""

import math
import operator
import pickle
from collections import namedtuple

import numpy as np
import pytest

import gpureduce as gr
from examples.log_sum_exp import log_sum_exp
from gpureduce import ops
from tests.support import shaders_of

RANDOM = np.random.default_rng(0)
FLOATS = RANDOM.normal(size=5003).astype(np.float32)
INTEGERS = RANDOM.integers(-1000, 1000, 5003, np.int32)
FLOAT32 = np.dtype(np.float32)


def buffer_reducer(array, op, device=None, **properties):
    data = np.append(array, array.dtype.type(0))  # A buffer cannot be empty.
    buffer = (device or gr.default_device()).create_buffer_with_data(data=data, usage="STORAGE")
    return gr.ReduceBuffer(buffer, op, dtype=array.dtype, count=len(array), **properties)


def reduce(array, op, **properties):
    return buffer_reducer(array, op, **properties).reduce_sync()


@pytest.mark.parametrize(
    ("values", "combine", "identity", "expected"),
    [
        (FLOATS, lambda a, b: a + b, 0, FLOATS.sum()),
        (INTEGERS, operator.add, 0, INTEGERS.sum(dtype=np.int32)),
        (np.full(40, 3, np.int32), lambda a, b: a * b, 1.0, np.float32(3.0**40)),
        (FLOATS, min, math.inf, FLOATS.min()),
        (np.float32([1, np.nan, 3]), np.maximum, -np.inf, np.float32(np.nan)),
        (np.uint32([2**31, 5]), "lambda a, b: a | b", 0, np.uint32(2**31 + 5)),
        (np.int32([3, 4, 12]), math.hypot, 0, np.float32(13)),
        (np.float32([1, 1e-12]), lambda a, b: a + b, 0, np.float32(1)),
        (np.float64([1, 1e-12]), lambda a, b: a + b, 0, np.float64(1 + 1e-12)),
    ],
)
def test_the_accumulator_fits_identity_elements_and_combine(values, combine, identity, expected):
    result = reduce(values, gr.BinOp(combine=combine, identity=identity))
    assert result.dtype == expected.dtype
    np.testing.assert_allclose(
        result,
        expected,
        rtol=100 * np.spacing(expected.dtype.type(1)) if expected.dtype.kind == "f" else 0,
    )


@pytest.mark.directx
def test_named_tuples_keep_their_fields_even_those_wgsl_reserves():
    PrivatisedHistogram = namedtuple("PrivatisedHistogram", "self total any_w_ größe")
    op = gr.BinOp(
        lift=lambda x: (x > 0, x, x == 999, (x, 1)),
        combine=lambda a, b: PrivatisedHistogram(
            a.self + b.self, a.total + b.total, a.any_w_ or b.any_w_, max(a.größe, b.größe)
        ),
        identity=PrivatisedHistogram(0, 0, False, (-(2**31), 0)),
    )
    result = reduce(INTEGERS, op)
    assert result._fields == PrivatisedHistogram._fields
    assert result == ((INTEGERS > 0).sum(), INTEGERS.sum(), 999 in INTEGERS, (INTEGERS.max(), 1))
    assert isinstance(result.any_w_, np.bool_)


def test_lift_may_take_the_index_and_finish_runs_once():
    op = gr.BinOp(
        lift=lambda x, index: (abs(x), index),
        combine=min,
        identity=(math.inf, -1),
        finish=lambda a: (a[1], a[0] + 1),
    )
    result = reduce(FLOATS, op)
    assert type(result) is tuple
    assert result == (abs(FLOATS).argmin(), abs(FLOATS).min() + 1)


def test_an_operator_that_does_not_commute_sees_source_order():
    op = gr.BinOp(
        lift=lambda x, base=31: (np.uint32(x), np.uint32(base)),
        combine=lambda a, b: (a[0] * b[1] + b[0], a[1] * b[1]),
        identity=(0, 1),
        finish=lambda a: a[0],
        commutative=False,
    )
    expected = 0
    for value in INTEGERS.tolist():
        expected = (expected * 31 + value) % 2**32
    assert reduce(INTEGERS, op) == expected


@pytest.mark.parametrize(
    "values",
    [FLOATS * 500, [-np.inf] * 3, [1, -np.inf], [np.inf, 1, np.inf], [1, np.nan, 2], []],
    ids=lambda values: str(values[:3]),
)
def test_the_log_sum_exp_example(values):
    values = np.float32(values)
    with np.errstate(invalid="ignore"):
        expected = np.logaddexp.reduce(values.astype(float))
    np.testing.assert_allclose(reduce(values, log_sum_exp), expected, rtol=1e-6)


@pytest.mark.directx
def test_where_sees_elements_before_transform_and_nan_fails_every_comparison():
    values = np.append(FLOATS, np.float32([np.nan, 1, 0]))
    mean = reduce(
        values, ops.mean, where=lambda depth: depth < 1, transform=lambda x: math.log2(max(x, 1e-4))
    )
    np.testing.assert_allclose(
        mean, np.log2(np.maximum(values[values < 1], 1e-4)).mean(), rtol=1e-5
    )
    assert reduce(values, ops.count, where=lambda x: x != x) == 1
    assert reduce(values, ops.count, where=lambda x: x) == np.count_nonzero(values)


def test_a_transform_may_change_the_type():
    assert reduce(FLOATS, ops.sum, transform=lambda x: x > 0) == (FLOATS > 0).sum()
    assert reduce(INTEGERS, ops.min, transform=lambda x: x / 4) == INTEGERS.min() / 4


def test_source_component_sees_the_texel_as_a_named_tuple():
    def blend(texel):
        r, g, b, a = texel
        return max(r, g, b) * a + texel.r - texel.y + texel[-2]

    image, device = RANDOM.random((9, 13, 4), np.float32), gr.default_device()
    texture = device.create_texture(
        size=(13, 9, 1), format="rgba32float", usage="TEXTURE_BINDING|COPY_DST"
    )
    device.queue.write_texture({"texture": texture}, image, {"bytes_per_row": 13 * 16}, (13, 9, 1))
    r, g, b, a = image.reshape(-1, 4).T
    expected = (np.maximum.reduce([r, g, b]) * a + r - g + b).sum()
    np.testing.assert_allclose(
        gr.reduce(texture, ops.sum, source_component=blend), expected, rtol=1e-5
    )


def test_closures_never_share_a_result_and_equal_functions_compile_nothing():
    def above(threshold):
        return lambda x: x > threshold

    cache = gr.PipelineCache()
    reducer = buffer_reducer(INTEGERS, ops.count, pipeline_cache=cache)
    for threshold in (0, 500):
        reducer.where = above(threshold)
        assert reducer.reduce_sync() == (threshold < INTEGERS).sum()
    misses, limit = cache.misses, 0
    reducer.where = lambda value: value > limit
    limit = 900
    assert (reducer.reduce_sync(), cache.misses) == ((INTEGERS > 0).sum(), misses)


@pytest.mark.directx
def test_params_change_everywhere_without_compiling():
    threshold, gain, negate, floor = gr.Param(0), gr.Param(1.0), gr.Param(False), gr.Param(0.0)
    op = gr.BinOp(combine=max, identity=floor, finish=lambda a: -a if negate else a)
    cache = gr.PipelineCache()
    reducer = buffer_reducer(
        INTEGERS,
        op,
        where=lambda x: x < threshold,
        transform=lambda x: x * gain,
        pipeline_cache=cache,
    )
    assert reducer.reduce_sync() == 0
    misses = cache.misses
    threshold.value, gain.value, negate.value = 500, 0.5, True
    assert reducer.reduce_sync() == -INTEGERS[INTEGERS < 500].max() / 2
    floor.value = 1e6
    assert (reducer.reduce_sync(), cache.misses) == (-1e6, misses)


def test_python_operators_pickle_and_fuse():
    op = pickle.loads(pickle.dumps(log_sum_exp))
    result = reduce(FLOATS, ops.fuse(soft=op, hard=ops.max))
    np.testing.assert_allclose(result, (np.logaddexp.reduce(FLOATS), FLOATS.max()), rtol=1e-5)


def test_a_python_sum_is_no_more_code_than_one_written_by_hand(device):
    _, text = shaders_of(FLOATS, gr.BinOp(lambda a, b: a + b, 0), device)
    for body in "return 0.0f;", "return arg0;", "let r2 = arg0 + arg1; return r2;":
        assert f"-> f32 {{ {body} }}" in " ".join(text.split())


def test_equal_ir_gives_identical_text(device):
    def square(value):
        result = value**2
        return result

    named, text = (
        shaders_of(FLOATS, ops.max, device, transform=each) for each in (square, "lambda x: x * x")
    )
    assert named == text


def test_unsupported_syntax_is_refused_when_the_function_is_given():
    with pytest.raises(gr.ReduceError, match=r"test_reducers\.py"):
        gr.BinOp(combine=lambda a, b: f"{a}{b}", identity=0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"identity": "zero"}, "identity must be"),
        ({"identity": ((), 1)}, "identity must be"),
        ({"identity": 2**70}, "identity.* does not fit"),
        ({"identity": (0, 0)}, "Give a lift"),
        ({"combine": lambda a: a}, r"takes \(a\)"),
        ({"combine": lambda a, b: (a, b)}, "both i32 and"),
        ({"combine": lambda a, b: None}, "without a value"),
        ({"lift": lambda x: x + gr.ir.global_id.x}, "gr.kernel"),
    ],
)
def test_operators_that_make_no_sense_are_explained(arguments, message):
    with pytest.raises(gr.ReduceError, match=message):
        reduce(INTEGERS, gr.BinOp(**{"combine": max, "identity": 0} | arguments))


def test_a_predicate_returns_one_value():
    with pytest.raises(gr.ReduceError, match="not a tuple"):
        reduce(FLOATS, ops.sum, where=lambda x: (x, x))


def test_a_function_may_widen_float32_elements(either_device):
    total = gr.BinOp(lift=np.float64, combine=operator.add, identity=0)
    for op, transform in [(total, None), (ops.sum, np.float64)]:
        found = buffer_reducer(FLOATS, op, either_device, transform=transform).reduce_sync()
        np.testing.assert_allclose(found, FLOATS.sum(dtype=np.float64), rtol=1e-13)
