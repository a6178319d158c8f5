"""Chooses among candidates and dtypes. Nothing is chosen until the checker has accepted it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf
from time import perf_counter

import numpy as np
from threadpoolctl import threadpool_limits

from polyrelu_runtime.errors import ProofError, UnmetError
from polyrelu_runtime.proof import Proof
from polyrelu_runtime.proof.program import RangeError
from polyrelu_runtime.statement import Problem

from .ir.graph import Stage
from .ir.program import Program
from .options import Options
from .passes.budget import budget
from .passes.intervals import Span
from .pipeline import Built, Pipeline, round_up
from .search import textbook
from .search.candidate import THOROUGH, Ranked, Request
from .search.ranking import Progress, search

FLOAT32_PREMIUM = 1.25  # how much larger a float32 network may be and still be preferred
Tolerance = tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Compiled:
    """`float32_eps` is a tolerance that float32 can meet, where float64 was chosen and one was found."""

    file: bytes
    proof: Proof
    stages: dict[str, Stage]
    theorem: textbook.Theorem | None
    float32_eps: Tolerance | None


def compile_problem(
    problem: Problem, eps: Tolerance | None, rel_eps: Tolerance, options: Options, progress: Progress
) -> Compiled:
    """`rel_eps` applies if there is neither `eps` nor an eta."""
    # One thread, so that sums keep their order and the same input gives the same bytes.
    with threadpool_limits(1), np.errstate(all="ignore"):
        pipeline = Pipeline(problem, options)
        strategy = _strategy(pipeline, eps, rel_eps, progress)
        built = _choose_dtype(strategy, options.dtype)
        if built is None:
            raise UnmetError(_explain(strategy))
        file, proof = pipeline.finish(built)
        nearest = strategy.nearest.get("float32") if proof.network.dtype == "float64" else None
        float32_eps = nearest and tuple(
            round_up(max(2 * b, e), 2) for b, e in zip(nearest, strategy.eps, strict=True)
        )
        return Compiled(file, proof, built.stages, strategy.theorem, float32_eps)


def textbook_stages(
    problem: Problem, eps: Tolerance | None, rel_eps: Tolerance, options: Options
) -> tuple[dict[str, Stage], textbook.Theorem]:
    """The construction with real weights and no proof, which can be counted far below float64's reach."""
    strategy = _strategy(Pipeline(problem, options), eps, rel_eps, lambda *_: None)
    assert isinstance(strategy, Textbook) and strategy.theorem
    return strategy.stages(textbook.levels(strategy.theorem.eta), 0.0), strategy.theorem


def _strategy(pipeline: Pipeline, eps: Tolerance | None, rel_eps: Tolerance, progress: Progress) -> Strategy:
    if eps is None and pipeline.options.eta is None:
        progress("measuring the range", None)
        shares = zip(rel_eps, pipeline.target.half_ranges(), strict=True)
        eps = tuple(-round_up(-float(f"{share * half:.14e}") * (1 + 1e-15), 3) for share, half in shares)
        if not all(0 < e < inf for e in eps):
            raise UnmetError("the tolerance is out of float64's range; rescale the polynomial")
    if pipeline.options.strategy == "textbook":
        return Textbook(pipeline, eps, progress)
    assert eps
    return Best(pipeline, eps, progress, pipeline.options.effort)


def _choose_dtype(strategy: Strategy, dtype: str) -> Built | None:
    if dtype != "auto":
        return strategy.certify(dtype, inf)
    single = strategy.certify("float32", FLOAT32_PREMIUM * 1.1 * strategy.forecast)
    if single and single.proof.network.size <= FLOAT32_PREMIUM * strategy.forecast:
        return single
    double = strategy.certify("float64", inf)
    if single and (not double or single.proof.network.size <= FLOAT32_PREMIUM * double.proof.network.size):
        return single
    return double


