"""The writer and the strict reader: each layout holds just the network, and all else is rejected."""

import tracemalloc
from itertools import pairwise

import numpy as np
import onnx
import pytest
from deploy.support import forward, model_bytes, random_network
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from scipy.sparse import csr_array, eye_array, kron

from polyrelu.backend.onnx_file import serialise
from polyrelu_runtime import InputError, PolyreluError, ProofError, UnmetError, load
from polyrelu_runtime.file import modelfile
from polyrelu_runtime.file.modelfile import read
from polyrelu_runtime.file.network import Layer, Network

LAYOUTS = ("mlp", "packed")


def identity(width, depth):
    layer = Layer(eye_array(width, format="csr", dtype="float32"), np.zeros(width, "float32"))
    return Network((layer,) * depth)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("widths", [(1, 1), (2, 3), (2, 9, 40, 3), (3, 300, 200, 1, 2)])
def test_a_file_holds_the_same_neurons_in_the_same_order(layout, dtype, widths):
    network = random_network(widths, dtype)
    data = serialise(network, {"key": "välue"}, layout=layout, batch=5)
    onnx.checker.check_model(data, full_check=True)
    file = read(data)
    assert (file.layout, file.batch, file.metadata["key"], file.network.dtype) == (layout, 5, "välue", dtype)
    for ours, theirs in zip(network.layers, file.network.layers, strict=True):
        assert theirs.weight.shape == ours.weight.shape
        assert theirs.weight.dtype == dtype
        for part in ("data", "indices", "indptr"):
            assert np.array_equal(getattr(theirs.weight, part), getattr(ours.weight, part))
        assert np.array_equal(theirs.bias, ours.bias)
    assert serialise(file.network, file.metadata, layout=layout, batch=5) == data


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("backend", ["onnxruntime", "reference"])
def test_a_file_computes_its_network(layout, backend):
    network, x = random_network(dtype="float64"), np.random.default_rng(0).uniform(-1, 1, (50, 2))
    y = load(model_bytes(network, layout=layout), backend)(x)
    np.testing.assert_allclose(y, forward(network, x), rtol=0, atol=1e-12)


def test_lanes_are_packed_as_slices_and_share_their_sums():
    lanes = kron([[1, -2], [1, -2]], eye_array(500), format="csr").astype("float32")
    layer = Layer(lanes, np.repeat(np.float32([0, -1]), 500))
    data = serialise(Network((layer,)), {}, layout="packed")
    ops = [node.op_type for node in onnx.load_from_string(data).graph.node]
    assert ops == ["Transpose", "Slice", "Slice", "Mul", "Add", "Concat", "Add", "Transpose"]
    assert np.array_equal(read(data).network.layers[0].weight.toarray(), lanes.toarray())


def test_auto_packs_only_what_is_large():
    assert read(serialise(identity(100, 2), {})).layout == "mlp"
    data = serialise(identity(5000, 2), {})
    assert read(data).layout == "packed"
    assert len(data) < 20 * 10_000


def test_a_dense_file_past_the_onnx_limit_is_refused():
    with pytest.raises(UnmetError, match="--layout packed"):
        serialise(identity(100_000, 2), {}, layout="mlp")


@pytest.mark.parametrize("options", [{"batch": 0}, {"batch": 10**9}, {"layout": "sparse"}])
def test_bad_options_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        serialise(identity(1, 1), {}, **options)


