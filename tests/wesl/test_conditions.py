import itertools

import pytest

from gpureduce.wesl import link
from tests.wesl.support import assert_links, modules


@pytest.mark.parametrize(
    "condition", ["a", "!a", "!!a", "a || b && c", "(a || b) && !c", "a && b || !(c || false)"]
)
def test_conditions_follow_boolean_logic(condition):
    python = condition.replace("||", "or").replace("&&", "and").replace("!", "not ")
    for values in itertools.product([False, True], repeat=3):
        flags = dict(zip("abc", values, strict=True))
        text = link(modules(f"@if({condition}) const x = 1;"), "main.wesl", conditions=flags)
        assert ("const x" in text) == eval(python, {"false": False}, flags)


@pytest.mark.parametrize(
    ("around", "entry"),
    [
        ("%s", "enable e#;"),
        ("%s", "const x = #;"),
        ("struct S { first: u32, %s }", "@size(8) m#: u32,"),
        ("fn f(%s last: u32) {}", "p#: u32,"),
        ("fn f() { %s }", "(*p).x = #;"),
        ("fn f() { %s }", "if x { g(#); } else { }"),
        ("fn f() { %s }", "{ g(#); }"),
        ("fn f() { switch x { %s default {} } }", "case #: { }"),
    ],
)
@pytest.mark.parametrize(("flags", "chosen"), [("ab", "0"), ("b", "1"), ("c", "2"), ("", "3")])
def test_a_chain_keeps_its_first_true_branch(around, entry, flags, chosen):
    guards = ["@if(a)", "@elif(b)", "@elif(c)", "@else"]
    chain = " ".join(f"{guard} {entry.replace('#', str(i))}" for i, guard in enumerate(guards))
    expected = around % entry.replace("#", chosen)
    assert_links(modules(around % chain), expected, conditions=dict.fromkeys(flags, True))


def test_conditions_choose_imports_in_every_package():
    library = {
        "lib.wesl": "@if(fast) import package::a::v; @else import package::b::v; const w = v;",
        "a.wesl": "const v = 1;",
    }
    assert_links(
        modules("const x = lib::w;"),
        "const x = w; const w = v; const v = 1;",
        packages={"lib": library},
        conditions={"fast": True},
    )


def test_a_condition_may_stand_among_other_attributes():
    assert_links(
        modules("@compute@if(true)fn f() {} @group(missing::G) @if(x) var v: u32;"),
        "@compute fn f() {}",
    )


def test_a_flag_is_not_a_declaration():
    sources = modules("import package::m::a; fn f() { @if(a) return; }", m="const a = true;")
    assert_links(sources, "fn f() { }")


def test_removed_text_does_not_pull_code_into_a_comment():
    assert_links(modules("fn f() { // note\n @if(x) a(); b();\n}"), "fn f() { b(); }")
