"""What makes each kind of graph valid. A fault here is a bug in the compiler."""

from __future__ import annotations

from collections.abc import Iterator
from math import isfinite

import numpy as np

from polyrelu_runtime.function.formula import Formula
from polyrelu_runtime.function.operations import OPERATIONS

from .circuit import Circuit, Op
from .plan import Plan
from .program import ONE, Program, variable_part
from .schedule import Schedule

Faults = Iterator[tuple[int, str]]  # a node, and what is wrong with it
ARITY = {"input": 0, "const": 0, "pi": 0, "scale": 1, "mul": 2} | {
    op: r.arity for op, r in OPERATIONS.items()
}


def of_formula(formula: Formula) -> Faults:
    for k, (op, args, _) in enumerate(formula.nodes):
        if len(args) != ARITY.get(op, -1) and not (op == "add" and len(args) > 1):
            yield k, f"is {op} with {len(args)} operands"
        if args and max(args) >= k:
            yield k, f"reads %{max(args)}, which is not before it"


def of_schedule(schedule: Schedule) -> Faults:
    yield from of_formula(schedule.formula)
    for k in [*schedule.parts, *schedule.left_out, *schedule.claims]:
        if not 0 <= k < len(schedule.formula.nodes):
            yield k, "is not in the schedule"
    for k, (operands, _) in schedule.parts.items():
        if not operands or max(operands) >= k:
            yield k, "is a part with no operands, or with one that is not before it"
    for k, (lo, hi) in schedule.claims.items():
        if not lo <= hi:
            yield k, f"claims the empty range [{lo:g}, {hi:g}]"


def of_program(program: Program) -> Faults:
    for k, form in enumerate(program.forms, program.inputs):
        if max(form, default=ONE) >= min(k, program.inputs + len(program.atoms)):
            yield k, f"reads %{max(form)}, which is not before it"
        if not all(map(isfinite, form.values())):
            yield k, "has a weight that is not finite"
    for value, atom in program.numbered.items():
        if not variable_part(atom.form):
            yield value, "reads only a constant"
    for inner in program.inners:
        kinds = [atom.kind for atom in inner.program.atoms if atom.kind != "sum"]
        if kinds != [program.numbered[value].kind for value in inner.values]:
            yield min(inner.values, default=0), "begins a part whose squares and knots are not its program's"


def of_plan(plan: Plan) -> Faults:
    for value in plan.program.values_of("square", "knot"):
        if value not in plan.spans or value not in plan.gadgets:
            yield value, "lacks its range or its gadget"


def of_circuit(circuit: Circuit) -> Faults:
    readers, layer = circuit.readers, circuit.nodes["layer"]
    # An affine node is complete in its own layer.
    latest = np.where(circuit.nodes["op"][readers] == Op.RELU, layer[readers] - 1, layer[readers])
    read = circuit.weights.indices
    yield from _first(circuit, read >= readers, "reads a node that is not before it")
    yield from _first(circuit, ~np.isfinite(circuit.weights.data), "has a weight that is not finite")
    absent = (circuit.when < layer[read]) | (circuit.when > latest)
    yield from _first(circuit, absent, "reads a value in a layer that lacks it")


def of_padded(circuit: Circuit) -> Faults:
    read, layer = circuit.weights.indices, circuit.nodes["layer"]
    yield from of_circuit(circuit)
    yield from _first(circuit, layer[read] != layer[circuit.readers] - 1, "reads across more than one layer")
    yield from _first(circuit, circuit.nodes["op"][read] == Op.AFFINE, "reads a node that is not a neuron")


def _first(circuit: Circuit, wrong: np.typing.NDArray[np.bool_], fault: str) -> Faults:
    """`wrong` marks stored weights."""
    for k in np.flatnonzero(wrong)[:1]:
        read = circuit.weights.indices[k]
        yield int(circuit.readers[k]), f"{fault}: %{read}, of layer {circuit.nodes['layer'][read]}"
