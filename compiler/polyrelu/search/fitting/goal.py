"""All that the fit knows of its task, and the meter of its work."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from polyrelu_runtime.function.problem import Box

from ...analysis.sampling import Floats
from ..settings import Work


class Goal(NamedTuple):
    """`function` gives [outputs, n] values at [inputs, n] points of the unit box.

    `terms` and `degree` are those of a polynomial that is within about `eps` of it.
    """

    box: Box
    function: Callable[[Floats], Floats]
    eps: Floats
    terms: int
    degree: int
    most_generations: int  # that can be proven
    roundoff: float = 0.0  # of the dtype that the network is likely to have


@dataclass
class Meter:
    deadline: float
    spent: float = 0.0

    def spend(self, calls: float = 0, cells: float = 0, products: float = 0) -> None:
        self.spent += calls * Work.CALL + cells * Work.CELL + products * Work.PRODUCT
