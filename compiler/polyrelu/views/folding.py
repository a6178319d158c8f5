"""A pass's graph as few enough boxes to read: a lane is one box, and so is a run of carriers."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import networkx as nx

from polyrelu_runtime.polynomial import Polynomial

from ..ir import printer
from ..ir.circuit import Circuit
from ..ir.graph import Node, Stage, roots
from ..ir.program import ONE
from .lineage import TERM_WIDTH, Lineage, Trace
from .table import counted

MOST_BANDS = 10
MOST_NAMED = 12  # inputs or outputs that keep a box each when the rest is summarised
Group = list[int]


class Box(NamedTuple):
    """`trace` is set if all that the box holds came from one place."""

    kind: str
    lines: list[str]
    tooltip: str
    trace: Trace | None


class Picture(NamedTuple):
    boxes: list[Box]
    edges: list[tuple[int, int]]


def _cut(text: str, width: int = TERM_WIDTH) -> str:
    return text if len(text) <= width else f"{text[: width - 1]}…"


class Folder:
    """Groups a stage's nodes, and labels the groups."""

    def __init__(self, stage: Stage, nodes: Sequence[Node], lineage: Lineage) -> None:
        self.stage, self.nodes, self.lineage = stage, nodes, lineage
        self.circuit = isinstance(stage.graph, Circuit)
        self.names: dict[int, list[str]] = defaultdict(list)
        for name, root in zip(stage.outputs, roots(stage.graph), strict=True):
            self.names[root].append(name)
        program = lineage.program
        self.atoms = dict(enumerate(program.atoms, program.inputs))
        self.kinds = [self._kind(k, node) for k, node in enumerate(nodes)]

    def _kind(self, k: int, node: Node) -> str:
        if k in self.names or node.op == "input":
            return "output" if k in self.names else "input"
        if not self.circuit:
            return "sum" if node.op == "affine" else node.op
        if node.op == "relu" and (node.facts or {})["role"] not in ("lane", "knot"):
            return "carrier"
        return self.atoms[node.origin].kind if node.origin in self.atoms else "sum"

    def each(self) -> list[Group]:
        return [[k] for k in range(len(self.nodes))]

    def lanes(self) -> list[Group]:
        """A group for each lane, for the carriers of each value, and for the knots in each variable."""
        if isinstance(self.stage.graph, Polynomial):
            return self.each()
        knots = {v: frozenset(atom.form) - {ONE} for v, atom in self.atoms.items() if atom.kind == "knot"}
        groups: dict[Hashable, Group] = defaultdict(list)
        for k, node in enumerate(self.nodes):
            value = self._value(k, node)
            groups[self.kinds[k], knots.get(value, value)].append(k)
        return list(groups.values())

    def bands(self, groups: list[Group]) -> list[Group]:
        """Merge the groups that lie equally far from the inputs."""
        graph = nx.DiGraph(self.edges(groups))
        graph.add_nodes_from(range(len(groups)))
        ranks = list(nx.topological_generations(graph))
        height, sizes = -(-len(ranks) // MOST_BANDS), Counter(self.kinds)
        merged: dict[Hashable, Group] = defaultdict(list)
        for rank, members in enumerate(ranks):
            for group in (groups[k] for k in sorted(members)):
                kind = self.kinds[group[0]]
                if kind in ("input", "output"):
                    merged[kind, group[0] if sizes[kind] <= MOST_NAMED else None] += group
                else:  # kinds stay apart only where they cannot read each other
                    merged[rank // height, kind if height == 1 else None] += group
        return list(merged.values())

    def edges(self, groups: list[Group]) -> list[tuple[int, int]]:
        place = {k: number for number, group in enumerate(groups) for k in group}
        pairs = {(place[arg], place[k]) for k, node in enumerate(self.nodes) for arg in node.args}
        return sorted(pair for pair in pairs if pair[0] != pair[1])

    def picture(self, groups: list[Group], neurons: bool = False) -> Picture:
        return Picture([self._box(group, neurons) for group in groups], self.edges(groups))

    def _value(self, k: int, node: Node) -> int:
        return node.origin if self.circuit and node.origin is not None else k

    def _box(self, group: Group, neurons: bool) -> Box:
        k, node, kind = group[0], self.nodes[group[0]], self.kinds[group[0]]
        parts = Counter(kind for kind, _ in {(self.kinds[k], self._value(k, self.nodes[k])) for k in group})
        extent = self._extent(group)
        if parts.total() > 1:
            nouns = {"carrier": "carried value", "mul": "product", "add": "sum", "const": "constant"}
            lines = [counted(count, nouns.get(kind, kind)) for kind, count in sorted(parts.items())]
            return Box(kind if len(parts) == 1 else "mixed", lines + extent, ", ".join(lines), None)
        trace = self.lineage.trace(self.stage, k, node)
        if kind in ("input", "output") or neurons or not self.circuit:
            lines, tooltip = self._single(k, node, trace), printer.line(k, node, self.stage.variables)
        else:
            title = f"{'carry' if kind == 'carrier' else kind} %{trace.value}"
            lines = [title, trace.term, *extent]
            tooltip = f"{title}: {counted(len(group), 'node')}, from %{k} to %{group[-1]}"
        return Box(kind, [_cut(line) for line in lines if line], _cut(tooltip, 300), trace)

    def _single(self, k: int, node: Node, trace: Trace) -> list[str]:
        op, _, operand = printer.operation(node, self.stage.variables).partition(" ")
        title = f"%{k} {op}" + f" → {', '.join(self.names[k])}" if k in self.names else f"%{k} {op}"
        if isinstance(self.stage.graph, Polynomial):
            return [title, trace.term or operand]
        facts = printer.facts(node)
        if self.circuit:
            return [title, _cut(operand, 28), ", ".join(facts)]
        budget = [fact for fact in facts if fact.startswith(("levels", "error"))]
        return [
            title,
            operand,
            f"for {trace.term}" if trace.step is not None and trace.term else "",
            ", ".join(budget),
        ]

    def _extent(self, group: Group) -> list[str]:
        layers = [(self.nodes[k].facts or {})["layer"] for k in group if self.nodes[k].op == "relu"]
        if not layers:
            return []
        first, last = min(layers), max(layers)
        span = f"layer {first}" if first == last else f"layers {first}–{last}"
        return [f"{counted(len(layers), 'neuron')}, {span}"]
