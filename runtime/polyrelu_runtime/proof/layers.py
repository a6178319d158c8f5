"""The first link: one sweep over the layers shows that the network computes a square program.

Between layers, each neuron's computed value lies in [lo, hi], and is
    forms @ symbols + opaque @ neurons ± noise.
An atom's symbol is the tapped sum of its neurons so far. Whoever reads a lane takes a multiple of
that symbol; what the multiple leaves of the reader's weights becomes noise.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..file.certificate import Certificate, Role
from ..file.network import Layer, Network
from ..function.exact import afford
from ..function.problem import Box
from ..limits import MAX_NONZEROS
from .arithmetic import LARGEST_ATOM, LARGEST_OPERAND, TINY, ULP, UP, Arithmetic, Floats, Indices, require
from .program import SquareProgram
from .steps import Steps, bound_steps

SWEEP_WORK = 1e9  # entries of all the arrays that a sweep makes


def sweep(
    network: Network, certificate: Certificate, box: Box, clamp: bool, arithmetic: Arithmetic
) -> tuple[SquareProgram, list[tuple[Floats, Floats]]]:
    """The program, and the range of every layer's values before their ReLU."""
    widths = [len(layer.bias) for layer in network.layers[:-1]]
    require(len(certificate.neurons) == sum(widths), "the certificate does not list every neuron")
    require(not clamp or len(widths) >= 2, "the network does not begin by clamping its inputs")
    state = Sweep(certificate, np.repeat(np.arange(len(widths)), widths), box, arithmetic)
    ranges, hints = [], np.split(certificate.neurons, np.cumsum(widths))
    for depth, layer in enumerate(network.layers):
        state.affine(layer, hints[depth], depth)
        ranges.append((state.lo.copy(), state.hi.copy()))
        if depth < len(widths):
            state.relu(hints[depth], depth)
        if clamp and depth == 1:
            state.extend_past_box(network.layers[:2], np.concatenate(hints[:2]))
    return state.program(), ranges


def _matrix(values: Any, rows: Any, columns: Any, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.broadcast_to(values, len(rows)), (rows, columns)), shape=shape, dtype=float)


def _scaled(matrix: sparse.csr_array, factors: Floats) -> sparse.csr_array:
    """Each row times its factor."""
    data = matrix.data * np.repeat(factors, np.diff(matrix.indptr))
    return sparse.csr_array((data, matrix.indices.copy(), matrix.indptr.copy()), matrix.shape)


def _by_group(hints: NDArray[np.void], role: Role) -> Indices:
    members = np.flatnonzero(hints["role"] == role)
    return members[np.argsort(hints["group"][members], kind="stable")]


