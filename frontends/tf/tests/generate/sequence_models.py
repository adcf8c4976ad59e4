"""Fused recurrent cells, and CTC decoding."""

import numpy as np
from harness import apply, graph_case


@graph_case()
def fused_cells(g):
    """LSTM and GRU cells, with peepholes and clipping, and sequences that are cut short."""
    x, state, output = g.floats(5, 2, 3), g.floats(2, 4, low=-5, high=5), g.floats(2, 4)
    weights = [g.floats(7, 16), g.floats(4), g.floats(4), g.floats(4), g.floats(16)]
    g.op("LSTMBlockCell", x[0], state, output, *weights)
    g.op("LSTMBlockCell", x[0], state, output, *weights, use_peephole=True, cell_clip=-1, forget_bias=0.5)
    g.op("BlockLSTM", np.int64(5), x, state, output, *weights, use_peephole=True)
    g.op("BlockLSTMV2", np.int64(5), x, state, output, *weights)
    # TensorFlow leaves the other results of the steps that do not run unwritten.
    short = apply("BlockLSTM", g.input(3, 0, dtype=np.int64), x, state, output, *weights, cell_clip=1)
    g.expect(short.cs, short.h)
    g.op("GRUBlockCell", x[0], state, g.floats(7, 8), g.floats(7, 4), g.floats(8), g.floats(4))


@graph_case()
def ctc_decoding(g):
    """Greedy and beam search, on sequences of several lengths."""
    scores = g.input(*[g.random.normal(0, 2, shape).astype(np.float32) for shape in [(12, 3, 5), (4, 1, 3)]])
    lengths = g.input([12, 7, 3], [4])
    g.op("CTCGreedyDecoder", scores, lengths, merge_repeated=True)
    g.op("CTCGreedyDecoder", scores, lengths - 3, blank_index=0)
    g.op("CTCBeamSearchDecoder", scores, lengths, beam_width=100, top_paths=3, merge_repeated=False)
    g.op("CTCBeamSearchDecoder", scores, lengths, beam_width=4, top_paths=2)
    g.op("CTCBeamSearchDecoder", scores, lengths, beam_width=1, top_paths=1)
