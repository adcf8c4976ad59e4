"""Exports cases to ONNX and runs them in ONNX Runtime: `check_export.py TENON CASES_DIR...`.

Of the cases that have good runs, nine in ten must pass. The others must be refused by `tenon export`.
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


def run_export(model: Path, case: Path, meta: dict[str, Any]) -> None:
    """Raises if anything is wrong with an exported model."""
    import onnxruntime as ort

    onnx.checker.check_model(model, full_check=True)
    ort.set_default_logger_severity(4)
    session = ort.InferenceSession(model)
    taken = {port.name for port in session.get_inputs() + session.get_overridable_initializers()}
    for expected in sorted(case.glob("*.out.npz")):
        inputs, wanted = np.load(str(expected).replace(".out.", ".in.")), np.load(expected)
        results = session.run(wanted.files, {name: inputs[name] for name in inputs.files if name in taken})
        for name, got in zip(wanted.files, results, strict=True):
            where = f"{name} of {expected.name}"
            if got.dtype.kind == "f":
                np.testing.assert_allclose(got, wanted[name], meta["rtol"], meta["atol"], err_msg=where, strict=True)
            else:
                np.testing.assert_array_equal(got, wanted[name], err_msg=where, strict=True)


def judge(tenon: str, case: Path) -> tuple[str, str]:
    """The outcome for a case, and its cause."""
    meta = json.loads((case / "case.json").read_text(encoding="utf-8"))
    flags = ["--fetch", ",".join(meta["outputs"])] if "outputs" in meta else []
    flags += ["--signature", meta["signature"]] if "signature" in meta else []
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch) / "model.onnx"
        command = [tenon, "export", case / meta["model"], "--to", "onnx", "--output", model, *flags]
        exported = subprocess.run(command, capture_output=True, text=True, check=False)
        if exported.returncode:
            return "refused" if exported.returncode == 1 else "failed", exported.stderr.strip()
        try:
            run_export(model, case, meta)
        except Exception as error:  # ONNX Runtime's errors share no other base class
            return "failed", str(error)
    return "passed", ""


def main() -> None:
    tenon, *folders = sys.argv[1:]
    counts: Counter[str] = Counter()
    for case in sorted({run.parent for folder in folders for run in Path(folder).rglob("*.out.npz")}):
        outcome, cause = judge(tenon, case)
        counts[outcome] += 1
        if cause:
            print(f"{outcome} {case.name}: {cause}", flush=True)
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['refused']} refused")
    sys.exit(1 if counts["failed"] or 10 * counts["passed"] < 9 * max(counts.total(), 1) else 0)


if __name__ == "__main__":
    main()
