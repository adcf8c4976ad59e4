"""Convolution, pooling, normalisation, resizing and suppression."""

import numpy as np
import tensorflow as tf
from harness import apply, case, describe, graph_case, save_run, v1


@graph_case()
def convolutions(g):
    """Convolutions of every rank and padding, grouped, depthwise and transposed."""
    x, w = tf.ensure_shape(g.floats(1, 6, 5, 4), [None, None, None, 4]), g.floats(3, 2, 4, 2)
    w, volume, cube = tf.ensure_shape(w, [3, 2, 4, 2]), g.floats(1, 4, 3, 4, 2), g.floats(2, 2, 3, 2, 3)
    explicit = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 2, 0, 1, 1, 0, 0]}
    for padding in ({"padding": "SAME"}, {"padding": "VALID"}, explicit):
        y = g.op("Conv2D", x, w, strides=[1, 2, 3, 1], **padding)
        g.op("Conv2DBackpropInput", tf.shape(x), w, y, strides=[1, 2, 3, 1], **padding)
        y = g.op("DepthwiseConv2dNative", x, w, strides=[1, 2, 2, 1], **padding)
        g.op("DepthwiseConv2dNativeBackpropInput", tf.shape(x), w, y, strides=[1, 2, 2, 1], **padding)
    g.op("Conv2D", x, w, strides=[1, 1, 1, 1], dilations=[1, 2, 3, 1], padding="SAME")
    g.op("Conv2D", x, w[:, :, :2], strides=[1, 1, 1, 1], padding="VALID")
    g.op("Conv", x, w, strides=[1, 1, 2, 1], padding="SAME")
    for padding in ("SAME", "VALID"):
        y = g.op("Conv3D", volume, cube, strides=[1, 2, 1, 2, 1], padding=padding)
        g.op("Conv3DBackpropInputV2", tf.shape(volume), cube, y, strides=[1, 2, 1, 2, 1], padding=padding)
    g.expect(tf.nn.conv1d(x[0], w[0], 2, "SAME"), tf.nn.atrous_conv2d(x, w, 2, "SAME"))


@case
def channels_first(folder):
    """NCHW convolution and pooling. TensorFlow's CPU kernels lack them, so the results are those of NHWC."""

    def build(x, w, layout, order):
        def arranged(*items):
            return [items[axis] for axis in order]

        def back(y):
            return tf.transpose(y, np.argsort(order))

        x, shared = tf.transpose(x, order), {"strides": arranged(1, 2, 2, 1), "data_format": layout}
        margins = [amount for pair in arranged((0, 0), (2, 0), (1, 0), (0, 0)) for amount in pair]
        explicit = {"padding": "EXPLICIT", "explicit_paddings": margins, **shared}
        y = apply("Conv2D", x, w, **explicit)
        results = [
            y,
            apply("Conv2DBackpropInput", tf.shape(x), w, y, **explicit),
            apply("Conv2D", x, w, arranged(1, 1, 2, 1), "SAME", dilations=arranged(1, 2, 1, 1), data_format=layout),
            apply("DepthwiseConv2dNative", x, w, padding="SAME", **shared),
            apply("MaxPool", x, arranged(1, 3, 2, 1), **explicit),
            apply("AvgPool", x, arranged(1, 3, 2, 1), padding="SAME", **shared),
            apply("SpaceToDepth", x, 2, layout),
        ]
        return {f"y{at}": tf.identity(back(y), f"y{at}") for at, y in enumerate(results)}

    random = np.random.default_rng(0)
    x, w = (random.integers(-9, 9, shape).astype(np.float32) for shape in [(1, 6, 4, 3), (3, 2, 3, 2)])
    with tf.Graph().as_default() as graph:
        build(v1.placeholder(tf.float32, [None, None, None, 3], "x"), w, "NCHW", [0, 3, 1, 2])
    (folder / "model.pb").write_bytes(graph.as_graph_def().SerializeToString(deterministic=True))
    describe(folder, channels_first.__doc__, model="model.pb")
    save_run(folder, 0, {"x": x}, build(x, w, "NHWC", [0, 1, 2, 3]))


