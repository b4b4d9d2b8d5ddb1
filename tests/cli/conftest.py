import json
from typing import NamedTuple

import pytest

from gpureduce.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    errors: list[str]

    @property
    def json(self):
        def refuse(constant):
            raise AssertionError(f"{constant} is not JSON")

        return json.loads(self.out, parse_constant=refuse)


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs the command in an empty folder, which the test fills first."""
    monkeypatch.chdir(tmp_path)
    for name in "FORCE_COLOR", "TTY_COMPATIBLE", "COLUMNS":
        monkeypatch.delenv(name, raising=False)

    def run(*arguments):
        status = main(arguments)
        out, errors = capsys.readouterr()
        return Outcome(status, out, errors.splitlines())

    return run
