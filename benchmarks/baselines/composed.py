"""The baseline for other formulas: what piecewise-linear tools do, at its best.

Each largest part that is a function of one value becomes a broken line with near the fewest pieces. A
quotient is a product with a reciprocal. A product is two of `tuned`'s squares; abs, min and max are exact.

It is really built, and sampled. It is favoured in three ways: its ranges and sensitivities come from
samples, it proves nothing, and it pays for no rounding. So it can miss the tolerance at a sharp point
that no sample hits, as it does on ackley-2 and black-scholes.
"""

import ast
import math
from functools import cache, reduce

import numpy as np

from . import problem
from .network import ONE, Net, const, lin

GRID = (1 - np.cos(np.linspace(0, np.pi, 2**18))) / 2  # dense at the ends, where roots are steep
KINKS = ("abs", "min", "max")


def children(node):
    if isinstance(node, ast.Call):
        return node.args
    return [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]


def varies(node):
    return node.id != "pi" if isinstance(node, ast.Name) else any(map(varies, children(node)))


def base(node):
    """The smallest subtree of which the node is a function alone."""
    bases = {ast.dump(found): found for found in map(base, filter(varies, children(node)))}
    return next(iter(bases.values())) if len(bases) == 1 else node


def curved(node, stop):
    """Whether the way from `stop` up to the node holds more than sums, products and kinks."""
    if not varies(node) or ast.dump(node) == ast.dump(stop):
        return False
    op = getattr(node, "op", None)
    return (
        (isinstance(node, ast.Call) and node.func.id not in KINKS)
        or (isinstance(op, ast.Div) and varies(node.right))
        or (isinstance(op, ast.Pow) and not problem.whole_power(node))
        or any(curved(part, stop) for part in children(node))
    )


def broken_line(t, y, error):
    """Corners of a line within `error` of y: each piece runs as far as it can."""
    bulge = np.sign(y[50] - np.interp(t[50], t[[0, 99]], y[[0, 99]]))
    corners, k, window = [(t[0], y[0] + 0.99 * error * bulge)], 0, 256
    while k < len(t) - 1:
        ahead = slice(k + 1, k + 1 + window)
        run, rise = t[ahead] - corners[-1][0], y[ahead] - corners[-1][1]
        least, most = np.maximum.accumulate((rise - error) / run), np.minimum.accumulate((rise + error) / run)
        count = int(np.count_nonzero(least <= most))
        if count == window:
            window *= 4
            continue
        k, window = k + count, 2 * count
        corners.append((t[k], corners[-1][1] + (least[count - 1] + most[count - 1]) / 2 * run[count - 1]))
    return np.array(corners).T


