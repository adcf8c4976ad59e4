"""Writes the benchmark's sets as case folders, with their own framework's results: `cases.py SET...`."""

from __future__ import annotations

import argparse
import json
import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from dialects import Arrays, Onnx
from models import MODELS, Cache, Case, Rng
from workloads import WORKLOADS

os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

TARGET = Path(os.environ.get("CARGO_TARGET_DIR", Path(__file__).resolve().parents[2] / "target"))
ROOT = TARGET / "bench"
# These need the packages of requirements-exports.txt to be written.
EXPORTED_SETS = ["encoders", "quantised", "irregular", "trees"]
PLAIN_SETS = ["control", "fused", "odd_control", "odd_fused", "held_out_control", "held_out_fused", "models"]


def run_onnxruntime(model: Path, runs: list[Arrays]) -> list[Arrays]:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.log_severity_level = 3
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL  # the graph as written
    options.add_session_config_entry("session.x64quantprecision", "1")  # no 16-bit saturation in int8 products
    session = ort.InferenceSession(model, options)
    names = [output.name for output in session.get_outputs()]
    return [dict(zip(names, session.run(names, run), strict=True)) for run in runs]


def run_tensorflow(model: Path, runs: list[Arrays]) -> list[Arrays]:
    import tensorflow as tf

    with tf.compat.v1.Session(graph=tf.Graph()) as session:  # tf.saved_model.load trips on Keras 2 optimizer slots
        signature = tf.compat.v1.saved_model.load(session, ["serve"], str(model)).signature_def["serving_default"]
        fetches = {key: signature.outputs[key].name for key in sorted(signature.outputs)}
        return [session.run(fetches, {signature.inputs[key].name: x for key, x in run.items()}) for run in runs]


def workload(name: str, cache: Cache, _rng: Rng) -> Case:
    program, inputs = WORKLOADS[name]
    path = cache.root / f"{Path(name).name}.onnx"
    onnx.save(Onnx().model(program, inputs), path)
    return Case(name, path, [inputs], atol=1e-3)


def write(case: Case, folder: Path) -> None:
    results = (run_tensorflow if case.model.is_dir() else run_onnxruntime)(case.model, case.runs)
    folder.mkdir(parents=True, exist_ok=True)
    for index, (inputs, outputs) in enumerate(zip(case.runs, results, strict=True)):
        np.savez(folder / f"{index}.in.npz", allow_pickle=False, **inputs)
        np.savez(folder / f"{index}.out.npz", allow_pickle=False, **outputs)
    meta = {"about": case.about, "model": os.path.relpath(case.model, folder), "rtol": case.rtol, "atol": case.atol}
    meta |= {"max_relative_l2": case.max_relative_l2} if case.max_relative_l2 else {}
    (folder / "case.json").write_text(json.dumps(meta, indent=1), encoding="utf-8")


def makers(family: str) -> Mapping[str, Callable[[Cache, Rng], Case]]:
    if family == "models":
        return MODELS
    if family == "irregular":
        import irregular

        return {name: partial(irregular.export, name) for name in irregular.EXAMPLES}
    if family == "trees":
        import trees

        return trees.TREES
    if family in EXPORTED_SETS:
        import deployed

        return deployed.ENCODERS if family == "encoders" else deployed.QUANTISED
    return {Path(name).name: partial(workload, name) for name in WORKLOADS if Path(name).parent.name == family}


def prepare(family: str) -> list[Path]:
    """The case folders of a set, which is written unless it is there."""
    folder = ROOT / family
    if not folder.exists():
        cache = Cache(ROOT / "cache")
        cache.root.mkdir(parents=True, exist_ok=True)
        unfinished = folder.with_suffix(".part")
        for name, make in makers(family).items():
            write(make(cache, np.random.default_rng(0)), unfinished / name)
        unfinished.rename(folder)
    return sorted(folder.iterdir())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", choices=PLAIN_SETS + EXPORTED_SETS)
    for family in parser.parse_args().sets:
        print(*prepare(family), sep="\n")


if __name__ == "__main__":
    main()
