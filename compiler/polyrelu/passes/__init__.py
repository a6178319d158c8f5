"""The seven passes, and the one loop that runs, times and validates them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from itertools import islice
from time import perf_counter
from typing import Any, NamedTuple

from ..ir import validator
from ..ir.circuit import Counted
from ..ir.listing import Graph, Stage
from ..ir.printer import lines
from .attempt import Attempt
from .budget import budget
from .count import count
from .expand import expand
from .lower import lower
from .pad import pad
from .schedule import schedule
from .square import square

Stages = Mapping[str, Stage]


class Pass(NamedTuple):
    """`run` returns a new graph and leaves its argument alone. `faults` checks what it guarantees."""

    name: str
    run: Callable[[Any, Attempt], Graph]
    faults: Callable[[Any], validator.Faults]


PASSES = (
    Pass("lower", lambda problem, _: lower(problem), validator.of_formula),
    Pass("schedule", schedule, validator.of_schedule),
    Pass("square", square, validator.of_program),
    Pass("budget", budget, validator.of_plan),
    Pass("expand", lambda plan, attempt: expand(plan, attempt.request.options.clamp), validator.of_circuit),
    Pass("pad", lambda circuit, attempt: pad(circuit, bool(attempt.candidate.uniform)), validator.of_padded),
    Pass("count", lambda circuit, _: count(circuit), validator.of_padded),
)
NAMES = tuple(each.name for each in PASSES)


class InvalidGraphError(AssertionError):
    """A pass has broken its guarantee."""


def run(attempt: Attempt, until: str = NAMES[-1], done: Stages | None = None) -> dict[str, Stage]:
    """The stages up to `until`. Those that are `done` are not run again. Raises CandidateError."""
    problem, stages = attempt.request.target.problem, dict(done or {})
    graph: Any = problem
    for each in PASSES[: NAMES.index(until) + 1]:
        if each.name not in stages:
            start = perf_counter()
            graph = each.run(graph, attempt)
            seconds, note = perf_counter() - start, _note(each.name, graph, attempt)
            stages[each.name] = Stage(each.name, graph, problem.variables, problem.outputs, seconds, note)
            validate(each, stages[each.name])
        graph = stages[each.name].graph
    return stages


def before(name: str, stages: Stages) -> Stages:
    """The stages that stay when a pass is to run again."""
    return {earlier: stages[earlier] for earlier in NAMES[: NAMES.index(name)]}


def validate(each: Pass, stage: Stage) -> None:
    for node, fault in each.faults(stage.graph):
        around = islice(lines(stage.graph, stage.variables, stage.outputs), max(node - 2, 0), node + 3)
        raise InvalidGraphError("\n".join([f"{each.name}: %{node} {fault}", *around]))


def _note(name: str, graph: Graph, attempt: Attempt) -> str:
    candidate = attempt.candidate
    if name == "schedule":
        return candidate.name if candidate.order else "unchanged: the program has no order of multiplication"
    if name == "square" and not candidate.order:
        return candidate.name
    if isinstance(graph, Counted):
        _, computing, carrying, output = map(sum, zip(*graph.layers, strict=True))
        size = computing + carrying + output
        return f"{size:,} nonzeros: {computing:,} computing, {carrying:,} carrying, {output:,} output"
    return ""
