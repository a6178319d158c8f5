"""The checker's numerical routines against independent evaluation."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from numpy.polynomial.chebyshev import chebgrid2d

from polyrelu_runtime.function.exact import Allowance, ring
from polyrelu_runtime.function.intervals import fmpq
from polyrelu_runtime.proof.chebyshev import terms_of, to_chebyshev, to_monomials
from polyrelu_runtime.proof.piecewise import Bounder
from polyrelu_runtime.proof.steps import Steps, bound_steps
from polyrelu_runtime.proof.subdivision import Reserve, maximum, plain_bound

GRID = np.cos(np.linspace(0, np.pi, 301))


def series(table):
    return {tuple((i, n) for i, n in enumerate(at) if n): float(table[at]) for at in np.ndindex(table.shape)}


@pytest.mark.parametrize("seed", range(10))
def test_branch_and_bound_is_above_the_maximum_however_soon_it_stops(seed):
    signed, *unsigned = np.random.default_rng(seed).normal(size=(1 + seed % 3, 6, 4))
    values = chebgrid2d(GRID, GRID, signed) + sum(abs(chebgrid2d(GRID, GRID, row)) for row in unsigned)
    rows = series(signed), list(map(series, unsigned))
    assert values.max() <= maximum(*rows, 1e-3, 1e7) <= values.max() + 0.02
    for slack, work in ((1e-3, 0), (1e-3, 6000), (5, 1e7)):
        assert values.max() <= maximum(*rows, slack, work)
    assert maximum(*rows, 1e-3, 1e7, reserve=Reserve(-1)) == plain_bound(*rows)


@pytest.mark.parametrize("seed", range(6))
def test_a_side_on_which_every_row_is_linear_is_settled_at_its_ends(seed):
    signed, *unsigned = tables = np.random.default_rng(seed).normal(size=(1 + seed % 3, *[2] * 5))
    corners = [
        [
            sum(Fraction(row[at]) * np.prod(np.power(corner, at)).item() for at in np.ndindex(row.shape))
            for row in tables
        ]
        for corner in product((-1, 1), repeat=5)
    ]
    worst = max(first + sum(map(abs, others)) for first, *others in corners)
    assert worst <= maximum(series(signed), list(map(series, unsigned)), 1e-9, 2e4) <= worst + 1e-8


def test_one_row_that_bends_keeps_a_side_from_being_settled_at_its_ends():
    """0.1x + |1 - T2(x)| is 0.1 at the better end, and past 2 near the middle."""
    assert 2 < maximum({((0, 1),): 0.1}, [{(): 1.0, ((0, 2),): -1.0}], 1e-4, 1e6) < 2.01


def test_the_change_of_basis_is_exact():
    allowance = Allowance(1e7, ring(2))
    x, y = allowance.context.gens()
    monomials = terms_of((x - 2 * y + 1) ** 7 / 3, allowance)
    assert to_monomials(to_chebyshev(monomials, allowance), allowance) == monomials
    cube = to_chebyshev(terms_of(4 * x**3 * y**2, allowance), allowance)
    half = fmpq(0.5)
    assert cube == {((0, 3), (1, 2)): half, ((0, 3),): half, ((0, 1), (1, 2)): 3 * half, ((0, 1),): 3 * half}


@pytest.mark.parametrize("seed", range(5))
def test_ranges_with_nested_knots_in_two_inputs(seed):
    w = np.random.default_rng(seed).uniform(-1, 1, 8).tolist()

    def function(x, y, relu, w):
        a, b = relu(x - w[0]), relu(w[1] - y)
        c = relu(w[2] * x + a - w[3] ** 2)
        return w[4] * a * b + w[5] * c * c + w[6] * x * y * c + w[7] * b

    allowance = Allowance(1e8, ring(5))
    bounder = Bounder(2, allowance, 1e7)
    terms = terms_of(function(*allowance.context.gens()[:2], bounder.add_knot, list(map(fmpq, w))), allowance)
    values = function(GRID[:, None], GRID, lambda t: np.maximum(t, 0), w)
    lo, hi = bounder.span(terms, 1e-3)
    assert values.min() - 0.02 <= lo <= values.min() and values.max() <= hi <= values.max() + 0.02
    assert abs(values).max() <= bounder.total([terms], 1e-3) <= abs(values).max() + 0.02


@pytest.mark.parametrize("seed", range(10))
def test_a_steps_defect_holds_for_noisy_neurons_in_exact_arithmetic(seed):
    rng = np.random.default_rng(seed)
    offset, tap, weight = rng.normal(size=(3, 3))
    sign, noise, shift = rng.choice([-1.0, 1.0], 3), np.full(3, 0.05 * (seed % 2)), rng.normal(size=1)
    step = Steps(np.array([0]), np.array([3]), np.arange(3), sign, offset, noise, tap)
    (span,), (defect,), (slack,) = bound_steps(step, np.array([[-1.5, 2.0]]), weight, shift)

    sign, offset, noise, tap, weight, shift, span, defect = (
        np.array(list(map(Fraction, column)))
        for column in (sign, offset, noise, tap, weight, shift, span, defect)
    )
    found = []
    points = [*(Fraction(k, 20) for k in range(-30, 41)), *(t for t in -sign * offset if -1.5 <= t <= 2)]
    for t, ways in product(points, product((-1, 1), repeat=3)):
        h = np.maximum(sign * t + offset, 0) + noise * ways
        after = weight @ h + shift[0]
        assert span[0] <= after <= span[1]
        found.append(t**2 - after**2 - tap @ h)
    assert defect[0] - Fraction(slack) <= min(found) <= defect[0] + 0.01
    assert defect[1] + Fraction(slack) >= max(found) >= defect[1] - 0.01
