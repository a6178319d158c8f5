"""Tests whether a runtime keeps a model's bound, by comparing its outputs with the exact formula."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import flint
import numpy as np

from ..errors import InputError, PolyreluError, ProofError, listing
from ..file.container import ModelSource, name_of, read_bytes
from ..file.modelfile import read
from ..file.statement import Statement, read_problem
from ..function.exact import balls_at
from ..function.intervals import fmpq
from .backends import Matrix
from .interface import read_interface
from .model import in_chunks, load
from .points import as_matrix
from .precision import BF16, FLOAT32, FP16, FULL, NARROW, likely_cause

MIN_PROBES, MAX_PROBES = 32, 4096
WORK = 2_000_000  # probes times the formula's operations
ROUNDS = 6  # of closing in on the worst points


@dataclass(frozen=True)
class Report:
    """Each output's largest error over `points` probes, and the point where it was found."""

    statement: Statement
    points: int
    error: tuple[float, ...]
    worst: tuple[tuple[float, ...], ...]


class CheckError(PolyreluError):
    """A runtime broke the bound. `cause` names the narrow arithmetic that explains it, if any does."""

    def __init__(self, message: str, report: Report, cause: str | None) -> None:
        super().__init__(message)
        self.report, self.cause = report, cause


def check(
    source: ModelSource,
    backend: str | Callable[[Matrix], Any] = "onnxruntime",
    providers: Sequence[str] | None = None,
) -> Report:
    """Probe a backend, or any function from [n, variables] to [n, outputs]. Raises CheckError.

    The file need not be the proven one: it may have been quantised, for instance.
    """
    if providers and callable(backend):
        raise InputError("providers belong to onnxruntime, not to a function")
    function = backend if callable(backend) else load(source, backend, providers, allow_unproven=True)
    return Probes(source).run(function)


