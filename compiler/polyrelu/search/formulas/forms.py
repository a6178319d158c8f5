"""Other forms of a formula that may be cheaper to compute, each with the rewrites that lead to it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from polyrelu_runtime.function.formula import Formula
from polyrelu_runtime.function.intervals import Interval, UndefinedError, on_intervals
from polyrelu_runtime.function.problem import Box
from polyrelu_runtime.function.rewrites import POWERS, Rewrite, Rule, rewritten, terms

from ...ir.schedule import Schedule
from ..settings import Formulas
from .parts import bases, steps
from .regrouping import regrouped


class Variant(NamedTuple):
    name: str
    schedule: Schedule


def variants(formula: Formula, box: Box, accuracy: float) -> Iterator[Variant]:
    finder = _Finder(formula, box)
    powers, norms = finder.powers(accuracy), finder.norms()
    families = {"as written": powers}
    for name, more in (
        ("with norms", norms),
        ("separated", finder.separations()),
        ("in logarithms", finder.logarithms()),
    ):
        if more:
            families[name] = more | norms | powers
    for name, by_node in families.items():
        rewrites = tuple(by_node[k] for k in sorted(by_node))
        written = rewritten(formula, rewrites)
        short = len(written.nodes) < Formulas.LONGEST_REGROUPED
        if short and (grouped := regrouped(written)) and steps(grouped) < steps(written):
            yield Variant(
                f"{name}, regrouped".removeprefix("as written, "), Schedule(grouped, rewrites=rewrites)
            )
        yield Variant(name, Schedule(written, rewrites=rewrites))


class _Finder:
    def __init__(self, formula: Formula, box: Box) -> None:
        self.formula, self.nodes, self.base = formula, formula.nodes, bases(formula)
        self.ranges: list[Interval | None] = []
        sides = [Interval.between(*side) for side in box]
        wanted = any(self._several(k) and node.op != "add" for k, node in enumerate(self.nodes) if node.args)
        for node in self.nodes:
            self.ranges.append(None)
            if (wanted or len(self.nodes) < Formulas.LONGEST_REGROUPED) and all(
                self.ranges[a] for a in node.args
            ):
                with suppress(UndefinedError):
                    self.ranges[-1] = node.evaluate(
                        sides, [self.ranges[a] for a in node.args], Interval.point, on_intervals
                    )

    def _several(self, k: int) -> bool:
        """Whether a node brings several values together."""
        return self.base[k] == k and self.nodes[k].op != "input"

    def _positive(self, k: int) -> bool:
        op, args, _ = self.nodes[k]
        if op == "exp" or (op in ("add", "mul", "inverse") and all(self.nodes[a].op == "exp" for a in args)):
            return True
        return (found := self.ranges[k]) is not None and found.lo > 0

    def _each(self, op: str) -> Iterator[tuple[int, tuple[int, ...]]]:
        return (
            (k, node.args) for k, node in enumerate(self.nodes) if node.op == op and self.base[k] is not None
        )

    def powers(self, accuracy: float) -> dict[int, Rewrite]:
        """a^b of two values has no other way than through log a."""
        found = {}
        for k, (base, exponent) in self._each("pow"):
            if self._several(k):
                bases, exponents, floor = self.ranges[base], self.ranges[exponent], 0.0
                if bases and exponents and bases.lo <= 0 < exponents.lo:
                    floor = float(bases.hi) * (Formulas.FLOOR_SHARE * accuracy) ** (1 / float(exponents.lo))
                found[k] = Rewrite(k, Rule.LOGARITHM, floor)
        return found

    def norms(self) -> dict[int, Rewrite]:
        def is_square(k: int) -> bool:
            op, args, value = self.nodes[k]
            return (op == "mul" and args[0] == args[1]) or (op == "const" and value > 0)

        return {
            k: Rewrite(k, Rule.NORM)
            for k, (a,) in self._each("sqrt")
            if self.base[k] != self.base[terms(self.formula, a)[0][1]]
            and all(factor > 0 and is_square(term) for factor, term in terms(self.formula, a))
        }

    def separations(self) -> dict[int, Rewrite]:
        """Exponentials of sums whose terms are functions of single inputs, and not all of them straight."""
        found = {}
        for k, (a,) in self._each("exp"):
            members = [term for _, term in terms(self.formula, a) if self.base[term] is not None]
            read = {self.base[term] or 0 for term in members}
            if (
                len(read) > 1
                and all(self.nodes[base].op == "input" for base in read)
                and set(members) != read
            ):
                found[k] = Rewrite(k, Rule.SEPARATE)
        return found

    def logarithms(self) -> dict[int, Rewrite]:
        """Products and curved sums of positive values, and all that they are made of in the same way."""
        opened: set[int] = set()
        wanted = {k for k in range(len(self.nodes)) if self._several(k)}
        for k in reversed(range(len(self.nodes))):
            if k in wanted and self._opens(k):
                opened.add(k)
                wanted.update(self.nodes[k].args)
        return {k: Rewrite(k, Rule.LOGARITHM) for k in opened} if any(map(self._several, opened)) else {}

    def _opens(self, k: int) -> bool:
        op, args, value = self.nodes[k]
        if (base := self.base[k]) is None or op == "input":
            return False
        if op == "exp":
            return True
        if op == "add":
            curved = any(self.nodes[term].op not in ("input", "const") for _, term in terms(self.formula, k))
            return base == k and curved and all(map(self._positive, args))
        if op == "mul":
            return all(map(self._positive, args))
        return (op in (*POWERS, "pow") or (op == "scale" and value > 0)) and self._positive(args[0])
