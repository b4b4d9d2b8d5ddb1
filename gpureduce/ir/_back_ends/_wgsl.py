"""A kernel as a whole shader: its bindings, its uniforms and its entry point."""

import itertools
import re
from collections.abc import Collection, Hashable, Sequence
from importlib import resources
from typing import Any

import numpy as np
from attrs import frozen

from gpureduce.ir._back_ends._wgsl_loads import CAPTURED_PACKAGE
from gpureduce.ir._back_ends._wgsl_module import WgslModule
from gpureduce.ir._back_ends._wgsl_names import function_name
from gpureduce.ir._back_ends._wgsl_soft import soft_types
from gpureduce.ir._core import _nodes as ir
from gpureduce.ir._core._types import Scalar, leaves
from gpureduce.ir._core._verify import verify
from gpureduce.ir._grid import Size, Triple, as_triple
from gpureduce.ir._param import ParamWord, Word
from gpureduce.wesl import link

# A dispatch is limited to 65535 workgroups on each axis, so a longer x axis continues in further
# slabs along z. Threads beyond the grid leave at once.
_ENTRY_POINT = """\
@compute @workgroup_size({x}, {y}, {z})
fn main(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
    @builtin(local_invocation_id) thread: vec3<u32>,
) {{
    grid_size = vec3(uniforms.threads_x, uniforms.threads_y, uniforms.threads_z);
    workgroup_size = vec3({x}u, {y}u, {z}u);
    let depth = (grid_size.z + {z}u - 1u) / {z}u;
    workgroup_id = vec3(group.x + group.z / depth * groups.x, group.y, group.z % depth);
    local_id = thread;
    global_id = workgroup_id * workgroup_size + local_id;
    if all(global_id < grid_size) {{
        body({arguments});
    }}
}}"""


