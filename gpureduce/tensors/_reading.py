"""Gives every library's complaints about a file one form."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path

from gpureduce._errors import ArgumentError, ReduceError


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns a parser's error into an ArgumentError. The system's own errors stay as they are."""
    try:
        yield
    except (ReduceError, ImportError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.filename:
            raise
        # Parsers meet the end of a file with anything from EOFError to IndexError.
        kind = path.suffix.lower()
        raise ArgumentError(f"{path}: truncated, damaged or not a {kind} file ({error})") from error
