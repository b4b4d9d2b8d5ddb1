"""From a Python function and NumPy types to a kernel."""

import inspect
import typing
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from gpureduce._errors import ArgumentTypeError
from gpureduce.ir._capture import PythonFunction, capture
from gpureduce.ir._core._nodes import BufferParameter, Kernel
from gpureduce.ir._core._types import Scalar
from gpureduce.ir._front_end._translate import ArgumentType, translate
from gpureduce.ir._front_end._values import GroupShape, Kind, ValueShape

_PYTHON_TYPES = {float: np.float32, int: np.int32}


def from_python(fn: PythonFunction, *types: Any) -> Kernel:
    """Translates a Python function into a kernel, for arguments of the given types.

    Args:
        fn: A function, its text, or a function marked with `@gr.kernel`.
        *types: The type of each argument: a NumPy scalar type, a tuple of types, or
            `numpy.typing.NDArray[scalar type]` for a buffer. The scalar types are bool and those
            of 32 or 64 bits. `float` means float32, and `int` means int32. With no types, the
            function's annotations are used, but annotations in a text are ignored.

    Returns:
        The kernel, for `interpret`, `to_text` or `to_wgsl`. A buffer that the function never stores
        to is read-only.

    Raises:
        TranslationError: The function cannot run on the GPU. The message shows the line.

    Examples:
        >>> from gpureduce import ir
        >>> mean = ir.from_python(lambda a, b: (a + b) / 2, np.int32, np.int32)
        >>> print(mean.return_type, ir.interpret(mean, 3, 4))
        f32 3.5
    """
    fn = getattr(fn, "_kernel_function", fn)  # From under @gr.kernel.
    captured = capture(fn, len(types) or 1, has_owner=False)
    if not types:
        known, names = declared_types(fn), captured.definition.parameters
        given = [name for name in names if name in known or name not in dict(captured.defaults)]
        if missing := [name for name in names[: len(given)] if name not in known]:
            raise ArgumentTypeError(
                f"The type of {', '.join(missing)} is not known. Annotate it, or give the type of "
                "each argument, as in from_python(fn, np.float32)."
            )
        types = tuple(known[name] for name in given)
    return translate(captured, [argument_for(type) for type in types]).kernel


def declared_types(fn: PythonFunction) -> dict[str, Any]:
    """The annotations of a function's parameters. Those in text are not evaluated."""
    if not isinstance(fn, FunctionType | MethodType):
        return {}
    try:
        found = inspect.get_annotations(fn, eval_str=True)
    except (NameError, AttributeError, SyntaxError) as error:
        raise ArgumentTypeError(f"Cannot read the annotations of {fn.__name__}: {error}") from None
    return {name: type for name, type in found.items() if name != "return"}


def argument_for(type: Any) -> ArgumentType:
    """What the front end calls a type that a user wrote."""
    match typing.get_origin(type), typing.get_args(type):
        case None, _:
            return _shape_for(type)
        case np.ndarray, (_, dtype):
            (element,) = typing.get_args(dtype) or (dtype,)
        case origin, (element,) if getattr(origin, "__name__", "") == "NDArray":
            pass
        case _:
            return _shape_for(type)
    return buffer_of(element)


def buffer_of(element: Any) -> BufferParameter:
    kind = kind_for(element)
    if kind is Kind.BOOL:
        raise ArgumentTypeError("A buffer cannot hold bool. Use uint32.")
    return BufferParameter("", kind.scalar)


def _shape_for(type: Any) -> ValueShape:
    if typing.get_origin(type) is tuple:
        type = typing.get_args(type)
    if isinstance(type, tuple) and type:
        return GroupShape(tuple(map(_shape_for, type)), getattr(type, "_fields", None))
    if inspect.isclass(type) and hasattr(type, "_fields") and typing.get_type_hints(type):
        return _shape_for(type(**typing.get_type_hints(type)))
    return kind_for(type)


def kind_for(type: Any) -> Kind:
    try:
        if type is not None:  # NumPy takes None for float64.
            dtype = np.dtype(_PYTHON_TYPES.get(type, type) if inspect.isclass(type) else type)
            return Kind[Scalar(dtype.name).name]
    except (TypeError, ValueError):
        pass
    raise ArgumentTypeError(
        f"Python functions on the GPU cannot take {getattr(type, '__name__', type)}. "
        "They take float32, int32, uint32, float64, int64, uint64 and bool. "
        "Convert an array first, as with astype(np.int32)."
    )
