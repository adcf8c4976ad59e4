"""Ops at the edges of their domains: NaN, tiny and huge values, empty batches, and what TensorFlow refuses."""

import math

import numpy as np
import tensorflow as tf
from harness import Graph, apply, case, describe, graph_case, save_run, v1

NAN, INF = np.nan, np.inf


def save_known(folder, about, build, inputs, outputs, **more):
    """A case whose results do not come from TensorFlow. `None` stands for a refusal."""
    with tf.Graph().as_default() as graph:
        placeholders = {key: v1.placeholder(x.dtype, [None] * x.ndim, key) for key, x in inputs[0].items()}
        names = [tf.identity(y, key).op.name for key, y in build(**placeholders).items()]
    (folder / "model.pb").write_bytes(graph.as_graph_def().SerializeToString(deterministic=True))
    describe(folder, about, model="model.pb", outputs=names, **more)
    for number, run in enumerate(zip(inputs, outputs, strict=True)):
        save_run(folder, number, *run)


@graph_case()
def nan_in_windows(g):
    """Pools, dilations and scatters skip NaN, each in its own way, and some stop at the least finite value."""
    pairs = np.float32([[NAN, 1], [1, NAN], [NAN, NAN], [-INF, -INF], [2, 3]])
    x = g.input(pairs.reshape(5, 1, 2, 1).repeat(5, 3))
    for padding in ("VALID", "SAME"):
        for name in ("MaxPool", "MaxPoolWithArgmax"):
            g.op(name, x, ksize=[1, 1, 2, 1], strides=[1] * 4, padding=padding)
    g.op("MaxPool", x, ksize=[1, 6, 6, 1], strides=[1] * 4, padding="SAME")
    g.op("Dilation2D", x, tf.zeros([1, 2, 5]), strides=[1] * 4, rates=[1] * 4, padding="SAME")
    for name in ("TensorScatterMax", "TensorScatterMin"):
        g.op(name, x[:, 0, 0], np.arange(5)[:, None], x[:, 0, 1])
    g.expect(1 / tf.sign(g.input([-0.0, 0.0, NAN, -2.0])))


@graph_case()
def nan_in_images(g):
    """A resize spreads a NaN or an infinity only as far as TensorFlow's does, and not at all if it keeps the size."""
    x = g.input(np.float32([[1, 2, 3], [4, NAN, 6], [7, 8, INF]]).reshape(1, 3, 3, 1))
    size = g.input([3, 3], [3, 6], [2, 2], [5, 5], [1, 5])
    for name in ("ResizeBilinear", "ResizeArea"):
        g.op(name, x, size)
        g.op(name, x, size, align_corners=True)
    g.op("ResizeBilinear", x, size, half_pixel_centers=True)
    g.op("ResizeBilinear", tf.ensure_shape(x, [1, 3, 3, 1]), [3, 3], half_pixel_centers=True)


@case
def nan_in_top_k(folder):
    """TensorFlow ranks NaN among numbers by accident, so that is refused. A row of only NaN keeps its order."""
    inputs = [{"x": np.float32([[NAN] * 3, [1, 3, 2]])}, {"x": np.float32([[1, 3, NAN]])}]
    outputs = [{"y": tf.math.top_k(inputs[0]["x"], 2).indices}, None]
    save_known(
        folder, nan_in_top_k.__doc__, lambda x: {"y": tf.math.top_k(x, 2).indices}, inputs, outputs, error=["NaN"]
    )


@graph_case()
def special_extremes(g):
    """Special functions keep their relative accuracy near zero and in the tails."""
    g.tolerance = {"atol": 0}
    g.op("Erfinv", g.input([1e-30, -1e-20, 1e-17, 1e-15, 1e-7, 0.049, 0.051, -0.6, 0.999, 1.0, -1.0, 2.0]))
    g.op("Ndtri", g.input([1e-300, 0.5 + 2**-53, 0.5 - 1e-12, 0.5, 1 - 2**-53, 2.0], dtype=tf.float64))
    x = g.input([1e-30, 1e-8, 80.0, -1e30], dtype=tf.float64)
    g.op("BesselI0e", x)
    g.op("BesselI1e", x)
    g.op("Zeta", tf.constant([[2.0], [3.0]], tf.float64), x[:3])
    g.op("Zeta", g.input([1e30, 1 + 1e-9], dtype=tf.float64), g.input([1.0, 1e300], dtype=tf.float64))
    g.op("Betainc", x[:2], x[:2], g.input([0.3, 1.0], dtype=tf.float64))


