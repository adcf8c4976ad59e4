import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tenon
from helpers import MODELS, TF_CASES, fails
from numpy.testing import assert_array_equal

STEP = np.ones((1, 2, 1, 32), np.float32)


def count(session, **keywords):
    return session.run({"stall": False}, **keywords)["shown"][0]


def is_busy(session):
    # This run is refused once it has its turn, so it changes nothing.
    with pytest.raises(tenon.Error) as caught:
        session.run({}, timeout=0.01)
    return caught.value.kind == "deadline"


def test_a_cache_grows_from_a_copy_of_its_initial_value(load):
    past = 10 * STEP
    session = load("decoder").session(state={"past": "present"}, initial={"past": past})
    past[:] = -1
    for _ in range(2):
        for total in [11, 12]:
            outputs = session.run({"x": STEP})
            assert list(outputs) == ["sum"]
            assert_array_equal(outputs["sum"], total)
        assert session.state["past"].shape == (1, 2, 3, 32)
        session.reset()


def test_both_arguments_are_optional(load):
    model = load("decoder")
    assert model.session({"past": "present"}).state["past"].shape == (1, 2, 0, 32)
    assert model.session().state == {}
    assert list(model.session().run({"x": STEP, "past": STEP})) == ["sum", "present"]


def test_nothing_that_is_handed_out_can_change_the_state(load):
    session = load("tally").session({"count": "next"})
    session.run({"stall": False})["shown"][:] = -1
    state = session.state["count"]
    assert state.ctypes.data == session.state["count"].ctypes.data
    with pytest.raises(ValueError, match="read-only"):
        state[:] = -1
    with pytest.raises(ValueError, match="WRITEABLE"):
        state.setflags(write=True)
    with pytest.raises(TypeError):
        session.state["count"] = state
    assert [count(session) for _ in range(3)] == [2, 3, 4]
    assert_array_equal(state, 1)


def test_errors_name_their_cause_and_leave_the_state(load):
    model = load("tally")
    fails("input", 'no output "later"', model.session, {"count": "later"})
    fails("input", 'no input "counts"', model.session, {"count": "next"}, {"counts": [0]})
    fails("input", '"stall" takes bool', model.session, {"stall": "next"})
    session = model.session({"count": "next"}, {"count": [5] * 64})
    fails("input", "session's state", session.run, {"stall": False, **session.state})
    fails("deadline", "deadline", session.run, {"stall": True}, timeout=0.01)
    fails("out_of_memory", "state", count, session, memory_limit=100)
    assert count(session) == 6


def test_lists_are_state_too(load):
    session = load("append").session({"items": "longer"}, {"items": [[1, 2]]})
    assert session.run({"x": [7], "length": 2}) == {}
    assert [item.tolist() for item in session.state["items"]] == [[1, 2], [7]]


def test_threads_take_turns(load):
    session = load("tally").session({"count": "next"})
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(lambda _: count(session), range(200))) == list(range(1, 201))


def test_ctrl_c_stops_a_run_and_a_handler_cannot_start_another(load):
    session = load("tally").session({"count": "next"})

    def handler(*_):
        fails("input", "already running", count, session)
        raise KeyboardInterrupt

    def interrupt():
        while not is_busy(session):
            time.sleep(0.001)
        os.kill(os.getpid(), signal.SIGINT)

    previous = signal.signal(signal.SIGINT, handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Thread(target=interrupt, daemon=True).start()
            session.run({"stall": True})
    finally:
        signal.signal(signal.SIGINT, previous)
    assert count(session) == 1


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_run_holds_up_neither_other_sessions_nor_readers_nor_the_child_of_a_fork():
    model = tenon.Model(MODELS / "tally.mlir")
    session = model.session({"count": "next"})
    handle = tenon.CancelHandle()

    def in_child():
        assert count(session) == 2

    assert count(session) == 1
    with ThreadPoolExecutor(1) as pool:
        endless = pool.submit(session.run, {"stall": True}, cancel=handle)
        try:
            while not is_busy(session):
                assert not endless.done()
                time.sleep(0.001)
            assert count(model.session({"count": "next"})) == 1
            assert_array_equal(session.state["count"], 1)
            child = multiprocessing.get_context("fork").Process(target=in_child, daemon=True)
            child.start()
            child.join(60)
            assert child.exitcode == 0
        finally:
            handle.cancel()
    fails("cancelled", "cancelled", endless.result)
    assert count(session) == 2


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_no_reader_and_no_child_of_a_fork_sees_what_an_unfinished_run_has_overwritten():
    session = tenon.Model(MODELS / "ring.mlir").session({"rows": "next"})
    handle = tenon.CancelHandle()
    expected = np.zeros((256, 64), np.float32)
    expected[1] = 1

    def write(row, stall=False, **keywords):
        return session.run({"at": row, "stall": stall}, **keywords)["sum"]

    def in_child():
        assert_array_equal(session.state["rows"], expected)
        assert write(3) == 4 * 64

    assert write(1) == 64
    with ThreadPoolExecutor(1) as pool:
        endless = pool.submit(write, 2, stall=True, cancel=handle)
        try:
            while not is_busy(session):
                assert not endless.done()
                time.sleep(0.001)
            assert_array_equal(session.state["rows"], expected)
            child = multiprocessing.get_context("fork").Process(target=in_child, daemon=True)
            child.start()
            child.join(60)
            assert child.exitcode == 0
        finally:
            handle.cancel()
    fails("cancelled", "cancelled", endless.result)
    assert_array_equal(session.state["rows"], expected)
    assert write(3) == 4 * 64


DAEMONS = """if True:
    import sys, threading, time, tenon

    model = tenon.Model(sys.argv[1])
    stalled = model.session({"count": "next"})
    busy = model.session({"count": "next"})

    def repeat(work):
        while True:
            work()

    for work in 2 * [
        lambda: stalled.run({"stall": True}),
        lambda: busy.run({"stall": False}),
        lambda: model.session({"count": "next"}, busy.state).reset(),
    ]:
        threading.Thread(target=repeat, args=[work], daemon=True).start()
    time.sleep(0.2)
"""


def test_the_interpreter_exits_while_daemon_threads_use_sessions():
    subprocess.run([sys.executable, "-c", DAEMONS, MODELS / "tally.mlir"], check=True, timeout=120)


def test_a_model_keeps_its_variables_and_a_session_has_its_own():
    model = tenon.Model(TF_CASES / "written_resources" / "model")
    x = {"x": np.float32([1, 1, 1])}
    assert [port.name for port in model.inputs] == ["x"]
    # An output that is the variable's new value is still the caller's to change.
    model.run(x)["after"][:] = 0
    assert_array_equal(model.run(x)["before"], [7, 8, 9])

    session = model.session(initial={"total": [0, 0, 0]})
    assert_array_equal(session.run(x)["after"], [6, 6, 6])
    assert session.state["calls"] == 1


def test_an_inner_tensor_can_be_fed():
    model = tenon.Model(TF_CASES / "fed_behind_a_queue" / "model.pb", ["y"], feed=["next:1", "scale"])
    assert model.run({"next:1": [1, 2], "scale": 2})["y"] == 6
