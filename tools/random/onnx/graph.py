"""A graph under construction. ONNX Runtime runs each node as it is added, so every tensor's value is known."""

from __future__ import annotations

import itertools
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import DTypeLike, NDArray
from onnx import helper, numpy_helper

MAX_ELEMENTS = 20_000
# Past this, rounding errors could add up to more than the tolerance.
MAX_INEXACT = 100.0
MAX_EXACT = 2.0**12


class Declined(Exception):
    """The step makes no valid node, or one whose result is open to rounding."""


@dataclass(frozen=True, eq=False)
class Tensor:
    name: str
    value: NDArray[Any]
    # Whether every correct evaluation gives the same numbers.
    is_exact: bool = True

    @property
    def shape(self) -> list[int]:
        return list(self.value.shape)

    @property
    def rank(self) -> int:
        return self.value.ndim

    def info(self, shape: Sequence[int | None] | None = None) -> onnx.ValueInfoProto:
        element = helper.np_dtype_to_tensor_dtype(self.value.dtype)
        return helper.make_tensor_value_info(self.name, element, [None] * self.rank if shape is None else shape)


def require(condition: object) -> None:
    if not condition:
        raise Declined


@dataclass
class Graph:
    rng: random.Random
    opset: int
    dynamic_share: float
    steps: Sequence[Callable[[Graph, Tensor], Tensor]]
    names: Iterator[int] = field(default_factory=itertools.count)
    inputs: list[Tensor] = field(default_factory=list)
    constants: list[Tensor] = field(default_factory=list)
    known: dict[str, Tensor] = field(default_factory=dict)
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    pool: list[Tensor] = field(default_factory=list)
    depth: int = 0

    def named(self, value: Any, is_exact: bool = True) -> Tensor:
        tensor = Tensor(f"t{next(self.names)}", np.asarray(value), is_exact)
        self.known[tensor.name] = tensor
        return tensor

    def constant(self, value: Any, dtype: DTypeLike = np.int64) -> Tensor:
        self.constants.append(self.named(np.asarray(value, dtype)))
        return self.constants[-1]

    def input(self, value: Any, dtype: DTypeLike = np.int64) -> Tensor:
        self.inputs.append(self.named(np.asarray(value, dtype)))
        return self.inputs[-1]

    def setting(self, value: Any, dtype: DTypeLike = np.int64) -> Tensor:
        """Axes, sizes and the like: a constant, or now and then an input."""
        return (self.input if self.rng.random() < self.dynamic_share / 3 else self.constant)(value, dtype)

    def integers(self, shape: Sequence[int], least: int = -3, most: int = 3) -> NDArray[np.int64]:
        require(np.prod(shape) <= MAX_ELEMENTS and least <= most)
        return np.asarray(np.random.default_rng(self.rng.getrandbits(32)).integers(least, most + 1, tuple(shape)))

    def leaf(self, shape: Sequence[int], dtype: DTypeLike = np.float32, least: int = -3, most: int = 3) -> Tensor:
        return self.rng.choice([self.input, self.constant])(self.integers(shape, least, most), dtype)

    def partner(self, x: Tensor) -> Tensor:
        """A tensor of the type of `x` that broadcasts to its shape."""
        alike = [y for y in self.pool if (y.value.dtype, y.shape) == (x.value.dtype, x.shape)]
        if alike and self.rng.random() < 0.4:
            return self.rng.choice(alike)
        kept = x.shape[self.rng.randint(0, x.rank) :]
        return self.leaf([self.rng.choice([extent, extent, 1]) for extent in kept], x.value.dtype)

    def extent(self) -> int:
        return self.rng.choice([1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 12, 16, 17, 33, 64])

    def axis(self, x: Tensor) -> int:
        require(x.rank > 0)
        return self.rng.randrange(-x.rank, x.rank)

    def flag(self) -> int:
        return self.rng.randint(0, 1)

    def node(self, op: str, *operands: Tensor | None, results: int = 1, rounds: bool = False, **attrs: Any) -> Tensor:
        """Adds a node and gives one of its results. The others go into the pool."""
        names = [f"t{next(self.names)}" for _ in range(results)]
        given = [operand.name if operand else "" for operand in operands]
        node = helper.make_node(op, given, names, name=names[0], **attrs)
        read = [self.known[name] for name in sorted(reads(node))]
        is_exact = not rounds and all(tensor.is_exact for tensor in read)
        made = [Tensor(name, value, is_exact) for name, value in zip(names, self.evaluate(node, read), strict=True)]
        for tensor in made:
            require(tensor.value.size <= MAX_ELEMENTS and tensor.rank <= 5)
            require(np.all(np.abs(tensor.value.astype(float)) <= (MAX_EXACT if is_exact else MAX_INEXACT)))
        self.nodes.append(node)
        self.known.update((tensor.name, tensor) for tensor in made)
        self.rng.shuffle(made)
        self.pool.extend(made[1:])
        return made[0]

    def evaluate(self, node: onnx.NodeProto, read: Sequence[Tensor]) -> list[NDArray[Any]]:
        outputs = [onnx.ValueInfoProto(name=name) for name in node.output]
        graph = helper.make_graph([node], "node", [tensor.info(tensor.shape) for tensor in read], outputs)
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        try:
            session = onnxruntime.InferenceSession(self.model(graph).SerializeToString(), options, enable_fallback=0)
            return list(session.run(None, {tensor.name: tensor.value for tensor in read}))
        except Exception as refusal:  # Its errors share no other base class.
            raise Declined from refusal

    def model(self, graph: onnx.GraphProto) -> onnx.ModelProto:
        return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", self.opset)])

    def grow(self, count: int) -> None:
        for _ in range(4 * count):
            x = self.rng.choice(self.pool[-self.rng.choice([1, 1, 2, 100]) :])
            try:
                self.pool.append(self.rng.choice(self.steps)(self, x))
            except Declined:
                continue
            if (count := count - 1) == 0:
                return

    def finish(self, outputs: Sequence[Tensor]) -> onnx.ModelProto:
        def hide(extent: int) -> int | None:
            return None if self.rng.random() < self.dynamic_share else extent

        inputs = [tensor.info([hide(extent) for extent in tensor.shape]) for tensor in self.inputs]
        constants = [numpy_helper.from_array(tensor.value, tensor.name) for tensor in self.constants]
        return self.model(helper.make_graph(self.nodes, "random", inputs, [y.info() for y in outputs], constants))


def reads(node: onnx.NodeProto) -> set[str]:
    """The names that a node and its subgraphs take from outside."""
    names = set(node.input) - {""}
    for graph in (attr.g for attr in node.attribute if attr.HasField("g")):
        own = {info.name for info in graph.input} | {name for inner in graph.node for name in inner.output}
        names |= {name for inner in graph.node for name in reads(inner)} - own
    return names
