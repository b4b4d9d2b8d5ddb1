"""The shared cases of webgpu-tools/wesl-testsuite, from the folder in $WESL_TESTSUITE."""

import json
import os
import re
from pathlib import Path

import pytest

from gpureduce.wesl import WeslError, link

SUITE = os.environ.get("WESL_TESTSUITE")
pytestmark = pytest.mark.skipif(not SUITE, reason="WESL_TESTSUITE is not set")


def cases(file, name):
    found = json.loads(Path(SUITE, file).read_text(encoding="utf-8")) if SUITE else []
    return [pytest.param(case, id=case[name]) for case in found]


def declarations(text):
    """The tokens of each declaration, less comments and trailing commas, in no given order."""
    text = re.sub(r"//[^\n]*|/\*.*?\*/", " ", text, flags=re.DOTALL)
    text = re.sub(r",\s*(?=[)}])", "", text)
    found, current, depth = [], [], 0
    for token in re.findall(r"[\w.]+|\S", text):
        current.append(token)
        depth += (token == "{") - (token == "}")
        if depth == 0 and token in ";}":
            found.append(" ".join(current))
            current = []
    assert not current
    return sorted(found)


@pytest.mark.parametrize(
    "case", cases("importCases.json", "name") + cases("conditionalTranslationCases.json", "name")
)
def test_links_to_the_expected_text(case):
    linked = link(case["weslSrc"], "./main.wgsl")
    assert declarations(linked) == declarations(case["expectedWgsl"])


@pytest.mark.parametrize("case", cases("importSyntaxCases.json", "src"))
def test_import_syntax_is_accepted_or_refused(case):
    sources = {"./main.wgsl": case["src"]}
    if case.get("fails"):
        with pytest.raises(WeslError, match=r"main\.wgsl:1:\d+: expected"):
            link(sources, "./main.wgsl")
    else:
        assert "import" not in link(sources, "./main.wgsl")