def _explain(strategy: Strategy) -> str:
    """Why nothing was accepted, and what could be."""
    options = strategy.pipeline.options
    if options.max_depth and options.max_depth < strategy.least_depth < inf:
        return f"depth {options.max_depth} cannot be met; the least depth found is {strategy.least_depth}"
    dtype = "float32" if options.dtype == "float32" else "float64"
    message = f"the tolerance cannot be proven in {dtype}"
    floor = 4 * float(np.finfo(dtype).eps) * abs(strategy.pipeline.target.values).max(1)
    trial = np.maximum(floor, 1e-280)
    for _ in range(12):
        trial = np.maximum(trial, strategy.nearest.get(dtype, 0.0)) * 2
        eps = tuple(round_up(t, 1) if t > e else e for t, e in zip(trial, strategy.eps, strict=True))
        if eps != strategy.eps and (strategy := strategy.relaxed(eps)).certify(dtype, inf):
            names = strategy.pipeline.problem.outputs
            figures = ", ".join(
                f"{e:g}" + f" on {name}" * (len(eps) > 1)
                for name, e in list(zip(names, eps, strict=True))[:8]
            )
            return f"{message}; eps {figures} can be" + ", or use float64" * (dtype == "float32")
        trial = np.maximum(trial, strategy.eps) * 4
        if len(strategy.pipeline.target.polynomial.nodes) > 20_000:
            break
    return f"{message}: {strategy.fault or 'no candidate fits in it'}" + "; use float64" * (
        dtype == "float32"
    )


class Strategy(ABC):
    """`forecast` is the size expected without rounding. `nearest` has each dtype's best proven bound."""

    eps: Tolerance
    forecast: float
    theorem: textbook.Theorem | None = None

    def __init__(self, pipeline: Pipeline, progress: Progress) -> None:
        self.pipeline, self.progress = pipeline, progress
        self.nearest: dict[str, Tolerance] = {}
        self.least_depth, self.fault = inf, ""

    @abstractmethod
    def certify(self, dtype: str, ceiling: float) -> Built | None:
        """The smallest network that the checker accepts, not counting those far above the ceiling."""

    @abstractmethod
    def relaxed(self, eps: Tolerance) -> Strategy:
        """A quick attempt at another tolerance."""

    def _build(self, stages: dict[str, Stage], dtype: str) -> tuple[Built, bool]:
        """The network, and whether its proven bound meets the tolerance."""
        built = self.pipeline.build(stages, self.eps, dtype)
        proven = built.proof.proven
        if dtype not in self.nearest or max(np.divide(proven, self.eps)) < max(
            np.divide(self.nearest[dtype], self.eps)
        ):
            self.nearest[dtype] = proven
        return built, all(np.less_equal(proven, self.eps))

    def _shallow_enough(self, depth: int) -> bool:
        self.least_depth = min(self.least_depth, depth)
        return depth <= (self.pipeline.options.max_depth or inf)


class Textbook(Strategy):
    def __init__(self, pipeline: Pipeline, eps: Tolerance | None, progress: Progress) -> None:
        super().__init__(pipeline, progress)
        self.theorem = figures = textbook.theorem(pipeline.target, eps, pipeline.options.eta)
        self.eps = eps or tuple(float(bound or figures.eta) for bound in figures.bounds)
        self.chains, self.forecast = textbook.candidate(figures, pipeline.target), inf

    def stages(self, levels: int, unit: float) -> dict[str, Stage]:
        start = perf_counter()
        plan = textbook.plan(self.chains, levels, unit, self.pipeline.options.clamp)
        self._shallow_enough(plan.depth)
        return self.pipeline.stages(self.chains, self.chains.program, plan, perf_counter() - start)

    def certify(self, dtype: str, ceiling: float) -> Built | None:
        assert self.theorem
        least = textbook.levels(self.theorem.eta)
        # A block that only just meets η leaves no room for rounding; one more level does.
        for levels in (least, least + 1) if least < 30 else ():
            self.progress(f"proving in {dtype}", None)
            try:
                built, met = self._build(self.stages(levels, float(np.finfo(dtype).eps)), dtype)
            except ProofError as fault:
                self.fault = str(fault)
                break
            if met or max(np.divide(built.proof.proven, self.eps)) > 2:
                return built if met and self._shallow_enough(built.proof.network.depth) else None
        return None

    def relaxed(self, eps: Tolerance) -> Strategy:
        self.pipeline.options = replace(self.pipeline.options, eta=None)
        return Textbook(self.pipeline, eps, self.progress)


