"""A schedule must equal its formula, after the certificate's rewrites, and all three must be defined."""

from fractions import Fraction
from itertools import product

import pytest
from hunt import enclosures
from proof.support import false, rejected, scheduled

from polyrelu_runtime import InputError, verify
from polyrelu_runtime.function.formula import Builder
from polyrelu_runtime.function.rewrites import Rewrite, Rule, rewritten

LOGARITHM, SEPARATE, NORM = Rule
SHARE = "x*(1/(x + y + 3))"


def rewriting(text, rows, box=(1, 2), bound=1e9):
    """A network of zeros, whose schedule is just what these rewrites make of its formula."""
    draft = scheduled(text, bound=bound, box=box, rewrites=[(*row, 0.0)[:3] for row in rows])
    draft.schedule = rewritten(draft.formula, [Rewrite(*row) for row in draft.rewrites.tolist()])
    return draft


def whole(text, rule=LOGARITHM, *floor):
    return text, [(text, rule, *floor)]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        *map(whole, ["x*y", "3*x", "1/x", "sqrt(x)", "cbrt(x)", "x**y", "exp(x - y)", "x + y", SHARE]),
        whole("(1/(y + x))*x"),
        whole("3*(1/(x + y))"),
        whole("x*(1/(y + 3))"),
        ("sqrt(x*y)*x", [("x*y", LOGARITHM), ("sqrt(x*y)", LOGARITHM), ("sqrt(x*y)*x", LOGARITHM)]),
        whole("x**y", LOGARITHM, 1.5),
        whole("(x - 1)**y", LOGARITHM, 0.1),
        whole("exp(x - 2*y)", SEPARATE),
        whole("exp(-3*(x - y/2))", SEPARATE),
        whole("sqrt(x*x + 3*(y - 1.5)**2)", NORM),
        whole("sqrt(2*(x*y + 5))", NORM),
        whole("sqrt(2*(x - 1.5)**2)", NORM),
    ],
)
def test_a_rewrite_keeps_the_formulas_value(text, rows):
    draft = rewriting(text, rows)
    assert draft.schedule != draft.formula or text.startswith("exp(x - y")
    verify(draft.to_bytes())
    for point in product([Fraction(1), Fraction(9, 7), Fraction(2)], repeat=2):
        ((before, _),), ((after, _),) = (enclosures(each, point) for each in (draft.formula, draft.schedule))
        assert abs(before - after) < 1e-60


@pytest.mark.parametrize("terms", range(2, 8))
def test_the_logarithm_of_a_share_of_a_long_sum(terms):
    point = list(map(Fraction, range(1, terms + 1)))
    for top in range(terms):
        build = Builder()
        inputs = [build.input(k) for k in range(terms)]
        formula = build.finish(
            [build.mul(inputs[top], build.call("inverse", build.add([*inputs, inputs[0]])))]
        )
        ((found, _),) = enclosures(rewritten(formula, [Rewrite(formula.roots[0], LOGARITHM)]), point)
        assert abs(found - point[top] / (sum(point) + 1)) < 1e-60


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        *map(
            whole, ["(x - 3)*(y - 3)", "-2*(x - 3)", "1/(x - 3)", "cbrt(x - 3)", "(x - 1)**y", "x + (y - 2)"]
        ),
        whole("x*(1/(x + (y - 1.5)))"),
        whole("x**y", LOGARITHM, -1.0),
        whole("sqrt(x*x + (y - 1.5))", NORM),
    ],
)
def test_a_rewrite_must_leave_the_formula_defined(text, rows):
    draft = rewriting(text, rows)
    rejected(draft, "in the certificate's schedule, .* is undefined")
    draft.schedule = draft.formula
    rejected(draft, "in the certificate's rewritten formula, .* is undefined")


def test_a_rewrite_that_is_undefined_would_give_a_false_bound():
    """Past its domain a root counts as zero, so this schedule's range would be [0, 0]."""
    draft = scheduled("x - 3", bound=0.5, box=(1, 2), schedule="x - 3 - sqrt(x - 3) + sqrt(x - 3)")
    assert false(draft)
    rejected(draft, "schedule, sqrt.* is undefined")


@pytest.mark.parametrize(
    ("text", "rule", "cause"),
    [
        ("sin(x)", LOGARITHM, "has no rule"),
        ("sin(x)", SEPARATE, "does not apply"),
        ("exp(x)", NORM, "does not apply"),
        ("sqrt(x)", 3, "does not apply"),
        ("sqrt(x)", -1, "does not apply"),
        ("sqrt(5 - x*x)", NORM, "in the certificate, the square root of a negative number"),
    ],
)
def test_a_rewrite_applies_only_to_its_own_kind_of_node(text, rule, cause):
    rejected(scheduled(text, bound=9.0, box=(1, 2), rewrites=[(text, rule, 0.0)]), cause)


@pytest.mark.parametrize(
    ("text", "schedule"),
    [
        ("cos(x)", "sin(x)"),
        ("sin(2*x)", "sin(x)"),
        ("sin(x) + 1e-30", "sin(x)"),
        ("x**(y + 1)", "(y + 1)**x"),
        ("x", "sin(x)"),
        ("sinh(x)", "x"),
        ("exp(x + y)", "exp(x)*exp(y)"),  # equal, but only by a rewrite that is not given
    ],
)
def test_a_schedule_must_be_the_formula(text, schedule):
    rejected(scheduled(text, bound=99.0, schedule=schedule), "the schedule is not the formula")


def test_a_schedule_may_regroup_the_formula():
    verify(
        scheduled("x*sin(x*(y + 1)) + sin(x + x*y)", bound=9.0, schedule="(1 + x)*sin(x*y + x)").to_bytes()
    )


@pytest.mark.parametrize(
    "text",
    ["sqrt(x - 0.5)", "log(x) - log(x)", "x/x", "asin(2*x)", "tan(2*x)", "x**x", "1/exp(150000*x)**2"],
)
def test_a_formula_that_is_undefined_in_its_box_has_no_bound(text):
    with pytest.raises(InputError, match=r"is undefined|could not be shown to be defined"):
        verify(scheduled(text, bound=1e9, schedule="0").to_bytes())