class Probes:
    """A model's probe `points`, the same every time, and the judge of what a runtime makes of them."""

    def __init__(self, source: ModelSource) -> None:
        self._data = read_bytes(source)
        interface = read_interface(self._data, name_of(source))
        self.statement, self.dtype, self._batch = interface.statement, interface.dtype, interface.batch
        self._formula = read_problem(interface.metadata).formula
        self._lo, self._hi = np.array(self.statement.box, np.float64).T
        self._bound = np.array(self.statement.bound)

    @cached_property
    def points(self) -> Matrix:
        """Corners, faces and inner points, and points that a narrower format would round the most."""
        rng, lo, hi = np.random.default_rng(0), self._lo, self._hi
        operations = sum(len(node.args) or 1 for node in self._formula.nodes)
        count = int(np.clip(WORK // operations, MIN_PROBES, MAX_PROBES))
        share = rng.random((count, len(lo)))
        share[0::8] = np.clip(2 * share[0::8] - 0.5, 0, 1)
        share[: count // 32] = share[: count // 32].round()
        x = lo * (1 - share) + hi * share
        for start, narrow in ((1, BF16), (3, FP16), (5, FLOAT32)):
            significand, exponent = np.frexp(x[start::8])
            near_tie = np.floor(np.ldexp(significand, narrow.bits)) + rng.choice([0.49, 0.51], exponent.shape)
            x[start::8] = np.ldexp(near_tie, exponent - narrow.bits)
        x = x.clip(lo, hi)
        if self.statement.clamp:
            x[7::8] += (share[7::8] - 0.5) * (hi - lo) * 10.0 ** rng.integers(0, 4, (len(x[7::8]), 1))
        largest = float(np.finfo(self.dtype).max)
        probes: Matrix = x.clip(-largest, largest).astype(self.dtype)
        return probes

    def judge(self, outputs: Any) -> Report:
        """Judge the outputs, one row for each of `points`, that came back from elsewhere."""
        y = self._outputs(outputs, len(self.points))
        return self._verdict(self.points, y, self._errors(self.points, y))

    def run(self, function: Callable[[Matrix], Any]) -> Report:
        """Judge a function on `points`, and then around the points where it does worst."""
        rng, x = np.random.default_rng(1), self.points
        y = self._call(function, x)
        errors = self._errors(x, y)
        for step in range(ROUNDS):
            worst = np.argsort(-self._shares(errors).max(1))[:8]
            near = np.resize(x[worst], (len(self.points) // 8, x.shape[1]))
            near = near + rng.normal(size=near.shape) * (self._hi - self._lo) * 0.05 * 0.4**step
            near = near.clip(self._lo, self._hi).astype(self.dtype)
            found = self._call(function, near)
            x, y = np.vstack([x, near]), np.vstack([y, found])
            errors = np.vstack([errors, self._errors(near, found)])
        return self._verdict(x, y, errors)

    def _call(self, function: Callable[[Matrix], Any], x: Matrix) -> Matrix:
        def run(part: Matrix) -> Matrix:
            return self._outputs(function(part.copy()), len(part))

        return in_chunks(run, x, self._batch or len(x), fixed=self._batch is not None)

    def _outputs(self, outputs: Any, rows: int) -> Matrix:
        y = as_matrix(outputs, self.statement.outputs, "outputs").astype(np.float64)
        if len(y) != rows:
            raise InputError(f"there are {len(y):,} rows of outputs for {rows:,} probes")
        return y

    def _errors(self, x: Matrix, y: Matrix) -> Matrix:
        """|y - f(x)|, in ball arithmetic that is refined until it leaves no doubt worth a digit."""
        # A probe outside the box is clamped, or is the rounding of an end.
        exact = x.T.astype(np.float64).astype(object)
        for column, (lo, hi), inside in zip(
            exact, self.statement.box, ((self._lo < x) & (x < self._hi)).T, strict=True
        ):
            ends = fmpq(lo), fmpq(hi)
            column[~inside] = [min(max(fmpq(v), ends[0]), ends[1]) for v in column[~inside]]
        errors, finite = np.full(y.shape, np.inf), np.isfinite(y)
        rows = np.arange(len(y))  # that are still in doubt
        for bits in (128, 1024, 8192, 65536):
            doubt = np.zeros(y.shape)
            with flint.ctx.workprec(bits):
                inputs = [np.array([flint.arb(v) for v in column]) for column in exact[:, rows]]
                for k, truth in enumerate(balls_at(self._formula, inputs)):
                    gaps = (y[rows, k].astype(object) - truth)[finite[rows, k]]
                    kept = rows[finite[rows, k]]
                    errors[kept, k] = [float(gap.abs_lower()) for gap in gaps]
                    doubt[kept, k] = [float(gap.rad()) for gap in gaps]
            if not len(rows := np.flatnonzero((doubt > 1e-9 * self._bound).any(1))):
                break
        return errors

    def _shares(self, errors: Matrix) -> Matrix:
        with np.errstate(all="ignore"):
            shares: Matrix = np.nan_to_num(errors / self._bound)
        return shares

    def _verdict(self, x: Matrix, y: Matrix, errors: Matrix) -> Report:
        rows, largest = errors.argmax(0), errors.max(0)
        report = Report(self.statement, len(x), tuple(largest.tolist()), tuple(map(tuple, x[rows].tolist())))
        if (largest <= self._bound).all():
            return report

        k = int(self._shares(largest).argmax())
        point = x[rows[k]]
        place = [f"{name}={value!s}" for name, value in zip(self.statement.variables, point, strict=True)]
        explanation, cause = self._explain(x, y, errors, rows[k])
        raise CheckError(
            f"the bound is broken: {self.statement.outputs[k]} is off by {largest[k]:.3g}, "
            f"against a bound of {self._bound[k]:.3g}, at {listing(place)}\n{explanation}",
            report,
            cause,
        )

    def _explain(self, x: Matrix, y: Matrix, errors: Matrix, worst: int) -> tuple[str, str | None]:
        """Why the bound was broken, and the narrow arithmetic that is to blame, if any is."""
        try:
            network = read(self._data).network
        except ProofError:
            return (
                "The graph is not the one that was proven: a tool such as a quantiser has changed it.",
                None,
            )
        if (self._errors(x[worst, None], FULL.run(network, x[worst, None])) > self._bound).any():
            return "The weights themselves break it, in any runtime: see what `polyrelu verify` says.", None
        # The points after the probes crowd around a few of them, so they add no evidence.
        bad = np.flatnonzero((errors[: len(self.points)] > self._bound).any(1))
        sample = np.random.default_rng(0).permutation(bad)[: int(np.clip(2e7 // (network.size + 1), 8, 256))]
        if cause := likely_cause(network, x[sample], y[sample], self._bound):
            return f"Likely cause: {cause}; {NARROW[cause].remedy}.", cause
        return (
            "No usual loss of precision explains it. Was the model quantised or changed? Are the order of "
            "rows and columns, and the outputs' digits, all kept?"
        ), None
