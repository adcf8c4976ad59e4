"""Elementwise ops and reductions."""

import numpy as np
import tensorflow as tf
from harness import apply, graph_case

INF, NAN = float("inf"), float("nan")
SPECIAL = [-INF, -30.0, -2.5, -1.0, -0.5, -0.0, 0.0, 1e-6, 0.5, 1.0, 1.5, 2.5, 7.0, 30.0, INF, NAN]


def words(text):
    return text.split()


@graph_case()
def float_functions(g):
    """Every function of floats, on zeros, infinities and NaN too."""
    x = g.input(SPECIAL)
    for name in words("""
        Abs Neg Sqrt Rsqrt Floor Ceil Rint Round Exp Expm1 Log Log1p Erf Erfc Sin Cos Tan Asin Acos Atan Sinh Cosh
        Tanh Asinh Acosh Atanh Sigmoid Square Reciprocal Inv Sign IsNan IsInf IsFinite Relu Relu6 LeakyRelu Elu Selu
        Softplus Softsign OnesLike ZerosLike Snapshot StopGradient
    """):
        g.op(name, x)
    g.op("LeakyRelu", x, alpha=1.5)
    a, b = g.input([[-INF], [-7.5], [-2.0], [0.0], [3.0], [INF], [NAN]]), g.input([-2.0, 0.0, 0.5, 3.0, NAN])
    for name in words("""
        Add AddV2 Sub Mul Div RealDiv Mod TruncateMod FloorMod FloorDiv TruncateDiv Minimum Maximum Atan2 Pow
        SquaredDifference MulNoNan DivNoNan Xdivy Xlogy Xlog1py Equal NotEqual Less LessEqual Greater GreaterEqual
    """):
        g.op(name, a, b)
    g.op("Bitcast", apply("NextAfter", a[:-1], b[:-1]), type=tf.int32)
    g.op("ClipByValue", x, -1.0, 2.0)
    g.op("ApproximateEqual", x, x + 1e-3, tolerance=0.01)
    g.op("AddN", [x, x, x * x])
    g.op("Equal", tf.ensure_shape(b, [5]), [1.0, 2.0], incompatible_shape_error=False)
    y, dy = g.floats(9, low=-7, high=7), g.floats(9)
    for name in words("Tanh Sigmoid Sqrt Rsqrt Reciprocal Relu Relu6 Elu Selu Softplus Softsign LeakyRelu"):
        g.op(name + "Grad", y, dy)
    g.op("CheckNumerics", y, message="y")
    g.op("FakeQuantWithMinMaxArgs", y)
    g.op("FakeQuantWithMinMaxVars", y, -1.1, 3.3, num_bits=4, narrow_range=True)
    g.op("FakeQuantWithMinMaxVarsPerChannel", g.floats(4, 2), [0.2, -3.0], [1.7, 1.0])


@graph_case()
def special_functions(g):
    """Gamma, beta, zeta, Bessel and inverse error functions, in both precisions."""
    for dtype in (tf.float32, tf.float64):
        p = g.input([0.0, 1e-20, 1e-3, 0.3, 0.5, 0.9, 1.0], dtype=dtype)
        a = g.input([[0.25], [1.0], [4.5], [60.0]], dtype=dtype)
        x = g.input([1e-3, 0.5, 3.0, 19.0, 21.0, 70.0], dtype=dtype)
        edge = g.input([0.0, 2.0, INF], dtype=dtype)
        g.op("Digamma", edge)
        g.op("Igamma", edge[:, None], edge[:2])
        g.op("Zeta", edge[1:, None], edge[1:])
        g.op("Ndtri", p)
        g.op("Erfinv", p * 2 - 1)
        g.op("Igamma", a, x)
        g.op("Igammac", a, x)
        g.op("Betainc", a + 0 * p, (p + 0.5) * (5 + 0 * a), p + 0 * a)
        g.op("Zeta", a[:3] + 1, x)
        g.op("Zeta", tf.constant([[2.0], [3.0]], dtype), tf.constant([-2.5, -1.0], dtype) + 0 * x[:2])
        g.op("Polygamma", tf.constant([[0.0], [1.0], [2.0]], dtype), x)
        for name in words("Lgamma Digamma BesselI0 BesselI1 BesselI0e BesselI1e"):
            g.op(name, tf.concat([x, -x[:2]], 0))


