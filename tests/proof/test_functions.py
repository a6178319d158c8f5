"""The table of functions, interval arithmetic on it, and the search for where a formula is undefined."""

from fractions import Fraction

import flint
import numpy as np
import pytest
from formulas import problem

from polyrelu_runtime import InputError
from polyrelu_runtime.function.domain import require_defined
from polyrelu_runtime.function.exact import differences
from polyrelu_runtime.function.formula import Formula
from polyrelu_runtime.function.intervals import Interval, UndefinedError, on_balls
from polyrelu_runtime.function.notation import describe
from polyrelu_runtime.function.operations import OPERATIONS, on_arrays


def ranges(op, rng):
    """Random ranges for each operand, within the domain."""
    row = OPERATIONS[op]
    ends = np.sort(rng.normal(size=(row.arity, 1)) * 2 + rng.normal(size=(row.arity, 2)) * rng.random() ** 3)
    ends[0] = np.sort(abs(ends[0])) if row.domain[0] == 0 else np.clip(ends[0], *row.domain)
    return ends


@pytest.mark.parametrize("op", OPERATIONS)
def test_a_functions_values_slopes_and_enclosures_agree(op):
    rng, enclosed = np.random.default_rng(0), 0
    for _ in range(60):
        ends = ranges(op, rng)
        operands = [Interval.between(*side) for side in ends.tolist()]
        try:
            found, slopes = operands[0].of(op, *operands[1:]), OPERATIONS[op].slopes(*operands)
        except UndefinedError:
            continue
        enclosed += 1
        grid = np.meshgrid(*np.linspace(*ends.T, 101).T, indexing="ij")
        values = on_arrays(op, *grid)
        room = 1e-12 * (1 + abs(values).max())
        assert float(found.lo) - room <= values.min() <= float(found.lo) + 0.03 * np.ptp(values) + room
        assert float(found.hi) + room >= values.max() >= float(found.hi) - 0.03 * np.ptp(values) - room
        assert float(on_balls(op, *map(flint.arb, ends[:, 0]))) == pytest.approx(values.flat[0], abs=room)
        for axis, slope in enumerate(slopes):
            step = np.ptp(ends[axis]) / 100
            rises = np.diff(values, axis=axis)
            assert (
                float(slope.lo) * step - room <= rises.min() <= rises.max() <= float(slope.hi) * step + room
            )
    assert enclosed > 20


@pytest.mark.parametrize(
    ("text", "box"),
    [
        ("sqrt(x**2 + y**2)", {"x": (-1, 1), "y": (-1, 2)}),
        ("sqrt(0.09 - x**2)", {"x": ("-0.3", "0.3")}),
        ("sqrt(x - x**2)", {"x": (0, 1)}),
        ("sqrt(1 - x**2 - y**2)", {"x": ("-0.6", "0.6"), "y": (0, "0.8")}),
        ("sqrt(1 - cos(x)) + acos(sin(x))", {"x": (-7, 7)}),
        ("1/(x**2 - 2*x*y + y**2 + 0.01)", {"x": (-1, 1), "y": (-1, 1)}),
        ("x**y", {"x": (0, 1), "y": ("0.5", 2)}),
        ("log(exp(x) - x)", {"x": (-20, 20)}),
        ("1/(1 + exp(-x))", {"x": (-1e4, 1e4)}),
        ("tan(x)", {"x": (2, "4.7")}),
    ],
)
def test_a_defined_formula_is_shown_to_be(text, box):
    assert require_defined(problem(text, **box)) is None


@pytest.mark.parametrize(
    ("text", "box", "message"),
    [
        ("sin(x)/x", {"x": (-1, 2)}, "1/x is undefined at x=0: it divides by zero"),
        ("x*log(x)", {"x": (0, 1)}, r"log\(x\) is undefined at x=0.*move its end"),
        ("y + x**0.5", {"x": (-1, 1), "y": (0, 1)}, r"x\^0.5 is undefined at x=-"),
        ("1/(3*x - 1)**2", {"x": (0, 1)}, "undefined at x=1/3"),
        ("1/(x**2 - 2)", {"x": (0, 2)}, "could not be shown .* near x=1.414213"),
        ("tan(x)", {"x": (0, 2)}, r"tan\(x\) could not be shown .* near x=1.570796"),
        ("asin(x*y)", {"x": (0, 1), "y": (0, "1.01")}, r"outside \[-1, 1\]"),
        ("sqrt(x**2 + y**2 - 1e-9)", {"x": (-1, 2), "y": (-1, 2)}, "at x=0, y=0"),
        ("x**y", {"x": (0, 1), "y": (0, 1)}, "at x=0, y=0"),
        ("sqrt(1 - x**2 - 1e-30)", {"x": (0, 1)}, "undefined at x=1"),
    ],
)
def test_an_undefined_formula_is_refused_with_the_part_and_a_point(text, box, message):
    with pytest.raises(InputError, match=message):
        require_defined(problem(text, **box))


@pytest.mark.parametrize(
    "text", ["2/x - sin(x)/(y + 1)", "x^y*max(x, 2*y)", "2^x + (x^2)^(1/3)", "-1/x^2 + (1/y)^2*pi"]
)
def test_a_formula_is_written_and_stored_as_it_was_given(text):
    given = problem(text.replace("^", "**"), x=(1, 2), y=(1, 2))
    assert describe(given) == [f"f = {text}"]
    assert Formula.from_json(given.formula.to_json(), 2) == given.formula


@pytest.mark.parametrize(
    ("other", "same"),
    [("sin(x*x + x)*y + sin(x + x**2)*x", True), ("(x + y)*cos(x*x + x)", False), ("(x + y)*sin(x)", False)],
)
def test_formulas_are_compared_with_their_polynomial_parts_expanded(other, same):
    box = {"x": (0, Fraction(1)), "y": (0, 1)}
    (gap,) = differences(
        problem("(x + y)*sin(x*(x + 1))", **box).formula, problem(other, **box).formula, 2, 1e6
    )
    assert gap.is_zero() == same
