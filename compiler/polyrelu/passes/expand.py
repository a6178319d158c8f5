"""The `expand` pass: each square and knot becomes its gadget's ReLUs."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from polyrelu_runtime.file.certificate import Role
from polyrelu_runtime.limits import MAX_DEPTH, MAX_NONZEROS

from ..ir.circuit import NODE, Circuit, Op
from ..ir.errors import CandidateError
from ..ir.gadget import Wiring
from ..ir.plan import CLAMP_LAYERS, Plan
from ..ir.program import ONE, Form, combine, substitute, unit_scale
from .hints import hints


class Edges(NamedTuple):
    """What some nodes read: the nodes, their weights, and the layer in which each is read."""

    read: Any
    weights: Any
    when: Any


def expand(plan: Plan, clamp: bool = False) -> Circuit:
    """Leaves affine and ReLU nodes, each in its layer. Edges may skip layers."""
    program, (size, depth) = plan.program, plan.cost
    if size > MAX_NONZEROS or depth > MAX_DEPTH:
        raise CandidateError(
            f"the network would have {size:,} nonzeros in {depth:,} layers, "
            f"past the limits of {MAX_NONZEROS:,} and {MAX_DEPTH:,}"
        )
    build = _Builder(plan)
    build.inputs(clamp)
    for value, atom in program.numbered.items():
        if value in plan.gadgets:
            build.gadget(value)
        elif value not in plan.routing.inlined:
            build.node_of[value] = build.affine(atom.form, value)
    for value, form in enumerate(program.outputs, program.inputs + len(program.atoms)):
        build.affine(form, value)
    return build.finish()


@lru_cache(256)
def _template(wiring: Wiring) -> tuple[NDArray[np.void], NDArray[np.intp], Edges]:
    """A gadget's nodes, their fan-ins, and their edges. The operand is node -1, in layer 0."""
    rows = [(k, step.width, step.vertex, *n) for k, step in enumerate(wiring.steps) for n in step.neurons]
    step, width, vertex, sign, knot, fold, tap = np.array(rows, float).T
    nodes = np.zeros(len(rows), NODE)
    nodes["op"], nodes["layer"], nodes["sign"], nodes["tap"] = Op.RELU, step + 1, sign, tap
    nodes["bias"], nodes["knot"] = -sign * knot, knot - vertex
    nodes["hi"] = np.where(sign > 0, width - knot, knot)
    reader, read = np.nonzero(step[:, None] - 1 == np.r_[-1, step])
    return nodes, np.bincount(reader), Edges(read - 1, sign[reader] * np.r_[1, fold][read], step[reader])


class _Builder:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.program, self.count = plan, plan.program, 0
        self.chunks: list[tuple[NDArray[np.void], Any, Edges]] = []  # nodes, their fan-ins and their edges
        self.node_of: dict[int, int] = {}  # of each input and sum
        self.results: dict[int, tuple[Edges, float]] = {}  # of each gadget: its taps and its constant
        self.inlined = {value: plan.program.numbered[value].form for value in plan.routing.inlined}

    def _add(self, nodes: NDArray[np.void], fan_in: Any, edges: Edges) -> int:
        self.chunks.append((nodes, fan_in, edges))
        self.count += len(nodes)
        return self.count - len(nodes)

    def _node(self, op: Op, edges: Edges, **fields: float) -> int:
        node = np.zeros(1, NODE)
        for name, value in (fields | {"op": op}).items():
            node[name] = value
        return self._add(node, [len(edges.read)], edges)

    def inputs(self, clamp: bool) -> None:
        box = [(float(lo), float(hi)) for lo, hi in self.program.box]
        for i, (lo, hi) in enumerate(box):
            self._node(Op.INPUT, Edges([], [], []), origin=i, lo=lo, hi=hi)
        for i, ((lo, hi), (weight, bias)) in enumerate(zip(box, unit_scale(self.program.box), strict=True)):
            node, layer, half = i, 0, (hi - lo) / 2
            if clamp:
                # relu(hi - lo - relu(hi - x)) loses nothing to a large x. Halved, it cannot overflow.
                node = self._node(Op.RELU, Edges([i], [-0.5], [0]), layer=1, origin=i, bias=hi / 2, hi=half)
                node = self._node(Op.RELU, Edges([node], [-1.0], [1]), layer=2, origin=i, bias=half, hi=half)
                layer, weight, bias = CLAMP_LAYERS, 2 * weight, -1.0
            edges = Edges([node], [weight], [layer])
            self.node_of[i] = self._node(Op.AFFINE, edges, layer=layer, origin=i, bias=bias)

    def affine(self, form: Form, origin: int) -> int:
        form = substitute(form, self.inlined) if self.inlined else form
        edges, bias = Edges([], [], []), form.get(ONE, 0.0)
        for value, weight in form.items():
            if value in self.results:
                taps, constant = self.results[value]
                bias += weight * constant
            elif value != ONE:
                taps = Edges([self.node_of[value]], [1.0], [self.plan.timing.reads[origin][value]])
            else:
                continue
            edges.read.extend(taps.read)
            edges.weights.extend([weight * tap for tap in taps.weights])
            edges.when.extend(taps.when)
        return self._node(Op.AFFINE, edges, layer=self.plan.timing.due[origin], origin=origin, bias=bias)

    def gadget(self, value: int) -> None:
        (kind, form, _), gadget = self.program.numbered[value], self.plan.gadgets[value]
        operand = self.affine(combine((gadget.gain, form), (-gadget.gain * gadget.start, {ONE: 1.0})), value)
        template, fan_in, (read, weights, when) = _template(gadget.wiring)
        nodes, due = template.copy(), self.plan.timing.due[value]
        nodes["layer"] += due
        nodes["origin"], nodes["group"] = value, len(self.results)
        nodes["role"] = Role.LANE if kind == "square" else Role.KNOT
        first = self._add(nodes, fan_in, Edges(read + operand + 1, weights, when + due))
        tapped, scale = np.flatnonzero(nodes["tap"]), self.plan.scale(value)
        taps = (first + tapped, nodes["tap"][tapped] / scale, nodes["layer"][tapped])
        self.results[value] = Edges(*(column.tolist() for column in taps)), gadget.wiring.constant / scale

    def finish(self) -> Circuit:
        nodes, fan_ins, edges = zip(*self.chunks, strict=True)
        table = np.frombuffer(b"".join(chunk.tobytes() for chunk in nodes), NODE)  # concatenate is slow here
        read, weights, when = map(np.concatenate, zip(*edges, strict=True))
        starts = np.r_[0, np.cumsum(np.concatenate(fan_ins))]
        matrix = csr_array((weights, read.astype(np.intp), starts), shape=(self.count, self.count))
        return Circuit(table, matrix, when.astype(np.int32), len(self.program.outputs), hints(self.plan))
