import os

import pytest

from polyrelu.cli import main

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs the command line in this process, and gives its exit status and all that it printed."""

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["polyrelu", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code or 0, "".join(capsys.readouterr())

    return run
