"""The formula in the order in which the network will work it out."""

from __future__ import annotations

from dataclasses import dataclass

from polyrelu_runtime.function.formula import Formula


@dataclass(frozen=True)
class Schedule:
    """`dropped` bounds, for each output, the small terms that were left out; it is empty if none were."""

    formula: Formula
    dropped: tuple[float, ...] = ()
