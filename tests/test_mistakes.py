"""What users get wrong or do unusually, across the commands and the Python calls."""

import json
import os
import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from mutation import SAMPLES
from support import python

import polyrelu
import polyrelu_runtime
from polyrelu import InputError
from polyrelu.cli import COMMANDS

MODEL = SAMPLES / "expansion-mlp.onnx"
POINT = ("--at", "x=1,y=1")
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(MODEL, "m.onnx")
    Path("points.csv").write_text("x,y\n1,1\n")


@pytest.mark.parametrize("text", ["-2*temp*flow", "-O*x", "-o", "-omega + 1", "-x - h", "-O2*CO", "--x"])
def test_no_letter_of_an_expression_is_taken_for_an_option(cli, text):
    meant = ["--", text] if text == "-o" else [text, "--domain", "-2:2"]
    figures = json.loads(cli("compile", "-O0", "--eps", "1", "--json", *meant))
    assert figures["file"] == "polyrelu.onnx"
    assert set(figures["variables"]) == set(re.findall(r"[A-Za-z]\w*", text))
    assert text.replace("--", "") in cli("inspect", "-O", "0", "--eps=1", *meant)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("compile m.onnx", "m.onnx is a compiled model"),
        ("verify m.onnx --against m.onnx", "m.onnx is a compiled model"),
        ("compile points.csv", "points.csv looks like a file"),
        ("inspect cases/heat-index.jsn", "looks like a file"),
        ("compile ./absent", "cannot read the file"),
        ("compile x -e 3", "'-e'"),
        ("compile x --eps", "--eps needs a value"),
        ("compile x*y --domain x=0:1,y=0:1", "its own --domain"),
        ("inspect m.onnx -o graph.png", "not png"),
        ("inspect m.onnx --only g", "no output named 'g'"),
        ("run m.onnx x=1,y=1", "write --at x=1,y=1"),
        ("run m.onnx points.csv -o m.onnx", "is the input"),
        ("run m.onnx points.csv -o points.csv", "is the input"),
        ("check m.onnx --write-probes m.onnx", "is the input"),
        ("export m.onnx --to omlt -o -", "three files"),
        (f"inspect m.onnx -o {'a' * 300}", "cannot write"),
    ],
    ids=lambda text: text[:40],
)
def test_a_mistake_is_named_and_changes_no_file(command, arguments, cause):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, printed = command(*arguments.split())
    assert status == 2 and printed.startswith("error: ") and cause in printed
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("name", COMMANDS)
def test_a_missing_argument_is_named(command, name):
    status, printed = command(name)
    assert status == 2 and "Missing argument" in printed


def test_help_and_version(cli):
    assert "--max-depth" in cli("compile", "x", "-h")
    assert re.fullmatch(r"polyrelu \d\S+\n", cli("--version"))


@posix
def test_a_file_behind_a_link_is_replaced_and_keeps_its_permissions(cli):
    Path("m.onnx").chmod(0o640)
    Path("link.onnx").symlink_to("m.onnx")
    cli("compile", "z", "-O0", "-o", "link.onnx")
    assert Path("link.onnx").is_symlink() and Path("m.onnx").stat().st_mode & 0o777 == 0o640
    assert polyrelu_runtime.verify("m.onnx").statement.variables == ("z",)


def test_a_model_on_standard_output_is_not_mixed_with_its_summary():
    done = python("-m", "polyrelu", "compile", "z^2", "-O0", "-o", "-", text=False)
    assert polyrelu_runtime.verify(done.stdout).statement.variables == ("z",)
    assert b"nonzeros" in done.stderr and not Path("-").exists()


def test_probes_and_outputs_may_go_through_pipes():
    text = ""
    for arguments in (["check", "--write-probes"], ["run"], ["check", "--outputs"]):
        text = python("-m", "polyrelu", arguments[0], MODEL, *arguments[1:], "-", input=text).stdout
    assert "kept the bound" in text


@posix
def test_dev_stdout_may_be_a_log_that_is_appended_to():
    Path("log").write_text("earlier\n")
    with open("log", "a") as log:
        python("-m", "polyrelu", "run", MODEL, *POINT, "-o", "/dev/stdout", stdout=log)
    assert Path("log").read_text().startswith("earlier\nf\n")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a full device")
def test_a_full_disk_gives_no_traceback():
    with open("/dev/full", "w") as full:
        done = python("-um", "polyrelu", "verify", MODEL, stdout=full, status=1)
    assert "No space left" in done.stderr and "Traceback" not in done.stderr


def test_a_terminal_without_unicode_gets_escapes():
    done = python("-m", "polyrelu", "compile", "α + 1", "-O0", env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert r"f = \u03b1 + 1" in done.stdout


@pytest.mark.parametrize("ranges", [1, 3, 100])
def test_a_long_box_is_wrapped_and_names_every_variable(ranges):
    box = {f"x{k}": (0, 1 + k * ranges // 100) for k in range(100)}
    summary = repr(polyrelu.compile("+".join(box), domain=box, effort=0))
    lines = summary.partition("\nbox")[2].partition("\nbound")[0].splitlines()
    assert max(map(len, lines)) < 115 and all(line.count("[") == line.count("]") for line in lines)
    assert re.findall(r"x\d+", "".join(lines)) == list(box)


def test_options_may_be_numpy_values():
    numbers = {"effort": np.int64(0), "max_depth": np.int64(5), "batch": np.int32(3), "eps": np.array(0.01)}
    model = polyrelu.compile("x*y", dtype=np.float64, clamp=np.False_, **numbers)
    plain = polyrelu.compile("x*y", dtype="float64", **{name: n.item() for name, n in numbers.items()})
    assert model.to_bytes() == plain.to_bytes()


@pytest.mark.parametrize(
    ("name", "value"),
    [("effort", 0.0), ("effort", np.arange(2)), ("batch", True), ("clamp", "no"), ("progress", True)],
)
def test_an_option_of_the_wrong_type_is_named(name, value):
    with pytest.raises(InputError, match=f"{name} must be"):
        polyrelu.compile("x*y", **{name: value})


def test_a_model_object_is_handled_as_users_handle_it():
    model = polyrelu.compile("x*y", effort=0)
    value = model([0.5, 0.5])
    assert pickle.loads(pickle.dumps(model))([0.5, 0.5]) == value
    assert model.stages["lower"]({"y": [0.5], "x": [1]}) == 0.5
    with pytest.raises(InputError, match="shape"):
        model.stages["pad"]([1, 2, 3])
    for call in (polyrelu_runtime.load, polyrelu_runtime.verify, polyrelu_runtime.check):
        with pytest.raises(InputError, match="to_bytes"):
            call(model)
