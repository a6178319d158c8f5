"""`check` passes a runtime that keeps the bound, and names the narrow arithmetic of one that does not."""

import json
import shutil
from fractions import Fraction
from functools import partial

import ml_dtypes
import numpy as np
import onnx
import pytest
from deploy.support import bare, quantised
from mutation import SAMPLES
from onnx import numpy_helper

import polyrelu
from polyrelu.backend.frameworks import dense_layers
from polyrelu_runtime import CheckError, InputError, Probes, check, load
from polyrelu_runtime.deploy.precision import BF16, FLOAT32, FP16
from polyrelu_runtime.file.modelfile import read


def evaluator(path, operand, result):
    """The network in numpy, with `operand` applied to both sides of each product."""
    layers = dense_layers(read(path).network)

    def run(h):
        for k, (weight, bias) in enumerate(layers):
            h = result(result(operand(np.maximum(h, 0) if k else h) @ operand(weight.T)) + result(bias))
        return h

    return run


def through(dtype):
    return lambda values: values.astype(dtype).astype("float32")


def tf32(carry):
    return lambda values: ((values.view("uint32") + carry) & 0xFFFFE000).view("float32")


@pytest.mark.parametrize(("ours", "dtype"), [(BF16, ml_dtypes.bfloat16), (FP16, "f2"), (FLOAT32, "f4")])
def test_formats_round_as_the_real_types_do(ours, dtype):
    rng = np.random.default_rng(0)
    values = rng.normal(size=5000) * 2.0 ** rng.integers(-160, 140, 5000)
    with np.errstate(over="ignore"):
        assert np.array_equal(ours.round(values), values.astype(dtype).astype("float64"))


@pytest.mark.parametrize("backend", ["onnxruntime", "reference"])
@pytest.mark.parametrize(
    "options", [{}, {"layout": "packed", "batch": 100, "clamp": True}, {"eps": 1e-7, "dtype": "float64"}]
)
def test_a_faithful_runtime_passes(motzkin, backend, options):
    report = check(motzkin(**options), backend)
    (error,), (bound,) = report.error, report.statement.bound
    assert bound / 20 < error <= bound
    x, y = (min(max(Fraction(value), -2), 2) for value in report.worst[0])
    exact = x**4 * y**2 + x**2 * y**4 - 3 * x**2 * y**2 + 1
    found = load(motzkin(**options), backend)(report.worst)[0, 0]
    assert abs(float(found) - exact) == pytest.approx(error, rel=0.05)


@pytest.mark.parametrize(
    ("options", "operand", "result", "cause"),
    [
        ({}, through(ml_dtypes.bfloat16), through(ml_dtypes.bfloat16), "bf16 arithmetic"),
        ({}, through(ml_dtypes.bfloat16), through("f4"), "bf16 products"),
        ({}, through("f2"), through("f2"), "fp16 arithmetic"),
        ({}, tf32(0x1000), through("f4"), "TF32 arithmetic"),
        ({}, tf32(0), through("f4"), "TF32 arithmetic that truncates"),
        ({"eps": 1e-7, "dtype": "float64"}, through("f4"), through("f4"), "a float64 model run in float32"),
    ],
)
def test_narrow_arithmetic_fails_and_is_named(motzkin, options, operand, result, cause):
    path = motzkin(**options)
    function, probes = evaluator(path, operand, result), Probes(path)
    for attempt in (lambda: check(path, function), lambda: probes.judge(function(probes.points))):
        with pytest.raises(CheckError, match=f"Likely cause: {cause}") as caught:
            attempt()
        assert caught.value.cause == cause
        assert caught.value.report.error > caught.value.report.statement.bound


def test_narrow_arithmetic_passes_where_it_keeps_the_bound(motzkin):
    path = motzkin(dtype="float64")
    report = check(path, evaluator(path, through("f4"), through("f4")))
    assert report.error <= report.statement.bound


