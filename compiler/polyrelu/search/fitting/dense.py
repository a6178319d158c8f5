"""A square program as one matrix of unknowns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from polyrelu_runtime.function.problem import Box

from ...analysis.sampling import Floats
from ...analysis.waves import Evaluation, Wave, forward, waves_of
from ...ir.program import ONE, Atom, Form, Kind, Program

Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]
TINY = 1e-100  # keeps a divisor above zero


@dataclass(frozen=True, eq=False)
class Shape:
    """Rows are the atoms, then the outputs. Columns are 1, the inputs, then the atoms.

    Atoms are sorted by `rank`, and read only lower ones. Knots have rank 0: each reads one input, and counts
    as one. Generation g has its squares at rank 2g, and their sums at 2g - 1. `mask` marks the weights.
    """

    rank: Indices
    mask: Mask

    @property
    def atoms(self) -> int:
        return len(self.rank)

    @cached_property
    def first(self) -> int:
        """The first atom's column."""
        return int(self.mask.shape[1]) - self.atoms

    @cached_property
    def square(self) -> Mask:
        found: Mask = (self.rank % 2 == 0) & (self.rank > 0)
        return found

    @cached_property
    def knots(self) -> int:
        return int(np.count_nonzero(self.rank == 0))

    @cached_property
    def free(self) -> Mask:
        """The unknowns: all weights but a knot's on its input, which would only scale it."""
        found = self.mask.copy()
        found[: self.knots, 1:] = False
        return found

    @cached_property
    def squares(self) -> int:
        return int(self.square.sum())

    @cached_property
    def unknowns(self) -> int:
        return int(self.free.sum())

    @cached_property
    def counts(self) -> list[int]:
        """Of the squares in each generation."""
        return [int(count) for count in np.bincount(self.rank[self.square]) if count]

    @cached_property
    def kinds(self) -> list[Kind]:
        return ["knot" if rank == 0 else "sum" if rank % 2 else "square" for rank in self.rank.tolist()]

    @cached_property
    def waves(self) -> list[Wave]:
        return waves_of(self.rank, self.kinds, self.first - 1)

    @cached_property
    def row_rank(self) -> Floats:
        return np.concatenate([self.rank, np.full(len(self.mask) - self.atoms, np.inf)])

    @cached_property
    def column_rank(self) -> Indices:
        return np.concatenate([np.zeros(self.first, np.intp), self.rank])

    @cached_property
    def halves(self) -> Mask:
        """The rows of squares that read a sum of their own generation: the halves of a product."""
        just_below = self.rank == self.row_rank[:, None] - 1
        found: Mask = (self.mask[:, self.first :] & just_below & (self.rank % 2 == 1)).any(1)
        return found

    @cached_property
    def possible(self) -> Mask:
        """The weights that exist or could be added. Sums get no new readers, and halves only a bias."""
        earlier = self.column_rank < self.row_rank[:, None]
        found: Mask = self.mask | (earlier & (self.column_rank % 2 == 0) & ~self.halves[:, None])
        found[:, 0] = True
        return found


class Dense(NamedTuple):
    """Its outputs are in units of their tolerances."""

    shape: Shape
    weights: Floats

    @staticmethod
    def of(program: Program, eps: Floats) -> Dense:
        atoms, first = len(program.atoms), 1 + program.inputs
        weights = np.zeros((len(program.forms), first + atoms))
        for row, form in zip(weights, program.forms, strict=True):
            row[[value - ONE for value in form]] = list(form.values())
        weights[atoms:] /= eps[:, None]
        sums = np.flatnonzero([atom.kind == "sum" for atom in program.atoms])
        for k in sums:  # a sum is written out in other sums, and everywhere if that takes no more weights
            readers, reads = np.flatnonzero(weights[:, first + k]), np.count_nonzero(weights[k, 1:])
            if len(readers) * reads > len(readers) + reads:
                readers = np.intersect1d(readers, sums)
            weights[readers] += np.outer(weights[readers, first + k], weights[k])
            weights[readers, first + k] = 0
        rank = np.zeros(atoms, np.intp)
        for place, atom in enumerate(program.atoms):
            squares_before = rank[weights[place, first:] != 0].max(initial=0) // 2
            rank[place] = 2 * squares_before + {"knot": 0, "sum": 1, "square": 2}[atom.kind]
        mask = weights != 0
        mask[:, 0] = True
        return Dense(Shape(rank, mask), weights).select(np.argsort(rank, kind="stable")).tidy()

    def program(self, box: Box, eps: Floats) -> Program:
        def form(row: Floats) -> Form:
            return {column + ONE: float(row[column]) for column in np.flatnonzero(row).tolist()}

        atoms = map(Atom, self.shape.kinds, map(form, self.weights))
        outputs = map(form, self.weights[self.shape.atoms :] * eps[:, None])
        return Program(box, tuple(atoms), tuple(outputs))

    def at(self, points: Floats) -> Evaluation:
        return forward(self.weights, self.shape.waves, points)

    def bends(self) -> Floats:
        """Where each knot bends, in a program of one input."""
        knots = self.weights[: self.shape.knots]
        return -knots[:, 0] / knots[:, 1]

    def select(self, atoms: Indices) -> Dense:
        """With just these atoms, in this order."""
        shape = self.shape
        rows = np.concatenate([atoms, np.arange(shape.atoms, len(shape.mask))])
        columns = np.concatenate([np.arange(shape.first), shape.first + atoms])
        cells = np.ix_(rows, columns)
        return Dense(Shape(shape.rank[atoms], shape.mask[cells]), self.weights[cells])

    def extended(self, ranks: Sequence[int]) -> tuple[Dense, Indices]:
        """With new atoms that have no weights yet, and their rows."""
        atoms, rank = self.shape.atoms, np.concatenate([self.shape.rank, np.array(ranks, np.intp)])
        places, columns = [atoms] * len(ranks), ((0, 0), (0, len(ranks)))
        mask = np.pad(np.insert(self.shape.mask, places, False, axis=0), columns)
        weights = np.pad(np.insert(self.weights, places, 0, axis=0), columns)
        order = np.argsort(rank, kind="stable")
        return Dense(Shape(rank, mask), weights).select(order), np.argsort(order)[atoms:]

    def masked(self, mask: Mask) -> Dense:
        return Dense(Shape(self.shape.rank, mask), self.weights * mask)

    def tidy(self) -> Dense:
        """Without the atoms that nothing reads, and with those that read nothing folded into constants."""
        shape = self.shape
        constant = ~shape.mask[: shape.atoms, 1:].any(1)
        dead = constant | ~shape.mask[:, shape.first :].any(0)
        if not dead.any():
            return self
        weights, mask = self.weights.copy(), shape.mask.copy()
        bias = np.where(constant, weights[: shape.atoms, 0], 0)
        weights[:, 0] += weights[:, shape.first :] @ np.where(shape.square, bias**2, bias)
        mask[:, 0] |= weights[:, 0] != 0
        return Dense(Shape(shape.rank, mask), weights).select(np.flatnonzero(~dead)).tidy()

    def normalised(self, points: Floats) -> Dense:
        """The same function, with every atom's form of unit spread over the points."""
        shape, weights = self.shape, self.weights.copy()
        spread = self.at(points).forms[: shape.atoms].std(1) + TINY
        weights[: shape.atoms] /= spread[:, None]
        weights[:, shape.first :] *= np.where(shape.square, spread**2, spread)
        return Dense(shape, weights)
