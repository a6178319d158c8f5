"""`polyrelu run`, on a model from the compiler."""

from functools import partial

import numpy as np
import pytest
from support import python

import polyrelu
from polyrelu.frontend.points import BLOCK_VALUES
from polyrelu_runtime import InputError

EPS = 0.01


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("run") / "model.onnx"
    polyrelu.compile("p = x*y\ns = x - y", eps=EPS, domain=(0, 2), effort=0).save(path)
    return path


@pytest.fixture
def run(cli):
    return partial(cli, "run")


def assert_close(table, expected):
    header, *rows = table.splitlines()
    assert header == "p,s"
    np.testing.assert_allclose(np.loadtxt(rows, delimiter=",", ndmin=2), expected, rtol=0, atol=EPS)


@pytest.mark.parametrize("backend", ["onnxruntime", "reference"])
def test_at(model, run, backend):
    assert_close(
        run(model, "--at", "y=2,x=0.5", "--at", "x=1,y=1", "--backend", backend), [[1, -1.5], [1, 0]]
    )


def test_standard_input_needs_no_heavy_import(model):
    done = python("-X", "importtime", "-m", "polyrelu", "run", model, "-", input="y;x\n2;0,5\n")
    assert_close(done.stdout, [[1, -1.5]])
    assert not {"onnx", "scipy", "lark"} & set(done.stderr.split())


def test_several_blocks_from_npy_to_npy_and_csv(model, run, tmp_path):
    x = np.random.default_rng(0).uniform(0, 2, (BLOCK_VALUES // 2 + 5, 2))
    np.save(tmp_path / "x.npy", x)
    for name in ("y.npy", "y.csv"):
        assert run(model, tmp_path / "x.npy", "-o", tmp_path / name) == ""
    assert_close((tmp_path / "y.csv").read_text(), np.column_stack([x[:, 0] * x[:, 1], x[:, 0] - x[:, 1]]))
    np.testing.assert_array_equal(
        np.load(tmp_path / "y.npy"), np.loadtxt(tmp_path / "y.csv", delimiter=",", skiprows=1)
    )


@pytest.mark.parametrize(("row", "cause"), [("3,1", "outside the box"), ("nan,1", "not a number")])
def test_a_late_refusal_names_its_row_and_leaves_the_output_as_it_was(model, run, tmp_path, row, cause):
    (tmp_path / "x.csv").write_text("x,y\n" + "1,1\n" * (BLOCK_VALUES // 2) + row)
    (tmp_path / "y.csv").write_text("earlier")
    with pytest.raises(InputError, match=rf"x\.csv: row {BLOCK_VALUES // 2 + 1}: x = .*{cause}"):
        run(model, tmp_path / "x.csv", "-o", tmp_path / "y.csv")
    assert (tmp_path / "y.csv").read_text() == "earlier"
    assert len(list(tmp_path.iterdir())) == 2


def test_allow_outside(model, run):
    with pytest.raises(InputError, match="outside the box"):
        run(model, "--at", "x=3,y=1")
    assert len(run(model, "--at", "x=3,y=1", "--allow-outside").splitlines()) == 2


@pytest.mark.parametrize("arguments", [[], ["x.csv", "--at", "x=1,y=1"]])
def test_points_come_in_exactly_one_way(model, run, arguments):
    with pytest.raises(InputError, match="in one way"):
        run(model, *arguments)
