"""The distance between two polynomials, and the work of a polynomial's table."""

from fractions import Fraction
from itertools import product
from random import Random

import pytest
from formulas import problem
from proof.support import TOO_MUCH, claim, false, rejected, scheduled

from polyrelu_runtime import verify
from polyrelu_runtime.function import exact
from polyrelu_runtime.function.formula import Builder
from polyrelu_runtime.function.intervals import fraction
from polyrelu_runtime.proof import schedule, table
from polyrelu_runtime.proof.schedule import distance

T5 = "(16*x**5 - 20*x**3 + 5*x)"


@pytest.mark.parametrize("seed", range(8))
def test_the_distance_is_above_every_exact_gap(seed):
    random, side = Random(seed), [(-1, 1), (Fraction(-1, 3), 2), (5, 6), (-3, 3)][seed % 4]

    def polynomial():
        terms = (
            f"{random.randint(-9, 9)}/7*x**{random.randrange(7)}*y**{random.randrange(4)}" for _ in "abcde"
        )
        return problem(" + ".join(terms), x=side, y=side)

    a, b = polynomial(), polynomial()
    grid = [side[0] + Fraction(k, 8) * (side[1] - side[0]) for k in range(9)]
    points = product(grid, grid)
    worst = max(abs(exact.evaluate(a.formula, at)[0] - exact.evaluate(b.formula, at)[0]) for at in points)
    assert worst <= fraction(distance(a.formula, b.formula, a.box)[0]) <= 3 * worst


def test_a_dropped_chebyshev_term_costs_its_coefficient_and_no_less():
    draft = scheduled(f"{T5}/8", schedule="0", bound=0.126, box=(-1, 1))
    verify(draft.to_bytes())
    assert false(claim(draft, bound=(0.124,)))
    rejected(draft, "only 0.125 can be proven")


def test_the_distance_is_remembered_with_its_box():
    formula, zero = (problem(text, x=(0, 1)).formula for text in (T5, "0"))
    assert [distance(formula, zero, ((Fraction(-end), Fraction(end)),)) for end in (1, 2)] == [(1,), (362,)]


def test_past_the_work_of_a_change_of_basis_the_powers_are_summed(monkeypatch):
    monkeypatch.setattr(schedule, "BASIS_WORK", 20)
    high = problem(T5, x=(-1, 1))
    assert distance.__wrapped__(high.formula, problem("0", x=(-1, 1)).formula, high.box) == (41,)


@pytest.mark.parametrize("wave", ["", " + sin(x)"])
def test_a_long_number_in_the_schedule_cannot_lengthen_every_term_of_the_formula(wave, monkeypatch):
    monkeypatch.setattr(exact, "MOST_BYTES", 5e5)
    draft = scheduled(f"(x + y + 1)**30{wave}", schedule=f"x*(1/3)**10000{wave}", bound=1e30, box=(-1, 1))
    rejected(draft, TOO_MUCH)


def test_a_long_number_counts_as_work_in_each_cell():
    short, long = (problem(f"sin(40*x) + x*(2/3)**{n}", x=(0, 1)).formula for n in (100, 10000))
    assert table.tabulate(long, 0.0, 1.0, 1e-3).work > 1.4 * table.tabulate(short, 0.0, 1.0, 1e-3).work


def test_a_table_does_not_expand_what_would_fill_the_memory(monkeypatch):
    monkeypatch.setattr(table, "_shifter", None)
    wide = problem(" + ".join(f"(x + 1/{k})**2048" for k in range(3, 200)), x=(0, 1)).formula
    build = Builder()
    x = build.input(0)
    hidden = build.add([x, build.unshared_mul(build.const(0), build.power(build.add([x, x]), 9000))])
    for formula in (wide, build.finish([hidden])):
        assert len(table.tabulate(formula, 0.0, 0.25, 1e-3).ends) == 2


def test_a_cell_of_a_high_degree_counts_for_more(monkeypatch):
    formula = problem(" + ".join(f"x**{k}" for k in range(60)), x=(0, 1)).formula
    monkeypatch.setattr(table, "WORK", 2 * table.tabulate(formula, 0.0, 1.0, 1e-6).work)
    monkeypatch.setattr(table, "SLOW_DEGREE", 20)
    with pytest.raises(exact.TooLargeError):
        table.tabulate.__wrapped__(formula, 0.0, 1.0, 1e-6)
