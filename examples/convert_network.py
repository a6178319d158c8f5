"""A tanh network in ONNX, as any exporter would write it, converted to one of ReLUs alone.

The bound holds at every point of the box, against the source in exact arithmetic.
"""

import numpy as np
import onnx
import onnxruntime

import polyrelu

source = onnx.parser.parse_model("""
    <ir_version: 8, opset_import: ["": 13]>
    controller (float[N, 2] state) => (float[N, 1] torque) {
        sums = Gemm(state, w1, b1)
        hidden = Tanh(sums)
        torque = Gemm(hidden, w2, b2)
    }
""")
rng = np.random.default_rng(0)
for name, shape in {"w1": (2, 8), "b1": (8,), "w2": (8, 1), "b2": (1,)}.items():
    source.graph.initializer.append(
        onnx.numpy_helper.from_array(rng.normal(size=shape).astype("float32"), name)
    )

box = {"angle": (-1, 1), "speed": (-2, 2)}
model = polyrelu.compile(source, domain=box, eps=0.01, effort=0)
model.save("controller.relu.onnx")
print(model)

# This is the check for someone who is handed both files.
polyrelu.verify_against("controller.relu.onnx", source, domain=box)

states = rng.uniform([-1, -2], [1, 2], (10_000, 2)).astype("float32")
(torques,) = onnxruntime.InferenceSession(source.SerializeToString()).run(None, {"state": states})
print(f"network against source, proven bound:  {model.bound:.2e}")
print(f"network against source, sampled:       {abs(model(states) - torques).max():.2e}")
