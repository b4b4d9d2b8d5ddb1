"""Kernels, copies, writes and loops."""

import asyncio
import runpy
from pathlib import Path

import numpy as np
import pytest
import trio
from numpy.typing import NDArray

import gpureduce as gr
from gpureduce import ops
from gpureduce.ir import global_id
from tests.back_doors import plan_batches_of, spy_on_plan_submits
from tests.plan.support import add, calls_of, contents, floats, output_of
from tests.support import counting, make_buffer, make_texture, not_on_opengl, not_under_wine

AFFINE = """
struct Line { shift: vec2f, scale: f32, skip: u32 }
@binding(3) @group(0) var<uniform> line: Line;
// @group(0) @binding(7) var<uniform> in_a_comment: u32;
@group(0) @binding(0) var<storage> source: array<f32>;
@group(0) @binding(1) var<storage, read_write> out: array<f32>;
const WIDTH = 2;
@compute @workgroup_size(WIDTH)
fn affine(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= line.skip && id.x < arrayLength(&out) {
        out[id.x] = source[id.x - line.skip] * line.scale + line.shift.x + line.shift.y;
    }
}
"""


@gr.kernel
def mix(state: NDArray[np.uint32], pair: tuple[np.uint32, np.uint32]):
    state[global_id.x] = (state[global_id.x] * 31 + pair[0]) * 31 + pair[1]


def mixed(pairs):
    state = 0
    for a, b in pairs:
        state = ((state * 31 + a) * 31 + b) % 2**32
    return [state]


def test_a_thousand_iterations_are_one_submit_and_one_pass(device):
    state = make_buffer(device, np.zeros(1, np.uint32))
    plan = gr.Plan(device)
    with plan.loop(40) as i, plan.loop(range(50, 0, -2)) as j:
        plan.kernel(mix, state, (i, 2 * j + 1))
    with (
        spy_on_plan_submits() as submits,
        calls_of(device.create_command_encoder(), "begin_compute_pass") as passes,
        counting(device) as created,
    ):
        output_of(plan)
    assert (submits.call_count, passes.call_count) == (1, 1)
    assert not created["compute_pipeline"]
    pairs = [(i, 2 * j + 1) for i in range(40) for j in range(50, 0, -2)]
    assert contents(device, state, np.uint32) == mixed(pairs)
    output_of(plan)
    assert contents(device, state, np.uint32) == mixed(pairs * 2)


def test_long_loops_go_in_bounded_batches(device):
    state = make_buffer(device, np.zeros(1, np.uint32))
    plan = gr.Plan(device)
    with plan.loop(45) as i, plan.loop(i) as j:
        plan.kernel(mix, state, (i, j))
    with plan_batches_of(100), spy_on_plan_submits() as submits:
        output_of(plan)
    assert 10 <= submits.call_count <= 12
    assert contents(device, state, np.uint32) == mixed((i, j) for i in range(45) for j in range(i))


def test_writes_and_copies_take_effect_in_program_order(device):
    data, log = floats(device, [0, 0]), floats(device, [0] * 5)
    given = np.array([1, 2], np.float32)
    plan = gr.Plan(device)
    with plan.loop(3) as i:
        plan.write(data, given)
        plan.kernel(add, data, i)
        plan.copy(data, log, 4, source_offset=4, target_offset=4 * i)
    given[:] = 99
    plan.write(data, [7], offset=4)
    plan.copy(data, log, target_offset=12)
    plan.write(data, np.float32(5).tobytes())
    plan.write(data, [])
    output_of(plan)
    assert contents(device, log) == [2, 3, 4, 3, 7]
    assert contents(device, data) == [5, 7]


