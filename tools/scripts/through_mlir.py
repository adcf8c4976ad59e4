"""Passes every level of some models through `mlir-opt`: `through_mlir.py TOOLS_DIR MLIR_OPT CASES_DIR...`.

The generic form of a model's source text, and of the text after each pass, must parse there. Whatever `mlir-opt` then
prints, `opt-tool` must read back as the same program, and at the source and `core` levels must pass the case's runs.
"""

from __future__ import annotations

import re
import sys
from collections import Counter
from pathlib import Path

from round_trip import failed_runs, imported, run

TO_CORE = ["legalize", "inline", "canonicalize", "cse", "licm", "canonicalize"]
TO_LOOPS = ["fuse", "bufferize", "lower-to-loops", "vectorize"]
GENERIC, WITH_NAMES = "--mlir-print-op-generic", "--mlir-print-debuginfo"
SEPARATOR = b"\n// -----\n"
STRING = rb'"(?:[^"\\]|\\.)*"'
NODE = re.compile(rb" loc\((?:%s|unknown)(?:\(%s\))?\)" % (STRING, STRING))


class Fault(Exception):
    pass


def output(*command: str | Path, text: bytes) -> bytes:
    done = run(*command, text=text)
    if done.returncode:
        raise Fault(f"{Path(command[0]).name} fails: {done.stderr.decode(errors='replace')[:400]}")
    return done.stdout


def levels(opt_tool: Path, source: bytes) -> list[tuple[str, bytes]]:
    """The generic form at each level that a model reaches, by the pass that gives it."""
    reached = [("import", output(opt_tool, GENERIC, text=source))]
    for name in ["shape-inference", *TO_CORE, *TO_LOOPS]:
        done = run(opt_tool, f"--{name}", GENERIC, text=reached[-1][1])
        if done.returncode == 1:
            break
        if done.returncode:
            raise Fault(f"{name} crashes")
        reached.append((name, done.stdout))
    return reached


def parts(text: bytes) -> list[bytes]:
    return [part.strip() for part in text.split(SEPARATOR)]


def check(tools: Path, mlir_opt: Path, case: Path, source: bytes) -> list[str]:
    """The levels of a case, all of which survive."""
    names, texts = zip(*levels(tools / "opt-tool", source), strict=True)
    for flags in [], [GENERIC, WITH_NAMES], [WITH_NAMES]:
        command: list[str | Path] = [mlir_opt, "--allow-unregistered-dialect", "--split-input-file", *flags]
        printed = output(*command, text=SEPARATOR.join(texts))
        reread = output(tools / "opt-tool", "--split-input-file", GENERIC, text=printed)
        for name, before, after in zip(names, texts, parts(reread), strict=True):
            if after != (before if flags else NODE.sub(b"", before)).strip():
                raise Fault(f"after {name}, the program changes in mlir-opt {' '.join(flags)}")
    last = dict(zip(names, parts(printed), strict=True))
    for name in {"import", TO_CORE[-1]} & last.keys():
        if problem := failed_runs(tools, case, last[name]):
            raise Fault(f"after {name}: {problem}")
    return list(names)


def main() -> None:
    tools, mlir_opt, *folders = map(Path, sys.argv[1:])
    counts: Counter[str] = Counter()
    for case in sorted(meta.parent for folder in folders for meta in folder.rglob("case.json")):
        try:
            if source := imported(tools, case):
                counts.update(passed=1, texts=len(check(tools, mlir_opt, case, source)))
            else:
                counts.update(skipped=1)
        except Fault as fault:
            print(f"{case}: {fault}", flush=True)
            counts.update(failed=1)
    print(
        f"{counts['passed']} passed ({counts['texts']} texts), {counts['failed']} failed, {counts['skipped']} skipped"
    )
    sys.exit(1 if counts["failed"] or not counts["passed"] else 0)


if __name__ == "__main__":
    main()