class Best(Strategy):
    def __init__(self, pipeline: Pipeline, eps: Tolerance, progress: Progress, effort: int) -> None:
        super().__init__(pipeline, progress)
        self.eps, options = eps, pipeline.options
        self.request = Request(pipeline.target, np.array(eps), effort, options.max_depth, options.clamp)
        self.finalists = search(self.request, progress)
        self.forecast = min((entry.cost for found in self.finalists for entry in found), default=(inf, inf))[
            1
        ]

    def relaxed(self, eps: Tolerance) -> Strategy:
        return Best(self.pipeline, eps, self.progress, 0)

    def certify(self, dtype: str, ceiling: float) -> Built | None:
        best: Built | None = None
        # Each effort's finalists get the turns that they would get alone, unless they are well beaten.
        for found in sorted(filter(None, self.finalists), key=lambda found: found[0].cost):
            mine = self._best_of(found, dtype, min(ceiling, best.proof.network.size / 0.93 if best else inf))
            if mine and (not best or _figures(mine) < _figures(best)):
                best = mine
        return best

    def _best_of(self, found: Sequence[Ranked], dtype: str, ceiling: float) -> Built | None:
        best: Built | None = None
        for turn, entry in enumerate(found[:8]):
            if entry.cost[1] > min(ceiling, best.proof.network.size - 1 if best else inf) or (
                best and turn > 2
            ):
                break
            if ceiling < inf and min(np.divide(self.eps, self.nearest.get(dtype, self.eps))) < 0.2:
                break  # this dtype is far too coarse, and there is another to try
            built = self._certify(entry.refine(), dtype, ceiling)
            if built and (not best or _figures(built) < _figures(best)):
                best = built
        return best

    def _certify(self, entry: Ranked, dtype: str, ceiling: float) -> Built | None:
        """Budget the candidate, and again with what the checker says, until it is accepted or hopeless."""
        constraints, eps = self.request.constraints(entry.analysis.residual, dtype), self.request.eps
        plan, least = entry.plan, (0.2 if ceiling < inf else 0.02) * constraints.allowance
        for _ in range(6):
            start = perf_counter()
            plan = plan and budget(entry.program, entry.analysis, constraints, THOROUGH, like=plan)
            if (
                plan is None
                or not self._shallow_enough(plan.depth)
                or (plan.size > ceiling and dtype in self.nearest)
            ):
                return None
            self.progress(f"proving in {dtype}", plan.size)
            try:
                stages = self.pipeline.stages(entry.candidate, entry.program, plan, perf_counter() - start)
                built, met = self._build(stages, dtype)
            except RangeError as fault:
                constraints = replace(
                    constraints, widened=constraints.widened | _spans(plan.program, fault.needed)
                )
                continue
            except ProofError as fault:
                self.fault = str(fault)
                return None
            if met:
                return built
            drift, room = np.subtract(built.proof.proven, built.proof.fit), 0.995 * eps - built.proof.fit
            if dtype == "float64" and self.request.accuracy > 1e-10:  # the forecast was low by a factor
                left = room * plan.errors / drift
            else:  # it missed rounding, which grows a little as lanes lengthen
                left = room - 1.08 * (drift - plan.errors)
            allowance = np.where(
                np.greater(built.proof.proven, eps),
                np.minimum(left, 0.99 * plan.errors),
                constraints.allowance,
            )
            if not np.all(allowance >= least):
                return None
            constraints = replace(constraints, allowance=allowance)
        return None


def _figures(built: Built) -> tuple[int, int, int]:
    network = built.proof.network
    return network.size, network.depth, network.neurons


def _spans(program: Program, needed: dict[int, Span]) -> dict[int, Span]:
    """The ranges that the checker asks for, from its units and numbering into the program's."""
    values = [value for value, atom in enumerate(program.atoms, program.inputs) if atom.kind != "sum"]
    spans = {}
    for number, ends in needed.items():
        lo, hi = sorted(end / program.atoms[values[number] - program.inputs].gain for end in ends)
        spans[values[number]] = (lo - 0.004 * (hi - lo), hi + 0.004 * (hi - lo))
    return spans
