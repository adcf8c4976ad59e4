"""Times one case on one peer, in this process: `peers.py PEER CASE THREADS` prints one line of JSON."""

from __future__ import annotations

import json
import os
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from dialects import Arrays, jax_dialect
from workloads import WORKLOADS

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

Run = Callable[[], Sequence[Any]]
Load = Callable[[], Run]


def model_of(case: Path) -> Path:
    return case / str(json.loads((case / "case.json").read_text(encoding="utf-8"))["model"])


def onnxruntime(case: Path, inputs: Arrays, threads: int) -> Load:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    return lambda: partial(ort.InferenceSession(model_of(case), options).run, None, inputs)


def openvino(case: Path, inputs: Arrays, threads: int) -> Load:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # the package then reports nothing
    import openvino as ov

    core = ov.Core()
    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY"}

    def load() -> Run:
        request = core.compile_model(model_of(case), "CPU", settings).create_infer_request()
        return lambda: request.infer(inputs, share_inputs=True, share_outputs=True).to_tuple()

    return load


def xla(case: Path, inputs: Arrays, threads: int) -> Load:
    program, _ = WORKLOADS[f"{case.parent.name}/{case.name}"]
    import jax

    jax.config.update("jax_cpu_enable_async_dispatch", False)
    values = [jax.device_put(value) for value in inputs.values()]

    def load() -> Run:
        compiled = jax.jit(partial(program, jax_dialect())).lower(*values).compile()
        return lambda: jax.block_until_ready(compiled(*values))

    return load


PEERS = {peer.__name__: peer for peer in (onnxruntime, openvino, xla)}


def agrees(case: Path, results: Sequence[Any]) -> bool:
    meta, expected = json.loads((case / "case.json").read_text(encoding="utf-8")), np.load(case / "0.out.npz")
    most_error = meta.get("max_relative_l2")
    return len(results) == len(expected.files) and all(
        np.shape(got) == want.shape
        and np.allclose(got, want, meta["rtol"], meta["atol"], equal_nan=True)
        and (most_error is None or np.linalg.norm(got - want) <= most_error * np.linalg.norm(want))
        for got, want in zip(results, expected.values(), strict=True)
    )


def main() -> None:
    peer, case, threads = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
    load = PEERS[peer](case, dict(np.load(case / "0.in.npz")), threads)
    start = time.perf_counter()
    run = load()
    results = run()
    first = time.perf_counter() - start
    if not agrees(case, results):
        sys.exit("wrong result")
    times: list[float] = []
    while len(times) < 5 or sum(times) < 0.5:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    print(json.dumps({"first_result_s": first, "median_s": statistics.median(times)}))


if __name__ == "__main__":
    main()
