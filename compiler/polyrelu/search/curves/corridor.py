"""The broken line with the fewest pieces that stays within a tolerance of a sampled curve.

Each piece reaches as far as any line can that crosses the last stretch of the piece before it.
"""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from ...analysis.sampling import Floats
from ...ir.errors import CandidateError

Straight = tuple[float, float]  # slope and intercept
LATER = 1e-6  # of two points that graze a wall alike, the later is taken


def _clip(lines: list[Straight], x: float, y: float, side: int) -> list[Straight]:
    """The part of a convex set of lines, given by its corners, above (side 1) or below a point."""
    room = [side * (slope * x + intercept - y) for slope, intercept in lines]
    if min(room, default=0) >= 0:
        return lines
    kept = []
    for k, (slope, intercept) in enumerate(lines):
        if (room[k] < 0) != (room[k - 1] < 0):
            share = room[k] / (room[k] - room[k - 1])
            kept.append(
                (slope + share * (lines[k - 1][0] - slope), intercept + share * (lines[k - 1][1] - intercept))
            )
        if room[k] >= 0:
            kept.append(lines[k])
    return kept


def fewest_pieces(x: Floats, y: Floats, tolerance: Floats, level: float | None) -> list[Straight]:
    """The pieces, from left to right. With a level, the first is flat at it."""
    steep = 4 * float(abs(np.diff(y) / np.diff(x)).max()) + 1
    far = steep * float(abs(x).max()) + float(abs(y).max()) + 2 * float(tolerance.max())
    every = [(-steep, -far), (steep, -far), (steep, far), (-steep, far)]
    xs, ys, rooms, pieces, start = x.tolist(), y.tolist(), tolerance.tolist(), [], 0
    lines = every if level is None else [(0.0, level)]
    for k, (here, height) in enumerate(zip(xs, ys, strict=True)):
        for side in (1, -1):
            while not (left := _clip(lines, here, height - side * rooms[k], side)):
                slope, intercept = line = max(lines, key=lambda line: side * (line[0] * here + line[1]))
                pieces.append(line)
                # The next piece crosses this one after it last grazes the far wall, and before it leaves.
                seen = slice(start, k + 1)
                inside = side * (slope * x[seen] + intercept - y[seen]) / tolerance[seen] + 1
                graze = start + int(np.argmax(inside[:-1] + LATER * np.arange(k - start) / (k - start)))
                before, after = max(inside[-2], 0) * rooms[k - 1], inside[-1] * rooms[k]
                leaves = xs[k - 1] + (here - xs[k - 1]) * before / (before - after)
                lines = _clip(every, leaves, slope * leaves + intercept, side)
                lines = _clip(lines, xs[graze], slope * xs[graze] + intercept, -side)
                for j in range(graze + 1, k + 1):
                    lines = _clip(lines, xs[j], ys[j] + side * rooms[j], -side)
                if not lines:  # by rounding alone, since one line always serves
                    rise = (height - slope * xs[k - 1] - intercept) / (here - xs[k - 1])
                    lines = [(rise, height - rise * here)]
                start = graze
                if len(pieces) > len(xs):
                    raise CandidateError("the samples are too far apart for the tolerance")
            lines = left
    slope, intercept = np.mean(lines, 0).tolist()
    return [*pieces, (slope, intercept)]


def bends(pieces: list[Straight]) -> list[tuple[float, float]]:
    """Where each two pieces meet, and the change of slope there."""
    return [((a[1] - b[1]) / (b[0] - a[0]), b[0] - a[0]) for a, b in pairwise(pieces) if a[0] != b[0]]
