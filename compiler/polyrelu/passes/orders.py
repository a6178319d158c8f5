"""Orders of multiplication for expanded polynomials."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import cache, reduce
from heapq import heapify, heappop, heappush
from itertools import combinations

from polyrelu_runtime.function.formula import Builder, Formula
from polyrelu_runtime.function.problem import Box
from polyrelu_runtime.proof.chebyshev import Key

Terms = Mapping[Key, Fraction]
Half = tuple[int, ...]  # some of a monomial's factors
Cover = dict[Half, list[tuple[Key, Half]]]  # each row's monomials with their other halves, by its first half


def degree(key: Key) -> int:
    return sum(n for _, n in key)


def factors(key: Key) -> tuple[int, ...]:
    return tuple([i for i, n in key for _ in range(n)])


class Scheduler:
    """Builds terms in the variables that map `box` onto [-1, 1], or in the user's own if there is none."""

    def __init__(self, box: Box | None) -> None:
        self.build, self.box = Builder(), box
        self.variable, self.chebyshev, self.product = (
            cache(self._variable),
            cache(self._chebyshev),
            cache(self._product),
        )

    def _variable(self, i: int) -> int:
        build = self.build
        if self.box is None:
            return build.input(i)
        lo, hi = self.box[i]
        return build.scale(build.add([build.input(i), build.const(-(lo + hi) / 2)]), 2 / (hi - lo))

    def _chebyshev(self, i: int, n: int) -> int:
        """T_(a+b) = 2·T_a·T_b - T_(a-b)."""
        if n < 2:
            return self.variable(i) if n else self.build.const(1)
        twice = self.build.scale(self.build.mul(self.chebyshev(i, n // 2), self.chebyshev(i, n - n // 2)), 2)
        return self.build.add([twice, self.build.scale(self.chebyshev(i, n % 2), -1)])

    def _product(self, nodes: tuple[int, ...]) -> int:
        """A balanced tree."""
        if len(nodes) < 2:
            return nodes[0] if nodes else self.build.const(1)
        return self.build.mul(self.product(nodes[: len(nodes) // 2]), self.product(nodes[len(nodes) // 2 :]))

    def monomial(self, variables: Sequence[int]) -> int:
        return self.product(
            tuple([self.build.power(self.variable(i), n) for i, n in Counter(variables).items()])
        )

    def total(self, terms: Terms, basis: Callable[[Key], int]) -> int:
        return self.build.add([self.build.scale(basis(key), value) for key, value in terms.items()])


Order = Callable[[Scheduler, Terms], int]


def ordered(outputs: Sequence[Terms], order: Order, box: Box | None) -> Formula:
    """Each output's terms, multiplied in the given order."""
    scheduler = Scheduler(box)
    return scheduler.build.finish([order(scheduler, terms) for terms in outputs])


def chains(s: Scheduler, monomials: Terms) -> int:
    """One factor at a time, and nothing shared between monomials."""

    def chain(key: Key) -> int:
        return reduce(s.build.unshared_mul, map(s.variable, factors(key))) if key else s.build.const(1)

    return s.total(monomials, chain)


def monomial_tree(s: Scheduler, monomials: Terms) -> int:
    return s.total(monomials, lambda key: s.monomial(factors(key)))


def chebyshev_tree(s: Scheduler, series: Terms) -> int:
    return s.total(series, lambda key: s.product(tuple(s.chebyshev(i, n) for i, n in key)))


def lowered(key: Key, variable: int, n: int) -> Key:
    return tuple([(i, n if i == variable else m) for i, m in key if n or i != variable])


def horner(s: Scheduler, monomials: Terms) -> int:
    """Take out the variable that the most terms share, again and again."""
    parts, rest = [], dict(monomials)
    while counts := Counter(i for key in rest if degree(key) > 1 for i, _ in key):
        ((i, _),) = counts.most_common(1)
        powers = {key: dict(key)[i] for key in rest if i in dict(key) and degree(key) > 1}
        n = min(powers.values())
        inner = {lowered(key, i, m - n): rest.pop(key) for key, m in powers.items()}
        parts.append(s.build.mul(s.build.power(s.variable(i), n), horner(s, inner)))
    return s.build.add([*parts, monomial_tree(s, rest)])


def chebyshev_division(s: Scheduler, series: Terms) -> int:
    """p = q·T_m + r, for the largest power of two m: Horner's rule, balanced and well conditioned."""
    parts, rest = [], dict(series)
    while curved := [pair for key in rest if degree(key) > 1 for pair in key]:
        m = 1 << max(n for _, n in curved).bit_length() - 1
        ((i, _),) = Counter(i for i, n in curved if n >= m).most_common(1)
        quotient: dict[Key, Fraction] = {}
        for key in [key for key in rest if dict(key).get(i, 0) >= m and degree(key) > 1]:
            n, value = dict(key)[i], rest.pop(key)
            quotient[lowered(key, i, n - m)] = 2 * value if n > m else value
            if n > m:
                mirrored = lowered(key, i, 2 * m - n)
                rest[mirrored] = rest.get(mirrored, Fraction(0)) - value
        parts.append(s.build.mul(s.chebyshev(i, m), chebyshev_division(s, quotient)))
    return s.build.add([*parts, chebyshev_tree(s, rest)])


def rows(s: Scheduler, monomials: Terms) -> int:
    """Σ half·(Σ c·other half), with as few first halves as a greedy cover finds. Linear in the terms."""
    return _in_rows(s, monomials, _cover(monomials, _any_half))


def shared_rows(s: Scheduler, monomials: Terms) -> int:
    """Like `rows`, for a program in which each distinct half costs a product."""

    def products(cover: Cover) -> int:
        halves = {*cover, *(other for row in cover.values() for _, other in row)}
        return 2 * len(cover) + sum(len(half) > 1 for half in halves)

    covers = (_cover(monomials, halves) for halves in (_any_half, _one_class))
    return _in_rows(s, monomials, min(covers, key=products))


def _in_rows(s: Scheduler, monomials: Terms, cover: Cover) -> int:
    rest, parts = dict(monomials), []
    for half, members in cover.items():
        row = s.build.add([s.build.scale(s.monomial(other), rest.pop(key)) for key, other in members])
        parts.append(s.build.mul(s.monomial(half), row))
    return s.build.add([*parts, monomial_tree(s, rest)])


def _some(places: Sequence[int], count: int) -> Iterable[Sequence[int]]:
    return (
        combinations(places, count) if count <= 2 and len(places) <= 4 else (places[:count], places[-count:])
    )


def _any_half(every: Half) -> Iterable[Sequence[int]]:
    """The places of the factors that a monomial's first half may have."""
    return _some(range(len(every)), len(every) // 2)


def _one_class(every: Half) -> Iterable[Sequence[int]]:
    """Of any 2k - 1 variables, k are all odd or all even. So only those products of k are needed."""
    classes = ([k for k, i in enumerate(every) if i % 2 == parity] for parity in (0, 1))
    longer = _some(max(classes, key=len), (len(every) + 1) // 2)
    return ([k for k in range(len(every)) if k not in each] for each in longer) if len(every) % 2 else longer


def _cover(monomials: Terms, halves: Callable[[Half], Iterable[Sequence[int]]]) -> Cover:
    """Each row in turn takes the first half that the most monomials left may have."""
    owned: Cover = defaultdict(list)
    for key in monomials:
        if len(every := factors(key)) > 1:
            splits = {
                tuple([every[k] for k in own]): tuple([i for k, i in enumerate(every) if k not in own])
                for own in halves(every)
            }
            for half, other in splits.items():
                owned[half].append((key, other))
    cover, taken = Cover(), set[Key]()
    queue = [(-len(members), half) for half, members in owned.items()]
    heapify(queue)
    while queue:
        counted, half = heappop(queue)
        owned[half] = members = [member for member in owned[half] if member[0] not in taken]
        if len(members) == -counted:
            cover[half] = members
            taken.update(key for key, _ in members)
        elif members:
            heappush(queue, (-len(members), half))
    return cover
