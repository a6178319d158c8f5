"""Each rule of the walk along a formula's schedule, shown a model that breaks just that rule."""

from fractions import Fraction

import numpy as np
import pytest
from proof.support import (
    CARRIER,
    OUT_OF_RANGE,
    TOO_LOOSE,
    false,
    knot,
    lane,
    rejected,
    scheduled,
)

from polyrelu_runtime import verify
from polyrelu_runtime.file import modelfile
from polyrelu_runtime.proof import examine
from polyrelu_runtime.proof.program import RangeError
from polyrelu_runtime.proof.rotation import rotations

RESULT = -1


def tight(build, error, within=1.01):
    """The checker proves nearly the true error, and refuses a claim just below it, which is false."""
    assert error <= verify(build(bound=error * within).to_bytes()).proven[0]
    assert false(build(bound=0.99 * error))
    rejected(build(bound=0.99 * error), TOO_LOOSE)


def chords(text="exp(x)", **changes):
    """exp(x) on [0, 1] by two chords. The carrier is x, and the knot is relu(x - 1/2)."""
    first, second = 2 * np.diff(np.exp([0, 0.5, 1]))
    parts = {
        "layers": [([[1], [1]], [0, -0.5]), ([[first, second - first]], [1])],
        "neurons": [CARRIER, knot()],
        "atoms": [(-0.51, 0.51)],
        "parts": [(text, "x", 1e-6)],
        "links": [
            (text, 0, 1, 1.0),
            *((text, RESULT, *row) for row in enumerate([1, first, second - first])),
        ],
        "bound": 0.0662,
    }
    return scheduled(text, **parts | changes)


def test_a_curve_built_by_hand_gets_its_true_bound():
    tight(chords, 0.0660)


@pytest.mark.parametrize("text", ["exp(x) - 0.001", "exp(0.99*x)", "cosh(x)", "exp(x) - sin(900*x)/1000"])
def test_a_curve_is_compared_with_its_own_function(text):
    assert false(chords(text))
    rejected(chords(text), TOO_LOOSE)


@pytest.mark.parametrize(
    "bump", ["exp(-(1e7*(x - 0.3))**2)", "relu(1 - 1e7*abs(x - 0.3))", "1/(1 + 1e7*cbrt(x - 0.3)**2)"]
)
@pytest.mark.parametrize("slack", [1e-6, 1e300])
def test_a_narrow_bump_in_a_curve_is_found_whatever_the_slack(bump, slack):
    text = f"exp(x) + {bump}"
    rejected(chords(text, bound=0.9, parts=[(text, "x", slack)]), TOO_LOOSE)


@pytest.mark.parametrize(("layer", "cell"), [(0, (0, 0)), (0, (1, 0)), (1, (0, 0)), (1, (0, 1))])
def test_every_weight_of_a_curve_counts(layer, cell):
    draft = chords(atoms=[(-0.6, 0.6)])
    draft.weights[layer][cell] *= 1.02
    assert false(draft)
    rejected(draft, TOO_LOOSE)


@pytest.mark.parametrize("row", range(4))
def test_links_cannot_describe_a_better_curve_than_the_network_has(row):
    draft = chords(atoms=[(-0.6, 0.6)], bound=0.065)
    draft.links["weight"][row] *= 0.98
    rejected(draft, TOO_LOOSE)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"atoms": [(-0.51, 0.49)]}, OUT_OF_RANGE),
        ({"atoms": [(-0.49, 0.51)]}, OUT_OF_RANGE),
        ({"atoms": [(-0.5, 0.5)], "dtype": "float32"}, OUT_OF_RANGE),
        ({"links": []}, "do not cover"),
        ({"parts": []}, "not a product or a part"),
        ({"links": [("exp(x)", 1, 1, 1.0)]}, "that the program lacks"),
        ({"links": [("exp(x)", -2, 1, 1.0)]}, "that the program lacks"),
        ({"links": [("exp(x)", RESULT, 3, 1.0)]}, "that the program lacks"),
        ({"links": [("exp(x)", RESULT, -1, 1.0)]}, "that the program lacks"),
        ({"parts": [("exp(x)", "exp(x)", 1.0)]}, "not distinct nodes before it"),
        ({"parts": [("exp(x)", -1, 1.0)]}, "not distinct nodes before it"),
        ({"parts": [("exp(x)", "x", 1.0)] * 2}, "not distinct nodes before it"),
        ({"products": [("exp(x)", 0, 1.0, 1.0, 0.0)]}, "not a product or a part"),
    ],
)
def test_wrong_hints_for_a_curve(changes, cause):
    rejected(chords(**changes), cause)


