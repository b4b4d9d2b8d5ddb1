"""A WESL module together with the run-time parameters that it reads."""

from __future__ import annotations

import attrs

from gpureduce.ir._param import Word


@attrs.frozen
class Snippet:
    """Its k-th parameter is the word `FIRST_PARAM + k` of kernels/params.wesl."""

    text: str
    params: tuple[Word, ...] = ()
