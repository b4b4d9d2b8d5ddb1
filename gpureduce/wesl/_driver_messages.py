"""Reading the compile errors of naga, wgpu's shader compiler, which come only as drawn text:

Shader validation error: Function [1] 'f' is invalid
  ┌─ :2:1
2 │ ╭ fn f() {
3 │ │     g(x);
  │ │     ^^^^ invalid function call
4 │ │ }
  │ ╰─^ naga::ir::Function [1]
  = Call to [0] is invalid
"""

import itertools
import re
import unicodedata
from typing import NamedTuple

_HEADLINE = re.compile(r"Shader (?:'.*?' parsing|validation) error: (.*)")
_POSITION = re.compile(r"┌─ .*:(\d+):(\d+)")
_SOURCE_ROW = re.compile(r" *(\d+) │")
_MARKER_ROW = re.compile(r" +│[ │╭╰─]*(?=[-^])")
_NOTE_ROW = re.compile(r" += (?:note: )?(.*)")
_TAB_WIDTH = 4


class Label(NamedTuple):
    """A span of the compiled text, and what the driver says about it."""

    start: int
    end: int
    text: str


def read_driver_message(message: str, code: str) -> tuple[str, list[Label]]:
    """What is wrong with `code`, and the spans named, the most telling first."""
    headline = _HEADLINE.search(message)
    rows = message.split("\n")
    notes = [note[1] for row in rows if (note := _NOTE_ROW.match(row))]
    summary = "; ".join([headline[1], *notes]) if headline else message.strip()
    # Numbers in brackets index the compiler's own tables, and mean nothing to a reader.
    summary = re.sub(r" (?:Some\()?\[\d+\]\)?", "", summary)
    summary = re.sub(
        r"(Scalar\()?Scalar \{ kind: (Uint|Sint|Float), width: (\d) \}(?(1)\))",
        lambda scalar: f"{scalar[2][0].lower().replace('s', 'i')}{int(scalar[3]) * 8}",
        summary,
    )

    lines = code.split("\n")
    line_starts = [0, *itertools.accumulate(len(line) + 1 for line in lines)]
    labels: list[Label] = []
    whole: list[Label] = []
    number = margin = 0
    for row in rows:
        if source := _SOURCE_ROW.match(row):
            number = int(source[1]) if int(source[1]) <= len(lines) else 0
            shown = lines[number - 1].strip()[:1]
            indent = len(lines[number - 1]) - len(lines[number - 1].lstrip())
            first = row.find(shown, source.end()) if shown else len(row)
            margin = first - len(lines[number - 1][:indent].expandtabs(_TAB_WIDTH))
        elif number and (marker := _MARKER_ROW.match(row)) and "╰" not in marker[0]:
            line, line_start = lines[number - 1], line_starts[number - 1]
            markers, text = re.split(r"(?<=[-^])(?![- ]*\^|-)", row[marker.end() :], maxsplit=1)
            text = "" if "naga::" in text else text.strip()
            for run in re.finditer(r"\^+|-+", markers):
                start, end = (_index_at(line, marker.end() + edge - margin) for edge in run.span())
                end = len(line) if "╭" in marker[0] else end
                label = Label(line_start + start, line_start + end, text)
                (whole if "naga::ir::Function" in row else labels).append(label)

    # A span of several lines has no marker at its start, but the heading gives the first one.
    position = _POSITION.search(message)
    if position and 0 < int(position[1]) <= len(lines):
        start = line_starts[int(position[1]) - 1] + int(position[2]) - 1
        whole.append(Label(start, start, ""))
        if headline and "parsing" in headline[0]:
            labels.sort(key=lambda label: label.start != start)
            return summary, labels or whole[:1]
    # Of a validation error's spans, the bare ones are operands; the described one is the fault.
    return summary, sorted(labels, key=lambda label: not label.text) or whole[:1]


def _index_at(line: str, column: int) -> int:
    """The index of the character that is drawn at a column."""
    drawn = 0
    for index, character in enumerate(line):
        if drawn >= column:
            return index
        if character == "\t":
            drawn += _TAB_WIDTH - drawn % _TAB_WIDTH
        elif not unicodedata.combining(character):
            drawn += 2 if unicodedata.east_asian_width(character) in "WF" else 1
    return len(line)
