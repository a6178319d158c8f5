"""Every export says what the model says, and a failed export changes nothing."""

from functools import cache

import numpy as np
import onnx
import pytest
from proof.support import handmade
from support import ROOT

import polyrelu
from polyrelu.backend.exports import to_npz, to_omlt, to_vnnlib
from polyrelu.backend.frameworks import to_torch
from polyrelu_runtime import InputError, ProofError, check, load, milp, verify
from polyrelu_runtime.file.modelfile import read

from .support import forward
from .test_omlt import block, optimum

FORMULAS = ["squares", "maxima", "norm", "power", "whole", "converted"]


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


def test_npz_refuses_a_claim_that_cannot_be_proven(tmp_path):
    with pytest.raises(ProofError):
        to_npz(handmade("2*x", [([[1.0]], [0.0])], bound=0.5).to_bytes(), tmp_path / "m.npz")
    assert not list(tmp_path.iterdir())


@cache
def of_a_formula(name):
    """A model, some points of its box, and its network's values there."""
    if name == "converted":
        source = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 13]>
            g (float[N, 3] x) => (float[N, 1] y)
            <float[3, 2] w = {1, -1, 0.5, 2, -0.3, 0.7}, float[2, 1] v = {1, -0.6}>
            { s = MatMul(x, w) h = Tanh(s) y = MatMul(h, v) }""")
        data = polyrelu.compile(source, eps=0.05, effort=0).to_bytes()
    else:
        data = (ROOT / f"tests/samples/format-2/{name}.onnx").read_bytes()
    proof = verify(data)
    sides = np.array(proof.statement.box, float)
    points = np.random.default_rng(0).uniform(*sides.T, (300, len(sides)))
    return data, proof.statement, points, forward(proof.network, points)[:, 0]


@pytest.mark.parametrize("name", FORMULAS)
def test_a_rescaled_export_computes_the_same_and_claims_nothing(name, tmp_path):
    data, statement, points, values = of_a_formula(name)
    exported, *_ = to_omlt(data, tmp_path / "m.omlt.onnx")
    np.testing.assert_allclose(forward(read(exported).network, points)[:, 0], values, atol=1e-9)

    query = to_vnnlib(data, tmp_path / "q.vnnlib")
    offsets, scales = np.array([quantity.port[:2] for quantity in query.inputs], float).T
    seen, port = forward(read(query.network).network, (points - offsets) / scales), query.outputs[0].port
    rounding = float(port.error) - statement.bound[0]
    assert abs(float(port.offset) + float(port.scale) * seen[:, 0] - values).max() <= rounding < 1e-3
    for path in (exported, query.network):
        assert not {"polyrelu.format", "polyrelu.statement"} & set(read(path).metadata)
        with pytest.raises(InputError):
            load(path)


def test_exports_hold_no_sum_node_which_their_readers_lack(tmp_path):
    def operators(data):
        return {node.op_type for node in onnx.load_from_string(data).graph.node}

    data = polyrelu.compile("1e-50*x + 3e-50", rel_eps=1e-6, layout="packed", effort=0).to_bytes()
    assert "Sum" in operators(data)
    for path in (to_omlt(data, tmp_path / "m.omlt.onnx")[0], to_vnnlib(data, tmp_path / "q.vnnlib").network):
        assert operators(path.read_bytes()) <= {"MatMul", "Add", "Relu"}


@pytest.mark.ecosystem
@pytest.mark.parametrize("name", ["maxima", "whole", "converted"])
def test_highs_and_marabou_agree_on_a_formulas_maximum(name, marabou, tmp_path):
    data, statement, _, values = of_a_formula(name)
    (bound,), (output,) = statement.bound, statement.outputs
    top, _ = optimum(block(milp.formulation(data)), -1)
    assert top >= values.max() - 1e-6
    for ceiling, answer in ((top + 2 * bound + 1e-3, "unsat"), (top - bound, "sat")):
        assert marabou(to_vnnlib(data, tmp_path / "q.vnnlib", f"{output} <= {ceiling}"))[0] == answer


def test_a_failed_export_changes_no_file(motzkin, command, tmp_path):
    model, old = tmp_path / "m.onnx", tmp_path / "old"
    model.write_bytes(motzkin().read_bytes())
    old.write_text("old")
    (tmp_path / "old.ranges.json").mkdir()
    for arguments, message in (
        (["--to", "omlt", "-o", old], "is a folder"),
        (["--to", "omlt", "-o", model], "it is the input"),
        (["--to", "vnnlib", "--claim", "g > 0", "-o", old], "g is not a declared variable (f, x, y)"),
        (["--to", "vnnlib", "--vnnlib-version", "3", "-o", old], "1.0 or 2.0"),
        (["--to", "vnnlib", "--refute", "-o", old], "no claim"),
        (["--to", "vnnlib", "-o", model], "a network's name"),
        (["--to", "vnnlib", "--domain", "x=0:3", "-o", old], "the model's box allows [-2.0, 2.0]"),
        (["--to", "vnnlib", "--domain", "z=0:1", "-o", old], "the variables are x, y"),
        (["--to", "vnnlib", "--domain", "x=0:1", "-o", "-"], "two files cannot go to standard output"),
        (["--to", "omlt", "--domain", "x=0:1", "-o", old], "belong to --to vnnlib"),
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
