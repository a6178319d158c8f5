"""The baseline for polynomials: the best of what the literature offers without a search.

It takes the best of four orders of multiplication, a square of seven nonzeros a level, interval ranges, one
neuron to carry a value, and the fewest levels, the same for all squares, that prove the bound. It pays
nothing for rounding. `eps` maps each output's name to its tolerance.
"""

import math
from collections import defaultdict
from fractions import Fraction
from functools import cache
from operator import le

import flint
import numpy as np

from .network import ONE, Net, const, lin
from .problem import box, fold


def q(text):
    value = Fraction(text)
    return flint.fmpq(value.numerator, value.denominator)


def unit_terms(case):
    """Each output, expanded exactly in variables that run over [-1, 1]."""
    ctx = flint.fmpq_mpoly_ctx.get(("v", len(case["variables"])), "lex")
    names = {
        v: g * q((hi - lo) / 2) + q((hi + lo) / 2)
        for v, g, (lo, hi) in zip(case["variables"], ctx.gens(), box(case), strict=True)
    }
    polys = [fold(e, names, lambda t: ctx.constant(q(t))) for e in case["outputs"].values()]
    return [{tuple(map(int, a)): Fraction(int(c.p), int(c.q)) for a, c in p.terms()} for p in polys]


def to_chebyshev(terms):
    for axis in range(len(next(iter(terms)))):
        out = defaultdict(Fraction)
        for a, c in terms.items():
            n = a[axis]
            for j in range(n + 1):
                out[(*a[:axis], abs(n - 2 * j), *a[axis + 1 :])] += c * math.comb(n, j) / 2**n
        terms = {a: c for a, c in out.items() if c}
    return terms


def unit_forms(case):
    return [
        lin((float(2 / (hi - lo)), {i: 1.0}), (1, const(-(hi + lo) / (hi - lo))))
        for i, (lo, hi) in enumerate(box(case))
    ]