@frozen
class Shader:
    """WESL and what it binds in group 0: `buffers` in order, then one uniform buffer.

    `uniforms` is that buffer's layout: `threads_x`, `threads_y` and `threads_z`, then `scalar0`,
    `scalar1`, ... for each scalar in the other parameters (bool as u32), then `param0`,
    `param1`, ... for each of `params`, which are words of Params.
    """

    text: str
    buffers: tuple[ir.BufferParameter, ...]
    names: tuple[str, ...]  # The buffers' variables in the text.
    params: tuple[Word, ...]
    uniforms: np.dtype[Any]
    workgroup_size: Triple

    def linked(self) -> str:
        """The text as WGSL. The arrays that it captured are bound after the uniform."""
        if "::" not in self.text:
            return self.text
        library = str(resources.files("gpureduce.kernels"))
        packages = {"gpureduce": library, "captured_arrays": {"package.wesl": CAPTURED_PACKAGE}}
        text = link({"main.wesl": self.text}, "main.wesl", packages=packages)  # type: ignore[arg-type]
        numbers = itertools.count(len(self.buffers) + 1)
        unnumbered = re.compile(r"^(?=var<storage)", re.MULTILINE)
        return unnumbered.sub(lambda _: f"@group(0) @binding({next(numbers)}) ", text)

    def pack(self, threads: Triple, scalars: Sequence[Any]) -> bytes:
        """The uniform buffer's contents, with the Params' current values."""
        words = (param._word() for param in self.params)
        return np.array([(*threads, *scalars, *words)], self.uniforms).tobytes()

    def workgroups(self, threads: Triple, limit: int = 65535) -> Triple:
        """The dispatch that covers `threads`."""
        x, y, z = (-(-n // size) for n, size in zip(threads, self.workgroup_size, strict=True))
        slabs = max(-(-x // limit), 1)
        return -(-x // slabs), y, z * slabs


def to_wgsl(
    kernel: ir.Kernel, *, features: Collection[str] = (), workgroup_size: Size = 256
) -> str:
    """Writes a kernel as WGSL. It needs no device.

    Args:
        kernel: The kernel to write, as `from_python` gives it.
        features: The features of the device that will run the shader, as in `device.features`.
            Without `"shader-f64"` an f64 is a struct of two words, and so are i64 and u64 without
            `"shader-int64"`.
        workgroup_size: The compute shader's workgroup size: a count, `(x, y)` or `(x, y, z)`.

    Returns:
        The text of a function if the kernel returns a value, or else of a compute shader whose
        entry point is `main`. The docstring of `gpureduce.ir` gives that shader's bindings.

    Raises:
        VerificationError: The kernel breaks a rule of the IR.

    Examples:
        >>> from gpureduce import ir
        >>> def square(x: np.float32):
        ...     return x * x
        >>> print(ir.to_wgsl(ir.from_python(square)).strip())
        fn square(arg0: f32) -> f32 {
            let r1 = arg0 * arg0;
            return r1;
        }
    """
    return to_shader(kernel, features, as_triple(workgroup_size, "workgroup_size", 1)).linked()


def _param_word(number: int | str) -> str:
    return f"uniforms.param{number}" if isinstance(number, int) else f"param_word({number})"


def to_shader(
    kernel: ir.Kernel, features: Collection[str], workgroup_size: Triple, function: Hashable = None
) -> Shader:
    """`function` is a key for the kernel's Python code. With it, changed constants get uniforms."""
    verify(kernel)
    names = {buffer.name: f"buffer{number}_data" for number, buffer in enumerate(kernel.buffers)}
    is_entry_point = kernel.return_type is None
    # A caller of `to_wgsl` fills the uniforms, so they get no further word. No grid is 2**31 deep.
    zero = "(uniforms.threads_z >> 31u)" if is_entry_point else "0u"
    module = WgslModule(_param_word, _soft_types(kernel, features), names, zero)
    for number, buffer in enumerate(kernel.buffers):
        access = "read" if buffer.read_only else "read_write"
        element = module.held_name(buffer.element)
        variable = f"var<storage, {access}> {names[buffer.name]}: array<{element}>"
        module.declare(f"@group(0) @binding({number}) {variable};")

    for builtin in ir.BUILTINS if is_entry_point else kernel.builtins:
        module.declare(f"var<private> {builtin}: vec3<u32>;")
    module.add_function(kernel, "body" if is_entry_point else function_name(kernel.name))
    module.settle_constants(function)
    if any(isinstance(word, ParamWord) and word.is_in_run for word in module.params):
        lines = [f"    case {n}u: {{ return {_param_word(n)}; }}" for n in module.params.values()]
        cases = "\n".join([*lines, "    default: { return 0u; }"])
        module.declare(f"fn param_word(number: u32) -> u32 {{ switch number {{\n{cases}\n}} }}")

    members = dict.fromkeys(("threads_x", "threads_y", "threads_z"), Scalar.U32)
    if is_entry_point:
        members |= _add_entry_point(module, kernel, workgroup_size)
    members |= {f"param{number}": Scalar.U32 for number in module.params.values()}
    if is_entry_point or module.params:
        fields = ", ".join(f"{name}: {module.held_name(type)}" for name, type in members.items())
        module.declare(f"struct Uniforms {{ {fields} }}")
        module.declare(f"@group(0) @binding({len(names)}) var<uniform> uniforms: Uniforms;")

    text = module.text()
    layout = np.dtype([(name, type.dtype) for name, type in members.items()], align=True)
    params = tuple(module.params)
    return Shader(text, kernel.buffers, tuple(names.values()), params, layout, workgroup_size)


def _soft_types(kernel: ir.Kernel, features: Collection[str]) -> frozenset[Scalar]:
    """The types to emulate. An f64 needs "shader-int64" only in a kernel with 64-bit integers."""
    instructions = (each for caller in ir.with_callees(kernel) for each in ir.walk(caller.body))
    types = {each.result.type for each in instructions if hasattr(each, "result")}
    if "shader-f64" in features and not types & {Scalar.I64, Scalar.U64}:
        return soft_types(features) - {Scalar.F64}
    return soft_types(features)


def _add_entry_point(module: WgslModule, kernel: ir.Kernel, size: Triple) -> dict[str, Scalar]:
    """Declare `main`, and return the members of the uniform struct that hold its arguments."""
    types = [scalar for each in kernel.variables for _, scalar in leaves(each.type)]
    scalars = (f"{module.held_name(type)}(uniforms.scalar{n})" for n, type in enumerate(types))
    arguments = ", ".join([module.construct(each.type, scalars) for each in kernel.variables])
    module.declare(_ENTRY_POINT.format(x=size[0], y=size[1], z=size[2], arguments=arguments))
    return {f"scalar{n}": Scalar.U32 if t is Scalar.BOOL else t for n, t in enumerate(types)}
