"""Models and errors cross between processes, as a pool needs."""

import pickle
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest
from mutation import SAMPLES

from polyrelu_runtime import CheckError, InputError, Probes, ProofError, UnmetError, check, load, verify
from polyrelu_runtime.proof.program import RangeError

MODEL = SAMPLES / "linear-spline.onnx"


def copied(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize(
    "error",
    [
        InputError("a"),
        ProofError("b"),
        UnmetError("c"),
        RangeError({3: (0.0, 1.0)}),
        CheckError("d", None, "e"),
    ],
    ids=lambda error: type(error).__name__,
)
def test_an_error_keeps_its_kind_message_and_details(error):
    copy = copied(error)
    assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))


@pytest.mark.parametrize("backend", ["onnxruntime", "reference"])
def test_a_loaded_model_needs_no_file_and_keeps_its_guard(backend, tmp_path):
    (path := tmp_path / "model.onnx").write_bytes(MODEL.read_bytes())
    model, x = load(path, backend), np.float32([[0.5]])
    y = model(x)
    path.unlink()
    assert copied(model)(x) == y
    with pytest.raises(InputError, match="outside the box"):
        copied(model)(3 * x)


def test_proofs_probes_and_reports_can_be_pickled():
    proof, probes, report = verify(MODEL), Probes(MODEL), check(MODEL)
    assert copied(proof).proven == proof.proven
    assert copied(probes).run(load(MODEL)) == copied(report) == report


def test_a_pool_runs_a_model_and_brings_back_a_failed_check():
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert pool.submit(load(MODEL), [0.5]).result() == load(MODEL)([0.5])
        with pytest.raises(CheckError, match="the bound is broken") as caught:
            pool.submit(check, MODEL, np.zeros_like).result()
    assert caught.value.report.error > caught.value.report.statement.bound
