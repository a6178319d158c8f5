"""What a model claims, and how a file's metadata holds the claim."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from decimal import Decimal
from fractions import Fraction
from typing import Any

from ..errors import InputError, listing
from ..function.formula import Formula
from ..function.problem import Box, Problem
from ..limits import MAX_NUMBER_BITS, MAX_OUTPUTS, MAX_VARIABLES

FORMATS = ("1", "2")  # the second adds functions, and hints for them


@dataclass(frozen=True)
class Statement:
    """The claim: on the box, each output is within its bound of the polynomial.

    With `clamp`, it holds at every finite point, for the polynomial at the nearest point of the box.
    """

    variables: tuple[str, ...]
    box: Box
    outputs: tuple[str, ...]
    eps: tuple[float, ...]
    bound: tuple[float, ...]
    clamp: bool = False


def to_metadata(statement: Statement, polynomial: Formula) -> dict[str, str]:
    """The polynomial has a key of its own, so that running a model need not read it."""
    data = vars(statement) | {"box": [[_text(lo), _text(hi)] for lo, hi in statement.box]}
    return {
        "polyrelu.format": FORMATS[-1],
        "polyrelu.statement": json.dumps(data),
        "polyrelu.polynomial": json.dumps(polynomial.to_json(), separators=(",", ":")),
    }


@contextmanager
def reading(part: str) -> Iterator[None]:
    """Turn whatever malformed metadata raises into an error that names the part."""
    try:
        yield
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as fault:
        raise InputError(f"the model's {part} is malformed: {str(fault)[:200]}") from fault


def parse(text: str) -> Any:
    """JSON with no repeated key, which two readers could settle in two ways."""

    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            raise ValueError("a key is given twice")
        return found

    return json.loads(text, object_pairs_hook=mapping)


def read_statement(metadata: Mapping[str, str]) -> Statement:
    version = metadata.get("polyrelu.format")
    if version is None:
        raise InputError("this ONNX file was not written by polyrelu compile: its metadata holds no claim")
    if version not in FORMATS:
        raise InputError(
            f"unknown model format {version[:20]!r}; this polyrelu reads formats {listing(FORMATS)}"
        )
    with reading("statement"):
        data = parse(metadata["polyrelu.statement"])
        if unknown := data.keys() - {field.name for field in fields(Statement)}:
            raise ValueError(f"it claims something called {min(unknown)!r}")
        if not all(type(side) is list for side in data["box"]) or len(data["box"]) > MAX_VARIABLES:
            raise ValueError("the box is not a list of ranges")
        statement = Statement(
            _names(data["variables"], MAX_VARIABLES),
            tuple((_rational(lo), _rational(hi)) for lo, hi in data["box"]),
            _names(data["outputs"], MAX_OUTPUTS),
            _numbers(data["eps"]),
            _numbers(data["bound"]),
            data["clamp"],
        )
        if len(statement.box) != len(statement.variables) or any(lo > hi for lo, hi in statement.box):
            raise ValueError("the box does not give each variable a range")
        claims = list(zip(statement.outputs, statement.bound, statement.eps, strict=True))
        if not all(0 <= bound <= eps < math.inf for _, bound, eps in claims):
            raise ValueError("a bound is not between 0 and its tolerance")
        if not isinstance(statement.clamp, bool):
            raise ValueError("clamp is neither true nor false")
    return statement


def read_problem(metadata: Mapping[str, str]) -> Problem:
    claim = read_statement(metadata)
    with reading("formula"):
        polynomial = Formula.from_json(parse(metadata["polyrelu.polynomial"]), len(claim.variables))
        if len(polynomial.roots) != len(claim.outputs):
            raise ValueError("it does not have one root for each output")
    return Problem(claim.variables, claim.box, claim.outputs, polynomial)


def _names(names: Any, limit: int) -> tuple[str, ...]:
    if not isinstance(names, list) or not 0 < len(set(names)) == len(names) <= limit:
        raise ValueError(f"names must be distinct, and number 1 to {limit:,}")
    if not all(name.strip() and name.isprintable() for name in names):
        raise ValueError("a name is blank or holds control characters")
    return tuple(names)


def _numbers(values: Any) -> tuple[float, ...]:
    if type(values) is not list or not all(type(value) in (int, float) for value in values):
        raise ValueError("a bound or a tolerance is not a number")
    return tuple(map(float, values))


def _text(value: Fraction) -> str:
    """Through Decimal, here and in `_rational`, because Python refuses to convert long integers."""
    return f"{Decimal(value.numerator)}/{Decimal(value.denominator)}".removesuffix("/1")


def _rational(text: str) -> Fraction:
    # Not Fraction(text), which would work through an exponent such as 1e999999999.
    digits = f"[0-9]{{1,{MAX_NUMBER_BITS // 3}}}"
    if not re.fullmatch(f"-?{digits}(/{digits})?", text):
        raise ValueError(f"the end {text[:40]!r} is not a ratio of whole numbers within the limit")
    value = Fraction(*(int(Decimal(part)) for part in text.split("/")))
    float(value)  # raises if it is out of range
    return value