@pytest.mark.parametrize("dtype", [np.float32, np.uint8, np.int16])
@pytest.mark.parametrize("part", [slice(None), slice(4, 12)])
def test_the_copy_of_a_select_has_zeros_past_its_count(device, dtype, part):
    values, floor = np.arange(1, 17, dtype=dtype), gr.Param(0)
    select = gr.Select(gr.asarray(values), where=lambda x: x > floor)
    if dtype is not np.float32:
        # A Select widens small numbers, and a Map of its result can narrow them again.
        select = gr.Map(select, dtype=dtype)
    target = gr.asarray(np.full(16, 99, dtype)[part])
    plan = gr.Plan(device)
    plan.copy(select.output[part], target)
    for floor.value in 0, 9, 15, 16:
        output_of(plan)
        expected = np.concatenate([values[floor.value :], np.zeros(floor.value, dtype)])
        assert target.numpy().tolist() == expected[part].tolist()


def test_the_copy_of_a_field_of_a_unique_has_zeros_past_its_count(device):
    ids = gr.asarray(np.int32([5, 6, 7, 8]))
    unique, counts = gr.Unique(ids), make_buffer(device, np.zeros(4, np.uint32))
    plan = gr.Plan(device)
    plan.copy(unique.output["counts"], counts)
    output_of(plan)
    ids.write([2, 2, 2, 1])
    output_of(plan)
    assert contents(device, counts, np.uint32) == [1, 3, 0, 0]


COPY_WORDS = """
@group(0) @binding(0) var<storage, read_write> copy: array<u32>;
@group(0) @binding(1) var<storage> words: array<u32>;
@compute @workgroup_size(1)
fn main(@builtin(global_invocation_id) id: vec3u) { copy[id.x] = words[id.x]; }
"""


@gr.kernel
def copy_words(copy: NDArray[np.uint32], words: NDArray[np.uint32]):
    copy[global_id.x] = words[global_id.x]


@pytest.mark.parametrize(
    "step",
    [
        lambda plan, copy, words: plan.kernel(COPY_WORDS, copy, words, threads=5),
        lambda plan, copy, words: plan.kernel(copy_words, copy, words),
        lambda plan, copy, words: plan.run(copy_words.bind(copy, words)),
        lambda plan, copy, words: plan.copy(words, copy),
        lambda plan, copy, words: copy.write(gr.Array(words, np.uint32).numpy()),
    ],
)
def test_the_buffer_of_a_select_keeps_its_count_in_its_last_word(device, step):
    select = gr.Select(gr.asarray(np.uint32([5, 6, 7, 8])), where=lambda x: x > 6)
    select.run()
    plan, copy = gr.Plan(device), gr.asarray(np.zeros(5, np.uint32))
    step(plan, copy, select.result)
    output_of(plan)
    assert copy.numpy()[[0, 1, -1]].tolist() == [7, 8, 2]


def test_a_wgsl_kernel_gets_zeros_past_the_count_of_a_unique(device):
    ids, copy = gr.asarray(np.uint32([5, 6, 7, 8])), gr.asarray(np.ones(8, np.uint32))
    plan = gr.Plan(device)
    plan.kernel(COPY_WORDS, copy, gr.Unique(ids), threads=8)
    output_of(plan)
    ids.write([4, 4, 4, 9])
    output_of(plan)
    assert copy.numpy().tolist() == [4, 3, 9, 1, 0, 0, 0, 0]


def test_a_write_keeps_its_values_or_is_refused(device):
    data, plan = floats(device, [0, 0]), gr.Plan(device)
    plan.write(data, np.array([7, 8], ">f4"))
    output_of(plan)
    assert contents(device, data) == [7, 8]
    for values, dtype in ([2**40], np.int32), ([[1], [2, 3]], None), ([1], "real"):
        with pytest.raises(gr.ReduceError, match="write cannot make an array"):
            plan.write(data, values, dtype=dtype)


