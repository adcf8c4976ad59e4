"""Cuts the repository's own cases into small seeds, in a folder for each fuzz target."""

from __future__ import annotations

import argparse
import base64
import hashlib
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import tensorflow as tf

ROOT = Path(__file__).resolve().parent.parent
TF_CASES = ROOT / "frontends/tf/tests/cases"
STABLEHLO_CASES = ROOT / "frontends/stablehlo/tests/cases"
RANDOM_GRAPHS = 300
LARGEST_SEED = 32_000

Seeds = Iterator[tuple[str, bytes]]


def output_of(*command: str | Path) -> bytes:
    """Empty for the cases that are meant to be refused."""
    return subprocess.run(command, capture_output=True, check=False).stdout


def from_model(tenon: str, model: Path, flags: list[str], scratch: Path) -> Seeds:
    yield "ir_text", output_of(tenon, "import", model, *flags)
    exported = scratch / "exported.onnx"
    exported.write_bytes(b"")
    output_of(tenon, "export", model, *flags, "--to", "onnx", "--output", exported)
    yield "onnx", exported.read_bytes()


def from_graph_defs(tenon: str, scratch: Path) -> Seeds:
    for model in [*TF_CASES.glob("*/model.pb"), *STABLEHLO_CASES.glob("*/model.pb")]:
        graph = tf.compat.v1.GraphDef.FromString(model.read_bytes())
        outputs = json.loads(model.with_name("case.json").read_text()).get("outputs", [graph.node[-1].name])
        for output in outputs:
            part = tf.compat.v1.graph_util.extract_sub_graph(graph, [output.split(":")[0]])
            yield "graph_def", part.SerializeToString()
            yield "graph_def", str(part).encode()
            yield from from_model(tenon, model, ["--fetch", output], scratch)


def from_saved_models() -> Seeds:
    for model in TF_CASES.glob("*/model/saved_model.pb*"):
        yield "graph_def", model.read_bytes()
        prefix = model.parent / "variables/variables"
        for key, shape in tf.train.list_variables(str(prefix)):
            corner = " ".join([*map(str, shape), ":".join("0,1" for _ in shape)])
            for part in ["", corner]:
                yield "checkpoint", f"{key}\n{part}\n".encode() + prefix.with_suffix(".index").read_bytes()


def from_strings() -> Seeds:
    for case in ["parsed_examples", "parsed_sequence_examples"]:
        for record in np.load(TF_CASES / case / "0.in.npz")["x0"]:
            yield "example", base64.urlsafe_b64decode(record)
    for node in tf.compat.v1.GraphDef.FromString((TF_CASES / "regular_expressions/model.pb").read_bytes()).node:
        if node.op == "StaticRegexReplace":
            yield "regex", b"\n".join([node.attr["pattern"].s, node.attr["rewrite"].s, b"ab, c1 \xc3\xa9\xff"])
    # The first bytes choose whole lines and their numbers, or a column of strings and one of floats.
    for asset in TF_CASES.glob("*/model/assets/*"):
        yield "vocabulary", (b"\x0c\x0b\x00" if asset.suffix == ".csv" else b"\x00\x05\x00") + asset.read_bytes()


def from_stablehlo(tenon: str) -> Seeds:
    for model in STABLEHLO_CASES.glob("*/model.mlirbc"):
        yield "vhlo", model.read_bytes()
        for outputs in model.parent.glob("0.out.npz"):
            for name in np.load(outputs):
                yield "ir_text", output_of(tenon, "import", model, "--fetch", name)


def from_random_graphs(tenon: str, scratch: Path) -> Seeds:
    sys.path.insert(0, str(ROOT / "tools/random/onnx"))
    from search import write_case

    for seed in range(RANDOM_GRAPHS):
        for is_pipeline in (False, True):
            write_case(seed, scratch, is_pipeline, every_output=False)
            yield "onnx", (scratch / "model.onnx").read_bytes()
            yield "ir_text", output_of(tenon, "import", scratch / "model.onnx")


def from_rare_onnx() -> Seeds:
    """The parts of the format that neither the random graphs nor the exporter write."""
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 21, "own": 1]>
        main (float[n, 3] x, seq(float[n]) items, optional(float[2]) maybe, int64[1] axes) => (y, z, count, has)
        <int64[1] axes = {0}, int4[3] packed = {33, 7}, float16[1] half = {15360}> {
            y = own.Scale<by = 2.0>(x, scattered)
            z = own.Scale(x, x)
            count = SequenceLength(items)
            has = OptionalHasElement(maybe)
            unpacked = CastLike(packed, half)
            total = ReduceSum(x, axes)
        }
        <domain: "own", opset_import: ["": 21]>
        Scale <by: float = 1.5> (a, b) => (c) {
            factor = Constant<value_float: float = @by>()
            c = Sum(a, b, factor)
        }
    """)
    values = onnx.numpy_helper.from_array(np.ones(2, np.float32), "scattered")
    indices = onnx.numpy_helper.from_array(np.array([[0, 0], [0, 2]]))
    model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(values, indices, [1, 3]))
    yield "onnx", model.SerializeToString()


def from_text(tenon: str, scratch: Path) -> Seeds:
    for name in output_of("git", "-C", ROOT, "ls-files", "*.mlir").decode().splitlines():
        for part in (ROOT / name).read_bytes().split(b"// -----"):
            code = b"\n".join(line for line in part.splitlines() if not line.lstrip().startswith(b"//"))
            (scratch / "part.mlir").write_bytes(code)
            yield "ir_text", code
            yield from from_model(tenon, scratch / "part.mlir", [], scratch)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, default=ROOT / "fuzz/corpus", help="where the folders are written")
    parser.add_argument("--tenon", default="tenon", help="the command line, which converts between formats")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        converted = [source(args.tenon, Path(name)) for source in (from_graph_defs, from_random_graphs, from_text)]
        for seeds in [*converted, from_rare_onnx(), from_saved_models(), from_strings(), from_stablehlo(args.tenon)]:
            for target, seed in seeds:
                if 0 < len(seed) <= LARGEST_SEED:
                    (args.corpus / target).mkdir(parents=True, exist_ok=True)
                    (args.corpus / target / hashlib.sha256(seed).hexdigest()[:16]).write_bytes(seed)


if __name__ == "__main__":
    main()
