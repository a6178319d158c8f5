"""Prove with Marabou that a controller catches an inverted pendulum, for ten steps of the true plant.

Needs: pip install maraboupy
"""

import sys
import tempfile
from pathlib import Path

import onnx
from marabou_motzkin import solve

import polyrelu
from polyrelu.backend.exports import to_vnnlib

# The outputs are the next values of the first variables. The last variable is the controller's output.
PLANT = """
thn = th + 0.05*om
omn = om + 0.05*(9.81*sin(th) + 2*u)
"""
BOX = {"th": (-1.5, 1.5), "om": (-4, 4), "u": (-10, 10)}
START = {"th": (0.9, 1), "om": (0, 0.1)}
# Any ReLU network will do. This one saturates at 8, well inside the box of u.
CONTROLLER = onnx.parser.parse_model("""
    <ir_version: 8, opset_import: ["": 13]>
    controller (float[N, 2] state) => (float[N, 1] torque)
    <float[2, 1] gains = {-8, -1.5}, float least = {-8}, float most = {8}> {
        wish = MatMul(state, gains)
        torque = Clip(wish, least, most)
    }
""")


def main(folder):
    plant, controller = folder / "plant.onnx", folder / "controller.onnx"
    polyrelu.compile(PLANT, domain=BOX, eps=1e-3, effort=0).save(plant)
    onnx.save(CONTROLLER, controller)

    for claim in ("thn <= 1.02", "omn >= -1"):
        query = to_vnnlib(plant, folder / "loop.vnnlib", claim, domain=START, steps=10, controller=controller)
        answer, inputs, outputs = solve(query)
        if answer == "unsat":
            print(f"{claim}: proven at every step")
        elif answer == "sat":
            th, om, *_ = query.point(inputs)
            print(f"{claim}: fails at step {query.failure(outputs).step}, from th = {th:.3f}, om = {om:.3f}")
        else:
            sys.exit(f"{claim}: Marabou gave no answer")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