@graph_case()
def pooling(g):
    """Pooling, patches and normalisation."""
    x, volume = g.floats(2, 5, 4, 2), g.floats(1, 3, 4, 3, 2)
    for padding in ("SAME", "VALID"):
        plane = {"strides": [1, 2, 1, 1], "padding": padding}
        for name in ("MaxPool", "AvgPool", "MaxPoolWithArgmax"):
            g.op(name, x, ksize=[1, 3, 2, 1], **plane)
        g.op("ExtractImagePatches", x, ksizes=[1, 2, 2, 1], rates=[1, 1, 2, 1], **plane)
        g.op("Dilation2D", x, x[0, :2, :2], rates=[1, 2, 1, 1], **plane)
        for name in ("MaxPool3D", "AvgPool3D"):
            g.op(name, volume, ksize=[1, 2, 3, 2, 1], strides=[1, 2, 2, 1, 1], padding=padding)
    g.op("MaxPoolV2", x, [1, 2, 2, 1], [1, 2, 2, 1], padding="SAME")
    g.op("MaxPoolWithArgmax", x, ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding="SAME", include_batch_in_index=True)
    g.op("ExtractVolumePatches", volume, ksizes=[1, 2, 2, 2, 1], strides=[1, 2, 2, 2, 1], padding="VALID")
    g.op("LRN", g.floats(1, 2, 1, 6), depth_radius=2, alpha=0.5, beta=0.75)
    for layout, channels in (("NHWC", 2), ("NCHW", 5)):
        scale, offset, mean, variance = (g.floats(channels, low=0.5) for _ in range(4))
        g.op("BiasAddGrad", g.op("BiasAdd", x, offset, data_format=layout), data_format=layout)
        for settings in ({"is_training": False}, {}, {"exponential_avg_factor": 0.25}):
            operands = {"x": x, "scale": scale, "offset": offset, "mean": mean, "variance": variance}
            g.expect(tf.raw_ops.FusedBatchNormV3(**operands, data_format=layout, **settings)[:3])


@graph_case()
def resizing(g):
    """Every resize, up along one axis and down along the other, and to a single row."""
    x, size = g.floats(1, 3, 7, 2), g.input([7, 3], [1, 14])
    for name in ("ResizeNearestNeighbor", "ResizeBilinear", "ResizeBicubic"):
        for settings in ({}, {"align_corners": True}, {"half_pixel_centers": True}):
            g.op(name, x, size, **settings)
    g.op("ResizeBilinear", g.integers(1, 2, 2, 1, high=256, dtype=np.uint8), size)
    g.op("ResizeArea", x, size)
    for method in ("bilinear", "bicubic", "lanczos3", "lanczos5", "gaussian", "mitchellcubic"):
        g.expect(tf.image.resize(x, size, method, antialias=True))
    for kernel in ("lanczos1", "box"):
        g.op("ScaleAndTranslate", x, size, [1.7, 0.6], [0.9, -0.4], kernel_type=kernel, antialias=False)
    boxes = g.input([[0.1, 0.2, 0.8, 0.9], [0.9, 1.2, 0.3, -0.1]])
    for method in ("bilinear", "nearest"):
        g.op("CropAndResize", x, boxes, [0, 0], size, method=method, extrapolation_value=9.0)


@graph_case()
def suppression(g):
    """Non-maximum suppression: hard, soft, padded and per class."""
    corners = g.floats(2, 12, 3, 2, low=0, high=0.5)
    boxes = tf.concat([corners, corners + g.floats(2, 12, 3, 2, low=0.3, high=0.8)], -1)
    scores = g.input(g.random.permutation(72).reshape(2, 12, 3).astype(np.float32) / 72)
    one, limit = (boxes[0, :, 0], scores[0, :, 0]), g.input(20, 2)
    g.op("NonMaxSuppression", *one, limit)
    g.op("NonMaxSuppressionV2", *one, limit, 0.2)
    g.op("NonMaxSuppressionV3", *one, limit, 0.3, 0.4)
    g.op("NonMaxSuppressionV4", *one, limit, 0.3, 0.1, pad_to_max_output_size=True)
    g.op("NonMaxSuppressionV5", *one, limit, 0.3, 0.1, 0.0)
    g.op("NonMaxSuppressionV5", *one, limit, 0.3, 0.1, 0.25, pad_to_max_output_size=True)
    g.op("CombinedNonMaxSuppression", boxes, scores, 3, limit, 0.3, 0.5)
    g.op("CombinedNonMaxSuppression", boxes[:, :, :1], scores, limit, 9, 0.4, 0.0, pad_per_class=True, clip_boxes=False)


