"""Sweep each of the search's limits, and list every jump in size that the function does not explain.

    python benchmarks/cliffs.py [SWEEP ...]

A sweep gives a problem for each step, and the size that explains it: that of the compact form, or else
a count that the size should grow with. A jump is a change in their quotient from one step to the next.
"""

import itertools
import sys
import time
from math import log10

import numpy as np
import sympy
from numpy.polynomial import Chebyshev
from scale import quartic

import polyrelu

JUMP = 1.5
QUARTIC = "x0^4 - x0*x1^3 + x0*x1^2"


def form(n, seed=0):
    weights = np.random.default_rng(seed).normal(size=n)
    return "(" + " ".join(f"{weight:+.3f}*x{i}" for i, weight in enumerate(weights)) + ")"


def size(source, **options):
    return polyrelu.compile(source, **options).size


def multiplied_out(text):
    """As another program would print it, with coefficients rounded to float64."""
    expression = sympy.sympify(text, rational=True)
    ring, *_ = sympy.ring(sorted(expression.free_symbols, key=str), sympy.QQ)
    terms = (
        f"{float(value):+}" + "".join(f"*{x}^{n}" for x, n in zip(ring.symbols, powers, strict=True) if n)
        for powers, value in ring(expression).terms()
    )
    return {"source": " ".join(terms)}, size(text)


def dense(n, degree):
    rng, monomials = np.random.default_rng(0), itertools.combinations_with_replacement(range(n), degree)
    return " ".join(f"{rng.normal():+.6f}" + "".join(f"*x{i}" for i in each) for each in monomials)


def series(function, degree):
    return {"source": Chebyshev.interpolate(function, degree)}, 1


def double_series(degree):
    """exp(x)·sin(y), of which all but some dozens of terms are negligible."""
    rows = [
        Chebyshev.interpolate(f, degree // 2).convert(kind=np.polynomial.Polynomial) for f in (np.exp, np.sin)
    ]
    x, y = (
        " ".join(f"{c:+}*{name}^{n}" for n, c in enumerate(row)) for name, row in zip("xy", rows, strict=True)
    )
    return {"source": f"({x})*({y})"}, 1


def tolerance(source):
    return lambda digits: ({"source": source, "rel_eps": 10**-digits}, digits**2), np.arange(
        2, 9.1, 0.5
    ).tolist()


SWEEPS = {
    "variables-square": (lambda n: multiplied_out(f"{form(n)}^2"), (10, 11, 25, 108, 110, 198)),
    "variables-cube": (lambda n: multiplied_out(f"{form(n)}^3"), (10, 11, 15, 24, 25, 46)),
    "variables-quartic": (lambda n: multiplied_out(f"{form(n)}^4 + {form(n, 1)}"), (4, 10, 11, 24)),
    "variables-product": (lambda n: multiplied_out("*".join(form(n, k) for k in range(3))), (3, 10, 11, 40)),
    "variables-linear": (
        lambda n: ({"source": f"{QUARTIC} + 0.01*{form(n)}"}, 150 + n),
        (2, 10, 11, 24, 25, 200),
    ),
    "terms-quadratic": (lambda n: ({"source": dense(n, 2)}, n * (n + 30)), (10, 24, 25, 60, 108, 110)),
    "terms-cubic": (lambda n: ({"source": dense(n, 3)}, n**2.5), (6, 8, 10, 11, 14, 15, 24, 25)),
    "terms-sparse": (lambda n: ({"source": quartic(n)}, n), (10, 30, 99, 101, 300, 700)),
    "blocks": (
        lambda n: ({"source": " + ".join(f"x{i}^2*y{i} + y{i}^3*z{i} - x{i}*z{i}^2" for i in range(n))}, n),
        (1, 4, 8, 9, 24, 25, 70),
    ),
    "outputs-linear": (
        lambda n: ({"source": [QUARTIC, *(f"{k}*x0 + x1" for k in range(2, n + 1))]}, 150 + 4 * n),
        (1, 20, 24, 25, 100),
    ),
    "outputs-curved": (
        lambda n: ({"source": [f"{QUARTIC} + {k / n}*x0*x1" for k in range(n)]}, 200 + 5 * n),
        (2, 20, 24, 25, 100),
    ),
    "degree-power": (lambda n: ({"source": f"x^{n}"}, 1), (16, 17, 64, 128, 300, 301, 1000, 5000)),
    "degree-tanh": (lambda n: series(lambda x: np.tanh(20 * x) + np.cos(x), n), (120, 300, 301, 1000)),
    "degree-exp": (lambda n: series(np.exp, n), (10, 17, 300, 301, 1000)),
    "degree-double": (double_series, (16, 32, 60, 80)),
    "tolerance-curve": tolerance("x^7 - x^2"),
    "tolerance-quartic": tolerance(QUARTIC),
}


def sweep(name):
    problem, steps = SWEEPS[name]
    sizes, quotients, slowest = [], [], 0
    for step in steps:
        options, explained = problem(step)
        start = time.process_time()
        sizes.append(size(**options))
        slowest = max(slowest, time.process_time() - start)
        quotients.append(sizes[-1] / explained)
    jumps = [10 ** abs(log10(a / b)) for a, b in itertools.pairwise(quotients)]
    cells = ", ".join(f"{step}: {size:,}" for step, size in zip(steps, sizes, strict=True))
    print(f"| {name} | {cells} | {max(jumps):.2f} | {slowest:.0f} |", flush=True)
    return max(jumps) <= JUMP


if __name__ == "__main__":
    print("| Sweep | Step: nonzeros | Largest jump | Slowest, s |\n| --- | --- | ---: | ---: |")
    if cliffs := [name for name in sys.argv[1:] or SWEEPS if not sweep(name)]:
        sys.exit(f"jumps of more than {JUMP}: {', '.join(cliffs)}")
