"""Checks a kernel against the rules of the IR."""

from collections.abc import Iterable, Sequence

from gpureduce._errors import ReduceError
from gpureduce.ir._core import _nodes as ir
from gpureduce.ir._core._operations import OPERATIONS
from gpureduce.ir._core._types import INDICES, Scalar, Type, leaves
from gpureduce.ir._errors import VerificationError
from gpureduce.ir._param import Param, checked_scalar


def verify(kernel: ir.Kernel) -> None:
    """Checks that a kernel, and each kernel that it calls, is well formed.

    `verify` returns nothing when they are. `interpret` and `to_wgsl` call it themselves.

    Args:
        kernel: The kernel to check, which may be built by hand.

    Raises:
        VerificationError: A kernel breaks a rule of the IR. The message names the rule.

    Examples:
        >>> from gpureduce import ir
        >>> ir.verify(ir.from_python(lambda x: x + 1, np.float32))
        >>> try:
        ...     ir.verify(ir.Kernel("empty", ir.Scalar.F32, parameters=(), locals=(), body=()))
        ... except ir.VerificationError as error:
        ...     print(error)
        In kernel empty: a path returns no value
    """
    for each in ir.with_callees(as_kernel(kernel)):
        _Verifier(each).check()


def as_kernel(given: object) -> ir.Kernel:
    if not isinstance(given, ir.Kernel):
        raise VerificationError(f"Expected a Kernel, as from_python returns, not {given!r}")
    return given


def _scalars(types: Iterable[Type | None]) -> list[Scalar]:
    return [scalar for type in types if type is not None for _, scalar in leaves(type)]


def _read_as(source: Param | ir.StoredNumbers, wanted: Scalar) -> Scalar:
    if isinstance(source, ir.StoredNumbers):
        return source.type
    return Scalar.F64 if source._adapts and wanted is Scalar.F64 else source._type


