"""`python -m benchmarks sweep`: formats × sizes × operators × launch shapes."""

from __future__ import annotations

import argparse
import itertools
import platform
import tomllib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import wgpu
from rich.console import Console
from rich.progress import track

import gpureduce as gr
from benchmarks import _sweep_plots
from benchmarks._harness import FULL_HD, SQUARE_8K, UHD, Bench
from benchmarks._sweep_report import comparison, summary
from benchmarks._sweep_results import (
    DEFAULT,
    Case,
    Run,
    SavedRunError,
    Size,
    Times,
    load,
    parse_size,
    shape_text,
    size_text,
)
from benchmarks._sweep_sources import FORMATS, OPERATORS, Noise
from benchmarks._sweep_timing import MOST_RUNS, Rotation, clock_of
from gpureduce.tuning._shapes import free_shapes


def main(argv: Sequence[str]) -> None:
    parser = _parser()
    arguments = parser.parse_args(argv)
    try:
        # First, so that a bad file costs no sweep, and the new results may replace it.
        saved = load(arguments.compare) if arguments.compare else None
        run = load(arguments.load) if arguments.load else None
        arguments.out.mkdir(parents=True, exist_ok=True)
        run = run or _measured(parser, arguments)
        print(summary(run), flush=True)
        _sweep_plots.draw(run, arguments.out)
        print(f"written to {arguments.out}")
        if saved:
            print(f"\n{comparison(run, saved)}")
    except (SavedRunError, OSError) as error:
        parser.exit(2, f"{parser.prog}: {error}\n")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks sweep",
        description="Times ReduceTexture with each launch shape, against the default one.",
    )
    add = parser.add_argument
    add("--formats", nargs="+", choices=FORMATS, default=list(FORMATS))
    add("--sizes", nargs="+", type=_size, default=[FULL_HD, UHD, SQUARE_8K], metavar="WxH")
    add("--operators", nargs="+", choices=OPERATORS, default=OPERATORS[:3])
    add("--out", type=Path, default=Path("out"), metavar="FOLDER", help="by default, out")
    add("--compare", type=Path, metavar="FILE", help="a saved sweep.json or sweep.csv")
    add("--load", type=Path, metavar="FILE", help="report and plot this run, and measure nothing")
    add("--quick", action="store_true", help="tiny sources and two shapes, to check the sweep")
    return parser


def _size(text: str) -> Size:
    try:
        return parse_size(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _measured(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> Run:
    bench = Bench(quick=arguments.quick)
    longest = bench.device.limits["max-texture-dimension-2d"]
    for size in arguments.sizes:
        if not 1 <= min(bench.size(size)) <= max(bench.size(size)) <= longest:
            measured = size_text(bench.size(size))
            parser.error(f"a texture's sides are 1 to {longest} here, so {measured} cannot be made")
    run, sweep = Run(_setup(bench)), Sweep(bench, list(dict.fromkeys(arguments.operators)))
    sources = list(dict.fromkeys(itertools.product(arguments.formats, arguments.sizes)))
    total = len(sources) * len(sweep.operators)
    for case, times in track(sweep.cases(sources), "sweep", total, console=Console(stderr=True)):
        run.cases[case] = times
        run.setup["clock"] = clock_of(bench)  # Timestamps may have failed meanwhile.
        # Each time, so that an interrupted sweep leaves what it has measured.
        run.save(arguments.out)
    return run


def _setup(bench: Bench) -> dict[str, str]:
    adapter = bench.device.adapter
    return {
        "adapter": adapter.summary,
        "driver": adapter.info["description"],
        "clock": clock_of(bench),
        "gpureduce": _own_version(),
        "wgpu": wgpu.__version__,
        "numpy": np.__version__,
        "python": platform.python_version(),
    }


def _own_version() -> str:
    """Of the checkout that the benchmarks lie in, which need not be installed."""
    project = Path(__file__).parent.parent / "pyproject.toml"
    return str(tomllib.loads(project.read_text(encoding="utf-8"))["project"]["version"])


class Sweep:
    def __init__(self, bench: Bench, operators: Sequence[str]) -> None:
        self.operators = operators
        self._bench = bench
        shapes = free_shapes(bench.device)[: 2 if bench.quick else None]
        self._properties: dict[str, dict[str, Any]] = {DEFAULT: {}} | {
            shape_text(*shape): {"force_workgroup_size": shape[0], "block_size": shape[1]}
            for shape in shapes
        }
        self._cache = gr.PipelineCache(max_size=1024)
        self._reducers: dict[tuple[str, str], Any] = {}

    def cases(self, sources: Sequence[tuple[str, Size]]) -> Iterator[tuple[Case, Times]]:
        # The host prepares data while a GPU is timed. That would count as a CPU adapter's time.
        ahead = ThreadPoolExecutor(1)
        mapped = map if self._bench.on_cpu else ahead.map
        try:
            for noise in mapped(lambda source: Noise(self._bench, *source), sources):
                yield from self._cases_of(noise)
        finally:
            ahead.shutdown(cancel_futures=True)

    def _cases_of(self, noise: Noise) -> Iterator[tuple[Case, Times]]:
        bench = self._bench
        textures = noise.textures(bench.device, min(bench.copies(noise.data), MOST_RUNS))
        self._point_at(textures[0])
        rotation = Rotation(bench, textures, noise.data.nbytes)
        for operator in self.operators:
            case = Case(noise.format, noise.size, operator)
            reducers = {runner: self._reducers[operator, runner] for runner in self._properties}
            for runner, reducer in reducers.items():
                noise.check(operator, reducer.reduce_sync(), f"{case}, {runner}")
            times = dict(zip(reducers, rotation.microseconds([*reducers.values()]), strict=True))
            if noise.format == "r32float":
                peer = bench.peer_of(operator, noise.data.ravel())
                times[peer.name] = peer.us
            yield case, Times({runner: round(us, 2) for runner, us in times.items()})

    def _point_at(self, texture: wgpu.GPUTexture) -> None:
        """A new format may need new shaders, which compile side by side."""
        formats = {reducer.source.format for reducer in self._reducers.values()}
        for operator, runner in itertools.product(self.operators, self._properties):
            if (operator, runner) not in self._reducers:
                op, properties = getattr(gr.ops, operator), self._properties[runner]
                made = gr.ReduceTexture(texture, op, pipeline_cache=self._cache, **properties)
                self._reducers[operator, runner] = made
            self._reducers[operator, runner].source = texture
        if formats != {texture.format}:
            with ThreadPoolExecutor() as pool:
                list(pool.map(gr.ReduceTexture.prepare_sync, self._reducers.values()))
