"""What one call to a one-op model costs from Python, beside ONNX Runtime. It needs `onnx` and `onnxruntime`."""

import importlib
import os
import timeit

import numpy as np
import tenon
from onnx import TensorProto, helper

CALLS = 20_000
ROUNDS = 15


def main() -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    onnxruntime = importlib.import_module("onnxruntime")
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n"]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "relu", [x], [y])
    data = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()
    model, session = tenon.Model(data), onnxruntime.InferenceSession(data)
    inputs = {"x": np.array([1, -2, 3, -4], np.float32)}
    engines = {"tenon": lambda: model.run(inputs), "onnxruntime": lambda: session.run(None, inputs)}
    rounds = [[timeit.timeit(call, number=CALLS) / CALLS for call in engines.values()] for _ in range(ROUNDS)]
    for name, times in zip(engines, np.transpose(rounds), strict=True):
        print(f"{name}: least {times.min() * 1e6:.2f} us, median {np.median(times) * 1e6:.2f} us")


if __name__ == "__main__":
    main()
