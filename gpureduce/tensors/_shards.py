"""Checkpoints that are split over several files."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from pathlib import Path

from gpureduce._errors import ArgumentError
from gpureduce.tensors._names import numbers_by_value
from gpureduce.tensors._reading import reading
from gpureduce.tensors._tensor import Tensor

INDEX_SUFFIX = ".json"
INDEX_PATTERN = "*.safetensors.index*.json"
_SHARD_SUFFIXES = (".safetensors", ".gguf")
_NUMBERED = re.compile(r"(.*-)(\d+)(-of-(\d+)\.\w+)")

OpenFile = Callable[[Path], dict[str, Tensor]]


def shards_by_tensor(index: Path) -> dict[str, Path]:
    with reading(index):
        listing = json.loads(index.read_bytes())
    names = listing.get("weight_map") if isinstance(listing, dict) else None
    if not isinstance(names, dict) or not all(isinstance(name, str) for name in names.values()):
        raise ArgumentError(
            f'{index}: not a checkpoint\'s index, whose "weight_map" names the file of each tensor'
        )
    return {tensor: index.parent / name for tensor, name in names.items()}


def open_index(index: Path, open_file: OpenFile) -> dict[str, Tensor]:
    listed = shards_by_tensor(index)
    shards = _open_all(index, sorted(set(listed.values())), open_file)
    found = {name: tensor for shard in shards.values() for name, tensor in shard.items()}
    for name, shard in listed.items():
        if name not in shards[shard]:
            raise ArgumentError(f"{index}: it lists {name!r} in {shard.name}, which lacks it")
        found[name] = shards[shard][name]
    return _in_order(found)


def open_folder(folder: Path, open_file: OpenFile) -> dict[str, Tensor]:
    """The tensors that the folder's index lists, or with no index those of all its shards."""
    files = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    if indexes := [path for path in files if path.match(INDEX_PATTERN)]:
        if len(indexes) > 1:
            names = ", ".join(index.name for index in indexes)
            raise ArgumentError(f"{folder}: it holds several checkpoints; open one of {names}")
        return open_index(indexes[0], open_file)
    paths = {path for path in files if path.suffix.lower() in _SHARD_SUFFIXES}
    if not paths:
        raise ArgumentError(f"{folder}: the folder holds no {' or '.join(_SHARD_SUFFIXES)} file")
    paths.update(*map(_others_by_number, paths))
    found: dict[str, Tensor] = {}
    for path, shard in _open_all(folder, sorted(paths), open_file).items():
        if repeated := found.keys() & shard.keys():
            raise ArgumentError(
                f"{folder}: it holds several checkpoints, since {path.name} has {min(repeated)!r} "
                "and so has another file; open one of the files"
            )
        found |= shard
    return _in_order(found)


def _others_by_number(shard: Path) -> list[Path]:
    """All the shards that a name such as model-00002-of-00003.gguf implies."""
    if not (name := _NUMBERED.fullmatch(shard.name)):
        return []
    prefix, number, suffix, count = name.groups()
    paths = [shard.with_name(f"{prefix}{k:0{len(number)}}{suffix}") for k in range(int(count) + 1)]
    # Most programs count from 1, and some from 0.
    return paths[:-1] if paths[0].exists() else paths[1:]


def _open_all(
    checkpoint: Path, shards: list[Path], open_file: OpenFile
) -> dict[Path, dict[str, Tensor]]:
    if missing := [shard.name for shard in shards if not shard.exists()]:
        raise ArgumentError(
            f"{checkpoint}: {len(missing)} of {len(shards)} shards missing: {', '.join(missing)}"
        )
    return {shard: open_file(shard) for shard in shards}


def _in_order(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensors[name] for name in sorted(tensors, key=numbers_by_value)}
