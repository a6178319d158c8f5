"""How far each part misses its function, even with exact squares, and what that does to the outputs."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from polyrelu_runtime.file.certificate import Certificate
from polyrelu_runtime.proof.parts import RESULT
from polyrelu_runtime.proof.ranges import extract
from polyrelu_runtime.proof.rotation import rotations

from ..analysis.sampling import Floats
from ..analysis.values import of_formula, of_node
from ..ir.schedule import Schedule


class OwnError(NamedTuple):
    """By output: a node's own error, and the sensitivity to it, at the point where their product peaks."""

    step: int
    own: Floats
    sensitivity: Floats


class Fits:
    """Walks the schedule at some points: with its `true` functions, and as the square program has them.

    `inputs` are in the user's units, and `atoms` has the value there of each square and knot.
    """

    def __init__(self, schedule: Schedule, certificate: Certificate, inputs: Floats, atoms: Floats) -> None:
        self.formula, self.parts, self.inputs = schedule.formula, schedule.parts, inputs
        self.functions = {k: extract(self.formula, k, part.operands) for k, part in self.parts.items()}
        reads, knots = defaultdict(list), Counter(certificate.products["node"].tolist())
        for k, _, read, weight in certificate.links[certificate.links["reader"] == RESULT].tolist():
            reads[k].append((read, weight))
        self.true: dict[int, Floats] = {}
        self.seen: dict[int, Floats] = {}
        self.own: dict[int, Floats] = {}
        for k, node in enumerate(self.formula.nodes):
            self.true[k], self.seen[k] = self._value(k, self.true), self._value(k, self.seen)
            if k in self.parts:
                sources = [np.ones(inputs.shape[1]), *(self.seen[a] for a in self._operands(k))]
                terms = (
                    w * (sources[i] if i < len(sources) else atoms[i - len(sources)]) for i, w in reads[k]
                )
                self.own[k] = sum(terms) - self.seen[k]
            elif node.op == "hypot" and knots[k]:
                self.own[k] = rotations()[knots[k] // 2 - 2].error * self.seen[k]
            self.seen[k] = self.seen[k] + self.own.get(k, 0.0)

    def _operands(self, k: int) -> tuple[int, ...]:
        return self.parts[k].operands if k in self.parts else self.formula.nodes[k].args

    def _value(self, k: int, values: Mapping[int, Floats]) -> Floats:
        operands = [values[a] for a in self._operands(k)]
        if k in self.parts:
            return np.asarray(of_formula(self.functions[k], np.array(operands))[0])
        return of_node(self.formula.nodes[k], self.inputs, operands)

    def _slope(self, k: int, a: int) -> Floats | float:
        """Across the operand's own error, so that it is finite even where a root's is not."""
        if self.formula.nodes[k].op == "add" and k not in self.parts:
            return self._operands(k).count(a)
        true, others = self.true[a], {b: (self.true[b] + self.seen[b]) / 2 for b in self._operands(k)}
        error = abs(self.seen[a] - true).max()
        lo, hi = np.maximum(true - error, true.min()), np.minimum(true + error, true.max())
        rise = self._value(k, others | {a: hi}) - self._value(k, others | {a: lo})
        return np.asarray(np.divide(rise, hi - lo, out=np.zeros_like(lo), where=lo < hi))

    def misses(self, outputs: Sequence[int]) -> Iterator[OwnError]:
        pulls: dict[int, Floats] = {}  # [outputs, n]: the outputs' derivatives by a node
        for output, row in zip(outputs, np.eye(len(outputs)), strict=True):
            root = self.formula.roots[output]
            pulls[root] = pulls.get(root, 0.0) + np.outer(row, np.ones(self.inputs.shape[1]))
        for k in reversed(range(len(self.formula.nodes))):
            if (pull := pulls.pop(k, None)) is None:
                continue
            if k in self.own:
                peaks = abs(pull * self.own[k]).argmax(1)
                yield OwnError(k, abs(self.own[k][peaks]), abs(pull[np.arange(len(pull)), peaks]))
            for a in set(self._operands(k)):
                if np.any(self.seen[a] != self.true[a]):
                    pulls[a] = pulls.get(a, 0.0) + pull * self._slope(k, a)
