"""Each mistake gets an error that names it, and the reducer works afterwards."""

import copy
import os
import subprocess
import sys

import numpy as np
import pytest

import gpureduce as gr
from gpureduce import ops
from tests.support import make_buffer, make_layers, make_texture, read_result

ONES = np.ones((6, 10), "float32")


def huge_accumulator(words):
    return gr.BinOp.from_wesl(f"""
        alias Acc = array<f32, {words}>;
        fn identity() -> Acc {{ return Acc(); }}
        fn lift(x: f32, index: u32) -> Acc {{ return Acc(); }}
        fn combine(a: Acc, b: Acc) -> Acc {{ return a; }}
    """)


def operator(lift="fn lift(x: f32, index: u32) -> f32 { return x; }", combine="return a + b;"):
    return gr.BinOp.from_wesl(
        f"fn identity() -> f32 {{ return 0.0; }}\n{lift}\n"
        f"fn combine(a: f32, b: f32) -> f32 {{ {combine} }}"
    )


def assert_refused_and_recovers(reducer, name, value, error, message):
    good = getattr(reducer, name)
    with pytest.raises(error, match=message) as raised:
        setattr(reducer, name, value)
        reducer.reduce_sync()
    assert isinstance(raised.value, gr.ReduceError)
    setattr(reducer, name, good)
    assert reducer.reduce_sync() == 60


@pytest.mark.parametrize(
    ("name", "value", "error", "message"),
    [
        ("block_size", (0, 4), ValueError, "block_size.*at least 1"),
        ("block_size", (1000, 1000), ValueError, "block_size.*smaller block"),
        ("block_size", 4, TypeError, r"block_size must be \(x, y\)"),
        ("block_size", (1.5, 2), TypeError, "integer"),
        ("force_workgroup_size", (4, 0), ValueError, "force_workgroup_size"),
        ("force_workgroup_size", (64, 128), ValueError, "8192 threads.*limit"),
        ("buffer_block_length", 0, ValueError, "buffer_block_length"),
        ("region", (5, 0, -1, 1), ValueError, "width and height of region"),
        ("mip_level", 1, ValueError, "mip_level=1 is out of range"),
        ("layer", 1, ValueError, "layer=1 is out of range"),
        ("aspect", "depth", ValueError, "no depth aspect"),
        ("source_component", "g", ValueError, "needs a channel"),
        ("source_component", "red", ValueError, "must be one of"),
        ("source_component", "x.rg", ValueError, "one number"),
        ("skip", "inf", ValueError, "nonfinite"),
        ("raw", "yes", TypeError, "True or False"),
        ("raw", np.ones(2), TypeError, "True or False"),
        ("mip_level", np.zeros(2, int), TypeError, "mip_level must be an integer"),
        ("region", np.array(3), TypeError, "region must be"),
        ("transform", "x // 2", ValueError, "starts a comment"),
        ("transform", " ", ValueError, "empty"),
        ("where", "x + 1.0", ValueError, "gives a bool"),
        ("where", 3, TypeError, "where must be"),
        ("transform", "y * 2.0", ValueError, r"y \* 2.0"),
        ("transform", "x +", ValueError, "transform"),
        ("op", "sum", TypeError, "ops.sum"),
        ("op", huge_accumulator(4096), ValueError, "workgroup memory.*force_workgroup_size"),
        ("op", huge_accumulator(1 << 24), ValueError, "smaller accumulator"),
        ("op", operator(lift=""), ValueError, "no `lift`"),
        ("op", operator(lift="fn lift(x: f32) -> f32 { return x; }"), ValueError, "index: u32"),
        ("op", operator(lift="fn lift(x: u32, i: u32) -> f32 { return 1.0; }"), ValueError, "lift"),
        ("op", operator(combine="return a + c;"), ValueError, r"(?s)<operator>:3.*a \+ c"),
        ("source", None, TypeError, "wgpu.GPUTexture"),
        ("source", [], ValueError, "one or more"),
        ("source", ONES, TypeError, "gr.reduce takes arrays"),
        ("source", lambda: None, TypeError, "NoneType"),
    ],
)
def test_bad_texture_properties(device, name, value, error, message):
    reducer = gr.ReduceTexture(make_texture(device, ONES), ops.sum)
    assert_refused_and_recovers(reducer, name, value, error, message)


@pytest.mark.parametrize(
    ("name", "value", "error", "message"),
    [
        ("block_length", 0, ValueError, "block_length"),
        ("block_length", 1 << 20, ValueError, "at most"),
        ("force_workgroup_length", 1 << 16, ValueError, "force_workgroup_length.*limit"),
        ("force_max_workgroups", 0, ValueError, "force_max_workgroups"),
        ("source_offset", 61, ValueError, "past the end"),
        ("count", 61, ValueError, "elements, not bytes"),
        ("components", 7, ValueError, "multiple of 7"),
        ("dtype", "complex64", TypeError, "dtype must be one of"),
        ("dtype", ">f4", TypeError, "byte order"),
    ],
)
def test_bad_buffer_properties(plain_device, name, value, error, message):
    reducer = gr.ReduceBuffer(make_buffer(plain_device, ONES), ops.sum)
    assert_refused_and_recovers(reducer, name, value, error, message)


