"""Makes GPU resources from arrays, and holds results against NumPy."""

import collections
import contextlib
import math
import os
import shutil
import subprocess
import sys
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import wgpu

import gpureduce as gr

LONG = os.environ.get("GPUREDUCE_LONG_TESTS") == "1"

QUANTILE_METHODS = [
    *("linear", "lower", "higher", "nearest", "midpoint", "inverted_cdf", "averaged_inverted_cdf"),
    *("closest_observation", "interpolated_inverted_cdf", "hazen", "weibull"),
    *("median_unbiased", "normal_unbiased"),
]

_FORMAT_SUFFIXES = {"f": "float", "u": "uint", "i": "sint"}


def make_texture(device, array, format=None, *, usage="TEXTURE_BINDING|COPY_DST", **options):
    """From (rows, columns) or (rows, columns, channels). The format follows the dtype."""
    array = np.asarray(array)
    array = array[..., None] if array.ndim == 2 else array
    return make_layers(device, array[None], format, usage=usage, **options)


def make_layers(device, array, format=None, *, usage="TEXTURE_BINDING|COPY_DST", **options):
    """From (layers, rows, columns, channels). Pass dimension="3d" for a volume."""
    layers, height, width, channels = array.shape
    suffix = f"{8 * array.itemsize}{_FORMAT_SUFFIXES[array.dtype.kind]}"
    texture = device.create_texture(
        size=(width, height, layers),
        format=format or "rgba"[:channels] + suffix,
        usage=usage,
        **options,
    )
    write_texture(device, texture, array)
    return texture


