"""Trying the laws that a parallel reduction needs of its operator."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import wgpu

from gpureduce._errors import ArgumentError, ArgumentTypeError, ReduceError
from gpureduce.gpu._code import constants, library_module, link_kernel
from gpureduce.gpu._device import chosen_device
from gpureduce.gpu._words import laid_out_words
from gpureduce.ir._param import param_words
from gpureduce.ops._binop import BinOp
from gpureduce.ops._elements import is_soft
from gpureduce.runtime._results import Layout, layout_of
from gpureduce.testing._compute import run_program

_TRIALS_PER_BATCH = 64
# Rounding differs by a few units in the last place; a broken law, by far more than this.
_TOLERANCE = 1e-4

# What testing/laws.wesl evaluates, in its order.
_SIDES = (
    "a",
    "combine(identity(), a)",
    "combine(a, identity())",
    "combine(combine(identity(), identity()), a)",
    "combine(combine(a, b), c)",
    "combine(a, combine(b, c))",
    "combine(a, b)",
    "combine(b, a)",
)


class OperatorLawError(ReduceError, AssertionError):
    """An operator breaks a law that `check_op` tried. The message has a counter-example.

    This error is a `ReduceError` and an `AssertionError`, so it fails a test as an `assert` does.

    Attributes:
        law (str): The broken law: `"identity"`, `"associativity"` or `"commutativity"`.
    """

    def __init__(self, message: str, law: str = "") -> None:
        super().__init__(message)
        self.law = law


class _Law(NamedTuple):
    """The two `sides`, which index `_SIDES`, must agree. `runs` names the operands they use."""

    name: str
    sides: tuple[int, int]
    runs: str
    remedy: str


_NEUTRAL = "identity() must change nothing: it stands in for absent and skipped elements."
_LAWS = (
    *(_Law("identity", (0, side), "a", _NEUTRAL) for side in (1, 2, 3)),
    _Law(
        "associativity",
        (4, 5),
        "abc",
        "The device groups elements freely. Keep more in the accumulator, such as a sum and a "
        "count for a mean, and leave the last step to finish().",
    ),
    _Law("commutativity", (6, 7), "ab", "If order is meant to matter, pass commutative=False."),
)


class _Batch(NamedTuple):
    """Trials on values of one magnitude. `runs[trial, run]` has room for two elements."""

    runs: npt.NDArray[Any]
    length: int
    # Values so large that floats overflow or absorb each other, which breaks no law.
    extreme: bool


def check_op(
    op: BinOp, dtype: npt.DTypeLike = np.float32, *, device: wgpu.GPUDevice | None = None
) -> None:
    """Tries an operator's identity, associativity and claimed commutativity on the device.

    A parallel reduction is right only if these laws hold. `check_op` returns nothing when they do,
    so one call is a whole test.

    Results are compared after `finish`: floats up to rounding, which is about one part in 10⁴, and
    all else exactly. The few hundred samples are finite, and the same in every run. So a pass is
    evidence and not proof, and says nothing about NaN or infinity.

    Args:
        op: An operator in Python or in WESL.
        dtype: The type of the sample elements: bool, or an integer or float type.
        device: The device to run on. The default is `gr.default_device()`.

    Raises:
        OperatorLawError: A law does not hold. The message has a counter-example.

    Examples:
        Zero is the identity of `max` only if no element is negative:

        >>> from gpureduce.testing import OperatorLawError, check_op
        >>> largest = gr.BinOp(lambda a, b: max(a, b), identity=0)
        >>> check_op(largest, np.uint32)
        >>> try:
        ...     check_op(largest, np.int32)
        ... except OperatorLawError as error:
        ...     print(error.law)
        identity
    """
    if not isinstance(op, BinOp):
        raise ArgumentTypeError(f"check_op takes a BinOp, such as ops.sum, not {op!r}")
    element = _element_type(dtype)
    batches = list(_batches(element))
    layout, outcomes = _evaluate(op, element, batches, chosen_device(device))

    for law in _LAWS:
        if law.name == "commutativity" and not op.commutative:
            continue
        for batch, found in zip(batches, outcomes, strict=True):
            if batch.extreme and law.name != "identity":
                continue
            left, right = (found[:, side] for side in law.sides)
            broken = np.flatnonzero(_differ(left, right, batch.extreme))
            if broken.size:
                sizes = np.abs(batch.runs[broken, : len(law.runs)].astype(float)).max(axis=(1, 2))
                trial = broken[sizes.argmin()]
                results = [layout.decode(bytearray(found[trial, [s]].data)) for s in law.sides]
                example = _describe(law, batch.runs[trial, :, : batch.length], results)
                raise OperatorLawError(
                    f"{op!r} breaks {law.name} on {element}:\n{example}", law.name
                )


def _element_type(dtype: npt.DTypeLike) -> np.dtype[Any]:
    try:
        element = np.dtype(dtype)
    except (TypeError, ValueError, SyntaxError):
        raise ArgumentTypeError(f"dtype must be a NumPy type, not {dtype!r}") from None
    if element.kind not in "biuf" or element.itemsize > 8:
        raise ArgumentError(f"operators take bools, integers or floats, not {element}")
    return element


def _batches(element: np.dtype[Any]) -> Iterator[_Batch]:
    """The simplest come first, to give the simplest counter-example."""
    rng, shape = np.random.default_rng(0), (_TRIALS_PER_BATCH, 3, 2)
    for length in (1, 2):
        if element.kind == "b":
            yield _Batch(rng.integers(0, 2, shape).astype(element), length, False)
            continue
        # Few distinct values, so that ties and zeros are common.
        small = rng.integers(0 if element.kind == "u" else -3, 5, shape)
        yield _Batch(small.astype(element), length, False)
        if element.kind == "f":
            # Positive ones alone too, for operators that take roots or logarithms.
            for low in (1, -800):
                yield _Batch((rng.integers(low, 800, shape) / 8).astype(element), length, False)
        else:
            limits = np.iinfo(element)
            runs = rng.integers(limits.min, limits.max, shape, element.type, endpoint=True)
            runs[:2, 0, 0] = limits.min, limits.max
            yield _Batch(runs, length, False)
    if element.kind == "f":
        # Not quite the greatest, which 3.4e38 is commonly written for.
        largest = np.log10(0.99 * float(np.finfo(element).max))
        sizes = 10 ** np.linspace(-min(largest, 30), largest, _TRIALS_PER_BATCH // 2)
        values = np.concatenate([sizes, -sizes]).astype(element)
        yield _Batch(np.broadcast_to(values[:, None, None], shape), 1, True)


def _evaluate(
    op: BinOp, element: np.dtype[Any], batches: list[_Batch], device: wgpu.GPUDevice
) -> tuple[Layout, npt.NDArray[Any]]:
    """The layout of one result, and all results by batch, trial and side."""
    instance = op._instance(element, device)
    trials = len(batches) * _TRIALS_PER_BATCH
    writer = "gpureduce::testing::outcomes::write_word"
    code = (
        instance.code
        | laid_out_words("result_words", instance.result, "op::Finished", writer)
        | constants(OUTCOMES=trials * len(_SIDES))
    )
    runs = np.concatenate([batch.runs for batch in batches])
    inputs: dict[str, Any] = {
        "trials": {
            "runs": runs.view([("words", "u4", 2)]) if is_soft(element, device) else runs,
            "length": np.repeat([batch.length for batch in batches], _TRIALS_PER_BATCH),
        }
    }
    if code.params:
        inputs["param_words"] = param_words(code.params)
    program = link_kernel(library_module("testing/laws.wesl"), code)
    words_read = run_program(program, device, inputs, trials)["outcomes"]
    layout = layout_of(instance.result)
    return layout, np.ndarray(
        (len(batches), _TRIALS_PER_BATCH, len(_SIDES)), layout.dtype, words_read
    )


def _differ(left: npt.NDArray[Any], right: npt.NDArray[Any], extreme: bool) -> npt.NDArray[Any]:
    """For each trial, whether its two results differ by more than rounding."""
    if left.dtype.names:
        fields = [_differ(left[name], right[name], extreme) for name in left.dtype.names]
        return np.asarray(np.any(fields, axis=0))
    if left.dtype.kind == "f":
        left, right = left.astype(float), right.astype(float)
        finite = np.isfinite(left) & np.isfinite(right)
        # A result that cancels to nearly zero keeps the rounding error of a typical one.
        typical = np.median(np.abs(left[finite])) if finite.any() else 0.0
        with np.errstate(over="ignore"):
            same = np.isclose(left, right, _TOLERANCE, _TOLERANCE * typical, equal_nan=True)
        if extreme:
            same |= ~finite
    else:
        same = left == right
    return np.asarray(~same.reshape(len(same), -1).all(axis=1))


def _describe(law: _Law, runs: npt.NDArray[Any], results: list[Any]) -> str:
    lines = []
    for number, name in enumerate(law.runs):
        run = runs[number]
        lifts = [f"lift({x!s}, {number * len(run) + k})" for k, x in enumerate(run)]
        lines.append(
            f"{name} = {lifts[0] if len(run) == 1 else f'combine({lifts[0]}, {lifts[1]})'}"
        )
    for side, result in zip(law.sides, results, strict=True):
        lines.append(f"finish({_SIDES[side]}) = {result!s}")
    return "".join(f"    {line}\n" for line in lines) + law.remedy
