"""A sweep's results, and their JSON and CSV files."""

from __future__ import annotations

import csv
import json
import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs

FORMAT_VERSION = 1
DEFAULT = "default"
# What a run was measured with.
SETUP_FIELDS = ("adapter", "driver", "clock", "gpureduce", "wgpu", "numpy", "python")
_COLUMNS = ("format_version", *SETUP_FIELDS, "format", "size", "operator", "runner", "microseconds")
_SIZE = re.compile(r"([1-9]\d*)x([1-9]\d*)")

Size = tuple[int, int]


class SavedRunError(Exception):
    pass


def size_text(size: Size) -> str:
    return f"{size[0]}x{size[1]}"


def parse_size(text: str) -> Size:
    if not (found := _SIZE.fullmatch(text)):
        raise ValueError(f"{text!r} is not a size such as 1920x1080")
    return int(found[1]), int(found[2])


def shape_text(workgroup: Size, block: Size) -> str:
    return f"{size_text(workgroup)}/{size_text(block)}"


@attrs.frozen
class Case:
    format: str
    size: Size
    operator: str

    def __str__(self) -> str:
        return f"{self.format} {size_text(self.size)} {self.operator}"


class Times(dict[str, float]):
    """Microseconds by *runner*: `DEFAULT`, a shape as "workgroup/block", or a peer's name."""

    @property
    def shapes(self) -> dict[tuple[Size, Size], float]:
        pairs = {runner: runner.partition("/") for runner in self if "/" in runner}
        return {(parse_size(a), parse_size(b)): self[key] for key, (a, _, b) in pairs.items()}

    @property
    def peers(self) -> dict[str, float]:
        return {name: us for name, us in self.items() if name != DEFAULT and "/" not in name}

    @property
    def best(self) -> str:
        return min((runner for runner in self if runner not in self.peers), key=self.__getitem__)

    @property
    def default_ratio(self) -> float:
        return self[DEFAULT] / self[self.best]


@attrs.frozen
class Run:
    setup: dict[str, str]
    cases: dict[Case, Times] = attrs.Factory(dict)

    def save(self, folder: Path) -> None:
        """As sweep.json, with a line for each case, and sweep.csv, with one for each time."""
        head = {"format_version": FORMAT_VERSION, **self.setup}
        cases = [
            {"format": case.format, "size": size_text(case.size), "operator": case.operator}
            for case in self.cases
        ]
        pairs = list(zip(cases, self.cases.values(), strict=True))
        lines = ",\n".join(json.dumps({**case, "microseconds": times}) for case, times in pairs)
        text = f'{json.dumps(head)[:-1]}, "cases": [\n{lines}\n]}}\n'
        (folder / "sweep.json").write_text(text, encoding="utf-8")
        with (folder / "sweep.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(_COLUMNS)
            for case, times in pairs:
                writer.writerows((*head.values(), *case.values(), *time) for time in times.items())


def load(path: Path) -> Run:
    """From either file that `Run.save` writes."""
    place = "as a saved sweep"
    try:
        is_csv = path.suffix.lower() == ".csv"
        run = None
        for number, row in _csv_rows(path) if is_csv else _json_rows(path):
            place = f"at {'line' if is_csv else 'case'} {number}"
            run = _with_row(run, row)
        place = "as a saved sweep"
        return _complete(run)
    except KeyError as error:
        reason = f"it has no field {error}"
    except (OSError, ValueError, TypeError, AttributeError, csv.Error) as error:
        reason = str(error)
    raise SavedRunError(
        f"cannot read {path} {place}: {reason}. Give a sweep.json or sweep.csv as the sweep wrote "
        "it; a CSV file must be UTF-8, with its header first, commas, and decimal points"
    )


def _check_version(version: object) -> None:
    if str(version) not in (str(FORMAT_VERSION), f"{FORMAT_VERSION}.0"):
        raise ValueError(f"its format_version is {version!r}, and this reads {FORMAT_VERSION}")


def _json_rows(path: Path) -> Iterator[tuple[int, Mapping[str, Any]]]:
    saved = json.loads(path.read_bytes())
    _check_version(saved["format_version"])
    for number, case in enumerate(saved["cases"], 1):
        for runner, us in case["microseconds"].items():
            yield number, {**saved, **case, "runner": runner, "microseconds": us}


def _csv_rows(path: Path) -> Iterator[tuple[int, Mapping[str, Any]]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file)
        rows = (cells for row in reader if any(cells := [cell.strip() for cell in row]))
        header = [name.lower() for name in next(rows, [])]
        for cells in rows:
            if any(cells[len(header) :]):
                raise ValueError(f"line {reader.line_num} has more cells than the header")
            yield reader.line_num, dict(zip(header, cells, strict=False))


def _with_row(run: Run | None, row: Mapping[str, Any]) -> Run:
    _check_version(row["format_version"])
    setup = {field: str(row[field]) for field in SETUP_FIELDS}
    run = run or Run(setup)
    if setup != run.setup:
        raise ValueError("its rows come from different adapters or versions")
    case = Case(row["format"].lower(), parse_size(row["size"].lower()), row["operator"].lower())
    times, us = run.cases.setdefault(case, Times()), float(row["microseconds"])
    if not 0 < us < math.inf:
        raise ValueError(f"{us} is not a time")
    if times.setdefault(row["runner"], us) != us:
        raise ValueError(f"{row['runner']} has two times for {case}")
    return run


def _complete(run: Run | None) -> Run:
    if run is None:
        raise ValueError("it has no times")
    for case, times in run.cases.items():
        if DEFAULT not in times or not times.shapes:
            raise ValueError(f"{case} lacks the time of the default, or of any other shape")
    return run
