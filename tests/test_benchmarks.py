"""The benchmark suites run, and check their results. Their speed is not tested."""

import importlib

import pytest

from benchmarks.__main__ import SUITES
from benchmarks._harness import Bench, Row, WrongResultError, check
from tests.support import LONG


@pytest.mark.parametrize("suite", SUITES if LONG else ["host", "reductions", "memory"])
def test_a_suite_reports_figures(suite):
    bench = Bench(quick=True)
    importlib.import_module(f"benchmarks._{suite}").run(bench)
    assert any(row.ours > 0 for row in bench.rows)


@pytest.mark.parametrize("got", [1.1, float("nan"), [1.0, 1.0]])
def test_a_wrong_result_is_never_timed(got):
    with pytest.raises(WrongResultError):
        check("sum", got, 1.0, 0.01)


def test_a_row_says_whether_its_target_was_met():
    assert "MISSED" in str(Row("sum", 11, peer="CUB", theirs=10, limit=1.0))
    assert "met" in str(Row("sum", 11, peer="CUB", theirs=10, limit=1.2))
