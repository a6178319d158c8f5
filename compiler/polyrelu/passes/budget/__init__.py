"""The `budget` pass: a range and a gadget for each square and knot, and a routing for the whole."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...analysis.sampling import Floats
from ...ir.errors import CandidateError
from ...ir.gadget import Gadget
from ...ir.plan import CLAMP_LAYERS, Limits, Plan
from ...ir.program import Program
from ..attempt import Attempt
from .planner import Planner
from .routing import Router

QUICK, THOROUGH = 5e3, 1.5e5  # about how many weights the search for a routing may visit
FEW_TRIALS, MOST_TRIALS = 30, 1500  # routings: for a first plan, and for the last
TRIALS_PER_LIMITS, MOST_LIMITS = 15, 60  # what one more set of limits counts as, and the most that are tried
DEPTH_TRIALS = 12  # for each of those, where depth is limited and so the routing has to follow
CLAIMED = 0.99  # of a uniform gadget's range, so that rounding stays inside it


def budget(program: Program, attempt: Attempt) -> Plan:
    """The smallest plan found within the tolerance. If none meets the limit on depth, the shallowest."""
    if attempt.candidate.uniform:
        return _uniform(program, attempt.candidate.uniform, attempt.request.options.clamp)
    planner, max_depth = Planner(program, attempt), attempt.request.options.max_depth
    per_trial = sum(map(len, program.forms)) + 10 * len(program.atoms) + 20
    trials = min(int((THOROUGH if attempt.thorough else QUICK) / per_trial), MOST_TRIALS)
    unlimited = (None,) * max(program.generations)

    best = attempt.like and planner.plan(attempt.like.limits, attempt.like.routing, 0)
    best = best or planner.plan(unlimited, None, min(trials, FEW_TRIALS))
    if best is None:
        raise CandidateError("even the finest gadgets miss the tolerance")

    def better(plan: Plan | None) -> bool:
        assert best
        return plan is not None and plan.cost.rank(max_depth) < best.cost.rank(max_depth)

    limits = _layers_used(best)
    if max_depth and best.cost.depth > max_depth:
        layers = max_depth - 1 - (CLAMP_LAYERS if attempt.request.options.clamp else 0)
        limits = _squeezed(limits, [planner.peers[g + 1] for g in range(len(limits))], layers)
        if (plan := planner.plan(limits, None, min(trials, FEW_TRIALS))) and better(plan):
            best = plan
    # Layers cost carriers, so a generation may be better off shorter even with no limit on depth.
    tried, queue = {limits}, list(_neighbours(limits, bool(max_depth)))
    while queue and len(tried) <= min(trials // TRIALS_PER_LIMITS, MOST_LIMITS):
        if (limits := queue.pop(0)) not in tried:
            tried.add(limits)
            if (plan := planner.plan(limits, best.routing, DEPTH_TRIALS if max_depth else 0)) and better(
                plan
            ):
                best, queue = plan, list(_neighbours(limits, bool(max_depth)))
    if trials > FEW_TRIALS and (plan := planner.plan(best.limits, best.routing, trials, trade=True)):
        best = plan if better(plan) else best
    return best


def _uniform(program: Program, gadget: Gadget, clamp: bool) -> Plan:
    gadgets = dict.fromkeys(program.values_of("square"), gadget)
    spans = dict.fromkeys(gadgets, (CLAIMED * gadget.start, -CLAIMED * gadget.start))
    router = Router(program, gadgets, clamp)
    routing = router.waiting()
    return Plan(program, spans, gadgets, routing, router.time(routing), (0.0,) * len(program.outputs))


def _layers_used(plan: Plan) -> Limits:
    generations = plan.program.generations
    used = [1] * max(generations)
    for value, gadget in plan.gadgets.items():
        used[generations[value] - 1] = max(used[generations[value] - 1], gadget.depth)
    return tuple(used)


def _squeezed(used: Limits, squares: list[int], layers: int) -> Limits:
    """Hand out the layers one by one, each to the generation whose lanes it shrinks most."""
    halvings, limits = np.array(used, float), np.ones(len(used))

    def estimate(depth: Floats) -> Floats:
        """Each level of radix R takes about R² + 2R nonzeros, and the first has no R²."""
        radix = 2 ** np.minimum(halvings / depth, 40)
        found: Floats = squares * ((depth - 1) * radix**2 + 2 * depth * radix)
        return found

    for _ in range(min(layers, int(halvings.sum())) - len(used)):
        gain = estimate(limits) - estimate(limits + 1)
        # A second layer looks like a small gain, but it opens the way to the third.
        gain += np.where((limits == 1) & (halvings > 2), 0.75 * estimate(limits), 0)
        limits[np.where(limits < halvings, gain, -np.inf).argmax()] += 1
    return tuple(map(int, limits))


def _neighbours(limits: Limits, tight: bool) -> Iterator[Limits]:
    """One generation a layer shorter; and, when depth is `tight`, another a layer longer."""
    layers, step = np.array(limits), np.eye(len(limits), dtype=int)
    for shorter in np.flatnonzero(layers > 1):
        yield tuple((layers - step[shorter]).tolist())
    for longer in range(len(limits)) if tight else ():
        yield from (tuple((layers - step[k] + step[longer]).tolist()) for k in np.flatnonzero(layers > 1))
        yield tuple((layers + step[longer]).tolist())