@graph_case()
def colors(g):
    """Colour spaces and adjustments, with greys and ties between channels."""
    images = g.input(g.random.integers(0, 5, (2, 4, 5, 3)).astype(np.float32) / 4)
    g.op("RGBToHSV", images)
    g.op("HSVToRGB", images)
    amount = g.input(0.3, -0.85)
    g.op("AdjustHue", images, amount)
    g.op("AdjustSaturation", images, amount + 1)
    g.op("AdjustContrastv2", images, amount)


@graph_case()
def warping(g):
    """Projective transforms with each way to fill, one for each image or one for all."""
    images = g.floats(2, 5, 6, 2)
    matrices = [[0.8, -0.61, 1.3, 0.57, 0.83, -2.2, 0.01, 0.02], [2.93, 0.11, -9.4, 0.23, -3.1, 8.7, 0, 0]]
    transforms = g.input(matrices, matrices[1:])
    for mode in ("CONSTANT", "NEAREST", "WRAP", "REFLECT"):
        for interpolation in ("NEAREST", "BILINEAR"):
            g.op("ImageProjectiveTransformV3", images, transforms, [6, 7], 0.5, interpolation, fill_mode=mode)
    g.op("ImageProjectiveTransformV2", images, transforms, [3, 3], "BILINEAR")


@graph_case()
def image_gradients(g):
    """The gradients of convolutions, pooling, normalisation, padding and resizing."""
    g.tolerance = {"atol": 1e-4}
    x = g.floats(2, 7, 6, 4)
    volume = g.floats(1, 4, 3, 5, 2)
    dense, depthwise, cubic = g.floats(3, 2, 4, 2), g.floats(2, 2, 4, 2), g.floats(2, 1, 2, 2, 3)
    scale, offset = g.floats(4), g.floats(4)

    def differentiate(y, *variables):
        weights = tf.sin(tf.reshape(tf.range(tf.size(y), dtype=tf.float32), tf.shape(y)))
        g.expect(tf.gradients(y, variables, weights))

    for padding in ("SAME", "VALID"):
        rounded = tf.round(x)
        differentiate(tf.nn.max_pool2d(rounded, 3, 2, padding), rounded)
        differentiate(tf.nn.avg_pool2d(x, [3, 2], [2, 1], padding), x)
        differentiate(tf.nn.conv2d(x, dense, [2, 1], padding), dense)
    differentiate(tf.raw_ops.MaxPoolV2(input=x, ksize=[1, 2, 2, 1], strides=[1, 1, 2, 1], padding="SAME"), x)
    differentiate(tf.nn.max_pool3d(volume, 2, 2, "SAME"), volume)
    differentiate(tf.nn.avg_pool3d(volume, 2, 1, "SAME"), volume)
    differentiate(tf.nn.conv3d(volume, cubic, [1] * 5, "SAME"), cubic)
    differentiate(tf.nn.depthwise_conv2d(x, depthwise, [1, 2, 2, 1], "SAME"), depthwise)
    for is_training in (True, False):
        y, _, _ = tf.compat.v1.nn.fused_batch_norm(x, scale, offset, offset, scale * scale + 1, is_training=is_training)
        differentiate(y, x, scale, offset)
    differentiate(tf.nn.local_response_normalization(x, 1, 2.0, 0.3, 0.75), x)
    for mode in ("REFLECT", "SYMMETRIC"):
        differentiate(tf.pad(x, [[0, 0], [2, 1], [0, 3], [0, 0]], mode), x)
    for method in ("nearest", "bilinear"):
        differentiate(tf.image.resize(x, [10, 4], method), x)
        differentiate(tf.compat.v1.image.resize(x, [3, 9], method, align_corners=True), x)


@graph_case()
def fused_for_inference(g):
    """The ops that `optimize_for_inference` makes of a resizing, a padding and a convolution."""
    # TensorFlow gets the later images of a batch wrong.
    x, weights = g.floats(1, 4, 5, 3), g.floats(3, 2, 3, 2)
    amounts = [[0, 0], [1, 2], [2, 0], [0, 0]]
    g.op("FusedPadConv2D", x, amounts, weights, "REFLECT", [1, 2, 1, 1], "VALID")
    for aligns in (False, True):
        g.op("FusedResizeAndPadConv2D", x, [7, 6], amounts, weights, "SYMMETRIC", [1, 1, 2, 1], "SAME", aligns)
