"""Malformed metadata, and short files that ask for huge amounts of work, get a clear error."""

import base64
import json
import zlib
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from random import Random

import numpy as np
import pytest
from hunt import worst_errors
from hypothesis import given, settings
from hypothesis import strategies as st
from mutation import sample
from proof.support import CARRIER, TOO_MUCH, handmade, knot, lane, saved, with_metadata
from scipy.sparse import csr_array

from polyrelu.backend.onnx_file import serialise
from polyrelu.frontend import read
from polyrelu_runtime import InputError, ProofError, verify
from polyrelu_runtime.file import modelfile
from polyrelu_runtime.file.certificate import ATOM, NEURON, PRODUCT, Certificate
from polyrelu_runtime.file.network import Layer, Network
from polyrelu_runtime.file.statement import read_statement, to_metadata
from polyrelu_runtime.function import exact
from polyrelu_runtime.function.formula import Builder
from polyrelu_runtime.function.notation import describe
from polyrelu_runtime.proof import examine

LONG = f"{3**25000:x}/{5**17000:x}"  # just within the limit on numbers


def part(name, model="clamp"):
    return json.loads(sample(model).metadata[f"polyrelu.{name}"])


def with_nodes(nodes, model="linear-spline"):
    return with_metadata(model, polynomial=json.dumps({"nodes": nodes, "roots": [len(nodes) - 1]}))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format": None}, "not written by polyrelu"),
        ({"format": "3"}, "unknown model format"),
        ({"statement": None}, "statement is malformed"),
        ({"polynomial": "[" * 100_000}, "formula is malformed"),
        ({"certificate": "null"}, "certificate is malformed"),
        ({"statement": '{"bound": [1e-9], ' + json.dumps(part("statement"))[1:]}, "given twice"),
    ],
)
def test_metadata_that_is_missing_or_ambiguous(changes, cause):
    with pytest.raises(InputError, match=cause):
        verify(with_metadata("clamp", **changes))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"bound": [float("nan")]}, "not between 0 and"),
        ({"bound": [-1]}, "not between 0 and"),
        ({"bound": [1]}, "not between 0 and"),
        ({"bound": "1", "eps": "1"}, "not a number"),
        ({"bound": [True], "eps": [True]}, "not a number"),
        ({"eps": [10**400]}, "too large"),
        ({"relative": True}, "something called 'relative'"),
        ({"clamp": 0}, "neither true nor false"),
        ({"variables": ["x", "x"]}, "distinct"),
        ({"variables": ["x", " "]}, "blank"),
        ({"outputs": ["f\x1b[2K"]}, "control characters"),
        ({"box": ["13", "01"]}, "not a list of ranges"),
        ({"box": [["3", "1"], ["0", "1"]]}, "each variable a range"),
        ({"box": [["1", "1e999999999"], ["0", "1"]]}, "not a ratio"),
        ({"box": [["1", "3" + " " * 50_000 + "/2"], ["0", "1"]]}, "not a ratio"),
        ({"box": [["1", "9" * 400], ["0", "1"]]}, "too large"),
    ],
)
def test_a_statement_has_one_reading(changes, cause):
    with pytest.raises(InputError, match=cause):
        verify(with_metadata("clamp", statement=json.dumps(part("statement") | changes)))


def test_a_box_with_very_long_numbers_is_kept_exactly():
    draft = saved("zero")
    statement = replace(draft.statement, box=((Fraction(-1, 10**9000), Fraction(1)),) * 2)
    assert read_statement(to_metadata(statement, draft.formula)) == statement


@pytest.mark.parametrize(
    ("packed", "cause"),
    [
        (zlib.compress(bytes(NEURON.itemsize * 1_000_000)), "too long for the network"),
        (zlib.compress(bytes(NEURON.itemsize))[:-2], "cut short"),
        (zlib.compress(np.array([lane(np.nan)], NEURON).tobytes()), "not finite"),
        (zlib.compress(b"abc"), "multiple of"),
        (b"abc", "header"),
    ],
    ids=range(5),
)
def test_a_table_of_hints_is_whole_and_no_larger_than_the_network(packed, cause):
    certificate = part("certificate") | {"neurons": base64.b64encode(packed).decode()}
    with pytest.raises(InputError, match=cause):
        verify(with_metadata("clamp", certificate=json.dumps(certificate)))


