"""Writes the models that `examples/client.rs` runs: `models.py FOLDER`."""

import sys
from pathlib import Path

import onnx
import onnx.parser

GRAPHS = {
    "add": """add(float[N,2] x, float[2] w) => (float[N,2] y, float[N,2] same) <float[2] w = {1,2}> {
        y = Add(x, w)
        same = Identity(y)
    }""",
    "words": "words(string[N] x, int64[M] at) => (string[M] y) { y = Gather(x, at) }",
    "lists": """lists(seq(float[N]) items, optional(float[N]) more) => (seq(float[N]) fewer, bool has_more) {
        fewer = SequenceErase(items)
        has_more = OptionalHasElement(more)
    }""",
    "maps": """maps(map(string, float) x) => (seq(map(string, float)) by_name, seq(map(int64, float)) by_number) {
        row = ai.onnx.ml.DictVectorizer<string_vocabulary = ["a", "b"]>(x)
        by_name = ai.onnx.ml.ZipMap<classlabels_strings = ["yes", "no"]>(row)
        by_number = ai.onnx.ml.ZipMap<classlabels_int64s = [7, 3]>(row)
    }""",
    "steps": """steps(int64 n, float x) => (float y) {
        y = Loop(n, , x) <body = b(int64 i, bool go, float a) => (bool again, float next) {
            again = Identity(go)
            next = Sin(a)
        }>
    }""",
}
HEADER = """<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 3], producer_name: "models.py", model_version: 3,
    doc_string: "A test.", metadata_props: ["labels": "cat,dog"]>"""

for name, graph in GRAPHS.items():
    onnx.save(onnx.parser.parse_model(HEADER + graph), Path(sys.argv[1]) / f"{name}.onnx")
