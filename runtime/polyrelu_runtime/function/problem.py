"""What a user asks to have approximated."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction

from .formula import Formula

Box = tuple[tuple[Fraction, Fraction], ...]


@dataclass(frozen=True)
class Problem:
    """Named formulas on a box. `box` and the formula's inputs follow `variables`."""

    variables: tuple[str, ...]
    box: Box
    outputs: tuple[str, ...]
    formula: Formula

    @staticmethod
    def unnamed(formula: Formula, box: Box) -> Problem:
        """For a piece of a larger problem."""
        variables = tuple(f"x{i}" for i in range(len(box)))
        return Problem(variables, box, tuple(f"f{k}" for k in range(len(formula.roots))), formula)
