"""Parses the command line. It imports no optional library, so that it can name the extra."""

from __future__ import annotations

import argparse
import importlib.metadata
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from gpureduce._errors import ReduceError
from gpureduce._extras import require_extra
from gpureduce.cli._picture_file import PictureFile
from gpureduce.cli._stdout import checked_stdout

_USUAL_QUANTILES = "0.01,0.5,0.99"
_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command and returns its exit status."""
    arguments = _with_quantiles_joined(sys.argv[1:] if argv is None else argv)
    try:
        with checked_stdout():
            return _run(_parser().parse_args(arguments))
    except (ReduceError, ModuleNotFoundError, OSError) as error:
        print(f"gpureduce: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED


def _run(options: argparse.Namespace) -> int:
    if options.command == "check":
        from gpureduce.cli._check import check_adapter

        return check_adapter()
    require_extra("cli", "the command", "rich")
    if options.command == "info":
        from gpureduce.cli._info import show_adapters

        show_adapters(as_json=options.json)
        return 0
    from gpureduce.cli._stats import show_stats

    picture = options.histogram and PictureFile(options.histogram, options.overwrite)
    return show_stats(options.files, options.quantiles, picture, as_json=options.json)


class _ShowVersion(argparse.Action):
    """Looks the version up only when asked: a checkout that is not installed has none."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        try:
            print(parser.prog, importlib.metadata.version("gpureduce"))
        except importlib.metadata.PackageNotFoundError:
            parser.exit(1, "gpureduce: this copy is not installed, so it has no version\n")
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="gpureduce", description="Statistics of images and tensors, computed on the GPU."
    )
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True)
    info = commands.add_parser("info", help="show the adapters, and which path each takes")
    commands.add_parser(
        "check",
        help="test each algorithm on this machine's adapter",
        description="Runs a small case of each algorithm against NumPy, and prints a table for a "
        "bug report.",
    )
    stats = commands.add_parser(
        "stats",
        help="show statistics of each channel or tensor",
        description="Shows the count, min, max, mean and std of the finite values of each channel "
        "or tensor, and how many values are NaN or infinite.",
    )
    stats.add_argument(
        "files",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="an image (PNG, JPEG, GIF, WebP, BMP, TIFF, PPM, OpenEXR, Radiance HDR), tensors "
        "(.npy, .npz, .safetensors, .gguf, a checkpoint's index.json), or a folder of them",
    )
    stats.add_argument(
        "--quantiles",
        nargs="?",
        type=_quantiles,
        const=_USUAL_QUANTILES,
        default=(),
        metavar="Q,...",
        help="add these quantiles, each from 0 to 1 (alone: %(const)s)",
    )
    stats.add_argument(
        "--histogram", type=Path, metavar="OUT.png", help="draw each image's or tensor's histogram"
    )
    stats.add_argument(
        "--overwrite",
        action="store_true",
        help="let --histogram replace a file that this command did not draw",
    )
    for command in info, stats:
        command.add_argument("--json", action="store_true", help="print JSON instead of a table")
    return parser


def _with_quantiles_joined(argv: Sequence[str]) -> list[str]:
    """Gives --quantiles the numbers that follow it, and never the name of a file."""
    joined: list[str] = []
    rest = list(argv)
    while rest and rest[0] != "--":
        if (word := rest.pop(0)) == "--quantiles":
            numbers = []
            while rest and re.fullmatch(r"-?[\d.][-\d.,e%]*", rest[0]):
                numbers.append(rest.pop(0))
            word += "=" + (",".join(numbers) or _USUAL_QUANTILES)
        joined.append(word)
    return joined + rest


def _quantiles(text: str) -> tuple[float, ...]:
    try:
        quantiles = tuple(dict.fromkeys(map(float, text.replace(",", " ").split())))
    except ValueError:
        quantiles = ()
    if not quantiles or not all(0 <= q <= 1 for q in quantiles):
        raise argparse.ArgumentTypeError(f"give numbers from 0 to 1, such as 0.5,0.99, not {text}")
    return quantiles
