"""Checks that models survive as IR text: `round_trip.py TOOLS_DIR CASES_DIR...`.

For each case that imports, its source text and its `core` text must each be a fixed point of `opt-tool`, and must pass
the case's runs in place of the model.
"""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path


def run(*command: str | Path, text: bytes | None = None) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(command, input=text, capture_output=True, check=False)


def fault(tools: Path, case: Path, text: bytes) -> str | None:
    """What is wrong with one text of a case's model, if anything."""
    if run(tools / "opt-tool", text=text).stdout != text:
        return "is not a fixed point"
    return failed_runs(tools, case, text)


def failed_runs(tools: Path, case: Path, text: bytes) -> str | None:
    """What goes wrong, if anything, when a text takes the place of a case's model."""
    meta = json.loads((case / "case.json").read_text(encoding="utf-8"))
    kept = {key: value for key, value in meta.items() if key not in ("outputs", "signature")}
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch)
        for arrays in case.glob("*.npz"):
            shutil.copy(arrays, copy)
        (copy / "model.mlir").write_bytes(text)
        (copy / "case.json").write_text(json.dumps(kept | {"model": "model.mlir"}), encoding="utf-8")
        checked = run(tools / "tenon", "check", copy)
    return (checked.stdout + checked.stderr).decode() if checked.returncode else None


def imported(tools: Path, case: Path) -> bytes | None:
    """A model's source text, unless it is refused."""
    meta = json.loads((case / "case.json").read_text(encoding="utf-8"))
    flags = ["--fetch", ",".join(meta["outputs"])] if "outputs" in meta else []
    flags += ["--signature", meta["signature"]] if "signature" in meta else []
    source = run(tools / "tenon", "import", case / meta["model"], *flags)
    return None if source.returncode else source.stdout


def texts(tools: Path, case: Path) -> dict[str, bytes]:
    """A model's text at each level that it reaches."""
    if not (source := imported(tools, case)):
        return {}
    core = run(tools / "opt-tool", "--legalize", "--canonicalize", text=source)
    return {"source": source} | ({} if core.returncode else {"core": core.stdout})


def main() -> None:
    tools, *folders = map(Path, sys.argv[1:])
    passed = failed = 0
    for case in sorted(meta.parent for folder in folders for meta in folder.rglob("case.json")):
        for level, text in texts(tools, case).items():
            if problem := fault(tools, case, text):
                print(f"{case}: the {level} text {problem}")
            passed, failed = passed + (not problem), failed + bool(problem)
    print(f"{passed} passed, {failed} failed")
    sys.exit(1 if failed or not passed else 0)


if __name__ == "__main__":
    main()
