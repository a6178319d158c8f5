"""A query as VNN-LIB text."""

from __future__ import annotations

import json
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from fractions import Fraction

from .query import Query

OPENING = '; X_0 is "'  # of every property that polyrelu writes


def property_text(query: Query, digest: str, *, version: str, refute: bool) -> str:
    """Asks for a point where a condition fails. Each number is rounded so that the answer carries over."""
    cell = "{}_{}" if version == "1.0" else "{}[0, {}]"
    inputs = [cell.format("X", k) for k in range(len(query.inputs))]
    outputs = [cell.format("Y", k) for k in range(len(query.outputs))]
    looping = any(quantity.step > 1 for quantity in query.outputs)

    def at(step: int) -> str:
        return f" at step {step}" if looping else ""

    lines = []
    for symbol, (name, step, port) in zip(inputs + outputs, query.inputs + query.outputs, strict=True):
        units = f", which is {float(port.offset)} + {float(port.scale)} * {symbol}"
        scaled = port.offset != 0 or port.scale != 1
        lines.append(f"; {symbol} is {json.dumps(name)}{at(step)}{units if scaled else ''}")
    lines.append(f"; the network's SHA-256 is {digest}")

    failures = []
    for text, step, output, floor, threshold in query.conditions:
        failures.append(
            f"({'<=' if floor else '>='} {outputs[output]} {_decimal(threshold, up=floor != refute)})"
        )
        meaning = "sat there refutes" if refute else "unsat proves"
        lines.append(f"; {failures[-1]}: {meaning} {json.dumps(text)}{at(step)}")
    if len(failures) > 1:
        failures = [f"(or {' '.join(f'(and {failure})' for failure in failures)})"]

    if version == "1.0":
        lines += [f"(declare-const {symbol} Real)" for symbol in inputs + outputs]
    else:
        lines += [
            "(vnnlib-version <2.0>)",
            "(declare-network polyrelu",
            f"    (declare-input X real [1, {len(inputs)}])",
            f"    (declare-output Y real [1, {len(outputs)}]))",
        ]
    for symbol, (_, _, port) in zip(inputs, query.inputs, strict=True):
        inward = refute and Fraction(_decimal(port.lo, up=True)) <= port.hi
        lines += [
            f"(assert (>= {symbol} {_decimal(port.lo, up=inward)}))",
            f"(assert (<= {symbol} {_decimal(port.hi, up=not inward)}))",
        ]
    return "\n".join([*lines, *(f"(assert {failure})" for failure in failures), ""])


def _decimal(value: Fraction, *, up: bool) -> str:
    """A plain decimal, since Marabou silently misreads a quotient."""
    context = Context(prec=20, rounding=ROUND_CEILING if up else ROUND_FLOOR)
    text = f"{context.divide(value.numerator, value.denominator):f}"
    return text if "." in text else f"{text}.0"
