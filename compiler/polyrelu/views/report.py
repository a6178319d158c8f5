"""One HTML page about a model, which needs no other file and no network."""

from __future__ import annotations

from base64 import b64encode
from pathlib import Path

from polyrelu_runtime.file.network import Network
from polyrelu_runtime.function.notation import describe, describe_box

from . import accounts, plots
from .extras import library
from .samples import Sampler
from .sparsity import patterns
from .subject import Subject
from .summary import theorem_line

PURPOSES = {
    "lower": "The polynomial as it was written, in sums and products of exact numbers.",
    "schedule": "The order of multiplication that was chosen.",
    "square": "Each product has become squares of linear forms. The inputs are scaled to [-1, 1].",
    "budget": "Each square has a range, and as many levels as its share of the error needs.",
    "expand": "Each square has become a lane of ReLUs. An edge may still skip layers.",
    "pad": "Carriers take values across the layers between, so every edge spans one layer.",
    "count": "The same graph, with its parameters counted by layer and by purpose.",
}


class Page:
    """Making one imports every library that rendering needs."""

    def __init__(self) -> None:
        jinja2, *_ = map(library, ("jinja2", "matplotlib", "pygraphviz"))
        loader = jinja2.FileSystemLoader(Path(__file__).with_name("page"))
        self._template = jinja2.Environment(
            loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
        ).get_template("report.html")

    def render(self, subject: Subject, textbook: Network | str) -> str:
        """`textbook` is the network to compare with, or a remark in its place."""
        problem, network, proof = subject.problem, subject.weights[0], subject.proof
        names, figures = [problem.outputs[k] for k in subject.outputs], {}
        if proof:
            sampler = Sampler(proof, subject.file)
            for k, name in zip(subject.outputs, names, strict=True):
                figures[name] = b64encode(plots.to_svg(plots.figure(sampler, k))).decode()
        formulas = describe(problem, max(480 // len(names), 100))
        page: str = self._template.render(
            subject=subject,
            network=network,
            claims=[(formulas[k], k) for k in subject.outputs],
            box=describe_box(problem.variables, problem.box),
            textbook=textbook,
            theorem=subject.theorem and theorem_line(subject.theorem),
            names=names,
            figures=figures,
            patterns=patterns(network),
            passes=accounts.passes(subject.stages),
            purposes=PURPOSES,
        )
        return page
