"""The sets `held_out_control` and `held_out_fused`: programs that Tenon is never tuned on.

They show what a user's own program may expect. Replace one that has been profiled.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from dialects import Array, Dialect

from .registry import normal, workload


@workload("held_out_control", forces=normal(201, 900, 29), position=normal(202, 29), speed=normal(203, 29))
def oscillators(x: Dialect, forces: Array, position: Array, speed: Array) -> Sequence[Array]:
    def pull(p: Array, v: Array, force: Array) -> Array:
        return force - p * p * p - v * 0.8

    def step(p: Array, v: Array, force: Array) -> Sequence[Array]:
        middle_p = p + v * 0.01
        middle_v = v + pull(p, v, force) * 0.01
        p = p + middle_v * 0.02
        return p, v + pull(middle_p, middle_v, force) * 0.02, p

    return list(x.scan(step, [position, speed], forces))


@workload("held_out_control", words=normal(204, 70, 1, 40), state=normal(205, 1, 40), memory=normal(206, 53, 40))
def attend(x: Dialect, words: Array, state: Array, memory: Array) -> Sequence[Array]:
    mix = x.const(normal(207, 40, 40, scale=0.1))

    def step(h: Array, word: Array) -> Sequence[Array]:
        weights = x.softmax(x.reshape(x.sum(memory * h, -1, False), [1, 53]) * 0.15)
        h = x.tanh(h @ mix + weights @ memory + word)
        return h, h

    return list(x.scan(step, [state], words))


@workload("held_out_control", costs=normal(208, 67, 67), rounds=np.array(60, np.int32))
def sinkhorn(x: Dialect, costs: Array, rounds: Array) -> Sequence[Array]:
    def step(plan: Array, count: Array) -> Sequence[Array]:
        plan = plan / x.sum(plan, 1, True)
        return plan / x.sum(plan, 0, True), count + 1

    return list(x.loop(lambda _plan, count: count < rounds, step, [x.exp(costs), x.const(np.int32(0))])[:1])


@workload("held_out_control", samples=normal(209, 4000, 6), level=np.abs(normal(210, 6)))
def compressor(x: Dialect, samples: Array, level: Array) -> Sequence[Array]:
    def step(envelope: Array, sample: Array) -> Sequence[Array]:
        rise = x.abs(sample) - envelope
        envelope = envelope + x.where(rise > 0.0, rise * 0.3, rise * 0.01)
        return envelope, sample / x.maximum(envelope, 0.5)

    return list(x.scan(step, [level], samples))


@workload("held_out_control", rewards=normal(211, 5, 91), moves=np.random.default_rng(212).integers(0, 91, (5, 91)))
def value_iteration(x: Dialect, rewards: Array, moves: Array) -> Sequence[Array]:
    def step(values: Array, _change: Array) -> Sequence[Array]:
        better = x.max(rewards + x.take(values, moves) * 0.97, 0, False)
        return better, x.max(x.abs(better - values), 0, False)

    start = [x.max(rewards, 0, False), x.const(np.float32(1))]
    return list(x.loop(lambda _values, change: change > 1e-4, step, start)[:1])


@workload("held_out_fused", logits=normal(213, 613, 357), targets=np.abs(normal(214, 613, 357, scale=0.01)))
def focal_loss(x: Dialect, logits: Array, targets: Array) -> Sequence[Array]:
    chance = x.sigmoid(logits)
    return [x.sum(targets * (1.0 - chance) * (chance - 1.0) * x.log(chance), -1, False)]


@workload("held_out_fused", left=normal(215, 1777, 150), right=normal(216, 1777, 150))
def cosine(x: Dialect, left: Array, right: Array) -> Sequence[Array]:
    lengths = x.sqrt(x.sum(left * left, -1, False) * x.sum(right * right, -1, False))
    return [x.sum(left * right, -1, False) / x.maximum(lengths, 1e-8)]


@workload("held_out_fused", frames=normal(217, 401, 1, 39))
def mixture(x: Dialect, frames: Array) -> Sequence[Array]:
    offsets = (frames - x.const(normal(218, 1, 27, 39))) * x.const(np.abs(normal(219, 1, 27, 39, scale=0.3)))
    return [x.softmax(x.sum(offsets * offsets, -1, False) * -0.5 + x.const(normal(220, 27)))]


@workload(
    "held_out_fused",
    weights=normal(221, 123457),
    slopes=normal(222, 123457),
    mean=normal(223, 123457),
    variance=np.abs(normal(224, 123457)),
)
def adam(x: Dialect, weights: Array, slopes: Array, mean: Array, variance: Array) -> Sequence[Array]:
    mean = mean * 0.9 + slopes * 0.1
    variance = variance * 0.999 + slopes * slopes * 0.001
    return [weights - mean * 0.01 / (x.sqrt(variance) + 1e-8), mean, variance]


@workload("held_out_fused", tokens=normal(225, 9, 101, 210), kept=normal(226, 9, 101, 1) > -0.5)
def masked_pool(x: Dialect, tokens: Array, kept: Array) -> Sequence[Array]:
    greatest = x.max(x.where(kept, tokens, -1e4), 1, False)
    return [greatest + x.mean(x.where(kept, x.maximum(tokens, 0.0), 0.0), 1, False)]
