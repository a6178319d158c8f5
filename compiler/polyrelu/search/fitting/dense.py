"""A square program as one matrix of unknowns, with the derivatives that fitting needs."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from polyrelu_runtime.function.problem import Box

from ...ir.program import ONE, Atom, Form, Program
from ...ir.sampling import Floats

Mask = NDArray[np.bool_]


class Pass(NamedTuple):
    """At n points: `values` by column and `forms` by row."""

    values: Floats
    forms: Floats


@dataclass(frozen=True, eq=False)
class Shape:
    """Rows are the atoms, then the outputs. Columns are 1, the inputs, then the atoms.

    Atoms are sorted by `level`, and read only lower ones: stage s has its squares at level 2s, and the
    sums that they read at level 2s - 1. `mask` marks the weights that exist.
    """

    level: NDArray[np.intp]
    mask: Mask

    @cached_property
    def square(self) -> Mask:
        found: Mask = self.level % 2 == 0
        return found

    @cached_property
    def first(self) -> int:
        """The first atom's column."""
        return int(self.mask.shape[1]) - len(self.level)

    @cached_property
    def blocks(self) -> list[tuple[slice, slice, bool]]:
        """Each level's rows and columns, and whether it squares."""
        ends = np.flatnonzero(np.diff(self.level, prepend=-1, append=-1)).tolist() if len(self.level) else []
        return [
            (slice(a, b), slice(self.first + a, self.first + b), bool(self.square[a]))
            for a, b in pairwise(ends)
        ]

    @cached_property
    def row_level(self) -> NDArray[np.intp]:
        """With the outputs above every atom."""
        found: NDArray[np.intp] = np.r_[self.level, np.full(len(self.mask) - len(self.level), 1000)]
        return found

    @cached_property
    def named(self) -> Mask:
        """The squares that read a sum of their own stage: the halves of a product."""
        below = self.mask[:, self.first :] & (self.level == self.row_level[:, None] - 1)
        found: Mask = below.any(1) & (self.row_level % 2 == 0)
        return found

    @cached_property
    def possible(self) -> Mask:
        """The weights that exist or could be added."""
        columns = np.r_[-2, np.zeros(self.first - 1), self.level]
        lower = (columns < self.row_level[:, None]) & (columns % 2 == 0) & ~self.named[:, None]
        found: Mask = self.mask | lower | (columns == -2)
        return found

    def forward(self, weights: Floats, inputs: Floats) -> Pass:
        values, forms = (
            np.empty((weights.shape[1], inputs.shape[1])),
            np.empty((len(weights), inputs.shape[1])),
        )
        values[0], values[1 : self.first] = 1, inputs
        for rows, columns, square in self.blocks:
            form = np.matmul(weights[rows, : columns.start], values[: columns.start], out=forms[rows])
            values[columns] = form * form if square else form
        np.matmul(weights[len(self.level) :], values, out=forms[len(self.level) :])
        return Pass(values, forms)

    def backward(self, weights: Floats, forms: Floats) -> tuple[Floats, Floats]:
        """Each output's derivative by each atom [atoms, outputs, n], and by each form [rows, outputs, n]."""
        atoms, outputs, n = len(self.level), len(weights) - len(self.level), forms.shape[1]
        by_atom, by_form = np.empty((atoms, outputs, n)), np.empty((len(weights), outputs, n))
        by_form[atoms:] = np.eye(outputs)[:, :, None]
        for rows, columns, square in reversed(self.blocks):
            later = by_form[rows.stop :].reshape(-1, outputs * n)
            by_atom[rows] = (weights[rows.stop :, columns].T @ later).reshape(-1, outputs, n)
            by_form[rows] = by_atom[rows] * (2 * forms[rows, None]) if square else by_atom[rows]
        return by_atom, by_form

    def pull_back(
        self,
        weights: Floats,
        state: Pass,
        by_atom: Floats,
        by_form: Floats,
        on_by_atom: Floats,
        on_forms: Floats,
    ) -> Floats:
        """A cost's gradient by weight, from its derivatives by `by_atom` and by the atoms' forms."""
        atoms, flat = len(self.level), by_atom[0].size
        on_by_atom, on_forms = on_by_atom.copy(), np.vstack([on_forms, np.zeros_like(state.forms[atoms:])])
        for rows, columns, square in self.blocks[1:]:
            passed = weights[rows, self.first : columns.start] @ on_by_atom[: rows.start].reshape(-1, flat)
            passed = passed.reshape(by_atom[rows].shape)
            on_by_atom[rows] += passed * (2 * state.forms[rows, None]) if square else passed
            if square:
                on_forms[rows] += 2 * (passed * by_atom[rows]).sum(1)
        for rows, columns, square in reversed(self.blocks[:-1]):
            passed = weights[rows.stop :, columns].T @ on_forms[rows.stop :]
            on_forms[rows] += 2 * state.forms[rows] * passed if square else passed
        gradient: Floats = on_forms @ state.values.T
        gradient[:, self.first :] += by_form.reshape(-1, flat) @ on_by_atom.reshape(-1, flat).T
        return gradient


