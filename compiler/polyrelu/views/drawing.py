"""Boxes and arrows as DOT, and as SVG from the Graphviz that pygraphviz bundles."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .extras import library
from .folding import Box, Picture

FILLS = {
    "input": "#e2f0dc",
    "output": "#fbe3c8",
    "mul": "#d6e6f8",
    "square": "#d6e6f8",
    "knot": "#e9dff5",
    "carrier": "#ececec",
}
STYLE = (
    # The limits keep a crowded layout to about a second.
    'graph [rankdir=LR, nodesep=0.14, ranksep=0.4, labelloc=t, labeljust=l, fontname="monospace", '
    "fontsize=12, nslimit=2, mclimit=0.5]",
    'node [shape=box, style="rounded,filled", color="#7d8896", fontname="monospace", fontsize=10, '
    'margin="0.1,0.05", height=0.3]',
    'edge [color="#7d889699", arrowsize=0.6]',
)


def _quoted(*lines: str) -> str:
    """Graphviz reads both backslash escapes and HTML entities in a string."""
    plain = (line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines)
    return '"' + "\\n".join(plain) + '"'


def _attributes(box: Box) -> str:
    # The report reads these classes, to mark what came from one place in every pass.
    places = zip(("value", "step"), box.trace[:2], strict=True) if box.trace else ()
    classes = " ".join([box.kind, *(f"{name}-{k}" for name, k in places if k is not None)])
    return (
        f"label={_quoted(*box.lines)}, tooltip={_quoted(box.tooltip)}, "
        f'fillcolor="{FILLS.get(box.kind, "#ffffff")}", class="{classes}"'
    )


def to_dot(picture: Picture, name: str, title: str) -> str:
    statements = [
        *STYLE,
        f"id={_quoted(name)}",
        f"label={_quoted(title)}",
        *(f"n{k} [{_attributes(box)}]" for k, box in enumerate(picture.boxes)),
        *(f"n{a} -> n{b}" for a, b in picture.edges),
    ]
    return "".join([f"digraph {_quoted(name)} {{\n", *(f"  {line};\n" for line in statements), "}"])


def to_svg(dot: str) -> str:
    """One <svg> element, which serves as a file and inside HTML."""
    document: str = library("pygraphviz").AGraph(string=dot).draw(format="svg", prog="dot").decode()
    return document[document.index("<svg") :].strip()


def stacked(drawings: Sequence[str]) -> str:
    """Several drawings as one, top to bottom."""
    parts, width, height = [], 0, 0
    for svg in drawings:
        size = re.match(r'<svg width="(\d+)pt" height="(\d+)pt"', svg)
        assert size
        parts.append(f'<svg y="{height}" width="{size[1]}" height="{size[2]}"{svg[size.end() :]}')
        width, height = max(width, int(size[1])), height + int(size[2]) + 16
    frame = f'width="{width}pt" height="{height}pt" viewBox="0 0 {width} {height}"'
    return "\n".join([f'<svg {frame} xmlns="http://www.w3.org/2000/svg">', *parts, "</svg>"])
