import shlex
from pathlib import Path

import pytest

from nnalg.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command line in an empty folder, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(line, program=None):
        if program is not None:
            Path("a.nnx").write_text(program, encoding="utf-8")
        with pytest.raises(SystemExit) as stopped:
            main(shlex.split(line))
        return stopped.value.code, *capsys.readouterr()

    return run
