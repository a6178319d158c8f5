"""Boxes and arrows as DOT or SVG.

For SVG, the Graphviz that pygraphviz bundles only places blank boxes. The text is set here, so that a
drawing does not depend on the fonts that happen to be installed.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple

from .extras import library
from .folding import Box, Picture

FILLS = {
    "input": "#e2f0dc",
    "output": "#fbe3c8",
    "mul": "#d6e6f8",
    "square": "#d6e6f8",
    "polynomial": "#d6e6f8",
    "knot": "#e9dff5",
    "curve": "#e9dff5",
    "carrier": "#ececec",
}
GREY = "#7d8896"
FONT, LETTER, LINE, MARGIN, HEADING = 12, 7.3, 15, 6, 26  # pixels
INCH, PAGE, LEAST_GAP = 72, 1100, 30
# The limits keep a crowded layout to about a second.
GRAPH = "graph [rankdir=LR, nodesep=0.14, nslimit=2, mclimit=0.5]"


class Drawing(NamedTuple):
    width: float
    height: float
    body: str


def _quoted(*lines: str) -> str:
    """Graphviz reads both backslash escapes and HTML entities in a string."""
    plain = (line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines)
    return '"' + "\\n".join(plain) + '"'


def _digraph(picture: Picture, settings: Sequence[str], boxes: Iterable[str]) -> str:
    statements = [
        GRAPH,
        *settings,
        *(f"n{k} [{attributes}]" for k, attributes in enumerate(boxes)),
        *(f"n{a} -> n{b}" for a, b in picture.edges),
    ]
    return "".join([f"digraph {_quoted(picture.name)} {{\n", *(f"  {line};\n" for line in statements), "}"])


def _fill(box: Box) -> str:
    return FILLS.get(box.kind, "#ffffff")


def to_dot(picture: Picture) -> str:
    settings = [
        f'graph [label={_quoted(picture.heading)}, labelloc=t, labeljust=l, fontname="monospace"]',
        f'node [shape=box, style="rounded,filled", color="{GREY}", fontname="monospace", fontsize=10]',
        f'edge [color="{GREY}", arrowsize=0.6]',
    ]
    boxes = (
        f'label={_quoted(*box.lines)}, tooltip={_quoted(box.tooltip)}, fillcolor="{_fill(box)}"'
        for box in picture.boxes
    )
    return _digraph(picture, settings, boxes)


def _place(picture: Picture, sizes: Sequence[tuple[float, float]], gap: float) -> list[list[str]]:
    """Graphviz's plain output: a row for the frame, then one for each box and each arrow."""
    settings = [
        f"ranksep={gap / INCH:.2f}",
        'node [shape=box, fixedsize=true, label=""]',
        "edge [arrowhead=none, tailport=e, headport=w]",
    ]
    blank = _digraph(picture, settings, (f"width={w / INCH:.3f}, height={h / INCH:.3f}" for w, h in sizes))
    layout = library("pygraphviz").AGraph(string=blank).draw(format="plain", prog="dot").decode()
    return [line.split() for line in layout.splitlines()[:-1]]


def draw(picture: Picture) -> Drawing:
    sizes = [(LETTER * max(map(len, b.lines)) + 14, LINE * len(b.lines) + 8) for b in picture.boxes]
    frame, *rows = _place(picture, sizes, LEAST_GAP)
    # Arrows are easier to follow across wider gaps, so use the page's width.
    gaps = len({row[2] for row in rows if row[0] == "node"}) - 1
    spare = (PAGE - float(frame[2]) * INCH) / max(gaps, 1)
    if spare > 10:
        frame, *rows = _place(picture, sizes, LEAST_GAP + min(spare, len(picture.edges) * 3))
    width, height = (float(inches) * INCH for inches in frame[2:4])

    def point(x: str, y: str) -> tuple[float, float]:
        return float(x) * INCH + MARGIN, height - float(y) * INCH + HEADING

    arrows, boxes = [], {}
    for kind, name, *words in rows:
        if kind == "node":
            k = int(name[1:])
            boxes[k] = _box(picture.boxes[k], *point(*words[:2]), *sizes[k])
        else:
            numbers = words[2 : 2 + 2 * int(words[1])]
            start, *curve = ("{:.0f},{:.0f}".format(*xy) for xy in map(point, numbers[::2], numbers[1::2]))
            arrows.append(f'<path d="M{start}C{" ".join(curve)}"/>')
    body = [
        f'<marker id="arrow-{picture.name}" markerWidth="7" markerHeight="6" refX="7" refY="3" orient="auto">'
        f'<path d="M0 0L7 3L0 6z" fill="{GREY}"/></marker>',
        f'<text x="{MARGIN}" y="16">{escape(picture.heading)}</text>',
        f'<g fill="none" stroke="{GREY}" stroke-opacity=".6" marker-end="url(#arrow-{picture.name})">',
        *arrows,
        '</g><g text-anchor="middle">',
        *(boxes[k] for k in range(len(boxes))),  # the report finds them by their order
        "</g>",
    ]
    width = max(width, LETTER * len(picture.heading))
    return Drawing(width + 2 * MARGIN, height + HEADING + MARGIN, "\n".join(body))


def _box(box: Box, x: float, y: float, width: float, height: float) -> str:
    top, weights = y - height / 2, ["bold", *["normal"] * (len(box.lines) - 1)]
    text = "".join(
        f'<text x="{x:.0f}" y="{top + LINE * k:.0f}" font-weight="{weight}">{escape(line)}</text>'
        for k, (line, weight) in enumerate(zip(box.lines, weights, strict=True), 1)
    )
    return (
        f'<g class="box {box.kind}"><title>{escape(box.tooltip)}</title>'
        f'<rect x="{x - width / 2:.0f}" y="{top:.0f}" width="{width:.0f}" height="{height}" rx="6" '
        f'fill="{_fill(box)}" stroke="{GREY}"/>{text}</g>'
    )


def to_svg(pictures: Sequence[Picture]) -> str:
    """One <svg> element with the pictures from top to bottom. It serves as a file, and inside HTML."""
    drawings = list(map(draw, pictures))
    parts, width, height = [], round(max(drawing.width for drawing in drawings)), 0
    for drawing in drawings:
        parts.append(f'<g transform="translate(0 {height})">\n{drawing.body}\n</g>')
        height += round(drawing.height) + MARGIN
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="monospace" font-size="{FONT}" fill="#1d2530" '
        f'style="--width:{width}px">'
    )
    return "\n".join([opening, '<rect width="100%" height="100%" fill="#fff"/>', *parts, "</svg>"])
