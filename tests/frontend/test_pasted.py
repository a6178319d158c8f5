"""Text as other programs print it: what is passed over, or joined across lines, never changes its value."""

import random
import re
import textwrap
from contextlib import suppress
from importlib import import_module

import numpy as np
import pytest
from frontend.support import exact_values

from polyrelu.frontend import read
from polyrelu_runtime import InputError

# The point lists the variables in their input order.
READ = [
    # spreadsheets
    ("=0.5*A2^2+0.25*A2-1", {"A2": 1}, [-0.25]),
    ("=-0.5*A2^2-A2^3-(A2^2)^2+(-A2)^2", {"A2": 2}, [-22]),
    ("=(0,5+A2)*(-1,5)", {"A2": 1.5}, [-3]),
    # continuation marks
    ("y = 1.5d0*x**2 + &\n    2.0d0*x\n", {"x": 1}, [3.5]),
    ("y = 1.5d0*x &\n  & **2 - &  # more\n  & -2.0d0*x", {"x": 2}, [10]),
    ("      y = 1.5d0*x**2\n     & - 2.0d0*x", {"x": 2}, [2]),
    ("x**2 \\\n- x", {"x": 3}, [6]),
    ("x.^2 ...\n- x", {"x": 3}, [6]),
    ("y &= (x + 1) \\\\ &\\quad \\times x", {"x": 3}, [12]),
    # plain line breaks
    ("y = (1.5*x**2 +\n     2.0*x -\n     1\n     - x)", {"x": 2}, [7]),
    ("y = 1\n- 2*x\n+ 3*x^2", {"x": 2}, [9]),
    ("y =\n    1\n  - 2*x\n  + -3*x^2 +\n  -x", {"x": 2}, [-17]),
    ("x^2\n  - 3*x\n  - 4*x\n+ temp", {"temp": 1, "x": 2}, [-9]),
    ("        u = x\n          - 1\n        v = u^2", {"x": 3}, [2, 4]),
    # comments
    ("#!/bin/fit\n#=====\n# y = x^3; z = 1\n#\ny = x^2  # kg/m^3\n#-----\n#note", {"x": 3}, [9]),
    ("y = (x^2  # 2nd order (see #3)\n     # the slope\n# + 7*x\n  + x)# (m/s)", {"x": 3}, [12]),
    # titles
    ("Lotka-Volterra model #1, in kg/h\n=======\n# of x^2\nITS-90, on 2024-01-05\ny = x", {"x": 3}, [3]),
    ("3rd order fit\n1976 standard atmosphere\n% from the data\ny = x", {"x": 3}, [3]),
    ("--- Results ---\n// the x-axis speed (m/s)\ny = x", {"x": 3}, [3]),
    # LaTeX's delimiters
    ("$$\nu = x^2\n$$\n\\(v = -x\\).\n$w = 1$; $z = 2 x$", {"x": 3}, [9, -3, 1, 6]),
    ("$2 x$", {"x": 3}, [6]),
    # brackets that hold no list
    (r"\left[2 x -1\right] [x - 1] \frac{1,5}{0,5} Sqrt[2 (2)] [0{,}5]", {"x": 3}, [30]),
    # letters after digits that are variables
    ("d^2 + 2d-3", {"d": 3}, [12]),
    ("2u + 3v + 0.5f", {"f": 2, "u": 3, "v": 5}, [22]),
    ("3L^2 + 2*x", {"L": 2, "x": 1}, [14]),
    ("3x1 + 0x2", {"x1": 2, "x2": 5}, [6]),
    ("r = x^2\ny = r(1 + x)", {"x": 2}, [4, 12]),
]

