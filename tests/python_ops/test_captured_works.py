"""What a function sees of the works and arrays that it captures."""

import numpy as np
import pytest

import gpureduce as gr
from gpureduce import ops

VALUES = np.float32([1, 2, 3, 4, 50, 60])


@pytest.mark.parametrize("count", [None, 5])
@pytest.mark.parametrize("is_function", [False, True])
def test_a_field_of_the_result_wins_over_a_property_of_the_work(count, is_function):
    array = gr.asarray(VALUES)
    source = (lambda: array) if is_function else array
    s = gr.ReduceBuffer(source, ops.stats, count=count, where=lambda x: x < 10)
    assert gr.reduce(VALUES, ops.sum, transform=lambda v: v / s.count) == VALUES.sum() / 4


def test_a_property_is_captured_where_the_result_has_no_such_field():
    s = gr.ReduceBuffer(gr.asarray(VALUES), ops.minmax, count=4)
    assert gr.reduce(VALUES, ops.sum, transform=lambda v: v / s.count + s.output.max) == 30 + 24


def test_a_field_of_an_array_wins_over_its_attribute():
    record = gr.asarray(np.array([(8, 3)], [("shape", "f4"), ("buffer", "f4")]))
    assert gr.reduce(VALUES, ops.max, transform=lambda v: v * record.shape + record.buffer) == 483
