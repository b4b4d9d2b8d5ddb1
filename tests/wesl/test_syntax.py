import pickle
from pathlib import Path

import pytest

from gpureduce.wesl import _tokens, link
from gpureduce.wesl._limits import MAX_MODULE_LENGTH, MAX_NESTING
from tests.wesl.support import assert_links, modules, refusal, write_files

GRAMMAR = Path(__file__).with_name("grammar.wesl").read_text(encoding="utf-8")


def test_plain_wgsl_passes_through():
    expected = GRAMMAR.replace(";;\n\n/* outer /* nested */", ";\n/*")
    assert_links(modules(GRAMMAR), expected)


@pytest.mark.parametrize(
    "literal",
    ["0x1.fffffep+127f", "0x1p-149", "1e-45f", "0.10", "1lf", "0xFFFFFFFFFFlu", "7li", "1h"],
)
def test_literals_are_untouched(literal):
    sources = modules("const a = package::m::b;", m=f"const b = {literal};")
    assert f"const b = {literal};" in link(sources, "main.wesl")


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "// größe 合計 🙂\n" + text + "// no final line end",
    ],
)
def test_files_link_alike_however_they_were_saved(resave, tmp_path):
    sources = modules(f"import package::m::b;\n{GRAMMAR}\nconst a = b;\n", m="// c\nconst b = 1;\n")
    saved = {name: resave(text) for name, text in sources.items()}
    assert link(saved, "main.wesl") == link(sources, "main.wesl")
    assert link(write_files(tmp_path, saved), "main.wesl") == link(sources, "main.wesl")


def test_utf_16_is_refused_with_the_remedy(tmp_path):
    write_files(tmp_path, {"main.wesl": "const a = 1;".encode("utf-16")})
    assert "save it as UTF-8" in str(refusal(tmp_path))


# In each source, ‸ is where the error must point.
@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("fn f() {\n  let a = 1‸\n  let b = 2;\n}", "expected `;`"),
        ("fn f() {\n  let a = (1 + ‸);\n}", "expected an expression"),
        ("fn f() ‸{\n  if a { return; }\n", "never closed"),
        ("fn f() { a ‸+ 1; }", "an assignment or a call"),
        ("fn f(a: u32 ‸b: u32) {}", "expected `,` or `)`"),
        ("fn f() { switch a { ‸1 {} } }", "`case` or `default`"),
        ("struct S { a: u32‸; }", "expected `,` or `}`"),
        ("‸let a = 1;", "expected a declaration"),
        ("const ‸loop = 1;", "the keyword `loop`"),
        ("const a = ‸012;", "not a valid number"),
        ("const a = ‸1.5u;", "not a valid number"),
        ("const a = 1 ‸− 2;", "unexpected character '\\u2212'"),
        ("const é = 1; const a‸× = 1;", "unexpected character"),
        ("‸#include <a>", "preprocessor"),
        ("\n‸/* a /* b */", "never closed"),
        ("const a = 1; ‸@else const b = 1;", "must follow"),
        ("@if(a) const a = 1; @else const b = 1; ‸@else const c = 1;", "must follow"),
        ("@if(‸a == 1) const a = 1;", "a condition is made of"),
        ("@if(‸constants::a) const a = 1;", "a condition is made of"),
        ("‸@if() const a = 1;", "one condition"),
        ("@if(a) ‸@if(b) const a = 1;", "join them"),
        ("fn f() ‸@if(a) {}", "cannot stand here"),
        ("import package::m::‸*;", "expected a name"),
        ("const a = 1;\nconst ‸a = 2;", "declared twice"),
        ("import package::m::‸valeu;\nconst a = valeu;", "did you mean `value`"),
        ("import package::‸m;\nconst a = m;", "is a module"),
        ("const a = ‸package::gone::b;", "no gone.wesl or gone.wgsl"),
        ("const a = ‸m::value;", "write `package::m`"),
        ("const a = ‸super::super::m::value;", "above the top"),
        ("const a = ‸package::m::optional;", "under these conditions"),
        ("const a = ‸package::m::borrowed;", "only imports"),
        ("const a = ‸constants::N;", "has no value"),
        ("import package::m::value; const ‸value = 1; const b = value;", "declared and imported"),
        ("import a::v; import b::‸v; const c = v;", "imported twice"),
    ],
)
def test_errors_show_the_place_and_the_cause(source, complaint):
    library = "import other::borrowed; const value = 1; @if(x) const optional = 2;"
    before = source.partition("‸")[0].split("\n")
    text = source.replace("‸", "")
    error = refusal(modules("\ufeff" + text.replace("\n", "\r\n"), m=library))
    assert (error.file, error.line, error.column) == ("main.wesl", len(before), len(before[-1]) + 1)
    assert complaint in str(error)
    assert text.split("\n")[error.line - 1] in str(error)


