"""Parsing `tf.Example` and `tf.SequenceExample` records."""

import base64
from collections.abc import Iterable
from typing import Any

import numpy as np
import tensorflow as tf
from harness import Graph, apply, graph_case

io = tf.io


def feature(values: list[Any] | None) -> tf.train.Feature:
    """`None` gives a feature with no list, and `[int]` an empty list of integers."""
    if values is None:
        return tf.train.Feature()
    if values == [int] or isinstance(values[0], int):
        return tf.train.Feature(int64_list={"value": [] if values == [int] else values})
    if isinstance(values[0], float):
        return tf.train.Feature(float_list={"value": values})
    return tf.train.Feature(bytes_list={"value": values})


def example(**features: list[Any] | None) -> bytes:
    return sequence(features)


def sequence(context: dict[str, Any], **lists: list[Any]) -> bytes:
    record = tf.train.SequenceExample(context={"feature": {name: feature(values) for name, values in context.items()}})
    for name, steps in lists.items():
        record.feature_lists.feature_list[name].feature.extend(map(feature, steps))
    return bytes(record.SerializeToString(deterministic=True))


def encoded(records: Iterable[bytes]) -> np.ndarray:
    """In Base64, since a record may end with a zero byte, which an archive cannot hold."""
    return np.array([base64.urlsafe_b64encode(record) for record in records], object)


def expect_all(g: Graph, *parsed: object) -> None:
    g.expect(tf.nest.flatten(parsed, expand_composites=True))


FEATURES = {
    "id": io.FixedLenFeature([], tf.int64),
    "point": io.FixedLenFeature([2, 1], tf.float32, [[0.5], [-1]]),
    "name": io.FixedLenFeature([], tf.string, "nobody"),
    "pairs": io.FixedLenSequenceFeature([2], tf.int64, allow_missing=True, default_value=-9),
    "tags": io.VarLenFeature(tf.string),
    "weights": io.VarLenFeature(tf.float32),
    "counts": io.RaggedFeature(tf.int64),
    "words": io.RaggedFeature(tf.string, value_key="text", row_splits_dtype=tf.int64),
}
# The entry "id": 300, with its list not packed.
UNPACKED = bytes.fromhex("0a0d0a0b0a02696412051a0308ac02")
RECORDS = [
    example(
        id=[-1],
        point=[1.0, 2.0],
        name=[b"Ann"],
        pairs=[1, 2, 3, 4],
        tags=[b"a", b"", b"c"],
        counts=[2**40],
        other=[1.5],
    ),
    example(id=[0], name=None, weights=[0.25, 0.0], counts=[int], text=[b"x", b"y"]),
    example(id=[1], tags=[b"old"], pairs=[5, 6]) + example(id=[2], tags=[b"new", b"er"]),
    UNPACKED,
]


@graph_case()
def parsed_examples(g: Graph) -> None:
    """Dense, defaulted, padded, sparse and ragged features, in a batch and alone, by each of the ops."""
    records = io.decode_base64(g.input(encoded(RECORDS), encoded(RECORDS[1:2]), encoded([]), dtype=tf.string))
    first = io.decode_base64(g.input(*(encoded(RECORDS)[position] for position in [0, 1, 3]), dtype=tf.string))
    expect_all(g, io.parse_example(records, FEATURES), io.parse_single_example(first, FEATURES))
    dense = {
        "dense_keys": ["id", "name"],
        "dense_defaults": [tf.zeros(0, tf.int64), tf.constant(["-"])],
        "dense_shapes": [[], [1]],
    }
    sparse = {"sparse_keys": ["tags"], "sparse_types": [tf.string]}
    g.op("ParseExample", records, tf.zeros(0, tf.string), **sparse, **dense)
    g.op("ParseSingleExample", first, num_sparse=1, **sparse, **dense)


@graph_case()
def parsed_sequence_examples(g: Graph) -> None:
    """Contexts and feature lists, in a batch and alone, by each of the ops."""
    batch = [
        sequence(
            {"id": [1], "tags": [b"t"]},
            frames=[[1.0, 2.0], [3.0, 4.0]],
            tokens=[[b"a", b"b"], None, [b"c"]],
            marks=[[1], [2, 3]],
        ),
        sequence({"id": [2], "name": [b"Bo"]}, frames=[], labels=[[b"x"]]),
        sequence({"id": [3]}, frames=[[5.0, 6.0]], marks=[[int], [4]]),
    ]
    records = io.decode_base64(g.input(encoded(batch), encoded(batch[1:2]), dtype=tf.string))
    context = {name: FEATURES[name] for name in ["id", "name", "tags", "counts"]}
    lists = {
        "frames": io.FixedLenSequenceFeature([2], tf.float32),
        "labels": io.FixedLenSequenceFeature([], tf.string, allow_missing=True),
        "tokens": io.VarLenFeature(tf.string),
        "marks": io.RaggedFeature(tf.int64),
    }
    expect_all(
        g,
        io.parse_sequence_example(records, context, lists),
        io.parse_sequence_example(records, None, {"tokens": lists["tokens"]}),
    )
    expect_all(g, io.parse_single_sequence_example(records[0], context, lists))
    older = {
        "feature_list_dense_missing_assumed_empty": ["labels"],
        "context_sparse_keys": [],
        "context_dense_keys": ["id"],
        "context_dense_defaults": [tf.zeros(0, tf.int64)],
        "context_dense_shapes": [[]],
        "feature_list_sparse_keys": ["marks"],
        "feature_list_sparse_types": [tf.int64],
        "feature_list_dense_keys": ["labels"],
        "feature_list_dense_types": [tf.string],
        "feature_list_dense_shapes": [[]],
    }
    g.op("ParseSingleSequenceExample", records[0], debug_name="", **older)
    counts = {"Ncontext_dense": 1, "Nfeature_list_sparse": 1, "Nfeature_list_dense": 1}
    g.expect(apply("ParseSequenceExample", records, debug_name=tf.zeros(0, tf.string), **counts, **older))


@graph_case()
def example_faults(g: Graph) -> None:
    """A record that is malformed, or that lacks a feature or has it in another size or type, fails the run."""
    g.errors = ["is required", "must have", "holds float32", "no valid tf.Example", "is malformed"]
    good = example(id=[1])
    bad = [
        example(),
        example(id=[1, 2]),
        example(id=[int]),
        example(id=[1.0]),
        example(id=[1], pairs=[1]),
        good[:-1],
        b"\x0f",
    ]
    records = g.faults(*(encoded([good, record]) for record in [good, *bad]))
    expect_all(g, io.parse_example(io.decode_base64(records), FEATURES))
