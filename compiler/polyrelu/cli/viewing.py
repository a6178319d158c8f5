"""What `inspect` and `report` share: each takes a saved model, or a polynomial with `compile`'s options."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from polyrelu_runtime.errors import InputError

from . import arguments as arg

if TYPE_CHECKING:
    from ..views.subject import Subject

PolyOrModel = Annotated[
    list[str], Argument(metavar="POLY|MODEL", help="What `compile` takes, or an .onnx file that it wrote.")
]
Only = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="Repeatable: the outputs whose error is shown. [default: the first 16]"),
]
READING = ("domain", "variables")
COMPILING = ("eps", "rel_eps", "eta", "strategy", "effort", "max_depth", "dtype", "layout", "clamp", "batch")


class Request:
    """Reads the input and checks the options. Nothing is compiled or proven until `gather`."""

    def __init__(self, context: Context) -> None:
        given = context.params
        word, self.only = arg.one_polynomial(given["source"]), given["only"] or ()
        self.saved = word.lower().endswith(".onnx")
        self.path: Path | None = Path(word)
        if self.saved:
            for option in context.command.params:
                if option.name in READING + COMPILING and (given[option.name] or None) != (
                    option.default or None
                ):
                    raise InputError(f"{option.opts[-1]} is for compiling, but {word} is compiled already")
            return
        from ..api import job
        from ..frontend import read
        from ..views.subject import choose

        source = read(word, **{name: given[name] or None for name in READING})
        self.path, self.job = source.path, job(source, **{name: given[name] for name in COMPILING})
        choose(source.problem.outputs, self.only)

    def protect(self, output: Path | None) -> None:
        if self.path and output and self.path.exists() and output.exists() and output.samefile(self.path):
            raise InputError(f"{output} is the input; choose another name for the output")

    def gather(self) -> Subject:
        from ..subjects import of_file, of_job

        with arg.progress() as progress:
            subject = of_file(self.path) if self.saved and self.path else of_job(*self.job, progress)
        return replace(subject, only=self.only)
