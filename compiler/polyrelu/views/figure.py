"""An output's plots as a matplotlib figure, for notebooks."""

from __future__ import annotations

from textwrap import shorten
from typing import TYPE_CHECKING, Any

from .extras import library
from .plots import COLOURS, Chart, Plot

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

WIDTHS = {"formula": 4, "contour": 0.5}
LONGEST_POINT = 130  # characters
STYLE = {
    "text.parse_math": False,  # a name may hold a dollar sign
    "text.usetex": False,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def figure(chart: Chart) -> Figure:
    rows, columns = max(map(len, chart.columns)), len(chart.columns)
    with library("matplotlib").rc_context(STYLE):
        made: Figure = library("matplotlib.figure").Figure((11, 2.2 + 1.6 * rows), layout="constrained")
        grid, handles = made.add_gridspec(rows, columns), dict[Any, Any]()
        for column, plots in enumerate(chart.columns):
            for row, plot in enumerate(plots):
                axes = made.add_subplot(grid[row if len(plots) > 1 else slice(None), column])
                _draw(made, axes, plot)
                handles |= {line.get_label(): line for line in axes.lines}
        handles.pop("contour", None)
        made.legend(handles.values(), handles.keys(), loc="outside lower center", ncols=4, frameon=False)
        held = "\nVariables that a plot does not show are held there." if chart.held else ""
        place = f"It is at {shorten(chart.point, LONGEST_POINT, placeholder=' …')}.{held}"
        made.suptitle(f"{chart.output}: {chart.finding}\n{place}", x=0.01, ha="left", size=10)
    return made


def _draw(made: Figure, axes: Axes, plot: Plot) -> None:
    for kind, x, y in plot.lines:
        dashes = "--" if kind == "bound" else "-"
        axes.plot(x, y, dashes, color=COLOURS[kind], lw=WIDTHS.get(kind, 1), label=kind)
    if plot.mark:
        axes.plot(*plot.mark, "o", mec="black", mfc="white", clip_on=False, label="largest error")
    if plot.shading:
        values, scale, colours = plot.shading
        palette: Any = library("matplotlib.colors").LinearSegmentedColormap.from_list("", colours)
        extent = plot.x.lo, plot.x.hi, plot.y.lo, plot.y.hi
        image = axes.imshow(values, palette, aspect="auto", origin="lower", extent=extent)
        image.set_clim(scale.lo, scale.hi)
        made.colorbar(image).set_ticks(list(scale.ticks), labels=list(scale.ticks.values()))
    axes.set_title(plot.title)
    for axis, (label, _, _, ticks) in ((axes.xaxis, plot.x), (axes.yaxis, plot.y)):
        axis.set_label_text(label)
        axis.set_ticks(list(ticks), labels=list(ticks.values()))
    axes.set(xlim=(plot.x.lo, plot.x.hi), ylim=(plot.y.lo, plot.y.hi))