def squarings(start, times):
    return [*start, *(["mul", k, k] for k in range(len(start) - 1, len(start) - 1 + times))]


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ([["mul", 0, 0]], "not before it"),
        ([["input", 1]], "malformed"),
        ([["input", False]], "malformed"),
        ([["__import__", "os"]], "malformed"),
        ([["const", "1/0"]], "malformed"),
        ([["input", 0], ["sqrt", 0]], "not a polynomial"),
        ([["pi"], ["scale", 0, "-1/1"], ["sqrt", 1]], "outside its domain"),
        (squarings([["input", 0]], 14), "degree passes the limit"),
        (squarings([["const", "3/1"]], 200), "constant factors"),
        ([["const", f"{3**25000:x}/1"], ["add", *[0] * 100_000]], "too many very long numbers"),
        (squarings([["input", 0], ["scale", 0, LONG]], 13), TOO_MUCH),
        (squarings([["input", 0]], 13), TOO_MUCH),  # short until a knot moves the origin
        (
            [
                ["const", "3/1"],
                *(node for k in range(0, 44, 2) for node in (["mul", k, k], ["add", k + 1, 0])),
            ],
            TOO_MUCH,
        ),
    ],
    ids=range(13),
)
def test_a_polynomial_that_is_malformed_or_explosive(nodes, cause):
    with pytest.raises((InputError, ProofError), match=cause):
        verify(with_nodes(nodes))


@pytest.mark.parametrize("model", ["zero", "expansion-mlp"])
def test_a_high_degree_with_long_numbers(model):
    with pytest.raises(ProofError, match=TOO_MUCH):
        verify(with_nodes(squarings([["input", 0], ["const", LONG], ["add", 0, 1]], 13), model))


def test_a_zero_network_whose_polynomial_cannot_be_expanded():
    text = f"({' + '.join(f'x{k}' for k in range(50))})^10"
    draft = handmade(text, [(np.zeros((1, 50)), [0])], bound=1.0)
    for schedule in (None, draft.formula):
        draft.schedule = schedule
        with pytest.raises(ProofError, match=TOO_MUCH):
            verify(draft.to_bytes())


def test_expansions_share_a_limit_on_memory(monkeypatch):
    monkeypatch.setattr(exact, "MOST_BYTES", 1e6)

    def expand(outputs):
        allowance = exact.Allowance(1e9, exact.ring(3))
        polynomial = read([f"(x + y + z + 1)^16 + {k}" for k in range(outputs)]).problem.formula
        return allowance.expand(polynomial, allowance.context.gens())

    assert list(map(len, expand(2))) == [969, 969]
    with pytest.raises(exact.TooLargeError):
        expand(100)


def chain(text, weight, bias, hint, span, depth):
    """Each layer has one neuron, which is an atom that reads the one before."""
    layers = [([[weight]], [bias])] * (depth + 1)
    return handmade(text, layers, [hint(k) for k in range(depth)], [span] * depth, bound=1.0)


def test_squares_of_a_constant_do_not_double_its_length_for_ever():
    draft = chain("0", 0.1, 0.1, lambda k: lane(0.3, k), (-0.1, 0.3), 60)
    draft.weights[0][:] = 0
    assert 0.1 < verify(draft.to_bytes()).proven[0] < 1


def test_knots_that_double_the_cells_at_each_layer():
    tent = [([[1], [1]], [0, -0.5]), *[([[1.9, -3.8]] * 2, [0, -0.5])] * 40, ([[1, 0]], [0])]
    draft = handmade("0", tent, map(knot, range(82)), [(-1, 1)] * 82, bound=1.0, box=(0, 0.9))
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ProofError, match=TOO_MUCH):
        patch.setattr("polyrelu_runtime.proof.expansion.EXPANSION_WORK", 2e6)
        verify(draft.to_bytes())


