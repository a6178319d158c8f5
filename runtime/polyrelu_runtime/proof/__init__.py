"""The checker. It proves a model's bound from its file alone; docs/certificate.md gives the argument."""

from __future__ import annotations

from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from ..errors import InputError, ProofError
from ..file import modelfile
from ..file.certificate import Certificate, read_certificate
from ..file.network import Network
from ..file.statement import Statement, read_problem, read_statement
from ..files import PathLike
from ..function.domain import require_defined
from ..function.exact import TooLargeError, rationalise
from ..function.formula import Formula, Node
from ..function.intervals import fmpq
from ..function.problem import Problem
from .arithmetic import EXACT, TINY, UP, Arithmetic, Floats, require
from .expansion import bound_by_expansion
from .layers import sweep
from .program import RangeError, SquareProgram
from .schedule import bound_by_schedule, distance

HAIR = 2.0**-36


@dataclass(frozen=True, eq=False)
class Proof:
    """What the checker derived. `proven` bounds each output's error; `fit` is the part that the square
    program would have even with exact squares and no rounding."""

    problem: Problem
    statement: Statement
    network: Network
    certificate: Certificate
    program: SquareProgram
    fit: tuple[float, ...]
    proven: tuple[float, ...]
    layout: str = ""

    def neuron_ranges(self) -> list[tuple[Floats, Floats]]:
        """Each layer's least and greatest values before the ReLU, on the box, in exact arithmetic."""
        return sweep(self.network, self.certificate, self.statement.box, self.statement.clamp, EXACT)[1]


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
    statement, problem, network = read_statement(file.metadata), read_problem(file.metadata), file.network
    require(
        file.shape == (len(problem.box), len(problem.outputs)),
        "the network does not have an input for each variable and an output for each formula",
    )
    certificate = read_certificate(file.metadata, len(problem.box), network.neurons)
    try:
        proof = prove(problem, statement, network, certificate, patience)
    except RangeError as fault:
        # Another machine, or another release, may round a range a little wider. Any claims are sound.
        claims = certificate.atoms.copy()
        for atom in fault.needed:
            lo, hi = claims[atom].tolist()
            claims[atom] = (lo - HAIR * (abs(lo) + abs(hi)), hi + HAIR * (abs(lo) + abs(hi)))
        proof = prove(problem, statement, network, replace(certificate, atoms=claims), patience)
    return replace(proof, layout=file.layout)


def prove(
    problem: Problem, statement: Statement, network: Network, certificate: Certificate, patience: int = 1
) -> Proof:
    """`examine` without the file. The compiler tries its drafts with this."""
    box, schedule = problem.box, certificate.schedule
    formula, moved = rationalise(problem.formula, box)
    require(schedule or formula.is_rational, "the formula is not a polynomial, and it has no schedule")
    require_defined(problem)
    try:
        with np.errstate(over="raise", invalid="raise", divide="raise", under="ignore"):
            program, _ = sweep(network, certificate, box, statement.clamp, Arithmetic.of(network.dtype))
            if schedule is None:
                parts = bound_by_expansion(
                    program, formula, box, [eps / 200 for eps in statement.eps], patience
                )
            else:
                parts = bound_by_schedule(program, formula, box, certificate)
        fit = tuple((gap + shift) * UP for (gap, _), shift in zip(parts, moved, strict=True))
        proven = tuple((gap + drift) * UP + TINY for gap, (_, drift) in zip(fit, parts, strict=True))
        require(np.isfinite(proven).all(), "the proof overflows float64")
        if schedule and formula.is_rational and not (network.size or any(moved)):
            proven = _without_slack(proven, statement, formula)
    except TooLargeError:
        raise ProofError("the proof takes more work than the checker allows") from None
    except InputError as fault:  # from a formula that is built on the way
        raise ProofError(f"in the certificate, {fault}") from None
    except (ArithmeticError, ValueError) as fault:  # only infinities and NaNs raise these
        raise ProofError("the proof overflows float64") from fault
    return Proof(problem, statement, network, certificate, program, fit, proven)


def _without_slack(proven: tuple[float, ...], statement: Statement, formula: Formula) -> tuple[float, ...]:
    """A network of zeros rounds nothing, so it can meet a claim exactly.

    Any other bound has slack enough to hold as a float64 and as the decimal that is printed for it.
    Here both readings are checked.
    """
    zero = Formula((Node("const"),), (0,) * len(proven))
    claims = zip(proven, statement.bound, distance(formula, zero, statement.box), strict=True)
    return tuple(
        min(found, claim) if size <= fmpq(min(Fraction(claim), Fraction(repr(claim)))) else found
        for found, claim, size in claims
    )
