"""polyrelu inspect"""

from __future__ import annotations

import json
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from polyrelu_runtime.errors import InputError
from polyrelu_runtime.files import replacing

from . import arguments as arg
from . import viewing

if TYPE_CHECKING:
    from ..views.inspection import Inspection


class Format(StrEnum):
    text = "text"
    json = "json"
    dot = "dot"
    svg = "svg"


@arg.compiling
def command(
    source: viewing.FormulaOrModel,
    after: Annotated[
        str | None,
        Option(
            metavar="PASS",
            help="Show the graph after lower, schedule, square, budget, expand, pad or count; or all.",
        ),
    ] = None,
    form: Annotated[Format | None, Option("--format", help="[default: by the suffix of -o, or text]")] = None,
    output: Annotated[Path | None, arg.output("-")] = None,
    neurons: Annotated[
        bool, Option("--neurons", help="dot and svg: a box for every neuron, not for each lane.")
    ] = False,
    full: Annotated[bool, Option("--full", help="text: do not shorten long tables.")] = False,
    only: viewing.Only = None,
    as_json: arg.Json = False,
    **options: Any,
) -> None:
    """Show the graph after each pass, and where the parameters and the error go."""
    from ..passes import NAMES

    if after not in (None, "all", *NAMES):
        raise InputError(f"there is no pass named {after!r}; choose {', '.join(NAMES)} or all")
    if as_json and form not in (None, Format.json):
        raise InputError(f"--json and --format {form} disagree; give only one")
    suffix = "json" if as_json else output.suffix[1:].lower() if output else ""
    if not form and suffix in ("png", "jpg", "pdf", "html"):
        raise InputError(f"inspect writes text, json, dot or svg, not {suffix}; for a page, use report")
    chosen = form or Format.__members__.get(suffix, Format.text)
    viewed = viewing.Viewed(source, only or (), options)
    with replacing(output or "-", viewed.path) as stream:
        stream.writelines(
            f"{line}\n".encode() for line in _lines(viewed.gather(), after, chosen, neurons, full)
        )


def _lines(
    inspection: Inspection, after: str | None, form: Format, neurons: bool, full: bool
) -> Iterable[str]:
    from ..views.drawing import to_svg

    single = after not in (None, "all")
    if single and after not in inspection.stages:
        held = "schedule and its square program" if "schedule" in inspection.stages else "square program"
        raise InputError(f"this saved model holds only its {held}; for {after}, inspect the formula")
    names = [after] if after and single else list(inspection.stages)
    if form == Format.text:
        return inspection.sections(names if after else (), overview=not single, full=full)
    if form == Format.json:
        data = inspection.stages[names[0]].to_json() if single else inspection.to_json(graphs=bool(after))
        return [json.dumps(data)]
    if form == Format.dot:
        return [inspection.stages[name].to_dot(neurons) for name in names]
    return [to_svg([inspection.stages[name].picture(neurons) for name in names])]
