"""An input that tells which region is being read. See kernels/inputs/region.wesl.

Regions overlap, so an element has no one key. It is read once for each region that holds it, with
that region's number as its label.
"""

from __future__ import annotations

from typing import Any

import attrs

from gpureduce._boxes import Shape
from gpureduce.gpu._code import flags, mounted
from gpureduce.groups._overlapping import InRegions
from gpureduce.inputs._input import Chunk, Input, Placement, Signature
from gpureduce.inputs._selection import SelectedInput
from gpureduce.ops._elements import DTYPES
from gpureduce.runtime._view import View

_NUMBER, _LOOKED_UP = (
    Signature(mounted("source", "inputs/region.wesl", flags(*each)), DTYPES["u32"], "buffer")
    for each in ((), ("LOOKED_UP",))
)


@attrs.frozen(eq=False)
class RegionNumber(Input):
    regions: InRegions
    resources: dict[str, Any] = attrs.Factory(dict)

    @classmethod
    def of(cls, shape: Shape, regions: InRegions) -> RegionNumber:
        return cls(_NUMBER, shape, regions)

    @classmethod
    def looked_up(cls, shape: Shape, regions: InRegions, table: View) -> RegionNumber:
        """Gives the region's row of a table of uint32, with a plane for each column."""
        planes = table.shape[1]
        resources = {"table": {"planes": planes}, "items": table.buffer}
        return cls(_LOOKED_UP, shape, regions, resources, planes=planes)

    @property
    def is_packed(self) -> bool:
        return True

    def place(self, chunk: Chunk) -> Placement:
        return Placement(self.resources)


def labelling_regions(input: Input) -> InRegions | None:
    """The regions whose numbers are the input's labels, or None if it has no such labels."""
    side_inputs = input.side_inputs if isinstance(input, SelectedInput) else ()
    labels = (own for each in side_inputs if each.role == "label" for own in each.inputs)
    return next((each.regions for each in labels if isinstance(each, RegionNumber)), None)
