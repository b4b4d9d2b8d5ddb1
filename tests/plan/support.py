"""Kernels and helpers that the tests of plans share."""

import contextlib
from unittest import mock

import numpy as np

import gpureduce as gr
from gpureduce.ir import global_id
from tests.support import make_buffer


@gr.kernel
def add(data, amount: float):
    data[global_id.x] += amount


def floats(device, values):
    return make_buffer(device, np.array(values, np.float32))


def contents(device, buffer, dtype=np.float32):
    return np.frombuffer(device.queue.read_buffer(buffer), dtype).tolist()


def output_of(plan):
    result = plan.execute_sync()
    if result.error:
        raise result.error
    return result.output


@contextlib.contextmanager
def calls_of(owner, name):
    """Spies on a method of the class of `owner`."""
    kind = type(owner)
    with mock.patch.object(kind, name, autospec=True, side_effect=getattr(kind, name)) as spy:
        yield spy
