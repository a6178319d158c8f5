"""Is a proven model the one that the user means? Compares its statement with the user's own problem."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from contextlib import suppress
from enum import Enum
from fractions import Fraction
from random import Random
from typing import Any, NamedTuple

import flint

from polyrelu_runtime.errors import ProofError, listing
from polyrelu_runtime.files import PathLike
from polyrelu_runtime.function import exact
from polyrelu_runtime.function.formula import ARITHMETIC, Builder, Formula, pruned
from polyrelu_runtime.function.intervals import fmpq
from polyrelu_runtime.function.notation import number
from polyrelu_runtime.function.problem import Problem
from polyrelu_runtime.proof import Proof, verify
from polyrelu_runtime.proof.schedule import distance

from .frontend import Source, read
from .frontend.domain import UNIT
from .frontend.names import Names

EXPANSION_WORK = 3e7
NEGLIGIBLE = Fraction(1, 10**50)  # of a bound


class Match(Enum):
    """How it is known that two polynomials are the same."""

    EXACT = "the polynomial is exactly the one given"
    RANDOM = (
        "the polynomial is too large to expand, but equals the one given at a random point; "
        "a different one would with a chance below 1e-50"
    )
    CLOSE = (
        "the polynomial writes its irrational constants in another way than the one given; "
        "the two are proven to differ by under 1e-50 of the bound, which holds for both"
    )


class Confirmed(NamedTuple):
    proof: Proof
    matches: tuple[Match, ...]  # one for each output


def verify_against(
    model: PathLike | bytes, source: Any, *, domain: Any = None, variables: Any = None, data: Any = None
) -> Confirmed:
    """Prove a model's bound, and confirm that it is for this polynomial and box, or raise ProofError.

    The arguments are read as `compile` reads them. So with no box given, the box meant is [-1, 1].
    """
    meant = read(source, domain=domain, variables=variables, data=data)
    proof = verify(model)
    return Confirmed(proof, confirm(proof, meant))


def confirm(proof: Proof, source: Source) -> tuple[Match, ...]:
    """How each output matches. Raises ProofError, naming the first difference."""
    found, meant = proof.problem, source.problem
    _confirm_variables(found.variables, meant.variables)
    _confirm_outputs(found.outputs, meant.outputs)
    matches = _confirm_polynomials(proof, meant)
    for name, side, wanted in zip(found.variables, found.box, meant.box, strict=True):
        if side != wanted:
            sides = (f"[{number(lo)}, {number(hi)}]" for lo, hi in (side, wanted))
            default = "; with no domain given, that is the box meant" * all(s == UNIT for s in meant.box)
            raise ProofError(f"the model's box has {name} in {', not '.join(sides)}{default}")
    return matches


def _confirm_variables(found: Sequence[str], meant: Sequence[str]) -> None:
    places = list(map(Names(found).find, meant))
    if places != list(range(len(found))):
        reordered = set(places) == set(range(len(found)))
        hint = "; declare the variables if that order is meant" * reordered
        raise ProofError(f"the model's variables are {listing(found)}, not {listing(meant)}{hint}")


def _confirm_outputs(found: Sequence[str], meant: Sequence[str]) -> None:
    """An output that the user left unnamed may have any name, unless that is another output's."""
    unnamed = ["f"] if len(meant) == 1 else [f"f{k}" for k in range(len(meant))]
    places = list(map(Names(found).find, meant))
    fits = (place == k or (place is None and meant[k] == unnamed[k]) for k, place in enumerate(places))
    if len(found) != len(meant) or not all(fits):
        raise ProofError(f"the model's outputs are {listing(found)}, not {listing(meant)}")


def _confirm_polynomials(proof: Proof, meant: Problem) -> tuple[Match, ...]:
    gaps, inputs = _formal_gaps(proof.problem, meant)
    residues = _residues(gaps, inputs)
    matches = dict.fromkeys(range(len(residues)), Match.RANDOM)
    for k, residue in enumerate(residues):
        if residue:
            _confirm_close(proof, meant, k)
            matches[k] = Match.CLOSE
        elif gaps.nodes[gaps.roots[k]].op == "const":
            matches[k] = Match.EXACT
    if alike := [k for k, match in matches.items() if match is Match.RANDOM]:
        allowance = exact.Allowance(EXPANSION_WORK, exact.ring(inputs))
        with suppress(exact.TooLargeError):
            expansions = allowance.expand(_outputs(gaps, alike), allowance.context.gens())
            for k, expansion in zip(alike, expansions, strict=True):
                if expansion:
                    raise ProofError(_different(proof.problem, k))
                matches[k] = Match.EXACT
    return tuple(matches.values())


