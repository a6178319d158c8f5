"""Multiplies a formula out, and factors it again so that the functions of each value come together.

sin(x)·z·cos(x) + z·x then takes one curve and one product.
"""

from __future__ import annotations

from collections import defaultdict
from fractions import Fraction
from functools import reduce

from polyrelu_runtime.function.exact import TooLargeError, afford
from polyrelu_runtime.function.formula import ARITHMETIC, Builder, Formula

from ..settings import Formulas
from .parts import bases

Monomial = tuple[int, ...]  # inputs and calls, as nodes, in order and with repeats
Sum = dict[Monomial, Fraction]


def regrouped(formula: Formula) -> Formula | None:
    """None if it is too long when it is multiplied out."""
    try:
        return _Regrouper(formula).result()
    except TooLargeError:
        return None


def _cleaned(terms: Sum) -> Sum:
    afford(len(terms) <= Formulas.MOST_REGROUPED)
    return {monomial: value for monomial, value in terms.items() if value}


class _Regrouper:
    def __init__(self, formula: Formula) -> None:
        self.formula, self.base, self.build = formula, bases(formula), Builder()
        self.written = self.build.copy(formula)
        self.made: dict[int, int] = {}  # of each input and call
        self.sums: list[Sum] = []
        self.left = Formulas.REGROUPING_WORK

    def result(self) -> Formula:
        for k, node in enumerate(self.formula.nodes):
            if node.op not in ARITHMETIC or node.op == "input":
                self.made[k] = self.build.apply(node, [self._again(a) for a in node.args])
            self.sums.append(self._expanded(k))
        return self.build.finish([self._again(root) for root in self.formula.roots])

    def _expanded(self, k: int) -> Sum:
        op, args, value = self.formula.nodes[k]
        terms: Sum = defaultdict(Fraction)
        if op == "mul":
            for first, a in self.sums[args[0]].items():
                for second, b in self.sums[args[1]].items():
                    terms[tuple(sorted(first + second))] += a * b
        elif op in ("scale", "add"):
            for arg in args:
                for monomial, a in self.sums[arg].items():
                    terms[monomial] += a * value if op == "scale" else a
        else:
            terms = {(): Fraction(value)} if op == "const" else {(k,): Fraction(1)}
        return _cleaned(terms)

    def _again(self, k: int) -> int:
        """A node in its new form. A function of one value stays so, since its base is made only once."""
        if k in self.made:
            return self.made[k]
        node = self.formula.nodes[k]
        if self.base[k] == k:
            self.made[k] = self._factored(self.sums[k])[1]
        else:
            self.made[k] = self.build.apply(node, [self._again(a) for a in node.args])
        return self.made[k]

    def _product(self, monomial: Monomial) -> int:
        powers = [self.build.power(self.made[k], monomial.count(k)) for k in dict.fromkeys(monomial)]
        return reduce(self.build.mul, powers, self.build.const(1))

    def _total(self, terms: Sum) -> int:
        return self.build.add(
            [self.build.scale(self._product(key), value) for key, value in sorted(terms.items())]
        )

    def _factored(self, terms: Sum) -> tuple[int, int]:
        """About how many curves and products it takes, and the node, by the best value to take out first."""
        self.left -= len(terms)
        afford(self.left >= 0)
        groups = sorted({base for monomial in terms for k in monomial if (base := self.base[k]) is not None})
        if len(groups) <= 1:
            straight = all(
                sum(self.base[k] is not None for k in key) <= 1
                and all(self.base[k] in (k, None) for k in key)
                for key in terms
            )
            return 0 if straight else 1, self._total(terms)
        separable = all(len({self.base[k] for k in monomial} - {None}) <= 1 for monomial in terms)
        tried = groups[:1] if separable or len(groups) > Formulas.MOST_GROUPS else groups
        return min(self._taking_out(group, terms) for group in tried)

    def _taking_out(self, group: int, terms: Sum) -> tuple[int, int]:
        by_other: dict[Monomial, Sum] = defaultdict(dict)
        by_own: dict[Monomial, Sum] = defaultdict(dict)
        alone, rest = Sum(), Sum()
        for monomial, value in terms.items():
            own = tuple(k for k in monomial if self.base[k] in (group, None))
            other = tuple(k for k in monomial if self.base[k] not in (group, None))
            if not other:
                alone[monomial] = value
            else:
                by_other[other][own] = by_own[own][other] = value
        pairs = min(_merged(by_other), [(a, b) for b, a in _merged(by_own)], key=len)
        found = [self._factored(alone)]
        for theirs, mine in pairs:
            if all(self.base[k] is None for monomial in mine for k in monomial):
                rest |= {tuple(sorted(a + b)): x * y for a, x in theirs.items() for b, y in mine.items()}
            else:
                (first_cost, first), (second_cost, second) = self._factored(mine), self._factored(theirs)
                found.append((1 + first_cost + second_cost, self.build.mul(first, second)))
        costs, nodes = zip(*found, self._factored(rest), strict=True)
        return sum(costs), self.build.add(nodes)


def _merged(table: dict[Monomial, Sum]) -> list[tuple[Sum, Sum]]:
    """Σ key·row as a sum of products, with the keys of proportional rows added up."""
    merged: dict[tuple[tuple[Monomial, Fraction], ...], Sum] = defaultdict(dict)
    for key, row in table.items():
        unit = row[min(row)]
        merged[tuple(sorted((monomial, value / unit) for monomial, value in row.items()))][key] = unit
    return [(keys, dict(row)) for row, keys in merged.items()]
