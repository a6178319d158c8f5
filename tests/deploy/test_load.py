"""A loaded model takes points in every usual form, and refuses those that its bound does not cover."""

import sys

import numpy as np
import pytest
from deploy.support import forward, model_bytes, random_network
from support import python

from polyrelu.backend.onnx_file import serialise
from polyrelu_runtime import InputError, UnmetError, load

NETWORK = random_network()
POINTS = np.random.default_rng(0).uniform(-1, 1, (10, 2))


@pytest.fixture(scope="module")
def model():
    return load(model_bytes(NETWORK))


@pytest.mark.parametrize(
    "points",
    [
        [[0.5, -1]],
        [0.5, -1],
        np.array([[0.5, -1]], "float16"),
        np.array([[0.5, -1]], ">f4"),
        np.array([[0.5, 9, -1]])[:, ::2],
        {"b": [-1], "a": [0.5], "note": ["unused"]},
        {"a": 0.5, "b": -1},
        {"a": [0.5], "b": -1},
    ],
)
def test_points_come_as_arrays_or_by_name(model, points):
    y = model(points)
    assert y.dtype == model.dtype == "float32"
    np.testing.assert_allclose(y, forward(NETWORK, [[0.5, -1]]), atol=1e-5)


@pytest.mark.ecosystem
def test_a_data_frame_is_read_by_name(model):
    import pandas

    frame = pandas.DataFrame({"b": POINTS[:, 1], "a": POINTS[:, 0]}, index=range(5, 15))
    assert np.array_equal(model(frame), model(POINTS))


def test_a_flat_array_is_many_points_of_one_variable():
    assert load(model_bytes(random_network((1, 4, 2))))([0, 0.5, 1]).shape == (3, 2)


@pytest.mark.parametrize(
    ("points", "message"),
    [
        ([[0, 0], [0, 1.5]], r"row 2: b = 1.5 is outside the box \[-1.0, 1.0\]"),
        ([[np.nextafter(-1, -2), 0]], "row 1: a = -1.0000000000000002 is outside"),
        (np.vstack([np.zeros((99_999, 2)), [0, np.nan]]), "row 100000: b = nan is not a number"),
        ([[0, 0, 0]], r"shape \(1, 3\)"),
        ([0, 0, 0, 0], r"shape \(4,\)"),
        ([[0, 0], [0]], "real numbers"),
        ([["one", 0]], "real numbers"),
        ([[1j, 0]], "real numbers"),
        ({"a": [0]}, "no column for b"),
        ({"a": [0], "b": [0, 0]}, "one length"),
    ],
)
def test_bad_points_are_named(model, points, message):
    with pytest.raises(InputError, match=message):
        model(points)


@pytest.mark.parametrize("bad", [np.nan, 1.5, -1.5])
def test_a_batch_like_the_last_is_checked_as_well(model, bad):
    x = POINTS.astype("float32")
    assert np.array_equal(model(x), model(x))
    x[3, 1] = bad
    with pytest.raises(InputError, match="row 4: b"):
        model(x)


def test_rows_count_from_first_row(model):
    with pytest.raises(InputError, match="row 101:"):
        model([[0, 0], [2, 0]], first_row=100)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_rounding_of_an_end_counts_as_that_end(dtype):
    model = load(model_bytes(random_network(dtype=dtype), box=("-1/3", "1/10")))
    ends = np.array([[-1 / 3, 0.1]])
    for rounded in (ends.astype("float32"), ends.astype("float32").astype("float64")):
        assert np.array_equal(model(rounded), model(ends))
    with pytest.raises(InputError, match="outside"):
        model(np.nextafter(ends.astype("float32"), np.float32(1)))


@pytest.mark.parametrize(("clamp", "allow_outside"), [(True, False), (False, True)])
def test_outside_points_can_pass_but_must_be_finite(clamp, allow_outside):
    model = load(model_bytes(NETWORK, clamp=clamp))
    np.testing.assert_allclose(
        model([3, 0], allow_outside=allow_outside), forward(NETWORK, [[3, 0]]), atol=1e-4
    )
    for value, cause in ((np.nan, "not a number"), (-np.inf, "not finite"), (1e39, "too large for float32")):
        with pytest.raises(InputError, match=cause):
            model([value, 0], allow_outside=allow_outside)


@pytest.mark.parametrize("layout", ["mlp", "packed"])
@pytest.mark.parametrize("batch", [None, 1, 4])
def test_any_number_of_rows_works_with_any_batch(layout, batch):
    model = load(model_bytes(NETWORK, layout=layout, batch=batch))
    for rows in (0, 1, 4, 10):
        np.testing.assert_allclose(model(POINTS[:rows]), forward(NETWORK, POINTS[:rows]), atol=1e-5)
    assert model([]).shape == (0, 3)


def test_a_large_batch_through_a_wide_model_needs_little_memory_and_no_heavy_import(tmp_path):
    path = tmp_path / "wide.onnx"
    path.write_bytes(model_bytes(random_network((1, 20_000, 1))))
    script = f"""
import resource, sys, numpy, polyrelu_runtime
model = polyrelu_runtime.load({str(path)!r})
x = numpy.linspace(-1, 1, 10_000)  # 800 MB in the hidden layer, if run at once
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
assert numpy.allclose(model(x)[::1000], model(x[::1000]), atol=1e-3)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
assert not {{"onnx", "scipy", "flint", "polyrelu"}} & set(sys.modules)
"""
    assert int(python("-c", script).stdout) < 200_000 * (1024 if sys.platform == "darwin" else 1)


@pytest.mark.parametrize("backend", ["onnxruntime", "reference"])
def test_a_foreign_file_gets_a_clear_error(backend, tmp_path):
    sources = {
        "not an ONNX model": model_bytes(NETWORK)[:-9],
        "is not an ONNX model": b"",
        "not written by polyrelu": serialise(NETWORK, {}),
        "No such file": tmp_path / "missing.onnx",
    }
    for message, source in sources.items():
        with pytest.raises(InputError, match=message):
            load(source, backend)


def test_a_backend_that_cannot_serve_says_why(monkeypatch):
    data = model_bytes(NETWORK)
    with pytest.raises(InputError, match="unknown backend 'tflite'"):
        load(data, "tflite")
    with pytest.raises(InputError, match="providers belong to onnxruntime"):
        load(data, "reference", ["CPUExecutionProvider"])
    with pytest.raises(UnmetError, match=r"no AbacusExecutionProvider; it has .*CPUExecutionProvider"):
        load(data, providers=["AbacusExecutionProvider"])
    with pytest.raises(UnmetError, match="float64 model in float32"):
        load(model_bytes(random_network(dtype="float64")), "openvino")
    monkeypatch.setitem(sys.modules, "openvino", None)
    with pytest.raises(UnmetError, match="pip install --no-deps openvino"):
        load(data, "openvino")
