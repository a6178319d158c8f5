"""From a candidate's stages to a network that the checker has bounded, and on to its file."""

from __future__ import annotations

from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, Context
from typing import cast

from polyrelu_runtime.file.container import Layout
from polyrelu_runtime.file.statement import Statement, to_metadata
from polyrelu_runtime.proof import Proof, prove, verify

from .. import passes
from ..backend.onnx_file import serialise
from ..ir.circuit import Circuit
from ..ir.plan import Cost
from ..ir.weights import to_network
from ..options import Options
from ..passes.attempt import Attempt

CLAIM_MARGIN = 1.0001  # on the proven bound, so that another machine's rounding can prove the claim too
CLAIM_DIGITS = 3


def round_up(value: float, digits: int) -> float:
    return float(Context(digits, ROUND_CEILING).create_decimal(value))


@dataclass(frozen=True, eq=False)
class Built:
    """A network with the stages that made it, and the best bounds that the checker proves of it."""

    stages: passes.Stages
    proof: Proof

    @property
    def cost(self) -> Cost:
        return Cost(self.proof.network.size, self.proof.network.depth)

    @property
    def meets_tolerance(self) -> bool:
        return all(
            proven <= eps for proven, eps in zip(self.proof.proven, self.proof.statement.eps, strict=True)
        )


def build(attempt: Attempt, done: passes.Stages) -> Built:
    """Raises CandidateError if a pass gives up, and ProofError if no bound at all can be proven."""
    request, stages = attempt.request, passes.run(attempt, done=done)
    problem, eps = request.target.problem, tuple(request.eps.tolist())
    statement = Statement(problem.variables, problem.box, problem.outputs, eps, eps, request.options.clamp)
    network, certificate = to_network(cast(Circuit, stages["pad"].graph), attempt.dtype)
    return Built(stages, prove(problem, statement, network, certificate))


def finish(proof: Proof, options: Options) -> tuple[bytes, Proof]:
    """The file, which claims the proven bound rounded up, and the checker's proof of those very bytes."""
    claims = zip(proof.proven, proof.statement.eps, strict=True)
    bounds = tuple(min(round_up(CLAIM_MARGIN * proven, CLAIM_DIGITS), eps) for proven, eps in claims)
    metadata = to_metadata(replace(proof.statement, bound=bounds), proof.problem.formula)
    metadata |= proof.certificate.to_metadata()
    file = serialise(proof.network, metadata, layout=cast(Layout, options.layout), batch=options.batch)
    return file, verify(file)
