import numpy as np
import pytest

from gpureduce.wesl import Array, Atomic, Matrix, Scalar, Vector, WeslError, reflect
from gpureduce.wesl._linker import link_program
from gpureduce.wesl._types import packed_dtype, padded, to_dtype, unpadded
from tests.wesl.support import modules

F32 = Scalar("f32")


def type_of(source, **options):
    return reflect(modules(source), "main.wesl", "T", **options)


@pytest.mark.parametrize(
    ("written", "expected", "size", "alignment"),
    [
        ("f16", Scalar("f16"), 2, 2),
        ("u64", Scalar("u64"), 8, 8),
        ("bool", Scalar("bool"), 4, 4),
        ("atomic<i32>", Atomic(Scalar("i32")), 4, 4),
        ("vec2<f32>", Vector(F32, 2), 8, 8),
        ("vec3f", Vector(F32, 3), 12, 16),
        ("vec3h", Vector(Scalar("f16"), 3), 6, 8),
        ("vec4<f64>", Vector(Scalar("f64"), 4), 32, 32),
        ("mat3x2f", Matrix(F32, 3, 2), 24, 8),
        ("mat2x3<f32>", Matrix(F32, 2, 3), 32, 16),
        ("mat3x3h", Matrix(Scalar("f16"), 3, 3), 24, 8),
        ("array<vec3f, 5>", Array(Vector(F32, 3), 5), 80, 16),
        ("array<array<f32, 3>, 2,>", Array(Array(F32, 3), 2), 24, 4),
        ("array<vec3f>", Array(Vector(F32, 3), None), 16, 16),
    ],
)
def test_built_in_types_have_wgsl_layouts(written, expected, size, alignment):
    found = type_of(f"alias T = {written};")
    assert (found, found.size, found.alignment) == (expected, size, alignment)
    assert found.dtype.itemsize == size


def test_structs_honour_nesting_attributes_and_conditions():
    found = type_of(
        """struct Inner { a: vec3f, b: f32, @if(wide) c: f32 }
        const LINE = 64;
        struct T { x: f16, inner: Inner, @size(20) y: u32, z: u32,
            @align(LINE) tail: array<u32> }"""
    )
    assert [member.offset for member in found.members] == [0, 16, 32, 52, 64]
    assert (found.size, found.alignment, found.path) == (128, 64, "package::main::T")
    assert [found.dtype.fields[name][1] for name in found.dtype.names] == [0, 16, 32, 52, 64]
    assert found.dtype.itemsize == 128


@pytest.mark.parametrize(
    ("expression", "length"),
    [
        ("0x1f", 31),
        ("2 + 3 * 4 - 1", 13),
        ("(N + 3u) / 4u", 3),
        ("-7 / 2 + 5", 2),
        ("-7 % 4 + 5", 2),
        ("(1 << N) - 1", 1023),
        ("(~0u >> 28u)", 15),
        ("u32(ceil(f32(N) / 4.0))", 3),
        ("u32(0x1.8p1)", 3),
        ("max(N, 12u) + countOneBits(7u)", 15),
        ("select(1, 2, N == 10 && !false)", 2),
        ("SHAPE.x * SHAPE.yx[0]", 32),
        ("(SHAPE * 2).y", 8),
        ("SIZES[1] + CONFIG.lanes", 9),
        ("constants::K * N", 30),
        ("Count(2.9)", 2),
        pytest.param("1" + " + 1" * 2000, 2001, id="long"),
    ],
)
def test_lengths_are_constant_expressions(expression, length):
    source = f"""const N: u32 = 10; const SHAPE = vec2u(8, 4); const SIZES = array(1, 2);
        struct Config {{ lanes: i32 }} const CONFIG: Config = Config(7); alias Count = u32;
        alias T = array<f32, {expression}>;"""
    assert type_of(source, constants={"K": 3}).length == length


def test_names_mean_what_they_do_in_their_own_module():
    program = link_program(
        modules("struct Acc { a: u32 } alias A = op::Acc; var<private> v: vec2<op::f32>;"),
        "main.wesl",
        packages={
            "op": {"lib.wesl": "alias f32 = i32; struct Acc { a: f32 } fn finish() -> Acc {}"}
        },
    )
    theirs = program.type_of("A")
    assert (theirs.path, theirs.members[0].type) == ("op::Acc", Scalar("i32"))
    assert program.type_of("Acc0") == program.type_of("op::Acc") == theirs
    assert program.return_type_of("op::finish") == theirs
    assert program.type_of("v") == Vector(Scalar("i32"), 2)


def test_a_known_struct_becomes_the_given_dtype():
    found = type_of("struct U64 { low: u32, high: u32 } struct T { a: u32, b: array<U64, 2> }")
    dtype = to_dtype(found, {"package::main::U64": np.dtype("u8")})
    assert dtype.fields["b"] == (np.dtype(("u8", (2,))), 4)


def test_padding_is_dropped_and_restored():
    found = type_of("struct P { m: mat2x3f, s: f32 } struct T { n: f32, items: array<P, 2> }")
    words = np.arange(found.size // 4, dtype="f4")
    values = unpadded(words.tobytes(), found)
    assert values.dtype == packed_dtype(found)
    assert values["items"]["m"][1].tolist() == [[16, 17, 18], [20, 21, 22]]
    assert values["items"]["s"].tolist() == [12, 24]
    restored = np.frombuffer(padded(values, found), "f4")
    assert np.flatnonzero(restored).tolist() == [4, 5, 6, 8, 9, 10, 12, 16, 17, 18, 20, 21, 22, 24]
    assert (restored[restored > 0] == words[restored > 0]).all()


def test_a_run_time_length_is_taken_from_the_bytes():
    values = unpadded(np.arange(12, dtype="u4").tobytes(), type_of("alias T = array<vec3u>;"))
    assert values.tolist() == [[0, 1, 2], [4, 5, 6], [8, 9, 10]]


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("struct T { a: T }", "in terms of itself"),
        ("const N = M; const M = N; alias T = array<u32, N>;", "in terms of itself"),
        ("override N = 4; alias T = array<u32, N>;", "must be a `const`"),
        ("alias T = array<u32, 1 - 1>;", "positive integer, not 0"),
        ("alias T = array<u32, 1.5>;", "positive integer, not 1.5"),
        ("alias T = array<u32, 1 / 0>;", "cannot work out"),
        ("alias T = array<u32, (1 << 9999999999)>;", "cannot work out"),
        ("alias T = array<u32, dot(1, 2)>;", "cannot evaluate `dot`"),
        ("alias T = array<vec4f, 0x10000000>;", "past the limit"),
        (f"alias T = {'array<' * 40}u32{', 1>' * 40};", "limit of 30 levels"),
        ("alias T = vec3;", "needs one scalar type"),
        ("alias T = texture_2d<f32>;", "not a type that a buffer can hold"),
        ("struct T { @align(12) a: u32 }", "power of two"),
        ("struct T { @size(2) a: u32 }", "at least 4"),
        ("struct T { a: array<u32>, b: u32 }", "last member"),
        ("struct T { @if(x) a: u32 }", "at least one member"),
        ("struct T { a: u32, a: u32 }", "two members"),
        ("fn T() {}", "is a function"),
        pytest.param(
            "alias T = A0; " + "".join(f"alias A{i} = A{i + 1}; " for i in range(1000)),
            "limit of 128 levels",
            id="aliases",
        ),
    ],
)
def test_what_has_no_layout_is_refused_at_its_line(source, complaint):
    with pytest.raises(WeslError, match=complaint) as caught:
        type_of("\n" + source)
    assert caught.value.line == 2
