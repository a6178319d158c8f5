"""The forecasts, the allocation of error, and the routing, each by itself."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from scipy.sparse import csr_array

from polyrelu.analysis.forecast import Conditions
from polyrelu.analysis.sampled import sampled
from polyrelu.analysis.scheduled import Scheduled
from polyrelu.analysis.target import Target
from polyrelu.analysis.values import Evaluator
from polyrelu.frontend import read
from polyrelu.gadgets import lane
from polyrelu.ir.plan import Plan, Routing
from polyrelu.ir.program import ONE, Atom, Program
from polyrelu.ir.schedule import Schedule
from polyrelu.passes.budget.allocation import allocate, prices
from polyrelu.passes.budget.routing import Router
from polyrelu.passes.count import count
from polyrelu.passes.expand import expand
from polyrelu.passes.pad import pad
from polyrelu.passes.square.products import product_by_product

BOX = ((Fraction(-1), Fraction(1)),) * 2
# 3·(x² + y)² + x
NESTED = Program(BOX, (Atom("square", {0: 1.0}), Atom("square", {2: 1.0, 1: 1.0})), ({3: 3.0, 0: 1.0},))


def target(text):
    problem = read(text, variables="x,y").problem
    return Target(problem, problem.formula)


def test_sensitivities_match_differences():
    atoms = (*NESTED.atoms, Atom("knot", {3: 1.0, ONE: -0.3}), Atom("sum", {4: 2.0, 2: 1.0}))
    program = Program(BOX, atoms, ({2: 1.0}, {5: 1.0, 3: 0.5}))
    points, evaluator = np.random.default_rng(0).uniform(-1, 1, (2, 50)), Evaluator(program)
    forms = evaluator.forms(points)
    assert evaluator.sensitivities(forms, 0)[0] == [2]
    values, derivatives = evaluator.sensitivities(forms, 1)
    shifted = Program(
        BOX, (atoms[0], Atom("square", {2: 1.0, 1: 1.0, ONE: 1e-7}), *atoms[2:]), program.outputs
    )
    differences = (Evaluator(shifted).forms(points)[-1] - forms[-1]) / 1e-7 + 1  # the sum reads it too
    assert values == [2, 3, 4, 5]
    assert derivatives[0] == pytest.approx(differences, abs=1e-5)


def test_a_sampled_forecast_finds_ranges_sensitivities_and_the_residual():
    forecast = sampled(NESTED, target("3*(x^2 + y)^2 + x + x*y/100"), thorough=True)
    assert forecast.residual == pytest.approx([0.01])
    assert forecast.rows.toarray().max(0) == pytest.approx([12, 3])
    spans, errors = forecast.forward(Conditions(lambda *_: 1e-4, 0.0, {2: (-1.5, 0.0)}))
    assert spans == {2: (-1.5, 1), 3: pytest.approx((-1, 2), abs=0.02)}
    assert errors == pytest.approx([15e-4], rel=1e-3)


def test_a_scheduled_forecast_multiplies_the_worst_cases():
    program = product_by_product(Schedule(target("3*(x^2 + y)^2").formula, (0.25,)), BOX)
    forecast = Scheduled(program)
    errors = forecast.forward(Conditions(lambda *_: 1e-6, 0.0, {})).errors
    assert forecast.residual == [0.25]
    assert errors == pytest.approx(forecast.rows @ [1e-6, 1e-6], rel=1e-4)
    assert forecast.rows.toarray()[0, 0] == pytest.approx(12)


@pytest.mark.parametrize("seed", range(8))
def test_the_allocation_is_feasible_and_near_the_best(seed):
    rows = csr_array(np.random.default_rng(seed).uniform(0, 1, (3, 4)) ** 3 * 300)
    cost, error = np.tile(6.0 * np.arange(7), (4, 1)), np.tile(4.0 ** -np.arange(7), (4, 1))
    choice = allocate(rows, prices(rows), cost, error, thorough=True)
    feasible = [each for each in product(range(7), repeat=4) if (rows @ error[0, list(each)]).max() <= 1]
    assert tuple(choice) in feasible
    assert choice.sum() == min(map(sum, feasible))


def test_an_allocation_that_cannot_be_met_is_none():
    rows = csr_array([[100.0]])
    assert allocate(rows, prices(rows), np.array([[1.0, 2]]), np.array([[1, 0.1]]), thorough=True) is None


ROUTINGS = [Routing(frozenset(g), frozenset(h)) for g in ((), (3,), (2, 3)) for h in ((), (0,), (0, 1))]


def routed():
    spans = {2: (-1.01, 1.01), 3: (-1.1, 2.1)}
    gadgets = {value: lane.between(*span, (2, 2, 3)) for value, span in spans.items()}
    return Router(NESTED, gadgets), spans, gadgets


@pytest.mark.parametrize("routing", ROUTINGS)
def test_the_routers_estimate_is_near_what_is_built(routing):
    router, spans, gadgets = routed()
    plan = Plan(NESTED, spans, gadgets, routing, router.time(routing), (0.0,))
    layers = count(pad(expand(plan))).layers
    assert plan.cost == (pytest.approx(sum(layer.size for layer in layers), abs=2), len(layers))


@pytest.mark.parametrize("max_depth", [None, 7])
def test_the_router_finds_the_best_routing(max_depth):
    router = routed()[0]
    best = min(router.time(routing).cost.rank(max_depth) for routing in ROUTINGS)
    assert router.best(ROUTINGS[-1], max_depth, 100)[1].cost.rank(max_depth) <= best
