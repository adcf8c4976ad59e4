"""The sets `odd_control` and `odd_fused`: programs of the same kinds, whose sizes are no multiple of any vector."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from dialects import Array, Dialect

from .registry import normal, workload


@workload("odd_control", frames=normal(101, 211, 1, 19), hidden=normal(102, 1, 45), cell=normal(103, 1, 45))
def lstm(x: Dialect, frames: Array, hidden: Array, cell: Array) -> Sequence[Array]:
    w = x.const(normal(104, 19, 180, scale=0.2))
    u = x.const(normal(105, 45, 180, scale=0.1))
    bias = x.const(normal(106, 180))

    def step(h: Array, c: Array, frame: Array) -> Sequence[Array]:
        keep, write, show, new = x.split(frame @ w + h @ u + bias, 4)
        c = x.sigmoid(keep) * c + x.sigmoid(write) * x.tanh(new)
        h = x.sigmoid(show) * x.tanh(c)
        return h, c, h

    return list(x.scan(step, [hidden, cell], frames))


@workload("odd_control", orders=np.random.default_rng(107).integers(0, 3, 1501, dtype=np.int32), state=normal(108, 83))
def machine(x: Dialect, orders: Array, state: Array) -> Sequence[Array]:
    branches: list[Callable[[Array], Array]] = [
        lambda v: x.tanh(v) + 0.5,
        lambda v: v - x.mean(v, 0, True),
        lambda v: x.maximum(v * 0.75, -1.0) + 0.125,
    ]

    def step(v: Array, order: Array) -> Sequence[Array]:
        v = x.switch(order, branches, v)
        return v, x.max(v, 0, False)

    return list(x.scan(step, [state], orders))


@workload("odd_control", scores=normal(109, 333, 23), start=normal(110, 23))
def forward(x: Dialect, scores: Array, start: Array) -> Sequence[Array]:
    transition = x.const(normal(111, 23, 23))

    def step(belief: Array, score: Array) -> Sequence[Array]:
        paths = x.reshape(belief, [23, 1]) + transition
        best = x.max(paths, 0, False)
        total = x.log(x.sum(x.exp(paths - best), 0, False)) + best + score
        total = total - x.max(total, 0, False)
        return total, total

    return list(x.scan(step, [start], scores))


@workload("odd_control", readings=normal(112, 777, 3, 5), state=normal(113, 3, 11))
def observer(x: Dialect, readings: Array, state: Array) -> Sequence[Array]:
    motion = x.const(normal(114, 11, 11, scale=0.15))
    sensor = x.const(normal(115, 11, 5, scale=0.15))
    gain = x.const(normal(116, 5, 11, scale=0.15))

    def step(v: Array, reading: Array) -> Sequence[Array]:
        v = v @ motion
        v = v + x.minimum(x.maximum(reading - v @ sensor, -1.5), 1.5) @ gain
        return v, v

    return list(x.scan(step, [state], readings))


@workload("odd_control", squares=np.abs(normal(117, 601, scale=30)) + 0.5)
def roots(x: Dialect, squares: Array) -> Sequence[Array]:
    def step(v: Array, _change: Array, count: Array) -> Sequence[Array]:
        new = v * 0.97 + squares / v * 0.03
        return new, x.max(x.abs(new - v), 0, False), count + 1

    start = [squares, x.const(np.float32(1)), x.const(np.int32(0))]
    return list(x.loop(lambda _v, change, count: (change > 1e-5) & (count < 900), step, start)[:1])


@workload("odd_control", state=normal(118, 1, 51), steps=np.array(101, np.int32))
def greedy(x: Dialect, state: Array, steps: Array) -> Sequence[Array]:
    table = x.const(normal(119, 199, 51))
    u = x.const(normal(120, 51, 51, scale=0.08))
    out = x.const(normal(121, 51, 199))

    def step(h: Array, count: Array) -> Sequence[Array]:
        return x.tanh(h @ u + x.take(table, x.argmax(h @ out, 1))), count + 1

    return list(x.loop(lambda _h, count: count < steps, step, [state, x.const(np.int32(0))])[:1])


@workload("odd_fused", hidden=normal(122, 331, 2 * 389))
def gated_swish(x: Dialect, hidden: Array) -> Sequence[Array]:
    gate, value = x.split(hidden + x.const(normal(123, 2 * 389)), 2)
    return [gate * x.sigmoid(gate) * value]


@workload("odd_fused", hidden=normal(124, 1999, 77), skip=normal(125, 1999, 77))
def rms_norm(x: Dialect, hidden: Array, skip: Array) -> Sequence[Array]:
    v = hidden + skip
    return [v / x.sqrt(x.mean(v * v, -1, True) + 1e-6) * x.const(normal(126, 77))]


@workload("odd_fused", logits=normal(127, 7001, 21, scale=3))
def log_softmax(x: Dialect, logits: Array) -> Sequence[Array]:
    shifted = logits - x.max(logits, -1, True)
    return [shifted - x.log(x.sum(x.exp(shifted), -1, True))]


@workload("odd_fused", table=normal(128, 1501, 173, scale=4))
def standardise(x: Dialect, table: Array) -> Sequence[Array]:
    centred = table - x.mean(table, 0, True)
    return [centred / x.sqrt(x.mean(centred * centred, 0, True) + 1e-5)]


@workload("odd_fused", points=normal(129, 2003, 1, 3), centres=normal(130, 1, 37, 3))
def nearest(x: Dialect, points: Array, centres: Array) -> Sequence[Array]:
    offsets = points - centres
    return [x.argmax(0.0 - x.sum(offsets * offsets, -1, False), 1)]


@workload("odd_fused", pixels=np.abs(normal(131, 301, 299, 3)))
def tone_map(x: Dialect, pixels: Array) -> Sequence[Array]:
    lit = pixels * x.const(np.abs(normal(132, 3)) + 0.5)
    mapped = lit / (lit + 1.0)
    return [x.where(mapped < 0.003, mapped * 12.92, x.exp(x.log(mapped + 1e-6) * 0.4167) * 1.055 - 0.055)]
