from itertools import product

import numpy as np
import pytest

import polyrelu
from polyrelu import gadgets
from polyrelu.gadgets import knot, lane
from polyrelu.gadgets import menu as menus
from polyrelu.gadgets.design import Operand
from polyrelu.gadgets.menu import PLAIN, Wanted, menu


def run(gadget, operand):
    t, total = gadget.gain * (operand - gadget.start), gadget.wiring.constant
    for step in gadget.wiring.steps:
        assert t.min() >= -1e-9 and t.max() <= step.width + 1e-9
        sign, at, fold, tap = np.array(step.neurons).T
        h = np.maximum(sign[:, None] * (t - at[:, None]), 0)
        t, total = fold @ h, total + tap @ h
    return total / gadget.gain**2


@pytest.mark.parametrize("radices", [(2,), (3,), (6,), (2, 2), (2, 3), (2, 2, 2, 2), (3, 4, 5), (2, 5, 2)])
@pytest.mark.parametrize("ends", [(-1, 1), (0, 3), (-0.3, 2), (2, -0.3), (5, 7), (-4, -1)])
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_lane_errs_by_an_eighth_of_a_piece_squared(radices, ends, mirrored):
    gadget = lane.between(*ends, radices, mirrored)
    operand = np.linspace(*ends, 2 * gadget.pieces * 8 + 1)
    errors = run(gadget, operand) - operand**2
    assert (errors.min(), errors.max()) == pytest.approx((-gadget.error, gadget.error))


@pytest.mark.parametrize(
    ("layers", "span"), list(product([None, 1, 3], [(-1, 1), (-0.01, 2), (-3, 0.5), (1, 2)]))
)
def test_each_design_on_a_menu_covers_its_range_with_the_error_listed(layers, span):
    offered, operand = menu(Wanted(PLAIN, 2, -12, layers, 0.0)), np.linspace(*span, 501)
    assert np.all(np.diff(offered.costs) >= 0)
    for design, error in zip(offered.designs, offered.errors(span), strict=True):
        gadget = design.emit(Operand(span))
        assert abs(run(gadget, operand) - operand**2).max() <= 1.001 * gadget.error
        assert gadget.error == pytest.approx(error, rel=0.01)
        assert gadget.depth <= (layers or 99)


def test_a_level_of_a_lane_is_counted_as_six_nonzeros():
    short, long = (lane.between(0.1, 1, (2,) * levels).wiring for levels in (4, 5))
    assert long.inner + sum(long.taps) - short.inner - sum(short.taps) == 6


@pytest.mark.parametrize("span", [(-3, 0.7), (0, 1e9), (-1, -0.5)])
def test_a_knot_stays_below_one_and_multiplies_exactly(span):
    gadget = knot.emit(span, weight=0.3)
    assert gadget.gain > 0 and gadget.gain * span[1] < 1
    assert np.frexp(np.float32(0.3 * gadget.gain))[0] == 0.5


@pytest.fixture
def two_layers_at_least(monkeypatch):
    def forget():
        for cached in (menu, menus._catalogue, menus._emitted):
            cached.cache_clear()

    monkeypatch.setattr(gadgets, "SQUARES", (lambda layers: [] if layers == 1 else lane.designs(layers),))
    forget()
    yield
    forget()


def test_a_limit_on_layers_that_no_design_meets_is_passed_over(two_layers_at_least):
    with pytest.raises(polyrelu.UnmetError, match="least depth found is 3"):
        polyrelu.compile("x^2", eps=1e-3, effort=0, max_depth=2)
