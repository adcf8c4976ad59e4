"""SavedModels with lookup tables, which are filled from constants, from assets and from the checkpoint."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from harness import case, describe, save_run, v1
from records import example

lookup = tf.lookup
LINE, WHOLE = lookup.TextFileIndex.LINE_NUMBER, lookup.TextFileIndex.WHOLE_LINE
RUNS = [
    {"words": np.array([b"fig", b"", b"kiwi", b"plum", b"pear\r", b"caf\xc3\xa9"], object)},
    {"words": np.empty(0, object)},
]
WORDS = [tf.TensorSpec([None], tf.string, name="words")]


def record(folder: Path, about: str | None, model: Any, runs: list[dict[str, Any]]) -> None:
    """Saves a model that has a method `serve`, and the results that TensorFlow gives once it has loaded that."""
    tf.saved_model.save(model, folder / "model", {"serving_default": model.serve})
    finish(folder, about, runs)


def finish(folder: Path, about: str | None, runs: list[dict[str, Any]]) -> None:
    (folder / "model" / "fingerprint.pb").unlink(missing_ok=True)
    loaded = tf.saved_model.load(str(folder / "model"))
    describe(folder, about, model="model")
    for number, inputs in enumerate(runs):
        tensors = {
            name: tf.constant(value, tf.string if value.dtype == object else None) for name, value in inputs.items()
        }
        save_run(folder, number, inputs, loaded.signatures["serving_default"](**tensors))


def static(keys: Any, values: Any, default: Any) -> lookup.StaticHashTable:
    return lookup.StaticHashTable(lookup.KeyValueTensorInitializer(keys, values), default)


@case
def tables_from_constants(folder: Path) -> None:
    """Tables of several types, read in a loop, and through a function that is given either of two."""
    model = tf.Module()
    model.prices = static(["fig", "plum", "fig"], [1.5, 2.5, 1.5], -1.0)
    model.ids = static(tf.constant(["kiwi", "", "café"]), tf.constant([2**40, 1, 2], tf.int64), 0)
    model.other_ids = static(["plum"], tf.constant([7], tf.int64), 0)
    model.names = static(tf.constant([2, 2**40], tf.int64), ["two", "many"], "?")
    model.small = static([3, 4], [30, 40], 0)
    handles = [tf.TensorSpec([], tf.resource), *WORDS]
    find = tf.function(
        lambda table, words: tf.raw_ops.LookupTableFindV2(table_handle=table, keys=words, default_value=np.int64(-5)),
        input_signature=handles,
    )

    def serve(words: tf.Tensor) -> dict[str, tf.Tensor]:
        return {
            "prices": tf.map_fn(model.prices.lookup, words, fn_output_signature=tf.float32),
            "size": model.prices.size(),
            "names": model.names.lookup(model.ids.lookup(words)),
            "small": model.small.lookup(tf.strings.length(words)),
            "shared": tf.stack([find(table.resource_handle, words) for table in [model.ids, model.other_ids]]),
        }

    model.serve = tf.function(serve, input_signature=WORDS)
    record(folder, tables_from_constants.__doc__, model, RUNS)


@case
def tables_from_assets(folder: Path) -> None:
    """Files with CRLF, no last newline and columns, in a model that was loaded and saved again."""
    with tempfile.TemporaryDirectory() as scratch:
        words, columns = Path(scratch, "words.txt"), Path(scratch, "columns.csv")
        words.write_bytes("pear\r\nfig\r\ncafé\r\nplum".encode())
        columns.write_bytes(b"0.5,kiwi,x\n-2,fig\n9,plum\n")
        inner = tf.Module()
        inner.ids = lookup.StaticVocabularyTable(
            lookup.TextFileInitializer(str(words), tf.string, WHOLE, tf.int64, LINE), 3
        )
        inner.words = lookup.StaticHashTable(
            lookup.TextFileInitializer(str(words), tf.int64, LINE, tf.string, WHOLE, value_index_offset=1), "?"
        )
        inner.weights = lookup.StaticHashTable(
            lookup.TextFileInitializer(str(columns), tf.string, 1, tf.float32, 0, 2, ","), 0.0
        )

        def serve(words: tf.Tensor) -> dict[str, tf.Tensor]:
            ids = inner.ids.lookup(words)
            return {"ids": ids, "words": inner.words.lookup(ids), "weights": inner.weights.lookup(words)}

        inner.serve = tf.function(serve, input_signature=WORDS)
        tf.saved_model.save(inner, Path(scratch, "inner"))
        record(folder, tables_from_assets.__doc__, tf.saved_model.load(str(Path(scratch, "inner"))), RUNS)


@case
def tables_from_the_checkpoint(folder: Path) -> None:
    """Mutable tables, one of vectors and one empty, and a variable of strings."""
    model = tf.Module()
    model.counts = lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
    model.counts.insert(["fig", "plum"], tf.constant([4, 5], tf.int64))
    model.vectors = lookup.experimental.MutableHashTable(tf.string, tf.float32, [0.0, -1.0])
    model.vectors.insert(["kiwi", "café"], [[1.0, 2.0], [3.0, 4.0]])
    model.empty = lookup.experimental.MutableHashTable(tf.string, tf.float32, [7.0, 8.0])
    model.labels = tf.Variable(["none", "x" * 200, ""])

    def serve(words: tf.Tensor) -> dict[str, tf.Tensor]:
        counts = model.counts.lookup(words)
        found = {name: getattr(model, name).lookup(words) for name in ["vectors", "empty"]}
        return {"counts": counts, "labels": tf.gather(model.labels, tf.maximum(counts - 3, 0)), **found}

    model.serve = tf.function(serve, input_signature=WORDS)
    record(folder, tables_from_the_checkpoint.__doc__, model, RUNS)


@case
def feature_columns(folder: Path) -> None:
    """TensorFlow 1: feature columns on parsed records, with a vocabulary that the old collection of assets lists."""
    columns = tf.feature_column
    with tempfile.TemporaryDirectory() as scratch, tf.Graph().as_default(), v1.Session() as session:
        Path(scratch, "fruit.txt").write_bytes(b"fig\nplum\nkiwi\n")
        fruit = columns.categorical_column_with_vocabulary_file(
            "fruit", str(Path(scratch, "fruit.txt")), num_oov_buckets=2
        )
        colour = columns.categorical_column_with_vocabulary_list("colour", ["red", "green"])
        size = columns.bucketized_column(columns.numeric_column("size", default_value=1.0), [0.5, 2.0])
        start = v1.random_normal_initializer(seed=1)
        dense = [columns.indicator_column(colour), columns.embedding_column(fruit, 2, initializer=start), size]
        dense.append(
            columns.embedding_column(columns.categorical_column_with_hash_bucket("shop", 7), 2, "sqrtn", start)
        )
        dense.append(columns.indicator_column(columns.crossed_column([colour, size, "shop"], 5)))
        records = v1.placeholder(tf.string, [None])
        y = v1.feature_column.input_layer(tf.io.parse_example(records, columns.make_parse_example_spec(dense)), dense)
        session.run(v1.global_variables_initializer())
        builder = v1.saved_model.Builder(str(folder / "model"))
        signatures = {"serving_default": v1.saved_model.predict_signature_def({"records": records}, {"y": y})}
        assets = v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS)
        builder.add_meta_graph_and_variables(
            session, ["serve"], signatures, assets, main_op=v1.tables_initializer(), strip_default_attrs=True
        )
        builder.save()
    batch = [
        example(fruit=[b"plum", b"pear"], colour=[b"red"], size=[3.0], shop=[b"a", b"b"]),
        example(colour=[b"blue", b"green"], shop=[b"c"]),
    ]
    finish(folder, feature_columns.__doc__, [{"records": np.array(batch, object)}])
