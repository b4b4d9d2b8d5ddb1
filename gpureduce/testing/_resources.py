"""The buffers, textures and samplers that a test shader asks for, made on a device."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
import wgpu

from gpureduce._errors import ArgumentError
from gpureduce.gpu._bindings import bound_variables
from gpureduce.testing._patterns import PATTERNS, pattern
from gpureduce.testing._values import fill, numbers_of, sized_for, unwritten
from gpureduce.wesl._diagnostics import suggestion
from gpureduce.wesl._naming import Linked
from gpureduce.wesl._program import Program
from gpureduce.wesl._resolver import Symbol
from gpureduce.wesl._syntax import Attribute
from gpureduce.wesl._types import Scalar, Type, padded, round_up
from gpureduce.wesl._variants import Edit

_TEST_ATTRIBUTES = ("buffer", "test_texture", "sampler")
_BINDING_ATTRIBUTES = (*_TEST_ATTRIBUTES, "group", "binding")
_TEXEL_KINDS: dict[Type, tuple[str, str]] = {
    Scalar("f32"): ("float", "float32"),
    Scalar("u32"): ("uint", "uint32"),
    Scalar("i32"): ("sint", "int32"),
}
EXAMPLE_BUFFER = "@buffer var<storage, read_write> results: array<f32, 4>;"


@attrs.frozen
class BoundVariable:
    """What one variable is bound to. `output_type` is set if its contents are returned."""

    layout: dict[str, Any]
    bound: Any
    output_type: Type | None = None


def variables_to_bind(program: Program, main: Linked) -> dict[str, Symbol]:
    """The variables with a test attribute, and the variables with a binding that `main` uses."""
    used, pending = {main}, [main]
    while pending:
        fresh = set(pending.pop().targets.values()) - used
        used |= fresh
        pending += fresh
    # The library's own modules leave their bindings unnumbered.
    ours = [v for v in bound_variables(program) if v.module.display_name.startswith("gpureduce/")]
    found = []
    for linked in program.declarations:
        item = linked.symbol.item
        if marked := [name for name in _TEST_ATTRIBUTES if item.attribute(name)]:
            if item.kind != "var" or item.type is None or len(marked) > 1:
                message = f"`@{marked[-1]}` goes alone on a `var` whose type is written"
                raise linked.symbol.place.error(message)
            found.append(linked)
        elif linked in used and item.type and (item.attribute("binding") or linked.symbol in ours):
            found.append(linked)
    counts = Counter(linked.symbol.item.name for linked in found)
    return {
        (name if counts[name := linked.symbol.item.name] == 1 else linked.name): linked.symbol
        for linked in found
    }


def with_bindings(program: Program, variables: Mapping[str, Symbol]) -> Program:
    """The program with these variables at the bindings 0, 1, ... of group 0."""
    rewrites = {}
    for number, symbol in enumerate(variables.values()):
        item = symbol.item
        given = [Edit(a.start, a.end, "") for a in item.attributes if a.name in _BINDING_ATTRIBUTES]
        rewrites[symbol] = [Edit(item.start, item.start, f"@group(0) @binding({number}) "), *given]
    return program.rewritten(rewrites)


def make_resources(
    device: wgpu.GPUDevice,
    program: Program,
    variables: Mapping[str, Symbol],
    inputs: Mapping[str, Any],
) -> dict[str, BoundVariable]:
    for name in inputs.keys() - variables.keys():
        hint = suggestion(str(name), variables) or f"; it binds: {', '.join(variables)}"
        raise ArgumentError(f"`inputs` has {name!r}, which the shader does not bind{hint}")
    resources = {}
    for name, symbol in variables.items():
        item, given = symbol.item, inputs.get(name)
        written = item.type.words[-1] if item.type else ""
        if item.attribute("buffer") or item.words:
            resources[name] = _buffer(device, program, symbol, name, given)
        elif item.attribute("sampler") or written == "sampler":
            if given is not None:
                raise ArgumentError(
                    f"`{name}` is a sampler, which takes no input; choose its filter in the "
                    "shader, with `@sampler(linear)` or `@sampler(nearest)`"
                )
            resources[name] = _sampler(device, symbol)
        else:
            resources[name] = _texture(device, program, symbol, name, given)
    return resources


def _buffer(
    device: wgpu.GPUDevice, program: Program, symbol: Symbol, name: str, given: Any
) -> BoundVariable:
    words = symbol.item.words
    if words[:1] not in (("storage",), ("uniform",)):
        raise symbol.place.error(f"a `@buffer` is in storage or uniform, as in `{EXAMPLE_BUFFER}`")
    if given is None and not symbol.item.attribute("buffer"):
        raise symbol.place.error(f"`{name}` is not a `@buffer`, so give its contents in `inputs`")
    type = sized_for(program.reflection().declared_type(symbol), given, name)
    limit = device.limits[f"max-{words[0]}-buffer-binding-size"]
    if type.size > limit:
        raise symbol.place.error(f"`{name}` takes {type.size} bytes; this device binds {limit}")
    values = unwritten(type)
    if given is not None:
        fill(values, given, name)
    buffer = device.create_buffer_with_data(
        label=name,
        data=padded(values, type).ljust(round_up(type.size, 4), b"\0"),
        usage=f"{words[0].upper()}|COPY_SRC",
    )
    writable = "read_write" in words
    kind = "read-only-storage" if words[0] == "storage" and not writable else words[0]
    return BoundVariable({"buffer": {"type": kind}}, {"buffer": buffer}, type if writable else None)


def _sampler(device: wgpu.GPUDevice, symbol: Symbol) -> BoundVariable:
    attribute = symbol.item.attribute("sampler")
    mode = _first_word(attribute) if attribute else "nearest"
    if attribute and (mode not in ("linear", "nearest") or len(attribute.arguments) > 1):
        place = symbol.module.place(attribute.start)
        raise place.error("write `@sampler(linear)` or `@sampler(nearest)`")
    kind = "filtering" if mode == "linear" else "non-filtering"
    sampler = device.create_sampler(mag_filter=mode, min_filter=mode)
    return BoundVariable({"sampler": {"type": kind}}, sampler)


def _texture(
    device: wgpu.GPUDevice, program: Program, symbol: Symbol, name: str, given: Any
) -> BoundVariable:
    (module, item), reflection = symbol, program.reflection()
    written = item.type
    is_2d = written and written.words == ("texture_2d",) and len(written.operands) == 1
    element = reflection.type(module, written.operands[0]) if written and is_2d else None
    if element is None or element not in _TEXEL_KINDS:
        raise symbol.place.error("the harness binds only a texture_2d of f32, u32 or i32")
    sample_type, dtype = _TEXEL_KINDS[element]
    limit = device.limits["max-texture-dimension-2d"]

    if given is not None:
        given = np.atleast_3d(numbers_of(given, name))
        height, width, channels = given.shape[:3]
        if not (0 < width <= limit and 0 < height <= limit and 0 < channels <= 4):
            raise ArgumentError(
                f"input `{name}` must be (height, width) or (height, width, 1 to 4)"
            )
        texels = np.full((height, width, 4), (0, 0, 0, 1), dtype)
        fill(texels[..., :channels], given, name)
        format = f"rgba32{sample_type}"
        if sample_type == "float" and "float32-filterable" not in device.features:
            sample_type = "unfilterable-float"
    elif attribute := item.attribute("test_texture"):
        place, kind = module.place(attribute.start), _first_word(attribute)
        if kind not in PATTERNS or len(attribute.arguments) != 3:
            kinds = ", ".join(PATTERNS)
            raise place.error(f"write `@test_texture(kind, width, height)`; the kinds are {kinds}")
        width, height = (reflection.count(module, size) for size in attribute.arguments[1:])
        if max(width, height) > limit:
            raise place.error(f"this device's textures are at most {limit} texels a side")
        texels = pattern(kind, width, height)
        format = "rgba8unorm" if sample_type == "float" else f"rgba32{sample_type}"
        texels = texels if sample_type == "float" else texels.astype(dtype)
    else:
        raise symbol.place.error(f"`{name}` is not a `@test_texture`, so give it in `inputs`")

    size = (width, height, 1)
    texture = device.create_texture(size=size, format=format, usage="TEXTURE_BINDING|COPY_DST")
    rows = {"bytes_per_row": texels[0].nbytes}
    device.queue.write_texture({"texture": texture}, texels, rows, size)
    return BoundVariable({"texture": {"sample_type": sample_type}}, texture.create_view())


def _first_word(attribute: Attribute) -> str:
    return "::".join(attribute.arguments[0].words) if attribute.arguments else ""
