from math import inf

import numpy as np
import pytest

import polyrelu
from polyrelu.analysis.sampling import box_points
from polyrelu.ir.program import ONE, Atom, Program
from polyrelu.search.fitting import moves
from polyrelu.search.fitting.cost import estimated_size
from polyrelu.search.fitting.dense import Dense
from polyrelu.search.fitting.descent import Descent
from polyrelu.search.fitting.goal import Goal, Meter
from polyrelu.search.fitting.pruning import without_square
from polyrelu.search.fitting.runs import Standings, best_guess, fitted_programs
from polyrelu.search.fitting.samples import Data, Samples
from polyrelu.search.fitting.starts import Start
from polyrelu.search.fitting.trainer import Trainer

PLANE = ((-1, 1), (-1, 1))
POINTS = box_points(2, 5000, seed=7)  # not those that the fit sees
EPS = np.array([1e-3])


def goal(function, degree, eps=EPS, box=PLANE):
    return Goal(box, lambda points: np.atleast_2d(function(*points)), eps, 10, degree, 4)


def trainer(goal, work=1e7, bar=inf):
    meter = Meter(work)
    return Trainer(Samples(goal, np.random.default_rng(0), meter), meter, bar)


def squares(*forms, output):
    """Values 0 and 1 are x and y."""
    return Program(PLANE, tuple(Atom("square", form) for form in forms), (output,))


def values(program, points):
    """Each output, worked out apart from the fit's own evaluator."""
    known = {ONE: np.ones(points.shape[1]), **dict(enumerate(points))}

    def total(form):
        return sum(weight * known[value] for value, weight in form.items())

    for value, atom in enumerate(program.atoms, program.inputs):
        form = total(atom.form)
        known[value] = {"square": form**2, "knot": np.maximum(form, 0), "sum": form}[atom.kind]
    return np.array([total(form) for form in program.outputs])


def miss(program, goal, points=POINTS):
    return (abs(values(program, points) - goal.function(points)).max(1) / goal.eps).max()


def settle(goal, program, bar=inf, work=1e7, generations=2):
    coach = trainer(goal, work, bar)
    return coach, coach.settle(Start(Dense.of(program, goal.eps), 10.0, 0.4, generations))


def test_a_program_keeps_its_values_as_a_matrix():
    atoms = (
        Atom("square", {0: 1.0, ONE: 0.5}),
        Atom("sum", {2: 2.0, 1: -1.0}),
        Atom("sum", {3: 0.5, 0: 1.0}),
        Atom("square", {4: 1.0, 3: 1.0}),
        Atom("square", {1: 3.0}),
    )
    program = Program(PLANE, atoms, ({5: 1.0, 6: -2.0, ONE: 4.0},))
    dense = Dense.of(program, EPS).normalised(POINTS)
    assert dense.shape.counts == [2, 1]
    assert values(dense.program(PLANE, EPS), POINTS) == pytest.approx(values(program, POINTS))


def test_tidying_drops_unread_atoms_and_folds_constant_ones():
    program = squares({0: 1.0}, {1: 1.0}, {ONE: 3.0}, {3: 1.0}, output={2: 1.0, 4: 2.0})
    tidy = Dense.of(program, EPS).tidy().program(PLANE, EPS)
    assert len(tidy.atoms) == 1
    assert values(tidy, POINTS)[0] == pytest.approx(POINTS[0] ** 2 + 18)


def test_other_squares_stand_in_for_a_dropped_one():
    forms = {0: 1.0}, {1: 1.0}, {0: 1.0, 1: 1.0}, {0: 1.0, 1: -1.0}  # any three span the fourth
    program = squares(*forms, output={2: 1.0, 3: 2.0, 4: 3.0, 5: 4.0})
    fewer = without_square(Dense.of(program, EPS), 3, POINTS).tidy().program(PLANE, EPS)
    assert len(fewer.atoms) == 3
    assert values(fewer, POINTS) == pytest.approx(values(program, POINTS), abs=1e-3)


@pytest.mark.parametrize("products", [False, True])
def test_the_gradient_matches_differences(products):
    rng, points = np.random.default_rng(0), POINTS[:, -60:]
    wanted = 50 * np.array([points[0] ** 3 * points[1], points[1] ** 2])
    dense = moves.shaken(moves.fresh([2, 2, 2], products, rng, points, wanted), 0.3, rng, points)
    run = Descent(dense, Data(points, wanted, np.ones(wanted.shape), 1e-3), 300.0, 0.0, Meter(inf))
    step = rng.normal(size=dense.weights.shape) * dense.shape.mask * 1e-6
    ahead, behind = (run._state(run._trial(run.state.weights + sign * step)).cost for sign in (1, -1))
    assert ahead - behind == pytest.approx(4 * run.system().gradient @ step[run.cells], rel=1e-4)


def test_settling_adds_the_squares_and_weights_that_are_missing():
    wanted = goal(lambda x, y: (x * x + 0.5 * y) ** 2 + 0.3 * x * y, 4)
    _, fitted = settle(wanted, squares({0: 1.0}, output={2: 1.0}))
    assert len(fitted.dense.shape.counts) == 2
    assert miss(fitted.dense.program(PLANE, EPS), wanted) < 0.8