@pytest.mark.directx
def test_wgsl_arguments_go_by_order_or_name(device):
    source, out = floats(device, [1, 2, 3]), floats(device, [0, 0, 0])
    plan = gr.Plan(device)
    with plan.loop(range(2, 4)) as i:
        line = {"scale": i, "shift": (0.5, i / 2), "skip": 0}
        plan.kernel(AFFINE, source, line=line, out=out, threads=3, copy_back=(out, source))
    output_of(plan)
    assert contents(device, source) == [(x * 2 + 1.5) * 3 + 2 for x in (1, 2, 3)]


def test_a_uniform_can_be_the_result_of_a_reducer(device):
    data = floats(device, [1, 3, 4])
    total = gr.ReduceBuffer(data, ops.sum)
    shader = """
        @group(0) @binding(0) var<storage, read_write> data: array<f32>;
        @group(0) @binding(1) var<uniform> total: f32;
        @compute @workgroup_size(3) fn main(@builtin(local_invocation_index) i: u32) {
            data[i] /= total;
        }"""
    plan = gr.Plan(device)
    plan.run(total)
    plan.kernel(shader, data, total.result, workgroups=1)
    output_of(plan)
    np.testing.assert_allclose(contents(device, data), [1 / 8, 3 / 8, 4 / 8], rtol=1e-6)


def test_an_update_in_place_reads_old_values_and_keeps_unwritten_ones(device):
    data = floats(device, range(1, 601))
    plan = gr.Plan(device)
    with plan.loop(2):
        plan.kernel(AFFINE, data, data, (0, 0, 2, 1), workgroups=300, copy_back=True)
    output_of(plan)
    assert contents(device, data) == [1, 2, *range(4, 4 * 599, 4)]


def test_textures_can_be_bound_and_copied_back(device):
    not_on_opengl(device, "no storage textures of r32float")
    usage = "TEXTURE_BINDING|STORAGE_BINDING|COPY_SRC|COPY_DST"
    image, scratch = (make_texture(device, np.ones((2, 3), "f4"), usage=usage) for _ in range(2))
    shader = """
        @group(0) @binding(0) var image: texture_2d<f32>;
        @group(0) @binding(1) var out: texture_storage_2d<r32float, write>;
        @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {
            textureStore(out, id.xy, 2 * textureLoad(image, id.xy, 0));
        }"""
    plan = gr.Plan(device)
    with plan.loop(3):
        plan.kernel(shader, image, scratch, threads=(3, 2), copy_back=(scratch, image))
    plan.emit("%g", gr.ReduceTexture(image, ops.sum))
    assert output_of(plan) == "48\n"


def test_each_execution_sees_current_params_and_properties(device):
    gain, data = gr.Param(2.0), floats(device, [1, 2])

    @gr.kernel
    def amplify(data):
        data[global_id.x] *= gain

    total = gr.ReduceBuffer(data, ops.sum)
    plan = gr.Plan(device)
    plan.kernel(amplify, data)
    plan.emit("%g", total)
    assert output_of(plan) == "6\n"
    gain.value, total.count = 10, 1
    assert output_of(plan) == "20\n"


def test_run_takes_sequences_bound_kernels_and_objects_of_the_callers(device):
    data = floats(device, [1, 2])

    class ClearFirst:
        def commands(self, encoder):
            encoder.clear_buffer(data, 0, 4)

    total = gr.ReduceBuffer(data, ops.sum)
    plan = gr.Plan(device)
    plan.kernel(add, data, 1)
    plan.run(gr.Sequence(ClearFirst(), add.bind(data, 10), total))
    plan.kernel(add, data, 100)
    plan.emit("%g then %g", total, data)
    assert output_of(plan) == "23 then 110\n"


