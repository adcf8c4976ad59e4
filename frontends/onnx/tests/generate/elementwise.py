"""Arithmetic, activations, casts, reductions and quantisation."""

import numpy as np
from harness import case
from onnx import TensorProto


@case(opset=21)
def float_functions(g):
    """Functions of floats, activations, comparisons and broadcasting."""
    x = g.floats(2, 5, static=True)
    row = g.floats(5, low=0.5)
    within_one = g.floats(6, low=-0.9, high=0.9, static=True)
    for name in "Abs Neg Ceil Floor Round Sign Exp Erf Sin Cos Tan Atan Sinh Cosh Tanh Asinh".split():
        g.op(name, x)
    for name in "Relu Sigmoid Softplus Softsign Elu Selu Celu Gelu HardSigmoid HardSwish Mish LeakyRelu".split():
        g.op(name, x)
    for name in ["Sqrt", "Log", "Reciprocal"]:
        g.op(name, row)
    for name in ["Asin", "Acos", "Atanh"]:
        g.op(name, within_one)
    for name in "Add Sub Mul Div Min Max Mean Sum PRelu Equal Less LessOrEqual Greater GreaterOrEqual".split():
        g.op(name, x, row)
    g.op("Pow", row, x)
    g.op("Mod", x, row, fmod=1)
    g.op("Gelu", x, approximate="tanh")
    g.op("ThresholdedRelu", x, alpha=0.5)
    g.op("Shrink", x, bias=0.25, lambd=1.0)
    g.op("Where", g.node("Less", x, 0.0), x, row)

    special = g.input([np.inf, -np.inf, np.nan, 1.5])
    g.op("IsNaN", special)
    g.op("IsInf", special, detect_negative=0)
    g.op("Clip", special, -1.0, 1.0)
    g.op("Clip", special, 0.0)
    g.op("Clip", special, "", 0.0)


@case(opset=21)
def integer_functions(g):
    """Integer and boolean arithmetic, and casts."""
    a = g.input([7, -7, 7, -7, 0, 100], dtype=np.int32)
    b = g.input([2, 2, -2, -2, 5, 7], dtype=np.int32)
    for name in "Add Sub Mul Div Mod Min Max BitwiseAnd BitwiseOr BitwiseXor".split():
        g.op(name, a, b)
    g.op("Mod", a, b, fmod=1)
    g.op("BitwiseNot", a)
    g.op("Clip", a, np.int32(-3))
    for direction in ["LEFT", "RIGHT"]:
        g.op("BitShift", g.input([1, 200, 255], dtype=np.uint8), np.uint8([1, 2, 7]), direction=direction)
    for name in ["And", "Or", "Xor"]:
        g.op(name, g.node("Less", a, b), g.node("Not", g.node("Less", b, np.int32(0))))
    x = g.input([-2.75, -0.5, 0.0, 1.5, 100.3])
    for to in [TensorProto.INT8, TensorProto.INT64, TensorProto.BOOL, TensorProto.FLOAT16, TensorProto.DOUBLE]:
        g.op("Cast", x, to=to)
    g.op("CastLike", a, x)


@case(opset=15)
def powers(g):
    """An exponent keeps its value and its parity, whatever the type of the base."""
    g.op("Pow", g.input([-1.0, -1.0, 1.0000001, 2.0]), g.input([2**24 + 1, 2**24 + 2, 2**24 + 1, -3]))
    g.op("Pow", g.input([-1.0]), np.int64(2**24 + 1))
    g.op("Pow", g.input([-1.5, 2.0]), np.int64(5))
    g.op("Pow", g.input([0, 1, -1, 3, 2], dtype=np.int32), g.input([2**32, 2**40, 2**32 + 1, 4, -1]))
    g.op("Pow", g.input([4, 9], dtype=np.int32), g.input([0.5, 1.5]))
    # ONNX Runtime rounds these exponents to doubles.
    odd = g.input([2**53 + 1, 2**53 + 2, 2**53 + 1, -(2**53) - 1])
    g.state(g.node("Pow", g.input([-1.0, -1.0, -2.0, -0.0]), odd), [-1.0, 1.0, -np.inf, -np.inf])
    unsigned = g.input([2**64 - 1], dtype=np.uint64)
    g.state(g.node("Pow", g.input([0, -1]), unsigned), [0, -1])
    g.state(g.node("Pow", g.input([0.5, -1.0]), unsigned), [0.0, -1.0])


