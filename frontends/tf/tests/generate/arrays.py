"""Ops that rearrange, index, sort and multiply arrays."""

import numpy as np
import tensorflow as tf
from harness import apply, case, describe, graph_case, save_run, v1


@graph_case()
def shapes(g):
    """Shapes, views, pads and ranges, with settings that are constants and that are inputs."""
    x = g.input(np.arange(24).reshape(2, 3, 4))
    g.op("ShapeN", [x, x[0]], out_type=tf.int64)
    g.op("Size", x)
    g.op("Rank", x)
    g.op("Reshape", x, g.input([4, -1], [-1, 2, 3]))
    g.op("Reshape", x[:0], g.input([0, -1], [-1, 0, 2]))
    g.op("ExpandDims", x, -2)
    g.op("Squeeze", x[:1, :, :1])
    g.op("Squeeze", x[:1, :, :1], axis=[-1])
    g.op("Transpose", x, g.input([2, 0, 1], [1, 0, 2]))
    g.op("BroadcastTo", x[:, :1], [2, 2, 3, 4])
    g.op("BroadcastArgs", tf.shape(x[:, :1]), [5, 1])
    g.op("BroadcastGradientArgs", tf.shape(x[:, :1]), [5, 1])
    g.op("BroadcastGradientArgs", tf.shape(x[:1]), g.input([1, 3, 4], [1]))
    g.op("ConcatOffset", 1, [tf.shape(x), tf.shape(x[:, 1:]), tf.shape(x)])
    g.op("Pack", [x, -x], axis=-1)
    g.op("Unpack", x, num=3, axis=1)
    g.op("Concat", 1, [x, x[:, :0], x[:, 1:]])
    g.op("Split", -1, x, num_split=2)
    g.op("SplitV", x, g.input([1, -1, 0], [2, 1, 1], dtype=tf.int64), 2, num_split=3)
    g.op("Slice", x, g.input([1, 0, 2], [2, 1, 0]), [-1, 2, -1])
    g.op("Pad", x, [[0, 0], [1, 0], [0, 2]])
    g.op("PadV2", x[0], g.input([[1, 2], [0, 1]]), -1)
    g.op("MirrorPad", x[0], [[2, 1], [0, 3]], mode="REFLECT")
    g.op("MirrorPad", x[0], [[3, 1], [0, 4]], mode="SYMMETRIC")
    g.op("Reverse", x, [True, False, True])
    g.op("ReverseV2", x, [-2])
    g.op("ReverseSequence", x, g.input([4, 0, 2], dtype=tf.int64), seq_dim=2, batch_dim=1)
    g.op("Roll", x, g.input([1, -6, 2], [0, 4, 9]), [1, 2, 1])
    g.op("Fill", tf.shape(x)[1:], 2.5)
    g.op("Empty", tf.shape(x), dtype=tf.int8, init=True)
    g.op("Range", g.input(7, 3), 3, -2)
    g.op("Range", 0.5, g.input(2.0, 0.6), 0.25)
    g.op("LinSpace", 1.0, -2.0, g.input(5, 1))
    g.op("OneHot", x[0] - 2, 5, 2.0, -1.0, axis=1)
    g.op("OneHot", g.input(2, dtype=tf.uint8), g.input(3), True, False)
    g.op("TensorStridedSliceUpdate", x, [1, -1], [2, 0], [1, -2], -x[0, :1], shrink_axis_mask=1)
    g.op("StridedSliceGrad", [3, 6], [0, 1], [0, 5], [1, 1], x[1], end_mask=1)
    image = g.input(np.arange(96).reshape(1, 4, 6, 4))
    g.op("SpaceToDepth", image, block_size=2)
    g.op("DepthToSpace", image, block_size=2)
    g.op("BatchToSpace", g.op("SpaceToBatch", image, [[1, 1], [0, 0]], block_size=3), [[0, 2], [1, 0]], block_size=3)
    g.op("BatchToSpaceND", g.op("SpaceToBatchND", x, [2], g.input([[1, 0]], [[0, 3]])), [2], [[0, 1]])