def test_what_is_not_onnx_is_bad_input(tmp_path):
    data = model_bytes(random_network())
    for source in (b"", b"x^2 + y", data[: len(data) // 2], data[:-1]):
        with pytest.raises(InputError, match="not an ONNX model"):
            read(source)
    for source in (tmp_path, tmp_path / "missing.onnx"):
        with pytest.raises(InputError, match="cannot read"):
            read(source)


def node(model, op, skip=0):
    return [node for node in model.graph.node if node.op_type == op][skip]


def tensor(model, op, skip=0):
    """The first constant of a node that has one. For Add, that is a bias."""
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    found = [
        [tensors[n] for n in node.input if n in tensors] for node in model.graph.node if node.op_type == op
    ]
    return [constants[0] for constants in found if constants][skip]


def bias_node(model, skip=0):
    return next(node for node in model.graph.node if tensor(model, "Add", skip).name in node.input)


def rewrite(op, change, skip=0):
    def mutate(model):
        old = tensor(model, op, skip)
        old.CopyFrom(numpy_helper.from_array(change(numpy_helper.to_array(old)), old.name))

    return mutate


def dims(value):
    return value.type.tensor_type.shape.dim


def put(items, index, value):
    items[index] = value


EITHER = {
    "operator 'Sigmoid'": lambda m: setattr(node(m, "Relu"), "op_type", "Sigmoid"),
    "domain 'custom'": lambda m: setattr(node(m, "Relu"), "domain", "custom"),
    "attribute": lambda m: node(m, "Add").attribute.append(helper.make_attribute("broadcast", 1)),
    "AttributeProto sets f": lambda m: node(m, "Relu").attribute.append(helper.make_attribute("alpha", 0.1)),
    "sets overload": lambda m: setattr(node(m, "Relu"), "overload", "other"),
    "opset 13": lambda m: setattr(m.opset_import[0], "version", 6),
    "and no other": lambda m: m.opset_import.append(helper.make_opsetid("ai.onnx", 6)),
    "IR version": lambda m: setattr(m, "ir_version", 3),
    "sets functions": lambda m: m.functions.add(name="Relu"),
    "sets training_info": lambda m: m.training_info.add(),
    "sets value_info": lambda m: m.graph.value_info.add(name="v1"),
    "sets sparse_initializer": lambda m: m.graph.sparse_initializer.add(),
    "sets external_data": lambda m: tensor(m, "Add").external_data.add(key="location", value="w.bin"),
    "sets data_location": lambda m: setattr(tensor(m, "Add"), "data_location", TensorProto.EXTERNAL),
    "sets float_data": lambda m: tensor(m, "Add").float_data.append(1),
    "ONNX does not define": lambda m: node(m, "Relu").MergeFromString(b"\xf8\x07\x01"),
    "not UTF-8": lambda m: m.metadata_props[0].MergeFromString(b"\x12\x01\xff"),
    "key is given twice": lambda m: m.metadata_props.append(m.metadata_props[0]),
    "just one input": lambda m: m.graph.input.add(name=tensor(m, "Add").name),  # overrides the initializer
    "just one output": lambda m: m.graph.output.add(name="v1"),
    "neither float32": lambda m: setattr(m.graph.input[0].type.tensor_type, "elem_type", TensorProto.FLOAT16),
    "not a matrix": lambda m: dims(m.graph.input[0]).add(dim_value=2),
    "batch size": lambda m: setattr(dims(m.graph.input[0])[0], "dim_value", 2**40),
    "number of columns": lambda m: setattr(dims(m.graph.input[0])[1], "dim_param", "d"),
    "declared dtype or shape": lambda m: setattr(dims(m.graph.output[0])[1], "dim_value", 4),
    "defined twice": lambda m: m.graph.initializer.append(tensor(m, "Add")),
    "name is empty or": lambda m: put(node(m, "Relu").output, 0, node(m, "Add").output[0]),
    "name is empty": lambda m: put(node(m, "Relu").output, 0, ""),
    "not used": lambda m: m.graph.initializer.add(name="spare"),
    "not an initializer": lambda m: put(bias_node(m).input, 1, "x"),
    "used twice": lambda m: put(bias_node(m, 1).input, 1, bias_node(m).input[1]),
    "value before it": lambda m: put(node(m, "Relu").input, 0, "x"),
    "number of inputs": lambda m: node(m, "Add").input.append("x"),
    "number of outputs": lambda m: node(m, "Relu").output.append("more"),
    "not the last layer": lambda m: put(m.graph.node[-1].output, 0, "z"),
    "the graph ends|not the last": lambda m: m.graph.node.append(helper.make_node("Relu", ["y"], ["z"])),
    "wrong shape": rewrite("Add", lambda bias: bias[:1]),
    "has the wrong shape": rewrite("Add", lambda bias: bias.reshape(1, -1)),
    "the wrong shape": rewrite("MatMul", lambda weight: weight[:0]),
    "dtype float32": rewrite("MatMul", lambda weight: weight.astype("float64")),
    "not finite": rewrite("MatMul", lambda weight: weight + np.float32("inf")),
    "is not finite": rewrite("Add", lambda bias: bias + np.float32("nan")),
    "number of bytes": lambda m: setattr(tensor(m, "Add"), "raw_data", b"\0" * 4),
}
PACKED = {
    "index .* out of range": rewrite("Gather", lambda columns: columns - 99),
    "an index .* out of range": rewrite("Gather", lambda order: order + 10**6, -1),
    "index .* is out of range": rewrite("Slice", lambda start: start - 99),
    "slice .* is empty": lambda m: put(node(m, "Slice").input, slice(1, 3), node(m, "Slice").input[:0:-1]),
    "number of inputs": lambda m: node(m, "Slice").input.append("axes"),
    "one neuron twice": lambda m: put(node(m, "Add").input, 1, node(m, "Add").input[0]),
    "differ in shape": lambda m: put(node(m, "Add").input, 1, node(m, "Transpose").output[0]),
    "is multiplied": lambda m: put(node(m, "Mul", 1).input, 0, node(m, "Mul").output[0]),
    "outside its layer": lambda m: put(node(m, "Concat", 1).input, 0, node(m, "Mul").output[0]),
    "not an initializer": lambda m: put(node(m, "Mul").input, 1, node(m, "Mul").input[0]),  # a true square
    "dtype int32": rewrite("Gather", lambda columns: columns.astype("int64")),
    "wrong shape": rewrite("Mul", lambda values: values[:1]),
    "has the wrong shape": rewrite("MatMul", lambda values: values[:1]),
    "attribute": lambda m: node(m, "Gather").attribute.append(helper.make_attribute("axis", 1)),
    "missing attribute": lambda m: setattr(node(m, "Flatten").attribute[0], "i", 0),
}


@pytest.mark.parametrize(
    ("layout", "cause", "mutate"),
    [pytest.param(layout, *case, id=f"{layout}-{case[0]}") for layout in LAYOUTS for case in EITHER.items()]
    + [pytest.param("packed", *case, id=f"only-packed-{case[0]}") for case in PACKED.items()],
)
def test_anything_else_is_rejected(layout, cause, mutate):
    model = onnx.load_from_string(model_bytes(random_network((2, 20, 9, 3)), layout=layout))
    mutate(model)
    with pytest.raises(ProofError, match=cause):
        read(model.SerializeToString())


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("limit", "value"), [("MAX_DEPTH", 2), ("MAX_NONZEROS", 50)])
def test_a_network_past_a_limit_is_rejected(layout, limit, value, monkeypatch):
    monkeypatch.setattr(modelfile, limit, value)
    with pytest.raises(ProofError, match=f"limit of {value} "):
        read(serialise(identity(10, 3), {}, layout=layout))


def doubling_sums(model):
    """Each Add reads the one before it twice."""
    first, *rest = model.graph.node
    names = [first.output[0], *(f"t{k}" for k in range(24))]
    chain = [helper.make_node("Add", [term, term], [total]) for term, total in pairwise(names)]
    model.graph.CopyFrom(
        helper.make_graph(
            [first, *chain, *rest], "g", model.graph.input, model.graph.output, model.graph.initializer
        )
    )


def many_inputs(model):
    dims(model.graph.input[0])[1].dim_value = 25_000_000


def repeated_blocks(model):
    dims(model.graph.input[0])[1].dim_value = 2000
    node(model, "Concat").input.extend([model.graph.node[0].output[0]] * 2000)


@pytest.mark.parametrize("inflate", [doubling_sums, many_inputs, repeated_blocks])
def test_a_small_file_that_describes_much_is_refused_before_memory_is_spent(inflate):
    model = onnx.load_from_string(serialise(identity(1, 1), {}, layout="packed"))
    inflate(model)
    data = model.SerializeToString()
    tracemalloc.start()
    try:
        with pytest.raises(ProofError, match=r"limit of \S+ copies"):
            read(data)
        assert tracemalloc.get_traced_memory()[1] < 100_000 + 500 * len(data)
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "weight",
    [
        kron([[1, 1, 1, 1]], eye_array(500)),  # sums of slices, which need no constants
        kron(np.ones((30, 1)), np.random.default_rng(0).normal(size=(300, 64))),  # one block, used 30 times
    ],
)
def test_the_files_that_share_most_are_within_the_limit_on_copies(weight):
    layer = Layer(csr_array(weight, dtype="float32"), np.zeros(weight.shape[0], "float32"))
    assert read(serialise(Network((layer,)), {}, layout="packed")).network.size == layer.weight.nnz


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_damaged_file_is_refused_or_read_as_onnx_reads_it(layout):
    data = serialise(random_network((2, 5, 2), "float64"), {}, layout=layout)
    rng, accepted = np.random.default_rng(0), 0
    for place in rng.integers(len(data), size=400):
        damaged = bytearray(data)
        damaged[place] ^= 1 << rng.integers(7)
        try:
            network = read(bytes(damaged)).network
        except PolyreluError:
            continue
        x = rng.normal(size=(3, network.layers[0].weight.shape[1]))
        (y,) = ReferenceEvaluator(bytes(damaged)).run(None, {"x": x})
        np.testing.assert_allclose(y, forward(network, x), rtol=1e-9)
        accepted += 1
    assert 20 < accepted < 380