def write_texture(device, texture, array, mip_level=0):
    width = max(texture.size[0] >> mip_level, 1)
    height = max(texture.size[1] >> mip_level, 1)
    layers = texture.size[2]
    layers = max(layers >> mip_level, 1) if texture.dimension == "3d" else layers
    array = np.ascontiguousarray(array)
    layout = {"bytes_per_row": array.nbytes // (layers * height), "rows_per_image": height}
    target = {"texture": texture, "mip_level": mip_level}
    device.queue.write_texture(target, array, layout, (width, height, layers))


def make_buffer(device, array, usage="STORAGE|COPY_DST|COPY_SRC"):
    data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    return device.create_buffer_with_data(data=data, usage=usage)


def read_result(work):
    data = work.device.queue.read_buffer(work.result)
    return np.ndarray(work.result_shape, work.result_dtype, data)


def run(device, *parts):
    encoder = device.create_command_encoder()
    for part in parts:
        part.commands(encoder)
    device.queue.submit([encoder.finish()])


def new_device(**options):
    """A device on the library's adapter. It has no optional features unless it asks for them."""
    # Wine does not zero an adapter's reused memory, and wgpu clears buffers from such memory.
    adapter = wgpu.gpu.request_adapter_sync() if is_under_wine() else gr.default_device().adapter
    return adapter.request_device_sync(**options)


def is_under_wine():
    return "WINEPREFIX" in os.environ and os.name == "nt"


def backend_of(device):
    return device.adapter.info["backend_type"]


def is_opengl(device):
    return backend_of(device).startswith("OpenGL")


def need_features(device, *features):
    if missing := set(features) - set(device.features):
        pytest.skip(f"the adapter lacks {sorted(missing)}")


def not_on_opengl(device, reason):
    if is_opengl(device):
        pytest.skip(f"OpenGL: {reason}")


def not_under_wine(reason):
    if is_under_wine():
        pytest.skip(f"Wine: {reason}")


def run_in_a_window(device, module):
    """Runs a module under Xvfb, and gives the words that it prints."""
    pytest.importorskip("glfw")
    not_on_opengl(device, "the test is written for a Vulkan surface")
    if "llvmpipe" not in device.adapter.summary:
        pytest.skip("of the Vulkan drivers, only lavapipe is known to draw to Xvfb")
    if not shutil.which("xvfb-run"):
        pytest.skip("it needs xvfb-run, from Debian's packages xvfb and xauth")
    command = ["xvfb-run", "-a", sys.executable, "-m", module]
    root = Path(__file__).parents[1]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def too_long_for_swiftshader(device):
    """For a GPU's longest unrolled shaders, on which its compiler takes minutes and gigabytes."""
    if "SwiftShader" in device.adapter.summary:
        pytest.skip("too long a shader for SwiftShader's compiler")


@contextlib.contextmanager
def counting(device):
    """Counts what the device creates, by kind: "buffer", "bind_group", "compute_pipeline"..."""
    counts = collections.Counter()
    kinds = {
        wgpu.GPUBuffer: "buffer",
        wgpu.GPUBindGroup: "bind_group",
        wgpu.GPUComputePipeline: "compute_pipeline",
        wgpu.GPUShaderModule: "shader_module",
        wgpu.GPUTextureView: "texture_view",
    }
    original = wgpu.GPUObjectBase.__init__

    def counted(self, label, internal, owner):
        for kind, name in kinds.items():
            if isinstance(self, kind) and owner is device:
                counts[name] += 1
        original(self, label, internal, owner)

    with mock.patch.object(wgpu.GPUObjectBase, "__init__", counted):
        yield counts


def dispatches_of(work):
    """The (pipeline, bind group, grid) of each dispatch that a work records."""
    compute_pass, found = work.device.create_command_encoder().begin_compute_pass(), []
    methods = {"set_pipeline": mock.Mock(), "set_bind_group": mock.Mock()}

    def dispatch(*grid):
        found.append((*(method.call_args.args[-1] for method in methods.values()), grid))

    dispatching = dict.fromkeys(["dispatch_workgroups", "dispatch_workgroups_indirect"], dispatch)
    with mock.patch.multiple(compute_pass, **methods, **dispatching):
        work.dispatches(compute_pass)
    return found


def record(compute_pass, dispatches):
    """Records some of `dispatches_of` a work."""
    for pipeline, bind_group, grid in dispatches:
        compute_pass.set_pipeline(pipeline)
        compute_pass.set_bind_group(0, bind_group)
        compute_pass.dispatch_workgroups(*grid)


def spy_on_shaders(device):
    """Each call that the spy sees has a shader's WGSL as its argument `code`."""
    return mock.patch.object(device, "create_shader_module", wraps=device.create_shader_module)


def shaders_of(source, op, device, **properties):
    """The result of a reduction, and the WGSL of all its shaders."""
    with spy_on_shaders(device) as spy:
        result = gr.reduce(source, op, pipeline_cache=gr.PipelineCache(), **properties)
    assert spy.called
    return result, "".join(call.kwargs["code"] for call in spy.call_args_list)


def random_values(rng, dtype, shape):
    """Over an integer type's whole range, or floats of both signs."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        return rng.integers(info.min, info.max, shape, dtype, endpoint=True)
    return (rng.standard_normal(shape) * 100).astype(dtype)


def awkward_float64():
    """Zeros, subnormals, the ends of the type, infinities and NaNs, each with both signs."""
    info = np.finfo(np.float64)
    subnormals = [info.smallest_subnormal, np.nextafter(info.tiny, 0)]
    # The second NaN differs from infinity only in its low word.
    nans = np.array([0x7FF8 << 48, (0x7FF0 << 48) + 1], np.uint64).view(np.float64)
    numbers = [0, *subnormals, info.tiny, info.eps / 2, 1, 1 + info.eps, 3, info.max, np.inf]
    sizes = np.concatenate([numbers, nans])
    return np.concatenate([sizes, -sizes])


def exact_sum(values):
    """`math.fsum`, but with NumPy's answer where infinities would make that raise."""
    values = np.asarray(values, np.float64).ravel()
    with np.errstate(invalid="ignore"):
        beyond = values[~np.isfinite(values)].sum()
    return beyond or math.fsum(values.tolist())


def assert_reduced(name, got, values):
    """Holds the result of the built-in `name` against NumPy's on the flattened values."""
    values = np.asarray(values).reshape(-1)
    if name == "minmax":
        assert got._fields == ("min", "max")
    if name == "stats":
        assert got._fields == ("count", "min", "max", "sum", "mean", "var", "std")
    if isinstance(got, tuple):
        for field, part in zip(got._fields, got, strict=True):
            assert_reduced(field, part, values)
        return
    assert isinstance(got, np.generic), f"{name} gave {type(got)}"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        want, tolerance = _reference(name, values, got.dtype)
    if tolerance and np.isfinite(want):
        assert abs(np.float64(got) - want) <= tolerance, f"{name}: {got} is not {want}"
    else:
        assert got == want or (np.isnan(got) and np.isnan(want)), f"{name}: {got} is not {want}"


def _reference(name, values, result_dtype):
    is_float = values.dtype.kind not in "iub"
    exact = values.astype(np.float64 if is_float else object)
    if name in ("count", "any", "all"):
        return {"count": values.size, "any": exact.any(), "all": exact.all()}[name], 0
    if name == "sum":
        if is_float:
            return exact.sum(), 1e-6 * np.abs(exact).sum()
        return values.sum(dtype=result_dtype), 0
    if name == "fsum":
        return exact_sum(values), 0
    if name == "prod":
        if is_float:
            want = exact.prod(dtype=np.longdouble).astype(result_dtype)
            return want, 1e-7 * values.size * abs(want)
        return values.prod(dtype=result_dtype), 0
    if name == "norm":
        want = np.linalg.norm(exact.astype(np.float64))
        return want, 1e-6 * want
    if not values.size:
        if name.startswith("arg"):
            return -1, 0
        if result_dtype.kind == "f":
            return np.nan, 0
        info = np.iinfo(result_dtype)
        return {"min": info.max, "max": info.min, "absmax": 0, "first": 0, "last": 0}[name], 0
    if name in ("first", "last"):
        return values[-(name == "last")], 0
    if name == "absmax":
        return np.abs(exact).max(), 0
    if name == "mean":
        return exact.astype(np.float64).mean(), 1.5e-6 * float(np.abs(exact).mean())
    if name in ("var", "std"):
        centred = exact if is_float else (exact - exact[0]).astype(np.float64)
        want = getattr(np, name)(centred)
        return want, 1e-4 * want
    return getattr(np, name)(exact if is_float else values), 0
