"""Checks the properties that are read beside a source: `where`, `mask`, `weights` and `by`."""

from __future__ import annotations

import functools
from typing import Any

import attrs
import numpy as np

from gpureduce._boxes import whole_box
from gpureduce._errors import ArgumentTypeError
from gpureduce._reactive import Interpreted
from gpureduce.api._by import Keying
from gpureduce.api._sourced import Sourced
from gpureduce.inputs._host import host_array, is_host_array
from gpureduce.inputs._kinds import HOST_ARRAYS, kind_of
from gpureduce.inputs._side_inputs import HostCopy, check_dtype
from gpureduce.inputs._sources import members_of
from gpureduce.ir._param import Capturable
from gpureduce.ops._expressions import expression_of


def check_function(value: Any, name: str) -> Interpreted:
    return Interpreted(value, expression_of(value, name))


def check_where(value: Any, name: str, work: Sourced) -> Any:
    """An array of bools becomes a side input, as `mask` does. Anything else must be a function."""
    is_array = isinstance(value, Capturable) or (kind_of(value) and not np.isscalar(value))
    if is_array and not callable(value):
        return check_side_input(value, name, work)
    return check_function(value, name)


def check_side_input(value: Any, name: str, work: Sourced) -> Any:
    check_is_no_name(name, value)
    accept = functools.partial(_accepted, work)
    if name == "by" and (keying := Keying.of(value, members_of(work.source)[0], accept)):
        return Interpreted(value, keying)
    source = accept(value, name)
    return Interpreted(value, source) if isinstance(source, HostCopy) else source


def check_is_no_name(name: str, value: Any) -> None:
    if isinstance(value, str) and value.isidentifier() and value != "x":
        raise ArgumentTypeError(
            f"{name} takes an array, not the name of one; write {name}=table[{value!r}]"
        )


def _accepted(work: Sourced, value: Any, name: str) -> Any:
    """Beside a source on the GPU, a host array is copied, so that it need be uploaded only once."""
    if is_host_array(value):
        check_dtype(name, host_array(value, name).dtype)
    source = work._accept(value, name, leads=False)
    if callable(source) or kind_of(source) is not HOST_ARRAYS:
        return source
    if kind_of(members_of(work.source)[0]) is HOST_ARRAYS:
        return source
    array = host_array(source)
    return HostCopy(attrs.evolve(array, data=array.read(whole_box(array.shape)).copy()))
