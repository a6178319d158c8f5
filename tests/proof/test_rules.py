"""Each rule of the checker, shown a model that breaks just that rule."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from proof.support import (
    CARRIER,
    OUT_OF_RANGE,
    TOO_LOOSE,
    claim,
    false,
    handmade,
    knot,
    lane,
    rejected,
    saved,
)

from polyrelu.frontend import read
from polyrelu_runtime import ProofError, verify
from polyrelu_runtime.file import modelfile
from polyrelu_runtime.file.certificate import Role
from polyrelu_runtime.function.formula import Formula, Node
from polyrelu_runtime.proof import examine
from polyrelu_runtime.proof.schedule import bound_by_schedule


def square(**changes):
    """x² on [0, 1] by one fold and a chord. Its error is 1/32."""
    parts = {
        "layers": [([[1], [1]], [0, -0.5]), ([[1, -2], [0, 1]], [0, 0]), ([[0.5, 2]], [-1 / 32])],
        "neurons": [lane(0), lane(2), lane(0.5), CARRIER],
        "atoms": [(-1e-6, 1 + 1e-6)],
        "bound": 0.0313,
    }
    return handmade("x^2", **parts | changes)


def test_a_square_built_by_hand_gets_its_true_bound():
    assert 1 / 32 < verify(square().to_bytes()).proven[0] < 1 / 32 + 1e-5
    assert not false(square())
    assert false(square(bound=0.0312))
    rejected(square(bound=0.0312), TOO_LOOSE)


@pytest.mark.parametrize(
    ("cell", "rule"),
    [
        ((0, 1, 0), "the rows of a step must agree"),
        ((1, 0, 1), "a fold enters the step's defect"),
        ((1, 1, 1), "a tap is read as the hint says"),
        ((2, 0, 0), "what a reader leaves of a lane is noise"),
        ((2, 0, 1), "the output's form is compared with the polynomial"),
    ],
)
def test_every_weight_of_the_square_counts(cell, rule):
    draft = square()
    draft.weights[cell[0]][cell[1:]] *= 1.05
    assert false(draft), rule
    rejected(draft, TOO_LOOSE)


@pytest.mark.parametrize(("layer", "row"), [(0, 0), (0, 1), (1, 0), (1, 1), (2, 0)])
def test_every_bias_of_the_square_counts(layer, row):
    draft = square()
    draft.biases[layer][row] += 0.01
    assert false(draft)
    rejected(draft, TOO_LOOSE)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"neurons": [lane(0), lane(2), lane(0.5)]}, "does not list every neuron"),
        ({"neurons": [lane(0), lane(2), lane(0.5), (9, 0, 0, 0, 0)]}, "unknown role"),
        ({"neurons": [lane(0), lane(2, sign=0), lane(0.5), CARRIER]}, "sign other than"),
        ({"neurons": [lane(0), lane(2, sign=-1), lane(0.5), CARRIER]}, TOO_LOOSE),
        ({"neurons": [lane(0), lane(2.1), lane(0.5), CARRIER]}, TOO_LOOSE),
        ({"neurons": [lane(0), lane(2), lane(0.5, shift=0.1), CARRIER]}, TOO_LOOSE),
        ({"neurons": [lane(0), lane(2, group=1), lane(0.5), CARRIER]}, "atoms lack neurons"),
        ({"neurons": [lane(0), CARRIER, lane(0.5), CARRIER]}, "other than the step before it"),
        ({"neurons": [lane(0), lane(2), lane(0.5), knot()]}, "a knot has several neurons"),
        ({"neurons": [lane(0), lane(2), lane(0.5), (Role.PLUS, 0, 0, 0, 0)]}, "half of a pair"),
        ({"neurons": [lane(0), lane(1e30), lane(0.5), CARRIER]}, "an atom is too large"),
        ({"atoms": [(1, 0)]}, "empty or too wide"),
        ({"atoms": [(0, 1e13)]}, "empty or too wide"),
        ({"atoms": [(-1e-6, 0.999)]}, OUT_OF_RANGE),
        ({"atoms": [(0.001, 1.001)]}, OUT_OF_RANGE),
        ({"atoms": [(0, 1)], "dtype": "float32"}, OUT_OF_RANGE),  # no room for the input's rounding
        ({"box": (0, 1.1)}, OUT_OF_RANGE),
        ({"box": (0, 1.1), "atoms": [(-1e-6, 1.2)]}, TOO_LOOSE),
        ({"variables": "x,y"}, "an input for each variable"),
    ],
)
def test_wrong_hints_and_claims(changes, cause):
    rejected(square(**changes), cause)


def test_a_lane_may_not_skip_a_layer():
    layers = [([[1]], [0]), ([[1]], [0]), ([[0]], [0]), ([[1]], [0])]
    draft = handmade("0", layers, [lane(1), CARRIER, lane(1)], [(-1, 2)], bound=9.0)
    rejected(draft, "other than the step before it")


def test_an_operand_may_not_read_an_unfinished_or_later_atom():
    layers = [([[1]], [0]), ([[1], [1]], [0, 0]), ([[0, 1]], [0])]
    unfinished = handmade("0", layers, [lane(1), lane(1), lane(1, 1)], [(-1, 2)] * 2, bound=9.0)
    rejected(unfinished, "not finished")
    layers = [([[1]], [0])] * 3
    verify(handmade("0", layers, [lane(1), lane(1, 1)], [(-0.1, 1.1), (-2, 3)], bound=99.0).to_bytes())
    rejected(handmade("0", layers, [lane(1, 1), lane(1)], [(-2, 3), (-0.1, 1.1)], bound=99.0), "not finished")


def test_a_step_may_not_be_too_wide():
    layers = [(np.ones((2049, 1)), np.zeros(2049)), (np.zeros((1, 2049)), [0])]
    rejected(handmade("0", layers, [lane(0)] * 2049, [(-1, 2)], bound=1.0), "more than 2048 neurons")


def test_a_carrier_that_dips_below_zero_is_charged_for_it():
    layers = [([[1]], [0]), ([[1]], [0])]
    verify(handmade("x", layers, [CARRIER], bound=1e-14).to_bytes())
    dipping = handmade("x", layers, [CARRIER], bound=0.09, box=(-0.1, 1))
    assert false(dipping)
    rejected(dipping, TOO_LOOSE)


@pytest.mark.parametrize(("weight", "bias"), [(-1.01, 0), (-1, 0.01)])
def test_the_halves_of_a_pair_must_be_opposite(weight, bias):
    def pair(weight, bias):
        halves = [(Role.PLUS, 0, 0, 0, 0), (Role.MINUS, 0, 0, 0, 0)]
        return handmade(
            "x", [([[1], [weight]], [0, bias]), ([[1, -1]], [0])], halves, bound=1e-3, box=(-1, 1)
        )

    assert verify(pair(-1, 0).to_bytes()).proven[0] < 1e-14
    assert false(pair(weight, bias))
    rejected(pair(weight, bias), TOO_LOOSE)


def test_the_rounding_of_inputs_counts():
    draft = handmade("x - 1000", [([[1]], [-1000])], bound=2e-5, box=(1000, 1001), dtype="float32")
    assert false(draft)
    rejected(draft, TOO_LOOSE)


def test_the_rounding_of_sums_counts():
    def detour(dtype):
        return handmade("x", [([[1]], [4096]), ([[1]], [-4096])], [CARRIER], bound=1e-4, dtype=dtype)

    verify(detour("float64").to_bytes())
    assert false(detour("float32"))
    rejected(detour("float32"), TOO_LOOSE)


def test_flushed_subnormals_count():
    layers = [([[2.0**-120]], [0]), ([[2.0**120]], [0])]
    rejected(handmade("x", layers, [CARRIER], bound=2.0**-7, dtype="float32"), TOO_LOOSE)
    rejected(handmade("0", [([[1e-40]], [0])], bound=1.0, dtype="float32"), "subnormal")
    rejected(handmade("0", [([[0]], [1e-40])], bound=1.0, dtype="float32"), "subnormal")


def test_a_neuron_that_nothing_reads_may_not_overflow():
    layers = [([[1], [3e38]], [0, 3e38]), ([[1, 0]], [0])]
    rejected(handmade("x", layers, [CARRIER] * 2, bound=1.0, dtype="float32"), "may overflow")


def test_a_partial_sum_may_not_overflow():
    layers = [([[0]] * 4, [1] * 4), ([[2e38, -2e38, 2e38, -2e38]], [0])]
    rejected(handmade("0", layers, [CARRIER] * 4, bound=1e38, dtype="float32"), "may overflow")


def test_a_sum_may_not_be_too_long_for_its_dtype():
    count = 170_000
    layers = [(np.zeros((count, 1)), np.zeros(count)), (np.ones((1, count)), [0])]
    rejected(handmade("0", layers, [CARRIER] * count, bound=1.0, dtype="float32"), "too many weights")


def test_the_checker_does_not_overflow_quietly():
    rejected(handmade("x^2", [([[0]], [0])], bound=1e308, box=(0, 1e200)), "overflows float64")


def test_a_tap_cannot_hide_in_the_checkers_underflow():
    """The carrier's share of the second tap, 1e-330, rounds to 0, but it is worth 5e-23."""
    layers = [([[1]], [0]), ([[1e-30], [0]], [0, 5e307]), ([[1, 0]], [0])]
    draft = handmade("5e-23", layers, [lane(1), CARRIER, lane(1e-300)], [(-0.1, 1.1)], bound=1e-28)
    assert false(draft)
    rejected(draft, "an atom is too large")


