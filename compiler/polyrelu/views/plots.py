"""What is plotted for an output: the formula beside the network, and the error against the bound.

The report sets these plots in HTML, and `figure.py` in matplotlib.
"""

from __future__ import annotations

from collections.abc import Sequence
from decimal import ROUND_CEILING, Context
from fractions import Fraction
from math import ceil, floor, log10
from typing import NamedTuple

import numpy as np

from ..analysis.sampling import Floats
from .extras import library
from .samples import Evaluated, Sampler

MOST_SLICES, BINS, CONTOURS = 4, 41, 7
MOST_STEPS, TICK_ROOM = 5, 22  # between an axis's ticks; characters, of all their labels
MARGIN = 0.06  # of an axis, at each end
POINT_DIGITS, ERROR_DIGITS = 6, 4  # of the box's width; of the largest error, which is rounded up
NARROWEST = 1e-290  # of an axis
COLOURS = {"formula": "#f0b35e", "network": "#1f5fa8", "bound": "#c0392b", "contour": "#ffffff"}
RISING = ("#440154", "#3b528b", "#21918c", "#5ec962", "#fde725")
SIGNED = ("#053061", "#4393c3", "#f7f7f7", "#d6604d", "#67001f")


class Axis(NamedTuple):
    label: str
    lo: float
    hi: float
    ticks: dict[float, str]

    def share(self, values: Floats | float) -> Floats | float:
        return (values - self.lo) / (self.hi - self.lo)


class Line(NamedTuple):
    """`kind` is one of COLOURS."""

    kind: str
    x: Floats
    y: Floats


class Shading(NamedTuple):
    """Rows of values from the bottom up. The colours are evenly spaced along the scale."""

    values: Floats
    scale: Axis
    colours: tuple[str, ...]


class Plot(NamedTuple):
    """`mark` is the place of the largest error."""

    title: str
    x: Axis
    y: Axis
    lines: Sequence[Line]
    mark: tuple[float, float] | None = None
    shading: Shading | None = None


class Chart(NamedTuple):
    """Plots, in columns. No point in them errs by more than `largest`, which is the error at `point`."""

    output: str
    bound: float
    columns: list[list[Plot]]
    looked_at: int  # points
    largest: float
    point: str
    held: bool  # whether some variables are held at that point

    @property
    def finding(self) -> str:
        seen = f"the largest error at {self.looked_at:,} points is {self.largest:g}"
        return f"The bound is {self.bound!r}, and {seen}."


def chart(sampler: Sampler, output: int) -> Chart:
    """Lines for one variable, heat maps for two, and slices and a histogram for more."""
    plotter, claim, values = _Plotter(sampler, output), sampler.claim, sampler.values
    if len(sampler.free) == 1:
        columns = [[plot] for plot in plotter.lines({sampler.free[0]: values})[0]]
    else:
        columns = plotter.maps() if len(sampler.free) == 2 else [*plotter.slices(), [plotter.histogram()]]
    places = zip(claim.variables, plotter.worst.points[:, 0].tolist(), claim.box, strict=True)
    point = ", ".join(f"{name} = {_coordinate(value, *side)}" for name, value, side in places)
    largest = float(Context(ERROR_DIGITS, ROUND_CEILING).create_decimal(plotter.largest))
    held = len(claim.variables) > min(len(sampler.free), 2)
    return Chart(claim.outputs[output], claim.bound[output], columns, plotter.count, largest, point, held)


def _coordinate(value: float, lo: Fraction, hi: Fraction) -> str:
    """Short, but inside the box, so that the model can be run there."""
    digits = POINT_DIGITS + ceil(log10(max(abs(value) / (hi - lo), 1))) if lo < hi else POINT_DIGITS
    text = f"{value:.{digits}g}"
    return text if lo <= Fraction(text) <= hi else repr(value)


def _axis(label: str, values: Floats, margin: float = 0.0) -> Axis:
    """With ticks at round numbers."""
    lo, hi = float(values.min()), float(values.max())
    if hi - lo <= max(NARROWEST, 1e-13 * abs(hi)):
        return Axis(label, lo - abs(lo) - 1, hi + abs(hi) + 1, {lo: f"{lo:g}"})
    unit = 10.0 ** floor(log10((hi - lo) / MOST_STEPS))
    step = next(k * unit for k in (1, 2, 5, 10, 20) if (hi - lo) / (k * unit) <= MOST_STEPS)
    lo, hi = lo - margin * (hi - lo), hi + margin * (hi - lo)
    digits = max(ceil(log10(max(-lo, hi) / step)) + 1, 5)
    ticks = [k * step for k in range(ceil(lo / step), floor(hi / step) + 1)]
    while len(ticks) > 2 and sum(len(f"{tick:.{digits}g}") + 1 for tick in ticks) > TICK_ROOM:
        ticks = ticks[::2]
    return Axis(label, lo, hi, {tick: f"{tick:.{digits}g}" for tick in ticks})


