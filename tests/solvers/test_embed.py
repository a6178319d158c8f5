"""What `milp.embed` takes and refuses, and what it builds."""

from functools import cache

import numpy as np
import pytest
from mutation import Draft, sample

import polyrelu
from polyrelu_runtime import InputError, ProofError, UnmetError, milp, verify
from polyrelu_runtime.milp import curves, relations
from polyrelu_runtime.milp.atoms import symbols_read
from polyrelu_runtime.milp.envelope import Envelope
from polyrelu_runtime.milp.system import Kind


@cache
def compiled(text, domain=(0, 1), **options):
    return polyrelu.compile(text, domain=domain, effort=0, **options)


def binaries(model, relation):
    return relations.formulate(model, relation, "relax", False, None).kinds.count(Kind.BINARY)


@pytest.mark.parametrize("text", ["exp(x)", "x^2 + y^2", "(x + y)^2 + abs(y - 0.3)", "max(x, y)"])
def test_a_convex_relation_has_no_binaries(text):
    assert binaries(compiled(text), ">=") == 0 < binaries(compiled(text), "<=")


def test_only_the_corners_that_bend_the_wrong_way_have_binaries():
    model = compiled("x^3", (-1, 1), eps=1e-2)
    assert binaries(model, ">=") == pytest.approx(binaries(model, "==") / 2, abs=2)


def test_a_product_of_two_sums_keeps_its_two_squares():
    assert binaries(compiled("(a + b + c + d)*(w + x + y + z)"), "==") <= 12


def test_a_fine_curve_keeps_the_networks_folds():
    assert binaries(compiled("x^2", eps=1e-8), "==") <= 13


def ideal(program, u):
    values = [np.ones(len(u)), *u.T]
    for row in range(program.atoms + 1):
        operand = sum(weight * values[symbol] for symbol, weight in program.form(row))
        values.append(np.maximum(operand, 0) if row < program.atoms and program.knot[row] else operand**2)
    return operand


@pytest.mark.parametrize("text", ["x*y", "x*y*z - x^3", "x*sin(5y) + abs(x - y)", "x^2 - x^4"])
def test_each_plane_holds_everywhere_and_nearly_touches(text):
    program = compiled(text).proof.program
    u = np.clip(np.random.default_rng(0).uniform(-1.1, 1.1, (200_000, program.inputs)), -1, 1)
    values, planes = ideal(program, u), list(Envelope(program, 0, symbols_read(program, [0])).planes([1, -1]))
    assert {way for way, _, _ in planes} == {1, -1}
    for way, level, slopes in planes:
        assert 0 <= (way * (values - level - u @ slopes)).min() <= 0.1 * np.ptp(values)


def test_a_line_that_strays_from_its_corridor_is_not_used(monkeypatch):
    points, floor = np.linspace(0, 1, 5), np.array([0, 1, 4, 9, 16.0])
    assert curves._fit(points, floor, floor + 1).shape[1] > 2
    monkeypatch.setattr(curves, "_greedy", lambda *_: [(0, 0.5), (1, 16.5)])
    with pytest.raises(ProofError, match="strays"):
        curves._fit(points, floor, floor + 1)


def test_a_range_that_no_solver_can_hold_is_refused():
    with pytest.raises(UnmetError, match="cannot hold the range of x"):
        binaries(compiled("(x/1e30)^2", (0, 1e30)), "==")


@pytest.fixture
def problem():
    import pyomo.environ as pyo

    problem = pyo.ConcreteModel()
    problem.x, problem.y, problem.on = pyo.Var(), pyo.Var(), pyo.Var(within=pyo.Binary)
    problem.pair, problem.named, problem.net = pyo.Var([3, 4]), pyo.Var(["y", "x"]), pyo.Block()
    problem.many = pyo.Block(range(3))
    return problem


@pytest.mark.ecosystem
@pytest.mark.parametrize(
    "inputs",
    [
        lambda p: [p.x, p.y],
        lambda p: {"y": p.y, "x": p.x},
        lambda p: (2 * p.y - 1.25, 0.75),
        lambda p: np.array([p.pair[3], p.pair[4]]),
        lambda p: p.pair,
        lambda p: p.named,
    ],
)
def test_inputs_come_in_order_or_by_name(problem, inputs):
    import pyomo.environ as pyo

    for first, second in (
        (problem.x, problem.y),
        problem.pair.values(),
        map(problem.named.__getitem__, "xy"),
    ):
        first.fix(0.25)
        second.fix(0.75)
    model = compiled("x*y^2")
    (output,) = milp.embed(problem.net, model, inputs(problem), ">=")
    problem.objective = pyo.Objective(expr=output)
    pyo.SolverFactory("appsi_highs").solve(problem)
    assert output is problem.net.outputs["f"]
    assert output.value == pytest.approx(0.25 * 0.75**2 - model.bound, abs=model.bound)


