"""Builds Tenon, times it beside its peers, and prints each case's ratio to the fastest of them."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import report
from cases import EXPORTED_SETS, PLAIN_SETS, TARGET, prepare
from peers import PEERS, agrees, model_of
from report import Timing

HERE = Path(__file__).resolve().parent


def build_tenon() -> Path:
    subprocess.run(["cargo", "build", "--release", "--package", "tenon-cli"], cwd=HERE, check=True)
    return TARGET / "release" / "tenon"


def timed(command: list[object], threads: int) -> Timing | None:
    """The command's last line as JSON, pinned to `threads` cores; None where it fails."""
    cores = sorted(os.sched_getaffinity(0))[-threads:]
    done = subprocess.run(
        [*map(str, command)], capture_output=True, text=True, preexec_fn=lambda: os.sched_setaffinity(0, cores)
    )
    return dict(json.loads(done.stdout.splitlines()[-1])) if done.returncode == 0 else None


def time_tenon(binary: Path, case: Path, threads: int, *options: str) -> Timing:
    """Ends the benchmark unless the results of the timed code are right."""
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch) / "out.npz"
        flags = ["--inputs", case / "0.in.npz", "--threads", threads, "--json", "--output", output]
        timing = timed([binary, "bench", model_of(case), *flags, *options], threads)
        if timing and agrees(case, [np.load(output)[name] for name in np.load(case / "0.out.npz").files]):
            return timing
    sys.exit(f"Tenon failed or was wrong on {case}")


def measure(binary: Path, case: Path, threads: int, rounds: int) -> dict[str, Timing]:
    """Each engine's best round. Rounds alternate between engines, so that drift hits all alike."""
    best: dict[str, Timing] = {}
    for _ in range(rounds):
        timings = {peer: timed([sys.executable, HERE / "peers.py", peer, case, threads], threads) for peer in PEERS}
        for engine, timing in (timings | {"tenon": time_tenon(binary, case, threads)}).items():
            if timing:
                earlier = best.get(engine, timing)
                best[engine] = {key: min(timing[key], earlier[key]) for key in ("median_s", "first_result_s")}
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--families", nargs="+", choices=PLAIN_SETS + EXPORTED_SETS, default=PLAIN_SETS)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--tenon", type=Path, help="time this executable instead of building one")
    parser.add_argument("--chart", type=Path, help="also write an SVG chart here")
    args = parser.parse_args()

    binary = args.tenon or build_tenon()
    cases = [case for family in args.families for case in prepare(family)]
    record = {f"{c.parent.name}/{c.name}": measure(binary, c, args.threads, args.rounds) for c in cases}
    print("median ms (ms from file to first result); - where a peer cannot run the case\n")
    print(report.table(record, list(PEERS)), report.summary(record, list(PEERS)), sep="\n\n")
    if args.chart:
        args.chart.write_text(report.chart(record), encoding="utf-8")


if __name__ == "__main__":
    main()
