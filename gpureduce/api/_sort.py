"""Sorting, and the distinct values that follow from it."""

from __future__ import annotations

import attrs

from gpureduce._checks import boolean
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._reactive import reactive
from gpureduce.algorithms.sort._sort import sort
from gpureduce.algorithms.sort._unique import unique
from gpureduce.api._select import Choosing, Listing
from gpureduce.groups._kinds import Along, Groups
from gpureduce.inputs._selection import SelectedInput
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._recording import Recording, Result


def _descending(value: object) -> bool:
    """`numpy.sort` takes its axis in this place, so 0 and 1 must not pass for bools."""
    if type(value) is int:
        raise ArgumentTypeError(
            f"descending must be True or False, not {value}; for an axis, write axis={value}"
        )
    return boolean(value, "descending")


@reactive
class Sort(Listing):
    """What `Select` would give, in the order of the values. Equal ones stay in source order.

    −0 equals 0, and a NaN is the greatest. With `indices` it gives the elements' indices instead.
    Along an `axis` the result has the source's shape, as in `numpy.sort`. With `by` or `segments`,
    the groups follow each other, and `offsets` says where.
    """

    _OFFERS = ("axis", "by", "segments", "out")

    descending: bool = attrs.field(default=False, converter=_descending, kw_only=False)

    def _list(self, recording: Recording, input: SelectedInput, groups: Groups) -> Result:
        if isinstance(groups, Along) and isinstance(self.axis, tuple):
            raise ArgumentError(
                f"a sort runs along one axis, so axis must be one number, not {self.axis}"
            )
        return sort(
            recording, input, groups if self._has_grouping else None, self.descending, self.indices
        )

    def _kept_axes(self, input: SelectedInput, groups: Groups) -> tuple[bool, bool]:
        return isinstance(groups, Along) and self._has_grouping, False


@reactive
class Unique(Choosing):
    """The distinct selected values in rising order, and how often each occurs: `(values, counts)`.

    As in `numpy.unique`, all NaNs count as one value. `output` has records with the fields "values"
    and "counts", and a work that reads it sees only those that were found.
    """

    _OFFERS = ()

    def _compute(
        self, recording: Recording, input: SelectedInput, groups: Groups, captures: Captures
    ) -> Result:
        return unique(recording, input)
