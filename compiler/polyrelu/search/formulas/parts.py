"""Finds the curves of a formula: its largest parts that are functions of one value."""

from __future__ import annotations

from collections import Counter

from polyrelu_runtime.function.formula import Formula
from polyrelu_runtime.function.operations import MAXIMA

from ..settings import Formulas


def bases(formula: Formula) -> list[int | None]:
    """For each node, the earliest node of which it is a function alone; None for a constant."""
    found: list[int | None] = []
    inside: list[frozenset[int]] = []  # the nodes on the way from the base
    for k, (op, args, _) in enumerate(formula.nodes):
        read = {found[a] for a in args} - {None}
        way = frozenset([k]).union(*(inside[a] for a in args)) if len(read) == 1 else frozenset()
        if 0 < len(way) <= Formulas.LARGEST_CURVE:
            found.append(read.pop())
            inside.append(way)
        else:
            found.append(k if read or op == "input" else None)
            inside.append(frozenset())
    return found


def unwrapped(formula: Formula, k: int) -> int:
    """Past the factors and constants that are applied to a node last, which are left to its readers."""
    while True:
        op, args, _ = formula.nodes[k]
        varying = [a for a in args if formula.varies[a]]
        if op not in ("scale", "add", "mul") or len(varying) != 1:
            return k
        k = varying[0]


def curves(formula: Formula) -> dict[int, int]:
    """The operand of each. A part that knots alone, or one square, can compute exactly is no curve."""
    base, nodes = bases(formula), formula.nodes
    work: list[Counter[str]] = []  # on each node's way from its base
    for k, (op, args, _) in enumerate(nodes):
        work.append(Counter())
        if base[k] not in (k, None):
            work[k] = sum((work[a] for a in set(args)), Counter())
            if op == "mul" and all(formula.varies[a] for a in args):
                work[k]["squares"] += 1 if args[0] == args[1] else 2
            elif op not in ("scale", "add", "mul"):
                work[k]["knots" if op in MAXIMA else "functions"] += 1

    found, needed = {}, set(formula.roots)
    for k in reversed(range(len(nodes))):
        if k in needed:
            squares, knots, functions = (work[k][kind] for kind in ("squares", "knots", "functions"))
            curved = functions or (squares and squares + knots > 1)
            if curved and (operand := base[k]) is not None and unwrapped(formula, k) == k:
                found[k] = operand
                needed.add(operand)
            else:
                needed.update(nodes[k].args)
    return found


def steps(formula: Formula) -> int:
    """A rough measure of a formula's cost: its curves, and the squares of its other products."""
    found, needed, total = curves(formula), set(formula.roots), 0
    for k, (op, args, _) in reversed(list(enumerate(formula.nodes))):
        if k in needed:
            needed.update([found[k]] if k in found else args)
            if k in found:
                total += Formulas.CURVE_STEPS
            elif op == "mul" and all(formula.varies[a] for a in args):
                total += len(set(args))
    return total
