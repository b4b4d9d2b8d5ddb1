"""`python -m benchmarks sweep`, and its saved runs."""

from pathlib import Path

import numpy as np
import pytest

from benchmarks import _sweep
from benchmarks._harness import WrongResultError
from benchmarks._sweep_report import comparison, summary
from benchmarks._sweep_results import SETUP_FIELDS, Case, Run, SavedRunError, Times, load

SAVED = Path(_sweep.__file__).parent / "results" / "sweep-h100.json"
CASE = Case("r32float", (1920, 1080), "sum")
QUICK = ["--quick", "--sizes", "1920x1080", "--operators", "sum"]


def run_of(default, **setup):
    times = Times({"default": default, "8x8/4x2": 10.0, "8x8/8x2": 12.5, "CUB sum": 5.0})
    return Run(dict.fromkeys(SETUP_FIELDS, "1.2.3") | setup, {CASE: times})


def test_a_sweep_writes_times_and_plots_and_compares(device, tmp_path, capsys):
    Run(run_of(1).setup, {Case("r32float", (120, 67), "sum"): run_of(1).cases[CASE]}).save(tmp_path)
    files = ["--out", str(tmp_path), "--compare", str(tmp_path / "sweep.csv")]
    _sweep.main([*QUICK, "--formats", "r32float", "depth32float", "rgba8unorm", *files])
    run = load(tmp_path / "sweep.json")
    assert run == load(tmp_path / "sweep.csv")
    assert run.setup["adapter"] == device.adapter.summary
    assert [len(times.shapes) for times in run.cases.values()] == [2, 2, 2]
    assert [len(times.peers) for times in run.cases.values()] == [1, 0, 0]
    assert "over 1 cases; 2 are only in this run" in capsys.readouterr().out
    for name in "shapes", "bandwidth":
        assert (tmp_path / f"sweep_{name}.png").read_bytes().startswith(b"\x89PNG")


def test_a_wrong_result_stops_the_sweep(tmp_path, monkeypatch):
    monkeypatch.setattr(_sweep.gr.ReduceTexture, "reduce_sync", lambda self: np.float32(1))
    with pytest.raises(WrongResultError, match="r32float 120x67 sum"):
        _sweep.main([*QUICK, "--formats", "r32float", "--out", str(tmp_path)])
    assert not list(tmp_path.iterdir())


def test_the_default_is_held_against_the_best_shape_and_not_a_peer():
    assert "1.100  8x8/4x2  MISSED" in summary(run_of(11))
    assert "MISSED" not in summary(run_of(10.4))


def test_a_comparison_names_slower_cases_and_other_setups():
    text = comparison(run_of(15), run_of(10, wgpu="0.1"))
    assert "wgpu differs: 1.2.3 now, 0.1 in the saved run" in text
    assert "1.500    1.000  slower" in text
    with pytest.raises(SavedRunError, match="none of these cases"):
        comparison(run_of(1), Run(run_of(1).setup, {Case("r8unorm", (1, 1), "sum"): Times()}))


def test_the_kept_run_can_be_compared_with():
    assert "now ÷ saved is 1.000 over 72 cases" in comparison(load(SAVED), load(SAVED))


def test_a_csv_file_survives_a_spreadsheet(tmp_path):
    run_of(11).save(tmp_path)
    path = tmp_path / "sweep.csv"
    header, *rows = path.read_text().splitlines()
    path.write_text("\r\n".join([header, ",,,", *sorted(rows), ""]), "utf-8-sig", newline="")
    assert load(path) == run_of(11)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("sweep.json", '"format_version": 1', '"format_version": 2', "format_version is 2"),
        ("sweep.json", "]}", "", "cannot read"),
        ("sweep.json", '"default"', '"other"', "lacks the time of the default"),
        ("sweep.csv", ",", ";", "no field 'format_version'.*commas"),
        ("sweep.csv", "12.5", "12,5", "line 4 has more cells"),
        ("sweep.csv", "12.5", "nan", "line 4: nan is not a time"),
        ("sweep.csv", "8x8/8x2", "8x8/4x2", "two times"),
    ],
)
def test_a_damaged_run_is_refused(tmp_path, name, old, new, message):
    run_of(11).save(tmp_path)
    path = tmp_path / name
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(SavedRunError, match=message):
        load(path)
