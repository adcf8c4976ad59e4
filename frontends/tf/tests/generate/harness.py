"""Turns a function that builds a graph into a case for `tenon check`."""

import inspect
import json
import shutil
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_def_registry
from tensorflow.python.framework.meta_graph import strip_graph_default_valued_attrs

v1 = tf.compat.v1
CASES = {}


def empty_folder(name):
    folder = Path(__file__).resolve().parent.parent / "cases" / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def describe(folder, about, **more):
    description = {"about": about, "oracle": f"tensorflow {tf.__version__}", "rtol": 1e-4, "atol": 1e-5, **more}
    (folder / "case.json").write_text(json.dumps(description) + "\n")


def storable(value):
    """Strings become an `S` array, since NumPy would pickle objects."""
    array = np.asarray(value, dtype=object if isinstance(value, bytes) else None)
    if array.dtype != object:
        return array
    if any(string.endswith(b"\0") for string in array.flat):
        raise ValueError("an archive cannot hold a string that ends with a zero byte")
    return array.astype(bytes)


def save_run(folder, number, inputs, outputs):
    for suffix, arrays in [("in", inputs), ("out", outputs)]:
        if arrays is not None:
            stored = {name: storable(value) for name, value in arrays.items()}
            np.savez_compressed(folder / f"{number}.{suffix}.npz", **stored)


class Graph:
    """Inputs, whose extents are all unknown to the graph, and the tensors to compare."""

    def __init__(self):
        self.random = np.random.default_rng(0)
        self.runs = {}
        self.outputs = []
        self.errors = []
        self.tolerance = {}
        # Attributes to give each node whose op does not have them.
        self.foreign_attrs = {}

    def input(self, *values, dtype=None):
        """A placeholder with one value for each run. The last serves for all later runs."""
        values = [tf.constant(value, dtype) for value in values]
        placeholder = v1.placeholder(values[0].dtype, [None] * len(values[0].shape), name=f"x{len(self.runs)}")
        self.runs[placeholder] = [tf.get_static_value(value) for value in values]
        return placeholder

    def floats(self, *shape, low=-2.0, high=2.0, dtype=np.float32):
        """Multiples of 1/16, which keep the files small."""
        return self.input((np.round(self.random.uniform(low, high, shape) * 16) / 16).astype(dtype))

    def integers(self, *shape, low=0, high=10, dtype=np.int32):
        return self.input(self.random.integers(low, high, shape).astype(dtype))

    def expect(self, *results):
        for result in tf.nest.flatten(results):
            narrow = result.dtype == tf.bfloat16
            self.outputs.append(tf.cast(result, tf.float32) if narrow else result)

    def faults(self, good, *bad):
        """An input that is `good` in the first run, and has each `bad` value in a later run of its own."""
        earlier = max(map(len, self.runs.values()), default=2) - 1
        return self.input(*[good] * max(earlier, 1), *bad, good)

    def op(self, name, *operands, **attrs):
        """Compares the results of a raw op, whose operands are given in order."""
        results = apply(name, *operands, **attrs)
        self.expect(results)
        return results

    def write(self, name, about, graph_def):
        folder = empty_folder(name)
        names = [output.name for output in self.outputs]
        roots = [tensor.op.name for tensor in [*self.outputs, *self.runs]]
        model = v1.graph_util.extract_sub_graph(graph_def, roots)
        for node in [*model.node, *(node for function in model.library.function for node in function.node_def)]:
            for hint in [key for key in node.attr if key.startswith("_")]:
                del node.attr[hint]
        # Tenon must supply the defaults.
        meta_graph = v1.MetaGraphDef(graph_def=model)
        strip_graph_default_valued_attrs(meta_graph)
        for node in meta_graph.graph_def.node:
            for key in self.foreign_attrs.keys() - {attr.name for attr in op_def_registry.get(node.op).attr}:
                if node.op not in ("Const", "Placeholder"):
                    node.attr[key].CopyFrom(self.foreign_attrs[key])
        (folder / "model.pb").write_bytes(meta_graph.graph_def.SerializeToString(deterministic=True))
        errors = {"error": self.errors} if self.errors else {}
        describe(folder, about, model="model.pb", outputs=names, **errors, **self.tolerance)

        config = v1.ConfigProto()
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        with v1.Session(config=config) as session:
            for number in range(max(map(len, self.runs.values()))):
                feeds = {key: values[min(number, len(values) - 1)] for key, values in self.runs.items()}
                try:
                    outputs = dict(zip(names, session.run(self.outputs, feeds), strict=True))
                except tf.errors.OpError:
                    if not self.errors:
                        raise
                    outputs = None
                save_run(folder, number, {key.op.name: value for key, value in feeds.items()}, outputs)


def apply(name, *operands, **attrs):
    op = getattr(tf.raw_ops, name)
    return op(**dict(zip(inspect.signature(op).parameters, operands, strict=False)), **attrs)


def case(build):
    """Registers a function that writes a case into the folder that it is given."""
    CASES[build.__name__] = lambda: build(empty_folder(build.__name__))
    return build


def graph_case(dataflow=False):
    """Registers a function that fills a `Graph`. With `dataflow`, control flow is TensorFlow 1's."""

    def register(build):
        def write():
            (v1.disable_control_flow_v2 if dataflow else v1.enable_control_flow_v2)()
            with tf.Graph().as_default() as graph:
                built = Graph()
                build(built)
                built.write(build.__name__, build.__doc__, graph.as_graph_def())
            v1.enable_control_flow_v2()

        CASES[build.__name__] = write
        return build

    return register
