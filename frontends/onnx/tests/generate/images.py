"""Convolutions, pooling, resizing and detection."""

import numpy as np
from harness import case


@case(opset=19)
def convolutions_and_pools(g):
    """Windows with strides, dilations, groups and each kind of padding."""
    x = g.floats(1, 4, 5, 6)
    g.op("Conv", x, g.draw(3, 4, 3, 3), g.draw(3), pads=[1, 0, 1, 2], strides=[2, 1])
    g.op("Conv", x, g.draw(4, 2, 2, 2), group=2, dilations=[2, 1])
    g.op("Conv", x, g.draw(4, 1, 2, 2), group=4, auto_pad="SAME_LOWER")
    g.op("ConvTranspose", x, g.draw(4, 1, 3, 2), strides=[2, 2], pads=[1, 0, 1, 1], output_padding=[1, 0])
    g.op("MaxPool", x, kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1)
    maxima = g.op("MaxPool", g.floats(1, 1, 4, 4, static=True), kernel_shape=[2, 2], strides=[2, 2], results=2)
    g.op("MaxUnpool", *maxima, kernel_shape=[2, 2], strides=[2, 2])
    for counted in [0, 1]:
        g.op("AveragePool", x, kernel_shape=[3, 3], strides=[2, 3], pads=[1, 1, 1, 1], count_include_pad=counted)
    g.op("LpPool", x, kernel_shape=[2, 2], strides=[3, 3], p=3)
    g.op("GlobalAveragePool", x)
    g.op("GlobalMaxPool", x)
    g.op("Col2Im", g.floats(1, 4, 4), [3, 3], [2, 2])


@case(opset=19)
def nearest_resizing(g):
    """Coordinates that lie on, or a rounding error from, the point where the nearest element changes."""
    extents = [(4, 8), (20, 6), (26, 64), (14, 41), (22, 3), (6, 1)]
    x = g.input(*(np.arange(extent, dtype=np.float32) for extent, _ in extents))
    sizes = g.setting(*([size] for _, size in extents))
    for rounding in ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]:
        g.op("Resize", x, "", "", sizes, nearest_mode=rounding)
    for mapping in ["half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]:
        g.op("Resize", x, "", "", sizes, coordinate_transformation_mode=mapping)
    g.op("Resize", x, "", [3.0], coordinate_transformation_mode="asymmetric", nearest_mode="floor")
    g.op("Resize", x, "", [0.6], coordinate_transformation_mode="half_pixel_symmetric")


@case(opset=20)
def interpolation(g):
    """Linear and cubic resizing of floats and integers, and sampling at coordinates that are data."""
    x = g.floats(1, 2, 4, 5, static=True)
    g.op("Resize", x, "", [1.0, 1.0, 1.5, 0.6], mode="linear")
    g.op("Resize", x, "", "", [1, 2, 3, 7], mode="cubic", exclude_outside=1)
    g.op("Resize", x, "", "", [2, 2], axes=[2, 3], mode="linear", antialias=1)
    region = [0.0, 0.0, 0.2, -0.1, 1.0, 1.0, 0.9, 0.7]
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0}
    g.op("Resize", x, region, "", [1, 2, 3, 3], mode="linear", **crop)
    pixels = g.integers(1, 1, 3, 4, high=256, dtype=np.uint8, static=True)
    g.op("Resize", pixels, "", [1.0, 1.0, 2.0, 2.0], mode="linear")
    g.op("Resize", g.setting([[[[0, 10, -25, 3]]]], dtype=np.int8), "", "", [1, 1, 1, 7], mode="linear")
    g.op("Resize", g.setting([[[[0, 10, 25, 3]]]], dtype=np.uint8), "", "", [1, 1, 1, 7], mode="linear", antialias=1)
    # ONNX Runtime's own rounding errors give one 254 here.
    white = g.node("Resize", g.setting(np.full((3, 3), 255, np.uint8)), "", "", [7, 7], mode="linear")
    g.state(white, np.full((7, 7), 255, np.uint8))

    grid = g.op("AffineGrid", g.floats(1, 2, 3, low=-1, high=1, static=True), [1, 2, 3, 3])
    g.op("GridSample", x, grid)
    g.op("GridSample", x, grid, padding_mode="reflection", align_corners=1)
    boxes = [[0.0, 0.0, 3.0, 2.0], [0.5, 0.25, 3.0, 2.0], [2.5, 1.0, 4.0, 3.0]]
    g.op("RoiAlign", x, g.input(boxes), g.input([0, 0, 0]), output_height=2, output_width=2)
    g.op("NonMaxSuppression", g.input([boxes]), g.input([[[0.5, 0.9, 0.7]]]), [3], [0.5])


@case(opset=8)
def experimental_operators(g):
    """What models from Core ML and Caffe2 still hold."""
    x = g.floats(2, 3, 4, 5)
    g.op("ImageScaler", x, scale=0.25, bias=[-1.0, 0.0, 2.0])
    g.op("Crop", x, border=[1, 0, 2, 1])
    g.op("Crop", x, border=[1, 2, 0, 0], scale=[2, 3])
    for name in ["Affine", "ScaledTanh", "ParametricSoftplus"]:
        g.op(name, x, alpha=1.5, beta=-0.5)
    g.op("Scale", x, scale=3.0)
    g.op("ThresholdedRelu", x, alpha=0.5)
    g.op("DynamicSlice", x, g.setting([1, -3]), g.setting([9, -1]), [1, 3])
    for across in [0, 1]:
        for normalizes in [0, 1]:
            g.op("MeanVarianceNormalization", x, across_channels=across, normalize_variance=normalizes)
