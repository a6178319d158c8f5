"""ONNX graphs are read as the formulas that onnxruntime computes, or refused with the cause and the node."""

import re
import warnings
from collections import Counter
from contextlib import suppress
from fractions import Fraction
from importlib import import_module

import flint
import numpy as np
import onnx
import pytest
from frontend.networks import network, perceptron, predictions
from frontend.support import exact_values, values
from mutation import SAMPLES

from polyrelu.frontend import read
from polyrelu.frontend.network.graph import run
from polyrelu.frontend.network.operators import OPERATORS
from polyrelu.frontend.network.tensors import Nodes
from polyrelu_runtime import InputError
from polyrelu_runtime.function.exact import balls_at
from polyrelu_runtime.function.formula import Builder
from polyrelu_runtime.function.notation import describe, describe_shared

rng = np.random.default_rng(0)
WEIGHTS = {
    "w": rng.normal(size=(4, 4)),
    "stack": rng.normal(size=(3, 2, 2)),
    "v": rng.normal(size=4),
    "p": rng.uniform(1, 2, 4),
    "pair": [0.5, 2.0],
    "lo": -0.25,
    "hi": 0.5,
    "far": 9.0,
    "endless": np.inf,
    "three": 3,
    "zero": [0],
    "one": [1],
    "last": [-1],
    "order": [3, 0, 0],
    "pads": [0, 1, 0, 2],
    "twice": [1, 2],
    "square": [-1, 2, 2],
}
SQUARE = "s = Reshape(x, square)"
UNARY = (
    "Abs Neg Exp Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Erf Sigmoid Softplus Softsign Relu "
    "LeakyRelu Elu Selu Celu Gelu Mish HardSigmoid HardSwish Softmax LogSoftmax Identity Dropout Flatten"
)
REDUCTIONS = "Sum Mean Prod Min Max L1 L2 SumSquare LogSumExp"
# Each with its opset, if that is not the default.
GRAPHS = [
    *((f"y = {name}(x)",) for name in UNARY.split()),
    *((f"t = Add(x, far) y = {name}(t)",) for name in ("Sqrt", "Log", "Reciprocal", "Acosh")),
    *((f"t = Sin(x) y = {name}(p, t)",) for name in ("Add", "Sub", "Mul", "Pow")),
    *((f"t = Cos(x) y = {name}(x, t, v)",) for name in ("Sum", "Mean", "Min", "Max")),
    *((f"{SQUARE} y = Reduce{name}(s, last)",) for name in REDUCTIONS.split()),
    *(
        (f"c = {name}(x, far) y = Where(c, x, v)",)
        for name in ("Less", "Greater", "LessOrEqual", "GreaterOrEqual")
    ),
    (f"{SQUARE} y = ReduceMean<axes = [2, 1], keepdims = 0>(s)", 13),
    ("t = Mul(x, hi) y = Atanh(t)",),
    ("t = Exp(x) y = Div(v, t)",),
    ("y = Pow(x, three)",),
    ("y = LeakyRelu<alpha = 1.5>(x)",),
    ("y = PRelu(x, v)",),
    ("y = Elu<alpha = 0.5>(x)",),
    ("y = Celu<alpha = 0.5>(x)",),
    ("y = Selu<alpha = 0.5, gamma = 3.0>(x)",),
    ("y = HardSigmoid<alpha = 2.0, beta = 0.25>(x)",),
    ("t = Mul(x, far) y = HardSwish(t)",),
    ('y = Gelu<approximate = "tanh">(x)',),
    ("y = Clip(x, lo, hi)",),
    ("y = Clip(x, hi, lo)",),
    ("y = Clip(x, lo)",),
    ("y = Clip(x, lo, endless)",),
    ("y = Clip<min = -0.5>(x)", 9),
    ("y = Gemm(x, w)",),
    ("y = Gemm<alpha = 0.5, beta = 3.0, transB = 1>(x, w, v)",),
    ("t = Transpose(x) y = Gemm<transA = 1>(t, w, hi)",),
    ("y = MatMul(x, v)",),
    ("t = Transpose(x) y = MatMul(v, t)",),
    (f"{SQUARE} y = MatMul(s, s)",),
    (f"{SQUARE} t = Unsqueeze(s, one) y = MatMul(t, stack)",),
    (f"{SQUARE} y = Softmax<axis = 1>(s)",),
    (f"{SQUARE} y = Softmax(s)", 11),
    ("y = BatchNormalization<epsilon = 0.5>(x, v, p, v, p)",),
    (f"{SQUARE} y = BatchNormalization(s, pair, pair, pair, pair)", 9),
    ("y = LayerNormalization(x, p, v)",),
    (f"{SQUARE} y = LayerNormalization<epsilon = 0.25>(s, pair)",),
    ("t, m, k = LayerNormalization(x, p) y = Sum(t, m, k)",),
    ("a, b = Split<axis = 1, num_outputs = 2>(x) y = Concat<axis = 1>(b, x, a)",),
    ("y = Slice(x, last, zero, one, last)",),
    ("y = Gather<axis = 1>(x, order)",),
    ("y = Tile(x, twice)",),
    ("y = Pad(x, pads)",),
    ("y = Pad(x, pads, hi)",),
    (f"{SQUARE} t = Transpose<perm = [0, 2, 1]>(s) y = Trilu(t)",),
    ("s = Shape(x) t = ConstantOfShape<value = float[1] {0.5}>(s) u = Expand(hi, s) y = Sum(x, t, u)",),
    ("s = Shape<start = 1>(x) t = Div(s, three) n = Cast<to = 1>(t) m = CastLike(s, x) y = Sum(x, n, m)",),
    ("t = Cast<to = 11>(x) c = Constant<value = double {0.1}>() y = Mul(t, c)",),
    ("y = ai.onnx.ml.Scaler<offset = [1.0, 2.0, 3.0, 4.0], scale = [1.0, 0.5, 2.0, 3.0]>(x)",),
    ("y = ai.onnx.ml.LinearRegressor<coefficients = [1.0, 2.0, 3.0, 4.0], intercepts = [0.5]>(x)",),
    ("y = ai.onnx.ml.ArrayFeatureExtractor(x, order)",),
]


