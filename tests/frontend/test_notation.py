"""Polynomials as the summary shows them."""

from fractions import Fraction

import pytest
from frontend.support import exact_values
from support import CASES

from polyrelu.frontend import read
from polyrelu_runtime.function.formula import Builder
from polyrelu_runtime.function.notation import describe, describe_box, number
from polyrelu_runtime.function.problem import Problem

PROBLEM_FILES = sorted(CASES.glob("*.json"))


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("x² + 2xy − y^2", "x^2 + 2*x*y - y^2"),
        ("-(x + 1)^1000 - (y - 2)", "-(x + 1)^1000 - (y - 2)"),
        ("((x))*(y*z) + (x*y)^3", "x*y*z + (x*y)^3"),
        ("-0.10 + x/3 - 1.5*^-30 y", "-0.1 + 1/3*x - 1.5e-30*y"),
        ("x/(1 + sqrt(2)) + (1/pi)^2", "x/(1 + sqrt(2)) + (1/pi)^2"),
        ("(x^2)^3 + x^2*x^3", "x^6 + x^5"),
        ("0*x", "0"),
    ],
)
def test_shows_the_polynomial_as_written(text, shown):
    assert describe(read(text).problem) == [f"f = {shown}"]
    assert describe(read(shown).problem) == [f"f = {shown}"]


def test_whole_text_reads_back_to_the_same_polynomial():
    assert PROBLEM_FILES
    for path in PROBLEM_FILES:
        problem = read(path).problem
        again = read("\n".join(describe(problem, None)), variables=problem.variables).problem
        point = [Fraction(1009 + k**3, 997) for k in range(len(problem.variables))]
        assert again.outputs == problem.outputs
        assert exact_values(again, point) == exact_values(problem, point)


def test_long_text_is_cut_in_the_middle():
    problem = read(" + ".join(f"{k}*x^{k}" for k in range(2, 2000))).problem
    assert describe(problem, 50) == ["f = 2*x^2 + 3*x^3 + 4*x^4 + … + 1999*x^1999"]


def test_long_numbers_are_marked_when_they_are_cut():
    problem = read({(1,): 0.1, (2,): 0.3}).problem
    assert describe(problem, 60) == ["f = 0.1000000000…*x + 0.3000000000…*x^2"]


def test_a_deep_graph_with_an_exponential_tree():
    build = Builder()
    node = build.input(0)
    for _ in range(5000):
        node = build.add([node, build.scale(node, 2)])
    (line,) = describe(Problem(("x",), ((Fraction(0), Fraction(1)),), ("y",), build.finish([node])), 60)
    assert len(line) <= 60
    assert line.startswith("y = (((") and line.endswith(")))")


@pytest.mark.parametrize(
    "text", ["0", "-12", "100000", "1e30", "0.00125", "1.5e-9", "-1/3", "123456789012.5"]
)
def test_numbers(text):
    assert number(Fraction(text)) == text


def test_a_number_too_long_for_str():
    assert len(number(Fraction(7**9000))) == 7606


def test_box():
    problem = read("x*y*z", domain=["z=0:1/3", "x=-0.5:2", "y=-0.5:2"]).problem
    assert describe_box(problem.variables, problem.box) == "z in [0, 1/3]; x, y in [-0.5, 2]"
