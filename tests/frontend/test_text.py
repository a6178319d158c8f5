"""Expressions as people type and paste them: each gives the right value, or a refusal with its cause."""

import math
import re

import pytest
from frontend.support import exact_values

from polyrelu.frontend import read
from polyrelu_runtime import InputError

# The point lists the variables in their input order.
READ = [
    ("x^2 + 2xy + y^2", {"x": 2, "y": 3}, 25),
    ("-x^2 + 1", {"x": 3}, -8),
    ("2^3^2 x", {"x": 1}, 512),
    ("(x+1)(x-2)x", {"x": 4}, 40),
    ("x^2 - x^2 + 7", {"x": 1}, 7),
    ("7", {"x": 1}, 7),
    ("1/2x - -x*-2", {"x": 4}, -6),
    ("x^2.0 + x^0 + 2^-1", {"x": 3}, 10.5),
    ("[2{x + 1}]^2;", {"x": 2}, 36),
    ("a(x-h)^2 + k", {"a": 2, "h": 1, "k": 5, "x": 4}, 23),
    # names and products
    ("2 x1 x2 + x0", {"x0": 1, "x1": 3, "x2": 5}, 31),
    ("x1^2x2x3", {"x1": 2, "x2": 3, "x3": 5}, 60),
    ("x10 - x2*X", {"X": 2, "x2": 3, "x10": 5}, -1),
    ("x^2 + xy", {"x": 2, "y": 3}, 10),
    ("xy^2 + yz + zx", {"x": 2, "y": 3, "z": 5}, 43),
    ("a^2 + 2ab + b^2", {"a": 2, "b": 3}, 25),
    ("ax^2 + bx + c", {"a": 1, "b": 2, "c": 3, "x": 5}, 38),
    ("a_0 + a_1x + a_2x^2", {"a_0": 1, "a_1": 2, "a_2": 3, "x": 5}, 86),
    ("m^2 + 2mn + n^2", {"m": 2, "n": 3}, 25),
    ("E*x + I**2", {"E": 2, "I": 4, "x": 3}, 22),
    ("beta*x + lambda*N", {"N": 4, "beta": 2, "lambda": 5, "x": 3}, 26),
    ("temp^2 - 3*rho*temp", {"rho": 2, "temp": 5}, -5),
    ("3 rho temp + t^2", {"rho": 2, "t": 1, "temp": 5}, 31),
    ("T*RH - T_in*d_tr", {"RH": 2, "T": 3, "T_in": 1, "d_tr": 4}, 2),
    ("2 T + 10RH - 0.5 T RH", {"RH": 2, "T": 3}, 23),
    ("x*dx + vy", {"dx": 2, "vy": 3, "x": 5}, 13),
    ("3Δx + x2^2 + x3", {"x2": 2, "x3": 1, "Δx": 5}, 20),
    ("(x - x0)^2", {"x": 5, "x0": 2}, 9),
    ("x1 + x₁ + x_1 + x_{1} + x[1] + x(1) + x[[1]] + Subscript[x, 1]", {"x1": 2}, 16),
    ("a[1,2] - a_{1,2} + a[1][2]*a12", {"a[1,2]": 2, "a12": 5}, 10),
    ("x[0]x[1] + x[10]", {"x[0]": 2, "x[1]": 3, "x[10]": 1}, 7),
    ("vₓ*v_x + ΔT", {"v_x": 3, "ΔT": 1}, 10),
    # Unicode
    ("x² − 3·x", {"x": 5}, 10),
    ("x₁²x₂ + 2×α", {"x1": 2, "x2": 3, "α": 1}, 14),
    ("\ufeff𝑥¹⁰\u00a0–\u2009２（𝑥 ÷ 4）\u200b", {"x": 2}, 1023),
    ("½x + 5×10⁻¹", {"x": 3}, 2),
    ("µ*μ", {"μ": 3}, 9),
    # numbers
    ("3*10^-2*x^2", {"x": 10}, 3),
    ("1.5*^-3 x^2", {"x": 10}, 0.15),
    ("1.5`20.*^2 x + 2.` + .5", {"x": 2}, 302.5),
    ("1.5D-03*x + 2.d0", {"x": 1000}, 3.5),
    ("2.5E+01*E - 1.5E-10E^2", {"E": 10}, 250 - 1.5e-8),
    ("0,25x^2 - 1,5", {"x": 4}, 2.5),
    ("1,250x + 0{,}5", {"x": 4}, 5.5),
    ("3*x.^2 + x.*y./2 + 2.^2", {"x": 2, "y": 5}, 21),
    ("sqrt(4)*x^2 + pi", {"x": 1}, 2 + math.pi),
    ("√2x + Sqrt[3] + 5^(1/2) + 1/np.sqrt(7)", {"x": 2}, 8**0.5 + 3**0.5 + 5**0.5 + 7**-0.5),
    ("πr^2 + x/(2 Pi)", {"r": 2, "x": 1}, 4 * math.pi + 0.5 / math.pi),
    # LaTeX
    (r"\frac{1}{2} x_{1}^{2} + 3 \cdot x_{2}", {"x_1": 4, "x_2": 1}, 11),
    (r"$\left(\alpha + \tfrac12\right)^{2}\,\mathrm{RH} - α$", {"RH": 2, "alpha": 1}, 3.5),
    (r"\[ f(x) = \frac{\sqrt{2}\pi}{3} \times x \]", {"x": 3}, 2**0.5 * math.pi),
    ("y &= x^2\\frac{1}{2} \\\\\n &+ T_{\\text{in}}.", {"T_in": 1, "x": 4}, 9),
    # left-hand sides and lines
    ("p(x, y) = x^2*y/4", {"x": 2, "y": 3}, 3),
    ("p(y, x, z) = xy^2", {"y": 2, "x": 3, "z": 9}, 12),
    ("f[v_, x_] := v + vx", {"v": 2, "x": 3}, 8),
    ("f = @(t) t.^2 + ...\n 1;", {"t": 3}, 10),
    ("dx/dt = x^2  # growth\r\n  + 1", {"x": 3}, 10),
]