class Sweep:
    def __init__(self, certificate: Certificate, depths: Indices, box: Box, arithmetic: Arithmetic) -> None:
        self.arithmetic, self.inputs, self.work = arithmetic, len(box), 0
        self.claim = np.stack([certificate.atoms["lo"], certificate.atoms["hi"]], 1)
        self._place_atoms(certificate.neurons, depths)
        atoms, d = len(self.claim), len(box)
        self.symbols = 1 + d + atoms
        self.magnitude = np.r_[np.ones(1 + d), np.zeros(atoms)]
        self.span = self.claim.copy()  # of each lane's current t
        self.defect, self.defect_noise = np.zeros((atoms, 2)), np.zeros(atoms)
        self.operands: list[tuple[Indices, sparse.csr_array, Floats]] = []
        self.kept = 0  # entries in those operands
        self.steps: Steps | None = None

        centre = np.array([float((lo + hi) / 2) for lo, hi in box])
        radius = np.array([float((hi - lo) / 2) for lo, hi in box])
        reach, each = abs(centre) + radius, np.arange(d)
        self.noise = arithmetic.rounding(np.ones(d), reach, reach, reach, np.zeros(d)) + 2 * ULP * reach
        self.lo, self.hi = centre - radius - self.noise, centre + radius + self.noise
        cells = np.r_[centre, radius], np.r_[each, each], np.r_[0 * each, 1 + each]
        self.forms = _matrix(*cells, (d, self.symbols))
        self.opaque = sparse.csr_array((d, d))
        self.taps = sparse.csr_array((self.symbols, d))

    def _place_atoms(self, hints: NDArray[np.void], depths: Indices) -> None:
        atoms = len(self.claim)
        require(np.isin(hints["role"], list(Role)).all(), "the certificate gives a neuron an unknown role")
        member = np.isin(hints["role"], (Role.LANE, Role.KNOT))
        group, depths = hints["group"][member], depths[member]
        require(np.array_equal(np.unique(group), np.arange(atoms)), "the certificate's atoms lack neurons")
        self.start, self.end = np.full(atoms, np.iinfo(np.intp).max), np.zeros(atoms, np.intp)
        np.minimum.at(self.start, group, depths)
        np.maximum.at(self.end, group, depths)
        self.knot = np.zeros(atoms, bool)
        self.knot[hints["group"][hints["role"] == Role.KNOT]] = True
        require(np.all(np.bincount(group, minlength=atoms)[self.knot] == 1), "a knot has several neurons")
        sane = (self.claim[:, 0] <= self.claim[:, 1]) & (abs(self.claim).max(1) <= LARGEST_OPERAND)
        require(sane.all(), "a claimed range is empty or too wide")

    def _spend(self, matrix: sparse.csr_array, rows: Indices) -> None:
        """Before copying these rows. A small file can ask for the same long row many times."""
        self.work += (entries := int(np.diff(matrix.indptr)[rows].sum()))
        afford(entries <= MAX_NONZEROS and self.work <= SWEEP_WORK)

    def affine(self, layer: Layer, hints: NDArray[np.void], depth: int) -> None:
        """Step from one layer's neurons to the next layer's values before their ReLU."""
        weight, bias = layer.weight.astype(float), layer.bias.astype(float)
        stored = abs(np.r_[weight.data, bias[bias != 0]])
        require(
            np.all(stored >= np.finfo(layer.bias.dtype).tiny), "a weight is subnormal, and may be flushed"
        )
        size, reach = abs(weight), np.maximum(abs(self.lo), abs(self.hi))
        terms = (np.diff(weight.indptr) + (bias != 0)).astype(float)
        bulk, gain, own = size @ reach + abs(bias), size.sum(1), (terms + 2) * ULP
        plus, minus = weight.maximum(0), weight.minimum(0)
        lo = plus @ self.lo + minus @ self.hi + bias - own * bulk
        hi = plus @ self.hi + minus @ self.lo + bias + own * bulk
        # Any part of a sum lies between its negative terms and its positive ones.
        above, below = np.maximum(self.hi, 0), np.minimum(self.lo, 0)
        positive = plus @ above + minus @ below + np.maximum(bias, 0)
        negative = plus @ below + minus @ above + np.minimum(bias, 0)
        inexact = size.copy()
        inexact.data *= np.frexp(size.data)[0] != 0.5  # a power of two multiplies exactly
        partial, total = np.maximum(positive, -negative), np.maximum(-lo, hi)
        rounding = self.arithmetic.rounding(terms, inexact @ reach, partial, total, gain)
        lo, hi = lo - rounding, hi + rounding

        self.work += self.symbols
        self._spend(self.forms, weight.indices)
        forms = weight @ self.forms
        self._spend(self.taps, forms.indices)
        leftover = weight @ self.opaque - forms @ self.taps
        symbolic_bulk = size @ (abs(self.forms) @ self.magnitude) + abs(bias)
        slack = own * symbolic_bulk + ULP * (abs(forms) @ (abs(self.taps) @ reach))
        noise = (size @ self.noise + abs(leftover) @ reach + slack + TINY * (1 + gain)) * UP

        # However it is rounded, a sum of terms that are not negative is not negative.
        never_negative = (size @ (self.lo < 0) == 0) & (np.diff(minus.indptr) == 0) & (bias >= 0)
        self.lo, self.hi = np.where(never_negative, np.maximum(lo, 0), lo), hi

        def mismatch(rows: Indices, others: Indices, sign: Any) -> Floats:
            """How far some rows may be from `sign` times others."""
            self._spend(weight, others)
            gap: Floats = abs(weight[rows] - _scaled(weight[others], sign)) @ reach
            return gap * UP

        # A lane's t is what its step's first neuron reads.
        member = _by_group(hints, Role.LANE)
        lane, first, sizes = np.unique(hints["group"][member], return_index=True, return_counts=True)
        sign, lead = hints["sign"].astype(float), member[first]
        require(np.all(abs(sign[member]) == 1), "a lane's neuron has a sign other than ±1")
        self.work += int(sizes @ sizes + 3000 * np.unique(sizes).sum())
        shift, begins = hints["shift"][lead], self.start[lane] == depth
        later = lead[~begins]
        self._advance_lanes(lane[~begins], _scaled(weight[later], sign[later]), shift[~begins])
        if len(new := lead[begins]):
            self._record(lane[begins], _scaled(forms[new], sign[new]), shift[begins], noise[new], depth)

        leads = np.repeat(lead, sizes)
        offset = bias[member] - sign[member] * np.repeat(shift, sizes)
        spread = rounding[member] + mismatch(member, leads, sign[member] * sign[leads]) + ULP * abs(offset)
        self.steps = Steps(lane, sizes, member, sign[member], offset, spread, hints["tap"][member])
        ends = sign[member, None] * np.repeat(self.span[lane], sizes, 0) + offset[:, None]
        spread = (spread + ULP * abs(ends).max(1)) * UP
        self.lo[member] = np.maximum(self.lo[member], ends.min(1) - spread)
        self.hi[member] = np.minimum(self.hi[member], ends.max(1) + spread)

        self.noise = noise + rounding
        if len(knot := _by_group(hints, Role.KNOT)):
            self._record(hints["group"][knot], forms[knot], bias[knot], self.noise[knot], depth)
            self.lo[knot], self.hi[knot] = self.claim[hints["group"][knot]].T

        # relu(z) = z + relu(-z), with each half computed apart.
        up, down = _by_group(hints, Role.PLUS), _by_group(hints, Role.MINUS)
        require(len(up) == len(down), "half of a pair is missing")
        if len(up):
            apart = mismatch(up, down, -np.ones(len(up))) + abs(bias[up] + bias[down])
            self.noise[up] += rounding[down] + apart
        self.forms = self._plus_constants(forms, bias)

    def _plus_constants(self, forms: sparse.csr_array, constants: Floats) -> sparse.csr_array:
        rows = np.arange(len(constants))
        return forms + _matrix(constants, rows, 0 * rows, forms.shape)

    def _record(self, atoms: Indices, forms: Any, constants: Floats, noise: Floats, depth: int) -> None:
        """Note the operands of the atoms that begin in this layer."""
        forms = self._plus_constants(forms, constants)
        reader, read = forms[:, 1 + self.inputs :].nonzero()
        finished = (self.end[read] < depth) & (read < atoms[reader])
        require(finished.all(), "an operand reads an atom that is not finished")
        self.operands.append((atoms, forms, noise + ULP * (abs(forms) @ self.magnitude)))
        self.kept += forms.nnz
        afford(self.kept <= MAX_NONZEROS)

    def _advance_lanes(self, lane: Indices, reads: sparse.csr_array, shift: Floats) -> None:
        """Bound the last layer's steps, now that the next t is known: reads @ h + shift, or 0 at the end."""
        if (steps := self.steps) is None:
            return
        reader = np.repeat(lane, np.diff(reads.indptr))
        owner = np.full(reads.shape[1], -1)
        owner[steps.neuron] = np.repeat(steps.lane, steps.sizes)
        unbroken = np.isin(lane, steps.lane).all() and np.all(owner[reads.indices] == reader)
        require(unbroken, "a step reads something other than the step before it")
        weight, shifts = np.zeros(len(owner)), np.zeros(len(steps.lane))
        weight[reads.indices], shifts[np.searchsorted(steps.lane, lane)] = reads.data, shift
        span, defect, noise = bound_steps(steps, self.span[steps.lane], weight[steps.neuron], shifts)
        self.span[steps.lane] = span
        self.defect[steps.lane] += defect
        self.defect_noise[steps.lane] += noise + ULP * abs(self.defect[steps.lane]).max(1)

    def relu(self, hints: NDArray[np.void], depth: int) -> None:
        """Apply the ReLU: a carrier keeps its form, and any other neuron is opaque."""
        role, count = hints["role"], len(hints)
        keeps = (role == Role.CARRIER) | (role == Role.PLUS)
        self.noise = keeps * (self.noise + (role == Role.CARRIER) * np.maximum(-self.lo, 0))
        self.lo, self.hi = np.maximum(self.lo, 0), np.maximum(self.hi, 0)
        hidden, up, down = np.flatnonzero(~keeps), _by_group(hints, Role.PLUS), _by_group(hints, Role.MINUS)
        self.opaque = _matrix(1.0, np.r_[hidden, up], np.r_[hidden, down], (count, count))

        tap = np.where(role == Role.KNOT, 1.0, np.where(role == Role.LANE, hints["tap"], 0.0))
        tapped = np.flatnonzero(tap)
        symbol = 1 + self.inputs + hints["group"][tapped]
        self.taps = _matrix(tap[tapped], symbol, tapped, (self.symbols, count))
        # A symbol is zero until its first tap, so its first readers may take any multiple of it.
        symbol, first = np.unique(symbol, return_index=True)
        fresh = self.magnitude[symbol] == 0
        pivot = tapped[first[fresh]]
        multiples = _matrix(1 / tap[pivot], pivot, symbol[fresh], self.forms.shape)
        self.forms = _scaled(self.forms, keeps.astype(float)) + multiples
        self.magnitude += (abs(self.taps) @ self.hi) * UP
        self.magnitude[symbol] += self.arithmetic.tiny
        # A reader's share of a tap may underflow, and a huge neuron would make that loss count.
        require(np.all(np.r_[self.magnitude, self.hi[tapped]] <= LARGEST_ATOM), "an atom is too large")

    def extend_past_box(self, layers: Sequence[Layer], hints: NDArray[np.void]) -> None:
        """Each input becomes relu(top - v·relu(b - w·x)), which rises with x and stays in [0, top].

        So past the box it lies between its value at the nearest end and one of those two.
        """
        for (weight, bias), steepest in zip(layers, (0.5, 1), strict=True):
            slope = weight.diagonal()
            diagonal = weight.shape == (self.inputs, self.inputs) and weight.nnz == self.inputs
            require(diagonal and np.all((-steepest <= slope) & (slope < 0)), "the inputs are not clamped")
            require(np.all(abs(bias.astype(float)) < self.arithmetic.largest / 8), "the clamp may overflow")
        require(np.all(hints["role"] == Role.CARRIER), "the clamp's neurons are not carriers")
        top = np.maximum(layers[1].bias.astype(float), 0)
        middle, half = self.forms[:, [0]].toarray()[:, 0], self.forms[:, 1:].diagonal()
        gap = abs(middle - half) + abs(top - middle - half) + 4 * ULP * (abs(middle) + abs(half) + top)
        self.noise = (self.noise + gap) * UP
        self.lo, self.hi = np.zeros(self.inputs), top

    def program(self) -> SquareProgram:
        """After the last layer. A lane's tapped sum is its square less the middle of its defect."""
        atoms, outputs = len(self.claim), len(self.noise)
        rows, forms, noise = zip(
            *self.operands, (atoms + np.arange(outputs), self.forms, self.noise), strict=True
        )
        order = np.argsort(np.concatenate(rows))
        stacked = sparse.vstack(forms, format="csr")[order]
        middle = np.r_[np.zeros(1 + self.inputs), self.defect.mean(1)]
        moved = self._plus_constants(stacked, -(stacked @ middle))
        moved.sort_indices()
        slack = ULP * (
            (np.diff(stacked.indptr) + 2) * (abs(stacked) @ abs(middle)) + abs(moved) @ self.magnitude
        )
        total = (np.concatenate(noise)[order] + slack) * UP
        error = np.ptp(self.defect, axis=1) / 2 * UP
        rounding = (self.defect_noise + ULP * abs(self.defect).max(1)) * UP
        require(np.isfinite(np.r_[moved.data, total, error, rounding]).all(), "the proof overflows")
        return SquareProgram(
            self.inputs, moved, total, self.knot, error, rounding, self.claim, self.start, self.end
        )
