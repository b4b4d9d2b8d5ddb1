import importlib.metadata
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import ml_dtypes
import numpy as np
import pytest
from matplotlib.axes import Axes
from PIL import Image
from safetensors.numpy import save_file

from gpureduce.cli import _stats, main
from tests.support import as_adapter, random_values


def floats(*values):
    return np.array(values, np.float32)


def table_rows(outcome):
    return [line.split() for line in outcome.out.splitlines()[3:]]


def test_statistics_are_of_the_finite_values_and_json_stays_valid(command):
    tensors = {
        "bad": floats(np.nan, np.inf),
        "empty": floats(),
        "mixed": floats(1, np.nan, 3, -np.inf).astype(ml_dtypes.bfloat16),
    }
    save_file(tensors, "m.safetensors")
    keys = "name", "dtype", "shape", "count", "min", "max", "mean", "std", "nonfinite"
    assert [
        list(map(row.pop, keys)) for row in command("stats", "m.safetensors", "--json").json
    ] == [
        ["bad", "float32", [2], 0, None, None, None, None, 2],
        ["empty", "float32", [0], 0, None, None, None, None, 0],
        ["mixed", "bfloat16", [4], 2, 1, 3, 2, 1, 2],
    ]
    assert table_rows(command("stats", "m.safetensors"))[::2] == [
        ["bad", "float32", "2", "0", "-", "-", "-", "-", "2"],
        ["mixed", "bfloat16", "4", "2", "1", "3", "2", "1", "2"],
    ]


@pytest.mark.parametrize(
    "arguments, quantiles",
    [
        ("--quantiles a.npy", [0.01, 0.5, 0.99]),
        ("--quantiles 0 .25 1 a.npy", [0, 0.25, 1]),
        ("a.npy --quantiles 0.1,0.2,0.9", [0.1, 0.2, 0.9]),
        ("--quantiles=0.1,0.2,0.9 a.npy", [0.1, 0.2, 0.9]),
    ],
)
def test_quantiles(command, rng, arguments, quantiles):
    values = random_values(rng, "f4", 999)
    np.save("a.npy", np.append(values, floats(np.nan, np.inf)))
    (row,) = command("stats", "--json", *arguments.split()).json
    assert list(map(float, row["quantiles"])) == quantiles
    assert list(row["quantiles"].values()) == pytest.approx(np.quantile(values, quantiles), 1e-5)
    header = command("stats", *arguments.split()).out.splitlines()[1]
    assert header.split()[-3:] == [f"{100 * q:g}%" for q in quantiles]


@pytest.mark.parametrize("quantile", ["50", "-0.1", "5%"])
def test_a_quantile_out_of_range_is_a_usage_error(capsys, quantile):
    with pytest.raises(SystemExit, match="2"):
        main(["stats", "a.npy", "--quantiles", quantile])
    assert "from 0 to 1" in capsys.readouterr().err


@pytest.mark.parametrize("scale", [1e38, 1e-25])
def test_extreme_values_keep_their_mean_and_std(command, scale):
    np.save("a.npy", floats(3, 3, 3, -3) * np.float32(scale))
    (row,) = command("stats", "--json", "a.npy").json
    assert [row["mean"] / scale, row["std"] / scale] == pytest.approx([1.5, 6.75**0.5], 1e-5)


def test_the_picture_draws_each_histogram_in_even_bins(command, rng):
    noise, steps = random_values(rng, "f4", 5000) * 5e35, np.arange(300, dtype=np.uint16)
    np.savez("m.npz", **{r"$\noise$": noise, "steps": steps, "bad": floats(np.nan)})
    with mock.patch.object(Axes, "stairs", autospec=True, side_effect=Axes.stairs) as stairs:
        assert command("stats", "m.npz", "--histogram", "OUT.PNG").status == 0
    (_, counts, edges), (_, step_counts, _) = (call.args for call in stairs.call_args_list[::2])
    assert np.array_equal(counts, np.histogram(noise, edges)[0])
    assert (counts.sum(), step_counts.tolist()) == (5000, [2] * 150)
    with Image.open("OUT.PNG") as picture:
        assert picture.format == "PNG"
        assert (np.asarray(picture.convert("RGB")) == (31, 119, 180)).all(-1).sum() > 100


@pytest.mark.parametrize("picture", ["a.png", "no/out.png", "out.npy"])
def test_a_bad_picture_path_is_refused_before_the_work(command, picture):
    Path("a.png").write_bytes(b"precious")
    outcome = command("stats", "a.png", "--histogram", picture)
    assert (outcome.status, outcome.out, len(outcome.errors)) == (1, "", 1)
    assert Path("a.png").read_bytes() == b"precious"


