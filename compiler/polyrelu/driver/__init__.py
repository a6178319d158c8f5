"""Chooses among candidates and dtypes. Nothing is chosen until the checker has accepted it."""

from __future__ import annotations

import logging
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context
from math import inf

import numpy as np
from threadpoolctl import threadpool_limits

from polyrelu_runtime.errors import UnmetError
from polyrelu_runtime.function.problem import Problem
from polyrelu_runtime.proof import Proof

from .. import passes
from ..analysis.target import Target
from ..ir.errors import CandidateError
from ..options import Options
from ..passes.attempt import Request
from ..passes.lower import lower
from ..search.ranking import Progress, quiet
from ..search.settings import Finals
from ..search.textbook import Theorem
from .advice import explain
from .best import Best
from .proving import Built, finish, round_up
from .strategy import Strategy
from .textbook import Textbook

Tolerance = tuple[float, ...]
LOG = logging.getLogger("polyrelu")


@dataclass(frozen=True, eq=False)
class Compiled:
    """`float32_eps` is a tolerance that float32 can meet, where float64 was chosen and one was found."""

    file: bytes
    proof: Proof
    stages: passes.Stages
    theorem: Theorem | None
    float32_eps: Tolerance | None


def compile_problem(
    problem: Problem, eps: Tolerance | None, rel_eps: Tolerance, options: Options, progress: Progress
) -> Compiled:
    """`rel_eps` applies if there is neither `eps` nor an eta."""
    # One thread, so that sums keep their order and the same input gives the same bytes.
    with threadpool_limits(1), np.errstate(all="ignore"):
        request = _request(problem, eps, rel_eps, options, progress)
        strategy = (Best if options.strategy == "best" else Textbook)(request, progress)
        built = _choose_dtype(strategy, options.dtype)
        if LOG.isEnabledFor(logging.INFO):
            LOG.info("\n".join(strategy.account(built)))
        if built is None:
            raise UnmetError(explain(strategy))
        progress("checking the file", int(built.cost.size))
        file, proof = finish(built.proof, options)
    float32_eps = None
    if proof.network.dtype == "float64" and "float32" in strategy.nearest:
        met = np.maximum(2 * strategy.nearest["float32"], strategy.request.eps)
        float32_eps = tuple(round_up(each, 2) for each in met)
    return Compiled(file, proof, built.stages, strategy.theorem, float32_eps)


def textbook_stages(
    problem: Problem, eps: Tolerance | None, rel_eps: Tolerance, options: Options
) -> tuple[passes.Stages, Theorem]:
    """The construction with real weights and no proof, which can be counted far below float64's reach."""
    strategy = Textbook(_request(problem, eps, rel_eps, options, quiet), quiet)
    try:
        return passes.run(strategy.attempt()), strategy.theorem
    except CandidateError as fault:
        raise UnmetError(str(fault)) from None


def _request(
    problem: Problem, eps: Tolerance | None, rel_eps: Tolerance, options: Options, progress: Progress
) -> Request:
    target = Target(problem, lower(problem))
    if not (eps or options.eta):
        progress("measuring the range", None)
        shares = np.multiply(rel_eps, target.half_ranges())
        eps = tuple(float(Context(3, ROUND_FLOOR).create_decimal(f"{share:.14e}")) for share in shares)
        if not all(0 < each < inf for each in eps):
            raise UnmetError("the tolerance is out of float64's range; rescale the formula")
    return Request(target, np.array(eps or ()), options)


def _choose_dtype(strategy: Strategy, dtype: str) -> Built | None:
    if dtype != "auto":
        return strategy.certify(dtype, inf)
    affordable = Finals.FLOAT32_PREMIUM * strategy.forecast
    single = strategy.certify("float32", Finals.FORECAST_MARGIN * affordable)
    if single and single.cost.size <= affordable:
        return single
    double = strategy.certify("float64", inf)
    if single and (not double or single.cost.size <= Finals.FLOAT32_PREMIUM * double.cost.size):
        return single
    return double
