"""Cuts a tensor into named parts."""

from __future__ import annotations

import itertools
import re
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import attrs

from gpureduce._checks import instance_of, integer
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._typing import NumPyArray
from gpureduce.tensors._contents import Contents, Part, Transformed
from gpureduce.tensors._tensor import Tensor


def _replacements(rename: Mapping[str, str]) -> Mapping[str, str]:
    if not isinstance(rename, Mapping) or not all(
        isinstance(text, str) for pair in rename.items() for text in pair
    ):
        raise ArgumentTypeError(f"rename maps strings to strings, as in {{'a': 'x'}}: {rename!r}")
    if "" in rename:
        raise ArgumentError("rename cannot replace the empty string; name a part of the name")
    return types.MappingProxyType(dict(rename))


def _size(size: int | None) -> int | None:
    return None if size is None else int(integer(0)(size, "size"))


@attrs.frozen(eq=False)
class Split:
    """Describes one part for `split_dim`.

    Args:
        rename: Maps substrings of the tensor's name to their replacements. All are replaced in one
            pass, so `{"a": "b", "b": "a"}` swaps. The longer of two matches wins.
        size: The part's length along the axis. Splits with no size share what is left equally.
        fn: Turns a copy of the whole part into another array, each time the part is read. The
            function is first tried on zeros to learn the result's `shape` and `dtype`, so these
            must not depend on the values.

    Examples:
        >>> from gpureduce.tensors import Split, Tensor, split_dim
        >>> fused = Tensor("layer.qk", np.zeros((4, 3), np.float32))
        >>> query, key = Split({"qk": "q"}, size=1), Split({"qk": "k"}, fn=np.transpose)
        >>> list(split_dim(fused, 1, query, key))
        [<Tensor 'layer.q' float32[4, 1]>, <Tensor 'layer.k' float32[2, 4]>]
    """

    rename: Mapping[str, str] = attrs.field(converter=_replacements)
    size: int | None = attrs.field(default=None, converter=_size)
    fn: Callable[[NumPyArray], Any] | None = None

    def __attrs_post_init__(self) -> None:
        if self.fn is not None and not callable(self.fn):
            raise ArgumentTypeError(f"fn must be a function of an array, not {self.fn!r}")


def split_dim(tensor: Tensor, axis: int, *splits: Split) -> Iterator[Tensor]:
    """Cuts a tensor into consecutive parts along an axis. It reads no data.

    Args:
        tensor: The tensor to cut.
        axis: The axis to cut along. A negative axis counts from the last.
        *splits: The name, the size and the function of each part. Together the parts must cover
            the whole axis.

    Returns:
        An iterator that gives a tensor for each split, in order.

    Examples:
        >>> from gpureduce.tensors import Split, Tensor, split_dim
        >>> fused = Tensor("layer.qk", np.float32([3, 1, 4, 1]))
        >>> for part in split_dim(fused, 0, Split({"qk": "q"}), Split({"qk": "k"})):
        ...     print(part.name, part.numpy())
        layer.q [3. 1.]
        layer.k [4. 1.]
    """
    instance_of(Tensor, "a Tensor(name, array)")(tensor, "tensor")
    for split in splits:
        instance_of(Split, "a Split")(split, "each split")
    if not splits:
        raise ArgumentError("split_dim needs at least one Split")
    shape = tensor.shape
    if not shape:
        raise ArgumentError(f"{tensor.name!r} is a scalar, and has no axis to split")
    axis = integer(-len(shape), len(shape) - 1)(axis, f"the axis of the shape {shape}")
    sizes = _sizes(splits, shape[axis], f"axis {axis} of {tensor.name!r}")
    return _parts(tensor.name, tensor._contents, axis, splits, sizes)


def _sizes(splits: Sequence[Split], length: int, what: str) -> list[int]:
    given = [split.size for split in splits if split.size is not None]
    left, sharers = length - sum(given), len(splits) - len(given)
    if left < 0 or (left and not sharers):
        raise ArgumentError(
            f"the sizes {given} add up to {sum(given)}, but {what} is {length} long"
        )
    if sharers and left % sharers:
        raise ArgumentError(
            f"{sharers} splits with no size cannot share the remaining {left} of {what} equally; "
            "give them sizes"
        )
    return [left // sharers if split.size is None else split.size for split in splits]


def _parts(
    name: str, whole: Contents, axis: int, splits: Sequence[Split], sizes: list[int]
) -> Iterator[Tensor]:
    box = [slice(0, length) for length in whole.shape]
    for split, end, size in zip(splits, itertools.accumulate(sizes), sizes, strict=True):
        box[axis] = slice(end - size, end)
        part = Part(whole, tuple(box))
        contents = part if split.fn is None else Transformed(part, split.fn)
        yield Tensor._of(_renamed(name, split.rename), contents)


def _renamed(name: str, rename: Mapping[str, str]) -> str:
    """Where several substrings start at one place, the longest wins."""
    pattern = "|".join(map(re.escape, sorted(rename, key=len, reverse=True)))
    return re.sub(pattern, lambda match: rename[match[0]], name) if rename else name
