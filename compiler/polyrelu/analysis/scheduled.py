"""The forecast of a proof along the schedule, from intervals on each small box."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from polyrelu_runtime.function.operations import MAXIMA
from polyrelu_runtime.proof.ranges import OUTWARDS, outwards, reach, scaled
from polyrelu_runtime.proof.rotation import rotations

from ..ir.program import Inner, Product, Program, Span
from .flow import flow_of
from .forecast import Conditions, Outcome
from .sampled import Sampled, stacked, worst_rows
from .sampling import Floats

# Roundings that an operand's range leaves room for. Later ones have passed through long sums.
FIRST_ROUNDINGS, LATER_ROUNDINGS = 128, 20_000
ERROR_MARGIN = 1.02  # on an operand's error, for the rounding that comes with it
INNER_ROUNDINGS = 2000  # by which a curve's operand may pass its ends, if it is not just inputs


class Scheduled:
    def __init__(self, program: Program) -> None:
        assert program.schedule
        self.program, self.flow = program, flow_of(program.schedule, program.box)
        self.squares = program.values_of("square")
        self.products: dict[int, list[Product]] = defaultdict(list)
        for row in program.products:
            self.products[row.node].append(row)
        self.inners = {node: inner for inner in program.inners for node in inner.nodes}
        self.sampled = {inner.nodes[0]: Sampled(inner.program, inner.points) for inner in program.inners}
        self.rows, self.row_output = stacked(self._sensitivities(), self.squares)
        exact = _Run(self, Conditions(lambda *_: 0.0, 0.0, {})).errors() if self._inexact() else 0.0
        self._own = np.zeros(len(program.outputs)) + exact
        self.residual = self._own + np.array(program.schedule.dropped or 0.0)

    def _inexact(self) -> bool:
        return not set(self.flow.rules.values()) <= {"product", "maximum"}

    def _sensitivities(self) -> list[tuple[list[int], Floats]]:
        by_output: list[dict[int, Floats]] = [{} for _ in self.program.outputs]
        for k, gains in self.flow.backwards({node: inner.slope for node, inner in self.inners.items()}):
            for value, weight in self._squares_of(k):
                for output, gain in gains.items():
                    by_output[output][value] = by_output[output].get(value, 0.0) + weight * gain
        boxes = self.flow.ranges.boxes
        return [
            (list(found), worst_rows(np.reshape(list(found.values()), (-1, boxes)).T)) for found in by_output
        ]

    def _squares_of(self, k: int) -> list[tuple[int, float]]:
        """How much each square's error adds to a node's."""
        if self.flow.rules[k] == "product":
            return [(row.value, abs(row.weight)) for row in self.products[k]]
        if k not in self.inners:
            return []
        inner = self.inners[k]
        forecast, outer = self.sampled[inner.nodes[0]], _outer_values(inner)
        table = forecast.rows[np.flatnonzero(forecast.row_output == inner.nodes.index(k))].toarray()
        peaks = table.max(0)
        together = (table[:, peaks > 0] / peaks[peaks > 0]).mean(1).max() if peaks.any() else 0.0
        return [(outer[value], together * peak) for value, peak in zip(forecast.squares, peaks, strict=True)]

    def forward(self, conditions: Conditions) -> Outcome:
        run = _Run(self, conditions)
        return Outcome(run.spans, run.errors() - self._own)


def _outer_values(inner: Inner) -> dict[int, int]:
    return dict(zip(inner.program.values_of("square", "knot"), inner.values, strict=True))


class _Run:
    """One walk along the schedule, which finds each atom's range and each node's error."""

    def __init__(self, forecast: Scheduled, conditions: Conditions) -> None:
        self.forecast, self.conditions, self.flow = forecast, conditions, forecast.flow
        self.of = self.flow.ranges.of
        self.spans: dict[int, Span] = {}
        self.own: dict[int, Floats] = {}
        rules = {"product": self._product, "part": self._part, "maximum": self._maximum, "norm": self._norm}
        for k, rule in self.flow.rules.items():
            if k not in self.own:
                self.own[k] = rules[rule](k) if rule in rules else reach(self.of[k])

    def errors(self) -> Floats:
        return np.array([self._error(root).max() for root in self.flow.ranges.formula.roots])

    def _error(self, k: int) -> Floats:
        return self.flow.error(k, self.own)

    def _claim(self, value: int, span: Floats, error: Floats, size: Floats) -> Span:
        """An atom's range. `size` is that of the terms in its operand."""
        first = self.forecast.program.generations[value] == 1
        rounding = (FIRST_ROUNDINGS if first else LATER_ROUNDINGS) * self.conditions.unit * float(size.max())
        lo, hi = outwards(span, ERROR_MARGIN * error)
        self.spans[value] = self.conditions.span(value, (float(lo.min()), float(hi.max())), rounding)
        return self.spans[value]

    def _product(self, k: int) -> Floats:
        (a, b), total = (self.of[node] for node in self.flow.nodes[k].args), 0.0
        a_error, b_error = map(self._error, self.flow.nodes[k].args)
        for _, value, weight, left, right in self.forecast.products[k]:
            if value not in self.spans:
                x, y = scaled(left, a), scaled(right, b)
                self._claim(value, x + y, abs(left) * a_error + abs(right) * b_error, reach(x) + reach(y))
            total += abs(weight) * self.conditions.error_of(value, self.spans[value])
        return (reach(a) + a_error) * b_error + reach(b) * a_error + total

    def _maximum(self, k: int) -> Floats:
        (op, args, _), (row,) = self.flow.nodes[k], self.forecast.products[k]
        _, left, right = MAXIMA[op]
        p, q = scaled(left, self.of[args[0]]), scaled(right, self.of[args[-1]])
        p_error, q_error = abs(left) * self._error(args[0]), abs(right) * self._error(args[-1])
        self._claim(row.value, scaled(row.left, p - q[::-1]), p_error + q_error, reach(p) + reach(q))
        p_wins, q_wins = p[0] - p_error >= q[1] + q_error, q[0] - q_error >= p[1] + p_error
        return np.maximum(np.where(q_wins, 0, p_error), np.where(p_wins, 0, q_error))

    def _norm(self, k: int) -> Floats:
        rows, args = self.forecast.products[k], self.flow.nodes[k].args
        errors = [self._error(a) for a in args]
        length = self.of[k][1] + errors[0] + errors[1]
        for place, row in enumerate(rows):
            if (step := place // 2) < 2:
                self._claim(row.value, scaled(row.left, self.of[args[step]]), errors[step], length)
            else:
                self._claim(row.value, OUTWARDS * length * rotations()[step - 2].angle, 0 * length, length)
        return np.asarray(errors[0] + errors[1] + rotations()[len(rows) // 2 - 2].error * length)

    def _part(self, k: int) -> Floats:
        inner, (error_of, unit, widened) = self.forecast.inners[k], self.conditions
        outer, operands = _outer_values(inner), self.flow.ranges.operands(k)
        error, beyond = self._error(operands[0]), 0.0
        if len(operands) == 1 and self.flow.nodes[operands[0]].op != "input":
            (lo, hi), seen = self.flow.ranges.hull(operands[0]), outwards(self.of[operands[0]], error)
            passed = max(lo - seen[0].min(), seen[1].max() - hi) + INNER_ROUNDINGS * unit * max(-lo, hi)
            beyond = ERROR_MARGIN * 2 * float(passed) / (hi - lo)
        asked = {value: widened[place] for value, place in outer.items() if place in widened}
        conditions = Conditions(lambda value, span: error_of(outer[value], span), unit, asked)
        spans, errors = self.forecast.sampled[inner.nodes[0]].forward(conditions, beyond)
        self.spans |= {outer[value]: span for value, span in spans.items()}
        self.own |= dict(zip(inner.nodes, inner.miss + inner.slope * error + errors[:, None], strict=True))
        return self.own[k]
