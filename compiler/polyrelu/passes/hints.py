"""A plan as the checker is to see it. It numbers only the squares and knots, and scales their operands."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from polyrelu_runtime.file.certificate import (
    ATOM,
    CLAIM,
    CUT,
    LINK,
    NEURON,
    PART,
    PRODUCT,
    REWRITE,
    Certificate,
)
from polyrelu_runtime.proof.parts import RESULT

from ..ir.plan import Plan
from ..ir.program import ONE, Form, Inner, Span, substitute, unit_scale

MARGIN = (
    0.004  # of the width, at each end of a range that the checker asks for, so that it need not ask again
)


def hints(plan: Plan) -> Certificate:
    """All but the hints for single neurons, which have no places before `pad`."""
    program, number = plan.program, {value: k for k, value in enumerate(plan.gadgets)}
    gain = {value: gadget.gain for value, gadget in plan.gadgets.items()}
    claims = [tuple(sorted(gain[value] * end for end in plan.spans[value])) for value in number]
    products = [
        (node, number[value], weight / plan.scale(value), left * gain[value], right * gain[value])
        for node, value, weight, left, right in program.products
    ]
    found = Certificate(np.empty(0, NEURON), np.array(claims, ATOM), np.array(products, PRODUCT))
    if not (schedule := program.schedule):
        return found
    parts = [
        (node, operand, part.slack) for node, part in schedule.parts.items() for operand in part.operands
    ]
    return replace(
        found,
        schedule=schedule.formula,
        parts=np.array(parts, PART),
        links=np.array([link for inner in program.inners for link in _links(plan, inner, number)], LINK),
        cuts=np.array([(side,) for side in schedule.cuts], CUT),
        claims=np.array([(node, *span) for node, span in schedule.claims.items()], CLAIM),
        rewrites=np.array([tuple(rewrite) for rewrite in schedule.rewrites], REWRITE),
    )


def _links(plan: Plan, inner: Inner, number: Mapping[int, int]) -> Iterator[tuple[int, int, int, float]]:
    """How each of a part's atoms reads its operands, and how its result reads those and the atoms."""
    program = inner.program
    outer = dict(zip(program.values_of("square", "knot"), inner.values, strict=True))
    # Sums are written out, and scaled inputs are put back in the operands' own units.
    plain: dict[int, Form] = {
        i: {i: weight, ONE: bias} for i, (weight, bias) in enumerate(unit_scale(program.box))
    }
    for value in program.values_of("sum"):
        plain[value] = substitute(program.numbered[value].form, plain)
    for node, output in zip(inner.nodes, program.outputs, strict=True):
        for value in outer.keys() & program.needed_by(output):
            form, gain = substitute(program.numbered[value].form, plain), plan.gadgets[outer[value]].gain
            read = [i for i in range(program.inputs) if i in form] or [0]
            yield from ((node, number[outer[value]], 1 + i, gain * form.get(i, 0.0)) for i in read)
        for value, weight in substitute(output, plain).items():
            if value in outer:
                yield (
                    node,
                    RESULT,
                    1 + program.inputs + number[outer[value]],
                    weight / plan.scale(outer[value]),
                )
            else:
                yield node, RESULT, 1 + value, weight


def asked_spans(plan: Plan, needed: Mapping[int, Span]) -> dict[int, Span]:
    """The ranges that the checker asks for, by the program's values and in its units."""
    values, spans = list(plan.gadgets), {}
    for number, ends in needed.items():
        lo, hi = sorted(end / plan.gadgets[values[number]].gain for end in ends)
        spans[values[number]] = (lo - MARGIN * (hi - lo), hi + MARGIN * (hi - lo))
    return spans
