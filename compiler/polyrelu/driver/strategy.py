"""What the two strategies share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from math import inf

import numpy as np

from .. import passes
from ..analysis.sampling import Floats
from ..passes.attempt import Attempt, Request
from ..search.ranking import Progress
from ..search.textbook import Theorem
from .proving import Built, build


class Strategy(ABC):
    """`forecast` is the size expected without rounding.

    For the message when nothing is accepted, it keeps each dtype's `nearest` proven bound, and the last
    `fault` that stopped a candidate.
    """

    forecast = inf
    theorem: Theorem | None = None

    def __init__(self, request: Request, progress: Progress) -> None:
        self.request, self.progress = request, progress
        self.nearest: dict[str, Floats] = {}
        self.fault = ""

    @abstractmethod
    def certify(self, dtype: str, ceiling: float) -> Built | None:
        """The smallest network that the checker accepts. Those above the ceiling need not be tried."""

    @abstractmethod
    def account(self, winner: Built | None) -> list[str]:
        """Lines that tell how each candidate fared."""

    def excess(self, bounds: Floats | tuple[float, ...]) -> float:
        """The worst ratio of a bound to its tolerance."""
        return float(np.max(bounds / self.request.eps))

    def build(self, attempt: Attempt, done: passes.Stages) -> Built:
        built = build(attempt, done)
        proven = np.array(built.proof.proven)
        self.nearest[attempt.dtype] = min(proven, self.nearest.get(attempt.dtype, proven), key=self.excess)
        return built
