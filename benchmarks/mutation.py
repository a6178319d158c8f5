"""Alters saved models, and checks that the checker never proves a bound that a mutant breaks.

    python benchmarks/mutation.py --mutants 5000

Most mutants are rejected only because they keep the old claim. So each is also given the best bound
that the checker will prove of it, with any range widened that the checker asks for, and the hunt
must not pass that either. The exit status is 1 if any bound is broken.
"""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from hunt import roughly, worst_errors
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

from polyrelu.backend.onnx_file import serialise
from polyrelu_runtime import InputError, ProofError
from polyrelu_runtime.file import modelfile
from polyrelu_runtime.file.certificate import SINCE_FORMAT_2, TABLES, Certificate, Role, read_certificate
from polyrelu_runtime.file.network import Layer, Network
from polyrelu_runtime.file.statement import read_problem, read_statement, to_metadata
from polyrelu_runtime.function.formula import Formula
from polyrelu_runtime.function.operations import OPERATIONS
from polyrelu_runtime.function.rewrites import Rewrite, Rule, rewritten
from polyrelu_runtime.proof import Proof, examine, verify
from polyrelu_runtime.proof.program import RangeError

SAMPLES = Path(__file__).parents[1] / "tests" / "samples"
NAMES = [
    f"{folder}{path.stem}"
    for folder in ("", "format-2/")
    for path in sorted((SAMPLES / folder).glob("*.onnx"))
]
ALL_TABLES = TABLES | SINCE_FORMAT_2
Rng = np.random.Generator
Change = Callable[[Formula, Rng], Formula]


class Draft:
    """A model taken apart, so that any piece can be altered."""

    def __init__(self, file: modelfile.ModelFile) -> None:
        self.layout, self.statement = file.layout, read_statement(file.metadata)
        self.formula = read_problem(file.metadata).formula
        self.weights = [weight.toarray() for weight, _ in file.network.layers]
        self.biases = [bias.copy() for _, bias in file.network.layers]
        hints = read_certificate(file.metadata, len(self.statement.box))
        self.schedule = hints.schedule
        for table in ALL_TABLES:
            setattr(self, table, getattr(hints, table).copy())

    def to_bytes(self) -> bytes:
        network = Network(tuple(map(Layer, map(csr_array, self.weights), self.biases)))
        hints = Certificate(**{table: getattr(self, table) for table in ALL_TABLES}, schedule=self.schedule)
        metadata = to_metadata(self.statement, self.formula) | hints.to_metadata()
        return serialise(network, metadata, layout=self.layout)


@cache
def sample(name: str) -> modelfile.ModelFile:
    return modelfile.read(SAMPLES / f"{name}.onnx")


def nudged(value: Any, rng: Rng) -> Any:
    """A float of the same type, from one ulp away to grossly different."""
    way, size = rng.choice([-1, 1]), rng.random()
    if size < 0.15:
        return np.nextafter(value, type(value)(way * np.inf))
    if size < 0.8:
        step = float(np.finfo(type(value)).eps) ** rng.random() ** 2
        return type(value)(value + way * step * (abs(value) or 1))
    return type(value)((value or 1) * rng.choice([0, -1, 0.5, 2, 1e-3, 1e3, 1e-25, 1e25]))


def nudged_ratio(value: Fraction | int, rng: Rng) -> Fraction:
    return value + Fraction(nudged(np.float64(value), rng)) - Fraction(float(value))


def pick(choices: Any, rng: Rng) -> Any:
    """Raises IndexError if there are none: that kind of mutation does not apply to this model."""
    return choices[int(rng.random() * len(choices))]


def weight(draft: Draft, rng: Rng, absent: bool = False) -> None:
    matrix = pick(draft.weights, rng)
    cell = tuple(pick(np.argwhere((matrix == 0) == absent), rng))
    matrix[cell] = nudged(matrix[cell], rng)


def column(draft: Draft, rng: Rng) -> None:
    """Every weight that reads one neuron, so that rows which agreed still agree."""
    matrix = pick(draft.weights, rng)
    matrix[:, rng.integers(matrix.shape[1])] *= nudged(matrix.dtype.type(1), rng)


def bias(draft: Draft, rng: Rng) -> None:
    vector = pick(draft.biases, rng)
    k = rng.integers(len(vector))
    vector[k] = nudged(vector[k], rng)