@pytest.mark.ecosystem
@pytest.mark.parametrize("change", ["nothing", "deactivate", "delete", "clone"])
def test_products_share_a_variables_digits_and_no_block_rests_on_another(problem, change, tmp_path):
    import pyomo.environ as pyo

    def own_binaries(block):
        return sum(variable.is_binary() for variable in block.inner.values())

    problem.x.bounds, problem.y.bounds, problem.pair[3].bounds = (0.3, 0.3), (0.9, 0.9), (0.6, 0.6)
    model, wider = compiled("x*y"), compiled("x*y", (0, 2))
    milp.embed(problem.net, model, [problem.x, problem.y])
    milp.embed(problem.many[0], model, [problem.x, problem.pair[3]])
    milp.embed(problem.many[1], wider, [problem.x, problem.y])
    milp.embed(problem.many[2], model, [problem.x, problem.y], on=problem.on)
    shared, *apart = map(own_binaries, problem.many.values())
    assert shared == own_binaries(problem.net) // 2 and apart == [own_binaries(problem.net)] * 2

    if change == "deactivate":
        problem.net.deactivate()
    elif change == "delete":
        problem.del_component("net")
    elif change == "clone":
        problem = problem.clone()
    problem.later = pyo.Block()
    milp.embed(problem.later, model, [problem.x, problem.y])
    assert own_binaries(problem.later) == (apart[0] if change == "delete" else 0)
    outputs = [block.outputs["f"] for block in (*problem.many.values(), problem.later)]
    problem.objective = pyo.Objective(expr=sum(outputs))
    problem.write(str(tmp_path / "m.lp"))
    pyo.SolverFactory("appsi_highs").solve(problem)
    assert [each.value for each in outputs] == pytest.approx([0.18, 0.27, 0.27, 0.27], abs=2 * wider.bound)


@pytest.mark.ecosystem
def test_an_input_whose_range_is_one_point_may_be_given_as_that_number(problem):
    import pyomo.environ as pyo

    model = polyrelu.compile("k*x^2", domain={"k": (3, 3), "x": (0, 1)}, effort=0)
    (output,) = milp.embed(problem.net, model, {"k": 3, "x": 0.5}, ">=")
    problem.objective = pyo.Objective(expr=output)
    pyo.SolverFactory("appsi_highs").solve(problem)
    assert output.value == pytest.approx(0.75 - model.bound, abs=model.bound)


@pytest.mark.ecosystem
def test_a_model_is_proven_once_however_it_is_given(problem, tmp_path, monkeypatch):
    proven, model = [], compiled("x^3 + 7")
    monkeypatch.setattr(relations, "verify", lambda data: proven.append(data) or verify(data))
    model.save(tmp_path / "m.onnx")
    sources = (model, model.to_bytes(), tmp_path / "m.onnx")
    for block, source, relation in zip(problem.many.values(), sources, ("==", ">=", "<="), strict=True):
        milp.embed(block, source, problem.x, relation)
    assert len(proven) == 1

    compiled("x^3 + 8").save(tmp_path / "m.onnx")
    milp.embed(problem.net, tmp_path / "m.onnx", problem.x)
    assert len(proven) == 2


@pytest.mark.ecosystem
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda p: {"guarantee": "restrict"}, "restrict is for inequalities, and the relation of f is =="),
        (lambda p: {"guarantee": "exact"}, "relax or restrict, not 'exact'"),
        (lambda p: {"relation": ">"}, "==, >= or <=, not '>'"),
        (lambda p: {"relation": [">=", "<="]}, "one for each output: f"),
        (lambda p: {"relation": {"g": ">="}}, "one for each output: f"),
        (lambda p: {"inputs": [p.x]}, "inputs are x, y, so give 2 and not 1"),
        (lambda p: {"inputs": p.x + p.y}, "so give 2 and not 1"),
        (lambda p: {"inputs": {"x": p.x, "z": p.y}}, "inputs are x, y, not x, z"),
        (lambda p: {"inputs": [p.x, p.x * p.y]}, "input y must be one Pyomo variable, or a linear"),
        (lambda p: {"inputs": [p.pair, p.y]}, "input x must be one Pyomo variable"),
        (lambda p: {"inputs": ["x", "y"]}, "input x must be one Pyomo variable"),
        (lambda p: {"inputs": [p.x, float("nan")]}, "input y must be one Pyomo variable"),
        (lambda p: {"on": p.x}, "one binary variable"),
        (lambda p: {"on": True}, "one binary variable"),
        (lambda p: {"on": p.pair}, "one binary variable"),
        (lambda p: {"off": ["x"]}, "give the switch too"),
        (lambda p: {"on": p.on, "off": ["z"]}, "which are x, y"),
        (lambda p: {"on": p.on, "off": [p.x]}, "off takes names"),
        (lambda p: {"on": p.on, "off": p.x}, "off takes names"),
        (lambda p: {"block": p}, "empty Pyomo block"),
        (lambda p: {"block": p.many}, "empty Pyomo block"),
        (lambda p: {"block": type(p.net)()}, "empty Pyomo block"),
        (lambda p: {"model": "missing.onnx"}, "cannot read missing.onnx"),
        (lambda p: {"model": 3}, "of type int"),
    ],
)
def test_a_mistake_is_named_and_leaves_the_block_empty(problem, arguments, message):
    usual = {"block": problem.net, "model": compiled("x*y^2"), "inputs": [problem.x, problem.y]}
    with pytest.raises(InputError, match=message):
        milp.embed(**usual | arguments(problem))
    assert not problem.net.component_map()


def test_a_model_that_cannot_be_proven_is_refused():
    draft = Draft(sample("expansion-mlp"))
    draft.biases[-1][0] += 1
    with pytest.raises(ProofError):
        binaries(draft.to_bytes(), "==")
