"""The IR's instructions and kernels.

A *register* holds one scalar and is written once. It can be read in the rest of its block and
in blocks nested there. A *variable* is a named parameter or local, reached by Load and Store.
Kernel names and source positions take no part in equality.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from attrs import field, frozen

from gpureduce.ir._core._types import Path, Scalar, Type
from gpureduce.ir._errors import Position
from gpureduce.ir._param import Param

BUILTINS = ("global_id", "local_id", "workgroup_id", "workgroup_size", "grid_size")


@frozen
class Register:
    number: int
    type: Scalar

    def __str__(self) -> str:
        return f"%{self.number}"


@frozen
class Variable:
    """A parameter or a local. Locals are scalars and start at zero; parameters are constant."""

    name: str
    type: Type


@frozen
class BufferParameter:
    name: str
    element: Scalar
    read_only: bool = False


@frozen
class Constant:
    result: Register
    # Compared as text, so that NaN equals itself and the two zeros differ.
    value: bool | int | float = field(eq=repr)


@frozen
class Apply:
    """An operator or maths function, named by its key in `OPERATIONS`."""

    result: Register
    operation: str
    operands: tuple[Register, ...]


@frozen
class Convert:
    result: Register
    value: Register


@frozen
class Load:
    """Reads a variable, or the scalar at `path` in a tuple parameter."""

    result: Register
    variable: str
    path: Path = ()


@frozen
class Store:
    variable: str
    value: Register


@frozen
class BufferLoad:
    result: Register
    buffer: str
    index: Register
    position: Position | None = field(default=None, eq=False)


@frozen
class BufferStore:
    buffer: str
    index: Register
    value: Register
    position: Position | None = field(default=None, eq=False)


@frozen
class BufferLength:
    result: Register
    buffer: str


@frozen
class ReadBuiltin:
    """Reads one axis of one of `BUILTINS`."""

    result: Register
    builtin: str
    axis: int


@frozen
class ReadParam:
    result: Register
    param: Param


@frozen
class StoredNumbers:
    """Where the numbers of a captured array lie. It holds no GPU object, so caches may keep it.

    A buffer may be too large for one binding, so each `stretch` bytes of it have their own.
    """

    dtype: np.dtype[Any]
    # The bindings that the array lies in, and the byte at which the first binding starts.
    bindings: tuple[int, ...]
    start: int
    stretch: int
    # Only for the interpreter: gives the number at a byte.
    read: Callable[[int, np.dtype[Any]], Any] | None = field(default=None, eq=False)

    @property
    def type(self) -> Scalar:
        """The type that a load gives. Numbers of 8 or 16 bits are widened to 32."""
        kinds = {"b": Scalar.BOOL, "u": Scalar.U32, "i": Scalar.I32}
        is_long = self.dtype.itemsize == 8
        return Scalar(self.dtype.name) if is_long else kinds.get(self.dtype.kind, Scalar.F32)


@frozen
class ArrayLoad:
    """Reads a captured array at an index that is in range: of a Param's number, else of a byte."""

    result: Register
    array: Param | StoredNumbers
    index: Register


@frozen
class Invoke:
    """Calls a kernel with one register for each scalar in its parameters and its result.

    Buffers are not passed: the callee's buffers are the caller's of the same names.
    """

    results: tuple[Register, ...]
    callee: Kernel
    arguments: tuple[Register, ...]


@frozen
class If:
    condition: Register
    then: Block
    otherwise: Block = ()


@frozen
class Loop:
    """Repeats: head, leave unless `condition`, body, step. Body and step see head's registers."""

    head: Block
    condition: Register | None
    body: Block
    step: Block = ()


@frozen
class Break:
    """Leaves the innermost loop."""


@frozen
class Continue:
    """Goes to the step of the innermost loop."""


@frozen
class Return:
    """Returns one register for each scalar in the kernel's return type."""

    values: tuple[Register, ...] = ()


Instruction = (
    Constant
    | Apply
    | Convert
    | Load
    | Store
    | BufferLoad
    | BufferStore
    | BufferLength
    | ReadBuiltin
    | ReadParam
    | ArrayLoad
    | Invoke
    | If
    | Loop
    | Break
    | Continue
    | Return
)
Block = tuple[Instruction, ...]


@frozen(cache_hash=True)
class Kernel:
    """A function. With no return type, it runs once for each thread of a grid."""

    name: str = field(eq=False)
    return_type: Type | None
    parameters: tuple[Variable | BufferParameter, ...]
    locals: tuple[Variable, ...]
    body: Block
    builtins: tuple[str, ...] = ()

    @property
    def variables(self) -> tuple[Variable, ...]:
        """The parameters that are not buffers."""
        return tuple(each for each in self.parameters if isinstance(each, Variable))

    @property
    def buffers(self) -> tuple[BufferParameter, ...]:
        return tuple(each for each in self.parameters if isinstance(each, BufferParameter))


def walk(block: Block) -> Iterator[Instruction]:
    """Every instruction of a block and of the blocks nested in it, in order."""
    for instruction in block:
        yield instruction
        if isinstance(instruction, If):
            yield from walk(instruction.then + instruction.otherwise)
        elif isinstance(instruction, Loop):
            yield from walk(instruction.head + instruction.body + instruction.step)


def with_callees(kernel: Kernel) -> list[Kernel]:
    """A kernel and all that it calls, once each, callees first."""
    found: dict[Kernel, None] = {}

    def visit(caller: Kernel) -> None:
        for instruction in walk(caller.body):
            if isinstance(instruction, Invoke) and instruction.callee not in found:
                visit(instruction.callee)
        found[caller] = None

    visit(kernel)
    return list(found)
