"""What a worker needs to turn chunks into the arguments of a work."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import attrs
import numpy as np

from gpureduce._boxes import Box, Shape, box_shape
from gpureduce._typing import DType
from gpureduce.api._asarray import asarray
from gpureduce.api._by import Keying
from gpureduce.api._types import Among, Bins
from gpureduce.api._work import Work
from gpureduce.inputs._host import check_chunk
from gpureduce.inputs._sources import Zipped, position
from gpureduce.runtime._array import Array

W = TypeVar("W", bound=Work)


@attrs.frozen
class Operand:
    """Stands for the chunk of one of a source's arrays. That array's shape may broadcast."""

    number: int
    dtype: DType
    shape: Shape
    # For `gr.vectors`, the array's last axis, which `shape` lacks.
    row: Shape = ()

    def shape_in(self, box: Box) -> Shape:
        lengths = box_shape(box)[len(box) - len(self.shape) :]
        pairs = zip(self.shape, lengths, strict=True)
        return (*(1 if own == 1 else length for own, length in pairs), *self.row)


class Survey(NamedTuple):
    """What is known of the keys once any pass over them is done."""

    # The number of groups along each of their axes.
    groups: Shape = ()
    # For each key, the `(min, max)` of its values if it is a `gr.bins` with no range. Else None.
    ranges: tuple[Any, ...] = ()


class TaskChunks(NamedTuple):
    """The elements of one task, and its chunk of each array."""

    box: Box
    chunks: Mapping[int, Any]


@attrs.frozen
class Reader:
    """A work's arguments, with an `Operand` in the place of each array."""

    # The source, or the members of its zip. Each is an `Operand` or `gr.position`.
    members: tuple[Any, ...]
    # By the name of its property: an `Operand`, a captured function, or the meaning of `skip`.
    properties: dict[str, Any]
    # As in `Keying`, with operands for its sources.
    keys: tuple[Any, ...] = ()

    @property
    def first(self) -> Operand:
        return next(each for each in self.members if isinstance(each, Operand))

    @property
    def operands(self) -> list[Operand]:
        values = *self.members, *self.properties.values(), *Keying(self.keys).values
        return [each for each in values if isinstance(each, Operand)]

    def arguments(self, block: TaskChunks, survey: Survey) -> dict[str, Any]:
        def given(value: Any) -> Any:
            if not isinstance(value, Operand):
                return value
            chunk = np.asanyarray(block.chunks[value.number])
            check_chunk(chunk, value.shape_in(block.box), value.dtype)
            return chunk

        def key_of(key: Any, ends: Any) -> Any:
            if not isinstance(key, Bins | Among):
                return given(key)
            found: dict[str, Any] = {} if ends is None else {"range": range_on_gpu(ends)}
            return attrs.evolve(key, values=given(key.values), **found)

        arguments = {name: given(value) for name, value in self.properties.items()}
        if self.keys:
            arguments["by"] = tuple(map(key_of, self.keys, survey.ranges))
            arguments["groups"] = survey.groups
        return arguments | {"source": _source(self.members, given)}

    def open(self, kind: type[W], block: TaskChunks, survey: Survey, **others: Any) -> W:
        work = kind(**self.arguments(block, survey) | others)
        work._origin = tuple(part.start for part in block.box)
        return work

    def open_empty(self, kind: type[W], **others: Any) -> W:
        """A work with the same types but no elements or groups, which merges or finishes."""
        transform, weights = self.properties.get("transform"), self.properties.get("weights")
        shape = (0,) * max(1, *(len(each.shape) for each in self.operands))

        def empty(each: Any) -> Any:
            return np.empty(shape + each.row, each.dtype) if isinstance(each, Operand) else each

        source = _source(self.members if transform else (self.first,), empty)
        others |= {"transform": transform, "weights": empty(weights)}
        return kind(source=source, **others)


def _source(members: tuple[Any, ...], given: Callable[[Any], Any]) -> Any:
    are_vectors = tuple(each is not position and bool(each.row) for each in members)
    if are_vectors == (False,):
        return given(members[0])
    return Zipped(tuple(map(given, members)), are_vectors)


def range_on_gpu(found: Any) -> Array:
    """Uploads a `(min, max)`. Edges then match those of a work that finds its own range."""
    ends = np.empty(found.min.shape, [("min", found.min.dtype), ("max", found.max.dtype)])
    ends["min"], ends["max"] = found
    return asarray(ends)
