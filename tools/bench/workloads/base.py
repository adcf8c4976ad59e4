"""The sets `control` and `fused`: loops, branches and elementwise chains, at round sizes."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from dialects import Array, Dialect

from .registry import normal, workload


@workload("control", frames=normal(1, 256, 1, 32), state=normal(2, 1, 64))
def gru(x: Dialect, frames: Array, state: Array) -> Sequence[Array]:
    w, u, b = x.const(normal(3, 32, 192, scale=0.2)), x.const(normal(4, 64, 192, scale=0.1)), x.const(normal(5, 192))

    def step(h: Array, frame: Array) -> Sequence[Array]:
        (xz, xr, xn), (hz, hr, hn) = x.split(frame @ w + b, 3), x.split(h @ u, 3)
        z = x.sigmoid(xz + hz)
        h = z * h + (1.0 - z) * x.tanh(xn + x.sigmoid(xr + hr) * hn)
        return h, h

    return list(x.scan(step, [state], frames))


@workload("control", choices=np.random.default_rng(6).integers(0, 4, 2000, dtype=np.int32), state=normal(7, 128))
def switch(x: Dialect, choices: Array, state: Array) -> Sequence[Array]:
    branches: list[Callable[[Array], Array]] = [
        lambda v: v + 2.0,
        lambda v: v * 0.5,
        lambda v: x.abs(v) - 1.0,
        lambda v: x.minimum(v * v, 3.0) * 0.25,
    ]

    def step(v: Array, choice: Array) -> Sequence[Array]:
        v = x.switch(choice, branches, v)
        return v, x.sum(v, 0, False)

    return list(x.scan(step, [state], choices))


@workload("control", scores=normal(8, 400, 32), start=normal(9, 32))
def viterbi(x: Dialect, scores: Array, start: Array) -> Sequence[Array]:
    transition = x.const(normal(10, 32, 32))

    def step(best: Array, score: Array) -> Sequence[Array]:
        paths = x.reshape(best, [32, 1]) + transition
        return x.max(paths, 0, False) + score, x.argmax(paths, 0)

    return list(x.scan(step, [start], scores))


@workload("control", readings=normal(11, 1000, 1, 4), state=normal(12, 1, 8))
def tracker(x: Dialect, readings: Array, state: Array) -> Sequence[Array]:
    motion, sensor, gain = (
        x.const(normal(s, *shape, scale=0.15)) for s, shape in [(13, (8, 8)), (14, (8, 4)), (15, (4, 8))]
    )

    def step(v: Array, reading: Array) -> Sequence[Array]:
        v = v @ motion
        surprise = reading - v @ sensor
        v = v + x.where(x.abs(surprise) < 2.0, surprise, surprise * 0.1) @ gain
        return v, v

    return list(x.scan(step, [state], readings))


@workload("control", source=normal(16, 512))
def converge(x: Dialect, source: Array) -> Sequence[Array]:
    def step(v: Array, _change: Array, count: Array) -> Sequence[Array]:
        new = v * 0.98 + x.maximum(source - v * 0.01, source * 0.1) * 0.02
        return new, x.max(x.abs(new - v), 0, False), count + 1

    start = [source * 0.0, x.const(np.float32(1)), x.const(np.int32(0))]
    return list(x.loop(lambda _v, change, count: (change > 1e-5) & (count < 1000), step, start)[:1])


@workload("control", state=normal(17, 1, 64), steps=np.array(128, np.int32))
def decode(x: Dialect, state: Array, steps: Array) -> Sequence[Array]:
    table, u, out = x.const(normal(18, 256, 64)), x.const(normal(19, 64, 64, scale=0.08)), x.const(normal(20, 64, 256))

    def step(h: Array, count: Array) -> Sequence[Array]:
        return x.tanh(h @ u + x.take(table, x.argmax(h @ out, 1))), count + 1

    return list(x.loop(lambda _h, count: count < steps, step, [state, x.const(np.int32(0))])[:1])


@workload("fused", hidden=normal(21, 256, 1024), skip=normal(22, 256, 1024))
def bias_gelu(x: Dialect, hidden: Array, skip: Array) -> Sequence[Array]:
    v = hidden + x.const(normal(23, 1024))
    return [skip + v * 0.5 * (1.0 + x.tanh((v + v * v * v * 0.044715) * 0.7978845608))]


@workload("fused", hidden=normal(24, 512, 768), skip=normal(25, 512, 768))
def add_norm(x: Dialect, hidden: Array, skip: Array) -> Sequence[Array]:
    v = hidden + skip
    centred = v - x.mean(v, -1, True)
    return [
        centred / x.sqrt(x.mean(centred * centred, -1, True) + 1e-5) * x.const(normal(26, 768))
        + x.const(normal(27, 768))
    ]


@workload("fused", scores=normal(28, 4, 12, 128, 128), mask=normal(29, 4, 1, 1, 128) > -1)
def masked_softmax(x: Dialect, scores: Array, mask: Array) -> Sequence[Array]:
    return [x.softmax(x.where(x.tile(mask, [1, 12, 128, 1]), scores * 0.125, -1e4))]


@workload("fused", user=normal(30, 1, 128), items=normal(31, 4096, 128), known=normal(32, 4096, 1) > 0)
def tile_where(x: Dialect, user: Array, items: Array, known: Array) -> Sequence[Array]:
    users = x.tile(user, [4096, 1])
    return [x.sum(x.where(x.tile(known, [1, 128]), users * items, users * 0.1), -1, False)]


@workload("fused", first=np.abs(normal(33, 700, 4)).cumsum(-1), second=np.abs(normal(34, 700, 4)).cumsum(-1))
def box_overlap(x: Dialect, first: Array, second: Array) -> Sequence[Array]:
    a, b = x.split(first, 4), [x.reshape(c, [1, 700]) for c in x.split(second, 4)]
    width, height = (x.maximum(x.minimum(a[i + 2], b[i + 2]) - x.maximum(a[i], b[i]), 0.0) for i in (0, 1))
    both = width * height
    return [both / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - both)]


@workload("fused", raw=np.where(normal(35, 2048, 200) > 1.5, np.float32("nan"), normal(36, 2048, 200, scale=50)))
def features(x: Dialect, raw: Array) -> Sequence[Array]:
    filled = x.where(x.isnan(raw), x.const(normal(37, 200)), raw)
    scaled = (x.log(x.abs(filled) + 1.0) - x.const(normal(38, 200))) * x.const(normal(39, 200))
    return [x.minimum(x.maximum(scaled, -3.0), 3.0)]