class _Verifier:
    def __init__(self, kernel: ir.Kernel) -> None:
        self.kernel = kernel
        self.locals = {each.name: each.type for each in kernel.locals}
        self.variables = {each.name: each.type for each in kernel.variables} | self.locals
        self.buffers = {each.name: each for each in kernel.buffers}
        self.written: set[int] = set()

    def require(self, holds: bool, problem: str, *details: object) -> None:
        if not holds:
            raise VerificationError(f"In kernel {self.kernel.name}: {problem.format(*details)}")

    def check(self) -> None:
        kernel = self.kernel
        names = [each.name for each in (*kernel.parameters, *kernel.locals)]
        self.require(len(set(names)) == len(names), "a name is declared twice in {}", names)
        for name, type in self.locals.items():
            self.require(isinstance(type, Scalar), "local {} is not a scalar", name)
        for buffer in kernel.buffers:
            self.require(buffer.element is not Scalar.BOOL, "buffer {} holds bool", buffer.name)
        for builtin in kernel.builtins:
            self.require(builtin in ir.BUILTINS, "{} is not a built-in", builtin)
        ends = self.block(kernel.body, set(), {ir.Return})
        self.require(kernel.return_type is None or None not in ends, "a path returns no value")

    def block(self, block: ir.Block, seen: set[ir.Register], jumps: set[type]) -> set[type | None]:
        """Check a block in which `jumps` are allowed. Returns how it can end: None is no jump."""
        ends: set[type | None] = {None}
        for instruction in block:
            self.require(None in ends, "{} cannot be reached", type(instruction).__name__)
            ends = ends - {None} | self.control(instruction, seen, jumps)
        return ends

    def control(
        self, instruction: ir.Instruction, seen: set[ir.Register], jumps: set[type]
    ) -> set[type | None]:
        match instruction:
            case ir.If(condition, then, otherwise):
                self.read(seen, [condition], [Scalar.BOOL])
                return self.block(then, set(seen), jumps) | self.block(otherwise, set(seen), jumps)
            case ir.Loop(head, condition, body, step):
                inner = set(seen)
                self.block(head, inner, set())
                if condition is not None:
                    self.read(inner, [condition], [Scalar.BOOL])
                ends = self.block(body, set(inner), jumps | {ir.Break, ir.Continue})
                self.block(step, set(inner), set())
                leaves_loop = condition is not None or ir.Break in ends
                return ends & {ir.Return} | ({None} if leaves_loop else set())
            case ir.Break() | ir.Continue() | ir.Return():
                jump = type(instruction)
                self.require(jump in jumps, "{} is not allowed where it stands", jump.__name__)
                if isinstance(instruction, ir.Return):
                    self.read(seen, instruction.values, _scalars([self.kernel.return_type]))
                return {jump}
        self.plain(instruction, seen)
        return {None}

    def plain(self, instruction: ir.Instruction, seen: set[ir.Register]) -> None:
        match instruction:
            case ir.Constant(result, value):
                try:
                    checked_scalar(value, result.type, str(result))
                except ReduceError as error:
                    self.require(False, "{}", error)
                self.write(seen, [result], [result.type])
            case ir.Apply(result, name, operands):
                self.require(name in OPERATIONS, "{} is not an operation", name)
                self.require(bool(operands), "{} has no operands", name)
                operation, type = OPERATIONS[name], operands[0].type
                self.require(type in operation.types, "{} does not take {}", name, type)
                self.read(seen, operands, operation.operand_types(type))
                self.write(seen, [result], [operation.result_type(type)])
            case ir.Convert(result, value):
                self.read(seen, [value], [value.type])
                self.write(seen, [result], [result.type])
            case ir.Load(result, name, path):
                self.require(name in self.variables, "{} is not a variable", name)
                scalars = dict(leaves(self.variables[name]))
                self.require(path in scalars, "{} has no scalar at {}", name, path)
                self.write(seen, [result], [scalars[path]])
            case ir.Store(name, value):
                self.require(name in self.locals, "{} is not a local", name)
                self.read(seen, [value], _scalars([self.locals[name]]))
            case ir.BufferLoad(result, name, index):
                self.index(seen, index)
                self.write(seen, [result], [self.buffer(name).element])
            case ir.BufferStore(name, index, value):
                self.index(seen, index)
                self.read(seen, [value], [self.buffer(name, stored=True).element])
            case ir.BufferLength(result, name):
                self.buffer(name)
                self.write(seen, [result], [Scalar.U32])
            case ir.ReadBuiltin(result, name, axis):
                self.require(name in self.kernel.builtins, "built-in {} is not listed", name)
                self.require(axis in (0, 1, 2), "{} has no axis {}", name, axis)
                self.write(seen, [result], [Scalar.U32])
            case ir.ReadParam(result, param):
                self.write(seen, [result], [_read_as(param, result.type)])
            case ir.ArrayLoad(result, array, index):
                self.read(seen, [index], [Scalar.U32])
                self.write(seen, [result], [_read_as(array, result.type)])
            case ir.Invoke(results, callee, arguments):
                for wanted in callee.buffers:
                    given = self.buffer(wanted.name, stored=not wanted.read_only)
                    self.require(given.element is wanted.element, "{} changes type", given.name)
                for name in callee.builtins:
                    self.require(name in self.kernel.builtins, "built-in {} is not listed", name)
                self.read(seen, arguments, _scalars(each.type for each in callee.variables))
                self.write(seen, results, _scalars([callee.return_type]))
            case _:
                self.require(False, "{!r} is not an instruction", instruction)

    def buffer(self, name: str, stored: bool = False) -> ir.BufferParameter:
        self.require(name in self.buffers, "{} is not a buffer", name)
        self.require(not (stored and self.buffers[name].read_only), "{} is read-only", name)
        return self.buffers[name]

    def index(self, seen: set[ir.Register], index: ir.Register) -> None:
        self.require(index.type in INDICES, "index {} is not an integer of 32 bits", index)
        self.read(seen, [index], [index.type])

    def read(
        self, seen: set[ir.Register], registers: Sequence[ir.Register], types: Sequence[Scalar]
    ) -> None:
        self.match(registers, types)
        for register in registers:
            self.require(register in seen, "{} is read where it is not defined", register)

    def write(
        self, seen: set[ir.Register], registers: Sequence[ir.Register], types: Sequence[Scalar]
    ) -> None:
        self.match(registers, types)
        for register in registers:
            self.require(register.number not in self.written, "{} is written twice", register)
            self.written.add(register.number)
            seen.add(register)

    def match(self, registers: Sequence[ir.Register], types: Sequence[Scalar]) -> None:
        counts = len(types), len(registers)
        self.require(counts[0] == counts[1], "expected {} registers, not {}", *counts)
        for each, type in zip(registers, types, strict=True):
            self.require(each.type is type, "{} is {}, not {}", each, each.type, type)
