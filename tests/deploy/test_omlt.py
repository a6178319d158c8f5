"""The OMLT export and formulation are the model's network, well scaled, and HiGHS solves them rightly."""

import json
import re
from fractions import Fraction

import numpy as np
import pytest
from proof.support import handmade
from scipy.sparse import csr_array
from support import ROOT, python

import polyrelu
from polyrelu.backend.exports import to_omlt
from polyrelu.backend.onnx_file import serialise
from polyrelu_runtime import load, milp, verify
from polyrelu_runtime.file.certificate import Role
from polyrelu_runtime.file.modelfile import read
from polyrelu_runtime.file.network import Layer, Network
from polyrelu_runtime.milp.ranged import Ranged

from .support import forward
from .units import FEW_UNITS, LEAST_AT, TOP, UNITS, Units, compiled

SAMPLE = ROOT / "tests/samples/expansion-mlp.onnx"


def ranged(layers, ranges):
    network = Network(tuple(Layer(csr_array(np.array(w, float)), np.array(b, float)) for w, b in layers))
    return Ranged(network, tuple((np.array(lo, float), np.array(hi, float)) for lo, hi in ranges))


def test_omlt_gets_float64_weights_the_box_and_ranges_that_hold(motzkin, command):
    assert command("export", motzkin(), "--to", "omlt")[0] == 0
    path = motzkin().with_suffix(".omlt.onnx")
    box = json.loads(path.with_suffix(".onnx.bounds.json").read_text())
    assert box == [{"key": k, "lower_bound": -2, "upper_bound": 2} for k in (0, 1)]
    ranges = json.loads(path.with_suffix(".onnx.ranges.json").read_text())["layers"]
    network, h = read(path).network, np.random.default_rng(0).uniform(-2, 2, (2, 2000))
    assert network.dtype == "float64"
    np.testing.assert_allclose(forward(network, h.T), forward(read(motzkin()).network, h.T), atol=1e-11)
    for (weight, bias), known in zip(network.layers, ranges, strict=True):
        z = weight @ h + bias[:, None]
        assert (z.min(1) + 1e-9 >= known["lower"]).all()
        assert (z.max(1) - 1e-9 <= known["upper"]).all()
        assert (known["switches"] >= (z.min(1) < -1e-6) & (z.max(1) > 1e-6)).all()
        h = np.maximum(z, 0)


@pytest.mark.parametrize("units", FEW_UNITS, ids=str)
def test_the_export_is_in_the_users_units_with_no_weight_that_a_solver_drops(units, tmp_path):
    model = compiled(units)
    to_omlt(model.to_bytes(), tmp_path / "m.onnx")
    network, scaled = read(tmp_path / "m.onnx").network, Ranged.of(model.proof).scaled()[1]
    points = [(float(units.x(u)), 1 / 3) for u in np.linspace(0, 1, 50)]
    for (x, _), (y,) in zip(points, forward(network, points), strict=True):
        assert abs(Fraction(y) - units.f(x)) <= model.bound
    assert max(abs(np.array(ends)).max() for ends in scaled.ranges) <= 1
    assert all((abs(weight.data) > 1e-8).all() for weight, _ in network.layers)


@pytest.mark.parametrize("gain", [1, 2.0**-40, 2.0**40])
def test_a_pair_switches_at_any_scale(gain):
    layers = ([[gain], [-gain]], [0, 0]), ([[1 / gain, -1 / gain]], [0])
    (mask,) = ranged(layers, [([-1], [1]), ([-gain] * 2, [gain] * 2), ([-1], [1])]).switching()
    assert mask.tolist() == [True, True]


@pytest.mark.parametrize(("weight", "switches"), [(1, False), (1e12, True)])
def test_a_sliver_counts_only_if_a_reader_feels_it(weight, switches):
    layers = ([[1], [1]], [1e-12 - 1, 0]), ([[weight, 1]], [0])
    (mask,) = ranged(layers, [([0], [1]), ([-1, 0], [1e-12, 1]), ([0], [2])]).switching()
    assert mask.tolist() == [switches, False]


def block(formulation):
    import pyomo.environ as pyo
    from omlt import OmltBlock

    problem = pyo.ConcreteModel()
    problem.net = OmltBlock()
    problem.net.build_formulation(formulation)
    return problem


def optimum(problem, sense, size=1.0):
    """The first output and the first input, where `sense` times that output is least."""
    import pyomo.environ as pyo

    problem.del_component("objective")
    problem.objective = pyo.Objective(expr=sense * problem.net.outputs[0] / size)
    pyo.SolverFactory("appsi_highs").solve(problem, options={"mip_rel_gap": 0})
    return problem.net.outputs[0].value, problem.net.inputs[0].value


@pytest.mark.ecosystem
def test_omlt_brackets_the_camels_minimum():
    found = re.search(r"in \[(\S+), (\S+)\]", python(ROOT / "examples/omlt_camel.py").stdout)
    lower, upper = map(float, found.groups())
    assert lower <= -1.0316284 <= upper <= lower + 2.2e-3


