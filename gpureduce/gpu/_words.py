"""Generates WGSL that moves a value of any type as 32-bit words.

Words are what atomics and shuffles carry, and they let a buffer hold a `bool`. WGSL has no generics
and no unrolled loops, so this code cannot be written once by hand.
"""

from __future__ import annotations

from collections.abc import Iterator

from gpureduce._errors import ArgumentError
from gpureduce._memo import memoised
from gpureduce.gpu._code import ShaderParts, generated
from gpureduce.wesl import Array, Matrix, Scalar, Struct, Type, Vector

# The structs of two words that stand for numbers of 64 bits, where a device may lack those.
SOFT_NUMBERS = {
    "gpureduce::wide::U64": "u64",
    "gpureduce::wide::I64": "i64",
    "gpureduce::soft::double::F64": "f64",
}

# For each scalar type: the expressions for its words, and the one that makes it from them.
_TO_WORDS = {
    "bool": ["u32({})"],
    "f16": ["bitcast<u32>(f32({}))"],
    **{name: ["bitcast<u32>({})"] for name in ("f32", "i32", "u32")},
    **{n: ["u32(bitcast<u64>({}))", "u32(bitcast<u64>({}) >> 32u)"] for n in ("f64", "i64", "u64")},
    **{path: ["{}.words.x", "{}.words.y"] for path in SOFT_NUMBERS},
}
_FROM_WORDS = {
    "bool": "{} != 0u",
    "f16": "f16(bitcast<f32>({}))",
    **{name: f"bitcast<{name}>({{}})" for name in ("f32", "i32", "u32")},
    **{name: f"bitcast<{name}>(u64({{}}) | (u64({{}}) << 32u))" for name in ("f64", "i64", "u64")},
    **{path: f"{path}(vec2({{}}, {{}}))" for path in SOFT_NUMBERS},
}


def scalars_of(type: Type, path: str = "", offset: int = 0) -> Iterator[tuple[str, Scalar, int]]:
    """Each number in a type: how WGSL reaches it, its type, and its offset in bytes.

    A soft number is one scalar, whose name is its struct's path.
    """
    match type:
        case Scalar():
            yield path, type, offset
        case Struct() if type.path in SOFT_NUMBERS:
            yield path, Scalar(type.path), offset
        case Struct():
            for member in type.members:
                yield from scalars_of(member.type, f"{path}.{member.name}", offset + member.offset)
        case Vector(element, length):
            for k in range(length):
                yield f"{path}[{k}]", element, offset + k * element.size
        case Matrix(element, columns, rows):
            for k in range(columns):
                yield from scalars_of(
                    Vector(element, rows), f"{path}[{k}]", offset + k * type.stride
                )
        case Array(element, int(length)):
            for k in range(length):
                yield from scalars_of(element, f"{path}[{k}]", offset + k * type.stride)
        case _:
            raise ArgumentError(
                "an accumulator or result cannot hold an atomic or an array of run-time length"
            )


def soft_scalar(name: str) -> Scalar:
    """What `scalars_of` gives for the soft form of a type such as "f64"."""
    return next(Scalar(path) for path, native in SOFT_NUMBERS.items() if native == name)


def word_count(type: Type) -> int:
    """How many words `packed_words` moves."""
    return sum(len(_TO_WORDS[scalar.name]) for _, scalar, _ in scalars_of(type))


@memoised
def packed_words(
    name: str,
    type: Type,
    type_path: str,
    *,
    readers: tuple[tuple[str, str], ...] = (),
    writers: tuple[tuple[str, str], ...] = (),
    mappers: tuple[tuple[str, str], ...] = (),
) -> ShaderParts:
    """A package that `split`s a value into `COUNT` words, and can `assemble` it from them.

    It also has a function for each pair of a name and a callee:

    - a reader, `(slot) -> T`, calls `callee(slot, word_number) -> u32` for each word;
    - a writer, `(slot, T)`, calls `callee(slot, word_number, bits)`;
    - a mapper, `(argument, T) -> T`, calls `callee(argument, bits) -> u32`.
    """
    words: list[str] = []
    assignments: list[str] = []
    for path, scalar, _ in scalars_of(type):
        parts = [part.format(f"value{path}") for part in _TO_WORDS[scalar.name]]
        held = [f"words[{len(words) + k}]" for k in range(len(parts))]
        assignments.append(f"value{path} = {_FROM_WORDS[scalar.name].format(*held)};")
        words += parts
    lines = [
        f"alias Whole = {type_path};",
        f"const COUNT = {len(words)}u;",
        "fn assemble(words: array<u32, COUNT>) -> Whole {",
        "var value = Whole();",
        *assignments,
        "return value; }",
        f"fn split(value: Whole) -> array<u32, COUNT> {{ return array({', '.join(words)}); }}",
    ]
    for function, callee in readers:
        calls = ", ".join(f"{callee}(slot, {k}u)" for k in range(len(words)))
        lines.append(f"fn {function}(slot: u32) -> Whole {{ return assemble(array({calls})); }}")
    for function, callee in writers:
        calls = " ".join(f"{callee}(slot, {k}u, {word});" for k, word in enumerate(words))
        lines.append(f"fn {function}(slot: u32, value: Whole) {{ {calls} }}")
    for function, callee in mappers:
        calls = ", ".join(f"{callee}(argument, {word})" for word in words)
        head = f"fn {function}(argument: u32, value: Whole) -> Whole"
        lines.append(f"{head} {{ return assemble(array({calls})); }}")
    return generated(name, "\n".join(lines))


def laid_out_words(name: str, type: Type, type_path: str, callee: str) -> ShaderParts:
    """The package `name`, whose `write(slot, T)` puts each word where WGSL's layout has it.

    It calls `callee(slot, word_number, bits)`. `COUNT` is the stride of an array of the type.
    """
    calls = []
    for path, scalar, offset in scalars_of(type):
        if scalar.name == "f16":
            raise ArgumentError("a result cannot hold f16; let finish() convert it to f32")
        for k, part in enumerate(_TO_WORDS[scalar.name]):
            calls.append(f"{callee}(slot, {offset // 4 + k}u, {part.format(f'value{path}')});")
    return generated(
        name,
        f"const COUNT = {Array(type, 1).stride // 4}u;\n"
        f"fn write(slot: u32, value: {type_path}) {{ {' '.join(calls)} }}",
    )
