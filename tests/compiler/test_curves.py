"""Formulas that are not polynomials: how small they come out, and the awkward ones."""

import pytest
from baselines import baseline
from hunt import worst_errors
from size import case

import polyrelu
from polyrelu_runtime.file import modelfile


def compiled(source, **options):
    """At the least effort, with its bounds put to the hunt."""
    model = polyrelu.compile(source, effort=0, **options)
    errors = worst_errors(modelfile.read(model.to_bytes()))
    assert all(error <= bound for error, bound in zip(errors, model.bounds.values(), strict=True))
    return model


@pytest.mark.parametrize(("name", "tier", "gain"), [("unicycle", "coarse", 1.2), ("sigmoid", "fine", 5)])
def test_a_formula_is_smaller_than_its_broken_lines(name, tier, gain):
    eps, peer = baseline(case(name), tier)
    assert gain * compiled(case(name), eps=eps).size <= peer.figures()["size"]


@pytest.mark.parametrize(
    ("text", "domain", "most"),
    [
        ("sqrt(x^2 + y^2)", (-1, 1), 80),
        ("sqrt(1 - x^2)", (-1, 1), 120),
        ("sin(x)", (0, 628.3), 200),
        ("1/x", (1e-6, 1), 150),
        ("1/(x^2 - x*y + y^2 + 0.1)", (-2, 2), 600),
        ("x^y", (0.5, 2), 400),
    ],
)
def test_an_awkward_formula_stays_small(text, domain, most):
    assert compiled(text, domain=domain).size <= most


def test_a_tolerance_past_any_spline_is_met_with_squares():
    assert compiled("exp(x)", eps=1e-10).size < 1000


def test_a_form_that_is_too_deep_gives_way_to_a_larger_one():
    assert compiled("sqrt(x^2 + y^2)", eps=0.01).depth > 4
    assert compiled("sqrt(x^2 + y^2)", eps=0.01, max_depth=4).depth <= 4


def test_each_output_may_have_its_own_tolerance_in_one_word():
    assert compiled("f = sin(x); g = x^2", eps="g=0.1, f=0.01").eps == {"f": 0.01, "g": 0.1}
    with pytest.raises(polyrelu.InputError, match="twice"):
        compiled("f = sin(x); g = x^2", eps="f=0.1,f=0.2,g=1")


@pytest.mark.parametrize(("text", "domain"), [("exp(x)", (-9, 0)), ("log(x)", (3, 9))])
def test_a_broken_line_needs_no_output_bias_if_it_starts_at_zero_or_keeps_its_sign(text, domain):
    model = compiled(text, domain=domain, rel_eps=0.02)
    assert model.depth == 2 and not model.layers[-1][1].any()
