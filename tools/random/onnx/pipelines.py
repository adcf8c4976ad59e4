"""Random pipelines of `ai.onnx.ml`: a table or some text, a few transforms, and a model.

ONNX Runtime runs each node as it is added, so the next one can be fitted to its values."""

from __future__ import annotations

import random
from typing import Any

import numpy as np
import onnx
from ensembles import Grower, new_form, old_form
from graph import Declined, Graph, Tensor, require
from numpy.typing import NDArray
from onnx import helper

ML = "ai.onnx.ml"
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]
SPECIAL_VALUES = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-42, 3e38, 0.1, 16777217.0]
WORDS = ["a", "an", "ant", "The", "the", "ÉTÉ", "été", "Straße", "ΟΔΟΣ", "東京", "x1", "42", "a_b", "it's"]


class Pipeline(Graph):
    ml_opset = 3

    def model(self, graph: onnx.GraphProto) -> onnx.ModelProto:
        model = super().model(graph)
        model.opset_import.extend([helper.make_opsetid(ML, self.ml_opset), helper.make_opsetid("com.microsoft", 1)])
        return model

    def add(self, op: str, *operands: Tensor, results: int = 1, domain: str = ML, **attrs: Any) -> list[Tensor]:
        names = [f"t{next(self.names)}" for _ in range(results)]
        node = helper.make_node(op, [operand.name for operand in operands], names, names[0], domain=domain, **attrs)
        values = self.evaluate(node, list(dict.fromkeys(operands)))
        self.nodes.append(node)
        return [Tensor(name, value) for name, value in zip(names, values, strict=True)]

    def eighths(self, *shape: int, most: int = 16) -> NDArray[np.float64]:
        """Sums of products of these are exact."""
        return self.integers(shape, -most, most) / 8

    def floats(self, count: int, most: int = 16) -> list[float]:
        return list(self.eighths(count, most=most))

    def row_count(self) -> int:
        return self.rng.choice([1, 1, 2, 7, 15, 16, 17, 64, 65, 200, 257, 530])

    def labels(self, count: int, of_integers: str) -> dict[str, Any]:
        if self.flag():
            return {"classlabels_strings": self.rng.sample(WORDS, count)}
        return {of_integers: self.rng.sample(range(-5, 20), count)}


def table(g: Pipeline, is_tame: bool, types: list[Any]) -> Tensor:
    """Unless it `is_tame`, it has values of any kind, on which arithmetic is not exact."""
    shape = [g.row_count(), g.rng.choice([1, 2, 3, 8, 20])]
    dtype = g.rng.choice(types)
    numbers = np.random.default_rng(g.rng.getrandbits(32))
    values = g.eighths(*shape)
    if not is_tame:
        values = np.choose(
            numbers.integers(0, 3, shape[1]), [values, g.integers(shape, -3, 39), numbers.normal(size=shape)]
        )
        if np.issubdtype(dtype, np.floating):
            values = np.where(numbers.random(shape) < 0.1, numbers.choice(SPECIAL_VALUES, shape), values)
    return g.input(values, dtype)


def categories(g: Pipeline) -> Tensor:
    """A column of strings or integers, encoded as numbers."""
    known: list[Any] = g.rng.choice([WORDS, list(range(-4, 9))])
    x = g.input([[g.rng.choice(known)] for _ in range(g.row_count())], object if known is WORDS else np.int64)
    keys = g.rng.sample(known, g.rng.randint(1, 9))
    kind = "strings" if known is WORDS else "int64s"
    if g.flag():
        [encoded] = g.add("OneHotEncoder", x, **{f"cats_{kind}": keys})  # type: ignore[arg-type]
        return g.add("Flatten", encoded, domain="")[0]
    attrs: dict[str, Any] = {f"keys_{kind}": keys, "values_floats": g.floats(len(keys)), "default_float": 0.5}
    return g.add("LabelEncoder", x, **attrs)[0]


