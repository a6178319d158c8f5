"""polyrelu compile"""

from __future__ import annotations

import json
import logging
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from polyrelu_runtime.files import replacing

from . import arguments as arg
from . import terminal


@arg.compiling
def command(
    formula: Annotated[
        str,
        Argument(
            metavar="FORMULA",
            help="An expression, a .json or .txt file, an .onnx network, or - for standard input.",
        ),
    ],
    output: Annotated[
        Path | None, arg.output("NAME.onnx for a file, NAME.relu.onnx for a network, or polyrelu.onnx")
    ] = None,
    as_json: arg.Json = False,
    verbose: Annotated[
        bool,
        Option("-v", "--verbose", help="List each candidate, its sizes and its outcome, on standard error."),
    ] = False,
    **options: Any,
) -> None:
    """Compile a formula or a network to an ONNX ReLU network, and prove its error bound."""
    from ..frontend.source import is_onnx, read

    if verbose:
        logging.basicConfig(format="%(message)s")
        logging.getLogger("polyrelu").setLevel(logging.INFO)
    with nullcontext() if formula == "-" else terminal.progress():  # a spinner would disturb typing
        source = read(formula, domain=options.pop("domain"), variables=options.pop("variables"))
    suffix = ".relu.onnx" if source.path and is_onnx(source.path) else ".onnx"
    path = output or Path(f"{source.path.stem if source.path else 'polyrelu'}{suffix}")
    # Opened first, so that a path that cannot be written is refused before the search.
    with replacing(path, source.path) as stream, terminal.progress() as progress:
        from ..api import job
        from ..driver import compile_problem
        from ..model import Model
        from ..views.summary import labelled

        model = Model(compile_problem(*job(source, **options), progress))
        stream.write(model.to_bytes())
    if as_json:
        terminal.tell(json.dumps(model.to_json() | {"file": str(path)}), path)
    else:
        terminal.tell(f"{model}\n{labelled([('file', [str(path)])])}", path)
