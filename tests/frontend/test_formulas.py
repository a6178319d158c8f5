"""Formulas that are not polynomials: each spelling gives the right value, or a refusal with its cause."""

import math
import random
import re
from fractions import Fraction
from importlib import import_module
from math import acos, asin, atan, cos, cosh, e, erf, exp, log, pi, sin, sinh, sqrt, tan, tanh

import pytest
from frontend.support import values

import polyrelu
from polyrelu.frontend import read, read_eps
from polyrelu_runtime import InputError
from polyrelu_runtime.function.notation import describe

x, y = 0.625, 0.75
BOX = "0.5:0.875"
SPELLINGS = [
    (sin(x), "sin(x)", "Sin[x]", "SIN(x)", r"\sin x", "sin x", "np.sin(x)", "std::sin(x)", "Math.sin(x)"),
    (
        sin(x),
        r"\sin{\left(x \right)}",
        r"\sin{x}",
        "sinf(x)",
        "y = dsin(x)",
        "sin (x)",
        r"\sin\left(x\right)",
    ),
    (sin(x) ** 2, r"\sin^2 x", r"\sin^2x", "sin²x", "sin^2(x)", "sin(x)^2", r"\sin^{2}{\left(x \right)}"),
    (sin(2 * x) ** 3 + 1, r"\sin^3 2x + 1", r"1 + \sin^{3}(2x)"),
    (sin(x**2) - y, r"\sin x^2 - y", r"\sin x^{2}-y", "-y + sin x²"),
    (2 * sin(x) * cos(y), r"2\sin x\cos y", r"2 \sin x \cdot \cos y", "2sin(x)cos(y)", "2*sin(x).*cos(y)"),
    (sin(2 * pi * x), r"\sin 2\pi x", "sin 2πx", "=SIN(2*PI()*x)", "Math.sin(2*Math.PI*x)"),
    (sin(x / 2), r"\sin\frac{x}{2}", "sin(0,5*x)", "Sin[1/2 x]"),
    (tan(x), "tan(x)", r"\sin x / \cos x", "1/cot(x)", "sec(x)/csc(x)"),
    (
        asin(x) + acos(y),
        "asin(x) + acos(y)",
        "ArcSin[x] + np.arccos(y)",
        r"\arcsin x + \operatorname{acos}(y)",
    ),
    (atan(x), "arctan(x)", "ArcTan[x]", r"\arctan x", "=ATAN(x)"),
    (sinh(x) / cosh(y), "sinh(x)/cosh(y)", r"\frac{\sinh x}{\cosh y}", "sech(y)/csch(x)"),
    (tanh(x), "torch.tanh(x)", "1/coth(x)"),
    (math.asinh(-x) + math.acosh(1 + x) + math.atanh(y), "asinh(-x) + ArcCosh[1 + x] + artanh(y)"),
    (exp(-x), "exp(-x)", "e^-x", "e^{-x}", "e**(-x)", "E^(-x)", r"\mathrm{e}^{-x}", "np.e**-x", "1/e^x"),
    (exp(-(x**2) / 2) / sqrt(2 * pi), r"\frac{1}{\sqrt{2\pi}}e^{-\frac{x^2}{2}}", "1/sqrt(2pi) e^(-x^2/2)"),
    (x * exp(x) + exp(y), "xe^x + e^y", "x e^{x} + exp(1)^y", "e^x x + 1 + expm1(y)"),
    (exp(1 / x), r"e^\frac{1}{x}", "e^x^-1"),
    (e * x, "exp(1)*x", "math.e*x", "Exp[1] x"),
    (log(x), "log(x)", "ln x", r"\ln|x|", "=LN(x)", "y = LOG(x)", "log1p(x - 1)", r"\log x"),
    (log(2 * x), r"\log2x", r"\ln 2x"),
    (log(x, 2), "log2(x)", r"\log_2 x", "log₂x", "Log[2, x]", r"\ln x/\ln 2", "log_2(x)", "Log2[x]"),
    (log(x, 10), "np.log10(x)", r"\log_{10}{x}", "=LOG10(x)", "log(x)/log(10)"),
    (log(log(x + 1) + 1), r"\ln\left(\ln(x + 1) + 1\right)"),
    (sqrt(x), "sqrt(x)", "√x", r"\sqrt x", r"\sqrt{x}", "Sqrt[x]", "x^0.5", "x**(1/2)", "sqrt x", "x^0,5"),
    (-(x ** (1 / 3)), "cbrt(-x)", r"\sqrt[3]{-x}", "∛(-x)", "CubeRoot[-x]", "-x^(1/3)", r"-x^{\frac{1}{3}}"),
    (x**0.25, r"\sqrt[4]{x}", "∜x", "pow(x, 0.25)", "=POWER(x;0,25)", "np.power(x,.25)"),
    (x**-1.5 + y**-2, "x^-1.5 + y⁻²", "1/x^(3/2) + 1/(y*y)", "Power[x, -1.5] + 1/np.square(y)"),
    (x**y + 2**x, "x^y + 2^x", "pow(x,y) + exp2(x)", "x.^y + 2.^x"),
    (x / (2 * y), "x/(2y)", "x/2/y", r"\frac{x}{2y}", "1/2x/y", "x./(2*y)"),
    (math.hypot(x, y), "hypot(x, y)", "√(x² + y²)"),
    (erf(x), "erf(x)", "scipy.special.erf(x)", r"\mathrm{erf}(x)", "1 - erfc(x)"),
    (1 / (1 + exp(-x)), "sigmoid(x)", "LogisticSigmoid[x]", "expit(x)"),
    (log(1 + exp(x)), "softplus(x)", "F.softplus(x)"),
    (
        y - x,
        "|x - y|",
        "abs(x - y)",
        r"\left|x - y\right|",
        r"\lvert x - y \rvert",
        "fabs(x - y)",
        "Abs[x - y]",
    ),
    (abs(x - 2 * y), "||x| - 2*|y||", r"\left|x - 2\left|y\right|\right|", "|x - (2|y|)|"),
    (2 * x - 3 * y, "2|x| - 3|y|", "2|x|-3|-y|"),
    (x * y, "|x||y|", "|x|y", "x|y|"),
    (1 - x, "max(0,1-x)", r"\max\{0, 1 - x\}", "np.maximum(1 - x, 0)", "relu(1 - x)", "=MAX(0;1-x)"),
    (0.5, "min(x, y, 0.5)", "Min[x, 0.5, y]", "=MIN(0,5;x;y)", "fmin(0.5,2*x)", "min(x, (0,5*1))"),
    (1, "clip(2x,0,1)", "np.clip(2*x, -1, 1)", "clamp(x,1,2)", "clip(-x, 1, 2)"),
    ((x + 1) ** 2, "pow(x+1,2)", "pow(-x - 1, 2.0)"),
]

