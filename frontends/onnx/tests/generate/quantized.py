"""The quantised operators of `com.microsoft`, and QDQ graphs.

Weights of integer products keep to 7 bits, since ONNX Runtime's products saturate on some processors."""

from functools import partial

import ml_dtypes
import numpy as np
from harness import case

DOMAIN = "com.microsoft"


def levels(g, *shape, dtype=np.uint8, bits=8):
    low = -(2 ** (bits - 1)) if ml_dtypes.iinfo(dtype).min < 0 else 0
    return g.random.integers(low, low + 2**bits, shape).astype(dtype)


def scales(g, *shape):
    return g.random.uniform(0.01, 0.03, shape).astype(np.float32)


def irregular(g, *shape):
    """Floats that do not fall halfway between two levels, as multiples of 1/16 do."""
    return g.random.uniform(-1, 2, shape).astype(np.float32)


@case(opset=21)
def blocked_products(g):
    """MatMulNBits with each width and kind of zero point, and a last block that is not full."""
    x = g.input(g.draw(2, 3, 40), g.draw(1, 0, 40), g.draw(1, 1, 40))
    product = partial(g.op, "MatMulNBits", domain=DOMAIN, K=40, N=5, block_size=16)
    for bits in [2, 4, 8]:
        weights = levels(g, 5, 3, 2 * bits)
        product(x, weights, scales(g, 15), bits=bits)
        product(x, weights, scales(g, 5, 3), levels(g, 5, -(-3 * bits // 8)), "", g.draw(5), bits=bits)
    weights = levels(g, 5, 3, 8)
    product(x, weights, scales(g, 5, 3), g.draw(5, 3, low=6, high=9), accuracy_level=1)
    # With `g_idx`, ONNX Runtime ignores packed zero points.
    blocks = g.random.integers(0, 3, 40).astype(np.int32)
    product(x, weights, scales(g, 15), g.draw(15, low=6, high=9), blocks)
    given_scales = g.input(scales(g, 5, 3))
    product(g.floats(40), g.input(weights), given_scales, g.input(levels(g, 5, 2)))
    g.refuse("scales has an extent of 2 on axis 1", {given_scales: scales(g, 5, 2)})


@case(opset=21)
def blocked_gathers(g):
    """GatherBlockQuantized of packed bytes, with indices from the end and out of range."""
    indices = g.input([[0, 3, -1], [2, -4, 1]], [[4, -5, 2]])
    gather = partial(g.op, "GatherBlockQuantized", domain=DOMAIN, block_size=16)
    for bits in [2, 4, 8]:
        data = levels(g, 4, 5 * bits)
        gather(data, indices, scales(g, 4, 3), bits=bits)
        gather(data, indices, scales(g, 4, 3), levels(g, 4, -(-3 * bits // 8)), bits=bits)


@case(opset=21)
def narrow_gathers(g):
    """GatherBlockQuantized of 4-bit integers and 8-bit floats, with blocks before, on and after the gathered axis."""
    indices = g.input([[0, 3, -1], [2, -4, 1]], [[19, -21, 17]])
    gather = partial(g.op, "GatherBlockQuantized", domain=DOMAIN, block_size=16)
    signed = partial(levels, g, dtype=ml_dtypes.int4, bits=4)
    unsigned = partial(levels, g, dtype=ml_dtypes.uint4, bits=4)
    gather(signed(4, 20), indices, scales(g, 4, 2), signed(4, 2))
    gather(unsigned(4, 20), indices, scales(g, 4, 2))
    gather(unsigned(20, 4), indices, scales(g, 2, 4), unsigned(2, 4), gather_axis=1, quantize_axis=0)
    gather(signed(2, 20, 3), indices, scales(g, 2, 2, 3), signed(2, 2, 3), gather_axis=-2)
    gather(g.draw(4, 6).astype(ml_dtypes.float8_e4m3fn), indices, scales(g, 1, 1), block_size=0)


@case(opset=21)
def scaled_integer_products(g):
    """Products of 8-bit integers, with a scale and a zero point for all weights or for each column."""
    op = partial(g.op, domain=DOMAIN)
    x = g.input(irregular(g, 2, 3, 8), np.zeros((1, 2, 8), np.float32))
    left = g.input(levels(g, 3, 8), levels(g, 1, 8))
    zero = np.uint8(120)
    for dtype in [np.int8, np.uint8]:
        weights = levels(g, 8, 5, dtype=dtype, bits=7)
        zeros = levels(g, 5, dtype=dtype, bits=4)
        op("DynamicQuantizeMatMul", x, weights, 0.02)
        op("DynamicQuantizeMatMul", x, weights, scales(g, 5), zeros, g.draw(5))
        op("MatMulIntegerToFloat", left, weights, 0.03, 0.02)
        op("MatMulIntegerToFloat", left, weights, [0.03], scales(g, 5), zero, zeros, g.draw(5))
        bias = g.random.integers(-900, 900, 5).astype(np.int32)
        op("QGemm", left, 0.03, zero, weights, 0.02, dtype(3), bias, alpha=0.5)
        op("QGemm", left, 0.03, zero, weights.T, scales(g, 5), zeros, bias, 0.11, np.uint8(99), transB=1)
    signed = g.input(levels(g, 8, 3, dtype=np.int8))
    weights = levels(g, 8, 5, dtype=np.int8, bits=7)
    op("QGemm", signed, 0.03, np.int8(-2), weights, 0.02, np.int8(0), "", 0.047, np.int8(5), transA=1)
    g.refuse("the inner dimensions of a matrix product differ", {left: levels(g, 3, 7)})


@case(opset=21)
def quantized_lstm(g):
    """DynamicQuantizeLSTM in both directions, with a scale for each matrix or for each column."""
    lstm = partial(g.op, "DynamicQuantizeLSTM", domain=DOMAIN, results=3, hidden_size=3)
    weights = partial(levels, g, dtype=np.int8, bits=7)
    x = g.input(irregular(g, 4, 2, 5), irregular(g, 1, 2, 5))
    per_matrix = [scales(g, 1), np.int8([3]), scales(g, 1), np.int8([-2])]
    lstm(x, weights(1, 5, 12), weights(1, 3, 12), "", "", "", "", "", *per_matrix)
    states = [g.input(irregular(g, 2, 2, 3)) for _ in range(2)]
    zeros = np.zeros((2, 12), np.int8)
    per_column = [scales(g, 2, 12), zeros, scales(g, 2, 12), zeros]
    operands = [weights(2, 5, 12), weights(2, 3, 12), g.draw(2, 24), "", *states, g.draw(2, 9)]
    lstm(x, *operands, *per_column, direction="bidirectional")


@case(opset=21)
def qlinear(g):
    """The QLinear family on signed and unsigned levels, with results that saturate."""
    op = partial(g.op, domain=DOMAIN)
    for dtype, zero in [(np.uint8, 121), (np.int8, -7)]:
        x = [g.input(levels(g, 2, 3, 4, dtype=dtype), levels(g, 1, 3, 4, dtype=dtype)), 0.0313, dtype(zero)]
        y = [g.input(levels(g, 3, 4, dtype=dtype)), 0.0171, dtype(zero + 9)]
        result = [0.0293, dtype(zero - 4)]
        op("QLinearAdd", *x, *y, *result)
        op("QLinearMul", *x, *y, *result)
        op("QLinearLeakyRelu", *x[:2], "", result[0], "", alpha=0.2)
        op("QLinearSigmoid", *x, 0.0041, dtype(np.iinfo(dtype).min))
        op("QLinearSoftmax", *x, 1 / 256, dtype(np.iinfo(dtype).min), opset=13)
        op("QLinearSoftmax", *x, 0.0093, dtype(zero), opset=11, axis=1)
        op("QLinearWhere", g.input([True, False, False, True]), *x, *y, *result)
        op("QLinearConcat", *result, *x, x[0], *result, axis=-2)
    floats = g.input(irregular(g, 2, 3))
    for encoding in [[0.0313, np.uint8(9)], [scales(g, 3) / 100, np.int16([1, -200, 3])]]:
        op("DequantizeLinear", op("QuantizeLinear", floats, *encoding), *encoding)


@case(opset=21)
def qlinear_images(g):
    """Quantised pools and convolutions, with the channels first and last."""
    op = partial(g.op, domain=DOMAIN)
    x = [g.input(levels(g, 1, 4, 5, 4), levels(g, 2, 4, 6, 4)), 0.0313, np.uint8(121)]
    result = [0.0171, np.uint8(110)]
    kernel = [levels(g, 3, 4, 2, 2, dtype=np.int8, bits=7), scales(g, 3) / 9, np.int8([0, 0, 0])]
    window = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 0, 0, 0]}
    for channels_last in [0, 1]:
        op("QLinearGlobalAveragePool", *x, *result, channels_last=channels_last)
        op("QLinearAveragePool", *x, *result, **window, channels_last=channels_last)
        op("QLinearAveragePool", *x, *result, **window, channels_last=channels_last, count_include_pad=1, ceil_mode=1)
        op("QLinearConv", *x, *kernel, *result, np.int32([50, -90, 7]), channels_last=channels_last)
    op("QLinearAveragePool", x[0], 0.5, np.uint8(121), 0.5, np.uint8(121), kernel_shape=[2, 2])
    op("NhwcMaxPool", x[0], **window)


@case(opset=21)
def quantized_transformers(g):
    """QAttention with masks and a past, and QEmbedLayerNormalization with and without segments."""
    attention = partial(g.op, "QAttention", domain=DOMAIN, num_heads=2)
    x = g.input(levels(g, 2, 3, 8), levels(g, 2, 1, 8))
    weights = [levels(g, 8, 24, dtype=np.int8, bits=7), g.draw(24)]
    zero = np.uint8(120)
    attention(x, *weights, 0.005, 0.02)
    lengths = g.input([3, 2], [1, 1], dtype=np.int32)
    attention(x, *weights, 0.01, scales(g, 24), lengths, zero, levels(g, 24, dtype=np.int8, bits=3), scale=0.3)
    attention(x, *weights, 0.01, 0.02, "", zero, np.int8(1), g.floats(2, 2, 2, 2, 4), unidirectional=1, results=2)

    embed = partial(g.op, "QEmbedLayerNormalization", domain=DOMAIN, results=2, epsilon=1e-5)
    ids = g.input([[4, 0, 2], [1, 1, 3]], [[2]], dtype=np.int32)
    flags = g.input([[1, 1, 0], [1, 0, 0]], [[1]], dtype=np.int32)
    for dtype in [np.uint8, np.int8]:
        tables = [levels(g, *shape, dtype=dtype) for shape in [(5, 6), (4, 6), (2, 6), (6,), (6,)]]
        groups = [tables, list(scales(g, 5)), list(levels(g, 5, dtype=dtype))]
        embed(ids, flags, *groups[0], flags, *groups[1], *groups[2])
    for group in groups:
        group[2] = ""
    embed(ids, "", *groups[0], "", *groups[1], *groups[2])
    g.refuse("out of range", {ids: [[5, 0, 2], [1, 1, 3]]})


@case(opset=21)
def activations_of_bytes(g):
    """A SiLU and a hard swish as a QDQ graph has them, of every level, in rows of several lengths."""
    for dtype, zero in [(np.uint8, 131), (np.int8, -7)]:
        least = np.iinfo(dtype).min
        every_level = (np.arange(3 * 256) * 37 % 256 + least).astype(dtype)
        x = g.input(every_level, every_level[:45], every_level[:3])
        real = g.node("DequantizeLinear", x, 0.0471, dtype(zero))
        gate_levels = g.op("QuantizeLinear", g.node("Sigmoid", real), 0.00393, dtype(least))
        hard_levels = g.node("QuantizeLinear", g.node("HardSigmoid", real), 0.00393, dtype(least))
        for quantized in [gate_levels, hard_levels]:
            gate = g.node("DequantizeLinear", quantized, 0.00393, dtype(least))
            g.op("QuantizeLinear", g.node("Mul", real, gate), 0.0257, dtype(least + 15))
