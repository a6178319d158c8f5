"""One HTML page about a model, which needs no other file and no network."""

from __future__ import annotations

import io
import re
import sys
from base64 import b64encode
from html import escape
from pathlib import Path

import numpy as np

from polyrelu_runtime.errors import UnmetError
from polyrelu_runtime.file.network import Network
from polyrelu_runtime.function.notation import describe, describe_box, describe_shared

from . import accounts
from .drawing import to_svg
from .extras import library
from .folding import Picture
from .following import leads
from .inspection import Inspection
from .plots import Line, Plot, Shading, chart
from .samples import Sampler
from .sparsity import patterns
from .summary import kind_of, theorem_line

NUMBER = re.compile(r"((?<![\w.])-?\d[\d.,/]{0,24}(?:e[-+]?\d+)?(?![\d.]))")
STATEMENT_WIDTH, LEAST_WIDTH = 480, 100  # characters of all the formulas, and of each
GRID = 1000  # steps along each side of a plot
SHADES = 256


def _unbroken(text: str) -> str:
    """As HTML, in which a line cannot end inside a number."""
    plain, *pieces = map(escape, NUMBER.split(text))
    pairs = zip(pieces[::2], pieces[1::2], strict=True)
    return plain + "".join(f'<span class="number">{number}</span>{rest}' for number, rest in pairs)


def _path(line: Line, plot: Plot) -> str:
    places = np.rint(np.c_[plot.x.share(line.x), 1 - plot.y.share(line.y)] * GRID).astype(int)
    moves = np.diff(places, axis=0)
    steps = " ".join(map(str, moves[moves.any(1)].ravel().tolist())) or "0 0"
    return "M{} {}l{}".format(*places[0], steps.replace(" -", "-"))


def _png(shading: Shading) -> str:
    shades = np.rint(np.clip(shading.scale.share(shading.values[::-1]), 0, 1) * (SHADES - 1))
    stops = np.array([list(bytes.fromhex(colour[1:])) for colour in shading.colours])
    places = np.linspace(0, len(stops) - 1, SHADES)
    palette = np.transpose([np.interp(places, np.arange(len(stops)), channel) for channel in stops.T])
    image, stream = library("PIL.Image").fromarray(shades.astype(np.uint8)), io.BytesIO()
    image.putpalette(palette.astype(np.uint8).tobytes())
    image.save(stream, "png")
    return f"data:image/png;base64,{b64encode(stream.getvalue()).decode()}"


def _pictures(inspection: Inspection) -> tuple[dict[str, Picture], dict[str, str]]:
    """Of the stages that can be drawn, and why the others cannot."""
    pictures, refusals = dict[str, Picture](), {}
    for name, stage in inspection.stages.items():
        try:
            if name == "count" and "pad" in pictures:  # the same graph
                pictures[name] = pictures["pad"]._replace(name=name, title=stage.title)
            else:
                pictures[name] = stage.picture()
        except UnmetError as fault:
            refusals[name] = str(fault)
    return pictures, refusals


def _contents(inspection: Inspection) -> set[str]:
    """The kinds of thing that the network is made of, so that captions can leave out the others."""
    lineage = inspection.lineage
    found: set[str] = {atom.kind for atom in lineage.program.atoms}
    if "schedule" in lineage.stages:
        steps = {atom.origin for atom in lineage.program.atoms if atom.origin is not None}
        found |= {lineage.kind(step) for step in steps | lineage.schedule.parts.keys()}
    if lineage.folds:
        found.add("fold")
    return found


class Page:
    """Making one imports every library that rendering needs."""

    def __init__(self) -> None:
        jinja2, *_ = map(library, ("jinja2", "contourpy", "PIL.Image", "pygraphviz"))
        loader = jinja2.FileSystemLoader(Path(__file__).with_name("page"))
        environment = jinja2.Environment(
            loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
        )
        environment.filters |= {"unbroken": _unbroken, "path": _path, "png": _png}
        environment.globals["GRID"] = GRID
        self._template = environment.get_template("report.html")

    def render(self, inspection: Inspection, textbook: Network | str) -> str:
        """`textbook` is the network to compare with, or a remark in its place."""
        problem, network, proof = inspection.problem, inspection.weights[0], inspection.proof
        sampler = proof and Sampler(proof, inspection.file)
        formulas = describe(problem, max(STATEMENT_WIDTH // len(problem.outputs), LEAST_WIDTH))
        is_cut = any("…" in formula for formula in formulas)
        pictures, refusals = _pictures(inspection)
        page: str = self._template.render(
            inspection=inspection,
            network=network,
            kind=kind_of(problem),
            formulas=formulas,
            whole=describe_shared(problem, sys.maxsize) if is_cut else [],
            box=describe_box(problem.variables, problem.box),
            textbook=textbook,
            theorem=inspection.theorem and theorem_line(inspection.theorem),
            charts={problem.outputs[k]: sampler and chart(sampler, k) for k in inspection.outputs},
            has=_contents(inspection),
            pictures=pictures,
            draw=to_svg,
            refusals=refusals,
            leads=leads(inspection.lineage, list(pictures.values())),
            patterns=patterns(network),
            passes=accounts.passes(inspection.stages),
        )
        return page
