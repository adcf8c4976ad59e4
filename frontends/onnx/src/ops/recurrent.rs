//! RNN, GRU and LSTM: one loop per direction, after one product of the input weights with all of
//! the steps.

use tenon_frontend_common::operands::{dims_of, shaped};
use tenon_ir::build::{Error, Result, Val};
use tenon_ir::lower::{Lowering, Node};
use tenon_ir::{ElementType, Elementwise, Type, ensure};

use super::activations::{ACTIVATIONS, Activation};
use super::control::{scan_steps, step_of};
use super::multi;
use super::operands::Settings;

pub(super) fn rows() -> Vec<Lowering> {
    let row =
        |name, cell: &'static Cell| multi(name, 1, move |node| lower(node, cell)).in_compute_type();
    vec![row("GRU", &GRU), row("LSTM", &LSTM), row("RNN", &RNN)]
}

/// What sets the three operators apart.
struct Cell {
    gates: usize,
    states: usize,
    default_activations: &'static [&'static str],
    /// From one step's part of the input product and the state, the next state. Its first part is
    /// the output.
    step: for<'b> fn(&Layer<'b>, Val<'b>, &[Val<'b>]) -> Vec<Val<'b>>,
}

const RNN: Cell = Cell { gates: 1, states: 1, default_activations: &["Tanh"], step: rnn_step };
const GRU: Cell =
    Cell { gates: 3, states: 1, default_activations: &["Sigmoid", "Tanh"], step: gru_step };
const LSTM: Cell = Cell {
    gates: 4,
    states: 2,
    default_activations: &["Sigmoid", "Tanh", "Tanh"],
    step: lstm_step,
};

/// The weights and settings of one direction. Each gate takes `hidden` columns.
struct Layer<'b> {
    hidden: Val<'b>,
    recurrent: Val<'b>,
    activations: Vec<(&'static Activation, [f64; 2])>,
    clip: Option<f64>,
    /// For a GRU with `linear_before_reset`: the recurrent bias of the candidate, which the reset
    /// gate scales too.
    reset_bias: Option<Val<'b>>,
    peepholes: Option<Val<'b>>,
    couples_gates: bool,
}

impl<'b> Layer<'b> {
    /// The columns of `count` gates from `first` on.
    fn gates(&self, x: Val<'b>, first: usize, count: usize) -> Val<'b> {
        x.slice(1, self.hidden * first, self.hidden * count, 1)
    }

    fn apply(&self, which: usize, x: Val<'b>) -> Val<'b> {
        let (activation, parameters) = self.activations[which];
        (activation.apply)(x, parameters)
    }

    fn activate(&self, which: usize, x: Val<'b>) -> Val<'b> {
        self.apply(which, self.clip.map_or(x, |clip| x.clamp(-clip, clip)))
    }
}

fn rnn_step<'b>(layer: &Layer<'b>, input: Val<'b>, state: &[Val<'b>]) -> Vec<Val<'b>> {
    vec![layer.activate(0, input + state[0].matmul(layer.recurrent))]
}

fn gru_step<'b>(layer: &Layer<'b>, input: Val<'b>, state: &[Val<'b>]) -> Vec<Val<'b>> {
    let h = state[0];
    let product = h.matmul(if layer.reset_bias.is_some() {
        layer.recurrent
    } else {
        layer.gates(layer.recurrent, 0, 2)
    });
    let [update, reset] = [0, 1]
        .map(|gate| layer.activate(0, layer.gates(input, gate, 1) + layer.gates(product, gate, 1)));
    let recalled = match layer.reset_bias {
        Some(bias) => reset * (layer.gates(product, 2, 1) + bias),
        None => (reset * h).matmul(layer.gates(layer.recurrent, 2, 1)),
    };
    vec![(1.0 - update) * layer.activate(1, layer.gates(input, 2, 1) + recalled) + update * h]
}

