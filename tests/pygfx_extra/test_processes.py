"""What needs a process of its own: the order of imports, and event loops."""

import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("pygfx")


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=120)


def test_the_default_device_may_be_made_before_pygfx_is_imported():
    done = python(
        "-c",
        "import sys, gpureduce as gr, numpy as np\n"
        "gr.default_device()\n"
        "assert 'pygfx' not in sys.modules\n"
        "import pygfx, gpureduce.pygfx\n"
        "texture = pygfx.Texture(np.array([[3, 9]], np.uint16), dim=2)\n"
        "print(gr.reduce(gpureduce.pygfx.source(texture), gr.ops.max))",
    )
    assert done.stdout == "9\n", done.stderr


def test_awaits_streams_and_passes_work_under_each_loop_with_pygfx_imported_first():
    done = python(Path(__file__).with_name("loop_program.py"))
    seen = {"awaited": [1, 2, 3], "streamed": [1, 2, 3], "drawn": [255]}
    expected = [f"{loop} {seen}" for loop in ("raw", "asyncio", "trio")]
    assert (done.returncode, done.stdout.splitlines()) == (0, expected), done.stderr
    assert "Traceback" not in done.stderr


def test_without_pygfx_the_import_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pygfx", None)
    monkeypatch.delitem(sys.modules, "gpureduce.pygfx", raising=False)
    with pytest.raises(ImportError, match=r'pip install "\.\[pygfx\]"'):
        import gpureduce.pygfx  # noqa: F401
