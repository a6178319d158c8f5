"""The cheapest gadgets that keep a program within its allowance, under given limits on their depth."""

from __future__ import annotations

from collections import Counter

import numpy as np
from scipy import sparse

from ...analysis.forecast import Conditions, ErrorOf, Outcome
from ...gadgets import knot
from ...gadgets.design import Design, Operand
from ...gadgets.menu import Menu, Wanted, any_design, menu, octave, typical
from ...ir.errors import CandidateError
from ...ir.gadget import Gadget
from ...ir.plan import Limits, Plan, Routing
from ...ir.program import Program, Span, unit_scale, variable_part
from ..attempt import Attempt, roundoff
from .allocation import allocate, prices
from .routing import Router, raw_biases

LONGEST_OPERAND = 24  # weights; any longer operand is gathered, and so has the same menu
MANY_SQUARES = 30  # from here on, what one plan learns about the forecast holds for the next
MOST_ROUNDS = 12
MOST_TIGHTENING, OVERSHOOT = 4.0, 0.002  # in one round; the overshoot doubles with each
COARSEST = 1 / 32  # the error of two pieces, for a width of 1


class Planner:
    def __init__(self, program: Program, attempt: Attempt) -> None:
        request = attempt.request
        self.program, self.attempt, self.options = program, attempt, request.options
        self.forecast = forecast = request.forecast(program, attempt.thorough)
        self.allowance = attempt.allowed(program)
        if not np.all(self.allowance > 0):
            raise CandidateError("it misses the tolerance even with exact squares")
        self.peers = Counter(program.generations[value] for value in forecast.squares)
        self.biases = raw_biases(program, self.options.clamp)
        self.rows = sparse.diags_array(1 / self.allowance[forecast.row_output]) @ forecast.rows
        self.price = prices(self.rows)
        self.tightening = np.ones(len(self.allowance))
        # With each square at its fair share of the error, its readers see about their final ranges.
        fair = dict(zip(forecast.squares, (1 / self.price).tolist(), strict=True))
        self.spans = self._forward(lambda v, span: min(fair[v], COARSEST * (span[1] - span[0]) ** 2)).spans
        if not np.isfinite(list(self.spans.values())).all():
            raise CandidateError("its ranges overflow")
        self.wanted = [self._wanted(value, fair[value]) for value in forecast.squares]

    def _forward(self, error_of: ErrorOf) -> Outcome:
        return self.forecast.forward(Conditions(error_of, roundoff(self.attempt.dtype), self.attempt.widened))

    def _wanted(self, value: int, fair: float) -> Wanted:
        form, span = self.program.numbered[value].form, self.spans[value]
        weights = len(variable_part(form))
        if not self.program.reads_only_inputs(form):
            weights += 1  # for its running sum
        layer_price = round(8 / self.peers[self.program.generations[value]]) / 8
        operand = typical(Operand(span, self.biases.get(value)))
        return Wanted(operand, min(weights, LONGEST_OPERAND), octave(fair, span), None, layer_price)

    def plan(self, limits: Limits, routing: Routing | None, trials: int, trade: bool = False) -> Plan | None:
        """`trials` routings are tried, from this one on. With `trade`, the allocation looks harder."""
        if (found := self._designs(limits, trade)) is None:
            return None
        designs, (spans, errors) = found
        gadgets = {
            value: designs[value].emit(Operand(span, self.biases.get(value)))
            if value in designs
            else self._knot(value, span)
            for value, span in sorted(spans.items())
        }
        router = Router(self.program, gadgets, self.options.clamp)
        routing, timing = router.best(routing, self.options.max_depth, trials)
        return Plan(self.program, spans, gadgets, routing, timing, tuple(errors.tolist()), limits)

    def _knot(self, value: int, span: Span) -> Gadget:
        (read, weight), *others = variable_part(self.program.numbered[value].form).items()
        if others or read >= self.program.inputs:
            return knot.emit(span)
        return knot.emit(span, weight * unit_scale(self.program.box[read : read + 1])[0][0] or 1.0)

    def _designs(self, limits: Limits, trade: bool) -> tuple[dict[int, Design], Outcome] | None:
        squares = self.forecast.squares
        if not squares:
            return {}, self._forward(lambda *_: 0.0)
        layers = [limits[self.program.generations[value] - 1] for value in squares]
        if not all(map(any_design, layers)):
            return None
        menus = [menu(wanted._replace(layers=most)) for wanted, most in zip(self.wanted, layers, strict=True)]
        costs, errors = self._tables(menus)
        tightening = self.tightening if len(squares) >= MANY_SQUARES else np.ones(len(self.allowance))
        for turn in range(MOST_ROUNDS):
            rows = sparse.diags_array(tightening[self.forecast.row_output]) @ self.rows
            if (choice := allocate(rows, self.price * tightening.min(), costs, errors, trade)) is None:
                return None
            designs = {v: each.designs[k] for v, each, k in zip(squares, menus, choice.tolist(), strict=True)}
            outcome = self._forward(lambda value, span, designs=designs: designs[value].error(span))  # type: ignore[misc]
            if np.all(outcome.errors <= self.allowance):
                return designs, outcome
            # Coarse gadgets widen their readers' ranges, and the errors of two operands multiply.
            excess = np.fmin(outcome.errors / self.allowance, MOST_TIGHTENING)
            tightening *= np.where(excess > 1, excess * (1 + OVERSHOOT * 2**turn), 1)
        return None

    def _tables(self, menus: list[Menu]) -> np.typing.NDArray[np.float64]:
        """Costs and errors, each [squares, designs]. Short menus are filled out with infinities."""
        tables = np.full((2, len(menus), max(len(each.costs) for each in menus)), np.inf)
        for k, (value, each) in enumerate(zip(self.forecast.squares, menus, strict=True)):
            tables[:, k, : len(each.costs)] = each.costs, each.errors(self.spans[value])
        return tables
