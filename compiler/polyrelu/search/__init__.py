"""Proposers of candidates, and their ranking. docs/architecture.md says how to add one."""

from functools import partial

from . import algebraic, fitting, formulas, splines
from .contender import Proposer

# By the effort that adds them.
PROPOSERS: tuple[tuple[Proposer, ...], ...] = (
    (algebraic.propose, formulas.propose),
    (formulas.one_variable, splines.propose, fitting.propose),
    (partial(fitting.propose, effort=8),),
)
