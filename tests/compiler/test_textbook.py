from math import log2

import numpy as np
import pytest
from support import ROOT, python

import polyrelu
from polyrelu.driver import textbook_stages
from polyrelu.frontend import read
from polyrelu.ir.listing import entries
from polyrelu.ir.weights import to_network
from polyrelu.options import Options


def textbook(source, **options):
    return polyrelu.compile(source, strategy="textbook", **options)


def grid(variables, count, reach=1):
    axes = np.meshgrid(*[np.linspace(-reach, reach, count)] * variables)
    return np.stack([axis.ravel() for axis in axes], 1)


def worst(model, function, points):
    return abs(model(points)[:, 0] - function(*points.T)).max()


def test_square_of_a_sum_has_three_blocks_and_errs_by_four_eta():
    model = textbook("x^2 + 2xy + y^2", eta=0.0025)
    figures = model.to_json()["textbook"]
    assert (figures["blocks"], figures["theorem_bound"]) == (3, 0.01)
    assert worst(model, lambda x, y: (x + y) ** 2, grid(2, 201)) <= model.bound <= 0.01


def test_monomial_of_degree_four_has_three_blocks_and_small_operands():
    model = textbook("x1^2*x2*x3", eta=0.001)
    figures = model.to_json()["textbook"]
    assert (figures["blocks"], figures["theorem_bound"]) == (3, 0.003)
    points = grid(3, 41)
    assert worst(model, lambda a, b, c: a * a * b * c, points) <= model.bound <= 0.003
    for prefix in ("x1^2", "x1^2*x2"):  # the operands of the second and third blocks
        operand = textbook(prefix, variables="x1,x2,x3", eta=0.001)
        assert 1 + operand.bound <= 1.002
        assert abs(operand(points)).max() <= 1.002


def test_square_of_three_has_the_theorems_figures():
    model = textbook("(x1 + x2 + x3)^2", eps=0.09)
    expected = {"eta": 0.005, "blocks": 6, "A": 9, "s": 6, "m": 2, "dense_terms": 10, "theorem_bound": 0.045}
    assert model.to_json()["textbook"] == expected
    assert worst(model, lambda a, b, c: (a + b + c) ** 2, grid(3, 41)) <= model.bound <= 0.045


def test_the_worked_examples_run():
    script = ROOT / "examples" / "worked_examples.py"
    printed = python(script).stdout
    assert [printed.count(f"blocks = {count},") for count in (3, 6)] == [2, 1]


@pytest.mark.parametrize("eta", [0.5, 0.0625, 0.01, 1e-4])
def test_a_block_is_within_eta_on_all_of_its_square(eta):
    points = grid(2, 401, reach=2)
    block = textbook("u*v", eta=eta, dtype="float64").stages["expand"]
    assert eta / 20 < abs(block(points)[:, 0] - points.prod(1)).max() <= eta


@pytest.mark.parametrize("factors", range(2, 8))
def test_a_chain_errs_by_at_most_eta_for_each_block(factors):
    eta = 0.004
    model = textbook("*".join(f"x{k}" for k in range(factors)), eta=eta)
    points = np.random.default_rng(0).choice([-1, -0.97, 0.9, 0.99, 1], (3000, factors))
    assert model.to_json()["textbook"]["blocks"] == factors - 1
    assert 0 < worst(model, lambda *x: np.prod(x, 0), points) <= model.bound <= (factors - 1) * eta


def test_size_and_depth_grow_with_the_logarithm_of_the_accuracy():
    tolerances = [4.0**-k for k in (3, 6, 9, 12, 15)]
    models = [textbook("x^2*y - x*y", eps=eps, dtype="float64") for eps in tolerances]
    for figure in ("size", "depth"):
        steps = np.diff([getattr(model, figure) for model in models])
        assert steps.min() == steps.max() > 0
    assert models[-1].size < 50 * log2(1 / tolerances[-1])


def test_counts_keep_growing_evenly_far_below_float64():
    problem = read("x^2*y - y + 2").problem

    def size(eps):
        stages, _ = textbook_stages(problem, (eps,), (), Options(strategy="textbook"))
        return to_network(stages["pad"].graph, "float64")[0].size

    assert len(set(np.diff([size(4.0**-k) for k in (10, 35, 60, 85)]))) == 1


def test_monomials_share_no_blocks():
    model = textbook("x^2*y + x^2*z + x^2", eps=0.01)
    assert model.to_json()["textbook"]["blocks"] == 5
    assert sum(node.op == "mul" for node in entries(model.compiled.stages["schedule"].graph)) == 5


def test_constant_and_linear_terms_are_exact():
    points = grid(2, 11)
    with_terms = textbook("x*y + 3*x - 2", eta=0.1).stages["pad"](points)
    without = textbook("x*y", eta=0.1).stages["pad"](points)
    assert (with_terms - without)[:, 0] == pytest.approx(3 * points[:, 0] - 2, abs=1e-12)


def test_short_branches_are_padded_with_pairs():
    padded = textbook("x^3 + x^2 + x", eps=0.1).compiled.stages["pad"].graph
    roles = [node.facts.get("role") for node in entries(padded)]
    assert roles.count("plus") == roles.count("minus") > 0


@pytest.mark.parametrize("strategy", ["textbook", "best"])
@pytest.mark.parametrize("eps", [0.25, 0.26, 0.5])
def test_the_zero_network_serves_when_the_coefficients_are_within_eps(eps, strategy):
    model = polyrelu.compile("x*y/8 - y^3/8", eps=eps, strategy=strategy, effort=0)
    assert (model.size, model.depth) == (0, 1)
    assert model.bound <= eps


def test_another_box_is_mapped_to_the_unit_box_first():
    figures = textbook("x^2", domain=(0, 4), eps=0.32).to_json()["textbook"]  # 4 + 8u + 4u²
    assert (figures["A"], figures["s"], figures["eta"]) == (16, 3, 0.01)


def test_several_outputs_use_the_smallest_eta():
    model = textbook({"outputs": {"a": "x*y", "b": "5*x^3 + 5*y"}}, eps=0.3)
    figures = model.to_json()["textbook"]
    assert (figures["eta"], figures["A"], figures["s"], figures["m"], figures["blocks"]) == (
        0.01,
        10,
        2,
        3,
        3,
    )


@pytest.mark.parametrize(("text", "eta"), [("x*y", 0.51), ("x^5", 0.26)])
def test_an_eta_that_lets_operands_escape_is_refused(text, eta):
    with pytest.raises(polyrelu.InputError, match="eta may be at most"):
        textbook(text, eta=eta)


def test_an_expansion_that_is_too_large_is_refused():
    with pytest.raises(polyrelu.UnmetError, match="too many"):
        textbook("(" + "+".join(f"x{k}" for k in range(50)) + ")^10")
