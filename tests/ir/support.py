"""Runs kernels on the device with wgpu alone, and on the interpreter."""

import functools
import os

import numpy as np
import pytest
import wgpu
from numpy.typing import NDArray

from gpureduce import ir
from gpureduce.ir._back_ends._wgsl import to_shader

LONG = os.environ.get("GPUREDUCE_LONG_TESTS") == "1"


WIDE = frozenset({"shader-f64", "shader-int64"})
# The features of the devices that 64-bit types are tried on.
NATIVE_AND_SOFT = [pytest.param(WIDE, id="native"), pytest.param(frozenset(), id="soft")]


@functools.cache
def device(features=WIDE):
    """With those of the features that the adapter has."""
    adapter = wgpu.gpu.request_adapter_sync()
    return adapter.request_device_sync(required_features=list(adapter.features & features))


def run_on_device(
    kernel, *args, threads=(1, 1, 1), workgroup_size=(32, 1, 1), limit=65535, features=WIDE
):
    """Like `ir.interpret` for a kernel with no result: arrays are changed in place."""
    gpu = device(features)
    shader = to_shader(kernel, gpu.features, workgroup_size)
    arrays = [each for each in args if isinstance(each, np.ndarray)]
    scalars = [each for each in args if not isinstance(each, np.ndarray)]
    buffers = [gpu.create_buffer_with_data(data=a, usage="STORAGE|COPY_SRC") for a in arrays]
    uniforms = gpu.create_buffer_with_data(data=shader.pack(threads, scalars), usage="UNIFORM")
    kinds = ["read-only-storage" if each.read_only else "storage" for each in shader.buffers]
    layout = gpu.create_bind_group_layout(
        entries=[
            {"binding": number, "visibility": "COMPUTE", "buffer": {"type": kind}}
            for number, kind in enumerate([*kinds, "uniform"])
        ]
    )
    pipeline = gpu.create_compute_pipeline(
        layout=gpu.create_pipeline_layout(bind_group_layouts=[layout]),
        compute={"module": gpu.create_shader_module(code=shader.linked()), "entry_point": "main"},
    )
    entries = [
        {"binding": n, "resource": {"buffer": b}} for n, b in enumerate([*buffers, uniforms])
    ]
    encoder = gpu.create_command_encoder()
    compute = encoder.begin_compute_pass()
    compute.set_pipeline(pipeline)
    compute.set_bind_group(0, gpu.create_bind_group(layout=layout, entries=entries))
    compute.dispatch_workgroups(*shader.workgroups(threads, limit))
    compute.end()
    gpu.queue.submit([encoder.finish()])
    for array, buffer in zip(arrays, buffers, strict=True):
        array.flat = np.frombuffer(gpu.queue.read_buffer(buffer), array.dtype)


def on_both(kernel, out, *inputs, features=WIDE):
    """What a kernel leaves in its first buffer, on the device and in the interpreter."""
    computed, interpreted = out.copy(), out.copy()
    run_on_device(kernel, computed, *inputs, threads=(len(out), 1, 1), features=features)
    ir.interpret(kernel, interpreted, *inputs, threads=len(out))
    return computed, interpreted


def elementwise(function, a, b, features=WIDE):
    """`function(a[i], b[i])` for each i, on the device and in the interpreter."""

    def each(out, a, b):
        i = ir.global_id.x
        out[i] = function(a[i], b[i])

    result = ir.from_python(function, a.dtype, b.dtype).return_type
    out = np.zeros(len(a), np.uint32 if result is ir.Scalar.BOOL else result.dtype)
    kernel = ir.from_python(each, *(NDArray[array.dtype.type] for array in (out, a, b)))
    return on_both(kernel, out, a, b, features=features)


def pairs(first, second):
    """Every combination of two arrays' values."""
    return np.repeat(first, len(second)), np.tile(second, len(first))


def awkward(dtype):
    """Edge values of a type. Subnormals are left out, since drivers may flush them."""
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        sizes = [0, 1e-15, 1e-3, 0.1, 0.24, 0.5, 1, 1.5, 2, 2.5, 3, 7, 30, 2**31, 5e9, np.inf]
        return np.array([*sizes, *(-np.array(sizes)), np.nan], dtype)
    values = [0, 1, 2, 3, 7, 31, 32, 33, 1000, 2**24 + 1, 2**31 - 1, -(2**31), -33, -7, -2, -1]
    if dtype.itemsize == 8:
        values += [63, 64, 2**32, 2**32 + 5, 2**53 + 1, 2**63 - 1, -(2**63), -(10**15)]
    return np.array(values).astype(dtype)