@graph_case()
def integer_functions(g):
    """Integer, bitwise and logical functions, casts and bit casts."""
    for dtype in (np.int8, np.int64, np.uint16):
        a = g.input(np.array([[-128], [-7], [0], [6], [127]]).astype(dtype))
        b = g.input(np.array([-3, 1, 2, 7, 100]).astype(dtype))
        for name in words("""
            AddV2 Sub Mul Div FloorDiv FloorMod TruncateDiv Minimum Maximum BitwiseAnd BitwiseOr BitwiseXor LeftShift
            RightShift Less Equal
        """):
            g.op(name, a, b)
        for name in ["Invert", "PopulationCount", "Square"] + (["Abs", "Neg", "Sign"] if dtype != np.uint16 else []):
            g.op(name, a)
        for to in (tf.bool, tf.uint8, tf.int32, tf.float16, tf.float64):
            g.op("Cast", a, DstT=to)
    n = g.input([-7, -1, 0, 3, 9])
    g.op("Pow", n, tf.abs(n))
    g.op("Mod", n, -4)
    g.op("Round", n)
    g.op("Relu", n)
    g.op("Bitcast", apply("Bitcast", n, type=tf.uint8)[:, ::-1], type=tf.uint32)
    g.op("Bitcast", n, type=tf.int16)
    g.op("Cast", g.input([-2.7, 0.4, 99.9]), DstT=tf.int32)
    for name in ("LogicalAnd", "LogicalOr", "Equal", "NotEqual"):
        g.op(name, n[:, None] > 0, ~(n > 3))


@graph_case()
def narrow_floats(g):
    """Halves and bfloats are rounded once per op."""
    for dtype in (tf.float16, tf.bfloat16):
        x, y = (tf.cast(g.floats(2, 4) / 3, dtype) for _ in range(2))
        g.expect(x * y + x, tf.sqrt(tf.abs(x)), tf.nn.relu(x), x < y, tf.reduce_max(x, 1), tf.argmax(x, 1))
        g.expect(tf.concat([x, tf.constant([[0.1, 0.2, 0.3, 0.4]], dtype)], 0), tf.floor(x / y), tf.exp(x))
    g.op("FloorDiv", g.input([-0.5, -3.0], dtype=tf.float16), 0.1)


@graph_case()
def reductions(g):
    """Reductions, running totals and softmax, with axes that are constants, inputs, repeated or none."""
    x, n = g.floats(2, 3, 4), g.integers(3, 4, low=-9)
    odd, empty = g.input([[1.0, NAN, 3.0, 3.0], [NAN, -INF, -1.0, -1.0], [INF, 0.0, INF, 0.0]]), x[:, :0]
    for name in ("Sum", "Prod", "Min", "Max", "Mean", "EuclideanNorm"):
        g.op(name, x, [0, -1])
        g.op(name, n, 1, keep_dims=True)
        g.op(name, odd, 1)
        g.op(name, empty, 1)
    g.op("Sum", x, tf.zeros([0], tf.int32))
    g.op("Mean", x, g.input([2, 0], [1]))
    g.op("All", n > -5, 0)
    g.op("Any", n > 5, 1)
    g.op("L2Loss", x)
    for name in ("ArgMax", "ArgMin"):
        g.op(name, x, -2)
        g.op(name, n // 4, 1, output_type=tf.int32)
        g.op(name, odd, 1)
    for name in ("Cumsum", "Cumprod"):
        for exclusive in (False, True):
            g.op(name, x, 1, exclusive=exclusive)
            g.op(name, n, -1, exclusive=exclusive, reverse=True)
    g.op("Softmax", x * 40)
    g.op("LogSoftmax", x)
    g.op("SoftmaxCrossEntropyWithLogits", x[0], tf.nn.softmax(x[1]))
    g.op("SparseSoftmaxCrossEntropyWithLogits", x[0], g.input([3, 0, 1]))


@graph_case()
def distributions(g):
    """Facts that hold of random tensors whatever the stream of numbers: ranges, and moments to within 6 sigmas."""
    shape = g.input([100, 100])

    def moments(x, mean, variance):
        found = tf.nn.moments(tf.cast(x, tf.float32), [0, 1])
        g.expect(tf.shape(x), abs(found[0] - mean) < 0.06 * variance**0.5, abs(found[1] / variance - 1) < 0.1)

    uniform, truncated = tf.random.uniform(shape), tf.random.truncated_normal(shape, seed=1)
    integers = tf.random.uniform(shape, -2, 3, tf.int32)
    moments(uniform, 0.5, 1 / 12)
    moments(tf.random.normal(shape, dtype=tf.float64), 0.0, 1.0)
    moments(truncated, 0.0, 0.774)
    moments(integers, 0.0, 2.0)
    moments(tf.random.categorical(tf.math.log([[0.2, 0.0, 0.8]]), 10000), 1.6, 0.64)
    g.expect(tf.reduce_all((uniform >= 0) & (uniform < 1) & (abs(truncated) <= 2)))
    g.expect(tf.reduce_min(integers), tf.reduce_max(integers), tf.reduce_any(uniform < tf.random.uniform(shape)))
    shuffled = tf.random.shuffle(tf.range(shape[0]))
    g.expect(tf.sort(shuffled), tf.reduce_any(shuffled[1:] < shuffled[:-1]))
