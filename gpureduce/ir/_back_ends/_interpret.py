"""Runs the IR on the CPU, one thread after another."""

import itertools
from collections import namedtuple
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce.ir._core import _nodes as ir
from gpureduce.ir._core._operations import OPERATIONS, convert
from gpureduce.ir._core._types import Scalar, Type, leaves
from gpureduce.ir._core._verify import verify
from gpureduce.ir._errors import OutOfRangeError
from gpureduce.ir._grid import Size, Triple, as_triple, workgroup_size_for
from gpureduce.ir._param import Param, checked_scalar

_Jump = ir.Break | ir.Continue | ir.Return


def interpret(
    kernel: ir.Kernel, *args: Any, threads: Size = 1, workgroup_size: Size | None = None
) -> Any:
    """Runs a kernel on the CPU, with the device's arithmetic, and checks every index.

    Args:
        kernel: The kernel to run, as `from_python` gives it.
        *args: A value for each of the kernel's parameters: a number, a tuple, or for a buffer a
            NumPy array of the buffer's type. Arrays are indexed flat, and changed in place.
        threads: How many threads run a kernel that has no result: a count, `(x, y)` or
            `(x, y, z)`. They run one after another, x fastest. A kernel with a result runs once.
        workgroup_size: The size of a workgroup as the thread built-ins see it, given as `threads`
            is. The default is 256 threads, spread over the axes that `threads` uses.

    Returns:
        The kernel's result as a NumPy scalar or a tuple of them, or None if it has no result.

    Raises:
        OutOfRangeError: An index is outside its buffer.
        VerificationError: The kernel breaks a rule of the IR.

    Examples:
        >>> from gpureduce import ir
        >>> print(ir.interpret(ir.from_python(lambda x: x // 2, np.int32), -7))
        -4

        A kernel with no result writes to its buffers:

        >>> from numpy.typing import NDArray
        >>> def squares(out: NDArray[np.int32]):
        ...     out[ir.global_id.x] = ir.global_id.x**2
        >>> out = np.zeros(4, np.int32)
        >>> ir.interpret(ir.from_python(squares), out, threads=4)
        >>> print(out)
        [0 1 4 9]
    """
    verify(kernel)
    if len(args) != len(kernel.parameters):
        names = ", ".join(each.name for each in kernel.parameters)
        raise ArgumentTypeError(f"{kernel.name} takes ({names}), but got {len(args)} arguments")
    scalars: list[Any] = []
    buffers = {}
    for parameter, value in zip(kernel.parameters, args, strict=True):
        if isinstance(parameter, ir.BufferParameter):
            buffers[parameter.name] = _flat_view(value, parameter)
        else:
            scalars += flatten_argument(value, parameter.type, f"Argument {parameter.name}")
    grid = as_triple(threads, "threads", 0)
    if kernel.return_type is not None and grid != (1, 1, 1):
        raise ArgumentError(f"{kernel.name} returns a value, so it runs on one thread only")
    with np.errstate(all="ignore"):
        for builtins in _threads(grid, workgroup_size_for(grid, workgroup_size)):
            results = _Call(kernel, scalars, buffers, builtins).run()
    return _assemble(kernel.return_type, iter(results)) if kernel.return_type else None


def _threads(grid: Triple, size: Triple) -> Iterator[dict[str, Sequence[int]]]:
    for z, y, x in itertools.product(*map(range, reversed(grid))):
        group, local = zip(*map(divmod, (x, y, z), size), strict=True)
        yield dict(zip(ir.BUILTINS, ((x, y, z), local, group, size, grid), strict=True))


def _flat_view(array: Any, parameter: ir.BufferParameter) -> np.ndarray[Any, Any]:
    subject, dtype = f"Argument {parameter.name}", parameter.element.dtype
    if not isinstance(array, np.ndarray) or array.dtype != dtype:
        raise ArgumentTypeError(f"{subject} must be a NumPy array of {dtype}")
    if parameter.read_only:
        return array.reshape(-1)
    if not array.flags.writeable or not (array.ndim == 1 or array.flags.c_contiguous):
        raise ArgumentError(f"{subject} is written to, so it must be writable and contiguous")
    return array.reshape(-1)


def flatten_argument(value: Any, type: Type, subject: str) -> list[Any]:
    if isinstance(type, Scalar):
        return [checked_scalar(value, type, subject)]
    if not isinstance(value, tuple | list) or len(value) != len(type.items):
        raise ArgumentTypeError(f"{subject} must be a tuple {type}, not {value!r}")
    pairs = zip(value, type.items, strict=True)
    return [
        scalar for item, item_type in pairs for scalar in flatten_argument(item, item_type, subject)
    ]


