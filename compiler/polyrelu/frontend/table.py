"""Reads points from CSV as people save it, a block of rows at a time."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice, product
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from polyrelu_runtime.errors import InputError, listing

from .document import brief, check_length, plain
from .limits import MAX_TEXT, MAX_TITLE
from .names import Names, key
from .numerals import may_be_thousands

# The semicolon is first, so that in a file of one column a comma can mark decimals.
DELIMITERS = ";,\t| "
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,'’ ])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d*)?")


def read_table(stream: TextIO, variables: Sequence[str], rows: int) -> Iterator[NDArray[np.float64]]:
    """Blocks of up to `rows` points, with their columns in the order of `variables`."""
    lines = _lines(stream)
    title, delimiter, header, columns = _find_header(lines, variables)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    marks, done = _Marks(delimiter, len(header)), 0
    needed, places = max(columns) + 1, list[int]()

    def place(row: int) -> str:
        return f"row {done + row + 1} (line {title + places[row]})"

    def records() -> Iterator[list[str]]:
        for record in reader:
            if "".join(record).strip() and not record[0].startswith("# "):
                places.append(reader.line_num)
                if len(record) < needed or "".join(record[len(header) :]).strip():
                    count = f"the header has {len(header)} cells, but this row has {len(record)}"
                    cause = "take out the code fence" if record[0].startswith("```") else count
                    raise InputError(f"{place(len(places) - 1)}: {cause}")
                yield [record[k] for k in columns]

    try:
        while cells := list(chain.from_iterable(islice(records(), rows))):
            try:
                block = marks.numbers(cells)
            except _CellError as fault:
                row, column = divmod(cells.index(fault.cell), len(columns))
                raise InputError(f"{place(row)}: {variables[column]} {fault.complaint}") from None
            yield block.reshape(-1, len(columns))
            done += len(places)
            places.clear()
    except csv.Error as fault:
        raise InputError(f"line {title + reader.line_num}: not valid CSV ({fault})") from None


def _lines(stream: TextIO) -> Iterator[str]:
    for line in iter(partial(stream.readline, MAX_TEXT + 1), ""):
        check_length(line, "a line")
        yield line


def _find_header(lines: Iterator[str], variables: Sequence[str]) -> tuple[int, str, list[str], list[int]]:
    """The first line that names every variable: its number, delimiter and cells, and each variable's cell."""
    # A header may change the case of all its names alike, but t beside RH is not taken for T.
    recased = (tuple(map(case, variables)) for case in (str, str.lower, str.upper, str.title))
    spellings = [Names(names) for names in dict.fromkeys(recased) if len(set(map(key, names))) == len(names)]
    nearest: list[str] = []
    closeness = (0, 0)
    for number, line in enumerate(islice(lines, MAX_TITLE), 1):
        for delimiter, names in product(DELIMITERS, spellings or [Names(variables)]):
            cells = _header_cells(line, delimiter)
            found = [names.find(cell) for cell in cells]
            # Between spaces only variables may stand, or a title such as "x and y" would be a header.
            if not any(cells) or (delimiter == " " and None in found):
                continue
            matched = len(set(found) - {None})
            if matched == len(variables):
                if twice := [name for k, name in enumerate(variables) if found.count(k) > 1]:
                    raise InputError(f"line {number}: two columns are named {twice[0]}")
                return number, delimiter, cells, [found.index(k) for k in range(len(variables))]
            if (matched, len(cells)) > closeness:
                nearest, closeness = cells, (matched, len(cells))
    if not nearest:
        raise InputError(f"there is no header; the first line must name the columns {listing(variables)}")
    present = set(map(Names(variables).find, nearest))
    missing = [name for k, name in enumerate(variables) if k not in present]
    raise InputError(
        f"no column is named {listing(missing)}; the header seems to be {listing(map(brief, nearest))}"
    )


def _header_cells(line: str, delimiter: str) -> list[str]:
    try:
        rows = csv.reader([line.removeprefix("# ").strip(" \n")], delimiter=delimiter, skipinitialspace=True)
        return [cell.strip() for cell in next(rows, [])]
    except csv.Error:
        return []


class _CellError(Exception):
    def __init__(self, cell: str, complaint: str) -> None:
        self.cell, self.complaint = cell, complaint


class _Marks:
    """Reads numbers, and learns from them which mark the file has for decimals."""

    def __init__(self, delimiter: str, width: int) -> None:
        self._usual = "," if delimiter == ";" and width > 1 else "."
        self._seen: set[str] = set()

    def numbers(self, cells: list[str]) -> NDArray[np.float64]:
        text = "".join(cells)
        if self._usual == "." and "," not in self._seen and not re.search("[,_]", text):
            try:
                return np.array(list(map(float, cells)))
            except ValueError:
                pass  # the slower way below copes with more spellings, and names the cell
        for mark in {".", ","} - self._seen:
            if any(mark in cell and self._decimal_mark(cell.strip()) == mark for cell in cells):
                self._seen.add(mark)
        return np.array(list(map(self._number, cells)))

    @staticmethod
    def _decimal_mark(text: str) -> str | None:
        """The mark that surely stands for decimals in this number."""
        mark = max(".,", key=text.rfind)
        return None if may_be_thousands(text) or text.count(mark) != 1 else mark

    def _number(self, cell: str) -> float:
        text = (cell if cell.isascii() else plain(cell)).strip()
        if may_be_thousands(text):
            if (self._seen or {self._usual}) != {text[-4]}:
                either = f"the {text[-4]!r} may mark decimals or thousands"
                raise _CellError(cell, f"is {text}, where {either}; write {text}0 or {text[:-4]}{text[-3:]}")
        elif grouped := _GROUPED.fullmatch(text):
            text = text.replace(grouped[1], "")
        try:
            return float(text.replace(",", ".").replace("_", "?"))  # float would pass over an underscore
        except ValueError:
            raise _CellError(cell, f"is {brief(cell)}, not a number" if text else "is empty") from None
