"""The ops on strings."""

import numpy as np
import tensorflow as tf
from harness import Graph, apply, graph_case

S = tf.strings

SENTENCES = [
    "  The quick, brown\tfox!  ",
    "",
    " ",
    "a,b,,c,",
    "Grüße, ΟΔΟΣ İ 𝄞",
    "one",
    "x\x0by\r\n",
    b"\xffab\xc3 \xe2\x82",
]


def strings(g: Graph, *runs: object) -> tf.Tensor:
    return g.input(*runs, dtype=tf.string)


def parts(ragged: tf.RaggedTensor) -> list[tf.Tensor]:
    return [ragged.flat_values, *ragged.nested_row_splits]


@graph_case()
def strings_are_moved(g: Graph) -> None:
    """The ops that only move or compare elements take strings: inputs, constants and results, mixed."""
    x = strings(g, [["a", "", "ccc"], ["dd", "a", "é"]], [["z"] * 3] * 40)
    flat = tf.reshape(x, [-1])
    names = tf.constant(["zero", "one", "two"])
    g.expect(
        x, names, tf.constant("scalar"), tf.fill([2, 2], "same"), tf.zeros_like(x), tf.transpose(x), x[1, ::-1], x[0, 2]
    )
    g.expect(
        tf.concat([x, names[None], S.upper(x)], 0), tf.tile(x, [2, 1]), tf.pad(x, [[1, 0], [0, 2]], constant_values="-")
    )
    g.expect(
        tf.equal(x, "a"),
        tf.not_equal(x, x[0]),
        tf.where(tf.equal(x, ""), "empty", x),
        tf.boolean_mask(flat, S.length(flat) > 1),
    )
    g.expect(
        tf.gather(names, tf.minimum(S.length(x), 2)), tf.stack([x[0, 0], "b"]), tf.unique_with_counts(flat), x + "!"
    )
    g.expect(tf.tensor_scatter_nd_update(flat, [[1], [4]], ["p", "q"]), tf.one_hot(S.length(flat), 3, "on", "off"))
    g.op("ListDiff", flat, ["a", "dd"])
    g.expect(tf.cond(tf.equal(x[0, 0], "a"), lambda: names, lambda: flat), tf.map_fn(lambda row: S.reduce_join(row), x))
    g.expect(tf.while_loop(lambda text: S.length(text) < 20, lambda text: [text + x[0, 2] + ","], [tf.constant("")]))
    # The rank is known only at run time, so the rest is compiled then.
    g.expect(S.join([tf.squeeze(x[:1]), "tail"], "/"))


@graph_case()
def string_functions(g: Graph) -> None:
    """Case, length, stripping, substrings and joins."""
    x = strings(g, SENTENCES, np.empty(0, object))
    g.expect(
        S.lower(x),
        S.upper(x),
        S.lower(x, "utf-8"),
        S.upper(x + "\0a", "utf-8"),
        S.strip(x),
        S.length(x),
        S.length(x, unit="UTF8_CHAR"),
    )
    words = strings(g, [["hello", "wörld"], ["𝄞clef", "abc"]])
    for unit in ["BYTE", "UTF8_CHAR"]:
        for position, length in [(1, 2), (-3, 2), (3, 9), (0, 0), (1, -1), ([0, 2], [3, 1]), ([[1], [-1]], [[2], [4]])]:
            g.expect(S.substr(words, position, length, unit=unit))
    cube = strings(g, np.array(list("abcdefghijkl"), object).reshape(2, 3, 2), np.empty((2, 0, 2), object))
    g.expect(S.join([words, "-", words], ", "), S.reduce_join(cube), S.reduce_join(cube, 1, True, "+"))
    g.expect(S.reduce_join(cube, [0, 2], separator="."), S.reduce_join(cube, [-1, 0]))
    segments = strings(g, [["", "a"], ["b", ""], ["c", "d"], ["", "e"], ["f", ""]])
    g.expect(S.unsorted_segment_join(segments, g.input([2, 0, 2, 2, 0]), 4, ":"))


