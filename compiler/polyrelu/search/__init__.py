"""Proposers of candidates, and their ranking. docs/architecture.md says how to add one."""

from functools import partial

from . import algebraic, fitting, formulas, splines, structure
from .contender import Proposer

# By the effort that adds them.
PROPOSERS: tuple[tuple[Proposer, ...], ...] = (
    (partial(structure.propose, effort=0), algebraic.propose, formulas.propose),
    (partial(structure.propose, effort=1), splines.propose, fitting.propose),
    (partial(structure.propose, effort=2), partial(fitting.propose, effort=8)),
)
