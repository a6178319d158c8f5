"""Identities that a certificate may apply to a formula, beyond the algebra of polynomials.

Each holds wherever the formula and its result are both defined, which the checker confirms.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from enum import IntEnum
from fractions import Fraction
from functools import partial, reduce
from typing import NamedTuple

from ..errors import ProofError
from .exact import afford
from .formula import Builder, Formula, Node
from .operations import HALF, THIRD

WORK = 2e6  # operands, in all
SCANNED = 100  # operands that are looked through in the time that one is rewritten
POWERS = {"inverse": Fraction(-1), "sqrt": HALF, "cbrt": THIRD}


class Rule(IntEnum):
    LOGARITHM = 0  # v = exp(log v), with the logarithm taken apart
    SEPARATE = 1  # exp(a + b) = exp(a)·exp(b)
    NORM = 2  # sqrt(a² + b²) = hypot(a, b)


class Rewrite(NamedTuple):
    """`floor` lets the logarithm of a^b be taken where a reaches zero."""

    node: int
    rule: int
    floor: float = 0.0


def rewritten(formula: Formula, rewrites: Iterable[Rewrite]) -> Formula:
    by_node = {rewrite.node: rewrite for rewrite in rewrites}
    if not by_node:
        return formula
    writer = _Writer(formula)
    for k, node in enumerate(formula.nodes):
        writer.made.append(writer.apply(node, by_node.get(k)))
    return writer.build.finish(writer.made[root] for root in formula.roots)


def terms(formula: Formula, k: int) -> list[tuple[Fraction, int]]:
    """A node as Σ factor·node, looking through one sum and the scales on either side of it."""

    def unscaled(k: int) -> tuple[Fraction, int]:
        op, args, value = formula.nodes[k]
        return (Fraction(value), args[0]) if op == "scale" else (Fraction(1), k)

    outer, k = unscaled(k)
    members = formula.nodes[k].args if formula.nodes[k].op == "add" else (k,)
    return [(outer * factor, member) for factor, member in map(unscaled, members)]


class _Writer:
    def __init__(self, formula: Formula) -> None:
        self.formula, self.build, self.left = formula, Builder(), WORK
        self.made: list[int] = []
        self.logs: dict[int, int] = {}  # of the nodes whose logarithms were taken apart

    def apply(self, node: Node, rewrite: Rewrite | None) -> int:
        build = self.build
        if rewrite is None:
            return build.apply(node, [self.made[a] for a in node.args])
        if rewrite.rule == Rule.SEPARATE and node.op == "exp":
            parts = (build.scale(self.made[k], factor) for factor, k in self._terms(node.args[0]))
            return reduce(build.mul, (build.call("exp", part) for part in parts))
        if rewrite.rule == Rule.NORM and node.op == "sqrt":
            sides = [self._root(factor, k) for factor, k in self._terms(node.args[0])]
            return (
                reduce(partial(build.call, "hypot"), sides) if len(sides) > 1 else build.call("abs", *sides)
            )
        if rewrite.rule != Rule.LOGARITHM:
            raise ProofError(f"the certificate's rewrite of node {rewrite.node} does not apply to it")
        if rewrite.floor and node.op == "pow":
            base, exponent = (self.made[a] for a in node.args)
            return self._floored(base, exponent, build.const(Fraction(rewrite.floor)))
        self.logs[rewrite.node] = self._taken_apart(node)
        return build.call("exp", self.logs[rewrite.node])

    def _terms(self, k: int) -> list[tuple[Fraction, int]]:
        found = terms(self.formula, k)
        self._spend(len(found))
        return found

    def _spend(self, operands: float) -> None:
        self.left -= operands
        afford(self.left >= 0)

    def _root(self, factor: Fraction, k: int) -> int:
        """A node whose square is factor·k."""
        build, (op, args, _) = self.build, self.formula.nodes[k]
        if op == "mul" and args[0] == args[1]:
            return build.mul(build.call("sqrt", build.const(factor)), self.made[args[0]])
        return build.call("sqrt", build.scale(self.made[k], factor))

    def _log(self, k: int) -> int:
        return self.logs[k] if k in self.logs else self.build.call("log", self.made[k])

    def _taken_apart(self, node: Node) -> int:
        build, (op, args, value) = self.build, node
        if op == "exp":
            return self.made[args[0]]
        if op == "mul":
            share = self._share(args[0], args[1]) or self._share(args[1], args[0])
            return share or build.add(map(self._log, args))
        if op == "scale":
            return build.add([build.call("log", build.const(value)), self._log(args[0])])
        if op in POWERS:
            return build.scale(self._log(args[0]), POWERS[op])
        if op == "pow":
            return build.mul(self.made[args[1]], self._log(args[0]))
        if op == "add":
            return self._log_of_sum(args)
        raise ProofError(f"the certificate takes apart the logarithm of {op}, which has no rule")

    def _log_of_sum(self, members: Sequence[int]) -> int:
        """As a balanced tree, since errors may double at each of its levels."""
        self._spend(1)
        if half := len(members) // 2:
            return self._log_add(self._log_of_sum(members[:half]), self._log_of_sum(members[half:]))
        return self._log(members[0])

    def _log_add(self, a: int, b: int) -> int:
        """log(exp(a) + exp(b))."""
        return self.build.add([a, self._softplus(b, a)])

    def _softplus(self, a: int, less: int) -> int:
        return self.build.call("softplus", self.build.add([a, self.build.scale(less, -1)]))

    def _share(self, top: int, divisor: int) -> int | None:
        """log(u/(u + v)) = -softplus(log v - log u), which no interval can take above zero."""
        op, args, _ = self.formula.nodes[divisor]
        if op != "inverse" or (total := self.formula.nodes[args[0]]).op != "add":
            return None
        members, others = total.args, []
        self._spend(len(members) / SCANNED)
        if top not in members:
            return None
        while half := len(members) // 2:
            first, second = members[:half], members[half:]
            members, other = (first, second) if top in first else (second, first)
            others.append(self._log_of_sum(other))
        return self.build.scale(self._softplus(reduce(self._log_add, others), self._log(top)), -1)

    def _floored(self, base: int, exponent: int, floor: int) -> int:
        """On either side of the floor, two of these three terms cancel."""
        build = self.build
        above = build.call("exp", build.mul(exponent, build.call("log", build.call("max", base, floor))))
        below = build.call("pow", build.call("min", base, floor), exponent)
        return build.add([above, below, build.scale(build.call("pow", floor, exponent), -1)])
