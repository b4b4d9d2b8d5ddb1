"""Errors that point into the user's source."""

from attrs import frozen

from gpureduce._errors import ArgumentError, ReduceError


@frozen
class SourceSpan:
    """A span of one source line. Lines count from 1, and columns are characters from 0."""

    file: str
    line: int
    column: int
    width: int
    text: str

    def __str__(self) -> str:
        shown = self.text.strip()
        indent = len(self.text) - len(self.text.lstrip())
        caret = " " * (self.column - indent) + "^" * max(self.width, 1)
        return f'  File "{self.file}", line {self.line}\n    {shown}\n    {caret}'


class PositionedError(ReduceError):
    """An error whose message ends with the line at fault, where that is known."""

    def __init__(self, reason: str, position: SourceSpan | None = None) -> None:
        super().__init__(reason, position)
        self.reason = reason
        self.position = position

    def __str__(self) -> str:
        return f"{self.reason}\n{self.position}" if self.position else self.reason


class TranslationError(PositionedError, ArgumentError):
    """A Python function cannot run on the GPU. The message shows the line at fault, if known.

    This error is a `ReduceError` and a `ValueError`.

    Attributes:
        reason (str): The message without the line.
        position (SourceSpan | None): The `file`, `line` and `column` at fault, or None. Lines count
            from 1, and columns from 0.
    """


class OutOfRangeError(PositionedError, IndexError):
    """`interpret` met an index outside its buffer. The message shows the line at fault, if known.

    This error is a `ReduceError` and an `IndexError`.

    Attributes:
        reason (str): The message without the line. It names the index, the buffer and the thread.
        position (SourceSpan | None): The `file`, `line` and `column` at fault, or None. Lines count
            from 1, and columns from 0.
    """


class VerificationError(ArgumentError):
    """A kernel breaks a rule of the IR. The message names the rule.

    This error is a `ReduceError` and a `ValueError`.
    """


class NeedsConstant(Exception):
    """A captured number was replaced by a Param, but is used where only a constant will do.

    The argument is the function's `Definition`. The catcher translates again with the constant.
    """


class Refusal(Exception):
    """Raised inside the front end, which adds the position and raises a TranslationError."""
