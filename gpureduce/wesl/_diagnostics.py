"""Errors that point into a shader's source."""

import difflib
from collections.abc import Iterable

import attrs

from gpureduce._errors import ReduceError

_SHOWN_WIDTH = 160


class WeslError(ReduceError, ValueError):
    """A shader is wrong. The message shows the line at fault, if there is one.

    This error is a `ReduceError` and a `ValueError`.

    Attributes:
        file (str | None): The name of the file at fault, or None if no file is.
        line (int | None): The line, counted from 1, or None if no place is at fault.
        column (int | None): The column, counted from 1, or None if no place is at fault.

    Examples:
        >>> from gpureduce.wesl import WeslError, link
        >>> try:
        ...     link({"main.wesl": "const N = ;"}, "main.wesl")
        ... except WeslError as error:
        ...     print(error.file, error.line, error.column)
        main.wesl 1 11
    """

    def __init__(
        self,
        message: str,
        file: str | None = None,
        line: int | None = None,
        column: int | None = None,
    ) -> None:
        super().__init__(message)
        self.file = file
        self.line = line
        self.column = column


class ParseError(Exception):
    """A fault in a text whose file is not known, since parses are shared between files."""

    def __init__(self, message: str, offset: int) -> None:
        super().__init__(message)
        self.message = message
        self.offset = offset


@attrs.frozen
class Place:
    """A position in the text of a file."""

    file: str
    text: str = attrs.field(repr=False)
    offset: int

    @property
    def line(self) -> int:
        return self.text.count("\n", 0, self.offset) + 1

    @property
    def column(self) -> int:
        return self.offset - self.text.rfind("\n", 0, self.offset)

    def describe(self, message: str) -> str:
        """`file:line:column: message`, then the line itself with a mark under the place."""
        line, column = self.line, self.column
        start = max(self.offset - column + 1, self.offset - _SHOWN_WIDTH * 3 // 4)
        shown = self.text[start : start + _SHOWN_WIDTH].partition("\n")[0]
        shown = "".join(c if c.isprintable() or c == "\t" else "\ufffd" for c in shown)
        indent = "".join(c if c == "\t" else " " for c in shown[: self.offset - start])
        margin = " " * len(str(line))
        return f"{self.file}:{line}:{column}: {message}\n {line} | {shown}\n {margin} | {indent}^"

    def error(self, message: str, *notes: str) -> WeslError:
        text = "\n".join([self.describe(message), *notes])
        return WeslError(text, self.file, self.line, self.column)


def suggestion(name: str, choices: Iterable[str]) -> str:
    """The end of a sentence about a name that was not found."""
    close = difflib.get_close_matches(name[:100], list(choices), n=1)
    return f"; did you mean `{close[0]}`?" if close else ""