def test_an_error_names_the_real_file_and_survives_pickling(tmp_path):
    write_files(tmp_path, modules("const a = package::d::m::b;", d__m="\n\nconst b = ;"))
    error = pickle.loads(pickle.dumps(refusal(tmp_path)))
    assert (error.file, error.line, error.column) == (str(tmp_path / "d/m.wesl"), 3, 11)


NESTINGS = {
    "parentheses": lambda n: f"const a = {'(' * n}1{')' * n};",
    "calls": lambda n: f"const a = {'f(' * n}1{')' * n};",
    "indices": lambda n: f"const a = {'b[' * n}1{']' * n};",
    "templates": lambda n: f"alias a = {'array<' * n}u32{'>' * n};",
    "blocks": lambda n: f"fn f() {'{' * n}{'}' * n}",
    "ifs": lambda n: f"fn f() {{{'if a {' * (n - 1)}{'}' * n}",
    "switches": lambda n: f"fn f() {{{'switch a { default {' * (n - 1)}{'}}' * (n - 1)}}}",
    "conditions": lambda n: f"@if({'!(true && ' * (n - 1)}a{')' * n} const a = 1;",
    "imports": lambda n: f"import {'a::{' * n}b{'}' * n}; const a = 1;",
}


@pytest.mark.parametrize("nested", NESTINGS.values(), ids=NESTINGS)
def test_nesting_links_up_to_the_limit_and_is_refused_past_it(nested):
    assert link(modules(nested(MAX_NESTING)), "main.wesl")
    for depth in (MAX_NESTING + 1, 40_000):
        error = refusal(modules(nested(depth)))
        assert f"limit of {MAX_NESTING} levels" in str(error)
        assert len(str(error)) < 500


@pytest.mark.parametrize("opener", ["f(", "a<", "a<1,", "a /**/ <\n", "a<f(b, c) + ", "a<b<c> + "])
def test_runaway_nesting_is_refused_before_the_rest_is_read(opener):
    # Reading on would find the `#`, and complain of that.
    error = refusal(modules(f"const a = {opener * 40_000} #"))
    assert f"limit of {MAX_NESTING} levels" in str(error)


def test_many_comparisons_in_a_long_module_are_not_nesting(monkeypatch):
    monkeypatch.setattr(_tokens, "MAX_OPEN_ANGLES", 8)
    glues = ", ", " && ", " || ", ") | f("
    body = "".join(f"_ = f({glue.join(['a < b'] * (8 if ',' in glue else 9))});" for glue in glues)
    body += "if a < b {}" * 9 + "c = a < b;" * 9 + f"_ = {'a<b>() + 1 << ' * 9} 1;"
    assert link(modules(f"fn g() {{ {body} }} // {'<' * 70_001}"), "main.wesl")


@pytest.mark.parametrize(
    "source",
    [
        f"const a = 1{' + 1' * 3000};",
        f"const a = {'!' * 3000}true;",
        f"const a = b{'.c' * 3000};",
        f"fn f() {{ if a {{}}{' else if a {}' * 3000} }}",
    ],
    ids=["sum", "negation", "members", "else-if"],
)
def test_long_chains_are_not_nesting(source):
    assert link(modules(source), "main.wesl").strip() == source


def test_an_oversized_module_is_refused(tmp_path):
    sources = modules(";" * (MAX_MODULE_LENGTH + 1))
    assert "limit of 4 MiB" in str(refusal(sources))
    assert "limit of 4 MiB" in str(refusal(write_files(tmp_path, sources)))
