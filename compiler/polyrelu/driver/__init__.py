"""Chooses among candidates and dtypes. Nothing is chosen until the checker has accepted it."""

from __future__ import annotations

from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context
from math import inf

import numpy as np
from threadpoolctl import threadpool_limits

from polyrelu_runtime.errors import UnmetError
from polyrelu_runtime.function.problem import Problem
from polyrelu_runtime.proof import Proof

from ..ir.graph import Stage
from ..options import Options
from ..pipeline import Built, Pipeline, round_up
from ..search.ranking import Progress
from ..search.textbook import Theorem
from .best import Best
from .strategy import Strategy, Tolerance
from .textbook import Textbook

__all__ = ["Compiled", "Tolerance", "compile_problem", "textbook_stages"]

FLOAT32_PREMIUM = 1.25  # how much larger a float32 network may be and still be preferred


@dataclass(frozen=True, eq=False)
class Compiled:
    """`float32_eps` is a tolerance that float32 can meet, where float64 was chosen and one was found."""

    file: bytes
    proof: Proof
    stages: dict[str, Stage]
    theorem: Theorem | None
    float32_eps: Tolerance | None


def compile_problem(
    problem: Problem, eps: Tolerance | None, rel_eps: Tolerance, options: Options, progress: Progress
) -> Compiled:
    """`rel_eps` applies if there is neither `eps` nor an eta."""
    # One thread, so that sums keep their order and the same input gives the same bytes.
    with threadpool_limits(1), np.errstate(all="ignore"):
        pipeline = Pipeline(problem, options)
        eps = _tolerance(pipeline, eps, rel_eps, progress)
        best = options.strategy == "best"
        strategy = (
            Best(pipeline, eps, progress, options.effort)
            if best and eps
            else Textbook(pipeline, eps, progress)
        )
        built = _choose_dtype(strategy, options.dtype)
        if built is None:
            raise UnmetError(_explain(strategy))
        file, proof = pipeline.finish(built)
    float32_eps = None
    if proof.network.dtype == "float64" and "float32" in strategy.nearest:
        float32_eps = tuple(round_up(e, 2) for e in np.maximum(2 * strategy.nearest["float32"], strategy.eps))
    return Compiled(file, proof, built.stages, strategy.theorem, float32_eps)


def textbook_stages(
    problem: Problem, eps: Tolerance | None, rel_eps: Tolerance, options: Options
) -> tuple[dict[str, Stage], Theorem]:
    """The construction with real weights and no proof, which can be counted far below float64's reach."""
    pipeline = Pipeline(problem, options)
    strategy = Textbook(pipeline, _tolerance(pipeline, eps, rel_eps, _quiet), _quiet)
    return strategy.stages(strategy.levels), strategy.theorem


def _quiet(doing: str, size: int | None) -> None:
    pass


def _tolerance(
    pipeline: Pipeline, eps: Tolerance | None, rel_eps: Tolerance, progress: Progress
) -> Tolerance | None:
    if eps or pipeline.options.eta:
        return eps
    progress("measuring the range", None)
    shares = np.multiply(rel_eps, pipeline.target.half_ranges())
    eps = tuple(float(Context(3, ROUND_FLOOR).create_decimal(f"{share:.14e}")) for share in shares)
    if not all(0 < e < inf for e in eps):
        raise UnmetError("the tolerance is out of float64's range; rescale the polynomial")
    return eps


def _choose_dtype(strategy: Strategy, dtype: str) -> Built | None:
    if dtype != "auto":
        return strategy.certify(dtype, inf)
    # float64 may itself come out a little above the forecast.
    single = strategy.certify("float32", 1.02 * FLOAT32_PREMIUM * strategy.forecast)
    if single and single.size <= FLOAT32_PREMIUM * strategy.forecast:
        return single
    double = strategy.certify("float64", inf)
    return single if single and (not double or single.size <= FLOAT32_PREMIUM * double.size) else double


def _explain(strategy: Strategy) -> str:
    """Why nothing was accepted, and what could be."""
    options, names = strategy.pipeline.options, strategy.pipeline.problem.outputs
    if options.max_depth and options.max_depth < strategy.least_depth < inf:
        return f"depth {options.max_depth} cannot be met; the least depth found is {strategy.least_depth}"
    dtype = "float32" if options.dtype == "float32" else "float64"
    message = f"the tolerance cannot be proven in {dtype}" + " at that depth" * bool(options.max_depth)
    advice = ", or use float64" * (dtype == "float32")
    if eps := _provable(strategy, dtype):
        figures = [f"{e:g}" + f" on {name}" * (len(names) > 1) for name, e in zip(names, eps, strict=True)]
        return f"{message}; eps {', '.join(figures[:8])}{', …' * (len(names) > 8)} can be{advice}"
    return f"{message}: {strategy.fault or 'no network fits in it'}; loosen it or rescale the problem{advice}"


def _provable(strategy: Strategy, dtype: str) -> Tolerance | None:
    """A looser tolerance that was really proven."""
    target = strategy.pipeline.target
    trial = np.maximum(4 * float(np.finfo(dtype).eps) * abs(target.values).max(1), 1e-280)
    for _ in range(12 if len(target.formula.nodes) < 20_000 else 1):
        trial = 2 * np.maximum(trial, strategy.nearest.get(dtype, 0.0))
        eps = tuple(round_up(t, 1) if t > e else e for t, e in zip(trial, strategy.eps, strict=True))
        if eps != strategy.eps and (strategy := strategy.relaxed(eps)).certify(dtype, inf):
            return eps
        trial = 2 * np.maximum(trial, strategy.eps)
    return None