def altered(formula: Formula, rng: Rng) -> Formula:
    """With another number or another operand."""
    nodes = list(formula.nodes)
    k = pick([k for k, node in enumerate(nodes) if node.args or node.op == "const"], rng)
    op, args, value = nodes[k]
    if op in ("const", "scale"):
        nodes[k] = nodes[k]._replace(value=nudged_ratio(value, rng))
    elif op == "mul" and rng.random() < 0.3:
        nodes[k] = nodes[k]._replace(op="add")
    else:
        nodes[k] = nodes[k]._replace(args=(int(rng.integers(k)), *args[1:]))
    return Formula(tuple(nodes), formula.roots)


def swapped(formula: Formula, rng: Rng) -> Formula:
    """With another function in place of one."""
    nodes = list(formula.nodes)
    k = pick([k for k, node in enumerate(nodes) if node.op in OPERATIONS], rng)
    others = [op for op, row in OPERATIONS.items() if row.arity == len(nodes[k].args) and op != nodes[k].op]
    nodes[k] = nodes[k]._replace(op=pick(others, rng))
    return Formula(tuple(nodes), formula.roots)


def schedule_of(draft: Draft, rng: Rng) -> Formula:
    found: Formula = pick([draft.schedule] if draft.schedule else [], rng)
    return found


def formula(draft: Draft, rng: Rng, change: Change = altered) -> None:
    draft.formula = change(draft.formula, rng)


def schedule(draft: Draft, rng: Rng, change: Change = altered, claimed: bool = False) -> None:
    """With `claimed`, the formula follows the schedule, so only the network can give it away."""
    new = change(schedule_of(draft, rng), rng)
    draft.schedule = new if rng.random() < 0.9 else None
    if claimed:
        draft.formula, draft.rewrites = new, draft.rewrites[:0]


def box(draft: Draft, rng: Rng) -> None:
    sides: list[Any] = [list(side) for side in draft.statement.box]
    side, end = pick(sides, rng), rng.integers(2)
    side[end] = nudged_ratio(side[end], rng)
    draft.statement = replace(draft.statement, box=tuple(sides))


def bound(draft: Draft, rng: Rng) -> None:
    bounds = list(draft.statement.bound)
    k = rng.integers(len(bounds))
    bounds[k] = float(nudged(np.float64(bounds[k]), rng))
    draft.statement = replace(draft.statement, bound=tuple(bounds))


def clamp(draft: Draft, rng: Rng) -> None:
    draft.statement = replace(draft.statement, clamp=not draft.statement.clamp)


def hint(table: str, field: str, draft: Draft, rng: Rng) -> None:
    rows = getattr(draft, table)
    values = rows[field]
    lanes_only = field in ("sign", "shift", "tap")
    k = pick(np.flatnonzero(rows["role"] == Role.LANE) if lanes_only else range(len(rows)), rng)
    if values.dtype.kind == "f":
        values[k] = nudged(values[k], rng)
    else:
        values[k] = pick([n for n in range(-1, max(int(values.max()) + 2, len(Role))) if n != values[k]], rng)


def row(draft: Draft, rng: Rng) -> None:
    """One row of a table is dropped, repeated or moved."""
    table = pick([table for table in ALL_TABLES if len(getattr(draft, table))], rng)
    rows = getattr(draft, table)
    k, place = rng.integers(len(rows), size=2)
    rest = np.delete(rows, k)
    setattr(draft, table, pick([rest, np.insert(rows, place, rows[k]), np.insert(rest, place, rows[k])], rng))


def append(draft: Draft, table: str, *rows: tuple[float, ...]) -> None:
    setattr(draft, table, np.r_[getattr(draft, table), np.array(list(rows), ALL_TABLES[table])])


def new_claim(draft: Draft, rng: Rng) -> None:
    """Near a node's true range, on either side of it."""
    k = rng.integers(len((written := schedule_of(draft, rng)).nodes))
    lo, hi = np.array(draft.statement.box, float).T
    points = rng.uniform(lo, hi, (200, len(lo))).T
    (values,) = roughly(Formula(written.nodes, (int(k),)), points)
    margins = rng.choice([-0.2, -0.01, 0.05, 0.3, 1], 2) * np.ptp(values)
    append(draft, "claims", (k, float(np.min(values) - margins[0]), float(np.max(values) + margins[1])))


def new_part(draft: Draft, rng: Rng) -> None:
    nodes = schedule_of(draft, rng).nodes
    k = pick([k for k, node in enumerate(nodes) if node.args], rng)
    append(draft, "parts", *((k, operand, 1e-3) for operand in set(nodes[k].args)))


