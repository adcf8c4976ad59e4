"""The random ops with seeds, which must give TensorFlow's own numbers."""

from pathlib import Path

import numpy as np
import tensorflow as tf
from harness import Graph, case, graph_case
from variables import save_objects


@graph_case()
def stateless_draws(g: Graph) -> None:
    """Each distribution and type, by a seed and by a key, in sizes that end inside a block."""
    seed = tf.ensure_shape(g.input([1, 2], [-5, 2**31 - 1]), [2])
    shape = tf.ensure_shape(g.input([3, 23], [0, 2]), [2])
    for dtype in (tf.float32, tf.float64):
        for name in ("StatelessRandomUniform", "StatelessRandomNormal", "StatelessTruncatedNormal"):
            g.op(name, shape, seed, dtype)
    for dtype in (tf.float16, tf.bfloat16):
        g.expect(tf.random.stateless_uniform([7], seed, dtype=dtype))
    for dtype in (tf.int32, tf.int64):
        g.expect(tf.random.stateless_uniform(shape, seed, -7, 1000, dtype))
        g.expect(tf.random.stateless_uniform([5], seed, None, None, dtype))
    g.expect(tf.random.stateless_normal([6], tf.random.fold_in(seed, 3)), tf.random.split(seed))
    g.expect(tf.random.experimental.stateless_shuffle(g.floats(9, 2), seed))
    g.expect(tf.random.stateless_categorical(g.floats(2, 5), 7, seed))
    # The counter's low half wraps after the first block.
    g.op("StatelessRandomUniformV2", [9], g.input(np.uint64([5])), g.input(np.uint64([2**64 - 1, 3])), 1)


@graph_case()
def seeded_draws(g: Graph) -> None:
    """Each op with a seed advances from run to run, by the size of what it drew, and in a loop from step to step."""
    shape = tf.ensure_shape(g.input([2, 3], [0, 1], [5, 1], [1, 7]), [2])
    for name in ("RandomUniform", "RandomStandardNormal", "TruncatedNormal"):
        g.op(name, shape, tf.float32, 3, 4)
        g.op(name, shape, tf.float64, 0, -2)
    g.op("RandomUniformInt", shape, -3, 50, 5, 6)
    g.op("RandomShuffle", tf.range(shape[0] + 5), 7, 8)
    for dtype in (np.float32, np.float64):
        g.op("Multinomial", g.floats(2, 5, dtype=dtype), shape[1], 9, 10)

    def step(i: tf.Tensor, total: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return i + 1, total * 2 + noise()

    g.expect(tf.while_loop(lambda i, _: i < shape[0], step, (0, tf.zeros(3)), parallel_iterations=1)[1])


def noise() -> tf.Tensor:
    return tf.raw_ops.RandomUniform(shape=[3], dtype=tf.float32, seed=11, seed2=12)


@case
def seeded_calls(folder: Path) -> None:
    """Each call of a function has its own generator."""
    draw = tf.function(noise)
    save_objects(folder, seeded_calls.__doc__, tf.Module(), lambda x: {"first": draw() + x, "second": draw()})
