"""A Ctrl-C between two dispatches, after which the caller still submits the encoder."""

import itertools
from unittest import mock

import numpy as np
import pytest

import gpureduce as gr
from gpureduce import ops
from tests.back_doors import as_adapter
from tests.support import (
    make_buffer,
    make_texture,
    read_result,
    too_long_for_swiftshader,
    write_texture,
)

SHAPE = 70, 70


def raising_after(device, count, error):
    pass_type = type(device.create_command_encoder().begin_compute_pass())
    dispatch, calls = pass_type.dispatch_workgroups, itertools.count()

    def interrupting(compute_pass, *grid):
        if next(calls) == count:
            raise error
        dispatch(compute_pass, *grid)

    return mock.patch.object(pass_type, "dispatch_workgroups", interrupting)


def record_only(device, count, work):
    """Submits the first `count` dispatches. Tells whether there were more."""
    encoder = device.create_command_encoder()
    try:
        with raising_after(device, count, KeyboardInterrupt):
            work.commands(encoder)
    except KeyboardInterrupt:
        return True
    finally:
        device.queue.submit([encoder.finish()])
    return False


def counts(values):
    return np.histogram(values, 4)[0]


# How to make the work from textures, which part of its result to check, and NumPy's answer.
WORK = {
    "sum": (lambda source: gr.ReduceTexture(source, ops.sum), ..., np.sum),
    "sequence": (lambda source: gr.ReduceTexture(source, ops.sum), ..., np.sum),
    "histogram": (lambda source: gr.Histogram(source, 4), 0, counts),
    "histogram with a range reducer": (
        lambda source: gr.Histogram(source, 4, gr.ReduceTexture(source, ops.minmax)),
        0,
        counts,
    ),
    "quantile": (
        lambda source: gr.Quantiles(source, 0.3, method="lower"),
        ...,
        lambda values: np.quantile(values, 0.3, method="lower"),
    ),
}


@pytest.mark.parametrize("name", WORK)
def test_later_runs_are_right(device, rng, name):
    make, part, reference = WORK[name]
    textures = [make_texture(device, np.ones(SHAPE, "float32")) for _ in range(2)]
    with as_adapter("DISCRETE"):
        work = make(textures)
        recorded = gr.Sequence(work) if name == "sequence" else work
        for count in itertools.count(1):
            if not record_only(device, count, recorded):
                break
            for _ in range(2):
                values = rng.integers(0, 999, (2, *SHAPE)).astype("float32")
                values[0, 0, 0] = rng.integers(1000, 3000)
                for texture, layer in zip(textures, values, strict=True):
                    write_texture(device, texture, layer)
                np.testing.assert_array_equal(work.reduce_sync()[part], reference(values))
    assert count > 1


def test_a_plan_that_fails_between_two_dispatches_spoils_no_later_run(device):
    textures = [make_texture(device, np.ones(SHAPE, "float32")) for _ in range(2)]
    with as_adapter("DISCRETE"):
        reducer, plan = gr.ReduceTexture(textures, ops.sum), gr.Plan(device)
        plan.run(reducer)
        assert plan.execute_sync().error is None
        with raising_after(device, 1, TimeoutError):
            assert isinstance(plan.execute_sync().error, TimeoutError)
        write_texture(device, textures[0], np.full(SHAPE, 2, "float32"))
        assert reducer.reduce_sync() == 3 * 4900


def test_later_scans_are_right(device, rng):
    too_long_for_swiftshader(device)
    buffer = make_buffer(device, np.ones(30_000, "int32"))
    with as_adapter("DISCRETE"):
        scan = gr.PrefixScan(buffer, dtype="int32", force_max_workgroups=1)
        assert record_only(device, 1, scan)
        for _ in range(2):
            values = rng.integers(0, 999, 30_000, dtype="int32")
            device.queue.write_buffer(buffer, 0, values)
            np.testing.assert_array_equal(scan.reduce_sync(), values.cumsum())


def test_the_encoder_stays_usable(device):
    reducer = gr.ReduceTexture(make_texture(device, np.ones(SHAPE, "float32")), ops.sum)
    encoder = device.create_command_encoder()
    interrupting = mock.patch("gpureduce.gpu._dispatch.record", side_effect=KeyboardInterrupt)
    with interrupting, pytest.raises(KeyboardInterrupt):
        reducer.commands(encoder)
    reducer.commands(encoder)
    device.queue.submit([encoder.finish()])
    assert read_result(reducer) == 4900
