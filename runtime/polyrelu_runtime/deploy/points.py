"""Points as callers give them, turned into rows that a model may be run on."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import InputError, listing
from ..file.statement import Statement
from .backends import Matrix

TILE_VALUES = 1 << 16


def as_matrix(points: Any, names: Sequence[str], label: str = "points") -> Matrix:
    """An array, or columns by name, as [n, len(names)] in float32 or float64."""
    columns = _column_names(points)
    x = _floats(points, label) if columns is None else _by_name(points, columns, names, label)
    if x.ndim == 2 and x.shape[1] == len(names):
        return x
    if x.ndim < 2 and (len(names) == 1 or x.size in (0, len(names))):
        return x.reshape(-1, len(names))
    raise InputError(f"the {label} have shape {x.shape}, not (n, {len(names)}) for {listing(names)}")


def _column_names(table: Any) -> dict[str, Any] | None:
    """The key for each name in a mapping or a frame. None for an array, or a frame without names."""
    columns = getattr(table, "column_names", getattr(table, "columns", ()))  # of pyarrow and polars
    labels = list(table.keys() if hasattr(table, "keys") else columns)
    if not isinstance(table, Mapping) and not any(isinstance(label, str | tuple) for label in labels):
        return None
    names = [label for label in labels if isinstance(label, str)]
    return {name.strip(): name for name in names} | {name: name for name in names}


def _floats(values: Any, label: str) -> Matrix:
    try:
        array = np.asarray(values)
        if array.dtype.char in "fd":
            return array
        if array.dtype.kind in "cmMV":  # numpy would convert these, and lose their meaning
            raise TypeError(f"their dtype is {array.dtype}")
        return array.astype(np.float64)
    except (OverflowError, TypeError, ValueError) as fault:
        raise InputError(f"the {label} are not an array of real numbers: {fault}") from fault


def _by_name(table: Any, keys: Mapping[str, Any], names: Sequence[str], label: str) -> Matrix:
    if missing := [name for name in names if name not in keys]:
        raise InputError(f"the {label} have no column for {listing(missing)}")
    columns = [_floats(table[keys[name]], f"values of {name}") for name in names]
    shapes = {column.shape for column in columns} - {()}  # a lone number stands for a constant column
    if len(shapes) > 1 or any(len(shape) > 1 for shape in shapes):
        found = [f"{name} has shape {column.shape}" for name, column in zip(names, columns, strict=True)]
        raise InputError(f"the columns must be flat and of one length: {listing(found)}")
    return np.column_stack(np.broadcast_arrays(*columns))


class Gate:
    """Lets through the points that a statement covers."""

    def __init__(self, statement: Statement, dtype: str) -> None:
        self._statement, self._dtype = statement, np.dtype(dtype)
        self._box = np.array(statement.box, np.float64).T
        self._finite = np.full_like(self._box, np.finfo(dtype).max) * [[-1], [1]]
        self._rows = max(1, TILE_VALUES // len(statement.box))
        self._tiles: dict[tuple[str, bool], tuple[Matrix, Matrix]] = {}

    def admit(self, x: Matrix, allow_outside: bool, first_row: int) -> Matrix:
        """`x` in the model's dtype. Raises InputError at the first value that is not covered."""
        anywhere = allow_outside or self._statement.clamp
        if x.itemsize < self._dtype.itemsize:
            x = x.astype(self._dtype)
        lo, hi = self._tile(x.dtype.char, anywhere)
        if not _within(x, lo, hi):
            x = self._snap(x, anywhere, first_row)
        return np.ascontiguousarray(x, self._dtype)

    def shortcut(self, shape: tuple[int, ...]) -> Callable[[Any], bool]:
        """A quick test for arrays of this shape, in the model's dtype, that `admit` would leave alone."""
        dtype, anywhere = self._dtype, self._statement.clamp
        lo, hi = (end[: shape[0]] for end in self._tile(dtype.char, anywhere))
        shape = lo.shape  # an array longer than a tile is not worth a shortcut

        def passes(x: Any) -> bool:
            if type(x) is not np.ndarray or x.shape != shape or x.dtype is not dtype:
                return False
            return x.flags.c_contiguous and 0 not in (x >= lo).tobytes() and 0 not in (x <= hi).tobytes()

        return passes

    def _tile(self, char: str, anywhere: bool) -> tuple[Matrix, Matrix]:
        """The limits, repeated for many rows: numpy compares equal shapes far faster than it broadcasts."""
        if (char, anywhere) not in self._tiles:
            lo, hi = (np.tile(end, (self._rows, 1)) for end in _rounded(self._limits(anywhere), char))
            self._tiles[char, anywhere] = lo, hi
        return self._tiles[char, anywhere]

    def _limits(self, anywhere: bool) -> Matrix:
        return self._finite if anywhere else self._box

    def _snap(self, x: Matrix, anywhere: bool, first_row: int) -> Matrix:
        """Move the float32 rounding of a box's end onto that end, and refuse whatever else is outside."""
        lo, hi = limits = self._limits(anywhere)
        lo32, hi32 = _rounded(limits, "f")
        covered = ((lo <= x) & (x <= hi)) | (((x == lo32) | (x == hi32)) & np.isfinite(x))
        if covered.all():
            return np.clip(x, lo, hi)
        row, column = np.unravel_index(covered.argmin(), covered.shape)
        value = x[row, column]
        if np.isnan(value):
            cause = "is not a number"
        elif np.isinf(value):
            cause = "is not finite"
        elif anywhere:
            cause = f"is too large for {self._dtype}"
        else:
            cause = f"is outside the box [{lo[column]}, {hi[column]}], where no bound holds"
        raise InputError(f"row {first_row + row}: {self._statement.variables[column]} = {value!s} {cause}")


def _within(x: Matrix, lo: Matrix, hi: Matrix) -> bool:
    n, rows = len(x), len(lo)
    if n > rows:
        return all(_within(x[start : start + rows], lo, hi) for start in range(0, n, rows))
    return 0 not in (x >= lo[:n]).tobytes() and 0 not in (x <= hi[:n]).tobytes()  # far quicker than all()


def _rounded(values: Matrix, char: str) -> Matrix:
    largest = float(np.finfo(char).max)
    return values.clip(-largest, largest).astype(char)