def hinge(text, bound, atoms=((-0.6, 0.6),)):
    return handmade(text, [([[1]], [-0.5]), ([[1]], [0])], [knot()], atoms, bound=bound)


def test_both_sides_of_a_knot_count():
    verify(hinge("x/2 - 1/8", 0.1251).to_bytes())
    for wrong in (hinge("x/2 - 1/8", 0.1249), hinge("x - 1/2", 0.49), hinge("0", 0.49)):
        assert false(wrong)
        rejected(wrong, TOO_LOOSE)


def test_a_knots_range_is_proven_and_within_one():
    rejected(hinge("0", 1.0, [(-0.6, 0.4)]), OUT_OF_RANGE)
    rejected(hinge("0", 1.0, [(-0.6, 1.5)]), "may pass 1")


def test_a_knot_is_piecewise_linear_in_one_input():
    two = handmade("x - y", [([[0.5, -0.5]], [0]), ([[1]], [0])], [knot()], [(-1, 1)], bound=9.0)
    curved = handmade("x", [([[0.5]], [0])] * 3, [lane(1), knot(1)], [(-0.1, 0.6), (-1, 1)], bound=9.0)
    rejected(two, "not piecewise linear in one input")
    rejected(curved, "not piecewise linear in one input")


def test_a_narrow_spike_between_knots_is_found():
    layers = [([[1]] * 3, [-0.3, -0.3 - 2**-30, -0.3 - 2**-29]), ([[2**30, -(2**31), 2**30]], [0])]
    spike = handmade("0", layers, [knot(0), knot(1), knot(2)], [(-1, 1)] * 3, bound=0.99)
    rejected(spike, TOO_LOOSE)
    assert examine(modelfile.read(spike.to_bytes())).proven[0] == pytest.approx(1, abs=1e-3)


