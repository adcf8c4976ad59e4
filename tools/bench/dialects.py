"""One small array vocabulary, spoken to ONNX and to JAX, so that a workload is written once."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

Array = Any  # a Traced, a JAX tracer or a literal
Dialect = Any
Program = Callable[..., Sequence[Array]]
Arrays = dict[str, np.ndarray]

# The vocabulary's elementwise words: the ONNX op, and a NumPy function that gives the same shape and type.
ELEMENTWISE: dict[str, tuple[str, Callable[..., Any]]] = {
    "exp": ("Exp", np.exp),
    "log": ("Log", np.log),
    "tanh": ("Tanh", np.tanh),
    "sqrt": ("Sqrt", np.sqrt),
    "abs": ("Abs", np.abs),
    "isnan": ("IsNaN", np.isnan),
    "sigmoid": ("Sigmoid", np.tanh),
    "softmax": ("Softmax", np.tanh),
    "maximum": ("Max", np.maximum),
    "minimum": ("Min", np.minimum),
    "where": ("Where", np.where),
}
OPERATORS = {
    "add": "Add",
    "sub": "Sub",
    "mul": "Mul",
    "truediv": "Div",
    "matmul": "MatMul",
    "lt": "Less",
    "gt": "Greater",
    "and": "And",
}
REDUCTIONS = ("sum", "mean", "max")


class Traced:
    """A value of the ONNX graph under construction, with an example that gives its type."""

    def __init__(self, graph: Onnx, example: Any, name: str | None = None) -> None:
        graph.count += 1
        self.graph, self.name, self.example = graph, name or f"v{graph.count}", np.asarray(example)

    def info(self) -> ValueInfoProto:
        element = helper.np_dtype_to_tensor_dtype(self.example.dtype)
        return helper.make_tensor_value_info(self.name, element, self.example.shape)


for _word, _op in OPERATORS.items():
    _compute = getattr(operator, f"__{_word}__")
    setattr(Traced, f"__{_word}__", lambda a, b, op=_op, f=_compute: a.graph.map(op, f, a, b))
    setattr(Traced, f"__r{_word}__", lambda a, b, op=_op, f=_compute: a.graph.map(op, f, b, a))


class Onnx:
    """The vocabulary as a recorder of ONNX nodes."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.count = 0
        for word, (op, compute) in ELEMENTWISE.items():
            setattr(self, word, partial(self.map, op, compute))
        for word in REDUCTIONS:
            setattr(self, word, partial(self.reduce, word))

    def model(self, program: Program, inputs: Arrays) -> ModelProto:
        graph, _ = self.graph(partial(program, self), [Traced(self, value, name) for name, value in inputs.items()])
        graph.initializer.extend(self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)

    def graph(self, body: Program, params: list[Traced]) -> tuple[GraphProto, list[Traced]]:
        outer, self.nodes = self.nodes, []
        results = [self.map("Identity", np.asarray, result) for result in body(*params)]
        inner, self.nodes = self.nodes, outer
        inputs, outputs = ([value.info() for value in values] for values in (params, results))
        return helper.make_graph(inner, f"g{self.count}", inputs, outputs), results

    def emit(self, op: str, args: Sequence[Array], examples: Sequence[Any], **attrs: Any) -> list[Traced]:
        names = [self.const(arg).name for arg in args]
        results = [Traced(self, example) for example in examples]
        self.nodes.append(helper.make_node(op, names, [result.name for result in results], **attrs))
        return results

    def map(self, op: str, compute: Callable[..., Any], *args: Array, **attrs: Any) -> Traced:
        dtypes = [arg.example.dtype for arg in args if isinstance(arg, Traced) and arg.example.dtype != bool]
        operands = [self.const(arg, dtypes[0] if dtypes else None) for arg in args]
        with np.errstate(all="ignore"):
            return self.emit(op, operands, [compute(*(operand.example for operand in operands))], **attrs)[0]

    def const(self, x: Array, dtype: Any = None) -> Traced:
        if isinstance(x, Traced):
            return x
        constant = Traced(self, np.asarray(x, dtype))
        self.constants.append(numpy_helper.from_array(constant.example, constant.name))
        return constant

    def tile(self, x: Traced, repeats: list[int]) -> Traced:
        return self.emit("Tile", [x, np.array(repeats)], [np.tile(x.example, repeats)])[0]

    def reshape(self, x: Traced, shape: list[int]) -> Traced:
        return self.emit("Reshape", [x, np.array(shape)], [x.example.reshape(shape)])[0]

    def take(self, x: Traced, rows: Traced) -> Traced:
        return self.emit("Gather", [x, rows], [x.example[rows.example]])[0]

    def split(self, x: Traced, parts: int) -> list[Traced]:
        return self.emit("Split", [x], np.split(x.example, parts, -1), axis=-1, num_outputs=parts)

    def argmax(self, x: Traced, axis: int) -> Traced:
        return self.map("ArgMax", partial(np.argmax, axis=axis), x, axis=axis, keepdims=0)

    def reduce(self, word: str, x: Traced, axis: int, keep: bool) -> Traced:
        example = getattr(np, word)(x.example, axis, keepdims=keep)
        return self.emit(f"Reduce{word.title()}", [x, np.array([axis])], [example], keepdims=int(keep))[0]

    def scan(self, step: Program, carry: list[Traced], xs: Traced) -> list[Traced]:
        examples = [value.example for value in carry]
        body, results = self.graph(step, [Traced(self, example) for example in [*examples, xs.example[0]]])
        stacked = np.stack([results[-1].example] * len(xs.example))
        return self.emit("Scan", [*carry, xs], [*examples, stacked], body=body, num_scan_inputs=1)

    def loop(self, again: Callable[..., Traced], step: Program, carry: list[Traced]) -> list[Traced]:
        def iteration(_index: Traced, _go: Traced, *state: Traced) -> list[Traced]:
            after = step(*state)
            return [again(*after), *after]

        examples = [value.example for value in carry]
        body, _ = self.graph(iteration, [Traced(self, example) for example in [np.int64(0), True, *examples]])
        return self.emit("Loop", [np.int64(np.iinfo(np.int64).max), again(*carry), *carry], examples, body=body)

    def switch(self, index: Traced, branches: list[Callable[[Traced], Traced]], x: Traced, first: int = 0) -> Traced:
        if len(branches) == 1:
            return branches[0](x)
        taken, (result,) = self.graph(lambda: [branches[0](x)], [])
        other, _ = self.graph(lambda: [self.switch(index, branches[1:], x, first + 1)], [])
        is_first = self.map("Equal", np.equal, index, first)
        return self.emit("If", [is_first], [result.example], then_branch=taken, else_branch=other)[0]


def jax_dialect() -> Dialect:
    import jax
    import jax.numpy as jnp

    def scan(step: Program, carry: list[Array], xs: Array) -> list[Array]:
        def paired(state: tuple[Array, ...], x: Array) -> tuple[tuple[Array, ...], Array]:
            *after, y = step(*state, x)
            return tuple(after), y

        state, ys = jax.lax.scan(paired, tuple(carry), xs)
        return [*state, ys]

    def loop(again: Callable[..., Array], step: Program, carry: list[Array]) -> Array:
        return jax.lax.while_loop(lambda state: again(*state), lambda state: tuple(step(*state)), tuple(carry))

    def reduce(word: str, x: Array, axis: int, keep: bool) -> Array:
        return getattr(jnp, word)(x, axis, keepdims=keep)

    return SimpleNamespace(
        **{
            word: getattr(jnp, word, None) or getattr(jax.nn, word)
            for word in [*ELEMENTWISE, "tile", "reshape", "argmax"]
        },
        **{word: partial(reduce, word) for word in REDUCTIONS},
        const=jnp.asarray,
        take=operator.getitem,
        split=partial(jnp.split, axis=-1),
        scan=scan,
        loop=loop,
        switch=jax.lax.switch,
    )
