"""One form of a formula, divided into curves and the rest, with a share of the tolerance for each."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from math import log

import numpy as np
from scipy.sparse import csr_array

from polyrelu_runtime.errors import ProofError
from polyrelu_runtime.function.formula import Formula
from polyrelu_runtime.proof.ranges import Part, extract, prove_claim, reach
from polyrelu_runtime.proof.taylor import greatest

from ...analysis.flow import Flow, Gains, flow_of
from ...analysis.sampled import worst_rows
from ...analysis.sampling import Floats
from ...analysis.values import of_formula
from ...gadgets.knot import SIZE
from ...gadgets.lane import LEVEL_SIZE
from ...ir.errors import CandidateError
from ...ir.schedule import Schedule
from ...passes.attempt import Request
from ...passes.budget.allocation import allocate, prices
from ..curves.curve import Curve
from ..settings import Formulas, Separable, Splines
from . import boxes
from .forms import Variant
from .parts import curves

SHARES = 2.0 ** -np.arange(0, 24, 1 / 16)  # of the tolerance, from which each node gets one


class Division:
    """Raises CandidateError if no finite ranges are found. `estimate` is of the whole network's size."""

    def __init__(self, variant: Variant, request: Request) -> None:
        self.name, self.request, self.box = variant.name, request, request.target.box
        formula, dropped = variant.schedule.formula, np.array(variant.schedule.dropped or 0.0)
        self.operands = curves(formula)
        self.functions = {k: extract(formula, k, [a]) for k, a in self.operands.items()}
        self.room = request.room("float64", dropped)
        self.room *= Formulas.FLOAT32_ROOM if request.accuracy > Separable.FLOAT32 else 1
        self.schedule = self._ranged(variant.schedule)
        self.flow = flow_of(self.schedule, self.box)
        self.shares, self.estimate, slacks = self._allot()
        self.schedule = replace(
            self.schedule, parts={k: Part((a,), slacks[k]) for k, a in self.operands.items()}
        )
        self.flow = flow_of(self.schedule, self.box)

    def _ranged(self, schedule: Schedule) -> Schedule:
        """With its parts, its cuts, and claims wherever intervals alone are far off."""
        formula, parts = schedule.formula, {}
        if self.operands:
            seen = boxes.NodeSamples(formula, self.box, list(self.operands))
            for k, values in zip(self.operands, seen.values, strict=True):
                scale = np.clip(abs(values).min(), Formulas.FAINTEST * np.ptp(values), np.ptp(values))
                parts[k] = Part((self.operands[k],), Formulas.FIRST_SLACK * float(scale) or 1e-100)
        schedule = replace(schedule, parts=parts)
        if len(self.box) <= Formulas.MOST_CUT_INPUTS and (watched := _watched(formula, self.operands)):
            most = min(Formulas.BOXES_PER_INPUT * len(self.box), Formulas.BOX_WORK // len(formula.nodes))
            schedule = replace(schedule, cuts=boxes.cuts(boxes.NodeSamples(formula, self.box, watched), most))
        curved = {k: f for k, f in self.functions.items() if formula.nodes[self.operands[k]].op != "input"}
        if not curved or len(formula.nodes) > Formulas.LONGEST_CLAIMED:
            return schedule
        claims = boxes.claims(formula, self.box, curved, self.operands)
        try:
            flow = flow_of(schedule, self.box)
        except CandidateError:
            return replace(schedule, claims=claims)
        proven = {}
        for a in {self.operands[k] for k in curved if _is_loose(flow, k, claims[self.operands[k]])}:
            with suppress(ProofError):
                prove_claim(formula, self.box, a, *claims[a], Formulas.CLAIM_WORK)
                proven[a] = claims[a]
        return replace(schedule, claims=proven) if proven else schedule

    def unit_ranges(self, k: int) -> Floats:
        """A curve's operand on each small box, scaled to [-1, 1]."""
        lo, hi = self.flow.ranges.hull(self.operands[k])
        return (2 * self.flow.ranges.of[self.operands[k]] - (lo + hi)) / (hi - lo)

    def weight(self, gains: Gains) -> Floats:
        """What a unit of a node's error takes of the tightest tolerance, on each small box."""
        loads = [gain / self.room[output] for output, gain in gains.items()]
        return np.asarray(np.max([np.full(self.flow.ranges.boxes, 1e-300), *loads], 0))

    def curve(self, k: int, gains: Gains, share: float) -> Curve:
        """On [-1, 1]. Its tolerance is looser wherever its error matters less."""
        (lo, hi), table = self.flow.ranges.hull(self.operands[k]), self.flow.ranges.tables[k]
        cells = (2 * table.ends - (lo + hi)) / (hi - lo)
        graded = np.linspace(cells[:-1], cells[1:], Formulas.POINTS_PER_CELL + 1).ravel()
        x = _apart(np.r_[graded, np.linspace(-1, 1, Formulas.LEAST_POINTS)])

        def function(u: Floats) -> Floats:
            operand = (lo * (1 - u) + hi * (1 + u)) / 2
            return of_formula(self.functions[k], operand.reshape(1, -1)).reshape(u.shape)

        weights = _covering(x, self.unit_ranges(k), self.weight(gains))
        loosest = max(Formulas.LOOSEST * np.ptp(self.flow.ranges.hull(k)), share / weights.max())
        rough = ~table.model.terms[1:].any(0) & (np.diff(cells) < Formulas.KINK_WIDTH)
        kinks = _apart((cells[:-1] + cells[1:])[rough] / 2, Formulas.KINK_WIDTH)
        found = Curve(
            function, x, np.minimum(share / weights, loosest), kinks[abs(kinks) < 1 - Formulas.KINK_WIDTH]
        )
        if not np.isfinite(found.y).all():
            raise CandidateError("a curve overflows float64")
        return found

    def _allot(self) -> tuple[dict[int, float], float, dict[int, float]]:
        """Each node's share, the size that they should come to, and the slack for each curve's proof."""
        slopes, nodes, loads, costs, finest = dict[int, Floats](), [], [], [], {}
        for k, gains in self.flow.backwards(slopes):
            rule, weight = self.flow.rules[k], self.weight(gains)
            own = np.full_like(weight, 1 / weight.max())
            if rule == "part":
                curve = self.curve(k, gains, 1.0)
                slopes[k] = self._secants(k, curve)
                loosest = np.maximum(curve.tolerance[1:], curve.tolerance[:-1])
                own = np.minimum(greatest(curve.x, loosest, *self.unit_ranges(k)), 1 / weight)
                finest[k] = curve.tolerance.min()
                costs.append(_curve_costs(curve))
            elif rule in ("product", "norm"):
                costs.append(self._lane_costs(k, weight))
            else:
                continue
            nodes.append(k)
            loads.append({output: gain / self.room[output] * own for output, gain in gains.items()})
        if not nodes:
            return {}, 0.0, {}
        nothing = np.zeros(self.flow.ranges.boxes)
        tables = (
            np.array([load.get(output, nothing) for load in loads]).T for output in range(len(self.room))
        )
        rows = csr_array(np.vstack(list(map(worst_rows, tables))))
        choice = allocate(
            rows, prices(rows), np.array(costs), np.tile(SHARES, (len(nodes), 1)), thorough=False
        )
        size = np.inf if choice is None else sum(cost[k] for cost, k in zip(costs, choice, strict=True))
        if choice is None or size == np.inf:
            raise CandidateError("its errors grow too much on their way to the outputs")
        shares = dict(zip(nodes, SHARES[choice].tolist(), strict=True))
        return shares, float(size), {k: float(Formulas.SLACK * shares[k] * finest[k]) for k in finest}

    def _secants(self, k: int, curve: Curve) -> Floats:
        """About the slope that a spline will have on each small box. It is finite, unlike a root's."""
        pieces = curve.pieces(2) + np.linspace(0, 8, len(curve.x))
        x = _apart(np.interp(np.linspace(0, pieces[-1], int(min(2 * pieces[-1], 2000))), pieces, curve.x))
        return self.slopes(k, x, curve.function(x))

    def slopes(self, k: int, x: Floats, y: Floats) -> Floats:
        """The steepest on each small box, in the operand's own units."""
        radius = float(np.ptp(self.flow.ranges.hull(self.operands[k]))) / 2
        return greatest(x, abs(np.diff(y) / np.diff(x)), *self.unit_ranges(k)) / radius

    def _lane_costs(self, k: int, weight: Floats) -> Floats:
        ranges, args = self.flow.ranges, self.flow.nodes[k].args
        if self.flow.rules[k] == "norm":
            return Formulas.TURN / log(4) * np.log1p(float(max(weight * reach(ranges.of[k]))) / SHARES)
        span = float(weight.max() * np.prod([np.ptp(ranges.hull(a)) for a in args]) / 6)
        return len(set(args)) * (LEVEL_SIZE * np.log1p(span / SHARES) + Splines.GATHERED_LANE)


def _curve_costs(curve: Curve) -> Floats:
    linear = SIZE * (curve.pieces(2)[-1] / SHARES ** (1 / 2) + 1)
    parabolas = curve.pieces(3)[-1] / (Splines.SHARE * SHARES) ** (1 / 3) + 1
    lanes = 2 * LEVEL_SIZE * np.log1p(linear / SIZE / parabolas) * 2 + 2 * Splines.GATHERED_LANE
    return np.asarray(np.minimum(linear, Splines.QUADRATIC_KNOT * parabolas + lanes))


def _watched(formula: Formula, operands: dict[int, int]) -> list[int]:
    """The values that products and curves read, and the curves', if any error passes through one of those."""
    needed, watched, nested = set(formula.roots), set(), False
    curved = list(_curved(formula))
    for k, (op, args, _) in reversed(list(enumerate(formula.nodes))):
        if k in needed and formula.varies[k]:
            read = [operands[k]] if k in operands else [a for a in args if formula.varies[a]]
            needed.update(read)
            if k in operands or (op not in ("input", "scale", "add") and (op != "mul" or len(read) == 2)):
                watched.update([*read, k] if k in operands else read)
                nested |= any(curved[a] for a in read)
    return sorted(watched) if nested else []


def _curved(formula: Formula) -> Iterator[bool]:
    found: list[bool] = []
    for k, (op, args, _) in enumerate(formula.nodes):
        straight = op in ("input", "scale", "add") or (
            op == "mul" and not all(formula.varies[a] for a in args)
        )
        found.append(formula.varies[k] and (not straight or any(found[a] for a in args)))
        yield found[k]


def _is_loose(flow: Flow, k: int, claim: tuple[float, float]) -> bool:
    """Whether a curve does much more on its operand's intervals than on its true range."""
    table = flow.ranges.tables[k]
    least, most = table.ranges(*np.clip(np.array(claim), table.ends[0], table.ends[-1])[:, None])
    return bool(np.ptp(flow.ranges.hull(k)) > Formulas.LOOSE * (most[0] - least[0]))


def _apart(x: Floats, gap: float = 1e-15) -> Floats:
    """Sorted, without any point that is within the gap of the one before it."""
    x = np.sort(x)
    return x[np.diff(x, prepend=-np.inf) > gap]


def _covering(x: Floats, spans: Floats, weights: Floats) -> Floats:
    """At each point of a grid, the greatest weight of the spans that reach a cell beside it."""
    first = np.maximum(np.searchsorted(x, spans[0], "right") - 1, 0)
    stop = np.searchsorted(x, spans[1], "left") + 1
    found = np.full(len(x), weights.min())
    for box in np.argsort(weights).tolist():
        found[first[box] : stop[box]] = weights[box]
    return found
