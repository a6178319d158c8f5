import json
from functools import cache

import numpy as np
import pytest
from support import CASES, python

import polyrelu
from polyrelu import search
from polyrelu.driver import proving
from polyrelu.search.curves.corridor import bends, fewest_pieces
from polyrelu_runtime import verify


@cache
def case(name, **options):
    return polyrelu.compile(CASES / f"{name}.json", **options)


def kinds(model):
    return [atom.kind for atom in model.compiled.stages["square"].graph.atoms]


@pytest.mark.parametrize(("tolerance", "count"), [(0.0101, 5), (0.001, 12), (0.51, 1)])
def test_a_parabola_takes_the_fewest_pieces_that_theory_allows(tolerance, count):
    x = np.linspace(0, 1, 2001)  # a piece of width w errs by w²/8, and the first, flat one by w²/2
    assert len(fewest_pieces(x, x * x, np.full_like(x, tolerance), tolerance)) == count


@pytest.mark.parametrize("seed", range(5))
def test_a_broken_line_stays_in_its_corridor(seed):
    x = np.linspace(-1, 1, 3001)
    y = np.polynomial.Chebyshev(np.random.default_rng(seed).normal(size=7))(x)
    pieces = fewest_pieces(x, y, np.full_like(x, 0.01), y[0])
    line = pieces[0][0] * x + pieces[0][1] + sum(turn * np.maximum(x - at, 0) for at, turn in bends(pieces))
    assert abs(line - y).max() <= 0.01001


def test_a_gentle_curve_becomes_one_layer_of_knots():
    model = case("thermocouple-j")
    assert set(kinds(model)) == {"knot"}
    assert model.depth == 2
    assert model.size <= 28  # squares take over three times as many


@pytest.mark.slow
def test_an_even_curve_shares_its_knots_between_both_sides():
    even, skew = (polyrelu.compile(f"x^8 - x^2 + {c}*x^3", domain=(-1, 1.01), eps=2e-3) for c in (0, 0.05))
    assert even.size < 0.8 * skew.size


@pytest.mark.slow
def test_a_separable_polynomial_gets_a_spline_for_each_variable():
    model = polyrelu.compile("x^9 - x^4 + y^7 + y^2", domain=(0, 1), eps=0.01)
    assert set(kinds(model)) == {"knot"}


@pytest.mark.slow
def test_fitting_finds_a_hidden_square():
    hidden = polyrelu.compile("x^4 + 2*x^2*y^2 + y^4 + 2*x^3 + 2*x*y^2 - 2*x^2*y - 2*y^3 + x^2 - 2*x*y + y^2")
    assert kinds(hidden).count("square") == 3  # (x² + y² + x - y)²


def test_outputs_share_their_squares():
    assert kinds(case("quaternion-to-rotation", effort=0)).count("square") <= 10


@pytest.mark.slow
def test_more_effort_never_costs_size():
    sizes = [case("energyplus-dx-coil", effort=effort, dtype="float32").size for effort in (0, 1, 2)]
    assert sizes[0] > sizes[1] >= sizes[2]


def test_the_same_request_gives_the_same_bytes():
    first = case("energyplus-dx-coil", effort=1, dtype="float32")
    assert polyrelu.compile(CASES / "energyplus-dx-coil.json", dtype="float32").to_bytes() == first.to_bytes()


@pytest.mark.parametrize("name", ["himmelblau", "lorenz", "smootherstep"])
def test_a_depth_limit_trades_size_for_depth(name):
    free = case(name, effort=0)
    limited = case(name, effort=0, max_depth=(free.depth + 1) // 2)
    assert limited.depth <= (free.depth + 1) // 2
    assert limited.size > free.size
    assert verify(limited.to_bytes()).statement.bound == tuple(limited.bounds.values())


@pytest.mark.slow
@pytest.mark.parametrize(("options", "refused"), [({"eps": 0.05}, 2), ({"rel_eps": 1e-7}, 3)])
def test_a_depth_that_cannot_be_met_names_the_least_that_can(options, refused):
    with pytest.raises(polyrelu.UnmetError, match="the least depth found is") as refusal:
        polyrelu.compile("x^2*y", max_depth=refused, effort=0, **options)
    least = int(str(refusal.value).split()[-1])
    assert polyrelu.compile("x^2*y", max_depth=least, effort=0, **options).depth == least <= refused + 2
    with pytest.raises(polyrelu.UnmetError):
        polyrelu.compile("x^2*y", max_depth=least - 1, effort=0, **options)


def test_progress_reports_the_best_size_so_far():
    reports = []
    model = polyrelu.compile("x^3*y", effort=0, progress=lambda doing, size: reports.append((doing, size)))
    assert reports[-2:] == [
        ("proving in float32", pytest.approx(model.size, rel=0.05)),
        ("checking the file", model.size),
    ]


def test_verbose_tells_how_each_candidate_fared(tmp_path):
    done = python("-m", "polyrelu", "compile", "x^3*y - y", "-O0", "-v", "--json", "-o", tmp_path / "m.onnx")
    _, header, *rows = done.stderr.splitlines()
    assert header.split() == ["candidate", "forecast", "proven", "outcome"]
    (chosen,) = [row for row in rows if row.endswith("  chosen")]
    assert f"{json.loads(done.stdout)['size']} in float32" in chosen
    assert any("no smaller than" in row for row in rows) and any("the same as" in row for row in rows)


def test_a_proposers_crash_is_survived_but_not_hidden(monkeypatch):
    def crash(request, ranking):
        yield 1 / 0

    monkeypatch.setattr(search, "PROPOSERS", ((crash, *search.PROPOSERS[0]),))
    with pytest.warns(RuntimeWarning, match="ZeroDivisionError"):
        assert polyrelu.compile("x*y", effort=0).size


def test_the_checker_reads_the_very_bytes_that_are_saved(monkeypatch):
    monkeypatch.setattr(proving, "CLAIM_MARGIN", 0.9)
    with pytest.raises(polyrelu.ProofError, match="claims a bound"):
        polyrelu.compile("x*y", effort=0)
