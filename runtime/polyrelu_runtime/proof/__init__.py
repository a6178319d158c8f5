"""The checker. It proves a model's bound from its file alone; docs/certificate.md gives the argument."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from .. import modelfile
from ..certificate import Certificate, read_certificate
from ..errors import ProofError
from ..exact import TooLargeError, fmpq, rationalise
from ..files import PathLike
from ..network import Network
from ..polynomial import Node, Polynomial
from ..statement import Problem, Statement, read_problem, read_statement
from .arithmetic import EXACT, TINY, UP, Arithmetic, Floats, require
from .expansion import bound_by_expansion
from .layers import sweep
from .program import SquareProgram
from .schedule import bound_by_schedule, distance


@dataclass(frozen=True, eq=False)
class Proof:
    """What the checker derived. `proven` bounds each output's error; `fit` is the part that the square
    program would have even with exact squares and no rounding."""

    problem: Problem
    statement: Statement
    network: Network
    certificate: Certificate
    program: SquareProgram
    layout: str
    fit: tuple[float, ...]
    proven: tuple[float, ...]

    def neuron_ranges(self) -> list[tuple[Floats, Floats]]:
        """Each layer's least and greatest values before the ReLU, on the box, in exact arithmetic."""
        return sweep(self.network, self.certificate, self.statement.box, self.statement.clamp, EXACT)[1]


def switching(lo: Floats, hi: Floats) -> NDArray[np.bool_]:
    """Which ReLUs can be both off and on, by more than the checker's own slack."""
    slack = 1e-11 * np.maximum(hi - lo, 1)
    mask: NDArray[np.bool_] = (lo < -slack) & (hi > slack)
    return mask


def verify(source: PathLike | bytes) -> Proof:
    """Prove the bound that a model claims, or raise ProofError. A malformed file raises InputError."""
    file = modelfile.read(source)
    # A claim that was proven only narrowly may need a longer search on another machine.
    for patience in (1, 8):
        proof = examine(file, patience)
        claims = list(zip(proof.statement.outputs, proof.proven, proof.statement.bound, strict=True))
        if all(proven <= claimed for _, proven, claimed in claims):
            return proof
        if any(proven > 1.5 * claimed for _, proven, claimed in claims):
            break
    name, proven, claimed = next(claim for claim in claims if not claim[1] <= claim[2])
    raise ProofError(
        f"the model claims a bound of {claimed:.4g} on {name}, but only {proven:.4g} can be proven"
    )


def examine(file: modelfile.ModelFile, patience: int = 1) -> Proof:
    """The best bounds that the checker finds, whatever the file claims."""
    statement, problem = read_statement(file.metadata), read_problem(file.metadata)
    certificate, network = read_certificate(file.metadata, len(problem.box)), file.network
    require(
        len(network.layers[-1].bias) == len(problem.outputs), "the network has the wrong number of outputs"
    )
    polynomial, moved = rationalise(problem.polynomial, problem.box)
    try:
        with np.errstate(over="raise", invalid="raise", divide="raise", under="ignore"):
            program, _ = sweep(
                network, certificate, problem.box, statement.clamp, Arithmetic.of(network.dtype)
            )
            if certificate.schedule is None:
                parts = bound_by_expansion(program, polynomial, problem.box, statement.eps, patience)
            else:
                parts = bound_by_schedule(
                    program, polynomial, problem.box, certificate.schedule, certificate.products
                )
    except TooLargeError:
        raise ProofError("the proof takes more work than the checker allows") from None
    except (ArithmeticError, ValueError) as fault:  # only infinities and NaNs raise these
        raise ProofError("the proof overflows float64") from fault
    fit = tuple((distance + shift) * UP for (distance, _), shift in zip(parts, moved, strict=True))
    proven = tuple((distance + drift) * UP + TINY for distance, (_, drift) in zip(fit, parts, strict=True))
    if certificate.schedule and not (network.size or any(moved)):
        # The zero network computes nothing, so it can meet a decimal claim with no slack at all.
        zero = Polynomial((Node("const"),), (0,) * len(proven))
        claims = zip(proven, statement.bound, distance(polynomial, zero, problem.box), strict=True)
        proven = tuple(
            min(found, claim) if size <= fmpq(Fraction(str(claim))) else found
            for found, claim, size in claims
        )
    require(np.isfinite(proven).all(), "the proof overflows float64")
    return Proof(problem, statement, network, certificate, program, file.layout, fit, proven)
