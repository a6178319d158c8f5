"""Where it all went: parameters by layer, error by source, the theorem's terms, and time by pass."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from polyrelu_runtime.file.certificate import Certificate
from polyrelu_runtime.file.network import Network
from polyrelu_runtime.function.problem import Problem
from polyrelu_runtime.proof import Proof
from polyrelu_runtime.proof.arithmetic import TINY

from ..passes.count import by_layer
from ..passes.orders import degree
from ..search.textbook import Theorem
from .lineage import Lineage
from .sensitivity import Attribution
from .stage import StageView
from .table import Row, Table


def parameters(network: Network, certificate: Certificate) -> Table:
    layers = by_layer(network, certificate)
    rows = [
        (k, layer.neurons * (k < len(layers)), layer.blocks, layer.carrying, layer.output, layer.size)
        for k, layer in enumerate(layers, 1)
    ]
    columns = ("layer", "neurons", "blocks", "carrying", "output", "nonzeros")
    return Table("parameters by layer and purpose", columns, rows, columns[1:])


def budgets(proof: Proof, lineage: Lineage, outputs: Sequence[int]) -> dict[str, Table]:
    """For each of these outputs, rows that add up to its claimed bound, the largest square first."""
    program, claim, tables = proof.program, proof.statement, {}
    attribution = Attribution(program, claim.box)
    for k in outputs:
        proven, shares = proof.proven[k], attribution.shares(k)
        fit, total = min(proof.fit[k], proven), shares.squares.sum() + shares.rounding
        squares = shares.squares / (total or 1) * (proven - fit)
        rounding = (shares.rounding / total if total else 1) * (proven - fit)
        rows: list[Row] = [
            ("dropped terms and fit", None, None, None, fit if fit > 2 * TINY else 0.0),
            (f"rounding in {proof.network.dtype}", None, None, None, float(rounding)),
            ("rounding the claim up", None, None, None, claim.bound[k] - proven),
        ]
        # Equal shares differ in their last bits, which must not decide the order.
        for j in np.argsort(-squares.astype(np.float32), kind="stable").tolist():
            if squares[j] and not program.knot[j]:
                value = lineage.atoms[j]
                unit = lineage.gain(value) ** 2
                figures = program.error[j] / unit, shares.sensitivity[j] * unit, squares[j]
                rows.append((f"square %{value}", lineage.of_value(value).term or None, *map(float, figures)))
        columns: tuple[str, ...] = ("source", "term", "own error", "sensitivity", "error")
        if not any(row[1] for row in rows):
            columns, rows = (columns[0], *columns[2:]), [(row[0], *row[2:]) for row in rows]
        tables[claim.outputs[k]] = Table(f"error budget of {claim.outputs[k]}", columns, rows, ("error",))
    return tables


def monomials(theorem: Theorem, problem: Problem, outputs: Sequence[int]) -> dict[str, Table]:
    """The theorem's sum for each of these outputs. A monomial of degree k takes k - 1 blocks."""
    names = [
        name + "′" * (lo != -1 or hi != 1)
        for name, (lo, hi) in zip(problem.variables, problem.box, strict=True)
    ]
    note = f"eta = {float(theorem.eta):g}" + "; ′ marks a variable scaled to [-1, 1]" * (
        names != list(problem.variables)
    )
    tables = {}
    for k in outputs:
        rows: list[Row] = []
        for key, c in theorem.terms[k].items():
            blocks = max(degree(key) - 1, 0)
            text = "*".join(names[i] + f"^{n}" * (n > 1) for i, n in key) or "1"
            rows.append((text, float(c), blocks, float(abs(c) * blocks * theorem.eta)))
        rows = rows or [("all, left at zero", None, 0, float(theorem.bounds[k]))]
        name, columns = problem.outputs[k], ("monomial", "c", "blocks", "|c|(k-1)eta")
        tables[name] = Table(f"the theorem's bound on {name}", columns, rows, columns[2:], note)
    return tables


def passes(stages: Mapping[str, StageView]) -> Table:
    rows = [(name, *stage.shape, round(stage.seconds * 1000, 1)) for name, stage in stages.items()]
    return Table("passes", ("pass", "nodes", "edges", "ms"), rows, note="of the chosen candidate alone")
