"""When each value is ready and how it travels, with an estimate of the size that `expand` and `pad` build.

Every form has a running sum, one neuron a layer, from the first layer that adds to it. Gadgets are
tapped straight into those sums. The estimate takes a hundredth of the time of building.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import cycle
from typing import NamedTuple

from ...ir.gadget import Gadget
from ...ir.plan import CLAMP_LAYERS, Cost, Routing, Timing
from ...ir.program import ONE, Form, Program, unit_scale, variable_part

CLAMP_SIZE = 4  # nonzeros for each input
LONG, LONGISH = 6, 3  # weights in an operand, from which it is gathered by default, and may gain by it
FEW_TRIALS = 8
CANCELLED = 1e-13  # what rounding may leave of a bias, as a share of its terms


def raw_biases(program: Program, clamp: bool) -> dict[int, float]:
    """For each atom that reads the network's inputs directly, its operand where they are all zero."""
    found, constants = {}, {ONE: 1.0} | {i: bias for i, (_, bias) in enumerate(unit_scale(program.box))}
    for value, atom in program.numbered.items():
        if program.reads_only_inputs(atom.form) and not clamp:
            parts = [weight * constants[read] for read, weight in atom.form.items()]
            found[value] = sum(parts) if abs(sum(parts)) > CANCELLED * sum(map(abs, parts)) else 0.0
    return found


class Move(NamedTuple):
    """Puts values into one of a routing's sets (True), takes them out (False), or flips them (None)."""

    field: str
    values: frozenset[int]
    include: bool | None

    def applied(self, routing: Routing) -> Routing:
        now = getattr(routing, self.field)
        if self.include is None:
            return routing._replace(**{self.field: now ^ self.values})
        return routing._replace(**{self.field: now | self.values if self.include else now - self.values})


class Router:
    """Times a program with its gadgets under any routing. Outputs are numbered on from the atoms."""

    def __init__(self, program: Program, gadgets: Mapping[int, Gadget], clamp: bool = False) -> None:
        self.program, self.inputs = program, program.inputs
        self.first_layer = CLAMP_LAYERS if clamp else 0
        self.first_output = program.inputs + len(program.atoms)
        self.reads = [list(variable_part(form)) for form in [Form()] * program.inputs + program.forms]
        self.taps = {value: gadget.wiring.taps for value, gadget in gadgets.items()}
        self.entrances = {value: gadget.entrances for value, gadget in gadgets.items()}
        biases = raw_biases(program, clamp)
        self.spared = {v: gadget.entrances - gadget.biases(biases.get(v)) for v, gadget in gadgets.items()}
        self.fixed = sum(gadget.wiring.inner for gadget in gadgets.values())
        self.fixed += sum(1 for form in program.outputs if form) + (
            CLAMP_SIZE * program.inputs if clamp else 0
        )
        self.offset = [clamp or lo < 0 < hi for lo, hi in program.box] + list(
            map(self._may_fall, program.forms)
        )
        self.sums = program.values_of("sum")

    def _may_fall(self, form: Form) -> bool:
        """Whether a running sum needs a bias to stay above zero."""
        weights = variable_part(form)
        return not weights.keys() <= self.taps.keys() or len({w > 0 for w in weights.values()}) > 1

    def waiting(self) -> Routing:
        """Only subtotals are gathered, and every value is carried until it is read."""
        return Routing(self.program.subtotals, frozenset([*range(self.inputs), *self.sums]))

    def time(self, routing: Routing) -> Timing:
        return _Tally(self, routing).timing()

    def best(self, start: Routing | None, max_depth: int | None, trials: int) -> tuple[Routing, Timing]:
        """Make moves, whole generations at a time and then singly, while they help and `trials` last."""
        routing = start or self.waiting()
        if start is None and max_depth is None:
            long = (v for v, neurons in self.entrances.items() if neurons > 1 and len(self.reads[v]) >= LONG)
            routing = routing._replace(gathered=routing.gathered.union(long))
            if trials < FEW_TRIALS:  # too few to find this, which most large programs gain by
                routing = routing._replace(gathered=routing.gathered.union(self._shared_sums()))
        timing, moves, in_vain = self.time(routing), list(self._moves() if trials else ()), 0
        for move in cycle(moves):
            if trials <= 0 or in_vain >= len(moves):
                break
            in_vain += 1
            if (trial := move.applied(routing)) != routing:
                trials -= 1
                if (result := self.time(trial)).cost.rank(max_depth) < timing.cost.rank(max_depth):
                    routing, timing, in_vain = trial, result, 0
        return routing, timing

    def _shared_sums(self) -> Iterator[int]:
        readers = Counter(read for reads in self.reads for read in reads)
        return (v for v in self.sums if readers[v] > 1 and len(self.reads[v]) > 1)

    def _moves(self) -> Iterator[Move]:
        squares = self.program.values_of("square")
        free = [v for v in self.sums if v not in self.program.subtotals]
        singly = [
            ("inlined", [v for v in free if all(read in self.taps for read in self.reads[v])]),
            ("gathered", free),
            ("held", [*range(self.inputs), *self.sums]),
            ("gathered", squares),
        ]
        together = [*singly, ("gathered", [v for v in squares if len(self.reads[v]) >= LONGISH])]
        for field, values in list(together):
            generations = defaultdict(list)
            for value in values:
                generations[self.program.generations[value]].append(value)
            together += [(field, group) for group in generations.values() if len(group) < len(values)]
        for field, values in together:
            if len(values) > 1:
                yield from (Move(field, frozenset(values), include) for include in (True, False))
        for field, values in singly:
            yield from (Move(field, frozenset([value]), None) for value in values)


