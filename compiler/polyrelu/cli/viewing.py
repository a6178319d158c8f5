"""What `inspect` and `report` share: each takes a saved model, or a formula with `compile`'s options."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from polyrelu_runtime.errors import InputError

from . import arguments as arg
from . import terminal

if TYPE_CHECKING:
    from ..views.inspection import Inspection

FormulaOrModel = Annotated[
    str, Argument(metavar="FORMULA|MODEL", help="What `compile` takes, or an .onnx file that it wrote.")
]
Only = Annotated[
    list[str] | None,
    Option(
        metavar="NAME",
        help="Repeatable: the outputs whose error is itemised and plotted. [default: the first 16]",
    ),
]


class Viewed:
    """Reads the input and checks the options. Nothing is compiled or proven until `gather`."""

    def __init__(self, word: str, only: Sequence[str], options: dict[str, Any]) -> None:
        from polyrelu_runtime.file.container import read_bytes

        from ..frontend.source import is_compiled, is_onnx

        self.only, self.saved = only, is_onnx(Path(word)) and is_compiled(read_bytes(word), word)
        self.path: Path | None = Path(word)
        if self.saved:
            for name, option in arg.COMPILING.items():
                if options[name] != option.default:
                    flag = f"--{name.replace('_', '-')}"
                    raise InputError(f"{flag} is for compiling, but {word} is compiled already")
            return
        from ..api import job
        from ..frontend import read
        from ..views.inspection import choose

        source = read(word, domain=options.pop("domain"), variables=options.pop("variables"))
        self.path, self.job = source.path, job(source, **options)
        choose(source.problem.outputs, only)

    def gather(self) -> Inspection:
        from ..inspections import of_file, of_job
        from ..views.inspection import choose

        with terminal.progress() as progress:
            inspection = of_file(self.path) if self.saved and self.path else of_job(*self.job, progress)
        choose(inspection.problem.outputs, self.only)  # refuses an unknown name before anything is shown
        return replace(inspection, only=self.only)