# The variables are in input order.
NAMES = [
    ("a*(1 - e^2)", None, {"a": 0.5, "e": 0.75}, 0.5 * (1 - 0.75**2)),
    ("e^x + e", None, {"e": 0.75, "x": 0.5}, 0.75**0.5 + 0.75),
    ("e^x", "e,x", {"e": 0.75, "x": 0.5}, 0.75**0.5),
    ("Ae^{-kt} + 2e^t", "A,k,t", {"A": 0.5, "k": 0.75, "t": 0.5}, 0.5 * exp(-0.375) + 2 * exp(0.5)),
    ("E*e^x", None, {"E": 0.75, "x": 0.5}, 0.75 * exp(0.5)),
    ("max^2 - 2 min + sqrt", "min,max,sqrt", {"min": 0.5, "max": 0.75, "sqrt": 0.5}, 0.0625),
    (r"exp*\exp(x) + np.exp(exp)", "exp,x", {"exp": 0.75, "x": 0.5}, 0.75 * exp(0.5) + exp(0.75)),
    ("power*cost + max_speed", None, {"cost": 0.5, "max_speed": 0.5, "power": 0.75}, 0.875),
    ("tanh = tanh(x)", None, {"x": 0.5}, tanh(0.5)),
    (r"v\cos\theta", None, {"theta": 0.5, "v": 0.75}, 0.75 * cos(0.5)),
    ("max(x1,2*x2)", None, {"x1": 0.5, "x2": 0.75}, 1.5),
]

