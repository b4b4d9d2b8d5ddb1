"""The shared cases of webgpu-tools/wesl-testsuite, from the folder in $WESL_TESTSUITE."""

import json
import os
from pathlib import Path

import pytest

from gpureduce.wesl import WeslError, link
from tests.wesl.support import declarations

SUITE = os.environ.get("WESL_TESTSUITE")
pytestmark = pytest.mark.skipif(not SUITE, reason="WESL_TESTSUITE is not set")


def cases(file, name):
    found = json.loads(Path(SUITE, file).read_text(encoding="utf-8")) if SUITE else []
    return [pytest.param(case, id=case[name]) for case in found]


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