def test_an_inner_lanes_error_reaches_the_output():
    """(x²)², where the inner square is a bare chord and the outer one is fine."""
    knots = np.arange(64) / 64
    taps = np.r_[1 / 64, np.full(63, 2 / 64)]
    layers = [([[1]], [0]), (np.ones((64, 1)), -knots), ([taps], [0])]
    hints = [lane(1), *(lane(tap, 1) for tap in taps)]
    draft = handmade("x^4", layers, hints, [(-1e-6, 1 + 1e-6), (-0.3, 1.3)], bound=0.24)
    assert false(draft)
    rejected(draft, TOO_LOOSE)


def test_a_clamp_that_is_claimed_must_be_there():
    draft = claim(saved("expansion-mlp"), clamp=True)
    assert false(draft)
    rejected(draft, "not clamped")
    rejected(claim(hinge("0", 1.0), clamp=True), "does not begin by clamping")


def test_a_clamp_must_end_where_the_box_does():
    draft = saved("clamp")
    (lo, hi), other = draft.statement.box
    for side in ((lo + Fraction(1, 10), hi), (lo, hi - Fraction(1, 10))):
        verify(claim(draft, box=(side, other), clamp=False).to_bytes())
        assert false(claim(draft, clamp=True))
        rejected(draft, f"{OUT_OF_RANGE}|{TOO_LOOSE}")


@pytest.mark.parametrize(
    ("part", "cell", "value", "cause"),
    [
        ("weights", (0, 1), 1e-30, "not clamped"),  # harmless in the box, but not far from it
        ("weights", (0, 0), -0.75, "not clamped"),
        ("weights", (0, 0), 0.5, "not clamped"),
        ("biases", 0, 2e38, "may overflow"),
    ],
)
def test_a_clamp_has_one_shape(part, cell, value, cause):
    draft = saved("clamp")
    getattr(draft, part)[0][cell] = value
    rejected(draft, cause)


def test_a_clamp_is_made_of_carriers():
    draft = saved("clamp")
    draft.neurons["role"][:2] = Role.PLUS, Role.MINUS
    rejected(draft, "not carriers")


