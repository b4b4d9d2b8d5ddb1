"""The driver sees only linked text. Its errors must still point into the file that was written."""

import pytest

from gpureduce.testing import run_compute
from gpureduce.wesl import WeslError
from gpureduce.wesl._linker import link_program
from tests.wesl.support import modules, write_files
from tests.wesl.test_syntax import GRAMMAR

MAIN = """@buffer var<storage, read_write> out: f32;
const K = 0;
@compute @workgroup_size(1) fn main() { package::lib::faulty::f(); }"""

# K is renamed and the conditional lines vanish, so that linked positions differ from these.
PRELUDE = "// größe\n@if(no) const gone = 1;\nconst K = 1.5f;\nfn g(a: u32) {}\n"


# In each source, ‸ is where the error must point.
@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("fn f() {\n  @if(no) {\n\n  }\n  let é = K + ‸missing;\n}", "no definition in scope"),
        ("fn f() {\n\t/* 合計 */\tlet x = K; ‸nothing(x);\n}", "`nothing`"),
        ("fn f() {\n  let x = K;\n\n\n\n\n\n\n  ‸g(x);\n}", "Argument 0"),
        ("fn f() {\n  let a = 1u;\n  let c = ‸a +\n    K;\n}", "u32) and (of type f32"),
        ("fn f() {\n  let ‸x: u32 = K;\n}", "expected to be `u32`"),
        ("fn f() { _ = K.‸nope; }", "nope"),
        ("fn f() {}\nconst_assert ‸K > 2;", "const_assert"),
        ("fn f() { var a: G; }\nalias ‸G = array<array<u32>, 2>;", "'G' is invalid"),
        ("fn f() { let ‸filter = K; }", "reserved"),
        ("fn f() { _ = h(); }\n‸fn h() -> f32 {\n  _ = K;\n}", "return"),
        ("fn f() { _ = h(); }\nfn h() -> u32 {\n  let x = K;\n  return ‸x * x;\n}", "return"),
    ],
)
def test_compile_errors_point_into_the_imported_file(source, complaint, tmp_path):
    text = PRELUDE + source.replace("‸", "")
    write_files(tmp_path, {"lib/faulty.wesl": text.replace("\n", "\r\n")})
    with pytest.raises(WeslError) as caught:
        run_compute(MAIN, project_dir=tmp_path)
    error, before = caught.value, (PRELUDE + source).partition("‸")[0].split("\n")
    assert error.file == str(tmp_path / "lib/faulty.wesl")
    assert (error.line, error.column) == (len(before), len(before[-1]) + 1), str(error)
    assert text.split("\n")[error.line - 1] in str(error)
    assert complaint in str(error)
    assert "naga::" not in str(error)


def test_a_function_that_the_library_cannot_call_is_blamed_for_it():
    library = {"lib.wesl": "fn run() -> f32 {\n  return op::lift(1.0, 2u);\n}"}
    with pytest.raises(WeslError, match="`lift` does not fit") as caught:
        run_compute(
            MAIN.replace("package::lib::faulty::f()", "out = gpureduce::run()"),
            packages={
                "gpureduce": library,
                "op": {"lib.wesl": "\n\nfn lift(x: f32) -> f32 { return x; }"},
            },
        )
    assert (caught.value.file, caught.value.line) == ("op/lib.wesl", 3)


def test_a_message_with_no_place_is_passed_on():
    error = link_program(modules("fn f() {}"), "main.wesl").explain("Not enough memory left")
    assert (str(error), error.line) == ("Not enough memory left", None)


def test_the_sample_of_the_whole_grammar_compiles_when_imported():
    found = run_compute(
        MAIN.replace("package::lib::faulty::f()", "out = f32(lib::classify(K)) + lib::HEX"),
        packages={"lib": {"lib.wesl": GRAMMAR}},
    )
    assert found["out"] >= 1000
