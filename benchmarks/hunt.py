"""Hunts for a model's worst points and confirms its error there, with none of the proof's rules."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import flint
import numpy as np
from numpy.typing import NDArray

from polyrelu_runtime.file.modelfile import ModelFile
from polyrelu_runtime.file.network import Network
from polyrelu_runtime.file.statement import read_problem, read_statement
from polyrelu_runtime.function.exact import balls_at, evaluate
from polyrelu_runtime.function.formula import Formula
from polyrelu_runtime.function.intervals import Interval, fmpq, fraction
from polyrelu_runtime.function.operations import on_arrays

Matrix = NDArray[np.floating]
Runtime = Callable[[Matrix], Matrix]  # [n, variables] in the model's dtype to [n, outputs]
ROUNDS = 8
KEPT = 8  # points of each output that are closed in on
BITS = 2048  # of a value that is not rational


def in_numpy(network: Network) -> Runtime:
    def run(x: Matrix) -> Matrix:
        h = x.T
        for k, (weight, bias) in enumerate(network.layers):
            h = weight @ (np.maximum(h, 0) if k else h) + bias[:, None]
        return h.T

    return run


def exactly(network: Network, point: Sequence[Fraction]) -> list[Fraction]:
    """The outputs in exact arithmetic on the stored weights."""
    h = list(map(fmpq, point))
    for k, (weight, bias) in enumerate(network.layers):
        z, cells = list(map(fmpq, bias.tolist())), weight.tocoo()
        for row, column, value in zip(
            cells.row.tolist(), cells.col.tolist(), cells.data.tolist(), strict=True
        ):
            if not k or h[column] > 0:
                z[row] += fmpq(value) * h[column]
        h = z
    return list(map(fraction, h))


def enclosures(formula: Formula, point: Sequence[Fraction]) -> list[tuple[Fraction, Fraction]]:
    """Two ends for each output's value, which are equal for a rational polynomial."""
    if formula.is_rational:
        return [(value, value) for value in evaluate(formula, point)]
    with flint.ctx.workprec(BITS):
        balls = balls_at(formula, [flint.arb(fmpq(x)) for x in point])
    return [(fraction(ends.lo), fraction(ends.hi)) for ends in map(Interval.around, balls)]


def roughly(formula: Formula, columns: Matrix) -> list[Any]:
    """Each output in numpy's widest floats, from a row of values for each variable."""

    def wide(value: Fraction) -> Any:
        return np.longdouble(float(value)) + np.longdouble(float(value - Fraction(float(value))))

    def call(op: str, *operands: Any) -> Any:
        return on_arrays(op, *operands) if operands else 4 * np.arctan(np.longdouble(1))

    return formula.fold(list(columns.astype(np.longdouble)), wide, call)


def worst_errors(file: ModelFile, seed: int = 0, runtime: Runtime | None = None) -> list[Fraction | float]:
    """For each output, an error that really occurs: in the runtime, or in exact arithmetic.

    The points are not rounded to the dtype before the formula sees them. A clamped model is also
    tried far outside its box. An output that is not finite has an infinite error.
    """
    network, rng = file.network, np.random.default_rng(seed)
    problem, clamp = read_problem(file.metadata), read_statement(file.metadata).clamp
    run, (lo, hi) = runtime or in_numpy(network), np.array(problem.box, float).T

    def estimate(x: Matrix) -> tuple[Matrix, Matrix]:
        y = run(x.astype(network.dtype))
        truth = roughly(problem.formula, x.clip(lo, hi).T)
        gaps = np.stack([abs(y[:, k] - value) for k, value in enumerate(truth)], 1)
        return y, np.nan_to_num(gaps, nan=np.inf)

    share = rng.random((400, len(lo)))
    share[::3] = (3 * share[::3] - 1).clip(0, 1)  # faces and corners
    x = (lo + (hi - lo) * share).clip(lo, hi)
    with np.errstate(all="ignore"):
        if clamp:
            x[::7] += rng.normal(size=x[::7].shape) * 10.0 ** rng.integers(-3, 37, (len(x[::7]), 1))
        y, errors = estimate(x)
        for step in range(ROUNDS):
            near = np.repeat(x[np.argsort(-errors, axis=0)[:KEPT].ravel()], 16, 0)
            near = (near + rng.normal(size=near.shape) * (hi - lo) * 0.1 * 0.3**step).clip(lo, hi)
            x, y, errors = map(np.vstack, zip((x, y, errors), (near, *estimate(near)), strict=True))

    worst: list[Fraction | float] = []
    for k, row in enumerate(errors.argmax(0)):
        given = list(map(Fraction, x[row].tolist()))
        point = [min(max(value, a), b) for value, (a, b) in zip(given, problem.box, strict=True)]
        if not np.isfinite(y[row, k]):
            worst.append(np.inf)
            continue
        least, most = enclosures(problem.formula, point)[k]
        outputs = Fraction(float(y[row, k])), exactly(network, given if clamp else point)[k]
        worst.append(max(max(least - output, output - most, Fraction(0)) for output in outputs))
    return worst
