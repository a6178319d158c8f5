from dataclasses import replace
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from support import CASES

import polyrelu
from polyrelu.frontend import read
from polyrelu.ir.graph import PASSES, interpret
from polyrelu.ir.lane import Lane
from polyrelu.ir.printer import lines
from polyrelu.ir.program import Atom
from polyrelu.ir.target import Target
from polyrelu.ir.validator import InvalidGraphError, validate
from polyrelu.passes import schedule as orders
from polyrelu.passes.count import count
from polyrelu.passes.quadratic import square_lazily
from polyrelu.passes.routing import Router, share
from polyrelu.passes.shapes import Operand, menu
from polyrelu.passes.square import square
from polyrelu_runtime.function.intervals import fraction

MIXED = "3*x^4*y - x*y*z + 2*y^3 - z^2 + x^2*z^2 - x + 5"


def target(text, **options):
    problem = read(text, **options).problem
    return Target(problem.formula, problem.box)


def dump(graph, variables="xyz"):
    return [line.partition(";")[0].strip() for line in lines(graph, variables, ["f"])]


def inside(box, count=200):
    return np.random.default_rng(0).uniform(*np.array(box, float).T, (count, len(box)))


def test_lower_keeps_what_was_written():
    assert dump(polyrelu.compile("3/2*x^2", effort=0).compiled.stages["lower"].graph) == [
        "%0 = input x",
        "%1 = mul %0, %0",
        "%2 = scale %1, 1.5",
        "output f = %2",
    ]


def test_chains_multiply_one_factor_at_a_time():
    assert dump(orders.schedule([{((0, 2), (1, 1)): Fraction(1)}], orders.chains, None)) == [
        "%0 = input x",
        "%1 = mul %0, %0",
        "%2 = input y",
        "%3 = mul %1, %2",
        "output f = %3",
    ]


def test_a_product_becomes_two_squares():
    product_ = target("x*y")
    assert dump(square(product_.formula, product_.box)) == [
        "%0 = input x",
        "%1 = input y",
        "%2 = square %0 + %1",
        "%3 = square %0 - %1",
        "%4 = affine 0.25 %2 - 0.25 %3",
        "output f = %4",
    ]


@pytest.mark.parametrize(
    "order",
    [
        orders.chains,
        orders.horner,
        orders.monomial_tree,
        orders.rows,
        orders.chebyshev_tree,
        orders.chebyshev_division,
    ],
)
def test_every_order_and_every_way_to_square_keeps_the_polynomial(order):
    wanted = target(MIXED, domain={"x": (0, 2), "y": (-1, 1), "z": (-3, -1)})
    if order.__name__.startswith("chebyshev"):
        terms = {key: Fraction(value) for key, value in wanted.series[0].items()}
    else:
        terms = {key: fraction(value) for key, value in wanted.monomials[0].items()}
    schedule, points = orders.schedule([terms], order, wanted.box), inside(wanted.box)
    programs = [square(schedule, wanted.box, style) for style in ("balanced", "shared", "textbook")]
    programs += [square_lazily(schedule, wanted, 1e-3, sharing) for sharing in (False, True)]
    for graph in (schedule, *programs, *map(share, programs)):
        assert interpret(graph, points) == pytest.approx(interpret(wanted.formula, points), abs=1e-9)


@pytest.mark.parametrize(
    ("text", "rank"),
    [
        ("x^2 + 2*x*y + y^2", 1),
        ("x*y", 2),
        ("x*y + x*z + y*z", 3),
        ("x*z + x*w + y*z + y*w", 2),
        ("x*y - y*x + z^2", 1),
    ],
)
def test_a_quadratic_form_takes_as_many_squares_as_its_rank(text, rank):
    form = target(text, variables="x,y,z,w")
    assert sum(atom.kind == "square" for atom in square_lazily(form.formula, form, 1e-3).atoms) == rank