def text(g: Pipeline) -> Tensor:
    """Sentences, as counts of their n-grams. Each stage is an output."""
    rng = g.rng

    def sentence() -> str:
        return "".join(
            rng.choice(WORDS) + rng.choice([" ", " ", ", ", "  ", "-", ""]) for _ in range(rng.randint(0, 9))
        )

    x = g.input([sentence() for _ in range(rng.randint(1, 6))], object)
    normalizer: dict[str, Any] = {
        "case_change_action": rng.choice(["NONE", "LOWER", "UPPER"]),
        "is_case_sensitive": g.flag(),
        "locale": rng.choice(["C", "C.UTF-8"]),
        "stopwords": rng.choice([None, [rng.choice(x.value), "THE "]]),
    }
    [normal] = g.add("StringNormalizer", x, domain="", **normalizer)
    if rng.random() < 0.3:
        settings: dict[str, Any] = {"delimiter": rng.choice([None, " ", ", "]), "maxsplit": rng.choice([None, 0, 1, 3])}
        tokens, counts = g.add("StringSplit", normal, results=2, domain="", **settings)
        g.pool.append(counts)
    else:
        patterns = [r"[a-zA-Z0-9_]+", r"\b\w\w+\b", r"\pL+", "a|an|ant|t", ".", r"\S*?", "[^ ]"]
        separators = [[" "], [""], [" ", ",|, ", "-"], [r"\W+"], ["a|an"]]
        settings = rng.choice([{"tokenexp": rng.choice(patterns)}, {"separators": rng.choice(separators)}])
        settings |= {"mark": g.flag(), "mincharnum": rng.choice([1, 1, 2, 3]), "pad_value": "#"}
        [tokens] = g.add("Tokenizer", normal, domain="com.microsoft", **settings)
    g.pool += [normal, tokens]

    seen = [*tokens.value.flat, *WORDS]
    longest = rng.randint(1, 3)
    pool: list[str] = []
    starts = []
    count = 0
    for length in range(1, longest + 1):
        step = rng.randint(1, 2)
        places = [rng.randrange(len(seen) - length * step) for _ in range(8)]
        grams = sorted({tuple(seen[place : place + length * step : step]) for place in places})
        starts.append(len(pool))
        pool += [token for gram in grams for token in gram]
        count += len(grams)
    settings = {"mode": rng.choice(["TF", "IDF", "TFIDF"]), "weights": rng.choice([None, g.floats(count)])}
    settings |= {"min_gram_length": rng.randint(1, longest), "max_gram_length": longest}
    settings |= {"max_skip_count": rng.choice([0, 0, 1, 50]), "ngram_indexes": rng.sample(range(count + 2), count)}
    return g.add("TfIdfVectorizer", tokens, domain="", pool_strings=pool, ngram_counts=starts, **settings)[0]


def transformed(g: Pipeline, x: Tensor) -> Tensor:
    """Each of these gives the same bits in any correct runtime."""
    width = x.shape[1]
    count = g.rng.choice([1, width])
    match g.rng.randrange(5):
        case 0:
            return g.add("Scaler", x, offset=g.floats(count), scale=g.floats(count, most=8))[0]
        case 1:
            marker = g.rng.choice([np.nan, 0.0, 1.0])
            return g.add("Imputer", x, imputed_value_floats=g.floats(count), replaced_value_float=marker)[0]
        case 2:
            return g.add("Binarizer", x, threshold=g.floats(1)[0])[0]
        case 3:
            return g.add("ArrayFeatureExtractor", x, g.constant(g.integers([g.rng.randint(1, 4)], 0, width - 1)))[0]
        case _:
            return g.add("FeatureVectorizer", x, x, inputdimensions=[g.rng.randint(1, 4), width])[0]


def tree_regressor(g: Pipeline, x: Tensor) -> list[Tensor]:
    targets = g.rng.choice([1, 1, 2, 5])
    aggregate = g.rng.randrange(4)
    grower = Grower(g.rng, x.value, is_new_form=g.ml_opset == 5)
    if grower.is_new_form:
        attrs = new_form(grower, grower.forest(list(range(targets)), votes_for_all=False))
        # ONNX Runtime swaps the transforms 1 and 2.
        attrs |= {"aggregate_function": aggregate, "post_transform": g.rng.choice([0, 3])}
        return g.add("TreeEnsemble", x, n_targets=targets, **attrs)
    base = g.rng.choice([None, g.floats(targets)])
    attrs = old_form(grower, grower.forest(list(range(targets)), votes_for_all=g.rng.random() < 0.5), "target")
    attrs |= {"aggregate_function": ["AVERAGE", "SUM", "MIN", "MAX"][aggregate], "base_values": base}
    return g.add("TreeEnsembleRegressor", x, n_targets=targets, post_transform=g.rng.choice(TRANSFORMS), **attrs)


