"""Where to cut the box, and which ranges to claim, so that intervals come near to the truth."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from polyrelu_runtime.function.formula import Formula, pruned
from polyrelu_runtime.function.problem import Box

from ...analysis.sampling import Floats, Indices, box_points, climb
from ...analysis.values import of_formula
from ...ir.program import Span
from ..settings import Formulas


class NodeSamples:
    """Some nodes of a formula, anywhere in the unit box."""

    def __init__(self, formula: Formula, box: Box, nodes: Sequence[int]) -> None:
        self.formula, self.nodes, self.inputs = pruned(formula.nodes, nodes), nodes, len(box)
        self.lo, self.hi = np.array(box, float).T[:, :, None]
        self.points = box_points(
            len(box), int(np.clip(Formulas.SAMPLING_WORK / len(self.formula.nodes), 50, 2000))
        )
        self.values = self(self.points)

    def __call__(self, points: Floats) -> Floats:
        return of_formula(
            self.formula, np.clip((self.lo * (1 - points) + self.hi * (1 + points)) / 2, self.lo, self.hi)
        )

    def spans(self) -> dict[int, Span]:
        """Each node's range, after a climb towards its extremes."""
        count = len(self.nodes)

        def height(points: Floats, climber: Indices) -> Floats:
            values = self(points)[climber % count, np.arange(len(climber))]
            return np.where(climber < count, values, -values)

        starts = self.points[:, np.r_[self.values.argmax(1), self.values.argmin(1)]]
        values = self(climb(height, starts, Formulas.CLIMBING_ROUNDS))
        return {k: (float(row.min()), float(row.max())) for k, row in zip(self.nodes, values, strict=True)}


def cuts(watched: NodeSamples, most: int) -> tuple[int, ...]:
    """Halves the boxes across which the watched values change most, for their ranges or for their sizes."""
    d, values = watched.inputs, watched.values
    width = np.ptp(values, axis=1)[:, None, None] + 1e-300
    one_signed = (values.min(1) * values.max(1) >= 0)[:, None, None]
    floor = np.maximum(abs(values).min(1)[:, None, None], Formulas.FAINTEST * width)

    def changes(centres: Floats, radii: Floats) -> Floats:
        """[sides, boxes]."""
        steps = np.array([-1, 0, 1])[:, None, None] * np.eye(d)[:, None, :, None] * radii[:, None, None]
        found = watched((centres[:, None, None] + steps).reshape(d, -1)).reshape(len(values), 3, d, -1)
        linear = abs(np.diff(found, axis=1)).sum(1) / width
        relative = abs(np.diff(np.log(abs(found) + floor[..., None]), axis=1)).sum(1)
        scores: Floats = np.nan_to_num(linear + np.where(one_signed, Formulas.RELATIVE * relative, 0)).sum(0)
        return scores

    centres, radii = np.zeros((d, 1)), np.ones((d, 1))
    scores, sides, halves = changes(centres, radii), [-1], dict[int, int]()
    while (leaves := np.flatnonzero(np.array(sides) < 0)).size < most and scores.any():
        count = min(len(leaves) // 3 + 1, most - len(leaves))
        chosen = leaves[np.argsort(-scores[:, leaves].max(0), kind="stable")[:count]]
        axes = scores[:, chosen].argmax(0)
        for k, (box, axis) in enumerate(zip(chosen.tolist(), axes.tolist(), strict=True)):
            sides[box], halves[box] = axis, len(sides) + 2 * k
        sides += [-1] * (2 * count)
        shift = np.eye(d)[:, axes] * radii[:, chosen] / 2
        new_centres = np.stack([centres[:, chosen] - shift, centres[:, chosen] + shift], 2).reshape(d, -1)
        new_radii = np.repeat(radii[:, chosen] - shift, 2, 1)
        centres, radii = np.c_[centres, new_centres], np.c_[radii, new_radii]
        scores = np.c_[scores, changes(new_centres, new_radii)]
    queue = [0]
    for box in queue:
        queue += [halves[box], halves[box] + 1] if box in halves else []
    return tuple(sides[box] for box in queue)


def claims(
    formula: Formula, box: Box, curves: Mapping[int, Formula], operands: Mapping[int, int]
) -> dict[int, Span]:
    """For the operand of each of these curves, a range a little wider than the true one.

    The margin is small enough for the curve to do nothing new in it.
    """
    spans = NodeSamples(formula, box, sorted({operands[k] for k in curves})).spans()
    found: dict[int, Span] = {}
    for k, curve in curves.items():
        lo, hi = spans[operands[k]]
        inside = of_formula(curve, np.linspace(lo, hi, 200)[None])[0]
        margins = (hi - lo) * Formulas.CLAIM_MARGIN * 0.5 ** np.arange(30)[::-1]
        ends = []
        for end, level, way in ((lo, inside[0], -1), (hi, inside[-1], 1)):
            beyond = of_formula(curve, end + way * margins[None])[0]
            calm = abs(beyond - level) < Formulas.CALM * np.ptp(inside)
            ends.append(end + way * float(margins[max(int(np.cumprod(calm).sum()) - 1, 0)]))
        known = found.get(operands[k], (-np.inf, np.inf))
        found[operands[k]] = (max(ends[0], known[0]), min(ends[1], known[1]))
    return found
