"""The forecast of a proof along the schedule, from intervals."""

from __future__ import annotations

from collections import defaultdict

import numpy as np
from scipy.sparse import csr_array

from ..ir.program import Product, Program, Span
from .forecast import Conditions, Outcome
from .intervals import node_spans, reach, scaled

# Roundings that an operand's range leaves room for. Later ones have passed through long sums.
FIRST_ROUNDINGS, LATER_ROUNDINGS = 128, 20_000
ERROR_MARGIN = 1.02  # on an operand's error, for the rounding that comes with it


class Scheduled:
    def __init__(self, program: Program) -> None:
        assert program.schedule
        self.program, self.formula = program, program.schedule.formula
        self.residual = np.array(program.schedule.dropped or [0.0] * len(program.outputs))
        self.spans = node_spans(self.formula, program.box)
        self.factors = [abs(float(value)) if op == "scale" else 1.0 for op, _, value in self.formula.nodes]
        self.products: dict[int, list[Product]] = defaultdict(list)
        for row in program.products:
            self.products[row.node].append(row)
        self.squares = program.values_of("square")
        self.rows, self.row_output = self._sensitivities(), np.arange(len(program.outputs))

    def _sensitivities(self) -> csr_array:
        column = {value: k for k, value in enumerate(self.squares)}
        gains: dict[int, dict[int, float]] = defaultdict(lambda: defaultdict(float))  # by node and output
        for output, root in enumerate(self.formula.roots):
            gains[root][output] += 1
        cells = []
        for k, (op, args, _) in reversed(list(enumerate(self.formula.nodes))):
            factors = (
                [reach(self.spans[a]) for a in args[::-1]] if op == "mul" else [self.factors[k]] * len(args)
            )
            for output, gain in gains.pop(k, {}).items():
                for row in self.products.get(k, ()):
                    cells.append((gain * abs(row.weight), output, column[row.value]))
                for arg, factor in zip(args, factors, strict=True):
                    gains[arg][output] += gain * factor
        table = np.array(cells).reshape(-1, 3).T
        return csr_array((table[0], table[1:].astype(int)), shape=(len(self.residual), len(column)))

    def forward(self, conditions: Conditions) -> Outcome:
        errors: list[float] = []
        spans, own_errors = dict[int, Span](), dict[int, float]()
        for k, (op, args, _) in enumerate(self.formula.nodes):
            if op != "mul":
                errors.append(self.factors[k] * sum([errors[a] for a in args]))
                continue
            a, b = args
            total = (
                reach(self.spans[a]) * errors[b] + reach(self.spans[b]) * errors[a] + errors[a] * errors[b]
            )
            for _, value, weight, left, right in self.products.get(k, ()):
                if value not in spans:
                    x, y = scaled(left, self.spans[a]), scaled(right, self.spans[b])
                    spread = abs(left) * errors[a] + abs(right) * errors[b]
                    first = self.program.generations[value] == 1
                    rounding = (FIRST_ROUNDINGS if first else LATER_ROUNDINGS) * conditions.unit
                    margin = ERROR_MARGIN * spread + rounding * (reach(x) + reach(y))
                    spans[value] = conditions.span(value, (x[0] + y[0], x[1] + y[1]), margin)
                    own_errors[value] = conditions.error_of(value, spans[value])
                total += abs(weight) * own_errors[value]
            errors.append(total)
        return Outcome(spans, np.array([errors[root] for root in self.formula.roots]))