@case
def known_values(folder):
    """Where TensorFlow's own arithmetic loses all digits, the values are those of the functions' definitions."""

    def build(y, a, x, rows):
        norm = apply("FusedBatchNormV3", rows, [1.0], [0.0], tf.zeros([0]), tf.zeros([0]))
        beta = tf.math.betainc(a * 1e3, a * 1e3, tf.constant(0.5, tf.float64))
        gammas = {"lower": tf.math.igamma(a, x), "upper": tf.math.igammac(a, x)}
        return {"inverse": tf.math.erfinv(y), "normalised": norm[0], "mean": norm[1], "beta": beta, **gammas}

    rows = np.full((7, 3, 3, 1), 1234567.9, np.float32)
    inputs = {
        "y": np.float64([1e-300, -1e-17]),
        "a": np.float64([1e-20, 1e12]),
        "x": np.float64([1, 1e12]),
        "rows": rows,
    }
    # Q(a, 1) tends to a * E1(1), and P(a, a) to a half plus 1 / (3 * sqrt(2 * pi * a)).
    upper = np.float64([1e-20 * 0.21938393439552, 0.5 - 1 / (3 * math.sqrt(2e12 * math.pi))])
    outputs = {
        "inverse": inputs["y"] * math.sqrt(math.pi) / 2,
        "normalised": np.zeros_like(rows),
        "mean": rows[0, 0, 0],
        "beta": np.float64([0.5, 0.5]),
        "lower": 1 - upper,
        "upper": upper,
    }
    save_known(folder, known_values.__doc__, build, [inputs], [outputs], oracle="definitions", rtol=1e-5, atol=0)


@graph_case()
def extreme_integers(g):
    """Ranges, slices and rolls at the limits of int64, and sizes whose sums or products would wrap."""
    least, most = -(2**63), 2**63 - 1
    g.op("Range", *tf.unstack(g.input([least, most, 2**62], [0, most, 2**62], [5, 0, least], [most, least, -most]), 3))
    x = g.floats(4)
    bounds = g.input([least, most, most], [most, least, least], [least, most, 1], [most, least, -1])
    g.op("StridedSlice", x, *tf.split(bounds, 3))
    g.op("Roll", x, bounds[0], 0)


@graph_case()
def refused_operands(g):
    """Each run but the first and the last breaks one op's rule."""
    most = 2**63 - 1
    x = g.floats(4)
    g.op("Range", *tf.unstack(g.faults(np.int64([0, 2, 1]), np.int64([most, -2, 1]), np.int64([-most, most, 1])), 3))
    g.op("Pad", x, g.faults(np.int64([[1, 1]]), np.int64([[most, 1]])))
    g.op("SplitV", x, g.faults(np.int64([1, 1, 2]), np.int64([most, most, 6])), 0, 3)
    g.op("BatchToSpaceND", x[:, None], [1], g.faults(np.int64([[0, 0]]), np.int64([[most, most]])))
    g.op("UnravelIndex", np.int64([5]), g.faults(np.int64([2, 3]), np.int64([2**32, 2**32 + 1]), np.int64([-2, -3])))
    g.op("SparseToDense", g.faults([0, 2], [2, 0], [1, 1]), [3], [1, 2], 0)
    g.op("MatrixBandPart", x[None], g.faults(1, 2), 0)
    g.op("CropAndResize", x[None, None, :, None], g.faults([[0.0, 0, 1, 1]], [[0.0, 0, 1, NAN]]), [0], [1, 2])
    g.errors = [
        "tf.Range",
        "tf.Pad",
        "tf.SplitV",
        "tf.BatchToSpaceND",
        "tf.UnravelIndex",
        "out of order",
        "band",
        "finite",
    ]


@graph_case()
def empty_batches(g):
    """Layers and searches on a batch of one, and of none."""
    image = np.arange(8, dtype=np.float32).reshape(1, 2, 2, 2)
    x = tf.ensure_shape(g.input(image, image[:0]), [None, 2, 2, 2])
    g.expect(apply("FusedBatchNormV3", x, [1.0, 2.0], [0.0, 1.0], tf.zeros([0]), tf.zeros([0]))[:3])
    for name in ("MaxPool", "AvgPool"):
        g.op(name, x, ksize=[1, 2, 2, 1], strides=[1] * 4, padding="SAME")
    g.op("ResizeBilinear", x, [3, 3])
    g.op("TopKV2", x, 1)
    g.op("Softmax", x)
    g.op("Mean", x, 0)
    flat = tf.reshape(x, [-1])
    g.op("Bucketize", flat, boundaries=[at / 16 for at in range(100)])
    g.op("ListDiff", tf.constant([9.0, 0.0, NAN, 7.0, -1.0]), flat)
    g.op("SparseToDense", tf.cast(flat, tf.int32), [9], flat, -1.0)
    # Only one class has any weight.
    g.op("Multinomial", tf.zeros_like(x[:, 0, 0, :1]) + [NAN, 3.0, INF, -INF], 3)


