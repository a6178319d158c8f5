"""A closed loop's network can follow every path of the true plant, so `unsat` is a proof about it."""

import json
import re
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import onnx
import pytest
from support import ROOT, python

import polyrelu
from polyrelu.backend.exports import to_vnnlib
from polyrelu_runtime import InputError
from polyrelu_runtime.file.modelfile import read

from .support import forward

STEPS = 10
PENDULUM = "thn = th + 0.05*om\nomn = om + 0.05*(9.81*sin(th) + 2*u)"
PENDULUM_BOX = {"th": (-1.5, 1.5), "om": (-4, 4), "u": (-10, 10)}
NORMALISED = "s = MatMul(x, w) y = BatchNormalization(s, c, c, c, c)"
FALLING = {"th": (0.9, 1), "om": (0, 0.1)}


def graph(body, inputs=2, outputs=1, **constants):
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": 13]> g (float[N, {inputs}] x) => (float[N, {outputs}] y) '
        f"{{ {body} }}"
    )
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.array(value, np.float32), name) for name, value in constants.items()
    )
    return model.SerializeToString()


def clipped(limit):
    return graph("s = MatMul(x, w) y = Clip(s, lo, hi)", w=[[-8], [-1.5]], lo=-limit, hi=limit)


@cache
def model(text, eps=1e-3, **box):
    return polyrelu.compile(text, domain=box, eps=eps, effort=0).to_bytes()


def pendulum():
    return model(PENDULUM, **PENDULUM_BOX)


def van_der_pol():
    return model("xn = x + 0.05*y\nyn = y + 0.05*((1 - x^2)*y - x)", x=(-3, 3), y=(-3, 3))


def cubic_law(om=(-4, 4)):
    """Its variables are in another order than the plant's."""
    return model("u = -7*th + 0.5*th^3 - 1.5*om", eps=0.01, om=om, th=(-1.5, 1.5))


def swing(th, om, u):
    return th + 0.05 * om, om + 0.05 * (9.81 * np.sin(th) + 2 * u)


class Case(NamedTuple):
    plant: Any
    controller: Any
    start: dict
    step: Any  # of the true closed loop

    def ask(self, folder, *claims, **options):
        options = {"domain": self.start, "steps": STEPS, "controller": self.controller()} | options
        return to_vnnlib(self.plant(), folder / "loop.vnnlib", claims, **options)

    def paths(self):
        """[step, part of the state, path], from a grid of the initial set."""
        states = [np.reshape(np.meshgrid(*(np.linspace(*side, 21) for side in self.start.values())), (2, -1))]
        for _ in range(STEPS):
            states.append(self.step(*states[-1]))
        return np.array(states)


CASES = {
    "network": Case(
        pendulum,
        lambda: clipped(8),
        FALLING,
        lambda th, om: swing(th, om, np.clip(-8 * th - 1.5 * om, -8, 8)),
    ),
    "compiled": Case(
        pendulum, cubic_law, FALLING, lambda th, om: swing(th, om, -7 * th + th**3 / 2 - 1.5 * om)
    ),
    "van der pol": Case(
        van_der_pol,
        lambda: None,
        {"x": (1.25, 1.55), "y": (2.25, 2.35)},
        lambda x, y: (x + 0.05 * y, y + 0.05 * ((1 - x**2) * y - x)),
    ),
}


def erring(source, points, rng):
    """Values that a model's formula could have, as far from its network as the bound allows."""
    file = read(source)
    bound = np.array(json.loads(file.metadata["polyrelu.statement"])["bound"])
    return forward(file.network, points) + bound * rng.choice([-1, 1], (len(points), len(bound)))


