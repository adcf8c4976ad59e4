"""`tenon.onnxruntime`. A test that takes `ort` runs on ONNX Runtime too, to show that it expects the right thing."""

import os
import queue
import threading
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
import tenon.onnxruntime as drop_in
from helpers import onnx_model
from numpy.testing import assert_array_equal

ADD = onnx_model(
    "g(float[N,2] x, float[2] w) => (float[N,2] y, float[M,K] z) <float[2] w = {1,2}> { y = Add(x, w) z = Neg(x) }"
)
# It takes `n` steps.
LOOP = onnx_model("""g(int64 n, float x) => (float y) {
    y = Loop(n, , x) <body = b(int64 i, bool go, float a) => (bool again, float next) {
        again = Identity(go)
        next = Sin(a)
    }>
}""")
X = np.float32([[1, 2], [3, 4]])


@pytest.fixture(params=[onnxruntime, drop_in], ids=["onnxruntime", "tenon"])
def ort(request):
    return request.param


@pytest.fixture
def errors(ort):
    return ort.capi.onnxruntime_pybind11_state


def described(ports):
    return [(port.name, port.type, port.shape) for port in ports]


def identity(ort, declared):
    return ort.InferenceSession(onnx_model(f"g({declared} x) => ({declared} y) {{ y = Identity(x) }}"))


def test_a_model_comes_from_a_path_or_bytes(ort, tmp_path):
    path = tmp_path / "modèle.bin"
    path.write_bytes(ADD)
    for source in (ADD, path, str(path)):
        y, z = ort.InferenceSession(source, providers=["CPUExecutionProvider"]).run(None, {"x": X})
        assert_array_equal(y, np.float32([[2, 4], [4, 6]]), strict=True)
        assert_array_equal(z, -X, strict=True)


def test_external_data_lies_beside_the_model(ort, tmp_path):
    model = onnx.load_from_string(ADD)
    model.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(np.float32([5, 6]), "w"))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    assert ort.InferenceSession(tmp_path / "m.onnx").run(["y"], {"x": X})[0].tolist() == [[6, 8], [8, 10]]


def test_ports_have_names_types_and_shapes(ort):
    session = ort.InferenceSession(ADD)
    assert described(session.get_inputs()) == [("x", "tensor(float)", ["N", 2])]
    assert described(session.get_overridable_initializers()) == [("w", "tensor(float)", [2])]
    assert described(session.get_outputs())[0] == ("y", "tensor(float)", ["N", 2])
    assert str(session.get_inputs()[0]) == "NodeArg(name='x', type='tensor(float)', shape=['N', 2])"
    session.get_inputs()[0].shape[0] = 1
    assert session.get_inputs()[0].shape == ["N", 2]


@pytest.mark.parametrize(
    ("given", "declared", "shape"),
    [
        ("[N,2]", "[M,K]", ["M", 2]),
        ("[1,2]", "[A,B]", [1, 2]),
        ("[1,2]", "[]", [1, 2]),
        ("[1,2]", "[1,3]", [1, None]),
        ("[-1,0]", "[?,?]", [None, 0]),
        ("[1,2,3]", "[9,9]", []),
    ],
)
def test_the_shape_of_an_output_is_declared_and_inferred(ort, given, declared, shape):
    session = ort.InferenceSession(onnx_model(f"g(float{given} x) => (float{declared} y) {{ y = Neg(x) }}"))
    assert session.get_outputs()[0].shape == shape


@pytest.mark.parametrize(
    ("declared", "spelled", "shape"),
    [
        *(
            (f"{name}[3]", f"tensor({name})", [3])
            for name in "bool double float16 bfloat16 int8 uint64 string float8e4m3fn float8e5m2fnuz".split()
        ),
        ("float", "tensor(float)", []),
        ("float[]", "tensor(float)", []),
        ("seq(int64[N])", "seq(tensor(int64))", []),
        ("optional(float[N])", "optional(tensor(float))", ["N"]),
        ("optional(seq(float[N]))", "optional(seq(tensor(float)))", []),
    ],
)
def test_types_are_spelled_alike(ort, declared, spelled, shape):
    session = identity(ort, declared)
    assert described(session.get_inputs() + session.get_outputs()) == [("x", spelled, shape), ("y", spelled, shape)]


def test_an_initializer_of_an_old_file_is_no_input(ort):
    model = onnx.load_from_string(ADD)
    model.ir_version = 3
    session = ort.InferenceSession(model.SerializeToString())
    assert [port.name for port in session.get_inputs() + session.get_overridable_initializers()] == ["x"]


