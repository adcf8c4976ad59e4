"""Runs ONNX's node tests on the `tenon` package. Exactly those in expected_failures.txt may fail, as listed."""

import argparse
import os
import signal
import sys
import traceback
import warnings
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import tenon
import tenon.backend
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner

# A child's exit status is the position of its outcome. The last two are never expected.
OUTCOMES = ["passed", "refused", "random", "inexact", "wrong", "crashed"]
SECONDS_PER_TEST = 60

# Over this many runs, a frequency strays from its probability by more than the bound less than once in 10^9 times.
DRAWS = 500
FREQUENCY_BOUND = 0.15


class Expectation(NamedTuple):
    outcome: str = "passed"
    atol: float = 0.0


def expected_failures() -> dict[str, Expectation]:
    """What each listed test must do. The comment above a group of them is its reason."""
    lines = Path(__file__).with_name("expected_failures.txt").read_text(encoding="utf-8").splitlines()
    entries = (line.split() for line in lines if line and not line.startswith("#"))
    expected = {name: Expectation(outcome, *map(float, atol)) for outcome, name, *atol in entries}
    for name, expectation in expected.items():
        if expectation.outcome not in ("refused", "random", "inexact"):
            raise ValueError(f"{name} cannot be expected to be {expectation.outcome}")
    return expected


def arrays(values: list[Any]) -> list[Any]:
    return [onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value for value in values]


def is_close(got: Any, expected: Any, rtol: float, atol: float) -> bool:
    """Compares tensors as ONNX's runner does. That cannot take every sequence, so those are taken apart here."""
    if expected is None or got is None:
        return got is expected
    if isinstance(expected, list) or isinstance(got, list):
        if not (isinstance(expected, list) and isinstance(got, list) and len(got) == len(expected)):
            return False
        return all(is_close(*pair, rtol, atol) for pair in zip(got, expected, strict=True))
    try:
        Runner.assert_similar_outputs([np.asarray(expected)], [got], rtol=rtol, atol=atol)
    except AssertionError:
        return False
    return True


def has_right_distribution(test: Any, prepared: Any) -> bool:
    """Holds the many results of a Bernoulli or a training Dropout against that operator's definition."""
    [(inputs, expected)] = test.data_sets
    inputs = arrays(inputs)
    runs = [list(prepared.run(inputs)) for _ in range(DRAWS)]
    types = [(array.dtype, array.shape) for array in arrays(expected)]
    if any([(array.dtype, array.shape) for array in run] != types for run in runs):
        return False
    x = inputs[0]
    results = np.stack([run[0] for run in runs])
    is_drawn = results != 0
    operators = {node.op_type for node in test.model.graph.node}
    if "Dropout" in operators:
        probability = 1 - inputs[1]
        drawn_value = x / probability
    else:
        # ONNX's expansion of Bernoulli gives 1 where the draw is *greater* than the probability.
        probability = 1 - x if "Greater" in operators else x
        drawn_value = 1
    masks_agree = len(types) == 1 or np.array_equal([run[1] for run in runs], is_drawn)
    values_agree = np.allclose(results, is_drawn * drawn_value, rtol=test.rtol, atol=0)
    return bool(masks_agree and values_agree and np.abs(is_drawn.mean(0) - probability).max() < FREQUENCY_BOUND)


def attempt(test: Any, backend: str, expectation: Expectation) -> str:
    """Any error but the refusal of a model is raised: a failed run, an internal error, a fault of this script."""
    try:
        prepared = tenon.backend.prepare(test.model, "CPU", backend=backend)
    except tenon.Error as error:
        if error.kind != "model":
            raise
        return "refused"
    results = [list(prepared.run(arrays(inputs))) for inputs, _ in test.data_sets]
    expected = [arrays(outputs) for _, outputs in test.data_sets]
    if expectation.outcome == "random":
        return "random" if has_right_distribution(test, prepared) else "wrong"
    if is_close(results, expected, test.rtol, test.atol):
        return "passed"
    if expectation.outcome == "inexact" and is_close(results, expected, test.rtol, expectation.atol):
        return "inexact"
    return "wrong"


def isolated(test: Any, backend: str, expectation: Expectation) -> str:
    """Runs a test in a child process, so that a crash or a hang is one test's outcome."""
    child = os.fork()
    if child == 0:
        signal.alarm(SECONDS_PER_TEST)
        outcome = "crashed"
        try:
            outcome = attempt(test, backend, expectation)
        except Exception:
            print(f"{test.name}: {traceback.format_exc()}", file=sys.stderr, flush=True)
        finally:
            os._exit(OUTCOMES.index(outcome))
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return OUTCOMES[status] if 0 <= status < len(OUTCOMES) else "crashed"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["jit", "interp"], default="jit")
    parser.add_argument("--only", default="", metavar="TEXT", help="run the tests whose names hold this")
    args = parser.parse_args()
    warnings.simplefilter("ignore")

    expected = {name: expectation for name, expectation in expected_failures().items() if args.only in name}
    outcomes = {}
    for test in load_model_tests(kind="node"):
        if args.only in test.name:
            outcomes[test.name] = isolated(test, args.backend, expected.get(test.name, Expectation()))
    surprises = 0
    for name in sorted(outcomes.keys() | expected.keys()):
        found = outcomes.get(name, "absent")
        wanted = expected.get(name, Expectation()).outcome
        if found != wanted:
            surprises += 1
            print(f"{name}: {found}, but expected to be {wanted}")
    print(", ".join(f"{count} {outcome}" for outcome, count in Counter(outcomes.values()).most_common()) or "no tests")
    return 1 if surprises or not outcomes else 0


if __name__ == "__main__":
    sys.exit(main())
