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
use super::quantization::{Levels, dynamic_matmul};

pub(super) fn rows() -> Vec<Lowering> {
    let row = |name, cell: &'static Cell| {
        multi(name, 1, move |node| lower_floats(node, cell)).in_compute_type()
    };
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

/// The positions of the operands that follow the input and the two matrices of weights.
const BIASES: usize = 3;
const LENGTHS: usize = 4;
const FIRST_STATE: usize = 5;
const PEEPHOLES: usize = 7;

/// An activation, with its `alpha` and `beta`.
type Configured = (&'static Activation, [f64; 2]);

/// W or R: for each direction, a matrix with a row for each unit of each gate.
#[derive(Clone, Copy)]
pub(super) struct Weights<'b> {
    pub values: Val<'b>,
    /// The scales and zero points of integer weights: one for each direction, or for each row.
    pub quantization: Option<[Val<'b>; 2]>,
}

impl<'b> Weights<'b> {
    fn shaped(self, expected: &[Val<'b>], what: &str) -> Result<Self> {
        Ok(Self { values: shaped(self.values, expected, what)?, ..self })
    }

    fn of_direction(self, direction: usize) -> Matrix<'b> {
        Matrix {
            values: of_direction(self.values, direction).transpose(&[1, 0]),
            quantization: self
                .quantization
                .map(|parameters| parameters.map(|all| of_direction(all, direction))),
        }
    }
}

/// One direction's [`Weights`], as the right factor of a product.
#[derive(Clone, Copy)]
struct Matrix<'b> {
    values: Val<'b>,
    quantization: Option<[Val<'b>; 2]>,
}

impl<'b> Matrix<'b> {
    fn applied_to(self, x: Val<'b>) -> Val<'b> {
        let Some([scale, zero]) = self.quantization else {
            return x.matmul(self.values);
        };
        x.then(|_| dynamic_matmul(x, Levels { values: self.values, zero: Some(zero) }, scale))
    }
}

/// The weights and settings of one direction. Each gate takes `hidden` columns.
struct Layer<'b> {
    hidden: Val<'b>,
    recurrent: Matrix<'b>,
    activations: Vec<Configured>,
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

    /// One of the layer's activations, without clipping.
    fn apply(&self, which: usize, x: Val<'b>) -> Val<'b> {
        let (activation, parameters) = self.activations[which];
        (activation.apply)(x, parameters)
    }

    fn activate(&self, which: usize, x: Val<'b>) -> Val<'b> {
        self.apply(which, self.clip.map_or(x, |clip| x.clamp(-clip, clip)))
    }
}

fn rnn_step<'b>(layer: &Layer<'b>, input: Val<'b>, state: &[Val<'b>]) -> Vec<Val<'b>> {
    vec![layer.activate(0, input + layer.recurrent.applied_to(state[0]))]
}

fn gru_step<'b>(layer: &Layer<'b>, input: Val<'b>, state: &[Val<'b>]) -> Vec<Val<'b>> {
    const UPDATE: usize = 0;
    const RESET: usize = 1;
    const CANDIDATE: usize = 2;

    // If the reset gate applies before the candidate's product, that product must wait for it.
    let h = state[0];
    let weights = layer.recurrent.values;
    let early_weights = match layer.reset_bias {
        Some(_) => weights,
        None => layer.gates(weights, UPDATE, 2),
    };
    let product = h.matmul(early_weights);
    let [update, reset] = [UPDATE, RESET]
        .map(|gate| layer.activate(0, layer.gates(input, gate, 1) + layer.gates(product, gate, 1)));
    let recalled = match layer.reset_bias {
        Some(bias) => reset * (layer.gates(product, CANDIDATE, 1) + bias),
        None => (reset * h).matmul(layer.gates(weights, CANDIDATE, 1)),
    };
    let share = 1.0 - update;
    let candidate = layer.activate(1, layer.gates(input, CANDIDATE, 1) + recalled);
    vec![share * candidate + update * h]
}

fn lstm_step<'b>(layer: &Layer<'b>, input: Val<'b>, state: &[Val<'b>]) -> Vec<Val<'b>> {
    const INPUT: usize = 0;
    const OUTPUT: usize = 1;
    const FORGET: usize = 2;
    const CANDIDATE: usize = 3;

    let sums = input + layer.recurrent.applied_to(state[0]);
    let old_cell = state[1];
    let input_gate = lstm_gate(layer, sums, INPUT, old_cell);
    let forget_gate = if layer.couples_gates {
        1.0 - input_gate
    } else {
        lstm_gate(layer, sums, FORGET, old_cell)
    };
    let retained = forget_gate * old_cell;
    let cell = retained + input_gate * layer.activate(1, layer.gates(sums, CANDIDATE, 1));
    vec![lstm_gate(layer, sums, OUTPUT, cell) * layer.apply(2, cell), cell]
}

