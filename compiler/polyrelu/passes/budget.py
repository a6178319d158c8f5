"""The `budget` pass: a range and a lane for each square, and a routing for the whole."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from math import inf
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..ir.lane import Lane
from ..ir.program import ONE, Program, Routing, unit_scale
from ..ir.sampling import Floats
from .allocation import Choice, allocate, prices
from .analysis import Analysis, Choose, Outcome
from .intervals import Span
from .routing import CLAMP_LAYERS, Router, raw_bias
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


def with_lanes(program: Program, outcome: Outcome, routing: Routing | None = None) -> Program:
    atoms = (
        atom._replace(span=outcome.spans.get(value), lane=outcome.lanes.get(value))
        for value, atom in enumerate(program.atoms, program.inputs)
    )
    return replace(program, atoms=tuple(atoms), routing=routing or Routing())


def budget(program: Program, analysis: Analysis, constraints: Constraints, thorough: bool) -> Plan | None:
    """The smallest plan found within the allowance, or None. If none meets the depth, the shallowest."""
    if not np.all(constraints.allowance > 0):
        return None
    planner = _Planner(program, analysis, constraints, thorough)
    edges = sum(map(len, program.forms)) + 10 * len(program.atoms)
    trials = max(min(int((4e5 if thorough else 6e3) / (edges + 20)), 1500 if thorough else 16), 6 * thorough)
    best = planner.plan((None,) * planner.stages, min(trials, 40))
    if best is None:
        return None

    def rank(plan: Plan | None) -> tuple[float, ...]:
        return (
            (max(plan.depth - (constraints.max_depth or inf), 0), plan.size, plan.depth) if plan else (inf,)
        )

    limits = planner.layers_used(best.program)
    if constraints.max_depth and best.depth > constraints.max_depth:
        limits = planner.squeeze(limits, constraints.max_depth)
        best = min(best, planner.plan(limits, min(trials, 40)) or best, key=rank)
    # Layers cost carriers, so a stage may be better off shorter even with no limit on depth.
    attempts, tried = min(trials // 8, 40) if thorough else 0, {limits}
    while attempts > 0:
        for nearby in planner.neighbours(limits, rank(best)[0] > 0 or best.depth == constraints.max_depth):
            if nearby not in tried and attempts > 0:
                tried.add(nearby)
                attempts -= 1
                if (plan := planner.plan(nearby, min(trials, 40))) and rank(plan) < rank(best):
                    best, limits = plan, nearby
                    break
        else:
            break
    return min(best, planner.routed(best.program, best.errors, trials), key=rank) if trials > 40 else best


class _Planner:
    def __init__(
        self, program: Program, analysis: Analysis, constraints: Constraints, thorough: bool
    ) -> None:
        self.program, self.analysis, self.constraints, self.thorough = (
            program,
            analysis,
            constraints,
            thorough,
        )
        self.stage, scales = program.stages(), list(unit_scale(program.box))
        self.stages = max(self.stage)
        self.column = {value: k for k, value in enumerate(analysis.squares)}
        forms = [program.atoms[value - program.inputs].form for value in analysis.squares]
        self.bias = [None if constraints.clamp else raw_bias(program, form, scales) for form in forms]
        self.weights = [min(len(form.keys() - {ONE}) + (max(form) >= program.inputs), 24) for form in forms]
        self.peers = Counter(self.stage[value] for value in analysis.squares)
        self.rows = sparse.diags_array(1 / constraints.allowance[analysis.row_output]) @ analysis.rows
        self.price = prices(self.rows)
        # The ranges that operands take when each lane has its fair share of the error.
        fair = 1 / self.price
        self.spans = self._forward(
            lambda v, s: Lane(*s, (2 + int(min((s[1] - s[0]) / (8 * fair[self.column[v]]) ** 0.5, 1e9)),))
        ).spans

    def _forward(self, choose: Choose) -> Outcome:
        return self.analysis.forward(choose, self.constraints.unit, self.constraints.widened)

    def plan(self, limits: Limits, trials: int) -> Plan | None:
        squares, spans, allowance = self.analysis.squares, self.spans, self.constraints.allowance
        if not squares:
            return self.routed(with_lanes(self.program, Outcome(spans, {}, allowance)), 0 * allowance, trials)
        zeros = [locate_zero(bias, spans[value]) for value, bias in zip(squares, self.bias, strict=True)]
        menus = [
            menu(Operand(weights, zero, limits[self.stage[v] - 1], round(8 / self.peers[self.stage[v]]) / 8))
            for v, weights, zero in zip(squares, self.weights, zeros, strict=True)
        ]
        cost = np.full((len(squares), max(len(m.cost) for m in menus)), np.inf)
        error, tighten = cost.copy(), np.ones(len(allowance))
        for attempt in range(12):
            for k, (value, options) in enumerate(zip(squares, menus, strict=True)):
                cost[k, : len(options.cost)], error[k, : len(options.cost)] = (
                    options.cost,
                    options.errors(spans[value]),
                )
            rows = sparse.diags_array(tighten[self.analysis.row_output]) @ self.rows
            choice = allocate(rows, self.price * tighten.min(), cost, error, self.thorough)
            if choice is None:
                return None

            def lane(value: int, span: Span, choice: Choice = choice) -> Lane:
                k = self.column[value]
                return menus[k].lane(choice[k], span, zeros[k], self.bias[k])

            outcome = self._forward(lane)
            if np.all(outcome.errors <= allowance):
                return self.routed(with_lanes(self.program, outcome), outcome.errors, trials)
            # Coarse lanes widen their readers' ranges, and the errors of two operands multiply.
            excess = np.nan_to_num(outcome.errors / allowance, nan=4.0)
            tighten *= np.where(excess > 1, np.minimum(excess, 4) * (1 + 0.002 * 2**attempt), 1)
        return None

    def routed(self, program: Program, errors: Floats, trials: int) -> Plan:
        routing, timing = Router(program, self.constraints.clamp).best(self.constraints.max_depth, trials)
        return Plan(replace(program, routing=routing), errors, timing.size, timing.depth)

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

        def cost(layers: Floats) -> Floats:
            radix = 2 ** np.minimum(levels / layers, 40)
            found: Floats = lanes * ((layers - 1) * radix**2 + 2 * layers * radix)
            return found

        for _ in range(
            min(depth - 1 - CLAMP_LAYERS * self.constraints.clamp, int(levels.sum())) - self.stages
        ):
            first = np.where((limits == 1) & (levels > 2), 1.5 * lanes * 2 ** np.minimum(levels, 80), 0)
            limits[np.where(limits < levels, cost(limits) - cost(limits + 1) + first, -np.inf).argmax()] += 1
        return tuple(map(int, limits))

    def neighbours(self, limits: Limits, tight: bool) -> Iterator[Limits]:
        """One stage a layer shorter; and, when depth is `tight`, another a layer longer."""
        layers, step = np.array(limits), np.eye(len(limits), dtype=int)
        for shorter in np.flatnonzero(layers > 1):
            yield tuple((layers - step[shorter]).tolist())
        for longer in range(len(limits)) if tight else ():
            yield from (tuple((layers - step[k] + step[longer]).tolist()) for k in np.flatnonzero(layers > 1))
            yield tuple((layers + step[longer]).tolist())
