"""Control flow in both of its spellings, tensor lists and gradients."""

import numpy as np
import tensorflow as tf
from harness import apply, case, describe, graph_case, save_run, v1
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

F32 = {"element_dtype": tf.float32}


def branches_and_loops(g):
    x, n = g.floats(4, 2), g.input(3, 0, 4, 9)
    is_odd = tf.equal(n % 2, 1)
    # Two conditionals with one predicate, the second of which needs the first.
    first, second = tf.cond(is_odd, lambda: (x + 1, x[:1]), lambda: (x, x * 2))
    g.expect(tf.cond(is_odd, lambda: first * second, lambda: tf.cond(is_odd, lambda: x, lambda: -second)))

    def step(i, total):
        inner = tf.while_loop(lambda j, _: j < i, lambda j, y: (j + 1, y + x[j % 4]), (0, total))[1]
        return i + 1, tf.cond(is_odd, lambda: inner * 0.5, lambda: inner)

    # A loop inside a branch, with a conditional whose predicate is invariant.
    g.expect(tf.cond(n > 0, lambda: tf.while_loop(lambda i, _: i < n, step, (0, x[0]))[1], lambda: x[1]))
    invariants = (tf.TensorShape([]), tf.TensorShape([None, None]))
    g.expect(tf.while_loop(lambda i, _: i < n, lambda i, y: (i + 1, tf.concat([y, y[-1:] + 1], 0)), (0, x), invariants))
    g.expect(tf.map_fn(lambda row: tf.map_fn(tf.square, row), x), tf.scan(lambda a, b: a * b, x, reverse=True))
    with tf.control_dependencies([v1.assert_less(n, 5, message="too many {steps}")]):
        g.expect(tf.identity(n))
    g.errors = ["too many {steps}"]


@graph_case()
def functional_control_flow(g):
    """If and While, nested both ways, with an assertion that the last run fails."""
    branches_and_loops(g)


@graph_case(dataflow=True)
def dataflow_control_flow(g):
    """Switch, Merge, Enter and Exit, nested both ways, with an assertion that the last run fails."""
    branches_and_loops(g)


@case
def frozen_function(folder):
    """A function whose Case, If and While were lowered to dataflow by freezing it."""
    weights = tf.Variable([1.5, -2.0])

    @tf.function(input_signature=[tf.TensorSpec([None, 2], name="x"), tf.TensorSpec([], tf.int32, name="n")])
    def model(x, n):
        for i in tf.range(n):
            x = tf.switch_case(i, [lambda x=x: x * weights, lambda x=x: x + 1, lambda x=x: -x])
            if tf.reduce_sum(x) > 0:
                x = x - weights
        return x

    frozen = convert_variables_to_constants_v2(model.get_concrete_function())
    graph_def, output = frozen.graph.as_graph_def(), frozen.outputs[0].name
    graph_def.ClearField("library")
    (folder / "model.pb").write_bytes(graph_def.SerializeToString(deterministic=True))
    describe(folder, frozen_function.__doc__, model="model.pb", outputs=[output])
    for number, n in enumerate((0, 5)):
        inputs = {"x": np.float32([[1, 2], [3, -4]]), "n": np.int32(n)}
        save_run(folder, number, inputs, {output: model(**inputs)})


@graph_case()
def tensor_lists(g):
    """Every list op, with unwritten slots, items of several shapes and empty lists."""
    x, at = tf.ensure_shape(g.floats(4, 2), [None, 2]), g.input([3, 0], np.zeros(0, np.int32))
    lengths = g.input([1, 0, 3], dtype=tf.int64)

    def stacked(items):
        g.op("TensorListStack", items, [2], **F32)

    full = apply("TensorListFromTensor", x, [2])
    sparse = apply("TensorListScatterV2", x[: tf.size(at)], at, [2], 4)
    stacked(sparse)
    stacked(apply("TensorListScatter", x[:2], [4, 1], -1))
    stacked(apply("TensorListScatterIntoExistingList", full, x[:2], [4, 0]))
    stacked(apply("TensorListScatterV2", x, tf.range(tf.shape(x)[0]), -1, g.input(4, 6)))
    stacked(apply("TensorListResize", full, g.input(2, 6)))
    stacked(apply("TensorListSetItem", full, 5, x[0], resize_if_index_out_of_bounds=True))
    stacked(apply("TensorListConcatLists", sparse, full, **F32))
    stacked(apply("AddN", [sparse, apply("ZerosLike", full), apply("TensorListSetItem", sparse, 1, x[2])]))
    shorter, last = apply("TensorListPopBack", apply("TensorListPushBack", sparse, x[1]), -1, **F32)
    g.expect(last)
    g.op("TensorListLength", shorter)
    g.op("TensorListGetItem", sparse, 2, -1, **F32)
    g.op("TensorListGather", full, at, [2], **F32)
    g.op("TensorListGather", sparse, [0, 1], -1, **F32)
    g.op("TensorListElementShape", apply("TensorListReserve", [-1, 3], 2, **F32), shape_type=tf.int32)
    g.op("TensorListElementShape", apply("EmptyTensorList", -1, -1, **F32), shape_type=tf.int64)
    ragged = apply("TensorListSplit", x, [-1, 2], lengths)
    g.op("TensorListGetItem", ragged, 2, -1, **F32)
    g.op("TensorListConcat", ragged, **F32)
    g.op("TensorListConcatV2", apply("TensorListResize", ragged, 4), [-1, 2], tf.concat([lengths, [2]], 0), **F32)


@graph_case(dataflow=True)
def tensor_arrays(g):
    """Every TensorArray op, on arrays of fixed and of dynamic size."""
    x = g.floats(4, 2)
    fixed = tf.TensorArray(tf.float32, 5, element_shape=[2], clear_after_read=False).scatter(g.input([4, 0]), x[:2])
    g.expect(fixed.stack(), fixed.read(1), fixed.gather([4, 4, 2]), fixed.size())
    growing = tf.TensorArray(tf.float32, 0, dynamic_size=True, clear_after_read=False).unstack(x).write(4, x[0])
    g.expect(growing.stack(), growing.size())
    ragged = tf.TensorArray(tf.float32, 2, infer_shape=False, clear_after_read=False).split(x, g.input([1, 3]))
    g.expect(ragged.read(1))
    g.op("TensorArrayConcatV3", ragged.handle, ragged.flow, dtype=tf.float32)


@graph_case()
def gradients(g):
    """Gradients through a conditional, a loop and a scan."""
    x, n = g.floats(3, 2), g.input(3, 0)
    w = g.floats(2, 2)
    chosen = tf.cond(n > 0, lambda: tf.tanh(x @ w) * x, lambda: tf.exp(x[::-1]))
    looped = tf.while_loop(lambda i, _: i < n, lambda i, y: (i + 1, tf.sigmoid(y @ w + x[i])), (0, x))[1]
    scanned = tf.scan(lambda state, row: tf.nn.softplus(state * row), x)
    for y in (chosen, looped, scanned):
        g.expect(tf.gradients(tf.reduce_mean(y * y), x))