@graph_case()
def lenient_equality(g):
    """Without `incompatible_shape_error`, shapes that turn out not to broadcast give a scalar."""
    x, y = g.input([1, 2, 3]), g.input([1, 0, 3], [2], [1, 2])
    for name in ("Equal", "NotEqual"):
        g.expect(tf.cast(g.op(name, x, y, incompatible_shape_error=False), tf.int32) + 1)


@graph_case()
def negative_scores(g):
    """An overlap raises a negative score in soft suppression, but does not move its box up the queue."""
    boxes = g.input([[0.0, 0, 1, 1], [0, 0, 1, 0.9], [5, 5, 6, 6], [5, 5, 6, 5.8]])
    g.op("NonMaxSuppressionV5", boxes, g.input([0.5, -2, -1, -3], [-1.0, -2, -1.5, 4]), 4, 0.5, -9.0, 0.1)


@graph_case()
def foreign_attributes(g):
    """An attribute that an op does not have is ignored, even if an op like it has one of that name."""
    twos = v1.AttrValue(list=v1.AttrValue.ListValue(i=[1, 2, 2, 1]))
    g.foreign_attrs = {
        "data_format": v1.AttrValue(s=b"NCHW"),
        "align": v1.AttrValue(s=b"RIGHT_RIGHT"),
        "Tout": v1.AttrValue(type=tf.int32.as_datatype_enum),
        **dict.fromkeys(["batch_dims", "groups"], v1.AttrValue(i=2)),
        **dict.fromkeys(["half_pixel_centers", "binary_output"], v1.AttrValue(b=True)),
        **dict.fromkeys(["rates", "dilations", "ksize", "strides", "explicit_paddings"], twos),
    }
    x, ones = g.floats(1, 3, 3, 3), [1] * 4
    for name in ("MaxPool", "AvgPool", "MaxPoolWithArgmax"):
        g.op(name, x, ksize=[1, 2, 2, 1], strides=ones, padding="VALID")
    g.op("MaxPoolV2", x, [1, 3, 1, 1], ones, padding="VALID")
    g.op("ExtractImagePatches", x, [1, 2, 2, 1], ones, ones, "VALID")
    g.op("Dilation2D", x, x[0, :2], ones, ones, "SAME")
    g.op("Conv2D", x, tf.transpose(x, [0, 3, 1, 2]), ones, "SAME")
    g.op("BiasAddV1", x, x[0, 0, 0])
    g.op("ResizeArea", x, [2, 2], align_corners=True)
    g.op("Gather", x[0], [[[2]]])
    g.op("BatchMatMulV2", x, x)
    g.op("MatrixDiagPartV2", x, [-1, 1], 0.0)
    g.op("Bincount", g.input([1, 1]), 2, tf.zeros([0]))


@graph_case()
def shared_seeds(g):
    """Ops with the same two seeds draw alike in every run, and ops that differ in either do not."""
    x = g.input(np.arange(32), np.arange(40))
    g.expect(apply("RandomShuffle", x, seed=1, seed2=2) * 3 - apply("RandomShuffle", x * 3, seed=1, seed2=2))
    seeds = [(3, 4), (3, 4), (4, 3), (3, 5), (0, 0), (0, 0)]
    first, *others = (apply("RandomStandardNormal", tf.shape(x), tf.float32, *pair) for pair in seeds)
    g.expect([tf.reduce_all(tf.equal(a, b)) for a, b in zip([first] * 4 + others[3:4], others, strict=True)])


@graph_case()
def rare_settings(g: Graph) -> None:
    """Truncating casts, skipped indices, several batch axes, pooling across channels, and diagonals in einsum."""
    x = g.input(np.float64([1.00780, -1.00097, 3.9999999, 1e-3, np.nan, np.inf]))
    g.tolerance = {"rtol": 1e-8, "atol": 0}
    for source, target in [(tf.float64, tf.float32), (tf.float64, tf.float16), (tf.float32, tf.bfloat16)]:
        g.op("Cast", tf.cast(x, source), target, True)
    table = g.floats(3, 2, 2)
    indices = tf.ensure_shape(g.input([[[0, 1], [3, 0]], [[-1, 0], [2, 0]]]), [None, None, 2])
    g.op("GatherNd", table, indices, bad_indices_policy="IGNORE")
    g.op("TensorScatterAdd", table, indices, g.floats(2, 2, 2), bad_indices_policy="IGNORE")
    g.op("Conv", g.floats(2, 3, 4, 4, 2), g.floats(2, 2, 2, 3), [1] * 4, "VALID", batch_dims=2)
    g.op("MaxPool", g.floats(1, 2, 2, 6), [1, 1, 1, 3], [1, 1, 1, 3], "VALID")
    g.op("Einsum", [table], "i...j->j...iji")
