"""The compiler's entry point for Python."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from polyrelu_runtime.errors import InputError
from polyrelu_runtime.function.problem import Problem

from .driver import Tolerance, compile_problem
from .frontend import Source, read, read_eps
from .frontend.values import about
from .model import Model
from .options import Options
from .search.ranking import Progress

DEFAULT_REL_EPS = 1e-3


class Job(NamedTuple):
    problem: Problem
    eps: Tolerance | None
    rel_eps: Tolerance
    options: Options


def job(source: Source, eps: Any = None, rel_eps: Any = None, eta: Any = None, **options: Any) -> Job:
    """Check what was asked. A tolerance given here wins over the problem file's."""
    outputs = source.problem.outputs
    given = {
        name: value for name, value in (("eps", eps), ("rel-eps", rel_eps), ("eta", eta)) if value is not None
    }
    if len(given) > 1:
        raise InputError(f"{' and '.join(given)} each set the tolerance; give only one")
    if options.get("strategy") == "textbook" and not source.problem.formula.is_polynomial:
        raise InputError("the textbook strategy is for polynomials; leave it out to compile this formula")
    with about("".join(given)):
        read_given = [read_eps(value, outputs) for value in given.values()]
    return Job(
        source.problem,
        read_given[0] if "eps" in given else None if given else source.eps,
        read_given[0] if "rel-eps" in given else (DEFAULT_REL_EPS,) * len(outputs),
        Options(eta=read_given[0][0] if "eta" in given else None, **options),
    )


def compile(
    source: Any,
    *,
    eps: Any = None,
    rel_eps: Any = None,
    domain: Any = None,
    variables: Sequence[str] | str | None = None,
    data: Any = None,
    strategy: str = "best",
    eta: float | None = None,
    effort: int = 1,
    max_depth: int | None = None,
    dtype: str = "auto",
    layout: str = "auto",
    clamp: bool = False,
    batch: int | None = None,
    progress: Progress | None = None,
) -> Model:
    """Compile a formula to a ReLU network whose error is proven to stay within the tolerance.

    `source` is an expression, a path to a .json or .txt file, an ONNX network (a path, bytes or a
    ModelProto), or a numpy, sympy, numpoly or scikit-learn object. `eps` is absolute; `rel_eps` is a share
    of each output's half-range, 1e-3 by default. The box is `domain`, or the range of `data`, or [-1, 1].
    docs/reference.md has the rest.

    Raises InputError for bad input, and UnmetError for a request that cannot be met.
    """
    if not (progress is None or callable(progress)):
        raise InputError("progress must be a function of what is being done and the best size so far")
    options = {"strategy": strategy, "effort": effort, "max_depth": max_depth, "dtype": dtype}
    found = read(source, domain=domain, variables=variables, data=data)
    asked = job(found, eps, rel_eps, eta, **options, layout=layout, clamp=clamp, batch=batch)
    return Model(compile_problem(*asked, progress or (lambda *_: None)))