def new_rewrite(draft: Draft, rng: Rng) -> None:
    """The schedule follows, with a network of zeros, so that only the rewrite itself can be refused."""
    calls = [k for k, node in enumerate(draft.formula.nodes) if node.args]
    rewrite = Rewrite(pick(calls, rng), pick(list(Rule), rng), pick([0.0, 0.0, 0.5, -0.5], rng))
    with suppress(InputError, ProofError):
        draft.schedule = rewritten(draft.formula, [rewrite])
        for table in ALL_TABLES:
            setattr(draft, table, getattr(draft, table)[:0])
        append(draft, "rewrites", rewrite)
        draft.weights = [np.zeros((len(draft.biases[-1]), len(draft.statement.box)), draft.biases[-1].dtype)]
        draft.biases, draft.statement = [0 * draft.biases[-1]], replace(draft.statement, clamp=False)


HINTS = {table: fields.names or () for table, fields in ALL_TABLES.items()}
KINDS: dict[str, Callable[[Draft, Rng], None]] = {
    **{
        change.__name__: change
        for change in (weight, column, bias, formula, box, bound, clamp, schedule, row)
    },
    "new weight": partial(weight, absent=True),
    "schedule and formula": partial(schedule, claimed=True),
    "function": partial(formula, change=swapped),
    "function in both": partial(schedule, change=swapped, claimed=True),
    "new claim": new_claim,
    "new part": new_part,
    "new rewrite": new_rewrite,
    **{f"{table}.{field}": partial(hint, table, field) for table in HINTS for field in HINTS[table]},
}
TURNS = [
    *KINDS,
    *["weight", "new weight", "column", "bias", "schedule and formula", "box"] * 3,
    "formula",
    "neurons.tap",
]


class Trial(NamedTuple):
    """`share` is the largest error found, over the bound that was proven, if any was."""

    number: int
    kind: str
    sample: str
    accepted: bool
    share: Fraction | float | None


def mutant(number: int, seed: int) -> tuple[str, str, Draft]:
    """One in five has a second alteration, of any kind."""
    rng, kind = np.random.default_rng([seed, number]), TURNS[number % len(TURNS)]
    odds = np.array([1 / (sample(name).network.depth + 3) for name in NAMES])  # deep models are slow
    while True:
        draft = Draft(sample(name := str(rng.choice(NAMES, p=odds / odds.sum()))))
        with suppress(IndexError), np.errstate(all="ignore"):
            before = draft.to_bytes()
            KINDS[kind](draft, rng)
            if draft.to_bytes() != before:
                if rng.random() < 0.2:
                    KINDS[pick(TURNS, rng)](draft, rng)
                return kind, name, draft


def best_proof(draft: Draft) -> Proof | None:
    """What the checker proves once it has the ranges that it asks for."""
    for _ in range(3):
        try:
            return examine(modelfile.read(draft.to_bytes()))
        except RangeError as fault:
            for atom, (lo, hi) in fault.needed.items():
                draft.atoms[atom] = lo - (hi - lo) / 100, hi + (hi - lo) / 100
        except (InputError, ProofError):
            break
    return None


def trial(number: int, seed: int) -> Trial:
    kind, name, draft = mutant(number, seed)
    try:
        proof: Proof | None = verify(draft.to_bytes())
        accepted = True
    except (InputError, ProofError):
        proof, accepted = best_proof(draft), False
    if proof is None:
        return Trial(number, kind, name, False, None)
    errors = worst_errors(modelfile.read(draft.to_bytes()), number)
    bounds = np.minimum(proof.proven, draft.statement.bound if accepted else np.inf).tolist()
    return Trial(
        number, kind, name, accepted, max(e / Fraction(b) for e, b in zip(errors, bounds, strict=True))
    )


def trials(count: int, seed: int = 0) -> Iterator[Trial]:
    with threadpool_limits(1):
        yield from (trial(number, seed) for number in range(count))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--mutants", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    counts, nearest = Counter[tuple[str, str]](), dict[str, float]()
    for found in trials(arguments.mutants, arguments.seed):
        broken = (found.share or 0) > 1
        if found.number % 500 == 0:
            print(f"{found.number:,} mutants done", file=sys.stderr, flush=True)
        if broken:
            print("BROKEN", found, flush=True)
        for kind in (found.kind, "all"):
            counts[kind, "mutants"] += 1
            counts[kind, "accepted"] += found.accepted
            counts[kind, "bounded"] += found.share is not None
            counts[kind, "broken"] += broken
            nearest[kind] = max(nearest.get(kind, 0), float(found.share or 0))
    columns = ("mutants", "accepted", "bounded", "broken")
    print(f"{'':24}", *(f"{name:>9}" for name in columns), "  largest error / bound")
    for kind in (*KINDS, "all"):
        print(f"{kind:24}", *(f"{counts[kind, name]:9}" for name in columns), f"  {nearest.get(kind, 0):.9f}")
    return int(counts["all", "broken"] > 0)


if __name__ == "__main__":
    sys.exit(main())
