"""Taylor models, tables, ranges and rotations against exact or 400-bit values."""

from fractions import Fraction
from random import Random

import flint
import mpmath
import numpy as np
import pytest
from formulas import problem

from polyrelu_runtime import ProofError
from polyrelu_runtime.function.intervals import Interval, UndefinedError, fraction
from polyrelu_runtime.function.operations import OPERATIONS
from polyrelu_runtime.proof.ranges import Ranges, small_boxes
from polyrelu_runtime.proof.rotation import rotations
from polyrelu_runtime.proof.table import tabulate
from polyrelu_runtime.proof.taylor import Model, greatest

exactly = np.frompyfunc(Fraction, 1, 1)
SHARES = [Fraction(k, 4) for k in range(-4, 5)]
MPMATH = {
    "inverse": lambda t: 1 / t,
    "cbrt": lambda t: mpmath.sign(t) * mpmath.cbrt(abs(t)),
    "pow": mpmath.power,
    "sigmoid": lambda t: 1 / (1 + mpmath.exp(-t)),
    "softplus": lambda t: mpmath.log1p(mpmath.exp(t)),
    "relu": lambda t: max(t, 0 * t),
    "abs": abs,
    "max": max,
    "min": min,
}


@pytest.fixture(autouse=True)
def precise():
    with mpmath.workprec(400):
        yield


def real(value):
    return mpmath.mpf(Fraction(value).numerator) / Fraction(value).denominator


def call(op, *operands):
    return (MPMATH.get(op) or getattr(mpmath, op))(*operands)


def value_of(formula, point):
    return formula.fold(list(map(real, point)), real, call)[0]


def at(model, s):
    return sum(exactly(terms) * s**k for k, terms in enumerate(model.terms))


def holds(model, s, values):
    return np.all(abs(values - at(model, s)) <= exactly(model.rest))


@pytest.mark.parametrize("seed", range(12))
def test_each_operation_on_models_holds_in_exact_arithmetic(seed):
    """With no remainder, all that is left to cover is rounding, and underflow at the smaller scales."""
    rng, scale = np.random.default_rng(seed), [1, 1e100, 1e-160][seed % 3]
    a, b = (
        Model(scale * rng.normal(size=(terms, 2, 3)), scale * rng.random((2, 3)) * (seed % 2))
        for terms in rng.integers(2, 10, 2)
    )
    weights, (lo, hi) = scale * rng.normal(size=(4, 2)), a.bounds()
    ends = np.sort(scale * rng.normal(size=(2, 3)), 0)
    for s in SHARES:
        x, y = (at(model, s) + int(rng.choice([-1, 1])) * exactly(model.rest) for model in (a, b))
        assert np.all((lo <= x) & (x <= hi) & (abs(x) <= a.size))
        assert holds(a.plus(b), s, x + y)
        assert holds(a.times(b), s, x * y)
        assert holds(a.summed(weights), s, exactly(weights) @ x)
        assert holds(a.relu(lo, hi), s, np.maximum(x, 0))
        assert holds(Model.line(*ends), s, (exactly(ends[0]) * (1 - s) + exactly(ends[1]) * (1 + s)) / 2)


def test_a_quadratics_bounds_are_its_extremes():
    terms = np.random.default_rng(0).normal(size=(3, 200))
    values = np.polynomial.polynomial.polyval(np.linspace(-1, 1, 2001), terms)
    lo, hi = Model(terms, np.zeros(200)).bounds()
    assert np.all((lo <= values.min(1)) & (values.min(1) < lo + 1e-5))
    assert np.all((hi >= values.max(1)) & (values.max(1) > hi - 1e-5))


@pytest.mark.parametrize("cells", [1, 2, 3, 8, 13])
def test_the_greatest_value_over_a_range_of_cells(cells):
    values, ends = np.random.default_rng(cells).normal(size=cells), np.arange(cells + 1.0)
    lo, hi = np.array([(a, b) for b in range(2 * cells + 1) for a in range(b + 1)]).T / 2
    for found, a, b in zip(greatest(ends, values, lo, hi), lo, hi, strict=True):
        first = min(int(a), cells - 1)
        assert found == values[first : max(int(np.ceil(b)), first + 1)].max()


def chebyshev(n, x):
    return " + ".join(f"{c}*{x}**{k}" for k, c in enumerate(flint.fmpz_poly.chebyshev_t(n).coeffs()))


ONE_OPERAND = [op for op, row in OPERATIONS.items() if row.arity == 1]
CURVES = [
    *((f"{op}(x)", (0.05, 1)) for op in ONE_OPERAND),
    *((f"{op}(x)", (-1, 0.7)) for op in ("cbrt", "abs", "relu", "asin", "acos", "softplus", "erf")),
    ("sqrt(x)", (0, 2)),
    ("x**1.5 + x**2.0", (0, 2)),
    ("x**x", (0.01, 3)),
    ("hypot(x, sin(3*x))", (-1, 2)),
    ("max(sinh(relu(x)), x - 0.3) - min(x*x, 0.5)", (-1, 1)),
    ("sqrt(relu(x)) + cbrt(relu(x - 0.5))", (-1, 1)),
    ("exp(max(x, relu(x)) + abs(x - x) + min(x, x + 1e-3) + max(x, x + 1e-3))", (-1, 1)),
    ("tanh(300*x) + x**12", (-1, 1)),
    pytest.param(chebyshev(60, "x"), (-0.9, 1), id="T60"),
    pytest.param(chebyshev(20, "(x - 1000)"), (999, 1001), id="T20 far from zero"),
    ("x*x/3 - x/7 + 1e-320", (0, 1e-160)),
    ("sin(x)", (1e15, 1e15 + 3)),
    ("1e-310*exp(x*1e300)", (0, 1e-300)),
]


