"""Times two Keras models that read strings, in Tenon and in TensorFlow: a text classifier, and a model of a table.

TensorFlow runs each SavedModel both in a session and as a loaded function, and the quicker of the two counts.
"""

from __future__ import annotations

import argparse
import json
import statistics
import string
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from cases import ROOT, run_tensorflow
from dialects import Arrays
from peers import agrees, model_of
from run import build_tenon, time_tenon, timed

BATCHES = [1, 256]
VOCABULARY_SIZE = 20_000
# How many values each column of strings has.
CATEGORIES = {"job": 15, "education": 16, "country": 200, "city": 5000, "device": 40}
NUMBERS = ["age", "hours", "income"]

Rng = np.random.Generator
# A model, and what makes a batch for it.
Workload = tuple[Any, Callable[[int], Arrays]]


def words(rng: Rng, count: int) -> list[str]:
    found: dict[str, None] = {}
    while len(found) < count:
        found["".join(rng.choice(list(string.ascii_lowercase), rng.integers(2, 11)))] = None
    return list(found)


def text_classifier(rng: Rng) -> Workload:
    """Reviews of 20 to 60 words, a few of them unknown, with capitals and punctuation."""
    import keras

    known = words(rng, VOCABULARY_SIZE + 2000)
    text = keras.Input((), dtype="string", name="text")
    ids = keras.layers.TextVectorization(vocabulary=known[:VOCABULARY_SIZE], output_sequence_length=64)(text)
    pooled = keras.layers.GlobalAveragePooling1D()(keras.layers.Embedding(VOCABULARY_SIZE + 2, 32)(ids))
    scores = keras.layers.Dense(4, "softmax")(keras.layers.Dense(32, "relu")(pooled))

    def review() -> str:
        ranks = (len(known) ** rng.random(rng.integers(20, 61))).astype(int) - 1
        chosen = [known[rank] + rng.choice(["", ",", "."], p=[0.85, 0.08, 0.07]) for rank in ranks]
        return ". ".join(sentence.capitalize() for sentence in " ".join(chosen).split(". "))

    return keras.Model(text, scores), lambda batch: {"text": np.array([review() for _ in range(batch)], bytes)}


def table(rng: Rng) -> Workload:
    """Columns of strings that are looked up, hashed and crossed, beside columns of numbers."""
    import keras

    layers = keras.layers
    values = {name: words(rng, count + 1) for name, count in CATEGORIES.items()} | {"user": words(rng, 1000)}
    inputs = {name: keras.Input((1,), dtype="string", name=name) for name in values}
    inputs |= {name: keras.Input((1,), name=name) for name in NUMBERS}

    def embedded(ids: Any, count: int) -> Any:
        return layers.Flatten()(layers.Embedding(count, 16)(ids))

    features = [layers.Normalization(mean=0.5, variance=0.1)(inputs[name]) for name in NUMBERS]
    for name, count in CATEGORIES.items():
        mode = "one_hot" if count < 100 else "int"
        found = layers.StringLookup(vocabulary=values[name][:count], output_mode=mode)(inputs[name])
        features.append(found if mode == "one_hot" else embedded(found, count + 1))
    features.append(embedded(layers.Hashing(10_000)(inputs["user"]), 10_000))
    features.append(embedded(layers.HashedCrossing(1000)((inputs["job"], inputs["country"])), 1000))
    hidden = layers.Dense(64, "relu")(layers.Dense(128, "relu")(layers.Concatenate()(features)))

    def rows(batch: int) -> Arrays:
        strings = {name: rng.choice(np.array(choices, bytes), (batch, 1)) for name, choices in values.items()}
        return strings | {name: rng.random((batch, 1), np.float32) for name in NUMBERS}

    return keras.Model(inputs, layers.Dense(1, "sigmoid")(hidden)), rows


def prepare() -> list[Path]:
    """The case folders, which are written unless they are there."""
    folder = ROOT / "strings"
    if not folder.exists():
        unfinished = folder.with_suffix(".part")
        for build in (text_classifier, table):
            model, make_batch = build(np.random.default_rng(0))
            path = unfinished / build.__name__
            model.export(str(path), verbose=False)
            batches = [make_batch(batch) for batch in BATCHES]
            for batch, inputs, outputs in zip(BATCHES, batches, run_tensorflow(path, batches), strict=True):
                case = unfinished / f"{build.__name__}_{batch}"
                case.mkdir(exist_ok=True)
                np.savez(case / "0.in.npz", allow_pickle=False, **inputs)
                np.savez(case / "0.out.npz", allow_pickle=False, **outputs)
                meta = {"about": build.__doc__, "model": f"../{path.name}", "rtol": 1e-4, "atol": 1e-5}
                (case / "case.json").write_text(json.dumps(meta, indent=1), encoding="utf-8")
        unfinished.rename(folder)
    return sorted(meta.parent for meta in folder.glob("*/case.json"))


def median_seconds(run: Callable[[], Any], case: Path) -> float:
    if not agrees(case, list(run())):
        sys.exit("wrong result")
    times: list[float] = []
    while len(times) < 5 or sum(times) < 0.5:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def time_tensorflow(case: Path, threads: int) -> float:
    """The loaded function is given tensors, so that converting the inputs is not timed there."""
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(threads)
    tf.config.threading.set_inter_op_parallelism_threads(threads)
    inputs = dict(np.load(case / "0.in.npz"))
    loaded = tf.saved_model.load(str(model_of(case)))
    function = loaded.signatures["serving_default"]
    tensors = {name: tf.constant(value) for name, value in inputs.items()}
    as_function = median_seconds(lambda: function(**tensors).values(), case)

    config = tf.compat.v1.ConfigProto(intra_op_parallelism_threads=threads, inter_op_parallelism_threads=threads)
    with tf.compat.v1.Session(graph=tf.Graph(), config=config) as session:
        graph = tf.compat.v1.saved_model.load(session, ["serve"], str(model_of(case)))
        signature = graph.signature_def["serving_default"]
        fetches = [output.name for output in signature.outputs.values()]
        call = session.make_callable(fetches, [signature.inputs[name].name for name in inputs])
        feeds = [value.astype(object) if value.dtype.kind == "S" else value for value in inputs.values()]
        return min(as_function, median_seconds(lambda: call(*feeds), case))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--tenon", type=Path, help="time this executable instead of building one")
    parser.add_argument("--tensorflow-on", type=Path, help="only time TensorFlow on this case, and print JSON")
    args = parser.parse_args()
    if args.tensorflow_on:
        print(json.dumps({"median_s": time_tensorflow(args.tensorflow_on, args.threads)}))
        return

    binary = args.tenon or build_tenon()
    cases = prepare()
    print("| case | TensorFlow, ms | Tenon, ms | speed-up |\n| --- | --- | --- | --- |")
    for case in cases:
        theirs = ours = float("inf")
        for _ in range(args.rounds):
            timing = timed([sys.executable, __file__, "--tensorflow-on", case, "--threads", args.threads], args.threads)
            if not timing:
                sys.exit(f"TensorFlow failed or was wrong on {case}")
            theirs = min(theirs, timing["median_s"])
            ours = min(ours, time_tenon(binary, case, args.threads)["median_s"])
        print(f"| {case.name} | {theirs * 1e3:.3f} | {ours * 1e3:.3f} | {theirs / ours:.1f} |", flush=True)


if __name__ == "__main__":
    main()
