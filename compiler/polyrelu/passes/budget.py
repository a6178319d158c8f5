"""The `budget` pass: a range and a lane for each square, and a routing for the whole."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..ir.lane import Lane
from ..ir.program import ONE, Program, Routing, unit_scale
from ..ir.sampling import Floats
from .allocation import allocate, prices
from .analysis import Analysis, Choose, Outcome
from .intervals import Span
from .routing import CLAMP_LAYERS, Router, cost, raw_bias
from .shapes import Operand, locate_zero, menu

Limits = tuple[int | None, ...]  # the most layers for the lanes of each stage


@dataclass(frozen=True)
class Constraints:
    """`allowance` is the error that each output may take from lanes; `unit` is the dtype's roundoff."""

    allowance: Floats
    unit: float
    max_depth: int | None = None
    clamp: bool = False
    widened: dict[int, Span] = field(default_factory=dict)


class Plan(NamedTuple):
    program: Program
    errors: Floats  # forecast, from the lanes alone
    size: int
    depth: int
    limits: Limits = ()


def _with_lanes(program: Program, outcome: Outcome) -> Program:
    atoms = (
        atom._replace(span=outcome.spans.get(value), lane=outcome.lanes.get(value))
        for value, atom in enumerate(program.atoms, program.inputs)
    )
    return replace(program, atoms=tuple(atoms))


