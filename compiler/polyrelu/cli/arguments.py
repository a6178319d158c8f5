"""The arguments that several commands share."""

import re
from collections.abc import Callable
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

from polyrelu_runtime.errors import InputError

Model = Annotated[Path, Argument(metavar="MODEL", help="An .onnx file that polyrelu wrote.")]
Domain = Annotated[
    list[str] | None,
    Option(metavar="x=LO:HI", help="Repeatable; LO:HI alone sets every variable. [default: -1:1]"),
]
Variables = Annotated[str | None, Option(metavar="x,y", help="Declare the names, in input order.")]
Providers = Annotated[
    list[str] | None, Option(metavar="NAME", help="An onnxruntime execution provider. Repeatable.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]


def output(default: str) -> Any:
    return Option("-o", "--output", metavar="FILE", help=f"- is standard output. [default: {default}]")


def _compiling(
    *,
    eps: Annotated[
        str | None,
        Option(metavar="E", help="The largest absolute error allowed in the box, or f=E,g=E by output."),
    ] = None,
    rel_eps: Annotated[
        str | None,
        Option(metavar="R", help="The same, as a share of each output's half-range. [default: 1e-3]"),
    ] = None,
    domain: Domain = None,
    variables: Variables = None,
    strategy: Annotated[
        str, Option(metavar="best|textbook", help="Search for the smallest network, or follow the theorem.")
    ] = "best",
    eta: Annotated[
        str | None, Option(metavar="H", help="The textbook's block error, in place of --eps.")
    ] = None,
    effort: Annotated[
        int, Option("-O", "--effort", metavar="0|1|2", help="Search effort: quick, default or long.")
    ] = 1,
    max_depth: Annotated[int | None, Option(metavar="N", help="At most N affine layers.")] = None,
    dtype: Annotated[
        str,
        Option(metavar="auto|float32|float64", help="auto: float32, unless unprovable or a quarter larger."),
    ] = "auto",
    layout: Annotated[
        str, Option(metavar="auto|mlp|packed", help="auto: mlp, unless its dense matrices pass 64 MB.")
    ] = "auto",
    clamp: Annotated[bool, Option("--clamp", help="Clip the inputs to the box, inside the network.")] = False,
    batch: Annotated[int | None, Option(metavar="N", help="A fixed batch size.")] = None,
) -> None:
    """Only the signature matters."""


COMPILING = signature(_compiling).parameters


def compiling(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options of `compile`, which arrive in its `**options`."""
    own = signature(command, eval_str=True).parameters.values()
    named = [parameter for parameter in own if parameter.kind != Parameter.VAR_KEYWORD]
    vars(command)["__signature__"] = Signature([*named, *COMPILING.values()])
    return command


class FormulaCommand(TyperCommand):
    """A command whose one argument may begin with a minus sign.

    The usual parser would read `-2*flow` as a bundle of short options that ends in `-o w`.
    """

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        known: list[Any] = [option for option in self.get_params(ctx) if option.param_type_name == "option"]
        is_flag = {name: option.is_flag for option in known for name in option.opts}
        options, others, words = list[str](), list[str](), iter(args)
        for word in words:
            if word == "--":
                others += words
            elif word in is_flag and not is_flag[word]:
                if (value := next(words, None)) is None:
                    raise InputError(f"{word} needs a value")
                options += [word, value]
            elif word.partition("=")[0] in is_flag or re.fullmatch("-O[0-9]+", word):
                options.append(word)
            else:
                others.append(word)
        if len(others) > 1:
            unknown = [word.partition("=")[0] for word in others if re.match("--[a-z]", word)]
            raise InputError(
                f"no such option: {unknown[0]}; see --help"
                if unknown
                else f"expected one formula, but got {len(others)} arguments, of which the second is "
                f"{others[1][:40]!r}; put the expression in quotes, or see --help for the options"
            )
        return super().parse_args(ctx, [*options, "--", *others])
