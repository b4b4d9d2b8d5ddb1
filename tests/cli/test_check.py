"""`gpureduce check`."""

import attrs
import numpy as np
import pytest

import gpureduce as gr
from gpureduce.cli import _check
from gpureduce.cli._cases import CASES


def results_of(outcome):
    rows = [line.split(" | ") for line in outcome.out.splitlines() if line.startswith("| ")]
    return {name.strip("| "): result.strip("| ") for name, _, result in rows[1:]}


@pytest.mark.slow
def test_every_case_passes_on_this_adapter(command, device):
    outcome = command("check")
    assert (outcome.status, outcome.errors) == (0, [])
    assert device.adapter.info["device"] in outcome.out
    assert results_of(outcome) == dict.fromkeys(CASES, "ok")


def test_each_failure_gets_a_row_and_the_rest_still_run(command, monkeypatch):
    good = CASES["columns"]
    nudged = np.where(np.arange(600) == 7, np.nextafter(good.expected, 0), good.expected)
    cases = {
        "wrong": attrs.evolve(good, expected=nudged),
        "short": attrs.evolve(good, expected=good.expected[1:]),
        "raises": attrs.evolve(good, compute=lambda: gr.reduce(np.ones(3, "f4"), "a | b")),
        "good": good,
    }
    monkeypatch.setattr(_check, "CASES", cases)
    outcome = command("check")
    wrong, short, raises, passed = results_of(outcome).values()
    assert wrong.startswith("WRONG: 1 of 600 differ")
    assert short == "WRONG: 600 numbers instead of 599"
    assert raises.startswith("ERROR: ArgumentTypeError")
    assert passed == "ok"
    assert outcome.status == 1
    assert outcome.out.endswith("1 passed, 3 failed\n")
