"""What each pass guarantees, checked between passes. A failure here is a bug in the compiler."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from math import isfinite

import numpy as np

from polyrelu_runtime.function.formula import Formula

from .circuit import Circuit, Op
from .graph import Graph, Stage
from .printer import lines
from .program import ONE, Program

Faults = Iterator[tuple[int, str]]
KINDS: dict[str, type[Graph]] = {
    "lower": Formula,
    "schedule": Formula,
    "square": Program,
    "budget": Program,
}
ARITY = {"input": 0, "const": 0, "scale": 1, "mul": 2}


class InvalidGraphError(AssertionError):
    pass


def validate(stage: Stage) -> None:
    graph = stage.graph
    if not isinstance(graph, KINDS.get(stage.name, Circuit)):
        raise InvalidGraphError(f"{stage.name}: the graph is a {type(graph).__name__}")
    if isinstance(graph, Formula):
        faults = _polynomial(graph, len(stage.variables))
    elif isinstance(graph, Program):
        faults = _program(graph, budgeted=stage.name == "budget")
    else:
        faults = _circuit(graph, layered=stage.name != "expand")
    for node, fault in faults:
        around = islice(lines(graph, stage.variables, stage.outputs), max(node - 2, 0), node + 3)
        raise InvalidGraphError("\n".join([f"{stage.name}: %{node} {fault}", *around]))


def _polynomial(polynomial: Formula, inputs: int) -> Faults:
    for k, (op, args, value) in enumerate(polynomial.nodes):
        if len(args) != ARITY.get(op, -1) and not (op == "add" and len(args) > 1):
            yield k, f"is {op} with {len(args)} operands"
        if args and max(args) >= k:
            yield k, f"reads %{max(args)}, which is not before it"
        if op == "input" and value >= inputs:
            yield k, "is not one of the variables"


def _program(program: Program, budgeted: bool) -> Faults:
    for k, form in enumerate(program.forms, program.inputs):
        if max(form, default=ONE) >= min(k, program.inputs + len(program.atoms)):
            yield k, f"reads %{max(form)}, which is not before it"
        if not all(map(isfinite, form.values())):
            yield k, "has a weight that is not finite"
    for k, (kind, form, _, span, lane) in enumerate(program.atoms, program.inputs):
        if not form.keys() - {ONE}:
            yield k, "reads only a constant"
        if budgeted and kind != "sum" and (span is None or (lane is None) == (kind == "square")):
            yield k, "lacks its range or its lane"


def _circuit(circuit: Circuit, layered: bool) -> Faults:
    readers, read, layer = circuit.readers, circuit.weights.indices, circuit.nodes["layer"]
    # An affine node is complete in its own layer, but the outputs of a padded graph are a layer.
    latest = layer[readers] - ((circuit.nodes["op"][readers] == Op.RELU) | layered)
    checks = [
        (read >= readers, "reads a node that is not before it"),
        (~np.isfinite(circuit.weights.data), "has a weight that is not finite"),
        ((circuit.when < layer[read]) | (circuit.when > latest), "reads a value in a layer that lacks it"),
        (layered & (layer[read] != latest), "reads across more than one layer"),
        (layered & (circuit.nodes["op"][read] == Op.AFFINE), "reads a node that is not a neuron"),
    ]
    for wrong, fault in checks:
        for k in np.flatnonzero(wrong)[:1]:
            yield int(readers[k]), f"{fault}: %{read[k]}, of layer {layer[read[k]]}"
