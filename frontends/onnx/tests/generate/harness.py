"""Turns a function that builds a graph into a case for `tenon check`."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime as ort
from onnx import helper, numpy_helper

CASES = {}
ML = "ai.onnx.ml"
INT64 = np.iinfo(np.int64)
INT32 = np.iinfo(np.int32)


def array(value, dtype=None):
    """Python's floats become float32, as in most models."""
    if dtype is None and not hasattr(value, "dtype") and np.asarray(value).dtype == np.float64:
        dtype = np.float32
    return np.asarray(value, dtype)


def subgraph(text):
    return onnx.parser.parse_graph(text)


class Graph:
    """Inputs with a value for each run, nodes, and the tensors to compare."""

    def __init__(self, ml_opset):
        self.versions = {ML: ml_opset}
        self.random = np.random.default_rng(0)
        self.inputs = []
        self.values = {}
        self.constants = []
        self.nodes = []
        self.outputs = []
        self.stated = {}
        self.refusals = []

    def input(self, *values, dtype=None, static=False):
        """The last value serves for all later runs. Unless it is `static`, the graph knows none of its extents."""
        values = [array(value, dtype) for value in values]
        name = f"x{len(self.inputs)}"
        shape = values[0].shape if static else [None] * values[0].ndim
        self.inputs.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(values[0].dtype), shape))
        self.values[name] = values
        return name

    def setting(self, *values, dtype=None):
        """An input of known shape, such as the bounds of a slice."""
        return self.input(*values, dtype=dtype, static=True)

    def draw(self, *shape, low=-2.0, high=2.0, dtype=np.float32):
        """Multiples of 1/16, which keep the files small."""
        return (np.round(self.random.uniform(low, high, shape) * 16) / 16).astype(dtype)

    def floats(self, *shape, static=False, **distribution):
        return self.input(self.draw(*shape, **distribution), static=static)

    def integers(self, *shape, low=0, high=10, dtype=np.int64, static=False):
        return self.input(self.random.integers(low, high, shape).astype(dtype), static=static)

    def node(self, operator, *operands, results=1, **attributes):
        """An operand that is no name becomes a constant."""
        names = [operand if isinstance(operand, str) else self.constant(operand) for operand in operands]
        outputs = [f"{operator}{len(self.nodes)}_{position}" for position in range(results)]
        self.nodes.append(helper.make_node(operator, names, outputs, **attributes))
        return outputs[0] if results == 1 else outputs

    def constant(self, value):
        self.constants.append(numpy_helper.from_array(array(value), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def op(self, operator, *operands, results=1, **attributes):
        """A node whose results are compared."""
        outputs = self.node(operator, *operands, results=results, **attributes)
        self.outputs += [outputs] if results == 1 else outputs
        return outputs

    def state(self, name, *values):
        """Compares a tensor with these values, one for each run, where ONNX Runtime is wrong or gives none."""
        self.outputs.append(name)
        self.stated[name] = [array(value) for value in values]

    def refuse(self, cause, changes):
        """Adds a run that must fail with this cause. It has the first run's inputs, but for `changes`."""
        self.refusals.append((cause, changes))

    def model(self, outputs, opset):
        """Only the nodes that the outputs need. Subgraphs may read inputs, which always stay."""
        needed = set(outputs)
        nodes = []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                needed.update(node.input)
                nodes.insert(0, node)
        constants = [constant for constant in self.constants if constant.name in needed]
        declared = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(nodes, "case", self.inputs, declared, constants)
        other_domains = sorted({node.domain for node in nodes} - {""})
        imports = [helper.make_opsetid("", opset)]
        imports += [helper.make_opsetid(domain, self.versions.get(domain, 1)) for domain in other_domains]
        return helper.make_model(graph, opset_imports=imports, ir_version=10)

    def write(self, name, about, opset, tolerances):
        folder = Path(__file__).resolve().parent.parent / "cases" / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        onnx.save(self.model(self.outputs, opset), folder / "model.onnx")
        oracle = f"onnxruntime {ort.__version__}" + (", and values that the generator states" if self.stated else "")
        description = {"about": " ".join(about.split()), "oracle": oracle, "model": "model.onnx", **tolerances}
        if self.refusals:
            description["error"] = sorted({cause for cause, _ in self.refusals})
        (folder / "case.json").write_text(json.dumps(description) + "\n")

        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 3
        # Each thread of a quantised LSTM quantises its own part of the batch.
        options.intra_op_num_threads = 1
        asked = [output for output in self.outputs if output not in self.stated]
        session = ort.InferenceSession(self.model(asked, opset).SerializeToString(), options)
        runs = max(map(len, self.values.values()))
        for run in range(runs):
            inputs = of_run(self.values, run)
            outputs = dict(zip(asked, map(storable, session.run(asked, inputs)), strict=True))
            np.savez_compressed(folder / f"{run}.in.npz", **inputs)
            np.savez_compressed(folder / f"{run}.out.npz", **outputs, **of_run(self.stated, run))
        for run, (_, changes) in enumerate(self.refusals, runs):
            inputs = of_run(self.values, 0)
            inputs.update({name: array(value, inputs[name].dtype) for name, value in changes.items()})
            np.savez_compressed(folder / f"{run}.in.npz", **inputs)


def storable(value):
    """Strings as NumPy saves them without pickling."""
    return value.astype(str) if value.dtype == object else value


def of_run(values, run):
    return {name: each[min(run, len(each) - 1)] for name, each in values.items()}


def case(opset, rtol=1e-4, atol=1e-5, ml_opset=1):
    """Registers a function that fills a `Graph`."""

    def register(build):
        def write():
            graph = Graph(ml_opset)
            build(graph)
            graph.write(build.__name__, build.__doc__, opset, {"rtol": rtol, "atol": atol})

        CASES[build.__name__] = write
        return build

    return register
