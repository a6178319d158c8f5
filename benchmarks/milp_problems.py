"""Five MILPs with nonlinear relations. Each takes a `relate` function, which embeds them in its own way."""

from functools import cached_property

import numpy as np
import pyomo.environ as pyo

import polyrelu
from polyrelu.frontend import read
from polyrelu_runtime.function.operations import on_arrays


class Relation:
    """A formula on a box. Each tolerance is 1e-3 of the formula's half-range."""

    def __init__(self, text, eps, **domain):
        self.text, self.eps, self.domain, self.box = text, eps, domain, list(domain.values())
        self.formula = read(text, domain=domain, variables=list(domain)).problem.formula

    def __call__(self, *columns):
        return self.formula.fold(np.broadcast_arrays(*columns), float, on_arrays)[0]

    @cached_property
    def model(self):
        return polyrelu.compile(
            self.text, eps=self.eps, domain=self.domain, variables=list(self.domain)
        ).to_bytes()


class Block:
    """Adds variables and rows to a fresh Pyomo block."""

    def __init__(self, parent):
        self.block = pyo.Block(concrete=True)
        parent.add_component(f"b{len(parent.component_map())}", self.block)
        self.block.variables, self.block.rows = pyo.VarList(), pyo.ConstraintList()

    def var(self, lo=None, hi=None):
        variable = self.block.variables.add()
        variable.bounds = lo, hi
        return variable

    def binary(self):
        variable = self.var()
        variable.domain = pyo.Binary
        return variable

    def require(self, *rows):
        for row in rows:
            self.block.rows.add(row)


FUEL = Relation("120 + 310*p - 95*p^2 + 160*p^3", 0.15, p=(0.25, 1))
VALVE = Relation("120 + 310*p + 45*p^2 + 18*abs(sin(9*(p - 0.25)))", 0.14, p=(0.25, 1))
TURBINE = Relation(
    "q*h*(0.55 + 0.85*q - 0.62*q^2 + 0.1*h - 0.06*h^2 + 0.05*q*h)", 0.00044, q=(0, 1), h=(0.7, 1)
)
PLANT = Relation("s^0.6", 0.0005, s=(0, 1))
PRODUCT = Relation("x*y", 0.0005, x=(0, 1), y=(0, 1))

UNITS = [(250, 10.0, 500), (180, 8.2, 300), (120, 6.3, 100)]  # size, price, cost of a start
DAY = [330, 300, 290, 340, 450, 560, 610, 580, 520, 600, 500, 390]
LEAST_LOAD, RAMP, HEAD = 0.25, 0.55, 0.88


def schedule(b, relate, rng, periods, fuel, dam):
    """Three thermal units, and perhaps a dam, meet a demand at the least cost."""
    demand = np.resize(DAY, periods) * rng.uniform(0.78, 0.86, periods)
    cost, before, head = 0, [(0.5, 1), (0, 0), (0, 0)], HEAD
    for need in demand * (1.15 if dam else 1):
        supply, now = 0, [(b.var(0, 1), b.binary()) for _ in UNITS]
        for (size, price, restart), (p, on), (last, was_on) in zip(UNITS, now, before, strict=True):
            start = b.var(0, 1)
            b.require(p <= on, p >= LEAST_LOAD * on, start >= on - was_on, p - last <= RAMP, last - p <= RAMP)
            cost += price * relate(b, fuel, [p], ">=", on) + restart * start
            supply += size * p
        if dam:
            flow, running, level, power = b.var(0, 1), b.binary(), b.var(0.7, 1), b.var(0, 1)
            turbine = relate(b, TURBINE, [flow, level], "<=")
            b.require(flow <= running, flow >= 0.3 * running, power <= running)
            b.require(level == head + 0.06 * (0.4 - flow), power <= turbine)
            supply, head = supply + 110 * power, level
        b.require(supply >= float(need))
        before = now
    if dam:
        b.require(head >= HEAD)
    return cost


def siting(b, relate, rng, plants=12, towns=30):
    """Plants with economies of scale serve towns in a square."""
    distance = np.linalg.norm(rng.random((plants, 1, 2)) - rng.random((towns, 2)), axis=2)
    sent = np.array([[b.var(0, 1) for _ in range(towns)] for _ in range(plants)])
    for column, need in zip(sent.T, rng.uniform(0.05, 0.15, towns), strict=True):
        b.require(sum(column) == float(need))
    sizes = [b.var(0, 1) for _ in sent]
    b.require(*(size == sum(row) for size, row in zip(sizes, sent, strict=True)))
    return sum(relate(b, PLANT, [size], ">=") for size in sizes) + 2 * (distance * sent).sum()


def pooling(b, relate, rng):
    """Adhya, Tawarmalani and Sahinidis's first problem, with its prices shaken."""
    costs, demand = [7, 3, 2, 10, 5], [10, 25, 30, 10]
    prices = np.array([16, 25, 15, 10]) * rng.uniform(0.97, 1.03, 4)
    quality = np.array([[1, 6, 4, 0.5], [4, 1, 3, 2], [4, 5.5, 3, 0.9], [3, 3, 3, 1], [1, 2.7, 4, 1.6]])
    most = [[3, 3, 3.25, 0.75], [4, 2.5, 3.5, 1.5], [1.5, 5.5, 3.9, 0.8], [3, 4, 4, 1.8]]
    sent = np.array([[b.var(0, 1) for _ in demand] for _ in costs])
    for pool in ([0, 1], [2, 3, 4]):
        shares, flows = [b.var(0, 1) for _ in pool], [b.var(0, 1) for _ in demand]
        b.require(sum(shares) == 1)
        for j, flow in enumerate(flows):
            b.require(sum(sent[pool, j]) == flow)
            for i, share in zip(pool, shares, strict=True):
                b.require(sent[i, j] == relate(b, PRODUCT, [share, flow], "=="))
    for column, limits in zip(sent.T, most, strict=True):
        b.require(sum(column) <= 1, *((excess * column).sum() <= 0 for excess in (quality - limits).T))
    return (np.subtract.outer(costs, prices) * demand * sent).sum()


PROBLEMS = {
    "thermal": lambda b, relate, rng: schedule(b, relate, rng, 48, FUEL, dam=False),
    "hydro": lambda b, relate, rng: schedule(b, relate, rng, 5, FUEL, dam=True),
    "valves": lambda b, relate, rng: schedule(b, relate, rng, 12, VALVE, dam=False),
    "siting": siting,
    "pooling": pooling,
}
