"""When each value is ready and how it travels, and so the network's size, without building it.

Every form has a running sum, one neuron a layer, from the first layer that adds to it. Lanes are
tapped straight into those sums.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle
from math import inf
from typing import NamedTuple, Protocol

import numpy as np

from ..ir.program import ONE, Atom, Form, Program, Routing, unit_scale

CLAMP_LAYERS = 2


class Timing(NamedTuple):
    """`due` is the layer that completes each form; `reads` has where it reads each input and sum."""

    size: int
    depth: int
    due: list[int]
    reads: list[dict[int, int]]


class Sized(Protocol):
    @property
    def size(self) -> int: ...
    @property
    def depth(self) -> int: ...


def cost(network: Sized | None, max_depth: int | None) -> tuple[float, float]:
    """Layers past the limit, then size. Among equal sizes, the shallower runs faster."""
    if network is None:
        return inf, inf
    return max(network.depth - (max_depth or inf), 0), network.size + network.depth / 1e6


def share(program: Program) -> Program:
    """Give a sum to each set of squares that all their readers, two or more, read in proportion."""
    columns: dict[int, list[tuple[int, float]]] = defaultdict(list)
    for reader, form in enumerate(program.forms, program.inputs):
        for value, weight in form.items():
            if value >= program.inputs and program.atoms[value - program.inputs].kind != "sum":
                columns[value].append((reader, weight))
    groups = defaultdict(list)
    for value, column in sorted(columns.items()):
        if len(column) > 1:
            groups[tuple((reader, float(f"{w / column[0][1]:.11e}")) for reader, w in column)].append(value)
    forms, sums = [dict(form) for form in program.forms], list[Atom]()
    place = {value: float(value) for value in range(program.inputs, program.inputs + len(program.atoms))}
    for members in groups.values():
        new, unit = program.inputs + len(program.atoms) + len(sums), columns[members[0]][0][1]
        origin = program.atoms[members[0] - program.inputs].origin
        sums.append(Atom("sum", {value: columns[value][0][1] / unit for value in members}, origin))
        place[new] = members[-1] + 0.5
        for reader, weight in columns[members[0]]:
            for value in members:
                del forms[reader - program.inputs][value]
            forms[reader - program.inputs][new] = weight
    atoms = (*(atom._replace(form=form) for atom, form in zip(program.atoms, forms, strict=False)), *sums)
    shared = replace(program, atoms=atoms, outputs=tuple(forms[len(program.atoms) :]))
    return shared.reordered(sorted(place, key=place.__getitem__))


def raw_bias(program: Program, form: Form, scales: list[tuple[float, float]]) -> float | None:
    """The form's constant in the network's own inputs, if it reads nothing else."""
    if max(form) >= program.inputs:
        return None
    parts = [weight * (1 if value == ONE else scales[value][1]) for value, weight in form.items()]
    return sum(parts) if abs(sum(parts)) > 1e-13 * sum(map(abs, parts)) else 0.0


class Router:
    """Times a budgeted program under any routing. Forms are numbered as values are."""

    def __init__(self, program: Program, clamp: bool = False) -> None:
        self.program, self.origin = program, CLAMP_LAYERS * clamp
        d, scales = program.inputs, list(unit_scale(program.box))
        self.count = d + len(program.atoms)
        self.reads = [[value for value in form if value != ONE] for form in [Form()] * d + program.forms]
        self.taps: dict[int, list[int]] = {}  # of each square and knot, by step
        self.entrance: dict[
            int, tuple[int, int]
        ] = {}  # its first neurons, and the biases that they can spare
        self.fixed = 4 * d * clamp + sum(bool(form) for form in program.outputs)
        for value, atom in enumerate(program.atoms, d):
            if atom.kind == "sum":
                continue
            bias, steps = raw_bias(program, atom.form, scales), [1]
            self.taps[value], knots = [1], np.zeros(1)
            if atom.lane:
                neurons = atom.lane.neurons()
                steps = np.bincount(neurons.step).tolist()
                self.taps[value] = np.bincount(neurons.step, neurons.tap != 0).astype(int).tolist()
                knots = atom.lane.start + neurons.knot[: steps[0]] / atom.lane.gain
                self.fixed += int(np.dot(steps[1:], steps[:-1]) + np.count_nonzero(neurons.knot[steps[0] :]))
            spare = 0 if bias is None or clamp else int(np.count_nonzero(abs(knots - bias) < 1e-12))
            self.entrance[value] = steps[0], spare
        # Whether a running sum needs a bias to stay above zero.
        self.signed = [clamp or lo < 0 < hi for lo, hi in program.box]
        for form in program.forms:
            signs = {
                weight > 0 if value in self.taps else None for value, weight in form.items() if value != ONE
            }
            self.signed.append(len(signs) > 1 or None in signs)
        self.sums = [v for v in range(d, self.count) if v not in self.taps]
        self.groups = [v for v in self.sums if all(read in self.taps for read in self.reads[v])]

    def time(self, routing: Routing) -> Timing:
        gathered, held, inlined = routing
        d, total = self.program.inputs, len(self.reads)
        due, end = [self.origin] * total, [self.origin] * total
        lanes: list[list[int]] = [[] for _ in range(total)]
        values: list[list[int]] = [[] for _ in range(total)]
        for f in range(d, total):
            for read in self.reads[f]:
                if read in inlined:
                    lanes[f] += self.reads[read]
                else:
                    (lanes if read in self.taps else values)[f].append(read)
            due[f] = max([self.origin, *map(end.__getitem__, self.reads[f])]) + (
                f in gathered and f not in inlined
            )
            end[f] = due[f] + len(self.taps.get(f, ()))
        last = max(due[self.count :] + end[: self.count])
        due[self.count :] = [last] * (total - self.count)

        live = [f for f in range(d, total) if f not in inlined]
        first, hold = [0] * total, end.copy()  # first: the earliest layer that adds to a form
        for f in live:
            first[f] = due[f] - (f in gathered)
            for lane in lanes[f]:
                first[f] = min(first[f], due[lane] + (1 if self.taps[lane][0] else 2))
            for value in values[f]:
                if value in held and first[f] > hold[value]:
                    hold[value] = first[f]

        size, width, reads = self.fixed, [1] * total, [dict[int, int]() for _ in range(total)]
        for f in live:
            early = late = 0  # weights into the running sum, and weights read in the last layer
            for lane in lanes[f]:
                final = self.taps[lane][-1] if end[lane] == due[f] else 0
                early, late = early + sum(self.taps[lane]) - final, late + final
            latest = due[f] - (f in gathered)
            first[f] = min([first[f], *map(hold.__getitem__, values[f])])
            for value in values[f]:
                layer = min(hold[value], latest)
                if first[f] < layer == due[f] and layer - (width[value] > 1) > end[value]:
                    layer -= 1
                reads[f][value], weights = layer, width[value] if layer == end[value] else 1
                early, late = (early, late + weights) if layer == due[f] else (early + weights, late)
            running = bool(early)
            width[f] = late + running
            size += early + running * (due[f] - first[f] - 1 + self.signed[f])
            if f in self.entrance:
                neurons, spare = self.entrance[f]
                size += neurons * (width[f] + 1) - spare * (due[f] == 0)
            elif f >= self.count:
                size += width[f]
        carried = end.copy()
        for f in live:
            for value, layer in reads[f].items():
                carried[value] = max(carried[value], layer)
        for value in (*range(d), *self.sums):
            if carried[value] > end[value]:
                size += width[value] + carried[value] - end[value] - 1 + (value < d and self.signed[value])
        return Timing(size, last + 1, due, reads)

    def best(self, start: Routing | None, max_depth: int | None, trials: int) -> tuple[Routing, Timing]:
        """Flip choices, whole stages at a time and then singly, for as long as it helps and `trials` last."""

        wide = frozenset(f for f in self.taps if len(self.reads[f]) > 5)
        routing = start or Routing(
            wide if max_depth is None else frozenset(), frozenset([*range(self.program.inputs), *self.sums])
        )
        timing, moves, since = self.time(routing), list(self._moves() if trials else ()), 0
        for field, values, switch_on in cycle(moves):
            if trials <= 0 or since >= len(moves):
                break
            current = getattr(routing, field)
            changed = (
                current ^ values if switch_on is None else current | values if switch_on else current - values
            )
            since += 1
            if changed != current:
                trial, trials = routing._replace(**{field: changed}), trials - 1
                if cost(result := self.time(trial), max_depth) < cost(timing, max_depth):
                    routing, timing, since = trial, result, 0
        return routing, timing

    def _moves(self) -> Iterator[tuple[str, frozenset[int], bool | None]]:
        stage, d = self.program.stages(), self.program.inputs
        choices = [
            ("inlined", self.groups),
            ("gathered", self.sums),
            ("held", [*range(d), *self.sums]),
            ("gathered", list(self.taps)),
            ("gathered", [f for f in self.taps if len(self.reads[f]) > 2]),
        ]
        by_stage = []
        for field, values in choices:
            stages = defaultdict(list)
            for value in values:
                stages[stage[value]].append(value)
            by_stage += [(field, group) for group in stages.values() if 1 < len(group) < len(values)]
        for field, values in (*choices, *by_stage):
            if len(values) > 1:
                yield from ((field, frozenset(values), switch_on) for switch_on in (True, False))
        for field, values in choices[:4]:
            yield from ((field, frozenset([value]), None) for value in values)
