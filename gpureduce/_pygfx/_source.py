"""Finds the data behind a pygfx or fastplotlib object, and says what it means."""

from __future__ import annotations

import operator
import re
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import attrs
import numpy as np
import pygfx as gfx

from gpureduce._advice import advising
from gpureduce._errors import ArgumentTypeError
from gpureduce._pygfx._upload import current_buffer, current_texture, has_padded_alpha
from gpureduce.inputs._described import Described
from gpureduce.runtime._array import Array

_VERTEX_KINDS = {"uint": "u", "unorm": "u", "sint": "i", "snorm": "i", "float": "f"}


@advising
def source(obj: Any) -> _Source:
    """Makes a source for any work from the data of a pygfx or fastplotlib object.

    The object need not have been drawn. Each use first uploads the changes that pygfx knows of.
    Values have the units of the array that you gave to pygfx, so uint8 gives 0 to 255.

    Args:
        obj: A pygfx `Texture`, `TextureMap` or `Buffer`. Or a geometry or world object, which gives
            its `grid` or else its `positions`. Or a fastplotlib graphic or one of its features. Or
            a function that returns one of these at each use.

    Returns:
        The source. That of a buffer has the views of a `gr.Array`, as in
        `source(mesh.instance_buffer)["matrix"]`, and can serve as `out`.

    Examples:
        >>> import pygfx as gfx
        >>> from gpureduce.pygfx import source
        >>> print(gr.reduce(source(gfx.box_geometry(2, 4, 6)), ops.max))
        [1. 2. 3.]
    """
    if not callable(obj):
        _resources_of(obj)  # reports a wrong object where it is given
    return _Source(obj)


@attrs.frozen(eq=False)
class _Source:
    obj: Any
    # The indexing, reshaping and transposing to apply to a buffer's items, in order.
    steps: tuple[Callable[[Array], Array], ...] = ()

    # Python would loop by indexing, which here never runs out.
    __iter__ = None

    def __getitem__(self, key: Any) -> _Source:
        """A field or an index of a buffer's items, as for a `gr.Array`."""
        return self._then(operator.itemgetter(key))

    def reshape(self, *shape: Any) -> _Source:
        return self._then(operator.methodcaller("reshape", *shape))

    def transpose(self, *axes: Any) -> _Source:
        return self._then(operator.methodcaller("transpose", *axes))

    @property
    def T(self) -> _Source:
        return self.transpose()

    def _then(self, step: Callable[[Array], Array]) -> _Source:
        return attrs.evolve(self, steps=(*self.steps, step))

    def __array__(self, *args: Any, **keywords: Any) -> NoReturn:
        """NumPy would otherwise make an array that holds this one object."""
        raise ArgumentTypeError(
            "a pygfx source is no host array; gr.Map(source).reduce_sync() copies its values to "
            "the host, and source[...]() gives a gr.Array of a buffer's present items"
        )

    def __call__(self) -> Any:
        return self._describe().source

    def _describe(self) -> Described:
        found = _resources_of(self.obj() if callable(self.obj) else self.obj)
        if isinstance(found, gfx.Buffer) and (self.steps or _is_structured(found)):
            items = _items_of(found)
            for step in self.steps:
                items = step(items)
            return Described(items, {})
        if self.steps:
            raise ArgumentTypeError(
                "only a buffer can be indexed; for a texture, set region or layer"
            )
        if isinstance(found, gfx.Buffer):
            return Described(current_buffer(found), _buffer_facts(found))
        if isinstance(found, gfx.Texture):
            return Described(current_texture(found), _texture_facts(found))
        return Described(_current_tiles(found), _texture_facts(found.flat[0]))


def _resources_of(obj: Any) -> Any:
    """A buffer, a texture, or an array of the textures that tile a large image or volume."""
    if isinstance(obj, gfx.Texture | gfx.Buffer):
        return obj
    if isinstance(obj, gfx.TextureMap):
        return obj.texture
    if isinstance(obj, gfx.WorldObject) and obj.geometry is not None:
        return _resources_of(obj.geometry)
    if isinstance(obj, gfx.Geometry):
        for name in ("grid", "positions"):
            if (resource := getattr(obj, name, None)) is not None:
                return resource
    # fastplotlib is optional. A caller who has one of its objects has imported it already.
    if fastplotlib := sys.modules.get("fastplotlib"):
        feature = getattr(obj, "data", None) if isinstance(obj, fastplotlib.Graphic) else obj
        if isinstance(feature, fastplotlib.graphics.features.GraphicFeature):
            for name in ("buffer", "texture"):
                if (held := getattr(feature, name, None)) is not None:
                    return held.item() if isinstance(held, np.ndarray) and held.size == 1 else held
    raise ArgumentTypeError(
        f"found no texture or buffer in this {type(obj).__name__}; pass a pygfx Texture or Buffer, "
        "a geometry or world object with a grid or positions, or one fastplotlib graphic"
    )


def _current_tiles(tiles: np.ndarray[Any, Any]) -> list[Any]:
    """Rows of textures. A volume that is also tiled in depth can only be a flat list."""
    if tiles.ndim == 3 and len(tiles) > 1:
        return [current_texture(tile) for tile in tiles.flat]
    return [[current_texture(tile) for tile in row] for row in tiles.reshape(tiles.shape[-2:])]


def _texture_facts(texture: gfx.Texture) -> dict[str, Any]:
    facts: dict[str, Any] = {"raw": True}
    if has_padded_alpha(texture):
        facts["channels"] = "rgb"
    if texture.colorspace.startswith("yuv"):
        facts["layer"] = 0  # luma; the chroma layer of yuv420p is half padding
    return facts


def _is_structured(buffer: gfx.Buffer) -> bool:
    return isinstance(buffer.data, np.ndarray) and buffer.data.dtype.names is not None


def _items_of(buffer: gfx.Buffer) -> Array:
    if _is_structured(buffer):
        return Array(current_buffer(buffer), buffer.data.dtype, buffer.data.shape)
    facts = _buffer_facts(buffer)
    components = facts.get("components", buffer.itemsize // 4)
    shape = (buffer.nitems, components) if components > 1 else (buffer.nitems,)
    return Array(current_buffer(buffer), facts.get("dtype", np.float32), shape)


def _buffer_facts(buffer: gfx.Buffer) -> dict[str, Any]:
    facts = {"byte_size": buffer.nbytes}
    if (dtype := _element_dtype(buffer)) is not None:
        facts |= {"dtype": dtype, "components": buffer.itemsize // dtype.itemsize}
    return facts


def _element_dtype(buffer: gfx.Buffer) -> np.dtype[Any] | None:
    """The format comes first, since the data may be plain bytes. It is like "3xf4" or "uint8x4"."""
    if short := re.fullmatch(r"(?:\d+x)?([uif][124])", buffer.format or ""):
        return np.dtype(short[1])
    if vertex := re.fullmatch(r"([a-z]+)(8|16|32)(?:x\d)?", buffer.format or ""):
        return np.dtype(f"{_VERTEX_KINDS[vertex[1]]}{int(vertex[2]) // 8}")
    return None if buffer.view is None else np.dtype(buffer.view.dtype.newbyteorder("="))
