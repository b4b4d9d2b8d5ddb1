"""Writes to the terminal. What comes from a file is shown as text, never obeyed."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segments
from rich.table import Table

_NARROWEST_NAMES = 24
_GAP = 2


def new_console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def printable(text: str, encoding: str = "utf-8") -> str:
    """Spells out control characters, which could start a new line or command the terminal."""
    spelled = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
    return spelled.encode(encoding, "backslashreplace").decode(encoding)


def print_line(console: Console, text: str, style: str | None = None) -> None:
    console.out(printable(text, console.encoding), style=style)


def print_json(console: Console, value: Any) -> None:
    console.out(json.dumps(value, indent=2, allow_nan=False))


def print_table(
    console: Console, headers: Sequence[str], rows: Sequence[Sequence[str]], text_columns: int
) -> None:
    """The columns after the first `text_columns` hold numbers, and a "non-finite" one is flagged.

    A number is never cut: in a narrow terminal the first column folds, and then lines run over.
    """
    cells = [[printable(cell, console.encoding) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(headers, *cells, strict=True)]
    others = sum(widths[1:]) + _GAP * (len(widths) - 1)
    if console.is_terminal:
        widths[0] = min(widths[0], max(console.width - others, _NARROWEST_NAMES))
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    if console.options.ascii_only:
        table.box, table.padding = None, (0, _GAP, 0, 0)
    for place, (header, width) in enumerate(zip(headers, widths, strict=True)):
        justify: Any = "left" if place < text_columns else "right"
        table.add_column(header, justify=justify, width=width, overflow="fold")
    for row in cells:
        is_flagged = dict(zip(headers, row, strict=True)).get("non-finite", "0") != "0"
        table.add_row(*row, style="red" if is_flagged else None)
    segments = console.render(table, console.options.update_width(widths[0] + others))
    console.print(Segments(segments), crop=False, end="")
