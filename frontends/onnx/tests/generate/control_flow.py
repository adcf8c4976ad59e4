"""Branches, loops, sequences and recurrent layers."""

import numpy as np
from harness import case, subgraph


@case(opset=17)
def loops(g):
    """Loops that run out, break early and never start, with and without a condition operand."""
    x = g.input([1.0, 2.0, 3.0, 4.0, 5.0, 6.0])
    steps = g.input(4, 2, 0)
    enough = g.input(50.0, 1000.0)
    accumulate = subgraph(f"""
        body (int64 i, bool go, float[N] total) => (bool go_on, float[N] next, float sum) {{
            next = Add(total, {x})
            sum = ReduceSum <keepdims = 0> (next)
            go_on = Less(sum, {enough})
        }}""")
    g.op("Loop", steps, "", x, body=accumulate, results=2)
    g.op("Loop", steps, True, x, body=accumulate, results=2)
    g.op("Loop", "", g.input(True, False), x, body=accumulate, results=2)
    # Only the declaration tells the shape of a row.
    window = subgraph(f"""
        body (int64 i, bool go) => (bool go_on, float[2] window) <int64[1] zero = {{0}}, int64[1] two = {{2}}> {{
            go_on = Identity(go)
            start = Add(zero, i)
            stop = Add(start, two)
            window = Slice({x}, start, stop)
        }}""")
    g.op("Loop", steps, True, body=window)
    arms = {
        "then_branch": subgraph(f"yes () => (float[N] negated) {{ negated = Neg({x}) }}"),
        "else_branch": subgraph(f"no () => (float[M] twice) {{ twice = Concat <axis = 0> ({x}, {x}) }}"),
    }
    g.op("If", g.input(True, False), **arms)


@case(opset=17)
def scans_and_sequences(g):
    """Scans in each direction and of no steps, and the operators on sequences and optionals."""
    x = g.floats(3, 2)
    running = subgraph("""
        body (float[N] total, float[N] row) => (float[N] next, float[N] emitted) {
            next = Add(total, row)
            emitted = Mul(next, row)
        }""")
    g.op("Scan", g.floats(2), x, body=running, num_scan_inputs=1, results=2)
    backwards = {"scan_input_axes": [1], "scan_input_directions": [1], "scan_output_axes": [-1]}
    g.op("Scan", g.floats(3), x, body=running, num_scan_inputs=1, results=2, **backwards)
    window = subgraph("""
        body (int64[1] start) => (float[2] window) <float[3] table = {1, 2, 3}, int64[1] two = {2}> {
            stop = Add(start, two)
            window = Slice(table, start, stop)
        }""")
    no_starts = g.input(np.zeros((0, 1), np.int64), static=True)
    g.state(g.node("Scan", no_starts, body=window, num_scan_inputs=1), np.zeros((0, 2), np.float32))

    rows = g.node("SplitToSequence", x, keepdims=0)
    edited = g.node("SequenceErase", g.node("SequenceInsert", rows, g.floats(2), -1), 0)
    g.op("SequenceLength", edited)
    g.op("SequenceAt", edited, g.input(-2))
    g.op("ConcatFromSequence", edited, axis=1, new_axis=1)
    negate = subgraph("body (float[A, B] item) => (float[A, B] negated) { negated = Neg(item) }")
    g.op("ConcatFromSequence", g.node("SequenceMap", g.node("SplitToSequence", x, 2), body=negate), axis=0)
    g.op("ConcatFromSequence", g.node("SequenceConstruct", x, x), axis=-1)
    optional = g.node("Optional", x)
    g.op("OptionalHasElement", optional)
    g.op("OptionalGetElement", optional)


@case(opset=14)
def recurrent(g):
    """RNN, GRU and LSTM in both directions, with lengths, and over no steps."""
    x = g.floats(3, 2, 2)
    lengths = g.input([3, 1], dtype=np.int32)

    def weights(gates, directions=1):
        return [g.draw(directions, gates * 3, *columns, low=-1, high=1) for columns in [[2], [3]]]

    g.op("RNN", x, *weights(1), hidden_size=3, direction="reverse", activations=["Relu"], results=2)
    g.op("GRU", x, *weights(3), g.draw(1, 18), lengths, hidden_size=3, linear_before_reset=1, results=2)
    state = g.floats(2, 2, 3)
    rest = [g.draw(2, 24), lengths, state, state, g.draw(2, 9)]
    g.op("LSTM", x, *weights(4, 2), *rest, hidden_size=3, direction="bidirectional", results=3)

    no_steps = g.floats(0, 2, 2)
    first = g.floats(1, 2, 3)
    g.op("RNN", no_steps, *weights(1), "", "", first, hidden_size=3, results=2)
    # ONNX Runtime leaves the last cell unwritten.
    sequence, last, cell = g.node("LSTM", no_steps, *weights(4), "", "", first, first, hidden_size=3, results=3)
    g.outputs += [sequence, last]
    g.state(cell, np.zeros((1, 2, 3), np.float32))