REFUSED = {
    "may multiply or divide": [
        "x/2y",
        "f(a, b, c) = a/bc",
        "1/x y",
        "x/2(x + 1)",
        "sin(x)/2x",
        "x/2 sin(x)",
    ],
    "may or may not go on here": [
        *(r"\sin x/2", r"\sin x y", "sin 2*x", r"\ln 2\,t", "sin x (1 + x)", "sqrt 2x", r"\log2(x)"),
        r"\sin\frac{x}{2}y",
    ],
    "or its first factor": ["x + y + e^xy", "x + y + 2^-xy", "x + y + √xy"],
    "may be its inverse": [r"\sin^{-1} x", "tan^-1(x)", "sin⁻¹x", "sin^n x", "sin^2.5 x"],
    "braces are not shown": [r"\sin{x}^2"],
    "paired in two ways": ["|x - 2|y| + 1|", "|a|b|c|"],
    "unclosed bar": ["|x", "x | y"],
    "does not match": ["(|x)|"],
    "has no operand": ["sin", "max - x", "2*exp", "(log)", "sin^2", "sigmoid*x"],
    "mark decimals or divide operands": ["max(x,0,5)", "max(x, 0,5)", "pow(x,0,5)", "log(x+1,2)"],
    "takes one operand, but has 2": ["sin(x, y)"],
    "takes 2 or more operands, but has 1": ["max(x)"],
    "takes 3 operands, but has 2": ["clip(x, 1)"],
    "first or last": ["log(x + 2, 2)"],
    "has base 10": ["=LOG(x + 2)", "LOG(A2 + 2)"],
    "a spreadsheet takes this": ["=-EXP(A2)^2"],
    "is an axis": ["np.max(x, 0)"],
    "a comma cannot stand here": ["max((x, y))", "max([x, y])"],
    "a function's value": ["sinx", "2*cosθ", "sin2x", "t + lnt"],
    "may be a variable or a product": ["xsin(x)", "2*xe^x"],
    "none that is read": ["gamma(x + 1)", "sinc(x)", "2dsin(x)"],
    "is not a function that is read": ["np.gamma(x)", "besselj(0, x)", r"\operatorname{sinc}(x)", "acot x"],
    "is discontinuous": [
        *("floor(x)", "np.sign(x)", "Piecewise((x, x > 0), (0, True))", "=IF(x>0;x;0)", "mod(x, 2)", "⌊x⌋"),
        *(r"\operatorname{sgn}(x)", r"\lfloor x \rfloor", "atan2(y, x)", "ArcTan[x, y]", "x*(x > 0)"),
    ],
    "a name of your own": ["f(exp, x) = exp(x)", "sigmoid(x) = x/2\ny = sigmoid(x)"],
    "a product with a": ["f(a, t) = acos(t)"],
    "Euler's number is exp(1)": ["f(x) = e*x", "f(x) = e^2*x"],
    "missing between these lines": ["f(max, x) = max\nx"],
    "may hold mathematics": ["exp(x)\ny = x", "sin x\ny = x"],
    "1/x is undefined at x=0": ["x^2 + 1/x", "x^-1", "sin(x)/x"],
    "sqrt(x) is undefined at x=-1": ["x^0.5"],
    "move its end": ["x*log(x)"],
    "(-8)^(1/3) is undefined": ["x*(-8)^(1/3)"],
    "tan(2*x) could not be shown to be defined": ["tan(2x)"],
}


def assert_reads_back(problem):
    """The statement's text gives the same statement, and the same values."""
    lines = describe(problem, None)
    box = dict(zip(problem.variables, problem.box, strict=True))
    again = read(dict(line.split(" = ") for line in lines), domain=box).problem
    point = [[(2 * lo + hi) / 3 for lo, hi in problem.box]]
    assert values(again, point) == pytest.approx(values(problem, point), rel=1e-15)
    return describe(again, None) == lines


@pytest.mark.parametrize(("value", "texts"), [(row[0], row[1:]) for row in SPELLINGS], ids=str)
def test_spellings(value, texts):
    for text in texts:
        problem = read(text, domain=BOX).problem
        point = [{"x": x, "y": y}[name] for name in problem.variables]
        assert values(problem, [point]) == pytest.approx(value, rel=1e-14), text
        assert assert_reads_back(problem), text


