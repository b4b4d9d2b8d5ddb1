"""Imports point down the layers of docs/architecture.md."""

import ast
import graphlib
import re
from pathlib import Path

import pytest

from gpureduce.gpu._code import flags

PACKAGE = Path(__file__).parent.parent / "gpureduce"
# From the bottom up. A part may import its own files, and any part of a lower layer.
LAYERS = [
    {"_errors", "_pyinstaller", "_typing", "_docstrings"},
    {"_advice", "_extras", "_boxes", "_checks", "_keys", "_memo", "_slow_steps", "results"},
    {"_reactive", "_axes", "wesl"},
    {"ir"},
    {"gpu", "policy"},
    {"ops"},
    {"runtime"},
    {"inputs", "outputs"},
    {"groups"},
    {"algorithms"},
    {"api"},
    {"_reduce"},
    {"plan", "tuning", "tensors", "_dask", "_pygfx"},
    {"__init__"},
    {"cli", "dask", "pygfx", "testing"},
    {"__main__"},
]
LEVELS = {part: level for level, parts in enumerate(LAYERS) for part in parts}
FILES = sorted(
    path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py") if "kernels" not in path.parts
)


def imports_of(file):
    for node in ast.walk(ast.parse((PACKAGE / file).read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def part_of(file):
    return file.parts[0].removesuffix(".py")


def test_imports_point_down():
    upward = []
    for file in FILES:
        for name in imports_of(file):
            package, part, *_ = *name.split("."), None
            part = part if part in LEVELS else "__init__"
            if (
                package == "gpureduce"
                and part != part_of(file)
                and LEVELS[part] >= LEVELS[part_of(file)]
            ):
                upward.append(f"{file} imports {name}")
    assert upward == []


def test_no_files_import_each_other_in_a_circle():
    """Imports that only a type checker follows count too."""
    modules = {"gpureduce." + ".".join(file.with_suffix("").parts): file for file in FILES}
    graph = {
        module: {each for name in imports_of(file) for each in (name, name.rpartition(".")[0])}
        & modules.keys()
        for module, file in modules.items()
    }
    assert sum(map(len, graph.values())) > len(graph)
    graphlib.TopologicalSorter(graph).prepare()


def test_python_sets_every_condition_that_a_shader_tests():
    """The other way round, `flags` refuses a name that no shader has."""
    python = "".join((PACKAGE / file).read_text() for file in FILES)
    shaders = "".join(path.read_text() for path in (PACKAGE.parent / "kernels").rglob("*.wesl"))
    tested = set(re.findall(r"[A-Z]\w+", " ".join(re.findall(r"@(?:el)?if\(([^)]*)", shaders))))
    # Some are put together from a stem and a number or a kind.
    stems = {name for name in tested if name not in python}
    assert {name for name in stems if f'"{name.rpartition("_")[0]}' not in python} == set()
    with pytest.raises(LookupError, match="IN_ODER"):
        flags("IN_ODER")


@pytest.mark.parametrize("part", ["_reactive", "ir", "wesl"])
def test_the_lowest_layers_know_nothing_of_gpus(part):
    names = [name for file in FILES if part_of(file) == part for name in imports_of(file)]
    assert names
    assert [name for name in names if name.startswith("wgpu")] == []


def test_wgpu_s_private_names_stay_in_one_layer():
    private = re.compile(r"wgpu\.backends|wgpu\._|from wgpu import _|\._internal\b|\._poll")
    outside = [file for file in FILES if part_of(file) != "gpu"]
    assert [file for file in outside if private.search((PACKAGE / file).read_text())] == []
