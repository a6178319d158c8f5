"""The promise covers every input and every order of summation."""

from fractions import Fraction

import numpy as np
import pytest
from hunt import worst_errors
from mutation import sample

import polyrelu
from polyrelu_runtime.file import modelfile
from polyrelu_runtime.proof.arithmetic import Arithmetic


@pytest.mark.slow
def test_every_float32_input_over_three_binades():
    model = polyrelu.compile("x^2 - 3*x", domain=(0.5, 4), eps=2e-3, dtype="float32", effort=0)
    first, last = np.array([0.5, 4], np.float32).view(np.int32).tolist()
    worst, seen = 0.0, 0
    for start in range(first, last + 1, 1 << 16):
        x = np.arange(start, min(start + (1 << 16), last + 1), dtype=np.int32).view(np.float32)
        y, wide = model(x[:, None])[:, 0], x.astype(float)
        # x² - 3x is exact in float64. A real that rounds to x is within 2^-24 of it, relatively.
        errors = abs(y - wide * (wide - 3)) + (abs(2 * wide - 3) + 1e-6) * wide * 2.0**-24
        worst, seen = max(worst, errors.max()), seen + len(x)
    assert seen == 3 * 2**23 + 1
    assert 0.9 * model.bound < worst <= model.bound


def shuffled(network, seed, fused, flush):
    """A runtime that adds each neuron's products and its bias as a random tree."""
    rng, dtype = np.random.default_rng(seed), np.dtype(network.dtype)
    wide = np.float64 if dtype == np.float32 else np.longdouble

    def rounded(value):
        value = value.astype(dtype)
        return np.where(flush & (abs(value) < np.finfo(dtype).tiny), 0, value).astype(wide)

    def neuron(weights, values, bias):
        terms = [*(weights[:, None] * values), np.full(values.shape[1], bias, wide)]
        while len(terms) > 1:
            a, b = (terms.pop(rng.integers(len(terms))) for _ in range(2))
            terms.append(rounded(rounded(a) + (b if fused else rounded(b))))
        return rounded(terms[0])

    def run(x):
        h = rounded(x.T)
        for k, (weight, bias) in enumerate(network.layers):
            h = np.maximum(h, 0) if k else h
            rows = zip(weight.toarray().astype(wide), bias, strict=True)
            h = np.array([neuron(row[row != 0], h[row != 0], constant) for row, constant in rows])
        return h.T.astype(dtype)

    return run


@pytest.fixture(scope="module")
def rounding_bound_models():
    """Rounding is a large part of these bounds."""
    asks = [("x^2*y - y", 3e-4, "float32"), ("x^2 - x", 3e-13, "float64"), ("1e-36*x^2", 5e-36, "float32")]
    return [
        polyrelu.compile(text, eps=eps, domain=(0, 2), dtype=dtype, effort=0) for text, eps, dtype in asks
    ]


@pytest.mark.parametrize(("fused", "flush"), [(False, False), (True, False), (False, True), (True, True)])
def test_shuffled_sums(rounding_bound_models, fused, flush):
    for seed, model in enumerate(rounding_bound_models):
        file = modelfile.read(model.to_bytes())
        (error,) = worst_errors(file, seed, shuffled(file.network, seed, fused, flush))
        assert 0 < error <= Fraction(model.bound)


def test_the_shuffled_runtime_does_change_the_order():
    network = sample("fitted").network
    x = np.random.default_rng(0).uniform(80, 100, (200, 2)).astype(np.float32)
    a, b = (shuffled(network, seed, False, False)(x) for seed in (0, 1))
    assert (a != b).any()
    assert np.allclose(a, b, rtol=1e-4)


def test_the_rounding_rule_holds_for_single_sums_and_is_nearly_reached():
    rng, shares = np.random.default_rng(0), []
    for _ in range(3000):
        count = int(rng.integers(1, 5))
        values = rng.uniform(1, 1.1, count).astype(np.float32)
        weights = (rng.choice([-2, -1, 1, 0.5], count) * rng.choice([1, 1, 1.03], count)).astype(np.float32)
        exact = weights.astype(float) * values  # 48 bits each, so float64 adds them exactly
        terms = list(weights * values)
        while len(terms) > 1:
            terms.append(terms.pop(rng.integers(len(terms))) + terms.pop(rng.integers(len(terms))))
        inexact = abs(exact[abs(np.frexp(weights)[0]) != 0.5]).sum()
        partial = max(exact[exact > 0].sum(), -exact[exact < 0].sum())
        sizes = np.array([count, inexact, partial, abs(exact.sum()), abs(weights).sum()])[:, None]
        shares.append(abs(float(terms[0]) - exact.sum()) / Arithmetic.of("float32").rounding(*sizes)[0])
    assert 0.9 < max(shares) <= 1
