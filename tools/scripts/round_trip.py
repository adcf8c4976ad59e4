"""Checks that models survive as IR text: `round_trip.py TOOLS_DIR CASES_DIR...`.

A case's source text and its `core` text must each be a fixed point of `opt-tool`, and must pass the case's runs in
place of the model. Only a case whose every run is to be refused may stop short of a level, and only for the cause that
its `case.json` names.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path

from text_cases import Fault, check_all, check_runs, imported, output


def texts(tools: Path, case: Path) -> Iterator[tuple[str, bytes]]:
    """A model's text at each level."""
    source = imported(tools, case)
    yield "source", source
    yield "core", output(tools / "opt-tool", "--legalize", "--canonicalize", text=source, refusable=case)


def check(tools: Path, case: Path) -> None:
    for level, text in texts(tools, case):
        if output(tools / "opt-tool", text=text) != text:
            raise Fault(f"the {level} text is not a fixed point")
        check_runs(tools, case, level, text)


def main() -> int:
    tools = Path(sys.argv[1])
    return check_all(sys.argv[2:], lambda case: check(tools, case))


if __name__ == "__main__":
    sys.exit(main())
