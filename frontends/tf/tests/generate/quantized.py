"""Quantised constants and tensors."""

import itertools

import numpy as np
import tensorflow as tf
from harness import apply, graph_case


@graph_case()
def quantization(g):
    """Each mode, to levels and back, for whole tensors and for slices."""
    x = g.input(g.random.uniform(-3, 4, (4, 3)).astype(np.float32))
    low, high = g.input(-2.3, 0.0), g.input(3.1, 0.0)
    plain = {tf.quint8: tf.uint8, tf.qint8: tf.int8, tf.qint16: tf.int16}
    for dtype, mode in itertools.product(plain, ("MIN_COMBINED", "MIN_FIRST", "SCALED")):
        levels, least, most = apply("QuantizeV2", x, low, high, dtype, mode=mode)
        g.expect(tf.bitcast(levels, plain[dtype]), least, most)
        g.op("Dequantize", levels, least, most, mode=mode)
    lows, highs = g.input([-1.0, -2, 0.5]), g.input([1.0, 5, 2])
    for mode in ("MIN_COMBINED", "SCALED"):
        quantized = apply("QuantizeV2", x, lows, highs, tf.qint8, mode=mode, axis=1, narrow_range=True)
        g.expect(quantized[1:])
        g.op("Dequantize", *quantized, mode=mode, axis=1, narrow_range=True)
    g.expect(
        x
        * apply(
            "Dequantize", tf.constant(np.array([0, 77, 255], tf.quint8.as_numpy_dtype)), -1.0, 2.0, mode="MIN_FIRST"
        )
    )

    g.op("QuantizeAndDequantizeV2", x, low, high)
    g.op("QuantizeAndDequantizeV2", x, -2.0, 2.0, range_given=True, num_bits=3, round_mode="HALF_UP")
    g.op("QuantizeAndDequantizeV2", x, lows, highs, axis=1, narrow_range=True)
    g.op("QuantizeAndDequantizeV3", x, 0.0, 3.0, 4, signed_input=False)
    g.op("QuantizeAndDequantizeV4", x, -1.0, 3.0, range_given=True)