@graph_case()
def indexing(g):
    """Gathers, scatters and segment reductions, with repeated indices and empty segments."""
    x, rows = g.floats(4, 3, 2), g.input([[3, 0], [3, 1]])
    g.op("Gather", x, rows)
    g.op("GatherV2", x, g.input(1), -1)
    g.op("GatherV2", x, g.integers(4, 5, high=2), 2, batch_dims=1)
    g.op("GatherV2", x, g.integers(4, 3, 1, high=2), 2, batch_dims=-1)
    g.op("GatherNd", x, rows)
    g.op("GatherNd", x, rows[0])
    g.op("GatherNd", x, rows[:, :0])
    g.op("UnravelIndex", g.input([0, 7, 23]), tf.shape(x))
    at, updates = g.input([[3], [0], [3]]), g.floats(3, 3, 2)
    g.op("ScatterNd", at, updates, [5, 3, 2])
    g.op("ScatterNd", rows, g.input([4, 5]), [4, 2])
    for name in ("Update", "Add", "Sub", "Min", "Max"):
        g.op("TensorScatter" + name, x, at, updates)
    g.op("TensorScatterAdd", x, rows, updates[0, :2])
    ids, unsorted = g.input([0, 0, 2, 2], [1, 1, 1, 4]), g.input([2, -1, 0, 2])
    for name in ("Sum", "Prod", "Min", "Max"):
        g.op("Segment" + name, x, ids)
        g.op("UnsortedSegment" + name, x, unsorted, 4)
        g.op("UnsortedSegment" + name, rows, rows % 2, 3)
    g.op("SegmentMean", x, ids)
    g.op("SegmentSum", x[:0], ids[:0])
    for name in ("Sum", "Mean", "SqrtN"):
        g.op("SparseSegment" + name, x, tf.abs(unsorted), ids)
        g.op(f"SparseSegment{name}WithNumSegments", x, tf.abs(unsorted), ids, 6)
    g.op("DynamicPartition", x, tf.abs(unsorted), num_partitions=4)
    g.op("DynamicStitch", [rows, 2], [x[:2, :2], x[3, 0]])
    g.op("SparseToDense", rows, [4, 2], 7, -1)
    g.op("InvertPermutation", g.input([2, 0, 3, 1]))
    g.op("Bincount", ids, 3, x[:, 0, 0])
    g.op("DenseBincount", rows, 4, tf.zeros([0], tf.int32))
    g.op("DenseBincount", ids, 3, tf.zeros([0]), binary_output=True)


@graph_case()
def sorting(g):
    """Top k, distinct values and searches, with ties."""
    x, n = g.floats(3, 7), g.input([4, 1, 4, 9, 1, 1, -3], np.zeros(0, np.int32))
    g.op("TopKV2", tf.round(x), g.input(3, 0))
    g.op("TopKV2", x, 1, index_type=tf.int64)
    g.op("NthElement", x, 2, reverse=True)
    g.op("InTopKV2", tf.round(x), g.input([0, 6, 9]), 3)
    g.op("Unique", n)
    g.op("UniqueWithCounts", n, out_idx=tf.int64)
    g.op("UniqueV2", g.input([[1, 2, 1], [0, 0, 0]]), [1])
    g.op("UniqueWithCountsV2", g.input([[1, 2], [0, 5], [1, 2]]), [0])
    g.op("ListDiff", n, [1, 9])
    for name in ("LowerBound", "UpperBound"):
        g.op(name, tf.sort(tf.round(x)), tf.round(x * 1.5))
        g.op(name, [[1.0, 2.0]], g.input([[np.nan, np.inf]]))
    g.op("Bucketize", tf.round(x), boundaries=[-1.0, 0.0, 0.5])
    g.expect(tf.argsort(x, direction="DESCENDING"))


@case
def first_versions(folder):
    """Ops with `k` as an attribute. TensorFlow no longer runs `TopK`, so the results are those of `TopKV2`."""
    inputs = {"x": np.float32([[1, 5, 5, -2], [0, -1, 7, 3]])}
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [None, 4], "x")
        apply("InTopK", x, [2, 0], k=2)
    model = graph.as_graph_def()
    model.versions.producer = 6
    model.node.add(name="TopK", op="TopK", input=["x"], attr={"T": x.op.node_def.attr["dtype"], "k": v1.AttrValue(i=2)})
    (folder / "model.pb").write_bytes(model.SerializeToString(deterministic=True))
    names = ["InTopK:0", "TopK:0", "TopK:1"]
    describe(folder, first_versions.__doc__, model="model.pb", outputs=names)
    results = [apply("InTopK", inputs["x"], [2, 0], k=2), *apply("TopKV2", inputs["x"], 2)]
    save_run(folder, 0, inputs, dict(zip(names, results, strict=True)))