def graph(body, opset=20, inputs="float[N, 4] x", **more):
    used = {name: value for name, value in WEIGHTS.items() if re.search(rf"[( ]{name}[,)]", body)}
    return network(body, inputs, opset, **used, **more)


def assert_agrees(model, **options):
    problem = read(model, **options).problem
    points = np.random.default_rng(1).uniform(*np.array(problem.box, float).T, (4, len(problem.box)))
    np.testing.assert_allclose(values(problem, points), predictions(model, points), rtol=2e-5, atol=2e-6)
    return problem


@pytest.mark.parametrize("case", GRAPHS, ids=lambda case: case[0])
def test_operators(case):
    assert_agrees(graph(*case))


@pytest.mark.parametrize(
    ("body", "shape", "variables", "outputs"),
    [
        ("y = MatMul(x, w)", "4", 4, 4),
        ("y = Sin(x)", "N", 1, 1),
        ("y = MatMul(x, w)", "1, 1, 4", 4, 4),
        ("y = MatMul(x, w)", "N, 2, 4", 8, 8),
        ("y = MatMul(x, v)", "8, 4", 4, 1),
        ("y = MatMul(w, x)", "4, 1", 4, 4),  # a column, whose first axis is no batch
        ("y = Reshape(x, twice)", "N, 2", 2, 2),
    ],
)
def test_the_variables_are_those_of_one_point(body, shape, variables, outputs):
    problem = assert_agrees(graph(body, inputs=f"float[{shape}] x"))
    assert (problem.variables, len(problem.outputs)) == (tuple(f"x{k}" for k in range(variables)), outputs)


def test_several_inputs_are_named_in_order():
    model = graph("y = Sub(b, a)", inputs="float[N, 2] b, float[N, 1] a")
    for options in ({"variables": "u,t,s"}, {"domain": ["u=0:1", "t=0:1", "s=0:1"]}):
        assert describe(read(model, **options).problem) == ["f0 = u - s", "f1 = t - s"]
    with pytest.raises(InputError, match="variables are x0, x1, x2"):
        read(model, variables="u,t")


def test_weights_are_exact():
    problem = read(network("t = Mul(c, c) y = Div(x, t)", "float[1] x", c=0.1)).problem
    assert exact_values(problem, [1]) == [1 / Fraction(float(np.float32(0.1))) ** 2]


@pytest.mark.parametrize(("activation", "calls"), [("Tanh", ["tanh"]), ("LeakyRelu", ["relu"])])
def test_a_neuron_is_one_sum_and_one_call(activation, calls):
    nodes = read(perceptron([3, 5, 4, 2], activation)).problem.formula.nodes
    called = [node for node in nodes if node.op not in ("input", "const", "scale", "add")]
    assert Counter(node.op for node in called) == dict.fromkeys(calls, 9)
    for node in called:
        *terms, bias = (nodes[k].op for k in nodes[node.args[0]].args)
        assert (set(terms), bias) == ({"scale"}, "const") and len(terms) in (3, 5)


