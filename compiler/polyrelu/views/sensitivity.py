"""Shares out an output's bound. The checker proves just two figures: for the fit, and for all else."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from polyrelu_runtime.proof import Proof

from ..analysis.sampling import box_points, in_box
from ..analysis.values import Evaluator
from .fits import Fits, OwnError
from .lineage import Lineage
from .recovery import program_of

WORK = 2e6  # points times the program's weights, for each output
FEWEST_POINTS, MOST_POINTS = 16, 4096
NEGLIGIBLE = 1e-15  # of a bound: a fit that is only the checker's allowance for underflow


class Share(NamedTuple):
    """Of a bound. `step` is the node of the schedule that the source serves."""

    source: str
    error: float
    step: int | None = None
    own: float | None = None
    sensitivity: float | None = None


def shares(proof: Proof, lineage: Lineage, outputs: Sequence[int]) -> Iterator[list[Share]]:
    """For each of these outputs, shares that add up to its claimed bound."""
    samples = _Samples(proof, lineage)
    misses = samples.misses(outputs)
    for place, k in enumerate(outputs):
        proven, fit = proof.proven[k], min(proof.fit[k], proof.proven[k])
        fit = fit if fit > NEGLIGIBLE * proven else 0.0
        fits = [
            _share(f"{lineage.kind(step)} %{step}", step, own[place], sensitivity[place])
            for step, own, sensitivity in misses
            if own[place] * sensitivity[place] > 0
        ]
        rounding, *squares = _scaled(samples.drifts(k), proven - fit)
        fits = _scaled(fits or [Share("dropped terms and fit", 1.0)], fit)
        # Equal shares differ in their last bits, which must not decide the order.
        ranked = sorted([*fits, *squares], key=lambda share: -float(f"{share.error:.6g}"))
        yield [*ranked, rounding, Share("rounding the claim up", proof.statement.bound[k] - proven)]


def _share(source: str, step: int | None, own: float, sensitivity: float) -> Share:
    return Share(source, float(own * sensitivity), step, float(own), float(sensitivity))


def _scaled(found: Sequence[Share], total: float) -> list[Share]:
    """The first takes it all, if the samples show no error."""
    if not (sampled := sum(share.error for share in found)):
        return [found[0]._replace(error=total)]
    return [share._replace(error=share.error / sampled * total) for share in found]


class _Samples:
    """The checker's program at points of the box."""

    def __init__(self, proof: Proof, lineage: Lineage) -> None:
        self.proof, self.lineage, found = proof, lineage, proof.program
        self.evaluator = Evaluator(program_of(proof))
        count = int(np.clip(WORK / (found.forms.nnz + found.inputs), FEWEST_POINTS, MOST_POINTS))
        self.points = box_points(found.inputs, count)
        self.forms = self.evaluator.forms(self.points)
        self.operands = self.forms[: found.atoms]
        slopes = np.where(found.knot[:, None], self.operands > 0, 2 * abs(self.operands))
        self.rounding = found.rounding[:, None] + slopes * found.noise[: found.atoms, None]

    def misses(self, outputs: Sequence[int]) -> list[OwnError]:
        proof = self.proof
        if not proof.certificate.schedule or (
            proof.problem.formula.is_rational and not self.lineage.schedule.parts
        ):
            return []
        atoms = np.where(proof.program.knot[:, None], np.maximum(self.operands, 0), self.operands**2)
        with np.errstate(all="ignore"):  # nodes inside a part may be read beyond their ranges, to no effect
            fits = Fits(
                self.lineage.schedule, proof.certificate, in_box(proof.problem.box, self.points), atoms
            )
            return list(fits.misses(outputs))[::-1]

    def drifts(self, output: int) -> list[Share]:
        """Of rounding, then of each square: first-order errors, at the point where they add up to most."""
        found, pull = self.proof.program, np.zeros_like(self.rounding)
        values, derivatives = self.evaluator.sensitivities(self.forms, output)
        pull[np.array(values, int) - found.inputs] = abs(derivatives)
        rounding = (pull * self.rounding).sum(0) + found.noise[found.atoms + output]
        worst = (found.error @ pull + rounding).argmax()
        drifts = [Share(f"rounding in {self.proof.network.dtype}", float(rounding[worst]))]
        for j in np.flatnonzero(pull[:, worst] * found.error * ~found.knot).tolist():
            value = self.lineage.atoms[j]
            unit, step = self.lineage.gain(value) ** 2, self.lineage.program.numbered[value].origin
            drifts.append(_share(f"square %{value}", step, found.error[j] / unit, pull[j, worst] * unit))
        return drifts
