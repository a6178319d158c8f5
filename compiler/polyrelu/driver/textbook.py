"""The textbook strategy has one candidate, so the only choice is whether rounding needs another level."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from polyrelu_runtime.errors import ProofError

from ..gadgets.lane import MOST_LEVELS
from ..ir.errors import CandidateError
from ..passes.attempt import Attempt, Request
from ..search import textbook
from ..search.ranking import Progress
from .proving import Built
from .strategy import Strategy

HOPELESS = 2  # times the tolerance: a level more cannot make up for so much rounding


class Textbook(Strategy):
    theorem: textbook.Theorem

    def __init__(self, request: Request, progress: Progress) -> None:
        """With an eta, the request's tolerance is replaced by the theorem's bound."""
        self.theorem = figures = textbook.theorem(request.target, request.eps.tolist(), request.options.eta)
        if request.options.eta:
            request = replace(
                request, eps=np.array([float(bound or figures.eta) for bound in figures.bounds])
            )
        super().__init__(request, progress)
        self.levels = textbook.levels(figures.eta)

    def attempt(self, dtype: str = "float64", spare_levels: int = 0) -> Attempt:
        candidate = textbook.candidate(self.theorem, self.request.target.box, self.levels + spare_levels)
        return Attempt(self.request, candidate, dtype)

    def certify(self, dtype: str, ceiling: float) -> Built | None:
        if self.theorem.blocks and self.levels > MOST_LEVELS:
            return None
        for spare_levels in (0, 1):
            self.progress(f"proving in {dtype}", None)
            try:
                built = self.build(self.attempt(dtype, spare_levels), {})
            except (CandidateError, ProofError) as fault:
                self.fault = str(fault)
                return None
            too_deep = built.cost.rank(self.request.options.max_depth)[0] > 0
            if too_deep or self.excess(built.proof.proven) > HOPELESS:
                return None
            if built.meets_tolerance:
                return built
        return None

    def account(self, winner: Built | None) -> list[str]:
        return ["the textbook strategy has one candidate: a chain for each monomial"]
