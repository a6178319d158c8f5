"""Exports say what the model says, and the real verifiers, solvers and frameworks read them."""

import json
import re
import runpy
from fractions import Fraction

import numpy as np
import pytest
from support import ROOT, python

import polyrelu
from polyrelu.backend.exports import to_omlt, to_vnnlib
from polyrelu.backend.frameworks import to_torch
from polyrelu.backend.vnnlib import query
from polyrelu_runtime import InputError, check, load, milp, verify
from polyrelu_runtime.file.modelfile import read
from polyrelu_runtime.file.statement import Statement
from polyrelu_runtime.proof import switching

STATEMENT = Statement(
    ("x) (assert", "θ"),
    ((Fraction(-1, 3), Fraction(1, 3)), (Fraction(1, 10**9), Fraction(10**21))),
    ("f", "g > h"),
    (1.0, 1.0),
    (0.25, 0.5),
)
CLAIMS = ["f >= -2e-2", "g > h < 3"]


def test_a_query_widens_the_box_and_shifts_each_threshold():
    assert query(STATEMENT, CLAIMS, version="1.0", refute=False, batch=None) == (
        """\
; X_0 is "x) (assert"
; X_1 is "\\u03b8"
; Y_0 is "f"
; Y_1 is "g > h"
; for the polynomial, unsat proves: ["f >= -2e-2", "g > h < 3"]
(declare-const X_0 Real)
(declare-const X_1 Real)
(declare-const Y_0 Real)
(declare-const Y_1 Real)
(assert (>= X_0 -0.33333333333333333334))
(assert (<= X_0 0.33333333333333333334))
(assert (>= X_1 0.000000001))
(assert (<= X_1 1000000000000000000000.0))
(assert (or (and (<= Y_0 0.23)) (and (>= Y_1 2.5))))
"""
    )


def test_a_refuting_query_moves_everything_the_other_way():
    text = query(STATEMENT, CLAIMS, version="1.0", refute=True, batch=1)
    assert "(>= X_0 -0.33333333333333333333)" in text
    assert "(<= X_0 0.33333333333333333333)" in text
    assert "(and (<= Y_0 -0.271)) (and (>= Y_1 3.501))" in text


@pytest.mark.parametrize("claim", ["f = 0", "f >= x", ">= 0", "k >= 0", "f >= 1e999999999", "0 <= f <= 1"])
def test_an_unclear_claim_is_refused(claim):
    with pytest.raises(InputError, match="the claim"):
        query(STATEMENT, [claim], version="1.0", refute=False, batch=None)


def test_npz_holds_the_network_and_the_statement(motzkin, command, tmp_path):
    path = motzkin(layout="packed", batch=100, clamp=True)
    assert command("export", path, "--to", "npz", "-o", tmp_path / "weights")[0] == 0
    data = dict(np.load(tmp_path / "weights", allow_pickle=False))
    assert (data["variables"].tolist(), data["box"].tolist()) == (["x", "y"], [[-2, 2], [-2, 2]])

    def run(h):
        for k in range(sum(name.startswith("weight") for name in data)):
            h = (np.maximum(h, 0) if k else h) @ data[f"weight_{k}"].T + data[f"bias_{k}"]
        return h

    assert check(path, run).error[0] <= data["bound"][0]


def test_omlt_gets_float64_weights_the_box_and_ranges_that_hold(motzkin, command):
    assert command("export", motzkin(), "--to", "omlt")[0] == 0
    path = motzkin().with_suffix(".omlt.onnx")
    box = json.loads(path.with_suffix(".onnx.bounds.json").read_text())
    assert box == [{"key": k, "lower_bound": -2, "upper_bound": 2} for k in (0, 1)]
    ranges = json.loads(path.with_suffix(".onnx.ranges.json").read_text())["layers"]
    network, h = read(path).network, np.random.default_rng(0).uniform(-2, 2, (2, 2000))
    assert network.dtype == "float64"
    for (weight, bias), known in zip(network.layers, ranges, strict=True):
        z = weight @ h + bias[:, None]
        assert (z.min(1) + 1e-9 >= known["lower"]).all()
        assert (z.max(1) - 1e-9 <= known["upper"]).all()
        assert (known["switches"] >= (z.min(1) < -1e-6) & (z.max(1) > 1e-6)).all()
        h = np.maximum(z, 0)


