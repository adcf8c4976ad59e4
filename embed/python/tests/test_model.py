import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading

import ml_dtypes
import numpy as np
import pytest
import tenon
from helpers import MODELS, fails
from numpy.testing import assert_array_equal


def test_ports_describe_the_model(load):
    model = load("lookup")
    described = [(port.name, port.dtype, port.shape, port.is_optional) for port in model.inputs + model.outputs]
    assert described == [
        ("ids", np.int64, (None,), False),
        ("scale", np.float32, (), True),
        ("rows", np.float32, (None, 2), False),
    ]


BASE = np.arange(24, dtype=np.int32).reshape(4, 6)
LAYOUTS = {
    "fortran": np.asfortranarray(BASE),
    "strided": BASE[::2, ::-3],
    "broadcast": np.broadcast_to(BASE[0], (3, 6)),
    "big-endian": BASE.astype(">i4"),
    "misaligned": np.frombuffer(b"\0" + BASE.tobytes(), np.int32, offset=1).reshape(4, 6),
    "empty": BASE[:0],
}


@pytest.mark.parametrize("x", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout_gives_the_same_result(load, x):
    assert_array_equal(load("sum").run({"x": x, "axes": [0]})["sum"], x.sum(0, np.int32), strict=True)


@pytest.mark.parametrize(
    "dtype", [bool, np.uint64, np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e5m2, ml_dtypes.int4]
)
def test_dtypes_pass_through(load, dtype):
    for x in [
        np.array([[1, 0, 3]]).astype(dtype),
        np.array([1, 2, 3]).astype(dtype)[::2],
        np.array(1).astype(dtype)[()],
    ]:
        y = load("identity").run({"x": x})["y"]
        assert (y.dtype, y.shape, y.tobytes()) == (x.dtype, x.shape, x.tobytes())


def test_only_python_numbers_are_converted(load):
    model = load("lookup")
    assert_array_equal(model.run({"ids": [2], "scale": 3})["rows"], [[12, 15]])
    assert model.run({"ids": []})["rows"].shape == (0, 2)
    fails("input", "float64", model.run, {"ids": [0.5]})
    fails("input", "float64", model.run, {"ids": [0], "scale": np.float64(1)})
    fails("input", "int32", model.run, {"ids": np.zeros(1, np.int32)})
    fails("input", "dtype <U1", model.run, {"ids": ["a"]})
    fails("input", '"ids"', model.run, {"ids": [[0], [0, 1]]})
    fails("input", "no input", model.run, {"ids": [0], "idz": [0]})


def test_lists_go_in_and_out(load):
    model, x = load("append"), np.float32([7])
    longer = model.run({"items": [np.float32([1, 2])], "x": x, "length": 2})["longer"]
    assert [item.tolist() for item in longer] == [[1, 2], [7]]
    assert model.run({"items": [], "x": x, "length": 0}) == {"longer": []}
    fails("out_of_memory", "limit", model.run, {"items": [], "x": x, "length": 2**62}, memory_limit=1 << 20)


@pytest.mark.parametrize("backend", ["jit", "interp"])
def test_writing_to_an_output_changes_nothing_else(backend):
    ty = "tensor<300xi32>"
    text = f"""func.func @main(%x: {ty}) -> ({ty}, {ty}, {ty}, {ty}) {{
        %c = "onnx.Constant"() {{value = dense<{list(range(300))}> : {ty}}} : () -> {ty}
        %y = core.add %x, %c : {ty}
        return %x, %c, %y, %y : {ty}, {ty}, {ty}, {ty}
    }}"""
    model, x = tenon.Model(text.encode(), backend=backend), np.zeros(300, np.int32)
    for _ in range(2):
        for output, expected in zip(model.run({"input0": x}).values(), [0, *[np.arange(300)] * 3], strict=True):
            assert_array_equal(output, expected)
            output[:] = -1


def test_another_thread_can_cancel_a_run(load):
    model, handle = load("endless"), tenon.CancelHandle()
    fails("deadline", "deadline", model.run, {"go": True}, timeout=0.01)
    # The timer can fire only if the run has released the GIL.
    threading.Timer(0.02, handle.cancel).start()
    fails("cancelled", "cancelled", model.run, {"go": True}, timeout=60, cancel=handle)
    assert model.run({"go": False})["count"] == 0


def test_ctrl_c_stops_a_run(load):
    model = load("endless")
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
            model.run({"go": True})
    finally:
        signal.signal(signal.SIGINT, previous)
    assert model.run({"go": False})["count"] == 0


def test_models_and_errors_pickle(tmp_path):
    path = tmp_path / "lookup.mlir"
    path.write_bytes((MODELS / "lookup.mlir").read_bytes())
    model = tenon.Model(path, threads=1)
    path.unlink()
    copy = pickle.loads(pickle.dumps(model))
    assert_array_equal(copy.run({"ids": [1]})["rows"], [[4, 6]])
    error = fails("failed", '"pick".*out of range', copy.run, {"ids": [3]})
    assert pickle.loads(pickle.dumps(error)).kind == "failed"
    fails("model", "lookup.mlir", tenon.Model, path)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_importing_and_loading_start_no_thread():
    program = """if True:
        import os, sys, numpy
        before = os.listdir("/proc/self/task")
        import tenon
        model = tenon.Model(sys.argv[1], threads=4)
        assert os.listdir("/proc/self/task") == before
    """
    subprocess.run([sys.executable, "-c", program, MODELS / "lookup.mlir"], check=True)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_model_that_has_run_survives_a_fork():
    model = tenon.Model(MODELS / "lookup.mlir", threads=4)

    def run():
        assert_array_equal(model.run({"ids": np.ones(500_000, np.int64)})["rows"].sum(0), [2e6, 3e6])

    run()
    child = multiprocessing.get_context("fork").Process(target=run, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def identity(element, **keywords):
    text = f"func.func @main(%x: tensor<?x{element}>) -> tensor<?x{element}> {{ return %x : tensor<?x{element}> }}"
    return tenon.Model(text.encode(), **keywords)


@pytest.mark.parametrize(
    ("element", "numbers"),
    [("ui64", [1, 2**63 + 1]), ("ui64", [0, 2**64 - 1]), ("i64", [1.0, 2**60 + 1]), ("f64", [2**70]), ("i8", [])],
)
def test_python_numbers_take_the_declared_type_exactly(element, numbers):
    assert identity(element).run({"input0": numbers})["output0"].tolist() == numbers


@pytest.mark.parametrize("numbers", [[-1, 2**63], [2**64], [0.5, 2**63], [float("nan")], [None]])
def test_python_numbers_that_do_not_fit_are_refused(numbers):
    fails("input", "input0", identity("ui64").run, {"input0": numbers})


def test_numerics_are_kept_by_pickling():
    copy = pickle.loads(pickle.dumps(identity("f32", numerics="strict")))
    assert copy.__getnewargs_ex__()[1]["numerics"] == "strict"
    with pytest.raises(ValueError, match="strict"):
        identity("f32", numerics="fast")


DAEMONS = """if True:
    import atexit, pathlib, sys, threading, time

    def late_handler():
        # It runs after Tenon's own, and must still get an answer from another thread.
        worker_may_go.set()
        worker.join()

    atexit.register(late_handler)
    import tenon

    folder = pathlib.Path(sys.argv[1])
    endless = tenon.Model(folder / "endless.mlir")
    eager = tenon.Model(folder / "lookup.mlir", specialize="eager")

    def repeat(work):
        for count in range(10**9):
            work(count)

    for work in [
        lambda _: endless.run({"go": True}),
        lambda _: endless.run({"go": False}),
        lambda _: tenon.Model(folder / "lookup.mlir"),
        lambda count: eager.run({"ids": [0] * count}),
    ]:
        threading.Thread(target=repeat, args=[work], daemon=True).start()
    worker_may_go = threading.Event()
    worker = threading.Thread(target=lambda: (worker_may_go.wait(), endless.run({"go": False})), daemon=True)
    worker.start()
    time.sleep(0.2)
"""


def test_the_interpreter_exits_while_daemon_threads_run_load_and_compile():
    for _ in range(4):
        subprocess.run([sys.executable, "-c", DAEMONS, MODELS], check=True, timeout=120)
