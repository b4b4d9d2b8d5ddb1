"""`gpureduce stats`, which goes through files and prints their statistics."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from gpureduce._errors import ReduceError
from gpureduce._extras import require_extra
from gpureduce.cli._inputs import files_in, is_image, open_groups
from gpureduce.cli._measure import Measured, measure
from gpureduce.cli._output import new_console, print_json, print_line, print_table, printable
from gpureduce.cli._picture import MOST_PANELS, Panel, draw_histograms
from gpureduce.cli._picture_file import PictureFile
from gpureduce.gpu._device import default_device
from gpureduce.tensors import Tensor

# A file of fewer elements is done before a progress bar could be read.
_LONG_FILE = 1 << 24
_FAILURES = (ReduceError, OSError, ModuleNotFoundError, MemoryError)


def show_stats(
    paths: Sequence[Path], quantiles: Sequence[float], picture: PictureFile | None, *, as_json: bool
) -> int:
    """Goes on after a file that fails. Returns the exit status: 1 if any file failed."""
    run, console = _Run(quantiles, picture, new_console(stderr=True)), new_console()
    if picture:
        require_extra("cli", "--histogram", "matplotlib")
    files = [file for path in paths for file in run.files_of(path)]
    if picture:
        picture.check(files)
    default_device()  # with no adapter, say so once and not for each tensor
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
    picture: PictureFile | None
    errors: Console
    panels: list[Panel] = attrs.Factory(list)
    has_failed: bool = False

    def files_of(self, path: Path) -> list[Path]:
        if not os.path.isdir(path):
            return [path]
        try:
            files = files_in(path, functools.partial(self._say, path))
        except _FAILURES as error:
            self._fail(error, path)
            return []
        # The picture of an earlier run may lie in the folder, and is no input.
        picture = self.picture
        return [f for f in files if not (picture and picture.is_at(f) and picture.is_ours())]

    def measure_file(self, path: Path) -> list[Measured] | None:
        """None if nothing of the file could be read."""
        notes: list[str] = []
        try:
            groups = open_groups(path, notes.append)
        except _FAILURES as error:
            self._fail(error, path)
            return None
        for note in notes:
            self._say(path, note)
        rows: list[Measured] = []
        total = sum(math.prod(tensor.shape) for group in groups for tensor in group)
        with self._progress_bar(total) as bar:
            bar.add_task(printable(path.name), total=total)
            for group in groups:
                measured = [row for tensor in group if (row := self._measure(path, tensor, bar))]
                self.panels += [Panel(path, measured, is_image(path))] if measured else []
                rows += measured
        return rows if rows or not groups else None

    def _measure(self, path: Path, tensor: Tensor, bar: Progress) -> Measured | None:
        task, size = bar.tasks[0], math.prod(tensor.shape)
        before = task.completed
        try:
            return measure(
                tensor,
                self.quantiles,
                with_histogram=self.picture is not None and len(self.panels) < MOST_PANELS,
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

    def draw(self, picture: PictureFile) -> None:
        try:
            picture.save(draw_histograms(self.panels[:MOST_PANELS], picture.suffix))
        except _FAILURES as error:
            self._fail(error, picture.path)
        if len(self.panels) > MOST_PANELS:
            note = f"shows the first {MOST_PANELS} of {len(self.panels)} histograms"
            self._say(picture.path, note)

    def _fail(self, error: Exception, path: Path, *within: str) -> None:
        self.has_failed = True
        cause = getattr(error, "strerror", None) or str(error) or "not enough memory"
        self._say(path, *within, " ".join(cause.removeprefix(f"{path}: ").splitlines()))

    def _say(self, path: Path, *words: str) -> None:
        print_line(self.errors, ": ".join(["gpureduce", str(path), *words]))


def _print_file(console: Console, path: Path, rows: list[Measured], *, after_another: bool) -> None:
    if after_another:
        console.line()
    print_line(console, str(path) if rows else f"{path} holds no tensors", "bold")
    if not rows:
        return
    first = "channel" if is_image(path) else "tensor"
    quantiles = [f"{100 * q:.10g}%" for q in rows[0].quantiles]
    has_nodata = any(row.nodata is not None for row in rows)
    left_out = ["non-finite", "no-data"] if has_nodata else ["non-finite"]
    headers = [first, "dtype", "shape", "count", *rows[0].statistics, *left_out, *quantiles]
    cells = [
        [
            row.name,
            row.dtype,
            "x".join(map(str, row.shape)) or "scalar",
            f"{row.count:,}",
            *(_shown(value, row) for value in row.statistics.values()),
            f"{row.nonfinite:,}",
            *([f"{row.nodata or 0:,}"] if has_nodata else []),
            *(_shown(value, row) for value in row.quantiles.values()),
        ]
        for row in rows
    ]
    print_table(console, headers, cells, text_columns=3)


def _shown(value: Any, row: Measured) -> str:
    if value is None:
        return "-"
    if isinstance(value, np.integer):
        return str(value)
    # Integers are shown in full, and a mean of six digits could lie outside their range.
    is_whole = isinstance(row.statistics["min"], np.integer) and abs(value) >= 1e5
    return f"{value:.0f}" if is_whole else f"{value:.6g}"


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
    if row.nodata is not None:
        record["nodata"] = row.nodata
    if row.quantiles:
        record["quantiles"] = {repr(q): _json(value) for q, value in row.quantiles.items()}
    return record


def _json(value: Any) -> int | float | None:
    """JSON has no NaN or infinity."""
    return None if value is None or not np.isfinite(value) else value.item()
