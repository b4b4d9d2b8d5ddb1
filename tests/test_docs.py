"""Runs every Python example in the manual, and checks that the manual matches the package."""

import ast
import asyncio
import importlib
import inspect
import itertools
import linecache
import re
import sys
import types
from pathlib import Path

import attrs
import numpy as np
import pytest

import gpureduce as gr
from gpureduce.api._reduce_host import ReduceHost
from gpureduce.api._reducer import Reducer
from tests.support import make_texture, need_features

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
EXTRAS = {"pygfx.md": "fastplotlib", "dask.md": "dask"}
REFERENCE = set(re.findall(r"\w+", (ROOT / "docs" / "api.md").read_text()))
WORKS = [name for name in gr.__all__ if Reducer in getattr(getattr(gr, name), "__mro__", ())]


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
    for number, example in enumerate(EXAMPLE.findall(page.read_text())):
        # As a notebook does, so that lambdas have source.
        name = f"<{page.name} example {number + 1}>"
        linecache.cache[name] = (len(example), None, example.splitlines(True), name)
        code = compile(example, name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        if inspect.iscoroutine(outcome := eval(code, vars(module))):
            asyncio.run(outcome)


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    def leads_somewhere(path, anchor):
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors_of(target))

    prose = re.sub(r"`.*?`", "", prose_of(page), flags=re.DOTALL)
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", prose)
    assert [link for link in links if not leads_somewhere(*link)] == []


def test_the_readme_links_to_every_page():
    readme, *pages = PAGES
    assert [page.name for page in pages if f"(docs/{page.name})" not in readme.read_text()] == []


def test_the_architecture_names_files_that_exist():
    paths = re.findall(r"`([\w/]+(?:/|\.py|\.wesl))`", prose_of(ROOT / "docs" / "architecture.md"))
    folders = ROOT, ROOT / "gpureduce", ROOT / "gpureduce" / "algorithms"
    assert paths
    assert [path for path in paths if not any((each / path).exists() for each in folders)] == []


@pytest.mark.parametrize(
    "module", ["", ".ops", ".wesl", ".testing", ".tensors", ".ir", ".pygfx", ".dask"]
)
def test_the_reference_names_all_that_is_public(module):
    if module in (".pygfx", ".dask"):
        pytest.importorskip(module[1:])
    assert set(importlib.import_module(f"gpureduce{module}").__all__) - REFERENCE == set()


@pytest.mark.parametrize("name", WORKS)
def test_the_reference_names_every_property_and_member(name):
    kind = getattr(gr, name)
    names = {*dir(kind), *(field.alias for field in attrs.fields(kind))}
    assert {each for each in names if not each.startswith("_")} - REFERENCE == set()


GROUPINGS = {"axis", "tile_size", "by", "segments"}
# What "Which class takes what" in reducers.md says that a class refuses: sources, or keywords.
REFUSED = {
    "ReduceTexture": {"buffer", "host"},
    "ReduceBuffer": {"texture", "host"},
    "ReduceTextureToBuffer": GROUPINGS - {"tile_size"},
    "Accumulate": GROUPINGS,
    "Pyramid": GROUPINGS,
    "Map": {*GROUPINGS, "weights"},
    "PrefixScan": {"tile_size"},
    "Select": {"tile_size", "weights", "out"},
    "Sort": {"tile_size", "weights", "out"},
    "TopK": {"weights", "out"},
    "Unique": {*GROUPINGS, "weights", "out"},
}


@pytest.mark.parametrize("name", ["reduce", *WORKS])
def test_each_class_takes_what_the_manual_says(name, device, monkeypatch):
    # A result's shape comes from the whole recording, so it tries all but compiling.
    for kind in Reducer, ReduceHost:
        monkeypatch.setattr(kind, "reduce_sync", lambda work: work.result_shape)
    image = np.ones((4, 4), np.float32)
    sources = {"texture": make_texture(device, image), "buffer": gr.asarray(image), "host": image}
    values = {"axis": 0, "tile_size": (2, 2), "by": np.zeros((4, 4), int), "segments": 2}
    values |= {"mask": image, "weights": image, "out": "r32float"}
    required = {"Quantiles": {"q": 0.5, "method": "inverted_cdf"}, "TopK": {"k": 1}}.get(name, {})
    if "op" in inspect.signature(getattr(gr, name)).parameters:
        required = {"op": gr.ops.sum}

    def takes(kind, choice):
        given = {choice: values[choice]}
        if (kind, choice) == ("texture", "segments"):
            given["axis"] = 0
        try:
            made = getattr(gr, name)(sources[kind], **required, **given)
            return name == "reduce" or made.result_shape is not None
        except gr.ReduceError:
            return False

    pairs, refused = list(itertools.product(sources, values)), REFUSED.get(name, set())
    assert [pair for pair in pairs if takes(*pair)] == [p for p in pairs if refused.isdisjoint(p)]
