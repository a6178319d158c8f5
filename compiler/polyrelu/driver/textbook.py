"""The textbook strategy has one candidate, so the only choice is whether rounding needs another level."""

from __future__ import annotations

from time import perf_counter

from polyrelu_runtime.errors import ProofError

from ..ir.graph import Stage
from ..passes.shapes import MOST_LEVELS
from ..pipeline import Built, Pipeline
from ..search import textbook
from ..search.ranking import Progress
from .strategy import Strategy, Tolerance


class Textbook(Strategy):
    theorem: textbook.Theorem

    def __init__(self, pipeline: Pipeline, eps: Tolerance | None, progress: Progress) -> None:
        super().__init__(pipeline, progress)
        self.theorem = textbook.theorem(pipeline.target, eps, pipeline.options.eta)
        self.eps = eps or tuple(float(bound or self.theorem.eta) for bound in self.theorem.bounds)
        self.chains, self.levels = (
            textbook.candidate(self.theorem, pipeline.target),
            textbook.levels(self.theorem.eta),
        )

    def relaxed(self, eps: Tolerance) -> Strategy:
        return Textbook(self.pipeline, eps, self.progress)

    def stages(self, levels: int) -> dict[str, Stage]:
        start = perf_counter()
        plan = textbook.plan(self.chains, levels, self.pipeline.options.clamp)
        return self.pipeline.stages(self.chains, self.chains.program, plan, perf_counter() - start)

    def certify(self, dtype: str, ceiling: float) -> Built | None:
        if self.theorem.blocks and self.levels > MOST_LEVELS:
            return None
        for levels in (self.levels, self.levels + 1):
            self.progress(f"proving in {dtype}", None)
            try:
                built, met = self.build(self.stages(levels), dtype)
            except ProofError as fault:
                self.fault = str(fault)
                return None
            if not self.shallow_enough(built.proof.network.depth) or self.excess(built.proof.proven) > 2:
                return None
            if met:
                return built
        return None
