import importlib.metadata
import os
import runpy
import subprocess
import sys
from pathlib import Path
from unittest import mock

import gguf
import ml_dtypes
import numpy as np
import pytest
from matplotlib.axes import Axes
from PIL import Image
from rich.text import Text
from safetensors.numpy import save_file

from gpureduce.cli import _stats, main
from gpureduce.cli._measure import measure
from gpureduce.tensors import Tensor
from tests.back_doors import as_adapter, as_default_device, chunks_of
from tests.support import need_features, random_values
from tests.tensors.support import write_gguf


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


def test_a_table_shows_the_mean_of_large_integers_between_them(command):
    np.save("a.npy", np.int64([1700000010, 1700000050]))
    (row,) = table_rows(command("stats", "a.npy", "--quantiles=0.25"))
    assert row[4:] == ["1700000010", "1700000050", "1700000030", "20", "0", "1700000020"]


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


@pytest.mark.parametrize(
    "values",
    [
        np.array([0, 2**64 - 1], "u8"),
        np.array([2**64 - 1], "u8"),
        np.array([2**64 - 3000, 2**64 - 1], "u8"),
        np.array([-(2**63), 2**63 - 1], "i8"),
        np.array([2**60 + 1, 2**60 + 2], "i8"),
        np.array([-1.79e308, 1.79e308]),
        np.array([1.79e308]),
        np.array([1e20, 1e20]),
        floats(-3.4e38, 3.4e38),
    ],
    ids=str,
)
@pytest.mark.filterwarnings("error")
def test_the_ends_of_a_type_s_range_are_drawn(command, device, values):
    need_features(device, "shader-int64", "shader-f64")
    np.save("a.npy", values)
    with mock.patch.object(Axes, "stairs", autospec=True, side_effect=Axes.stairs) as stairs:
        outcome = command("stats", "--json", "a.npy", "--histogram", "out.png")
    assert (outcome.status, outcome.errors) == (0, [])
    assert (outcome.json[0]["min"], outcome.json[0]["max"]) == (values[0], values[-1])
    assert stairs.call_args.args[1].sum() == len(values)


def test_float64_needs_no_feature_however_large(command, plain_device):
    np.save("a.npy", np.array([3, 3, 3, -3]) * 1e300)
    with as_default_device(plain_device):
        (row,) = command("stats", "--json", "a.npy").json
    assert [row["mean"] / 1e300, row["std"] / 1e300] == pytest.approx([1.5, 6.75**0.5], 1e-14)


def test_members_of_an_archive_that_are_not_numbers_are_named_and_skipped(command):
    others = {"labels": ["a"], "day": np.datetime64("2020-01-01"), "settings": {"rate": 1}}
    np.savez("a.npz", fine=floats(3), **others)
    outcome = command("stats", "--json", "a.npz")
    assert (outcome.status, [row["name"] for row in outcome.json]) == (0, ["fine"])
    for line, name in zip(outcome.errors, others, strict=True):
        assert line.startswith(f"gpureduce: a.npz: {name}: skipped")


def test_a_decoded_tensor_is_listed_with_the_type_in_the_file(command):
    values = np.arange(-8, 8, dtype=np.float32).repeat(2)
    write_gguf("a.gguf", {"q": (values, gguf.GGMLQuantizationType.Q4_0), "f": values})
    save_file({"e": values.astype(ml_dtypes.float8_e4m3fn)}, "a.safetensors")
    rows = command("stats", "--json", "a.gguf", "a.safetensors").json
    assert [(row["dtype"], row["min"], row["max"]) for row in rows] == [
        (dtype, -8, 7) for dtype in ("Q4_0", "float32", "float8_e4m3fn")
    ]


