"""What runs is what was proven: no optimiser alters it, and a file that has changed is refused."""

import hashlib
import shutil

import numpy as np
import onnx
import onnxruntime
import pytest
from deploy.support import bare, forward, quantised
from mutation import SAMPLES
from onnx import numpy_helper
from scipy.sparse import csr_array
from support import python

import polyrelu
from polyrelu.backend.onnx_file import serialise
from polyrelu_runtime import CheckError, InputError, ProofError, check, load, verify
from polyrelu_runtime.file.modelfile import read
from polyrelu_runtime.file.network import Layer, Network

RELEASED = SAMPLES / "fitted.onnx"  # the heat index, with no digest
POINT, HEAT_INDEX = [95, 60], 113.0903


@pytest.fixture(params=["with a digest", "without one"])
def heat(request, tmp_path):
    path, file = shutil.copy(RELEASED, tmp_path / "heat.onnx"), read(RELEASED)
    if request.param == "with a digest":
        path.write_bytes(serialise(file.network, file.metadata))
    return path


@pytest.mark.parametrize("layout", ["mlp", "packed"])
@pytest.mark.parametrize("width", [1, 2])
@pytest.mark.parametrize(
    ("weight", "bias"), [(1 + 1e-8, 0), (1 - 1e-12, 0), (1e-50, 0), (1, 1e-50), (1, -(2.0**-150)), (2, 1e-45)]
)
def test_a_bare_session_keeps_constants_that_float32_would_lose(layout, width, weight, bias):
    layer = Layer(csr_array(weight * np.eye(width)), np.full(width, float(bias)))
    network, x = Network((layer, layer)), np.full((1, width), 8 * abs(bias) or 1.0)
    data = serialise(network, {}, layout=layout)
    np.testing.assert_allclose(bare(data)(x), forward(network, x), rtol=1e-15)
    assert np.array_equal(forward(read(data).network, x), forward(network, x))


@pytest.mark.parametrize(
    ("name", "text", "options", "x", "y"),
    [
        ("mul", "1.00000001*x", {"eps": 1e-12, "layout": "packed"}, 1, 1.00000001),
        ("add", "1e-50*x + 3e-50", {"rel_eps": 1e-6, "layout": "packed"}, 1, 4e-50),
        ("clamp", "1e50*x", {"eps": 1e-9, "domain": (1e-50, 3e-50), "clamp": True}, 2e-50, 2),
    ],
)
def test_a_node_that_onnxruntime_deletes_is_not_written_and_is_kept_by_load(name, text, options, x, y):
    released, fresh = SAMPLES / "inexact" / f"{name}.onnx", polyrelu.compile(text, effort=0, **options)
    bound = max(fresh.bound, *verify(released).statement.bound)
    for run in (load(released), bare(fresh.to_bytes())):
        assert abs(run(np.array([[x]], float))[0, 0] - y) <= bound


@pytest.mark.parametrize("call", [verify, load, check, lambda data: load(data, allow_unproven=True)])
def test_a_file_that_onnxruntime_would_read_in_its_own_format_is_refused(call):
    model = onnx.load(RELEASED)
    model.producer_name = "ORTM"
    with pytest.raises(InputError, match="onnxruntime's own format"):
        call(model.SerializeToString())


def test_onnxruntimes_own_format_is_named(tmp_path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "heat.ort")
    onnxruntime.InferenceSession(RELEASED, options)
    with pytest.raises(InputError, match=r"heat\.ort is marked as onnxruntime's own format"):
        load(tmp_path / "heat.ort")


def test_the_digest_is_the_documented_one_and_survives_a_plain_save(motzkin):
    model = onnx.load(motzkin())
    data, last = model.SerializeToString(), model.metadata_props[-1]
    assert data == motzkin().read_bytes()
    assert (last.key, last.value) == ("polyrelu.digest", hashlib.sha256(data[:-64]).hexdigest())


def shift_a_bias(model):
    bias = model.graph.initializer[1]
    bias.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(bias) + np.float32(0.01), bias.name))


def swap_an_operator(model):
    model.graph.node[2].op_type = "Abs"


def widen_the_box(model):
    (entry,) = (entry for entry in model.metadata_props if entry.key == "polyrelu.statement")
    entry.value = entry.value.replace('"110"', '"120"')


@pytest.mark.parametrize("backend", ["onnxruntime", "reference"])
@pytest.mark.parametrize("edit", [shift_a_bias, swap_an_operator, widen_the_box])
def test_an_edited_file_runs_only_when_that_is_asked_for(heat, edit, backend):
    model = onnx.load(heat)
    edit(model)
    onnx.save(model, heat)
    with pytest.raises(ProofError, match=r"heat\.onnx has changed since it was proven"):
        load(heat, backend)
    expected = bare(heat)(np.float32([POINT]))
    np.testing.assert_allclose(load(heat, backend, allow_unproven=True)(POINT), expected, rtol=1e-5)
    with pytest.raises(CheckError, match=r"weights themselves|graph is not the one that was proven"):
        check(heat, backend)


def test_a_file_with_a_label_of_the_users_still_runs(heat):
    model = onnx.load(heat)
    model.doc_string = "For the weather station"
    model.metadata_props.add(key="owner", value="me")
    assert load(model.SerializeToString())(POINT) == load(heat)(POINT) == pytest.approx(HEAT_INDEX, abs=0.1)


def test_a_file_without_a_digest_runs_without_the_onnx_package():
    done = python("-X", "importtime", "-m", "polyrelu", "run", RELEASED, "--at", "T=95,RH=60")
    assert float(done.stdout.split()[1]) == pytest.approx(HEAT_INDEX, abs=0.1)
    assert "onnx" not in done.stderr.split()


@pytest.mark.parametrize("kind", ["dynamic", "QInt8", "QInt16", "float16"])
def test_a_quantised_file_is_refused_by_run_and_tested_by_check(heat, kind, command):
    path, point = quantised(heat, kind), ("--at", "T=95,RH=60")
    status, text = command("run", path, *point)
    assert status == 1 and "has changed since it was proven" in text and "--allow-unproven" in text
    status, text = command("run", path, *point, "--allow-unproven")
    assert status == 0 and np.isfinite(float(text.split()[1]))
    status, text = command("check", path)
    assert status == 1 and "the bound is broken" in text and "quantiser" in text
    assert command("check", path, "--write-probes", path.with_suffix(".csv"))[0] == 0


def test_a_rewritten_graph_that_keeps_the_bound_passes_check(heat):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(path := heat.with_name("fused.onnx"))
    onnxruntime.InferenceSession(heat, options)
    with pytest.raises(ProofError, match="has changed"):
        load(path)
    report = check(path)
    assert 0 < report.error[0] <= report.statement.bound[0]