def test_a_part_reads_only_its_operands():
    rejected(scheduled("sin(x + y)", bound=9.0, parts=[("sin(x + y)", "x", 1.0)]), "besides its operands")


def test_a_curves_operand_may_not_be_near_a_pole():
    text, operand = "1/(x - x*x + 0.01)", "x - x*x + 0.01"
    rejected(scheduled(text, bound=1e9, parts=[(text, operand, 1e300)]), "may be unbounded|overflows")
    rejected(scheduled("1/relu(x - x*x + 0.01)", bound=1e9), "may be unbounded")


def test_a_lanes_error_in_a_curve_counts():
    """x² by one fold and a chord, whose error is 1/32."""

    def build(bound):
        layers = [([[1], [1]], [0, -0.5]), ([[1, -2], [0, 1]], [0, 0]), ([[0.5, 2]], [-1 / 32])]
        hints = {"parts": [("x*x", "x", 1e-6)], "links": [("x*x", 0, 1, 1.0), ("x*x", RESULT, 2, 1.0)]}
        neurons = [lane(0), lane(2), lane(0.5), CARRIER]
        return scheduled("x*x", layers, neurons, [(-1e-6, 1 + 1e-6)], bound=bound, **hints)

    tight(build, 1 / 32)


@pytest.mark.parametrize(("operand_scale", "result_scale"), [(2, 1), (1e300, 1e-30)])
def test_an_operands_error_passes_through_a_curves_slope_even_if_that_underflows(operand_scale, result_scale):
    """The network leaves out the sine, and so its curve reads a constant."""
    operand = f"{operand_scale}*sin(x) + 1e-30"
    text = f"{result_scale}/{operand_scale}*({operand})"
    links = [(text, 0, 1, 1 / operand_scale), (text, RESULT, 2, result_scale)]
    draft = scheduled(
        text,
        [([[0]], [4]), ([[result_scale]], [-4 * result_scale])],
        [knot()],
        [(0, 8)],
        bound=0.8 * result_scale,
        box=(1, 2),
        parts=[(text, operand, 0.0)],
        links=[*links, (text, RESULT, 0, -4 * result_scale)],
    )
    assert false(draft)
    rejected(draft, TOO_LOOSE)


def test_an_operands_error_counts_where_the_curve_is_too_flat_for_a_slope():
    text, operand = "(sin(x) + 2)/2", "sin(x) + 2"
    hints = {"parts": [(text, operand, 1e3)], "links": [(text, RESULT, 1, 0.5)]}
    draft = scheduled(text, [([[0]], [1])], bound=0.42, **hints)
    assert false(draft)
    rejected(draft, TOO_LOOSE)


def test_a_curve_that_is_taken_for_a_constant_costs_its_distance_from_it():
    def build(bound):
        return chords(
            layers=[([[0]], [2])], neurons=[], atoms=[], links=[("exp(x)", RESULT, 0, 2.0)], bound=bound
        )

    tight(build, 1)


def plane(text="x*y", operands=("x", "y"), **changes):
    """x·y on [0, 1]² by a plane, whose error is 1/4."""
    parts = {
        "layers": [([[0.5, 0.5]], [-0.25])],
        "parts": [(text, operand, 1e-4) for operand in operands],
        "links": [(text, RESULT, *row) for row in enumerate([-0.25, 0.5, 0.5])],
        "bound": 0.251,
    }
    return scheduled(text, **parts | changes)


