"""Finds the files of a folder, and opens a file with the reader for its extension."""

from __future__ import annotations

import contextlib
from pathlib import Path

from gpureduce._errors import ArgumentError
from gpureduce.cli._channels import Note
from gpureduce.cli._images import READERS
from gpureduce.tensors import Tensor, open_tensors
from gpureduce.tensors._files import OPENERS
from gpureduce.tensors._names import numbers_by_value
from gpureduce.tensors._reading import reading
from gpureduce.tensors._shards import INDEX_PATTERN, INDEX_SUFFIX, shards_by_tensor

_SUFFIXES = (*READERS, *OPENERS)
_MOST_NAMES = 5


def is_image(path: Path) -> bool:
    return path.suffix.lower() in READERS


def files_in(folder: Path, note: Note) -> list[Path]:
    """The folder's images and tensor files. A checkpoint's index stands for its shards."""
    entries = sorted(
        (path for path in folder.iterdir() if not path.name.startswith(".")),
        key=lambda path: numbers_by_value(path.name),
    )
    indexes, shards = [path for path in entries if path.match(INDEX_PATTERN)], set[Path]()
    for index in indexes:
        # A bad index is reported later, when it is opened.
        with contextlib.suppress(ArgumentError, OSError):
            listed = set(shards_by_tensor(index).values())
            shards |= listed if all(shard.exists() for shard in listed) else set()
    files, others = [], []
    for path in entries:
        if path.is_dir():
            others.append(f"{path.name}/")
        elif path.suffix.lower() not in _SUFFIXES and path not in indexes:
            others.append(path.name)
        elif path not in shards:
            files.append(path)
    if not files:
        raise ArgumentError(
            f"the folder holds no {', '.join(_SUFFIXES)} file; folders within it are not searched"
        )
    if others:
        more = f" and {len(others) - _MOST_NAMES} more" if len(others) > _MOST_NAMES else ""
        note(f"skipped folders and other kinds of file: {', '.join(others[:_MOST_NAMES])}{more}")
    return files


def open_groups(path: Path, note: Note) -> list[list[Tensor]]:
    """The channels of each image, or each tensor on its own."""
    path.open("rb").close()
    suffix = path.suffix.lower()
    if is_image(path):
        with reading(path):
            return READERS[suffix](path, note)
    if suffix not in (*OPENERS, INDEX_SUFFIX):
        raise ArgumentError(
            f"unknown kind of file; give one of {', '.join(_SUFFIXES)}, "
            "a checkpoint's index.json, or a folder"
        )
    groups = []
    for tensor in open_tensors(path).values():
        # People keep labels, dates and settings beside their arrays.
        if suffix == ".npz" and tensor.dtype.kind not in "biufc":
            note(f"{tensor.name}: skipped, since it holds {tensor.dtype}, not numbers")
        else:
            groups.append([tensor])
    return groups
