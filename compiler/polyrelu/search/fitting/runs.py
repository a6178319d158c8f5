"""The search: each run starts from a random program or one of the best so far, and settles and prunes it.

Work is counted, not timed, and the seed is fixed, so the same goal gives the same programs.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from math import inf
from typing import NamedTuple

import numpy as np

from ...ir.program import Program
from ..settings import Fit, FitRounds, FitStarts, Work
from .dense import Dense
from .descent import Descent
from .goal import Goal, Meter
from .samples import Samples
from .starts import Start, Starts
from .trainer import Fitted, Trainer


class Standings(NamedTuple):
    """The best candidate's layers past the limit and its size; and programs with their sizes, best first."""

    excess_depth: float
    size: float
    programs: Sequence[tuple[float, Program]]


def fitted_programs(
    goal: Goal, standings: Callable[[], Standings], effort: float, seed: int
) -> Iterator[Program]:
    """`standings` is asked again after each program. `effort` multiplies the work."""
    rng, meter = np.random.default_rng(seed), Meter(effort * Work.MOST)
    samples = Samples(goal, rng, meter)
    starts = Starts(goal, samples, rng)
    if starts.generations > goal.most_generations:
        return
    best, last_gain = standings(), 0.0
    bar = best.size  # in the trainer's own estimates, which may be a little high
    for runs in count():
        if not (parents := _parents(standings())):
            return
        squares = len(parents[0].values_of("square"))
        patience = effort * min(Work.PATIENCE * (squares - 1), Work.MOST_PATIENCE)
        stalled = meter.spent > min(last_gain + patience, Work.PATIENCES * patience)
        unlikely_to_end = meter.spent + Work.LAST_RUN * meter.spent / max(runs, 1) > meter.deadline
        if unlikely_to_end or (stalled and runs >= Work.LEAST_RUNS):
            return
        parent = parents[int(len(parents) * rng.random() ** 2)]
        trainer = Trainer(samples, meter, inf if best.excess_depth else bar)
        fitted = trainer.settle(starts.draw(Dense.of(parent, goal.eps), first=runs == 0))
        if fitted.size < Fit.WORTH_PRUNING * bar:
            fitted = trainer.prune(fitted)
        if fitted.size < Fit.WORTH_RANKING * bar:
            meter.spent += Work.RANKING + Work.RANKING_ROW * len(fitted.dense.weights)
            yield fitted.dense.tidy().program(goal.box, goal.eps)
        now = standings()
        if (now.excess_depth, now.size) < (best.excess_depth, Fit.PROGRESS * best.size):
            best, last_gain, bar = now, meter.spent, max(now.size, fitted.size)


def roughly_fitted(goal: Goal, guess: Program) -> Dense:
    """A spline of one input after a few steps, which show how its pieces err."""
    dense, meter = Dense.of(guess, goal.eps), Meter(inf)
    samples = Samples(goal, np.random.default_rng(0), meter)
    for tolerance in (FitStarts.GUESS_TOLERANCE, FitStarts.ROUGH_TOLERANCE):
        dense = Descent(dense, samples.data(dense), tolerance, 0.0, meter).run(FitRounds.STEPS).dense
    return dense


def best_guess(goal: Goal, guesses: Iterable[Program], bar: float, effort: float) -> Fitted | None:
    """Rough splines of one input are fitted with no new squares. The smallest, if it is below the bar."""
    meter, best = Meter(effort * Work.GUESSES), None
    samples = Samples(goal, np.random.default_rng(0), meter)
    for guess in guesses:
        trainer = Trainer(samples, meter, bar)
        fitted = trainer.settle(Start(Dense.of(guess, goal.eps), FitStarts.GUESS_TOLERANCE, 0.0, 0))
        if fitted.size < Fit.WORTH_PRUNING * bar and (fitted := trainer.prune(fitted)).size < bar:
            best, bar = fitted, fitted.size
        if meter.spent > meter.deadline:
            break
    return best


def _parents(standings: Standings) -> list[Program]:
    """The best few programs of squares alone, unless something else is far ahead of them."""
    found = [
        (size, program)
        for size, program in standings.programs
        if {atom.kind for atom in program.atoms} - {"sum"} == {"square"}
    ]
    if not found or found[0][0] > Fit.HOPELESS * standings.size:
        return []
    return [program for size, program in found[: Fit.PARENTS] if size < Fit.WORST_PARENT * found[0][0]]
