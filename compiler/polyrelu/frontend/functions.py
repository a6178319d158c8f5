"""The functions that formulas may call, under all their names, as the runtime's operations."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial

from polyrelu_runtime.errors import InputError
from polyrelu_runtime.function.formula import Builder, pairwise_sum
from polyrelu_runtime.function.operations import OPERATIONS

from .algebra import affine, minus, power, quotient

HALF, ONE = Fraction(1, 2), Fraction(1)


def _root_of_square_plus(b: Builder, x: int, offset: int) -> int:
    return b.call("sqrt", b.add([b.mul(x, x), b.const(offset)]))


def _log1p(b: Builder, x: int) -> int:
    return b.call("log", affine(b, x, ONE, ONE))


_COMPOSED: dict[str, Callable[..., int]] = {
    "pow": power,
    "square": lambda b, x: b.mul(x, x),
    "hypot": lambda b, x, y: b.call("sqrt", b.add([b.mul(x, x), b.mul(y, y)])),
    "clip": lambda b, x, lo, hi: b.call("min", b.call("max", x, lo), hi),
    "min": lambda b, *operands: pairwise_sum(list(operands), partial(b.call, "min")),
    "max": lambda b, *operands: pairwise_sum(list(operands), partial(b.call, "max")),
    "exp2": lambda b, x: power(b, b.const(2), x),
    "expm1": lambda b, x: affine(b, b.call("exp", x), ONE, -ONE),
    "log1p": _log1p,
    "erfc": lambda b, x: affine(b, b.call("erf", x), -ONE, ONE),
    "sec": lambda b, x: b.call("inverse", b.call("cos", x)),
    "csc": lambda b, x: b.call("inverse", b.call("sin", x)),
    "cot": lambda b, x: quotient(b, b.call("cos", x), b.call("sin", x)),
    "sech": lambda b, x: b.call("inverse", b.call("cosh", x)),
    "csch": lambda b, x: b.call("inverse", b.call("sinh", x)),
    "coth": lambda b, x: b.call("inverse", b.call("tanh", x)),
    "asinh": lambda b, x: b.call("log", b.add([x, _root_of_square_plus(b, x, 1)])),
    "acosh": lambda b, x: b.call("log", b.add([x, _root_of_square_plus(b, x, -1)])),
    "atanh": lambda b, x: b.scale(minus(b, _log1p(b, x), _log1p(b, b.scale(x, -1))), HALF),
}
NAMES = frozenset({*OPERATIONS, *_COMPOSED} - {"inverse"})
ANY_NUMBER = ("min", "max")  # of operands, from two on
ARITY = {"pow": 2, "hypot": 2, "clip": 3, **dict.fromkeys(ANY_NUMBER, 2)}  # the others take one

_INVERSES = [name for name in NAMES if re.match("a(sin|cos|tan)", name)]
_ALIASES = {"ln": "log", "cuberoot": "cbrt", "expit": "sigmoid", "logisticsigmoid": "sigmoid"}
_ALIASES |= {f"{arc}{name[1:]}": name for name in _INVERSES for arc in ("arc", "ar")}
# Functions only before a bracket, since they could well name variables. The last are C's and Fortran's.
_CALLED = {"power": "pow", "square": "square", "absolute": "abs", "exp2": "exp2", "ramp": "relu"}
_CALLED |= {"clamp": "clip", "minimum": "min", "maximum": "max"}
_CALLED |= {f"f{name}{suffix}": name for name in ("abs", "min", "max") for suffix in ("", "f")}
_CALLED |= {f"{name}f": name for name in [*NAMES, "log2", "log10"]}
_CALLED |= {f"d{name}": name for name in ("abs", "sqrt", "exp", "log", "log10", "sin", "cos", "tan", "tanh")}
_CALLED |= {f"{prefix}{name}1": name for name in ANY_NUMBER for prefix in "ad"}
_BARE = sorted({*NAMES, *_ALIASES} - {*_CALLED}, reverse=True)
SPELLING = rf"(?i:log(?:_?[0-9]+|[₀-₉]+|_\{{[0-9]+\}})|{'|'.join(_BARE)}|(?:{'|'.join(_CALLED)})(?=\ *[(\[]))"
JUMPS = (
    "floor|ceil|ceiling|round|rint|trunc|fractionalpart|sign|sgn|signum|copysign|mod|fmod|heaviside"
    "|heavisidetheta|unitstep|piecewise|where|if|ifelse|boole|atan2|arctan2"
)


def discontinuous(name: str) -> str:
    return (
        f"{name} is discontinuous, and no ReLU network can follow a jump; write a kink with min, max or abs"
    )


def canonical(spelling: str) -> str:
    """A function's own name. A logarithm to a base is `log` and that base."""
    name = spelling.lower()
    return _ALIASES.get(name) or _CALLED.get(name) or name


def call(build: Builder, name: str, operands: Sequence[int]) -> int:
    """A function, by its canonical name, of some nodes."""
    least = ARITY.get(name, 1)
    if name == "log" and len(operands) == 2:
        raise InputError("the base of a logarithm may come first or last; write log(x)/log(base)")
    if name == "atan" and len(operands) == 2:
        raise InputError(discontinuous("atan of two operands"))
    if len(operands) < least or (len(operands) > least and name not in ANY_NUMBER):
        wanted = (
            "one operand" if least == 1 else f"{least}{' or more' if name in ANY_NUMBER else ''} operands"
        )
        raise InputError(f"{name} takes {wanted}, but has {len(operands)}")
    if base := re.fullmatch("log([0-9]+)", name):
        return logarithm(build, operands[0], build.const(int(base[1])))
    return _COMPOSED[name](build, *operands) if name in _COMPOSED else build.call(name, *operands)


def logarithm(build: Builder, x: int, base: int) -> int:
    return quotient(build, build.call("log", x), build.call("log", base))
