"""One HTML page about a model, which needs no other file and no network."""

from __future__ import annotations

from base64 import b64encode
from pathlib import Path

from polyrelu_runtime.file.network import Network
from polyrelu_runtime.function.notation import describe, describe_box

from ..passes import PASSES
from . import accounts, plots
from .extras import library
from .inspection import Inspection
from .samples import Sampler
from .sparsity import patterns
from .summary import theorem_line


class Page:
    """Making one imports every library that rendering needs."""

    def __init__(self) -> None:
        jinja2, *_ = map(library, ("jinja2", "matplotlib", "pygraphviz"))
        loader = jinja2.FileSystemLoader(Path(__file__).with_name("page"))
        self._template = jinja2.Environment(
            loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
        ).get_template("report.html")

    def render(self, inspection: Inspection, textbook: Network | str) -> str:
        """`textbook` is the network to compare with, or a remark in its place."""
        problem, network, proof = inspection.problem, inspection.weights[0], inspection.proof
        names, figures = [problem.outputs[k] for k in inspection.outputs], {}
        if proof:
            sampler = Sampler(proof, inspection.file)
            for k, name in zip(inspection.outputs, names, strict=True):
                figures[name] = b64encode(plots.to_svg(plots.figure(sampler, k))).decode()
        formulas = describe(problem, max(480 // len(names), 100))
        page: str = self._template.render(
            inspection=inspection,
            network=network,
            claims=[(formulas[k], k) for k in inspection.outputs],
            box=describe_box(problem.variables, problem.box),
            textbook=textbook,
            theorem=inspection.theorem and theorem_line(inspection.theorem),
            names=names,
            figures=figures,
            patterns=patterns(network),
            passes=accounts.passes(inspection.stages),
            purposes={each.name: each.guarantee for each in PASSES},
        )
        return page
