"""Small models built by hand, for the checker's tests."""

from dataclasses import replace

import numpy as np
import pytest
from formulas import problem as parsed
from hunt import worst_errors
from mutation import ALL_TABLES, Draft, sample
from scipy.sparse import csr_array

from polyrelu.backend.onnx_file import serialise
from polyrelu.frontend import read
from polyrelu_runtime import ProofError, verify
from polyrelu_runtime.file import modelfile
from polyrelu_runtime.file.certificate import ATOM, NEURON, PRODUCT, Certificate, Role
from polyrelu_runtime.file.network import Layer, Network
from polyrelu_runtime.file.statement import Statement, to_metadata
from polyrelu_runtime.function.notation import describe_node

CARRIER = (Role.CARRIER, 0, 0, 0.0, 0.0)
TOO_LOOSE = "but only .* can be proven"
OUT_OF_RANGE = "may leave the range"
TOO_MUCH = "more work than the checker allows"


def rejected(draft, cause):
    with pytest.raises(ProofError, match=cause):
        verify(draft.to_bytes())


def false(draft):
    """The hunt finds a point that breaks the claim."""
    errors = worst_errors(modelfile.read(draft.to_bytes()))
    return any(error > bound for error, bound in zip(errors, draft.statement.bound, strict=True))


def claim(draft, **changes):
    draft.statement = replace(draft.statement, **changes)
    return draft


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


def scheduled(text, layers=None, neurons=(), atoms=(), *, bound, box=(0, 1), schedule=None, **hints):
    """A draft that is proven along `schedule`, or along its own text. With no layers, it gives zero.

    The variables are x, and y if the text has it. In the rows of the tables, a node is given by its text.
    """
    sides = dict.fromkeys("xy" if "y" in text.replace("hypot", "") else "x", box)
    layers = layers or [([[0] * len(sides)], [0])]
    options = {"box": box, "dtype": hints.pop("dtype", "float64"), "variables": list(sides)}
    draft = handmade("0", layers, neurons, atoms, bound=bound, **options)
    draft.formula, draft.schedule = (parsed(each, **sides).formula for each in (text, schedule or text))

    def written(formula):
        return [describe_node(formula, k, list(sides), 1000) for k in range(len(formula.nodes))]

    for table, rows in hints.items():
        nodes = written(draft.formula if table == "rewrites" else draft.schedule)
        numbered = [
            tuple(nodes.index(written(parsed(v, **sides).formula)[-1]) if type(v) is str else v for v in row)
            for row in rows
        ]
        setattr(draft, table, np.array(numbered, ALL_TABLES[table]))
    return draft


def saved(name):
    return Draft(sample(name))


def with_metadata(name, **changes):
    """A saved sample's bytes, with some parts of its metadata replaced, or dropped if None."""
    file = sample(name)
    metadata = file.metadata | {f"polyrelu.{part}": text for part, text in changes.items()}
    return serialise(file.network, {key: text for key, text in metadata.items() if text is not None})