def test_a_polynomial_part_gets_its_true_bound():
    tight(plane, 0.25)


def test_a_part_with_several_operands_is_a_polynomial():
    rejected(plane("x*sin(y)", bound=9.0), "not a polynomial")


def test_the_errors_of_a_polynomial_parts_operands_count():
    draft = plane("x*(y + sin(x)/10)", ("x", "y + sin(x)/10"), bound=0.32)
    assert false(draft)
    rejected(draft, TOO_LOOSE)


def test_a_polynomial_parts_irrational_constants_count():
    """Both roots round to the same 256 bits. The sine keeps the whole formula from being a polynomial."""
    text = "x*y + 1e110*(sqrt(2 + 1e-100) - sqrt(2))"
    draft = scheduled(f"({text}) + sin(x)", bound=1e9, parts=[(text, "x", 1.0), (text, "y", 1.0)])
    rejected(draft, TOO_LOOSE)


@pytest.mark.parametrize("top", [1 - Fraction(k, 10**8) for k in range(4)])
def test_a_range_that_misses_its_claim_by_a_rounding_does_not_excuse_a_parts_error(top):
    """The knot's claim is just what the checker asks for, which it may then find short by half an ulp."""
    hints = {"neurons": [knot()], "atoms": [(-1, 0.4)], "links": [("x*y", 0, 1, 0.5)]}
    draft = plane(layers=[([[0.5, 0]], [0]), ([[0]], [0])], box=(0, top), dtype="float32", **hints)
    with pytest.raises(RangeError) as fault:
        verify(draft.to_bytes())
    draft.atoms["hi"] = fault.value.needed[0][1]
    assert false(draft)
    rejected(draft, TOO_LOOSE)


@pytest.mark.parametrize("operands", [["relu(x)"], ["relu(x)", "y"]])
def test_a_part_may_not_claim_an_atom_that_its_operand_reads(operands):
    text = f"relu(x)*{operands[-1]}"
    draft = scheduled(
        text,
        [([[1] + [0] * (len(operands) - 1)], [0]), ([[0]], [0])],
        [knot()],
        [(-1, 1)],
        bound=9.0,
        products=[("relu(x)", 0, 0.0, 1.0, 0.0)],
        parts=[(text, operand, 1e-3) for operand in operands],
        links=[(text, 0, 1, 1.0)],
    )
    rejected(draft, "begins before its operand")


def maximum(text="max(x, y)", gain=1.0, **changes):
    """max(x, y) = y + relu(x - y) on [0, 1]²."""
    parts = {
        "layers": [([[0, 1], [1, -1]], [0, 0]), ([[1, 1]], [0])],
        "neurons": [CARRIER, knot()],
        "atoms": [(-1.1, 1.1)],
        "products": [(text, 0, 0.0, gain, 0.0)],
        "bound": 1e-13,
    }
    return scheduled(text, **parts | changes)


@pytest.mark.parametrize(
    ("text", "gain", "outputs"),
    [
        ("max(x, y)", 1, [1, 1]),
        ("max(y, x)", -1, [1, 1]),
        ("relu(x - y)", 1, [0, 1]),
        ("min(y, y - (x - y))", -1, [1, -1]),
    ],
)
def test_a_maximum_takes_one_knot_and_no_error(text, gain, outputs):
    draft = maximum(text, gain, atoms=[(-9, 9)])
    draft.weights[1][0] = outputs
    assert verify(draft.to_bytes()).proven[0] < 1e-13
    draft.products["left"] *= -1
    rejected(draft, f"{TOO_LOOSE}|{OUT_OF_RANGE}")