REFUSED = {
    "exponents for the line below": [
        "    2\n-3 x + 2 x + 5\n",
        "   3     2\n1 x + 2 x + 5",
        "y =     2\n-3 x + 2 x + 5",
        "y =\n     2\n- 3⋅x  + 1",
    ],
    "bar of a fraction": ["x\n-\n2", "x + 1\n-----\n  2", "y = x^2 -- growth"],
    "drawn on several lines": ["x\n─\n2"],
    "Fortran marks a continuation": [
        "      y = 0.15D1*x**2+0.25D0*x*z\n     #+0.2D1*z**2-0.5D0*x\n",
        "      y = 1.5d0*x**2\n     * + 2.0d0*x\n",
        "      y = 1.5d0*x**2 +\n     12.0d0*x",
        "      y = x\n     $ + 1",
        "        1 + 2*x + \n     -  4*x**3",
        "      y = x\n* x",
    ],
    "only mark that the line goes on": [
        "y = x\n * + 2",
        "y = x\n     **2",
        "1 + 2*x + \n     -  4*x**3",
        "y = x -\n-1",
        r"y &= x - \\ &- 1",
    ],
    "Mathematica's slot or Fortran's": [
        "0.5 + 2.25 #1 - 0.75 #1^2 &\n",
        "#^2 + 1 &",
        "1 + 2 # x &",
        "1 + 2 # x - #^2",
        "1 + 2 #",
        "#1 +\n x",
        "y = x*2# + 1",
        "y = x\n#+0.2D1*z",
        "y = x\n     # * z",
        "y = x\n     #z",
        "y = x #= note =# + 1",
    ],
    "only # begins a comment": [
        "y = x // note",
        "y = x /* note */ + 1",
        "y = x (* note *)",
        "y = x % note",
        "y = x ! note",
        "y = x++ + 1",
    ],
    "a remark or more of the formula": ["y = x\n\n- see the paper", "y = x\n* comment"],
    "missing between these lines": ["2*(x\n y)", "2*rh\\\no", r"x^2 \\ y^2", "x &\n y", "x ...\n y"],
    "inside a number's exponent": ["y = 1.5e\n-3*x + e", "y = 1.5d-&\n&3*x"],
    "or be another output": [
        "x^2 + y\n-x + y",
        "2\n-3 x + 2 x + 5",
        "- x^2  # first\n- y^2",
        "f =\n\nx^2 + x*y\n  - x + y",
    ],
    "a label, a unit or another formula": [
        "y = x^2 + 1 (3)",
        r"y = x^2 \quad (3.1) \]",
        "y = x + 1    [m]",
        "x^2\ty^2",
    ],
    "only around a whole formula": ["df$x^2", "$x^2$ $y$", r"\(x + 1\)^2", "=$B$1*A2"],
    "may stand for a column": ["$1**2 + 3"],
    "goes on from one line": ["x^2 + 1 &", "y = x &\nz = x", "x & -1"],
    "write out the terms": ["y = 1 + x + x^2 ...\nz = x"],
    "code fence": ["```python\ny = x**2\n```", "`x^2`"],
    "may hold mathematics": [
        f"{title}\ny = x"
        for title in (
            *("temp <- temp/10", "temp/10", "2 rho", "mass/volume", "Where x is T-273.15", "if x > 0:"),
            *("Fit result\n     2", "/*", "Rho -"),
        )
    ],
    "decimals or divide a list": ["[1,5] + [2,3] * x0\n", "{x+1,2*x}", "(x+1,2*(x))", "(1,5)*x"],
    "a space may divide a list": ["[1 -2]*x", "[x^2 y^2]"],
    "may be one number or a product": [
        "y = x**2 + 2d-3*x\n",
        "y = (1.5e-3f*x + 0.25f)*x + 1.0f;\n",
        "f = x*x\ng = 0.5f*f",
        "x + 1.0F",
        "2x + 1.5f0x^2",
        "x^2L",
        "2d0*x",
        "x + 2i",
        "2x + 3im",
        "1.5b-3*x",
        "0x1F*x",
        "E = x\ny = 2E+1",
    ],
    "without separators or a kind": ["1.0_dp*x", "1_000*x"],
    "C's constant": ["M_PI*x", "M_SQRT1_2*x"],
    "a spreadsheet takes this": ["=-A2^2", "=1+-(A2+1)^2", "=A2^2^3"],
    "cannot be called": ["f(x) = x^2\ng(x) = f(x + 1)", "p = x^2\nq = p(2*x)"],
    "an update such as +=": ["y = x\ny += 1", "y = x\ny .*= 2"],
    "give the formula alone": ["return x*x + 1;", "y = x^2 for x"],
    "a prime": ["(x0)' = -2.000 x0 + 1.500 x0 x1\n(x1)' = 0.500 1 + -1.000 x1^2\n"],
}


