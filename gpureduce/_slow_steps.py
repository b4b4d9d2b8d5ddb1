"""Lets a thread that must not stall turn back before it parses, translates, links or compiles.

Each of those steps is cached, and calls `before_slow_step` only when its cache misses. Once another
thread has filled the caches, the first thread gets through.
"""

import threading


class WouldStall(BaseException):
    """Not an `Exception`, so that no handler of errors on the way takes it for one."""


class _WithoutStalling(threading.local):
    depth = 0

    def __enter__(self) -> None:
        self.depth += 1

    def __exit__(self, *exception: object) -> None:
        self.depth -= 1


without_stalling = _WithoutStalling()
"""Within `with without_stalling`, a slow step on this thread raises `WouldStall` instead."""


def before_slow_step() -> None:
    if without_stalling.depth:
        raise WouldStall