@pytest.mark.parametrize("text", ["min(x, y)", "max(x, 1.01*y)", "abs(x - y)", "max(x + sin(y)/100, y)"])
def test_a_maximum_is_of_its_own_operands(text):
    draft = maximum(text, atoms=[(-9, 9)], bound=0.004)
    assert false(draft)
    rejected(draft, TOO_LOOSE)


def test_only_an_operand_that_never_wins_has_its_error_ignored():
    def build(level):
        layers = [([[0, 1], [0, -1]], [0, level]), ([[1, 1]], [0])]
        return maximum(f"max(sin(x) + {level}, y)", layers=layers, atoms=[(-9, 9)])

    verify(build(-1.7).to_bytes())
    assert false(build(-0.8))
    rejected(build(-0.8), TOO_LOOSE)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"gain": 0.0}, "wrong sign"),
        ({"gain": 0.5}, TOO_LOOSE),
        ({"atoms": [(-1.1, 0.9)]}, OUT_OF_RANGE),
        ({"neurons": [CARRIER, lane(1)]}, "a knot that the program lacks"),
        ({"products": [("max(x, y)", -1, 0.0, 1.0, 0.0)]}, "a knot that the program lacks"),
        ({"products": [("max(x, y)", 0, 0.0, 1.0, 0.0)] * 2}, "takes one knot"),
        ({"text": "x*y"}, "a square that the program lacks"),
    ],
)
def test_wrong_hints_for_a_maximum(changes, cause):
    rejected(maximum(**changes), cause)


def norm(text="hypot(x, y)", **changes):
    """|x| and |y| on [-1, 1]², a rotation, the sign dropped again, and a second rotation."""
    (c, s), (cos, sin) = ((float(each.cos), float(each.sin)) for each in rotations()[:2])
    layers = [
        ([[1, 0], [-1, 0], [0, 1], [0, -1]], [0] * 4),
        ([[c, c, s, s], [-s, -s, c, c], [s, s, -c, -c]], [0] * 3),
        (rotations()[1].gain * np.array([[cos, sin, sin]]), [0]),
    ]
    parts = {
        "layers": layers,
        "neurons": [*map(knot, range(4)), CARRIER, knot(4), knot(5)],
        "atoms": [(-1.3, 1.3)] * 6,
        "products": [(text, atom, 0.0, (-1.0) ** atom, 0.0) for atom in range(6)],
        "box": (-1, 1),
        "bound": 0.06,
    }
    return scheduled(text, **parts | changes)


def test_a_norm_built_by_hand_gets_its_true_bound():
    tight(norm, 0.0577, 1.03)


@pytest.mark.parametrize(("layer", "row"), [(0, 0), (0, 3), (1, 0), (1, 1), (1, 2), (2, 0)])
def test_every_neuron_of_a_norm_counts(layer, row):
    draft = norm(atoms=[(-3, 3)] * 6)
    draft.weights[layer][row] *= 1.3
    assert false(draft)
    rejected(draft, f"{TOO_LOOSE}|{OUT_OF_RANGE}")


def test_the_errors_of_a_norms_operands_count():
    for text in ("hypot(x + sin(y)/5, y)", "hypot(x, y + sin(x)/5)"):
        draft = norm(text, atoms=[(-3, 3)] * 6, bound=0.15)
        assert false(draft)
        rejected(draft, TOO_LOOSE)


@pytest.mark.parametrize(
    ("order", "cause"),
    [
        ([0, 1, 2, 3, 4], "two knots for each sign"),
        ([0, 1], "two knots for each sign"),
        ([0, 1, 2, 3, *[4, 5] * 30], "two knots for each sign"),
        ([1, 0, 2, 3, 4, 5], "wrong sign"),
        ([0, 1, 2, 3], "do not cover"),
        ([0, 1, 2, 3, 4, 5, 4, 5], "begins before its operand"),
    ],
)
def test_wrong_rows_for_a_norm(order, cause):
    draft = norm()
    if len(order) > 8:  # the table's length is limited by the network's
        draft.schedule = draft.formula = norm(f"hypot(x, y) + {'sin(' * 9}x{')' * 9}").formula
    draft.products = draft.products[order]
    rejected(draft, cause)