def test_metadata(ort):
    assert ort.InferenceSession(ADD).get_modelmeta().version == 2**63 - 1
    model = onnx.load_from_string(ADD)
    model.MergeFrom(onnx.ModelProto(producer_name="p", domain="d", model_version=7, doc_string="ü"))
    model.graph.doc_string = "adds"
    onnx.helper.set_model_props(model, {"character": "a\n字", "": "empty"})
    metadata = ort.InferenceSession(model.SerializeToString()).get_modelmeta()
    assert (metadata.producer_name, metadata.domain, metadata.version, metadata.description) == ("p", "d", 7, "ü")
    assert (metadata.graph_name, metadata.graph_description) == ("g", "adds")
    assert metadata.custom_metadata_map == {"character": "a\n字", "": "empty"}


def test_outputs_are_chosen_by_name_and_defaults_are_overridden(ort):
    session = ort.InferenceSession(ADD)
    z, y = session.run(("z", "y"), {"x": X, "w": np.float32([0, 10])})
    assert (z.tolist(), y.tolist()) == ((-X).tolist(), [[1, 12], [3, 14]])
    assert len(session.run([], {"x": X})) == 2
    # `None` leaves an input out, even one that the model lacks.
    assert session.run(["y"], {"x": X, "w": None, "other": None})[0].tolist() == [[2, 4], [4, 6]]


def test_names_may_come_from_an_iterator(ort):
    (z,) = ort.InferenceSession(ADD).run((name for name in ["z"]), {"x": X})
    assert_array_equal(z, -X)


@pytest.mark.parametrize("none", [None, [], ""])
def test_no_names_stand_for_all(ort, none):
    assert len(ort.InferenceSession(ADD).run(none, {"x": X})) == 2


def test_lists_take_the_declared_type_and_views_are_read(ort):
    session = ort.InferenceSession(ADD)
    for x in ([[1, 2], [3, 4]], list(X.astype(np.float64)), np.asfortranarray(X), X[::-1].copy()[::-1]):
        assert_array_equal(session.run(["z"], {"x": x})[0], -X, strict=True)
    assert identity(ort, "int64[N]").run(None, {"x": [1.5, 2]})[0].tolist() == [1, 2]


def test_a_scalar_may_come_as_a_vector(ort):
    session = ort.InferenceSession(onnx_model("g(float[2] x, float s) => (float[2] y) { y = Mul(x, s) }"))
    assert session.run(None, {"x": X[0], "s": np.float32([3])})[0].tolist() == [3, 6]


def test_strings(ort):
    session = identity(ort, "string[N]")
    for x in (["a", "é"], np.array(["a", "é"]), np.array(["a", "é"], object)):
        assert_array_equal(session.run(None, {"x": x})[0], np.array(["a", "é"], object), strict=True)
    assert session.run(None, {"x": np.array([None, np.nan, 3], object)})[0].tolist() == ["None", "nan", "3"]


def test_sequences_and_optionals(ort):
    [items] = identity(ort, "seq(float[N])").run(None, {"x": [X[0], X[1, :1]]})
    assert [item.tolist() for item in items] == [[1, 2], [3]]
    assert identity(ort, "seq(float[N])").run(None, {"x": []}) == [[]]
    optional = identity(ort, "optional(float[N])")
    assert optional.run(None, {}) == optional.run(None, {"x": None}) == [None]
    assert optional.run(None, {"x": X[0]})[0].tolist() == [1, 2]
    assert not optional.run_with_ort_values(None, {})[0].has_value()


@pytest.mark.parametrize(
    ("key", "labels", "maps"),
    [
        ("int64", "classlabels_int64s = [7, -3]", [{-3: 2.0, 7: 1.0}, {-3: 4.0, 7: 3.0}]),
        ("string", 'classlabels_strings = ["b", "a"]', [{"a": 2.0, "b": 1.0}, {"a": 4.0, "b": 3.0}]),
    ],
)
def test_a_zip_map_gives_dictionaries(ort, key, labels, maps):
    graph = f"g(float[N,2] x) => (seq(map({key}, float)) y) {{ y = ai.onnx.ml.ZipMap<{labels}>(x) }}"
    session = ort.InferenceSession(onnx_model(graph))
    assert described(session.get_outputs()) == [("y", f"seq(map({key},tensor(float)))", [])]
    [result] = session.run(None, {"x": X})
    assert [list(row.items()) for row in result] == [list(row.items()) for row in maps]
    assert session.run(None, {"x": X[:0]}) == [[]]