def test_many_neurons_that_read_one_long_sum():
    """20,000 weights, but 10^8 entries in the third layer's forms."""
    n = 10_000
    weights = np.ones((n, 1)), np.ones((1, n)), np.ones((n, 1)), np.zeros((1, n))
    network = Network(tuple(Layer(csr_array(weight), np.zeros(len(weight))) for weight in weights))
    neurons = np.array([*(lane(1, k) for k in range(n)), *[CARRIER] * (n + 1)], NEURON)
    hints = Certificate(neurons, np.array([(-2, 2)] * n, ATOM), np.empty(0, PRODUCT))
    with pytest.raises(ProofError, match=TOO_MUCH):
        verify(serialise(network, sample("linear-spline").metadata | hints.to_metadata()))


def test_a_schedule_whose_weights_grow_without_end():
    build = Builder()
    node = x = build.input(0)
    for _ in range(100):
        node = build.add([build.scale(node, Fraction(3**25000, 5**17066)), x])
    draft = saved("zero")
    draft.formula = draft.schedule = build.finish([node])
    with pytest.raises(ProofError, match=TOO_MUCH):
        verify(draft.to_bytes())


def places(data, path=()):
    yield path
    for key in data if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ():
        yield from places(data[key], (*path, key))


def replaced(data, path, value):
    if not path:
        return value
    data[path[0]] = replaced(data[path[0]], path[1:], value)
    return data


WORDS = ["add", "mul", "pi", "sqrt", "inverse", "const", "0/1", "-1/3", "7/0", "1", "-1", "eJwDAAAAAAE="]
leaves = st.one_of(st.integers(-1, 9), st.sampled_from(WORDS), st.floats(), st.text(max_size=4), st.none())
values = st.recursive(leaves, lambda inner: st.lists(inner, max_size=3), max_leaves=4)
FUZZED = st.sampled_from(["clamp", "irrational", "zero", "schedule-mlp"])
PARTS = st.sampled_from(["statement", "polynomial", "certificate"])
seeded = settings(max_examples=150, derandomize=True, database=None, deadline=None)


def ends_well(file):
    """In one of the two errors, or in a bound that holds."""
    with suppress(InputError, ProofError):
        proof = examine(modelfile.read(file))
        assert all(describe(proof.problem))
        errors = worst_errors(modelfile.read(file))
        assert all(error <= proven for error, proven in zip(errors, proof.proven, strict=True))


@seeded
@given(FUZZED, PARTS, st.data())
def test_fuzzed_values(model, name, data):
    tree = part(name, model)
    tree = replaced(tree, data.draw(st.sampled_from(list(places(tree)))), data.draw(values))
    ends_well(with_metadata(model, **{name: json.dumps(tree)}))


@seeded
@given(FUZZED, PARTS, st.floats(0, 1), st.integers(0, 3), st.text('[]{},:"-/.0123456789eaf\\ é', max_size=2))
def test_fuzzed_text(model, name, share, cut, new):
    text = sample(model).metadata[f"polyrelu.{name}"]
    at = int(share * len(text))
    ends_well(with_metadata(model, **{name: text[:at] + new + text[at + cut :]}))


@pytest.mark.slow
@seeded
@given(st.sampled_from(["clamp", "linear-spline", "schedule-mlp"]), st.integers(0, 2**32).map(Random))
def test_fuzzed_tables(model, random):
    draft = saved(model)
    table = random.choice([table for table in (draft.neurons, draft.atoms, draft.products) if len(table)])
    for _ in range(random.randint(1, 3)):
        table.view(np.uint8)[random.randrange(table.nbytes)] = random.randrange(256)
    ends_well(draft.to_bytes())
