"""A pass's graph as few enough boxes to read: a lane is one box, and so is a run of carriers."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from polyrelu_runtime.function.formula import Formula

from ..ir import printer
from ..ir.circuit import Circuit
from ..ir.listing import Entry, Stage, bare, roots
from ..ir.program import ONE
from .lineage import Lineage, Trace
from .table import counted

MOST_BOXES, MOST_ARROWS = 64, 180  # past these a drawing is a tangle
MOST_BANDS = 6
NONLINEAR = ("mul", "square", "knot")
WIDTH, TOOLTIP_WIDTH = 22, 300  # characters
NOUNS = {"carrier": "value", "mul": "product", "add": "sum", "const": "constant"}
Group = list[int]


class Box(NamedTuple):
    """`trace` is set if all that the box holds came from one place."""

    kind: str
    lines: list[str]
    tooltip: str
    trace: Trace | None


class Picture(NamedTuple):
    name: str
    title: str
    boxes: list[Box]
    edges: list[tuple[int, int]]


def _cut(text: str, width: int) -> str:
    """At a sign, if there is one."""
    if len(text) <= width:
        return text
    sign = max(text.rfind(mark, 0, width - 1) for mark in (" + ", " - ", ", "))
    return f"{text[: text.index(' ', sign + 1) + 1 if sign > 0 else width - 1]}…"


def _rounded(node: Entry) -> Entry:
    bias, *weights = (float(f"{v:.3g}") if isinstance(v, float) else v for v in (node.bias, *node.weights))
    return node._replace(weights=tuple(weights), bias=bias)


class Folder:
    """Groups a stage's nodes, and labels the groups."""

    def __init__(self, stage: Stage, nodes: Sequence[Entry], lineage: Lineage) -> None:
        self.stage, self.nodes, self.lineage = stage, nodes, lineage
        self.circuit = isinstance(stage.graph, Circuit)
        self.names: dict[int, list[str]] = defaultdict(list)
        for name, root in zip(stage.outputs, roots(stage.graph), strict=True):
            self.names[root].append(name)
        self.atoms = lineage.program.numbered
        self.kinds = [self._kind(k, node) for k, node in enumerate(nodes)]

    def _kind(self, k: int, node: Entry) -> str:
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
        if isinstance(bare(self.stage.graph), Formula):
            return self.each()
        knots = {v: frozenset(atom.form) - {ONE} for v, atom in self.atoms.items() if atom.kind == "knot"}
        groups: dict[Hashable, Group] = defaultdict(list)
        for k, node in enumerate(self.nodes):
            value = self._value(k, node)
            groups[self.kinds[k], knots.get(value, value)].append(k)
        return list(groups.values())

    def bands(self, groups: list[Group]) -> list[Group]:
        """Merge the groups that have equally many products, squares or knots on their way from the inputs."""
        import networkx as nx  # slow to import, and only large drawings need it

        graph, kinds = nx.DiGraph(self.edges(groups)), [self.kinds[group[0]] for group in groups]
        graph.add_nodes_from(range(len(groups)))
        depth = [0] * len(groups)
        for k in nx.topological_sort(graph):
            depth[k] = max((depth[before] for before in graph.pred[k]), default=0) + (kinds[k] in NONLINEAR)
        height = max(-(-max(depth) // MOST_BANDS), 1)
        merged: dict[Hashable, Group] = defaultdict(list)
        for group, kind, level in zip(groups, kinds, depth, strict=True):
            apart = kind if height == 1 and kind in NONLINEAR else None  # or the two would read each other
            merged[kind if kind in ("input", "output") else (-(-level // height), apart)] += group
        return list(merged.values())

    def edges(self, groups: list[Group]) -> list[tuple[int, int]]:
        place = {k: number for number, group in enumerate(groups) for k in group}
        pairs = {(place[arg], place[k]) for k, node in enumerate(self.nodes) for arg in node.args}
        return sorted(pair for pair in pairs if pair[0] != pair[1])

    def legible(self, groups: list[Group]) -> bool:
        return len(groups) <= MOST_BOXES and len(self.edges(groups)) <= MOST_ARROWS

    def picture(self, groups: list[Group], title: str, neurons: bool) -> Picture:
        boxes = [self._box(group, neurons) for group in groups]
        return Picture(self.stage.name, title, boxes, self.edges(groups))

    def _value(self, k: int, node: Entry) -> int:
        return node.origin if self.circuit and node.origin is not None else k

    def _box(self, group: Group, neurons: bool) -> Box:
        k, node, kind = group[0], self.nodes[group[0]], self.kinds[group[0]]
        places = sorted({(self.kinds[k], self._value(k, self.nodes[k])) for k in group})
        if len(places) > 1:
            parts = Counter(kind for kind, _ in places)
            lines = [counted(count, NOUNS.get(kind, kind)) for kind, count in parts.most_common()]
            tooltip = _cut(", ".join(f"{kind} %{value}" for kind, value in places[:50]), TOOLTIP_WIDTH)
            main = next((kind for kind in NONLINEAR if kind in parts), kind)
            return Box(main, lines + self._extent(group), tooltip, None)
        trace = self.lineage.trace(self.stage, k, node)
        # A term too long for the box is left to the tooltip.
        term = f"for {trace.term}" if trace.step is not None and 0 < len(trace.term) <= WIDTH - 4 else ""
        if self.circuit and not neurons:
            lines = [self._title(kind, trace), term, *self._extent(group)]
            tooltip = f"{counted(len(group), 'node')} between %{k} and %{group[-1]}"
        else:
            op, _, operand = printer.operation(_rounded(node), self.stage.variables).partition(" ")
            if isinstance(bare(self.stage.graph), Formula):
                operand, term = trace.term if 0 < len(trace.term) <= WIDTH else operand, ""
            facts = [fact for fact in printer.facts(node) if fact.startswith(("levels", "error", "layer"))]
            names = f" → {', '.join(self.names[k])}" if k in self.names else ""
            lines = [f"%{k} {op}{names}", operand, "" if self.circuit else term, *facts]
            tooltip = printer.line(k, node, self.stage.variables)
        tooltip = _cut(" ".join(tooltip.split()), TOOLTIP_WIDTH) + f" ({trace.term})" * bool(trace.term)
        return Box(kind, [_cut(line, WIDTH) for line in lines if line], tooltip, trace)

    def _title(self, kind: str, trace: Trace) -> str:
        """For the neurons that serve one value of the square program."""
        value = trace.value or 0
        if value in self.atoms:
            own = self.atoms[value].kind
            return f"{own} %{value}" if kind == own or own == "sum" else f"sum for %{value}"
        if kind in ("input", "output"):
            return f"{kind} {trace.term}"
        verb = (
            "sum for" if value >= self.lineage.program.inputs else "carry" if kind == "carrier" else "scale"
        )
        return f"{verb} {trace.term}"

    def _extent(self, group: Group) -> list[str]:
        layers = [(self.nodes[k].facts or {})["layer"] for k in group if self.nodes[k].op == "relu"]
        if not layers:
            return []
        first, last = min(layers), max(layers)
        return [
            counted(len(layers), "neuron"),
            f"layer {first}" if first == last else f"layers {first}–{last}",
        ]
