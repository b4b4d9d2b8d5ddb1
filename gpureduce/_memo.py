"""`memoised`, the one way in which the library remembers what a function gave.

The key is the arguments, so each must be an immutable value, and none may hold a user's buffer or
texture. Whatever does depend on those is found by `key_of` (see _keys.py), which keeps none alive.
Memoise only what is slow to make, or what must be the same object each time.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def memoised(function: Function, size: int = 512) -> Function:
    """Keeps the `size` latest results. Arguments of different types, as 1 and 1.0, differ.

    If the first parameter is `device`, the results are kept on that device, and are freed with it.
    """
    cache = functools.lru_cache(size, typed=True)
    if next(iter(inspect.signature(function).parameters), None) != "device":
        return cast(Function, cache(function))

    @functools.wraps(function)
    def on_device(device: Any, *args: Any, **named: Any) -> Any:
        try:
            cached = device._gpureduce[function]
        except (AttributeError, KeyError):
            new = cache(functools.partial(function, device))
            cached = vars(device).setdefault("_gpureduce", {}).setdefault(function, new)
        return cached(*args, **named)

    return cast(Function, on_device)


def memoised_up_to(size: int) -> Callable[[Function], Function]:
    """`memoised` with another size, for results that are very large or very many."""
    return functools.partial(memoised, size=size)