def test_a_path_bytes_and_a_proto_are_read_alike(tmp_path):
    model, path = perceptron([2, 3, 1]), tmp_path / "net.ONNX"
    expected = read(model).problem
    assert read(model.SerializeToString()).problem == expected
    onnx.save(model, path, "protobuf", save_as_external_data=True, location="weights", size_threshold=0)
    assert read(str(path)).problem == read(path).problem == expected
    with pytest.raises(InputError, match="weights are in another file"):
        read(path.read_bytes())
    (tmp_path / "weights").unlink()
    with pytest.raises(InputError, match=r"net\.ONNX: cannot load all of it"):
        read(path)


def test_a_models_own_functions_are_written_out():
    text = """<ir_version: 9, opset_import: ["": 20, "own": 1]> g (float[N, 2] x) => (y) { y = own.Bump(x) }
        <domain: "own", opset_import: ["": 20]> Bump (t) => (u) { s = Sin(t) u = Mul(s, t) }"""
    assert describe(read(onnx.parser.parse_model(text)).problem)[1] == "f1 = sin(x1)*x1"


REFUSED = {
    "node 1 (Floor): the operator Floor is not supported": graph("t = Sin(x) y = Floor(t)"),
    "keep only the scores": graph("y = ArgMax(x)"),
    "other.Relu is not supported": graph("y = other.Relu(x)"),
    "(Greater): its answer may change inside the box": graph("c = Greater(x, hi) y = Where(c, x, v)"),
    "a cast of real values": graph("t = Cast<to = 7>(x) y = Cast<to = 1>(t)"),
    "(Dropout): it is in training mode": graph("y = Dropout(x, hi, on)", on=True),
    "(BatchNormalization): it is in training": graph(
        "y = BatchNormalization<training_mode = 1>(x, v, v, v, p)"
    ),
    "only where it moves values": graph("y = Pad<pads = [0, 1, 0, 1], value = 2.0>(x)", 9),
    "unknown attribute, 'axis'": graph("y = Add<axis = 0>(x, x)"),
    "opset is below 7": graph("y = Relu(x)", 6),
    "(MatMul) is malformed": graph("y = MatMul(x, pair)"),
    "(Concat) is malformed": graph("t = Unsqueeze(order, zero) y = Concat<axis = 1>(x, t)"),
    "nothing gives 'q'": graph("y = Add(x, q)"),
    "a constant that is not finite": graph("y = Mul(x, endless)"),
    "does not hold finite floats": graph("y = Shape(x)"),
    "depend on other points": graph("y = Softmax<axis = 0>(x)"),
    "rows are not treated alike": graph("y = Add(x, w)", inputs="float[4, 4] x"),
    "not a tensor of floats": graph("y = Cast<to = 1>(x)", inputs="int64[N, 4] x"),
    "needs a fixed size": graph("y = Relu(x)", inputs="float[N, M] x"),
    "log(x0) is undefined at x0=": graph("y = Log(x)"),
    "2,001 inputs pass the limit": graph("y = Relu(x)", inputs="float[N, 2001] x"),
    "outputs pass the limit": graph("y = Tile(x, many)", many=[1, 2501]),
    "weights pass the limit": graph("y = MatMul(x, wide)", wide=np.zeros((4, 250_001))),
    "elements in all": graph("y = Tile(x, many)", many=[1, 10**12]),
    "operations for a point": graph(
        "a = Tile(x, many) b = Tile(w, many) c = Transpose(b) y = MatMul(a, c)", many=[1, 10**6]
    ),
    "is not an ONNX model": b"x^2",
    "is a compiled model": SAMPLES / "clamp.onnx",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refuses(cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        read(REFUSED[cause])


def test_a_deep_network_is_printed_whole_by_naming_its_neurons():
    problem = read(perceptron([3, *[4] * 40, 2])).problem
    assert all(len(line) <= 100 for line in describe(problem))
    lines = describe_shared(problem, 1000)
    assert len(lines) == 2 + 4 * 40
    text = "\n".join([*lines[2:], *lines[:2]]).replace("%", "h_")
    point = [[0.5, -0.25, 1]]
    assert values(read(text, variables=problem.variables).problem, point)[:, -2:] == pytest.approx(
        values(problem, point)
    )


@pytest.mark.ecosystem
def test_the_specifications_examples():
    """Those of one supported operator on floats. Each is right, or is refused."""
    with warnings.catch_warnings(action="ignore"):
        cases = import_module("onnx.backend.test.case.node").collect_testcases(None)
    right = set()
    for case in cases:
        (node, *others), (inputs, outputs) = case.model.graph.node, case.data_sets[0]
        if others or node.op_type not in OPERATORS or outputs[0].dtype not in ("float32", "float64"):
            continue
        build, point, tensors = Builder(), [], {}
        for value, x in zip(case.model.graph.input, map(np.asarray, inputs), strict=True):
            tensors[value.name] = x
            if x.dtype.kind == "f":
                nodes = [build.input(len(point) + k) for k in range(x.size)]
                tensors[value.name], point = np.reshape(nodes, x.shape).astype(float), [*point, *x.flat]
        if len(point) > 10_000 or not np.isfinite([*point, *outputs[0].flat]).all():
            continue
        with suppress(InputError):
            for y, expected in zip(run(case.model, tensors, Nodes(build, ())), outputs, strict=True):
                found = balls_at(build.finish(y.astype(int).flat), [flint.arb(float(x)) for x in point])
                found = np.array(found, float).reshape(y.shape)
                np.testing.assert_allclose(found, expected, 1e-3, 1e-5, err_msg=case.name)
            right.add(node.op_type)
    others = "Less.*|Greater.*|ai.onnx.ml.*"  # give booleans, or have no example
    assert {name for name in OPERATORS.keys() - right if not re.fullmatch(others, name)} == set()


def torch_models():
    torch = import_module("torch")
    nn = torch.nn

    class Shuffle(nn.Module):
        def forward(self, x):
            a, b = x.chunk(2, -1)
            h = torch.cat([a * b.sin(), a**2], 1).view(x.size(0), 2, 2).transpose(1, 2).flatten(1)
            h = h + x.repeat(1, 2)[:, [0, 5, 2, 3]].clamp(min=0) + torch.zeros_like(x)
            return torch.stack([h.mean(1), h.sum(1), h[:, 0], h.var(1)], 1), nn.functional.pad(
                h[:, 1:], (1, 0)
            )

    torch.manual_seed(0)
    names = "ReLU LeakyReLU ReLU6 Tanh Sigmoid GELU SiLU ELU Softplus PReLU Mish Hardswish Dropout"
    layers = [getattr(nn, name)() for name in names.split()]
    layers += [nn.GELU("tanh"), nn.Softplus(2), nn.Softmax(1), nn.BatchNorm1d(4), nn.LayerNorm(4), Shuffle()]

    class Sum(nn.Module):
        """Side by side, since in a chain the last layers would hide an error in the first."""

        def __init__(self):
            super().__init__()
            self.branches = nn.ModuleList(nn.Sequential(nn.Linear(4, 4), layer) for layer in layers)

        def forward(self, x):
            *plain, shuffled = (branch(3 * x) for branch in self.branches)
            return sum(plain), *shuffled

    model = Sum()
    model(torch.rand(8, 4))  # gives the batch normalisation its statistics
    return torch, model.eval()


@pytest.mark.ecosystem
@pytest.mark.parametrize(
    "options",
    [
        {"dynamo": False},
        {"dynamo": False, "opset_version": 13, "input_names": ["x"], "dynamic_axes": {"x": {0: "n"}}},
        {"dynamo": True},
        {"dynamo": True, "dynamic_shapes": ({0: "n"},)},
    ],
    ids=str,
)
def test_pytorchs_exports(options, tmp_path):
    torch, model = torch_models()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(model, (torch.rand(3, 4),), tmp_path / "net.onnx", **options)
    assert len(assert_agrees(tmp_path / "net.onnx").variables) == 4


@pytest.mark.ecosystem
@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_scikit_learns_exports(dtype, tmp_path):
    kinds, to_onnx = dict(import_module("sklearn.utils").all_estimators()), import_module("skl2onnx").to_onnx
    x = np.random.default_rng(0).uniform(1, 5, (30, 3)).astype(dtype)

    def fitted(scaler, last, y, **options):
        steps = kinds[scaler](), kinds[last](random_state=0, max_iter=20, **options)
        return import_module("sklearn.pipeline").make_pipeline(*steps).fit(x, y)

    for model in [
        fitted("StandardScaler", "MLPRegressor", x.sum(1), hidden_layer_sizes=(5, 4), activation="tanh"),
        fitted("MinMaxScaler", "MLPRegressor", x[:, :2], hidden_layer_sizes=(5,)),
        fitted("PCA", "MLPRegressor", x.sum(1), hidden_layer_sizes=(5,), activation="logistic"),
        fitted("RobustScaler", "Ridge", x[:, :2] ** 2),
    ]:
        problem = assert_agrees(to_onnx(model, x[:1]), data=x)
        np.testing.assert_allclose(values(problem, x), model.predict(x).reshape(len(x), -1), atol=1e-4)

    classifier = fitted("StandardScaler", "MLPClassifier", x[:, 0].astype(int), hidden_layer_sizes=(5,))
    onnx.save(to_onnx(classifier, x[:1], options={"zipmap": False}), labels := str(tmp_path / "labels.onnx"))
    with pytest.raises(InputError, match="extract_model"):
        read(labels)
    onnx.utils.extract_model(labels, scores := str(tmp_path / "scores.onnx"), ["X"], ["probabilities"])
    np.testing.assert_allclose(values(read(scores).problem, x), classifier.predict_proba(x), atol=1e-5)
