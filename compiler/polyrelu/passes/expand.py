"""The `expand` pass: each square becomes its lane of ReLUs."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from polyrelu_runtime.file.certificate import ATOM, NEURON, PRODUCT, Certificate, Role

from ..ir.circuit import NODE, Circuit, Op
from ..ir.lane import Lane
from ..ir.program import ONE, Atom, Form, Program, combine, unit_scale
from .routing import CLAMP_LAYERS, Router


def expand(program: Program, clamp: bool = False) -> Circuit:
    """Assumes a budgeted program. Leaves affine and ReLU nodes, each in its layer; edges may skip layers."""
    timing = Router(program, clamp).time(program.routing)
    build = _Builder(program)
    build.inputs(clamp)
    claims, atom_of, gain_of = list[tuple[float, ...]](), {}, {}
    for value, atom in enumerate(program.atoms, program.inputs):
        if value in program.routing.inlined:
            continue
        due, reads = timing.due[value], timing.reads[value]
        if atom.kind == "sum":
            build.node_of[value] = build.affine(atom.form, value, due, reads)
            continue
        assert atom.span
        gain, start = atom.gain, atom.lane.start if atom.lane else 0.0
        operand = build.affine(combine((gain, atom.form), (-gain * start, {ONE: 1.0})), value, due, reads)
        build.neurons(atom, value, operand, due, gain, len(claims))
        atom_of[value], gain_of[value] = len(claims), gain
        claims.append(tuple(sorted(gain * end for end in atom.span)))
    for value, form in enumerate(program.outputs, program.inputs + len(program.atoms)):
        build.affine(form, value, timing.due[value], timing.reads[value])
    products = [
        (node, atom_of[value], weight / gain_of[value] ** 2, left * gain_of[value], right * gain_of[value])
        for node, value, weight, left, right in program.products
    ]
    hints = Certificate(
        np.empty(0, NEURON), np.array(claims, ATOM), np.array(products, PRODUCT), program.schedule
    )
    return build.finish(hints)


@lru_cache(256)
def _template(lane: Lane) -> tuple[NDArray[np.void], NDArray[np.intp], NDArray[np.intp], NDArray[np.float64]]:
    """A lane's nodes, their fan-ins, and their edges. The operand is node -1."""
    neurons = lane.neurons()
    nodes = np.zeros(len(neurons.step), NODE)
    nodes["op"], nodes["role"], nodes["layer"] = Op.RELU, Role.LANE, neurons.step + 1
    nodes["sign"], nodes["tap"], nodes["hi"] = neurons.sign, neurons.tap, neurons.top
    nodes["bias"], nodes["knot"] = -neurons.sign * neurons.knot, neurons.knot - neurons.vertex
    reader, read = np.nonzero(neurons.step[:, None] - 1 == np.r_[-1, neurons.step])
    return nodes, np.bincount(reader), read - 1, neurons.sign[reader] * np.r_[1, neurons.fold][read]


class _Builder:
    def __init__(self, program: Program) -> None:
        self.program, self.count = program, 0
        self.chunks: list[
            tuple[Any, ...]
        ] = []  # nodes, fan-ins, and their edges' sources, weights and layers
        self.node_of: dict[int, int] = {}  # of each input and sum
        self.taps: dict[int, tuple[list[int], list[float], list[int], float]] = {}  # edges, and a constant

    def _add(self, nodes: NDArray[np.void], fan_in: Any, read: Any, weights: Any, when: Any) -> int:
        self.chunks.append((nodes, fan_in, read, weights, when))
        self.count += len(nodes)
        return self.count - len(nodes)

    def _node(self, op: Op, read: list[int], weights: list[float], when: list[int], **fields: float) -> int:
        node = np.zeros(1, NODE)
        for name, value in (fields | {"op": op}).items():
            node[name] = value
        return self._add(node, [len(read)], read, weights, when)

    def inputs(self, clamp: bool) -> None:
        box = [(float(lo), float(hi)) for lo, hi in self.program.box]
        for i, (lo, hi) in enumerate(box):
            self._node(Op.INPUT, [], [], [], origin=i, lo=lo, hi=hi)
        for i, ((lo, hi), (weight, bias)) in enumerate(zip(box, unit_scale(self.program.box), strict=True)):
            node, layer, half = i, 0, (hi - lo) / 2
            if clamp:
                # relu(hi - lo - relu(hi - x)) loses nothing to a large x. Halved, it cannot overflow.
                node = self._node(Op.RELU, [i], [-0.5], [0], layer=1, origin=i, bias=hi / 2, hi=half)
                node = self._node(Op.RELU, [node], [-1.0], [1], layer=2, origin=i, bias=half, hi=half)
                layer, weight, bias = CLAMP_LAYERS, 2 * weight, -1.0
            self.node_of[i] = self._node(
                Op.AFFINE, [node], [weight], [layer], layer=layer, origin=i, bias=bias
            )

    def affine(self, form: Form, origin: int, due: int, reads: dict[int, int]) -> int:
        program = self.program
        inlined = program.routing.inlined
        if inlined:
            form = combine(
                *(
                    (w, program.atoms[v - program.inputs].form if v in inlined else {v: 1.0})
                    for v, w in form.items()
                )
            )
        read, weights, when, bias = [], [], [], form.get(ONE, 0.0)
        for value, weight in form.items():
            if value in self.taps:
                nodes, taps, layers, constant = self.taps[value]
                read += nodes
                weights += [weight * tap for tap in taps]
                when += layers
                bias += weight * constant
            elif value != ONE:
                read.append(self.node_of[value])
                weights.append(weight)
                when.append(reads[value])
        return self._node(Op.AFFINE, read, weights, when, layer=due, origin=origin, bias=bias)

    def neurons(self, atom: Atom, value: int, operand: int, due: int, gain: float, group: int) -> None:
        assert atom.span
        if not atom.lane:
            fields = {
                "layer": due + 1,
                "origin": value,
                "hi": gain * atom.span[1],
                "role": Role.KNOT,
                "group": group,
            }
            knot = self._node(Op.RELU, [operand], [1.0], [due], **fields)
            self.taps[value] = [knot], [1 / gain], [due + 1], 0.0
            return
        template, fan_in, read, weights = _template(atom.lane)
        nodes = template.copy()
        nodes["layer"] += due
        nodes["origin"], nodes["group"] = value, group
        first = self._add(nodes, fan_in, read + operand + 1, weights, np.repeat(nodes["layer"] - 1, fan_in))
        tapped = np.flatnonzero(nodes["tap"])
        taps, constant = nodes["tap"][tapped] / gain**2, atom.lane.neurons().constant / gain**2
        self.taps[value] = (first + tapped).tolist(), taps.tolist(), nodes["layer"][tapped].tolist(), constant

    def finish(self, hints: Certificate) -> Circuit:
        nodes, *edges = zip(*self.chunks, strict=True)
        table = np.frombuffer(
            b"".join(chunk.tobytes() for chunk in nodes), NODE
        )  # concatenate is slow on records
        fan_in, read, weights, when = map(np.concatenate, edges)
        matrix = csr_array(
            (weights, read.astype(np.intp), np.r_[0, np.cumsum(fan_in)]), shape=(self.count,) * 2
        )
        return Circuit(table, matrix, when.astype(np.int32), len(self.program.outputs), hints)
