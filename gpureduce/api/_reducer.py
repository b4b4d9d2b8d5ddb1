"""What the four classes that reduce with an operator share."""

from __future__ import annotations

from gpureduce._typing import R
from gpureduce.algorithms._fold import Request
from gpureduce.algorithms.reduce._reduce import reduce
from gpureduce.api._declaring import prop, with_properties
from gpureduce.api._properties import Weighted, WithOut
from gpureduce.api._work import Work
from gpureduce.groups._kinds import Groups
from gpureduce.inputs._selection import SelectedInput
from gpureduce.ops._binop import BinOp, check_operator
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._recording import Recording, Result


@with_properties
class Reducer(WithOut, Weighted, Work[R]):
    """A subclass adds the properties for its kind of source, and gives `_request`."""

    op: BinOp[R] = prop(check_operator, kw_only=False)

    @property
    def _request(self) -> Request:
        """What the user has fixed of the launch shape."""
        raise NotImplementedError

    def _compute(
        self, recording: Recording, input: SelectedInput, groups: Groups, captures: Captures
    ) -> Result:
        return reduce(recording, input, self._operator(input, captures), groups, self._request)
