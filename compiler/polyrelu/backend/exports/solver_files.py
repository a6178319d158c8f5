"""A model's relation as an LP or MPS file, with no objective. Every number keeps all of its digits."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from polyrelu_runtime.errors import InputError
from polyrelu_runtime.file.container import ModelSource
from polyrelu_runtime.files import PathLike
from polyrelu_runtime.milp.relations import Milp, Relation, formulate
from polyrelu_runtime.milp.system import Kind

from .writing import write

LONGEST_NAME = 240  # bytes, which leaves room for a suffix within the formats' 255


class Column(NamedTuple):
    name: str
    kind: Kind


class Format(NamedTuple):
    """`unfit` matches what a name cannot hold, or the empty text before a start that it cannot have."""

    unfit: str
    replacements: dict[str, str]
    lines: Callable[[Milp, dict[int, Column]], Iterator[str]]


def to_milp(
    source: ModelSource,
    path: PathLike,
    to: str = "lp",
    relation: Relation = "==",
    guarantee: str = "relax",
    on: str | None = None,
    off: str | Iterable[str] | None = None,
) -> dict[str, str]:
    """Write what `milp.embed` builds, as "lp" or "mps". `on` names a new binary column.

    Returns the column of each input and output, and of `on`. It has their name if the format can hold that.
    """
    if to not in FORMATS:
        raise InputError(f"the format is lp or mps, not {to!r}")
    milp = formulate(source, relation, guarantee, on is not None, off)
    users = [*([] if on is None else [on]), *milp.statement.variables, *milp.statement.outputs]
    if on is not None and (not on.strip() or not on.isprintable() or on in users[1:]):
        raise InputError(f"the switch needs a name of its own, not {on!r}")
    names = _fit_names([*users, *(f"_{k}" for k in range(len(milp.kinds)))], FORMATS[to])
    kinds = [Kind.BINARY if name == on else Kind.FREE for name in users] + milp.kinds
    columns = dict(enumerate(map(Column, names, kinds), milp.first - len(users)))
    write({Path(path): "".join(f"{line}\n" for line in FORMATS[to].lines(milp, columns)).encode()}, source)
    return dict(zip(users, names, strict=False))


def _fit_names(wanted: list[str], form: Format) -> list[str]:
    """Distinct names. One that fits is kept, unless it has come before."""

    def fit(name: str) -> str:
        legal = re.sub(form.unfit, lambda found: form.replacements.get(found[0], "_"), name)
        return legal.encode()[:LONGEST_NAME].decode(errors="ignore")

    names, taken, reserved = [], set[str](), set(wanted)
    for name in wanted:
        stem = found = fit(name)
        count = 1
        while found in taken or (found != name and found in reserved):
            found = f"{stem}_{(count := count + 1)}"
        names.append(found)
        taken.add(found)
    return names


def _lp(milp: Milp, columns: dict[int, Column]) -> Iterator[str]:
    """A name follows a number wherever it can, so that it does not pass for a keyword."""
    yield from ("Minimize", " obj:", "Subject To")
    for k, row in enumerate(milp.constraints):
        yield f" r{k}:"
        yield from (f"  {w:+} {columns[c].name}" for c, w in zip(row.columns, row.weights, strict=True))
        yield f"  {'=' if row.equal else '>='} {row.side}"
    yield "Bounds"
    for name, kind in columns.values():
        yield f" -inf <= {name} <= +inf" if kind == Kind.FREE else f" 0 <= {name} <= 1"
    if binaries := [name for name, kind in columns.values() if kind == Kind.BINARY]:
        yield "Binaries"
        yield from (f" {name}" for name in binaries)
    yield "End"


def _mps(milp: Milp, columns: dict[int, Column]) -> Iterator[str]:
    """Free format. Fields are padded so that a reader which takes a line for fixed format reads the same."""
    cells = {column: [("obj", 0.0)] for column in columns}
    yield from ("NAME          polyrelu", "ROWS", " N  obj")
    for k, row in enumerate(milp.constraints):
        yield f" {'E' if row.equal else 'G'}  r{k}"
        for column, weight in zip(row.columns, row.weights, strict=True):
            cells[column].append((f"r{k}", weight))
    yield "COLUMNS"
    for column, (name, _) in columns.items():
        yield from (f"    {name:8}  {row:8}  {weight}" for row, weight in cells[column][1:] or cells[column])
    yield "RHS"
    yield from (f"    RHS       r{k:<7}  {row.side}" for k, row in enumerate(milp.constraints) if row.side)
    yield "BOUNDS"
    for name, kind in columns.values():
        code = {Kind.FREE: "FR", Kind.BINARY: "BV", Kind.SHARE: "UP"}[kind]
        yield f" {code} BOUND     {name:8}  1" if kind == Kind.SHARE else f" {code} BOUND     {name}"
    yield "ENDATA"


FORMATS = {
    "lp": Format(
        r"""(?i)^(?=[0-9.]|(inf|infinity|nan)$)|[^\w!"#$%&(),.;?@'{}~]""", {"[": "(", "]": ")"}, _lp
    ),
    "mps": Format(r"(?i)^(?=[$*']|(name|objsense|qsection|qcmatrix|csection)$)|\s", {}, _mps),
}