@pytest.mark.parametrize("run", [lambda main: asyncio.run(main()), trio.run])
@pytest.mark.directx
def test_execute_can_be_awaited(device, run):
    if run is trio.run:
        not_under_wine("it lacks a socket control that trio needs")
    data = floats(device, [0])
    plan = gr.Plan(device)
    with plan.loop(3):
        plan.kernel(add, data, 2)
        plan.emit("%d", data)
    assert run(plan.execute).output == "2\n4\n6\n"


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (lambda p, a, b: p.run(3), "neither commands"),
        (lambda p, a, b: p.kernel(print, a), "@gr.kernel function or WGSL"),
        (lambda p, a, b: p.kernel(add, np.ones(2, "f4"), 1), "needs a GPUBuffer"),
        (lambda p, a, b: p.kernel(add, a, 1, workgroups=1), "threads="),
        (lambda p, a, b: p.kernel(add, a, 1, copy_back=True), "given twice"),
        (lambda p, a, b: p.kernel(add, a, 1, copy_back=a), "copy_back is"),
        (lambda p, a, b: p.kernel("fn main( {", workgroups=1), "<kernel>"),
        (lambda p, a, b: p.kernel(AFFINE, a, b, (0, 0, 1, 0)), "threads= or workgroups="),
        (lambda p, a, b: p.kernel(AFFINE, a, b, threads=1), "binds .source, out, line."),
        (lambda p, a, b: p.kernel(AFFINE, a, b, (1, 2), threads=1), "holds 4 numbers"),
        (lambda p, a, b: p.kernel(AFFINE, a, b, (0, 0, 1, 0.5), threads=1), "`line` cannot hold"),
        (lambda p, a, b: p.kernel(AFFINE, a, a, (0, 0, 1, 0), threads=1), "do not fit"),
        (
            lambda p, a, b: p.kernel(AFFINE, a, b, (0, 0, 1, 0), workgroups=1 << 30 | 1 << 31),
            "work",
        ),
        (lambda p, a, b: p.copy(a, a), "to itself"),
        (lambda p, a, b: p.copy(a, b, 6), "multiples of 4"),
        (lambda p, a, b: p.copy(a, b, target_offset=4), "do not fit"),
        (lambda p, a, b: p.write(a, np.zeros(2)), "16 bytes of float64"),
        (lambda p, a, b: p.write(a, "text"), "plain numbers"),
        (lambda p, a, b: p.loop(-1).__enter__(), "at least 0"),
        (lambda p, a, b: p.loop(2.5).__enter__(), "an integer"),
    ],
)
def test_a_bad_step_is_refused_where_it_is_added(device, record, message):
    plan = gr.Plan(device)
    with pytest.raises(gr.ReduceError, match=message):
        record(plan, floats(device, [1, 2]), floats(device, [3, 4]))
    assert output_of(plan) == ""


def test_a_loop_variable_exists_only_in_its_loop_and_only_later(device):
    plan = gr.Plan(device)
    with plan.loop(2) as i:
        with pytest.raises(TypeError, match="cannot branch"):
            assert i % 2 == 0
        with pytest.raises(gr.ReduceError, match="end the block"):
            plan.execute_sync()
    with pytest.raises(ValueError, match="only inside its loop"):
        plan.emit("%d", i + 1)


@pytest.mark.directx
def test_the_jacobi_example_agrees_with_numpy(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples/jacobi.py"), run_name="__main__")
    lines = [line.split() for line in capsys.readouterr().out.splitlines() if "residual" in line]
    assert [int(line[1]) for line in lines] == list(range(100, 901, 100))
    residuals = [float(line[3]) for line in lines]
    assert residuals == sorted(residuals, reverse=True) and residuals[-1] > 0


def test_copy_back_takes_a_dict_of_arrays(device):
    @gr.kernel
    def increment(out, a):
        out[global_id.x] = a[global_id.x] + 1

    a, b = gr.asarray(np.zeros(4, "f4")), gr.asarray(np.zeros(4, "f4"))
    plan = gr.Plan(device)
    with plan.loop(3):
        plan.kernel(increment, b, a, copy_back={b: a})
    assert plan.execute_sync().error is None
    assert a.numpy().tolist() == [3] * 4
