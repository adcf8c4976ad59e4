"""Products, normalisations, attention, losses and signals."""

import numpy as np
from harness import case
from onnx import TensorProto


@case(opset=23)
def products(g):
    """Matrix products, attention and losses."""
    x = g.floats(2, 3, 4)
    matrix = g.floats(4, 3)
    g.op("MatMul", x, matrix)
    g.op("MatMul", x, g.draw(4))
    g.op("Gemm", matrix, g.draw(2, 4), g.draw(2), transA=1, transB=1, alpha=0.5, beta=2.0)
    g.op("Einsum", x, matrix, equation="bij,ji->bi")
    g.op("Det", g.floats(2, 3, 3))
    query, keys, values = (g.floats(1, heads, 3, 4, static=True) for heads in [2, 1, 1])
    g.op("Attention", query, keys, values, is_causal=1)
    g.op("RotaryEmbedding", query, g.draw(5, 2), g.draw(5, 2), g.setting([[4, 0, 2]]))
    labels = g.input([2, 0, 1, 1])
    g.op("SoftmaxCrossEntropyLoss", matrix, labels, [1.0, 2.0, 0.5])
    g.op("NegativeLogLikelihoodLoss", matrix, labels, reduction="none", ignore_index=0)


@case(opset=23)
def normalizations(g):
    """Softmax and the normalisations, also of no rows."""
    x = g.floats(2, 4, 2, 3)
    per_channel = [g.draw(4), g.draw(4)]
    statistics = [g.draw(4), g.draw(4, low=0.5)]
    for name in ["Softmax", "LogSoftmax", "Hardmax", "LpNormalization"]:
        g.op(name, x, axis=1)
    g.op("BatchNormalization", x, *per_channel, *statistics)
    g.op("BatchNormalization", x, *per_channel, *statistics, training_mode=1, results=3)
    g.op("InstanceNormalization", x, *per_channel)
    g.op("GroupNormalization", x, *per_channel, num_groups=2)
    g.op("LayerNormalization", x, g.draw(2, 3), g.draw(2, 3), axis=2, results=3)
    g.op("RMSNormalization", x, g.draw(3))
    g.op("MeanVarianceNormalization", x)
    g.op("LRN", x, size=3, alpha=0.5)
    for empty in [np.zeros((0, 4, 3), np.float32), np.zeros((2, 4, 0), np.float32)]:
        g.state(g.node("InstanceNormalization", g.input(empty), *per_channel), empty)


@case(opset=21)
def exported_group_normalizations(g):
    """PyTorch's group normalisation between reshapes, after a convolution, and reshapes that only look like its own."""
    images = g.draw(2, 3, 5, 7), g.draw(1, 3, 1, 2)
    features = g.node("Conv", g.input(*images), g.draw(12, 3, 1, 1), g.draw(12))
    for groups in [1, 3, 12]:
        grouped = g.node("Reshape", features, [0, groups, -1])
        normal = g.node("InstanceNormalization", grouped, g.draw(groups), g.draw(groups))
        g.op("Reshape", normal, g.node("Shape", features))
        g.op("GroupNormalization", features, g.draw(12), g.draw(12), num_groups=groups)
    x = g.floats(2, 6, 4, static=True)
    for shape in [(2, 2, 3, 4), (2, 4, 6), (2, 12, 2), (4, 3, 4)]:
        g.op("InstanceNormalization", g.node("Reshape", x, shape), g.draw(shape[1]), g.draw(shape[1]))


@case(opset=23, atol=1e-6)
def constant_rows(g):
    """Every normalisation that subtracts a mean gives exactly its bias for equal elements, however small epsilon is."""
    levels = np.float32([0.1, 0.7, 3.3, -1e6 / 3, 1e30])
    ones = np.ones(5, np.float32)
    rows = np.broadcast_to(levels[None, :, None], (2, 5, 768))
    zeros = np.zeros_like(rows)
    for static in [False, True]:
        x = g.input(rows, static=static)
        g.state(g.node("LayerNormalization", x, np.ones(768, np.float32), epsilon=1e-12), zeros)
        g.state(g.node("InstanceNormalization", x, ones, levels, epsilon=1e-12), rows)
        g.state(g.node("GroupNormalization", x, ones, levels, num_groups=5, epsilon=1e-12), rows)
        g.state(g.node("MeanVarianceNormalization", x, axes=[0, 2]), zeros)
        training = g.node("BatchNormalization", x, ones, levels, ones, ones, training_mode=1, epsilon=1e-12, results=3)
        g.state(training[0], rows)
    g.op("LayerNormalization", g.input(rows[0, :3]), np.ones(768, np.float32), epsilon=1e-12, results=3)


