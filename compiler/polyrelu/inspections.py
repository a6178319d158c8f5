"""Gathers what the views look at. It stands apart from them because it calls the driver.

The driver is slow to import, and a saved model needs it only for a comparison with the textbook.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

from polyrelu_runtime.errors import UnmetError
from polyrelu_runtime.file.container import read_bytes
from polyrelu_runtime.file.network import Network
from polyrelu_runtime.files import PathLike, replacing
from polyrelu_runtime.function.problem import Problem
from polyrelu_runtime.proof import Proof, verify

from .analysis.target import Target
from .ir.circuit import Circuit
from .ir.weights import to_network
from .options import Options
from .passes.lower import lower
from .views.inspection import Inspection
from .views.lineage import Lineage
from .views.recovery import recovered
from .views.stage import viewed

if TYPE_CHECKING:
    from .driver import Compiled, Tolerance
    from .search.ranking import Progress

LEAST_ETA = 1e-15  # a smaller block error is lost in float64's rounding
MOST_BLOCKS = 8_000  # of a textbook network that is built only to compare sizes
MOST_COMPARED = 200_000  # nonzeros; past these, even counting the blocks takes seconds


def of_compiled(compiled: Compiled) -> Inspection:
    proof = compiled.proof
    return Inspection(proof.problem, viewed(Lineage(compiled.stages)), compiled.file, proof, compiled.theorem)


def of_file(path: Path) -> Inspection:
    proof = verify(path)
    return Inspection(proof.problem, viewed(recovered(proof)), read_bytes(path), proof)


def of_job(
    problem: Problem, eps: Tolerance | None, rel_eps: Tolerance, options: Options, progress: Progress
) -> Inspection:
    """Compiles. A textbook network that cannot be proven is still counted, with real weights."""
    from .driver import compile_problem, textbook_stages

    if options.strategy != "textbook":
        return of_compiled(compile_problem(problem, eps, rel_eps, options, progress))
    stages, theorem = textbook_stages(problem, eps, rel_eps, options)
    counted = Inspection(problem, viewed(Lineage(stages)), theorem=theorem)
    if theorem.eta < LEAST_ETA:
        return replace(counted, unproven="the tolerance is beyond float64")
    try:
        return of_compiled(compile_problem(problem, eps, rel_eps, options, progress))
    except UnmetError as fault:
        return replace(counted, unproven=str(fault))


def textbook_network(proof: Proof) -> Network | str:
    """The textbook's network at the same tolerance, or why there is none. Only a polynomial can have one."""
    problem, claim = proof.problem, proof.statement
    if not problem.formula.is_polynomial:
        return ""
    if proof.network.size > MOST_COMPARED:
        return "The network is too large to build the textbook's beside it for this page."
    from .driver import textbook_stages
    from .search import textbook

    try:
        blocks = textbook.theorem(Target(problem, lower(problem)), claim.eps, None).blocks
        if blocks > MOST_BLOCKS:
            return f"The textbook needs {blocks:,} multiplier blocks, too many to build for this page."
        stages, _ = textbook_stages(problem, claim.eps, claim.eps, Options("textbook", clamp=claim.clamp))
    except UnmetError as fault:
        return f"No comparison: {str(fault).partition(';')[0]}."
    return to_network(cast(Circuit, stages["pad"].graph), "float64")[0]


def write_report(path: PathLike, gather: Callable[[], Inspection], source: Path | None = None) -> None:
    """A missing library, or a path that cannot be written, is refused before the inspection is gathered."""
    from .views.report import Page

    with replacing(path, source) as stream:
        page, inspection = Page(), gather()
        baseline = textbook_network(inspection.proof) if inspection.proof and not inspection.theorem else ""
        stream.write(page.render(inspection, baseline).encode())
