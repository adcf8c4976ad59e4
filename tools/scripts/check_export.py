"""Exports cases to ONNX and runs them in ONNX Runtime: `check_export.py TENON CASES_DIR...`.

An exported model must give each run's results, and fail in each run that its source must refuse. Exactly the cases in
export_refusals.txt may be refused by `tenon export`, and only for the cause that is listed.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

ROOT = Path(__file__).resolve().parents[2]


def expected_refusals() -> dict[Path, str]:
    """Each listed case's folder, and what the message must hold."""
    lines = Path(__file__).with_name("export_refusals.txt").read_text(encoding="utf-8").splitlines()
    entries = (line.split(": ", 1) for line in lines if line and not line.startswith("#"))
    return {(ROOT / case).resolve(): cause for case, cause in entries}


def as_pairs(array: np.ndarray) -> np.ndarray:
    """An export takes and gives complex numbers with their two parts along a last axis."""
    return np.stack([array.real, array.imag], -1) if array.dtype.kind == "c" else array


def run_export(model: Path, case: Path, meta: dict[str, Any]) -> None:
    """Raises if anything is wrong with an exported model."""
    import onnxruntime as ort
    from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, RuntimeException

    onnx.checker.check_model(model, full_check=True)
    ort.set_default_logger_severity(4)
    session = ort.InferenceSession(model)
    taken = {port.name for port in session.get_inputs() + session.get_overridable_initializers()}
    for run in sorted(case.glob("*.in.npz")):
        inputs = {name: as_pairs(value) for name, value in np.load(run).items() if name in taken}
        expected = run.with_name(run.name.replace(".in.", ".out."))
        if not expected.exists():
            try:
                session.run(None, inputs)
            except (Fail, InvalidArgument, RuntimeException):
                continue
            raise AssertionError(f"{run.name} is not refused")
        wanted = {name: as_pairs(value) for name, value in np.load(expected).items()}
        for name, got in zip(wanted, session.run(list(wanted), inputs), strict=True):
            where = f"{name} of {expected.name}"
            if got.dtype.kind == "f":
                np.testing.assert_allclose(got, wanted[name], meta["rtol"], meta["atol"], err_msg=where, strict=True)
            else:
                np.testing.assert_array_equal(got, wanted[name], err_msg=where, strict=True)


def judge(tenon: str, case: Path, refusal: str | None) -> tuple[str, str]:
    """The outcome for a case, and the cause of a failure."""
    meta = json.loads((case / "case.json").read_text(encoding="utf-8"))
    flags = ["--fetch", ",".join(meta["outputs"])] if "outputs" in meta else []
    flags += ["--feed", ",".join(meta["feed"])] if "feed" in meta else []
    flags += ["--signature", meta["signature"]] if "signature" in meta else []
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch) / "model.onnx"
        command = [tenon, "export", case / meta["model"], "--to", "onnx", "--output", model, *flags]
        exported = subprocess.run(command, capture_output=True, text=True, check=False)
        if exported.returncode == 1 and refusal is not None and refusal in exported.stderr:
            return "refused", ""
        if exported.returncode:
            return "failed", exported.stderr.strip()
        if refusal is not None:
            return "failed", "it is exported, but listed as refused"
        try:
            run_export(model, case, meta)
        except Exception as error:  # ONNX Runtime's errors share no other base class
            return "failed", str(error)
    return "passed", ""


def main() -> int:
    tenon = sys.argv[1]
    refusals = expected_refusals()
    counts: Counter[str] = Counter()
    for folder in (Path(argument).resolve() for argument in sys.argv[2:]):
        cases = {run.parent for run in folder.rglob("*.out.npz")}
        listed = {case for case in refusals if case.is_relative_to(folder)}
        for case in sorted(cases | listed or {folder}):
            outcome, cause = judge(tenon, case, refusals.get(case)) if case in cases else ("failed", "it is no case")
            counts[outcome] += 1
            if cause:
                print(f"{os.path.relpath(case, ROOT)}: {cause}", flush=True)
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['refused']} refused")
    return 1 if counts["failed"] or not counts else 0


if __name__ == "__main__":
    sys.exit(main())