def test_each_failure_gets_one_line_and_the_rest_is_done(command):
    np.save("good.npy", floats(1, 2))
    np.savez("some.npz", waves=[1j], fine=floats(3))
    Path("cut.npy").write_bytes(Path("good.npy").read_bytes()[:-1])
    Path("notes.txt").write_text("1 2 3")
    Path("folder.npy").mkdir()
    causes = {
        "folder.npy": "the folder holds no .png",
        "missing.png": "No such file",
        "cut.npy": "truncated",
        "notes.txt": "unknown kind of file",
        "some.npz": "waves: the source holds complex128",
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


@pytest.fixture
def terminal(command, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")


@pytest.mark.parametrize("columns, tables", [(30, 10), (80, 3), (150, 1), (200, 1)])
def test_a_table_fits_the_terminal_and_keeps_every_number_whole(
    command, monkeypatch, request, columns, tables
):
    save_file({"w" * 60: floats(-1.23456e-7, 1.23456e7)}, "m.safetensors")
    ((_, *cells),) = table_rows(command("stats", "m.safetensors", "--quantiles"))
    request.getfixturevalue("terminal")
    monkeypatch.setenv("COLUMNS", str(columns))
    outcome = command("stats", "m.safetensors", "--quantiles")
    lines = Text.from_ansi(outcome.out).plain.splitlines()
    assert max(map(len, lines)) <= columns
    rows = [line.split() for line in lines if line.startswith("w")]
    assert [cell for row in rows for cell in row[1:]] == cells
    assert "".join(row[0] for row in rows) == "w" * 60 * tables


def test_only_long_files_show_progress(command, terminal, monkeypatch):
    save_file({"w": floats(1, 2)}, "m.safetensors")
    assert not command("stats", "m.safetensors").errors
    monkeypatch.setattr(_stats, "_LONG_FILE", 1)
    outcome = command("stats", "--json", "m.safetensors")
    assert "100%" in "".join(outcome.errors)
    assert outcome.json[0]["count"] == 2


def test_progress_follows_the_chunks_that_are_read():
    tensor, told = Tensor("w", np.ones(2048, np.float32)), []
    with chunks_of(2048):
        measure(tensor, [], with_histogram=False, progress=told.append)
    assert sorted(set(told) - {0}) == [0.25, 0.5, 0.75, 1]
    assert told == sorted(told)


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
    remedy = 'run pip install ".[cli]" in the checkout of gpureduce'
    assert outcome == (1, "", [f"gpureduce: the command needs rich: {remedy}"])


def test_only_the_version_needs_the_package_to_be_installed(command, capsys, monkeypatch):
    with pytest.raises(SystemExit, match="0"):
        command("--version")
    assert capsys.readouterr().out == f"gpureduce {importlib.metadata.version('gpureduce')}\n"

    monkeypatch.setattr(importlib.metadata.Distribution, "discover", lambda **_: iter([]))
    assert command("info").status == 0
    with pytest.raises(SystemExit, match="1"):
        command("--version")
    assert "not installed" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform != "linux", reason="it needs /dev/full")
@pytest.mark.parametrize(
    "rest, cause",
    [
        ("stats a.npy >/dev/full", "No space left on device"),
        ("--version >/dev/full", "No space left on device"),
        ("stats --json a.npy >&-", "it is closed"),
        ("info --json", "Broken pipe"),
    ],
)
def test_a_full_or_closed_standard_output_gets_one_line(tmp_path, rest, cause):
    np.save(tmp_path / "a.npy", floats(1))
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        ["sh", "-c", f'"$0" -m gpureduce {rest}', sys.executable],
        cwd=tmp_path,
        env=os.environ | {"XDG_RUNTIME_DIR": str(tmp_path)},
        stdout=writer,
        stderr=subprocess.PIPE,
        text=True,
    )
    os.close(writer)
    assert done.returncode == 1
    assert done.stderr.endswith(f"gpureduce: cannot write to standard output: {cause}\n")
    assert "Traceback" not in done.stderr


def test_pyinstaller_is_told_of_the_shaders():
    (entry,) = [
        entry
        for entry in importlib.metadata.entry_points(group="pyinstaller40", name="hook-dirs")
        if entry.module.startswith("gpureduce.")
    ]
    (folder,) = entry.load()()
    hook = runpy.run_path(str(Path(folder, "hook-gpureduce.py")))
    assert (str(Path(__file__).parents[2] / "kernels"), "gpureduce/kernels") in hook["datas"]
    assert "gpureduce.kernels" in hook["hiddenimports"]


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
