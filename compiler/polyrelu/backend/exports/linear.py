"""Exact linear forms, into which a formula can be folded."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from fractions import Fraction

import numpy as np
from scipy.sparse import csr_array

from polyrelu_runtime.file.network import Layer

CONSTANT = -1  # its key among the terms


class NotLinearError(ValueError):
    """Its argument names what the formula uses that is not linear."""


class Linear(dict[int, Fraction]):
    """Weights by position, with none that is zero."""

    @staticmethod
    def of(position: int, weight: Fraction | int = 1) -> Linear:
        return Linear({position: Fraction(weight)} if weight else {})

    @staticmethod
    def constant(number: Fraction | int) -> Linear:
        return Linear.of(CONSTANT, number)

    def __add__(self, other: Linear) -> Linear:
        total = Linear(self | other)
        for k in self.keys() & other.keys():
            total[k] = self[k] + other[k]
            if not total[k]:
                del total[k]
        return total

    def __sub__(self, other: Linear) -> Linear:
        return self + other * Linear.constant(-1)

    def __mul__(self, other: Linear) -> Linear:
        form, factor = (self, other) if other.keys() <= {CONSTANT} else (other, self)
        if factor.keys() - {CONSTANT}:
            raise NotLinearError("a product of two variables")
        return Linear({k: weight * number for k, weight in form.items() for number in factor.values()})


def as_layer(forms: Sequence[Mapping[int, Fraction]], width: int) -> Layer:
    """A row for each form, rounded to float64."""
    cells = [
        (row, k, weight) for row, form in enumerate(forms) for k, weight in form.items() if k != CONSTANT
    ]
    rows, columns, weights = np.array(cells, float).reshape(-1, 3).T
    weight = csr_array((weights, (rows.astype(int), columns.astype(int))), (len(forms), width))
    return Layer(weight, np.array([form.get(CONSTANT, 0) for form in forms], float))