@pytest.mark.parametrize(("text", "side"), CURVES)
@pytest.mark.parametrize("slack", [1e-9, 0.3])
def test_a_table_holds_its_function(text, side, slack):
    formula, rng = problem(text, x=side).formula, np.random.default_rng(0)
    table = tabulate(formula, *map(float, side), slack)
    cells = np.r_[0, -1, rng.integers(len(table.ends) - 1, size=4)]
    start, stop = table.ends[:-1][cells], table.ends[1:][cells]
    lo, hi = np.sort(np.clip(start + rng.uniform(-0.5, 1.5, (2, 6)) * (stop - start), start, stop), 0)
    model, (least, most) = table.on(lo, hi), table.ranges(lo, hi)
    for s in SHARES[::2]:
        points = (exactly(lo) * (1 - s) + exactly(hi) * (1 + s)) / 2
        for point, near, rest, a, b in zip(points, at(model, s), model.rest, least, most, strict=True):
            value = value_of(formula, [point])
            assert abs(value - real(near)) <= rest and a <= value <= b


def test_a_dense_polynomial_takes_few_cells_and_its_higher_terms_are_its_remainder():
    formula = problem(chebyshev(60, "x"), x=(-1, 1)).formula
    assert len(tabulate(formula, -1.0, 1.0, 1e-6).ends) < 200
    whole = tabulate(problem("x + " + "*".join("x" * 10) + "/4", x=(-1, 1)).formula, -1.0, 1.0, 1.0).model
    assert whole.terms[:, 0].tolist() == [0, 1, *[0] * 7] and 0.25 <= whole.rest[0] < 0.2501


def test_a_table_needs_whole_series(monkeypatch):
    monkeypatch.setattr(flint.ctx, "cap", 5)
    with pytest.raises(ProofError, match="cut short"):
        tabulate(problem("exp(x)", x=(0, 1)).formula, 0.0, 0.123, 1.0)


@pytest.mark.parametrize("op", OPERATIONS)
def test_an_interval_holds_its_functions_values_to_the_last_bit(op):
    random, row, enclosed = Random(0), OPERATIONS[op], 0
    for _ in range(40):
        scale = Fraction(10) ** random.choice([-30, -1, 0, 0, 1, 3])
        sides = [sorted(scale * Fraction(random.randint(-21, 21), 7) for _ in "ab") for _ in range(row.arity)]
        sides[0] = [min(max(end, row.domain[0]), row.domain[1]) for end in sides[0]]
        first, *others = (Interval.between(*side) for side in sides)
        try:
            found = first.of(op, *others)
        except UndefinedError:
            continue
        enclosed += 1
        for s in SHARES[::2]:
            value = call(op, *(real((lo * (1 - s) + hi * (1 + s)) / 2) for lo, hi in sides))
            room = abs(value) / 2**380  # mpmath's own rounding
            assert real(fraction(found.lo)) - room <= value <= real(fraction(found.hi)) + room
    assert enclosed >= 5


@pytest.mark.parametrize(
    "text",
    [
        "x/3 + y/7 - 0.1",
        "(x - y)**2*x",
        "hypot(x*1e-200, y*1e-170)",
        "abs(x) - min(x, y) + relu(y)",
        "1e-400*(1e300*x + 1e300*y)",
        "exp(x*y)",
    ],
)
def test_the_ranges_on_small_boxes_hold_at_their_corners(text):
    given = problem(text, x=("-0.3", "0.7"), y=("-0.1", "1/3"))
    cuts = Random(0).choices([0, 1], k=30)
    (root,), sides = given.formula.roots, small_boxes(given.box, cuts)
    spans = Ranges(given.formula, given.box, {}, cuts).of[root]
    assert np.prod(np.diff(sides, axis=1), 0).sum() == pytest.approx(1 / 3 + 0.1)
    for box, (lo, hi) in enumerate(spans.T):
        for i, j in np.ndindex(2, 2):
            assert lo <= value_of(given.formula, [sides[0, i, box], sides[1, j, box]]) <= hi


def test_the_rotations_leave_the_angle_and_the_error_that_they_state():
    for share in np.linspace(0, 1, 33):
        a, b = mpmath.cospi(share / 2), mpmath.sinpi(share / 2)
        for rotation in rotations():
            assert rotation.cos**2 + rotation.sin**2 == 1
            cos, sin = real(fraction(rotation.cos)), real(fraction(rotation.sin))
            a, b = cos * a + sin * b, abs(cos * b - sin * a)
            assert mpmath.atan2(b, a) <= rotation.angle
            assert abs(rotation.gain * a - 1) <= rotation.error
