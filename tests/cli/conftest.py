import shlex
import shutil
from dataclasses import dataclass

import pytest

from steelyard.cli import main


@dataclass
class Ran:
    status: int
    out: str
    err: str


@pytest.fixture
def steelyard(capsys, monkeypatch, tmp_path, root):
    """Run a command line in a folder that holds the example data."""
    shutil.copytree(root / "examples" / "data", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run(line):
        with pytest.raises(SystemExit) as stopped:
            main(shlex.split(line))
        return Ran(stopped.value.code or 0, *capsys.readouterr())

    return run
