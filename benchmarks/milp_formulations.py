"""Ways to put a relation into a problem: polyrelu's two, the classic ones, and the formula itself.

Each takes (block, relation, inputs, sign, switch) and returns the output. All but the last are relaxations
at the relation's tolerance.
"""

import itertools
import math
import operator
from functools import cache

import numpy as np
import pyomo.environ as pyo
from baselines.composed import GRID, broken_line
from milp_problems import Block
from omlt import OmltBlock

from polyrelu_runtime import milp


def embed(b, f, inputs, sign, on=None):
    holder = Block(b.block).block
    holder.net = pyo.Block()
    return milp.embed(holder.net, f.model, inputs, relation=sign, on=on)[0]


def banded(approximate, share=1):
    """From an approximation within this share of eps. A unit that is off sits at the box's low corner."""

    def relate(b, f, inputs, sign, on=None):
        b, y, off = Block(b.block), b.var(), 0 if on is None else 1 - on
        x = [b.var(*side) for side in f.box]
        for variable, given, (lo, _) in zip(x, inputs, f.box, strict=True):
            b.require(variable == given + lo * off)
        value = approximate(b, f, x) - float(f(*(lo for lo, _ in f.box))) * off
        if sign != "<=":
            b.require(y >= value - share * f.eps)
        if sign != ">=":
            b.require(y <= value + share * f.eps)
        if on is not None and sign == ">=":
            b.require(y >= 0)  # the costs here are positive
        return y

    return relate


omlt_formulation = cache(lambda f: milp.formulation(f.model))


@banded
def omlt(b, f, x):
    b.block.net = OmltBlock()
    b.block.net.build_formulation(omlt_formulation(f))
    b.require(*(b.block.net.inputs[k] == variable for k, variable in enumerate(x)))
    return b.block.net.outputs[0]


@cache
def corners(f, power_of_two):
    ((lo, hi),) = f.box
    t, y = broken_line(samples := np.unique(lo + (hi - lo) * GRID), f(samples), f.eps)
    spare = 2 ** math.ceil(math.log2(len(t) - 1)) + 1 - len(t) if power_of_two else 0
    points = np.sort(np.r_[t, (t[:spare] + t[1 : spare + 1]) / 2])
    return points.tolist(), np.interp(points, t, y).tolist()


def piecewise(b, f, x, kind):
    """Pyomo's own, or triangles for two inputs."""
    if len(x) > 1:
        return triangles(b, f, x)
    points, values = corners(f, kind == "LOG")
    options = {"pw_constr_type": "EQ", "pw_repn": kind, "warning_tol": -1.0}
    b.block.line = pyo.Piecewise(y := b.var(), x[0], pw_pts=points, f_rule=values, **options)
    return y


@cache
def grid(f):
    """The fewest halvings of each side that bring a Union Jack triangulation within eps, and its values."""

    def at(i, j):
        return f(*(lo + (hi - lo) * k / n for k, n, (lo, hi) in zip((i, j), cells, f.box, strict=True)))

    shares = np.random.default_rng(0).random((40_000, 2))
    for bits in sorted(itertools.product(range(1, 9), repeat=2), key=sum):
        cells = 2 ** np.array(bits)
        whole = np.floor(place := shares * cells)
        even, odd = whole + whole % 2, whole + 1 - whole % 2
        far = abs(place - even)
        side = np.where(far[:, 0] > far[:, 1], at(odd[:, 0], even[:, 1]), at(even[:, 0], odd[:, 1]))
        mixed = (1 - far.max(1)) * at(*even.T) + np.ptp(far, axis=1) * side + far.min(1) * at(*odd.T)
        errors = mixed - at(*place.T)
        if np.ptp(errors) <= 2 * f.eps:
            return bits, at(*np.indices(cells + 1)) - (errors.max() + errors.min()) / 2
    raise ValueError("no grid is fine enough")


def triangles(b, f, x):
    """Vielma and Nemhauser's logarithmic formulation."""
    bits, values = grid(f)
    weight = {corner: b.var(0, 1) for corner in np.ndindex(values.shape)}
    for axis, (lo, hi) in enumerate(f.box):
        cells, lines = 2 ** bits[axis], [b.var(0, 1) for _ in range(values.shape[axis])]
        for k, line in enumerate(lines):
            b.require(line == sum(w for corner, w in weight.items() if corner[axis] == k))
        b.require(x[axis] == sum((lo + (hi - lo) * k / cells) * line for k, line in enumerate(lines)))
        for bit in range(bits[axis]):
            codes = [
                {(s ^ s >> 1) >> bit & 1 for s in (k - 1, k) if 0 <= s < cells} for k in range(cells + 1)
            ]
            z = b.binary()
            b.require(sum(line for line, code in zip(lines, codes, strict=True) if code == {1}) <= z)
            b.require(sum(line for line, code in zip(lines, codes, strict=True) if code == {0}) <= 1 - z)
    z = b.binary()
    b.require(sum(weight.values()) == 1)
    b.require(sum(w for (i, j), w in weight.items() if i % 2 < j % 2) <= z)
    b.require(sum(w for (i, j), w in weight.items() if i % 2 > j % 2) <= 1 - z)
    return sum(float(values[corner]) * w for corner, w in weight.items())


def digits(b, f, inputs, sign, on=None):
    """For x*y on the unit square: binary digits of x, shared by all its products, and McCormick's rows."""
    (x, y), count = inputs, math.ceil(math.log2(1 / (8 * f.eps)))
    shared = vars(b).setdefault("digits", pyo.ComponentMap())
    if x not in shared:
        shared[x] = [*((2.0 ** -(k + 1), b.binary()) for k in range(count)), (2.0**-count, b.var(0, 1))]
        b.require(x == sum(scale * digit for scale, digit in shared[x]))
    parts = [(scale, digit, b.var(0, 1)) for scale, digit in shared[x]]
    for _, digit, part in parts:
        b.require(part <= digit, part <= y, part >= digit + y - 1)
    return sum(scale * part for scale, _, part in parts)


def nonlinear(b, f, x):
    functions = {"pow": operator.pow, "abs": abs, "sin": pyo.sin}
    return f.formula.fold(x, float, lambda op, *operands: functions[op](*operands))[0]


incremental = banded(lambda b, f, x: piecewise(b, f, x, "INC"))
logarithmic = banded(lambda b, f, x: piecewise(b, f, x, "LOG"))
original = banded(nonlinear, share=0)
