"""Turns a standard output that is full or closed into an error that says so."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from typing import Any, TextIO, cast

from gpureduce._errors import ReduceError


@contextlib.contextmanager
def checked_stdout() -> Iterator[None]:
    if sys.stdout is None:
        raise ReduceError("cannot write to standard output: it is closed")
    with contextlib.redirect_stdout(cast(TextIO, _Checked(sys.stdout))):
        yield


class _Checked:
    """Flushes each write, so that a failure shows at once and not as Python exits."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            written = self._stream.write(text)
            self._stream.flush()
        except OSError as error:
            # Python would try the unwritten text again as it exits, unless the stream is closed.
            with contextlib.suppress(OSError):
                self._stream.close()
            raise ReduceError(f"cannot write to standard output: {error.strerror}") from error
        return written