def test_settling_finds_no_fit_in_too_few_generations():
    _, fitted = settle(goal(lambda x, y: x**4 + y, 4), squares({0: 1.0}, output={2: 1.0}), generations=1)
    assert fitted.size == inf


def test_settling_stops_early_when_it_is_too_large_or_too_late():
    wanted, start = goal(lambda x, y: (x * x + y) ** 2 + x * y, 4), squares({0: 1.0}, output={2: 1.0})
    free, fitted = settle(wanted, start)
    assert fitted.size < inf
    for limit in ({"bar": 10}, {"work": free.meter.spent / 10}):
        limited, fitted = settle(wanted, start, **limit)
        assert fitted.size == inf
        assert limited.meter.spent < free.meter.spent / 2


def test_pruning_leaves_only_what_is_needed():
    wanted = goal(lambda x, y: (x + 2 * y) ** 2, 2)
    wasteful = squares({0: 1.0}, {1: 1.0}, {0: 1.0, 1: 1.0}, output={2: -1.0, 3: 2.0, 4: 2.0, 0: 1e-5})
    coach, fitted = settle(wanted, wasteful)
    program = coach.prune(fitted).dense.tidy().program(PLANE, EPS)
    assert [form.keys() - {ONE} for form in program.forms] == [{0, 1}, {2}]
    assert miss(program, wanted) < 0.8


def test_the_hunt_finds_a_peak_that_no_sample_is_on():
    wanted = goal(lambda *x: np.prod(np.cos(np.array(x) - 0.3), 0), 4, np.ones(1), ((-1, 1),) * 12)
    samples = trainer(wanted).samples
    zero = Dense.of(Program(wanted.box, (), ({},)), wanted.eps)
    samples.data(zero)
    sampled = samples.wanted.max()
    assert sampled + 0.2 < samples.judge(zero) <= 1


def programs(wanted, effort, seed=1):
    standings = Standings(0, 400, [(400, squares({0: 1.0}, output={2: 1.0}))])
    return list(fitted_programs(wanted, lambda: standings, effort, seed))


def test_a_function_that_is_no_polynomial_is_fitted_with_little_work():
    wanted = goal(lambda x, y: np.exp(x + y / 2), 5, 5 * EPS)
    found = programs(wanted, 0.05)
    assert found
    assert all(miss(program, wanted) < 1 for program in found)


def test_the_seed_decides_the_programs():
    wanted = goal(lambda x, y: x * x * y, 3)
    first, again, other = ([p.forms for p in programs(wanted, 0.03, seed)] for seed in (1, 1, 2))
    assert first == again != other


def test_the_estimate_is_near_the_size_of_the_network():
    model = polyrelu.compile("x^5*y + x^2*y^2 - y^3 + x", effort=0, eps=1e-5, dtype="float64")
    dense = Dense.of(model.compiled.stages["square"].graph, np.array([1e-5]))
    assert len(dense.shape.counts) > 2  # so that carrying counts
    assert estimated_size(dense, POINTS, 1.0, 0.0) == pytest.approx(model.size, rel=0.07)


def test_rounding_makes_a_distant_vertex_dear():
    near, far = (Dense.of(squares({0: 1.0, ONE: shift}, output={2: 1.0}), EPS) for shift in (0.1, 300.0))
    assert estimated_size(far, POINTS, 1.0, 0.0) == pytest.approx(estimated_size(near, POINTS, 1.0, 0.0))
    assert estimated_size(far, POINTS, 1.0, 2.0**-24) > estimated_size(near, POINTS, 1.0, 2.0**-24) + 3


def test_settling_drops_spare_squares_to_pass_the_bar():
    wanted = goal(lambda x, y: x * y, 2)
    halves = {0: 1.0}, {1: 1.0}, {0: 1.0, 1: 1.0}
    _, fitted = settle(wanted, squares(*halves, output={2: -0.5, 3: -0.5, 4: 0.5}), bar=65, generations=1)
    assert fitted.dense.shape.squares == 2
    assert miss(fitted.dense.program(PLANE, EPS), wanted) < 0.8


def test_a_knot_moves_to_where_the_function_bends():
    wanted = goal(lambda x: (x + 2 * np.maximum(x - 0.3, 0)) ** 2, 2, box=PLANE[:1])
    atoms = Atom("knot", {0: 1.0, ONE: -0.1}), Atom("square", {0: 1.0, 1: 1.5})
    dense = best_guess(wanted, [Program(wanted.box, atoms, ({2: 1.0},))], inf, 1).dense
    assert dense.bends() == pytest.approx([0.3], abs=1e-3)
    assert miss(dense.program(wanted.box, EPS), wanted, box_points(1, 5000)) < 0.8


def test_a_smooth_curve_at_a_fine_tolerance_becomes_a_cubic_spline():
    plain, fitted = (polyrelu.compile("exp(x)", domain=(-2, 2), rel_eps=1e-6, effort=n) for n in (0, 1))
    shape = Dense.of(fitted.compiled.stages["square"].graph, EPS).shape
    assert shape.knots > 5
    assert len(shape.counts) == 2
    assert fitted.size < 0.85 * plain.size
    x = np.linspace(-2, 2, 20_001)
    assert abs(fitted(x[:, None]).ravel() - np.exp(x)).max() <= max(fitted.bounds.values())
