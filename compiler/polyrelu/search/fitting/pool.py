"""The points that a fit is judged on, and the share of them that it is trained on."""

from __future__ import annotations

from math import comb

import numpy as np

from ...ir.sampling import Floats, box_points, climb
from ..candidate import Request
from .dense import Dense
from .descent import Data, Meter

HUNTERS = 12


class Pool:
    """`wanted` is in units of eps. `chosen` are the training points, and `emphasis` how much each counts."""

    def __init__(self, request: Request, rng: np.random.Generator, meter: Meter) -> None:
        self.request, self.rng, self.meter = request, rng, meter
        self.inputs, self.terms = len(request.target.box), sum(map(len, request.target.series or ()))
        points = box_points(self.inputs, {1: 400, 2: 1500}.get(self.inputs, 4000), seed=1)
        # Training takes the first few, so they must not be all at one end, or all corners.
        self.points = (
            points[:, rng.permutation(points.shape[1])] if self.inputs == 1 else points[:, ::-1].copy()
        )
        self.wanted = self._target(self.points)
        self.forget()

    def forget(self) -> None:
        self.chosen, self.emphasis = np.arange(0), np.ones((0, 0))

    def _target(self, points: Floats) -> Floats:
        self.meter.spent += 80 + points.shape[1] * self.terms / 250
        return self.request.target(points) / self.request.eps[:, None]

    def data(self, dense: Dense) -> Data:
        """About three points for each unknown, or for each term that the program could have."""
        d, outputs, total = self.inputs, len(self.wanted), self.points.shape[1]
        terms = comb(d + 2 ** len(np.unique(dense.shape.level[dense.shape.square])), d)
        needed = min(3 * terms, 3 * int(dense.shape.mask.sum()) / outputs**0.5) + 30
        count = int(min(max(needed, 100 * (d == 1)), 0.6 * total))
        if count > 1.15 * len(self.chosen):
            if d == 1:
                self.chosen = np.argsort(self.points[0])[np.linspace(0, total - 1, count).astype(int)]
            else:
                self.chosen = np.r_[self.chosen, np.setdiff1d(np.arange(count), self.chosen)][:count]
            self.emphasis = np.ones((outputs, count))
        return Data(self.points[:, self.chosen], self.wanted[:, self.chosen], self.emphasis)

    def hunt(self, dense: Dense) -> None:
        """Climb to the worst points, which samples in many variables miss, and keep them."""

        def errors(points: Floats, wanted: Floats) -> Floats:
            outputs = dense.shape.forward(dense.weights, points).forms[-len(wanted) :]
            self.meter.spent += 100 + points.shape[1] * (dense.weights.size / 12000 + 0.05)
            found: Floats = abs(outputs - wanted).max(0)
            return found

        if self.inputs > 2 and (known := errors(self.points, self.wanted)).max() > 0.05:
            starts = self.points[:, self.rng.choice(np.argsort(-known)[:100], HUNTERS, replace=False)]
            worst = climb(lambda points, _: errors(points, self._target(points)), starts, 3)
            dull = np.setdiff1d(np.argsort(known)[: len(known) // 2], self.chosen)
            places = self.rng.choice(dull, HUNTERS)
            self.points[:, places] = worst
            self.wanted[:, places] = self._target(self.points[:, places])

    def learn(self, errors: Floats) -> None:
        """Lean towards a minimax fit: stress the points that err most, and swap the worst others in."""
        worst, inside = errors.max(0), errors[:, self.chosen]
        emphasis = self.emphasis * (0.3 + inside / inside.mean()) ** 0.7
        emphasis = np.minimum(0.9 * emphasis / emphasis.mean() + 0.1, 30)
        if self.inputs > 1:
            worst[self.chosen] = 0
            new = np.argsort(-worst)[: len(self.chosen) // 12]
            new = new[worst[new] > 0.8 * inside.max()]
            spare = np.argsort(emphasis.max(0))[: len(new)]
            self.chosen[spare], emphasis[:, spare] = new, 2
        self.emphasis = emphasis / emphasis.mean()
