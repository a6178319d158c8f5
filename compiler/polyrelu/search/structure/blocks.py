"""Writes a polynomial compactly: as linear terms, plus blocks that share no variable."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from polyrelu_runtime.function.exact import Allowance, ring
from polyrelu_runtime.function.formula import Formula, places
from polyrelu_runtime.function.intervals import fraction
from polyrelu_runtime.function.problem import Box
from polyrelu_runtime.proof.chebyshev import Key, Terms, to_chebyshev, to_monomials
from polyrelu_runtime.proof.piecewise import rounded
from polyrelu_runtime.proof.subdivision import connected, negligible

from ...analysis.sampling import Floats
from ...passes import orders
from ..settings import Structure
from .forms import InForms, in_forms


class Block(NamedTuple):
    """`nodes` has, by output, the polynomials in these operands, which are linear in the inputs."""

    operands: tuple[int, ...]
    nodes: dict[int, int]


class Compact(NamedTuple):
    """`is_plain` if it is one block of all the inputs, which all the outputs read."""

    formula: Formula
    blocks: list[Block]
    is_plain: bool


def compact(monomials: Sequence[Terms], box: Box, eps: Floats) -> Compact:
    """Less the terms that are negligible. Raises TooLargeError if its basis cannot be changed."""
    allowance = Allowance(Structure.BASIS_WORK, ring(1))
    series = [to_chebyshev(terms, allowance) for terms in monomials]
    large = [
        negligible(rounded(terms), Structure.TAIL * each)[0] for terms, each in zip(series, eps, strict=True)
    ]
    curved = [(output, key) for output, terms in enumerate(large) for key in terms if orders.degree(key) > 1]
    label_of = _labels([key for _, key in curved])
    readers = {(label_of[key[0][0]], output) for output, key in curved}

    writer, by_label = _Writer(box, len(series)), defaultdict[int, dict[int, Terms]](dict)
    for output, terms in enumerate(series):
        for key, value in terms.items():
            # A curve that has the constant too may do without a bias.
            met = {label_of.get(i, -1) for i in dict(key) or ([0] if len(box) == 1 else [])}
            if len(met) == 1 and ((label := met.pop()), output) in readers:
                by_label[label].setdefault(output, {})[key] = value
            elif key in large[output]:
                writer.add_linear(output, key, value)
    reduced = False
    for label, by_output in by_label.items():
        variables = sorted(i for i in label_of if label_of[i] == label)
        found = None
        if len(variables) > 1:
            local = [to_monomials(_renumbered(terms, variables), allowance) for terms in by_output.values()]
            found = in_forms(local, len(variables), eps[list(by_output)] / len(by_label))
        if found:
            writer.add_forms(variables, list(by_output), found)
        else:
            kept = {
                o: {key: terms[key] for key in sorted(terms) if key in large[o]}
                for o, terms in by_output.items()
            }
            writer.add_series(variables, kept)
        reduced |= found is not None
    whole = len(by_label) == 1 and len(label_of) == len(box) and len(readers) == len(series)
    return Compact(*writer.finish(), whole and not reduced)


def _labels(keys: Sequence[Key]) -> dict[int, int]:
    """For each variable, one that it shares with all that it is multiplied with."""
    labels = connected([i for i, _ in key] for key in keys)
    return {i: label for key, label in zip(keys, labels, strict=True) for i, _ in key}


def _renumbered(terms: Terms, variables: Sequence[int]) -> Terms:
    place = {i: k for k, i in enumerate(variables)}
    return {tuple((place[i], n) for i, n in key): value for key, value in terms.items()}


class _Writer:
    def __init__(self, box: Box, outputs: int) -> None:
        self.scheduler = orders.Scheduler(box)
        self.build, self.blocks = self.scheduler.build, list[Block]()
        self.sums: list[list[int]] = [[] for _ in range(outputs)]

    def add_linear(self, output: int, key: Key, value: object) -> None:
        self.sums[output].append(orders.monomial_tree(self.scheduler, {key: fraction(value)}))

    def add_series(self, variables: Sequence[int], by_output: dict[int, Terms]) -> None:
        operands = tuple(map(self.build.input, variables))
        nodes = {o: orders.chebyshev_tree(self.scheduler, _exact(terms)) for o, terms in by_output.items()}
        self._add_block(operands, nodes)

    def add_forms(self, variables: Sequence[int], outputs: Sequence[int], found: InForms) -> None:
        def linear(row: Floats) -> int:
            keys: list[Key] = [*(((i, 1),) for i in variables), ()]
            terms = {keys[k]: Fraction(row[k]) for k in np.flatnonzero(row)}
            return orders.monomial_tree(self.scheduler, terms)

        forms = list(map(linear, found.forms))
        for output, row in zip(outputs, found.rest, strict=True):
            self.sums[output].append(linear(row))
        label_of = _labels([key for terms in found.terms for key in terms])
        for label in set(label_of.values()):
            mine = ({k: c for k, c in terms.items() if label_of[k[0][0]] == label} for terms in found.terms)
            inner = orders.ordered(list(map(_exact, mine)), orders.monomial_tree, None)
            made, read = self.build.copy(inner, forms), (forms[i] for i in label_of if label_of[i] == label)
            # Products are built without their operands' factors.
            operands = (self.build.nodes[k].args[0] if self.build.nodes[k].op == "scale" else k for k in read)
            self._add_block(tuple(operands), dict(zip(outputs, (made[k] for k in inner.roots), strict=True)))

    def _add_block(self, operands: tuple[int, ...], nodes: dict[int, int]) -> None:
        for output, node in nodes.items():
            self.sums[output].append(node)
        if curved := {output: node for output, node in nodes.items() if self.build.degrees[node] > 1}:
            self.blocks.append(Block(operands, curved))

    def finish(self) -> tuple[Formula, list[Block]]:
        roots = list(map(self.build.add, self.sums))
        place = places(self.build.nodes, roots)
        blocks = [
            Block(tuple(place[a] for a in operands if a in place), {o: place[k] for o, k in nodes.items()})
            for operands, nodes in self.blocks
        ]
        return self.build.finish(roots), blocks


def _exact(terms: Terms) -> dict[Key, Fraction]:
    return {key: fraction(value) for key, value in terms.items()}
