import os

import pytest
from typer.testing import CliRunner

from polyrelu.cli import app, main

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs the command line in this process, and gives its exit status and all that it printed."""
    monkeypatch.setattr("signal.signal", lambda *_: None)  # this process's signals are pytest's

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["polyrelu", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or 0, "".join(capsys.readouterr())

    return run


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in an empty folder, and gives its standard output. A refusal is raised."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return run