def test_the_range_after_a_rotation_is_proven():
    rejected(norm(atoms=[(-1.3, 1.3)] * 4 + [(-0.7, 0.7)] * 2), OUT_OF_RANGE)


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("sin(x)/100", np.sin(1) / 100),
        ("x*y", 1),
        ("max(x, y) - 2", 2),
        ("hypot(x, y)", 2**0.5),
        ("(x + 1)**(y + 1)", 4),
        ("exp(x)*pi", np.e * np.pi),
    ],
)
def test_a_node_that_the_network_leaves_out_costs_its_size(text, size):
    draft = scheduled(text, bound=0.999 * size)
    assert false(draft)
    rejected(draft, TOO_LOOSE)
    assert examine(modelfile.read(draft.to_bytes())).proven[0] < 1.6 * size


def test_an_irrational_constant_is_known_only_to_within_its_range():
    def build(text, bound):
        return scheduled(f"{text}*x + sin(x)/1e30", [([[np.pi]], [0])], bound=bound)

    verify(build("pi", 1e-13).to_bytes())
    rejected(build("(pi + 1e110*(sqrt(2 + 1e-100) - sqrt(2)))", 1e9), TOO_LOOSE)


HUMP = "sin(x - x*x)"  # at most 0.2474 on [0, 1], where intervals give 0.84


def cut(text, cuts, bound):
    return scheduled(f"{text} + sin(x)/1e9", bound=bound, cuts=[(side,) for side in cuts])


def test_cuts_tighten_ranges():
    rejected(cut("x*(1 - x)", [], 0.9), TOO_LOOSE)
    verify(cut("x*(1 - x)", [0] * 63, 0.26).to_bytes())


@pytest.mark.parametrize("cuts", [[0], [0, -1, 0], [0, 0, -1, 0, -1], [0, 0, 0, -1, -1], [0] * 63])
def test_cuts_lose_no_part_of_the_box(cuts):
    for text in ("x*x", "(1 - x)**2", "4*x*(1 - x)"):
        assert false(cut(text, cuts, 0.999))
        rejected(cut(text, cuts, 0.999), TOO_LOOSE)


@pytest.mark.parametrize("cuts", [[1], [-2], [-1, 0], [0, -1, -1, -1]])
def test_a_cut_is_of_a_side_of_a_box_that_is_there(cuts):
    rejected(scheduled("sin(x)", bound=9.0, cuts=[(side,) for side in cuts]), "not there")


def test_a_claimed_range_is_used():
    rejected(scheduled(HUMP, bound=0.25), TOO_LOOSE)
    verify(scheduled(HUMP, bound=0.25, claims=[("x - x*x", -0.001, 0.251)]).to_bytes())


@pytest.mark.parametrize("ends", [(0, 0.2), (0, 0.25 - 1e-12), (0.001, 0.25), (0.25, 0), (1, 2), (0.1, 0.1)])
def test_a_claimed_range_is_proven(ends):
    rejected(scheduled(HUMP, bound=9.0, claims=[("x - x*x", *ends)]), "node .* may leave the range")


def test_a_false_claim_would_give_a_false_bound():
    draft = scheduled(HUMP, bound=0.2, claims=[(HUMP, 0, 0.19)])
    assert false(draft)
    rejected(draft, OUT_OF_RANGE)


def test_a_constants_claimed_range_is_proven():
    for constant in ("3", "pi"):
        rejected(scheduled(f"sin(x) + {constant}", bound=9.0, claims=[(constant, 0, 1)]), OUT_OF_RANGE)


def test_a_formula_with_a_function_needs_a_schedule():
    draft = scheduled("sin(x)", bound=9.0)
    draft.schedule = None
    rejected(draft, "has no schedule")
