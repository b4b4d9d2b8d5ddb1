"""Keys that tell values apart without keeping them alive."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

_ATOMS = frozenset({type(None), type(...), int, str, bytes})
_LARGEST_ARRAY_BYTES = 1 << 16
# The types that `key_of` has found to count by identity. Remembering them skips its other tests.
_known_by_identity: set[type] = set()


def key_of(value: Any, objects: list[Any]) -> Hashable:
    """Equal keys mean the same value, for as long as what this adds to `objects` is alive.

    The key holds only the ids of those objects. If one of them takes no weak reference, the caller
    cannot tell when its id is reused, and must not keep the key.
    """
    kind: Any = type(value)
    if kind in _ATOMS:
        return value  # type: ignore[no-any-return]
    if kind in _known_by_identity:
        objects.append(value)
        return id, id(value)
    if isinstance(value, tuple):
        return kind, *[key_of(item, objects) for item in value]
    if kind is dict:
        return kind, key_of(tuple(value.items()), objects)
    if kind in (bool, float) or isinstance(value, np.generic):
        # The two zeros are equal, and so are 1 and True.
        return kind, np.asarray(value).tobytes()
    if kind is slice:
        return kind, key_of((value.start, value.stop, value.step), objects)
    if isinstance(value, np.dtype):
        return np.dtype, value
    if isinstance(value, np.ndarray):
        # Its contents may differ when it is next set.
        if kind is np.ndarray and value.nbytes <= _LARGEST_ARRAY_BYTES:
            return kind, value.dtype, value.shape, value.tobytes()
        value = object()
    elif not kind.__weakrefoffset__ and (slots := getattr(kind, "__slots__", ())):
        return kind, *[key_of(getattr(value, name), objects) for name in slots]
    else:
        _known_by_identity.add(kind)
    objects.append(value)
    return id, id(value)
