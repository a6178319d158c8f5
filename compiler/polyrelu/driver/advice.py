"""Why a request cannot be met, and what can. Whatever is offered has really been proven."""

from __future__ import annotations

from dataclasses import replace
from math import inf

import numpy as np

from ..analysis.sampling import Floats
from ..search.ranking import quiet
from .proving import Built, round_up
from .strategy import Strategy

MOST_TRIES = 12  # at a looser tolerance, each about four times the one before
LONG = 20_000  # nodes, from which a formula gets one try
MOST_NAMED = 8  # outputs


def explain(strategy: Strategy) -> str:
    options, names = strategy.request.options, strategy.request.target.problem.outputs
    dtype = "float32" if options.dtype == "float32" else "float64"
    if options.max_depth and (depth := _least_depth(strategy, dtype, options.max_depth)):
        return f"depth {options.max_depth} cannot be met; the least depth found is {depth}"
    message = f"the tolerance cannot be proven in {dtype}" + (" at that depth" if options.max_depth else "")
    advice = ", or use float64" if dtype == "float32" else ""
    if (eps := _looser(strategy, dtype)) is None:
        cause = strategy.fault or "no network fits in it"
        return f"{message}: {cause}; loosen it or rescale the problem{advice}"
    figures = [f"{e:g} on {name}" if len(names) > 1 else f"{e:g}" for name, e in zip(names, eps, strict=True)]
    shown = [*figures[:MOST_NAMED], "…"] if len(figures) > MOST_NAMED else figures
    return f"{message}; eps {', '.join(shown)} can be{advice}"


def _again(strategy: Strategy, eps: Floats, max_depth: int | None, effort: int) -> Strategy:
    options = replace(strategy.request.options, max_depth=max_depth, effort=effort, eta=None)
    return type(strategy)(replace(strategy.request, eps=eps, options=options), quiet)


def _least_depth(strategy: Strategy, dtype: str, refused: int) -> int | None:
    """By bisection, between the depth that was refused and that of the network with no limit."""

    def within(max_depth: int | None, effort: int = 0) -> Built | None:
        strategy.progress("looking for the least depth", None)
        return _again(strategy, strategy.request.eps, max_depth, effort).certify(dtype, inf)

    if (free := within(None)) is None:
        return None
    least = int(free.cost.depth)
    while least - refused > 1:
        if built := within(middle := (refused + least) // 2):
            least = int(built.cost.depth)
        else:
            refused = middle
    # A longer search may find splines, which are shallower.
    effort, asked = min(strategy.request.options.effort, 1), strategy.request.options.max_depth or 0
    while effort and least - 1 > asked and (built := within(least - 1, effort)):
        least = int(built.cost.depth)
    return least


def _looser(strategy: Strategy, dtype: str) -> Floats | None:
    target, max_depth = strategy.request.target, strategy.request.options.max_depth
    trial = np.maximum(4 * float(np.finfo(dtype).eps) * abs(target.values).max(1), 1e-280)
    for _ in range(MOST_TRIES if len(target.formula.nodes) < LONG else 1):
        trial, before = 2 * np.maximum(trial, strategy.nearest.get(dtype, 0.0)), strategy.request.eps
        eps = np.where(trial > before, [round_up(each, 1) for each in trial], before)
        if np.any(eps != before) and (strategy := _again(strategy, eps, max_depth, 0)).certify(dtype, inf):
            return eps
        trial = 2 * np.maximum(trial, eps)
    return None
