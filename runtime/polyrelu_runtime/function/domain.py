"""Whether a formula is defined and bounded on the whole of its box."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cache, lru_cache
from itertools import accumulate, chain
from math import ceil, floor

from ..errors import InputError, listing
from .formula import Formula, Node, pruned
from .intervals import Interval, UndefinedError, enclose, fraction, on_intervals
from .notation import describe_node, number
from .operations import ANY, OPERATIONS
from .problem import Box, Problem

WORK = 150_000  # operations on intervals after the first look at the whole box: a few seconds
MOST_REFUTED = 40  # boxes
FINEST = Fraction(1, 2**64)  # of a side, below which halving it again is of no use
LONGEST_FRACTION = 200  # terms of a continued fraction, past which a point is not plain anyway


def has_limits(op: str) -> bool:
    """Whether some real operand is not allowed."""
    row = OPERATIONS.get(op)
    if row is None:
        return False
    return row.domain != ANY or row.pole_at_zero or (row.phase is not None and row.image == ANY)


def require_defined(problem: Problem, work: int = WORK) -> None:
    """Raises InputError, with the part and a point, unless every function's operands are allowed."""
    if not problem.formula.is_rational:
        _search(problem, work)


@lru_cache(64)
def _search(problem: Problem, work: int) -> None:
    problem = _limited(problem)
    search, pending = _Search(problem, work), [problem.box]
    while pending:
        box = pending.pop()
        if (doubt := search.first_doubt(box)) is None:
            continue
        if halves := search.halves(box, doubt):
            pending += halves
            continue
        # The search may have run along the edge of a bad region, so the boxes beside its path are tried too.
        for each in (problem.box, *pending[: min(MOST_REFUTED, work // search.look)], box):
            search.refute(each)
        raise search.undecided(box, doubt)


def _limited(problem: Problem) -> Problem:
    """Just the calls that have limits, and the variables that they read."""
    limited = [k for k, node in enumerate(problem.formula.nodes) if has_limits(node.op)]
    formula = pruned(problem.formula.nodes, limited)
    place = {old: new for new, old in enumerate(_inputs(formula))}
    nodes = (n._replace(value=place[int(n.value)]) if n.op == "input" else n for n in formula.nodes)
    names, box = tuple(problem.variables[i] for i in place), tuple(problem.box[i] for i in place)
    return Problem(names, box, (), Formula(tuple(nodes), formula.roots))


def _inputs(formula: Formula) -> list[int]:
    return sorted(int(node.value) for node in formula.nodes if node.op == "input")


def _allowed(node: Node, sides: Sequence[Interval], operands: list[Interval]) -> Interval | None:
    """A node's range, if all these operands are allowed and it is not too large to hold."""
    with suppress(UndefinedError):
        if node.op in OPERATIONS:
            inside = operands[0].clipped(OPERATIONS[node.op].domain)
            if (inside.lo, inside.hi) != (operands[0].lo, operands[0].hi):
                return None
        found: Interval = node.evaluate(sides, operands, Interval.point, on_intervals)
        return found
    return None


class _Search:
    def __init__(self, problem: Problem, work: int) -> None:
        self.formula, self.problem = problem.formula, problem
        self._work_to = list(accumulate(node.operations for node in self.formula.nodes))
        bits = (abs(end.numerator).bit_length() + end.denominator.bit_length() for end in chain(*problem.box))
        # The work of one look at a box. Long ends are slow to reduce.
        self.look = self.formula.operations + sum((length // 1024) ** 2 for length in bits)
        self.left = work + self.look
        self._part = cache(lambda k: pruned(self.formula.nodes, [k]))

    def first_doubt(self, box: Box) -> int | None:
        """The first node that may be undefined in the box."""
        values: list[Interval] = []
        sides = [Interval.between(*side) for side in box]
        self.left -= self.look
        for k, node in enumerate(self.formula.nodes):
            operands = [values[a] for a in node.args]
            value = _allowed(node, sides, operands)
            if value is None and node.op in OPERATIONS:
                with suppress(UndefinedError):
                    narrowed = self._narrowed(node.args[0], values, sides)
                    value = _allowed(node, sides, [narrowed, *operands[1:]])
            if value is None:
                return k
            values.append(value)
        return None

    def _narrowed(self, k: int, values: Sequence[Interval], box: Sequence[Interval]) -> Interval:
        """A node's range again, from its slopes: at the ends where it is monotone, and by the mean value."""
        part, (lo, hi) = self._part(k), (values[k].lo, values[k].hi)
        slopes = {i: slope for i in _inputs(part) if self.left > 0 and (slope := self._slope(k, i, values))}
        for sign in (1, -1):
            sides, change = list(box), Interval.point(0)
            for i, slope in slopes.items():
                if slope.lo >= 0 or slope.hi <= 0:
                    end = box[i].lo if (slope.lo >= 0) == (sign > 0) else box[i].hi
                    sides[i] = Interval(end, end)
                else:
                    centre = (box[i].lo + box[i].hi) / 2
                    sides[i] = Interval(centre, centre)
                    change += slope * (box[i] - sides[i])
            with suppress(UndefinedError):
                found = enclose(part, sides)[0] + change
                lo, hi = (max(lo, found.lo), hi) if sign > 0 else (lo, min(hi, found.hi))
        return Interval(lo, hi)

    def _slope(self, last: int, i: int, values: Sequence[Interval]) -> Interval | None:
        """A node's derivative by one input, or None if it may be unbounded."""
        self.left -= 2 * self._work_to[last]
        slopes: dict[int, Interval | None] = {}  # of the nodes that depend on the input
        for k, (op, args, value) in enumerate(self.formula.nodes[: last + 1]):
            if op == "input" and value == i:
                slopes[k] = Interval.point(1)
            elif any(a in slopes for a in args):
                slopes[k] = _chain_rule(self.formula.nodes[k], values, slopes)
        return slopes[last]

    def refute(self, box: Box) -> None:
        """Raise if the formula is certainly undefined at a plain point of the box."""
        for point in ([_simplest(*side) for side in box], *zip(*box, strict=True)):
            values: list[Interval] = []
            sides = list(map(Interval.point, point))
            for k, node in enumerate(self.formula.nodes):
                operands = [values[a] for a in node.args]
                if (value := _allowed(node, sides, operands)) is None:
                    if node.op in OPERATIONS and (cause := _certain_cause(node, operands)):
                        raise self._error(k, f"is undefined{self._place(k, 'at', point)}: {cause}")
                    break
                values.append(value)

    def halves(self, box: Box, doubt: int) -> list[Box]:
        """The box, cut across a side that the doubtful node depends on; nothing if the search must end."""
        whole, read = self.problem.box, _inputs(self._part(doubt))
        shares = {i: (box[i][1] - box[i][0]) / (whole[i][1] - whole[i][0] or 1) for i in read}
        i = max(shares, key=shares.__getitem__, default=None)
        if i is None or shares[i] <= FINEST or self.left < 0:
            return []
        middle = (box[i][0] + box[i][1]) / 2
        return [(*box[:i], side, *box[i + 1 :]) for side in ((middle, box[i][1]), (box[i][0], middle))]

    def undecided(self, box: Box, doubt: int) -> InputError:
        where = self._place(doubt, "near", [_simplest(*side) for side in box])
        return self._error(doubt, f"could not be shown to be defined and bounded{where}")

    def _place(self, k: int, word: str, point: Sequence[Fraction]) -> str:
        used, names = _inputs(self._part(k)), self.problem.variables
        return f" {word} {listing(f'{names[i]}={_shown(point[i])}' for i in used)}" if used else ""

    def _error(self, k: int, complaint: str) -> InputError:
        varies = self.formula.varies[k]
        advice = "; narrow the box or move its end, even if the formula has a limit there" if varies else ""
        return InputError(f"{describe_node(self.formula, k, self.problem.variables)} {complaint}{advice}")


def _chain_rule(
    node: Node, values: Sequence[Interval], slopes: dict[int, Interval | None]
) -> Interval | None:
    operands = [values[a] for a in node.args]
    try:
        if node.op in OPERATIONS:
            factors = OPERATIONS[node.op].slopes(*operands)
        elif node.op == "mul":
            factors = (operands[1], operands[0])
        else:
            factors = (Interval.point(node.value if node.op == "scale" else 1),) * len(operands)
        total = Interval.point(0)
        for a, factor in zip(node.args, factors, strict=True):
            if a in slopes:
                if (slope := slopes[a]) is None:
                    return None
                total += factor * slope
    except UndefinedError:
        return None
    return total


def _certain_cause(node: Node, operands: Sequence[Interval]) -> str:
    row, first = OPERATIONS[node.op], operands[0]
    least, most = row.domain
    if fraction(first.hi) < least or fraction(first.lo) > most:
        allowed = "negative" if most == ANY[1] else f"outside [{least}, {most}]"
        return f"its operand is {allowed} there"
    if row.pole_at_zero and first.lo == first.hi == 0 and all(other.hi <= 0 for other in operands[1:]):
        return "it divides by zero" if node.op == "inverse" else "its operand is zero there"
    return ""


def _shown(value: Fraction) -> str:
    return number(value) if value.denominator < 1000 else f"{float(value):.10g}"


def _simplest(lo: Fraction, hi: Fraction) -> Fraction:
    """The ratio with the least denominator in a range, by continued fractions."""
    if lo <= 0 <= hi:
        return Fraction(0)
    if hi < 0:
        return -_simplest(-hi, -lo)
    first, wholes = lo, list[int]()
    while ceil(lo) > hi:
        if len(wholes) == LONGEST_FRACTION:
            return first
        wholes.append(whole := floor(lo))
        lo, hi = 1 / (hi - whole), 1 / (lo - whole)
    found = Fraction(ceil(lo))
    for whole in reversed(wholes):
        found = whole + 1 / found
    return found