def tree_classifier(g: Pipeline, x: Tensor) -> list[Tensor]:
    classes = g.rng.choice([2, 2, 3, 7])
    grower = Grower(g.rng, x.value, is_new_form=False)
    voted = g.rng.choice([[0], [0], [0, 1]]) if classes == 2 else list(range(classes))
    attrs = old_form(grower, grower.forest(voted, votes_for_all=classes == 2), "class")
    attrs |= {"base_values": g.rng.choice([None, g.floats(classes), g.floats(len(voted))])}
    attrs |= {"post_transform": g.rng.choice(TRANSFORMS), **g.labels(classes, "classlabels_int64s")}
    return g.add("TreeEnsembleClassifier", x, results=2, **attrs)


def linear(g: Pipeline, x: Tensor) -> list[Tensor]:
    targets = g.rng.choice([1, 2, 5])
    attrs: dict[str, Any] = {"coefficients": g.floats(targets * x.shape[1], most=4), "intercepts": g.floats(targets)}
    attrs["post_transform"] = g.rng.choice(TRANSFORMS)
    if g.flag():
        return g.add("LinearRegressor", x, targets=targets, **attrs)
    attrs |= g.labels(max(targets, 2), "classlabels_ints")
    labels, scores = g.add("LinearClassifier", x, results=2, **attrs)
    return [labels, scores, *g.add("Normalizer", scores, norm=g.rng.choice(["MAX", "L1", "L2"]))]


def support_vectors(g: Pipeline, x: Tensor) -> list[Tensor]:
    rng = g.rng
    classes = rng.choice([2, 3, 5])
    counts = [rng.randint(1, 4) for _ in range(classes)]
    duels = classes * (classes - 1) // 2
    attrs: dict[str, Any] = {
        "kernel_type": rng.choice(["LINEAR", "POLY", "RBF", "SIGMOID"]),
        "kernel_params": [1 / 32, rng.choice([0.0, 0.5]), rng.choice([2.0, 3.0, 4.0])],
        "support_vectors": g.floats(sum(counts) * x.shape[1], most=8),
        # Odd numbers, so that no margin is within rounding of 0 but by chance.
        "rho": [rng.uniform(-1, 1) for _ in range(duels)],
    }
    if rng.random() < 0.3:
        attrs |= {"rho": attrs["rho"][:1], "coefficients": g.floats(sum(counts))}
        return g.add("SVMRegressor", x, n_supports=sum(counts), one_class=g.flag(), **attrs)
    attrs |= {"post_transform": rng.choice(TRANSFORMS[:3]), **g.labels(classes, "classlabels_ints")}
    if rng.random() < 0.2:
        attrs |= {"support_vectors": None, "rho": attrs["rho"][:1], "coefficients": g.floats(classes * x.shape[1])}
    else:
        attrs |= {"vectors_per_class": counts, "coefficients": g.floats(sum(counts) * (classes - 1))}
        if g.flag():
            attrs |= {"prob_a": g.floats(duels), "prob_b": g.floats(duels)}
    return g.add("SVMClassifier", x, results=2, **attrs)


def attempt(rng: random.Random) -> tuple[Pipeline, list[Tensor]]:
    g = Pipeline(rng, opset=21, dynamic_share=rng.choice([0, 0.5, 1]), steps=[])
    model = rng.choice([tree_regressor, tree_regressor, tree_classifier, tree_classifier, linear, support_vectors])
    g.ml_opset = rng.choice([3, 5]) if model is tree_regressor else 3
    is_tame = model in (linear, support_vectors)
    source = rng.choice([categories, text, None, None, None, None])
    x = source(g) if source else table(g, is_tame, [np.float32, np.float32, np.float64, np.int64])
    for _ in range(rng.choice([0, 0, 1, 2])):
        x = transformed(g, x)
    require(x.value.size > 0 and (not is_tame or np.abs(x.value).max() <= 8))
    return g, [*g.pool, *model(g, x)]


def pipeline(rng: random.Random) -> tuple[Pipeline, list[Tensor]]:
    """A pipeline that ONNX Runtime accepts, and the tensors to compare."""
    while True:
        try:
            return attempt(rng)
        except Declined:
            continue