DECLARED = [
    ("y = 2E-05x2 - 0.003x + 1", {"x": 100}, 0.9),
    ("v + x + vx", {"x": 2, "v": 3}, 11),
    ("v + x + vx", {"v": 2, "x": 3, "vx": 1}, 6),
    ("2ab + 1", {"a": 2, "b": 3}, 13),
    ("x2y + xy3", {"x": 2, "y": 3}, 66),
    ("3TRH^2", {"T": 2, "RH": 3}, 54),
    ("2pir", {"r": 1}, 2 * math.pi),
    ("pi*exp", {"pi": 2, "exp": 3}, 6),
    ("x₁ - x[2]", {"x_2": 2, "x1": 5}, 3),
    ("x1 - 2x_1 + x[1]", {"x1": 2, "x_1": 3, "x[1]": 7}, 3),
    ("x + x2", {"x": 2, "x2": 5}, 7),
    ("f(x, y) = x - y", {"y": 2, "x": 5}, 3),
    ("x = x*y", {"x": 2, "y": 5}, 10),
]

REFUSED = [
    ("y = 2E-05x2 - 0.003x + 1", "column 10: x2 may be a variable or x^2; declare the variables"),
    ("x2 + y2", "x2 may be a variable or x^2"),
    ("1.5E − 03x", "a variable or an exponent"),
    ("3x2 + 1", "x2 may be a variable or x^2"),
    ("2x10^3", "x10 may be a variable or x^10"),
    ("v + x + vx", "column 9: vx may be a variable or a product"),
    ("2ab + 1", "ab may be a variable or a product"),
    ("E = mc^2", "mc may be a variable or a product"),
    ("vx^2 + vy^2", "vx may be"),
    ("2*x^2 + 3*xy", "xy may be"),
    ("temp + rho + 2rhotemp", "write rho*temp"),
    ("x + sinx", "sinx may be"),
    ("1,000x^2", "may mark decimals or thousands"),
    ("1,000.5x", "without thousands separators"),
    ("1,5x + 1.000", "use one decimal mark"),
    ("E^2 + 2E+1", "one number or a product"),
    ("c + 0.5d+1", "one number or a product"),
    ("x/(1 - 1)", "division by zero"),
    ("x/2pi", "may multiply or divide"),
    ("xⁿ", "ⁿ is not part of a formula"),
    ("x²^3", "add parentheses"),
    ("sqrt(-2)x", "not real"),
    ("gamma(x + 1)", "looks like a function"),
    ("1 + x + O(x^2)", "looks like a function"),
    ("x + x(2)", "may be a variable, a function or a product"),
    ("nan*x", "not a finite number"),
    ("x + len('abc')", "not part of a formula"),
    ("__import__('os').getcwd()", "not part of a formula"),
    ("(x + 1", "column 1: unclosed parenthesis"),
    ("x + 1)", "column 6: this ) closes nothing"),
    ("(x + 1]", "does not match"),
    ("x^2 3", "column 5: an operator is missing between two numbers"),
    ("1 000 x", "between two numbers"),
    (r"2\frac{1}{2}x", "between two numbers"),
    ("(x + 1)2", "write * or ^"),
    ("x^2 + 1\ny^2", "line 2, column 1: an operator is missing between these lines"),
    ("x +", "incomplete after +"),
    ("x + * y", "column 5: a number, a variable or an opening bracket is missing"),
    ("1 + x + ...\n + x^9", "write out the terms"),
    ("x^2 + y^2 = 1", "an equation is not a formula"),
    ("f(2x) = x", "may list only variables"),
    ("f(x) = x*y", "y is not a declared variable (x)"),
    ("f(x) = x1", "x1 is not a declared variable"),
    ("f(x, x1) = x2", "x2 is not a declared variable"),
    ("f(a, b, ab, c, bc) = abc", "write the * signs"),
    ("f(x1, x_1) = x[1]", "spell it as it was declared"),
    ("f(p, i) = pi", "the constant or a product"),
    ("y = x*y", "y names an output"),
    ("a = x\na = y", "the output a is named twice"),
    ("rho^2 + 1\ny = x", "belongs to no output"),
    ("y =", "the expression for y is empty"),
    ("", "empty"),
    (" \n# nothing", "empty"),
]

