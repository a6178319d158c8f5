"""From a budgeted plan to a file that the checker has read. The pipeline owns timing and validation."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, Context
from time import perf_counter
from typing import TYPE_CHECKING, TypeVar, cast

from polyrelu_runtime.errors import UnmetError
from polyrelu_runtime.file import modelfile
from polyrelu_runtime.file.network import Network
from polyrelu_runtime.file.statement import Statement, to_metadata
from polyrelu_runtime.function.problem import Problem
from polyrelu_runtime.limits import MAX_DEPTH, MAX_NONZEROS
from polyrelu_runtime.proof import Proof, examine

from .backend.onnx_file import serialise
from .backend.weights import to_network
from .ir.circuit import Circuit
from .ir.graph import Graph, Stage
from .ir.program import Program
from .ir.target import Target
from .ir.validator import validate
from .options import Options
from .passes.budget import Plan
from .passes.count import count
from .passes.expand import expand
from .passes.lower import lower
from .passes.pad import pad
from .search.candidate import Candidate

if TYPE_CHECKING:
    from polyrelu_runtime.file.container import Layout

G = TypeVar("G", bound=Graph)


def round_up(value: float, digits: int) -> float:
    return float(Context(digits, ROUND_CEILING).create_decimal(value))


@dataclass(frozen=True, eq=False)
class Built:
    """A network with the stages that made it, and what the checker proves of its file."""

    stages: dict[str, Stage]
    proof: Proof
    metadata: dict[str, str]

    @property
    def size(self) -> int:
        return self.proof.network.size


class Pipeline:
    def __init__(self, problem: Problem, options: Options) -> None:
        self.problem, self.options = problem, options
        self.lowered: dict[str, Stage] = {}
        self.target = Target(self._run(self.lowered, "lower", lambda: lower(problem)), problem.box)
        self._metadata: dict[tuple[float, ...], dict[str, str]] = {}

    def _record(
        self, stages: dict[str, Stage], name: str, graph: Graph, seconds: float, note: str = ""
    ) -> None:
        stages[name] = Stage(name, graph, self.problem.variables, self.problem.outputs, seconds, note)
        validate(stages[name])

    def _run(self, stages: dict[str, Stage], name: str, make: Callable[[], G]) -> G:
        start = perf_counter()
        graph = make()
        self._record(stages, name, graph, perf_counter() - start)
        return graph

    def stages(self, candidate: Candidate, squares: Program, plan: Plan, seconds: float) -> dict[str, Stage]:
        """Every stage, with real-valued weights. `seconds` is how long the plan took."""
        if plan.size > MAX_NONZEROS or plan.depth > MAX_DEPTH:
            raise UnmetError(
                f"the network would have {plan.size:,} nonzeros in {plan.depth:,} layers, "
                f"past the limits of {MAX_NONZEROS:,} and {MAX_DEPTH:,}"
            )
        stages, scheduled = dict(self.lowered), candidate.schedule is not None
        note = candidate.name if scheduled else "unchanged: the program has no order of multiplication"
        self._record(
            stages, "schedule", candidate.schedule or self.target.formula, candidate.seconds[0], note
        )
        self._record(stages, "square", squares, candidate.seconds[1], "" if scheduled else candidate.name)
        self._record(stages, "budget", plan.program, seconds)
        circuit = self._run(stages, "expand", lambda: expand(plan.program, self.options.clamp))
        padded = self._run(stages, "pad", lambda: pad(circuit, paired=self.options.strategy == "textbook"))
        start = perf_counter()
        layers = count(*to_network(padded, "float64"))
        totals = {
            name: sum(getattr(layer, name) for layer in layers)
            for name in ("size", "blocks", "carrying", "output")
        }
        note = "{size:,} nonzeros: {blocks:,} blocks, {carrying:,} carrying, {output:,} output".format(
            **totals
        )
        self._record(stages, "count", padded, perf_counter() - start, note)
        return stages

    def build(self, stages: dict[str, Stage], eps: tuple[float, ...], dtype: str) -> Built:
        """Raises ProofError if the checker can prove no bound at all. The bound may be above eps."""
        network, certificate = to_network(cast(Circuit, stages["pad"].graph), dtype)
        problem = self.problem
        if eps not in self._metadata:
            statement = Statement(
                problem.variables, problem.box, problem.outputs, eps, eps, self.options.clamp
            )
            self._metadata[eps] = to_metadata(statement, problem.formula)
        metadata = self._metadata[eps] | certificate.to_metadata()
        return Built(stages, examine(modelfile.read(self._serialise(network, metadata))), metadata)

    def finish(self, built: Built) -> tuple[bytes, Proof]:
        """The file, claiming the proven bound rounded up: short, and with room for later checks."""
        proof = built.proof
        bounds = (
            min(round_up(1.0001 * proven, 3), eps)
            for proven, eps in zip(proof.proven, proof.statement.eps, strict=True)
        )
        statement = replace(proof.statement, bound=tuple(bounds))
        metadata = built.metadata | to_metadata(statement, self.problem.formula)
        return self._serialise(proof.network, metadata), replace(proof, statement=statement)

    def _serialise(self, network: Network, metadata: dict[str, str]) -> bytes:
        return serialise(
            network, metadata, layout=cast("Layout", self.options.layout), batch=self.options.batch
        )
