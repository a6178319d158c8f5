"""Over random trees of all the functions, with random boxes and options: the bound holds."""

import os
from fractions import Fraction
from random import Random

import numpy as np
import pytest
from hunt import worst_errors

import polyrelu
from polyrelu_runtime import InputError, UnmetError, verify
from polyrelu_runtime.file import modelfile
from polyrelu_runtime.function.operations import ANY, OPERATIONS, on_arrays

# Raise these for a longer search.
FORMULAS = int(os.environ.get("POLYRELU_FORMULAS", "3"))
EFFORT = int(os.environ.get("POLYRELU_EFFORT", "0"))
LARGEST = 200  # of any part's values, so that most formulas are worth compiling
NUMBERS = {"1": 1, "2": 2, "-3": -3, "0.1": 0.1, "-0.7": -0.7, "1/3": 1 / 3, "pi": np.pi, "sqrt(2)": 2**0.5}
ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply}
SPELLINGS = {"inverse": "1/({})", "pow": "({})^({})"}
OPTIONS = {
    "rel_eps": [0.3, 0.03, 1e-2, 1e-3, 1e-3, 1e-5],
    "dtype": ["auto", "auto", "float32", "float64"],
    "layout": ["mlp", "packed"],
    "clamp": [False, True],
    "max_depth": [None, None, None, 9, 16],
}


def allowed(op, text, values, random):
    """An operand, moved to where the function seems to be defined."""
    row, lo, hi = OPERATIONS[op], values.min(), values.max()
    if row.domain == (-1, 1) or op == "tan":
        size = round(float(max(-lo, hi)) * random.choice([1.1, 2]) + 0.01, 2)
        return f"({text})/{size}", values / size
    if row.domain == ANY and not row.pole_at_zero:
        return text, values
    if op in ("sqrt", "pow") and random.random() < 0.3:
        return f"abs({text})", abs(values)
    shift = max(round(float((hi - lo) * random.choice([0.05, 0.3, 2]) - lo) + 0.01, 2), 0)
    return f"{text} + {shift}", values + shift


def tree(points, depth, random):
    """A formula's text, and its values at the points."""
    if not depth:
        if random.random() < 0.2:
            text = random.choice(list(NUMBERS))
            return text, np.full_like(points["x"], NUMBERS[text])
        return random.choice(list(points.items()))
    while True:
        (a, x), (b, y) = (tree(points, below, random) for below in (depth - 1, random.randrange(depth)))
        if random.random() < 0.45:
            sign = random.choice(list(ARITHMETIC))
            text, values = f"({a}) {sign} ({b})", ARITHMETIC[sign](x, y)
        else:
            op = random.choice(list(OPERATIONS))
            (a, x), arity = allowed(op, a, x, random), OPERATIONS[op].arity
            text = SPELLINGS.get(op, f"{op}({', '.join(['{}'] * arity)})").format(a, b)
            values = on_arrays(op, *[x, y][:arity])
        if np.all(abs(values) < LARGEST):
            return text, values


def random_problem(seed):
    random, box = Random(seed), {}
    for name in "xyz"[: random.choice([1, 2, 2, 3])]:
        lo = Fraction(random.choice(["-1", "0", "-0.3", "-2.5", "0.7", "4"]))
        box[name] = (lo, lo + Fraction(random.choice(["2", "2", "1", "0.6", "5", "1e-3", "0"])))
    shares = np.random.default_rng(seed).uniform(-0.3, 1.3, (len(box), 500)).clip(0, 1)
    points = {
        name: float(lo) + float(hi - lo) * row
        for (name, (lo, hi)), row in zip(box.items(), shares, strict=True)
    }
    with np.errstate(all="ignore"):
        outputs = [tree(points, random.randint(1, 4), random)[0] for _ in range(random.choice([1, 1, 1, 2]))]
    options = {name: random.choice(choices) for name, choices in OPTIONS.items()}
    return outputs, options | {"domain": box, "variables": list(box)}


@pytest.mark.parametrize("seed", range(FORMULAS))
def test_the_bound_of_a_random_formula_holds(seed):
    outputs, options = random_problem(seed)
    try:
        model = polyrelu.compile(outputs, effort=EFFORT, **options)
    except InputError as fault:
        assert "defined" in str(fault)
        pytest.skip(str(fault))
    except UnmetError as fault:
        assert options["dtype"] == "float32" or options["max_depth"]
        pytest.skip(str(fault))
    file, proof = modelfile.read(model.to_bytes()), verify(model.to_bytes())
    assert model.depth <= (options["max_depth"] or model.depth)
    errors = worst_errors(file, runtime=lambda x: model(x, allow_outside=True))
    claim = proof.statement
    for error, proven, bound, eps in zip(errors, proof.proven, claim.bound, claim.eps, strict=True):
        assert error <= proven <= bound <= eps
