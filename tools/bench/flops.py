"""Counts the arithmetic in the products and convolutions of ONNX cases, as direct sums: `flops.py CASE...`.

The shapes come from ONNX Runtime's profile of the graph as it is written.
"""

from __future__ import annotations

import argparse
import json
import math
import tempfile
from pathlib import Path

import numpy as np
from peers import model_of

Shape = list[int]


def multiply_adds(op: str, inputs: list[Shape], output: Shape) -> int:
    outputs = math.prod(output)
    if op == "MatMul":
        return outputs * inputs[0][-1]
    if op == "Gemm":
        return math.prod(inputs[0]) * output[1]
    if op == "Conv":
        return outputs * math.prod(inputs[1][1:])
    if op == "Attention" and len(inputs[1]) == 2:
        # ONNX Runtime's own, which projects its input and attends to that.
        return outputs * (inputs[1][1] + 2 * output[1])
    if op == "Attention":
        return 2 * outputs * inputs[1][-2]
    return 0


def count(case: Path) -> int:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    options.enable_profiling = True
    options.add_session_config_entry("session.disable_prepacking", "1")  # or the profile omits the weights
    with tempfile.TemporaryDirectory() as scratch:
        options.profile_file_prefix = f"{scratch}/profile"
        session = ort.InferenceSession(model_of(case), options)
        session.run(None, dict(np.load(case / "0.in.npz")))
        events = json.loads(Path(session.end_profiling()).read_text(encoding="utf-8"))

    total = 0
    for node in (event["args"] for event in events if event["args"].get("output_type_shape")):
        inputs, outputs = (
            [shape for typed in node[key] for shape in typed.values()]
            for key in ("input_type_shape", "output_type_shape")
        )
        total += 2 * multiply_adds(node["op_name"], inputs, outputs[0])
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, nargs="+")
    for case in parser.parse_args().cases:
        print(f"{case.parent.name}/{case.name}: {count(case) / 1e9:.3f} GFLOP")


if __name__ == "__main__":
    main()
