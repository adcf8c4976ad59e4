"""Strings, tokens and n-grams."""

import numpy as np
from harness import case
from onnx import TensorProto

SENTENCES = ["The ant, an ÉTÉ ant", "", "  ΟΔΟΣ Straße İᾳ  the ", "a,,b,"]


@case(opset=21)
def string_functions(g):
    """Splits, case, matching, and casts in both directions."""
    x = g.input(SENTENCES, ["", " "])
    for settings in [{}, {"maxsplit": 0}, {"maxsplit": 2}, {"delimiter": ","}, {"delimiter": ",", "maxsplit": 1}]:
        g.op("StringSplit", x, results=2, **settings)
    for locale in ["C", "C.UTF-8"]:
        for action in ["LOWER", "UPPER"]:
            g.op("StringNormalizer", x, case_change_action=action, locale=locale)
    words = g.setting([["The", "été", "ÉTÉ", "x"]], [["the"] * 4])
    for is_case_sensitive in [0, 1]:
        g.op("StringNormalizer", words, stopwords=["the", "été"], is_case_sensitive=is_case_sensitive, locale="C.UTF-8")
    g.op("StringConcat", words, g.input([["!"], ["?"]]))
    g.op("RegexFullMatch", x, pattern=r"(?i)the.*|\s*")

    for numbers in [[1.5, 1e-7, -np.inf, np.inf, np.nan, 0.1, -0.0], np.array([1 / 3]), [-5, 2**62], [True, False]]:
        g.op("Cast", g.input(numbers), to=TensorProto.STRING)
    for element in [TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16]:
        g.op("Cast", g.input(["1e-3", "-INF", "+inf", "NaN", " 0.1"]), to=element)
    digits = g.input(["-7", "100.5", "0", "300"])
    for element in [TensorProto.INT64, TensorProto.INT8, TensorProto.BOOL]:
        g.op("Cast", digits, to=element)
    g.refuse('cannot convert the string "seven"', {digits: ["seven"]})


@case(opset=21)
def tokens(g):
    """Each way to find tokens, their hashes, and their n-grams."""
    x = g.input(SENTENCES, ["", ","])
    shared = {"pad_value": "#", "domain": "com.microsoft"}
    for mark, least, settings in [
        (0, 2, {"tokenexp": "a|an|ant|[Tt]h?e?"}),
        (1, 1, {"tokenexp": r"\pL+?"}),
        (1, 1, {"separators": [""]}),
        (0, 2, {"separators": [" ", ",|,,"]}),
    ]:
        g.op("Tokenizer", x, mark=mark, mincharnum=least, **settings, **shared)
    words = g.node("Tokenizer", x, mark=0, mincharnum=1, tokenexp=r"\w+", **shared)
    g.op("MurmurHash3", words, positive=0, domain="com.microsoft")
    g.op("MurmurHash3", x, seed=-7, domain="com.microsoft")
    pool = {"pool_strings": ["ant", "a", "ant", "an", "a", "b"], "ngram_counts": [0, 2], "ngram_indexes": [3, 0, 1, 2]}
    g.op("TfIdfVectorizer", words, mode="TF", min_gram_length=1, max_gram_length=2, max_skip_count=0, **pool)


@case(opset=21)
def ngrams(g):
    """N-grams of integers, with skips, weights, and a prefix that is no n-gram itself."""
    x = g.input([[1, 1, 2, 3, 1, 2, 9, 3], [5, 3, 3, 2, 2, 1, 1, 7]], [[1], [3]])
    pool = {"pool_int64s": [3, 1, 1, 2, 2, 3, 1, 2, 3, 3, 2, 1], "ngram_counts": [0, 2, 6]}
    pool |= {"ngram_indexes": [6, 0, 1, 2, 4, 3], "weights": [0.5, 2.0, 3.0, 4.0, 5.0, 6.0]}
    for mode, least, most, skips in [("TF", 1, 3, 0), ("IDF", 2, 3, 1), ("TFIDF", 1, 2, 100)]:
        g.op("TfIdfVectorizer", x, mode=mode, min_gram_length=least, max_gram_length=most, max_skip_count=skips, **pool)
