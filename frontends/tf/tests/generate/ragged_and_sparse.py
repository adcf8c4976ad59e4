"""Ragged and sparse tensors, with empty rows and with no entries at all."""

import numpy as np
import tensorflow as tf
from harness import Graph, graph_case


def int64(g: Graph, *values: object) -> tf.Tensor:
    return g.input(*[np.asarray(value, np.int64) for value in values])


def sparse_matrix(g: Graph, *dense: list[list[float]]) -> tf.SparseTensor:
    """A matrix for each run."""
    matrices = [np.asarray(matrix, np.float32) for matrix in dense]
    indices = g.input(*[np.argwhere(matrix) for matrix in matrices])
    values = g.input(*[matrix[matrix != 0] for matrix in matrices])
    return tf.SparseTensor(indices, values, tf.ensure_shape(int64(g, *[m.shape for m in matrices]), [2]))


def expect_sparse(g: Graph, *tensors: tf.SparseTensor) -> None:
    g.expect([[tensor.indices, tensor.values, tensor.dense_shape] for tensor in tensors])


def expect_ragged(g: Graph, tensor: tf.RaggedTensor) -> None:
    g.expect(tensor.nested_row_splits, tensor.flat_values)


@graph_case()
def ragged_tensors(g: Graph) -> None:
    """Padding, cutting, gathering and ranges, on one ragged axis and on two."""
    values = g.input(np.arange(12, dtype=np.float32).reshape(6, 2), np.zeros((0, 2), np.float32))
    inner = tf.RaggedTensor.from_row_splits(values, int64(g, [0, 0, 3, 4, 4, 6, 6], [0, 0, 0, 0]), validate=False)
    outer = tf.RaggedTensor.from_value_rowids(inner, int64(g, [0, 0, 2, 2, 2, 3], [0, 1, 1]), 5, validate=False)
    g.expect(inner.to_tensor(), inner.to_tensor([7.0, 8.0], shape=[8, 2, None]))
    g.expect(outer.to_tensor(-1.0), outer.to_tensor(shape=[3, 2, 5, None]))
    g.expect(inner.with_values(values > 4).with_row_splits_dtype(tf.int32).to_tensor(True))
    expect_sparse(g, inner.to_sparse(), outer.to_sparse())
    expect_ragged(g, tf.gather(inner, g.input([2, 1, 1, 0])))
    splits = outer.nested_row_splits
    g.op("RaggedGather", splits, values, g.input([[2, 0, 1], [4, 2, 3]]), OUTPUT_RAGGED_RANK=3)
    g.op("RaggedGather", splits, values, g.input(2), OUTPUT_RAGGED_RANK=1)
    expect_ragged(g, tf.ragged.range(g.input([0, 5, 8, 3]), g.input([3, 3, 1, 10]), g.input([1, 1, -3, 4])))
    expect_ragged(g, tf.ragged.range(0.5, g.input([2.0, 0.0, 1.0]), 0.25, row_splits_dtype=tf.int32))
    expect_ragged(g, tf.concat([inner, inner], 1))
    expect_ragged(g, inner[:, 1:])
    g.expect(tf.reduce_sum(inner, 1))
    g.op("RaggedFillEmptyRows", int64(g, [3, 0, 3]), g.input([1.0, 2.0, 3.0]), 5, 9.0)


@graph_case()
def ragged_faults(g: Graph) -> None:
    """Row splits that do not divide the values fail the run."""
    g.errors = ["row splits"]
    splits = g.faults(np.int64([0, 1, 3]), np.int64([0, 4, 3]), np.int64([1, 2, 3]), np.int64([0, 1, 4]))
    g.op("RaggedTensorToSparse", [splits], g.input([1.0, 2.0, 3.0]))


@graph_case()
def sparse_entries(g: Graph) -> None:
    """The ops that rearrange the entries of sparse tensors."""
    x = sparse_matrix(g, [[0, 1, 0, 2], [0, 0, 0, 0], [3, 4, 5, 0]], [[0, 0, 0, 0]] * 3)
    y = sparse_matrix(g, [[6, 0], [0, 7], [0, 0]])
    shuffled = tf.SparseTensor(x.indices[::-1], x.values[::-1], x.dense_shape)
    expect_sparse(g, tf.sparse.reshape(x, [2, -1, 3]), tf.sparse.reshape(x, [-1]), tf.sparse.reorder(shuffled))
    expect_sparse(g, tf.sparse.slice(x, [1, 1], [5, 2]), tf.sparse.slice(x, [4, 0], [1, 1]), tf.sparse.transpose(x))
    expect_sparse(g, *tf.sparse.split(x, 3, 1), tf.sparse.concat(-1, [x, y, x]), tf.sparse.concat(0, [y, y]))
    for matrix in (x, y, shuffled):
        g.op("SparseFillEmptyRows", matrix.indices, matrix.values, matrix.dense_shape, -1.0)
    ids = x.with_values(tf.cast(x.values, tf.int64) - 2)
    for combiner in ("sum", "mean", "sqrtn"):
        g.expect(tf.nn.safe_embedding_lookup_sparse(g.floats(4, 3), ids, x, combiner))


