"""Over random problems and options: the bound holds, and each pass keeps the graph's meaning."""

import os
from fractions import Fraction

import numpy as np
from hunt import worst_errors
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

import polyrelu
from polyrelu_runtime import UnmetError, verify
from polyrelu_runtime.file import modelfile
from polyrelu_runtime.function.exact import evaluate, rationalise

# Raise these for a longer search.
EXAMPLES = int(os.environ.get("POLYRELU_EXAMPLES", "14"))
EFFORT = int(os.environ.get("POLYRELU_EFFORT", "0"))
NAMES = ("x", "y", "z")

numbers = st.sampled_from(["1", "2", "-3", "0.1", "-0.7", "1/3", "12.5", "1e-3", "pi", "sqrt(2)"])
monomials = st.builds(
    lambda number, powers: "*".join([f"({number})", *(f"{v}^{n}" for v, n in powers.items())]),
    numbers,
    st.dictionaries(st.sampled_from(NAMES), st.integers(1, 3), max_size=2),
)
sums = st.lists(monomials, min_size=1, max_size=3).map(" + ".join)
lines = st.builds("({})*{} + {}".format, numbers, st.sampled_from(NAMES), st.sampled_from([*NAMES, "1"]))
polynomials = st.one_of(
    sums, st.builds("({})*({})".format, lines, sums), st.builds("({})^{}".format, lines, st.integers(2, 5))
)
sides = st.builds(
    lambda lo, width: (Fraction(lo), Fraction(lo) + Fraction(width)),
    st.sampled_from(["-1", "0", "-0.3", "-2.5", "0.7", "40"]),
    st.sampled_from(["2", "1", "0.6", "5", "1e-3", "0"]),
)
options = st.fixed_dictionaries(
    {
        "domain": st.fixed_dictionaries(dict.fromkeys(NAMES, sides)),
        "rel_eps": st.sampled_from([1e-2, 1e-3, 0.3, 1e-4, 1e-7, 3]),
        "strategy": st.sampled_from(["best", "best", "textbook"]),
        "dtype": st.sampled_from(["auto", "float32", "float64"]),
        "layout": st.sampled_from(["mlp", "packed"]),
        "clamp": st.booleans(),
        "max_depth": st.sampled_from([None, None, None, 7, 12]),
    }
)


@settings(
    max_examples=EXAMPLES,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(st.lists(polynomials, min_size=1, max_size=2), options)
def test_the_bound_holds_and_each_pass_keeps_the_meaning(outputs, options):
    try:
        model = polyrelu.compile(outputs, effort=EFFORT, **options)
    except UnmetError:
        assert options["dtype"] == "float32" or options["max_depth"] or options["rel_eps"] < 1e-6
        assume(False)
    file, proof = modelfile.read(model.to_bytes()), verify(model.to_bytes())
    claim = proof.statement
    assert model.depth <= (options["max_depth"] or model.depth)
    errors = worst_errors(file, runtime=lambda x: model(x, allow_outside=True))
    for error, proven, bound, eps in zip(errors, proof.proven, claim.bound, claim.eps, strict=True):
        assert error <= proven <= bound <= eps

    lo, hi = np.array(claim.box, float).T
    points = np.vstack([lo, hi, np.random.default_rng(0).uniform(lo, hi, (20, len(lo)))])
    polynomial = rationalise(proof.problem.formula)[0]
    truth = np.array([evaluate(polynomial, point) for point in points.tolist()], float)
    values = {name: stage(points) for name, stage in model.stages.items()}
    noise = 1e-11 * abs(truth).max(0) + 1e-3 * np.array(claim.bound)  # the interpreter works in float64

    # `schedule` may drop small terms, `square` approximates parts, and `expand` squares. The rest is exact.
    for name in ("schedule", "square", "expand"):
        assert np.all(abs(values[name] - truth) <= claim.bound + noise), name
    exact = {"lower": truth, "budget": values["square"], "pad": values["expand"], "count": values["pad"]}
    schedule = model.stages["schedule"]
    if not (schedule.note.startswith("unchanged") or schedule.graph.parts):
        exact["square"] = values["schedule"]
    for name, before in exact.items():
        assert np.all(abs(values[name] - before) <= noise), name
