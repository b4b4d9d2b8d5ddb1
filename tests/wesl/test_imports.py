import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from gpureduce import ReduceError
from gpureduce.wesl import WeslError, link
from gpureduce.wesl._outline import outline
from gpureduce.wesl._parser import parse_text
from gpureduce.wesl._sources import project_of
from tests.wesl.support import assert_links, modules, refusal, write_files


@pytest.mark.parametrize(
    "main",
    [
        "import package::a::b::f; fn main() { f(); }",
        "import package::a::b; fn main() { b::f(); }",
        "import package::a; fn main() { a::b::f(); }",
        "import package::a::b as other; fn main() { other::f(); }",
        "import package::{a::{b::{f,},}, missing::thing}; fn main() { f(); }",
        "import {package::a::b::f, nowhere::g}; fn main() { f(); }",
        "import super::a::b::f; fn main() { f(); }",
        "import package :: a /* c */ :: b::f; import package::a::b::f; fn main() { f(); }",
        "fn main() { package::a::b::f(); }",
        "fn main() { super::a::b::f(); }",
    ],
)
def test_every_spelling_of_a_path_reaches_the_same_item(main):
    assert_links(modules(main, a__b="fn f() {} fn unused() {}"), "fn main() { f(); } fn f() {}")


def test_repeated_super_climbs_one_module_each():
    sources = modules(
        "const a = package::x::y::z::b;",
        x__y__z="const b = super::super::w::c + super::d;",
        x__w="const c = 1;",
        x__y="const d = 2;",
    )
    assert_links(sources, "const a = b; const b = c + d; const c = 1; const d = 2;")


def test_paths_work_in_types_templates_attributes_and_assignments():
    main = """@compute @workgroup_size(package::a::N)
        fn main() { var x: array<package::a::T, package::a::N>; package::a::v += 1; }"""
    assert_links(
        modules(main, a="const N = 2; alias T = u32; var<private> v = 0;"),
        """@compute @workgroup_size(N) fn main() { var x: array<T, N>; v += 1; }
        const N = 2; alias T = u32; var<private> v = 0;""",
    )


def test_modules_may_import_each_other_and_the_root():
    sources = modules(
        "import package::a::f; const K = 1; fn main() { f(); }",
        a="import package::main::K; fn f() { _ = K; }",
    )
    assert_links(sources, "const K = 1; fn main() { f(); } fn f() { _ = K; }")


def test_wesl_is_preferred_to_wgsl():
    sources = {"main.wesl": "const a = package::m::b;", "./m.wgsl": "const b = 2;"}
    assert_links(sources, "const a = b; const b = 2;")
    assert_links(sources | {"m.wesl": "const b = 1;"}, "const a = b; const b = 1;")


@pytest.mark.parametrize("top", ["package.wesl", "lib.wesl", "lib.wgsl"])
def test_inside_a_package_package_means_that_package(top):
    library = {top: "const b = package::util::c;", "util.wesl": "const c = other::d;"}
    assert_links(
        modules("const a = lib::b;", util="const c = 0;"),
        "const a = b; const b = c; const c = d; const d = 3;",
        packages={"lib": library, "other": {"lib.wesl": "const d = 3;"}},
    )


def test_a_package_under_two_names_gives_one_copy(tmp_path):
    write_files(
        tmp_path, modules("alias A = package::s::S; alias B = me::s::S;", s="struct S{x:u32}")
    )
    assert_links(tmp_path, "alias A = S; alias B = S; struct S{x:u32}", packages={"me": tmp_path})


def test_a_module_and_a_function_may_share_a_name():
    sources = modules(
        "import package::sum; fn sum() { sum::add(); } fn g() { sum(); }", sum="fn add() {}"
    )
    assert_links(sources, "fn sum() { add(); } fn g() { sum(); } fn add() {}")


def test_assertions_and_directives_of_used_modules_appear_once_and_directives_first():
    sources = modules(
        "import package::c::unused; diagnostic(off, rule);const x = package::a::y + package::b::z;",
        a="enable f16; diagnostic(error, rule); const N = 1; const_assert N > 0; const y = 1;",
        b="enable f16; requires packed; const z = package::a::y;",
        c="enable other; const_assert false; const unused = 0;",
    )
    directives = "diagnostic(off, rule);\nenable f16;\nrequires packed;\n"
    assert link(sources, "main.wesl").startswith(directives)
    rest = "const x = y + z; const y = 1; const z = y; const N = 1; const_assert N > 0;"
    assert_links(sources, directives + rest)


def test_wesl_toml_gives_the_root_and_each_package_its_own_dependencies(tmp_path):
    files = {
        "app/wesl.toml": '[package]\nroot = "gpu"\n[dependencies]\nnpm_only = {}\n'
        'maths = { path = "../maths" }\nbase = { path = "../base2" }',
        "app/gpu/main.wesl": "const a = maths::b + base::d;",
        "maths/wesl.toml": '[dependencies]\nbase = { path = "../base1" }\n'
        'my-lib = { path = "../base2" }',
        "maths/shaders/lib.wesl": "const b = base::c * my_lib::d;",
        "base1/lib.wesl": "const c = 1;",
        "base2/lib.wesl": "const d = 2;",
    }
    write_files(tmp_path, files)
    expected = "const a = b + d; const b = c * d; const c = 1; const d = 2;"
    assert_links(tmp_path / "app", expected)
    sources, root, packages = project_of(tmp_path / "app/gpu/main.wesl")
    assert root == "main.wesl"
    assert set(packages) == {"maths", "base"}
    assert_links(sources, expected, packages=packages)


