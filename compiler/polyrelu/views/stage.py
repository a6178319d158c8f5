"""The graph after one pass, in every form that users get it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from polyrelu_runtime.deploy.points import as_matrix
from polyrelu_runtime.errors import UnmetError
from polyrelu_runtime.function.formula import Formula
from polyrelu_runtime.function.rewrites import Rule

from ..analysis.values import interpret
from ..ir import printer
from ..ir.circuit import Circuit
from ..ir.listing import Entry, Stage, bare, entries, roots
from ..ir.program import ONE, Program
from ..ir.schedule import Schedule
from .drawing import to_dot, to_svg
from .folding import Folder, Picture
from .lineage import Lineage

if TYPE_CHECKING:
    import networkx as nx

MOST_LINES = 60  # in a repr
MOST_FOLDED = 400_000  # nodes
MOST_DRAWN = (500, 1_500)  # nodes and edges, when every node is asked for
IDENTITIES: dict[int, str] = {
    Rule.LOGARITHM: "v = exp(log(v)), with the logarithm taken apart",
    Rule.SEPARATE: "exp(a + b) = exp(a)*exp(b)",
    Rule.NORM: "sqrt(a^2 + b^2) = hypot(a, b)",
}


@dataclass(frozen=True, eq=False, repr=False)
class StageView(Stage):
    """Call it on points to run the graph. docs/inspecting.md describes each form."""

    lineage: Lineage = field(kw_only=True)

    def __call__(self, points: Any) -> NDArray[np.float64]:
        return interpret(self.graph, as_matrix(points, self.variables))

    @property
    def title(self) -> str:
        return f"after {self.name}" + f": {self.note}" * bool(self.note)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of nodes and edges."""
        graph = bare(self.graph)
        if isinstance(graph, Circuit):
            return len(graph.nodes), int(graph.weights.nnz)
        if isinstance(graph, Formula):
            return len(graph.nodes), sum(len(set(node.args)) for node in graph.nodes)
        return graph.inputs + len(graph.forms), sum(len(form) - (ONE in form) for form in graph.forms)

    def nodes(self) -> Iterator[Entry]:
        if not isinstance(bare(self.graph), Program):
            yield from entries(self.graph)
            return
        for k, node in enumerate(entries(self.graph)):
            facts = (node.facts or {}) | self.lineage.measured.get(k, {})
            if k in self.lineage.folds:
                facts["fold_with"] = [self.lineage.folds[k]]
            yield node._replace(facts=facts)

    @property
    def remarks(self) -> list[str]:
        """What a schedule holds that is not about one of its nodes."""
        if not isinstance(schedule := self.graph, Schedule):
            return []
        rules = dict.fromkeys(rewrite.rule for rewrite in schedule.rewrites)
        found = [f"rewritten by {IDENTITIES.get(rule, f'rule {rule}')}" for rule in rules]
        if halved := sum(side >= 0 for side in schedule.cuts):
            found.append(f"ranges are found on each of {halved + 1:,} small boxes")
        return found

    def lines(self, most: int | None = None) -> Iterator[str]:
        """One for each node, up to `most`, then one for each output."""
        spelled = isinstance(bare(self.graph), Program)
        for k, node in enumerate(islice(self.nodes(), most)):
            yield printer.line(k, node, self.variables, self.lineage.of_value(k).term if spelled else "")
        if most is not None and self.shape[0] > most:
            yield f"... and {self.shape[0] - most:,} more"
        yield from islice(printer.output_lines(self.graph, self.outputs), most)
        yield from (f"; {remark}" for remark in self.remarks)

    def text(self, most: int | None = None) -> str:
        return "\n".join([self.title, *self.lines(most)])

    def to_json(self) -> dict[str, Any]:
        """networkx's node-link form."""
        listed, edges = [], list[dict[str, float]]()
        for k, node in enumerate(self.nodes()):
            op, args, weights, bias, origin, facts = node
            text, term = printer.operation(node, self.variables), self.lineage.trace(self, k, node).term
            fields = {
                "id": k,
                "op": op,
                "text": text,
                "args": list(args),
                "bias": float(bias),
                **(facts or {}),
            }
            if op == "input":
                fields["weight"] = float(weights[0])
            if origin is not None:
                fields["origin"] = origin
            if term:
                fields["term"] = term
            listed.append(fields)
            totals: dict[int, float] = defaultdict(float)
            for arg, weight in zip(args, weights or (1, 1), strict=False):  # a mul has no weights
                totals[arg] += float(weight)
            edges += [{"source": arg, "target": k, "weight": weight} for arg, weight in totals.items()]
        outputs = dict(zip(self.outputs, roots(self.graph), strict=True))
        about = {"name": self.name, "note": self.note, "variables": list(self.variables), "outputs": outputs}
        about["remarks"] = self.remarks
        return {"directed": True, "multigraph": False, "graph": about, "nodes": listed, "edges": edges}

    def to_networkx(self) -> nx.DiGraph:
        """Nodes are numbered as in the text, and an edge runs from a value to its reader."""
        import networkx as nx

        return nx.node_link_graph(self.to_json(), edges="edges")

    def _folder(self) -> Folder:
        if self.shape[0] > MOST_FOLDED:
            raise UnmetError(
                f"the graph after {self.name} has {self.shape[0]:,} nodes, past the limit of {MOST_FOLDED:,} "
                "for a drawing; use text or JSON"
            )
        return Folder(self, list(self.nodes()), self.lineage)

    def to_dot(self, neurons: bool = False) -> str:
        """Each lane is one box, unless `neurons` asks for every node."""
        folder = self._folder()
        return to_dot(folder.picture(folder.each() if neurons else folder.lanes(), self.title, neurons))

    def picture(self, neurons: bool = False) -> Picture:
        """The same, but boxes too many to read are merged."""
        if neurons and any(np.greater(self.shape, MOST_DRAWN)):
            raise UnmetError(
                "the graph after {} has {:,} nodes and {:,} edges, past the limits of {:,} and {:,} for "
                "drawing every node; draw each lane as one box, or use DOT".format(
                    self.name, *self.shape, *MOST_DRAWN
                )
            )
        folder = self._folder()
        groups = folder.each() if neurons else folder.lanes()
        if neurons or folder.legible(groups):
            return folder.picture(groups, self.title, neurons)
        return folder.picture(folder.bands(groups), self.title, neurons)._replace(summarised=True)

    def to_svg(self, neurons: bool = False) -> str:
        return to_svg([self.picture(neurons)])

    def __repr__(self) -> str:
        return self.text(MOST_LINES)

    def _repr_html_(self) -> str:
        try:
            drawing = self.to_svg()
        except UnmetError as fault:
            drawing = f"<p>No drawing: {escape(str(fault))}.</p>"
        return (
            f'<div style="overflow:auto;max-height:40em">{drawing}</div>'
            f"<details><summary>as text</summary><pre>{escape(repr(self))}</pre></details>"
        )


def viewed(lineage: Lineage) -> dict[str, StageView]:
    return {name: StageView(**vars(stage), lineage=lineage) for name, stage in lineage.stages.items()}
