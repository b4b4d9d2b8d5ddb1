"""The command line of the benchmark suite."""

from __future__ import annotations

import argparse
import importlib
import sys

from benchmarks._harness import Bench

SUITES = (
    "host",
    "reductions",
    "distribution",
    "scan",
    "choosing",
    "sorting",
    "groups",
    "labels",
    "windows",
    "points",
    "textures",
    "chains",
    "arrays",
    "dask",
    "plans",
    "memory",
    "combinations",
)


def main() -> None:
    if sys.argv[1:2] == ["sweep"]:
        # Imported only now, since it needs rich and matplotlib.
        importlib.import_module("benchmarks._sweep").main(sys.argv[2:])
        return
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks", epilog="For launch shapes: python -m benchmarks sweep --help"
    )
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; by default all")
    parser.add_argument("--quick", action="store_true", help="tiny sources, to check the suite")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"no suite is named {', '.join(sorted(unknown))}")
    bench = Bench(quick=arguments.quick)
    print(bench.device.adapter.summary)
    for name in arguments.suites or SUITES:
        print(f"\n{name}")
        importlib.import_module(f"benchmarks._{name}").run(bench)


if __name__ == "__main__":
    main()
