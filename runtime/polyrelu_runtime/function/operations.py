"""The functions that a formula may call. Everything that is known of one is in its row."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from math import inf
from typing import Any, NamedTuple

HALF, THIRD = Fraction(1, 2), Fraction(1, 3)


class KinkError(ArithmeticError):
    """The operands' balls lie on both sides of a kink."""


class Operation(NamedTuple):
    """A continuous function. Between its turning points it is monotone in each operand.

    `value` is numpy's name for it, or a function of numpy and arrays; no proof uses it. `exact` works on
    Arb's balls and power series. `slopes` gives the derivative by each operand, on intervals. The first
    operand must lie in `domain`.
    """

    arity: int
    value: str | Callable[..., Any]
    exact: Callable[..., Any]
    slopes: Callable[..., tuple[Any, ...]]
    domain: tuple[float, float] = (-inf, inf)
    image: tuple[float, float] = (-inf, inf)
    pole_at_zero: bool = False
    turns_at_zero: bool = False
    phase: Fraction | None = None  # at (k + phase)·π it turns at (-1)^k, or has a pole if it has no image


def _positive(t: Any) -> bool:
    """Whether a ball, or the value of a series, is above zero. If not, it is below zero or just zero.

    A ball that only reaches zero decides nothing, or a cell and its centre could take different branches.
    """
    value = t[0] if hasattr(t, "coeffs") else t
    if not (value > 0 or value < 0 or value.is_zero()):
        raise KinkError
    return bool(value > 0)


def _max(a: Any, b: Any) -> Any:
    if not hasattr(a, "coeffs"):
        return a.max(b)
    gap = a - b
    if len(gap) == 1 and gap[0].contains(0):  # the two are parallel, so whichever is greater stays so
        return b + gap[0].max(0)
    return a if _positive(gap) else b


def _inverse(t: Any) -> Any:
    return t.inv() if hasattr(t, "coeffs") else 1 / t  # a series' own division would cancel x/x


def _cbrt(t: Any) -> Any:
    sign = 1 if _positive(t) else -1
    return sign * (sign * t) ** ((0 * t + 1) / 3)


def _sigmoid(t: Any) -> Any:
    return _inverse(1 + (-t).exp())


def _softplus(t: Any) -> Any:
    """Both forms are right everywhere. Each keeps a wide ball from blowing up on its own side."""
    value = t[0] if hasattr(t, "coeffs") else t
    return t + (1 + (-t).exp()).log() if value > 0 else (1 + t.exp()).log()


def _erf(np: Any, t: Any) -> Any:
    from scipy.special import erf  # slow to import

    return erf(np.asarray(t, float))


ANY, POSITIVE, UNIT = (-inf, inf), (0, inf), (-1, 1)
# fmt: off
OPERATIONS: dict[str, Operation] = {
    "inverse": Operation(1, "reciprocal", _inverse, lambda t: (-(t * t).of("inverse"),), pole_at_zero=True),
    "sqrt": Operation(1, "sqrt", lambda t: t.sqrt(), lambda t: (t.of("pow", -HALF) * HALF,),
                      POSITIVE, POSITIVE),
    "cbrt": Operation(1, "cbrt", _cbrt, lambda t: ((t * t).of("pow", -THIRD) * THIRD,)),
    # Its pole at zero is there only where the exponent is not positive.
    "pow": Operation(2, "power", lambda a, b: a**b,
                     lambda a, b: (b * a.of("pow", b - 1), a.of("pow", b) * a.of("log")),
                     POSITIVE, POSITIVE, pole_at_zero=True),
    "exp": Operation(1, "exp", lambda t: t.exp(), lambda t: (t.of("exp"),), ANY, POSITIVE),
    "log": Operation(1, "log", lambda t: t.log(), lambda t: (t.of("inverse"),), POSITIVE, pole_at_zero=True),
    "sin": Operation(1, "sin", lambda t: t.sin(), lambda t: (t.of("cos"),), ANY, UNIT, phase=HALF),
    "cos": Operation(1, "cos", lambda t: t.cos(), lambda t: (-t.of("sin"),), ANY, UNIT, phase=Fraction(0)),
    "tan": Operation(1, "tan", lambda t: t.tan(), lambda t: (t.of("cos").of("abs").of("pow", -2),),
                     phase=HALF),
    "asin": Operation(1, "arcsin", lambda t: t.asin(), lambda t: ((-(t * t) + 1).of("pow", -HALF),), UNIT),
    "acos": Operation(1, "arccos", lambda t: t.acos(), lambda t: (-(-(t * t) + 1).of("pow", -HALF),),
                      UNIT, POSITIVE),
    "atan": Operation(1, "arctan", lambda t: t.atan(), lambda t: ((t * t + 1).of("inverse"),)),
    "sinh": Operation(1, "sinh", lambda t: (t.exp() - (-t).exp()) / 2, lambda t: (t.of("cosh"),)),
    "cosh": Operation(1, "cosh", lambda t: (t.exp() + (-t).exp()) / 2, lambda t: (t.of("sinh"),),
                      ANY, (1, inf), turns_at_zero=True),
    "tanh": Operation(1, "tanh", lambda t: 2 * _sigmoid(2 * t) - 1, lambda t: (t.of("cosh").of("pow", -2),),
                      ANY, UNIT),
    "erf": Operation(1, _erf, lambda t: t.erf(),
                     lambda t: ((-(t * t)).of("exp") * t.pi().of("pow", -HALF) * 2,), ANY, UNIT),
    "sigmoid": Operation(1, lambda np, t: np.exp(-np.logaddexp(0, -t)), _sigmoid,
                         lambda t: (t.of("sigmoid") * (-t).of("sigmoid"),), ANY, (0, 1)),
    "softplus": Operation(1, lambda np, t: np.logaddexp(0, t), _softplus, lambda t: (t.of("sigmoid"),),
                          ANY, POSITIVE),
    "hypot": Operation(2, "hypot", lambda a, b: (a * a + b * b).sqrt(),
                       lambda a, b: (a.between(-1, 1),) * 2, ANY, POSITIVE, turns_at_zero=True),
    "abs": Operation(1, "abs", lambda t: _max(t, -t), lambda t: (t.step() * 2 - 1,),
                     ANY, POSITIVE, turns_at_zero=True),
    "relu": Operation(1, lambda np, t: np.maximum(t, 0), lambda t: _max(t, 0 * t), lambda t: (t.step(),),
                      ANY, POSITIVE),
    "max": Operation(2, "maximum", _max, lambda a, b: ((a - b).step(), (b - a).step())),
    "min": Operation(2, "minimum", lambda a, b: -_max(-a, -b),
                     lambda a, b: ((b - a).step(), (a - b).step())),
}
# fmt: on

# Each is sign·max(left·a, right·b), where b is its last operand. These take one ReLU, and no error.
MAXIMA = {"abs": (1, 1, -1), "relu": (1, 1, 0), "max": (1, 1, 1), "min": (-1, -1, -1)}


def on_arrays(op: str, *operands: Any) -> Any:
    """An operand that rounding has pushed out of the domain is put back."""
    import numpy as np  # reading text can do without it

    row = OPERATIONS[op]
    first = operands[0] if row.domain == ANY else np.clip(operands[0], *row.domain)
    if isinstance(row.value, str):
        return getattr(np, row.value)(first, *operands[1:])
    return row.value(np, first, *operands[1:])
