"""Private copies of a reducer, so that trying a shape leaves the user's reducer untouched."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import numpy as np
import numpy.typing as npt
import wgpu

from gpureduce._reactive import Cell, Interpreted, graph_lock
from gpureduce._typing import DType
from gpureduce.algorithms._fold import fold_of
from gpureduce.algorithms._tiling import Tiling
from gpureduce.algorithms.reduce._launch import choose_launch
from gpureduce.algorithms.scan._launch import choose_scan_launch
from gpureduce.api._scan import PrefixScan
from gpureduce.api._work import Work
from gpureduce.gpu._code import ShaderParts, generated
from gpureduce.gpu._pipelines import PipelineCache
from gpureduce.ops._elements import WGSL_NAMES, widened
from gpureduce.ops._expressions import Applied, UserExpression, WgslExpression
from gpureduce.policy import _table
from gpureduce.runtime._captures import Captures

# Another order of folding may change a float result by these fractions: of the result itself, and
# of the result for the elements' absolute values.
_OF_ITSELF = 1e-4
_OF_ITSELF_IN_16_BITS = 2.0**-6
_OF_MAGNITUDES = 2e-6
_COMPARED_AT_ONCE = 1 << 18


class Trials:
    """Makes reducers like the given one as it is now, with a pipeline cache of their own."""

    def __init__(self, reducer: Work) -> None:
        self._kind = type(reducer)
        reducer._refresh()
        with graph_lock:
            self._fields = {name: cell.get() for name, cell in reducer._cells.items()}
            # A source that is a function is called once, so that all trials read the same data.
            if callable(reducer.source):
                self._fields["source"] = reducer._resolved(reducer.source)
        self._fields["_pipeline_cache"] = PipelineCache()

    def make(self, properties: Mapping[str, Any]) -> Any:
        trial = self._copy(self._fields)
        for name, value in properties.items():
            setattr(trial, name, value)
        return trial

    def of_magnitudes(self) -> Any:
        """A trial that folds the absolute value of each element."""
        transform = self._fields["transform"] or Interpreted(None, WgslExpression("x", "transform"))
        magnitude = Interpreted(transform.given, _Magnitude(transform.meaning))
        return self._copy(self._fields | {"transform": magnitude})

    def _copy(self, fields: Mapping[str, Any]) -> Work:
        # Not through __init__, which would read the values that Python functions capture anew.
        copy = self._kind.__new__(self._kind)
        copy.__attrs_pre_init__()
        for name, value in fields.items():
            copy._on_set(name, value)
            copy._cells[name] = Cell(value, name)
        return copy


def tiling_of(reducer: Any) -> Tiling:
    """The tiles that a reducer's properties lead to."""
    device, captures = reducer.device, Captures()
    input = reducer._settled(lambda: reducer._input(captures))
    signature, op = input.signature, reducer._operator(input, captures)
    fold, policy = (
        fold_of(device, op, signature.element, signature.channels),
        _table.policy_of(device),
    )
    if isinstance(reducer, PrefixScan):
        return choose_scan_launch(device, policy, fold, reducer._request, None).tiling
    return choose_launch(device, policy, signature, fold, reducer._request).tiling


@attrs.frozen
class _Magnitude:
    signed: UserExpression

    def apply(
        self, package: str, x: DType, lanes: int, context: ShaderParts, device: wgpu.GPUDevice
    ) -> Applied:
        signed = self.signed.apply(f"signed_{package}", x, lanes, context, device)
        value = f"signed_{package}::apply(x)"
        value = f"abs({value})" if signed.result.kind in "fi" else value
        result = "bool" if signed.result.kind == "b" else WGSL_NAMES[widened(signed.result)]
        text = f"fn apply(x: {WGSL_NAMES[widened(x)]}) -> {result} {{ return {value}; }}"
        return Applied(signed.code | generated(package, text), signed.result)


class ExpectedResult:
    """A result that others must agree with: integers exactly, floats up to rounding."""

    def __init__(self, result: Any, trials: Trials) -> None:
        self._pieces = list(_pieces(result))
        self._trials = trials
        self._magnitudes: list[npt.NDArray[Any]] = []

    def agrees_with(self, result: Any) -> bool:
        return all(self._piece_agrees(k, piece) for k, piece in enumerate(_pieces(result)))

    def _piece_agrees(self, number: int, got: npt.NDArray[Any]) -> bool:
        want = self._pieces[number]
        if (same := bool(np.array_equal(got, want))) or want.dtype.kind in "biu":
            return same
        share = _OF_ITSELF if want.itemsize > 2 else _OF_ITSELF_IN_16_BITS
        if np.allclose(_floats(got), _floats(want), share, 0, equal_nan=True):
            return True
        # Where terms cancel, the result says nothing of how large rounding errors may be.
        if not self._magnitudes:
            with self._trials.of_magnitudes() as trial:
                self._magnitudes = list(_pieces(trial.reduce_sync()))
        magnitudes = np.nan_to_num(np.abs(_floats(self._magnitudes[number])), posinf=0)
        slack: Any = _OF_MAGNITUDES * magnitudes
        return bool(np.allclose(_floats(got), _floats(want), share, slack, equal_nan=True))


def _floats(values: npt.NDArray[Any]) -> npt.NDArray[Any]:
    return values if values.itemsize > 2 else values.astype(np.float32)


def _pieces(result: Any) -> Iterator[npt.NDArray[Any]]:
    """Flat runs of every field, short enough to compare within the CPU's cache."""
    if isinstance(result, tuple):
        for field in result:
            yield from _pieces(field)
        return
    flat = np.ravel(result)
    for start in range(0, flat.size, _COMPARED_AT_ONCE):
        yield flat[start : start + _COMPARED_AT_ONCE]
