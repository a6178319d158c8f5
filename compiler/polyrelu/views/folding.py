"""A pass's graph as few enough boxes to read: a lane is one box, and so is a run of carriers."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from graphlib import TopologicalSorter
from typing import NamedTuple

from polyrelu_runtime.function.formula import Formula
from polyrelu_runtime.function.operations import OPERATIONS

from ..ir import printer
from ..ir.circuit import Circuit
from ..ir.listing import Entry, Stage, bare, roots
from ..ir.program import ONE
from .lineage import Lineage, Trace
from .table import counted

MOST_BOXES, MOST_ARROWS = 64, 180  # past these a drawing is a tangle
MOST_BANDS = 6
NONLINEAR = ("curve", "polynomial", "function", "mul", "square", "knot")
WIDTH, TOOLTIP_WIDTH = 22, 300  # characters
NOUNS = {"carrier": "value", "mul": "product", "add": "sum", "const": "constant", "scale": "multiple"}
SHOWN_FACTS = ("levels", "error", "layer", "curve", "polynomial", "left out")
Group = list[int]


class Box(NamedTuple):
    kind: str
    lines: list[str]
    tooltip: str
    nodes: Group


class Picture(NamedTuple):
    name: str
    title: str
    boxes: list[Box]
    edges: list[tuple[int, int]]
    summarised: bool = False

    @property
    def heading(self) -> str:
        return f"{self.title} (summarised)" if self.summarised else self.title


def _cut(text: str, width: int) -> str:
    """At a sign, if there is one."""
    if len(text) <= width:
        return text
    sign = max(text.rfind(mark, 0, width - 1) for mark in (" + ", " - ", ", "))
    return f"{text[: text.index(' ', sign + 1) + 1 if sign > 0 else width - 1]}…"


def _rounded(node: Entry) -> Entry:
    bias, *weights = (float(f"{v:.3g}") if isinstance(v, float) else v for v in (node.bias, *node.weights))
    return node._replace(weights=tuple(weights), bias=bias)


def _labelled(kind: str, lines: Sequence[str], tooltip: str, term: str, nodes: Group) -> Box:
    tooltip = _cut(tooltip, TOOLTIP_WIDTH) + (f" ({term})" if term else "")
    return Box(kind, [_cut(line, WIDTH) for line in lines if line], tooltip, nodes)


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
        if self.stage.name == "schedule" and (kind := self.lineage.kind(k)) in NONLINEAR:
            return kind
        if not self.circuit:
            return (
                "function"
                if node.op in OPERATIONS
                else {"affine": "sum", "pi": "const"}.get(node.op, node.op)
            )
        if node.op == "relu" and (node.facts or {})["role"] not in ("lane", "knot"):
            return "carrier"
        return self.atoms[node.origin].kind if node.origin in self.atoms else "sum"

    def each(self) -> list[Group]:
        return [[k] for k in range(len(self.nodes))]

    def lanes(self) -> list[Group]:
        """A group for each lane, for the carriers of each value, and for a term's knots that read alike."""
        if isinstance(bare(self.stage.graph), Formula):
            return self.each()
        knots = {
            value: (origin, frozenset(form) - {ONE})
            for value, (kind, form, origin) in self.atoms.items()
            if kind == "knot"
        }
        groups: dict[Hashable, Group] = defaultdict(list)
        for k, node in enumerate(self.nodes):
            value = self._value(k, node)
            groups[self.kinds[k], knots.get(value, value)].append(k)
        return list(groups.values())

    def bands(self, groups: list[Group]) -> list[Group]:
        """Merge the groups that have equally many nonlinear ones on their way from the inputs."""
        kinds, depth = [self.kinds[group[0]] for group in groups], [0] * len(groups)
        read: dict[int, list[int]] = {k: [] for k in range(len(groups))}
        for before, k in self.edges(groups):
            read[k].append(before)
        for k in TopologicalSorter(read).static_order():
            depth[k] = max((depth[before] for before in read[k]), default=0) + (kinds[k] in NONLINEAR)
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
            return self._several(group, places)
        trace = self.lineage.trace(self.stage, k, node)
        if self.circuit and not neurons:
            lines = [self._title(kind, trace), self._purpose(trace.step), *self._extent(group)]
            tooltip = f"{counted(len(group), 'node')} between %{k} and %{group[-1]}"
        else:
            op, _, operand = printer.operation(_rounded(node), self.stage.variables).partition(" ")
            purpose = "" if self.circuit else self._purpose(trace.step)
            if isinstance(bare(self.stage.graph), Formula):
                operand, purpose = trace.term if 0 < len(trace.term) <= WIDTH else operand, ""
            facts = [fact for fact in printer.facts(node) if fact.startswith(SHOWN_FACTS)]
            names = f" → {', '.join(self.names[k])}" if k in self.names else ""
            lines = [f"%{k} {op}{names}", operand, purpose, *facts]
            tooltip = printer.line(k, node, self.stage.variables)
        return _labelled(kind, lines, " ".join(tooltip.split()), trace.term, group)

    def _several(self, group: Group, places: list[tuple[str, int]]) -> Box:
        """`places` has the kind and the value of all that the box holds."""
        parts, values = Counter(kind for kind, _ in places), {value for _, value in places}
        lines = [counted(count, NOUNS.get(kind, kind)) for kind, count in parts.most_common()]
        step = None
        if not isinstance(bare(self.stage.graph), Formula):
            steps = {self.atoms[value].origin if value in self.atoms else None for value in values}
            step = steps.pop() if len(steps) == 1 else None
            if list(parts) == ["knot"] and values == {min(values), self.lineage.folds.get(min(values))}:
                lines = ["fold: 2 knots"]
        tooltip = ", ".join(f"{kind} %{value}" for kind, value in places[:50])
        main = next((kind for kind in NONLINEAR if kind in parts), self.kinds[group[0]])
        lines += [self._purpose(step), *self._extent(group)]
        return _labelled(main, lines, tooltip, self.lineage.term(step), group)

    def _purpose(self, step: int | None) -> str:
        """A term that is too long for the box goes by its node in the schedule."""
        if step is None:
            return ""
        text = f"for {(term := self.lineage.term(step))}"
        return text if term and len(text) <= WIDTH else f"for {self.lineage.kind(step)} %{step}"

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
        neurons = (self.nodes[k] for k in group if self.circuit and self.nodes[k].op == "relu")
        layers = [(node.facts or {})["layer"] for node in neurons]
        if not layers:
            return []
        first, last = min(layers), max(layers)
        return [
            counted(len(layers), "neuron"),
            f"layer {first}" if first == last else f"layers {first}–{last}",
        ]
