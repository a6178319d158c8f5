"""Proposes square programs whose weights were found by fitting.

Only this file knows of requests and candidates. `runs.py` is the search, `trainer.py` is one run of it,
and `descent.py` is one step.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import ceil, comb

from polyrelu_runtime.proof.subdivision import negligible

from ...passes.attempt import Candidate, Request, roundoff
from ...passes.orders import degree
from ..contender import Contender
from ..settings import Fit
from .goal import Goal
from .runs import Standings, fitted_programs


def propose(request: Request, ranking: Sequence[Contender], effort: float = 1) -> Iterator[Candidate]:
    """`effort` multiplies the work, and picks the seed."""
    inputs, outputs = len(request.target.box), len(request.eps)
    if not request.target.series or not ranking or inputs > Fit.MOST_INPUTS or outputs > Fit.MOST_OUTPUTS:
        return

    def standings() -> Standings:
        excess_depth, size, _ = ranking[0].rank
        programs = [(entry.cost.size, entry.program) for entry in ranking if not entry.program.schedule]
        return Standings(excess_depth, size, programs)

    for program in fitted_programs(_goal(request), standings, effort, seed=ceil(effort)):
        yield Candidate.found("fitted", program)


def _goal(request: Request) -> Goal:
    target, inputs = request.target, len(request.target.box)
    outputs = zip(target.series or (), request.eps, strict=True)
    terms = [key for series, eps in outputs for key in negligible(series, Fit.NEGLIGIBLE * eps)[0]]
    # Each generation of a fit doubles its degree, and the proof expands it.
    provable = (g for g in range(Fit.MOST_GENERATIONS + 1) if comb(inputs + 2**g, inputs) <= Fit.MOST_TERMS)
    single = request.options.dtype != "float64" and request.accuracy > Fit.FLOAT32
    unit, highest = roundoff("float32" if single else "float64"), max(map(degree, terms), default=0)
    return Goal(target.box, target, request.eps, len(terms), highest, max(provable), unit)
