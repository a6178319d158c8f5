"""A model that is ready to run, and that refuses points which its bound does not cover."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..errors import InputError
from ..file.container import FOOTPRINT, MAX_BATCH, Source
from ..file.statement import Statement, read_statement, reading
from .backends import Matrix, Session, open_session
from .points import Gate, as_matrix

# Values in flight at once: few enough to stay in the cache, but more if that leaves too few rows to be fast.
CHUNK_VALUES, MAX_CHUNK_VALUES, FEW_ROWS = 1 << 21, 1 << 25, 32


def load(source: Source, backend: str = "onnxruntime", providers: Sequence[str] | None = None) -> LoadedModel:
    """Open a model, given as a path or as bytes. This takes its claim on trust: `verify` proves it."""
    return LoadedModel(open_session(source, backend, providers))


class LoadedModel:
    def __init__(self, session: Session) -> None:
        self.statement = read_statement(session.metadata)
        self.dtype = session.dtype
        require_shape(self.statement, session.shape)
        with reading("footprint"):
            footprint = max(int(session.metadata.get(FOOTPRINT, 0)), sum(session.shape))
        if session.batch is not None and not 0 < session.batch <= MAX_BATCH:
            raise InputError(f"the model's batch size is not between 1 and {MAX_BATCH:,}")
        self._session = session
        self._chunk = max(CHUNK_VALUES // footprint, min(FEW_ROWS, MAX_CHUNK_VALUES // footprint), 1)
        self._gate = Gate(self.statement, session.dtype)
        self._like_last: Callable[[Any], bool] = lambda _: False

    def __call__(self, points: Any, *, allow_outside: bool = False, first_row: int = 1) -> Matrix:
        """Map an [n, variables] array, or columns by name, to [n, outputs].

        Errors count rows from `first_row`. With `allow_outside`, points outside the box get a value
        that no bound covers.
        """
        if self._like_last(points):  # a tiny model runs in less time than the general path takes
            return self._session.run(points)
        x = self._gate.admit(as_matrix(points, self.statement.variables), allow_outside, first_row)
        run, batch = self._session.run, self._session.batch
        if not len(x):  # some runtimes crash on an empty batch
            return np.empty((0, len(self.statement.outputs)), self.dtype)
        if batch is None and len(x) <= self._chunk:
            if x is points:
                self._like_last = self._gate.shortcut(x.shape)
            return run(x)
        return in_chunks(run, x, batch or self._chunk, fixed=batch is not None)


def require_shape(statement: Statement, shape: tuple[int, int]) -> None:
    if shape != (len(statement.variables), len(statement.outputs)):
        raise InputError("the variables and outputs in the model's statement are not those of its graph")


def in_chunks(run: Callable[[Matrix], Matrix], x: Matrix, rows: int, *, fixed: bool) -> Matrix:
    """run(x), `rows` rows at a time. If `fixed`, the last part is filled out with repeats."""
    results = []
    for start in range(0, len(x), rows):
        part = x[start : start + rows]
        short = fixed and len(part) < rows
        results.append(run(np.resize(part, (rows, x.shape[1])) if short else part)[: len(part)])
    return np.concatenate(results)