fn lstm_step<'b>(layer: &Layer<'b>, input: Val<'b>, state: &[Val<'b>]) -> Vec<Val<'b>> {
    let sums = input + state[0].matmul(layer.recurrent);
    let gate = |gate: usize, cell: Val<'b>| {
        let sum = layer.gates(sums, gate, 1);
        layer.activate(
            0,
            layer.peepholes.map_or(sum, |weights| sum + layer.gates(weights, gate, 1) * cell),
        )
    };
    let admit = gate(0, state[1]);
    let retain = if layer.couples_gates { 1.0 - admit } else { gate(2, state[1]) };
    let cell = retain * state[1] + admit * layer.activate(1, layer.gates(sums, 3, 1));
    vec![gate(1, cell) * layer.apply(2, cell), cell]
}

/// The activations of all directions. Each takes the next `alpha` and `beta` only if it has use for
/// them.
fn activations(
    node: &Node,
    cell: &Cell,
    directions: usize,
) -> Result<Vec<(&'static Activation, [f64; 2])>> {
    let names = node.attr_or("activations", cell.default_activations.repeat(directions))?;
    let needed = cell.default_activations.len() * directions;
    ensure!(
        names.len() >= needed,
        "there are {} activations, but {needed} are needed",
        names.len()
    );
    let list = |name| node.attr_or::<Vec<f64>>(name, vec![]).map(Vec::into_iter);
    let mut given = [list("activation_alpha")?, list("activation_beta")?];
    let resolve = |name: &str| {
        let found =
            ACTIVATIONS.iter().find(|activation| activation.name.eq_ignore_ascii_case(name));
        let activation = found
            .ok_or_else(|| Error::unsupported(format!("the activation {name:?} is unknown")))?;
        let parameter = |at: usize| {
            activation
                .defaults
                .get(at)
                .map_or(0.0, |&default| given[at].next().unwrap_or(default.into()))
        };
        Ok((activation, [0, 1].map(parameter)))
    };
    names.into_iter().map(resolve).collect()
}

/// A node's operands, with time before the batch, and the directions first wherever there are any.
struct Operands<'b> {
    x: Val<'b>,
    weights: Val<'b>,
    recurrent: Val<'b>,
    biases: Val<'b>,
    lengths: Option<Val<'b>>,
    states: Vec<Val<'b>>,
    peepholes: Option<Val<'b>>,
}

impl<'b> Operands<'b> {
    fn of(node: &Node<'b>, cell: &Cell, directions: Val<'b>, is_batch_major: bool) -> Result<Self> {
        let b = node.builder();
        let [x, weights, recurrent] = node.first()?;
        let laid_out = |x: Val<'b>| if is_batch_major { x.move_axis(1, 0) } else { x };
        let x = laid_out(x);
        let [_, _, hidden] = dims_of(recurrent, "R")?;
        let [steps, batch, features] = dims_of(x, "X")?;
        let width = hidden * cell.gates;
        let stated = hidden.like(node.attr_or("hidden_size", 0i64)?);
        b.check(
            stated.equal(0) | stated.equal(hidden),
            "'hidden_size' is {}, but R is for {}",
            &[stated, hidden],
        )?;
        let checked = |given: Option<Val<'b>>, shape: &[Val<'b>], name| {
            given.map(|x| shaped(x, shape, name)).transpose()
        };
        let or_zeros = |given, shape: &[Val<'b>], name| {
            Ok(checked(given, shape, name)?.unwrap_or(x.like(0).broadcast(shape)))
        };
        let state = |at| {
            or_zeros(
                node.optional_operand(5 + at).map(laid_out),
                &[directions, batch, hidden],
                "an initial state",
            )
        };

        let lengths = checked(node.optional_operand(4), &[batch], "sequence_lens")?
            .map(|lengths| lengths.cast(ElementType::I64));
        if let Some(lengths) = lengths {
            let fit = (lengths.greater_equal(0) & lengths.less_equal(steps)).reduce(
                Elementwise::And,
                &[0],
                false,
            );
            b.check(fit, "a sequence length is out of range for {} steps", &[steps])?;
        }
        Ok(Self {
            x,
            weights: shaped(weights, &[directions, width, features], "W")?,
            recurrent: shaped(recurrent, &[directions, width, hidden], "R")?,
            biases: or_zeros(node.optional_operand(3), &[directions, width * 2], "B")?,
            lengths,
            states: (0..cell.states).map(state).collect::<Result<_>>()?,
            peepholes: checked(node.optional_operand(7), &[directions, hidden * 3], "P")?,
        })
    }
}

