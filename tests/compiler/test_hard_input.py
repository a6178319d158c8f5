from fractions import Fraction
from math import prod

import numpy as np
import pytest

import polyrelu
from polyrelu_runtime import verify


def names(count, between):
    return between.join(f"x{k}" for k in range(1, count + 1))


SHIFTED = "x^4 - 4002*x^3 + 6006001.5*x^2 - 4006003000.5*x + 1002001500500.0625"
SCALES = {"outputs": {"a": "1e10*x^2*y", "b": "1e-10*(x*y + y^3)"}}
CASES = {
    "long product": (names(64, "*"), {"domain": (0, 1)}, lambda *x: [prod(x)], 5e-4),
    "power of a long sum": (f"({names(50, '+')})^10", {}, lambda *x: [sum(x) ** 10], 50**10 / 2000),
    "high power": ("x^1000", {}, lambda x: [x**1000], 5e-4),
    "cancellation": (
        SHIFTED,
        {"domain": (1000, 1001), "effort": 1},
        lambda x: [(x - Fraction("1000.5")) ** 4],
        3.125e-5,
    ),
    "huge and tiny coefficients": (
        "1e30*x^2*y + 1e-30*y^3",
        {"effort": 1},
        lambda x, y: [10**30 * x * x * y + y**3 / 10**30],
        1e27,
    ),
    "tiny coefficient": ("1e-30*x^3*y", {}, lambda x, y: [x**3 * y / 10**30], 1e-33),
    "narrow box at zero": (
        "x^3 - x*y",
        {"domain": (0, 1e-9), "effort": 1},
        lambda x, y: [x**3 - x * y],
        5e-22,
    ),
    "narrow box": ("(x - 1)^2", {"domain": ("1", "1.000000001")}, lambda x: [(x - 1) ** 2], 5e-22),
    "wide box": ("x^3*y - x", {"domain": (-1e9, 1e9)}, lambda x, y: [x**3 * y - x], 1e33),
    "outputs of unlike scales": (SCALES, {}, lambda x, y: [10**10 * x * x * y, (x * y + y**3) / 10**10], 1e7),
    "fine tolerance": ("x^2", {"eps": 1e-12}, lambda x: [x * x], 1e-12),
    "tolerance past the range": ("x^2*y", {"eps": 10}, lambda x, y: [x * x * y], 10),
    "constant": ("7", {}, lambda x: [7], 1e-3),
    "zero": ("x - x", {}, lambda x: [0], 1e-3),
    "linear": ("2x + 3y - 1", {}, lambda x, y: [2 * x + 3 * y - 1], 5e-3),
    "unused variable": ("y^2", {"variables": "x,y"}, lambda x, y: [y * y], 5e-4),
    "flat side": (
        "x^2*y^2 + y",
        {"domain": {"x": (2, 2), "y": (0, 1)}},
        lambda x, y: [4 * y * y + y],
        2.5e-3,
    ),
    "cancelled square": (
        f"(x1 - x1)^2 + ({names(30, '+')})^20",
        {},
        lambda *x: [sum(x) ** 20],
        30**20 / 2000,
    ),
}


@pytest.mark.parametrize(("source", "options", "exact", "eps"), CASES.values(), ids=CASES)
def test_hard_input_compiles_and_keeps_its_bound(source, options, exact, eps):
    model = polyrelu.compile(source, **{"effort": 0} | options)
    assert next(iter(model.eps.values())) == pytest.approx(eps, rel=0.01)
    assert verify(model.to_bytes()).statement.bound == tuple(model.bounds.values())
    lo, hi = np.array(list(model.domain.values())).T
    rng = np.random.default_rng(0)
    towards_ends = rng.random((60, len(lo))) ** rng.choice([1, 0.01, 0.001, 100], (60, 1))
    points = np.clip(lo + (hi - lo) * towards_ends, np.nextafter(lo, hi), np.nextafter(hi, lo))
    for point, outputs in zip(points, model(points), strict=True):
        for got, wanted, name in zip(outputs, exact(*map(Fraction, point)), model.outputs, strict=True):
            assert abs(Fraction(float(got)) - wanted) <= model.bounds[name] <= model.eps[name]


def test_a_box_that_float32_cannot_resolve_gets_float64_and_says_what_float32_could_meet():
    model = polyrelu.compile(SHIFTED, domain=(1000, 1001), effort=0)
    assert model.dtype == "float64"
    assert "float32 can meet eps" in repr(model)
    offered = model.to_json()["float32_eps"]
    assert (
        polyrelu.compile(SHIFTED, domain=(1000, 1001), effort=0, eps=offered, dtype="float32").dtype
        == "float32"
    )


@pytest.mark.parametrize(
    "options", [{"eps": 1e-20}, {"eps": 1e-9, "dtype": "float32"}, {"eps": 1e-30, "strategy": "textbook"}]
)
def test_a_tolerance_out_of_reach_is_refused_with_one_that_can_be_met(options):
    with pytest.raises(polyrelu.UnmetError, match="cannot be proven in float") as refusal:
        polyrelu.compile("x^3 + x*y", effort=0, **options)
    offered = float(str(refusal.value).split("eps ")[1].split()[0])
    assert polyrelu.compile("x^3 + x*y", effort=0, **options | {"eps": offered}).bound <= offered < 1e-3


def test_values_past_the_limit_are_refused():
    with pytest.raises(polyrelu.UnmetError, match=r"limit of 1e\+150"):
        polyrelu.compile("x^1000", domain=(0, 3))


@pytest.mark.slow
def test_many_sparse_terms_are_proven_without_expanding_the_network():
    rng = np.random.default_rng(0)
    factors, weights = rng.integers(40, size=(620, 4)), rng.normal(size=620).round(3)
    text = " ".join(
        f"{w:+}*" + "*".join(f"x{i}" for i in row) for w, row in zip(weights, factors, strict=True)
    )
    model = polyrelu.compile(text, rel_eps=0.02, dtype="float64")
    assert model.proof.certificate.schedule
    points = rng.choice([-1, 1, 0.3], (50, 40))
    assert abs(model(points)[:, 0] - points[:, factors].prod(2) @ weights).max() <= model.bound
