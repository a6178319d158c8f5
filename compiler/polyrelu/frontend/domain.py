"""The box: ranges from options, files, objects and data, matched to the variables."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from polyrelu_runtime.errors import InputError, listing
from polyrelu_runtime.function.problem import Box

from .document import brief
from .names import Names, checked
from .values import about, items, named, typed

Side = tuple[Fraction, Fraction]
UNIT: Side = (Fraction(-1), Fraction(1))


@dataclass(frozen=True)
class Domain:
    """Ranges by name, by position, or one for every variable that is not named."""

    named: Mapping[str, Side] = field(default_factory=dict)
    listed: Sequence[Side] = ()
    rest: Side | None = None

    def __bool__(self) -> bool:
        return bool(self.named or self.listed or self.rest)

    def sides(self, variables: Sequence[str]) -> list[Side | None]:
        if self.listed and len(self.listed) != len(variables):
            count = len(self.listed)
            raise InputError(f"the box has {count} ranges, but the variables are {listing(variables)}")
        names, given = Names(variables), dict(enumerate(self.listed))
        for name, side in self.named.items():
            if (position := names.find(name)) is None:
                raise InputError(f"the box names {name}, but the variables are {listing(variables)}")
            if position in given:
                raise InputError(f"{variables[position]} has two ranges")
            given[position] = side
        return [given.get(k, self.rest) for k in range(len(variables))]


def read_domain(domain: Any) -> Domain:
    """From a pair, a mapping of pairs, a sequence of pairs, or strings such as x=-3:3 and -2:2."""
    if isinstance(domain := named(domain), Mapping):
        return Domain(_named(list(domain.items())))
    entries = [] if domain is None else [domain] if isinstance(domain, str) else items(domain)
    if entries is None:
        raise InputError(f"the domain {brief(domain)} is neither a range nor a collection of ranges")
    if entries and all(isinstance(entry, str) for entry in entries) and not _is_pair(entries):
        if joined := [entry for entry in entries if entry.count("=") > 1 and entry.count(":") > 1]:
            raise InputError(f"{brief(joined[0])} holds several ranges; give each its own --domain")
        options = [entry.rpartition("=") for entry in entries]
        rest = [side(text) for _, equals, text in options if not equals]
        if len(rest) > 1:
            raise InputError("several ranges have no name; write each as name=LOW:HIGH")
        sides = _named([(name, text) for name, equals, text in options if equals])
        return Domain(sides, rest=rest[0] if rest else None)
    if all(items(entry) is not None for entry in entries):
        return Domain(listed=[side(entry) for entry in entries])
    return Domain(rest=side(entries))


def _is_pair(entries: list[str]) -> bool:
    return len(entries) == 2 and not any(mark in entry for entry in entries for mark in ":=")


def _named(pairs: list[tuple[Any, Any]]) -> dict[str, Side]:
    with about("the box"):
        names = checked(name for name, _ in pairs)
    return {name: side(ends, f"the range of {name}") for name, (_, ends) in zip(names, pairs, strict=True)}


def side(given: Any, subject: str = "the range") -> Side:
    ends = given.split(":") if isinstance(given, str) else items(given)
    if ends is None or len(ends) != 2:
        form = "LOW:HIGH" if isinstance(given, str) else "[low, high]"
        raise InputError(f"{subject} must have two ends, as in {form}, not {brief(given)}")
    with about(subject):
        lo, hi = typed(ends[0], -math.inf), typed(ends[1], math.inf)
    if lo > hi:
        raise InputError(f"{subject} is reversed, so it is empty: {float(lo)} is above {float(hi)}")
    return lo, hi


def data_domain(data: Any, variables: Sequence[str]) -> Domain:
    """The smallest box that holds some points: an [n, d] array, or columns by name."""
    from polyrelu_runtime.deploy.points import as_matrix

    table = as_matrix(data, variables, "data")
    if not len(table):
        raise InputError("the data have no rows to take a box from")
    ends = zip(variables, table.min(axis=0), table.max(axis=0), strict=True)
    return Domain(listed=[side((lo, hi), f"the data for {name}") for name, lo, hi in ends])


def settle(variables: Sequence[str], domains: Sequence[Domain]) -> Box:
    """Each variable's range from the first domain that has one. With no domain at all, [-1, 1]."""
    offers = [domain.sides(variables) for domain in domains if domain] or [[UNIT] * len(variables)]
    box = [next(filter(None, sides), None) for sides in zip(*offers, strict=True)]
    if missing := [name for name, found in zip(variables, box, strict=True) if not found]:
        raise InputError(f"no box is given for {listing(missing)}; once one variable has a box, all must")
    return tuple(filter(None, box))
