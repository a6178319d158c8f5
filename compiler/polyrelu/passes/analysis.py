"""How a square program's errors reach its outputs: the compiler's forecast of the checker's bound."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from heapq import heappop, heappush
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import sparse

from ..ir.lane import Lane
from ..ir.program import ONE, Form, Program
from ..ir.sampling import Floats, climb
from ..ir.target import Target
from .intervals import Span, node_spans, reach, scaled

Choose = Callable[[int, Span], Lane]  # a square's lane, given the range that its operand may take
SAMPLING_MARGIN = 0.004  # of the width, at each end of a range that was only sampled


class Outcome(NamedTuple):
    spans: dict[int, Span]
    lanes: dict[int, Lane]
    errors: Floats  # what the lanes add to each output


class Analysis(Protocol):
    """Output `row_output[r]` errs by about rows[r] @ (the errors of `squares`), in the worst of its rows."""

    squares: list[int]
    rows: sparse.csr_array
    row_output: np.typing.NDArray[np.intp]
    residual: Floats  # each output's error with exact squares

    def forward(self, choose: Choose, unit: float, widened: dict[int, Span]) -> Outcome:
        """`unit` is the dtype's roundoff. `widened` holds ranges that the checker has asked for."""


def evaluate(program: Program, points: Floats) -> tuple[Floats, Floats]:
    """With exact squares: every value, ending with the constant 1, and every form, at [d, n] unit points."""
    d, forms = program.inputs, program.forms
    values, results = (
        np.ones((d + len(program.atoms) + 1, points.shape[1])),
        np.empty((len(forms), points.shape[1])),
    )
    values[:d] = points
    for k, form in enumerate(forms):
        results[k] = np.array(list(form.values())) @ values[list(form)] if form else 0
        if k < len(program.atoms):
            kind = program.atoms[k].kind
            values[d + k] = (
                results[k] ** 2
                if kind == "square"
                else np.maximum(results[k], 0)
                if kind == "knot"
                else results[k]
            )
    return values, results


def sensitivities(program: Program, forms: Floats, output: Form) -> Iterator[tuple[int, Any]]:
    """The output's derivative by each square that it depends on: an array over the points, or one number."""
    d, total = program.inputs, dict[int, Any]()
    queue: list[int] = []

    def pass_back(form: Form, derivative: Any) -> None:
        for value, weight in form.items():
            if value >= d:
                if value not in total:
                    heappush(queue, -value)
                total[value] = total.get(value, 0.0) + weight * derivative

    pass_back(output, 1.0)
    while queue:
        derivative = total[value := -heappop(queue)]
        kind, form, *_ = program.atoms[value - d]
        if kind == "square":
            yield value, derivative
        if kind != "knot" and max(form) >= d:
            pass_back(form, 2 * forms[value - d] * derivative if kind == "square" else derivative)


def _input_noise(program: Program) -> list[float]:
    """Each unit input's size before its centre is subtracted, which is what rounding sees."""
    return [float(max(-lo, hi) / (hi - lo)) * 2 if lo < hi else 0.0 for lo, hi in program.box]


def _hull(span: Span, margin: float, other: Span | None) -> Span:
    lo, hi = span[0] - margin, span[1] + margin
    return (min(lo, other[0]), max(hi, other[1])) if other else (lo, hi)


