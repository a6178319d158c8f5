"""One curve in many units: f = shift + size·g(u), where x = lo + width·u and g runs from 0 up to 0.98."""

from fractions import Fraction
from functools import cache
from typing import NamedTuple

import polyrelu

LEAST_AT, TOP = Fraction(3, 10), Fraction(98, 100)


class Units(NamedTuple):
    lo: str
    width: str
    shift: str = "0"
    size: str = "1"
    rel_eps: float = 1e-3

    def x(self, u):
        return Fraction(self.lo) + Fraction(self.width) * Fraction(u)

    def y(self, g):
        return Fraction(self.shift) + Fraction(self.size) * Fraction(g)

    def f(self, x):
        u = (Fraction(x) - Fraction(self.lo)) / Fraction(self.width)
        return self.y((u - LEAST_AT) ** 2 * (1 + u))

    def __str__(self):
        return "_".join(map(str, self))


@cache
def compiled(units):
    """The model also has a pinned variable, p, that no float holds."""
    u = f"((x - ({units.lo}))/{units.width})"
    text = f"{units.shift} + {units.size}*({u} - 0.3)^2*(3*p + {u})"
    box = {"x": (units.x(0), units.x(1)), "p": ("1/3", "1/3")}
    return polyrelu.compile(text, domain=box, rel_eps=units.rel_eps, effort=0)


UNITS = [
    Units("4e-7", "3e-7", "1.5", "0.02"),
    Units("1", "1e-9", size="1e-12"),
    Units("0", "1e9"),
    Units("-1e12", "2e12", size="1e12"),
    Units("2e11", "1e11", size="1e18"),
    Units("2e11", "100", shift="1e9"),
    Units("-1", "2", rel_eps=1e-8),
]
# Tiny, huge and far from the origin. Solvers and verifiers are given all the rest too.
FEW_UNITS = UNITS[0], UNITS[3], UNITS[5]
