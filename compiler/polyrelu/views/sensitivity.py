"""Shares out the part of a bound that the checker proves jointly for the squares and for rounding."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polyrelu_runtime.proof.program import SquareProgram

from ..ir.sampling import Floats, box_points

WORK = 2e6  # points times the program's weights, for each output


class Shares(NamedTuple):
    """First-order errors at the sampled point where they add up to the most. Arrays go by atom."""

    sensitivity: Floats
    squares: Floats
    rounding: float


class Sensitivities:
    """The ideal program's slopes at sampled points. Atoms that begin in one layer are handled together."""

    def __init__(self, program: SquareProgram) -> None:
        self.program, self.first = program, 1 + program.inputs
        count = int(np.clip(WORK / (program.forms.nnz + self.first), 16, 4096))
        points = box_points(program.inputs, count)
        values = np.vstack([np.ones(points.shape[1]), points, np.zeros((program.atoms, points.shape[1]))])
        self.slopes = np.zeros_like(values[self.first :])
        self.waves = []
        for start in np.unique(program.start):
            atoms = np.flatnonzero(program.start == start)
            forms, knot = program.forms[atoms], program.knot[atoms, None]
            operands = forms @ values
            values[self.first + atoms] = np.where(knot, np.maximum(operands, 0), operands**2)
            self.slopes[atoms] = np.where(knot, operands > 0, 2 * operands)
            read = np.unique(forms.indices)
            self.waves.append((atoms, read, forms[:, read].T))

    def shares(self, output: int) -> Shares:
        program, row = self.program, self.program.atoms + output
        pull: Floats = np.repeat(program.forms[[row]].toarray().T, self.slopes.shape[1], 1)
        for atoms, read, weights in reversed(self.waves):
            pull[read] += weights @ (pull[self.first + atoms] * self.slopes[atoms])
        pull = abs(pull[self.first :])
        local = program.rounding[:, None] + abs(self.slopes) * program.noise[: program.atoms, None]
        rounding = (pull * local).sum(0) + program.noise[row]
        worst = (program.error @ pull + rounding).argmax()
        return Shares(pull[:, worst], pull[:, worst] * program.error, float(rounding[worst]))