PAST_LIMITS = {
    "degree": ("x^(10^10)", "degree passes the limit"),
    "degree of a product": ("(x^100)^101", "degree passes the limit"),
    "exponent": ("1e999999999*x", "exponent of '1e999999999' passes the limit"),
    "tower": ("9^9^9^9", "power of a number passes the limit"),
    "bits": ("(9^9999)^9999", "bits"),
    "digits": ("1" * 5000, "digits"),
    "raised digits": ("x" + "²" * 5000, "digits"),
    "nesting": ("(" * 10**6 + "x" + ")" * 10**6, "nest past the limit"),
    "terms": ("x+" * 1_000_001 + "x", "terms"),
    "text": (" " * 16_000_001, "characters"),
    "name": ("x" * 10**6, "a name passes the limit"),
    "variables": ("+".join(f"x{k}" for k in range(2001)), "variables pass the limit"),
}


@pytest.mark.parametrize(("text", "point", "value"), READ)
def test_reads(text, point, value):
    problem = read(text).problem
    assert problem.variables == tuple(point)
    assert exact_values(problem, point.values()) == [pytest.approx(value, rel=1e-15)]


@pytest.mark.parametrize(("text", "point", "value"), DECLARED)
@pytest.mark.parametrize("way", ["variables", "domain"])
def test_reads_with_declared_names(text, point, value, way):
    given = {"variables": ",".join(point)} if way == "variables" else {"domain": dict.fromkeys(point, (0, 1))}
    problem = read(text, **given).problem
    # Only --variables outranks a left-hand side's order.
    assert problem.variables == (("x", "y") if way == "domain" and text.startswith("f(") else tuple(point))
    assert exact_values(problem, map(point.get, problem.variables)) == [pytest.approx(value, rel=1e-15)]


@pytest.mark.parametrize(("text", "cause"), REFUSED)
def test_refuses(text, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        read(text)


@pytest.mark.parametrize("limit", PAST_LIMITS)
def test_refuses_past_a_limit(limit):
    text, cause = PAST_LIMITS[limit]
    with pytest.raises(InputError, match=re.escape(cause)) as caught:
        read(text)
    assert len(str(caught.value)) < 400


def test_an_error_points_at_its_column():
    with pytest.raises(InputError) as caught:
        read("a = x²\nb = x² + 3 + ?")
    assert str(caught.value).splitlines() == [
        "line 2, column 14: ? is not part of a formula",
        "  b = x² + 3 + ?",
        "               ^",
    ]


def test_each_head_starts_an_output_that_later_ones_may_use():
    problem = read("r2 = x^2\n + y^2; u = x*(1 + r2)\n\n# v = 0\nv' = -y").problem
    assert (problem.outputs, problem.variables) == (("r2", "u", "v'"), ("x", "y"))
    assert exact_values(problem, [2, 3]) == [13, 28, -3]


def test_powers_are_not_expanded():
    total = " + ".join(f"x{k}" for k in range(1, 51))
    problem = read(f"({total})^10 + x1^1000").problem
    assert len(problem.formula.nodes) < 80
    assert exact_values(problem, [2] * 50) == [100**10 + 2**1000]


def test_depth_and_length_need_no_recursion():
    horner = read("1 + x*(" * 3000 + "1" + ")" * 3000).problem
    assert exact_values(horner, [1]) == [3001]
    assert exact_values(read("-" * 3001 + "x" + " + x" * 3000).problem, [1]) == [2999]
