"""Seeded fuzzing: each reader gives a result or an InputError, and what is read means what was written."""

import io
import json
import random
from fractions import Fraction

import numpy as np
import pytest
from frontend.support import exact_values, values

from polyrelu.frontend import read
from polyrelu.frontend.points import read_at, read_points
from polyrelu_runtime import InputError
from polyrelu_runtime.function.notation import describe

SCRAPS = [
    *"xyxyabE0123412+-+-**/^()[]{}_.,;=:' \n\\$&#`²⁻₁ₓ½π√α−×\0\ud800٣",
    *("x1", "x_{2}", "x[1]", "1e3", "1.5D0", "*^", "pi", "sqrt(", "...", "f(x)=", "y="),
    *("sin", r"\cos", "max(", "|", "e^", "log_2", r"\sqrt[3]"),
    *(r"\frac{1}{2}", r"\frac", r"\left(", r"\right)", r"\alpha", r"\text{a}"),
]


def mutated(rng, text, scraps):
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice(scraps) + text[at + rng.randrange(3) :]
    return text


def outcomes(reader, samples):
    """What the reader made of the samples that it took. Both outcomes must occur, or little was tried."""
    results = []
    for sample in samples:
        try:
            results.append(reader(sample))
        except InputError as fault:
            assert 0 < len(str(fault)) < 1000
    assert 0 < len(results) < len(samples)
    return results


@pytest.mark.slow
def test_scraps_of_text():
    rng = random.Random(0)
    texts = ["".join(rng.choices(SCRAPS, k=rng.randint(1, 6))) for _ in range(400)]
    texts += [mutated(rng, "p(x, y) = 2xy^2 - (x + 0.5)³/4", SCRAPS) for _ in range(200)]
    texts += [mutated(rng, r"\sin^2 2x - max(0,1-|y|)e^{-x}", SCRAPS) for _ in range(200)]
    for problem in outcomes(lambda text: read(text + " ").problem, texts):
        again = read(dict(line.split(" = ") for line in describe(problem, None)), variables=problem.variables)
        point = [[1 / (2 + k) for k in range(len(problem.variables))]]
        assert values(again.problem, point).tolist() == values(problem, point).tolist()


def expression(rng, depth):
    """Text in a random mix of spellings, with its value at x1 = 2, y = -3."""
    if not depth:
        return rng.choice(
            [("x1", 2), ("x₁", 2), ("x_{1}", 2), ("y", -3), ("7", 7), ("25e-2", Fraction(1, 4))]
        )
    (a, u), (b, v) = expression(rng, depth - 1), expression(rng, rng.randrange(depth))
    return rng.choice(
        [
            (f"{a} + {b}", u + v),
            (f"{a} − ({b})", u - v),
            (f"({a}){rng.choice(['', '*', ' · ', '.*'])}({b})", u * v),
            (f"-({a}){rng.choice(['^2', '**2', '²', '^{2}', '.^2'])}", -(u**2)),
            (rf"\frac{{{a}}}{{4}}[{b}]", Fraction(u, 4) * v),
            (f"1/2*({a})", Fraction(u, 2)),
        ]
    )


def test_well_formed_text_has_its_value():
    rng = random.Random(1)
    for text, value in (expression(rng, 4) for _ in range(100)):
        assert exact_values(read(text, variables="x1,y").problem, [2, -3]) == [value], text


def test_problem_files_with_wrong_values(tmp_path):
    rng, path = random.Random(2), tmp_path / "problem.json"
    sound = {"variables": ["x"], "domain": {"x": [0, 1]}, "outputs": {"y": "x^2"}, "eps": 0.1}

    def junk(depth):
        leaves = [None, True, 0, -1, 2.5, 1e308, "", "x", "y", "0:1", "x=0:1"]
        many = [junk(depth - 1) for _ in range(rng.randrange(3))] if depth else []
        return rng.choice([rng.choice(leaves), many, dict(zip("xy", many, strict=False))])

    def reader(text):
        path.write_bytes(text.encode(errors="surrogatepass"))
        return read(path).problem

    texts = [json.dumps(sound | {rng.choice(list(sound)): junk(2)}) for _ in range(120)]
    for problem in outcomes(reader, texts + [mutated(rng, json.dumps(sound), SCRAPS) for _ in range(120)]):
        assert len(problem.box) == len(problem.variables) > 0
        assert all(lo <= hi for lo, hi in problem.box)


@pytest.mark.filterwarnings("ignore:Reading `.npy`")
def test_points(tmp_path):
    rng, array = random.Random(3), io.BytesIO()
    np.save(array, np.ones((2, 2)))
    scraps = [bytes([byte]) for byte in b",;\t\"'\n\r .-e019xy#(\0\xff"]

    def reader(sample):
        (tmp_path / sample[0]).write_bytes(sample[1])
        return list(read_points(tmp_path / sample[0], ["x", "y"], 1))

    for name, sound in [("p.csv", b"y;x\n1,5;2\n3;4.25\n"), ("p.npy", array.getvalue())]:
        for blocks in outcomes(reader, [(name, mutated(rng, sound, scraps)) for _ in range(300)]):
            assert all(block.shape[1] == 2 for block in blocks)
    texts = [mutated(rng, "x=1.5, y=-2", SCRAPS) for _ in range(200)]
    assert all(len(point) == 2 for point in outcomes(lambda text: read_at(text, ["x", "y"]), texts))