@pytest.mark.parametrize("name", [*CASES, "free"])
def test_the_network_can_follow_any_path_that_the_bounds_allow(name, tmp_path):
    case, rng, count = CASES.get(name, CASES["network"]), np.random.default_rng(0), 100
    query = case.ask(tmp_path, **({"controller": None, "steps": 2} if name == "free" else {"steps": 4}))
    network, inputs = read(query.network).network, np.zeros((count, len(query.inputs)))
    places = {quantity[:2]: k for k, quantity in enumerate(query.inputs)}
    watched = {quantity[:2]: (k, quantity.port) for k, quantity in enumerate(query.outputs)}

    def put(label, step, values):
        port = query.inputs[places[label, step]].port
        seen = (values - float(port.offset)) / float(port.scale)
        inputs[:, places[label, step]] = np.clip(seen, float(port.lo), float(port.hi))

    def missed(label, step, values):
        k, port = watched[label, step]
        return values - float(port.offset) - float(port.scale) * forward(network, inputs)[:, k]

    def follow(label, step, values):
        """An error input makes up for what the network misses, and then the output is within its error."""
        if has_input := (f"error in {label}", step) in places:
            put(f"error in {label}", step, 0)
            put(f"error in {label}", step, missed(label, step, values))
        # This test reads each earlier error from an output, and so only to float32's precision.
        slack = 1e-6 if step > 1 or name == "compiled" else 0
        assert abs(missed(label, step, values)).max() <= watched[label, step][1].error + slack
        return has_input

    state = rng.uniform(*np.transpose(list(case.start.values())), (count, 2))
    for label, values in zip(case.start, state.T, strict=True):
        put(label, 1, values)
    for step in range(1, query.outputs[-1].step + 1):
        controls = np.zeros((count, 0))
        if name == "free":
            controls = rng.uniform(-10, 10, (count, 1))
            put("u", step, controls[:, 0])
        elif name == "network":
            controls = np.clip(state @ [[-8], [-1.5]], -8, 8)
        elif name == "compiled":
            controls = erring(case.controller(), state[:, ::-1], rng)
        if case.controller() and name != "free":
            assert follow("u", step, controls[:, 0]) == (name == "compiled")
        state = erring(case.plant(), np.c_[state, controls], rng)
        for label, values in zip(case.start, state.T, strict=True):
            follow(f"{label}n", step, values)
    assert all(quantity.port.error < 0.002 for quantity in query.outputs)


@pytest.mark.parametrize("name", ["compiled", "van der pol"])
def test_the_export_itself_notices_a_claim_that_fails_by_a_hair(name, tmp_path):
    case = CASES[name]
    second, least = f"{list(case.start)[1]}n", case.paths()[1:4, 1].min()
    assert not case.ask(tmp_path, f"{second} >= {least - 0.02}", steps=3).notes
    (note,) = case.ask(tmp_path, f"{second} >= {least + 1e-9}", steps=3).notes
    assert re.match(f"'{second} >= .* at step 3 for .* must answer sat", note)


def test_each_step_must_keep_the_claims_and_every_box(tmp_path):
    query = CASES["compiled"].ask(tmp_path, "thn - th <= 0.1", controller=cubic_law(om=(-1, 3)), steps=2)
    conditions = [
        *(f"u {end}, the box" for end in (">= -10.0", "<= 10.0")),
        "thn - th <= 0.1",
        *(f"{end}, the box" for end in ("thn >= -1.5", "thn <= 1.5", "omn >= -1.0", "omn <= 3.0")),
    ]
    assert list(map(str, query.conditions)) == [f"step {k}: {text}" for k in (1, 2) for text in conditions]


def test_a_name_that_an_output_shares_with_a_variable_means_the_output(tmp_path):
    plant = polyrelu.compile("x = x/2 + 1/4", variables=["x"], effort=0).to_bytes()
    query = to_vnnlib(plant, tmp_path / "q.vnnlib", "x <= 0.8", domain="x=0:1", steps=2)
    assert query.failure(forward(read(query.network).network, [[x.port.hi for x in query.inputs]])[0]) is None


@pytest.mark.parametrize(("limit", "noted"), [(10, True), (9.9, False)])
def test_saturation_at_the_edge_of_the_box_is_noted(limit, noted, command, tmp_path):
    plant, controller = tmp_path / "plant.onnx", tmp_path / "pi.onnx"
    plant.write_bytes(pendulum())
    controller.write_bytes(clipped(limit))
    status, text = command("export", plant, "--to", "vnnlib", "--steps", 2, "--controller", controller)
    assert status == 0
    assert bool(re.search("saturates u at the very edge.*widen the box", text)) == noted
    assert sorted(path.name for path in tmp_path.glob("*.vnnlib")) == ["plant.query.vnnlib"]


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        (
            {"controller": graph("y = MatMul(x, w)", 3, w=[[1]] * 3)},
            "3 inputs, but the plant's state is th, om",
        ),
        ({"controller": graph("y = Relu(x)", 2, 2)}, "2 outputs, but the plant's controls are u"),
        ({"controller": graph("s = MatMul(x, w) y = Tanh(s)", w=[[1]] * 2)}, "uses Tanh.*polyrelu compile"),
        ({"controller": graph(NORMALISED, w=[[1]] * 2, c=[2])}, "batch normalisation.*polyrelu compile"),
        ({"controller": b"not a network"}, "ONNX"),
        ({"steps": None}, "give the number of steps"),
        ({"steps": 0}, "from 1 to 100"),
        ({"refute": True}, "--refute cannot go with --steps"),
        ({"domain": "u=0:1"}, "u is not part of the state"),
        ({"domain": "th=1:2"}, "the model's box allows"),
    ],
    ids=lambda value: "" if isinstance(value, dict) else value,
)
def test_a_loop_that_cannot_be_closed_says_what_to_do(options, advice, tmp_path):
    with pytest.raises(InputError, match=advice):
        CASES["network"].ask(tmp_path, "thn <= 1.2", **options)
    assert not list(tmp_path.iterdir())


