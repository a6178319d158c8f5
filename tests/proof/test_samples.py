"""Files of format 1 must keep working, and altered copies of them must never get a false bound."""

from dataclasses import replace

import pytest
from hunt import worst_errors
from mutation import KINDS, SAMPLES, TURNS, sample, trials

import polyrelu
from polyrelu_runtime import load, verify
from polyrelu_runtime.file import modelfile
from polyrelu_runtime.file.certificate import Role
from polyrelu_runtime.proof import layers

NAMES = sorted(path.stem for path in SAMPLES.glob("*.onnx"))


@pytest.mark.parametrize("name", NAMES)
def test_a_saved_model_verifies_and_runs_within_its_bound(name):
    path = SAMPLES / f"{name}.onnx"
    proof, model = verify(path), load(path)
    errors = worst_errors(modelfile.read(path), runtime=lambda x: model(x, allow_outside=True))
    for error, proven, bound in zip(errors, proof.proven, proof.statement.bound, strict=True):
        assert bound / 4 < error <= proven <= bound


def test_a_saved_problem_file_opens_whole():
    model = polyrelu.compile(SAMPLES / "problem.json", effort=0)
    assert model.domain == {"T": (80, 110), "RH": (0.4, 1)}
    assert model.eps == {"a": 0.05, "b": 0.5}
    assert model([[100, 0.5]])[0] == pytest.approx([27.5, 99.75], abs=0.5)


def test_the_samples_cover_each_layout_method_dtype_and_role():
    proofs = [verify(SAMPLES / f"{name}.onnx") for name in NAMES]
    assert len({(proof.layout, proof.certificate.schedule is None) for proof in proofs}) == 4
    assert {proof.network.dtype for proof in proofs} == {"float32", "float64"}
    assert {role for proof in proofs for role in proof.certificate.neurons["role"]} == set(Role)
    assert {sample(name).metadata["polyrelu.format"] for name in NAMES} == {"1"}


def test_no_mutant_breaks_the_bound_that_is_proven_of_it():
    found = list(trials(2 * len(TURNS), seed=1))
    assert [mutant for mutant in found if (mutant.share or 0) > 1] == []
    assert {mutant.kind for mutant in found} == set(KINDS)
    assert 0 < sum(mutant.accepted for mutant in found) < len(found) / 2


def test_the_mutants_expose_a_checker_that_understates_a_lanes_error(monkeypatch):
    honest = layers.Sweep.program

    def hopeful(self):
        program = honest(self)
        return replace(program, error=0.9 * program.error)

    monkeypatch.setattr(layers.Sweep, "program", hopeful)
    assert any((mutant.share or 0) > 1 for mutant in trials(200, seed=1))