def test_a_dictionary_is_a_map(ort, errors):
    graph = """g(map(string, float) x) => (float[1,3] y) {
        y = ai.onnx.ml.DictVectorizer<string_vocabulary = ["a", "b", "c"]>(x)
    }"""
    session = ort.InferenceSession(onnx_model(graph))
    assert described(session.get_inputs()) == [("x", "map(string,tensor(float))", [])]
    for x in ({"c": 1.5, "a": 2, "z": 9}, {"a": np.float32(2), "c": 1.5}):
        assert session.run(None, {"x": x})[0].tolist() == [[2, 0, 1.5]]
    with pytest.raises(errors.InvalidArgument):
        session.run(None, {"x": X})


def test_errors_of_loading(ort, errors, tmp_path):
    for source, kind in [
        (tmp_path / "absent.onnx", errors.NoSuchFile),
        (tmp_path, errors.InvalidProtobuf),
        (b"version https://git-lfs.github.com/spec/v1", errors.InvalidProtobuf),
        (ADD[:40], errors.InvalidProtobuf),
        (b"", errors.InvalidArgument),
        (onnx_model("g(float x) => (float y) { y = Unheard(x) }"), errors.InvalidGraph),
        (3, TypeError),
    ]:
        with pytest.raises(kind):
            ort.InferenceSession(source)


def test_errors_of_a_run(ort, errors):
    session = ort.InferenceSession(ADD)
    for names, feed, kind in [
        (None, {}, ValueError),
        ("y", {"x": X}, TypeError),
        (["other"], {"x": X}, errors.InvalidArgument),
        (None, {"x": X, "other": X.T}, errors.InvalidArgument),
        (None, {"x": X.astype(np.float64)}, errors.InvalidArgument),
        (None, {"x": X[0]}, errors.InvalidArgument),
        (None, {"x": X[:, :1]}, errors.InvalidArgument),
    ]:
        with pytest.raises(kind):
            session.run(names, feed)
    reshape = ort.InferenceSession(onnx_model("g(float[N] x, int64[1] n) => (float[?] y) { y = Reshape(x, n) }"))
    with pytest.raises(errors.Fail, match=r"^\[ONNXRuntimeError\] : 1 : FAIL : .*Reshape"):
        reshape.run(None, {"x": X[0], "n": [5]})
    assert reshape.run(None, {"x": X[0], "n": [2]})[0].tolist() == [1, 2]


def test_terminate_stops_a_run_until_it_is_unset(ort, errors):
    session = ort.InferenceSession(LOOP)
    options = ort.RunOptions()
    one = np.array(1, np.float32)
    threading.Timer(0.05, setattr, (options, "terminate", True)).start()
    for steps in (2**62, 1):
        with pytest.raises(errors.Fail, match="terminate flag"):
            session.run(None, {"n": np.array(steps), "x": one}, options)
    options.terminate = False
    assert session.run(None, {"n": np.array(0), "x": one}, options) == [1]


def test_terminate_stops_the_shortest_run(ort, errors):
    options = ort.RunOptions()
    options.terminate = True
    with pytest.raises(errors.Fail, match="terminate flag"):
        ort.InferenceSession(ADD).run(None, {"x": X}, options)


def test_threads_share_a_session(ort):
    session = ort.InferenceSession(ADD)
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda rows: session.run(["z"], {"x": np.ones((rows, 2), np.float32)})[0].sum(), range(64))
        assert list(results) == [-2 * rows for rows in range(64)]


@pytest.mark.parametrize(("own", "shared", "helpers"), [(1, None, 0), (3, None, 2), (3, 1, 0), (1, 2, 1)])
def test_a_run_has_as_many_threads_as_it_is_given(own, shared, helpers):
    options = drop_in.SessionOptions()
    options.intra_op_num_threads = own
    options.use_per_session_threads = shared is None
    drop_in.set_global_thread_pool_sizes(shared or 0, 1)
    session = drop_in.InferenceSession(onnx_model("g(float[N] x) => (float[N] y) { y = Exp(x) }"), options)
    before = set(os.listdir("/proc/self/task"))
    session.run(None, {"x": np.zeros(1 << 22, np.float32)})
    assert len(set(os.listdir("/proc/self/task")) - before) == helpers


def test_a_run_calls_back(ort):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 2
    session = ort.InferenceSession(ADD, options)
    calls = queue.Queue()
    for x in (X, X[0]):
        session.run_async(["z"], {"x": x}, lambda *arguments: calls.put(arguments), "mine")
        outputs, user_data, error = calls.get(timeout=600)
        assert ([z.tolist() for z in outputs], bool(error)) == (([(-X).tolist()], False) if x is X else ([], True))
        assert user_data == "mine"