def test_each_failure_gets_one_line_and_the_rest_is_done(command):
    np.save("good.npy", floats(1, 2))
    np.savez("some.npz", words=["a"], fine=floats(3))
    Path("cut.npy").write_bytes(Path("good.npy").read_bytes()[:-1])
    Path("notes.txt").write_text("1 2 3")
    Path("folder.npy").mkdir()
    causes = {
        "missing.png": "No such file",
        "cut.npy": "truncated",
        "notes.txt": "unknown kind of file",
        "folder.npy": "Is a directory",
        "some.npz": "words: an array's dtype",
    }
    outcome = command("stats", "--json", *causes, "good.npy")
    assert outcome.status == 1
    assert [(row["file"], row["max"]) for row in outcome.json] == [("some.npz", 3), ("good.npy", 2)]
    for line, (name, cause) in zip(outcome.errors, causes.items(), strict=True):
        assert line.startswith(f"gpureduce: {name}: {cause}")


def test_names_are_text_and_are_never_cut(command):
    names = ["[/oops]", "[bold]a[/bold]:smile:", "esc\x1b[2J\nline", "long." * 40]
    save_file(dict.fromkeys(names, floats(1)), "[red].safetensors")
    outcome = command("stats", "[red].safetensors")
    assert outcome.out.startswith("[red].safetensors\n")
    names[2] = r"esc\x1b[2J\nline"
    assert [row[0] for row in table_rows(outcome)] == names


def test_a_narrow_terminal_keeps_numbers_whole_and_long_files_show_progress(command, monkeypatch):
    save_file({"n" * 60: floats(-1.23456e-7, 1.23456e7)}, "m.safetensors")
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "50")
    outcome = command("stats", "m.safetensors")
    assert " -1.23456e-07  1.23456e+07 " in outcome.out
    assert not outcome.errors
    monkeypatch.setattr(_stats, "_LONG_FILE", 1)
    outcome = command("stats", "--json", "m.safetensors")
    assert "100%" in "".join(outcome.errors)
    assert outcome.json[0]["count"] == 2


def test_a_checkpoint_may_hold_a_scalar(command):
    save_file({"logit_scale": np.array(2.5, np.float32)}, "a.safetensors")
    (row,) = command("stats", "--json", "a.safetensors").json
    assert (row["shape"], row["count"], row["mean"]) == ([], 1, 2.5)


def test_info_marks_the_default_adapter_and_names_its_path(command, device):
    (default,) = [adapter for adapter in command("info", "--json").json if adapter["default"]]
    assert default["backend"] == device.adapter.info["backend_type"]
    assert default["float64"] == ("shader-f64" in device.features)
    text = command("info").out
    assert f"{device.adapter.info['device']} (default)" in text
    assert default["path"] in text


def test_info_shows_a_discrete_card_its_own_path(command):
    with as_adapter("DISCRETE"):
        assert command("info", "--json").json[0]["path"].startswith("one dispatch")


def test_without_the_extra_the_command_says_what_to_install(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "rich", None)
    outcome = command("info")
    assert outcome == (1, "", ["gpureduce: the command needs rich: pip install 'gpureduce[cli]'"])


def test_only_the_version_needs_the_package_to_be_installed(command, capsys, monkeypatch):
    with pytest.raises(SystemExit, match="0"):
        command("--version")
    assert capsys.readouterr().out == f"gpureduce {importlib.metadata.version('gpureduce')}\n"

    monkeypatch.setattr(importlib.metadata.Distribution, "discover", lambda **_: iter([]))
    assert command("info").status == 0
    with pytest.raises(SystemExit, match="1"):
        command("--version")
    assert "not installed" in capsys.readouterr().err


def test_the_script_is_declared():
    (script,) = importlib.metadata.entry_points(group="console_scripts", name="gpureduce")
    assert script.load() is main


@pytest.mark.skipif(sys.platform != "linux", reason="the drivers are hidden in Linux's way")
def test_the_module_runs_and_says_what_to_install_without_an_adapter():
    hidden = {"VK_DRIVER_FILES": "/none", "__EGL_VENDOR_LIBRARY_FILENAMES": "/none"}
    arguments = [sys.executable, "-m", "gpureduce", "info"]
    done = subprocess.run(arguments, env=os.environ | hidden, capture_output=True, text=True)
    assert done.returncode == 1
    assert "gpureduce: no GPU adapter was found" in done.stderr
    assert "Traceback" not in done.stderr
