"""Points to run a model on, and the results: CSV, .npy and --at, streamed in blocks of bounded size."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from polyrelu_runtime.deploy.backends import Matrix
from polyrelu_runtime.deploy.points import as_matrix
from polyrelu_runtime.errors import InputError, listing

from .document import brief, opened
from .names import Names
from .table import read_table
from .values import about, typed

BLOCK_VALUES = 1 << 16


def is_npy(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() == ".npy"


def read_points(path: Path | None, variables: Sequence[str], outputs: int) -> Iterator[Matrix]:
    """Blocks of points from a file, or from standard input for None."""
    rows = max(1, BLOCK_VALUES // max(len(variables), outputs))
    if path is not None and is_npy(path):
        yield from _read_npy(path, variables, rows)
    else:
        with opened(path) as stream:
            yield from read_table(stream, variables, rows)


def _read_npy(path: Path, variables: Sequence[str], rows: int) -> Iterator[Matrix]:
    array = _mapped(path)
    if (
        not array.dtype.names
        and array.shape[1:] != (len(variables),)
        and (array.ndim, len(variables)) != (1, 1)
    ):
        yield as_matrix(array, variables)  # one point, or a refusal that gives the shape
        return
    for start in range(0, len(array), rows):
        block = _mapped(path)[start : start + rows]  # afresh, so that the pages already read are let go
        fields = block.dtype.names
        yield as_matrix({name: block[name] for name in fields} if fields else block, variables)


def _mapped(path: Path) -> Any:
    try:
        return np.atleast_1d(np.lib.format.open_memmap(path, mode="r"))
    except OSError as fault:
        raise InputError(f"cannot read the file: {fault.strerror}") from fault
    except Exception as fault:  # a damaged header can raise whatever Python's tokenizer does
        raise InputError(f"not a .npy file of numbers ({fault})") from fault


def read_at(text: str, variables: Sequence[str]) -> list[float]:
    """One point, from text such as T=95,RH=60. A lone variable needs no name."""
    if "=" not in text and len(variables) == 1:
        text = f"{variables[0]}={text}"
    first, *middle = text.split("=")
    # Each piece between two = signs is a value, which may hold a decimal comma, then the next name.
    joints = [re.fullmatch(r"(.*)[,;](?![^\[({]*[\])}])(.*)|\s*(\S*)\s(.*)", piece) for piece in middle[:-1]]
    if not middle or None in joints:
        raise InputError(f"write the point as {','.join(f'{name}=…' for name in variables[:12])}")
    flat = [
        first,
        *(part for joint in joints if joint for part in joint.groups() if part is not None),
        middle[-1],
    ]
    names, point = Names(variables), dict[int, float]()
    for name, value in zip(flat[::2], flat[1::2], strict=True):
        if (position := names.find(name.strip())) is None:
            raise InputError(f"{brief(name.strip())} is not one of the variables, {listing(variables)}")
        if position in point:
            raise InputError(f"{variables[position]} is given twice")
        with about(variables[position]):
            point[position] = float(typed(value))
    if missing := [name for k, name in enumerate(variables) if k not in point]:
        raise InputError(f"no value is given for {listing(missing)}")
    return [point[k] for k in range(len(variables))]


def write_csv(stream: BinaryIO, names: Sequence[str], blocks: Iterable[Matrix]) -> None:
    """Values get every digit of their float64 form, since float32's short form would add an error."""
    header = io.StringIO()
    # A leading apostrophe keeps a spreadsheet from taking a name for a formula, a number or a date.
    csv.writer(header, lineterminator="\n").writerow(re.sub(r"^(?=[\W\d])", "'", name) for name in names)
    waiting = header.getvalue()  # so that a refusal in the first block leaves nothing written
    for block in blocks:
        line = ",".join(["%r"] * len(names)) + "\n"
        stream.write((waiting + (line * len(block)) % tuple(block.ravel().tolist())).encode())
        waiting = ""
    stream.write(waiting.encode())


def write_npy(stream: BinaryIO, dtype: str, outputs: int, blocks: Iterable[Matrix]) -> None:
    """The header is written again once the rows are counted: numpy leaves room in it for that."""

    def header(rows: int) -> None:
        stream.seek(0)
        fields = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": (rows, outputs)}
        np.lib.format.write_array_header_1_0(stream, fields)

    header(rows := 0)
    for block in blocks:
        stream.write(block.astype(dtype).tobytes())
        rows += len(block)
    header(rows)
