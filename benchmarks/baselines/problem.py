"""A case: its box, its values, and the tolerance that a tier sets for it."""

import ast
from fractions import Fraction
from functools import reduce

import numpy as np
from scipy.special import erf

TIERS = {"coarse": 1e-3, "fine": 1e-6}  # tolerance as a share of each output's half-range


def box(case):
    return [[Fraction(end) for end in case["domain"][v]] for v in case["variables"]]


def walk(text):
    """The expression's syntax tree, with each literal replaced by its text."""
    text = text.replace("^", "**")
    raw, tree = text.encode(), ast.parse(text, mode="eval").body  # ast counts columns in bytes
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant):
            node.value = raw[node.col_offset : node.end_col_offset].decode()
    return tree


def whole_power(node):
    return isinstance(node.right, ast.Constant) and node.right.value.isdigit()


def evaluate(node, names, number, call=None, given=None):
    """Over any ring. `number` makes an element of a literal's text, and `call(name, *args)` applies a
    function. `given` holds values for subtrees, by their `ast.dump`."""

    def go(node):
        if given and (key := ast.dump(node)) in given:
            return given[key]
        if isinstance(node, ast.Constant):
            return number(node.value)
        if isinstance(node, ast.Name):
            return call("pi") if node.id == "pi" else names[node.id]
        if isinstance(node, ast.Call):
            return call(node.func.id, *map(go, node.args))
        if isinstance(node, ast.UnaryOp):
            return go(node.operand) * number("-1") if isinstance(node.op, ast.USub) else go(node.operand)
        left = go(node.left)
        if isinstance(node.op, ast.Pow):
            return left ** int(node.right.value) if whole_power(node) else call("pow", left, go(node.right))
        right = go(node.right)
        return {
            ast.Add: lambda: left + right,
            ast.Sub: lambda: left - right,
            ast.Mult: lambda: left * right,
            ast.Div: lambda: left / right,
        }[type(node.op)]()

    return go(node)


def fold(text, names, number, call=None):
    return evaluate(walk(text), names, number, call)


def is_polynomial(case):
    def plain(node):
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
            return not any(isinstance(part, ast.Name) for part in ast.walk(node.right))
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Pow):
            return whole_power(node)
        return not isinstance(node, ast.Call) and getattr(node, "id", "") != "pi"

    return all(plain(node) for text in case["outputs"].values() for node in ast.walk(walk(text)))


def on_arrays(name, *args):
    other = {
        "pi": lambda: np.arctan(np.longdouble(1)) * 4,
        "erf": lambda t: erf(np.asarray(t, float)),
        "min": lambda *a: reduce(np.minimum, a),
        "max": lambda *a: reduce(np.maximum, a),
        "pow": np.power,
        "atan": np.arctan,
        "asin": np.arcsin,
        "acos": np.arccos,
    }
    return (other.get(name) or getattr(np, name))(*args)


def values(case, points):
    """[n, outputs] in extended precision: good enough to search for the worst point."""
    names = dict(zip(case["variables"], np.asarray(points, np.longdouble).T, strict=True))
    return np.stack(
        [fold(e, names, np.longdouble, on_arrays) + np.zeros(len(points)) for e in case["outputs"].values()],
        1,
    )


def sample(case, count, rng):
    """Points of the box: half inside it, half on its faces, edges and corners."""
    lo, hi = np.array(box(case), float).T
    u = rng.random((count, len(lo)))
    snap = rng.random(u.shape) < rng.random((count, 1))
    snap[: count // 2] = False
    return np.clip(lo + (hi - lo) * np.where(snap, u.round(), u), lo, hi)


def tolerances(case, share):
    """{output: eps}, to two digits, so that the same figure comes out on every machine."""
    y = values(case, sample(case, 20_000, np.random.default_rng(0))).astype(float)
    return {
        name: float(f"{share * (half or 1):.1e}")
        for name, half in zip(case["outputs"], np.ptp(y, axis=0) / 2, strict=True)
    }
