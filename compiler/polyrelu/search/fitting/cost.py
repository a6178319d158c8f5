"""The fit's quick estimates of size, in nonzeros. The ranking has the real count."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...analysis.sampling import Floats
from ...analysis.waves import Evaluation, Sensitivities, backward, through
from ..settings import FitCost
from .dense import TINY, Dense, Shape

LANE_COST = FitCost.LEVEL / np.log(4)  # for each factor of e in a lane's accuracy


def weight_costs(shape: Shape, demand: Floats) -> Floats:
    """What each weight costs or would cost, with its share of the neurons that carry values past lanes.

    Each generation is passed by one neuron a layer for every value that waits, or else for every reader.
    """
    costs = np.full(shape.mask.shape, FitCost.WEIGHT)
    costs[:, shape.first : shape.first + shape.knots] = 1
    costs[: shape.knots] = 0
    for rows, columns, kind in shape.waves:
        if kind == "square":
            passing = np.s_[rows.stop :, 1 : columns.stop]
            mask = shape.mask[passing]
            sharers = np.maximum(mask.sum(0), mask.sum(1, keepdims=True)) + ~mask
            layers = np.log1p(demand[rows].max()) / np.log(4)
            costs[passing] += FitCost.CARRIER * layers / sharers
    # Only a square of the inputs can do without a bias.
    costs[:, 0] = np.where(shape.row_rank == 2, FitCost.WEIGHT, 0)
    return costs


def rivals(shape: Shape) -> float:
    """How many lanes share an output's tolerance."""
    return float(max(shape.squares, 1) / np.sqrt(len(shape.mask) - shape.atoms))


def size_of(shape: Shape, demand: Floats) -> float:
    """`demand` has each lane's pieces, squared."""
    lanes = np.maximum(LANE_COST * np.log1p(demand[shape.square]) - FitCost.LANE_ENDS, 1)
    return float(lanes.sum() + 2 * shape.knots + weight_costs(shape, demand)[shape.mask].sum())


def _rounding(shape: Shape, roundoff: float) -> float:
    """A square's rounding error, as a share of what its lane would err by with a single piece."""
    return FitCost.ROUNDINGS * roundoff * int(shape.mask.shape[1])


def estimated_size(dense: Dense, points: Floats, room: float, roundoff: float) -> float:
    """From each lane's range and sensitivities, when lanes and rounding have `room` of the tolerance."""
    shape, forms = dense.shape, dense.at(points).forms
    sensitivity = abs(backward(dense.weights, shape.waves, forms).by_atom) + TINY
    greatest = sensitivity.max((1, 2))
    sharing = (sensitivity / greatest[:, None, None])[shape.square].sum(0).max()
    lo, hi = forms[: shape.atoms].min(1), forms[: shape.atoms].max(1)
    harm = greatest * (hi - lo) / 8  # times a width, it is the error of a lane of one piece
    rounding = _rounding(shape, roundoff) * (harm * np.hypot(hi - lo, hi + lo))[shape.square].sum()
    room = max(room - rounding, FitCost.LEAST_ROOM * room)
    return size_of(shape, harm * (hi - lo) * sharing / room)


class Lanes(NamedTuple):
    """The lanes' cost as a smooth function of the weights, with what rounding takes from them.

    Fourth moments stand in for the widths of ranges, and for the largest sensitivities.
    """

    mean: Floats  # of each atom's form
    centred: Floats  # each form, less that
    form_moment: Floats
    sensitivity_moment: Floats
    demand: Floats  # each lane's pieces, squared
    offset: Floats  # 1 for a form that is centred on zero, and its distance in widths, squared, if far
    rounding: Floats  # in nonzeros

    @staticmethod
    def of(shape: Shape, forms: Floats, by_atom: Floats, tolerance: float, roundoff: float) -> Lanes:
        forms, count = forms[: shape.atoms], forms.shape[1]
        mean = forms.sum(1) / count
        centred = forms - mean[:, None]
        wide, keen = np.square(centred), np.square(by_atom)
        form_moment = np.einsum("an,an->a", wide, wide) / count + TINY
        sensitivity_moment = np.einsum("aon,aon->a", keen, keen) / count + TINY
        spread = np.sqrt(form_moment)
        harm = np.where(shape.square, spread * sensitivity_moment**0.25 / tolerance, 0)
        offset = 1 + mean * mean / spread
        price = LANE_COST * shape.squares / FitCost.USUAL_ROOM * FitCost.PEAKS * _rounding(shape, roundoff)
        rounding = price * harm * np.sqrt(offset)
        return Lanes(mean, centred, form_moment, sensitivity_moment, harm * rivals(shape), offset, rounding)

    @property
    def cost(self) -> float:
        return float((LANE_COST * np.log1p(self.demand) + self.rounding).sum())

    def gradient(self, dense: Dense, evaluation: Evaluation, sensitivities: Sensitivities) -> Floats:
        """By every weight. `on_x` is the cost's derivative by x."""
        (shape, weights), (values, forms), (by_atom, by_form) = dense, evaluation, sensitivities
        on_log_harm = (LANE_COST * self.demand / (1 + self.demand) + self.rounding) / forms.shape[1]
        on_offset = self.rounding / self.offset / 2 / forms.shape[1]
        on_log_spread = on_log_harm - on_offset * (self.offset - 1)
        cubes = self.centred * self.centred * self.centred
        cubes -= cubes.mean(1, keepdims=True)
        on_forms = np.zeros(forms.shape)
        on_forms[: shape.atoms] = (2 * on_log_spread / self.form_moment)[:, None] * cubes
        on_forms[: shape.atoms] += (2 * on_offset * self.mean / np.sqrt(self.form_moment))[:, None]
        on_by_atom = (on_log_harm / self.sensitivity_moment)[:, None, None] * (by_atom * by_atom * by_atom)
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
