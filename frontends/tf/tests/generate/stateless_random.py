"""The random ops that must give TensorFlow's own numbers."""

import numpy as np
import tensorflow as tf
from harness import Graph, graph_case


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
