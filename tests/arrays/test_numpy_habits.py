"""Ordinary input, given as a NumPy user would."""

import numpy as np
import pytest

import gpureduce as gr
from gpureduce import ops
from tests.support import counting


def test_axis_is_the_third_argument():
    assert gr.reduce(np.float32([[1, 2], [3, 4]]), ops.sum, 0).tolist() == [4, 6]


def test_no_results_take_no_work(device):
    with counting(device) as made:
        got = gr.reduce(np.empty((0, 3840 * 2160), "f4"), ops.sum, axis=1)
    assert (got.shape, got.dtype, made["buffer"]) == ((0,), np.float32, 0)


@pytest.mark.parametrize("source", [[object(), object()], [None, 1], [1 << 70]])
def test_a_list_of_objects_is_not_taken_for_textures(source):
    with pytest.raises(TypeError, match="Python objects that are not numbers"):
        gr.reduce(source, ops.sum)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_pytorch_tensors_that_require_a_gradient(dtype):
    torch = pytest.importorskip("torch")
    tensor = torch.arange(12.0).reshape(3, 4).to(getattr(torch, dtype)).requires_grad_()
    assert gr.reduce(tensor.T, ops.sum, 1).tolist() == [12, 15, 18, 21]
    assert gr.Quantiles(tensor, 0.5).reduce_sync() == 5.5
    assert gr.asarray(tensor).numpy().tolist() == tensor.tolist()
