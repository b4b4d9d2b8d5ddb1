"""Exact quantiles, by radix selection. See `kernels/quantiles/goals.wesl` for the terms."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import wgpu

from gpureduce._checks import one_of
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._reactive import Interpreted, derived, reactive
from gpureduce.gpu._code import Code, constants, flags, mounted
from gpureduce.gpu._dispatch import Step
from gpureduce.gpu._formats import texel_format
from gpureduce.gpu._pipelines import Kernel
from gpureduce.ops._elements import WGSL_NAMES
from gpureduce.reducers._properties import prop
from gpureduce.reducers._quantile_codes import Coding, buffer_coding, texture_coding
from gpureduce.reducers._results import ResultLayout
from gpureduce.reducers._sourced import resources_in
from gpureduce.reducers._tally import Cells, Tallying, real_numbers
from gpureduce.reducers._tiling import ceil_div
from gpureduce.wesl import Scalar

MAX_QUANTILES = 4096
# In the order of quantiles/ranks.wesl.
_METHODS = ("linear", "lower", "higher", "inverted_cdf")
_DIGIT_BITS = 8
_FEW_GOALS = 4
_HINT_BITS = 11
# A goal with a 64-bit prefix, and a census.
_GOAL_BYTES, _CENSUS_BYTES = 16, 8
_PLAIN_COMPONENTS = ("r", "g", "b", "a", "rgb", "rgba")


@attrs.frozen
class Fractions:
    """What `q` means."""

    shape: tuple[int, ...]
    # Rising, and distinct.
    distinct: tuple[float, ...]
    # Where each q is among those.
    places: tuple[int, ...]
    # NumPy does not interpolate for the integers 0 and 1, which shows next to an infinity.
    are_integers: bool


def _fractions(value: Any) -> Interpreted:
    q = real_numbers(value)
    if q is None:
        raise ArgumentTypeError(f"q must be a number from 0 to 1, or several, not {value!r}")
    if not 1 <= q.size <= MAX_QUANTILES:
        raise ArgumentError(f"q must have from 1 to {MAX_QUANTILES:,} numbers, not {q.size:,}")
    if (outside := q[~((q >= 0) & (q <= 1))]).size:
        raise ArgumentError(f"q must be from 0 to 1, not {outside[0]}; divide a percentile by 100")
    distinct, places = np.unique(np.abs(q.astype(np.float64)).ravel(), return_inverse=True)
    meaning = Fractions(q.shape, (*distinct.tolist(),), (*places.tolist(),), q.dtype.kind != "f")
    return Interpreted(value, meaning)


@reactive
class Quantiles(Tallying):
    """The exact quantiles of textures, a buffer or an array, as `numpy.quantile` gives them.

    `q` is a number from 0 to 1, or several. The result has the shape of `q`, followed by the
    channels if there are several. The source is read once for each byte of an element, however
    many `q` there are, and is neither sorted nor copied.
    """

    q: float | Sequence[float] = attrs.field(converter=_fractions, kw_only=False)
    method: str = prop(one_of(*_METHODS), "linear")

    @derived
    def _fractions(self) -> Fractions:
        fractions: Fractions = self._meaning("q")
        return fractions

    @derived
    def _rank_method(self) -> str:
        return "lower" if self.method == "linear" and self._fractions.are_integers else self.method

    @derived
    def _goals(self) -> int:
        """Of each channel."""
        return len(self._fractions.distinct) * (2 if self._rank_method == "linear" else 1)

    @derived
    def _layout(self) -> ResultLayout:
        value = self._selection.value
        dtype = np.dtype(f"f{value.itemsize}") if self.method == "linear" else value
        shape = (*self._fractions.shape, *self._reading.shape)
        return ResultLayout(Scalar(WGSL_NAMES[dtype]), shape)

    @derived
    def _coding(self) -> Coding:
        short = None if self._meaning("transform") else self._stored_coding()
        return short or Coding(8 * self._selection.value.itemsize)

    def _stored_coding(self) -> Coding | None:
        if self._source_kind != "textures":
            return buffer_coding(self._array.dtype if self._source_kind == "arrays" else self.dtype)
        if self._meaning("source_component") not in _PLAIN_COMPONENTS:
            return None
        codings = {
            texture_coding(texel_format(texture.format, self._meaning("aspect")), self.raw)
            for texture in resources_in(self._source)
        }
        return codings.pop() if len(codings) == 1 else None

    @derived
    def _passes(self) -> int:
        return ceil_div(self._coding.bits, _DIGIT_BITS)

    @derived
    def _channel_cells(self) -> Cells:
        # The last one counts NaN.
        count = (self._goals << _DIGIT_BITS) + 1
        cells = Cells(count, fixed_bytes=0 if self._goals <= _FEW_GOALS else 4 << _HINT_BITS)
        if self._coding.needs_witness:
            return attrs.evolve(cells, words=2, extra="TALLY_WITNESS")
        return cells

    @derived
    def _tallier(self) -> Code:
        lookup = flags(FEW_GOALS=self._goals <= _FEW_GOALS) | constants(HINT_BITS=_HINT_BITS)
        return mounted("tallier", "quantiles/tallier.wesl") | self._coding.code | lookup

    @derived
    def _choose_stage(self) -> Kernel:
        return self._item_kernel("quantiles/choose.wesl", Code())

    @derived
    def _finish_stage(self) -> Kernel:
        return self._item_kernel("quantiles/finish.wesl", self._coding.code)

    @derived
    def _goal_buffers(self) -> list[wgpu.GPUBuffer]:
        """What is known before each pass, and after the last. The first stays zeros."""
        size = _GOAL_BYTES * self._goals * self._channels
        return [self._working_buffer(size, "the goals") for _ in range(self._passes + 1)]

    @derived
    def _shared_buffers(self) -> dict[str, wgpu.GPUBuffer]:
        return {
            "sorted_fractions": self._constant_buffer(np.array(self._fractions.distinct)),
            "fraction_places": self._constant_buffer(np.array(self._fractions.places, np.uint32)),
            "channel_census": self._working_buffer(_CENSUS_BYTES * self._channels, "the counts"),
        }

    def _resources(self, passes_done: int) -> dict[str, Any]:
        job = {
            "side_goals": len(self._fractions.distinct),
            "channel_goals": self._goals,
            "shift": _DIGIT_BITS * max(self._passes - 1 - passes_done, 0),
            "is_first_pass": passes_done == 0,
            "method": _METHODS.index(self._rank_method),
        }
        known = self._goal_buffers[passes_done]
        return {"select_job": job, "known_goals": known, **self._shared_buffers}

    def _finish_step(self) -> Step:
        count = len(self._fractions.places)
        gives_floats = self._layout.dtype.kind == "f"
        job = {"quantiles": count, "channels": self._channels, "gives_floats": gives_floats}
        resources = {"finish_job": job, "quantiles_result": self._result_buffer}
        return Step(
            self._finish_stage, resources | self._resources(self._passes), self._item_grid(count)
        )

    @derived
    def _steps(self) -> tuple[Step, ...]:
        table, steps = self._table_resources(), []
        for done in range(self._passes):
            resources = self._resources(done)
            steps += self._tally_steps(resources)
            resources |= {"next_goals": self._goal_buffers[done + 1], **table}
            steps.append(Step(self._choose_stage, resources, (self._goals, self._channels, 1)))
        return *steps, self._finish_step()