def test_names_and_boxes_that_do_not_match_are_refused(tmp_path):
    for plant, controller, advice in (
        (pendulum(), cubic_law(om=(-1, 3)), "the controller's box allows"),
        (pendulum(), model("u = om + z", om=(-4, 4), z=(-4, 4)), "neither by name nor by position"),
        (van_der_pol(), clipped(8), "no variable for a controller to set"),
        (model("yn = x\nxn = y", x=(0, 1), y=(0, 1)), None, "compile with --variables y,x"),
    ):
        with pytest.raises(InputError, match=advice):
            to_vnnlib(plant, tmp_path / "q.vnnlib", steps=2, controller=controller)


@pytest.mark.ecosystem
def test_the_example_proves_one_claim_and_finds_where_another_fails():
    proven, failed = python(ROOT / "examples/marabou_pendulum.py").stdout.splitlines()[-2:]
    assert proven == "thn <= 1.02: proven at every step"
    assert failed.startswith("omn >= -1: fails at step")


@pytest.mark.ecosystem
@pytest.mark.parametrize("name", CASES)
def test_marabou_proves_a_true_claim_and_never_a_false_one(name, marabou, tmp_path):
    case = CASES[name]
    second, paths = f"{list(case.start)[1]}n", case.paths()[:, 1]
    least = paths[1:].min()
    assert marabou(case.ask(tmp_path, f"{second} >= {least - 0.03}"))[0] == "unsat"
    for excess in (1e-9, 0.1):
        query = case.ask(tmp_path, claim := f"{second} >= {least + excess}")
        answer, inputs, outputs = marabou(query)
        assert answer == "sat"
        failure, state = query.failure(outputs), query.point(inputs)[:2]
        for _ in range(failure.step):
            state = case.step(*state)
        assert failure.text == claim
        assert state[1] < least + excess + 0.03


@pytest.mark.ecosystem
def test_marabou_never_proves_a_loop_that_leaves_a_box(marabou, tmp_path):
    case = CASES["network"]
    for options, condition in (
        ({"controller": clipped(1)}, "thn <= 1.5"),
        ({"controller": None}, "(thn|omn) [<>]="),
        ({"controller": clipped(20), "domain": {"th": (1, 1.3), "om": (0, 0.1)}}, "u >= -10.0"),
        ({"controller": clipped(10), "domain": {"th": (1, 1.3), "om": (0, 0.1)}}, "u >= -10.0"),
        ({"controller": cubic_law(om=(-1, 3))}, "omn >= -1.0"),
    ):
        query = case.ask(tmp_path, "thn <= 100", **options)
        answer, _, outputs = marabou(query)
        assert answer == "sat"
        assert re.match(f"{condition}.*, the box", query.failure(outputs).text)


@pytest.mark.ecosystem
@pytest.mark.parametrize(("ceiling", "answer"), [(1.02, "unsat"), (1.004, "sat")])
def test_marabous_python_interface_reads_a_loop(ceiling, answer, tmp_path):
    query = CASES["network"].ask(tmp_path, f"thn <= {ceiling}")
    code = (
        "import sys; from maraboupy import Marabou; network = Marabou.read_onnx(sys.argv[1]); "
        "print(network.solve(propertyFilename=sys.argv[2], options=Marabou.createOptions(verbosity=0))[0])"
    )
    assert python("-c", code, query.network, query.property).stdout.split()[-1] == answer


def test_a_compiled_controller_may_use_pi(tmp_path):
    plant = polyrelu.compile("xn = x/2 + u/4", variables="x,u", effort=0).to_bytes()
    for gain, saturates in (("1/2", False), ("1", True)):
        law = polyrelu.compile(f"u = {gain}*sin(pi*x)", eps=0.02, effort=0).to_bytes()
        query = to_vnnlib(plant, tmp_path / "q.vnnlib", ["xn <= 1"], steps=2, controller=law)
        assert any("saturates" in note for note in query.notes) == saturates
