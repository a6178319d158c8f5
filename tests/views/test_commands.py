"""`polyrelu inspect` and `polyrelu report`, as far as they go without the optional libraries."""

import json
import os
import re
import runpy
import sys
from pathlib import Path

import networkx as nx
import pytest
from support import ROOT, python

from polyrelu import InputError, UnmetError
from polyrelu.passes import NAMES as PASSES

X2Y = ("x^2*y", "--eps", "0.1", "-O0")


def test_the_walkthrough_is_true():
    script = runpy.run_path(str(ROOT / "docs/refresh.py"))
    page = script["WALKTHROUGH"].read_text("utf-8")
    assert set(re.findall(r"^after (\w+)", page, re.MULTILINE)) == set(PASSES)
    assert script["refreshed"](page) == page, "run python docs/refresh.py"


def test_the_dump_is_the_same_in_another_process_but_for_the_times(cli):
    command = ["-m", "polyrelu", "inspect", *X2Y, "--after", "all"]
    other = python(*command, env=os.environ | {"PYTHONHASHSEED": "7"}).stdout
    dump, _, times = cli("inspect", *X2Y, "--after", "all").partition("\npasses (")
    assert other.partition("\npasses (")[0] == dump
    assert tuple(re.findall(r"^after (\w+)", dump, re.MULTILINE)) == PASSES
    assert tuple(line.split()[0] for line in times.splitlines()[2:]) == PASSES


def test_json_is_node_link(cli):
    one = json.loads(cli("inspect", *X2Y, "--after", "pad", "--format", "json"))
    every = json.loads(cli("inspect", *X2Y, "--after", "all", "--format", "json"))
    assert tuple(every["graphs"]) == PASSES and every["graphs"]["pad"] == one
    graph = nx.node_link_graph(one, edges="edges")
    assert sum(op == "relu" for _, op in graph.nodes(data="op")) == every["neurons"]


def test_the_suffix_chooses_the_format(cli):
    cli("inspect", "-x^2", "-O0", "--after", "pad", "-o", "pad.dot")
    assert Path("pad.dot").read_text().startswith('digraph "pad" {')


def test_a_saved_model_shows_its_square_program(chains, cli):
    chains.save("model.onnx")
    text = cli("inspect", "model.onnx")
    levels = [(node.facts or {}).get("levels") for node in chains.stages["budget"].nodes()]
    assert list(map(int, re.findall(r"= square .*levels (\d+)", text))) == list(filter(None, levels))
    assert re.search(rf"total .* {chains.size}\n", text)


def test_a_saved_formula_shows_its_schedule_and_is_never_called_a_polynomial(rewritten, cli):
    rewritten.save("model.onnx")
    schedule = cli("inspect", "model.onnx", "--after", "schedule").splitlines()
    assert schedule[1:] == rewritten.stages["schedule"].text().splitlines()[1:]
    assert "; rewritten by sqrt(a^2 + b^2) = hypot(a, b)" in schedule
    assert "polynomial" not in cli("inspect", "model.onnx") + cli("inspect", "--help") + repr(rewritten)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["inspect", "x^2", "--after", "padding"], "no pass named 'padding'"),
        (["inspect", "x^2", "--json", "--format", "dot"], "disagree"),
        (["inspect", "model.onnx", "--after", "pad"], "holds only its schedule and its square program"),
        (["inspect", "model.onnx", "--eps", "1"], "--eps is for compiling"),
        (["report", "model.onnx", "--domain", "0:1"], "--domain is for compiling"),
        (["inspect", "absent.onnx"], "cannot read absent.onnx"),
        (["inspect", "model.onnx", "-o", "model.onnx"], "is the input"),
        (["report", "model.onnx", "-o", "model.onnx"], "is the input"),
        (["report", "x^2", "--epsilon", "1"], "no such option: --epsilon"),
    ],
)
def test_bad_requests_name_their_cause(arguments, message, chains, cli):
    chains.save("model.onnx")
    with pytest.raises(InputError, match=message):
        cli(*arguments)
    assert os.listdir() == ["model.onnx"] and Path("model.onnx").read_bytes() == chains.to_bytes()


@pytest.mark.parametrize("command", [("report",), ("inspect", "--format", "svg")])
def test_a_missing_library_gives_the_pip_command_and_spares_the_file(command, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    Path("out").write_text("before")
    with pytest.raises(UnmetError, match=r"pip install .*pygraphviz"):
        cli(*command, *X2Y, "-o", "out")
    assert os.listdir() == ["out"] and Path("out").read_text() == "before"
