"""Size follows the function, however it is written."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from numpy.polynomial import Chebyshev

import polyrelu
from polyrelu.analysis.ascent import ascend
from polyrelu.analysis.target import Target
from polyrelu.frontend import read
from polyrelu.passes import orders
from polyrelu.search.structure.factors import factor_frames
from polyrelu_runtime.function.exact import evaluate

NEAR = 1.25


def form(n, seed=0):
    weights = np.random.default_rng(seed).integers(1, 10, n) * np.resize([1, -1, 1], n)
    return "(" + " ".join(f"{weight:+}*x{i}" for i, weight in enumerate(weights)) + ")"


def expanded(text):
    """Its exact coefficients, by each term's (variable, power) pairs."""
    problem = read(text).problem
    (terms,) = Target(problem, problem.formula).expansion(unit=False, work=1e7)
    return terms


def multiplied_out(text):
    terms = expanded(text).items()
    return " + ".join(f"({c})" + "".join(f"*x{i}^{n}" for i, n in key) for key, c in terms)


def size(source, **options):
    return polyrelu.compile(source, effort=0, **options).size


@pytest.mark.parametrize(
    ("compact", "most"),
    [
        (f"{form(30)}^2", 80),
        (f"{form(15)}^3", 150),
        (f"{form(11)}^4 + {form(11, 1)}", 130),
        (f"{form(16)}^3 + {form(16, 1)}^3", 400),
        (f"{form(16)}*({form(16, 1)} + 5)*{form(16, 2)}", 400),
    ],
    ids=["square", "cube", "quartic and line", "two cubes", "product"],
)
def test_multiplying_out_costs_little(compact, most):
    assert size(multiplied_out(compact)) <= min(NEAR * size(compact), most)


def test_linear_outputs_cost_only_their_own_weights():
    quartic, lines = "x^4 - x*y^3 + x*y^2", [f"{k}*x + y" for k in range(2, 32)]
    assert size([quartic, *lines]) <= size(quartic) + 5 * len(lines)


def test_a_negligible_tail_costs_nothing():
    assert size(Chebyshev.interpolate(np.exp, 301)) <= size(Chebyshev.interpolate(np.exp, 10))


def test_a_power_past_the_degree_that_is_expanded_is_still_a_curve():
    assert size("x^301") <= NEAR * size("x^300")


def test_factors_are_found_in_their_product():
    factors = np.array([[1, 2, 0, 0.5], [0, 1, -1, 0], [3, 0, 1, -1]])
    product = expanded("*".join("({}*a + {}*b + {}*c + {})".format(*row) for row in factors))
    terms = {key: c for key, c in product.items() if orders.degree(key) > 1}
    forms = np.linalg.inv(next(factor_frames([terms], 3)))[:-1]
    cosines = abs(forms @ factors.T) / np.outer(*(np.linalg.norm(rows, axis=1) for rows in (forms, factors)))
    assert cosines.max(0) == pytest.approx(1)


def test_ascent_reaches_extremes_that_sampling_misses():
    n = 60
    terms = {((i, 1), (i + 1, 1)): 1.0 for i in range(0, n, 2)}
    points = np.random.default_rng(0).uniform(-1, 1, (n, 100))
    sampled = (points[::2] * points[1::2]).sum(0)
    found = ascend(terms, np.tile([-1.0, 1.0], (n, 1)), points, sampled)
    values = (found[::2] * found[1::2]).sum(0)
    assert (values.min(), values.max()) == (-n / 2, n / 2) and np.ptp(sampled) < n / 3


@pytest.mark.slow
def test_a_dense_cubic_stays_in_float32():
    rng, monomials = np.random.default_rng(0), itertools.combinations_with_replacement(range(15), 3)
    text = " ".join(f"{rng.normal():+.3f}*x{i}*x{j}*x{k}" for i, j, k in monomials)
    assert polyrelu.compile(text, effort=0).dtype == "float32"


def test_a_dense_cubic_multiplies_only_half_of_the_pairs():
    n = 20
    terms = {tuple((i, 1) for i in key): Fraction(1) for key in itertools.combinations(range(n), 3)}
    plain, shared = (orders.ordered([terms], order, None) for order in (orders.rows, orders.shared_rows))
    assert sum(node.op == "mul" for node in shared.nodes) <= n * n / 4 + n
    assert sum(node.op == "mul" for node in plain.nodes) > 0.4 * n * n
    point = list(map(Fraction, range(2, n + 2)))
    assert evaluate(shared, point) == evaluate(plain, point)