@pytest.mark.parametrize(
    "spoil",
    [np.flipud, lambda y: y * np.nan, lambda y: y + 0.03, lambda y: y * 1.01, np.zeros_like, np.round],
)
def test_other_faults_fail_without_a_made_up_cause(motzkin, spoil):
    model = load(motzkin())
    with pytest.raises(CheckError, match="No usual loss of precision"):
        check(motzkin(), lambda x: spoil(model(x)))


@pytest.mark.parametrize("kind", ["dynamic", "QInt8", "QInt16", "QUInt16"])
@pytest.mark.parametrize("name", ["fitted", "quadratic-spline"])
def test_a_quantiser_is_not_taken_for_narrow_floats(name, kind, tmp_path):
    path = shutil.copy(SAMPLES / f"{name}.onnx", tmp_path / "model.onnx")
    with pytest.raises(CheckError, match="Was the model quantised") as caught:
        check(path, bare(quantised(path, kind)))
    assert caught.value.cause is None


def test_wrong_weights_are_not_blamed_on_the_runtime(motzkin):
    model = onnx.load(motzkin())
    bias = model.graph.initializer[-1]
    bias.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(bias) + 1, bias.name))
    with pytest.raises(CheckError, match="weights themselves"):
        check(model.SerializeToString())


def test_outputs_of_the_wrong_shape_are_bad_input(motzkin):
    with pytest.raises(InputError, match="the outputs have shape"):
        check(motzkin(), lambda x: x)
    with pytest.raises(InputError, match="3 rows of outputs"):
        Probes(motzkin()).judge([1, 2, 3])


@pytest.mark.parametrize(
    ("text", "box"),
    [
        ("a = pi*x^2\nb = 7", ("-1/3", "0.1")),
        ("x^4 - 4002x^3 + 6006001.5x^2 - 4006003000.5x + 1002001500500.0625", (1000, 1001)),
    ],
)
def test_truth_is_exact_where_floats_would_cancel(text, box, tmp_path):
    polyrelu.compile(text, rel_eps=1e-4, domain={"x": box}, effort=0).save(tmp_path / "m.onnx")
    report = check(tmp_path / "m.onnx")
    assert 0 < report.error[0] <= report.statement.bound[0]


@pytest.mark.parametrize("suffix", [".csv", ".npy"])
def test_probes_go_to_a_device_and_come_back(motzkin, command, tmp_path, suffix):
    probes, outputs = tmp_path / f"probes{suffix}", tmp_path / f"outputs{suffix}"
    assert command("check", motzkin(), "--write-probes", probes)[0] == 0
    x = np.load(probes) if suffix == ".npy" else np.loadtxt(probes, delimiter=",", skiprows=1)
    assert np.array_equal(x, Probes(motzkin()).points)
    save = np.save if suffix == ".npy" else partial(np.savetxt, header="f")

    save(outputs, load(motzkin())(x))
    status, text = command("check", motzkin(), "--outputs", outputs, "--json")
    assert (status, json.loads(text)["passed"]) == (0, True)

    save(outputs, evaluator(motzkin(), through("f2"), through("f2"))(x))
    status, text = command("check", motzkin(), "--outputs", outputs)
    assert status == 1
    assert "fp16" in text


def test_the_output_of_run_can_be_judged(motzkin, command, tmp_path):
    command("check", motzkin(), "--write-probes", tmp_path / "probes.csv")
    (tmp_path / "outputs.csv").write_text(command("run", motzkin(), tmp_path / "probes.csv")[1])
    status, text = command("check", motzkin(), "--outputs", tmp_path / "outputs.csv")
    assert status == 0
    assert "kept the bound" in text


def test_the_command_refuses_what_makes_no_sense(motzkin, command, tmp_path):
    for name in ("junk.csv", "junk.npy"):
        (tmp_path / name).write_text("f\n1\nnone\n")
    for arguments in (
        ["--outputs", tmp_path / "junk.csv"],
        ["--outputs", tmp_path / "junk.npy"],
        ["--outputs", tmp_path / "missing.csv"],
        ["--write-probes", motzkin()],
        ["--write-probes", tmp_path / "p.csv", "--backend", "reference"],
        ["--backend", "abacus"],
    ):
        status, text = command("check", motzkin(), *arguments)
        assert (status, text[:6]) == (2, "error:")
