"""Times file to first result with a warm compilation cache, beside ONNX Runtime: `warm_start.py CASE...`."""

from __future__ import annotations

import argparse
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from peers import model_of
from run import HERE, build_tenon, time_tenon, timed

ROUNDS = 5


def first_results(binary: Path, case: Path) -> list[float]:
    """The median seconds of ONNX Runtime, of Tenon without a cache, and of Tenon with a warm one. They take turns."""
    rounds = []
    with tempfile.TemporaryDirectory() as cache:
        fill = [binary, "compile", model_of(case), "--cache", cache, "--inputs", case / "0.in.npz"]
        subprocess.run([*map(str, fill)], check=True)
        for _ in range(ROUNDS):
            peer = timed([sys.executable, HERE / "peers.py", "onnxruntime", case, 1], threads=1)
            if not peer:
                sys.exit(f"ONNX Runtime failed on {case}")
            timings = [peer, time_tenon(binary, case, 1), time_tenon(binary, case, 1, "--cache", cache)]
            rounds.append([timing["first_result_s"] for timing in timings])
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path)
    parser.add_argument("--tenon", type=Path, help="time this executable instead of building one")
    args = parser.parse_args()

    binary = args.tenon or build_tenon()
    print("| case | ONNX Runtime, ms | Tenon without a cache, ms | with a warm one, ms | ratio |")
    print("| --- " * 5 + "|")
    ratios = []
    for case in args.cases:
        peer, cold, warm = first_results(binary, case)
        ratios.append(peer / warm)
        print(f"| {case.name} | {peer * 1e3:.0f} | {cold * 1e3:.0f} | {warm * 1e3:.0f} | {ratios[-1]:.2f} |")
    print(f"\ngeometric mean {statistics.geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()