def test_bad_sources(device, plain_device):
    texture, destroyed = make_texture(device, ONES), make_texture(device, ONES)
    destroyed.destroy()
    reducer = gr.ReduceTexture(texture, ops.sum)
    for source, message in [
        (make_texture(device, ONES, usage="COPY_DST"), "TextureUsage.TEXTURE_BINDING"),
        (make_texture(plain_device, ONES), "another device"),
        (destroyed, "was destroyed"),
        (texture.create_view(), "view.texture"),
        (make_buffer(device, ONES), "ReduceBuffer"),
        ([texture, make_texture(device, ONES.astype("int32"))], "alike"),
        ([texture, make_layers(device, np.ones((2, 1, 1, 1), "float32"))], "alike"),
        ([[texture], [texture, texture]], "line up"),
    ]:
        assert_refused_and_recovers(reducer, "source", source, gr.ReduceError, message)

    reducer = gr.ReduceBuffer(make_buffer(device, ONES), ops.sum)
    for source, message in [
        (make_buffer(device, ONES, "VERTEX"), "BufferUsage.STORAGE"),
        (device.create_buffer(size=16, usage="STORAGE", mapped_at_creation=True), "unmap"),
        (texture, "ReduceTexture"),
    ]:
        assert_refused_and_recovers(reducer, "source", source, gr.ReduceError, message)


def test_recording_notices_a_source_destroyed_after_its_first_use(device):
    reducer = gr.ReduceTexture(make_texture(device, ONES), ops.sum)
    reducer.commands(device.create_command_encoder())
    reducer.source.destroy()
    with pytest.raises(ValueError, match="was destroyed"):
        reducer.commands(device.create_command_encoder())


SPOILERS = {
    "was destroyed; make a new one": lambda reducer: reducer.destroy(),
    "was destroyed; use a live one": lambda reducer: reducer.source.destroy(),
    "was destroyed; make a new reducer": lambda reducer: reducer.result.destroy(),
    "mip_level": lambda reducer: setattr(reducer, "mip_level", 3),
    "not NoneType": lambda reducer: setattr(reducer, "source", lambda: None),
}


@pytest.mark.parametrize("message", SPOILERS)
def test_a_failing_part_or_stream_leaves_the_encoder_usable(device, message):
    before, failing, after = (gr.ReduceTexture(make_texture(device, ONES), ops.sum) for _ in "abc")
    stream, encoder = failing.stream(), device.create_command_encoder()
    stream.tick()
    SPOILERS[message](failing)
    with pytest.raises(gr.ReduceError, match=message):
        gr.Sequence(before, gr.Sequence(failing)).commands(encoder)
    compute_pass = encoder.begin_compute_pass()
    for use in stream.tick, lambda: gr.Sequence(failing).dispatches(compute_pass):
        with pytest.raises(gr.ReduceError, match=message):
            use()
    after.dispatches(compute_pass)
    compute_pass.end()
    device.queue.submit([encoder.finish()])
    stream.close()
    assert (read_result(before), read_result(after), stream.latest) == (60, 60, 60)


def test_a_reducer_is_not_copied_since_the_copy_would_share_its_properties(device):
    with pytest.raises(TypeError, match="make another"):
        copy.copy(gr.ReduceTexture(make_texture(device, ONES), ops.sum))


def test_the_wrong_encoder_or_device(device, plain_device):
    texture = make_texture(device, ONES)
    reducer = gr.ReduceTexture(texture, ops.sum)
    with pytest.raises(ValueError, match="another device"):
        reducer.commands(plain_device.create_command_encoder())
    with pytest.raises(TypeError, match="compute pass"):
        reducer.dispatches(device.create_command_encoder())
    with pytest.raises(TypeError, match="command encoder"):
        gr.Sequence(reducer).commands(device.create_command_encoder().begin_compute_pass())
    with pytest.raises(ValueError, match="another device"):
        gr.ReduceTexture(texture, ops.sum, device=plain_device)
    with pytest.raises(AttributeError):
        reducer.device = plain_device


def test_a_misspelt_property_is_not_taken_silently(device):
    reducer = gr.ReduceTexture(make_texture(device, ONES), ops.sum)
    with pytest.raises(AttributeError, match="block_size"):
        reducer.blocksize = (2, 2)


def test_a_reducer_cannot_read_its_own_result(device):
    reducer = gr.ReduceBuffer(make_buffer(device, ONES), ops.sum)
    assert_refused_and_recovers(reducer, "source", reducer.result, ValueError, "own result")


def test_a_syntax_error_is_reported_where_the_operator_is_made():
    with pytest.raises(ValueError, match="<operator>:3"):
        operator(combine="return a +;")


def test_with_no_adapter_the_message_says_what_to_install():
    hidden = {"VK_DRIVER_FILES": "/none", "__EGL_VENDOR_LIBRARY_FILENAMES": "/none"}
    code = "import gpureduce; gpureduce.default_device()"
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | hidden, capture_output=True, text=True
    )
    assert "apt-get install mesa-vulkan-drivers libvulkan1" in done.stderr
