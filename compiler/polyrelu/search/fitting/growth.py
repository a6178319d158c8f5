"""The weights and squares that a descent's derivatives ask for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...analysis.sampling import Floats
from ..settings import Fit, FitCost, FitGrowth
from .dense import TINY, Dense, Mask, Shape
from .descent import Descent, solve


class NewSquare(NamedTuple):
    """A square's generation and form, and one row that is to read it, with what weight."""

    generation: int
    form: Floats
    reader: int
    weight: float = 0.0


def _pulls(run: Descent) -> Floats:
    """Half the derivative of the error's cost by each form, at each point."""
    residual = run.state.residual.reshape(run.stiffness.shape)
    pulls: Floats = (run.state.sensitivities.by_form * (residual * run.stiffness)).sum(1)
    return pulls


def with_useful_weights(run: Descent, mask: Mask) -> Mask:
    """The mask, with the absent weights that would lower the error faster than they cost."""
    slope = 2 * abs(_pulls(run) @ run.state.evaluation.values.T) / run.shares
    worth = slope / (run.prices / FitCost.KNEE + TINY)
    absent = np.flatnonzero(run.shape.possible & ~run.shape.mask & (worth > 1))
    count, mask = int(mask.sum()), mask.copy()
    room = min(Fit.MOST_UNKNOWNS - count, FitGrowth.LEAST_WEIGHTS + int(FitGrowth.WEIGHTS * count))
    mask.flat[absent[np.argsort(-worth.flat[absent], kind="stable")[: max(room, 0)]]] = True
    return mask


def _like_the_residual(run: Descent, most_generations: int) -> Iterator[NewSquare]:
    """For each generation and reader, the squares that the reader would most like to add and to subtract."""
    shape, pulls = run.shape, _pulls(run)
    for generation in range(1, min(most_generations, int(shape.rank.max()) // 2 + 1) + 1):
        if generation == 1 and np.count_nonzero(shape.rank == 2) >= shape.first * (shape.first - 1) // 2:
            continue  # its squares already span every quadratic
        read = np.flatnonzero((shape.column_rank < 2 * generation) & (shape.column_rank % 2 == 0))
        readers = np.flatnonzero((shape.row_rank > 2 * generation) & ~shape.halves)
        readers = readers[np.argsort(-np.square(pulls[readers]).sum(1), kind="stable")[: FitGrowth.READERS]]
        values = run.state.evaluation.values[read]
        energy, axes = np.linalg.eigh(values @ values.T / values.shape[1])
        whiten = (axes / np.sqrt(np.maximum(energy, FitGrowth.LEAST_ENERGY * energy.max()))).T
        white = whiten @ values
        directions = np.linalg.eigh((white * pulls[readers, None]) @ white.T).eigenvectors
        run.meter.spend(130 + 40 * len(readers), 200 * directions.size, directions.size * values.shape[1])
        for reader, ends in zip(readers.tolist(), directions[:, :, [0, -1]], strict=True):
            for weights in ends.T @ whiten:
                form = np.zeros(len(shape.column_rank))
                form[read] = weights
                yield NewSquare(generation, form, reader)


def new_squares(run: Descent, most_generations: int) -> list[NewSquare]:
    """Best first, by what each would save if all the other weights moved to help."""
    jacobian, factor = run.linearised()
    if factor is None or not (squares := list(_like_the_residual(run, most_generations))):
        return []
    values = np.square(np.array([square.form for square in squares]) @ run.state.evaluation.values)
    by_reader = run.state.sensitivities.by_form[[square.reader for square in squares]]
    effects = (by_reader * run.stiffness * values[:, None]).reshape(len(squares), -1)
    overlap, sizes = jacobian @ effects.T, np.square(effects).sum(1) + TINY
    novel = np.maximum(sizes - (overlap * solve(factor, overlap)).sum(0), FitGrowth.LEAST_NEW * sizes)
    slopes = effects @ run.state.residual
    gains, weights = slopes**2 / novel, -slopes / np.sqrt(sizes * novel)
    # Those of one generation tend to promise the same gain twice, unless the outputs read them.
    best: dict[object, NewSquare] = {}
    for k in np.argsort(-gains, kind="stable"):
        generation, form, reader, _ = squares[k]
        alike = (
            (generation, reader, weights[k] > 0)
            if reader >= run.shape.atoms and generation > 1
            else generation
        )
        if gains[k] > max(FitGrowth.PROMISE, FitGrowth.OF_BEST * gains.max()):
            best.setdefault(alike, NewSquare(generation, form, reader, weights[k]))
    return list(best.values())[: 1 + int(FitGrowth.SQUARES * run.shape.squares)]


def with_squares(dense: Dense, squares: Sequence[NewSquare]) -> Dense:
    """Each reads all that it can, and all that can read it do."""
    first = dense.shape.first
    grown, rows = dense.extended([2 * square.generation for square in squares])
    old_rows = np.delete(np.arange(len(grown.weights)), rows)
    old_columns = np.delete(np.arange(grown.weights.shape[1]), first + rows)
    weights, mask, possible = grown.weights.copy(), grown.shape.mask.copy(), grown.shape.possible
    for row, square in zip(rows, squares, strict=True):
        weights[row, old_columns] = square.form
        weights[old_rows[square.reader], first + row] = square.weight
        mask[row], mask[:, first + row] = possible[row], possible[:, first + row]
    return Dense(Shape(grown.shape.rank, mask), weights)
