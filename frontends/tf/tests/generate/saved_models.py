"""SavedModels of both generations."""

import struct

import numpy as np
import tensorflow as tf
from harness import case, describe, save_run, v1
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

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
        return {"score": x * 2, "text": tf.strings.format("{}", x)}

    @tf.function(input_signature=signature)
    def count(x):
        model.calls.assign_add(1)
        return {"root": tf.linalg.sqrtm(x)}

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


def save_with_init_op(folder, about, build, collection=None):
    """`build` makes outputs of `x`, and an init op. It is named by a signature, or else by this collection."""
    path = str(folder / "model")
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, 3])
        outputs, init_op = build(x)
        session.run(v1.global_variables_initializer())
        builder = v1.saved_model.Builder(path)
        signatures = {key: v1.saved_model.predict_signature_def({"x": x}, {"y": y}) for key, y in outputs.items()}
        builder.add_meta_graph_and_variables(session, ["serve"], signatures, strip_default_attrs=True)
        builder.save()

    file = folder / "model" / "saved_model.pb"
    saved = SavedModel.FromString(file.read_bytes())
    graph = saved.meta_graphs[0]
    if collection:
        graph.collection_def[collection].node_list.value.append(init_op.name)
    else:
        graph.signature_def["__saved_model_init_op"].outputs["__saved_model_init_op"].name = init_op.name
    file.write_bytes(saved.SerializeToString(deterministic=True))
    (folder / "model" / "fingerprint.pb").unlink(missing_ok=True)
    record(folder, about)


def record(folder, about):
    """Saves what the model gives once TensorFlow has loaded it."""
    with tf.Graph().as_default(), v1.Session() as session:
        signature = v1.saved_model.load(session, ["serve"], str(folder / "model")).signature_def["serving_default"]
        y = session.run(signature.outputs["y"].name, {signature.inputs["x"].name: INPUTS["x"]})
    describe(folder, about, model="model")
    save_run(folder, 0, INPUTS, {"y": y})


def table_initializer():
    table = v1.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [1]), -1)
    return table.initializer


@case
def init_op_with_references(folder):
    """A legacy init op assigns reference variables in order, sets a local one, and fills a table."""

    def build(x):
        w, b = (v1.Variable([1.0, 2.0, 3.0], use_resource=False) for _ in range(2))
        local = v1.Variable([5.0, 6.0, 7.0], use_resource=False, collections=[v1.GraphKeys.LOCAL_VARIABLES])
        with tf.control_dependencies([v1.assign_add(v1.assign(w, b * 3), [1.0, 0.0, 0.0])]):
            last = v1.assign_sub(b, w + 1)
        return {"serving_default": x * w + b * local}, tf.group(last, local.initializer, table_initializer())

    save_with_init_op(folder, init_op_with_references.__doc__, build, "legacy_init_op")


@case
def init_op_with_resources(folder):
    """A main op copies an average into a weight. It also scatters, and draws what cannot be honoured."""

    def build(x):
        w, average, noisy, patched = (v1.Variable([1.0, 2.0, n], use_resource=True) for n in (3, 4, 5, 6))
        # The same name in another container is another variable.
        twin = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[3], container="other", shared_name="Variable")
        writes = [
            w.assign(average * 2),
            tf.raw_ops.AssignVariableOp(resource=twin, value=[9.0, 9.0, 9.0]),
            noisy.assign(tf.random.uniform([3])),
            v1.scatter_update(patched, [0], [7.0]),
        ]
        y = x * w + tf.raw_ops.ReadVariableOp(resource=twin, dtype=tf.float32)
        return {"serving_default": y, "noisy": x * noisy, "patched": x * patched}, tf.group(writes)

    save_with_init_op(folder, init_op_with_resources.__doc__, build, "saved_model_main_op")


@case
def init_op_with_functions(folder):
    """TensorFlow 2's init op writes a variable in a call, a loop and a branch, by a function shared with y."""

    def build(x):
        w, steps = v1.Variable([1.0, 2.0, 3.0], use_resource=True), v1.Variable(3, use_resource=True)
        scaled = tf.function(lambda x: x * w)

        @tf.function
        def warm_up():
            for step in tf.range(steps):
                if step > 0:
                    w.assign_add(scaled(tf.ones([1, 3]))[0])
            return steps.assign(0)

        return {"serving_default": scaled(x)}, tf.group(warm_up(), table_initializer())

    save_with_init_op(folder, init_op_with_functions.__doc__, build)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def with_trailer(block, compression):
    """A block of a checkpoint's index, with its kind of compression and its scrambled CRC-32C."""
    block += bytes([compression])
    crc = 0xFFFFFFFF
    for byte in block:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return block + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


@case
def compressed_index(folder):
    """The checkpoint's index has a Snappy block, as older versions of TensorFlow wrote."""

    def build(x):
        return {"serving_default": x * v1.Variable([0.5, 2.0, 4.0], use_resource=False)}, tf.no_op()

    save_with_init_op(folder, "", build)
    file = folder / "model" / "variables" / "variables.index"
    plain = file.read_bytes()
    # The one data block ends five bytes before the block that the footer names first.
    data = plain[: plain[-48] - 5]
    assert len(data) <= 60, "it must fit one short literal"
    snappy = varint(len(data)) + bytes([len(data) - 1 << 2]) + data
    no_restarts, pointer = struct.pack("<II", 0, 1), varint(0) + varint(len(snappy))
    index = bytes([0, 1, len(pointer)]) + b"~" + pointer + no_restarts
    blocks, footer = with_trailer(snappy, 1), b""
    for block in (no_restarts, index):
        footer += varint(len(blocks)) + varint(len(block))
        blocks += with_trailer(block, 0)
    file.write_bytes(blocks + footer.ljust(40, b"\0") + plain[-8:])
    record(folder, compressed_index.__doc__)
