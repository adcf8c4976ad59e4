"""Gradients of loops and branches, in both generations of control flow."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf
from harness import Graph, graph_case


def nested_control_flow(g: Graph) -> None:
    x = g.floats(3)
    count = g.input(3, 1, 0)

    def repeat(times: tf.Tensor, step: Callable[..., tf.Tensor], start: tf.Tensor) -> tf.Tensor:
        return tf.while_loop(lambda i, _: i < times, lambda i, y: (i + 1, step(i, y)), (0, start))[1]

    def damp(_: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
        return tf.tanh(y * x)

    def branch(i: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
        return tf.cond(tf.equal(i % 2, 0), lambda: repeat(2, damp, y), lambda: tf.sin(y) * y)

    loops = repeat(count, lambda i, y: repeat(i + 1, lambda j, z: repeat(j + 1, damp, z), y) + x, x)
    for y in (loops, repeat(count, branch, x), tf.cond(count > 1, lambda: repeat(count, branch, x), lambda: x * x)):
        g.expect(y, tf.gradients(y, x))


@graph_case()
def nested_gradients(g: Graph) -> None:
    """Loops and branches three deep, whose saved values are lists of lists and of optionals."""
    nested_control_flow(g)


@graph_case(dataflow=True)
def dataflow_nested_gradients(g: Graph) -> None:
    """Loops and branches three deep, whose saved values are on stacks."""
    nested_control_flow(g)


@graph_case()
def second_gradients(g: Graph) -> None:
    """The gradient of a gradient adds up lists of lists, and makes zeros like them."""
    x = g.floats(2)
    count = g.input(2, 1)

    def inner(y: tf.Tensor) -> tf.Tensor:
        return tf.while_loop(lambda j, _: j < count, lambda j, z: (j + 1, tf.sin(z) * x), (0, y))[1]

    y = tf.while_loop(lambda i, _: i < count, lambda i, y: (i + 1, inner(y)), (0, x))[1]
    [first] = tf.gradients(y, x)
    g.expect(first, tf.gradients(first * y, x))


@graph_case(dataflow=True)
def dataflow_array_gradients(g: Graph) -> None:
    """Gradient arrays with two sources, slots that are read twice and never, and splits."""
    x = g.floats(4, 2)
    w = g.floats(2)
    y = tf.scan(lambda state, row: tf.tanh(state * w + row), x, w)
    g.expect(tf.gradients(y, [x, w]), tf.gradients(y[-1] * y[0], x))

    rows = tf.TensorArray(tf.float32, 4, clear_after_read=False).unstack(x)
    g.expect(tf.gradients(rows.read(1) * rows.read(1) + rows.gather([3, 1]), x))
    parts = tf.TensorArray(tf.float32, 2, infer_shape=False, clear_after_read=False).split(x, np.int64([1, 3]))
    g.expect(tf.gradients(parts.read(1) ** 2, x), tf.gradients(tf.sin(parts.concat()), x))


@graph_case()
def loop_changes_rank(g: Graph) -> None:
    """A sum that starts as a scalar, and a value that gains an axis in each step."""
    x = tf.reshape(g.input(np.arange(6, dtype=np.float32), np.full(6, 50, np.float32)), [3, 2])
    anything = [tf.TensorShape(None)]
    g.expect(tf.while_loop(lambda total: tf.reduce_sum(total) < 100, lambda total: [total + x], [0.0], anything))
    g.expect(tf.while_loop(lambda y: tf.rank(y) < 5, lambda y: [tf.stack([y, y + 1])], [x], anything))


@graph_case()
def ragged_gradients(g: Graph) -> None:
    """The gradient of `map_fn` over a ragged tensor passes through lists of variants."""
    x = g.floats(5)
    rows = tf.RaggedTensor.from_row_splits(x, g.input(np.int64([0, 2, 2, 5])), validate=False)
    g.expect(tf.gradients(tf.map_fn(lambda row: tf.sin(row) * row, rows).flat_values ** 2, x))
    g.expect(tf.gradients(tf.map_fn(tf.reduce_prod, rows, fn_output_signature=tf.float32), x))
    nested = tf.RaggedTensor.from_row_splits(rows, g.input(np.int64([0, 1, 3])), validate=False)
    g.expect(tf.gradients(tf.map_fn(lambda part: part * part, nested).flat_values, x))
