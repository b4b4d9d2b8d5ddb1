"""Masks, weights, labels and offsets: the numbers that come with a source's elements."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple

import attrs
import numpy as np
import wgpu

from gpureduce._boxes import Shape, row_major_steps
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._typing import DType
from gpureduce.gpu._code import ShaderParts
from gpureduce.gpu._conversions import converted, is_nonzero
from gpureduce.inputs._array import ArrayInput
from gpureduce.inputs._computed import ConstantInput, PositionInput
from gpureduce.inputs._host import HostArray, HostInput
from gpureduce.inputs._input import Input
from gpureduce.ops._elements import DTYPES
from gpureduce.runtime._length import Length

NO_GROUP = (1 << 32) - 1
# Shaders number the words of all groups' results with 32 bits.
MOST_GROUPS = 1 << 28
FOR_SPARSE_LABELS = "if the labels are sparse ids, write by=gr.among(labels, np.unique(labels))"
# What messages call the side inputs that are within `by`.
BINNED, SOUGHT = "the values of gr.bins", "the labels of gr.among"

# What a side input gives for each element:
#   test     whether the element is selected
#   end      the same, where all elements from some flat index on are left out; its last input has
#            that index
#   weight   the element's weight
#   label    the key of the element's group
#   index    what replaces the element's flat index
#   offset   the start of a segment
#   slice    which channels of a long tuple are read
#   channel  the channel for which the element is read
Role = Literal["test", "end", "weight", "label", "index", "offset", "slice", "channel"]


class SideInput(NamedTuple):
    role: Role
    inputs: tuple[Input, ...]
    # WGSL for its value. `{0}`, `{1}` and so on stand for the inputs' elements, `{0.package}` for
    # the first input's shader package, and `{elements}` for the arguments that `where` gets.
    expression: str
    # The packages that the expression calls.
    code: ShaderParts = ShaderParts()

    @classmethod
    def joined(cls, role: Role, template: str, *parts: SideInput) -> SideInput:
        """In the template, `{0}`, `{1}` and so on stand for the values of the parts."""
        inputs: tuple[Input, ...] = ()
        texts, code = [], ShaderParts()
        for part in parts:
            texts.append(_renumbered(part.expression, len(inputs)))
            inputs, code = inputs + part.inputs, code | part.code
        return cls(role, inputs, template.format(*texts), code)


def _renumbered(expression: str, first: int) -> str:
    return re.sub(r"(?<=\{)\d+", lambda number: str(first + int(number[0])), expression)


def _labels(chunk: Any) -> Any:
    numbers = np.ma.getdata(chunk)
    is_valid = (numbers >= 0) & (numbers <= min(np.iinfo(numbers.dtype).max, NO_GROUP))
    return np.where(
        is_valid & ~np.ma.getmask(chunk), numbers.astype(np.uint32), np.uint32(NO_GROUP)
    )


def count_groups(chunks: Iterable[Any]) -> int:
    """The greatest label in the chunks, plus 1."""
    greatest = max((int(np.ma.filled(c, 0).max()) for c in chunks if c.size), default=-1)
    if greatest >= MOST_GROUPS:
        raise ArgumentError(
            f"the greatest label, {greatest:,}, makes too many groups; set groups to leave the "
            f"greater ones out, or {FOR_SPARSE_LABELS}"
        )
    return max(greatest + 1, 0)


def _host_conversion(name: str, dtype: DType) -> tuple[DType, Callable[[Any], Any]]:
    """What the host makes of each chunk, so that less is uploaded and masked numbers do no harm."""
    if name == "by" and dtype.kind in "iu":
        return np.dtype(np.uint32), _labels
    kept = dtype if name in ("by", "weights", BINNED, SOUGHT) else np.dtype(bool)
    return kept, functools.partial(_filled, dtype=kept)


def _filled(chunk: Any, dtype: DType) -> Any:
    return np.ma.filled(chunk, 0).astype(dtype, copy=False)


def check_dtype(name: str, dtype: DType) -> None:
    """Checks the type of a host array that is given as the property `name`."""
    if name in ("by", SOUGHT):
        check_integers(name, dtype)
    if name == "where" and dtype.kind != "b":
        raise ArgumentTypeError(
            f"where takes a function or an array of bools, not one of {dtype}; mask takes any "
            "numbers"
        )


def check_integers(name: str, dtype: DType) -> None:
    if dtype.kind not in "biu":
        what = {"by": " as its labels", "segments": " as its offsets"}.get(name, "")
        hint = "; gr.bins turns other numbers into keys" * (name == "by")
        raise ArgumentTypeError(f"{name} must hold integers{what}, not {dtype}{hint}")


def side_input(name: str, input: Input) -> SideInput:
    """Reads `input` as the property `name`. An array as `where` becomes a test, as `mask` does."""
    if name in (BINNED, SOUGHT):
        return SideInput("label", (input,), "{0}")
    if isinstance(input, HostInput):
        input = input.converted(*_host_conversion(name, input.signature.element))
    elif isinstance(input, ArrayInput):
        input = input.as_words()
    dtype = input.signature.element
    if name == "weights":
        return SideInput("weight", (input,), converted("{0}", dtype, weight_type(dtype)))
    if name not in ("by", "segments"):
        return SideInput("test", (input,), is_nonzero("{0}", dtype))
    check_integers(name, dtype)
    if name == "segments":
        return SideInput("offset", (input,), converted("{0}", dtype, DTYPES["u32"], clamps=True))
    return SideInput("label", (input,), as_label("{0}", dtype))


def as_label(integer: str, dtype: DType) -> str:
    """A negative integer becomes a label that is too large, and so is left out as well."""
    if dtype.itemsize == 8:
        return f"gpureduce::groups::keys::label_of({integer})"
    return f"bitcast<u32>({integer})"


def weight_type(dtype: DType) -> DType:
    """The float that holds such weights exactly, or as nearly as NumPy would."""
    return DTYPES["f32" if dtype.itemsize < 4 or dtype == np.float32 else "f64"]


def unmasked_test(input: HostInput) -> SideInput:
    """Leaves out a masked array's masked elements, and vectors with any masked number."""
    masked = _masked_rows if input.has_rows else np.ma.getmaskarray
    return SideInput("test", (input.converted(np.dtype(bool), masked),), "{0} == 0u")


def _masked_rows(chunk: Any) -> Any:
    return np.ma.getmaskarray(chunk).any(-1, keepdims=True)


def below_length(
    device: wgpu.GPUDevice, shape: Shape, steps: Shape, origin: int, length: Length
) -> SideInput:
    """Selects the elements whose `origin` plus coordinates times `steps` is below a length."""
    inputs = PositionInput.of(shape, steps, origin), ConstantInput.of(device, shape, length)
    is_flat = (steps, origin) == (row_major_steps(shape), 0)
    return SideInput("end" if is_flat else "test", inputs, "{0} < {1}")


@attrs.frozen(eq=False)
class HostCopy:
    """A host array as it was when it was set. It is uploaded once."""

    array: HostArray
    _uploads: dict[str, Any] = attrs.field(factory=dict, init=False)

    def uploaded(self, name: str, upload: Callable[[Any], Any]) -> Any:
        if name not in self._uploads:
            values = _host_conversion(name, self.array.dtype)[1](self.array.data)
            with np.errstate(all="ignore"):
                # Half the bytes, where that changes no weight.
                is_double = name == "weights" and values.dtype == np.float64
                if is_double and (values.astype(np.float32) == values).all():
                    values = values.astype(np.float32)
            self._uploads[name] = upload(values)
        return self._uploads[name]
