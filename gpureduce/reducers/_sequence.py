"""Several pieces of work, recorded as one."""

from __future__ import annotations

import itertools
from typing import Any

import wgpu

from gpureduce._errors import ArgumentTypeError
from gpureduce.reducers._work import check_recorder


def fits_in_a_pass(part: Any) -> bool:
    return callable(getattr(part, "dispatches", None))


def check_recordable(part: Any) -> None:
    if not fits_in_a_pass(part) and not callable(getattr(part, "commands", None)):
        raise ArgumentTypeError(
            f"{part!r} has neither commands(encoder) nor dispatches(compute_pass), "
            "so it cannot be recorded"
        )


class Sequence:
    """Records its parts in order. Neighbours that have `dispatches` share one compute pass.

    If a part raises, those before it stay recorded, and the encoder can still be submitted.
    """

    def __init__(self, *parts: Any) -> None:
        self._parts: list[Any] = []
        for part in parts:
            check_recordable(part)
            self._parts += part._parts if isinstance(part, Sequence) else [part]

    def commands(self, encoder: wgpu.GPUCommandEncoder) -> None:
        check_recorder(encoder, wgpu.GPUCommandEncoder)
        for shares_a_pass, parts in itertools.groupby(self._parts, fits_in_a_pass):
            if not shares_a_pass:
                for part in parts:
                    part.commands(encoder)
                continue
            compute_pass = encoder.begin_compute_pass()
            try:
                for part in parts:
                    part.dispatches(compute_pass)
            finally:
                # An open pass would spoil the caller's whole encoder.
                compute_pass.end()

    def dispatches(self, compute_pass: wgpu.GPUComputePassEncoder) -> None:
        for part in self._parts:
            if not fits_in_a_pass(part):
                raise ArgumentTypeError(
                    f"{part!r} cannot record into a compute pass; use commands(encoder) instead"
                )
        for part in self._parts:
            part.dispatches(compute_pass)
