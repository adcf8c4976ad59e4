"""Times text generation with a KV cache beside ONNX Runtime: `decode.py FOLDER`. It needs Tenon's Python package.

FOLDER has a folder for each decoder, as decoders.sh writes them. Each engine runs in a process of its own, is fed the
same tokens, and must give the same logits. Tenon keeps the cache in a session. ONNX Runtime shares one buffer between
past and present where the model allows that, as its GenAI library does.
"""

from __future__ import annotations

import argparse
import multiprocessing
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from dialects import Arrays

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

Step = Callable[[Arrays], np.ndarray]  # from tokens to logits
Start = Callable[[Arrays], Step]  # from the initial cache
Engine = Callable[[Path, onnx.GraphProto, int], Start]


class Phase(NamedTuple):
    cached_tokens: int
    tokens_per_call: int
    calls: int


class Outcome(NamedTuple):
    seconds: float
    logits: np.ndarray


PHASES = {"prompt": Phase(0, 256, 1), "step": Phase(32, 1, 24), "step after 2,000 tokens": Phase(2000, 1, 24)}
ROUNDS = 3
MOST_NEW_TOKENS = max(phase.tokens_per_call * phase.calls for phase in PHASES.values())
PAST = "past_key_values"


def present(past: str) -> str:
    return past.replace(PAST, "present")


def in_tenon(path: Path, _graph: onnx.GraphProto, threads: int) -> Start:
    import tenon

    model = tenon.Model(path, threads=threads)

    def start(cache: Arrays) -> Step:
        session = model.session(state={name: present(name) for name in cache}, initial=cache)
        return lambda inputs: np.asarray(session.run(inputs)["logits"])

    return start


def in_onnxruntime(path: Path, graph: onnx.GraphProto, threads: int) -> Start:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    session = ort.InferenceSession(path, options)

    def sharing(cache: Arrays) -> Step:
        room = [(0, 0), (0, 0), (0, MOST_NEW_TOKENS), (0, 0)]
        buffers = {name: ort.OrtValue.ortvalue_from_numpy(np.pad(value, room)) for name, value in cache.items()}
        binding = session.io_binding()
        binding.bind_output("logits")
        for name, buffer in buffers.items():
            binding.bind_ortvalue_input(name, buffer)
            binding.bind_ortvalue_output(present(name), buffer)

        # The binding does not keep the buffers alive, so the closure does.
        def step(inputs: Arrays, _buffers: object = buffers) -> np.ndarray:
            for name, value in inputs.items():
                binding.bind_cpu_input(name, value)
            session.run_with_iobinding(binding)
            return np.asarray(binding.get_outputs()[0].numpy())

        return step

    def feeding_back(cache: Arrays) -> Step:
        def step(inputs: Arrays) -> np.ndarray:
            logits, *presents = session.run(["logits", *map(present, cache)], inputs | cache)
            cache.update(zip(list(cache), presents, strict=True))
            return np.asarray(logits)

        return step

    return sharing if any(node.op_type == "GroupQueryAttention" for node in graph.node) else feeding_back


def play(start: Start, shapes: dict[str, list[int]], phase: Phase) -> Outcome:
    """The median time of a call, and the logits of the last token."""
    rng = np.random.default_rng(0)
    pasts = {name: (1, shape[1], phase.cached_tokens, shape[3]) for name, shape in shapes.items() if PAST in name}
    step = start({name: rng.normal(0, 0.3, shape).astype(np.float32) for name, shape in pasts.items()})
    times = []
    for call in range(phase.calls):
        first = phase.cached_tokens + call * phase.tokens_per_call
        end = first + phase.tokens_per_call
        inputs: Arrays = {
            "input_ids": rng.integers(100, 20000, (1, phase.tokens_per_call)),
            "position_ids": np.arange(first, end)[None],
            "attention_mask": np.ones((1, end), np.int64),
        }
        began = time.perf_counter()
        logits = step({name: value for name, value in inputs.items() if name in shapes})
        times.append(time.perf_counter() - began)
    return Outcome(statistics.median(times), logits[0, -1].copy())


def measure(engine: Engine, path: Path, threads: int) -> list[Outcome]:
    """The best round of each phase."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-threads:])
    graph = onnx.load(path, load_external_data=False).graph
    shapes = {value.name: [dim.dim_value for dim in value.type.tensor_type.shape.dim] for value in graph.input}
    start = engine(path, graph, threads)
    rounds = [[play(start, shapes, phase) for _ in range(ROUNDS)] for phase in PHASES.values()]
    return [min(outcomes, key=lambda outcome: outcome.seconds) for outcomes in rounds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()

    print("ms in ONNX Runtime / in Tenon = ratio\n")
    print(f"| decoder | {' | '.join(PHASES)} |\n{'| --- ' * (len(PHASES) + 1)}|")
    for path in sorted(args.folder.glob("*/model.onnx")):
        outcomes = []
        for engine in (in_onnxruntime, in_tenon):
            with multiprocessing.get_context("spawn").Pool(1) as process:
                outcomes.append(process.apply(measure, (engine, path, args.threads)))
        # Engines that quantise activations round them differently.
        most_error = 0.15 if "int4" in path.parent.name else 1e-3
        cells = []
        for theirs, ours in zip(*outcomes, strict=True):
            if not np.linalg.norm(ours.logits - theirs.logits) <= most_error * np.linalg.norm(theirs.logits):
                sys.exit(f"Tenon was wrong on {path}")
            cells.append(f"{theirs.seconds * 1e3:.1f} / {ours.seconds * 1e3:.1f} = {theirs.seconds / ours.seconds:.2f}")
        print(f"| {path.parent.name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
