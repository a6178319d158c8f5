"""The formula beside the network, and the error against the bound."""

from __future__ import annotations

import io
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from ..analysis.sampling import Floats
from .extras import library
from .samples import Sampler, Values

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FORMULA, NETWORK, BOUND = "#f0b35e", "#1f5fa8", "#c0392b"
MOST_SLICES = 4
STYLE = {
    "text.parse_math": False,  # a name may hold a dollar sign
    "text.usetex": False,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-4, 5),
    "axes.formatter.use_mathtext": False,
    "legend.frameon": False,
}
SVG_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "polyrelu"}  # text stays text, and bytes repeat


def figure(sampler: Sampler, output: int) -> Figure:
    """A curve for one variable, heat maps for two, and slices and a histogram for more."""
    draw = {1: _curve, 2: _maps}.get(len(sampler.free), _slices)
    name, bound = sampler.claim.outputs[output], sampler.claim.bound[output]
    errors = abs(sampler.values.error[output])
    with library("matplotlib").rc_context(STYLE):
        made: Figure = library("matplotlib.figure").Figure(figsize=(11, 4.8 if draw is _slices else 3.6))
        draw(made, sampler, output)
        seen = f"the largest error at {len(errors):,} points is {errors.max():.3g}"
        made.suptitle(f"{_short(name, 40)}: the bound is {bound!r}; {seen}", x=0.01, ha="left", size=11)
    return made


def to_svg(made: Figure) -> bytes:
    stream = io.BytesIO()
    with library("matplotlib").rc_context(STYLE | SVG_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser's fonts will draw it
        made.savefig(stream, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return stream.getvalue()


def _short(name: str, most: int = 24) -> str:
    return name if len(name) <= most else f"{name[: most - 1]}…"


def _line(above: Axes, below: Axes, sampler: Sampler, values: Values, variable: int, output: int) -> None:
    x, bound = values.points[variable], sampler.claim.bound[output]
    above.plot(x, values.formula[output], color=FORMULA, lw=4, label="formula")
    above.plot(x, values.network[output], color=NETWORK, lw=1, label="network")
    below.plot(x, values.error[output], color=NETWORK, lw=0.7)
    below.axhline(bound, color=BOUND, ls="--", lw=1, label="proven bound")
    below.axhline(-bound, color=BOUND, ls="--", lw=1)
    below.set_xlabel(_short(sampler.claim.variables[variable]))


def _legend(made: Figure, above: Axes, below: Axes) -> None:
    handles = above.get_legend_handles_labels()[0] + below.get_legend_handles_labels()[0]
    made.legend(handles=handles, loc="upper right", ncols=3)


def _curve(made: Figure, sampler: Sampler, output: int) -> None:
    margins = {"left": 0.06, "right": 0.99, "top": 0.8, "bottom": 0.13, "wspace": 0.18}
    left, right = made.subplots(1, 2, gridspec_kw=margins)
    _line(left, right, sampler, sampler.values, sampler.free[0], output)
    left.set(title="formula and network", xlabel=right.get_xlabel())
    right.set_title("network − formula")
    _legend(made, left, right)


def _maps(made: Figure, sampler: Sampler, output: int) -> None:
    values, bound = sampler.values, sampler.claim.bound[output] or 1e-300
    side, (x, y) = int(values.points.shape[1] ** 0.5), values.points[sampler.free]
    widths = [1, 0.14, 1, 0.04, 0.045, 0.5, 1, 0.04, 0.045]  # three maps and two colour bars, with gaps
    grid = made.add_gridspec(1, 9, width_ratios=widths, left=0.06, right=0.92, top=0.8, bottom=0.13, wspace=0)
    lo, hi = values.formula[output].min(), values.formula[output].max()

    def heat(column: int, title: str, data: Floats, **colours: Any) -> Any:
        axes = made.add_subplot(grid[column])
        names = [_short(sampler.claim.variables[k]) for k in sampler.free]
        axes.set(title=title, xlabel=names[0], **({"yticks": []} if column == 2 else {}))
        axes.set_ylabel(names[1] * (column == 0))
        extent, square = (x[0], x[-1], y[0], y[-1]), data[output].reshape(side, side)
        if column < 3 and lo < hi:
            levels = np.unique(np.quantile(values.formula[output], np.linspace(0.05, 0.95, 7)))
            axes.contour(square, levels, extent=extent, colors="white", linewidths=0.5, linestyles="solid")
        return axes.imshow(square, origin="lower", extent=extent, aspect="auto", **colours)

    heat(0, "formula", values.formula, vmin=lo, vmax=hi)
    made.colorbar(heat(2, "network", values.network, vmin=lo, vmax=hi), made.add_subplot(grid[4]))
    errors = heat(6, "network − formula", values.error, vmin=-bound, vmax=bound, cmap="RdBu_r")
    bar = made.colorbar(errors, made.add_subplot(grid[8]))
    bar.set_ticks([-bound, 0, bound], labels=["−bound", "0", "+bound"])


def _slices(made: Figure, sampler: Sampler, output: int) -> None:
    errors, bound = sampler.values.error[output], sampler.claim.bound[output]
    worst = sampler.unit[:, abs(errors).argmax()]
    variables = sampler.movers(worst, output, MOST_SLICES)
    margins: dict[str, Any] = {"top": 0.83, "bottom": 0.1, "wspace": 0.1, "hspace": 0.18}
    grid = made.add_gridspec(2, len(variables), left=0.075, right=0.76, **margins)
    above, below = grid.subplots(sharex="col", sharey="row", squeeze=False)
    for k, variable in enumerate(variables):
        values = sampler.along(worst, variable, int(np.clip(sampler.count // 40, 25, 400)))
        _line(above[k], below[k], sampler, values, variable, output)
        below[k].locator_params(nbins=4)
        above[k].locator_params("y", nbins=4)
    above[0].set_ylabel("value")
    below[0].set_ylabel("network − formula")
    chosen = f", along {len(variables)} of {len(sampler.free):,} variables" * (
        len(sampler.free) > len(variables)
    )
    made.text(0.4175, 0.86, f"slices through the worst point{chosen}", ha="center", size=10)
    _legend(made, above[0], below[0])

    histogram = made.add_subplot(made.add_gridspec(left=0.82, right=0.98, **margins)[0])
    reach = max(bound, abs(errors).max()) or 1.0
    histogram.stairs(*np.histogram(errors, 41, (-reach, reach)), fill=True, color=NETWORK)
    for end in (-bound, bound):
        histogram.axvline(end, color=BOUND, ls="--", lw=1)
    histogram.set_xticks([-bound, 0, bound], ["−bound", "0", "+bound"])
    histogram.set(title="errors at all the points")