@pytest.mark.parametrize(
    ("manifest", "line", "complaint"),
    [
        ('edition = "x"\nroot = = 1', 2, "not valid TOML"),
        ("[package]\nroot = 3", 2, "must be a string"),
        ('\n\nroot = "gone"', 3, "not a folder"),
        ('[dependencies]\nmaths = "1.0"', 2, "must be a table"),
    ],
)
def test_a_bad_wesl_toml_is_shown(tmp_path, manifest, line, complaint):
    error = refusal(write_files(tmp_path, {"wesl.toml": manifest, "main.wesl": ""}))
    assert (error.file, error.line) == (str(tmp_path / "wesl.toml"), line)
    assert complaint in str(error)


def test_folders_are_read_lazily_and_edits_are_seen(tmp_path):
    write_files(tmp_path, modules("const a = package::m::b;", m="const b = 1;", broken="fn ("))
    assert_links(tmp_path, "const a = b; const b = 1;")
    before = (tmp_path / "m.wesl").stat()
    write_files(tmp_path, {"m.wesl": "const b = 2;"})
    os.utime(tmp_path / "m.wesl", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_links(str(tmp_path), "const a = b; const b = 2;")


def test_a_chain_of_hundreds_of_modules_links_and_each_is_parsed_once():
    chain = {f"m{i}": f"fn f() -> u32 {{ return package::m{i + 1}::f(); }}" for i in range(1200)}
    sources = modules("fn main() { package::m0::f(); }", **chain, m1200="fn f() {}")
    first = link(sources, "main.wesl")
    assert first.count("fn f") == 1201
    assert "fn f1199() {}" in first
    parses = parse_text.cache_info().misses
    assert link(sources, "main.wesl", conditions={"other": True}) == first
    assert parse_text.cache_info().misses == parses


def test_threads_link_shared_modules_under_their_own_settings():
    sources = modules(
        "const a = package::m::b;", m="@if(x) const b = constants::N; @else const b = 0;"
    )

    def check(n):
        expected = f"const b = N; const N = {n};" if n % 2 else "const b = 0;"
        assert_links(
            sources, f"const a = b; {expected}", conditions={"x": n % 2}, constants={"N": n}
        )

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, range(200)))


@pytest.mark.parametrize(
    ("value", "declaration"),
    [
        (True, "const N = true;"),
        (np.False_, "const N = false;"),
        (-3, "const N = -3;"),
        (2.0, "const N = 2.0;"),
        (1e-50, "const N = 1e-50;"),
        (np.uint32(4), "const N = 4u;"),
        (np.uint8(4), "const N = 4u;"),
        (np.int32(-(2**31)), "const N = -2147483647i - 1i;"),
        (np.int64(5), "const N = 5li;"),
        (np.float16(0.5), "const N = 0.5h;"),
        (np.float32(0.25), "const N = 0.25f;"),
        ("vec2u(1, 2)", "const N = vec2u(1, 2);"),
        ("vec2<f32>", "alias N = vec2<f32>;"),
    ],
)
def test_constants_come_from_python_values(value, declaration):
    sources = modules("import constants::N; const a = N; const b = constants::N;")
    assert_links(sources, f"const a = N; const b = N; {declaration}", constants={"N": value})


@pytest.mark.parametrize(
    ("arguments", "error", "complaint"),
    [
        ({"constants": {"N": float("nan")}}, ValueError, "bitcast"),
        ({"constants": {"N": 2**64}}, ValueError, "64-bit"),
        ({"constants": {"N": [1]}}, TypeError, "not list"),
        ({"constants": {"N": "1 +"}}, WeslError, "<constants>:1"),
        ({"constants": ["N"]}, TypeError, "mapping"),
        ({"conditions": {"x": "false"}}, TypeError, "True or False"),
        ({"conditions": {"x": np.ones(2)}}, TypeError, "True or False"),
        ({"conditions": ["x"]}, TypeError, "True or False"),
        ({"sources": "fn main() {}"}, WeslError, "not a folder"),
        ({"sources": None}, TypeError, "mapping"),
        ({"sources": {"main.wesl": b""}}, TypeError, "must be str"),
        ({"root": "mian.wesl"}, WeslError, "did you mean `main.wesl`"),
    ],
)
def test_bad_arguments_are_named(arguments, error, complaint):
    defaults = {"sources": modules("const a = constants::N;"), "root": "main.wesl"}
    with pytest.raises(error, match=complaint) as caught:
        link(**defaults | arguments)
    assert isinstance(caught.value, ReduceError)


def test_an_outline_lists_what_remains_of_a_module_without_resolving():
    found = outline(
        """import nowhere::{T as Acc};
        @if(x) struct Gone { a: u32 }
        fn lift(a: u32, @if(x) b: u32, c: u32) -> array<Acc, 2> {}"""
    )
    assert {name: entry.kind for name, entry in found.items()} == {"Acc": "import", "lift": "fn"}
    assert (found["lift"].parameter_count, found["lift"].return_type_text) == (2, "array<Acc, 2>")


@pytest.mark.parametrize("root", ["a/b.wesl", "./a/b.wesl", "a/b", "package::a::b", "a/B-2.WESL"])
def test_the_root_is_named_as_a_file_or_as_a_module(root):
    sources = {"a/b.wesl": "const x = 1;", "a/B-2.WESL": "const x = 1;"}
    assert link(sources, root).strip() == "const x = 1;"


@pytest.mark.directx
def test_an_error_spells_its_file_as_the_system_does(tmp_path):
    files = {"main.wesl": "const a = package::deep::m::b;", "deep/m.wesl": "const b = ;"}
    assert refusal(write_files(tmp_path, files)).file == str(tmp_path / "deep" / "m.wesl")
