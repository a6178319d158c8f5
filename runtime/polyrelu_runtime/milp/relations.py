"""A model's relation between inputs and outputs as a MILP, in the user's units and in no library's terms."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from math import frexp, ldexp
from typing import Any, NamedTuple

from ..errors import InputError, UnmetError, listing
from ..file.container import read_bytes
from ..file.statement import Statement
from ..function.intervals import fmpq
from ..proof import Proof, verify
from .outputs import Limit, limits
from .products import Digits
from .ranged import GREATEST_COEFFICIENT, LEAST_COEFFICIENT
from .system import CONSTANT, FIRST_INPUT, SWITCH, Exact, Form, Kind, Row, System, combine

Relation = str | Sequence[str] | Mapping[str, str]
WAYS = {"==": 0, ">=": 1, "<=": -1}  # in which an output may lie beyond its formula
GUARANTEES = ("relax", "restrict")
REMEMBERED = 1024  # models, and ways of embedding them
REFUSED_COEFFICIENT = 1e15  # by HiGHS


class Constraint(NamedTuple):
    """Σ weights·columns equals `side`, or is at least that."""

    columns: list[int]
    weights: list[float]
    equal: bool
    side: float


class Milp(NamedTuple):
    """Its columns are the switch, the inputs and the outputs, as `system` numbers them, and from `first`
    its own, which have these `kinds`. Only the constraints bound the inputs and outputs.
    """

    statement: Statement
    first: int
    kinds: list[Kind]
    constraints: list[Constraint]
    digits: list[list[int]]  # by input: columns for the first binary digits of its place in the box


def formulate(
    model: Any, relation: Relation, guarantee: str, switched: bool, off: str | Iterable[str] | None
) -> Milp:
    """docs/solvers.md defines the arguments. The model is a path, bytes or the compiler's Model."""
    is_model = hasattr(model, "proof") and hasattr(model, "to_bytes")
    proof = _proven(model.to_bytes() if is_model else read_bytes(model))
    ways, variables = _ways(relation, proof.statement.outputs), proof.statement.variables
    if guarantee not in GUARANTEES:
        raise InputError(f"the guarantee is relax or restrict, not {guarantee!r}")
    if guarantee == "restrict" and not all(ways):
        name = proof.statement.outputs[ways.index(0)]
        raise InputError(
            f"restrict is for inequalities, and the relation of {name} is ==;"
            " no MILP can keep to a curve exactly, so choose >= or <=, or the guarantee relax"
        )
    if off is not None and not switched:
        raise InputError("off names the inputs that are 0 when the switch is; give the switch too, as on")
    zeroed = list(variables if off is None else [off] if isinstance(off, str) else off)
    if not all(isinstance(name, str) and name in variables for name in zeroed):
        raise InputError(f"off takes names of the model's inputs, which are {listing(variables)}")
    return _formulated(proof, ways, guarantee == "restrict", frozenset(zeroed) if switched else None)


@lru_cache(REMEMBERED)
def _proven(data: bytes) -> Proof:
    return verify(data)


def _ways(relation: Relation, outputs: tuple[str, ...]) -> tuple[int, ...]:
    if isinstance(relation, Mapping):
        each = [relation[name] for name in outputs] if set(relation) == set(outputs) else []
    elif isinstance(relation, Iterable) and not isinstance(relation, str):
        each = list(relation)
    else:
        each = [relation] * len(outputs)
    if len(each) != len(outputs):
        raise InputError(f"give one relation, or one for each output: {listing(outputs)}")
    if unknown := [sign for sign in each if not isinstance(sign, str) or sign not in WAYS]:
        raise InputError(f"a relation is ==, >= or <=, not {unknown[0]!r}")
    return tuple(WAYS[sign] for sign in each)


@lru_cache(REMEMBERED)
def _formulated(proof: Proof, ways: tuple[int, ...], restrict: bool, zeroed: frozenset[str] | None) -> Milp:
    statement, first_output = proof.statement, FIRST_INPUT + len(proof.statement.variables)
    system = System(first_output + len(ways), switched=zeroed is not None)
    inputs = [Digits(system, _input(system, statement, i, zeroed)) for i in range(len(statement.variables))]
    for k, found in enumerate(limits(system, proof, inputs, ways)):
        _output(system, first_output + k, found, 2 * fmpq(statement.bound[k]) if restrict else 0)
    names = dict(enumerate([*statement.variables, *statement.outputs], FIRST_INPUT))
    constraints = [_rounded(row, names, system.first) for row in system.rows]
    digits = [[column for (column,) in each.digits] for each in inputs]
    return Milp(statement, system.first, system.kinds, constraints, digits)


def _output(system: System, column: int, found: list[Limit], margin: Exact) -> None:
    """The output keeps each limit, by the margin.

    Only one row is in the user's units. With several, HiGHS can call an output near 1e12 infeasible.
    """
    (unit,), first = system.unit, found[0].form
    sizes = [abs(float(weight)) for each, weight in first.items() if each != unit]
    level, scale = first.get(unit, 0), fmpq(_power_of_two(max(sizes, default=1)))
    value = combine((level, system.unit), (scale, system.column(Kind.FREE)))
    system.equal({column: 1}, value)
    for side, limit in found:
        system.at_least(combine((side, value), (-side, limit)), combine((margin, system.unit)))


def _input(system: System, statement: Statement, i: int, zeroed: frozenset[str] | None) -> Form:
    """The input's place in its side of the box, from 0 to 1, while the switch is on."""
    lo, hi = (fmpq(float(end)) for end in statement.box[i])  # as a user's floats have them
    place = system.share(system.unit)
    value = combine((lo, system.unit), (hi - lo or 1, place))
    if lo == hi:  # the place stays in the row, which would have no column if the input were a number
        system.equal(place, {})
    if zeroed is not None and statement.variables[i] not in zeroed:
        idle = {CONSTANT: 1, SWITCH: -1}
        value = combine((1, value), (lo, idle), (hi - lo, system.share(idle)))
    system.equal({FIRST_INPUT + i: 1}, value)
    return place


def _rounded(row: Row, names: dict[int, str], first: int) -> Constraint:
    """A solver's tolerance is absolute, and it drops tiny weights. So the row is scaled until the
    largest weight on its own columns is about 1, as far as the weight on an input or an output allows."""
    weights = {column: float(weight) for column, weight in row.form.items()}
    size = max((abs(weight) for column, weight in weights.items() if column >= first), default=1)
    factor = 1 / _power_of_two(size)
    for column in names.keys() & weights.keys():
        factor = min(max(factor, LEAST_COEFFICIENT), GREATEST_COEFFICIENT)
        least, greatest = factor * size, factor * max(map(abs, weights.values()))
        if least < LEAST_COEFFICIENT or greatest >= REFUSED_COEFFICIENT:
            raise UnmetError(f"a solver cannot hold the range of {names[column]}; compile it in other units")
    side = 0.0 - factor * weights.pop(CONSTANT, 0.0)
    return Constraint(list(weights), [factor * weight for weight in weights.values()], row.equal, side)


def _power_of_two(size: float) -> float:
    return ldexp(0.5, frexp(size)[1])
