"""An indented listing of a kernel, for people and snapshot tests."""

from collections.abc import Iterable, Iterator

from gpureduce.ir._core import _nodes as ir
from gpureduce.ir._core._verify import as_kernel
from gpureduce.ir._param import Param


def to_text(kernel: ir.Kernel) -> str:
    """Lists a kernel's instructions, to show what a function became.

    Args:
        kernel: The kernel to list, as `from_python` gives it.

    Returns:
        A text with a line for each instruction, in which `%0`, `%1`, … are registers. The kernels
        that `kernel` calls are listed before it.

    Examples:
        >>> from gpureduce import ir
        >>> print(ir.to_text(ir.from_python(lambda x: x + 1, np.float32)), end="")
        kernel <lambda>(x: f32) -> f32
          %0: f32 = load x
          %1: f32 = constant 1.0
          %2: f32 = add %0, %1
          return %2
    """
    listing = _Listing(ir.with_callees(as_kernel(kernel)))
    return "\n".join("".join(f"{line}\n" for line in listing.kernel(k)) for k in listing.names)


def _commas(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def _parameter(parameter: ir.Variable | ir.BufferParameter) -> str:
    if isinstance(parameter, ir.Variable):
        return f"{parameter.name}: {parameter.type}"
    return f"{parameter.name}: {'read-only ' * parameter.read_only}buffer of {parameter.element}"


class _Listing:
    def __init__(self, kernels: list[ir.Kernel]) -> None:
        self.params: dict[Param | ir.StoredNumbers, int] = {}
        self.names: dict[ir.Kernel, str] = {}
        for number, kernel in enumerate(kernels):
            repeated = kernel.name in self.names.values()
            self.names[kernel] = f"{kernel.name}.{number}" if repeated else kernel.name

    def kernel(self, kernel: ir.Kernel) -> Iterator[str]:
        returns = f" -> {kernel.return_type}" if kernel.return_type else ""
        yield f"kernel {self.names[kernel]}({_commas(map(_parameter, kernel.parameters))}){returns}"
        if kernel.builtins:
            yield f"  builtins {_commas(kernel.builtins)}"
        yield from (f"  local {_parameter(local)}" for local in kernel.locals)
        yield from self.block(kernel.body)

    def block(self, block: ir.Block) -> Iterator[str]:
        return (f"  {line}" for instruction in block for line in self.lines(instruction))

    def lines(self, instruction: ir.Instruction) -> Iterator[str]:
        match instruction:
            case ir.If(condition, then, otherwise):
                yield f"if {condition}"
                yield from self.block(then)
                if otherwise:
                    yield from ("else", *self.block(otherwise))
            case ir.Loop(head, condition, body, step):
                yield from ("loop", *self.block(head))
                yield from (f"while {condition}" if condition else "body", *self.block(body))
                if step:
                    yield from ("step", *self.block(step))
            case ir.Break() | ir.Continue():
                yield type(instruction).__name__.lower()
            case ir.Return(values):
                yield f"return {_commas(values)}".rstrip()
            case ir.Store(name, value):
                yield f"store {name}, {value}"
            case ir.BufferStore(name, index, value):
                yield f"store {name}[{index}], {value}"
            case ir.Invoke(results, callee, arguments):
                targets = _commas(f"{each}: {each.type}" for each in results)
                yield f"{targets} = invoke {self.names[callee]}({_commas(arguments)})".lstrip(" =")
            case _:
                result = instruction.result
                yield f"{result}: {result.type} = {self.expression(instruction)}"

    def expression(self, instruction: ir.Instruction) -> str:
        match instruction:
            case ir.Constant(_, value):
                return f"constant {value!r}"
            case ir.Apply(_, name, operands):
                return f"{name} {_commas(operands)}"
            case ir.Convert(_, value):
                return f"convert {value}"
            case ir.Load(_, name, path):
                return f"load {'.'.join([name, *map(str, path)])}"
            case ir.BufferLoad(_, name, index):
                return f"load {name}[{index}]"
            case ir.BufferLength(_, name):
                return f"length {name}"
            case ir.ReadBuiltin(_, name, axis):
                return f"builtin {name}.{'xyz'[axis]}"
            case ir.ReadParam(_, param):
                return f"param {self.params.setdefault(param, len(self.params))}"
            case ir.ArrayLoad(_, array, index):
                kind = "param" if isinstance(array, Param) else "array"
                return f"load {kind} {self.params.setdefault(array, len(self.params))}[{index}]"
        raise AssertionError(instruction)
