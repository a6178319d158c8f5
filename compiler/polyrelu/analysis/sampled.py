"""The forecast of a proof by expansion, from samples."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress

import numpy as np
from scipy import sparse

from ..ir.program import ONE, Program, Span
from .forecast import Conditions, Outcome
from .intervals import reach, unit_span
from .sampling import STRIDES, Floats, Indices, climb
from .target import Target
from .values import Evaluator

SAMPLING_MARGIN = 0.004  # of the width, at each end of a range that was only sampled
ROUNDINGS = 16  # that an operand is allowed for each weight, which covers the carriers on its way
WORST_POINTS = 60  # of each output, by each of two measures, that the budget must satisfy
CLIMBERS = 24  # for all outputs: an error has many peaks of about one height
CLIMBING_WORK, CLIMBING_ROUNDS = 2e8, 7


def worst_rows(table: Floats) -> Floats:
    """Of sensitivities [points, squares], those where some square, or all together, matter most."""
    shares = table / np.maximum(table.max(0), np.finfo(float).tiny)
    worst = [np.argsort(-(shares**power).sum(1))[:WORST_POINTS] for power in (1, 4)]
    distinct = {table[k].tobytes(): k for k in np.unique(np.concatenate([table.argmax(0), *worst]))}
    return table[list(distinct.values())]


def stacked(
    tables: Sequence[tuple[Sequence[int], Floats]], squares: list[int]
) -> tuple[sparse.csr_array, Indices]:
    """Each output's sensitivities to some of the squares as one matrix, and the output of each row."""
    blocks = []
    for values, table in tables:
        columns = np.tile(np.searchsorted(squares, values), len(table))
        starts = np.arange(len(table) + 1) * table.shape[1]
        blocks.append(sparse.csr_array((table.ravel(), columns, starts), shape=(len(table), len(squares))))
    return sparse.vstack(blocks, format="csr"), np.repeat(np.arange(len(tables)), [len(t) for _, t in tables])


def sampled(program: Program, target: Target, thorough: bool = False) -> Sampled:
    """A `thorough` forecast climbs from the samples towards the true extremes."""
    if not thorough:
        return Sampled(program, target.points, target.values)
    points = np.hstack([target.points, extremes(program, target)])
    return Sampled(program, points, target(points))


def extremes(program: Program, target: Target) -> Floats:
    """Where each later operand is least and greatest, and where each output is furthest off."""
    atoms, evaluator = len(program.atoms), Evaluator(program)

    def heights(points: Floats) -> Floats:
        forms = evaluator.forms(points)
        forms[atoms:] -= target(points)
        return forms

    seen = heights(target.points)
    later = [k for k, atom in enumerate(program.atoms) if not program.reads_only_inputs(atom.form)]
    operands, ways = np.repeat(later, 2).astype(int), np.tile([1, -1], len(later))
    highest = (ways[:, None] * seen[operands]).argmax(1)
    worst = np.argsort(-abs(seen[atoms:]), axis=1)[:, : max(CLIMBERS // len(program.outputs), 2)]
    outputs = np.repeat(np.arange(atoms, len(seen)), worst.shape[1])
    rows, signs = np.r_[operands, outputs], np.r_[ways, np.sign(seen[outputs, worst.ravel()])]

    def score(points: Floats, climber: Indices) -> Floats:
        found: Floats = signs[climber] * heights(points)[rows[climber], np.arange(len(climber))]
        return found

    per_point = program.inputs + sum(map(len, program.forms)) + len(target.formula.nodes)
    rounds = int(CLIMBING_WORK / (len(rows) * len(STRIDES) * program.inputs * per_point))
    return climb(score, target.points[:, np.r_[highest, worst.ravel()]], min(rounds, CLIMBING_ROUNDS))


class Sampled:
    """At points of the unit box. The residual is the distance from `wanted`, if that is given."""

    def __init__(self, program: Program, points: Floats, wanted: Floats | None = None) -> None:
        self.program, self.evaluator, self.squares = program, Evaluator(program), program.values_of("square")
        forms = self.evaluator.forms(points)
        operands, outputs = np.split(forms, [len(program.atoms)])
        self.residual = abs(outputs - (outputs if wanted is None else wanted)).max(1)
        seen = zip(operands.min(1).tolist(), operands.max(1).tolist(), strict=True)
        self.spans: list[Span] = [
            unit_span(atom.form) if program.reads_only_inputs(atom.form) else span
            for atom, span in zip(program.atoms, seen, strict=True)
        ]
        if max(program.generations) < 2 or not self.squares:
            forms = forms[:, :1]  # each sensitivity is then the same everywhere
        tables = []
        for output in range(len(program.outputs)):
            values, derivatives = self.evaluator.sensitivities(forms, output)
            is_square = np.isin(values, self.squares)
            tables.append((list(compress(values, is_square)), worst_rows(abs(derivatives[is_square]).T)))
        self.rows, self.row_output = stacked(tables, self.squares)

    def _overshoots(self, beyond: float) -> list[float]:
        """How far each atom's form may pass its range, where the one input passes its ends."""
        if not beyond:
            return [0.0] * len(self.spans)
        forms = self.evaluator.forms(np.array([[-1 - beyond, -1, 1, 1 + beyond]]))
        found: list[float] = abs(forms[:, [0, 3]] - forms[:, [1, 2]]).max(1).tolist()
        return found

    def forward(self, conditions: Conditions, beyond: float = 0.0) -> Outcome:
        """For a curve, the input may be `beyond` the unit range by its own error."""
        program, overshoots = self.program, self._overshoots(beyond)
        error = dict.fromkeys(range(ONE, program.inputs), 0.0)
        # Rounding sees an input before its centre is taken off.
        size = {i: float(2 * max(-lo, hi) / (hi - lo or 1)) for i, (lo, hi) in enumerate(program.box)}
        size[ONE], spans, own_errors = 1.0, {}, []
        for (value, (kind, form, _)), ideal in zip(program.numbered.items(), self.spans, strict=True):
            error[value] = spread = sum(abs(weight) * error[read] for read, weight in form.items())
            size[value] = sum(abs(weight) * size[read] for read, weight in form.items())
            if kind == "sum":
                continue
            margin = spread + overshoots[value - program.inputs]
            margin += ROUNDINGS * conditions.unit * (len(form) + 4) * size[value]
            if not program.reads_only_inputs(form):
                margin += SAMPLING_MARGIN * (ideal[1] - ideal[0])
            spans[value] = conditions.span(value, ideal, margin)
            size[value] = reach(spans[value])
            if kind == "square":
                own_errors.append(conditions.error_of(value, spans[value]) + spread**2)
                error[value], size[value] = own_errors[-1] + 2 * reach(ideal) * spread, size[value] ** 2
        errors = np.zeros(len(self.residual))
        np.maximum.at(errors, self.row_output, self.rows @ np.array(own_errors))
        return Outcome(spans, errors)
