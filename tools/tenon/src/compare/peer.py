"""ONNX Runtime's side of `tenon compare`: `peer.py MODEL FOLDER REQUEST`. It needs only NumPy and ONNX Runtime.

It reads `inputs.npz` in FOLDER, and writes `outputs.npz`, both with lists and optionals in Tenon's layout. If the JSON
object REQUEST says `has_suffix`, the file `suffix` is joined to the model, to add outputs. Otherwise the model is
timed, and `report.json` gets the figures.
"""

from __future__ import annotations

import json
import statistics
import sys
import time
import zipfile
from pathlib import Path
from typing import Any

# ONNX Runtime cannot make arrays of the types whose names have one of these.
WITHOUT_ARRAYS = ("bfloat16", "float8", "float4", "int4", "int2")
WARM_UP_RUNS = 3

try:
    import numpy as np
    import onnxruntime
except ImportError as error:
    sys.exit(f"{sys.executable}: {error}. Install onnxruntime there, or choose another with --python.")


def status_bytes(field: str) -> int | None:
    status = Path("/proc/self/status")
    if not status.exists():
        return None
    return 1024 * int(status.read_text(errors="replace").split(field)[1].split()[0])


def load(model: Path, folder: Path, request: dict[str, Any]) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = request["threads"]
    options.log_severity_level = 4
    source: Path | bytes = model
    if request.get("has_suffix"):
        source = model.read_bytes() + (folder / "suffix").read_bytes()
        key = "session.model_external_initializers_file_folder_path"
        options.add_session_config_entry(key, str(model.absolute().parent))
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def read_inputs(session: Any, path: Path) -> dict[str, Any]:
    with np.load(path) as archive:
        arrays = {name: array.astype(object) if array.dtype.kind == "U" else array for name, array in archive.items()}
    inputs = {}
    for port in session.get_inputs() + session.get_overridable_initializers():
        if port.name in arrays:
            inputs[port.name] = arrays[port.name]
        elif port.type.startswith("map("):
            keys, values = (arrays[f"{port.name}.{part}"].tolist() for part in ("keys", "values"))
            inputs[port.name] = dict(zip(keys, values, strict=True))
        elif f"{port.name}/0" in arrays or f"{port.name}/length" in arrays:
            items: list[Any] = []
            while f"{port.name}/{len(items)}" in arrays:
                items.append(arrays[f"{port.name}/{len(items)}"])
            inputs[port.name] = items
    return inputs


def parts(name: str, onnx_type: str, value: Any) -> dict[str, Any]:
    if value is None:
        return {f"{name}/absent": np.array(True)}
    if "map(" in onnx_type:
        return {name: np.array([[row[key] for key in sorted(row)] for row in value], np.float32)}
    if isinstance(value, list):
        return {f"{name}/{at}": item for at, item in enumerate(value)} or {f"{name}/length": np.array(0, np.int64)}
    return {name: value}


def write_outputs(path: Path, ports: list[Any], values: list[Any]) -> None:
    arrays = {}
    for port, value in zip(ports, values, strict=True):
        arrays.update(parts(port.name, port.type, value))
    # Not `numpy.savez`, which would take an output called "file" for its own argument.
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.save(entry, array.astype(str) if array.dtype.kind == "O" else array)


def main() -> None:
    model, folder = map(Path, sys.argv[1:3])
    request = json.loads(sys.argv[3])
    if onnxruntime.get_build_info().startswith("Tenon"):
        sys.exit("`import onnxruntime` gives Tenon here: run the command outside `python -m tenon.onnxruntime`")

    memory_before = status_bytes("VmRSS:")
    started = time.perf_counter()
    session = load(model, folder, request)
    load_s = time.perf_counter() - started
    inputs = read_inputs(session, folder / "inputs.npz")
    ports = [port for port in session.get_outputs() if not any(name in port.type for name in WITHOUT_ARRAYS)]
    names = [port.name for port in ports]

    def run() -> tuple[list[Any], float]:
        started = time.perf_counter()
        return session.run(names, inputs), time.perf_counter() - started

    outputs, first_run_s = run()
    if not request.get("has_suffix"):
        for _ in range(WARM_UP_RUNS):
            run()
        times: list[float] = []
        until = time.perf_counter() + request["least_s"]
        while len(times) < request["least_runs"] or time.perf_counter() < until:
            times.append(run()[1])
        peak = status_bytes("VmHWM:")
        report = {
            "version": onnxruntime.__version__,
            "load_s": load_s,
            "first_run_s": first_run_s,
            "median_s": statistics.median(times),
            "memory": None if peak is None or memory_before is None else peak - memory_before,
        }
        (folder / "report.json").write_text(json.dumps(report))
    write_outputs(folder / "outputs.npz", ports, outputs)


if __name__ == "__main__":
    try:
        main()
    except Exception as error:
        sys.exit(str(error))
