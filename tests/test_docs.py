"""Runs every Python example in the manual, and checks that the manual matches the package.

`make docs` checks the links.
"""

import ast
import asyncio
import inspect
import itertools
import linecache
import re
import sys
import types
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import gpureduce as gr
from examples import groupings
from tests.support import make_texture, need_features

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
EXTRAS = {"pygfx.md": "fastplotlib", "dask.md": "dask"}
WORKS = {name for name in gr.__all__ if hasattr(getattr(gr, name), "result_shape")} - {"Work"}


def run_examples(page, names):
    for number, example in enumerate(EXAMPLE.findall(page.read_text(encoding="utf-8"))):
        # As a notebook does, so that lambdas have source.
        name = f"<{page.name} example {number + 1}>"
        linecache.cache[name] = (len(example), None, example.splitlines(True), name)
        code = compile(example, name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        if inspect.iscoroutine(outcome := eval(code, names)):
            asyncio.run(outcome)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(p.read_text())], ids=lambda p: p.name
)
def test_a_page_s_examples_run_in_order(page, device, tmp_path, monkeypatch):
    monkeypatch.setenv("RENDERCANVAS_FORCE_OFFSCREEN", "1")
    if page.name in EXTRAS:
        pytest.importorskip(EXTRAS[page.name])
    if page.name == "pygfx.md":
        need_features(device, "float32-filterable")
    monkeypatch.chdir(tmp_path)
    module = types.ModuleType("manual")
    monkeypatch.setitem(sys.modules, "manual", module)
    run_examples(page, vars(module))


def test_the_figure_of_groupings_is_what_its_script_draws(tmp_path):
    groupings.main(tmp_path)
    # Coarsely, since fonts are rendered differently from release to release.
    drawn, published = (
        np.asarray(Image.open(folder / "groupings.png").convert("RGB").reduce(20), float)
        for folder in (tmp_path, ROOT / "docs" / "images")
    )
    assert np.abs(drawn - published).max() < 30


def test_the_readme_links_to_every_page():
    readme, *pages = PAGES
    assert [page.name for page in pages if f"(docs/{page.name})" not in readme.read_text()] == []


def test_the_architecture_names_files_that_exist():
    paths = re.findall(r"`([\w/]+(?:/|\.py|\.wesl))`", (ROOT / "docs/architecture.md").read_text())
    folders = ROOT, ROOT / "gpureduce", ROOT / "gpureduce" / "algorithms"
    assert paths
    assert [path for path in paths if not any((each / path).exists() for each in folders)] == []


def test_the_reference_has_every_public_module_and_indexes_the_main_names():
    page, package = (ROOT / "docs" / "api.md").read_text(), ROOT / "gpureduce"
    files = *package.glob("[!_]*.py"), *package.glob("[!_]*/__init__.py")
    public = {
        "gpureduce." + file.relative_to(package).parts[0].removesuffix(".py")
        for file in files
        if "__all__" in file.read_text()
    } - {"gpureduce.cli"}
    assert set(re.findall(r"^::: (\S+)", page, re.MULTILINE)) == {"gpureduce", *public}
    assert set(gr.__all__) - set(re.findall(r"`(\w+)`", page)) == set()


OVERLAPPING = {"regions", "window"}
GROUPINGS = {"axis", "tile_size", "by", "segments", *OVERLAPPING}
# The sources and keywords that the manual says a class refuses.
REFUSED = {
    "ReduceTexture": {"buffer", "host"},
    "ReduceBuffer": {"texture", "host"},
    "ReduceTextureToBuffer": GROUPINGS - {"tile_size"},
    "Accumulate": GROUPINGS - {"window"},
    "Pyramid": GROUPINGS,
    "Map": {*GROUPINGS, "weights"},
    "Histogram": {"window"},
    "PrefixScan": {"tile_size", *OVERLAPPING},
    "Select": {"tile_size", *OVERLAPPING, "weights", "out"},
    "Sort": {"tile_size", *OVERLAPPING, "weights", "out"},
    "TopK": {"window", "weights", "out"},
    "Unique": {*GROUPINGS, "weights", "out"},
}


@pytest.mark.parametrize("name", sorted({*WORKS, *REFUSED}))
def test_each_class_takes_what_the_manual_says(name, device):
    image = np.ones((4, 4), np.float32)
    sources = {"texture": make_texture(device, image), "buffer": gr.asarray(image), "host": image}
    values = {"axis": 0, "tile_size": (2, 2), "by": np.zeros((4, 4), int), "segments": 2}
    values |= {"regions": [(0, 0, 2, 2)], "window": 3}
    values |= {"mask": image, "weights": image, "out": "r32float"}
    required = {"Quantiles": {"q": 0.5, "method": "inverted_cdf"}, "TopK": {"k": 1}}.get(name, {})
    if "op" in inspect.signature(getattr(gr, name)).parameters:
        required = {"op": gr.ops.sum}

    def takes(kind, choice):
        given = {choice: values[choice]}
        if (kind, choice) == ("texture", "segments"):
            given["axis"] = 0
        try:
            # A result's shape comes from the whole recording, so this tries all but compiling.
            return getattr(gr, name)(sources[kind], **required, **given).result_shape is not None
        except gr.ReduceError:
            return False

    pairs, refused = list(itertools.product(sources, values)), REFUSED.get(name, set())
    assert [pair for pair in pairs if takes(*pair)] == [p for p in pairs if refused.isdisjoint(p)]
