"""Every pass's graph as one kind of numbered list, for the printer and the views."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

from polyrelu_runtime.file.certificate import Role
from polyrelu_runtime.function.formula import Formula

from .circuit import Circuit, Op
from .plan import Plan
from .program import ONE, Form, Program, unit_scale, variable_part
from .schedule import Schedule

Graph = Formula | Schedule | Program | Plan | Circuit


class Entry(NamedTuple):
    """One node. In a formula, a product or a function applies to its `args`. Any other op applies to
    weights @ args + bias, where an `input` reads the input at its position. `origin` is a node of the graph
    that this one was made from: of the schedule for a program, and of the program for a circuit."""

    op: str
    args: tuple[int, ...] = ()
    weights: tuple[Fraction | float, ...] = ()
    bias: Fraction | float = 0
    origin: int | None = None
    facts: dict[str, Any] | None = None


@dataclass(frozen=True, eq=False)
class Stage:
    """The graph after one pass. `note` says what the pass chose."""

    name: str
    graph: Graph
    variables: tuple[str, ...]
    outputs: tuple[str, ...]
    seconds: float
    note: str = ""


def bare(graph: Graph) -> Formula | Program | Circuit:
    """The nodes themselves, without what a pass has noted beside them."""
    if isinstance(graph, Schedule):
        return graph.formula
    return graph.program if isinstance(graph, Plan) else graph


def entries(graph: Graph) -> Iterator[Entry]:
    """In topological order. A node's number is its place in this sequence."""
    nodes = bare(graph)
    if isinstance(nodes, Formula):
        return _of_formula(nodes, _remarks(graph) if isinstance(graph, Schedule) else {})
    if isinstance(nodes, Program):
        return _of_program(nodes, graph if isinstance(graph, Plan) else None)
    return _of_circuit(nodes)


def roots(graph: Graph) -> tuple[int, ...]:
    """The node of each output."""
    nodes = bare(graph)
    if isinstance(nodes, Formula):
        return nodes.roots
    if isinstance(nodes, Program):
        return tuple(nodes.inputs + len(nodes.atoms) + k for k in range(len(nodes.outputs)))
    return tuple(range(len(nodes.nodes) - nodes.outputs, len(nodes.nodes)))


def _remarks(schedule: Schedule) -> Mapping[int, dict[str, Any]]:
    facts: dict[int, dict[str, Any]] = defaultdict(dict)
    for k, (operands, _) in schedule.parts.items():
        facts[k]["curve_of" if len(operands) == 1 else "polynomial_in"] = list(operands)
    for k in schedule.left_out:
        facts[k]["left_out"] = True
    for k, span in schedule.claims.items():
        facts[k]["range"] = tuple(span)
    return facts


def _of_formula(formula: Formula, facts: Mapping[int, dict[str, Any]]) -> Iterator[Entry]:
    for k, (op, args, value) in enumerate(formula.nodes):
        if op == "input":
            yield Entry(op, (), (1,), facts={"position": value})
        else:
            weights = {"scale": (value,), "add": (1,) * len(args)}.get(op, ())
            yield Entry(op, args, weights, value if op == "const" else 0, facts=facts.get(k))


def _of_program(program: Program, plan: Plan | None) -> Iterator[Entry]:
    def entry(op: str, form: Form, origin: int | None, facts: dict[str, Any] | None = None) -> Entry:
        args = tuple(sorted(variable_part(form)))
        return Entry(op, args, tuple(form[k] for k in args), form.get(ONE, 0.0), origin, facts)

    for position, (weight, bias) in enumerate(unit_scale(program.box)):
        yield Entry("input", (), (weight,), bias, facts={"position": position})
    for value, (kind, form, origin) in program.numbered.items():
        facts: dict[str, Any] = {}
        if plan and kind != "sum":
            facts["range"] = plan.spans[value]
        if plan and kind == "square":
            gadget = plan.gadgets[value]
            facts |= {"levels": gadget.depth, "pieces": gadget.pieces, "error": gadget.error}
        yield entry("affine" if kind == "sum" else kind, form, origin, facts)
    for form in program.outputs:
        yield entry("affine", form, None)


def _of_circuit(circuit: Circuit) -> Iterator[Entry]:
    matrix = circuit.weights
    starts, args, weights = matrix.indptr.tolist(), matrix.indices.tolist(), matrix.data.tolist()
    nodes = circuit.nodes[["op", "layer", "origin", "bias", "role"]].tolist()
    for k, (op, layer, origin, bias, role) in enumerate(nodes):
        if op == Op.INPUT:
            yield Entry("input", (), (1.0,), 0.0, origin, {"position": k, "layer": 0})
        else:
            facts = {"layer": layer} | ({"role": Role(role).name.lower()} if op == Op.RELU else {})
            cells = slice(starts[k], starts[k + 1])
            yield Entry(Op(op).name.lower(), tuple(args[cells]), tuple(weights[cells]), bias, origin, facts)
