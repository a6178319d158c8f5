"""A model that is ready to run, and that refuses points which its bound does not cover."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..errors import ProofError
from ..file.container import FOOTPRINT, ModelSource, digest, name_of, read_bytes
from ..file.statement import reading
from .backends import Matrix, Run, start
from .interface import Interface, read_interface
from .points import Gate, as_matrix

# Values in flight at once: few enough to stay in the cache, but more if that leaves too few rows to be fast.
CHUNK_VALUES, MAX_CHUNK_VALUES, FEW_ROWS = 1 << 21, 1 << 25, 32


def load(
    source: ModelSource,
    backend: str = "onnxruntime",
    providers: Sequence[str] | None = None,
    *,
    allow_unproven: bool = False,
) -> LoadedModel:
    """Open a model, given as a path or as bytes.

    A file that is as polyrelu wrote it, by its digest, is taken on trust. Any other is proven first, and
    raises ProofError if that fails, unless `allow_unproven` is set.
    """
    data, name = read_bytes(source), name_of(source)
    interface = read_interface(data, name)
    if not (allow_unproven or data.endswith(digest(data))):
        _prove(data, name)
    return LoadedModel(data, interface, backend, providers)


def _prove(data: bytes, name: str) -> None:
    from ..proof import verify

    try:
        verify(data)
    except ProofError as fault:
        raise ProofError(
            f"{name} has changed since it was proven, so its bound may not hold: {fault}\n"
            "`polyrelu check` tests it, and --allow-unproven (in Python, allow_unproven=True) runs it anyway."
        ) from fault


class LoadedModel:
    def __init__(
        self, data: bytes, interface: Interface, backend: str, providers: Sequence[str] | None
    ) -> None:
        self._arguments = data, interface, backend, providers
        self.statement, self.dtype, self._batch = interface.statement, interface.dtype, interface.batch
        with reading("footprint"):
            footprint = int(interface.metadata.get(FOOTPRINT, 0))
        footprint = max(footprint, len(self.statement.variables) + len(self.statement.outputs))
        self._chunk = max(CHUNK_VALUES // footprint, min(FEW_ROWS, MAX_CHUNK_VALUES // footprint), 1)
        run = start(data, interface.element, backend, providers)
        self._run = _through_float16(run) if interface.element == "float16" else run
        self._gate = Gate(self.statement, self.dtype)
        self._like_last: Callable[[Any], bool] = lambda _: False

    def __reduce__(self) -> tuple[Any, ...]:
        """A runtime's session cannot be pickled, so a copy starts its own."""
        return LoadedModel, self._arguments

    def __call__(self, points: Any, *, allow_outside: bool = False, first_row: int = 1) -> Matrix:
        """Map an [n, variables] array, or columns by name, to [n, outputs].

        Errors count rows from `first_row`. With `allow_outside`, points outside the box get a value
        that no bound covers.
        """
        if self._like_last(points):  # a tiny model runs in less time than the general path takes
            return self._run(points)
        x = self._gate.admit(as_matrix(points, self.statement.variables), allow_outside, first_row)
        run, batch = self._run, self._batch
        if not len(x):  # some runtimes crash on an empty batch
            return np.empty((0, len(self.statement.outputs)), self.dtype)
        if batch is None and len(x) <= self._chunk:
            if x is points:
                self._like_last = self._gate.shortcut(x.shape)
            return run(x)
        return in_chunks(run, x, batch or self._chunk, fixed=batch is not None)


def _through_float16(run: Run) -> Run:
    def widened(x: Matrix) -> Matrix:
        with np.errstate(over="ignore"):
            return run(x.astype(np.float16)).astype(np.float32)

    return widened


def in_chunks(run: Run, x: Matrix, rows: int, *, fixed: bool) -> Matrix:
    """run(x), `rows` rows at a time. If `fixed`, the last part is filled out with repeats."""
    results = []
    for first in range(0, len(x), rows):
        part = x[first : first + rows]
        short = fixed and len(part) < rows
        results.append(run(np.resize(part, (rows, x.shape[1])) if short else part)[: len(part)])
    return np.concatenate(results)
