"""A function that uses all of a captured `Select` or `Unique` sees only the filled rows."""

import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpureduce as gr
from gpureduce import ir, ops
from gpureduce.ir import global_id

VALUES = np.int32([5, 1, 7, 2, 9, 3])


def steps_to_one(n):
    """Never ends for 0."""
    steps = 0
    while n != 1:
        n, steps = n // 2, steps + 1
    return steps


def of_numbers(s, v):
    return (
        *(v in s, v not in s, v in s[1:], v + 1 in (k + 1 for k in s)),
        *(sum(s), sum(s, v), math.prod(s), any(s), all(s), np.prod(s), np.all(s)),
        *(all(k > 4 for k in s), any(k < 4 for k in s), sum(1 for _ in s), s.shape[0]),
        *(sum([steps_to_one(k) for k in s]), sum(k * n for k in s for n in (1, v)), s is None),
    )


def extremes(s, v):
    return (
        *(min(s), np.min(s), max(s), max(-k for k in s), min(abs(k - v) for k in s)),
        *(min(k for part in (s[2:], s[:1]) for k in part), min((k % 3, k) for k in s)[1]),
    )


def of_rows(s, v):
    xs, ys = s.T
    return np.min(s), np.sum(s), min(ys), v in xs, min(x + y for x, y in s), np.all(s[:, 1])


@pytest.mark.parametrize(("function", "dtype"), [(of_numbers, "u1"), (extremes, "f4")])
def test_reductions_of_a_selection(function, dtype):
    least, probes = gr.Param(0), np.int32([0, 3, 7])
    s = gr.Select(gr.asarray(VALUES.astype(dtype)), where=lambda x: x > least)
    work = gr.ReduceBuffer(gr.asarray(probes), ops.max, axis=(), transform=lambda v: function(s, v))
    for least.value in 0, 4, 8, 99:
        kept, got = VALUES[least.value < VALUES], work.reduce_sync()
        if function is extremes and not kept.size:
            assert not got.any()
        else:
            assert_array_equal(got, [function(kept, v) for v in probes])


def test_reductions_of_rows_and_records():
    rows, probes = VALUES.reshape(3, 2), np.int32([0, 5, 7])
    s = gr.Select(gr.vectors(gr.asarray(rows)), where=lambda p: p[0] > 5)
    got = gr.Map(probes, lambda v: of_rows(s, v)).reduce_sync()
    assert_array_equal(got, [of_rows(rows[1:], v) for v in probes])
    u = gr.Unique(gr.asarray(np.int32([7, 7, 8, 5])))
    got = gr.Map(probes, lambda v: (v in u["values"], min(k * n for k, n in u))).reduce_sync()
    assert_array_equal(got, [[0, 5], [1, 5], [1, 5]])


def test_a_room_of_one_row_is_an_array_or_its_element():
    s = gr.Select(gr.asarray(np.int32([3])), where=lambda x: x > 4)
    assert_array_equal(gr.Map(np.int32([0]), lambda v: (v in s, all(s))).reduce_sync(), [[0, 1]])
    s.where = lambda x: x > 2
    assert gr.Map(np.int32([1]), lambda v: v + s).reduce_sync() == [4]


def test_a_top_k_that_must_be_full_is_a_tuple():
    top = gr.TopK(gr.asarray(np.int32([5, 1, 7])), 2)
    weighted = gr.Map(np.int32([10]), lambda v: top.values @ (v, 1))
    assert weighted.reduce_sync() == [75]
    for name, value in ("where", lambda x: x > 5), ("source", gr.asarray(np.int32([5]))):
        top.where = None
        setattr(top, name, value)
        with pytest.raises(ir.TranslationError, match="Index it"):
            weighted.reduce_sync()


def test_a_variable_keeps_the_count_across_branches_and_loops():
    s = gr.Select(gr.asarray(VALUES), where=lambda x: x > 4)

    def held(v):
        total = 0
        for _ in range(v):
            kept = s
            if total > 99:
                break
            total += len(kept) + min(kept)
        return total

    assert_array_equal(gr.Map(np.int32([0, 2]), held).reduce_sync(), [0, 16])


def test_a_comprehension_calls_nothing_for_unfilled_rows():
    s = gr.Select(gr.asarray(VALUES), where=lambda x: x > 4)

    def mark(out, k):
        out[k] = 1
        return 1

    def mark_all(out):
        out[global_id.x + 1] = sum(mark(out, k) for k in s)

    out = np.zeros(10, "i4")
    gr.kernel(mark_all)(out, threads=1)
    assert_array_equal(out, [0, 3, 0, 0, 0, 1, 0, 1, 0, 1])


def test_what_needs_the_length_in_advance_is_refused():
    s = gr.Select(gr.asarray(VALUES), where=lambda x: x > 4)

    def unpacked(v):
        a, b = s[:2]
        return a + b

    def chosen(v):
        kept = s
        if v:
            kept = s[::1]
        return len(kept)

    for function in (
        unpacked,
        chosen,
        lambda v: s,
        lambda v: len([k for k in s]),  # noqa: C416
        lambda v: len(tuple(s)),
        lambda v: min(*s),
        lambda v: len(min((s,))),
        lambda v: sum(a * b for a, b in zip(s, s, strict=True)),
        lambda v: sum(n for n, _ in enumerate(s)),
        lambda v: min(reversed(s)),
        lambda v: s[::-1][0],
        lambda v: s[-2:][0],
        lambda v: sum(s[:-1]),
        lambda v: s @ s,
        lambda v: np.linalg.norm(s),
        lambda v: s == (5, 7, 9),
        lambda v: 1 if s else 0,
    ):
        with pytest.raises(ir.TranslationError, match="Index it, or loop over it with `for"):
            gr.Map(np.int32([0]), function).reduce_sync()
