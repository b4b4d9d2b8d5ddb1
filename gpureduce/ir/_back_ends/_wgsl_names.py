"""Python names that reach WGSL: fields of named tuples, and the name of a lone function."""

import re

from gpureduce.ir._back_ends._wgsl_operations import helpers

# A suffix for names that WGSL reserves. It is removed again from the fields of a result.
ESCAPE = "_w_"

_RESERVED_TEXT = """
alias break case const const_assert continue continuing default diagnostic discard else enable
false fn for if let loop override requires return struct switch true var while
NULL Self abstract active alignas alignof as asm asm_fragment async attribute auto await become
binding_array cast catch class co_await co_return co_yield coherent column_major common compile
compile_fragment concept const_cast consteval constexpr constinit crate debugger decltype delete
demote demote_to_helper do dynamic_cast enum explicit export extends extern external fallthrough
filter final finally friend from fxgroup get goto groupshared highp impl implements import inline
instanceof interface layout lowp macro macro_rules match mediump meta mod module move mut mutable
namespace new nil noexcept noinline nointerpolation non_coherent noncoherent noperspective null
nullptr of operator package packoffset partition pass patch pixelfragment precise precision
premerge priv protected pub public readonly ref regardless register reinterpret_cast require
resource restrict self set shared sizeof smooth snorm static static_assert static_cast std
subroutine super target template this thread_local throw trait try type typedef typeid typename
typeof union unless unorm unsafe unsized use using varying virtual volatile wgsl where with
writeonly yield
"""
_RESERVED = frozenset(_RESERVED_TEXT.split())

# What generated code declares or calls, and a function's name must therefore not hide.
_TAKEN = re.compile(
    r"(r|p|arg|local|buffer|callee|loader|captured_|Tuple)\d\w*|_|__.*|[iuf](32|64)|bool|vec[23]u?|gpureduce|all|any|array|arrayLength|bitcast"
    r"|Uniforms|uniforms|\w+_id|workgroup_size|grid_size|select|abs|min|max|floor|ceil|trunc|round"
    r"|sqrt|exp2?|log2|sin|cos|a?tan|countLeadingZeros|ldexp|clamp"
    r"|storage|uniform|private|read|read_write|param_word|captured_arrays|extractBits|unpack2x16float"
)


def field_name(name: str) -> str:
    """Removing one ESCAPE from the end gives the Python name back."""
    return name + ESCAPE if name in _RESERVED or name.endswith(ESCAPE) else name


def function_name(name: str) -> str:
    if not name.isidentifier():
        return "apply"
    taken = name in _RESERVED or name in helpers() or _TAKEN.fullmatch(name)
    return name.lstrip("_") + ESCAPE if taken else name
