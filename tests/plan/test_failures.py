"""A plan that fails gives its output so far, and never aborts the process."""

import subprocess
import sys
from pathlib import Path

import pytest

import gpureduce as gr
from tests.plan.support import add, contents, floats, output_of
from tests.support import not_on_opengl


def overrun(device, encoder):
    encoder.copy_buffer_to_buffer(floats(device, [1]), 0, floats(device, [1]), 0, 400)


def exhaust_memory(device, encoder):
    not_on_opengl(device, "a failed allocation raises nothing")
    size = (device.limits["max-texture-dimension-2d"],) * 2 + (2048,)
    device.create_texture(size=size, format="rgba32float", usage="TEXTURE_BINDING")


@pytest.mark.parametrize("fail", [overrun, exhaust_memory])
def test_a_failure_half_way_gives_the_output_so_far(device, fail):
    class Failing:
        def commands(self, encoder):
            fail(device, encoder)

    data = floats(device, [0])
    plan = gr.Plan(device)
    plan.tic()
    plan.toc()
    plan.kernel(add, data, 1)
    plan.emit("before")
    plan.run(Failing())
    plan.emit("after")
    plan.kernel(add, data, 10)
    result = plan.execute_sync()
    assert (result.output, len(result.segments)) == ("before\n", 1)
    assert isinstance(result.error, gr.ReduceError) and "refused" in str(result.error)
    assert contents(device, data) == [1]

    later = gr.Plan(device)
    later.kernel(add, data, 1)
    later.emit("%g", data)
    assert output_of(later) == "2\n"


def test_a_value_that_goes_out_of_range_ends_the_plan_there(device):
    data = floats(device, [5, 6])
    plan = gr.Plan(device)
    with plan.loop(3) as i:
        plan.emit("%g", (data, i))
    result = plan.execute_sync()
    assert result.output == "5\n6\n" and "index 2 is outside" in str(result.error)


def test_unusable_resources_never_abort_the_process():
    command = [sys.executable, "-m", "tests.plan.unusable_resources"]
    root = Path(__file__).parents[2]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout[-300:] + done.stderr
    assert done.stdout.endswith("survived\n")
