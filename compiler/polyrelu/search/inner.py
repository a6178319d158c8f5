"""A polynomial within a schedule, as a problem of its own for the search."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from polyrelu_runtime.function.problem import Box

from ..analysis.flow import flow_of
from ..analysis.sampled import extremes
from ..ir.errors import CandidateError
from ..ir.program import Inner, Program
from ..ir.schedule import Schedule
from ..passes.attempt import Request
from ..passes.square.products import product_by_product
from . import algebraic, fitting, splines
from .contender import Contender
from .ranking import Ranking
from .settings import Fit

PROOF_SLACK = 0.005  # of the tolerance


@dataclass(frozen=True)
class Subproblem:
    """The request's outputs are these `nodes` of the schedule, and its inputs their operands."""

    request: Request
    nodes: list[int]

    def search(self, effort: float, ceiling: float) -> list[Contender]:
        """Best first. With no effort, or no hope of a size below the ceiling, only algebra is tried."""
        if not self.request.target.series:
            raise CandidateError("a part of it has too many terms")
        ranking = Ranking(self.request)
        ranking.hear([lambda *_: algebraic.expanded(self.request)])
        if effort and ranking.ranked and ranking.ranked[0].cost.size * Fit.MOST_GAIN < ceiling:
            ranking.hear([splines.propose, partial(fitting.propose, effort=effort)])
        return ranking.ranked

    def inner(self, program: Program, schedule: Schedule, boxes: int) -> Inner:
        target, nodes = self.request.target, self.nodes
        points = np.hstack([target.points, extremes(program, target)])
        miss = self.request.forecast(program, True).residual[:, None] + np.zeros(boxes)
        rows = [k for k, node in enumerate(nodes) if node in schedule.parts and node not in nodes[:k]]
        program = replace(program, outputs=tuple(program.outputs[k] for k in rows)).pruned()
        return Inner(tuple(nodes[k] for k in rows), program, points, miss[rows])


def assembled(box: Box, solved: Iterable[tuple[Subproblem, Program]], schedule: Schedule) -> Program:
    boxes = flow_of(schedule, box).ranges.boxes
    inners = [problem.inner(program, schedule, boxes) for problem, program in solved]
    return product_by_product(schedule, box, inners=inners)
