"""The table of workloads, and what their modules share."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from dialects import Arrays, Program

WORKLOADS: dict[str, tuple[Program, Arrays]] = {}


def normal(seed: int, *shape: int, scale: float = 1.0) -> np.ndarray:
    return (np.random.default_rng(seed).standard_normal(shape) * scale).astype(np.float32)


def workload(family: str, **inputs: np.ndarray) -> Callable[[Program], Program]:
    def register(program: Program) -> Program:
        WORKLOADS[f"{family}/{program.__name__}"] = program, inputs
        return program

    return register
