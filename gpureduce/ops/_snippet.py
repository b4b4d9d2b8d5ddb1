"""A WESL module together with the run-time parameters that it reads."""

from __future__ import annotations

import attrs

from gpureduce.ir._param import Word


@attrs.frozen
class Snippet:
    """The text reads its k-th parameter as `gpureduce::params::word(FIRST_PARAM + k)`."""

    text: str
    params: tuple[Word, ...] = ()
