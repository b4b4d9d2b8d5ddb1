"""`gpureduce stats`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from gpureduce._errors import ArgumentError, ReduceError
from gpureduce._extras import require_extra
from gpureduce.cli._images import READERS
from gpureduce.cli._measure import Measured, measure
from gpureduce.cli._output import new_console, print_json, print_line, print_table, printable
from gpureduce.cli._picture import MOST_PANELS, Panel, check_picture_path, draw_histograms
from gpureduce.gpu._device import default_device
from gpureduce.tensors import Tensor, open_tensors
from gpureduce.tensors._files import OPENERS
from gpureduce.tensors._reading import reading

# A file of fewer elements is done before a progress bar could be read.
_LONG_FILE = 1 << 24
_FAILURES = (ReduceError, OSError, ModuleNotFoundError, MemoryError)


def show_stats(
    files: Sequence[Path], quantiles: Sequence[float], picture: Path | None, *, as_json: bool
) -> int:
    """Does all that it can, and returns 1 if anything failed."""
    if picture:
        require_extra("cli", "--histogram", "matplotlib")
        check_picture_path(picture, files)
    default_device()  # with no adapter, say so once and not for each tensor
    run, console = _Run(quantiles, picture is not None, new_console(stderr=True)), new_console()
    records: list[dict[str, Any]] = []
    for path in files:
        if (rows := run.measure_file(path)) is None:
            continue
        if not as_json:
            _print_file(console, path, rows, after_another=bool(records))
        records += [_record(path, row) for row in rows]
    if as_json:
        print_json(console, records)
    if picture:
        run.draw(picture)
    return int(run.has_failed)


@attrs.define
class _Run:
    quantiles: Sequence[float]
    with_histograms: bool
    errors: Console
    panels: list[Panel] = attrs.Factory(list)
    has_failed: bool = False

    def measure_file(self, path: Path) -> list[Measured] | None:
        """None if nothing of the file could be read."""
        try:
            groups = _open(path)
        except _FAILURES as error:
            self._fail(error, path)
            return None
        rows: list[Measured] = []
        total = sum(math.prod(tensor.shape) for group in groups for tensor in group)
        with self._progress_bar(total) as bar:
            bar.add_task(printable(path.name), total=total)
            for group in groups:
                measured = [row for tensor in group if (row := self._measure(path, tensor, bar))]
                is_image = path.suffix.lower() in READERS
                self.panels += [Panel(path, measured, is_image)] if measured else []
                rows += measured
        return rows if rows or not groups else None

    def _measure(self, path: Path, tensor: Tensor, bar: Progress) -> Measured | None:
        task, size = bar.tasks[0], math.prod(tensor.shape)
        before = task.completed
        try:
            return measure(
                tensor,
                self.quantiles,
                with_histogram=self.with_histograms and len(self.panels) < MOST_PANELS,
                progress=lambda share: bar.update(task.id, completed=before + share * size),
            )
        except _FAILURES as error:
            self._fail(error, path, tensor.name)
            return None

    def _progress_bar(self, elements: int) -> Progress:
        return Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
            console=self.errors,
            transient=True,
            redirect_stdout=False,
            disable=elements < _LONG_FILE or not self.errors.is_terminal,
        )

    def draw(self, picture: Path) -> None:
        try:
            draw_histograms(self.panels[:MOST_PANELS], picture)
        except _FAILURES as error:
            self._fail(error, picture)
        if len(self.panels) > MOST_PANELS:
            note = f"shows the first {MOST_PANELS} of {len(self.panels)} histograms"
            print_line(self.errors, f"gpureduce: {picture} {note}")

    def _fail(self, error: Exception, path: Path, *within: str) -> None:
        self.has_failed = True
        cause = getattr(error, "strerror", None) or str(error) or "not enough memory"
        cause = " ".join(cause.removeprefix(f"{path}: ").splitlines())
        print_line(self.errors, ": ".join(["gpureduce", str(path), *within, cause]))


def _open(path: Path) -> list[list[Tensor]]:
    """The channels of each image, or each tensor on its own."""
    path.open("rb").close()
    suffix = path.suffix.lower()
    if suffix in OPENERS:
        return [[tensor] for tensor in open_tensors(path).values()]
    if suffix not in READERS:
        raise ArgumentError(f"unknown kind of file; give one of {', '.join([*READERS, *OPENERS])}")
    with reading(path):
        return READERS[suffix](path)


def _print_file(console: Console, path: Path, rows: list[Measured], *, after_another: bool) -> None:
    if after_another:
        console.line()
    print_line(console, str(path) if rows else f"{path} holds no tensors", "bold")
    if not rows:
        return
    first = "channel" if path.suffix.lower() in READERS else "tensor"
    quantiles = [f"{100 * q:.10g}%" for q in rows[0].quantiles]
    headers = [first, "dtype", "shape", "count", *rows[0].statistics, "non-finite", *quantiles]
    cells = [
        [
            row.name,
            row.dtype,
            "x".join(map(str, row.shape)) or "scalar",
            f"{row.count:,}",
            *map(_shown, row.statistics.values()),
            f"{row.nonfinite:,}",
            *map(_shown, row.quantiles.values()),
        ]
        for row in rows
    ]
    print_table(console, headers, cells, text_columns=3)


def _shown(value: Any) -> str:
    if value is None:
        return "-"
    return str(value) if isinstance(value, np.integer) else f"{value:.6g}"


def _record(path: Path, row: Measured) -> dict[str, Any]:
    record: dict[str, Any] = {
        "file": str(path),
        "name": row.name,
        "dtype": row.dtype,
        "shape": row.shape,
        "count": row.count,
        **{key: _json(value) for key, value in row.statistics.items()},
        "nonfinite": row.nonfinite,
    }
    if row.quantiles:
        record["quantiles"] = {repr(q): _json(value) for q, value in row.quantiles.items()}
    return record


def _json(value: Any) -> int | float | None:
    """JSON has no NaN or infinity."""
    return None if value is None or not np.isfinite(value) else value.item()
