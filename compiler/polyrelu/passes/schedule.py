"""The `schedule` pass. `orders.py` has the orders of multiplication that a candidate may ask for."""

from __future__ import annotations

from polyrelu_runtime.function.formula import Formula

from ..ir.schedule import Schedule
from .attempt import Attempt


def schedule(formula: Formula, attempt: Attempt) -> Schedule:
    return (attempt.candidate.order or Schedule)(formula)
