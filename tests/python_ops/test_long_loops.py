"""Loops give the right result or an error, also on a driver that cuts them short."""

import numpy as np
import pytest

import gpureduce as gr
from gpureduce import ops
from gpureduce.ir import global_id
from tests.back_doors import as_default_device
from tests.support import make_texture, new_device

ONES = np.ones(10_000, np.float32)
TRIPS = gr.Param(0)


@pytest.fixture(scope="module")
def own_device():
    """An error may come from any readback of the device, so other tests stay clear of this one."""
    with as_default_device(device := new_device()):
        yield device


def repeated(x):
    total = 0.0
    for _ in range(TRIPS):
        total += x
    return total


@gr.kernel
def repeat(values):
    if global_id.x == 1:
        return
    values[global_id.x] = repeated(values[global_id.x])


WESL_REPEATED = """
    fn identity() -> f32 {{ return 0.0; }}
    fn lift(x: f32, index: u32) -> f32 {{
        var total = 0.0;
        for (var trip = 0.0; trip < {trips}.0 * x; trip += 1.0) {{ total += x; }}
        return total;
    }}
    fn combine(a: f32, b: f32) -> f32 {{ return a + b; }}
"""


def in_kernel(ones):
    values = ones.numpy()
    repeat(values)
    return values[2:].mean()


def in_plan(ones):
    values, plan = gr.asarray(ones.numpy()), gr.Plan()
    plan.kernel(repeat, values)
    if error := plan.execute_sync().error:
        raise error
    return values.numpy()[2:].mean()


def in_texture(ones):
    texture = make_texture(gr.default_device(), ones.numpy().reshape(-1, 4))
    return gr.reduce(texture, ops.mean, source_component=lambda texel: repeated(texel.r))


def in_wesl(ones):
    return gr.reduce(ones, gr.BinOp.from_wesl(WESL_REPEATED.format(trips=TRIPS.value))) / len(ones)


# Each gives the mean of `repeated` over an array of ones.
USES = {
    "transform": lambda ones: gr.reduce(ones, ops.mean, transform=repeated),
    "axis": lambda ones: gr.reduce(ones.reshape(2, -1), ops.mean, axis=1, transform=repeated).min(),
    "lift": lambda ones: (
        gr.reduce(ones, gr.BinOp(lambda a, b: a + b, 0, lift=repeated)) / len(ones)
    ),
    "scan": lambda ones: gr.PrefixScan(ones, transform=repeated).reduce_sync()[-1] / len(ones),
    "select": lambda ones: gr.Select(ones, transform=repeated).reduce_sync().mean(),
    "quantile": lambda ones: gr.Quantiles(ones, 0, transform=repeated).reduce_sync(),
    "texture": in_texture,
    "WESL": in_wesl,
    "kernel": in_kernel,
    "plan": in_plan,
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_loops_are_right_or_refused(own_device, use):
    ones = gr.asarray(ONES, device=own_device)
    TRIPS.value = 70_000
    try:
        assert use(ones[:8]) == 70_000
    except gr.ReduceError as error:
        assert "65,535 iterations" in str(error)
    TRIPS.value = 200
    # A GPU's division may be off by a last digit.
    assert use(ones) == pytest.approx(200, rel=1e-6)


def test_each_frame_of_a_stream_is_right_or_refused(own_device):
    TRIPS.value, values, errors = 70_000, [], []
    work = gr.ReduceBuffer(gr.asarray(ONES[:8], device=own_device), ops.mean, transform=repeated)
    work.prepare_sync()
    stream = work.stream()
    stream.values.subscribe(values.append)
    for step in [stream.tick] * 5 + [stream.flush] * 4:
        try:
            step()
        except gr.ReduceError as error:
            errors.append(error)
    assert set(values) == (set() if errors else {70_000})
