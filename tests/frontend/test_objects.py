"""numpy's series and plain Python containers, against numpy's own evaluation."""

import re
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
import scipy.special
from frontend.support import exact_values, values
from numpy.polynomial import Chebyshev, Hermite, HermiteE, Laguerre, Legendre, Polynomial

from polyrelu.frontend import read
from polyrelu_runtime import InputError


@pytest.mark.parametrize("family", [Polynomial, Chebyshev, Legendre, Hermite, HermiteE, Laguerre])
@pytest.mark.parametrize(
    "frame",
    [{}, {"domain": [0.1, 7]}, {"domain": [5, -2], "window": [0, 3]}],
    ids=["plain", "domain", "window"],
)
@pytest.mark.parametrize("box", [None, (-0.3, 2), (1, 1)])
def test_series(family, frame, box):
    series = family(np.random.default_rng(0).normal(size=8), **frame)
    problem = read(series, domain=box).problem
    assert list(map(float, problem.box[0])) == sorted(box or series.domain)
    x = np.linspace(-2, 7, 10)
    np.testing.assert_allclose(values(problem, x[:, None])[:, 0], series(x), rtol=1e-10)


def test_a_change_of_basis_rounds_nothing():
    problem = read(Legendre([0, 0, 0, 0.1]), domain=(0, 0.7)).problem
    x = Fraction(1, 3)
    assert exact_values(problem, [x]) == [Fraction(0.1) * (5 * x**3 - 3 * x) / 2]


def test_a_long_series_is_well_conditioned_as_written():
    series = Legendre(1 / np.arange(1, 102), domain=[0, 10])
    polynomial, x = read(series).problem.formula, np.linspace(0, 10, 101)
    assert sum(node.op == "mul" for node in polynomial.nodes) < 100
    np.testing.assert_allclose(polynomial.fold([x], float)[0], series(x), atol=1e-11)


def test_poly1d_runs_from_the_highest_power():
    poly = np.poly1d([2, 0, -1.5], variable="t")
    problem = read(poly).problem
    assert (problem.variables, exact_values(problem, [3])) == (("t",), [poly(3)])


def overriding(base, change):
    """A subclass that changes its values."""
    return type("Changed", (base,), {"__call__": lambda self, x: change(base.__call__(self, x))})


@pytest.mark.parametrize(
    ("poly", "box"),
    [
        (scipy.special.legendre(40), (-1, 1)),
        (scipy.special.chebyt(120), (-1, 1)),
        (scipy.special.chebyt(50, monic=True), (0, 1)),
        (scipy.special.chebys(5), (0, 1e-2)),
        (scipy.special.chebyc(3, monic=True), (-2, 2)),
        (scipy.special.genlaguerre(30, 2.5), (0, 90)),
        (scipy.special.sh_jacobi(1, 3, 1.5), (0, 1)),
        (scipy.special.hermite(0), (-1, 1)),
    ],
    ids=lambda value: str(getattr(value, "order", "")),
)
def test_scipys_orthogonal_polynomials(poly, box):
    x = np.linspace(*box, 9)
    found = values(read(poly, domain=box).problem, x[:, None])[:, 0]
    np.testing.assert_allclose(found, poly(x), rtol=0, atol=1e-12 * abs(poly(x)).max())


