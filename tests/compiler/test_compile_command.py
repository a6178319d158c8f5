import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
from support import CASES, ROOT


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_heat_index_is_within_its_bound(command):
    status, printed = command(
        "compile", ROOT / "examples" / "heat-index.json", "--rel-eps", "1e-3", "-O0", "--json"
    )
    figures = json.loads(printed)
    assert (status, figures["file"], figures["variables"]) == (0, "heat-index.onnx", ["T", "RH"])
    header, value = command("run", "heat-index.onnx", "--at", "T=95,RH=60")[1].split()
    assert header == "HI"
    assert abs(float(value) - 113.0903) <= figures["bound"]["HI"] <= figures["eps"]["HI"] < 0.1


def test_the_summary_gives_the_box_the_bound_the_size_and_the_file(command):
    status, printed = command("compile", "-x^2 + 1", "--eps", "0.01", "--domain", "x=-3:2", "-O0")
    assert status == 0
    assert [line.split()[0] for line in printed.splitlines()] == [
        "polynomial",
        "box",
        "bound",
        "network",
        "file",
    ]
    for part in ("-x^2 + 1", "x in [-3, 2]", "(eps 0.01)", "nonzeros", "depth", "float32", "polyrelu.onnx"):
        assert part in printed


def test_the_json_has_every_documented_key(command):
    figures = json.loads(command("compile", "x*y", "--strategy", "textbook", "--batch", "4", "--json")[1])
    keys = "variables outputs domain eps bound size neurons switching depth width dtype layout textbook file"
    assert set(figures) == set(keys.split())
    assert 0 < figures["switching"] < figures["neurons"]
    assert onnx.load("polyrelu.onnx").graph.input[0].type.tensor_type.shape.dim[0].dim_value == 4


def test_the_command_line_wins_over_the_file(command):
    Path("p.json").write_text('{"outputs": {"f": "x^2"}, "domain": {"x": [0, 1]}, "eps": 0.5}')
    assert json.loads(command("compile", "p.json", "-O0", "--json")[1])["eps"] == {"f": 0.5}
    figures = json.loads(
        command("compile", "p.json", "--rel-eps", "0.01", "--domain=0:2", "-O0", "--json")[1]
    )
    assert (figures["eps"], figures["domain"]) == ({"f": 0.02}, {"x": [0, 2]})


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("--eps 0", 2, "eps"),
        ("--eps -1", 2, "eps"),
        ("--eps nan", 2, "nan"),
        ("--rel-eps 0", 2, "rel-eps"),
        ("--eps 1e-20", 1, "cannot be proven in float64"),
        ("--eps 0.1 --rel-eps 0.1", 2, "give only one"),
        ("--eta 0.1", 2, "textbook"),
        ("--domain=2:1", 2, "2"),
        ("--domain x=0:1", 2, "y"),
        ("--dtype float16", 2, "float16"),
        ("--max-depth 0", 2, "max_depth"),
        ("--max-depth 1", 1, "least depth found is 2"),
        ("--batch 0", 2, "batch"),
        ("--epsilon 0.1", 2, "no such option: --epsilon"),
        ("+ y", 2, "quotes"),
        ("-O7", 2, "effort"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_the_old_file(command, arguments, status, cause):
    Path("old.onnx").write_text("precious")
    result, printed = command("compile", "x*y", "-O0", "-o", "old.onnx", *arguments.split())
    assert result == status
    assert printed.startswith("error: ") and cause in printed
    assert os.listdir() == ["old.onnx"] and Path("old.onnx").read_text() == "precious"


@pytest.mark.parametrize(
    ("path", "cause"), [("missing/m.onnx", "No such file"), (".", "folder"), ("p.txt", "is the input")]
)
def test_a_path_that_cannot_be_written_is_refused(command, path, cause):
    Path("p.txt").write_text("f = x^2")
    status, printed = command("compile", "p.txt", "-o", path)
    assert status == 2 and cause in printed
    assert Path("p.txt").read_text() == "f = x^2"


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_terminal_shows_progress_and_an_interrupt_leaves_no_file(stop):
    screen, terminal = os.openpty()
    source = CASES / "kepler2.json"
    child = subprocess.Popen(
        [sys.executable, "-m", "polyrelu", "compile", source, "-O2"],
        stderr=terminal,
        env=os.environ | {"TERM": "xterm", "COLUMNS": "120"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    os.close(terminal)
    shown = b""
    while b"best so far" not in shown:
        shown += os.read(screen, 4096)
    child.send_signal(stop)
    assert child.wait() != 0
    assert os.listdir() == []
