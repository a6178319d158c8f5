"""One view of every pass's graph, node by node, and the reference interpreter that runs it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from polyrelu_runtime.file.certificate import Role
from polyrelu_runtime.function.formula import Formula

from .circuit import Circuit, Op
from .program import ONE, Form, Program, unit_scale

Graph = Formula | Program | Circuit
PASSES = ("lower", "schedule", "square", "budget", "expand", "pad", "count")


class Node(NamedTuple):
    """`mul` multiplies its arguments. Any other op applies to weights @ args + bias, where an `input`
    reads the input of its own number. `origin` is a node of the graph that this one was made from:
    of the schedule for a square program, and of the square program for a circuit."""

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

    def __call__(self, points: ArrayLike) -> NDArray[np.float64]:
        return interpret(self.graph, points)


def nodes(graph: Graph) -> Iterator[Node]:
    """In topological order. A node's number is its place in this sequence."""
    if isinstance(graph, Formula):
        return _polynomial_nodes(graph)
    return _program_nodes(graph) if isinstance(graph, Program) else _circuit_nodes(graph)


def roots(graph: Graph) -> tuple[int, ...]:
    """The node of each output."""
    if isinstance(graph, Formula):
        return graph.roots
    if isinstance(graph, Program):
        return tuple(graph.inputs + len(graph.atoms) + k for k in range(len(graph.outputs)))
    return tuple(range(len(graph.nodes) - graph.outputs, len(graph.nodes)))


def _polynomial_nodes(polynomial: Formula) -> Iterator[Node]:
    for op, args, value in polynomial.nodes:
        if op == "input":
            yield Node(op, (), (1,), facts={"position": value})
        else:
            weights = {"scale": (value,), "add": (1,) * len(args)}.get(op, ())
            yield Node(op, args, weights, value if op == "const" else 0)


def _program_nodes(program: Program) -> Iterator[Node]:
    def node(op: str, form: Form, origin: int | None, facts: dict[str, Any] | None = None) -> Node:
        args = tuple(sorted(form.keys() - {ONE}))
        return Node(op, args, tuple(form[k] for k in args), form.get(ONE, 0.0), origin, facts)

    for position, (weight, bias) in enumerate(unit_scale(program.box)):
        yield Node("input", (), (weight,), bias, facts={"position": position})
    for kind, form, origin, span, lane in program.atoms:
        facts: dict[str, Any] = {"range": span} if span and kind != "sum" else {}
        if lane:
            facts |= {"levels": len(lane.radices), "pieces": lane.pieces, "error": lane.error}
        yield node("affine" if kind == "sum" else kind, form, origin, facts)
    for form in program.outputs:
        yield node("affine", form, None)


def _circuit_nodes(circuit: Circuit) -> Iterator[Node]:
    starts, args, weights = (
        a.tolist() for a in (circuit.weights.indptr, circuit.weights.indices, circuit.weights.data)
    )
    for k, (op, layer, origin, bias, role) in enumerate(
        circuit.nodes[["op", "layer", "origin", "bias", "role"]].tolist()
    ):
        if op == Op.INPUT:
            yield Node("input", (), (1.0,), 0.0, origin, {"position": k, "layer": 0})
        else:
            facts = {"layer": layer} | ({"role": Role(role).name.lower()} if op == Op.RELU else {})
            cells = slice(starts[k], starts[k + 1])
            yield Node(Op(op).name.lower(), tuple(args[cells]), tuple(weights[cells]), bias, origin, facts)


def interpret(graph: Graph, points: ArrayLike) -> NDArray[np.float64]:
    """[n, outputs] at [n, d] points of the box, in float64. Squares are exact until `expand`."""
    columns = np.asarray(points, float).T
    values: list[NDArray[np.float64]] = []
    for op, args, weights, bias, _, facts in nodes(graph):
        read = [columns[facts["position"]]] if op == "input" and facts else [values[a] for a in args]
        if op == "mul":
            values.append(read[0] * read[1])
            continue
        total = np.full(columns.shape[1], float(bias))
        for weight, value in zip(weights, read, strict=True):
            total += float(weight) * value
        values.append(
            total**2 if op == "square" else np.maximum(total, 0) if op in ("knot", "relu") else total
        )
    return np.stack([values[root] for root in roots(graph)], 1)
