"""How errors flow through a schedule, by the rules that the checker will apply to it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Literal

import numpy as np

from polyrelu_runtime.errors import ProofError
from polyrelu_runtime.function.exact import TooLargeError
from polyrelu_runtime.function.operations import MAXIMA
from polyrelu_runtime.function.problem import Box
from polyrelu_runtime.proof.arithmetic import Mask
from polyrelu_runtime.proof.ranges import Ranges, reach, scaled

from ..ir.errors import CandidateError
from ..ir.schedule import Schedule
from .sampling import Floats

Treatment = Literal["product", "part", "maximum", "norm", "left out"]
Gains = dict[int, Floats]  # by output: how much of a node's error reaches it, on each small box
# The size of a range that is zero but for the checker's slack, as of a ReLU that is never on.
NOTHING = 1e-250


@lru_cache(16)
def flow_of(schedule: Schedule, box: Box) -> Flow:
    try:
        return Flow(schedule, Ranges(schedule.formula, box, schedule.parts, schedule.cuts, schedule.claims))
    except ProofError as fault:
        raise CandidateError(str(fault)) from None
    except (OverflowError, TooLargeError):
        raise CandidateError("its ranges are too large, or too much work to find") from None


class Flow:
    """`rules` has the nodes that err by themselves, in order. Any other is linear in its operands."""

    def __init__(self, schedule: Schedule, ranges: Ranges) -> None:
        self.ranges, self.nodes, self.varies = ranges, schedule.formula.nodes, schedule.formula.varies
        self.rules: dict[int, Treatment] = {
            k: rule for k in ranges.order if (rule := self._rule(k, schedule))
        }
        self._sources: dict[int, dict[int, float]] = {}  # of each node's error, with their factors
        for k in ranges.order:
            self._sources[k] = sources = {k: 1.0} if k in self.rules else {}
            for factor, a in self.terms(k) if self.varies[k] and k not in self.rules else ():
                for source, weight in self._sources[a].items():
                    sources[source] = sources.get(source, 0.0) + abs(factor) * weight

    def _rule(self, k: int, schedule: Schedule) -> Treatment | None:
        op, args, _ = self.nodes[k]
        if (op in ("input", "scale", "add") and k not in schedule.parts) or not self.varies[k]:
            return None
        if k in schedule.left_out or reach(self.ranges.of[k]).max() < NOTHING:
            return "left out"
        if k in schedule.parts:
            return "part"
        if op == "mul":
            return "product" if all(self.varies[a] for a in args) else None
        return "maximum" if op in MAXIMA else "norm" if op == "hypot" else "left out"

    def constant(self, k: int) -> float:
        op, _, value = self.nodes[k]
        return float(value) if op == "const" else sum(self.ranges.hull(k)) / 2

    def terms(self, k: int) -> list[tuple[float, int]]:
        """A linear node as Σ factor·node."""
        op, args, value = self.nodes[k]
        if op == "mul":
            constant, other = sorted(args, key=self.varies.__getitem__)
            return [(self.constant(constant), other)]
        return [(float(value) if op == "scale" else 1.0, a) for a in args]

    def error(self, k: int, own: Mapping[int, Floats]) -> Floats:
        """A node's error, from those of the nodes in `rules`."""
        if not (sources := self._sources[k]):
            return np.zeros(self.ranges.boxes)
        return np.asarray(np.dot(list(sources.values()), [own[source] for source in sources]))

    def backwards(self, slopes: Mapping[int, Floats | float]) -> Iterator[tuple[int, Gains]]:
        """Each node of `rules` with its gains, last first. A part's slope is read only after its turn."""
        gains: dict[int, Gains] = defaultdict(dict)

        def pass_on(k: int, output: int, gain: Floats) -> None:
            for source, weight in self._sources[k].items():
                gains[source][output] = gains[source].get(output, 0.0) + weight * gain

        for output, root in enumerate(self.ranges.formula.roots):
            pass_on(root, output, np.ones(self.ranges.boxes))
        for k in reversed(self.rules):
            yield k, (mine := gains.pop(k, {}))
            for a, factor in self._factors(k, slopes):
                for output, gain in mine.items():
                    pass_on(a, output, gain * factor)

    def _factors(self, k: int, slopes: Mapping[int, Floats | float]) -> list[tuple[int, Floats | float]]:
        (op, args, _), of = self.nodes[k], self.ranges.of
        match self.rules[k]:
            case "product":
                return [(args[0], reach(of[args[1]])), (args[1], reach(of[args[0]]))]
            case "part":
                return [(a, slopes[k]) for a in self.ranges.operands(k)]
            case "maximum":
                _, left, right = MAXIMA[op]
                p, q = scaled(left, of[args[0]]), scaled(right, of[args[-1]])
                if len(args) == 1:
                    return [(args[0], 1.0 if right else _counts(p[1] > 0))]
                return [(args[0], _counts(p[1] > q[0])), (args[1], _counts(q[1] > p[0]))]
            case "norm":
                return [(a, 1.0) for a in args]
        return []


def _counts(may_win: Mask) -> Floats | float:
    """Where the error of a maximum's operand counts. If nothing limited it, a loser's could make it win."""
    return may_win.astype(float) if may_win.any() else 1.0
