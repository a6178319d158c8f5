"""Shares out the part of a bound that the checker proves jointly for the squares and for rounding."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polyrelu_runtime.function.problem import Box
from polyrelu_runtime.proof.program import SquareProgram

from ..analysis.sampling import Floats, box_points
from ..analysis.values import Evaluator
from ..ir.program import Atom, Program

WORK = 2e6  # points times the program's weights, for each output
FEWEST_POINTS, MOST_POINTS = 16, 4096


class Shares(NamedTuple):
    """First-order errors at the sampled point where they add up to the most. Arrays go by atom."""

    sensitivity: Floats
    squares: Floats
    rounding: float


def as_program(found: SquareProgram, box: Box) -> Program:
    """The program that the checker found in the weights, in the compiler's terms."""
    forms = [{symbol - 1: weight for symbol, weight in found.form(row)} for row in range(len(found.noise))]
    atoms = tuple(
        Atom("knot" if knot else "square", form) for knot, form in zip(found.knot, forms, strict=False)
    )
    return Program(box, atoms, tuple(forms[found.atoms :]))


class Attribution:
    def __init__(self, found: SquareProgram, box: Box) -> None:
        self.found, self.evaluator = found, Evaluator(as_program(found, box))
        count = int(np.clip(WORK / (found.forms.nnz + found.inputs), FEWEST_POINTS, MOST_POINTS))
        self.forms = self.evaluator.forms(box_points(found.inputs, count))
        operands = self.forms[: found.atoms]
        slopes = np.where(found.knot[:, None], operands > 0, 2 * abs(operands))
        self.rounding = found.rounding[:, None] + slopes * found.noise[: found.atoms, None]

    def shares(self, output: int) -> Shares:
        found, pull = self.found, np.zeros_like(self.rounding)
        values, derivatives = self.evaluator.sensitivities(self.forms, output)
        pull[np.array(values, int) - found.inputs] = abs(derivatives)
        rounding = (pull * self.rounding).sum(0) + found.noise[found.atoms + output]
        worst = (found.error @ pull + rounding).argmax()
        return Shares(pull[:, worst], pull[:, worst] * found.error, float(rounding[worst]))
