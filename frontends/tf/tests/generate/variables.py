"""Models that write their variables. Each run of a case starts from what the one before has left."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow as tf
from harness import case, describe, save_run, v1

RUNS = [np.float32([1, -2, 3]), np.float32([-4, 5, 0.5]), np.float32([2, 2, -1])]


def save_objects(folder: Path, about: str | None, model: tf.Module, step: Callable[[tf.Tensor], dict]) -> None:
    signature = tf.function(step, input_signature=[tf.TensorSpec([3], name="x")])
    tf.saved_model.save(model, folder / "model", signature)
    (folder / "model" / "fingerprint.pb").unlink()
    describe(folder, about, model="model")
    for number, x in enumerate(RUNS):
        save_run(folder, number, {"x": x}, signature(x))


@case
def written_resources(folder: Path) -> None:
    """Assignments and scatters, in calls, loops and branches, with reads between them."""
    model = tf.Module()
    model.total = tf.Variable([1.0, 2.0, 3.0], name="total")
    model.calls = tf.Variable(0, name="calls")
    model.rows = tf.Variable(np.arange(1, 13, dtype=np.float32).reshape(4, 3), name="rows")
    model.history = tf.Variable([0.5], shape=[None], name="history")
    model.weight = tf.Variable(2.0)
    model.generator = tf.random.Generator.from_seed(7)

    @tf.function
    def accumulate(x: tf.Tensor) -> None:
        for value in x:
            if value > 0:
                model.total.assign_add(x * model.weight)
            else:
                model.total.assign_sub(model.total / 4)

    def step(x: tf.Tensor) -> dict:
        before = model.total.read_value()
        accumulate(x)
        row = tf.raw_ops.ResourceCountUpTo(resource=model.calls.handle, limit=9, T=tf.int32)
        twice = tf.IndexedSlices(tf.stack([x, x + 7]), [row, row])
        for write in ("add", "mul", "div", "sub", "max"):
            getattr(model.rows, f"scatter_{write}")(twice)
        model.rows.scatter_min(tf.IndexedSlices(tf.constant(11.0), [3]))
        model.rows.scatter_nd_add([[3, row]], x[:1])
        model.rows[1:3, 0].assign(x[1:])
        model.history.assign(tf.concat([model.history, x[:2]], 0))
        noise = model.generator.normal([5]) + model.generator.uniform([5])
        return {"before": before, "after": model.total, "rows": model.rows, "history": model.history, "noise": noise}

    save_objects(folder, written_resources.__doc__, model, step)


@case
def unseen_writes(folder: Path) -> None:
    """No output reads one variable, another is always set before it is read, and a third is never really written."""
    model = tf.Module()
    model.unread, model.scratch, model.kept = (tf.Variable([1.0, 2.0, 3.0]) for _ in range(3))

    def step(x: tf.Tensor) -> dict:
        tf.raw_ops.ResourceApplyGradientDescent(var=model.unread.handle, alpha=0.1, delta=x)
        model.scratch.assign(x * 2)
        tf.cond(tf.identity(False), lambda: model.kept.assign(x), lambda: x)
        return {"y": model.scratch + model.kept}

    save_objects(folder, unseen_writes.__doc__, model, step)


@case
def written_references(folder: Path) -> None:
    """TensorFlow 1's variables, written in a branch and in a loop, and given first values by the init op."""
    v1.disable_control_flow_v2()
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [3])
        mean, total = (v1.Variable([1.0, 2.0, 3.0], use_resource=False) for _ in range(2))
        count = v1.Variable(10.0, use_resource=False, collections=[v1.GraphKeys.LOCAL_VARIABLES])
        updated = tf.cond(x[0] > 0, lambda: v1.assign_sub(mean, (mean - x) / 2), lambda: mean)

        def body(i: tf.Tensor) -> tf.Tensor:
            with tf.control_dependencies([v1.scatter_add(total, [i], [total[0] + x[i]])]):
                return i + 1

        with tf.control_dependencies(tf.while_loop(lambda i: i < 3, body, [0])):
            outputs = {"mean": updated, "total": total + 0.0, "count": v1.assign_add(count, 1.0)}
        session.run([v1.global_variables_initializer(), count.initializer])
        builder = v1.saved_model.Builder(str(folder / "model"))
        signatures = {"serving_default": v1.saved_model.predict_signature_def({"x": x}, outputs)}
        builder.add_meta_graph_and_variables(session, ["serve"], signatures, main_op=count.initializer)
        builder.save()
        describe(folder, written_references.__doc__, model="model")
        for number, value in enumerate(RUNS):
            save_run(folder, number, {"x": value}, session.run(outputs, {x: value}))
    v1.enable_control_flow_v2()


@case
def fed_behind_a_queue(folder: Path) -> None:
    """One result of a queue and a tensor further on are fed, and the placeholder that led there is pruned."""
    with tf.Graph().as_default() as graph, v1.Session() as session:
        _, batch = v1.FIFOQueue(4, [tf.string, tf.float32]).dequeue(name="next")
        scale = tf.exp(v1.placeholder(tf.float32, []), "scale")
        y = tf.identity(tf.reduce_sum(batch, -1) * scale, "y")
        (folder / "model.pb").write_bytes(graph.as_graph_def().SerializeToString(deterministic=True))
        describe(folder, fed_behind_a_queue.__doc__, model="model.pb", outputs=["y"], feed=["next:1", "scale"])
        for number, value in enumerate([RUNS[0], np.stack(RUNS)]):
            inputs = {"next:1": value, "scale": np.float32(3)}
            save_run(folder, number, inputs, {"y": session.run(y, {batch: value, scale: 3})})
