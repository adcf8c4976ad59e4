"""Prints peak memory beside ONNX Runtime's: `memory.py CASE...`. It needs Linux, and Tenon's Python package.

A figure is how far the resident peak of a fresh process grows over loading the model, five runs on one thread and, for
Tenon, the specialisation that these set off.
"""

from __future__ import annotations

import argparse
import multiprocessing
from collections.abc import Callable
from pathlib import Path

import numpy as np
from dialects import Arrays
from peers import model_of, onnxruntime

RUNS = 5

# It imports what it needs, and gives the work to measure.
Engine = Callable[[Path, Arrays], Callable[[], None]]


def in_onnxruntime(case: Path, inputs: Arrays) -> Callable[[], None]:
    load = onnxruntime(case, inputs, threads=1)

    def work() -> None:
        run = load()
        for _ in range(RUNS):
            run()

    return work


def in_tenon(case: Path, inputs: Arrays) -> Callable[[], None]:
    import tenon

    def work() -> None:
        model = tenon.Model(model_of(case), threads=1)
        for _ in range(RUNS):
            model.run(inputs)
        model.wait_for_specialization()
        model.run(inputs)

    return work


def resident_megabytes(field: str) -> float:
    lines = Path("/proc/self/status").read_text(encoding="utf-8").splitlines()
    kibibytes = next(line.split()[1] for line in lines if line.startswith(f"{field}:"))
    return int(kibibytes) * 1024 / 1e6


def growth(engine: Engine, case: Path) -> float:
    work = engine(case, dict(np.load(case / "0.in.npz")))
    before = resident_megabytes("VmRSS")
    work()
    return resident_megabytes("VmHWM") - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, nargs="+")
    print("| case | ONNX Runtime, MB | Tenon, MB | ratio |\n| --- | --- | --- | --- |")
    for case in parser.parse_args().cases:
        figures = []
        for engine in (in_onnxruntime, in_tenon):
            with multiprocessing.get_context("spawn").Pool(1) as process:
                figures.append(process.apply(growth, (engine, case)))
        theirs, ours = figures
        print(f"| {case.name} | {theirs:.0f} | {ours:.0f} | {ours / theirs:.2f} |")


if __name__ == "__main__":
    main()