def test_a_subclass_may_override_run(ort):
    class Negator(ort.InferenceSession):
        def __init__(self):
            super().__init__(ADD, providers=[("CPUExecutionProvider", {"arena_extend_strategy": "kSameAsRequested"})])

        def run(self, x):
            return super().run(["z"], {"x": x})[0]

    assert_array_equal(Negator().run(X), -X)
    assert Negator().run_with_ort_values(["z"], {"x": ort.OrtValue.ortvalue_from_numpy(X)})[0].shape() == [2, 2]


@pytest.mark.filterwarnings("ignore:.*provider")
@pytest.mark.parametrize(
    ("providers", "options"),
    [(["CUDAExecutionProvider", "CPUExecutionProvider"], [{"device_id": 0}]), ([], [{}]), ([None], None)],
)
def test_malformed_providers_fall_back_on_the_cpu(ort, providers, options):
    assert ort.InferenceSession(ADD, None, providers, options).get_providers() == ["CPUExecutionProvider"]


def test_providers_in_the_place_of_the_options_are_refused(ort):
    with pytest.raises(TypeError):
        ort.InferenceSession(ADD, ["CPUExecutionProvider"])


def test_another_provider_is_passed_over(ort):
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        session = ort.InferenceSession(ADD, providers=["CUDAExecutionProvider", "CPUExecutionProvider"])
    assert session.get_providers() == ["CPUExecutionProvider"]
    assert session.get_provider_options() == {"CPUExecutionProvider": {}}


@pytest.mark.parametrize("name", ["SessionOptions", "RunOptions"])
def test_options_have_the_same_defaults(name):
    theirs = getattr(onnxruntime, name)()
    ours = getattr(drop_in, name)()
    fields = [field for field in dir(theirs) if not field.startswith("_") and not callable(getattr(theirs, field))]
    assert "logid" in fields
    for field in fields:
        expected = getattr(theirs, field)
        assert getattr(ours, field) == getattr(expected, "value", expected), field


def test_options_that_tune_are_accepted(ort):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.execution_mode = ort.ExecutionMode.ORT_PARALLEL
    options.enable_cpu_mem_arena = False
    options.use_deterministic_compute = True
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.set_denormal_as_zero", "0")
    memory = ort.OrtMemoryInfo("Cpu", ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, ort.OrtMemType.DEFAULT)
    ort.create_and_register_allocator(memory, ort.OrtArenaCfg({"arena_extend_strategy": 1}))
    ort.create_and_register_allocator_v2("CPUExecutionProvider", memory, {}, ort.OrtArenaCfg({}))
    ort.set_default_logger_callback(None)
    session = ort.InferenceSession(ADD, sess_options=options, disabled_optimizers=["ConstantFolding"])
    session.set_ep_dynamic_options({"ep.dynamic.workload_type": "Efficient"})
    assert session.get_session_options().get_session_config_entry("session.intra_op.allow_spinning") == "0"
    with pytest.raises(AttributeError):
        options.intra_op_threads = 1
    with pytest.raises(TypeError):
        options.intra_op_num_threads = "1"
    with pytest.raises(RuntimeError):
        options.get_session_config_entry("absent")


def test_an_override_fixes_an_extent(ort, errors):
    model = onnx.load_from_string(onnx_model("g(float[N,C] x) => (float[N,2] y) { y = Neg(x) }"))
    model.graph.input[0].type.tensor_type.shape.dim[1].denotation = "DATA_CHANNEL"
    options = ort.SessionOptions()
    options.add_free_dimension_override_by_name("N", 1)
    options.add_free_dimension_override_by_denotation("data_channel", 2)
    session = ort.InferenceSession(model.SerializeToString(), options)
    assert session.get_inputs()[0].shape == session.get_outputs()[0].shape == [1, 2]
    assert session.run(None, {"x": X[:1]})[0].tolist() == [[-1, -2]]
    with pytest.raises(errors.InvalidArgument):
        session.run(None, {"x": X})


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda options: setattr(options, "enable_profiling", True), "enable_profiling"),
        (lambda options: setattr(options, "optimized_model_filepath", "m.onnx"), "optimized_model_filepath"),
        (lambda options: options.register_custom_ops_library("libops.so"), "libops.so"),
        (lambda options: drop_in.OrtArenaCfg(1 << 20, -1, -1, -1), "max_mem"),
        (lambda options: options.add_initializer("w", None), "add_initializer"),
        (lambda options: options.add_session_config_entry("session.set_denormal_as_zero", "1"), "denormal"),
    ],
)
def test_what_tenon_lacks_is_refused_by_name(change, cause):
    options = drop_in.SessionOptions()
    with pytest.raises(drop_in.capi.onnxruntime_pybind11_state.NotImplemented, match=cause):
        change(options)
        drop_in.InferenceSession(ADD, options)


