"""`@gr.kernel`: whole compute kernels over buffers."""

import numpy as np
import pytest
import wgpu
from numpy.typing import NDArray

import gpureduce as gr
from gpureduce import ops
from gpureduce.ir import global_id, grid_size


def upload(array, usage="STORAGE|COPY_SRC"):
    return gr.default_device().create_buffer_with_data(data=array, usage=usage)


def download(buffer, dtype=np.float32):
    return np.frombuffer(gr.default_device().queue.read_buffer(buffer), dtype)


def submit(record):
    encoder = gr.default_device().create_command_encoder()
    record(encoder)
    gr.default_device().queue.submit([encoder.finish()])


@gr.kernel
def add_scaled(y, x, scale):
    i = global_id.x
    y[i] += scale * x[i]


@pytest.mark.parametrize(("dtype", "scale"), [(np.float32, 0.5), (np.int32, -3), (np.uint32, 3)])
def test_a_call_infers_types_and_fills_arrays_in_place(dtype, scale):
    x = np.random.default_rng(0).integers(0, 1000, (7, 143)).astype(dtype)
    y = np.ones((143, 7), dtype).T
    add_scaled(y, x, scale)
    np.testing.assert_array_equal(y, 1 + scale * x)


def test_arrays_may_have_either_byte_order():
    y = np.ones(3, ">f4")
    add_scaled(y, np.array([1, 2, 3], ">f4"), 0.5)
    assert y.tolist() == [1.5, 2, 2.5]


def test_a_kernel_can_be_debugged_in_the_interpreter():
    y = np.ones(3, np.int32)
    kernel = gr.ir.from_python(add_scaled, NDArray[np.int32], NDArray[np.int32], np.int32)
    gr.ir.interpret(kernel, y, np.int32([1, 2, 3]), 10, threads=3)
    assert y.tolist() == [11, 21, 31]


def test_threads_beyond_the_count_do_nothing():
    y = np.zeros(10, np.float32)
    add_scaled(y, y + 1, 1.0, threads=3)
    add_scaled(y, y + 1, 1.0, threads=0)
    add_scaled(y[:0], y[:0], 1.0)
    assert y.tolist() == [1] * 3 + [0] * 7


def test_more_workgroups_than_one_axis_of_a_dispatch_holds():
    @gr.kernel(workgroup_size=1)
    def number(out):
        out[global_id.x] += global_id.x

    out = np.zeros(70_001, np.int32)
    number(out)
    np.testing.assert_array_equal(out, np.arange(len(out)))


@pytest.mark.directx
def test_annotations_type_buffers_and_scalars_on_a_two_dimensional_grid():
    @gr.kernel
    def pattern(out: NDArray[np.int32], origin: tuple[int, float], flip: bool, gain=10):
        x, y, _ = global_id
        value = (x - origin[0]) * gain + y * origin[1]
        out[y * grid_size.x + x] = -value if flip else value

    out = upload(np.zeros((5, 20), np.int32))
    submit(pattern.bind(out, (3, 2), True, threads=(20, 5)).commands)
    y, x = np.mgrid[:5, :20]
    np.testing.assert_array_equal(download(out, np.int32), -((x - 3) * 10 + y * 2).ravel())


@pytest.mark.directx
def test_kernels_and_reducers_feed_each_other_in_a_sequence():
    values = np.random.default_rng(1).random(1000, np.float32)
    buffer = upload(values)
    peak, total = gr.ReduceBuffer(buffer, ops.max), gr.ReduceBuffer(buffer, ops.sum)
    normalise = gr.kernel("def normalise(values, peak): values[global_id.x] /= peak[0]")
    submit(gr.Sequence(peak, normalise.bind(buffer, peak.result), total).commands)
    np.testing.assert_allclose(download(total.result), (values / values.max()).sum(), rtol=1e-5)


def test_each_recording_keeps_its_params_and_nothing_compiles_twice():
    digit, cache = gr.Param(1), gr.PipelineCache()

    @gr.kernel
    def append(out, base):
        out[0] = out[0] * base + digit

    out = upload(np.zeros(1, np.float32))
    bound = append.bind(out, 10, pipeline_cache=cache)

    def record(encoder):
        for digit.value in (1, 2, 2, 3):
            bound.commands(encoder)
        append.bind(out, 100, pipeline_cache=cache).commands(encoder)

    submit(record)
    assert (download(out)[0], cache.misses) == (122303, 1)


def test_bad_arguments_are_refused_with_their_cause():
    array = np.zeros(4, np.float32)
    buffer, frozen = upload(array), np.broadcast_to(array, 4)
    foreign = (
        wgpu.gpu.request_adapter_sync().request_device_sync().create_buffer(size=4, usage="STORAGE")
    )
    for call, message in [
        (lambda: add_scaled(buffer, array), r"takes \(y, x, scale\)"),
        (lambda: add_scaled(buffer, array, 1, 2), "got 4 arguments"),
        (lambda: add_scaled(buffer, array, "1"), "scale.* must be a number"),
        (lambda: add_scaled(buffer, np.int8([1]), 1), "cannot take int8.*astype"),
        (lambda: add_scaled(buffer, np.ma.masked_equal(array, 0), 1), "mask of `x`"),
        (lambda: add_scaled(buffer, buffer, 1), "also given as another"),
        (lambda: add_scaled(buffer, array[:0], 1), "is empty"),
        (lambda: add_scaled(frozen, array, 1), "read-only"),
        (lambda: add_scaled(buffer, foreign, 1), "another device"),
        (lambda: add_scaled(upload(array, "UNIFORM"), array, 1), "STORAGE"),
        (lambda: add_scaled(buffer, array, 1, threads=-1), "threads must be"),
        (lambda: add_scaled(buffer, array, 1, threads=(1, 2**30)), "too many workgroups"),
        (lambda: add_scaled.bind(array, buffer, 1), "bind needs a GPUBuffer"),
        (lambda: gr.kernel("def k(a): pass", workgroup_size=(64, 64))(buffer), "too large"),
        (lambda: gr.kernel("def k(a): return 1")(buffer), "cannot return a value"),
        (lambda: gr.kernel(64), "A kernel is a def"),
    ]:
        with pytest.raises(gr.ReduceError, match=message):
            call()


def test_a_buffer_destroyed_after_binding_is_an_error_and_not_an_abort():
    buffer = upload(np.zeros(4, np.float32))
    bound = add_scaled.bind(buffer, np.ones(4, np.float32), 1.0)
    submit(bound.commands)
    buffer.destroy()
    with pytest.raises(gr.ReduceError, match="destroyed"):
        submit(bound.commands)


def test_a_tuple_as_an_argument():
    @gr.kernel
    def fill(out, line):
        out[global_id.x] = line[0] + line[1] * global_id.x

    out = np.zeros(4, "f4")
    fill(out, (1.5, 2))
    assert out.tolist() == [1.5, 3.5, 5.5, 7.5]
