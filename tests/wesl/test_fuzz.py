"""Damaged shaders, from fixed seeds. GPUREDUCE_LONG_TESTS=1 tries many more."""

import os
import random
import re
from pathlib import Path

import pytest

from gpureduce.wesl import WeslError, link
from gpureduce.wesl._linker import link_program
from tests.wesl.support import modules

ROUNDS = 40_000 if os.environ.get("GPUREDUCE_LONG_TESTS") == "1" else 300

WGSL = modules(Path(__file__).with_name("grammar.wesl").read_text(encoding="utf-8"))
WESL = modules(
    """import package::{shapes::{Circle as C, area}, util};
    @if(a) import lib::fast::scale; @else import lib::scale;
    const N = (util::N * 2u + constants::K) % 7 + max(vec2u(1, 2).y, u32(1.5f));
    struct T { @if(a && !b) c: array<C, N>, @elif(b) @align(1 << 5) d: mat2x2f, @size(8) e: i32 }
    fn main(@if(a) x: f32, y: T) { let area = area(C()); @if(b) { return; } _ = scale(area); }""",
    shapes="""enable f16; const_assert super::util::N > 0;
    struct Circle { r: f32, v: array<vec3<f16>, package::util::M[1]> }
    fn area(c: Circle) -> f32 { return c.r * c.r; }""",
    util="const N: u32 = 3; const M = array(1, -2 / -1); fn main() {}",
)
LIBRARY = {"lib.wesl": "fn scale(x: f32) -> f32 { return x; }", "fast.wesl": "fn scale() {}"}
JUNK = [
    *"/* */ // @ :: < > >> >= ( ) { } [ ] , ; . - ! ~ _ ".split(),  # noqa: SIM905
    *["@if(a)", "@else", "@elif(b)", "super", "package"],
    *["0x", "1e999", "0x1p99999", "9" * 5000, "4294967296u", "0", "true", "T", "N", "array"],
    *["\0", "\r", "\ud800", "\u2028", "\ufeff", "é", "🙂", "\u0301", "vec2(1)", "import a;"],
]


def damaged(sources, rng):
    name = rng.choice(list(sources))
    tokens = re.findall(r"\w+|\s+|::|.", sources[name])
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(tokens))
        # A word for a word mostly still parses, and so gets as far as resolving and reflection.
        alike = [token for token in tokens + JUNK if token.isalnum() == tokens[at].isalnum()]
        tokens[at] = rng.choice(["", tokens[at] + rng.choice(JUNK), *rng.choices(alike, k=3)])
    if rng.random() < 0.05:
        del tokens[rng.randrange(len(tokens)) :]
    return sources | {name: "".join(tokens)}


@pytest.mark.parametrize("sample", [WGSL, WESL], ids=["wgsl", "wesl"])
def test_damaged_text_links_or_is_refused_with_a_place(sample):
    outcomes = set()
    for seed in range(ROUNDS if sample is WESL else ROUNDS // 3):
        rng = random.Random(seed)
        sources = damaged(sample, rng)
        flags = {flag: rng.random() < 0.5 for flag in "ab"}
        options = {"conditions": flags, "constants": {"K": 1}, "packages": {"lib": LIBRARY}}
        try:
            program = link_program(sources, "main.wesl", **options)
            for linked in program.declarations:
                if linked.symbol.item.kind in ("struct", "alias"):
                    found = program.reflection().declared_type(linked.symbol)
                    assert found.dtype.itemsize == found.size, seed
        except WeslError as error:
            lines = re.split(r"\r\n?|\n", sources[error.file])
            assert 1 <= error.column <= len(lines[error.line - 1]) + 1, seed
            str(error).encode()
            outcomes.add("refused")
        else:
            # What comes out is plain WGSL, which linking leaves alone.
            assert link(modules(program.text), "main.wesl") == program.text, seed
            outcomes.add("linked")
    assert outcomes == {"linked", "refused"}
