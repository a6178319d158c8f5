"""What a saved model still tells of its passes: its square program, and the schedule if its proof has one."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from polyrelu_runtime.file.certificate import Certificate
from polyrelu_runtime.function.formula import Formula
from polyrelu_runtime.function.rewrites import Rewrite
from polyrelu_runtime.proof import Proof
from polyrelu_runtime.proof.parts import RESULT
from polyrelu_runtime.proof.ranges import Part

from ..ir.listing import Graph, Stage
from ..ir.program import Atom, Program
from ..ir.schedule import Schedule
from .lineage import Lineage


def program_of(proof: Proof) -> Program:
    """The program that the checker found in the weights, in the compiler's terms."""
    found, certificate = proof.program, proof.certificate
    rows = certificate.products[["atom", "node"]].tolist() + certificate.links[["reader", "node"]].tolist()
    origins = dict(reversed(rows if certificate.schedule else ()))  # a shared atom is its first node's
    forms = [{symbol - 1: weight for symbol, weight in found.form(row)} for row in range(len(found.noise))]
    kinds = enumerate(found.knot.tolist())
    atoms = tuple(Atom("knot" if knot else "square", forms[j], origins.get(j)) for j, knot in kinds)
    return Program(proof.problem.box, atoms, tuple(forms[found.atoms :]))


def _schedule(formula: Formula, certificate: Certificate) -> Schedule:
    operands, links = defaultdict(list), certificate.links
    for node, operand, _ in certificate.parts.tolist():
        operands[node].append(operand)
    return Schedule(
        formula,
        rewrites=tuple(Rewrite(*row) for row in certificate.rewrites.tolist()),
        parts={node: Part(tuple(operands[node]), slack) for node, _, slack in certificate.parts.tolist()},
        left_out=frozenset(operands) - set(links["node"][links["reader"] == RESULT].tolist()),
        cuts=tuple(certificate.cuts["side"].tolist()),
        claims={node: (lo, hi) for node, lo, hi in certificate.claims.tolist()},
    )


def recovered(proof: Proof) -> Lineage:
    found, problem, stages = proof.program, proof.problem, {}

    def add(name: str, graph: Graph, note: str) -> None:
        stages[name] = Stage(name, graph, problem.variables, problem.outputs, 0.0, note)

    if formula := proof.certificate.schedule:
        add("schedule", _schedule(formula, proof.certificate), "the one that the proof follows")
    add("square", program_of(proof), "the program that the checker found in the weights")
    measured: dict[int, dict[str, Any]] = {}
    for j, (lo, hi) in enumerate(found.claim.tolist()):
        lane = {"levels": int(found.end[j] - found.start[j] + 1), "error": float(found.error[j])}
        measured[found.inputs + j] = {"range": (lo, hi)} | ({} if found.knot[j] else lane)
    return Lineage(stages, measured)