/// A gate, which sees the cell too if the layer has peepholes.
fn lstm_gate<'b>(layer: &Layer<'b>, sums: Val<'b>, gate: usize, cell: Val<'b>) -> Val<'b> {
    let mut sum = layer.gates(sums, gate, 1);
    if let Some(weights) = layer.peepholes {
        sum = sum + layer.gates(weights, gate, 1) * cell;
    }
    layer.activate(0, sum)
}

/// The activations of all directions. Each takes the next `alpha` and `beta` only if it has use for
/// them.
fn activations(node: &Node, cell: &Cell, directions: usize) -> Result<Vec<Configured>> {
    let names = node.attr_or("activations", cell.default_activations.repeat(directions))?;
    let needed = cell.default_activations.len() * directions;
    ensure!(
        names.len() >= needed,
        "there are {} activations, but {needed} are needed",
        names.len()
    );
    let list = |name| node.attr_or::<Vec<f64>>(name, vec![]).map(Vec::into_iter);
    let mut given = [list("activation_alpha")?, list("activation_beta")?];
    let mut configured = Vec::new();
    for name in names {
        let activation = ACTIVATIONS
            .iter()
            .find(|activation| activation.name.eq_ignore_ascii_case(name))
            .ok_or_else(|| Error::unsupported(format!("the activation {name:?} is unknown")))?;
        let mut parameters = [0.0; 2];
        for (position, &default) in activation.defaults.iter().enumerate() {
            parameters[position] = given[position].next().unwrap_or(default.into());
        }
        configured.push((activation, parameters));
    }
    Ok(configured)
}

/// A node's operands, with time before the batch, and the directions first wherever there are any.
struct Operands<'b> {
    x: Val<'b>,
    weights: Weights<'b>,
    recurrent: Weights<'b>,
    biases: Val<'b>,
    lengths: Option<Val<'b>>,
    states: Vec<Val<'b>>,
    peepholes: Option<Val<'b>>,
}

impl<'b> Operands<'b> {
    fn of(
        node: &Node<'b>,
        cell: &Cell,
        [weights, recurrent]: [Weights<'b>; 2],
        directions: Val<'b>,
        is_batch_major: bool,
    ) -> Result<Self> {
        let b = node.builder();
        let laid_out = |x: Val<'b>| if is_batch_major { x.move_axis(1, 0) } else { x };
        let x = laid_out(node.operand(0)?);
        let [_, _, hidden] = dims_of(recurrent.values, "R")?;
        let [steps, batch, features] = dims_of(x, "X")?;
        let width = hidden * cell.gates;
        let stated = hidden.like(node.attr_or("hidden_size", 0i64)?);
        b.check(
            stated.equal(0) | stated.equal(hidden),
            "'hidden_size' is {}, but R is for {}",
            &[stated, hidden],
        )?;

        let mut lengths = None;
        if let Some(given) = node.optional_operand(LENGTHS) {
            let given = shaped(given, &[batch], "sequence_lens")?.cast(ElementType::I64);
            let fits = given.greater_equal(0) & given.less_equal(steps);
            let all_fit = fits.reduce(Elementwise::And, &[0], false);
            b.check(all_fit, "a sequence length is out of range for {} steps", &[steps])?;
            lengths = Some(given);
        }
        let weights = weights.shaped(&[directions, width, features], "W")?;
        let recurrent = recurrent.shaped(&[directions, width, hidden], "R")?;
        let biases = or_zeros(node.optional_operand(BIASES), x, &[directions, width * 2], "B")?;
        let mut states = Vec::new();
        for position in FIRST_STATE..FIRST_STATE + cell.states {
            let given = node.optional_operand(position).map(laid_out);
            states.push(or_zeros(given, x, &[directions, batch, hidden], "an initial state")?);
        }
        let peepholes = match node.optional_operand(PEEPHOLES) {
            Some(given) => Some(shaped(given, &[directions, hidden * 3], "P")?),
            None => None,
        };
        Ok(Self { x, weights, recurrent, biases, lengths, states, peepholes })
    }
}

/// An operand that must have this shape or, if it is left out, zeros of the type of `like`.
fn or_zeros<'b>(
    given: Option<Val<'b>>,
    like: Val<'b>,
    shape: &[Val<'b>],
    what: &str,
) -> Result<Val<'b>> {
    match given {
        Some(given) => shaped(given, shape, what),
        None => Ok(like.like(0).broadcast(shape)),
    }
}

fn lower_floats<'b>(node: &Node<'b>, cell: &Cell) -> Result<Vec<Val<'b>>> {
    let [_, weights, recurrent] = node.first()?;
    lower(node, cell, [weights, recurrent].map(|values| Weights { values, quantization: None }))
}