fn lower<'b>(node: &Node<'b>, cell: &Cell) -> Result<Vec<Val<'b>>> {
    let options: [(_, &[bool]); 3] =
        [("forward", &[false]), ("reverse", &[true]), ("bidirectional", &[false, true])];
    let b = node.builder();
    let backwards = node.choice("direction", &options)?;
    let is_batch_major = node.attr_or("layout", false)?;
    let operands = Operands::of(node, cell, b.index(backwards.len() as i64), is_batch_major)?;
    let activations = activations(node, cell, backwards.len())?;

    // The node's results tell whether the whole sequence is wanted, so `output_sequence` of old
    // opsets adds nothing.
    let row_hints: &[Type] = if node.is_result_used(0) { &[Type::Any] } else { &[] };
    let mut states = vec![Vec::new(); cell.states];
    let mut outputs = Vec::new();
    for (direction, activations) in
        activations.chunks(cell.default_activations.len()).take(backwards.len()).enumerate()
    {
        let (layer, inputs) = prepare(node, &operands, direction, activations)?;
        let initial: Vec<_> =
            operands.states.iter().map(|&state| of_direction(state, direction)).collect();
        let (last, rows) =
            scan_steps(inputs.dim(0), backwards[direction], &initial, row_hints, |at, state| {
                let next = (cell.step)(&layer, step_of(inputs, 0, at), state);
                let is_live = operands
                    .lengths
                    .map_or(b.boolean(true), |lengths| at.less(lengths).unsqueeze(&[1]));
                let kept =
                    next.iter().zip(state).map(|(&next, &state)| is_live.select(next, state));
                Ok(kept.chain(node.is_result_used(0).then(|| is_live.select(next[0], 0))).collect())
            })?;
        // A sequence of no steps has no last output, and gives zeros.
        let has_steps =
            operands.lengths.map_or(inputs.dim(0), |lengths| lengths.unsqueeze(&[1])).greater(0);
        states.iter_mut().zip(last).for_each(|(all, last)| all.push(has_steps.select(last, 0)));
        outputs.extend(rows);
    }
    let y = if outputs.is_empty() { operands.x } else { b.stack(&outputs, 1) };
    let y = if is_batch_major { y.move_axis(2, 0) } else { y };
    Ok([y]
        .into_iter()
        .chain(states.iter().map(|parts| b.stack(parts, is_batch_major.into())))
        .collect())
}

fn of_direction(x: Val, direction: usize) -> Val {
    x.slice(0, direction, 1, 1).squeeze(&[0])
}

/// One direction's layer, and the product of its input weights with every step, plus the biases
/// that can go with it.
fn prepare<'b>(
    node: &Node<'b>,
    operands: &Operands<'b>,
    direction: usize,
    activations: &[(&'static Activation, [f64; 2])],
) -> Result<(Layer<'b>, Val<'b>)> {
    let hidden = operands.recurrent.dim(2);
    let width = operands.recurrent.dim(1);
    let biases = of_direction(operands.biases, direction).split(0, &[width, width])?;
    let mut recurrent_bias = biases[1];
    let mut reset_bias = None;
    if node.attr_or("linear_before_reset", false)? {
        let parts = recurrent_bias.split(0, &[hidden * 2, hidden])?;
        (recurrent_bias, reset_bias) =
            (parts[0].pad(0, &[(hidden.like(0), hidden)]), Some(parts[1]));
    }
    let layer = Layer {
        hidden,
        recurrent: of_direction(operands.recurrent, direction).transpose(&[1, 0]),
        activations: activations.into(),
        clip: node.optional_attr("clip")?,
        reset_bias,
        peepholes: operands.peepholes.map(|weights| weights.slice(0, direction, 1, 1)),
        couples_gates: node.attr_or("input_forget", false)?,
    };
    let weights = of_direction(operands.weights, direction).transpose(&[1, 0]);
    Ok((layer, operands.x.matmul(weights) + (biases[0] + recurrent_bias)))
}
