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


@graph_case()
def unwritten_slots(g):
    """An unwritten slot has the shape that the reading op gives, before that of other items."""
    x, shape = tf.ensure_shape(g.floats(3, 2), [None, 2]), g.input([5, 2], [-1, 2], [1, -1])
    for declared in ([-1, 2], -1):
        items = apply("TensorListSetItem", apply("TensorListReserve", declared, 3, **F32), 1, x)
        g.op("TensorListGetItem", items, 0, [5, 2], **F32)
        g.op("TensorListGetItem", items, g.input(0, 2, 1), shape if declared != -1 else [5, 2], **F32)
        g.expect(apply("TensorListPopBack", items, [4, 2], **F32)[1])
        g.op("TensorListGather", items, [2, 0], [4, 2], **F32)
        g.op("TensorListConcatV2", items, -1, np.int64([1, 3, 2]), **F32)
        g.op("TensorListConcatV2", items, [-1, -1], np.int64([4]), **F32)
        g.op("TensorListGather", apply("TensorListSetItem", items, 0, x[:1]), [2, 0], -1, **F32)


def list_settings(g):
    x = g.floats(2)
    steps, bound = g.faults(3, 4), g.faults(3, 0)

    def push(i, items):
        pushed = lambda: apply("TensorListPushBack", items, x)  # noqa: E731
        return i + 1, tf.cond(i >= 0, pushed, lambda: items)

    items = tf.while_loop(lambda i, _: i < steps, push, (0, apply("EmptyTensorList", [-1], bound, **F32)))[1]
    g.op("TensorListStack", items, g.faults([2], [3]), **F32)
    g.op("TensorListElementShape", items, shape_type=tf.int32)
    # A list of zeros forgets the bound, and a sum knows what either term does.
    g.op("TensorListLength", apply("TensorListPushBack", apply("ZerosLike", items), x))
    unshaped = apply("TensorListFromTensor", tf.ones([3, 2]), -1)
    g.op("TensorListElementShape", unshaped, shape_type=tf.int64)
    g.op("TensorListElementShape", apply("AddN", [unshaped, items]), shape_type=tf.int32)
    g.errors = ["max_num_elements", "element shape"]


@graph_case()
def functional_list_settings(g):
    """A list keeps its bound and its declared shape through If and While."""
    list_settings(g)


@graph_case(dataflow=True)
def dataflow_list_settings(g):
    """A list keeps its bound and its declared shape through Switch and Merge."""
    list_settings(g)


@graph_case(dataflow=True)
def arrays_by_handle(g):
    """Writes to a TensorArray that only control edges or other data order: in a row, in a loop and in a branch."""
    x, n = g.floats(2), g.input(3, 0, 2)

    array = tf.TensorArray(tf.float32, 2)
    first, second = array.write(0, x), array.write(1, x * 2)
    with tf.control_dependencies([first.flow]):
        g.expect(second.stack())

    looped = tf.TensorArray(tf.float32, 3, element_shape=[2])

    def step(i):
        def write():
            with tf.control_dependencies([looped.write(i, x + tf.cast(i, tf.float32)).flow]):
                return i + 1

        return tf.cond(tf.not_equal(i, 1), write, lambda: i + 1)

    done = tf.while_loop(lambda i: i < n, step, [0])
    g.expect(looped.gather(tf.range(3) + 0 * tf.reshape(done, [])))


@graph_case(dataflow=True)
def array_slots(g):
    """A slot of a TensorArray is written once, not after it is read, and with `clear_after_read` is read once."""
    x = g.floats(3, 2)

    def new(**options):
        return tf.TensorArray(tf.float32, 3, element_shape=[2], **options)

    g.expect(new().write(0, x[0]).write(g.faults(1, 0), x[1]).stack())
    g.expect(new().scatter(g.faults([2, 0], [2, 2]), x[:2]).stack())
    g.expect(new().write(1, x[0]).scatter(g.faults([2, 0], [0, 1]), x[:2]).stack())

    rows, stride = new().unstack(x), g.faults(1, 0)
    g.expect(tf.while_loop(lambda i, _: i < 3, lambda i, total: (i + 1, total + rows.read(i * stride)), (0, x[0]))[1])
    g.expect(new().unstack(x).gather(g.faults([0, 2, 1], [1, 0, 1], [0, 2, 2])))

    kept = new(clear_after_read=False)
    with tf.control_dependencies([kept.read(0)]):
        g.expect(kept.write(g.faults(1, 0), x[0]).stack())

    uniform = tf.TensorArray(tf.float32, 2).write(0, x[:1]).write(1, x[: g.faults(1, 2)])
    g.expect(uniform.read(1))
    g.errors = ["already been written", "twice", "already been read", "infer_shape"]
