"""The `pad` pass: values are carried through the layers that their edges skip."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from math import frexp, ldexp
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from polyrelu_runtime.file.certificate import Role

from ..ir.circuit import NODE, Circuit, Op

LayerWeights = dict[int, float]  # weights on one layer's neurons
Constant = float | Fraction
HEADROOM = 1 + 2.0**-12  # keeps a carrier above zero when its terms are rounded
CANCELLED = 2e-15  # what rounding may leave of a bias, as a share of its terms
# In widths of a sum: how far above zero it may be carried, and how far its own constant may lift it.
# Further up, rounding would cost more than the bias that is saved.
HIGHEST_FLOOR, HIGHEST_LIFT = 8, 2
MOST_DOUBLINGS = 900  # of a tiny sum, within float64's range


def pad(circuit: Circuit, paired: bool = False) -> Circuit:
    """Afterwards every edge spans one layer, and the outputs are the only affine nodes.

    A value with a known floor needs one carrier a layer. With `paired`, a finished value travels as
    relu(t) - relu(-t) instead, which needs no floor.
    """
    build, op = _Builder(circuit, paired), circuit.nodes["op"]
    hold = circuit.nodes["layer"].copy()
    np.maximum.at(hold, circuit.weights.indices, circuit.when)
    reads_affine = np.zeros(len(op), bool)
    reads_affine[circuit.readers[op[circuit.weights.indices] == Op.AFFINE]] = True
    for node in np.flatnonzero((op == Op.AFFINE) | reads_affine).tolist():
        if op[node] == Op.RELU:
            build.inline(node)
        else:
            build.carry(node, int(hold[node]))
            if node >= len(op) - circuit.outputs:
                build.output(node)
    return build.finish(plain=(op == Op.RELU) & ~reads_affine)


class _Value(NamedTuple):
    """An affine node: `terms` + `constant` in layer `due`, and `factor`·carrier + `rest` after it."""

    due: int
    terms: LayerWeights
    constant: Constant
    carrier: int  # of the layer after `due`; the next layer's is one further on, or two if paired
    factor: float
    rest: Constant
    paired: bool

    def at(self, layer: int) -> tuple[LayerWeights, Constant]:
        if layer == self.due:
            return self.terms, self.constant
        waited = layer - self.due - 1
        if self.paired:
            plus = self.carrier + 2 * waited
            return {plus: self.factor, plus + 1: -self.factor}, self.rest
        return {self.carrier + waited: self.factor}, self.rest


class _Builder:
    """New neurons are numbered on from the circuit's nodes."""

    def __init__(self, circuit: Circuit, paired: bool) -> None:
        self.circuit, self.nodes, self.paired = circuit, circuit.nodes.copy(), paired
        # The textbook's constants are exact, so that a bias far below float64's precision still counts.
        # Otherwise one that cancels but for rounding is dropped.
        self.number: Callable[[float], Constant] = Fraction if paired else float
        self.lo, self.hi = self.nodes["lo"].tolist(), self.nodes["hi"].tolist()
        self.values: dict[int, _Value] = {}
        self.added: list[tuple[int, int, float, int, int]] = []  # layer, origin, bias, role, group
        self.readers: list[int] = []
        self.read: list[int] = []
        self.weights: list[float] = []

    def _terms(self, node: int) -> tuple[dict[int, LayerWeights], Constant]:
        """What a node reads in each layer, and its constant."""
        matrix, cells = self.circuit.weights, slice(*self.circuit.weights.indptr[node : node + 2])
        layers: dict[int, LayerWeights] = defaultdict(lambda: defaultdict(float))
        constants = [self.number(float(self.nodes["bias"][node]))]
        edges = (array[cells].tolist() for array in (matrix.indices, matrix.data, self.circuit.when))
        for read, weight, layer in zip(*edges, strict=True):
            if read in self.values:
                terms, constant = self.values[read].at(layer)
                constants.append(self.number(weight) * constant)
                for neuron, factor in terms.items():
                    layers[layer][neuron] += weight * factor
            else:
                layers[layer][read] += weight
        total, size = sum(constants), sum(abs(float(constant)) for constant in constants)
        return layers, total if self.paired or abs(float(total)) > CANCELLED * size else 0.0

    def _row(self, node: int, terms: LayerWeights, factor: float = 1.0) -> None:
        self.readers += [node] * len(terms)
        self.read += terms
        self.weights += [factor * weight for weight in terms.values()]

    def _span(self, terms: LayerWeights) -> tuple[float, float]:
        ends = [(w * self.lo[k], w * self.hi[k]) for k, w in terms.items()]
        return sum(map(min, ends)), sum(map(max, ends))

    def _neuron(
        self, layer: int, origin: int, terms: LayerWeights, bias: float, role: Role = Role.CARRIER
    ) -> int:
        node, (lo, hi) = len(self.lo), self._span(terms)
        self._row(node, terms)
        self.lo.append(max(lo + bias, 0.0))
        self.hi.append(max(hi + bias, 0.0))
        pair = {Role.PLUS: node, Role.MINUS: node - 1}.get(role, 0)
        self.added.append((layer, origin, bias, role, pair))
        return node

    def inline(self, node: int) -> None:
        layers, self.nodes["bias"][node] = self._terms(node)
        self._row(node, layers[self.nodes["layer"][node] - 1])

    def output(self, node: int) -> None:
        self._row(node, self.values[node].terms)
        self.nodes["bias"][node] = self.values[node].constant
        self.nodes["layer"][node] += 1

    def carry(self, node: int, hold: int) -> None:
        """Add up the node's terms as they arrive, then keep the sum until layer `hold`."""
        (layers, constant), paired = self._terms(node), self.paired
        due, origin = int(self.nodes["layer"][node]), int(self.nodes["origin"][node])
        arrivals = range(min(layers, default=due), due if paired else hold)
        factor, offset = self._frame([layers[k] for k in arrivals if k in layers], float(constant))
        running: LayerWeights = {}
        final, carrier = layers[due], -1
        for layer in arrivals:
            terms = running | {k: factor * w for k, w in layers.get(layer, {}).items()}
            running = {(neuron := self._neuron(layer + 1, origin, terms, 0.0 if running else offset)): 1.0}
            if layer + 1 == due:
                final = final | {neuron: 1 / factor}
            if layer == due:
                carrier = neuron
        rest = constant - self.number(offset / factor)
        complete = rest if arrivals.start < due else constant
        if paired:
            terms, carrier, factor, rest = final, len(self.lo), 1.0, complete
            for layer in range(due + 1, hold + 1):
                up = self._neuron(layer, origin, terms, 0.0, Role.PLUS)
                down = self._neuron(layer, origin, {k: -w for k, w in terms.items()}, 0.0, Role.MINUS)
                terms = {up: 1.0, down: -1.0}
        self.values[node] = _Value(due, final, complete, carrier, 1 / factor, rest, paired)

    def _frame(self, arrivals: list[LayerWeights], constant: float) -> tuple[float, float]:
        """(factor, offset) such that factor·sum + offset is never negative, and not tiny, as terms arrive."""
        if not arrivals:
            return 1.0, 0.0
        sums = np.cumsum([self._span(terms) for terms in arrivals], 0)
        lo, hi = float(sums[:, 0].min()), float(sums[:, 1].max())
        sign = 1 if lo + hi >= 0 else -1
        floor, width = lo if sign > 0 else -hi, hi - lo
        if 0 <= floor <= HIGHEST_FLOOR * width:
            offset = 0.0
        elif (lo + constant) * (hi + constant) > 0 and abs(lo + constant) <= HIGHEST_LIFT * width:
            sign = 1 if lo + constant > 0 else -1
            offset = sign * constant  # the one bias then serves the readers too
        else:
            offset = width * (HEADROOM - 1) - floor
        scale = ldexp(1.0, min(max(1 - frexp(width)[1], 0), MOST_DOUBLINGS))
        return sign * scale, offset * scale

    def finish(self, plain: NDArray[np.bool_]) -> Circuit:
        """Drop the affine nodes, and sort the rest by layer."""
        circuit, added = self.circuit, np.zeros(len(self.added), NODE)
        added["op"] = Op.RELU
        for name, column in zip(
            ("layer", "origin", "bias", "role", "group"), zip(*self.added, strict=True), strict=False
        ):
            added[name] = column
        nodes = np.concatenate([self.nodes, added])
        nodes["lo"], nodes["hi"] = self.lo, self.hi
        kept = nodes["op"] != Op.AFFINE
        kept[len(self.nodes) - circuit.outputs : len(self.nodes)] = True
        copied = plain[circuit.readers]
        readers = np.r_[circuit.readers[copied], self.readers].astype(np.intp)
        read = np.r_[circuit.weights.indices[copied], self.read].astype(np.intp)
        matrix = csr_array(
            (np.r_[circuit.weights.data[copied], self.weights], (readers, read)), shape=(len(nodes),) * 2
        )
        matrix.eliminate_zeros()
        order = _layer_order(nodes, np.diff(matrix.indptr))
        order = order[kept[order]]
        matrix = matrix[order][:, order]
        matrix.sort_indices()
        return replace(
            circuit, nodes=nodes[order], weights=matrix, when=nodes["layer"][order][matrix.indices]
        )


def _layer_order(nodes: NDArray[np.void], fan_in: NDArray[np.intp]) -> NDArray[np.intp]:
    """Like neurons side by side, so that the packed layout can work on slices."""
    lane, hidden = nodes["role"] == Role.LANE, nodes["op"] == Op.RELU
    group = np.where(lane, nodes["group"], 0)
    end = np.zeros(group.max() + 1, int)  # each lane's last layer
    np.maximum.at(end, group[lane], nodes["layer"][lane])
    index = np.arange(len(nodes))
    new_step = (np.diff(group) != 0) | (np.diff(nodes["layer"]) != 0) | ~lane[:-1]
    step_start = np.maximum.accumulate(np.where(np.r_[True, new_step], index, 0))
    slot, longest_first = np.where(lane, index - step_start, 0), np.where(lane, -end[group], 0)
    return np.lexsort((longest_first, slot, np.where(hidden, fan_in, 0), hidden & ~lane, nodes["layer"]))
