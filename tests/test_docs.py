"""Runs every Python example in the manual, and checks that the manual matches the package."""

import ast
import asyncio
import importlib
import inspect
import linecache
import re
import sys
import types
from pathlib import Path

import pytest

from tests.support import need_features

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
EXTRAS = {"pygfx.md": "fastplotlib", "dask.md": "dask"}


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


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("module", ["", ".ops", ".wesl", ".testing", ".tensors", ".ir"])
def test_the_reference_names_all_that_is_public(module):
    pages = ["api.md", "ir.md"] if module == ".ir" else ["api.md"]
    words = set(re.findall(r"\w+", "".join((ROOT / "docs" / page).read_text() for page in pages)))
    assert set(importlib.import_module(f"gpureduce{module}").__all__) - words == set()
