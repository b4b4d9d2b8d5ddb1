"""The operators that divide by the degrees of freedom."""

from __future__ import annotations

import functools
import numbers
from typing import Never

import attrs

from gpureduce._advice import advising
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._typing import R
from gpureduce.ops._binop import BinOp
from gpureduce.ops._definitions import BuiltIn


class SpreadOp(BinOp[R]):
    """`ops.var`, `ops.std` or `ops.stats`. Call it to get the same operator with another `ddof`."""

    @functools.partial(advising, subject="the operator")
    def __call__(self, *values: Never, ddof: float = 0) -> SpreadOp[R]:
        """The variance is divided by the count less `ddof`, as in NumPy."""
        name = self._name.partition("(")[0]
        if values:
            raise ArgumentTypeError(
                f"ops.{name} takes only ddof, by name, as in gr.reduce(values, ops.{name}(ddof=1))"
            )
        if not isinstance(ddof, numbers.Real):
            raise ArgumentTypeError(f"ddof must be a number, not {ddof!r}")
        if not abs(ddof) < 2**63:
            raise ArgumentError(f"ddof must be finite, and less than 2**63 in size, not {ddof!r}")
        assert isinstance(self._definition, BuiltIn)
        definition = attrs.evolve(self._definition, ddof=float(ddof))
        return self._of(definition, True, f"{name}(ddof={ddof})" if ddof else name)
