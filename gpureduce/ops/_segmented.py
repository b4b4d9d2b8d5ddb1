"""An operator that starts again wherever a key changes, which makes one scan of many segments."""

from __future__ import annotations

import attrs

from gpureduce._typing import DType
from gpureduce.gpu._code import ShaderParts
from gpureduce.gpu._words import SOFT_NUMBERS, scalars_of
from gpureduce.ops._binop import BinOp
from gpureduce.ops._definitions import OperatorDefinition, Placed
from gpureduce.ops._instance import instantiate
from gpureduce.ops._traits import Traits
from gpureduce.wesl import Type

# The key of the identity is all ones, which belongs to any segment. `lift` gives that key too, and
# kernels/scan/quad.wesl then sets the element's own key.
_MODULE = """import gpureduce::element::Value;
struct Acc {{ key: u32, own: {part}::Acc }}
fn identity() -> Acc {{ return Acc(~0u, {part}::identity()); }}
fn lift(x: Value, index: u32) -> Acc {{ return Acc(~0u, {part}::lift(x, index)); }}
fn chosen(a: {part}::Acc, b: {part}::Acc, takes_b: bool) -> {part}::Acc {{
    var own = a;
    {choice}
    return own;
}}
fn combine(a: Acc, b: Acc) -> Acc {{
    let earlier = chosen(a.own, {part}::identity(), (a.key != b.key) & (b.key != ~0u));
    return Acc(select(b.key, a.key, b.key == ~0u), {part}::combine(earlier, b.own));
}}
fn finish(a: Acc) -> {part}::Finished {{ return {part}::finish(a.own); }}
"""
_FOR_HOST = """fn finish_for_host(a: Acc) -> {part}::ForHost {{
    return {part}::finish_for_host(a.own);
}}
"""
_CAPPED = """fn capped(a: Acc, part: Acc, whole: Acc, limit: Acc) -> Acc {{
    let own = {part}::capped(a.own, part.own, whole.own, limit.own);
    return Acc(a.key, chosen(a.own, own, (a.key == limit.key) & (part.key == whole.key)));
}}
"""
_MOST_SELECTED = 16


def _choice(accumulator: Type) -> str:
    """The body of `chosen`, with `select` instead of a branch unless the accumulator is large.

    A scan inlines `combine` dozens of times, and SwiftShader takes minutes over the branches.
    """
    scalars = scalars_of(accumulator)
    paths = [path + ".words" * (scalar.name in SOFT_NUMBERS) for path, scalar, _ in scalars]
    if len(paths) > _MOST_SELECTED:
        return "if takes_b { own = b; }"
    return " ".join(f"own{path} = select(a{path}, b{path}, takes_b);" for path in paths)


@attrs.frozen
class Segmented:
    inner: OperatorDefinition

    @property
    def traits(self) -> Traits:
        return attrs.evolve(self.inner.traits, atomic=None, batch_folder=None)

    def place(self, package: str, element: DType, element_code: ShaderParts) -> Placed:
        part = instantiate(self.inner, f"{package}_own", element, element_code)
        text = _MODULE + _FOR_HOST * bool(part.host_result) + _CAPPED * part.has_cap
        text = text.format(part=f"{package}_own", choice=_choice(part.accumulator))
        return Placed.of(package, text, part.code)


def segmented(op: BinOp) -> BinOp:
    return BinOp._of(Segmented(op._definition), False, op._name)
