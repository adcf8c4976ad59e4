//! The fused LSTM and GRU cells.

use tenon_frontend_common::operands::shaped;

use super::prelude::*;

const LSTM_RESULTS: &str = "i:T cs:T f:T o:T ci:T co:T h:T";

/// The positions of the cell's state and of its output among those results.
const STATE: usize = 1;
const OUTPUT: usize = 6;

pub(super) fn rows() -> Vec<Row> {
    vec![
        multi("LSTMBlockCell", LSTM_RESULTS, lstm_cell).in_compute_type(),
        multi("BlockLSTM", LSTM_RESULTS, |node| lstm_sequence(node, Version::First))
            .in_compute_type(),
        multi("BlockLSTMV2", LSTM_RESULTS, |node| lstm_sequence(node, Version::Second))
            .in_compute_type(),
        multi("GRUBlockCell", "r:T u:T c:T h:T", gru_cell),
    ]
}

/// The second version has cuDNN's order of gates, no bias for forgetting, and by default no clip.
#[derive(Clone, Copy, PartialEq)]
enum Version {
    First,
    Second,
}

struct Lstm<'b> {
    version: Version,
    cells: Val<'b>,
    input_weights: Val<'b>,
    recurrent_weights: Val<'b>,
    bias: Val<'b>,
    /// How the input, forget and output gates see the state.
    peepholes: Option<[Val<'b>; 3]>,
    forget_bias: f64,
    clip: f64,
}

impl<'b> Lstm<'b> {
    /// `operands` are those from the first state on. The input has `batch` rows of `features`.
    fn new(
        node: &Node<'b>,
        version: Version,
        operands: [Val<'b>; 7],
        [batch, features]: [Val<'b>; 2],
    ) -> Result<Self> {
        let [state, output, weights, input_peephole, forget_peephole, output_peephole, bias] =
            operands;
        let [_, cells] = dims_of(state, "cs_prev")?;
        shaped(state, &[batch, cells], "cs_prev")?;
        shaped(output, &[batch, cells], "h_prev")?;
        let weights = shaped(weights, &[features + cells, cells * 4], "w")?;
        let mut peepholes = None;
        if node.attr_or("use_peephole", false)? {
            let all = [input_peephole, forget_peephole, output_peephole];
            for peephole in all {
                shaped(peephole, &[cells], "a peephole")?;
            }
            peepholes = Some(all);
        }
        let is_first = version == Version::First;
        // The sizes are read off the weights, which are usually constant where the inputs are not.
        let cells = weights.dim(1) / 4;
        let features = weights.dim(0) - cells;
        Ok(Self {
            version,
            cells,
            input_weights: weights.slice(0, 0, features, 1),
            recurrent_weights: weights.slice(0, features, cells, 1),
            bias: shaped(bias, &[cells * 4], "b")?,
            peepholes,
            forget_bias: if is_first { node.attr_or("forget_bias", 1.0)? } else { 0.0 },
            clip: node.attr_or("cell_clip", if is_first { 3.0 } else { 0.0 })?,
        })
    }

    /// What the inputs add to the gates. That needs no state, so all steps can have it at once.
    fn drive(&self, x: Val<'b>) -> Val<'b> {
        x.matmul(self.input_weights) + self.bias
    }

    /// The [`LSTM_RESULTS`] of one step.
    fn step(&self, drive: Val<'b>, state: Val<'b>, output: Val<'b>) -> Result<[Val<'b>; 7]> {
        let gates = (drive + output.matmul(self.recurrent_weights)).split(1, &[self.cells; 4])?;
        let (candidate, forget) = match self.version {
            Version::First => (gates[1], gates[2]),
            Version::Second => (gates[2], gates[1]),
        };
        let opening = |gate: Val<'b>, peephole: usize, state: Val<'b>| {
            self.peepholes.map_or(gate, |peepholes| gate + state * peepholes[peephole]).sigmoid()
        };
        let input_gate = opening(gates[0], 0, state);
        let forget_gate = opening(forget + self.forget_bias, 1, state);
        let candidate = candidate.tanh();
        let mut state = input_gate * candidate + forget_gate * state;
        if self.clip > 0.0 {
            state = state.clamp(-self.clip, self.clip);
        }
        let output_gate = opening(gates[3], 2, state);
        let squashed = state.tanh();
        Ok([
            input_gate,
            state,
            forget_gate,
            output_gate,
            candidate,
            squashed,
            output_gate * squashed,
        ])
    }
}

fn lstm_cell<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let [x, operands @ ..] = node.first::<8>()?;
    let lstm = Lstm::new(node, Version::First, operands, dims_of(x, "x")?)?;
    Ok(lstm.step(lstm.drive(x), operands[0], operands[1])?.into())
}

/// Only the first steps run, as many as operand 0 says. The results of the others are zeros.
fn lstm_sequence<'b>(node: &Node<'b>, version: Version) -> Result<Vec<Val<'b>>> {
    let b = node.builder();
    let [steps, x, operands @ ..] = node.first::<9>()?;
    let [length, batch, features] = dims_of(x, "x")?;
    let lstm = Lstm::new(node, version, operands, [batch, features])?;
    let steps = index(steps);
    let message = "seq_len_max is {}, out of range for a sequence of {}";
    b.check(steps.greater_equal(0) & steps.less_equal(length), message, &[steps, length])?;

    let drives = lstm.drive(x.slice(0, 0, steps, 1));
    let zeros = x.like(0).broadcast(&[length, batch, lstm.cells]);
    let used: Vec<_> = (0..=OUTPUT).filter(|&result| node.is_result_used(result)).collect();
    // The loop carries the state, the output, and the sequence of each result that is read.
    let start = [&operands[..2], &vec![zeros; used.len()]].concat();
    let last = b.for_loop(steps, &start, |time, carried| {
        let results = lstm.step(drives.take(0, time, false), carried[0], carried[1])?;
        let mut next = vec![results[STATE], results[OUTPUT]];
        for (&result, sequence) in used.iter().zip(&carried[2..]) {
            let follows = [None, Some(0), Some(1)];
            next.push(sequence.scatter(&follows, &[time], results[result], false, None));
        }
        Ok(next)
    })?;
    let mut sequences = vec![zeros; OUTPUT + 1];
    for (&result, &sequence) in used.iter().zip(&last[2..]) {
        sequences[result] = sequence;
    }
    Ok(sequences)
}

fn gru_cell<'b>(node: &Node<'b>) -> Result<Vec<Val<'b>>> {
    let b = node.builder();
    let [x, state, gate_weights, candidate_weights, gate_bias, candidate_bias] = node.first()?;
    let [_, cells] = dims_of(state, "h_prev")?;
    let [_, features] = dims_of(x, "x")?;
    shaped(gate_weights, &[features + cells, cells * 2], "w_ru")?;
    shaped(candidate_weights, &[features + cells, cells], "w_c")?;
    shaped(gate_bias, &[cells * 2], "b_ru")?;
    shaped(candidate_bias, &[cells], "b_c")?;

    let gates = (b.concat(&[x, state], 1).matmul(gate_weights) + gate_bias).sigmoid();
    let [reset, update] = [b.index(0), cells].map(|start| gates.slice(1, start, cells, 1));
    let candidate = b.concat(&[x, state * reset], 1).matmul(candidate_weights) + candidate_bias;
    let candidate = candidate.tanh();
    Ok(vec![reset, update, candidate, update * (state - candidate) + candidate])
}
