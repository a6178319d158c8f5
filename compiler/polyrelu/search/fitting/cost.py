"""The fit's quick estimates of size, in nonzeros. The ranking has the real count."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...analysis.sampling import Floats
from ...analysis.waves import Evaluation, Sensitivities, backward, through
from ..settings import FitCost
from .dense import TINY, Dense, Shape

LANE_COST = 3 / np.log(2)  # for each factor of e in a lane's accuracy: a level takes 6, and gains 4 times


def weight_costs(shape: Shape) -> Floats:
    costs = np.ones(shape.mask.shape)
    squares = np.flatnonzero(shape.square)
    costs[squares] = FitCost.OPERAND_WEIGHT
    costs[:, shape.first :] += FitCost.TAPS
    # Only a square of the inputs can do without a bias.
    costs[:, 0] = 0
    costs[squares, 0] = np.where(shape.mask[squares, shape.first :].any(1), 0, FitCost.OPERAND_BIAS)
    return costs


def rivals(shape: Shape) -> float:
    """How many lanes share an output's tolerance."""
    return float(max(shape.squares, 1) / np.sqrt(len(shape.mask) - shape.atoms))


def estimated_size(dense: Dense, points: Floats, room: float) -> float:
    """From each lane's range and largest sensitivity, when the lanes have `room` of the tolerance."""
    shape, forms = dense.shape, dense.at(points).forms
    sensitivity = abs(backward(dense.weights, shape.waves, forms).by_atom).max((1, 2), initial=0)
    error_of_one_piece = np.ptp(forms[: shape.atoms], axis=1) ** 2 / 8
    demand = (sensitivity * error_of_one_piece * rivals(shape) / room)[shape.square]
    return float(LANE_COST * np.log1p(demand).sum() + shape.squares + weight_costs(shape)[shape.mask].sum())


class Lanes(NamedTuple):
    """The lanes' cost as a smooth function of the weights.

    Fourth moments stand in for the widths of ranges, and for the largest sensitivities.
    """

    centred: Floats  # each atom's form, less its mean
    form_moment: Floats
    sensitivity_moment: Floats
    demand: Floats  # each lane's pieces, squared

    @staticmethod
    def of(shape: Shape, forms: Floats, by_atom: Floats, tolerance: float) -> Lanes:
        forms, count = forms[: shape.atoms], forms.shape[1]
        centred = forms - forms.sum(1, keepdims=True) / count
        wide, keen = np.square(centred), np.square(by_atom)
        form_moment = np.einsum("an,an->a", wide, wide) / count + TINY
        sensitivity_moment = np.einsum("aon,aon->a", keen, keen) / count + TINY
        demand = form_moment**0.5 * sensitivity_moment**0.25 * (rivals(shape) / tolerance)
        return Lanes(centred, form_moment, sensitivity_moment, np.where(shape.square, demand, 0))

    @property
    def cost(self) -> float:
        return float(LANE_COST * np.log1p(self.demand).sum())

    def gradient(self, dense: Dense, evaluation: Evaluation, sensitivities: Sensitivities) -> Floats:
        """By every weight. `on_x` is the cost's derivative by x."""
        (shape, weights), (values, forms), (by_atom, by_form) = dense, evaluation, sensitivities
        on_log_demand = LANE_COST * self.demand / (1 + self.demand) / forms.shape[1]
        cubes = self.centred * self.centred * self.centred
        cubes -= cubes.mean(1, keepdims=True)
        on_forms = np.zeros(forms.shape)
        on_forms[: shape.atoms] = (2 * on_log_demand / self.form_moment)[:, None] * cubes
        on_by_atom = (on_log_demand / self.sensitivity_moment)[:, None, None] * (by_atom * by_atom * by_atom)
        flat = on_by_atom.reshape(shape.atoms, -1)
        # Sensitivities were found backwards, so their derivatives go forwards.
        for rows, columns, kind in shape.waves[1:]:
            on_by_form = weights[rows, shape.first : columns.start] @ flat[: rows.start]
            on_by_form = on_by_form.reshape(by_atom[rows].shape)
            on_by_atom[rows] += through(kind, forms[rows, None], on_by_form)
            if kind == "square":
                on_forms[rows] += 2 * (on_by_form * by_atom[rows]).sum(1)
        for rows, columns, kind in reversed(shape.waves[:-1]):
            on_values = weights[rows.stop :, columns].T @ on_forms[rows.stop :]
            on_forms[rows] += through(kind, forms[rows], on_values)
        gradient: Floats = on_forms @ values.T
        gradient[:, shape.first :] += by_form.reshape(len(forms), -1) @ flat.T
        return gradient
