"""Running a compute shader once, with no bindings to write."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import wgpu

from gpureduce._errors import ArgumentError, ArgumentTypeError, DeviceError
from gpureduce.gpu._code import LIBRARY
from gpureduce.gpu._device import check_running, chosen_device, is_opengl
from gpureduce.gpu._dispatch import BoundDispatch, Grid, record_pass
from gpureduce.gpu._pipelines import shader_module
from gpureduce.gpu._readback import read_buffer
from gpureduce.testing._resources import (
    EXAMPLE_BUFFER,
    make_resources,
    variables_to_bind,
    with_bindings,
)
from gpureduce.wesl._constants import Constants
from gpureduce.wesl._diagnostics import WeslError
from gpureduce.wesl._linker import link_program
from gpureduce.wesl._naming import Linked
from gpureduce.wesl._program import Program
from gpureduce.wesl._sources import MANIFEST, Sources, SourceText, open_sources, project_of
from gpureduce.wesl._types import unpadded
from gpureduce.wesl._variants import Conditions


def run_compute(
    src: str | None = None,
    *,
    module_name: str | None = None,
    project_dir: str | os.PathLike[str] | None = None,
    device: wgpu.GPUDevice | None = None,
    conditions: Conditions | None = None,
    constants: Constants | None = None,
    packages: Mapping[str, Sources] | None = None,
    inputs: Mapping[str, Any] | None = None,
    dispatch_workgroups: int | Sequence[int] = 1,
) -> dict[str, npt.NDArray[Any]]:
    """Links a compute shader, binds what it asks for, runs its `main`, and reads its buffers back.

    These attributes of the shader's variables make the bindings:

    - `@buffer` allocates a storage or uniform buffer of the variable's type. What `inputs` does not
      fill holds −999, which wraps to 4294966297 in a `u32`.
    - `@test_texture(kind, width, height)` makes an opaque `texture_2d`. `solid` is white, and
      `gradient` runs from black on the left to white. The squares of `checkerboard` are a quarter
      of each side, and the first is black. `noise` is the same in every run. Values run from 0 to 1
      in 255 steps, or from 0 to 255 in an integer texture.
    - `@sampler(linear)` and `@sampler(nearest)` make a sampler that clamps to the edge.

    A variable that has its own `@group` and `@binding` is filled from `inputs`.

    Args:
        src: The shader's text.
        module_name: A module to run in place of `src`, such as `"algorithms/sum.wgsl"` or
            `"package::algorithms::sum"`.
        project_dir: Where `package::` is found. The default is the nearest folder, from the current
            folder upward, that has a `wesl.toml` or a `pyproject.toml`.
        device: The device to run on. The default is `gr.default_device()`.
        conditions: The flags of `@if`, as for `gpureduce.wesl.link`.
        constants: The values of `constants::NAME`, likewise.
        packages: More packages, likewise. The library's own shaders are the package `gpureduce`.
        inputs: The contents of variables, by name. An array has the shape of the variable's type or
            is flat, and sets a run-time length. A struct is a dict or a structured array. A texture
            is an array of the shape `(height, width)` or `(height, width, channels)`.
        dispatch_workgroups: How many workgroups run: a count, or `(x, y, z)`.

    Returns:
        Each `read_write` buffer by name, as an array without padding. A struct comes as a
        structured array.

    Raises:
        WeslError: The shader is wrong, or the device cannot run it.

    Examples:
        >>> from gpureduce.testing import run_compute
        >>> shader = '''
        ...     @buffer var<uniform> gain: f32;
        ...     @buffer var<storage, read_write> results: array<f32, 2>;
        ...     @compute @workgroup_size(1) fn main() { results[0] = 2 * gain; }
        ... '''
        >>> run_compute(shader, inputs={"gain": 4})
        {'results': array([   8., -999.], dtype=float32)}
    """
    sources, root = _shader(src, module_name, project_dir)
    if not isinstance(inputs, Mapping | None):
        raise ArgumentTypeError(f"inputs maps buffers' names to arrays, not {type(inputs)}")
    if not isinstance(packages, Mapping | None):
        raise ArgumentTypeError(f"packages must be a mapping by name, not {type(packages)}")
    packages = {"gpureduce": LIBRARY, **(packages or {})}
    program = link_program(
        sources, root, conditions=conditions, constants=constants, packages=packages
    )
    return run_program(program, chosen_device(device), inputs or {}, dispatch_workgroups)


def run_program(
    program: Program,
    device: wgpu.GPUDevice,
    inputs: Mapping[str, Any],
    dispatch_workgroups: int | Sequence[int],
) -> dict[str, npt.NDArray[Any]]:
    check_running(device)
    workgroups = _workgroups(dispatch_workgroups, device)
    main = _entry_point(program)
    variables = variables_to_bind(program, main)
    if not any(symbol.item.attribute("buffer") for symbol in variables.values()):
        raise main.symbol.place.error(
            "this shader has no `@buffer` to put its results in. Add one, and write to it in main:",
            f"    {EXAMPLE_BUFFER}",
        )
    if is_opengl(device) and re.search(r"@\s*(align|size)\s*\(", program.text):
        raise DeviceError("OpenGL ignores @align and @size in buffers; install a Vulkan driver")
    resources = make_resources(device, program, variables, inputs)
    module = shader_module(device, with_bindings(program, variables))

    numbered = list(enumerate(resources.values()))
    try:
        layout = device.create_bind_group_layout(
            entries=[{"binding": n, "visibility": "COMPUTE", **r.layout} for n, r in numbered]
        )
        pipeline = device.create_compute_pipeline(
            layout=device.create_pipeline_layout(bind_group_layouts=[layout]),
            compute={"module": module, "entry_point": "main"},
        )
        bind_group = device.create_bind_group(
            layout=layout, entries=[{"binding": n, "resource": r.bound} for n, r in numbered]
        )
    except wgpu.GPUValidationError as error:
        raise main.symbol.place.error("the device cannot run this shader:", str(error)) from None

    encoder = device.create_command_encoder()
    record_pass(encoder, [BoundDispatch(pipeline, bind_group, workgroups)])
    device.queue.submit([encoder.finish()])
    return {
        name: unpadded(read_buffer(resource.bound["buffer"]), resource.output_type)
        for name, resource in resources.items()
        if resource.output_type
    }


def _shader(
    src: str | None, module_name: str | None, project_dir: str | os.PathLike[str] | None
) -> tuple[Sources, str | SourceText]:
    if (src is None) == (module_name is None):
        raise ArgumentError("give either `src`, a shader's text, or `module_name`, but not both")
    if not isinstance(module_name if src is None else src, str):
        raise ArgumentTypeError("`src` is a shader's text, and `module_name` a name: both are str")
    project = _nearest_project() if project_dir is None else project_dir
    sources = open_sources(project)
    if module_name is None:
        return sources, SourceText(src or "", "<src>")
    if module_name not in sources and os.path.isfile(file := os.path.join(project, module_name)):
        return project_of(file)[:2]  # named from the project's folder, which is above its root
    return sources, module_name


def _nearest_project() -> Path:
    here = Path.cwd()
    for folder in (here, *here.parents):
        if (folder / MANIFEST).is_file() or (folder / "pyproject.toml").is_file():
            return folder
    return here


def _entry_point(program: Program) -> Linked:
    wanted = "the harness runs `@compute @workgroup_size(1) fn main() { ... }`"
    symbol = program.root.declared("main")
    if symbol is None:
        name = program.root.display_name
        raise WeslError(
            f"{name} has no `main`: {wanted}, which writes to a buffer:\n    {EXAMPLE_BUFFER}", name
        )
    if not symbol.item.attribute("compute"):
        raise symbol.place.error(f"`main` is not a compute entry point: {wanted}")
    return next(linked for linked in program.declarations if linked.symbol == symbol)


def _workgroups(given: int | Sequence[int], device: wgpu.GPUDevice) -> Grid:
    counts = np.atleast_1d(np.array(given, object)).tolist()
    if not all(isinstance(n, int | np.integer) and not isinstance(n, bool) for n in counts):
        raise ArgumentTypeError(f"dispatch_workgroups is an integer or three, not {given!r}")
    limit = device.limits["max-compute-workgroups-per-dimension"]
    if not 1 <= len(counts) <= 3 or not all(0 <= n <= limit for n in counts):
        raise ArgumentError(
            f"dispatch_workgroups is up to three counts from 0 to {limit}, not {given!r}"
        )
    x, y, z = [*map(int, counts), 1, 1][:3]
    return x, y, z