@graph_case()
def matrices(g):
    """Matrix products, and bands of diagonals in every alignment."""
    x, y = g.floats(2, 3, 4), g.floats(4, 3)
    g.op("MatMul", x[0], y)
    g.op("MatMul", x[0], y, transpose_a=True, transpose_b=True)
    g.op("MatMul", g.integers(2, 3), g.integers(3, 2))
    g.op("BatchMatMul", x, x, adj_y=True)
    g.op("BatchMatMulV2", x[:, None], x, adj_x=True)
    g.op("BatchMatMulV3", g.integers(2, 3, high=127, dtype=np.int8), g.integers(3, 2, dtype=np.int8), Tout=tf.int32)
    g.op("Einsum", [x, y], equation="...ij,jk->k...i")
    g.op("Einsum", [x[:, :, :3]], equation="bii->b")
    g.op("Cross", y, y[::-1])
    g.op("MatrixBandPart", x, -1, 0)
    g.op("MatrixBandPart", x, g.input(1), g.input(2))
    g.op("DiagPart", g.op("Diag", x[0, :2]))
    g.op("MatrixDiag", y)
    fixed = tf.ensure_shape(x, [2, 3, 4])
    g.op("MatrixSetDiag", x, g.op("MatrixDiagPart", x) + 9)
    g.op("MatrixDiagV2", y, 1, -1, -1, 7.0)
    g.op("MatrixDiagV3", y, -1, -1, 3, 7.0)
    g.op("MatrixSetDiagV2", fixed, g.op("MatrixDiagPartV2", fixed, [-1, 2], 7.0) + 9, [-1, 2])
    for align in ("LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT"):
        for k in ([-2, 2], [1, 3]):
            band = g.op("MatrixDiagPartV3", x, k, 7.0, align=align)
            g.op("MatrixSetDiagV3", -fixed, band, k, align=align)
            g.op("MatrixDiagV3", band, k, -1, -1, 5.0, align=align)


@graph_case()
def refusals(g):
    """Each run takes another branch, with an op that TensorFlow refuses on these inputs."""
    x, n = g.floats(3, 2), g.input(5)
    image = x[None, :, :, None]
    wrong = [
        lambda: tf.gather(x, -n),
        lambda: tf.gather_nd(x, [[0, n]]),
        lambda: tf.tensor_scatter_nd_add(x, [[n]], x[:1]),
        lambda: tf.math.unsorted_segment_sum(x, [0, n, 1], n),
        lambda: tf.math.segment_sum(x, [n, 0, n]),
        lambda: tf.slice(x, [n, 0], [-1, 1]),
        lambda: tf.reshape(x, [n, -1]),
        lambda: tf.split(x, 2)[0],
        lambda: tf.unstack(x, 2)[0],
        lambda: tf.pad(x, [[0, -n], [0, 0]]),
        lambda: tf.pad(x, [[0, n], [0, 0]], "REFLECT"),
        lambda: tf.range(n, 0, 1),
        lambda: tf.pow(2, -n),
        lambda: tf.math.top_k(x, n)[0],
        lambda: tf.math.invert_permutation([0, n - 5]),
        lambda: tf.add_n([x, x[:1]]),
        lambda: tf.ensure_shape(x, [3, 3]),
        lambda: tf.debugging.check_numerics(x / 0, "x"),
        lambda: tf.nn.bias_add(x, x[0, :1]),
        lambda: tf.nn.space_to_depth(image, 2),
        lambda: tf.nn.conv2d(image, tf.ones([7, 1, 1, 1]), 1, "VALID"),
        lambda: tf.linalg.diag_part(x, k=2),
        lambda: apply(
            "TensorListPopBack",
            apply("EmptyTensorList", [1], -1, element_dtype=tf.float32),
            [1],
            element_dtype=tf.float32,
        )[1],
    ]

    def total(build):
        return lambda: tf.reduce_sum(tf.cast(build(), tf.float32))

    branches = [*map(total, wrong), total(lambda: x)]
    g.expect(tf.switch_case(g.input(*range(len(branches))), branches))
    g.errors = ["out of range", "sorted", "reshape", "split", "unpack", "negative", "mirror", "step", "permutation"]
    g.errors += ["same shape", "infinity", "divisible", "larger", "empty"]


@graph_case()
def set_operations(g):
    """Sets with repeated elements, and one that is empty."""
    first = g.input(g.random.integers(0, 6, (2, 3, 5)), np.zeros((1, 1, 0), np.int64))
    second = g.input(g.random.integers(0, 6, (2, 3, 3)), np.array([[[2, 0, 2]]]))
    for operation in ("a-b", "b-a", "intersection", "union"):
        g.op("DenseToDenseSetOperation", first, second, operation)
