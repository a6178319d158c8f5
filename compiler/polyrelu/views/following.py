"""Which boxes of the other passes each box came from, or became.

Every node has some marks of its own, and inherits those of what it was made from. Two boxes are related
if a mark that one owns is on the other.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from polyrelu_runtime.function.formula import Formula

from ..analysis.sampling import Floats, box_points, in_box
from ..analysis.values import of_node
from ..ir.circuit import Circuit
from ..ir.listing import bare
from .folding import Picture
from .lineage import MOST_NODES, Lineage

POINTS, FEWEST_VALUES, DIGITS = 200, 12, 6  # by which two nodes are taken for the same function
LINEAR = ("scale", "add")
Marks = set[Hashable]


class _Marked(NamedTuple):
    own: Marks
    inherited: Marks


def leads(lineage: Lineage, pictures: Sequence[Picture]) -> list[list[int]]:
    """For each box of the pictures in turn, the related boxes. It has none unless one is in another pass."""
    marker = _Marker(lineage)
    boxes = [(each.name, marker.of(each.name, box.nodes)) for each in pictures for box in each.boxes]
    found = []
    for name, mine in boxes:
        related = [k for k, (_, other) in enumerate(boxes) if _reaches(mine, other) or _reaches(other, mine)]
        found.append(related if any(boxes[k][0] != name for k in related) else [])
    return found


def _reaches(a: _Marked, b: _Marked) -> bool:
    return not (a.own.isdisjoint(b.own) and a.own.isdisjoint(b.inherited))


def _functions(formula: Formula, points: Floats) -> Iterator[Hashable]:
    """A mark for each node, which is the same in any formula for the same function, up to a factor and a
    constant. A schedule may be written anew, so only their values can match its nodes to the user's."""
    values: list[Floats] = []
    for node in formula.nodes:
        operands = [values[a] for a in node.args]
        values.append(found := of_node(node, points, operands))
        shape = (found - found.mean()) / found.std()
        shape = shape.round(DIGITS) * np.sign(shape @ np.sqrt(np.arange(len(shape)))) + 0.0  # no -0.0
        if len(np.unique(shape)) >= FEWEST_VALUES:
            yield shape.tobytes()
        else:  # too flat to tell from others, so it must be written alike
            yield node.op, node.value, np.array(operands).tobytes()


class _Marker:
    def __init__(self, lineage: Lineage) -> None:
        self.lineage, self.program = lineage, lineage.program
        self.formulas: dict[str, list[Marks]] = {}
        points = in_box(self.program.box, box_points(self.program.inputs, POINTS))
        for name, stage in lineage.stages.items():
            if isinstance(formula := bare(stage.graph), Formula):
                self.formulas[name] = self._of_formula(name, formula, points)
        self.steps = {atom.origin for atom in self.program.atoms if atom.origin is not None}
        self.served = {step: self._served(step) for step in self.steps}

    def _of_formula(self, name: str, formula: Formula, points: Floats) -> list[Marks]:
        marks: list[Marks] = [{(name, k)} for k in range(len(formula.nodes))]
        if len(formula.nodes) <= MOST_NODES:
            with np.errstate(all="ignore"):
                for mine, function in zip(marks, _functions(formula, points), strict=True):
                    mine.add(function)
        ends = [(k, int(node.value)) for k, node in enumerate(formula.nodes) if node.op == "input"]
        first_output = self.program.inputs + len(self.program.atoms)
        for k, value in ends + [(root, value) for value, root in enumerate(formula.roots, first_output)]:
            marks[k].add(("end", value))
        return marks

    def _served(self, step: int) -> Marks:
        """Of a node that has squares or knots, and of those inside it: in its part, or among its terms."""
        schedule, marks = self.lineage.schedule, self.formulas["schedule"]
        nodes, part = schedule.formula.nodes, schedule.parts.get(step)
        inside, pending = {step}, [step]
        while pending:
            k = pending.pop()
            if part or nodes[k].op in LINEAR:
                ends = part.operands if part else self.steps
                found = {a for a in nodes[k].args if a not in ends and schedule.formula.varies[a]} - inside
                inside |= found
                pending += found
        working = (k for k in inside if k == step or nodes[k].op not in ("input", *LINEAR))
        return set().union(*(marks[k] for k in working))

    def of(self, name: str, nodes: Iterable[int]) -> _Marked:
        if name in self.formulas:
            return _Marked(set().union(*(self.formulas[name][k] for k in nodes)), set())
        graph = self.lineage.stages[name].graph
        values = set(graph.nodes["origin"][list(nodes)].tolist() if isinstance(graph, Circuit) else nodes)
        steps = {self.program.numbered[value].origin for value in values if value in self.program.numbered}
        inherited: Marks = {("end", value) for value in values}
        return _Marked(set(values), inherited.union(*(self.served[k] for k in steps if k is not None)))
