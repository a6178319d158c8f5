"""What the two strategies share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from math import inf

import numpy as np

from ..ir.graph import Stage
from ..ir.sampling import Floats
from ..pipeline import Built, Pipeline
from ..search.ranking import Progress
from ..search.textbook import Theorem

Tolerance = tuple[float, ...]


class Strategy(ABC):
    """`forecast` is the size expected without rounding.

    For the message when nothing is accepted, it keeps each dtype's `nearest` proven bound, the
    `least_depth` seen and the checker's last `fault`.
    """

    eps: Tolerance
    forecast = inf
    theorem: Theorem | None = None

    def __init__(self, pipeline: Pipeline, progress: Progress) -> None:
        self.pipeline, self.progress = pipeline, progress
        self.nearest: dict[str, Floats] = {}
        self.least_depth, self.fault = inf, ""

    @abstractmethod
    def certify(self, dtype: str, ceiling: float) -> Built | None:
        """The smallest network that the checker accepts. Those above the ceiling need not be tried."""

    @abstractmethod
    def relaxed(self, eps: Tolerance) -> Strategy:
        """A quick attempt at another tolerance."""

    def excess(self, bounds: Floats | Tolerance) -> float:
        """The worst ratio of a bound to its tolerance."""
        return float(np.max(np.divide(bounds, self.eps)))

    def build(self, stages: dict[str, Stage], dtype: str) -> tuple[Built, bool]:
        """The network, and whether its proven bound meets the tolerance."""
        built = self.pipeline.build(stages, self.eps, dtype)
        proven = np.array(built.proof.proven)
        self.nearest[dtype] = min(proven, self.nearest.get(dtype, proven), key=self.excess)
        return built, bool(np.all(proven <= self.eps))

    def shallow_enough(self, depth: int) -> bool:
        self.least_depth = min(self.least_depth, depth)
        return depth <= (self.pipeline.options.max_depth or inf)
