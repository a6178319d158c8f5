"""Single numbers that users give, as text or as Python objects: ends of boxes, tolerances, coefficients."""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import contextmanager, suppress
from decimal import Decimal
from fractions import Fraction
from numbers import Rational, Real
from typing import Any

from polyrelu_runtime.errors import InputError, listing
from polyrelu_runtime.function.formula import Builder
from polyrelu_runtime.function.problem import Problem

from . import numerals
from .document import Document, brief
from .names import Names, checked


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Say in front of an error what was being read."""
    try:
        yield
    except InputError as fault:
        raise InputError(f"{subject}: {fault}") from None


def items(value: Any) -> list[Any] | None:
    """The members of an ordered collection, such as a list or an array. None for all else, tables too."""
    if isinstance(value, str | bytes | Mapping | Set) or not hasattr(value, "__len__"):
        return None
    return None if getattr(value, "ndim", 1) == 0 or hasattr(value, "columns") else list(value)


def named(value: Any) -> Any:
    """A pandas Series whose labels are names, as a mapping. Anything else as it is."""
    if hasattr(value, "iloc") and value.ndim == 1 and any(isinstance(label, str) for label in value.index):
        return dict(zip(checked(value.index, limit=len(value)), value, strict=True))
    return value


def exact(value: Any) -> Fraction:
    """A coefficient. A float means its exact binary value, which is what its library computes with."""
    if isinstance(value, str | Decimal):
        return constant(str(value))
    if isinstance(value, bool) or not isinstance(value, Real):
        raise InputError(f"{brief(value)} is not a real number")
    if isinstance(value, Rational):
        return Fraction(int(value.numerator), int(value.denominator))
    if not math.isfinite(value):
        raise InputError(f"{value} is not a finite number")
    binary: Any = value if hasattr(value, "as_integer_ratio") else float(value)
    return Fraction(*binary.as_integer_ratio())


def typed(value: Any, towards: float = 0) -> Fraction:
    """A number that somebody typed, within float64's range. A float means its shortest decimal."""
    if getattr(value, "shape", None) == () and hasattr(value, "item"):  # an array of no dimensions
        value = value.item()
    if isinstance(value, str):
        number = constant(value, towards)
    elif isinstance(value, Real) and not isinstance(value, Rational) and math.isfinite(value):
        number = constant(repr(float(value)))
    else:
        number = exact(value)
    if abs(number) > sys.float_info.max or number.denominator.bit_length() > 4 * sys.float_info.max_exp:
        raise InputError("a number is too large or too fine for float64")
    return number


def constant(text: str, towards: float = 0) -> Fraction:
    """The value of an expression without variables. An irrational one becomes the next float `towards`."""
    if simple := re.fullmatch(r"\s*(-?)([0-9]+(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?)\s*", text):
        return numerals.value(simple[2]) * (-1 if simple[1] else 1)

    from .calls import settled
    from .grammar import Parser
    from .statements import formulas
    from .words import PI, PI_WORDS, Vocabulary

    build, found = Builder(), settled(formulas(Document(text)), ()) if text.strip() else []
    words = {lexeme.text for formula in found for lexeme in formula.lexemes if lexeme.kind == "WORD"}
    if len(found) != 1 or found[0].name or words.difference(PI_WORDS):
        hint = "; Euler's number is exp(1)" if "e" in words else ""
        raise InputError(f"{brief(text)} is not a finite number{hint}")
    meanings = Vocabulary(found, (), ()).meanings
    root = Parser(build, meanings, {PI: build.pi()}.__getitem__).parse(found[0])
    if (rational := build.rational(root)) is not None:
        return rational

    from polyrelu_runtime.function.domain import require_defined
    from polyrelu_runtime.function.intervals import UndefinedError, enclose, fraction

    require_defined(problem := Problem((), (), (text,), build.finish([root])))
    with suppress(UndefinedError):
        (ends,) = enclose(problem.formula, [])
        lo, hi = fraction(ends.lo), fraction(ends.hi)
        if lo == hi:
            return lo
        if lo <= 0 <= hi:
            raise InputError(f"{brief(text)} cannot be told from zero; write 0 if that is meant")
        if abs(lo) < sys.float_info.max / 2 and hi - lo < abs(lo) / 2**60:
            return Fraction(repr(math.nextafter(float(lo), towards)))
    raise InputError(f"{brief(text)} cannot be held in float64")


def read_eps(eps: object, outputs: Sequence[str]) -> tuple[float, ...]:
    """A tolerance for each output, from one number, a sequence, or a mapping by name."""
    if isinstance(eps, str) and eps.count("=") == eps.count(",") + 1 > 1:  # f=0.01,g=1e-4
        pairs = [part.partition("=")[::2] for part in eps.split(",")]
        if len(eps := {name.strip(): value for name, value in pairs}) < len(pairs):
            raise InputError("eps names an output twice")
    if isinstance(eps := named(eps), Mapping):
        names = Names(outputs)
        given = {names.find(str(name)): value for name, value in eps.items()}
        if None in given or not len(given) == len(eps) == len(outputs):
            raise InputError(f"eps names {listing(map(str, eps))}, but the outputs are {listing(outputs)}")
        values = [given[k] for k in range(len(outputs))]
    elif (listed := items(eps)) is None:
        return (_tolerance(eps),) * len(outputs)
    elif len(values := listed) != len(outputs):
        raise InputError(f"eps has {len(values)} numbers, but the outputs are {listing(outputs)}")
    return tuple(map(_tolerance, values))


def _tolerance(value: object) -> float:
    with about("the tolerance"):
        number = typed(value)
    if number <= 0:
        raise InputError(f"the tolerance must be positive, not {value}")
    if not float(number):
        raise InputError(f"the tolerance {brief(value)} is too small for float64")
    return float(number)
