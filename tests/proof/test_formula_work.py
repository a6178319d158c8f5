"""Short files whose formulas or hints ask for a huge amount of work are refused, or take little."""

import json
from fractions import Fraction

import numpy as np
import pytest
from formulas import problem
from proof.support import CARRIER, TOO_MUCH, knot, lane, rejected, scheduled, with_metadata

from polyrelu_runtime import InputError, verify
from polyrelu_runtime.file.certificate import CLAIM, LINK, PART
from polyrelu_runtime.function import domain
from polyrelu_runtime.function.formula import Builder, Formula
from polyrelu_runtime.function.problem import Problem
from polyrelu_runtime.proof import curve, expansion, table, walk


def with_long_sum(outer, terms, **hints):
    """outer(x + x + … + x), in which the sum is node 1."""
    draft, build = scheduled("sin(x)", bound=1e9, **hints), Builder()
    draft.formula = draft.schedule = build.finish([build.call(outer, build.add([build.input(0)] * terms))])
    return draft


@pytest.fixture
def looks(monkeypatch):
    """The boxes that the search for an undefined point has looked at."""
    seen, honest = [], domain._Search.first_doubt
    monkeypatch.setattr(domain._Search, "first_doubt", lambda *both: seen.append(both[1]) or honest(*both))
    return seen


def test_a_long_sum_on_many_small_boxes():
    rejected(with_long_sum("sin", 20_000, cuts=[(0,)] * 5000), TOO_MUCH)


def test_a_long_sum_in_a_table(monkeypatch):
    monkeypatch.setattr(table, "WORK", 20_000)
    draft = with_long_sum("atan", 5000)
    draft.parts = np.array([(2, 0, 1e-3)], PART)
    rejected(draft, TOO_MUCH)


@pytest.mark.parametrize(("slack", "cause"), [(0.0, TOO_MUCH), (-1.0, "slack is negative")])
def test_a_slack_that_cannot_be_met(slack, cause, monkeypatch):
    monkeypatch.setattr(table, "WORK", 5000)
    rejected(scheduled("sin(1e4*x)", bound=9.0, parts=[("sin(1e4*x)", "x", slack)]), cause)


def test_a_long_sum_in_the_search_for_a_pole(looks):
    with pytest.raises(InputError, match="could not be shown"):
        domain.require_defined(
            Problem.unnamed(with_long_sum("tan", 1000).formula, ((0, Fraction(1)),)), 10_000
        )
    assert len(looks) <= 10


def test_the_search_for_a_pole_ignores_other_variables_and_counts_long_ends(looks):
    long = Fraction(3**24000, 5**16383)
    formula = problem("1/(x*x - 2)", x=(0, 1)).formula
    with pytest.raises(InputError, match="could not be shown"):
        domain.require_defined(Problem.unnamed(formula, ((long, long + 2),) * 2000), 20_000)
    assert len(looks) <= 5 and len(looks[0]) == 1


def test_a_point_with_a_long_continued_fraction_is_named():
    long = Fraction(3**240, 5**164)
    with pytest.raises(InputError, match=r"undefined at x0=0\.7"):
        domain.require_defined(Problem.unnamed(problem("log(-x)", x=(0, 1)).formula, ((long, long),)))


def test_many_rows_on_many_small_boxes(monkeypatch):
    monkeypatch.setattr(walk, "BOXES_PER_WEIGHT", 1e-4)
    layers = [([[1]] * 9, [0] * 9), (np.zeros((1, 9)), [0])]
    rows = [("x*x", 0, 0.0, 1.0, 0.0)] * 10
    draft = scheduled("x*x", layers, [lane(1), *[CARRIER] * 8], [(-2, 2)], bound=9.0, products=rows)
    verify(draft.to_bytes())
    draft.cuts = np.zeros(100, draft.cuts.dtype)
    rejected(draft, TOO_MUCH)


def test_a_curve_whose_every_layer_reads_all_before_it(monkeypatch):
    """A carrier adds up the knots, so the file grows with the depth, and the work with its square."""
    depth = 100
    layers = [([[1], [1]], [0, 0]), *[([[0.5, 0.5]] * 2, [0, 0])] * (depth - 1), ([[0, 0]], [0])]
    neurons = [hint for k in range(depth) for hint in (CARRIER, knot(k))]
    draft = scheduled("sin(x)", layers, neurons, [(-1, 2)] * depth, bound=9.0, parts=[("sin(x)", "x", 1.0)])
    draft.links = np.array([(1, k, 1, 0.5**k) for k in range(depth)], LINK)
    monkeypatch.setattr(curve, "WORK", 2e6)
    rejected(draft, TOO_MUCH)


def test_polynomial_parts_share_their_work(monkeypatch):
    def build(count):
        powers = [f"(x + y + {k})**4" for k in range(1, count + 1)]
        parts = [(power, operand, 1e9) for power in powers for operand in "xy"]
        return scheduled(" + ".join(powers), bound=1e30, parts=parts)

    monkeypatch.setattr(expansion, "EXPANSION_WORK", 1e4)
    verify(build(4).to_bytes())
    rejected(build(40), TOO_MUCH)


def test_a_part_has_no_more_operands_than_a_formula_has_variables():
    draft, build = scheduled("x", bound=1e9), Builder()
    operands = [build.scale(build.input(0), k + 2) for k in range(2001)]
    draft.formula = draft.schedule = build.finish([total := build.add(operands)])
    draft.parts = np.array([(total, operand, 1.0) for operand in operands], PART)
    rejected(draft, TOO_MUCH)


def test_a_long_constant_sum_is_looked_through_once_however_often_it_is_named():
    """Looking through it each time would take many minutes."""
    nodes = [["pi"], ["add", *[0] * 100_000], *[["add", 1]] * 100_000]
    assert len(Formula.from_json({"nodes": nodes, "roots": [100_001]}, 1).nodes) == 2


def test_claims_are_few():
    draft = scheduled(f"{'sin(' * 20}x{')' * 20}", bound=9.0)
    draft.claims = np.array([(k, -2, 2) for k in range(17)], CLAIM)
    rejected(draft, TOO_MUCH)


@pytest.mark.parametrize("between", [lambda k: ["scale", k, "3/1"], lambda k: ["add", k, 0]])
def test_a_constant_cannot_be_squared_for_ever_through_sums_or_scales(between):
    """`--against` relies on this: a random prime too often divides a number such as 2^(k!) - 1."""
    nodes = [["pi"]]
    for k in range(0, 60, 2):
        nodes += [["mul", k, k], between(k + 1)]
    with pytest.raises(InputError, match="constant factors"):
        verify(with_metadata("zero", polynomial=json.dumps({"nodes": nodes, "roots": [60]})))
