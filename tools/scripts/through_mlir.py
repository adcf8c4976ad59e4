"""Passes every level of some models through `mlir-opt`: `through_mlir.py TOOLS_DIR MLIR_OPT CASES_DIR...`.

The generic form of a model's source text, and of the text after each pass, must parse there. Whatever `mlir-opt` then
prints, `opt-tool` must read back as the same program, and at the source and `core` levels must pass the case's runs.
As in `round_trip.py`, only a case that is to be refused may stop short of a level.
"""

from __future__ import annotations

import re
import sys
from pathlib import Path

from text_cases import Fault, Refused, check_all, check_runs, imported, output

TO_CORE = ["legalize", "inline", "canonicalize", "cse", "licm", "canonicalize"]
TO_LOOPS = ["fuse", "bufferize", "lower-to-loops", "vectorize", "schedule"]
GENERIC, WITH_NAMES = "--mlir-print-op-generic", "--mlir-print-debuginfo"
SEPARATOR = b"\n// -----\n"
STRING = rb'"(?:[^"\\]|\\.)*"'
NODE = re.compile(rb" loc\((?:%s|unknown)(?:\(%s\))?\)" % (STRING, STRING))


def parts(text: bytes) -> list[bytes]:
    return [part.strip() for part in text.split(SEPARATOR)]


def check_levels(tools: Path, mlir_opt: Path, case: Path, levels: list[tuple[str, bytes]]) -> None:
    """Raises unless each generic form, by the pass that gave it, survives."""
    names, texts = zip(*levels, strict=True)
    for flags in [], [GENERIC, WITH_NAMES], [WITH_NAMES]:
        command: list[str | Path] = [mlir_opt, "--allow-unregistered-dialect", "--split-input-file", *flags]
        printed = output(*command, text=SEPARATOR.join(texts))
        reread = output(tools / "opt-tool", "--split-input-file", GENERIC, text=printed)
        for name, before, after in zip(names, texts, parts(reread), strict=True):
            if after != (before if flags else NODE.sub(b"", before)).strip():
                raise Fault(f"after {name}, the program changes in mlir-opt {' '.join(flags)}")
    last = dict(zip(names, parts(printed), strict=True))
    for name in {"import", TO_CORE[-1]} & last.keys():
        check_runs(tools, case, name, last[name])


def check(tools: Path, mlir_opt: Path, case: Path) -> None:
    opt_tool = tools / "opt-tool"
    levels = [("import", output(opt_tool, GENERIC, text=imported(tools, case)))]
    try:
        for name in ["shape-inference", *TO_CORE, *TO_LOOPS]:
            levels.append((name, output(opt_tool, f"--{name}", GENERIC, text=levels[-1][1], refusable=case)))
    except Refused:
        check_levels(tools, mlir_opt, case, levels)
        raise
    check_levels(tools, mlir_opt, case, levels)


def main() -> int:
    tools = Path(sys.argv[1])
    mlir_opt = Path(sys.argv[2])
    return check_all(sys.argv[3:], lambda case: check(tools, mlir_opt, case))


if __name__ == "__main__":
    sys.exit(main())
