"""From whatever the user has to an exact Problem: the outputs, then the variables, the box and the nodes."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from polyrelu_runtime.errors import InputError, listing
from polyrelu_runtime.function.formula import Builder
from polyrelu_runtime.function.problem import Problem

from .calls import settled
from .document import Document, brief, label_of, read_text
from .domain import Domain, data_domain, read_domain, settle
from .names import Names, checked, merged, natural
from .outputs import Given, gather
from .problem_file import checked_fields, is_problem, looks_like_json, parse_json
from .reading import Reading
from .statements import Expression
from .values import about, items, read_eps
from .words import Vocabulary

SUFFIXES = (".json", ".txt", ".onnx")


@dataclass(frozen=True)
class Source:
    """A problem, with the tolerances that its file gave and that file's path, where there are any."""

    problem: Problem
    eps: tuple[float, ...] | None
    path: Path | None


def read(source: Any, *, domain: Any = None, variables: Any = None, data: Any = None) -> Source:
    """Read an expression, a file, "-" for standard input, a network or a Python object. See docs/input.md."""
    given, declared = read_domain(domain), _read_variables(variables)
    path, label = _path(source), ""
    if (path and is_onnx(path)) or isinstance(source, bytes) or type(source).__name__ == "ModelProto":
        from .network import read_network  # imports onnx

        source = read_network(path or source)
    elif path or (isinstance(source, str) and source == "-"):
        with about(label := label_of(path)):
            text = read_text(path)
            is_json = (path and path.suffix.lower() == ".json") or looks_like_json(text)
            source = checked_fields(parse_json(text)) if is_json else Document(text, label)
        label = label if is_json else ""  # a document names itself, beside the line and column
    with about(label) if label else nullcontext():
        fields = checked_fields(source) if is_problem(source) else {"outputs": source}
        domains = [given, read_domain(fields.get("domain"))]
        listed = _read_variables(fields.get("variables"))
        if declared and listed and domains[1].listed:  # its ranges follow the file's order, not the new one
            domains[1] = Domain(dict(zip(listed, settle(listed, domains[1:]), strict=True)))
        problem = _assemble(gather(fields["outputs"]), declared or listed, domains, data)
        eps = None if fields.get("eps") is None else read_eps(fields["eps"], problem.outputs)
    return Source(problem, eps, path)


def is_onnx(path: Path) -> bool:
    return path.name.lower().endswith(".onnx")


def is_compiled(data: bytes, name: str) -> bool:
    """Whether polyrelu wrote an ONNX model. Any other is a network to convert."""
    from polyrelu_runtime.file.container import parse

    return any(entry.key == "polyrelu.format" for entry in parse(data, name).metadata_props)


def _path(source: object) -> Path | None:
    """The file that the source names, if it is not an expression or an object."""
    name = os.fspath(source) if isinstance(source, os.PathLike) else source
    if not isinstance(name, str) or (name is source and not name.isprintable()):
        return None
    if name is not source or name[-5:].lower().endswith(SUFFIXES) or name.startswith(("/", "./")):
        return Path(name)
    if re.fullmatch(r"[-\w./\\]{0,200}[^\W\d]\d{0,9}\.(?!(?i:pi|e)$)[A-Za-z]\w*", name):
        raise InputError(f"{name} looks like a file, but only .json, .txt and .onnx files are read by name")
    return None


def _read_variables(variables: Any) -> tuple[str, ...]:
    if variables is None:
        return ()
    names = (
        re.split(r",(?![^{\[(]{0,40}[}\])])", variables) if isinstance(variables, str) else items(variables)
    )
    if names is None:
        raise InputError(f"variables must be a list of names in input order, not {brief(variables)}")
    return checked(getattr(name, "name", name) for name in names)  # a sympy symbol stands for its name


def _assemble(entries: Sequence[Given], declared: Sequence[str], domains: list[Domain], data: Any) -> Problem:
    from .text import TextReader  # imports the parser generator, which `run` can do without

    texts = [entry.item for entry in entries if isinstance(entry.item, Expression)]
    readings = [entry.item for entry in entries if isinstance(entry.item, Reading)]
    # Beside a range for all the rest, named ranges are exceptions and do not list the variables.
    boxed = merged(*(domain.named for domain in reversed(domains) if not domain.rest))
    known = declared or _implied(texts, readings, boxed)
    texts = settled(texts, known)
    words = Vocabulary(texts, known, [entry.names[0] for entry in entries if entry.named])
    loose = merged(words.variables, *(reading.variables for reading in readings))
    variables = checked(known or sorted(loose, key=natural) or ["x"])
    places = {id(reading): _places(reading, variables, bool(declared)) for reading in readings}

    if data is not None:
        domains = [*domains, data_domain(data, variables)]
    if not any(domains) and any(reading.needs_box for reading in readings):
        raise InputError("a fitted model needs a box: give domain=, or data= to take one from")
    own = [(variables[places[id(reading)][0]], reading.side) for reading in readings if reading.side]
    if len(set(own)) > len(dict(own)) and not any(domains):
        raise InputError("the series have different domains, so give the box with domain=")
    box = settle(variables, [*domains, Domain(dict(own))])

    build, made, callables = Builder(), dict[str, int](), []
    reader, in_order = TextReader(build, words, variables), iter(texts)
    for names, item, _ in entries:
        if isinstance(item, Expression):
            nodes = [reader.node(next(in_order), names[0])]
        else:
            at = places[id(item)]
            nodes = item.make(build, [build.input(k) for k in at], tuple(box[k] for k in at))
            if item.evaluate:
                callables.append((item, at, len(made)))
        made.update(zip(names, nodes, strict=True))
    problem = Problem(variables, box, tuple(made), build.finish(made.values()))
    if not problem.formula.is_rational:
        from polyrelu_runtime.function.domain import require_defined  # imports FLINT

        require_defined(problem)
    if callables:
        from .comparison import compare  # imports numpy, which text can do without

        compare(problem, callables)
    return problem


def _implied(texts: list[Expression], readings: list[Reading], boxed: list[str]) -> list[str]:
    """The variables that left-hand sides, objects and a named box declare, in that order."""
    names = Names(boxed)
    renamed = [
        reading.naming != "chosen"
        and len(reading.variables) == len(boxed)
        and None in map(names.find, reading.variables)
        for reading in readings
    ]
    own = [
        reading.variables
        for reading, gone in zip(readings, renamed, strict=True)
        if reading.ordered and not gone
    ]
    return merged(*(text.arguments for text in texts), *own, boxed)


def _places(reading: Reading, variables: Sequence[str], declared: bool) -> list[int]:
    """Each of an object's variables among the inputs: by name, or by position if it has no names."""
    found = list(map(Names(variables).find, reading.variables))
    if None not in found and not (declared and reading.naming == "invented"):
        return [k for k in found if k is not None]
    free = reading.naming == "invented" or (reading.naming == "default" and set(found) == {None})
    if free and len(reading.variables) == len(variables):
        return list(range(len(variables)))
    raise InputError(
        f"the object's variables are {listing(reading.variables)}, "
        f"but those that are declared or have a box are {listing(variables)}"
    )
