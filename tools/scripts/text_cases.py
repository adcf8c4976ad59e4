"""What the scripts share that pass a case's model through IR text. It is no script itself."""

from __future__ import annotations

import json
import shutil
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any


class Fault(Exception):
    """Something is wrong with a case."""


class Refused(Exception):
    """A case's model is refused, as the case says that it must be."""


def description(case: Path) -> dict[str, Any]:
    meta: dict[str, Any] = json.loads((case / "case.json").read_text(encoding="utf-8"))
    return meta


def output(*command: str | Path, text: bytes | None = None, refusable: Path | None = None) -> bytes:
    """What a command prints. It must succeed, unless it gives the refusal that the case `refusable` expects."""
    done = subprocess.run(command, input=text, capture_output=True, check=False)
    if done.returncode == 0:
        return done.stdout
    message = (done.stderr + done.stdout).decode(errors="replace")
    if refusable and done.returncode == 1 and is_expected_refusal(refusable, message):
        raise Refused(message.splitlines()[0])
    raise Fault(f"{Path(command[0]).name} exits with {done.returncode}: {message[:400]}")


def is_expected_refusal(case: Path, message: str) -> bool:
    # Further lines quote the text, in which any word may stand.
    cause = message.partition("\n")[0].replace(str(case), "").lower()
    has_good_run = any(case.glob("*.out.npz"))
    return not has_good_run and any(word.lower() in cause for word in description(case)["error"])


def imported(tools: Path, case: Path) -> bytes:
    """A model's source text."""
    meta = description(case)
    flags = ["--fetch", ",".join(meta["outputs"])] if "outputs" in meta else []
    flags += ["--feed", ",".join(meta["feed"])] if "feed" in meta else []
    flags += ["--signature", meta["signature"]] if "signature" in meta else []
    return output(tools / "tenon", "import", case / meta["model"], *flags, refusable=case)


def check_runs(tools: Path, case: Path, level: str, text: bytes) -> None:
    """Raises unless a text passes a case's runs in the place of its model."""
    kept = {key: value for key, value in description(case).items() if key not in ("outputs", "signature")}
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch)
        for arrays in case.glob("*.npz"):
            shutil.copy(arrays, copy)
        (copy / "model.mlir").write_bytes(text)
        (copy / "case.json").write_text(json.dumps(kept | {"model": "model.mlir"}), encoding="utf-8")
        try:
            output(tools / "tenon", "check", "--specialize", "off", copy)
        except Fault as fault:
            raise Fault(f"the {level} text fails its runs: {fault}") from None


def check_all(folders: list[str], check_case: Callable[[Path], None]) -> int:
    """Checks every case below some folders, names each that does not simply pass, and gives the exit status."""
    counts: Counter[str] = Counter()
    for folder in folders:
        cases = sorted(meta.parent for meta in Path(folder).rglob("case.json"))
        if not cases:
            print(f"{folder}: there is no case")
            counts["failed"] += 1
        for case in cases:
            try:
                check_case(case)
                counts["passed"] += 1
            except Refused as refusal:
                print(f"{case}: refused, as it must be: {refusal}", flush=True)
                counts["refused"] += 1
            except Fault as fault:
                print(f"{case}: {fault}", flush=True)
                counts["failed"] += 1
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['refused']} rightly refused")
    return 1 if counts["failed"] or not counts["passed"] else 0
