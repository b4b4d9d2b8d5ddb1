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

    In a narrow terminal the first column folds, and columns that still do not fit go on in another
    table below. A number is never cut.
    """
    cells = [[printable(cell, console.encoding) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(headers, *cells, strict=True)]
    groups = [list(range(len(widths)))]
    if console.is_terminal:
        widths[0] = _name_width(widths, console.width)
        groups = _groups_that_fit(widths, console.width)
    for group in groups:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
        if console.options.ascii_only:
            table.box, table.padding = None, (0, _GAP, 0, 0)
        for place in group:
            justify: Any = "left" if place < text_columns else "right"
            table.add_column(headers[place], justify=justify, width=widths[place], overflow="fold")
        for row in cells:
            is_flagged = dict(zip(headers, row, strict=True)).get("non-finite", "0") != "0"
            table.add_row(*(row[place] for place in group), style="red" if is_flagged else None)
        if group is not groups[0]:
            console.line()
        options = console.options.update_width(_total([widths[place] for place in group]))
        console.print(Segments(console.render(table, options)), crop=False, end="")


def _name_width(widths: Sequence[int], room: int) -> int:
    """The widest first column that needs no more tables than the narrowest would."""
    beside_widest = max(1, room - _GAP - max(widths[1:], default=0))
    widest = min(widths[0], beside_widest)
    choices = range(widest, min(widest, _NARROWEST_NAMES) - 1, -1)
    return min(choices, key=lambda width: len(_groups_that_fit([width, *widths[1:]], room)))


def _groups_that_fit(widths: Sequence[int], room: int) -> list[list[int]]:
    """The columns of each table. Each starts with the names."""
    groups = [[0]]
    for place in range(1, len(widths)):
        if len(groups[-1]) > 1 and _total([widths[k] for k in (*groups[-1], place)]) > room:
            groups.append([0])
        groups[-1].append(place)
    return groups


def _total(widths: Sequence[int]) -> int:
    return sum(widths) + _GAP * (len(widths) - 1)
