"""Claims about the polynomial, as VNN-LIB queries about the network."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from fractions import Fraction
from typing import NamedTuple

from polyrelu_runtime.errors import InputError
from polyrelu_runtime.file.statement import Statement

CLAIM = re.compile(r"(.*?)(<=|>=|[<>≤≥])\s*([-+]?(?:\d{1,400}\.?\d{0,400}|\.\d{1,400})(?:[eE][-+]?\d{1,3})?)")


class Claim(NamedTuple):
    """Everywhere in the box, the output is above the threshold (`floor`) or below it."""

    output: int
    floor: bool
    threshold: Fraction


def parse_claim(text: str, outputs: Sequence[str]) -> Claim:
    """Read `f >= -0.02`. The name may be left out where there is one output."""
    match = CLAIM.fullmatch(text.strip().replace("−", "-"))
    if not match:
        raise InputError(f"cannot read the claim {text!r}; write it like '{outputs[0]} >= -0.02'")
    name = match[1].strip() or (outputs[0] if len(outputs) == 1 else "")
    if name not in outputs:
        raise InputError(f"the claim {text!r} must begin with an output: {', '.join(outputs[:20])}")
    return Claim(outputs.index(name), match[2][0] in ">≥", Fraction(match[3]))


def query(
    statement: Statement, claims: Sequence[str], *, version: str, refute: bool, batch: int | None
) -> str:
    """A query for a point where a claim fails. Each number is rounded so that the answer carries over.

    Thresholds move by the bound: towards the network's values, so that `unsat` proves every claim
    for the polynomial, or with `refute` away from them, so that `sat` is a true counterexample.
    """
    if version not in ("1.0", "2.0"):
        raise InputError(f"unknown VNN-LIB version {version!r}; choose 1.0 or 2.0")
    if refute and not claims:
        raise InputError("there is no claim to refute")
    if batch not in (None, 1):
        raise InputError(f"a verifier takes one point, but the model has a fixed batch of {batch}")
    cell = "{}_{}" if version == "1.0" else "{}[0, {}]"
    inputs = [cell.format("X", k) for k in range(len(statement.variables))]
    outputs = [cell.format("Y", k) for k in range(len(statement.outputs))]

    names = zip(inputs + outputs, statement.variables + statement.outputs, strict=True)
    lines = [f"; {symbol} is {json.dumps(name)}" for symbol, name in names]
    meaning = "sat refutes one of" if refute else "unsat proves"
    lines += [f"; for the polynomial, {meaning}: {json.dumps(list(claims))}"] if claims else []
    if version == "1.0":
        lines += [f"(declare-const {symbol} Real)" for symbol in inputs + outputs]
    else:
        lines += [
            "(vnnlib-version <2.0>)",
            "(declare-network polyrelu",
            f"    (declare-input X real [1, {len(inputs)}])",
            f"    (declare-output Y real [1, {len(outputs)}]))",
        ]
    for symbol, (lo, hi) in zip(inputs, statement.box, strict=True):
        inward = refute and Fraction(_decimal(lo, up=True)) <= hi
        lines += [
            f"(assert (>= {symbol} {_decimal(lo, up=inward)}))",
            f"(assert (<= {symbol} {_decimal(hi, up=not inward)}))",
        ]

    failures = []
    for k, floor, threshold in (parse_claim(text, statement.outputs) for text in claims):
        up, shift = floor != refute, Fraction(statement.bound[k])
        if refute:  # version 1.0 has no strict inequality, and a tie refutes nothing
            shift += Fraction(statement.eps[k]) / 1000
        moved = _decimal(threshold + shift if up else threshold - shift, up=up)
        failures.append(f"({'<=' if floor else '>='} {outputs[k]} {moved})")
    if len(failures) > 1:
        failures = [f"(or {' '.join(f'(and {failure})' for failure in failures)})"]
    return "\n".join([*lines, *(f"(assert {failure})" for failure in failures), ""])


def _decimal(value: Fraction, *, up: bool) -> str:
    """A plain decimal, since Marabou silently misreads a quotient."""
    context = Context(prec=20, rounding=ROUND_CEILING if up else ROUND_FLOOR)
    text = f"{context.divide(value.numerator, value.denominator):f}"
    return text if "." in text else f"{text}.0"
