from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np
import pytest
from support import CASES

import polyrelu
from polyrelu import passes
from polyrelu.analysis.target import Target
from polyrelu.analysis.values import interpret
from polyrelu.frontend import read
from polyrelu.ir.printer import lines
from polyrelu.ir.program import Atom
from polyrelu.ir.schedule import Schedule
from polyrelu.ir.weights import to_network
from polyrelu.passes import orders
from polyrelu.passes.attempt import Attempt, Candidate, Request
from polyrelu.passes.pad import pad
from polyrelu.passes.square import share
from polyrelu.passes.square.products import product_by_product
from polyrelu.passes.square.quadratic import lazily
from polyrelu_runtime.function.intervals import fraction

MIXED = "3*x^4*y - x*y*z + 2*y^3 - z^2 + x^2*z^2 - x + 5"


def target(text, **options):
    problem = read(text, **options).problem
    return Target(problem, problem.formula)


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
    assert dump(orders.ordered([{((0, 2), (1, 1)): Fraction(1)}], orders.chains, None)) == [
        "%0 = input x",
        "%1 = mul %0, %0",
        "%2 = input y",
        "%3 = mul %1, %2",
        "output f = %3",
    ]


def test_a_product_becomes_two_squares():
    product_ = target("x*y")
    assert dump(product_by_product(Schedule(product_.formula), product_.box)) == [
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
    schedule, points = Schedule(orders.ordered([terms], order, wanted.box)), inside(wanted.box)
    programs = [
        product_by_product(schedule, wanted.box, style) for style in ("balanced", "shared", "textbook")
    ]
    programs += [lazily(schedule, wanted, 1e-3, sharing) for sharing in (False, True)]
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
    assert sum(atom.kind == "square" for atom in lazily(Schedule(form.formula), form, 1e-3).atoms) == rank


def test_the_seven_passes_in_order_build_the_network():
    wanted = target("x^2*y")
    candidate = Candidate("as written", partial(product_by_product, box=wanted.box), Schedule)
    graph, attempt = wanted.problem, Attempt(Request(wanted, np.array([0.01])), candidate)
    for each in passes.PASSES:
        graph = each.run(graph, attempt)
        assert not list(each.faults(graph))
    points = inside(wanted.box)
    assert abs(interpret(graph, points) - interpret(wanted.formula, points)).max() <= 0.01
    assert sum(layer.size for layer in graph.layers) == to_network(graph, "float64")[0].size


def test_a_level_costs_six_nonzeros_and_one_carrier():
    coarse, fine = (
        polyrelu.compile("x^2", eps=eps, effort=0, dtype="float64") for eps in (4.0**-6, 4.0**-10)
    )
    assert (fine.size - coarse.size, fine.depth - coarse.depth) == (4 * 7, 4)


@pytest.mark.parametrize("name", ["heat-index", "lorenz", "beale", "quaternion-to-rotation", "kepler2"])
@pytest.mark.parametrize("clamp", [False, True])
def test_forecast_counts_and_stages_agree_with_the_file(name, clamp):
    model = polyrelu.compile(CASES / f"{name}.json", effort=0, clamp=clamp)
    stages, points = model.stages, inside(model.proof.statement.box)
    assert tuple(stages) == passes.NAMES
    assert stages["budget"].graph.cost == (pytest.approx(model.size, rel=0.04), model.depth)
    assert sum(layer.size for layer in stages["count"].graph.layers) == model.size
    assert stages["pad"](points) == pytest.approx(stages["expand"](points), abs=1e-6 * model.bound)
    assert np.all(abs(model(points) - stages["lower"](points)) <= list(model.bounds.values()))


def test_no_weight_is_tiny():
    weights = np.concatenate(
        [layer.weight.data for layer in polyrelu.compile("x^2*y", eps=1e-7, effort=0).network.layers]
    )
    assert abs(weights).min() > 1e-5


def test_the_validator_names_the_node_and_shows_its_neighbours():
    stages = polyrelu.compile("x^2*y", effort=0).compiled.stages
    by_name = dict(zip(passes.NAMES, passes.PASSES, strict=True))
    with pytest.raises(passes.InvalidGraphError, match=r"pad: %\d+ reads .*\n%\d+ = "):
        passes.validate(by_name["pad"], stages["expand"])
    program = stages["square"].graph
    looped = replace(program, atoms=(Atom("square", {2: 1.0}), *program.atoms[1:]))
    with pytest.raises(passes.InvalidGraphError, match="square: %2 reads %2, which is not before it"):
        passes.validate(by_name["square"], replace(stages["square"], graph=looped))
    bare = replace(stages["budget"].graph, gadgets={})
    assert next(by_name["budget"].faults(bare)) == (2, "lacks its range or its gadget")


def padded(text, paired=False, **options):
    circuit = polyrelu.compile(text, effort=0, **options).stages["expand"].graph
    return circuit, pad(circuit, paired)


@pytest.mark.parametrize("paired", [False, True])
def test_pad_keeps_the_values_and_leaves_edges_of_one_layer(paired):
    before, after = padded("x^4*y - 3*y + x", paired, domain=(-2, 1))
    points = inside([(-2, 1)] * 2)
    assert interpret(after, points) == pytest.approx(interpret(before, points), abs=1e-10)
    layer = after.nodes["layer"]
    assert np.all(layer[after.readers] - layer[after.weights.indices] == 1)


@pytest.mark.parametrize(("paired", "carriers"), [(False, 1), (True, 2)])
def test_pad_carries_a_waiting_value_in_one_neuron_a_layer_or_in_a_pair(paired, carriers):
    _, after = padded("x^2*y", paired, strategy="textbook")
    for_y = after.nodes[(after.nodes["origin"] == 1) & (after.nodes["layer"] > 0)]
    assert set(np.bincount(for_y["layer"])[1:]) == {carriers}
