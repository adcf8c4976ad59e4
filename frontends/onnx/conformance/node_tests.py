"""Runs ONNX's node tests on the `tenon` package. Exactly those in expected_failures.txt may fail, as listed."""

import argparse
import os
import signal
import sys
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import onnx
import tenon
import tenon.backend
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner

OUTCOMES = ["passed", "refused", "wrong"]
SECONDS_PER_TEST = 60


def expected_failures() -> dict[str, str]:
    """Each listed test's outcome. The comment above a group of them is its reason."""
    lines = Path(__file__).with_name("expected_failures.txt").read_text(encoding="utf-8").splitlines()
    entries = (line.split() for line in lines if line and not line.startswith("#"))
    return {name: outcome for outcome, name in entries}


def arrays(values: list[Any]) -> list[Any]:
    return [onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value for value in values]


def attempt(test: Any, backend: str) -> str:
    try:
        prepared = tenon.backend.prepare(test.model, "CPU", backend=backend)
        results = [list(prepared.run(arrays(inputs))) for inputs, _ in test.data_sets]
    except tenon.Error:
        return "refused"
    try:
        for got, (_, expected) in zip(results, test.data_sets, strict=True):
            Runner.assert_similar_outputs(arrays(expected), got, rtol=test.rtol, atol=test.atol)
    except (AssertionError, AttributeError, TypeError):
        return "wrong"
    return "passed"


def isolated(test: Any, backend: str) -> str:
    """Runs a test in a child process, so that a crash or a hang is one test's outcome."""
    child = os.fork()
    if child == 0:
        signal.alarm(SECONDS_PER_TEST)
        try:
            os._exit(OUTCOMES.index(attempt(test, backend)))
        finally:
            os._exit(len(OUTCOMES))
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return OUTCOMES[status] if 0 <= status < len(OUTCOMES) else "crashed"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["jit", "interp"], default="jit")
    backend = parser.parse_args().backend
    warnings.simplefilter("ignore")

    expected = expected_failures()
    outcomes = {test.name: isolated(test, backend) for test in load_model_tests(kind="node")}
    surprises = 0
    for name in sorted(outcomes.keys() | expected.keys()):
        found, wanted = outcomes.get(name, "absent"), expected.get(name, "passed")
        if found != wanted:
            surprises += 1
            print(f"{name}: {found}, but expected to be {wanted}")
    print(", ".join(f"{count} {outcome}" for outcome, count in Counter(outcomes.values()).most_common()))
    return 1 if surprises else 0


if __name__ == "__main__":
    sys.exit(main())
