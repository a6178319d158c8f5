"""polyrelu verify"""

from __future__ import annotations

import re
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from typer import Option

from polyrelu_runtime.errors import InputError

from . import arguments as arg

if TYPE_CHECKING:
    from polyrelu_runtime import Proof

SAME_BOX = "the variables, their order and the box are as compile would read them from the same arguments"
NOT_LETTERS = "[π·ªº\u02b0-\u02ff\u1d2c-\u1dbf\u2070-\u207f]"  # Python allows them in names
ASSUMED = (
    "inputs rounded to {dtype}, and each layer computed in {dtype} with round-to-nearest,",
    "in any order, with or without fused multiply-add or flushed subnormals; or exact arithmetic",
)


def command(
    model: arg.Model,
    against: Annotated[
        str | None,
        Option(metavar="FORMULA", help="Also confirm the formula and the box, read as compile reads them."),
    ] = None,
    domain: arg.Domain = None,
    variables: arg.Variables = None,
    full: Annotated[bool, Option("--full", help="Do not shorten a long statement.")] = False,
) -> None:
    """Prove a model's error bound from its file alone, and print what was proven."""
    from polyrelu_runtime import verify

    from ..views.summary import labelled, statement_rows

    confirmed: list[str] = []
    if against is not None:
        from ..identity import verify_against

        proof, matches = verify_against(model, against, domain=domain, variables=variables)
        confirmed = [*dict.fromkeys(match.value for match in matches), SAME_BOX]
    elif domain or variables:
        raise InputError("--domain and --variables describe the formula given with --against")
    else:
        proof = verify(model)
    rows = statement_rows(_quoted(proof), full)
    assumed = [line.format(dtype=proof.network.dtype) for line in ASSUMED]
    print(labelled([*rows, ("assuming", assumed), ("against", confirmed), ("proven", [str(model)])]))


def _quoted(proof: Proof) -> Proof:
    """With quotes around any name that could pass for mathematics, such as a variable called x^2."""

    def shown(names: tuple[str, ...]) -> tuple[str, ...]:
        stems = (re.sub(r"(\[[0-9]+\])+$", "", name) for name in names)
        plain = (stem.isidentifier() and not re.search(NOT_LETTERS, stem) for stem in stems)
        return tuple(name if fine else repr(name) for name, fine in zip(names, plain, strict=True))

    variables, outputs = shown(proof.problem.variables), shown(proof.problem.outputs)
    return replace(
        proof,
        problem=replace(proof.problem, variables=variables, outputs=outputs),
        statement=replace(proof.statement, variables=variables, outputs=outputs),
    )