@pytest.mark.ecosystem
@pytest.mark.parametrize("units", UNITS[:-1], ids=str)
def test_highs_finds_both_extremes_in_any_units(units, tmp_path):
    model = compiled(units)
    to_omlt(model.to_bytes(), tmp_path / "m.onnx")
    problem = block(milp.formulation(tmp_path / "m.onnx"))
    for sense, u, g in ((1, LEAST_AT, 0), (-1, 1, TOP)):
        y, x = optimum(problem, sense, min(1, float(units.size)))  # HiGHS's gap is absolute
        assert abs(y - units.y(g)) <= 1.01 * model.bound
        assert abs(x - units.x(u)) <= float(units.width) / 20


@pytest.mark.ecosystem
@pytest.mark.parametrize("units", [Units("0", "1e9"), Units("2e11", "100", shift="1e9")], ids=str)
def test_omlts_own_formulation_is_right_on_a_wide_or_distant_box(units, tmp_path):
    from omlt.io import load_onnx_neural_network_with_bounds
    from omlt.neuralnet import FullSpaceNNFormulation

    to_omlt(compiled(units).to_bytes(), tmp_path / "m.onnx")
    problem = block(FullSpaceNNFormulation(load_onnx_neural_network_with_bounds(str(tmp_path / "m.onnx"))))
    assert abs(optimum(problem, -1)[0] - units.y(TOP)) <= 1.01 * compiled(units).bound


@pytest.mark.ecosystem
def test_a_proven_pair_of_tiny_neurons_keeps_its_values(tmp_path):
    halves, gain = [(Role.PLUS, 0, 0, 0, 0), (Role.MINUS, 0, 0, 0, 0)], 2.0**-40
    layers = [([[gain], [-gain]], [0, 0]), ([[1 / gain, -1 / gain]], [0])]
    to_omlt(handmade("x", layers, halves, bound=1e-9, box=(-1, 1)).to_bytes(), tmp_path / "m.onnx")
    problem = block(milp.formulation(tmp_path / "m.onnx"))
    assert [*optimum(problem, 1), *optimum(problem, -1)] == pytest.approx([-1, -1, 1, 1])


@pytest.mark.ecosystem
@pytest.mark.parametrize("form", ["path", "bytes"])
@pytest.mark.parametrize("kind", ["model", "export", "export of 0.1.0"])
def test_the_formulation_takes_a_model_or_an_export(kind, form, tmp_path):
    path, file = tmp_path / "m.onnx", read(SAMPLE)
    if kind == "export":
        to_omlt(SAMPLE, path)
    elif kind == "model":
        path = SAMPLE
    else:  # the model with its metadata, in float64
        wide = Network(tuple(Layer(w.astype(float), b.astype(float)) for w, b in file.network.layers))
        path.write_bytes(serialise(wide, file.metadata))
    problem = block(milp.formulation(path if form == "path" else path.read_bytes()))
    assert [problem.net.inputs[k].bounds for k in (0, 1)] == [(0.1, 2), (-1, 1.5)]
    assert optimum(problem, -1)[0] == pytest.approx(6.875, abs=verify(SAMPLE).statement.bound[0])


@pytest.mark.ecosystem
@pytest.mark.parametrize("options", [{}, {"layout": "packed", "batch": 100, "clamp": True}])
def test_the_formulation_is_the_network_with_a_binary_for_each_switching_relu(motzkin, tmp_path, options):
    import pyomo.environ as pyo

    path = motzkin(**options)
    to_omlt(path, tmp_path / "m.onnx")
    problem = block(milp.formulation(tmp_path / "m.onnx"))
    binaries = sum(variable.is_binary() for variable in problem.component_data_objects(pyo.Var))
    assert binaries == sum(mask.sum() for mask in Ranged.of(verify(path)).switching())
    for point, sense in (((0.3, -1.7), 1), ((0.3, -1.7), -1), ((2, -2), 1)):
        for k, value in enumerate(point):
            problem.net.inputs[k].fix(value)
        assert optimum(problem, sense)[0] == pytest.approx(load(path)(point)[0, 0], abs=1e-3)


@pytest.mark.ecosystem
def test_a_constraint_that_is_moved_by_the_bound_brackets_the_true_optimum():
    """The least x + y with xy ≥ 0.01 is 0.2, by the manual's rule."""
    import pyomo.environ as pyo

    model, found = polyrelu.compile("x*y", domain=(0, 1), eps=1e-3, effort=0), []
    for floor in (0.01 - model.bound, 0.01 + model.bound):
        problem = block(milp.formulation(model.to_bytes()))
        problem.floor = pyo.Constraint(expr=problem.net.outputs[0] >= floor)
        problem.objective = pyo.Objective(expr=problem.net.inputs[0] + problem.net.inputs[1])
        pyo.SolverFactory("appsi_highs").solve(problem)
        found.append(problem.objective())
    assert 0.17 < found[0] <= 0.2 <= found[1] < 0.23
