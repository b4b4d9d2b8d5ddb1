"""Several operators as one."""

from __future__ import annotations

import keyword
from typing import Never

import attrs

from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._typing import DType
from gpureduce.gpu._code import ShaderParts
from gpureduce.ir._back_ends._wgsl_names import ESCAPE
from gpureduce.ops._binop import BinOp, check_operator
from gpureduce.ops._definitions import OperatorDefinition, Placed
from gpureduce.ops._instance import instantiate
from gpureduce.ops._traits import Traits
from gpureduce.results import Fields

_MODULE = """import gpureduce::element::Value;
struct Acc {{ {accumulators} }}
struct Fused {{ {results} }}
fn identity() -> Acc {{ return Acc({identity}); }}
fn lift(x: Value, index: u32) -> Acc {{ return Acc({lift}); }}
fn combine(a: Acc, b: Acc) -> Acc {{ return Acc({combine}); }}
fn finish(a: Acc) -> Fused {{ return Fused({finish}); }}
"""
_FOR_HOST = """struct ForHost {{ {host_results} }}
fn finish_for_host(a: Acc) -> ForHost {{ return ForHost({finish_for_host}); }}
"""
_CAPPED = """fn capped(a: Acc, part: Acc, whole: Acc, limit: Acc) -> Acc {{ return Acc({capped}); }}
"""
_PER_PART = {
    "accumulators": "{field}: {part}::Acc",
    "results": "{field}: {part}::Finished",
    "host_results": "{field}: {part}::ForHost",
    "identity": "{part}::identity()",
    "lift": "{part}::lift(x, index)",
    "combine": "{part}::combine(a.{field}, b.{field})",
    "finish": "{part}::finish(a.{field})",
    "finish_for_host": "{part}::finish_for_host(a.{field})",
    "capped": "{part}::capped(a.{field}, part.{field}, whole.{field}, limit.{field})",
}


@attrs.frozen
class Fused:
    parts: tuple[tuple[str, OperatorDefinition], ...]

    @property
    def traits(self) -> Traits:
        return Traits.of_parts([definition.traits for _, definition in self.parts])

    def place(self, package: str, element: DType, element_code: ShaderParts) -> Placed:
        code, names, text = ShaderParts(), [], {_MODULE: None}
        for number, (field, definition) in enumerate(self.parts):
            names.append({"field": field + ESCAPE, "part": f"{package}_{number}"})
            part = instantiate(definition, names[-1]["part"], element, element_code)
            code |= part.code
            text |= {_FOR_HOST: None} if part.host_result else {}
            text |= {_CAPPED: None} if part.has_cap else {}
        lists = {
            key: ", ".join(item.format(**name) for name in names) for key, item in _PER_PART.items()
        }
        return Placed.of(package, "".join(text).format(**lists), code)


def fuse(*unnamed: Never, **named: BinOp) -> BinOp[Fields]:
    """Makes one operator of several, so that one read of the source serves them all.

    Args:
        **named: The operators, each under the name of its field in the result.

    Returns:
        An operator that gives a named tuple.

    Examples:
        >>> found = gr.reduce(np.float32([3, 9, 1]), ops.fuse(peak=ops.argmax, total=ops.sum))
        >>> print(found.peak, found.total)
        1 13.0
    """
    if unnamed or not named:
        error = ArgumentTypeError if unnamed else ArgumentError
        raise error("fuse needs operators by name, as in fuse(peak=ops.max, total=ops.sum)")
    for field, op in named.items():
        check_operator(op, f"fuse: {field}")
        if not field.isidentifier() or keyword.iskeyword(field) or field.startswith("_"):
            raise ArgumentError(f"fuse: {field!r} cannot name a field of a named tuple")
    return BinOp._of(
        Fused(tuple((field, op._definition) for field, op in named.items())),
        all(op.commutative for op in named.values()),
        f"fuse({', '.join(named)})",
    )