class _Plotter:
    """`worst` holds the one point with the `largest` error of all the `count` that were looked at."""

    def __init__(self, sampler: Sampler, output: int) -> None:
        self.sampler, self.output, self.bound = sampler, output, sampler.claim.bound[output]
        self.count, self.largest = 0, -1.0
        self._look_at(sampler.values)

    def _look_at(self, values: Evaluated) -> None:
        errors = abs(values.network[self.output] - values.formula[self.output])
        self.count += len(errors)
        if errors[k := errors.argmax()] > self.largest:
            self.largest, self.worst = float(errors[k]), Evaluated(*(each[:, [k]] for each in values))

    def _errors(self, label: str = "", margin: float = 0.0) -> Axis:
        reach = max(self.bound, self.largest, NARROWEST) * (1 + 2 * margin)
        return Axis(label, -reach, reach, {end: f"{end:.3g}" for end in (0.0, -self.bound, self.bound)})

    def _across(self, variable: int) -> Axis:
        return _axis(
            self.sampler.claim.variables[variable], np.array(self.sampler.claim.box[variable], float)
        )

    def lines(self, slices: dict[int, Evaluated]) -> list[list[Plot]]:
        """Along each variable, the two functions and their difference."""
        k, columns = self.output, []
        heights = _axis(
            "", np.hstack([np.r_[each.formula[k], each.network[k]] for each in slices.values()]), MARGIN
        )
        for variable, values in slices.items():
            x, across, at = values.points[variable], self._across(variable), self.worst.points[variable, 0]
            both = [Line("formula", x, values.formula[k]), Line("network", x, values.network[k])]
            bounds = [Line("bound", x[[0, -1]], np.full(2, end)) for end in (self.bound, -self.bound)]
            error = [Line("network", x, values.error[k]), *bounds]
            columns.append(
                [
                    Plot("formula and network", across, heights, both, (at, self.worst.network[k, 0])),
                    Plot(
                        "network − formula",
                        across,
                        self._errors("", MARGIN),
                        error,
                        (at, self.worst.error[k, 0]),
                    ),
                ]
            )
        return columns

    def slices(self) -> list[list[Plot]]:
        """Through the worst point, which moves for as long as they find a worse one."""
        sampler, centre = self.sampler, None
        variables = sampler.movers(self.worst.unit[:, 0], self.output, MOST_SLICES)
        while centre is not self.worst:
            centre = self.worst
            slices = dict(zip(variables, sampler.across(centre.unit[:, 0], variables), strict=True))
            for values in slices.values():
                self._look_at(values)
        return self.lines(slices)

    def histogram(self) -> Plot:
        across = self._errors("network − formula", MARGIN)
        counts, ends = np.histogram(self.sampler.values.error[self.output], BINS, (across.lo, across.hi))
        heights = np.r_[0, np.repeat(counts, 2), 0]
        bounds = [
            Line("bound", np.full(2, end), np.array([0, counts.max()])) for end in (self.bound, -self.bound)
        ]
        lines = [Line("network", np.repeat(ends, 2), heights), *bounds]
        return Plot(f"errors at {counts.sum():,} points", across, _axis("", heights, MARGIN), lines)

    def maps(self) -> list[list[Plot]]:
        values, free, k = self.sampler.values, self.sampler.free, self.output
        side, scale = int(values.points.shape[1] ** 0.5), _axis("", values.formula[k])
        x, y = values.points[free].reshape(2, side, side)
        levels = np.unique(np.quantile(values.formula[k], np.linspace(0.05, 0.95, CONTOURS)))

        def heat(title: str, shading: Shading, levels: Floats) -> list[Plot]:
            tracer = library("contourpy").contour_generator(x, y, shading.values)
            lines = [Line("contour", *path.T) for level in levels for path in tracer.lines(level)]
            mark = tuple(self.worst.points[free, 0].tolist())
            return [Plot(title, self._across(free[0]), self._across(free[1]), lines, mark, shading)]

        formula, network, error = (each[k].reshape(side, side) for each in (*values[-2:], values.error))
        return [
            heat("formula", Shading(formula, scale, RISING), levels),
            heat("network", Shading(network, scale, RISING), levels),
            heat("network − formula", Shading(error, self._errors(), SIGNED), levels[:0]),
        ]