def _assemble(type: Type, scalars: Iterator[Any]) -> Any:
    if isinstance(type, Scalar):
        return next(scalars)
    items = tuple(_assemble(item, scalars) for item in type.items)
    return namedtuple("Result", type.fields, rename=True)(*items) if type.fields else items


def _numbers_of(param: Param, type: Scalar) -> np.ndarray[Any, Any]:
    return np.ravel(param._doubles() if type is Scalar.F64 else param.value)


class _Call:
    """One call of a kernel on one thread."""

    def __init__(
        self,
        kernel: ir.Kernel,
        arguments: Sequence[Any],
        buffers: dict[str, np.ndarray[Any, Any]],
        builtins: dict[str, Sequence[int]],
    ) -> None:
        self.kernel, self.buffers, self.builtins = kernel, buffers, builtins
        self.registers: dict[int, Any] = {}
        places = [(each.name, path) for each in kernel.variables for path, _ in leaves(each.type)]
        self.variables = dict(zip(places, arguments, strict=True))
        for local in kernel.locals:
            for path, scalar in leaves(local.type):
                self.variables[local.name, path] = scalar.dtype.type(0)

    def run(self) -> list[Any]:
        jump = self.block(self.kernel.body)
        return self.read(jump.values) if isinstance(jump, ir.Return) else []

    def read(self, registers: Sequence[ir.Register]) -> list[Any]:
        return [self.registers[each.number] for each in registers]

    def block(self, block: ir.Block) -> _Jump | None:
        for instruction in block:
            if jump := self.execute(instruction):
                return jump
        return None

    def execute(self, instruction: ir.Instruction) -> _Jump | None:
        registers = self.registers
        match instruction:
            case ir.Break() | ir.Continue() | ir.Return():
                return instruction
            case ir.If(condition, then, otherwise):
                return self.block(then if registers[condition.number] else otherwise)
            case ir.Loop():
                return self.loop(instruction)
            case ir.Store(name, value):
                self.variables[name, ()] = registers[value.number]
            case ir.BufferStore(name, _, value):
                self.buffers[name][self.index(instruction)] = registers[value.number]
            case ir.Invoke(results, callee, arguments):
                values = _Call(callee, self.read(arguments), self.buffers, self.builtins).run()
                registers.update(zip((each.number for each in results), values, strict=True))
            case _:
                registers[instruction.result.number] = self.evaluate(instruction)
        return None

    def loop(self, loop: ir.Loop) -> ir.Return | None:
        while True:
            self.block(loop.head)
            if loop.condition and not self.registers[loop.condition.number]:
                return None
            jump = self.block(loop.body)
            if isinstance(jump, ir.Break | ir.Return):
                return jump if isinstance(jump, ir.Return) else None
            self.block(loop.step)

    def evaluate(self, instruction: ir.Instruction) -> Any:
        match instruction:
            case ir.Apply(_, name, operands):
                return OPERATIONS[name].evaluate(*self.read(operands))
            case ir.Constant(result, value):
                return result.type.dtype.type(value)
            case ir.Convert(result, value):
                return convert(self.registers[value.number], result.type)
            case ir.Load(_, name, path):
                return self.variables[name, path]
            case ir.BufferLoad(_, name):
                return self.buffers[name][self.index(instruction)]
            case ir.BufferLength(_, name):
                return np.uint32(len(self.buffers[name]))
            case ir.ReadBuiltin(_, name, axis):
                return np.uint32(self.builtins[name][axis])
            case ir.ReadParam(result, param):
                return _numbers_of(param, result.type)[0]
            case ir.ArrayLoad(result, ir.StoredNumbers() as array, index):
                assert array.read is not None
                byte = int(self.registers[index.number])
                return result.type.dtype.type(array.read(byte, array.dtype))
            case ir.ArrayLoad(result, Param() as param, index):
                return _numbers_of(param, result.type)[self.registers[index.number]]
        raise AssertionError(instruction)

    def index(self, access: ir.BufferLoad | ir.BufferStore) -> int:
        index, length = int(self.registers[access.index.number]), len(self.buffers[access.buffer])
        if not 0 <= index < length:
            raise OutOfRangeError(
                f"Index {index} is out of range for {access.buffer}, which has {length} elements "
                f"(thread {self.builtins['global_id']})",
                access.position,
            )
        return index