@graph_case()
def string_splits(g: Graph) -> None:
    """Both versions of the split, and n-grams."""
    x = strings(g, SENTENCES, ["", ""], np.empty(0, object))
    for separator in ["", ",", ", ", "ab"]:
        for most in [-1, 1, 4]:
            g.op("StringSplitV2", x, separator, maxsplit=most)
        for skip_empty in [True, False]:
            g.op("StringSplit", x, separator, skip_empty=skip_empty)
    # Words that end at, start at and lie across the edges of blocks.
    g.expect(
        parts(
            S.split(
                strings(
                    g, ["a" * length + " b\t\tc" * 30 + "d" * (64 - length) for length in range(59, 65)] + ["e" * 128]
                )
            )
        )
    )
    tokens = S.split(x)
    g.expect(parts(S.ngrams(tokens, [1, 2, 3])), parts(S.ngrams(tokens, 3, "_", ("<", ">"))))
    g.expect(parts(S.ngrams(tokens, [5, 2], pad_values="#", padding_width=1, preserve_short_sequences=True)))
    g.expect(parts(S.ngrams(tokens, 6, pad_values="#", padding_width=2, preserve_short_sequences=True)))
    g.expect(parts(S.ngrams(tokens, 3, preserve_short_sequences=True)))


@graph_case()
def regular_expressions(g: Graph) -> None:
    """RE2's syntax, where it differs from others, and its rules for empty matches and rewrites."""
    x = strings(g, [*SENTENCES, "a1_٣ [b]&&c-d {2} <e>", "aaa\nBab\n", "abab abc"])
    punctuation = r'[!"#$%&()\*\+,-\./:;<=>?@\[\\\]^_`{|}~\']'
    patterns = [
        punctuation,
        "",
        "a*",
        r"\b",
        r"\w+",
        r"\d",
        r"\s+",
        r"[^\W\d]",
        r"\pL+",
        r"\p{^Greek}",
        r"\PN",
        "[[:upper:][:digit:]]",
    ]
    patterns += [
        "[a&&c]",
        "[[]",
        "[]b]",
        "[a-]",
        r"\<",
        "{2}".join(["a", "|{,"]),
        r"\Q[b]\E",
        r"\141\x61",
        r"\x{1D11E}",
        "(?i)b|ü",
        "(?s).",
        ".",
    ]
    patterns += ["(?m)^|$", "$", r"\A.|.\z", "(?U)a+", "a|ab", r"\C\z", r"[\s-a]"]
    g.expect(tf.stack([S.regex_replace(x, pattern, "<\\0>") for pattern in patterns]))
    g.expect(tf.stack([S.regex_full_match(x, pattern) for pattern in [*patterns, ".*", r"\C*", "one|x", "(?s).*b.*"]]))
    for pattern, rewrite in [(r"(?P<first>\w)(\w)?", r"\2\\\1"), ("(a)|(b)", r"[\1|\2]"), ("a", r"\1"), ("a", r"x\qy")]:
        g.expect(S.regex_replace(x, pattern, rewrite), S.regex_replace(x, pattern, rewrite, replace_global=False))
    g.expect(S.regex_replace(x, tf.constant("[aeiou]"), strings(g, "_")), S.regex_full_match(x, tf.constant("o.*")))


@graph_case()
def hash_buckets(g: Graph) -> None:
    """The three hash functions, on strings of each length that they treat apart."""
    text = strings(g, bytes((7 * position * position + position) % 255 + 1 for position in range(260)))
    x = S.substr(text, tf.zeros(260, tf.int32), tf.range(260))
    for buckets in [2**63 - 1, 10]:
        g.expect(
            S.to_hash_bucket_fast(x, buckets),
            S.to_hash_bucket(x, buckets),
            S.to_hash_bucket_strong(x, buckets, [133, -7]),
        )


@graph_case()
def feature_crosses(g: Graph) -> None:
    """Crosses of sparse, dense and ragged columns, as strings and hashed."""
    ragged = S.split(strings(g, ["a b", "", "c", "d e f"], ["", "", "", ""]))
    sparse = S.split(strings(g, ["x", "y", "p q", "r s"])).to_sparse()
    dense = g.input([[1, -2], [3, 4], [5, 6], [7, 2**40]], dtype=tf.int64)
    columns = [dense, ragged.to_sparse(), sparse]
    for cross in [
        tf.sparse.cross(columns),
        tf.sparse.cross(columns, separator="/"),
        tf.sparse.cross_hashed(columns),
        tf.sparse.cross_hashed(columns[:2], 100, 7),
    ]:
        g.expect(cross.indices, cross.values, cross.dense_shape)
    g.expect(parts(tf.ragged.cross([sparse, ragged, dense])), parts(tf.ragged.cross_hashed([dense, ragged], 1000)))