@pytest.mark.parametrize("name", ["schedule-mlp", "schedule-packed"])
@pytest.mark.parametrize(
    ("field", "cause"), [("weight", TOO_LOOSE), ("left", OUT_OF_RANGE), ("right", OUT_OF_RANGE)]
)
def test_a_product_must_be_its_squares(name, field, cause):
    draft = saved(name)
    draft.products[field][0] += 3
    rejected(draft, f"{cause}|{OUT_OF_RANGE}")


def test_the_products_cover_every_square_and_nothing_else():
    draft = saved("schedule-mlp")
    whole = draft.products
    draft.products = whole[1:]
    rejected(draft, "do not cover")
    draft.products = np.r_[whole, whole[:1]]
    draft.products["node"][-1] = 0
    rejected(draft, "not a product")


def test_a_square_cannot_vouch_for_its_own_operand():
    draft = saved("schedule-packed")
    draft.products["atom"] = draft.products["atom"][::-1].copy()
    rejected(draft, "begins before its operand")


def test_a_scheduled_operands_range_is_proven():
    draft = saved("schedule-packed")
    draft.atoms["hi"][3] *= 0.9
    rejected(draft, OUT_OF_RANGE)


def test_the_schedule_is_compared_with_the_polynomial_and_the_network():
    draft = saved("schedule-mlp")
    draft.formula = read("x*y*z - 2*x^2 + y/50").problem.formula
    assert false(draft)
    rejected(draft, TOO_LOOSE)
    draft = saved("schedule-mlp")
    draft.biases[-1] += np.float32(0.02)
    assert false(draft)
    rejected(draft, TOO_LOOSE)


def test_the_schedule_is_the_formula_and_has_every_output():
    draft = saved("zero")
    draft.schedule = Formula((Node("pi"),), (0,))
    rejected(draft, "the schedule is not the formula")
    draft.schedule = Formula((Node("const"),), (0, 0))
    rejected(draft, "wrong number of outputs")


@pytest.mark.parametrize(
    ("text", "bound", "holds"),
    [
        ("x*y/4", 0.25, True),
        ("x*y/4 + 1e-30", 0.25, False),
        ("0.1*x*y", 0.1, True),
        ("0.3*x*y", 0.3, False),  # the float 0.3 is below 3/10
        ("0.100000000000000001*x*y", 0.1, False),  # it is below the float 0.1, but not the printed one
    ],
)
def test_a_zero_network_meets_its_bound_as_a_float_and_as_a_decimal(text, bound, holds):
    draft = claim(saved("zero"), bound=(bound,), eps=(bound,))
    draft.formula = read(text).problem.formula
    if holds:
        assert verify(draft.to_bytes()).proven == (bound,)
    else:
        rejected(draft, TOO_LOOSE)


def test_the_rounding_of_irrational_constants_counts():
    """Both roots round to the same 256 bits, yet the polynomial is about 3.5e9."""
    rejected(handmade("1e110 * (sqrt(2 + 1e-100) - sqrt(2))", [([[0]], [0])], bound=1e9), TOO_LOOSE)


def test_a_pinned_input_is_taken_at_its_value():
    draft = saved("irrational")
    draft = claim(draft, box=(draft.statement.box[0], (Fraction(71, 100),) * 2))
    assert false(draft)
    rejected(draft, TOO_LOOSE)


def test_each_output_has_its_own_bound():
    draft = saved("outputs")
    draft = claim(draft, bound=draft.statement.bound[::-1])
    assert false(draft)
    rejected(draft, "on b")


def test_the_ranges_of_neurons_hold():
    proof = verify(saved("fitted").to_bytes())
    lo, hi = np.array(proof.statement.box, float).T
    h = np.random.default_rng(0).uniform(lo, hi, (2000, len(lo))).T
    for (weight, bias), (least, most) in zip(proof.network.layers, proof.neuron_ranges(), strict=True):
        z = weight.astype(float) @ h + bias[:, None]
        assert np.all((least <= z.min(1)) & (z.max(1) <= most))
        h = np.maximum(z, 0)


def test_a_square_may_not_begin_while_an_atom_of_its_operand_is_unfinished():
    proof = verify(saved("schedule-packed").to_bytes())
    formula, box, hints = proof.problem.formula, proof.problem.box, proof.certificate
    slow = replace(proof.program, end=proof.program.end + proof.network.depth)
    with pytest.raises(ProofError, match="before its operand is finished"):
        bound_by_schedule(slow, formula, box, hints)