class Program:
    """Products of linear forms. Atoms 0..d-1 are the inputs; each later atom is one product."""

    def __init__(self, case):
        self.d = len(case["variables"])
        self.ranges = [(float(lo), float(hi)) for lo, hi in box(case)]
        self.products, self.seen, self.outputs = {}, {}, []
        self.x = unit_forms(case)

    def span(self, form):
        mid = sum(w * (1 if k == ONE else sum(self.ranges[k]) / 2) for k, w in form.items())
        radius = sum(
            abs(w) * (self.ranges[k][1] - self.ranges[k][0]) / 2 for k, w in form.items() if k != ONE
        )
        return mid - radius, mid + radius

    def mul(self, u, v, plus=None, known=None):
        """u*v + plus, whose range may be known better than intervals tell."""
        plus = plus or {}
        for a, b in ((u, v), (v, u)):
            if set(a) <= {ONE}:
                return lin((a.get(ONE, 0), b), (1, plus))
        key = (frozenset((frozenset(u.items()), frozenset(v.items()))), frozenset(plus.items()))
        if key not in self.seen:
            ends = [a * b for a in self.span(u) for b in self.span(v)]
            lo = max(min(ends), 0) if u == v else min(ends)
            self.seen[key] = len(self.ranges)
            self.products[len(self.ranges)] = (u, v, plus)
            self.ranges.append(known or (lo + self.span(plus)[0], max(ends) + self.span(plus)[1]))
        return {self.seen[key]: 1.0}

    def power(self, u, n):
        if n < 2:
            return u if n else const(1)
        return self.mul(self.power(u, n // 2), self.power(u, n - n // 2))

    def chebyshev(self, i, n):
        if n < 2:
            return self.x[i] if n else const(1)
        a, b = self.chebyshev(i, n // 2), self.chebyshev(i, n - n // 2)
        if n % 2 == 0:
            return lin((2, self.mul(a, a)), (-1, const(1)))
        return lin((2, self.mul(a, b, lin((-0.5, self.x[i])), (-0.5, 0.5))))

    def tree(self, factors):
        if len(factors) < 2:
            return factors[0] if factors else const(1)
        return self.mul(self.tree(factors[: len(factors) // 2]), self.tree(factors[len(factors) // 2 :]))

    def horner(self, terms):
        if all(sum(a) < 2 for a in terms):
            return lin(*((float(c), self.x[a.index(1)] if any(a) else const(1)) for a, c in terms.items()))
        i = max(range(self.d), key=lambda j: sum(a[j] > 0 for a in terms if sum(a) > 1))
        n = min(a[i] for a in terms if a[i])
        inner = {(*a[:i], a[i] - n, *a[i + 1 :]): c for a, c in terms.items() if a[i]}
        rest = {a: c for a, c in terms.items() if not a[i]}
        if n > 1 and len(inner) == 1 and not any(next(iter(inner))):
            return lin((float(*inner.values()), self.power(self.x[i], n)), (1, self.horner(rest)))
        return lin((1, self.mul(self.power(self.x[i], n), self.horner(inner))), (1, self.horner(rest)))

    def squares(self, atom):
        """The product as (weighted squares, linear remainder), operands centred and balanced."""
        u, v, plus = self.products[atom]
        if u == v:
            return [(1.0, u)], plus
        (cu, ru), (cv, rv) = (((hi + lo) / 2, (hi - lo) / 2) for lo, hi in (self.span(u), self.span(v)))
        a, b = lin((1 / ru, u), (-cu / ru, const(1))), lin((1 / rv, v), (-cv / rv, const(1)))
        rest = lin((cv, u), (cu, v), (-cu * cv, const(1)), (1, plus))
        return [(ru * rv / 4, lin((1, a), (1, b))), (-ru * rv / 4, lin((1, a), (-1, b)))], rest

    def bound(self, levels):
        err = defaultdict(float)

        def total(form):
            return sum(abs(w) * err[k] for k, w in form.items())

        for atom, (u, v, plus) in self.products.items():
            mu, mv = (max(map(abs, self.span(f))) for f in (u, v))
            own = sum(abs(c) * np.ptp(self.span(f)) ** 2 for c, f in self.squares(atom)[0]) / 8 / 4**levels
            err[atom] = mu * total(v) + mv * total(u) + total(u) * total(v) + total(plus) + own
        return list(map(total, self.outputs))

    def build(self, levels):
        net = Net(self.d)
        ready, born = dict.fromkeys(range(self.d), 0), {i: {i: 1.0} for i in range(self.d)}

        def carry(form, k, lo):
            return lin((1, net.relu(k, lin((1, form), (-lo, const(1))))), (lo, const(1)))

        @cache
        def at(atom, k):
            return born[atom] if k == ready[atom] else carry(at(atom, k - 1), k - 1, self.ranges[atom][0])

        def place(form, k):
            return lin(*((w, const(1) if a == ONE else at(a, k)) for a, w in form.items()))

        for atom, operands in self.products.items():
            k = max(ready[a] for f in operands for a in f if a != ONE)
            squares, rest = self.squares(atom)
            acc, floor, lanes = place(rest, k), self.span(rest)[0], []
            for c, f in squares:
                lo, hi = self.span(f)
                lanes.append([c, lin((1, place(f, k)), (-lo, const(1))), hi - lo, hi + lo, lo * lo])
                floor -= 2 * abs(c) * (abs(lo) + abs(hi)) ** 2
            for s in range(levels):
                acc = carry(acc, k + s, floor) if set(acc) - {ONE} else acc
                for lane in lanes:
                    c, t, width, slope, offset = lane
                    a, r = net.relu(k + s, t), net.relu(k + s, lin((1, t), (-width / 2, const(1))))
                    acc = lin((1, acc), (c * slope, a), (c * offset, const(1)))
                    lane[1:] = lin((1, a), (-2, r)), width / 2, -width / 2, 0
            acc = lin(
                (1, acc),
                *((c * slope, t) for c, t, _, slope, _ in lanes),
                *((-c * width**2 / 8, const(1)) for c, _, width, _, _ in lanes),
            )
            ready[atom], born[atom] = k + levels, acc
        last = max(ready.values())
        outputs = []
        for form in self.outputs:  # one running sum for each output
            acc, floor = (
                {},
                -2 * sum(abs(w) * max(map(abs, self.ranges[a])) for a, w in form.items() if a != ONE),
            )
            for k in range(last + 1):
                acc = lin((1, acc), *((w, born[a]) for a, w in form.items() if a != ONE and ready[a] == k))
                if k < last and acc:
                    acc = carry(acc, k, floor)
            outputs.append(lin((1, acc), (form.get(ONE, 0), const(1))))
        return net.finish(last, outputs)


class Written:
    """A linear form with operators, to replay an expression as its source wrote it."""

    def __init__(self, program, form):
        self.p, self.f = program, form

    def __add__(self, o):
        return Written(self.p, lin((1, self.f), (1, o.f)))

    def __sub__(self, o):
        return Written(self.p, lin((1, self.f), (-1, o.f)))

    def __truediv__(self, o):
        return Written(self.p, lin((1 / o.f[ONE], self.f)))

    def __pow__(self, n):
        return Written(self.p, self.p.power(self.f, n))

    def __mul__(self, o):
        def scale(f):
            return next((w for k, w in f.items() if k != ONE), 1.0)

        a, b = scale(self.f), scale(o.f)
        return Written(self.p, lin((a * b, self.p.mul(lin((1 / a, self.f)), lin((1 / b, o.f))))))


def scheduled(case, order):
    p = Program(case)

    def basis(i, n):
        return p.chebyshev(i, n) if order == "chebyshev-tree" else p.power(p.x[i], n)

    def number(text):
        return Written(p, const(Fraction(text)))

    def tree(terms):
        factors = ((c, [basis(i, n) for i, n in enumerate(a) if n]) for a, c in terms.items())
        return lin(*((float(c), p.tree(each)) for c, each in factors))

    if order == "written":
        names = {v: Written(p, {i: 1.0}) for i, v in enumerate(case["variables"])}
        p.outputs = [fold(text, names, number).f for text in case["outputs"].values()]
    elif order == "horner":
        p.outputs = [p.horner(terms) for terms in unit_terms(case)]
    else:
        p.outputs = [tree(to_chebyshev(t) if order == "chebyshev-tree" else t) for t in unit_terms(case)]
    return p


def tuned(case, eps):
    built = []
    for order in ("written", "horner", "monomial-tree", "chebyshev-tree"):
        program = scheduled(case, order)
        levels = next((n for n in range(1, 60) if all(map(le, program.bound(n), eps.values()))), None)
        if levels:
            built.append(program.build(levels))
    return min(built, key=lambda net: net.figures()["size"])
