"""Planes under and over an output of a few inputs. They tell a solver what it would else find by branching.

Samples propose each plane's slopes. Its level is proven, from an enclosure of the program on a grid of cells.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.spatial import ConvexHull

from ..proof.arithmetic import TINY, ULP, UP, Floats
from ..proof.program import SquareProgram
from ..proof.taylor import Model

# By the number of inputs: samples along each side, and cells, whose ends are exact for a power of two.
GRIDS = {1: (129, 1024), 2: (17, 64), 3: (7, 16)}
MOST_ATOMS = 300
MOST_PLANES = 16  # on each side
LEAST_GAIN = 1e-4  # of the output's range, on average over the box, for which a plane is added
SLOPE_DIGITS = 16  # binary, so that no trace of a slope is left where there is none


class Envelope:
    """Of output k of the ideal program, which has exact squares. `symbols` are those that it depends on."""

    def __init__(self, program: SquareProgram, k: int, symbols: list[int]) -> None:
        self.program, self.row, self.symbols = program, program.atoms + k, symbols
        self.inputs = [symbol - 1 for symbol in symbols if symbol <= program.inputs]

    def planes(self, ways: list[int]) -> Iterator[tuple[int, float, Floats]]:
        """(way, level, slopes), where way·(output - level - slopes·inputs) ≥ 0 for inputs in [-1, 1]."""
        if len(self.inputs) not in GRIDS or not 0 < len(self.symbols) - len(self.inputs) <= MOST_ATOMS:
            return
        samples, cells = GRIDS[len(self.inputs)]
        points, centres = (
            self._grid(np.linspace(-1, 1, samples)),
            self._grid(np.arange(1 - cells, cells, 2) / cells),
        )
        with np.errstate(all="ignore"):
            values, model = self._enclose(points, 0.0).terms[0], self._enclose(centres, 1 / cells)
        if not (np.isfinite(model.size).all() and np.ptp(values) > 0):
            return
        for way in ways:
            for slopes in way * _propose(points, way * values):
                plane = np.vstack([slopes @ centres, slopes[:, None] / cells + 0 * centres])
                gap = model.plus(Model(-plane, len(plane) * ULP * abs(slopes).sum() + 0 * plane[0]))
                yield way, way * float((way * gap.terms[0] - _spread(gap)).min()), slopes

    def _grid(self, side: Floats) -> Floats:
        return np.reshape(np.meshgrid(*[side] * len(self.inputs)), (len(self.inputs), -1))

    def _enclose(self, centres: Floats, radius: float) -> Model:
        """On each cell, the output as a level and a slope for each side, to within a remainder."""
        sides, cells = centres.shape
        place = {symbol: k for k, symbol in enumerate([0, *self.symbols])}
        known = Model(np.zeros((1 + sides, len(place), cells)), np.zeros((len(place), cells)))
        known.terms[0, 0], known.terms[0, 1 : 1 + sides] = 1, centres
        known.terms[1:, 1 : 1 + sides] = radius * np.eye(sides)[:, :, None]

        def form(row: int) -> Model:
            weights = {place[symbol]: weight for symbol, weight in self.program.form(row) if weight}
            return known.rows(list(weights)).summed(np.array([list(weights.values())])).rows(0)

        for symbol in self.symbols[sides:]:
            operand = form(atom := symbol - 1 - self.program.inputs)
            level, spread = operand.terms[0], _spread(operand)
            found = (
                operand.relu(level - spread, level + spread) if self.program.knot[atom] else _square(operand)
            )
            known.terms[:, place[symbol]], known.rest[place[symbol]] = found
        return form(self.row)


def _spread(model: Model) -> Floats:
    """How far a value may be from its level, with room to add the two."""
    return np.asarray((abs(model.terms[1:]).sum(0) + model.rest + ULP * abs(model.terms[0])) * UP)


def _square(model: Model) -> Model:
    """The square of the sloping part lies between zero and the square of its reach."""
    level, half = model.terms[0], abs(model.terms[1:]).sum(0) ** 2 * UP / 2
    terms = 2 * level * model.terms
    terms[0] = level**2 + half
    return Model(terms, (half + 2 * model.size * model.rest + 2 * ULP * model.size**2) * UP + TINY)


def _propose(points: Floats, values: Floats) -> Floats:
    """The slopes of the facets of the samples' lower hull that, one after another, raise the floor most."""
    scale = 2.0 ** np.ceil(np.log2(np.ptp(values)))
    heights = (values - values.min()) / scale
    facets = ConvexHull(np.vstack([points, heights]).T, qhull_options="QJ").equations
    facets = facets[facets[:, -2] < -(2.0**-SLOPE_DIGITS)]
    slopes = (
        np.unique(np.round(-facets[:, :-2] / facets[:, -2:-1] * 2**SLOPE_DIGITS), axis=0) / 2**SLOPE_DIGITS
    )
    planes = slopes @ points
    planes += (heights - planes).min(1, keepdims=True)
    floor, chosen = np.full_like(heights, -1), list[int]()
    while len(chosen) < MOST_PLANES:
        gains = np.maximum(planes - floor, 0).mean(1)
        if gains.max() < LEAST_GAIN:
            break
        chosen.append(int(gains.argmax()))
        floor = np.maximum(floor, planes[chosen[-1]])
    return np.asarray(slopes[chosen] * scale)
