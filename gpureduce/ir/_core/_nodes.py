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
from gpureduce.ir._errors import SourceSpan
from gpureduce.ir._param import Param

BUILTINS = ("global_id", "local_id", "workgroup_id", "workgroup_size", "grid_size")


@frozen
class Register:
    """Holds one scalar. A register is written once, and can be read in the rest of its block.

    Args:
        number: A number that no other register of the kernel has. `to_text` shows 3 as `%3`.
        type: The scalar's type.
    """

    number: int
    type: Scalar

    def __str__(self) -> str:
        return f"%{self.number}"


@frozen
class Variable:
    """A parameter or a local. Locals are scalars and start at zero; parameters are constant.

    Args:
        name: A name that no other parameter or local of the kernel has.
        type: A `Scalar`, or for a parameter also a `TupleType`.
    """

    name: str
    type: Type


@frozen
class BufferParameter:
    """A parameter that is a flat array of scalars.

    Args:
        name: A name that no other parameter or local of the kernel has.
        element: The type of each element, which cannot be bool.
        read_only: Whether the kernel is barred from storing to the buffer.
    """

    name: str
    element: Scalar
    read_only: bool = False


@frozen
class Constant:
    """Writes a fixed value to a register.

    Args:
        result: The register to write.
        value: The value, which must suit the register's type.
    """

    result: Register
    # Compared as text, so that NaN equals itself and the two zeros differ.
    value: bool | int | float = field(eq=repr)


@frozen
class Apply:
    """Applies an operator or a maths function.

    Args:
        result: The register to write.
        operation: The operation's name, such as `"add"` or `"sqrt"`. The docstring of
            `gpureduce.ir` lists the names.
        operands: The registers that hold the arguments. Those of `"select"` are in WGSL's order:
            the value if false, the value if true, and the condition.
    """

    result: Register
    operation: str
    operands: tuple[Register, ...]


@frozen
class Convert:
    """Converts a scalar to another type. No other instruction converts its operands.

    Args:
        result: The register to write, whose type is the one to convert to.
        value: The register to convert.
    """

    result: Register
    value: Register


@frozen
class Load:
    """Reads a variable, or one scalar of a tuple parameter.

    Args:
        result: The register to write.
        variable: The name of a parameter or a local.
        path: The item numbers that lead to the scalar in a tuple. `(1, 0)` reads `variable[1][0]`.
    """

    result: Register
    variable: str
    path: Path = ()


@frozen
class Store:
    """Writes a local.

    Args:
        variable: The local's name.
        value: The register that holds the new value, and has the local's type.
    """

    variable: str
    value: Register


@frozen
class BufferLoad:
    """Reads one element of a buffer.

    Args:
        result: The register to write, which has the type of the buffer's elements.
        buffer: The name of a `BufferParameter`.
        index: The register that holds the index, as an i32 or a u32.
        position: The place in the Python source that an `OutOfRangeError` shows.
    """

    result: Register
    buffer: str
    index: Register
    position: SourceSpan | None = field(default=None, eq=False)


@frozen
class BufferStore:
    """Writes one element of a buffer.

    Args:
        buffer: The name of a `BufferParameter` that is not read-only.
        index: The register that holds the index, as an i32 or a u32.
        value: The register that holds the new value, and has the type of the buffer's elements.
        position: The place in the Python source that an `OutOfRangeError` shows.
    """

    buffer: str
    index: Register
    value: Register
    position: SourceSpan | None = field(default=None, eq=False)


@frozen
class BufferLength:
    """Reads how many elements a buffer has.

    Args:
        result: The register to write, which is a u32.
        buffer: The name of a `BufferParameter`.
    """

    result: Register
    buffer: str


@frozen
class ReadBuiltin:
    """Reads one axis of a thread built-in.

    Args:
        result: The register to write, which is a u32.
        builtin: `"global_id"`, `"local_id"`, `"workgroup_id"`, `"workgroup_size"` or `"grid_size"`.
            The kernel must list it in its `builtins`.
        axis: 0 for x, 1 for y, or 2 for z.
    """

    result: Register
    builtin: str
    axis: int


@frozen
class ReadParam:
    """Reads the number that a `gr.Param` holds when the kernel runs.

    Args:
        result: The register to write. It has the Param's type, or is an f64 if the Param adapts.
        param: The Param to read. `ArrayLoad` reads a Param that holds several numbers.
    """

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
    # Whether each number of under 32 bits is stored as its `type`.
    is_widened: bool = False

    @property
    def type(self) -> Scalar:
        """The type that a load gives. Numbers of 8 or 16 bits are widened to 32."""
        kinds = {"b": Scalar.BOOL, "u": Scalar.U32, "i": Scalar.I32}
        is_long = self.dtype.itemsize == 8
        return Scalar(self.dtype.name) if is_long else kinds.get(self.dtype.kind, Scalar.F32)


@frozen
class ArrayLoad:
    """Reads one number of a captured array, at an index that must be in range.

    Args:
        result: The register to write.
        array: A `gr.Param` that holds a vector or matrix, or the translator's record of where a
            captured `gr.Array` lies.
        index: The register that holds the index, as a u32. It counts the numbers of a Param, and
            the bytes of any other array.
    """

    result: Register
    array: Param | StoredNumbers
    index: Register


@frozen
class Invoke:
    """Calls another kernel.

    Buffers are not passed: the callee's buffers are the caller's of the same names.

    Args:
        results: The registers to write, one for each scalar in the callee's result.
        callee: The kernel to call. The caller's `builtins` must include the callee's.
        arguments: A register for each scalar in the callee's parameters.
    """

    results: tuple[Register, ...]
    callee: Kernel
    arguments: tuple[Register, ...]


@frozen
class If:
    """Runs one of two blocks. A block is a tuple of instructions.

    Args:
        condition: The register that chooses the block, which is a bool.
        then: The block that runs if the condition is true.
        otherwise: The block that runs if the condition is false.
    """

    condition: Register
    then: Block
    otherwise: Block = ()


@frozen
class Loop:
    """Repeats four stages: run `head`, leave unless `condition` is true, run `body`, run `step`.

    The body and the step see the head's registers. Neither the head nor the step may hold a
    `Break`, a `Continue` or a `Return`.

    Args:
        head: The block that starts each round, and usually computes the condition.
        condition: A bool register, or None for a loop that only `Break` or `Return` leaves.
        body: The block that runs while the condition is true.
        step: The block that runs after the body, or after a `Continue`.
    """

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
    """Ends the kernel, and gives its result.

    Args:
        values: A register for each scalar in the kernel's return type.
    """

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
    """A function in the IR. `from_python` makes one, and one can also be built from nodes.

    Two kernels are equal when they differ only in their `name` and their source positions.

    Args:
        name: The name that listings and errors show.
        return_type: The result's type. With None, the kernel runs once for each thread of a grid.
        parameters: The variables and buffers that the kernel takes, in order.
        locals: The variables that `Store` can write.
        body: The instructions, in order.
        builtins: The names of the thread built-ins that the kernel or its callees read.

    Examples:
        >>> from gpureduce import ir
        >>> f32 = ir.Scalar.F32
        >>> x, y = ir.Register(0, f32), ir.Register(1, f32)
        >>> body = ir.Load(x, "x"), ir.Apply(y, "multiply", (x, x)), ir.Return((y,))
        >>> square = ir.Kernel("square", f32, (ir.Variable("x", f32),), (), body)
        >>> print(ir.interpret(square, 3.0))
        9.0
    """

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
        """The parameters that are buffers."""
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
