"""Each output as limits that its true value keeps, built in the way that suits it best."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..function.formula import pruned
from ..function.intervals import fmpq
from ..proof import Proof
from .atoms import Atoms, symbols_read
from .curves import curve
from .envelope import Envelope
from .products import Digits, bilinear, products
from .system import Exact, Form, Kind, System, combine


class Limit(NamedTuple):
    """The output is at least the form if `side` is 1, and at most the form if that is -1."""

    side: int
    form: Form


def limits(system: System, proof: Proof, inputs: list[Digits], ways: Sequence[int]) -> list[list[Limit]]:
    """For each output, limits on the side that its way names, or on both for 0.

    At each point the true values keep them all, and no value that keeps them passes the true one, on a side
    that is limited, by more than twice the bound.
    """
    formula, box, places = proof.problem.formula, proof.problem.box, [each.place for each in inputs]
    bounds, found = proof.statement.bound, dict[int, list[Limit]]()

    def around(k: int, form: Form, error: Exact, sides: Sequence[int] = ()) -> list[Limit]:
        sides = sides or _sides(ways[k])
        return [Limit(side, combine((1, form), (-side * error, system.unit))) for side in sides]

    for k, root in enumerate(formula.roots):
        alone = pruned(formula.nodes, [root])
        if (line := curve(system, alone, box, bounds[k], places, ways[k])) is not None:
            found[k] = around(k, line, fmpq(bounds[k]))
        elif terms := bilinear(alone, box, bounds[k], most=_atoms_read(proof, k)):
            found[k] = around(k, products(system, terms, inputs), terms.error)

    others, before = {k: way for k, way in enumerate(ways) if k not in found}, len(system.kinds)
    atoms = Atoms(system, proof.program, places, others)
    for k in others:
        error = fmpq(proof.proven[k])
        found[k] = around(k, atoms.output(k), error)
        if Kind.BINARY in system.kinds[before:]:
            for side, plane in _planes(system, proof, k, _sides(ways[k]), places):
                found[k] += around(k, plane, error, [side])
    return [found[k] for k in range(len(ways))]


def _atoms_read(proof: Proof, k: int) -> int:
    return sum(symbol > proof.program.inputs for symbol in symbols_read(proof.program, [k]))


def _sides(way: int) -> list[int]:
    return [way] if way else [1, -1]


def _planes(
    system: System, proof: Proof, k: int, sides: list[int], places: list[Form]
) -> Iterator[tuple[int, Form]]:
    """They bound the ideal program, which is within the proven error of the formula too."""
    envelope = Envelope(proof.program, k, symbols_read(proof.program, [k]))
    inputs = [combine((2, places[i]), (-1, system.unit)) for i in envelope.inputs]
    for side, level, slopes in envelope.planes(sides):
        yield side, combine((fmpq(level), system.unit), *zip(map(fmpq, slopes), inputs, strict=True))