class Program:
    """Atoms 0..d-1 are the inputs. Each later one is (kind, forms, function): a product, curve or relu."""

    def __init__(self, case):
        self.case, self.d, self.atoms, self.seen = case, len(case["variables"]), {}, {}
        self.points = problem.sample(case, 20_000, np.random.default_rng(2))
        self.samples = list(self.points.T)
        self.outputs = [self.emit(problem.walk(text)) for text in case["outputs"].values()]

    def value(self, form, samples=None):
        samples = samples or self.samples
        return sum((w * (1 if k == ONE else samples[k]) for k, w in form.items()), np.zeros(len(self.points)))

    def span(self, form):
        values = self.value(form)
        return values.min(), values.max()

    def atom(self, kind, forms, function, label=""):
        key = (kind, label, frozenset(frozenset(form.items()) for form in forms))
        if key not in self.seen:
            self.seen[key] = len(self.samples)
            self.atoms[len(self.samples)] = (kind, forms, function)
            self.samples.append(function(*map(self.value, forms)))
        return {self.seen[key]: 1.0}

    def curve(self, form, function, label):
        lo, hi = self.span(form)
        return self.atom("curve", [form], lambda t: np.asarray(function(np.clip(t, lo, hi)), float), label)

    def times(self, u, v):
        for a, b in ((u, v), (v, u)):
            if set(a) <= {ONE}:
                return lin((a.get(ONE, 0), b))
        a, b = (next(w for k, w in form.items() if k != ONE) for form in (u, v))
        return lin((a * b, self.atom("product", [lin((1 / a, u)), lin((1 / b, v))], np.multiply)))

    def power(self, u, n):
        return self.times(self.power(u, n // 2), self.power(u, n - n // 2)) if n > 1 else u if n else const(1)

    def larger(self, u, v):
        return lin((1, v), (1, self.atom("relu", [lin((1, u), (-1, v))], lambda t: np.maximum(t, 0))))

    def emit(self, node):
        def run(node, given=None):
            return problem.evaluate(node, {}, float, problem.on_arrays, given)

        if not varies(node):
            return const(float(run(node)))
        if isinstance(node, ast.Name):
            return {self.case["variables"].index(node.id): 1.0}
        if isinstance(node, ast.UnaryOp):
            return lin((-1 if isinstance(node.op, ast.USub) else 1, self.emit(node.operand)))
        op, inner = getattr(node, "op", None), base(node)
        if isinstance(op, ast.Mult) and not (varies(node.left) and varies(node.right)):
            return self.times(self.emit(node.left), self.emit(node.right))
        if curved(node, inner):
            return self.curve(self.emit(inner), lambda t: run(node, {ast.dump(inner): t}), ast.dump(node))
        if isinstance(node, ast.Call):
            args, name = list(map(self.emit, node.args)), node.func.id
            if name == "min":
                return lin((-1, reduce(self.larger, (lin((-1, a)) for a in args))))
            return reduce(self.larger, args if name == "max" else [args[0], lin((-1, args[0]))])
        left = self.emit(node.left)
        if isinstance(op, ast.Div) and varies(node.right):
            inner = base(node.right)
            return self.times(
                left,
                self.curve(
                    self.emit(inner),
                    lambda t: 1 / run(node.right, {ast.dump(inner): t}),
                    "1/" + ast.dump(node.right),
                ),
            )
        right = self.emit(node.right)
        if isinstance(op, ast.Pow) and not problem.whole_power(node):
            return self.curve(self.times(right, self.curve(left, np.log, "log")), np.exp, "exp")
        return {
            ast.Add: lambda: lin((1, left), (1, right)),
            ast.Sub: lambda: lin((1, left), (-1, right)),
            ast.Mult: lambda: self.times(left, right),
            ast.Div: lambda: lin((1 / right[ONE], left)),
            ast.Pow: lambda: self.power(left, int(node.right.value)),
        }[type(op)]()

    def sensitivity(self, atom, eps):
        step, samples = 1e-6 * np.ptp(self.samples[atom]), list(self.samples)
        samples[atom] = samples[atom] + step
        for later, (_, forms, function) in self.atoms.items():
            if later > atom:
                samples[later] = function(*(self.value(form, samples) for form in forms))
        return max(
            abs(self.value(form, samples) - self.value(form)).max() / step / limit
            for form, limit in zip(self.outputs, eps.values(), strict=True)
        )

    def squares(self, u, v):
        """A product as (weighted squares, linear remainder), with its operands centred and balanced."""
        if u == v:
            return [(1.0, u)], {}
        (cu, ru), (cv, rv) = (((hi + lo) / 2, (hi - lo) / 2) for lo, hi in (self.span(u), self.span(v)))
        a, b = lin((1 / ru, u), (-cu / ru, const(1))), lin((1 / rv, v), (-cv / rv, const(1)))
        return (
            [(ru * rv / 4, lin((1, a), (1, b))), (-ru * rv / 4, lin((1, a), (-1, b)))],
            lin((cv, u), (cu, v), (-cu * cv, const(1))),
        )

    def table(self, atom):
        _, (form,), function = self.atoms[atom]
        lo, hi = self.span(form)
        t = np.unique(lo + (hi - lo) * GRID)
        return t, function(t)

    def allot(self, eps, share):
        """Each curve's error and each product's levels, so that they cost the least and sum to `share`."""
        keen = {
            a: max(self.sensitivity(a, eps), 1e-300) for a, (kind, *_) in self.atoms.items() if kind != "relu"
        }
        curves, products = {}, {}
        for a in keen:
            if self.atoms[a][0] == "curve":
                t, y = self.table(a)
                curves[a] = (len(broken_line(t, y, error := 1e-4 * np.ptp(y))[0]) - 1) * math.sqrt(error)
            else:
                lanes = self.squares(*self.atoms[a][1])[0]
                products[a] = len(lanes), sum(abs(c) * np.ptp(self.span(f)) ** 2 / 8 for c, f in lanes)

        def at(price):
            levels = {
                a: max(1, round(math.log(error * price * keen[a] / (5 * n), 4)))
                for a, (n, error) in products.items()
            }
            errors = {a: (1.5 * pieces / (price * keen[a])) ** (2 / 3) for a, pieces in curves.items()}
            used = sum(keen[a] * products[a][1] / 4**n for a, n in levels.items())
            return used + sum(keen[a] * error for a, error in errors.items()), levels | errors

        lo, hi = 1e-3, 1e12
        for _ in range(60):
            lo, hi = (lo, mid) if at(mid := math.sqrt(lo * hi))[0] <= share else (mid, hi)
        return at(hi)[1]

    def build(self, allotted):
        net, ready, born = Net(self.d), dict.fromkeys(range(self.d), 0), {i: {i: 1.0} for i in range(self.d)}

        def carry(form, k, floor):
            return lin((1, net.relu(k, lin((1, form), (-floor, const(1))))), (floor, const(1)))

        @cache
        def at(atom, k):
            values = self.samples[atom]
            return (
                born[atom]
                if k == ready[atom]
                else carry(at(atom, k - 1), k - 1, values.min() - np.ptp(values) * (atom >= self.d))
            )

        def place(form, k):
            return lin(*((w, const(1) if a == ONE else at(a, k)) for a, w in form.items()))

        def gather(atom, form, k):
            """A long sum takes a layer to become one neuron."""
            values = self.samples[atom]
            ready[atom], born[atom] = (
                (k + 1, carry(form, k, values.min() - np.ptp(values)))
                if len(form) > 4 and atom in read
                else (k, form)
            )

        read = {a for _, forms, _ in self.atoms.values() for form in forms for a in form}
        for atom, (kind, forms, _) in self.atoms.items():
            k = max(ready[a] for form in forms for a in form if a != ONE)
            if kind == "relu":
                ready[atom], born[atom] = k + 1, net.relu(k, place(forms[0], k))
            elif kind == "curve":
                t, y = broken_line(*self.table(atom), allotted[atom])
                operand, bends = place(forms[0], k), np.diff(np.diff(y) / np.diff(t), prepend=0)
                if len(set(operand) - {ONE}) > 1:
                    operand, k = carry(operand, k, t[0] - np.ptp(t)), k + 1
                t[0], y[0] = (
                    t[0] - np.ptp(t),
                    y[0] - bends[0] * np.ptp(t),
                )  # an operand's error may take it past the end
                knots = (net.relu(k, lin((1, operand), (-knot, const(1)))) for knot in t[:-1])
                gather(atom, lin((y[0], const(1)), *zip(bends, knots, strict=True)), k + 1)
            else:
                squares, rest = self.squares(*forms)
                total, floor, lanes = place(rest, k), self.span(rest)[0] - np.ptp(self.samples[atom]), []
                for c, form in squares:
                    lo, hi = self.span(form) + np.ptp(self.span(form)) * np.array([-0.01, 0.01])
                    lanes.append([c, lin((1, place(form, k)), (-lo, const(1))), hi - lo, hi + lo, lo * lo])
                    floor -= 2 * abs(c) * (abs(lo) + abs(hi)) ** 2
                for layer in range(k, k + allotted[atom]):
                    total = carry(total, layer, floor) if set(total) - {ONE} else total
                    for lane in lanes:
                        c, t, width, slope, offset = lane
                        a, r = net.relu(layer, t), net.relu(layer, lin((1, t), (-width / 2, const(1))))
                        total = lin((1, total), (c * slope, a), (c * offset, const(1)))
                        lane[1:] = lin((1, a), (-2, r)), width / 2, -width / 2, 0
                gather(
                    atom,
                    lin(
                        (1, total),
                        *((c * slope, t) for c, t, _, slope, _ in lanes),
                        *((-c * width**2 / 8, const(1)) for c, _, width, _, _ in lanes),
                    ),
                    k + allotted[atom],
                )
        last, outputs = max(ready.values()), []
        for form in self.outputs:  # one running sum for each output
            total, floor = (
                {},
                -2 * sum(abs(w) * abs(self.samples[a]).max() for a, w in form.items() if a != ONE),
            )
            for k in range(last + 1):
                total = lin(
                    (1, total), *((w, born[a]) for a, w in form.items() if a != ONE and ready[a] == k)
                )
                total = carry(total, k, floor) if k < last and total else total
            outputs.append(lin((1, total), (form.get(ONE, 0), const(1))))
        return net.finish(last, outputs)


def composed(case, eps):
    program = Program(case)
    points = program.points[::5]
    wanted, limits = problem.values(case, points), np.array(list(eps.values()))
    for share in 0.8 ** np.arange(20):
        net = program.build(program.allot(eps, share))
        if (abs(net(points) - wanted) <= 1.001 * limits).all():
            return net
    raise ValueError("the baseline does not reach the tolerance")
