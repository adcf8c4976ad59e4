"""`python -m tenon.onnxruntime`, and the `tenon` command that the package brings."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
from helpers import MODELS, onnx_model

APPLICATION = """
import importlib.metadata, importlib.util, multiprocessing, sys
assert importlib.util.find_spec("onnxruntime")
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
import onnxruntime

def runtime():
    return onnxruntime.get_build_info().split()[0]

if __name__ == "__main__":
    assert importlib.metadata.version("onnxruntime") == onnxruntime.__version__
    assert "Tenon" in importlib.metadata.metadata("onnxruntime")["Summary"]
    session = onnxruntime.InferenceSession(sys.argv[1])
    try:
        session.run(["other"], {"x": [1]})
    except InvalidArgument:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            print(runtime(), pool.apply(runtime), session.run(None, {"x": [1, 2]})[0], sys.argv[2:], sys.flags.optimize)
    assert "onnx" not in sys.modules
    sys.exit(7)
"""
NEGATE = onnx_model("g(float[N] x) => (float[N] y) { y = Neg(x) }")


def python(folder, *arguments):
    return subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("command", "optimize"),
    [("-m tenon.onnxruntime app.py", 0), ("-B -mtenon.onnxruntime -m app", 0), ("-Om tenon.onnxruntime app.py", 1)],
)
def test_an_application_and_its_children_get_tenon(tmp_path, command, optimize):
    (tmp_path / "app.py").write_text(APPLICATION)
    (tmp_path / "m.onnx").write_bytes(NEGATE)
    ended = python(tmp_path, *command.split(), "m.onnx", "--help")
    assert (ended.stdout, ended.returncode) == (f"Tenon Tenon [-1. -2.] ['--help'] {optimize}\n", 7), ended.stderr


def test_the_python_tools_of_an_installed_onnx_runtime_stay_importable(tmp_path):
    code = "import onnxruntime.quantization.calibrate as c; print(c.onnxruntime.InferenceSession.__module__)"
    ended = python(tmp_path, "-m", "tenon.onnxruntime", "-c", code)
    assert ended.stdout.startswith("tenon."), ended.stderr


def test_the_command_has_its_exit_statuses(tmp_path):
    ended = python(tmp_path, "-m", "tenon", "inspect", MODELS / "sum.mlir")
    assert ended.returncode == 0 and "inputs" in ended.stdout
    assert python(tmp_path, "-m", "tenon", "run", "absent.onnx").returncode == 1
    assert python(tmp_path, "-m", "tenon", "unheard").returncode == 2


def compare(folder, model, *arguments):
    (folder / "m.onnx").write_bytes(model)
    return python(folder, "-m", "tenon", "compare", "m.onnx", *arguments)


def test_compare_makes_up_the_inputs_that_are_not_given(tmp_path):
    model = onnx_model("""g(int64[B,T] tokens, float[B,T] mask, string[B,U] words, optional(float[2]) o)
        => (float[B,T] file, string[B,U] same, seq(float[?,?]) parts, optional(float[2]) p) {
        real = Cast<to = 1>(tokens)
        file = Add(real, mask)
        same = Identity(words)
        parts = SplitToSequence(mask)
        p = Identity(o)
    }""")
    ended = compare(tmp_path, model, "--input", "tokens=[[1,2,3],[4,5,6]]", "--save-inputs", "in.npz", "--threads", "1")
    assert ended.returncode == 0, ended.stderr
    assert ended.stdout.count(" agrees: ") == 4
    assert all(row in ended.stdout for row in ("load", "first run", "steady run", "peak memory"))
    shapes = {name: array.shape for name, array in np.load(tmp_path / "in.npz").items()}
    assert shapes == {"tokens": (2, 3), "mask": (2, 3), "words": (2, 32)}


def test_compare_takes_maps_and_gives_them(tmp_path):
    model = onnx_model("""g(map(string, float) x) => (seq(map(int64, float)) y) {
        row = ai.onnx.ml.DictVectorizer<string_vocabulary = ["a", "b"]>(x)
        y = ai.onnx.ml.ZipMap<classlabels_int64s = [7, 3]>(row)
    }""")
    ended = compare(tmp_path, model, "--input", 'x.keys=["b"]', "--input", "x.values=[2]")
    assert ended.returncode == 0 and "y agrees: float32[1, 2], equal" in ended.stdout, ended.stderr


def test_compare_finds_the_first_tensor_that_differs(tmp_path):
    # The runtimes draw other random numbers. The nodes are out of order, and the weight is external.
    model = onnx.load_from_string(
        onnx_model("""g(float[N] x) => (float[N] y, float[N] a) {
            y = Relu(sum)
            sum = Add(a, noise)
            [dice] noise = RandomUniformLike<seed = 1.0>(a)
            a = Mul(x, w)
        }""")
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32([2]), "w"))
    onnx.external_data_helper.convert_model_to_external_data(model, location="weights", size_threshold=0)
    onnx.external_data_helper.write_external_data_tensors(model, str(tmp_path))
    ended = compare(tmp_path, model.SerializeToString(), "--shape", "x=50")
    assert (ended.returncode, ended.stderr) == (1, "error: 1 of 2 outputs differ\n")
    assert 'The first tensor that differs is "noise", of the RandomUniformLike node "dice".' in ended.stdout
    assert compare(tmp_path, model.SerializeToString(), "--atol", "1").returncode == 0


def test_compare_searches_within_its_limit_on_memory(tmp_path):
    # The 24 tensors take 2.4 MB. The input `other` is needed only by the last.
    chain = " ".join(f"t{step + 1} = Sin(t{step})" for step in range(22))
    model = onnx_model(f"""g(float[25000] t0, float[1] other) => (float[25000] y) {{
        {chain}
        noise = RandomUniformLike<seed = 1.0>(t22)
        y = Sum(t22, noise, other)
    }}""")
    ended = compare(tmp_path, model, "--memory-limit", "1MB", "--threads", "1")
    assert 'The first tensor that differs is "noise"' in ended.stdout, ended.stderr


def test_compare_takes_noise_in_tiny_probabilities_for_agreement(tmp_path):
    # ONNX Runtime's sigmoid is accurate only to about 1e-7 in all, however small it is.
    model = onnx_model("g(float[N] x) => (float[N] y) { y = Sigmoid(x) }")
    given = ["--input", "x=[-15.5, -16.5, -17.5, 3]"]
    assert compare(tmp_path, model, *given).returncode == 0
    assert "differs in" in compare(tmp_path, model, *given, "--atol", "0").stdout


def test_compare_says_what_keeps_it_from_comparing(tmp_path):
    gather = onnx_model("g(float[2] x, int64[1] at) => (float[1] y) { y = Gather(x, at) }")
    for model, arguments, cause in [
        (gather, ["--input", "at=[5]"], "both fail"),
        (gather, ["--shape", "other=1"], '"other"'),
        (gather, ["--python", "./absent"], "cannot start ./absent"),
        (NEGATE, ["--shape", "x=9999999999"], "more than 1 GiB"),
        ((MODELS / "sum.mlir").read_bytes(), [], "not an ONNX model"),
    ]:
        ended = compare(tmp_path, model, *arguments)
        assert ended.returncode == 1 and cause in ended.stderr, ended.stderr