@pytest.mark.parametrize(
    ("poly", "box"),
    [
        (overriding(np.poly1d, float)(np.arange(1.0, 21), r=True), (10, 16)),
        (overriding(np.poly1d, np.float32)([0.1, 0.3]), (0, 1)),
        (2 * scipy.special.legendre(40), (-1, 1)),
        (Polynomial.fromroots([1] * 12), (0.999, 1.001)),
        (Chebyshev.fromroots([0.3] * 30), (0.29, 0.31)),
        (Hermite.fromroots(np.linspace(-1, 1, 40)), (-1, 1)),
        (Legendre(np.arange(9, dtype="f") / 7), (-1, 1)),
        (Chebyshev(np.ones(9), domain=[1.7e9 + 0.1, 1.7e9 + 0.4]), None),
        (Polynomial([0, 1], domain=[-0.3, 0.7], window=[-0.9, 2.1 + 1e-9]), (0, 1e-12)),
        (Polynomial([Fraction(1, 3), 1]), None),
        (Polynomial([Decimal("0.1"), 1]), None),
        (np.poly1d([1e300, 0, 0]), (0, 1e100)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_an_objects_own_rounding_is_no_reason_to_refuse_it(poly, box):
    assert read(poly, domain=box).problem.outputs == ("f",)


@pytest.mark.parametrize("options", [{"variables": "t"}, {"domain": {"t": (0, 1)}}])
def test_a_series_takes_the_name_that_is_given(options):
    problem = read(Polynomial([1, 2]), **options).problem
    assert (problem.variables, exact_values(problem, [3])) == (("t",), [7])


@pytest.mark.parametrize(
    ("options", "variables"),
    [
        ({}, ("x0", "x1")),
        ({"variables": "x1,x0"}, ("x1", "x0")),
        ({"domain": {"b": (0, 1), "a": (0, 2)}}, ("b", "a")),
        ({"domain": {"x1": (0, 1), "x0": (0, 2)}}, ("x0", "x1")),
    ],
)
def test_exponent_tuples_follow_the_input_order(options, variables):
    problem = read({(2, 0): 0.1, (1, 1): "0.1", (0, 0): Fraction(1, 3)}, **options).problem
    assert problem.variables == variables
    assert exact_values(problem, [2, 5]) == [Fraction(0.1) * 4 + 1 + Fraction(1, 3)]


def test_several_outputs():
    members = [Chebyshev([0, 0, 1]), "x^3", {(1,): 2}, np.poly1d([1, 1]), 5]
    listed, named = read(members).problem, read(dict(zip("abcde", members, strict=True))).problem
    assert (listed.outputs, named.outputs) == (("f0", "f1", "f2", "f3", "f4"), tuple("abcde"))
    assert exact_values(listed, [3]) == exact_values(named, [3]) == [17, 27, 6, 4, 5]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ([1, 2, 3], "bare list of numbers"),
        (np.array([1.0, 2.0]), "bare list of numbers"),
        ({"y": (1, 2)}, "bare list of numbers"),
        ({"x": "v", "a": "-x"}, "x names an output; if it is an input too, declare"),
        ([], "no outputs"),
        ({0: 1, 2: 3}, "0 cannot name an output"),
        ({(1, 0): 1, (1,): 2}, "a tuple of 2 exponents"),
        ({(-1,): 1}, "not negative"),
        ({(0.5,): 1}, "whole numbers"),
        ({(10**10,): 1}, "degree passes the limit"),
        ({(1,): float("nan")}, "not a finite number"),
        (Polynomial([1, 2j]), "not a real number"),
        (Chebyshev([1, 2], domain=[1, 1]), "no width"),
        (Legendre(np.ones(900), window=[0, 0.1]), "40,000 bits"),
        (Legendre(np.ones(2000)), "passes the limit"),
        ([Chebyshev([1, 2], domain=[0, 1]), Chebyshev([1, 2])], "different domains"),
        ({"x^2": 3, "x": 2.5}, "a mapping of numbers may hold coefficients"),
        (overriding(np.poly1d, np.exp)([1, 0]), "the object gives"),
        (overriding(Polynomial, lambda y: max(y, 0))([-0.1, 0, 1]), "its coefficients give -0.0"),
        (overriding(Polynomial, lambda y: y * (1 + 1e-10))([1.6, -2.5e5, 1.7e11]), "the object gives"),
        (["x", overriding(Chebyshev, lambda y: y + 1e-8)(np.ones(60))], "for f1, but its coefficients"),
        (overriding(Legendre, lambda y: y.missing)([1, 2]), "cannot evaluate itself in the box: Attr"),
        (lambda x: x, "its type is function"),
        (b"x^2", "the data is not an ONNX model"),
    ],
)
def test_refuses(source, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        read(source)