def budget(
    program: Program, analysis: Analysis, constraints: Constraints, work: float, like: Plan | None = None
) -> Plan | None:
    """The smallest plan found within the allowance, or None. If none meets the depth, the shallowest.

    `work` is about how many edges the search may visit. It starts from a plan `like` this one, if given.
    """
    if not np.all(constraints.allowance > 0):
        return None
    planner, depth = _Planner(program, analysis, constraints), constraints.max_depth
    trials = min(int(work / (sum(map(len, program.forms)) + 10 * len(program.atoms) + 20)), 1500)
    rank = partial(cost, max_depth=depth)
    if like:
        best = planner.plan(like.limits, like.program.routing, 0)
    else:
        best = planner.plan((None,) * planner.stages, None, min(trials, 30))
    if best is None:
        return planner.plan((None,) * planner.stages, None, trials) if like else None
    limits = planner.layers_used(best.program)
    if depth and best.depth > depth:
        limits = planner.squeeze(limits, depth)
        best = min(best, planner.plan(limits, None, min(trials, 30)) or best, key=rank)
    # Layers cost carriers, so a stage may be better off shorter even with no limit on depth.
    tried, queue = {limits}, list(planner.neighbours(limits, depth is not None))
    while queue and len(tried) <= min(trials // 15, 60):
        if (nearby := queue.pop(0)) not in tried:
            tried.add(nearby)
            if (plan := planner.plan(nearby, best.program.routing, 12 if depth else 0)) and rank(plan) < rank(
                best
            ):
                best, queue = plan, list(planner.neighbours(nearby, depth is not None))
    if trials > 30:
        best = min(
            best, planner.plan(best.limits, best.program.routing, trials, trade=True) or best, key=rank
        )
    return best


class _Planner:
    def __init__(self, program: Program, analysis: Analysis, constraints: Constraints) -> None:
        self.program, self.analysis, self.constraints = program, analysis, constraints
        self.stage, scales = program.stages(), list(unit_scale(program.box))
        self.stages = max(self.stage)
        self.column = {value: k for k, value in enumerate(analysis.squares)}
        forms = [program.atoms[value - program.inputs].form for value in analysis.squares]
        self.bias = [None if constraints.clamp else raw_bias(program, form, scales) for form in forms]
        self.weights = [min(len(form.keys() - {ONE}) + (max(form) >= program.inputs), 24) for form in forms]
        self.peers = Counter(self.stage[value] for value in analysis.squares)
        self.rows = sparse.diags_array(1 / constraints.allowance[analysis.row_output]) @ analysis.rows
        self.price = prices(self.rows)
        self.tighten = np.ones(len(constraints.allowance))
        self.spans = self._forward(self._fair_lane).spans

    def _fair_lane(self, value: int, span: Span) -> Lane:
        """One with its fair share of the error, to learn what ranges its readers will see."""
        pieces = (span[1] - span[0]) * (self.price[self.column[value]] / 8) ** 0.5
        return Lane(*span, (2 + int(min(1e9, pieces)),))

    def _forward(self, choose: Choose) -> Outcome:
        return self.analysis.forward(choose, self.constraints.unit, self.constraints.widened)

    def plan(self, limits: Limits, routing: Routing | None, trials: int, trade: bool = False) -> Plan | None:
        outcome = self._lanes(limits, trade) if self.analysis.squares else self._forward(self._fair_lane)
        if outcome is None:
            return None
        program = _with_lanes(self.program, outcome)
        routing, timing = Router(program, self.constraints.clamp).best(
            routing, self.constraints.max_depth, trials
        )
        return Plan(replace(program, routing=routing), outcome.errors, timing.size, timing.depth, limits)

    def _lanes(self, limits: Limits, trade: bool) -> Outcome | None:
        squares, allowance = self.analysis.squares, self.constraints.allowance
        zeros = [locate_zero(bias, self.spans[value]) for value, bias in zip(squares, self.bias, strict=True)]
        menus = [
            menu(Operand(weights, zero, limits[self.stage[v] - 1], round(8 / self.peers[self.stage[v]]) / 8))
            for v, weights, zero in zip(squares, self.weights, zeros, strict=True)
        ]
        costs, error = np.full((2, len(squares), max(len(options.cost) for options in menus)), np.inf)
        for k, (value, options) in enumerate(zip(squares, menus, strict=True)):
            costs[k, : len(options.cost)] = options.cost
            error[k, : len(options.cost)] = options.errors(self.spans[value])

        def lane(value: int, span: Span) -> Lane:
            k = self.column[value]
            return menus[k].lane(chosen[k], span, zeros[k], self.bias[k])

        tighten = np.ones(len(allowance)) if len(squares) < 30 else self.tighten
        for attempt in range(12):
            rows = sparse.diags_array(tighten[self.analysis.row_output]) @ self.rows
            if (choice := allocate(rows, self.price * tighten.min(), costs, error, trade)) is None:
                return None
            chosen = choice.tolist()
            outcome = self._forward(lane)
            if np.all(outcome.errors <= allowance):
                return outcome
            # Coarse lanes widen their readers' ranges, and the errors of two operands multiply.
            excess = np.nan_to_num(outcome.errors / allowance, nan=4.0)
            tighten *= np.where(excess > 1, np.minimum(excess, 4) * (1 + 0.002 * 2**attempt), 1)
        return None

    def layers_used(self, program: Program) -> Limits:
        used = [1] * self.stages
        for value, atom in enumerate(program.atoms, program.inputs):
            if atom.lane:
                used[self.stage[value] - 1] = max(used[self.stage[value] - 1], len(atom.lane.radices))
        return tuple(used)

    def squeeze(self, wanted: Limits, depth: int) -> Limits:
        """Share the layers between the stages, each to the one whose lanes it shrinks most."""
        levels, limits = np.array(wanted, float), np.ones(self.stages)
        lanes = np.array([self.peers[stage + 1] for stage in range(self.stages)])

        def nonzeros(layers: Floats) -> Floats:
            radix = 2 ** np.minimum(levels / layers, 40)
            found: Floats = lanes * ((layers - 1) * radix**2 + 2 * layers * radix)
            return found

        for _ in range(
            min(depth - 1 - CLAMP_LAYERS * self.constraints.clamp, int(levels.sum())) - self.stages
        ):
            first = np.where((limits == 1) & (levels > 2), 1.5 * lanes * 2 ** np.minimum(levels, 80), 0)
            limits[
                np.where(limits < levels, nonzeros(limits) - nonzeros(limits + 1) + first, -np.inf).argmax()
            ] += 1
        return tuple(map(int, limits))

    def neighbours(self, limits: Limits, tight: bool) -> Iterator[Limits]:
        """One stage a layer shorter; and, when depth is `tight`, another a layer longer."""
        layers, step = np.array(limits), np.eye(len(limits), dtype=int)
        for shorter in np.flatnonzero(layers > 1):
            yield tuple((layers - step[shorter]).tolist())
        for longer in range(len(limits)) if tight else ():
            yield from (tuple((layers - step[k] + step[longer]).tolist()) for k in np.flatnonzero(layers > 1))
            yield tuple((layers + step[longer]).tolist())
