"""The graph after one pass, in every form that users get it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from html import escape
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from polyrelu_runtime.deploy.points import as_matrix
from polyrelu_runtime.errors import UnmetError
from polyrelu_runtime.function.formula import Formula
from polyrelu_runtime.proof import Proof

from ..analysis.values import interpret
from ..ir import printer
from ..ir.circuit import Circuit
from ..ir.listing import Entry, Stage, bare, entries, roots
from ..ir.program import ONE, Program
from .drawing import Drawing, draw, to_dot, to_svg
from .folding import Folder
from .lineage import Lineage
from .sensitivity import as_program

if TYPE_CHECKING:
    import networkx as nx

MOST_LINES = 60  # in a repr
MOST_FOLDED = 400_000  # nodes
MOST_DRAWN = (500, 1_500)  # nodes and edges, when every node is asked for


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
            yield node._replace(facts=facts)

    def lines(self, most: int | None = None) -> Iterator[str]:
        """One for each node, up to `most`, then one for each output."""
        spelled = isinstance(bare(self.graph), Program)
        for k, node in enumerate(islice(self.nodes(), most)):
            yield printer.line(k, node, self.variables, self.lineage.of_value(k).term if spelled else "")
        if most is not None and self.shape[0] > most:
            yield f"... and {self.shape[0] - most:,} more"
        yield from islice(printer.output_lines(self.graph, self.outputs), most)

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

    def drawing(self, neurons: bool = False) -> Drawing:
        """The same, laid out. Boxes too many to read are merged, stage by stage."""
        if neurons and any(np.greater(self.shape, MOST_DRAWN)):
            raise UnmetError(
                "the graph after {} has {:,} nodes and {:,} edges, past the limits of {:,} and {:,} for "
                "drawing every node; fold its lanes, or use DOT".format(self.name, *self.shape, *MOST_DRAWN)
            )
        folder, title = self._folder(), self.title
        groups = folder.each() if neurons else folder.lanes()
        if not (neurons or folder.legible(groups)):
            groups, title = folder.bands(groups), f"{title} (summarised)"
        return draw(folder.picture(groups, title, neurons))

    def to_svg(self, neurons: bool = False) -> str:
        return to_svg([self.drawing(neurons)])

    def drawing_html(self) -> str:
        """The drawing, or why there is none."""
        try:
            return self.to_svg()
        except UnmetError as fault:
            return f"<p>No drawing: {escape(str(fault))}.</p>"

    def __repr__(self) -> str:
        return self.text(MOST_LINES)

    def _repr_html_(self) -> str:
        return (
            f'<div style="overflow:auto;max-height:40em">{self.drawing_html()}</div>'
            f"<details><summary>as text</summary><pre>{escape(repr(self))}</pre></details>"
        )


def viewed(stages: Mapping[str, Stage], measured: Mapping[int, dict[str, Any]] = {}) -> dict[str, StageView]:
    lineage = Lineage(stages, measured)
    return {name: StageView(**vars(stage), lineage=lineage) for name, stage in stages.items()}


def recovered(proof: Proof) -> dict[str, StageView]:
    """A saved model's one stage: the square program that the checker found in its weights."""
    found, problem = proof.program, proof.problem
    program = as_program(found, problem.box)

    measured: dict[int, dict[str, Any]] = {}
    for j, (lo, hi) in enumerate(found.claim.tolist()):
        lane = {"levels": int(found.end[j] - found.start[j] + 1), "error": float(found.error[j])}
        measured[found.inputs + j] = {"range": (lo, hi)} | ({} if found.knot[j] else lane)
    note = "the program that the checker found in the weights"
    return viewed(
        {"square": Stage("square", program, problem.variables, problem.outputs, 0.0, note)}, measured
    )
