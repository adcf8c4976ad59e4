"""Holds Tenon against ONNX Runtime on random graphs. The cases that differ are kept, for `tenon check`."""

from __future__ import annotations

import argparse
import json
import random
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
from graph import Graph, Tensor, reads
from numpy.typing import NDArray
from pipelines import pipeline
from steps import STEPS

BATCH = 100
DESCRIPTION = {"model": "model.onnx", "oracle": "onnxruntime", "rtol": 2e-4, "atol": 2e-3}


def network(rng: random.Random, every_output: bool) -> tuple[Graph, list[Tensor]]:
    """A graph of the default domain, and the tensors to compare."""
    g = Graph(rng, opset=rng.choice([17, 18, 19, 21]), dynamic_share=rng.choice([0, 0, 0.4, 1]), steps=STEPS)
    shape = [g.extent() for _ in range(rng.choice([1, 2, 2, 3, 3, 4, 4, 4]))]
    while np.prod(shape) > 3000:
        shape[shape.index(max(shape))] = g.extent()
    g.pool.append(g.node("Identity", g.input(g.integers(shape), np.float32)))
    g.grow(rng.randint(2, 10))
    read = {name for node in g.nodes for name in reads(node)}
    return g, [tensor for tensor in g.pool if every_output or tensor.name not in read or tensor is g.pool[-1]]


def storable(value: NDArray[Any]) -> NDArray[Any]:
    """Strings as NumPy saves them without pickling."""
    return value.astype(str) if value.dtype == object else value


def write_case(seed: int, folder: Path, is_pipeline: bool, every_output: bool) -> bool:
    """Returns whether an input has a dynamic extent, without which there is nothing to specialise."""
    rng = random.Random(seed)
    g, outputs = pipeline(rng) if is_pipeline else network(rng, every_output)
    folder.mkdir(parents=True, exist_ok=True)
    model = g.finish(outputs)
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    (folder / "case.json").write_text(json.dumps(DESCRIPTION))
    for name, tensors in [("0.in.npz", g.inputs), ("0.out.npz", outputs)]:
        arrays: dict[str, Any] = {tensor.name: storable(tensor.value) for tensor in tensors}
        np.savez(folder / name, **arrays)
    return any(not dim.HasField("dim_value") for port in model.graph.input for dim in port.type.tensor_type.shape.dim)


def failures(tenon: str, cases: list[Path], specialize: str) -> dict[Path, str]:
    """What is wrong with each case that fails. A run that ends in any other way than a verdict is a failure too."""
    if not cases:
        return {}
    command: list[str | Path] = [tenon, "check", *cases, "--specialize", specialize]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    lines = {case: line for line in done.stdout.splitlines() for case in cases if line.startswith(f"{case}: ")}
    has_verdicts = f"{len(cases) - len(lines)} passed, {len(lines)} failed" in done.stdout.splitlines()
    is_clean = done.returncode == 0 and not done.stderr
    if has_verdicts and (lines or is_clean):
        return {case: f"{line} (with --specialize {specialize})" for case, line in lines.items()}
    if len(cases) == 1:
        return {cases[0]: f"{cases[0]}: exit status {done.returncode}: {done.stderr}"}
    return {case: line for alone in cases for case, line in failures(tenon, [alone], specialize).items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("end", type=int, help="the seed after the last")
    parser.add_argument("folder", type=Path, help="where cases are written")
    parser.add_argument("--tenon", default="tenon", help="the command line to test")
    parser.add_argument("--pipelines", action="store_true", help="draw tree ensembles and other classic models")
    parser.add_argument("--every-output", action="store_true", help="compare every tensor, to find the node at fault")
    args = parser.parse_args()
    count = 0
    for start in range(args.first, args.end, BATCH):
        seeds = range(start, min(start + BATCH, args.end))
        cases = [args.folder / str(seed) for seed in seeds]
        dynamic = []
        for seed, case in zip(seeds, cases, strict=True):
            if write_case(seed, case, args.pipelines, args.every_output):
                dynamic.append(case)
        # A case also fails if its specialised code does not compile.
        failed = failures(args.tenon, dynamic, "eager") | failures(args.tenon, cases, "off")
        for case in cases:
            if case in failed:
                print(failed[case])
            else:
                shutil.rmtree(case)
        count += len(failed)
        print(f"{seeds.stop - args.first} graphs, {count} differ", flush=True)
    return int(count > 0)


if __name__ == "__main__":
    sys.exit(main())