class Dense(NamedTuple):
    """Its outputs are in units of their tolerances."""

    shape: Shape
    weights: Floats

    @staticmethod
    def of(program: Program, eps: Floats) -> Dense:
        stage = program.stages()[program.inputs :]
        weights = np.zeros((len(program.forms), 1 + program.inputs + len(program.atoms)))
        for row, form in zip(weights, program.forms, strict=True):
            row[[1 + value for value in form]] = list(form.values())
        for k, atom in enumerate(program.atoms):  # a sum reads no other sum
            for read in atom.form if atom.kind == "sum" else ():
                if read >= program.inputs and program.atoms[read - program.inputs].kind == "sum":
                    weights[k] += weights[k, 1 + read] * weights[read - program.inputs]
                    weights[k, 1 + read] = 0
        weights[len(stage) :] /= eps[:, None]
        level = np.array(
            [2 * s + (atom.kind == "sum") for s, atom in zip(stage, program.atoms, strict=True)], np.intp
        )
        mask = weights != 0
        mask[:, 0] = True
        return Dense(Shape(level, mask), weights).select(np.argsort(level, kind="stable"))

    def program(self, box: Box, eps: Floats) -> Program:
        def form(row: Floats) -> Form:
            return {k + ONE: float(row[k]) for k in np.flatnonzero(row).tolist()}

        atoms = (
            Atom("square" if square else "sum", form(row))
            for square, row in zip(self.shape.square, self.weights, strict=False)
        )
        return Program(
            box, tuple(atoms), tuple(map(form, self.weights[len(self.shape.level) :] * eps[:, None]))
        )

    def select(self, atoms: NDArray[np.intp]) -> Dense:
        """With just these atoms, in this order."""
        shape = self.shape
        cells = np.ix_(
            np.r_[atoms, len(shape.level) : len(shape.mask)], np.r_[: shape.first, shape.first + atoms]
        )
        return Dense(Shape(shape.level[atoms], shape.mask[cells]), self.weights[cells])

    def masked(self, mask: Mask) -> Dense:
        return Dense(Shape(self.shape.level, mask), self.weights * mask)

    def tidy(self) -> Dense:
        """Without the atoms that nothing reads, and with those that read nothing folded into constants."""
        dense = self
        while True:
            shape, weights = dense.shape, dense.weights.copy()
            idle = ~shape.mask[: len(shape.level), 1:].any(1)
            dead = idle | ~shape.mask[:, shape.first :].any(0)
            if not dead.any():
                return dense
            weights[:, 0] += weights[:, shape.first :] @ (
                idle * weights[: len(shape.level), 0] ** (1 + shape.square)
            )
            mask = shape.mask.copy()
            mask[:, 0] |= weights[:, 0] != 0
            dense = Dense(Shape(shape.level, mask), weights).select(np.flatnonzero(~dead))

    def normalised(self, points: Floats) -> Dense:
        """The same function, with every atom's form of unit spread over the points."""
        shape = self.shape
        spread = shape.forward(self.weights, points).forms[: len(shape.level)].std(1) + 1e-150
        rows = np.r_[spread, np.ones(len(self.weights) - len(spread))]
        return Dense(
            shape, self.weights / rows[:, None] * np.r_[np.ones(shape.first), spread ** (1 + shape.square)]
        )