@pytest.mark.parametrize(("text", "point", "values"), READ)
def test_reads(text, point, values):
    problem = read(text).problem
    assert (problem.variables, exact_values(problem, point.values())) == (tuple(point), values)


@pytest.mark.parametrize(("text", "cause"), [(text, cause) for cause in REFUSED for text in REFUSED[cause]])
def test_refuses(text, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        read(text + " ")


@pytest.mark.parametrize(
    ("source", "variables"),
    [
        ("T = T - 273.15\nrho = 999.8 + 0.06*T - 0.008*T^2\n", "T"),
        ("x = x + y; y = x - y", "x,y"),
        ("x_1 = 2*x1\nz = 3x1y", "x1,y"),
        (["x = 2", "x^2"], "x"),
        ({"a": "r = x^2", "b": "r + 1"}, None),
    ],
)
def test_an_input_cannot_be_used_once_it_is_assigned(source, variables):
    with pytest.raises(InputError, match="may be the input or the value assigned above"):
        read(source, variables=variables)


def test_a_suffix_is_in_doubt_even_if_it_is_declared():
    with pytest.raises(InputError, match=r"0\.25f' may be one number"):
        read("0.25f*f*f", variables="f")
    assert exact_values(read("2f + 1", variables="f").problem, [3]) == [7]


def count_read(samples):
    """How many of the texts are read. Each must then have its value at x = 0.5, y = -2."""
    count, point = 0, {"x": 0.5, "y": -2}
    for text, value in samples:
        with suppress(InputError):
            problem = read(text + " ").problem
            assert set(problem.variables) <= set(point), text
            assert exact_values(problem, map(point.get, problem.variables)) == [pytest.approx(value)], text
            count += 1
    return count


def test_what_numpy_prints():
    rng, samples = random.Random(0), []
    for _ in range(20):
        coefficients = rng.choices([1, -1, 3, -2.5, 1e-7], k=rng.choice([2, 3, 14]))
        old, new = np.poly1d(coefficients), np.polynomial.Polynomial(coefficients, domain=[0, 2])
        samples += [(text, old(0.5)) for text in (str(old), str(old).strip(), f"f = {old}", f"f={old}")]
        assert count_read([(f"{new:unicode}", new(0.5)), (f"{new:ascii}", new(0.5))]) == 2
    assert 0 < count_read(samples) < len(samples)


@pytest.mark.slow
def test_a_line_that_is_cut_anywhere():
    text, value = "f = -1.5e-3*x**2*(y - -12) + 2.5d0*y.^2 - 0.5E+01", 4.99625
    marks = ("\n", "\\\n", " ...\n", "&\n&", "\n     &")
    samples = [(text[:k] + mark + text[k:], value) for k in range(len(text)) for mark in marks]
    assert 100 < count_read(samples) < len(samples)


@pytest.mark.ecosystem
def test_what_sympy_prints():
    sympy, rng = import_module("sympy"), random.Random(0)
    x, y = sympy.symbols("x y")
    numbers = [1, -1, 3, sympy.Rational(-2, 3), sympy.Float(0.25), sympy.Float(1.5e-7), sympy.sqrt(2)]
    for _ in range(12):
        powers = [x ** rng.randrange(4) * y ** rng.randrange(3) for _ in range(rng.choice([2, 3, 12]))]
        formula = sum(rng.choice(numbers) * power for power in powers)
        value = float(formula.subs({x: 0.5, y: -2}))
        linear = [str, sympy.latex, sympy.mathematica_code, sympy.octave_code, sympy.maple_code, sympy.rcode]
        assert count_read((printer(formula), value) for printer in linear) == len(linear)
        fixed = sympy.fcode(formula, "f")
        texts = [
            *(sympy.pretty(formula, use_unicode=unicode, num_columns=50) for unicode in (False, True)),
            *(fixed.replace("     @ ", f"     {mark}") for mark in "&+-*/$#1.c"),
            *(sympy.ccode(formula), sympy.julia_code(formula), sympy.fcode(formula, source_format="free")),
            textwrap.fill(f"f = {sympy.mathematica_code(formula)}", 30, subsequent_indent="     "),
        ]
        count_read((text, value) for text in texts)
