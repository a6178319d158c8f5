"""A sample of the benchmark cases keeps its bound in each real runtime, and the known traps are caught."""

import subprocess

import numpy as np
import pytest
from support import ROOT, python

import polyrelu
from polyrelu.backend.frameworks import to_torch
from polyrelu_runtime import CheckError, check, load
from polyrelu_runtime.deploy.backends import import_openvino
from polyrelu_runtime.file.modelfile import read

pytestmark = pytest.mark.ecosystem

SAMPLE = {
    "heat-index": {"dtype": "float32"},
    "quaternion-to-rotation": {"dtype": "float32", "clamp": True},
    "lorenz": {"dtype": "float32", "strategy": "textbook"},
    "thermocouple-j": {"dtype": "float32"},
    "kepler2": {"dtype": "float32", "layout": "packed"},
    "six-hump-camel": {"dtype": "float64", "rel_eps": 1e-8},
    "rigid-body-2": {"dtype": "float64", "rel_eps": 1e-8, "layout": "packed"},
}
FLOAT32 = [name for name, options in SAMPLE.items() if options["dtype"] == "float32"]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    paths = {name: tmp_path_factory.mktemp("sample") / f"{name}.onnx" for name in SAMPLE}
    for name, options in SAMPLE.items():
        polyrelu.compile(ROOT / f"benchmarks/cases/{name}.json", effort=0, **options).save(paths[name])
    return paths


def tract(path):
    import tract

    def run(x):
        model = tract.onnx().load(str(path))
        model.set_input_fact(0, f"{len(x)},{x.shape[1]},f{8 * x.itemsize}")
        model.set_output_fact(0, None)
        return model.into_model().into_runnable().run([x])[0].to_numpy()

    return run


def opencv(path):
    import cv2

    def run(x):
        network = cv2.dnn.readNetFromONNX(str(path))
        network.setInput(x)
        return network.forward()

    return run


def openvino(path, precision):
    compiled = import_openvino().Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": precision})
    return lambda x: compiled(x)[0]


def assert_kept(report):
    assert report.points > 1000
    assert 0 < max(np.divide(report.error, report.statement.bound)) <= 1


@pytest.mark.parametrize("name", SAMPLE)
@pytest.mark.parametrize("backend", ["onnxruntime", "reference"])
def test_built_in_backends(models, name, backend):
    assert_kept(check(models[name], backend))


@pytest.mark.parametrize("name", FLOAT32)
def test_openvino(models, name):
    assert_kept(check(models[name], "openvino"))


@pytest.mark.parametrize("name", SAMPLE)
def test_tract(models, name):
    assert_kept(check(models[name], tract(models[name])))


@pytest.mark.parametrize("text", ["a = 1.00000001*x\nb = 1.00000001*y", "1e-50*x"])
def test_tract_keeps_factors_that_float32_would_lose(text, tmp_path):
    polyrelu.compile(text, rel_eps=1e-12, layout="packed", effort=0).save(path := tmp_path / "model.onnx")
    report = check(path, tract(path))
    assert all(np.less_equal(report.error, report.statement.bound))


@pytest.mark.parametrize("name", FLOAT32)
def test_opencv(models, name):
    assert_kept(check(models[name], opencv(models[name])))


@pytest.mark.parametrize("name", SAMPLE)
def test_onnxruntime_web(models, name, command, tmp_path):
    probes, outputs = tmp_path / "probes.csv", tmp_path / "outputs.csv"
    command("check", models[name], "--write-probes", probes)
    node = ["node", ROOT / "examples/web/run.js", models[name], probes, *load(models[name]).statement.outputs]
    outputs.write_bytes(subprocess.check_output(node))
    status, text = command("check", models[name], "--outputs", outputs)
    assert status == 0, text


def test_float64_in_openvino_and_opencv_is_caught(models):
    path = models["six-hump-camel"]
    with pytest.raises(CheckError, match="float64 model run in float32"):
        check(path, openvino(path, "f32"))
    with pytest.raises(CheckError):
        check(path, opencv(path))


def test_openvinos_compressed_weights_are_caught(motzkin, tmp_path):
    package, path = import_openvino(), motzkin()
    package.save_model(package.Core().read_model(path), tmp_path / "model.xml")
    with pytest.raises(CheckError, match="fp16 weights"):
        check(path, openvino(tmp_path / "model.xml", "f32"))


@pytest.mark.parametrize("name", ["heat-index", "thermocouple-j", "kepler2"])
@pytest.mark.parametrize(
    ("dtype", "cause"), [("bfloat16", "bf16 arithmetic"), ("float16", "fp16 arithmetic")]
)
def test_half_precision_in_torch_is_caught(models, name, dtype, cause):
    import torch

    narrow = getattr(torch, dtype)
    module = to_torch(read(models[name]).network).to(narrow)
    with pytest.raises(CheckError, match=cause):
        check(models[name], lambda x: module(torch.from_numpy(x).to(narrow)).float())


def test_openvino_never_loads_its_telemetry(models, tmp_path):
    (tmp_path / "openvino_telemetry.py").write_text("raise SystemExit('telemetry was imported')")
    script = f"""
import sys, polyrelu_runtime
sys.path.insert(0, {str(tmp_path)!r})
print(polyrelu_runtime.load({str(models["heat-index"])!r}, "openvino").dtype)
"""
    assert python("-c", script).stdout == "float32\n"