@graph_case()
def sparse_arithmetic(g: Graph) -> None:
    """Products, sums, reductions and counts."""
    x = sparse_matrix(g, [[0, -1, 0, -2], [0, 0, 0, 0], [3, 4, 5, 0]], [[0, 0, 0, 0]] * 3)
    y = sparse_matrix(g, [[6, 1, 0, 0], [0, -7, 0, 0], [1, 0, 0, 0]])
    g.expect(tf.sparse.sparse_dense_matmul(x, g.floats(4, 2)))
    g.expect(tf.sparse.sparse_dense_matmul(x, g.floats(2, 3), adjoint_a=True, adjoint_b=True))
    g.expect(tf.sparse.add(x, g.floats(3, 4)), (x * g.floats(4)).values, (x / g.floats(3, 1, low=1)).values)
    expect_sparse(g, tf.sparse.add(x, y), tf.sparse.add(x, y, 0.5), tf.sparse.maximum(x, y), tf.sparse.minimum(x, y))
    g.expect(tf.sparse.softmax(y).values, tf.sparse.reduce_sum(y, [0, 1]))
    for reduce in (tf.sparse.reduce_sum, tf.sparse.reduce_max):
        g.expect(reduce(x, 1), reduce(x, -2, keepdims=True))
        expect_sparse(g, reduce(y, 0, output_is_sparse=True), reduce(y, 1, keepdims=True, output_is_sparse=True))

    bins = g.input([3, 1, 1, 9])
    splits = int64(g, [0, 3, 3, 4])
    for weights, is_binary in ((y.values, False), (tf.zeros([0]), False), (tf.zeros([0]), True)):
        g.op("SparseBincount", y.indices, bins, y.dense_shape, 5, weights, binary_output=is_binary)
        g.op("RaggedBincount", splits, bins, 5, weights, binary_output=is_binary)
        g.op("DenseCountSparseOutput", bins, weights, is_binary, minlength=12)
        g.op("RaggedCountSparseOutput", splits, bins, weights, is_binary, maxlength=5)
        g.op("SparseCountSparseOutput", y.indices, bins, y.dense_shape, weights, is_binary)


@graph_case(dataflow=True)
def dataflow_ragged_variants(g: Graph) -> None:
    """TensorFlow 1's `map_fn` keeps ragged variants in a `TensorArray`."""
    ragged_variants(g)


@graph_case()
def ragged_variants(g: Graph) -> None:
    """`map_fn` from and to ragged tensors of one and two ragged axes, and one as a variant on its own."""
    values = g.input(np.arange(12, dtype=np.float32).reshape(6, 2), np.ones((1, 2), np.float32))
    inner = tf.RaggedTensor.from_row_splits(values, int64(g, [0, 0, 3, 4, 4, 6], [0, 1]), validate=False)
    outer = tf.RaggedTensor.from_row_splits(inner, int64(g, [0, 2, 2, 5], [0, 1, 1]), validate=False)
    rows = tf.RaggedTensorSpec([None, None], ragged_rank=0)
    g.expect(tf.map_fn(lambda row: tf.reduce_sum(row, 0), inner, fn_output_signature=tf.float32))
    expect_ragged(g, tf.map_fn(lambda row: tf.concat([row, row * 2], 0), inner, fn_output_signature=rows))
    expect_ragged(g, tf.map_fn(lambda rows: rows[1:] + 1, outer))
    counts = tf.RaggedTensorSpec([None], tf.int32, row_splits_dtype=tf.int32)
    expect_ragged(g, tf.map_fn(tf.range, g.input([2, 0, 3], [0]), fn_output_signature=counts))
    variant = tf.raw_ops.RaggedTensorToVariant(
        rt_nested_splits=outer.nested_row_splits, rt_dense_values=values, batched_input=False
    )
    g.op("RaggedTensorFromVariant", variant, 2, 2, tf.float32)


@graph_case()
def ragged_strings(g: Graph) -> None:
    """Words of sentences of documents go through `map_fn`, as lists of lists of strings."""
    text = tf.gather(["a bc,,def", "", "gh i"], g.input([2, 0, 1, 0]))
    words = tf.strings.split(tf.strings.split(text, ","))
    shouted = tf.map_fn(tf.strings.upper, words)
    g.expect(tf.strings.length(shouted.to_tensor("-")), tf.strings.to_hash_bucket_fast(shouted.flat_values, 1000))
