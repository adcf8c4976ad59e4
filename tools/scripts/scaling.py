"""Measures how `tenon run` grows with a model: ten times the work may cost fifteen times the time and the memory."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

MOST_GROWTH = 15
UNARY = ["Relu", "Neg", "Abs", "Tanh"]


def vector(name: str) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, [None])


def scalar(name: str, element: int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, element, [])


def chain(count: int) -> list[onnx.NodeProto]:
    names = ["x", *(f"t{position}" for position in range(count - 1)), "y"]
    return [
        helper.make_node("Add", [before, "x"], [after]) if i % 3 else helper.make_node(UNARY[i % 4], [before], [after])
        for i, (before, after) in enumerate(zip(names, names[1:], strict=False))
    ]


def wide(count: int) -> list[onnx.NodeProto]:
    nodes, parts = [], [f"t{position}" for position in range(count // 2)]
    for position, part in enumerate(parts):
        nodes.append(helper.make_node("Constant", [], [f"c{position}"], value_float=float(position)))
        nodes.append(helper.make_node("Max", ["x", f"c{position}"], [part]))
    return [*nodes, helper.make_node("Sum", parts, ["y"])]


def outputs(count: int) -> list[onnx.NodeProto]:
    """All of its results are alive at the end."""
    return wide(count)[:-1]


def appends(count: int) -> list[onnx.NodeProto]:
    def items(name: str) -> onnx.ValueInfoProto:
        return helper.make_tensor_sequence_value_info(name, TensorProto.FLOAT, None)

    body = helper.make_graph(
        [helper.make_node("SequenceInsert", ["so_far", "x"], ["longer"]), helper.make_node("Identity", ["go"], ["on"])],
        "body",
        [scalar("trip", TensorProto.INT64), scalar("go", TensorProto.BOOL), items("so_far")],
        [scalar("on", TensorProto.BOOL), items("longer")],
    )
    return [
        helper.make_node("Constant", [], ["trips"], value=numpy_helper.from_array(np.array(count))),
        helper.make_node("SequenceEmpty", [], ["empty"]),
        helper.make_node("Loop", ["trips", "", "empty"], ["all"], body=body),
        helper.make_node("ConcatFromSequence", ["all"], ["y"], axis=0),
    ]


WORKLOADS: dict[str, tuple[Callable[[int], list[onnx.NodeProto]], int]] = {
    "chain": (chain, 10_000),
    "wide": (wide, 10_000),
    "outputs": (outputs, 10_000),
    "appends": (appends, 100_000),
}


def measure(tenon: str, nodes: list[onnx.NodeProto], folder: Path) -> tuple[float, int]:
    """The seconds of CPU time and the peak resident KiB of one run."""
    used = {name for node in nodes for name in node.input}
    results = [vector(name) for node in nodes for name in node.output if name not in used]
    graph = helper.make_graph(nodes, "scaling", [vector("x")], results)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)]), folder / "model.onnx")
    run = [tenon, "run", "model.onnx", "--input", "x=[1,2,3,4]", "--output", "y.npz", "--threads", "1"]
    # Measured by a small process, since a child starts with the peak memory of its parent.
    timed = ["time", "--format", "%U %S %M", *run]
    user, system, memory = subprocess.run(timed, cwd=folder, check=True, capture_output=True).stderr.split()
    return float(user) + float(system), int(memory)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tenon", type=os.path.abspath, help="the path of the command line")
    parser.add_argument("workloads", nargs="*", default=WORKLOADS, help=", ".join(WORKLOADS))
    args = parser.parse_args()
    is_linear = True
    for name in args.workloads:
        nodes, count = WORKLOADS[name]
        with tempfile.TemporaryDirectory() as folder:
            small, large = (measure(args.tenon, nodes(size), Path(folder)) for size in (count, 10 * count))
        print(f"{name}: {small[0]:.2f} s to {large[0]:.2f} s, {small[1] >> 10} MiB to {large[1] >> 10} MiB", flush=True)
        # The clock counts hundredths of a second.
        is_linear &= large[0] <= MOST_GROWTH * max(small[0], 0.01) and large[1] <= MOST_GROWTH * small[1]
    return int(not is_linear)


if __name__ == "__main__":
    sys.exit(main())
