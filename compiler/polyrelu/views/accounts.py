"""Where it all went: parameters by layer and by term, error by source, the theorem's terms, and time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from polyrelu_runtime.file.certificate import Certificate, Role
from polyrelu_runtime.file.network import Network
from polyrelu_runtime.function.problem import Problem

from ..passes.count import by_layer
from ..passes.orders import degree
from .lineage import Lineage
from .sensitivity import Share
from .stage import StageView
from .table import Row, Table

if TYPE_CHECKING:
    from ..search.textbook import Theorem

MOST_ERRORS = 3  # outputs that get a column in the table of terms


def parameters(network: Network, certificate: Certificate) -> Table:
    layers = by_layer(network, certificate)
    rows = [
        (k, layer.neurons * (k < len(layers)), layer.computing, layer.carrying, layer.output, layer.size)
        for k, layer in enumerate(layers, 1)
    ]
    columns = ("layer", "neurons", "computing", "carrying", "output", "nonzeros")
    return Table("parameters by layer and purpose", columns, rows, columns[1:])


def _sizes(network: Network, certificate: Certificate) -> list[tuple[int, int]]:
    """Each square's or knot's neurons and nonzeros. Those include the weights by which sums read it."""
    hints, nobody = certificate.neurons, len(certificate.atoms)
    owners = np.where(np.isin(hints["role"], (Role.LANE, Role.KNOT)), hints["group"], nobody)
    widths = [len(layer.bias) for layer in network.layers]
    layers = np.split(np.r_[owners, [nobody] * widths[-1]], np.cumsum(widths[:-1]))
    before, charged = np.full(network.layers[0].weight.shape[1], nobody), []
    for (weight, bias), mine in zip(network.layers, layers, strict=True):
        readers = np.repeat(mine, np.diff(weight.indptr))
        charged += [np.where(readers == nobody, before[weight.indices], readers), mine[bias != 0]]
        before = mine
    counts = (np.bincount(each, minlength=nobody)[:nobody] for each in (owners, np.concatenate(charged)))
    return list(zip(*(each.tolist() for each in counts), strict=True))


def terms(
    network: Network, certificate: Certificate, lineage: Lineage, shares: Mapping[str, Sequence[Share]]
) -> Table | None:
    """What each node of the schedule became, and what it costs. None if the program follows no schedule."""
    totals: dict[int | None, dict[str, float]] = defaultdict(lambda: defaultdict(int))
    for value, (neurons, size) in zip(lineage.atoms, _sizes(network, certificate), strict=True):
        kind, _, step = lineage.program.numbered[value]
        if step is not None:
            row = totals[step]
            row["knots" if kind == "knot" else "lanes"] += 1
            if lineage.folds.get(value, value) < value:
                row["folds"] += 1
            row["neurons"] += neurons
            row["nonzeros"] += size
    if not totals:
        return None
    for column, whole in (("neurons", network.neurons), ("nonzeros", network.size)):
        totals[None][column] = whole - sum(row[column] for row in totals.values())
    errors = {f"error in {name}": each for name, each in islice(shares.items(), MOST_ERRORS)}
    for column, each in errors.items():
        for share in each:
            totals[share.step][column] += share.error
    rest, figures = totals.pop(None), ("folds", "knots", "lanes", "neurons", "nonzeros", *errors)
    rows: list[Row] = [
        (f"{lineage.kind(step)} %{step}", lineage.term(step) or None, *map(row.get, figures))
        for step, row in sorted(totals.items(), key=lambda pair: (-pair[1]["nonzeros"], pair[0]))
        if step is not None
    ]
    rows.append(("all else", None, *map(rest.get, figures)))
    return Table("what each term became", ("node", "term", *figures), rows, figures, bar="nonzeros", kept=1)


def budget(name: str, shares: Sequence[Share], lineage: Lineage) -> Table:
    rows = [(s.source, lineage.term(s.step) or None, s.own, s.sensitivity, s.error) for s in shares]
    columns = ("source", "term", "own error", "sensitivity", "error")
    return Table(f"error budget of {name}", columns, rows, ("error",), kept=2)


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
