"""Writes the workloads and the published models as case folders, with their own framework's results."""

from __future__ import annotations

import json
import os
from pathlib import Path

import numpy as np
import onnx
from dialects import Arrays, Onnx
from models import MODELS, Cache, Case
from workloads import WORKLOADS

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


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


def workload(name: str, cache: Cache) -> Case:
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


def prepare(root: Path, families: list[str]) -> list[Path]:
    """The case folders of these families under `root`. Those that are there already are kept."""
    cache = Cache(root / "cache")
    cache.root.mkdir(parents=True, exist_ok=True)
    names = sorted([*WORKLOADS, *(f"models/{model}" for model in MODELS)])
    chosen = [name for name in names if Path(name).parent.name in families]
    for name in chosen:
        if not (root / name / "case.json").exists():
            is_workload = name in WORKLOADS
            case = workload(name, cache) if is_workload else MODELS[Path(name).name](cache, np.random.default_rng(0))
            write(case, root / name)
    return [root / name for name in chosen]
