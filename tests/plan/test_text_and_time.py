"""`emit`, `display`, `tic` and `toc`."""

import time

import numpy as np
import pytest

import gpureduce as gr
from gpureduce import ops
from gpureduce.gpu._readback import Staging
from gpureduce.ir import global_id
from tests.back_doors import spy_on_plan_submits
from tests.plan.support import add, calls_of, contents, floats, output_of
from tests.support import make_buffer


class Pause:
    def commands(self, encoder):
        time.sleep(0.02)


def test_emit_formats_every_kind_of_value(device):
    data, small = floats(device, [1.5, -2, 8]), make_buffer(device, np.arange(-4, 4, dtype="i1"))
    limits = gr.ReduceBuffer(data, ops.minmax)
    plan = gr.Plan(device)
    plan.emit("100%% %s\n", "literal")
    with plan.loop(2) as i:
        plan.emit("%d: %5.2f %d", i, (data, i), plan.element(small, -1 - i, np.int8))
    plan.emit("from %g to %g", limits)
    assert output_of(plan) == "100% literal\n0:  1.50 3\n1: -2.00 2\nfrom -2 to 8\n"


def test_text_arrives_as_it_happens(device):
    data, seen = floats(device, [0]), []
    plan = gr.Plan(device, on_output=lambda text: seen.append((text, *contents(device, data))))
    with plan.loop(2):
        plan.kernel(add, data, 1)
        plan.emit("%d", data)
    output_of(plan)
    assert seen == [("1\n", 1), ("2\n", 2)]


def test_text_that_needs_nothing_of_the_gpu_causes_no_submit(device):
    data = floats(device, [0])
    plan = gr.Plan(device)
    with plan.loop(3) as i:
        plan.kernel(add, data, i)
        plan.emit("%d", i)
    with spy_on_plan_submits() as submits:
        assert output_of(plan) == "0\n1\n2\n"
    assert submits.call_count == 1 and contents(device, data) == [3]


def test_an_exception_from_on_output_reaches_the_caller(device):
    plan = gr.Plan(device)
    plan.emit("text")
    with pytest.raises(ZeroDivisionError):
        plan.execute_sync(lambda text: 1 / 0)


def test_display_shows_scalars_and_matrices_in_short_form(device):
    data = floats(device, [np.pi, np.nan, -np.inf, 1e-7, 123456, 0])
    plan = gr.Plan(device)
    plan.display("x", (data, 0))
    plan.display("m", data, shape=(2, -1))
    plan.display("n", make_buffer(device, np.array([1234567], "i4")), dtype=np.int32)
    plan.display("v", [1, 20])
    plan.display("none", data, shape=(0, 3))
    plan.display("limits", gr.ReduceBuffer(data, ops.minmax, source_offset=2))
    assert output_of(plan).splitlines() == [
        "x = 3.1416",
        "m =",
        "      3.1416         nan        -inf",
        "       1e-07  1.2346e+05           0",
        "n = 1234567",
        "v =",
        "   1  20",
        "none = empty array of shape (0, 3)",
        "limits.min = -inf",
        "limits.max = 1.2346e+05",
    ]


@pytest.mark.parametrize("on_gpu", [True, False])
def test_past_400_elements_display_gives_the_shape_and_a_preview(device, on_gpu):
    values = np.arange(401, dtype=np.float32)
    data = floats(device, values) if on_gpu else values
    plan = gr.Plan(device)
    plan.display("all", data, shape=(20, 20))
    plan.display("big", data)
    lines = output_of(plan).splitlines()
    assert np.array_equal(np.loadtxt(lines[1:21]), values[:400].reshape(20, 20))
    assert lines[21:] == ["big = float32 array of shape (401,)", "  0  1  2  3  4  5  6  7  ..."]


def test_each_toc_adds_a_segment_from_its_tic(device):
    data = floats(device, [0])
    plan = gr.Plan(device)
    outer = plan.tic()
    with plan.loop(2):
        plan.tic()
        plan.run(Pause())
        plan.toc()
    whole = plan.toc(outer, label="both", print=True)
    plan.kernel(add, data, 1000 * whole)
    plan.emit("%r", whole)
    for _ in range(2):
        result = plan.execute_sync()
        first, second, both = result.segments
        assert [segment.number for segment in result.segments] == [1, 2, 3]
        assert min(first.seconds, second.seconds) >= 0.02
        assert first.seconds + second.seconds <= both.seconds <= result.total_seconds
        assert result.output == f"both: {both.seconds:.6f} seconds\n{both.seconds!r}\n"
        assert contents(device, data) == pytest.approx([1000 * both.seconds])
        device.queue.write_buffer(data, 0, bytes(4))


def test_tic_and_toc_wait_for_the_work_before_them(device):
    @gr.kernel
    def grind(data):
        for _ in range(500):
            data[global_id.x] = data[global_id.x] * 0.5 + 1

    data, seen = floats(device, np.zeros(256)), []
    plan = gr.Plan(device, on_output=lambda text: seen.append(contents(device, data)[-1]))
    plan.kernel(grind, data)
    plan.tic()
    plan.emit("after tic")
    plan.kernel(add, data, 5)
    plan.toc(print=True)
    with calls_of(Staging(device, 4), "take") as waits:
        output_of(plan)
    assert seen == [2, 7] and waits.call_count == 2


def test_a_toc_with_no_tic_says_so(device):
    plan = gr.Plan(device)
    with pytest.raises(gr.ReduceError, match="toc has no tic"):
        plan.toc()
    with plan.loop(0):
        plan.tic()
    plan.toc()
    assert "toc has no tic" in str(plan.execute_sync().error)
    with pytest.raises(gr.ReduceError, match="this plan's tic"):
        plan.toc(gr.Plan(device).tic())


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (lambda plan, data: plan.emit("%d and %d", 1), "not enough arguments"),
        (lambda plan, data: plan.emit("%d", "one"), "cannot put"),
        (lambda plan, data: plan.emit("%g", (data, 2)), "index 2 is outside"),
        (lambda plan, data: plan.emit(data), "must be a string"),
        (lambda plan, data: plan.display("m", data, shape=(2, 2)), "does not fit"),
        (
            lambda plan, data: plan.display("m", plan.device.create_buffer(size=4, usage=8)),
            "COPY_SRC",
        ),
    ],
)
def test_bad_text_is_refused_where_it_is_added(device, record, message):
    with pytest.raises(gr.ReduceError, match=message):
        record(gr.Plan(device), floats(device, [1, 2]))


@pytest.mark.parametrize("misuse", [str, "step {:3d}".format, lambda i: i < 1, lambda i: i >= i])
def test_python_cannot_print_or_order_a_loop_variable(device, misuse):
    with gr.Plan(device).loop(2) as i, pytest.raises(gr.ReduceError, match="has no value while"):
        misuse(i + 1)


def test_an_element_of_a_work(device):
    ordered, plan = gr.Sort(floats(device, [3, 1, 2])), gr.Plan(device)
    plan.emit("%g %g", (ordered, 1), plan.element(ordered, -1))
    assert output_of(plan) == "2 3\n"