@pytest.mark.parametrize(("text", "variables", "point", "value"), NAMES)
def test_names(text, variables, point, value):
    problem = read(text, domain=BOX, variables=variables).problem
    assert problem.variables == tuple(point)
    assert values(problem, [list(point.values())]) == pytest.approx(value, rel=1e-14)
    assert assert_reads_back(problem)


@pytest.mark.parametrize("cause", REFUSED)
def test_refuses(cause):
    for text in REFUSED[cause]:
        with pytest.raises(InputError, match=re.escape(cause)):
            pytest.fail(f"{text} was read as {describe(read(text).problem)}")


@pytest.mark.parametrize(
    ("text", "operations"),
    [
        ("x^3", {"mul"}),
        ("x^-2", {"inverse", "mul"}),
        ("x^0.5", {"sqrt"}),
        ("x^1.5", {"pow", "const"}),
        ("e^x", {"exp"}),
    ],
)
def test_powers_take_the_simplest_operation(text, operations):
    assert {node.op for node in read(text, domain=BOX).problem.formula.nodes} == {"input", *operations}


def random_formula(rng, depth):
    """Python's syntax, for a formula that is defined where x and y are positive."""
    if not depth:
        return rng.choice(["x", "y", "2", "0.25", "pi"])
    a, b = random_formula(rng, depth - 1), random_formula(rng, rng.randrange(depth))
    forms = ["{} + {}", "({})/({})", "{}*{}", "({})**tanh({})", "max({}, {})", "exp(-tanh({}))/3", "sqrt({})"]
    return rng.choice([*forms, "({})**-2", "2/(1 + abs({} - {}))", "({})**(-1/3)"]).format(a, b)


def test_random_formulas_have_pythons_value_and_read_back():
    rng = random.Random(0)
    for text in (random_formula(rng, 4) for _ in range(40)):
        problem = read(text, domain=BOX, variables="x,y").problem
        assert values(problem, [[x, y]]) == pytest.approx(eval(text), rel=1e-12), text
        assert_reads_back(problem)


@pytest.mark.parametrize(
    ("text", "value"),
    [("exp(1)", e), ("sin(pi/3)", sin(pi / 3)), ("2^(1/3)", 2 ** (1 / 3)), ("ln 2", log(2))],
)
def test_an_irrational_end_is_rounded_outwards(text, value):
    ((lo, hi),) = read("x", domain=f"x={text}:{text}").problem.box
    assert value - 1e-15 < lo < value < hi < value + 1e-15
    assert read_eps(text, ["f"]) == pytest.approx([value], rel=1e-15)


def test_constants_that_are_exact_or_have_no_value():
    assert read("x", domain="log(1):max(1/3,exp(0)/4)").problem.box == ((0, Fraction(1, 3)),)
    causes = {"log(0)": "undefined", "sin(pi)": "told from zero", "exp(1000)": "float64", "e": r"exp\(1\)"}
    for text, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            read("x", domain=f"{text}:5")


def test_the_textbook_is_for_polynomials():
    with pytest.raises(InputError, match="textbook strategy is for polynomials"):
        polyrelu.compile("sin(x)", strategy="textbook")


@pytest.mark.ecosystem
def test_sympys_formulas_and_what_it_prints():
    sympy = import_module("sympy")
    u, v = sympy.symbols("x y")
    names = "sin cos tan cot sec asin acos atan sinh cosh tanh asinh atanh exp log sqrt cbrt erf erfc Abs"
    formulas = [v * getattr(sympy, name)(u / 2) ** 2 + getattr(sympy, name)(v) for name in names.split()]
    formulas += [sympy.Max(u, v, 0) / sympy.Min(u, 2), u**v / (1 + v) ** 1.5, sympy.log(u, 3), 2**-u / v]
    printers = [str, sympy.latex, sympy.mathematica_code, sympy.rcode]
    for formula in formulas:
        expected = pytest.approx(float(formula.subs({u: x, v: y})), rel=1e-13)
        for source in [formula, *(printer(formula) for printer in printers if formula.func != sympy.Mul)]:
            assert values(read(source, domain=BOX, variables="x,y").problem, [[x, y]]) == expected, source
    assert values(read(sympy.E * u).problem, [[x]]) == pytest.approx(e * x)