class SampledAnalysis:
    """For a proof by expansion. A `thorough` one climbs from the samples towards the true extremes."""

    def __init__(self, program: Program, target: Target, thorough: bool = False) -> None:
        self.program, d, atoms = program, program.inputs, len(program.atoms)
        self.squares = [value for value, atom in enumerate(program.atoms, d) if atom.kind == "square"]
        self.stage, self.sizes = program.stages(), _input_noise(program)
        points, wanted = target.points, target.values
        if thorough:
            points = np.hstack([points, self._extremes(target)])
            wanted = target(points)
        _, forms = evaluate(program, points)
        self.residual = abs(forms[atoms:] - wanted).max(1)
        self.spans = list(zip(forms[:atoms].min(1).tolist(), forms[:atoms].max(1).tolist(), strict=True))
        for k, atom in enumerate(program.atoms):
            if max(atom.form) < d:
                radius = sum(abs(weight) for value, weight in atom.form.items() if value != ONE)
                self.spans[k] = (atom.form.get(ONE, 0.0) - radius, atom.form.get(ONE, 0.0) + radius)
        column, blocks = {value: k for k, value in enumerate(self.squares)}, []
        for output in program.outputs:
            found = dict(sensitivities(program, forms, output))
            block = np.abs(np.array(np.broadcast_arrays(np.zeros(1), *found.values())))[1:].T
            if len(block) > 1:  # only the points where some square, or all together, matter most
                loads = (block / np.maximum(block.max(0), 1e-300)) ** np.array([1, 4])[:, None, None]
                block = block[np.unique(np.r_[block.argmax(0), np.argsort(-loads.sum(2))[:, :60].ravel()])]
            columns = np.tile([column[value] for value in found], len(block)).astype(int)
            blocks.append(
                sparse.csr_array(
                    (block.ravel(), columns, np.arange(len(block) + 1) * len(found)),
                    shape=(len(block), len(column)),
                )
            )
        self.rows = sparse.vstack(blocks, format="csr")
        self.row_output = np.repeat(np.arange(len(blocks)), [block.shape[0] for block in blocks])

    def _extremes(self, target: Target) -> Floats:
        """Where each later operand is least and greatest, and where each output is furthest off."""
        program, atoms = self.program, len(self.program.atoms)

        def heights(points: Floats) -> Floats:
            _, forms = evaluate(program, points)
            forms[atoms:] -= target(points)
            return forms

        wanted = [k for k, form in enumerate(program.forms[:atoms]) if max(form) >= program.inputs]
        rows, signs = np.repeat(wanted, 2).astype(int), np.tile([1, -1], len(wanted))
        sampled = heights(target.points)
        # An error has many peaks of about one height, so it gets many starts.
        worst = np.argsort(-abs(sampled[atoms:]), axis=1)[:, : max(24 // len(program.outputs), 2)]
        outputs = np.repeat(np.arange(atoms, len(sampled)), worst.shape[1])
        starts = target.points[:, np.r_[(signs[:, None] * sampled[rows]).argmax(1), worst.ravel()]]
        rows, signs = np.r_[rows, outputs], np.r_[signs, np.sign(sampled[outputs, worst.ravel()])]
        per_point = program.inputs + sum(map(len, program.forms)) + len(target.formula.nodes)
        rounds = min(int(2e8 / (len(rows) * 5 * program.inputs * per_point)), 7)
        return climb(lambda points, k: signs[k] * heights(points)[rows[k], np.arange(len(k))], starts, rounds)

    def forward(self, choose: Choose, unit: float, widened: dict[int, Span]) -> Outcome:
        d = self.program.inputs
        error, size = dict.fromkeys(range(ONE, d), 0.0), dict(enumerate(self.sizes)) | {ONE: 1.0}
        spans, lanes, local = {}, {}, []
        for (value, (kind, form, *_)), span in zip(enumerate(self.program.atoms, d), self.spans, strict=True):
            spread = sum(abs(weight) * error[read] for read, weight in form.items())
            size[value] = sum(abs(weight) * size[read] for read, weight in form.items())
            if kind == "sum":
                error[value] = spread
                continue
            margin = spread + 16 * unit * (len(form) + 4) * size[value]
            if self.stage[value] > 1 or max(form) >= d:
                margin += SAMPLING_MARGIN * (span[1] - span[0])
            spans[value] = _hull(span, margin, widened.get(value))
            error[value], size[value] = spread, reach(spans[value]) ** (2 if kind == "square" else 1)
            if kind == "square":
                lanes[value] = choose(value, spans[value])
                local.append(lanes[value].error + spread**2)
                error[value] = local[-1] + 2 * reach(span) * spread
        errors = np.zeros(len(self.residual))
        np.maximum.at(errors, self.row_output, self.rows @ np.array(local))
        return Outcome(spans, lanes, errors)


class IntervalAnalysis:
    """For a proof along the program's schedule, which is within `residual` of the polynomial."""

    def __init__(self, program: Program, residual: Floats) -> None:
        assert program.schedule
        self.program, self.schedule, self.residual = program, program.schedule, residual
        self.spans = node_spans(self.schedule, program.box)
        self.factors = [abs(float(value)) if op == "scale" else 1.0 for op, _, value in self.schedule.nodes]
        self.products = defaultdict(list)
        for row in program.products:
            self.products[row.node].append(row)
        self.squares = sorted({row.value for row in program.products})
        column = {value: k for k, value in enumerate(self.squares)}
        gains: dict[int, dict[int, float]] = defaultdict(
            lambda: defaultdict(float)
        )  # by node, then by output
        for output, root in enumerate(self.schedule.roots):
            gains[root][output] += 1
        cells = []
        for k, (op, args, _) in reversed(list(enumerate(self.schedule.nodes))):
            factors = (
                [reach(self.spans[a]) for a in args[::-1]] if op == "mul" else [self.factors[k]] * len(args)
            )
            for output, gain in gains.pop(k, {}).items():
                cells += [
                    (gain * abs(row.weight), output, column[row.value]) for row in self.products.get(k, ())
                ]
                for arg, factor in zip(args, factors, strict=True):
                    gains[arg][output] += gain * factor
        table = np.array(cells).reshape(-1, 3).T
        self.rows = sparse.csr_array((table[0], table[1:].astype(int)), shape=(len(residual), len(column)))
        self.row_output = np.arange(len(residual))

    def forward(self, choose: Choose, unit: float, widened: dict[int, Span]) -> Outcome:
        errors: list[float] = []
        spans, lanes, atoms = dict[int, Span](), dict[int, Lane](), self.program.atoms
        for k, (op, args, _) in enumerate(self.schedule.nodes):
            if op != "mul":
                errors.append(self.factors[k] * sum([errors[a] for a in args]))
                continue
            a, b = args
            total = (
                reach(self.spans[a]) * errors[b] + reach(self.spans[b]) * errors[a] + errors[a] * errors[b]
            )
            for _, value, weight, left, right in self.products.get(k, ()):
                if value not in lanes:
                    x, y = scaled(left, self.spans[a]), scaled(right, self.spans[b])
                    spread, size = abs(left) * errors[a] + abs(right) * errors[b], reach(x) + reach(y)
                    first = max(atoms[value - self.program.inputs].form) < self.program.inputs
                    margin = 1.02 * spread + size * (16 * unit * 8 if first else 2e4 * unit)
                    spans[value] = _hull((x[0] + y[0], x[1] + y[1]), margin, widened.get(value))
                    lanes[value] = choose(value, spans[value])
                total += abs(weight) * lanes[value].error
            errors.append(total)
        return Outcome(spans, lanes, np.array([errors[root] for root in self.schedule.roots]))
