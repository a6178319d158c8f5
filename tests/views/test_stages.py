"""Each stage as text, as a networkx graph and as DOT."""

import re
from dataclasses import replace
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest

import polyrelu
from polyrelu.ir import validator
from polyrelu.ir.printer import linear, number
from polyrelu.passes import NAMES as PASSES

MODELS = ["camel", "chains", "spline", "mixed", "rewritten"]


def evaluate(graph, point):
    """The node-link form, read as docs/inspecting.md describes it."""
    values = {}
    for k in nx.topological_sort(graph):
        node = graph.nodes[k]
        total = node["bias"] + sum(edge["weight"] * values[arg] for arg, edge in graph.pred[k].items())
        if node["op"] == "input":
            total += node["weight"] * point[node["position"]]
        if node["op"] in ("mul", "cos", "abs", "exp", "log", "sqrt", "pow", "hypot"):
            function = getattr(np, node["op"].replace("mul", "multiply"))
            values[k] = function(*(values[arg] for arg in node["args"]))
        else:
            values[k] = {"square": total**2, "relu": max(total, 0), "knot": max(total, 0)}.get(
                node["op"], total
            )
    return [values[root] for root in graph.graph["outputs"].values()]


@pytest.mark.parametrize("name", MODELS)
def test_every_exported_graph_computes_the_formula(name, request):
    model = request.getfixturevalue(name)
    points = np.random.default_rng(0).uniform(
        *np.array(list(model.domain.values())).T, (5, len(model.domain))
    )
    assert tuple(model.stages) == PASSES
    for stage in model.stages.values():
        graph = stage.to_networkx()
        assert (len(graph), graph.number_of_edges()) == stage.shape
        values = np.array([evaluate(graph, point) for point in points])
        np.testing.assert_allclose(values, stage(points), atol=1e-9)
        np.testing.assert_allclose(values, model.stages["lower"](points), atol=model.bound)


def test_the_padded_graph_is_the_network(camel):
    graph = camel.stages["pad"].to_networkx()
    layer = nx.get_node_attributes(graph, "layer")
    assert all(layer[b] == layer[a] + 1 for a, b in graph.edges)
    assert sum(op == "relu" for _, op in graph.nodes(data="op")) == camel.neurons
    assert graph.number_of_edges() + sum(bias != 0 for _, bias in graph.nodes(data="bias")) == camel.size


def test_a_neuron_is_traced_to_its_square_and_term(chains):
    schedule, squares, padded = (chains.stages[name].to_networkx() for name in ("schedule", "square", "pad"))
    lanes = [node for _, node in padded.nodes(data=True) if node.get("role") == "lane"]
    assert {node["term"] for node in lanes} == {"x^2", "x^2*y", "x*y"}
    for node in lanes:
        square = squares.nodes[node["origin"]]
        product = schedule.nodes[square["origin"]]
        assert (square["op"], product["op"], product["term"]) == ("square", "mul", node["term"])


def test_a_curve_is_marked_in_the_schedule_and_its_fold_in_the_program(mixed):
    assert re.search(r"%2 = cos %1 +; curve of %1", mixed.stages["schedule"].text())
    assert mixed.stages["schedule"].to_networkx().nodes[2]["curve_of"] == [1]
    assert re.search(r"%2 = knot .*; fold with %3, from %2 \(cos\(th\)\)", mixed.stages["square"].text())
    assert r"fold: 2 knots\nfor cos(th)\n2 neurons\nlayer 1" in boxes(mixed.stages["pad"].to_dot())


def test_a_schedule_whose_part_reads_a_later_node_is_invalid(mixed):
    schedule = mixed.stages["schedule"].graph
    broken = replace(schedule, parts={2: schedule.parts[2]._replace(operands=(3,))}, claims={1: (1.0, 0.0)})
    assert not list(validator.of_schedule(schedule))
    assert [node for node, _ in validator.of_schedule(broken)] == [2, 1]


def test_a_summary_of_functions_counts_them():
    text = " + ".join(f"relu(x - {k}*y/40)" for k in range(1, 41))
    stage = polyrelu.compile(text, effort=0).stages["lower"]
    assert any("40 functions" in box.lines for box in stage.picture().boxes)


def test_a_spline_claims_no_term():
    model = polyrelu.compile("x^7 - x^4 + x^3 + x*y", eps=0.02)
    graph = model.stages["square"].to_networkx()
    atoms = [node for _, node in graph.nodes(data=True) if node["op"] in ("square", "knot")]
    assert {node["op"] for node in atoms} == {"square", "knot"}
    assert not any("term" in node or "origin" in node for node in atoms)


def boxes(dot):
    return re.findall(r'^  n\d+ \[label="((?:[^"\\]|\\.)*)"', dot, re.MULTILINE)


@pytest.mark.parametrize("name", MODELS)
def test_folding_keeps_every_neuron(name, request):
    model = request.getfixturevalue(name)
    stage = model.stages["pad"]
    assert sum(map(int, re.findall(r"(\d+) neuron", " ".join(boxes(stage.to_dot()))))) == model.neurons
    assert len(boxes(stage.to_dot(neurons=True))) == stage.shape[0]


def test_a_lane_is_one_box_and_so_are_a_variables_knots(chains, spline):
    squares = sum(node.op == "square" for node in chains.stages["square"].nodes())
    for name in ("expand", "pad"):
        assert sum(label.startswith("square") for label in boxes(chains.stages[name].to_dot())) == squares
    for name in ("square", "pad"):
        assert sum("knot" in label for label in boxes(spline.stages[name].to_dot())) == 1


def test_a_repr_is_short(tangle):
    stage = tangle.stages["pad"]
    assert len(repr(stage).splitlines()) < 70 and f"{stage.shape[0] - 60:,} more" in repr(stage)
    assert len(stage.text().splitlines()) == stage.shape[0] + 2


def test_drawing_every_neuron_of_a_large_network_is_refused(tangle):
    with pytest.raises(polyrelu.UnmetError, match="each lane as one box, or use DOT"):
        tangle.stages["pad"].to_svg(neurons=True)


def test_a_long_rational_is_marked_as_rounded():
    assert number(Fraction(1, 3)) == "1/3"
    assert number(Fraction(10**30 + 1, 3 * 10**30)) == "~0.3333333333"
    assert linear([-1, Fraction(-(10**30 + 1), 3 * 10**30), 1.0], "abc", -2) == "-a - ~0.3333333333 b + c - 2"


def test_a_model_shows_names_as_text_in_a_notebook(odd_name):
    page = polyrelu.compile({odd_name: "x*y"}, eps=0.1, effort=0)._repr_html_()
    assert "<b>" not in page and "error budget of &lt;b&gt;&amp;amp;" in page
