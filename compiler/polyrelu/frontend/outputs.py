"""Flattens a source into its outputs, and names them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence, ValuesView
from numbers import Number
from typing import Any, NamedTuple

from polyrelu_runtime.errors import InputError
from polyrelu_runtime.limits import MAX_OUTPUTS

from .document import Document, brief
from .names import checked
from .objects import read_object
from .reading import Reading
from .statements import Expression, formulas
from .values import items


class Given(NamedTuple):
    names: tuple[str, ...]
    item: Expression | Reading
    named: bool  # one output with a name from the user


def gather(source: Any) -> list[Given]:
    """Outputs without a name are f, or f0, f1, … if there are several."""
    found = list(_walk(source, None, 0))
    counts = [1 if isinstance(item, Expression) else item.outputs for _, item in found]
    if not sum(counts):
        raise InputError("there are no outputs")
    entries, total, position = [], sum(counts), 0
    for (name, item), count in zip(found, counts, strict=True):
        if name is None:
            names = ["f"] if total == 1 else [f"f{position + k}" for k in range(count)]
        else:
            names = [name] if count == 1 else [f"{name}{k}" for k in range(count)]
        entries.append(Given(tuple(names), item, name is not None and count == 1))
        position += count
    checked((name for entry in entries for name in entry.names), "output", MAX_OUTPUTS)
    return entries


def _walk(source: Any, name: str | None, depth: int) -> Iterator[tuple[str | None, Expression | Reading]]:
    if isinstance(source, str):
        source = Document(source, f"output {name}" if name else "")
    if isinstance(source, Document):
        found = formulas(source)
        if name and len(found) > 1:
            raise InputError(f"output {name} holds several formulas; give each its own name")
        yield from ((name or formula.name, formula) for formula in found)
    elif (reading := read_object(source)) is not None:
        yield name, reading
    elif isinstance(source, Mapping) and not depth:
        labels = checked(source, "output", MAX_OUTPUTS)
        if len(source) > 1 and all(isinstance(member, Number) for member in source.values()):
            raise InputError("a mapping of numbers may hold coefficients; write them in an expression")
        for label, member in zip(labels, source.values(), strict=True):
            yield from _walk(member, label, 1)
    elif hasattr(source, "columns") or hasattr(source, "iloc"):
        raise InputError(
            f"a {type(source).__name__} is not a formula; fit a model to it and give it as data=, "
            "or give its formulas as a list or a dict"
        )
    elif _is_list(source) and (members := items(source)) is not None:
        if members and all(_is_number(member) for member in members):
            raise InputError(
                "a bare list of numbers could run from the lowest power or from the highest; "
                "write the expression, or use numpy.polynomial.Polynomial (lowest first) or numpy.poly1d"
            )
        if depth:
            raise InputError(f"each output must be one formula, not {brief(source)}")
        for member in members:
            yield from _walk(member, None, 1)
    else:
        raise InputError(f"cannot read {brief(source)} as a formula; its type is {type(source).__name__}")


def _is_list(source: object) -> bool:
    """Much else can be iterated, but gives its keys, its coefficients or its steps."""
    return isinstance(source, Sequence | ValuesView) or type(source).__name__ == "ndarray"


def _is_number(member: object) -> bool:
    return isinstance(member, Number) or (isinstance(member, str) and not member.strip("0123456789.eE+- "))
