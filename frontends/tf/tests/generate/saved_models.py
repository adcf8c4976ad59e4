"""SavedModels of both generations."""

import numpy as np
import tensorflow as tf
from harness import case, describe, save_run, v1

INPUTS = {"x": np.float32([[1, -2, 3]])}


@case
def saved_objects(folder):
    """TensorFlow 2: variables that share a name, one of them cut across shards, beside signatures that cannot run."""
    model = tf.Module()
    model.weights = [tf.Variable(np.arange(3 * n, dtype=np.float32).reshape(3, n) / n, name="w") for n in (2, 70)]
    model.table, model.calls = tf.Variable([[1, 2], [3, 4]], dtype=tf.int64), tf.Variable(0)
    signature = [tf.TensorSpec([None, 3], name="x")]

    @tf.function(input_signature=signature)
    def predict(x):
        row = tf.cast(x[0, 1] > 0, tf.int32)
        table = {"row": tf.gather(model.table, row), "cell": model.table.gather_nd([[1, row]])}
        return {"narrow": x @ model.weights[0], "wide": x @ model.weights[1], **table}

    @tf.function(input_signature=signature)
    def label(x):
        return {"score": x * 2, "text": tf.strings.as_string(x)}

    @tf.function(input_signature=signature)
    def count(x):
        model.calls.assign_add(1)
        return {"inverse": tf.linalg.inv(x)}

    options = tf.saved_model.SaveOptions(experimental_sharding_callback=tf.train.experimental.MaxShardSizePolicy(500))
    tf.saved_model.save(model, folder / "model", {"serving_default": predict, "label": label, "count": count}, options)
    (folder / "model" / "fingerprint.pb").unlink()
    describe(folder, saved_objects.__doc__, model="model")
    save_run(folder, 0, INPUTS, predict(**INPUTS))


@case
def saved_session(folder):
    """TensorFlow 1, as text: a partitioned reference variable, a resource variable, and a graph for another tag."""
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, 3])
        start, halves = v1.random_normal_initializer(seed=1), v1.fixed_size_partitioner(2, axis=1)
        w = v1.get_variable("w", [3, 5], initializer=start, partitioner=halves, use_resource=False)
        y = x @ tf.convert_to_tensor(w) + v1.get_variable("b", [5], initializer=start, use_resource=True)
        y = y * v1.placeholder_with_default(2.0, [])
        session.run(v1.global_variables_initializer())
        builder, saver = v1.saved_model.Builder(str(folder / "model")), v1.train.Saver()
        signature = v1.saved_model.predict_signature_def({"x": x}, {"y": y})
        builder.add_meta_graph_and_variables(session, ["train"], strip_default_attrs=True, saver=saver)
        builder.add_meta_graph(["serve"], {"predict": signature}, strip_default_attrs=True, saver=saver)
        builder.save(as_text=True)
        describe(folder, saved_session.__doc__, model="model")
        save_run(folder, 0, INPUTS, {"y": session.run(y, {x: INPUTS["x"]})})
