"""Exact changes between the monomial and the Chebyshev basis, on sparse polynomials."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import lru_cache
from itertools import compress, count
from math import prod
from typing import Any

import flint

from ..function.exact import MOST_TERMS, Allowance, MPoly, afford

Key = tuple[tuple[int, int], ...]  # (variable, degree) pairs, by rising variable; () is the constant
Terms = dict[Key, Any]  # exact coefficients
STEP = 16  # the work of one coefficient in Python, where a product of two terms in FLINT is 1
HIGHEST_DEGREE = 2048  # in one variable


def terms_of(polynomial: MPoly, allowance: Allowance) -> Terms:
    afford(len(polynomial) <= MOST_TERMS)
    allowance.spend(STEP * len(polynomial))
    return {
        tuple([(i, int(powers[i])) for i in compress(count(), powers)]): value
        for powers, value in polynomial.terms()
    }


def polynomial_of(terms: Mapping[Key, Any], context: Any) -> MPoly:
    def powers(key: Key) -> tuple[int, ...]:
        dense = [0] * context.nvars()
        for i, n in key:
            dense[i] = n
        return tuple(dense)

    return context.from_dict({powers(key): value for key, value in terms.items()})


def to_chebyshev(monomials: Terms, allowance: Allowance) -> Terms:
    """Over a common denominator, with room for every halving, since whole numbers add far faster."""
    common = flint.fmpz(1)
    for value in monomials.values():
        common = common.lcm(value.q)
    common <<= max((sum(n for _, n in key) for key in monomials), default=0)
    lengths = (
        common.bit_length() + value.p.bit_length() - value.q.bit_length() for value in monomials.values()
    )
    long = ((key, bits // 2048) for key, bits in zip(monomials, lengths, strict=True) if bits > 4096)
    allowance.spend(STEP * sum(length**2 * prod(n // 2 + 1 for _, n in key) for key, length in long))
    whole = {key: int(value.p * (common // value.q)) for key, value in monomials.items()}
    series = _change_basis(whole, _power_in_chebyshev, allowance, halved=True)
    return {key: flint.fmpq(value, common) for key, value in series.items()}


def to_monomials(series: Terms, allowance: Allowance) -> Terms:
    return _change_basis(series, _chebyshev_in_powers, allowance)


@lru_cache(256)
def _power_in_chebyshev(n: int) -> list[tuple[int, Any]]:
    """(2x)^n."""
    row = (flint.fmpz_poly([1, 1]) ** n).coeffs()
    return [(n - 2 * j, int(row[j]) << (2 * j < n)) for j in range(n // 2 + 1)]


@lru_cache(256)
def _chebyshev_in_powers(n: int) -> list[tuple[int, Any]]:
    return [(k, value) for k, value in enumerate(flint.fmpz_poly.chebyshev_t(n).coeffs()) if value]


def _change_basis(
    terms: Terms, rewrite: Callable[[int], list[tuple[int, Any]]], allowance: Allowance, halved: bool = False
) -> Terms:
    """One variable at a time. The bases agree below degree 2. If `halved`, rewrite(n) is 2^n too large."""
    terms = dict(terms)
    for variable in sorted({i for key in terms for i, n in key if n > 1}):
        allowance.spend(len(terms))
        found = [(key, k) for key in terms for k, (i, n) in enumerate(key) if i == variable and n > 1]
        allowance.spend(STEP * sum(key[k][1] * (0.5 + key[k][1] / 512) for key, k in found))
        for key, k, value in [(key, k, terms.pop(key)) for key, k in found]:
            afford(key[k][1] <= HIGHEST_DEGREE and len(terms) <= MOST_TERMS)
            value = value >> key[k][1] if halved else value
            before, after = key[:k], key[k + 1 :]
            for n, factor in rewrite(key[k][1]):
                new = (*before, (variable, n), *after) if n else before + after
                terms[new] = terms.get(new, 0) + value * factor
    return {key: value for key, value in terms.items() if value}