def _formal_gaps(a: Problem, b: Problem) -> tuple[Formula, int]:
    """a - b for each output, with each irrational constant as one more input; and the number of inputs."""
    build, constants, roots = Builder(), dict[Any, int](), []
    for polynomial in (a.formula, b.formula):
        made: list[int] = []
        for node in polynomial.nodes:
            args = sorted(made[k] for k in node.args)  # so that the order of terms and factors is lost
            if node.op not in ARITHMETIC:
                made.append(build.input(len(a.box) + constants.setdefault((node.op, *args), len(constants))))
            else:
                made.append(build.apply(node, args))
        roots.append([made[root] for root in polynomial.roots])
    pairs = zip(*roots, strict=True)
    gaps = [build.const(0) if p == q else build.add([p, build.scale(q, -1)]) for p, q in pairs]
    return build.finish(gaps), len(a.box) + len(constants)


def _residues(polynomial: Formula, inputs: int) -> list[int]:
    """Each output at a random point, modulo a random prime. Both are fresh, so no file can aim at them.

    Within the limits a coefficient has under 2^60 bits, so under 2^-190 of these primes divide it; and
    a polynomial that is not zero modulo the prime vanishes at under 2^-240 of the points.
    """
    prime = 0
    while not flint.fmpz(prime).is_probable_prime():
        prime = secrets.randbits(255) | 1 << 255
    field = flint.fmpz_mod_ctx(prime)
    point = [field(secrets.randbelow(prime)) for _ in range(inputs)]
    return list(map(int, polynomial.fold(point, lambda value: field(value.numerator) / value.denominator)))


def _confirm_close(proof: Proof, meant: Problem, k: int) -> None:
    """Output k differs as it is written. That settles it, unless constants such as sqrt(8) are related."""
    found = proof.problem
    pair = [_outputs(problem.formula, [k]) for problem in (found, meant)]
    witness = _witness(found, pair)
    if witness or all(polynomial.is_rational for polynomial in pair):
        raise ProofError(_different(found, k) + witness)
    (a, (moved_a,)), (b, (moved_b,)) = (exact.rationalise(polynomial, found.box) for polynomial in pair)
    bound = Fraction(proof.statement.bound[k])
    room = min(NEGLIGIBLE * bound, bound - Fraction(proof.proven[k]))
    with suppress(exact.TooLargeError):
        if max(moved_a, moved_b) < room / 4 and distance(a, b, found.box)[0] < fmpq(room / 2):
            return
    raise ProofError(
        f"cannot decide whether the model's {found.outputs[k]} is the polynomial given: their irrational "
        "constants are written differently; write them as the model does"
    )


def _witness(problem: Problem, pair: Sequence[Formula]) -> str:
    """A point where ball arithmetic tells two polynomials apart, in words, if one is found."""
    random = Random(0)
    nodes = sum(len(polynomial.nodes) for polynomial in pair)
    for bits in (256, 2048, 1 << 16)[: 3 if nodes < 2000 else 2 if nodes < 200_000 else 1]:
        point = [lo + (hi - lo or 1) * Fraction(random.randrange(1, 1000), 1000) for lo, hi in problem.box]
        with flint.ctx.workprec(bits):
            (a,), (b,) = (
                exact.balls_at(polynomial, [flint.arb(fmpq(x)) for x in point]) for polynomial in pair
            )
            if not a.overlaps(b):
                place = listing(
                    f"{name}={number(x)}" for name, x in zip(problem.variables, point, strict=True)
                )
                return f"; at {place} it is off by {(a - b).mid().str(3, radius=False)}"
    return ""


def _different(problem: Problem, k: int) -> str:
    return f"the model's {problem.outputs[k]} is not the polynomial given"


def _outputs(polynomial: Formula, outputs: Sequence[int]) -> Formula:
    return pruned(polynomial.nodes, [polynomial.roots[k] for k in outputs])
