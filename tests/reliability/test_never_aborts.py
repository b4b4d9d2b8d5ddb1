"""Each mishap gives a clear error or the right answer, and the process ends cleanly."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.reliability.mishaps import MISHAPS

EXITS = [name for name in MISHAPS if name.startswith("exit")]
OTHERS = [name for name in MISHAPS if name not in EXITS]


# Most share a process, and so its shaders. Its output tells how far it came.
@pytest.mark.parametrize("names", [OTHERS, *([name] for name in EXITS)], ids=["mistakes", *EXITS])
def test_the_process_survives(names):
    command = [sys.executable, "-m", "tests.reliability.mishaps", *names]
    root = Path(__file__).parents[2]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=240)
    assert (done.stdout.split(), done.returncode) == (names, 0), done.stderr
    assert "Traceback" not in done.stderr
    assert "Exception ignored" not in done.stderr


@pytest.mark.slow
def test_a_program_may_exit_while_lavapipe_still_compiles_for_a_run():
    """Without a wait at exit about half of these runs crash, but only with so few imports."""
    script = "import gpureduce as gr; work = gr.Sort(gr.asarray([2.0, 1.0])); work.run()"
    uncached = {**os.environ, "MESA_SHADER_CACHE_DISABLE": "true"}
    for _ in range(4):
        assert subprocess.run([sys.executable, "-c", script], env=uncached).returncode == 0