def run_lane(lane, operand):
    neurons, t, total = lane.neurons(), lane.gain * (operand - lane.start), 0
    for step in range(len(lane.radices)):
        mine = neurons.step == step
        h = np.maximum(neurons.sign[mine, None] * (t - neurons.knot[mine, None]), 0)
        assert np.all(h <= neurons.top[mine, None] + 1e-12)
        t, total = neurons.fold[mine] @ h, total + neurons.tap[mine] @ h
    return (total + neurons.constant) / lane.gain**2


@pytest.mark.parametrize("radices", [(2,), (3,), (6,), (2, 2), (2, 3), (2, 2, 2, 2), (3, 4, 5), (2, 5, 2)])
@pytest.mark.parametrize("ends", [(-1, 1), (0, 3), (-0.3, 2), (2, -0.3), (5, 7), (-4, -1)])
def test_a_lane_errs_by_an_eighth_of_a_piece_squared(radices, ends):
    for mirror in {False, radices[0] == 2 and len(radices) > 1}:
        lane = Lane(*ends, radices, mirror)
        operand = np.linspace(*ends, 2 * lane.pieces * 8 + 1)
        errors = run_lane(lane, operand) - operand**2
        assert (errors.min(), errors.max()) == pytest.approx((-lane.error, lane.error))


def test_a_level_costs_six_nonzeros_and_one_carrier():
    coarse, fine = (
        polyrelu.compile("x^2", eps=eps, effort=0, dtype="float64") for eps in (4.0**-6, 4.0**-10)
    )
    assert (fine.size - coarse.size, fine.depth - coarse.depth) == (4 * 7, 4)


@pytest.mark.parametrize(
    ("layers", "span"), list(product([None, 1, 3], [(-1, 1), (-0.01, 2), (-3, 0.5), (1, 2)]))
)
def test_each_lane_on_a_menu_covers_its_range_with_the_error_listed(layers, span):
    options = menu(Operand(2, None, layers, 0.0))
    for choice, error in enumerate(options.errors(span)):
        lane = options.lane(choice, span, None, None)
        assert min(lane.start, lane.stop) <= span[0] < span[1] <= max(lane.start, lane.stop)
        assert lane.error == pytest.approx(error, rel=1e-4)
        assert len(lane.radices) <= (layers or 99)


@pytest.mark.parametrize("name", ["heat-index", "lorenz", "beale", "quaternion-to-rotation", "kepler2"])
@pytest.mark.parametrize("clamp", [False, True])
def test_forecast_counts_and_stages_agree_with_the_file(name, clamp):
    model = polyrelu.compile(CASES / f"{name}.json", effort=0, clamp=clamp)
    stages, points = model.compiled.stages, inside(model.proof.statement.box)
    assert tuple(stages) == PASSES
    timing = Router(stages["budget"].graph, clamp).time(stages["budget"].graph.routing)
    assert timing.depth == model.depth
    assert timing.size == pytest.approx(model.size, rel=0.04)
    assert sum(layer.size for layer in count(model.network, model.proof.certificate)) == model.size
    assert stages["pad"](points) == pytest.approx(stages["expand"](points), abs=1e-6 * model.bound)
    assert np.all(abs(model(points) - stages["lower"](points)) <= list(model.bounds.values()))


def test_no_weight_is_tiny():
    weights = np.concatenate(
        [layer.weight.data for layer in polyrelu.compile("x^2*y", eps=1e-7, effort=0).network.layers]
    )
    assert abs(weights).min() > 1e-5


def test_the_validator_names_the_node_and_shows_its_neighbours():
    stages = polyrelu.compile("x^2*y", effort=0).compiled.stages
    with pytest.raises(InvalidGraphError, match=r"pad: %\d+ reads .*\n%\d+ = "):
        validate(replace(stages["expand"], name="pad"))
    with pytest.raises(InvalidGraphError, match="budget: %2 lacks its range or its lane"):
        validate(replace(stages["square"], name="budget"))
    program = stages["square"].graph
    looped = replace(program, atoms=(Atom("square", {2: 1.0}), *program.atoms[1:]))
    with pytest.raises(InvalidGraphError, match="square: %2 reads %2, which is not before it"):
        validate(replace(stages["square"], graph=looped))
