"""Each step adds a node or a few that read a tensor. Settings are drawn freely: ONNX Runtime declines the invalid."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from graph import Graph, Tensor, require
from onnx import TensorProto, helper

F32 = np.float32
STEPS: list[Callable[[Graph, Tensor], Tensor]] = []


def step(weight: int) -> Callable[[Callable[[Graph, Tensor], Tensor]], None]:
    return lambda function: STEPS.extend([function] * weight)


def pick(g: Graph, words: str) -> str:
    return g.rng.choice(words.split())


def some_axes(g: Graph, x: Tensor) -> list[int]:
    return list({axis % x.rank: axis for axis in (g.axis(x) for _ in range(g.rng.randint(1, 3)))}.values())


def draws(g: Graph, count: int, least: int, most: int) -> list[int]:
    return [g.rng.randint(least, most) for _ in range(count)]


@step(8)
def binary(g: Graph, x: Tensor) -> Tensor:
    return g.node(pick(g, "Add Add Sub Mul Mul Min Max Sum And Or Xor"), *g.rng.sample([x, g.partner(x)], 2))


@step(2)
def quotient(g: Graph, x: Tensor) -> Tensor:
    divisor, is_float = g.constant(g.rng.choice([-3, -2, 2, 3]), x.value.dtype), x.value.dtype.kind == "f"
    if x.is_exact and g.flag():
        return g.node("Mod", x, divisor, fmod=int(is_float or g.flag()))
    return g.node("Div", x, divisor, rounds=is_float)


@step(5)
def unary(g: Graph, x: Tensor) -> Tensor:
    if g.flag():
        return g.node(pick(g, "Relu Abs Neg Not Identity" + " Sign Floor Ceil Round" * x.is_exact), x)
    smooth = "Tanh Sigmoid Erf Sin Cos Atan Elu Selu Celu Softplus Softsign HardSigmoid HardSwish LeakyRelu Mish Gelu"
    return g.node(pick(g, smooth), x, rounds=True)


@step(2)
def where(g: Graph, x: Tensor) -> Tensor:
    y = g.partner(x)
    require(x.is_exact and y.is_exact)
    return g.node("Where", g.node(pick(g, "Less Greater Equal LessOrEqual GreaterOrEqual"), x, y), g.partner(x), x)


@step(3)
def cast(g: Graph, x: Tensor) -> Tensor:
    require(x.is_exact)
    return g.node("Cast", x, to=getattr(TensorProto, pick(g, "FLOAT FLOAT FLOAT DOUBLE INT64 INT32 BOOL")))


@step(1)
def quantize(g: Graph, x: Tensor) -> Tensor:
    axis, dtype = g.axis(x), g.rng.choice([np.int8, np.uint8])
    require(x.is_exact)
    shape = [x.shape[axis]] * g.flag()
    scale, zero = g.constant(2.0 ** g.integers(shape, 0, 2), F32), g.constant(g.integers(shape, 0, 9), dtype)
    return g.node("DequantizeLinear", g.node("QuantizeLinear", x, scale, zero, axis=axis), scale, zero, axis=axis)


@step(4)
def reshape(g: Graph, x: Tensor) -> Tensor:
    match g.rng.randrange(5):
        case 0:
            return g.node("Flatten", x, axis=g.rng.randint(-x.rank, x.rank))
        case 1:
            return g.node("Unsqueeze", x, g.setting([g.rng.randint(-x.rank - 1, x.rank)]))
        case 2:
            return g.node("Squeeze", x, g.setting([g.axis(x)]) if g.flag() else None)
        case 3:
            kept = g.node("Shape", x, end=g.axis(x))
            return g.node("Reshape", x, g.node("Concat", kept, g.constant(g.rng.choice([[-1], [-1, 2]])), axis=0))
    return g.node("Reshape", x, g.setting(g.rng.choice([[0, -1], [-1], [2, -1], [0, 0, -1, 2], [-1, *x.shape[-1:]]])))


@step(3)
def transpose(g: Graph, x: Tensor) -> Tensor:
    require(x.rank > 1)
    return g.node("Transpose", x, perm=g.rng.sample(range(x.rank), x.rank))


@step(3)
def slice_(g: Graph, x: Tensor) -> Tensor:
    axes = some_axes(g, x)
    steps = [g.rng.choice([1, 1, 1, 2, 3, -1, -2]) for _ in axes]
    starts = [g.rng.choice([0, 1, -2, -99] if step > 0 else [-1, -2, 3, 2**40]) for step in steps]
    ends = [g.rng.choice([-1, 3, 2**63 - 1] if step > 0 else [0, -4, -(2**63)]) for step in steps]
    return g.node("Slice", x, *map(g.setting, (starts, ends, axes, steps)))


@step(3)
def join(g: Graph, x: Tensor) -> Tensor:
    axis, shape = g.axis(x), x.shape
    if g.flag():
        cut = g.rng.randint(0, shape[axis])
        return g.node("Split", x, g.setting([cut, shape[axis] - cut]), axis=axis, results=2)
    shape[axis] = g.extent()
    return g.node("Concat", *g.rng.sample([x, x, g.leaf(shape, x.value.dtype)], g.rng.randint(2, 3)), axis=axis)


@step(3)
def enlarge(g: Graph, x: Tensor) -> Tensor:
    require(x.rank > 0 and x.value.size > 0)
    match g.rng.randrange(4):
        case 0:
            return g.node("Tile", x, g.setting(draws(g, x.rank, 1, 2)))
        case 1:
            return g.node(
                "Expand", x, g.setting([g.extent() if size == 1 else 1 for size in [1, *x.shape][g.flag() :]])
            )
    mode = pick(g, "constant constant edge reflect" + " wrap" * (g.opset >= 19))
    pads = [min(g.rng.choice([0, 0, 1, 2]), size - 1) for size in x.shape * 2]
    return g.node("Pad", x, g.setting(pads), g.leaf([], x.value.dtype), mode=mode)


@step(4)
def index(g: Graph, x: Tensor) -> Tensor:
    axis, shape = g.axis(x), x.shape
    extent, shape[axis] = shape[axis], g.extent()
    match g.rng.randrange(5):
        case 0:
            return g.node("GatherElements", x, g.leaf(shape, np.int64, -extent, extent - 1), axis=axis)
        case 1:
            indices, updates = g.leaf(shape, np.int64, -extent, extent - 1), g.leaf(shape, x.value.dtype)
            return g.node("ScatterElements", x, indices, updates, axis=axis, reduction=pick(g, "add max min"))
        case 2:
            width = g.rng.randint(1, x.rank)
            reach = min(x.shape[:width])
            return g.node("GatherND", x, g.leaf([g.extent(), width], np.int64, -reach, reach - 1))
    return g.node("Gather", x, g.leaf(draws(g, g.rng.randint(0, 2), 1, 5), np.int64, -extent, extent - 1), axis=axis)


@step(5)
def reduce(g: Graph, x: Tensor) -> Tensor:
    op, axes = "Reduce" + pick(g, "Sum Sum Max Min L1 SumSquare Mean L2 LogSumExp"), some_axes(g, x)
    rounds = op.endswith(("Mean", "L2", "Exp"))
    require(x.value.size > 0 and (x.value.dtype.kind == "f" or not rounds))
    if g.opset < 18 and op != "ReduceSum":
        return g.node(op, x, axes=axes, keepdims=g.flag(), rounds=rounds)
    return g.node(op, x, g.setting(axes), keepdims=g.flag(), rounds=rounds)


@step(2)
def rank(g: Graph, x: Tensor) -> Tensor:
    axis = g.axis(x)
    require(x.is_exact and x.value.size > 0)
    match g.rng.randrange(5):
        case 0:
            k = g.setting([g.rng.randint(1, x.shape[axis])])
            return g.node("TopK", x, k, axis=axis, largest=g.flag(), results=2)
        case 1:
            return g.node("CumSum", x, g.setting(axis), exclusive=g.flag(), reverse=g.flag())
        case 2:
            return g.node("NonZero", x) if g.flag() else g.node("Trilu", x, g.leaf([], np.int64), upper=g.flag())
    return g.node(pick(g, "ArgMax ArgMin"), x, axis=axis, keepdims=g.flag(), select_last_index=g.flag())


@step(4)
def normalize(g: Graph, x: Tensor) -> Tensor:
    axis, channels = g.axis(x), x.shape[1:2]
    require(x.value.size > 0)
    match g.rng.randrange(5):
        case 0:
            scale, bias = g.leaf(x.shape[axis:]), g.leaf(x.shape[axis:])
            return g.node("LayerNormalization", x, scale, bias, axis=axis, epsilon=0.5, rounds=True)
        case 1:
            moments = g.leaf(channels), g.leaf(channels, least=1)
            return g.node("BatchNormalization", x, g.leaf(channels), g.leaf(channels), *moments, rounds=True)
        case 2:
            return g.node("InstanceNormalization", x, g.leaf(channels), g.leaf(channels), epsilon=0.5, rounds=True)
    return g.node(pick(g, "Softmax LogSoftmax"), x, axis=axis, rounds=True)


@step(4)
def product(g: Graph, x: Tensor) -> Tensor:
    require(x.rank > 0 and x.value.size > 0)
    free, dtype = g.extent(), x.value.dtype
    if x.rank == 2 and g.flag():
        left, right = g.flag(), g.flag()
        weights = g.leaf([x.shape[1 - left], free][:: -1 if right else 1], dtype)
        bias = g.rng.choice([None, g.leaf([free], dtype)])
        return g.node("Gemm", x, weights, bias, transA=left, transB=right, alpha=g.rng.choice([1.0, 2.0]), beta=-1.0)
    batch = x.shape[g.rng.randint(0, x.rank) : -2]
    return g.node("MatMul", x, g.leaf(g.rng.choice([[*batch, x.shape[-1], free]] * 4 + [x.shape[-1:]]), dtype))


def window(g: Graph, x: Tensor) -> dict[str, Any]:
    require(x.rank > 2 and x.value.size > 0)
    axes = x.rank - 2
    if g.flag():
        return {"kernel_shape": [3] * axes, "pads": [1] * (2 * axes)}
    sizes = [g.rng.randint(1, min(extent, 3)) for extent in x.shape[2:]]
    padding = {"pads": [g.rng.randrange(size) for size in sizes * 2]}
    same = {"auto_pad": pick(g, "SAME_UPPER SAME_LOWER VALID")}
    strides = [g.rng.randint(1, size) for size in sizes]
    return {"kernel_shape": sizes, "strides": strides, **g.rng.choice([padding, padding, same])}


@step(5)
def convolve(g: Graph, x: Tensor) -> Tensor:
    attrs = window(g, x)
    channels, is_transposed = x.shape[1], g.rng.random() < 0.25
    group = g.rng.choice([1, 1, 2 - channels % 2, channels])
    filters = g.extent() if group == 1 else g.rng.randint(1, 2)
    if "pads" in attrs and g.rng.random() < 0.3:
        attrs["dilations"] = draws(g, x.rank - 2, 1, 2)
    shape = [channels, filters] if is_transposed else [filters * group, channels // group]
    operands = x, g.leaf(shape + attrs["kernel_shape"], least=-1, most=1), g.leaf([filters * group])
    return g.node("ConvTranspose" if is_transposed else "Conv", *operands, group=group, rounds=True, **attrs)


@step(3)
def pool(g: Graph, x: Tensor) -> Tensor:
    attrs = window(g, x)
    attrs["ceil_mode"] = g.flag() * ("pads" in attrs)
    match g.rng.randrange(5):
        case 0:
            return g.node(pick(g, "GlobalAveragePool GlobalMaxPool"), x, rounds=True)
        case 1 | 2:
            return g.node("AveragePool", x, count_include_pad=g.flag(), rounds=True, **attrs)
    return g.node("MaxPool", x, **attrs)


@step(2)
def resample(g: Graph, x: Tensor) -> Tensor:
    require(x.rank == 4 and x.value.size > 0 and x.value.dtype == F32)
    if g.rng.random() < 0.3:
        return g.node(pick(g, "DepthToSpace SpaceToDepth"), x, blocksize=2)
    scales = g.setting([1, 1, g.rng.choice([0.5, 1, 2, 4]), g.rng.choice([0.5, 2])], F32)
    mode, rounding = pick(g, "nearest linear cubic"), pick(g, "round_prefer_floor round_prefer_ceil floor ceil")
    mapping = pick(g, "half_pixel asymmetric pytorch_half_pixel" + " align_corners" * (mode != "nearest"))
    attrs: dict[str, Any] = {"mode": mode, "nearest_mode": rounding, "coordinate_transformation_mode": mapping}
    require(min(x.shape[2:]) > 1 and x.shape[2] % 2 == x.shape[3] % 2 == 0)
    return g.node("Resize", x, None, scales, rounds=mode != "nearest", **attrs)


@step(1)
def recur(g: Graph, x: Tensor) -> Tensor:
    require(x.rank == 3 and 0 < x.shape[0] < 6 and x.value.size > 0)
    (op, gates), hidden = g.rng.choice([("RNN", 1), ("GRU", 3), ("LSTM", 4)]), g.rng.randint(1, 9)
    direction = pick(g, "forward reverse bidirectional")
    rows = [1 + (direction == "bidirectional"), gates * hidden]
    weights = (g.constant(g.integers([*rows, columns]) / 8, F32) for columns in (x.shape[2], hidden))
    return g.node(op, x, *weights, hidden_size=hidden, direction=direction, results=2, rounds=True)


def subgraph(g: Graph, x: Tensor, keeps_shape: bool) -> tuple[Graph, Tensor]:
    """A few steps from `x` in a graph of their own, and a result of the type and rank of `x`."""
    require(g.depth < 2)
    inner = dataclasses.replace(g, nodes=[], pool=[*g.pool, x], depth=g.depth + 1)
    inner.grow(g.rng.randint(1, 3))
    alike = [y for y in inner.pool[len(g.pool) :] if (y.value.dtype, y.rank) == (x.value.dtype, x.rank)]
    return inner, inner.node("Identity", [y for y in alike if y.shape == x.shape or not keeps_shape][-1])


@step(2)
def branch(g: Graph, x: Tensor) -> Tensor:
    arms = [subgraph(g, x, keeps_shape=False) for _ in range(2)]
    then, otherwise = (helper.make_graph(inner.nodes, "arm", [], [y.info()]) for inner, y in arms)
    rounds = not all(y.is_exact for _, y in arms)
    return g.node("If", g.leaf([], bool, 0, 1), then_branch=then, else_branch=otherwise, rounds=rounds)


@step(3)
def loop(g: Graph, x: Tensor) -> Tensor:
    """Only exact values are carried, and clipped, since the steps were vetted on the first trip alone."""
    require(x.is_exact and x.value.dtype == F32)
    trip, going, carried = g.named(np.int64(0)), g.named(np.True_), g.named(x.value)
    inner, y = subgraph(g, carried, keeps_shape=True)
    require(not any(node.op_type == "NonZero" for node in inner.nodes))
    kept = inner.node("Clip", y if y.is_exact else carried, g.constant(-3, F32), g.constant(3, F32))
    outputs: list[onnx.ValueInfoProto] = [inner.node("Identity", going).info(), kept.info(), y.info()]
    body = helper.make_graph(inner.nodes, "body", [trip.info(), going.info(), carried.info()], outputs)
    trips = g.setting(g.rng.randint(1, 3))
    return g.node("Loop", trips, g.constant(True, bool), x, body=body, results=2, rounds=not y.is_exact)
