"""A scan's `initial`, as the words that scan/initial.wesl reads."""

from __future__ import annotations

import numbers
from typing import Any

import attrs
import numpy as np
import wgpu

from gpureduce._checks import flattened
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._typing import DType
from gpureduce.gpu._code import ShaderParts, flags
from gpureduce.gpu._words import SOFT_NUMBERS, packed_words, scalars_of, soft_scalar
from gpureduce.inputs._foreign import unmasked
from gpureduce.ops._elements import DTYPES, WGSL_NAMES, is_soft, widened
from gpureduce.wesl import Scalar, Type

_NONE, _ACCUMULATOR, _ELEMENT = range(3)


@attrs.frozen
class Initial:
    kind: int = _NONE
    words: bytes = b""

    def of_components(self, wanted: slice, components: int) -> Initial:
        size = len(self.words) // components
        return Initial(self.kind, self.words[wanted.start * size : wanted.stop * size])

    def with_keys(self, components: int) -> Initial:
        """For a segmented operator, whose accumulators start with a key."""
        if self.kind != _ACCUMULATOR:
            return self
        rows = np.frombuffer(self.words, np.uint32).reshape(components, -1)
        return Initial(self.kind, np.pad(rows, ((0, 0), (1, 0))).tobytes())


def check_initial(value: Any, name: str) -> Any:
    """Sequences become tuples, so that changing one later cannot go unnoticed."""
    if isinstance(value, np.ndarray):
        value = unmasked(value, name).tolist()
    if isinstance(value, list | tuple):
        return tuple(check_initial(item, name) for item in value)
    if not isinstance(value, numbers.Real | np.bool_):
        raise ArgumentTypeError(f"{name} must be a number or a tuple of numbers, not {value!r}")
    return value


def initial_code(device: wgpu.GPUDevice, accumulator: Type, value: DType) -> ShaderParts:
    def reader(name: str, type: Type, path: str) -> ShaderParts:
        readers = (("read", f"gpureduce::scan::initial::{name}_word"),)
        return packed_words(f"{name}_words", type, path, readers=readers)

    scalar = (soft_scalar if is_soft(value, device) else Scalar)(WGSL_NAMES[value])
    element = reader("value", scalar, "gpureduce::element::Value")
    return flags("HAS_INITIAL") | element | reader("accumulator", accumulator, "op::Acc")


def encode_initial(given: Any, accumulator: Type | None, value: DType, components: int) -> Initial:
    """`accumulator` is None for a built-in operator, whose `initial` can only be an element."""
    if given is None:
        return Initial()
    flat = list(flattened(given))
    signatures = [(_ELEMENT, [value])]
    if accumulator is not None:
        # A half float travels as a float32.
        names = [scalar.name.replace("f16", "f32") for _, scalar, _ in scalars_of(accumulator)]
        signatures.insert(
            0, (_ACCUMULATOR, [DTYPES[SOFT_NUMBERS.get(name, name)] for name in names])
        )
    for kind, dtypes in signatures:
        if len(flat) in (len(dtypes), len(dtypes) * components):
            words = b"".join(map(_words_of, flat, dtypes * components))
            return Initial(kind, words * (len(dtypes) * components // len(flat)))
    choices = ["one number"] + [
        f"the {len(d)} of an accumulator" for _, d in signatures if len(d) > 1
    ]
    each = f", or that for each of the {components} components" if components > 1 else ""
    raise ArgumentError(f"initial has {len(flat)} numbers; give {' or '.join(choices)}{each}")


def _words_of(number: Any, dtype: DType) -> bytes:
    if dtype.kind == "b":
        return np.uint32(bool(number)).tobytes()
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        number = number.item() if isinstance(number, np.generic) else number
        if not limits.min <= number <= limits.max or number != int(number):
            raise ArgumentError(
                f"initial holds {number}, which is no {dtype}; "
                f"give a whole number from {limits.min} to {limits.max}"
            )
    return np.array(number, widened(dtype)).tobytes()