class _Tally:
    """One routing, followed through the layers. Every list is by value."""

    def __init__(self, router: Router, routing: Routing) -> None:
        self.router, self.routing, count = router, routing, len(router.reads)
        self.live = [v for v in range(router.inputs, count) if v not in routing.inlined]
        self.due = [router.first_layer] * count  # the layer that completes the form
        self.ready = [router.first_layer] * count  # and the one that completes the value
        self.tapped: list[list[int]] = [[] for _ in range(count)]  # the gadgets that the form reads
        self.carried: list[list[int]] = [[] for _ in range(count)]  # and the inputs and sums
        self.begins = [0] * count  # the earliest layer that adds to the form
        self.width = [1] * count  # how many neurons the form reads in the layer where it is due
        self.reads: list[dict[int, int]] = [{} for _ in range(count)]

    def timing(self) -> Timing:
        last = self._set_deadlines()
        kept = self._keep_values()
        size = self.router.fixed + sum([self._form_size(v, kept) for v in self.live]) + self._carrier_size()
        return Timing(self.due, self.reads, Cost(size, last + 1))

    def _set_deadlines(self) -> int:
        """Each form as early as what it reads allows, but the outputs in the last layer. Returns that."""
        router, (gathered, _, inlined), due, ready = self.router, self.routing, self.due, self.ready
        for v in range(router.inputs, len(due)):
            for read in router.reads[v]:
                due[v] = max(due[v], ready[read])
                if read in inlined:
                    self.tapped[v] += router.reads[read]
                else:
                    (self.tapped if read in router.taps else self.carried)[v].append(read)
            if v in gathered and v not in inlined:
                due[v] += 1
            ready[v] = due[v] + len(router.taps.get(v, ()))
        last = max(ready)
        due[router.first_output :] = [last] * (len(due) - router.first_output)
        return last

    def _last_read(self, v: int) -> int:
        return self.due[v] - 1 if v in self.routing.gathered else self.due[v]

    def _keep_values(self) -> list[int]:
        """The last layer in which each value can be read. A held one waits for its readers' sums to begin."""
        kept = self.ready.copy()
        for v in self.live:
            begins = self._last_read(v)
            for gadget in self.tapped[v]:
                begins = min(begins, self.due[gadget] + (1 if self.router.taps[gadget][0] else 2))
            for value in self.carried[v]:
                if value in self.routing.held:
                    kept[value] = max(kept[value], begins)
            self.begins[v] = begins
        return kept

    def _form_size(self, v: int, kept: list[int]) -> int:
        """A form's running sum, and the neurons that read the form."""
        router, due = self.router, self.due[v]
        early = late = 0  # weights into the running sum, and weights read in the last layer
        for gadget in self.tapped[v]:
            last_taps = router.taps[gadget][-1] if self.ready[gadget] == due else 0
            early, late = early + sum(router.taps[gadget]) - last_taps, late + last_taps
        begins = min([self.begins[v], *map(kept.__getitem__, self.carried[v])])
        for value in self.carried[v]:
            layer = min(kept[value], self._last_read(v))
            one_neuron_from = self.ready[value] + (1 if self.width[value] > 1 else 0)
            if begins < layer == due and layer > one_neuron_from:
                layer -= 1  # it can join the running sum, and need not be carried to the end
            self.reads[v][value] = layer
            weights = self.width[value] if layer == self.ready[value] else 1
            early, late = (early, late + weights) if layer == due else (early + weights, late)

        size, self.width[v] = 0, late
        if early:
            self.width[v] += 1
            size = early + (due - begins - 1) + (1 if router.offset[v] else 0)
        if v in router.entrances:
            size += router.entrances[v] * (self.width[v] + 1) - (0 if due else router.spared[v])
        elif v >= router.first_output:
            size += self.width[v]
        return size

    def _carrier_size(self) -> int:
        """The neurons that keep inputs and sums until their last reader."""
        needed, size = self.ready.copy(), 0
        for reads in self.reads:
            for value, layer in reads.items():
                needed[value] = max(needed[value], layer)
        for value in (*range(self.router.inputs), *self.router.sums):
            if layers := needed[value] - self.ready[value]:
                size += self.width[value] + layers - 1
                if value < self.router.inputs and self.router.offset[value]:
                    size += 1
        return size
