"""Saved files of each format must keep working, and altered copies of them must never get a false bound."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hunt import worst_errors
from mutation import KINDS, NAMES, SAMPLES, TURNS, Draft, sample, trials

import polyrelu
from polyrelu_runtime import load, verify
from polyrelu_runtime.file import modelfile
from polyrelu_runtime.file.certificate import SINCE_FORMAT_2, Role
from polyrelu_runtime.function.operations import MAXIMA
from polyrelu_runtime.function.rewrites import Rule
from polyrelu_runtime.proof import curve, layers

FIRST, SECOND = (
    [name for name in NAMES if name.startswith("format-2") == second] for second in (False, True)
)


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


def test_a_saved_problem_file_with_functions_opens_whole():
    model = polyrelu.compile(SAMPLES / "format-2" / "problem.json", effort=0)
    assert model.domain == {"angle": (0, 1.5), "speed": (1, 4)}
    assert model.eps == {"a": 0.05, "b": 0.02}
    assert model([[1, 4]])[0] == pytest.approx([4 * np.sin(1) + np.pi, 2 - np.exp(-1)], abs=0.05)


def test_the_samples_cover_each_layout_method_dtype_and_role():
    proofs = [verify(SAMPLES / f"{name}.onnx") for name in FIRST]
    assert len({(proof.layout, proof.certificate.schedule is None) for proof in proofs}) == 4
    assert {proof.network.dtype for proof in proofs} == {"float32", "float64"}
    assert {role for proof in proofs for role in proof.certificate.neurons["role"]} == set(Role)
    assert {sample(name).metadata["polyrelu.format"] for name in FIRST} == {"1"}


def test_the_samples_of_format_2_cover_each_table_and_rule():
    drafts = [Draft(sample(name)) for name in SECOND]
    assert {sample(name).metadata["polyrelu.format"] for name in SECOND} == {"2"}
    assert all(any(len(getattr(draft, table)) for draft in drafts) for table in SINCE_FORMAT_2)
    rewrites = np.concatenate([draft.rewrites for draft in drafts])
    assert set(rewrites["rule"]) == set(Rule) and rewrites["floor"].any()
    with_atoms = {draft.schedule.nodes[k].op for draft in drafts for k in draft.products["node"]}
    assert with_atoms == {"mul", "hypot", *MAXIMA}
    assert {n for draft in drafts for n in Counter(draft.parts["node"].tolist()).values()} == {1, 2}


@pytest.mark.slow
def test_no_mutant_breaks_the_bound_that_is_proven_of_it():
    found = list(trials(len(TURNS), seed=1))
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


@pytest.mark.slow
def test_the_mutants_expose_a_checker_that_understates_a_curves_miss(monkeypatch):
    honest = curve._miss

    def hopeful(*arguments):
        miss, loose = honest(*arguments)
        return 0.9 * miss, loose

    monkeypatch.setattr(curve, "_miss", hopeful)
    assert any((mutant.share or 0) > 1 for mutant in trials(200, seed=1))