def test_config_entries_reach_tenons_own_settings():
    def rounds_each_step(key, value):
        options = drop_in.SessionOptions()
        options.add_session_config_entry(key, value)
        model = onnx_model("g(float16[1] x, float16[1] b) => (float16[1] y) { s = Add(x, b) y = Sub(s, b) }")
        [y] = drop_in.InferenceSession(model, options).run(None, {"x": np.float16([1]), "b": np.float16([4096])})
        return y[0] == 0

    assert rounds_each_step("tenon.numerics", "strict")
    assert not rounds_each_step("tenon.numerics", "default")
    for key, value in [("tenon.numerics", "fast"), ("tenon.numeric", "strict")]:
        with pytest.raises(drop_in.capi.onnxruntime_pybind11_state.InvalidArgument, match=key):
            rounds_each_step(key, value)


def test_a_cache_is_named_by_an_entry_or_by_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("TENON_ORT_CACHE", str(tmp_path / "general"))
    options = drop_in.SessionOptions()
    options.add_session_config_entry("tenon.cache", str(tmp_path / "own"))
    for chosen, folders in [(options, ["own"]), (options, ["own"]), (None, ["general", "own"])]:
        assert_array_equal(drop_in.InferenceSession(ADD, chosen).run(["z"], {"x": X})[0], -X)
        assert sorted(folder.name for folder in tmp_path.iterdir() if any(folder.iterdir())) == folders


def test_a_value_shares_its_array(ort):
    array = X.copy()
    value = ort.OrtValue.ortvalue_from_numpy(array)
    assert (value.shape(), value.data_type(), value.element_type()) == ([2, 2], "tensor(float)", 1)
    assert (value.device_name(), value.tensor_size_in_bytes(), value.data_ptr()) == ("cpu", 16, array.ctypes.data)
    value.update_inplace(2 * X)
    assert_array_equal(array, 2 * X)
    assert_array_equal(np.from_dlpack(value), 2 * X)
    assert_array_equal(ort.InferenceSession(ADD).run(["z"], {"x": value})[0], -2 * X)
    assert ort.OrtValue.ortvalue_from_shape_and_type([3], onnx.TensorProto.INT64).data_type() == "tensor(int64)"
    for misuse in (
        lambda: value.update_inplace(X[0]),
        lambda: ort.OrtValue.ortvalue_from_numpy(X, "cuda"),
        lambda: ort.OrtValue.ortvalue_from_numpy(np.array(["a"])),
    ):
        with pytest.raises(RuntimeError):
            misuse()


def test_bits_stand_for_a_type_that_numpy_lacks(ort):
    bits = X[0].astype(ml_dtypes.bfloat16).view(np.uint16)
    value = ort.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, onnx.TensorProto.BFLOAT16)
    session = ort.InferenceSession(onnx_model("g(bfloat16[2] x) => (float[2] y) { y = Cast<to = 1>(x) }"))
    assert session.run_with_ort_values(None, {"x": value})[0].numpy().tolist() == [1, 2]


def test_a_binding_reads_and_writes_the_callers_memory(ort):
    session = ort.InferenceSession(ADD)
    x = X.copy()
    y = np.zeros_like(X)
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("z")
    binding.bind_output("y", "cpu", 0, np.float32, y.shape, y.ctypes.data)
    for _ in range(2):
        x += 1
        session.run_with_iobinding(binding)
        assert_array_equal(y, x + [1, 2])
        assert [output.tolist() for output in binding.copy_outputs_to_cpu()] == [(-x).tolist(), y.tolist()]
    assert binding.get_outputs()[1].data_ptr() == y.ctypes.data

    z = binding.get_outputs()[0]
    binding.clear_binding_outputs()
    binding.bind_ortvalue_input("x", z)
    binding.bind_output("z")
    session.run_with_iobinding(binding)
    assert_array_equal(binding.get_outputs()[0].numpy(), x)


def test_errors_of_a_binding(ort):
    session = ort.InferenceSession(ADD)
    too_long = ort.OrtValue.ortvalue_from_shape_and_type([3, 2], np.float32)
    for misuse in (
        lambda binding: None,
        lambda binding: binding.bind_cpu_input("other", X),
        lambda binding: binding.bind_output("other"),
        lambda binding: binding.bind_ortvalue_output("y", too_long),
        lambda binding: (binding.bind_output("y"), binding.clear_binding_inputs()),
    ):
        binding = session.io_binding()
        binding.bind_cpu_input("x", X)
        with pytest.raises(RuntimeError):
            misuse(binding)
            session.run_with_iobinding(binding)