@case(opset=23, rtol=4e-3, atol=2e-3)
def half_normalizations(g):
    """Normalisations of float16 activations whose squares and sums pass 65504."""
    values = (g.draw(1, 2, 16) * 16000).astype(np.float16)
    x = g.input(values)
    wide = values.astype(np.float64)
    standard = ((wide - wide.mean(2, keepdims=True)) / wide.std(2, keepdims=True)).astype(np.float16)
    scale, bias = np.ones(2, np.float16), np.zeros(2, np.float16)
    g.op("LayerNormalization", x, np.ones(16, np.float16))
    g.op("RMSNormalization", x, np.ones(16, np.float16))
    g.state(g.node("InstanceNormalization", x, scale, bias), standard)
    g.state(g.node("GroupNormalization", x, scale, bias, num_groups=2), standard)
    g.state(g.node("MeanVarianceNormalization", x, axes=[2]), standard)
    g.state(g.node("BatchNormalization", x, scale, bias, bias, scale, training_mode=1, results=3)[0], standard)
    g.state(g.node("LpNormalization", x), (wide / np.linalg.norm(wide, axis=2, keepdims=True)).astype(np.float16))


@case(opset=9)
def old_opset(g):
    """Settings that later became operands, Softmax over several axes, and the old form of training."""
    x = g.floats(2, 2, 3)
    g.op("Softmax", x)
    g.op("Clip", x, min=-0.5)
    g.op("Pad", x, pads=[0, 0, 1, 0, 1, 0], value=3.0)
    g.op("Slice", x, starts=[1], ends=[100], axes=[2])
    g.op("Split", x, axis=2, split=[1, 2], results=2)
    g.op("Squeeze", g.op("Unsqueeze", x, axes=[1]), axes=[1])
    g.op("ReduceSum", x, axes=[1])
    g.op("TopK", x, k=2, results=2)
    g.op("Upsample", x, [1.0, 1.0, 2.5])
    g.op("Dropout", x, ratio=0.75)
    g.op("Cast", x, to=TensorProto.INT32)
    # Five results mean training, even if only the first is read.
    operands = [g.input([[10.0], [30.0]]), [1.0], [0.0], [0.0], [1.0]]
    g.state(g.node("BatchNormalization", *operands, results=5)[0], [[-1.0], [1.0]])
    _, mean, variance, _, _ = g.node("BatchNormalization", *operands, momentum=0.5, results=5)
    g.state(mean, [10.0])
    g.state(variance, [50.5])


@case(opset=20, atol=1e-4)
def signals(g):
    """Transforms of short, composite and long prime lengths, known and unknown to the graph, and windows."""

    def parts(spectrum):
        return np.stack([spectrum.real, spectrum.imag], -1).astype(np.float32)

    g.op("DFT", g.floats(2, 6, 1, static=True), onesided=1)
    g.op("DFT", g.floats(1, 8, 2, static=True), 5, inverse=1)
    g.op("STFT", g.floats(1, 20, 1, static=True), 4, g.op("HannWindow", 8))
    g.op("HammingWindow", 6, periodic=0)
    g.op("BlackmanWindow", 6)
    g.op("MelWeightMatrix", 4, 16, 8000, 0.0, 4000.0)
    # ONNX Runtime's long transforms are less accurate than the tolerance, so these are NumPy's.
    signal = g.draw(2, 9, 2, dtype=np.float64)
    x = g.setting(signal, dtype=np.float32)
    numbers = signal[..., 0] + 1j * signal[..., 1]
    lengths = [7, 521, 1]
    g.state(g.node("DFT", x, g.input(*lengths)), *(parts(np.fft.fft(numbers, n)) for n in lengths))
    g.state(g.node("DFT", x, 130), parts(np.fft.fft(numbers, 130)))
    real = g.draw(1, 2 * 523, 1)
    spectrum = g.node("DFT", g.setting(real), onesided=1)
    g.state(g.node("Slice", spectrum, [0], [524], [1], [17]), parts(np.fft.rfft(real[..., 0].astype(float)))[:, ::17])
    restored = g.node("DFT", spectrum, inverse=1, onesided=1)
    g.state(g.node("Slice", restored, [0], [1046], [1], [17]), real[:, ::17])
