"""The forecast of a proof by expansion, from samples."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from ..ir.program import ONE, Program, Span
from .forecast import Conditions, Outcome
from .intervals import reach, unit_span
from .sampling import STRIDES, Floats, climb
from .target import Target
from .values import Evaluator

SAMPLING_MARGIN = 0.004  # of the width, at each end of a range that was only sampled
ROUNDINGS = 16  # that an operand is allowed for each weight, which covers the carriers on its way
WORST_POINTS = 60  # of each output, by each of two measures, that the budget must satisfy
CLIMBERS = 24  # for all outputs: an error has many peaks of about one height
CLIMBING_WORK, CLIMBING_ROUNDS = 2e8, 7


class Sampled:
    """A `thorough` forecast climbs from the samples towards the true extremes."""

    def __init__(self, program: Program, target: Target, thorough: bool = False) -> None:
        self.program, self.evaluator, self.squares = program, Evaluator(program), program.values_of("square")
        atoms, points, wanted = len(program.atoms), target.points, target.values
        if thorough:
            points = np.hstack([points, self._extremes(target)])
            wanted = target(points)
        forms = self.evaluator.forms(points)
        self.residual = abs(forms[atoms:] - wanted).max(1)
        sampled = zip(forms[:atoms].min(1).tolist(), forms[:atoms].max(1).tolist(), strict=True)
        self.spans: list[Span] = [
            unit_span(atom.form) if program.reads_only_inputs(atom.form) else span
            for atom, span in zip(program.atoms, sampled, strict=True)
        ]
        if max(program.generations) < 2:
            forms = forms[:, :1]  # each sensitivity is then the same everywhere
        blocks = [self._rows(forms, output) for output in range(len(program.outputs))]
        self.rows = sparse.vstack(blocks, format="csr")
        self.row_output = np.repeat(np.arange(len(blocks)), [block.shape[0] for block in blocks])

    def _rows(self, forms: Floats, output: int) -> sparse.csr_array:
        """The output's sensitivities, at the points where some square, or all together, matter most."""
        values, derivatives = self.evaluator.sensitivities(forms, output)
        is_square = np.isin(values, self.squares)
        table = abs(derivatives[is_square]).T
        shares = table / np.maximum(table.max(0), np.finfo(float).tiny)
        worst = [np.argsort(-(shares**power).sum(1))[:WORST_POINTS] for power in (1, 4)]
        table = np.unique(table[np.concatenate([table.argmax(0), *worst])], axis=0)
        columns = np.tile(np.searchsorted(self.squares, np.array(values)[is_square]), len(table))
        starts = np.arange(len(table) + 1) * table.shape[1]
        return sparse.csr_array((table.ravel(), columns, starts), shape=(len(table), len(self.squares)))

    def _extremes(self, target: Target) -> Floats:
        """Where each later operand is least and greatest, and where each output is furthest off."""
        program, atoms = self.program, len(self.program.atoms)

        def heights(points: Floats) -> Floats:
            forms = self.evaluator.forms(points)
            forms[atoms:] -= target(points)
            return forms

        sampled = heights(target.points)
        later = [k for k, atom in enumerate(program.atoms) if not program.reads_only_inputs(atom.form)]
        operands, ways = np.repeat(later, 2).astype(int), np.tile([1, -1], len(later))
        highest = (ways[:, None] * sampled[operands]).argmax(1)
        worst = np.argsort(-abs(sampled[atoms:]), axis=1)[:, : max(CLIMBERS // len(program.outputs), 2)]
        outputs = np.repeat(np.arange(atoms, len(sampled)), worst.shape[1])
        rows, signs = np.r_[operands, outputs], np.r_[ways, np.sign(sampled[outputs, worst.ravel()])]

        def score(points: Floats, climber: np.typing.NDArray[np.intp]) -> Floats:
            found: Floats = signs[climber] * heights(points)[rows[climber], np.arange(len(climber))]
            return found

        per_point = program.inputs + sum(map(len, program.forms)) + len(target.formula.nodes)
        rounds = int(CLIMBING_WORK / (len(rows) * len(STRIDES) * program.inputs * per_point))
        return climb(score, target.points[:, np.r_[highest, worst.ravel()]], min(rounds, CLIMBING_ROUNDS))

    def forward(self, conditions: Conditions) -> Outcome:
        program = self.program
        error = dict.fromkeys(range(ONE, program.inputs), 0.0)
        # Rounding sees an input before its centre is taken off.
        size = {i: float(2 * max(-lo, hi) / (hi - lo or 1)) for i, (lo, hi) in enumerate(program.box)}
        size[ONE], spans, own_errors = 1.0, {}, []
        for (value, (kind, form, _)), ideal in zip(program.numbered.items(), self.spans, strict=True):
            error[value] = spread = sum(abs(weight) * error[read] for read, weight in form.items())
            size[value] = sum(abs(weight) * size[read] for read, weight in form.items())
            if kind == "sum":
                continue
            margin = spread + ROUNDINGS * conditions.unit * (len(form) + 4) * size[value]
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
