"""Is a proven model the one that the user means? Compares its statement with the user's own problem."""

from __future__ import annotations

import secrets
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from enum import Enum
from fractions import Fraction
from itertools import compress
from random import Random
from typing import Any, NamedTuple

import flint

from polyrelu_runtime.errors import ProofError, listing
from polyrelu_runtime.files import PathLike
from polyrelu_runtime.function import exact
from polyrelu_runtime.function.formula import Builder, Formula, pruned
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
COMMUTATIVE = ("add", "mul", "min", "max")
# The hunt for a point where two formulas differ: nodes times points, and nodes times bits.
MOST_POINTS, WITNESS_WORK, PRECISE_WORK = 300, 200_000, 2e7


class Match(Enum):
    """How it is known that two formulas are the same."""

    EXACT = "the formula is exactly the one given"
    RANDOM = (
        "the formula could not be expanded to the one given, but equals it at a random point; "
        "a different one would with a chance below 1e-50"
    )
    CLOSE = (
        "the formula writes its irrational constants in another way than the one given; "
        "the two are proven to differ by under 1e-50 of the bound, which holds for both"
    )


class Confirmed(NamedTuple):
    proof: Proof
    matches: tuple[Match, ...]  # one for each output


def verify_against(
    model: PathLike | bytes, source: Any, *, domain: Any = None, variables: Any = None, data: Any = None
) -> Confirmed:
    """Prove a model's bound, and confirm that it is for this formula and box, or raise ProofError.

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
    matches = _confirm_formulas(proof, meant)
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


def _confirm_formulas(proof: Proof, meant: Problem) -> tuple[Match, ...]:
    pair, inputs = (proof.problem.formula, meant.formula), len(meant.box)
    matches = [Match.EXACT] * len(meant.outputs)
    if not (unlike := _written_unlike(*pair)):
        return tuple(matches)
    equal = _equal_at_random([_outputs(formula, unlike) for formula in pair], inputs)
    for k, is_equal in zip(unlike, equal, strict=True):
        if not is_equal:
            _confirm_close(proof, meant, k)
        matches[k] = Match.RANDOM if is_equal else Match.CLOSE
    if alike := list(compress(unlike, equal)):
        with suppress(exact.TooLargeError):
            a, b = (_outputs(formula, alike) for formula in pair)
            for k, gap in zip(alike, exact.differences(a, b, inputs, EXPANSION_WORK), strict=True):
                matches[k] = Match.RANDOM if gap else Match.EXACT
    return tuple(matches)


def _written_unlike(a: Formula, b: Formula) -> list[int]:
    """The outputs that differ by more than the order of terms, of factors, and of a maximum's operands."""
    build, roots = Builder(), []
    for formula in (a, b):
        made: list[int] = []
        for node in formula.nodes:
            args = [made[k] for k in node.args]
            made.append(build.apply(node, sorted(args) if node.op in COMMUTATIVE else args))
        roots.append([made[root] for root in formula.roots])
    return [k for k, (p, q) in enumerate(zip(*roots, strict=True)) if p != q]


def _equal_at_random(pair: Sequence[Formula], inputs: int) -> list[bool]:
    """Compares each output at a random point, modulo a random prime, with random values for the functions.

    All are fresh, so no file can aim at them. Within the limits a coefficient has under 2^150 bits, so under
    2^-350 of these primes divide it; and a polynomial that is not zero modulo the prime vanishes at under
    2^-400 of the points. Two calls get one value only if their operands pass this same test, and there are
    under 2^50 pairs of calls.
    """
    prime = 0
    while not flint.fmpz(prime).is_probable_prime():
        prime = secrets.randbits(511) | 1 << 511
    field = flint.fmpz_mod_ctx(prime)
    unknowns: dict[tuple[Any, ...], Any] = defaultdict(lambda: field(secrets.randbelow(prime)))

    def call(op: str, *operands: Any) -> Any:
        residues = list(map(int, operands))
        return unknowns[op, *(sorted(residues) if op in COMMUTATIVE else residues)]

    point = [unknowns["input", i] for i in range(inputs)]
    left, right = (f.fold(point, lambda c: field(c.numerator) / c.denominator, call) for f in pair)
    return [p == q for p, q in zip(left, right, strict=True)]


def _confirm_close(proof: Proof, meant: Problem, k: int) -> None:
    """Output k differs once expanded. That settles it, unless calls are related, as sqrt(8) is to sqrt(2)."""
    found = proof.problem
    pair = [_outputs(problem.formula, [k]) for problem in (found, meant)]
    witness = _witness(found, pair)
    if witness or all(formula.is_rational for formula in pair):
        raise ProofError(f"the model's {found.outputs[k]} is not the formula given{witness}")
    if all(formula.is_polynomial for formula in pair):
        (a, (moved_a,)), (b, (moved_b,)) = (exact.rationalise(formula, found.box) for formula in pair)
        bound = Fraction(proof.statement.bound[k])
        room = min(NEGLIGIBLE * bound, bound - Fraction(proof.proven[k]))
        with suppress(exact.TooLargeError):
            if max(moved_a, moved_b) < room / 4 and distance(a, b, found.box)[0] < fmpq(room / 2):
                return
    raise ProofError(
        f"cannot decide whether the model's {found.outputs[k]} is the formula given: they agree at each "
        "point tried, but their functions or constants are written differently; write them as the model does"
    )


def _witness(problem: Problem, pair: Sequence[Formula]) -> str:
    """A point where ball arithmetic tells two formulas apart, in words, if one is found."""
    random = Random(0)
    nodes = sum(len(formula.nodes) for formula in pair)
    # Kinks may differ in a small part of the box, and coefficients in a far digit.
    rough = [256] * min(1 + WITNESS_WORK // nodes, MOST_POINTS)
    for bits in [*rough, *(bits for bits in (2048, 1 << 16) if nodes * bits < PRECISE_WORK)]:
        shares = [min(max(random.randrange(-100, 1100), 0), 1000) for _ in problem.box]  # some on faces
        point = [lo + (hi - lo) * Fraction(n, 1000) for (lo, hi), n in zip(problem.box, shares, strict=True)]
        with flint.ctx.workprec(bits):
            (a,), (b,) = (exact.balls_at(formula, [flint.arb(fmpq(x)) for x in point]) for formula in pair)
            if not a.overlaps(b):
                place = (f"{name}={number(x)}" for name, x in zip(problem.variables, point, strict=True))
                return f"; at {listing(place)} it is off by {(a - b).mid().str(3, radius=False)}"
    return ""


def _outputs(formula: Formula, outputs: Sequence[int]) -> Formula:
    return pruned(formula.nodes, [formula.roots[k] for k in outputs])
