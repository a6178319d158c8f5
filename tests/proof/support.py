"""Small models built by hand, for the checker's tests."""

import numpy as np
from mutation import Draft, sample
from scipy.sparse import csr_array

from polyrelu.backend.onnx_file import serialise
from polyrelu.frontend import read
from polyrelu_runtime.file import modelfile
from polyrelu_runtime.file.certificate import ATOM, NEURON, PRODUCT, Certificate, Role
from polyrelu_runtime.file.network import Layer, Network
from polyrelu_runtime.file.statement import Statement, to_metadata

CARRIER = (Role.CARRIER, 0, 0, 0.0, 0.0)


def lane(tap, group=0, sign=1, shift=0.0):
    return (Role.LANE, sign, group, shift, tap)


def knot(group=0):
    return (Role.KNOT, 0, group, 0.0, 0.0)


def handmade(text, layers, neurons=(), atoms=(), *, bound, box=(0, 1), dtype="float64", variables=None):
    """A draft of a model for a polynomial, from (weights, biases) and hints."""
    problem = read(text, domain=box, variables=variables).problem
    network = Network(tuple(Layer(csr_array(np.array(w, dtype)), np.array(b, dtype)) for w, b in layers))
    statement = Statement(problem.variables, problem.box, problem.outputs, (bound,), (bound,))
    hints = Certificate(np.array(list(neurons), NEURON), np.array(list(atoms), ATOM), np.empty(0, PRODUCT))
    metadata = to_metadata(statement, problem.formula) | hints.to_metadata()
    return Draft(modelfile.ModelFile(network, metadata, "mlp", None))


def saved(name):
    return Draft(sample(name))


def with_metadata(name, **changes):
    """A saved sample's bytes, with some parts of its metadata replaced, or dropped if None."""
    file = sample(name)
    metadata = file.metadata | {f"polyrelu.{part}": text for part, text in changes.items()}
    return serialise(file.network, {key: text for key, text in metadata.items() if text is not None})
