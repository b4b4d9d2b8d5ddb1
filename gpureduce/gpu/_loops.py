"""Finds the event loop that runs on this thread, so that another thread can call back on it."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import sys
import threading
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

Callback = Callable[[], object]


class EventLoop(NamedTuple):
    schedule: Callable[[Callback], object]
    # Makes an event that the running task can await. None where the loop runs no task of ours.
    new_event: Callable[[], Any] | None
    # Gives the loop a turn. None for a loop whose turns take too long to spin on.
    sleep: Callable[[float], Awaitable[None]] | None = None

    def call_soon(self, callback: Callback) -> None:
        """Any thread may call this. A loop that has ended drops the callback."""
        with contextlib.suppress(RuntimeError):
            self.schedule(callback)


def running_loop() -> EventLoop | None:
    # rendercanvas may run its tasks within another library's loop. This hook is the inner loop's.
    hook: Any = sys.get_asyncgen_hooks().firstiter
    library = "" if hook is None else str(getattr(hook, "__module__", "")).partition(".")[0]
    if library == "rendercanvas":
        event = sys.modules["rendercanvas.utils.asyncadapter"].Event
        return EventLoop(functools.partial(_schedule_on_canvas_loop, hook.__self__), event)
    if library == "trio":
        trio = sys.modules["trio"]
        return EventLoop(trio.lowlevel.current_trio_token().run_sync_soon, trio.Event, trio.sleep)
    # This also finds other implementations of asyncio's loop, such as uvloop.
    if loop := asyncio._get_running_loop():
        return EventLoop(loop.call_soon_threadsafe, asyncio.Event, asyncio.sleep)
    return _toolkit_loop()


def _toolkit_loop() -> EventLoop | None:
    """Finds rendercanvas's loop from a GUI toolkit's own callback, such as a Qt slot."""
    if threading.current_thread() is threading.main_thread():
        for module in "rendercanvas.qt", "rendercanvas.wx", "rendercanvas.raw":
            loop = getattr(sys.modules.get(module), "loop", None)
            if loop is not None and loop._BaseLoop__state not in ("off", "ready"):
                return EventLoop(functools.partial(_schedule_on_canvas_loop, loop), None)
    return None


def _schedule_on_canvas_loop(loop: Any, callback: Callback) -> None:
    """Uses private names, since rendercanvas's public calls would restart a stopped loop.

    Only the loop's own thread can be sure that the loop still runs, so that thread makes the call.
    """

    def on_the_loop() -> None:
        if loop._BaseLoop__state != "off":
            loop.call_soon(callback)

    if loop._BaseLoop__state != "off":
        loop._rc_call_soon_threadsafe(on_the_loop)
