import pytest

from tests.wesl.support import assert_links, modules, refusal


def test_clashes_are_numbered_from_zero_and_spare_names_in_use():
    sources = modules(
        "const x = package::a::x + package::b::x + package::b::x0;",
        a="const x = 1;",
        b="const x = 2; const x0 = 3;",
    )
    assert_links(sources, "const x = x1 + x2 + x0; const x1 = 1; const x2 = 2; const x0 = 3;")


@pytest.mark.parametrize(
    "body",
    [
        "let k = K; _ = k;",
        "{ let k = 1; _ = k; } _ = K;",
        "for (var k = K; k < 2; k++) { _ = k; } _ = K;",
        "loop { let k = 1; continuing { _ = k; } } _ = K;",
        "if true { var k = 1; } else { _ = K; }",
        "switch K { case K: { let k = 1; } default { _ = K; } }",
        "_ = s.k + K;",
        "let k = K; { let k = k; } _ = k;",
    ],
)
def test_only_uses_of_the_declaration_are_renamed(body):
    sources = modules(
        "const k = 0; fn main() { package::m::f(); }",
        m=f"const k = 1; fn f() {{ {body.replace('K', 'k')} }}",
    )
    renamed = body.replace("K", "k0")
    assert_links(sources, f"const k = 0; fn main() {{ f(); }} const k0 = 1; fn f() {{ {renamed} }}")


def test_a_parameter_does_not_hide_a_type_in_the_signature():
    sources = modules(
        "const T = 0; fn main() { package::m::f(); }",
        m="alias T = u32; fn f(T: T, b: T) -> T { return T; }",
    )
    assert_links(
        sources,
        "const T = 0; fn main() { f(); } alias T0 = u32; fn f(T: T0, b: T0) -> T0 { return T; }",
    )


def test_a_new_name_is_not_captured_by_a_local():
    sources = modules("fn main(k: u32) { let k0 = 1; _ = package::m::k; }", m="const k = 2;")
    assert_links(sources, "fn main(k: u32) { let k0 = 1; _ = k1; } const k1 = 2;")


def test_a_local_gives_way_to_a_root_name():
    sources = modules(
        "const k = 1; fn main() { package::m::f(2); }",
        m="fn f(k: u32) { let k0 = k + package::main::k; }",
    )
    assert_links(sources, "const k = 1; fn main() { f(2); } fn f(k1: u32) { let k0 = k1 + k; }")


def test_a_library_does_not_shadow_a_built_in_that_the_root_uses():
    sources = modules("const a = min(1, 2); fn main() { package::m::min(); }", m="fn min() {}")
    assert_links(sources, "const a = min(1, 2); fn main() { min0(); } fn min0() {}")


def test_the_root_does_not_shadow_a_built_in_that_a_library_uses():
    sources = modules(
        "fn min() { _ = package::m::a; } fn main() { min(); }", m="const a = min(1, 2);"
    )
    assert_links(sources, "fn min0() { _ = a; } fn main() { min0(); } const a = min(1, 2);")


def test_an_entry_point_is_never_renamed():
    sources = modules("@compute fn step() { _ = package::m::a; }", m="const a = step(1., 2.);")
    assert "`step` hides a built-in" in str(refusal(sources))


def test_members_and_attribute_words_are_not_names():
    library = """const position = 0; const flat = 1;
        struct S { @builtin(position) position: vec4f,
            @interpolate(flat) @location(flat) a: u32 }"""
    assert_links(
        modules("const flat = 2; alias A = package::m::S;", m=library),
        """const flat = 2; alias A = S; const flat0 = 1;
        struct S { @builtin(position) position: vec4f,
            @interpolate(flat) @location(flat0) a: u32 }""",
    )


def test_a_name_does_not_leak_from_the_root_into_a_module():
    error = refusal(modules("const k = package::m::a;", m="\nconst a = k;"))
    assert (error.file, error.line) == ("m.wesl", 2)
    assert "import it" in str(error)


def test_a_name_does_not_leak_between_modules():
    sources = modules(
        "const x = package::a::k + package::b::y;", a="const k = 1;", b="const y = k;"
    )
    assert_links(sources, "const x = k0 + y; const k0 = 1; const y = k;")


def test_access_modes_and_address_spaces_are_not_shadowed():
    sources = modules(
        "fn read() { _ = package::m::v + package::n::storage; }",
        m="var<storage, read> v: u32;",
        n="const storage = 1;",
    )
    assert_links(
        sources, "fn read0() { _ = v + storage0; } var<storage, read> v: u32; const storage0 = 1;"
    )


def test_an_imported_module_does_not_hide_a_built_in():
    sources = modules("import package::min; const a = min(min::b, 2);", min="const b = 1;")
    assert_links(sources, "const a = min(b, 2); const b = 1;")
