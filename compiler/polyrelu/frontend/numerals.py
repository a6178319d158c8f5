"""Numbers as they are written: exact decimals, with a point or a comma, in any exponent notation."""

from __future__ import annotations

import re
from collections.abc import Collection
from decimal import Decimal
from fractions import Fraction

from polyrelu_runtime.errors import InputError

from .document import brief
from .limits import MAX_DIGITS

_MANTISSA = r"[0-9]+(?:(?:[.,]|\{,\})[0-9]+)+|[0-9]+\.(?!\.)|\.?[0-9]+"
# Mathematica marks precision with backticks and the exponent with *^. Fortran's D needs a decimal point.
NUMERAL = (
    r"(?:[0-9]+\.[0-9]*|\.[0-9]+)[dD][-+]?[0-9]+"
    rf"|(?:{_MANTISSA})(?:`+[0-9.]*)?(?:(?:[eE]|\*\^)[-+]?[0-9]+)?"
)
_PARTS = re.compile(r"([0-9.,{}]+)(?:`+[0-9.]*)?(?:([eEdD]|\*\^)([-+]?[0-9]+))?")
_GROUPED = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")


def parts(numeral: str) -> tuple[str, str, str]:
    """A numeral's mantissa, exponent mark and exponent. The last two may be empty."""
    match = _PARTS.fullmatch(numeral)
    assert match
    mantissa, mark, exponent = match.groups("")
    return mantissa.replace("{,}", ","), mark, exponent


def may_be_thousands(numeral: str) -> bool:
    """Whether the mark in a numeral such as 1,250 or 1.250 could group thousands."""
    return _GROUPED.fullmatch(numeral) is not None


def comma_doubt(numerals: Collection[str]) -> tuple[str, str] | None:
    """A numeral whose comma need not mark decimals, given the others in the same text, and why."""
    commas = [numeral for numeral in numerals if "," in numeral]
    for numeral in commas:
        if numeral.count(",") > 1 or "." in parts(numeral)[0]:
            return numeral, f"{brief(numeral)} has more than one mark; write it without thousands separators"
    if commas and all(may_be_thousands(numeral.replace("{,}", ",")) for numeral in commas):
        whole, _, rest = parts(commas[0])[0].partition(",")
        fix = f"write {whole}.{rest} or {whole}{rest}"
        return commas[0], f"the comma in {commas[0]} may mark decimals or thousands; {fix}"
    if commas and (point := next((n for n in numerals if re.search(r"\.[0-9]", parts(n)[0])), None)):
        return commas[0], f"{brief(commas[0])} has a comma but {brief(point)} a point; use one decimal mark"
    return None


def value(numeral: str) -> Fraction:
    """The exact value. A comma marks decimals."""
    mantissa, _, exponent = parts(numeral)
    if len(numeral) > MAX_DIGITS:
        raise InputError(f"a number passes the limit of {MAX_DIGITS:,} digits")
    if abs(int(exponent or 0)) > MAX_DIGITS:
        raise InputError(f"the exponent of {brief(numeral)} passes the limit of ±{MAX_DIGITS:,}")
    if mantissa.count(".") > 1:
        raise InputError(f"{brief(numeral)} has more than one decimal point")
    return Fraction(*Decimal(f"{mantissa.replace(',', '.')}e{exponent or 0}").as_integer_ratio())