@case(opset=18)
def reductions(g):
    """Reductions, positions of extremes, running totals and sorting."""
    x = g.floats(2, 3, 4, low=0.25)
    for name in "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare".split():
        g.op(f"Reduce{name}", x, [0, -1], keepdims=int(len(name) % 2))
    g.op("ReduceSum", x)
    g.op("ReduceSum", x, noop_with_empty_axes=1)
    g.op("ReduceSum", g.floats(2, 0), [1])
    ties = g.input([[1.0, 3.0, 3.0, 1.0], [2.0, 0.0, 2.0, 0.0]])
    g.op("ArgMax", ties, axis=1)
    g.op("ArgMin", ties, axis=-1, keepdims=0, select_last_index=1)
    g.op("CumSum", x, 1)
    g.op("CumSum", x, -1, exclusive=1, reverse=1)
    g.op("TopK", ties, g.setting([3]), results=2)
    g.op("TopK", ties, [1], axis=0, largest=0, results=2)
    g.op("Unique", ties, results=4)


@case(opset=21)
def quantization(g):
    """Quantising per tensor, axis and block, and products of integers."""
    x = g.floats(2, 4, static=True)
    levels = g.op("QuantizeLinear", x, 0.125, np.uint8(10))
    g.op("DequantizeLinear", levels, 0.125, np.uint8(10))
    per_row = [[0.125, 0.5], np.int8([-3, 4])]
    g.op("DequantizeLinear", g.op("QuantizeLinear", x, *per_row, axis=0), *per_row, axis=0)
    g.op("QuantizeLinear", x, [[0.125, 0.25], [0.5, 1.0]], np.zeros((2, 2), np.int8), axis=1, block_size=2)
    g.op("DynamicQuantizeLinear", x, results=3)
    weights = g.random.integers(0, 20, (4, 3)).astype(np.uint8)
    g.op("MatMulInteger", levels, weights, np.uint8(10), np.uint8(7))
    g.op("QLinearMatMul", levels, 0.125, np.uint8(10), weights, 0.25, np.uint8(7), 0.3, np.uint8(100))
    image = g.integers(1, 2, 4, 4, high=30, dtype=np.uint8, static=True)
    kernel = g.random.integers(0, 9, (3, 2, 2, 2)).astype(np.uint8)
    g.op("ConvInteger", image, kernel, np.uint8(5), pads=[1, 0, 0, 1])
    g.op("QLinearConv", image, 0.5, np.uint8(5), kernel, 0.25, np.uint8(4), 0.7, np.uint8(90), np.int32([1, -2, 3]))


@case(opset=18)
def wrapping_integers(g):
    """Integer arithmetic is exact and wraps, as NumPy's does. ONNX Runtime goes through doubles, or traps."""
    for dtype in [np.int32, np.int64]:
        limits = np.iinfo(dtype)
        pairs = np.array([[limits.max, 2], [limits.max // 3, 1], [limits.min, -1], [3, 39]], dtype)
        x = g.input(pairs)
        left, right = (g.input(column) for column in pairs.T)
        g.state(g.node("ReduceSum", x, [1], keepdims=0), pairs.sum(1, dtype))
        g.state(g.node("ReduceProd", x, [0], keepdims=0), pairs.prod(0, dtype))
        g.state(g.node("Div", left, right), np.array([limits.max // 2, limits.max // 3, limits.min, 0], dtype))
        g.state(g.node("Pow", left, g.node("Abs", right)), pairs[:, 0] ** np.abs(pairs[:, 1]))
        g.op("ReduceProd", g.input(pairs[:0]), [0])


@case(opset=18, atol=0)
def tails_and_nans(g):
    """A small result keeps its digits, and NaN wins a maximum. ONNX Runtime's own operators lose both."""
    x = np.float32([-80, -20, 0, 20])
    g.state(g.node("Sigmoid", g.input(x)), (1 / (1 + np.exp(-x.astype(float)))).astype(np.float32))
    operands = [g.input([np.nan, 1.0, 1.0]), g.input([0, 1, 2]), g.input([5.0, np.nan, 5.0])]
    g.state(g.node("ScatterElements", *operands, reduction="max"), [np.nan, np.nan, 5.0])
    g.op("Max", operands[0], operands[2])