@graph_case()
def numbers_and_strings(g: Graph) -> None:
    """Numbers are printed and parsed, and bytes are decoded."""
    floats = g.input(np.float64([1, -1.5, 0.125, 3.14159265, 1e10, 999999.5, 1e-5, 0.0001, np.nan, -np.inf, -0.0]))
    styles: list[dict[str, object]] = [
        {},
        {"precision": 2},
        {"scientific": True},
        {"shortest": True},
        {"shortest": True, "precision": 0},
    ]
    styles += [{"width": 9, "fill": fill, "precision": 0} for fill in ["", "0", "-", "+", " ", "#"]]
    g.expect(tf.stack([S.as_string(floats, **style) for style in styles]), S.as_string(tf.cast(floats, tf.float32)))
    integers = g.input([0, -7, 2**63 - 1, -(2**63)], dtype=tf.int64)
    g.expect(
        S.as_string(integers), S.as_string(tf.cast(integers, tf.int8), width=4, fill="0"), S.as_string(integers > 0)
    )
    g.expect(S.as_string(tf.cast(integers, tf.uint64)), S.as_string(S.as_string(integers), width=3))
    whole = strings(g, ["0", " +12\n", "007", "2147483647"])
    g.expect([S.to_number(whole, dtype) for dtype in [tf.int32, tf.int64, tf.uint32, tf.uint64]])
    real = strings(g, ["1.", "-.5e1", "1e400", "-Infinity", "nan", "0x1A", "-0x1.8p1", "16777217.0000001"])
    g.expect(S.to_number(real, tf.float32), S.to_number(real, tf.float64))

    raw = strings(g, [b"\x01\x00\x80\x3f\x00\x02\xff\x40", b"abcdefgh"], np.empty(0, object))
    g.expect([tf.io.decode_raw(raw, dtype) for dtype in [tf.uint8, tf.int8, tf.int16, tf.float32, tf.int64]])
    x = strings(g, SENTENCES)
    g.expect(tf.io.decode_raw(raw, tf.int32, little_endian=False), tf.io.decode_raw(x, tf.uint16, fixed_length=6))
    for pad in [False, True]:
        encoded = tf.io.encode_base64(x, pad)
        g.expect(encoded, tf.io.decode_base64(encoded))


@graph_case()
def unicode(g: Graph) -> None:
    """UTF-8 is decoded and encoded, with each treatment of what is no character."""
    x = strings(g, [*SENTENCES, b"\xed\xa0\x80\xf0\x9f\xef\xbf\xbd\x7f"], np.empty(0, object))
    for errors in ["replace", "ignore"]:
        for controls in [False, True]:
            options = {"input_encoding": "UTF-8", "errors": errors, "replace_control_characters": controls}
            g.op("UnicodeDecodeWithOffsets", x, replacement_char=63, **options)
            g.op("UnicodeTranscode", x, output_encoding="UTF-8", **options)
        g.op(
            "UnicodeEncode",
            g.input([65, 0xD800, 0x1D11E, -1, 0x110000, 0xFFFE]),
            g.input([0, 2, 2, 6]),
            output_encoding="UTF-8",
            errors=errors,
        )
    g.expect(parts(S.unicode_split(x, "UTF-8")), parts(S.bytes_split(x)))


@graph_case()
def string_faults(g: Graph) -> None:
    """What TensorFlow refuses to parse, cut or decode fails the run."""
    g.errors = [
        "cannot convert",
        "out of range",
        "one size",
        "whole number",
        "Base64",
        "UTF-8",
        "unknown words [...] came",
    ]
    g.expect(S.to_number(g.faults(["1"], [""], ["1.5"], ["2147483648"], ["1 2"]), tf.int32))
    g.expect(S.to_number(g.faults(["1"], ["1e"], ["one"])), S.substr("abc", g.faults(3, 4, -4), 1))
    g.expect(tf.io.decode_raw(g.faults(["ab", "cd"], ["ab", "cdef"], ["abc", "def"]), tf.int16))
    g.expect(tf.io.decode_base64(g.faults(["YQ=="], ["YQ="], ["Y"], ["a+b/"])))
    # Keras's lookup layers do this if they have no index for unknown words.
    words = g.faults(["known"], ["other"])
    with tf.control_dependencies([tf.Assert(tf.equal(words[0], "known"), [S.format("unknown words {} came", words)])]):
        g.expect(tf.identity(words))
    g.expect(apply("UnicodeDecode", g.faults(["é"], [b"\xc3"]), input_encoding="UTF-8", errors="strict"))
