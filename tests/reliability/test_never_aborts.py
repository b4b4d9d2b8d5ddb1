"""Each mishap gives a clear error or the right answer, and the process ends cleanly."""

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