def test_a_failed_export_changes_no_file(motzkin, command, tmp_path):
    model, old = tmp_path / "m.onnx", tmp_path / "old"
    model.write_bytes(motzkin().read_bytes())
    old.write_text("old")
    (tmp_path / "old.ranges.json").mkdir()
    for arguments, message in (
        (["--to", "omlt", "-o", old], "is a folder"),
        (["--to", "omlt", "-o", model], "it is the input"),
        (["--to", "vnnlib", "--claim", "g > 0", "-o", old], "must begin with an output: f"),
        (["--to", "vnnlib", "--vnnlib-version", "3", "-o", old], "1.0 or 2.0"),
        (["--to", "vnnlib", "--refute", "-o", old], "no claim"),
        (["--to", "npz", "--claim", "f > 0", "-o", old], "belong to --to vnnlib"),
    ):
        status, text = command("export", model, *arguments)
        assert status == 2
        assert message in text
    assert (old.read_text(), model.read_bytes()) == ("old", motzkin().read_bytes())
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.ecosystem
@pytest.mark.parametrize("options", [{}, {"eps": 1e-7, "dtype": "float64"}])
def test_torch_keeps_the_bound(motzkin, options):
    import torch

    module = to_torch(read(motzkin(**options)).network)
    assert isinstance(module, torch.nn.Sequential)
    report = check(motzkin(**options), lambda x: module(torch.from_numpy(x)))
    assert report.error <= report.statement.bound


@pytest.mark.ecosystem
def test_the_vnnlib_package_reads_version_2():
    import vnnlib
    import vnnlib.compat

    text = query(STATEMENT, CLAIMS, version="2.0", refute=False, batch=None)
    (case,) = vnnlib.compat.transform(vnnlib.parse_query_string(text))
    np.testing.assert_allclose(case.input_box, np.array(STATEMENT.box, float))
    found = [(part.coeff_matrix, part.rhs) for part in case.output_constraints]
    assert found == [([[1, 0]], [0.23]), ([[0, -1]], [-2.5])]


@pytest.mark.ecosystem
def test_marabou_proves_and_refutes_claims_about_motzkin():
    proven, refuted = python(ROOT / "examples/marabou_motzkin.py").stdout.splitlines()[-2:]
    assert proven == "f >= -0.02: proven"
    assert 0 <= float(refuted.rpartition(" = ")[2]) < 0.5


@pytest.mark.ecosystem
@pytest.mark.parametrize(("ceiling", "answer"), [(1.2, "unsat"), (0.9, "sat")])
def test_marabou_reads_several_claims(tmp_path, ceiling, answer):
    model, path = tmp_path / "m.onnx", tmp_path / "m.vnnlib"
    polyrelu.compile("f = x^2\ng = x^3", eps=0.05, dtype="float32", effort=0).save(model)
    to_vnnlib(model, path, ["f >= -0.2", f"g <= {ceiling}"])
    solve = runpy.run_path(ROOT / "examples/marabou_motzkin.py")["solve"]
    assert solve(model, path)[0] == answer


@pytest.mark.ecosystem
def test_omlt_brackets_the_camels_minimum():
    found = re.search(r"in \[(\S+), (\S+)\]", python(ROOT / "examples/omlt_camel.py").stdout)
    lower, upper = map(float, found.groups())
    assert lower <= -1.0316284 <= upper <= lower + 2.2e-3


@pytest.mark.ecosystem
@pytest.mark.parametrize("options", [{}, {"layout": "packed", "batch": 100, "clamp": True}])
def test_the_formulation_is_the_network_with_a_binary_for_each_switching_relu(motzkin, tmp_path, options):
    import pyomo.environ as pyo
    from omlt import OmltBlock

    path = motzkin(**options)
    to_omlt(path, tmp_path / "m.onnx")
    problem = pyo.ConcreteModel()
    problem.net = OmltBlock()
    problem.net.build_formulation(milp.formulation(tmp_path / "m.onnx"))
    binaries = sum(variable.is_binary() for variable in problem.component_data_objects(pyo.Var))
    assert binaries == sum(switching(*pair).sum() for pair in verify(path).neuron_ranges()[:-1])
    problem.objective = pyo.Objective(expr=problem.net.outputs[0])
    for point, sense in (((0.3, -1.7), pyo.minimize), ((0.3, -1.7), pyo.maximize), ((2, -2), pyo.minimize)):
        problem.objective.sense = sense
        for k, value in enumerate(point):
            problem.net.inputs[k].fix(value)
        pyo.SolverFactory("appsi_highs").solve(problem)
        assert problem.objective() == pytest.approx(load(path)(point)[0, 0], abs=1e-3)
