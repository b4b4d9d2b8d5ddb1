"""WESL, which is WGSL with imports and conditions: a linker, and the layout of its types.

`link` may be called from any thread. Parses are cached by text, and a folder's files are read anew
for each link. Files are UTF-8, with or without a byte-order mark, and with any line ends.

## Paths

The root module is given as `"a/b.wesl"`, `"./a/b.wgsl"` or `"package::a::b"`.

- `import package::a::b::f;` names the item `f` of `a/b.wesl`, or else of `a/b.wgsl`.
- `import package::a::b;` names that module, for use as `b::f`.
- `import package::{a::f as g, b::{h, k}};` names several at once, and renames one.
- `super::b::f` starts from the parent module. In `a/x.wesl`, `super::b` is `a/b.wesl`.
- `maths::trig::sinc` is an item of the package `maths`. `maths::PI` is an item of its top module,
  `package.wesl` or `lib.wesl`.

Any path can also be written inline, with no import. Modules may import each other, and an unused
import need not resolve. There are no wildcards, and a module cannot pass on a name that it imports.

## wesl.toml

If a folder has a `wesl.toml`, the linker reads two things from it:

    [package]
    root = "shaders"                 # the folder of `package::`

    [dependencies]
    maths = { path = "../maths" }    # its own wesl.toml is read in turn

Without `root`, the root is `shaders/` if that exists, or else the folder itself. Dependencies
without a `path` belong to npm or Cargo, so pass their folders in `packages`.

## Conditions and constants

`@if(...)`, `@elif(...)` and `@else` go before a directive, an import, a declaration, a parameter, a
struct member, a statement or a switch clause. A condition is made of flags, `true`, `false`, `!`,
`&&`, `||` and parentheses. What is removed must parse, but its names need not exist.

As constants, Python's numbers become abstract numbers, and NumPy's keep their type: `np.uint32(4)`
is `4u`. Those of 64 bits need the device's features. A string is an expression or a built-in type.
NaN and infinity are refused, since a WGSL constant cannot hold them.

## What comes out

- Every declaration of the root, and those of other modules that they reach. Literals are copied as
  written.
- Root names stay. Other declarations keep their name, or their `as` name, and get `0`, `1`, … if
  it clashes with another declaration, a local or a built-in that is in use.
- A root declaration that would hide a built-in from another module, such as `fn min`, is numbered
  too. For an entry point or an override, whose name the host needs, that is an error.
- The `const_assert`s of each used module, once. Their `enable`, `requires` and `diagnostic`
  directives move to the top.

`link` finds syntax errors and paths that lead nowhere, and raises `WeslError`, which is a
`ReduceError` and a `ValueError`. Types and bare undeclared names are left to the driver. Reducers
and `run_compute` trace the driver's errors back to your file.

## Reflected types

Besides `size`, `alignment` and `dtype`:

- A `Scalar` has a `name`, such as `"f16"`. A `bool` counts as four bytes.
- An `Atomic` has an `element`, and a `Vector` also a `length`.
- A `Matrix` has `element`, `columns`, `rows` and `stride`.
- An `Array` has `element`, `stride` and `length`. A run-time length is `None`, and `size` then
  counts one element.
- A `Struct` has `name`, `path` and `members`, each with `name`, `type` and `offset`.

Lengths, `@align` and `@size` may be constant expressions, with the common numeric built-ins such as
`min`, `ceil` and `select`. An `override` has no value yet, and is refused.

## Limits

A module has at most 4 MiB of text. Braces, brackets and templates together nest 128 deep, and at
most 4,096 `<` may wait for a `>` in one expression or list. A reflected type has at most 30 levels
and under 2 GiB, behind a chain of at most 128 aliases, constants and subexpressions.
"""

from gpureduce.wesl._diagnostics import WeslError
from gpureduce.wesl._linker import link, reflect
from gpureduce.wesl._types import Array, Atomic, Matrix, Member, Scalar, Struct, Type, Vector

__all__ = [
    "Array",
    "Atomic",
    "Matrix",
    "Member",
    "Scalar",
    "Struct",
    "Type",
    "Vector",
    "WeslError",
    "link",
    "reflect",
]