/// An LSTM with these in place of its operands W and R.
pub(super) fn lstm<'b>(node: &Node<'b>, weights: [Weights<'b>; 2]) -> Result<Vec<Val<'b>>> {
    lower(node, &LSTM, weights)
}

fn lower<'b>(node: &Node<'b>, cell: &Cell, weights: [Weights<'b>; 2]) -> Result<Vec<Val<'b>>> {
    let options: [(_, &[bool]); 3] =
        [("forward", &[false]), ("reverse", &[true]), ("bidirectional", &[false, true])];
    let b = node.builder();
    let backwards = node.choice("direction", &options)?;
    let is_batch_major = node.attr_or("layout", false)?;
    let directions = b.index(backwards.len() as i64);
    let operands = Operands::of(node, cell, weights, directions, is_batch_major)?;
    let activations = activations(node, cell, backwards.len())?;

    let mut states = vec![Vec::new(); cell.states];
    let mut outputs = Vec::new();
    let per_direction = activations.chunks(cell.default_activations.len());
    for (direction, (activations, &is_backwards)) in per_direction.zip(backwards).enumerate() {
        let (layer, inputs) = prepare(node, &operands, direction, activations)?;
        let initial: Vec<_> =
            operands.states.iter().map(|&state| of_direction(state, direction)).collect();
        let recurrence = Recurrence {
            cell,
            layer,
            inputs,
            lengths: operands.lengths,
            // The uses tell this, so `output_sequence` of old opsets adds nothing.
            emits_outputs: node.is_result_used(0),
        };
        let (last, rows) = recurrence.run(&initial, is_backwards)?;
        for (of_all_directions, state) in states.iter_mut().zip(last) {
            of_all_directions.push(state);
        }
        outputs.extend(rows);
    }

    // A result that nothing reads may be anything.
    let y = if outputs.is_empty() { operands.x } else { b.stack(&outputs, 1) };
    let mut results = vec![if is_batch_major { y.move_axis(2, 0) } else { y }];
    let direction_axis = usize::from(is_batch_major);
    results.extend(states.iter().map(|parts| b.stack(parts, direction_axis)));
    Ok(results)
}

/// The loop of one direction.
struct Recurrence<'a, 'b> {
    cell: &'a Cell,
    layer: Layer<'b>,
    /// The input product of every step.
    inputs: Val<'b>,
    lengths: Option<Val<'b>>,
    emits_outputs: bool,
}

impl<'b> Recurrence<'_, 'b> {
    /// The last state, and the stacked outputs if they are wanted.
    fn run(&self, initial: &[Val<'b>], is_backwards: bool) -> Result<(Vec<Val<'b>>, Vec<Val<'b>>)> {
        let steps = self.inputs.dim(0);
        let row_hints: &[Type] = if self.emits_outputs { &[Type::Any] } else { &[] };
        let (last, rows) = scan_steps(steps, is_backwards, initial, row_hints, |at, state| {
            Ok(self.step(at, state))
        })?;
        // A sequence of no steps has no last output, and gives zeros.
        let has_steps = self.lengths.map_or(steps, |lengths| lengths.unsqueeze(&[1])).greater(0);
        Ok((last.into_iter().map(|state| has_steps.select(state, 0)).collect(), rows))
    }

    /// A sequence that has ended keeps its state, and emits zeros.
    fn step(&self, at: Val<'b>, state: &[Val<'b>]) -> Vec<Val<'b>> {
        let next = (self.cell.step)(&self.layer, step_of(self.inputs, 0, at), state);
        let is_live = match self.lengths {
            Some(lengths) => at.less(lengths).unsqueeze(&[1]),
            None => at.builder().boolean(true),
        };
        let mut results: Vec<_> =
            next.iter().zip(state).map(|(&next, &state)| is_live.select(next, state)).collect();
        if self.emits_outputs {
            results.push(is_live.select(next[0], 0));
        }
        results
    }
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
    activations: &[Configured],
) -> Result<(Layer<'b>, Val<'b>)> {
    let hidden = operands.recurrent.values.dim(2);
    let width = operands.recurrent.values.dim(1);
    let biases = of_direction(operands.biases, direction).split(0, &[width, width])?;
    let mut recurrent_bias = biases[1];
    let mut reset_bias = None;
    if node.attr_or("linear_before_reset", false)? {
        let parts = recurrent_bias.split(0, &[hidden * 2, hidden])?;
        recurrent_bias = parts[0].pad(0, &[(hidden.like(0), hidden)]);
        reset_bias = Some(parts[1]);
    }
    let layer = Layer {
        hidden,
        recurrent: operands.recurrent.of_direction(direction),
        activations: activations.into(),
        clip: node.optional_attr("clip")?,
        reset_bias,
        peepholes: operands.peepholes.map(|weights| weights.slice(0, direction, 1, 1)),
        couples_gates: node.attr_or("input_forget", false)?,
    };
    let weights = operands.weights.of_direction(direction);
    Ok((layer, weights.applied_to(operands.x) + (biases[0] + recurrent_bias)))
}
