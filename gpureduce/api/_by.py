"""The property `by`: labels, functions, `gr.bins`, `gr.among`, and tuples of these."""

from __future__ import annotations

import inspect
import numbers
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
import wgpu
from numpy.typing import ArrayLike

from gpureduce._advice import advising
from gpureduce._checks import integer
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce.algorithms.histogram._records import check_no_range
from gpureduce.api._bins import check_bins, check_range
from gpureduce.api._types import Among, Bins, Function, Range, Source
from gpureduce.groups._keys import MOST_KEYS
from gpureduce.inputs._foreign import unmasked
from gpureduce.inputs._side_inputs import BINNED, MOST_GROUPS, SOUGHT
from gpureduce.inputs._sources import Composite, frozen
from gpureduce.ir._front_end._library import library_name
from gpureduce.ops._expressions import UserExpression, expression_of
from gpureduce.runtime._on_gpu import holds_gpu_values


@advising
def bins(values: Source | Function, bins: int | ArrayLike, range: Range | None = None) -> Bins:
    """Makes a key for `by` from the bin of a value, as `Histogram(values, bins, range)` finds it.

    The upper edge is in the last bin, and an element in no bin is left out. Another range or number
    of bins compiles nothing.

    Args:
        values: A source that broadcasts to the work's source, or a function that takes what `where`
            takes. Of a texture the red channel is read, as integers if the work has `raw=True`.
        bins: A number of equal bins, or their rising edges.
        range: `(low, high)` as numbers or `Param`s, one `Param` of two numbers, or a work with
            `ops.minmax`. With None it is the range of all finite values, selected or not.

    Returns:
        A key, which knows its number of groups.

    Examples:
        >>> x, height = np.float32([0.1, 0.2, 0.9]), np.float32([3, 5, 8])
        >>> print(gr.reduce(height, ops.sum, by=gr.bins(x, 2, (0, 1))))
        [8. 8.]
    """
    checked, ends = check_bins(bins).meaning, check_range(range)
    if isinstance(checked, tuple):
        check_no_range(ends)
    return Bins(_values(values, BINNED), checked, ends)


@advising
def among(labels: Source | Function, wanted: ArrayLike) -> Among:
    """Makes a key for `by` from the place of a label in a list, for ids that are sparse or huge.

    Args:
        labels: A source of integers that broadcasts to the work's source, or a function that takes
            what `where` takes.
        wanted: A host array of distinct integers in any order. An element with another label is
            left out.

    Returns:
        A key, which has a group for each of `wanted`.

    Examples:
        >>> ids, values = np.int32([900, 7, 900, 55]), np.float32([3, 1, 4, 1])
        >>> print(gr.reduce(values, ops.sum, by=gr.among(ids, [900, 7])))
        [7. 1.]
    """
    ids = None if holds_gpu_values(wanted) else unmasked(wanted, "wanted")
    if isinstance(wanted, list | tuple) and all(type(n) is int and 0 <= n < 2**64 for n in wanted):
        ids = np.array(wanted, np.uint64)  # NumPy would make floats of [2**63, 1].
    if ids is None or ids.ndim != 1 or (ids.size and ids.dtype.kind not in "biu"):
        found = "on the GPU" if ids is None else f"{ids.dtype} with the shape {ids.shape}"
        raise ArgumentTypeError(
            f"wanted must be a host array of integers with one axis, but it is {found}"
            + "; write sorted(wanted)" * isinstance(wanted, set | frozenset)
        )
    ids = ids.astype(np.uint64 if ids.dtype.kind == "u" else np.int64)
    rising = np.sort(ids)
    if (repeated := rising[1:][rising[1:] == rising[:-1]]).size:
        raise ArgumentError(f"the numbers in wanted must be distinct, but {repeated[0]} repeats")
    return Among(_values(labels, SOUGHT), ids)


def _values(given: Any, name: str) -> Any:
    if isinstance(given, Bins | Among):
        raise ArgumentTypeError(f"{name} must be a source or a function, not {given!r}")
    return expression_of(given, "by") if is_key_function(given) else frozen(given)


def is_key_function(value: Any) -> bool:
    """A function of no arguments is a source: it gives the labels themselves."""
    if isinstance(value, str | UserExpression) or library_name(value):
        return True
    if not callable(value) or hasattr(value, "_describe"):
        return False
    try:
        inspect.signature(value).bind()
    except TypeError:
        return True
    except ValueError:
        pass  # It has no signature.
    return False


@attrs.frozen(eq=False)
class Keying(Composite):
    """What `by` means, unless it is one source of labels."""

    # Each is a source of labels, a captured function, a `Bins` or an `Among`.
    keys: tuple[Any, ...]

    @property
    def values(self) -> list[Any]:
        """The source or the function that each key reads."""
        return [key.values if isinstance(key, Bins | Among) else key for key in self.keys]

    @property
    def sources(self) -> tuple[Any, ...]:
        return tuple(each for each in self.values if not isinstance(each, UserExpression))

    @classmethod
    def of(cls, value: Any, source: Any, accept: Callable[[Any, str], Any]) -> Keying | None:
        """None for one source of labels. `accept` checks a source, and gives what to keep of it."""
        if isinstance(value, Bins | Among) or is_key_function(value):
            value = (value,)
        elif not _holds_keys(value, source):
            return None
        if len(value) > MOST_KEYS:
            raise ArgumentError(f"by takes a tuple of up to {MOST_KEYS} keys, not {len(value)}")
        return cls(tuple(_accepted(key, accept) for key in value))


def _holds_keys(value: Any, source: Any) -> bool:
    """A tuple may also spell out labels, or be the list of textures that go with the source's."""
    if isinstance(value, list):
        return any(isinstance(item, Bins | Among) for item in value[:MOST_KEYS])
    if not isinstance(value, tuple):
        return False
    if isinstance(source, tuple) and all(isinstance(item, wgpu.GPUTexture) for item in value):
        return False
    return not all(isinstance(item, numbers.Number | np.bool_ | tuple) for item in value)


def _accepted(key: Any, accept: Callable[[Any, str], Any]) -> Any:
    if not isinstance(key, Bins | Among):
        return expression_of(key, "by") if is_key_function(key) else accept(key, "by")
    if isinstance(key.values, UserExpression):
        return key
    return attrs.evolve(key, values=accept(key.values, side_input_name(key)))


def side_input_name(key: Any) -> str:
    return {Bins: BINNED, Among: SOUGHT}.get(type(key), "by")


def check_groups(value: Any, name: str) -> int | tuple[int | None, ...]:
    count = integer(0, MOST_GROUPS)
    if getattr(value, "ndim", 0):
        raise ArgumentTypeError(f"{name} is the number of groups; give their labels as by=")
    if not isinstance(value, tuple | list):
        return int(count(value, name))
    return tuple(None if each is None else count(each, f"each of {name}") for each in value)
