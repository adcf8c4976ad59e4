//! Follows a chain, and keeps its scores as the operands of attention that would give them.
//!
//! Each operand is a [part](super::views) of the scores, so a view of the scores is a view of each.
//! Which factor of the first product holds the keys shows only at the softmax.

use tenon_ir::build::{Builder, Val};
use tenon_ir::ops::library::attention::{Attention, KEY_AXIS, Masking, QUERY_AXIS, RANK};
use tenon_ir::rebuild::Activation;

use super::chain::{Chain, Step, Visibility};
use super::factors::moderate_scale;
use super::views::{View, smallest, uniform, varies};

/// How the last product of a chain has the result of attention.
pub(super) struct Layout<'b> {
    /// Before any transpose.
    extents: Vec<Val<'b>>,
    is_transposed: bool,
}

impl<'b> Layout<'b> {
    /// From `[batch, queries, heads, value size]`. The transpose comes last, where it may cancel.
    pub(super) fn restore(&self, result: Val<'b>) -> Val<'b> {
        let row_axis = self.extents.len() - 2;
        let query_axis = outer_axes(row_axis);
        let mut stored = self.extents.clone();
        stored[query_axis..=row_axis].rotate_right(1);
        let result = result.reshape(&stored).move_axis(query_axis, row_axis);
        if self.is_transposed { result.transpose(&swap_last(self.extents.len())) } else { result }
    }
}

/// How many of a product's batch axes are the batch of attention. The others become its heads, since
/// only those may share their keys.
fn outer_axes(batch_rank: usize) -> usize {
    usize::from(batch_rank > 1)
}

/// The attention that a chain computes, in the function that `activation` is rebuilding.
pub(super) fn follow<'b>(
    b: &'b Builder,
    activation: &Activation,
    chain: &Chain,
) -> Option<(Attention<'b>, Layout<'b>)> {
    let rebuilt = |old| b.val(activation.get(old));
    let mut scores = Scores::of_product(chain.factors.map(rebuilt))?;
    for (position, &step) in chain.steps.iter().enumerate() {
        let part = |value| smallest(rebuilt(value));
        match step {
            Step::View(result) => {
                // What the view has become may have another producer, but has the same extents.
                let (op, _) = activation.func().producer(result)?;
                let extents = rebuilt(result).dims().ok()?;
                scores.view(&View::of(op, scores.extents.clone(), extents, &[])?)?;
            }
            Step::Multiply(factor) => scores.scale(part(factor))?,
            Step::Divide(divisor) => scores.scale(1.0 / part(divisor))?,
            Step::Add(term) => scores.add(part(term)),
            Step::Subtract(term) => scores.add(-part(term)),
            Step::Tanh => scores.bend()?,
            Step::Fill(Visibility { condition, is_seen_if }, fill) => {
                let condition = part(condition);
                scores.hide(if is_seen_if { condition } else { !condition }, part(fill));
            }
            Step::Softmax { axis } => scores.choose_keys(axis)?,
            Step::ZeroNan => scores.masking.zeroes_nan_weights = true,
            Step::ZeroUnseen(visibility) => {
                if !hides_only_by(&chain.steps[..position], visibility) {
                    return None;
                }
                scores.masking.zeroes_unseen_weights = true;
            }
        }
    }

    let mut values = rebuilt(chain.values);
    let rank = scores.extents.len();
    if chain.is_transposed {
        scores.view(&View::transpose(scores.extents.clone(), &swap_last(rank)))?;
        values = values.transpose(&swap_last(rank));
    }
    let mut extents = scores.extents.clone();
    extents[rank - 1] = values.dim(rank - 1);
    Some((scores.attend_to(values)?, Layout { extents, is_transposed: chain.is_transposed }))
}

/// Whether the steps up to the softmax hide exactly the keys that `visibility` does.
fn hides_only_by(steps: &[Step], visibility: Visibility) -> bool {
    let [earlier @ .., Step::Fill(last, _), Step::Softmax { .. }] = steps else {
        return false;
    };
    *last == visibility && !earlier.iter().any(|step| matches!(step, Step::Fill(..)))
}

/// The permutation that transposes each matrix of a batch.
fn swap_last(rank: usize) -> Vec<usize> {
    (0..rank - 2).chain([rank - 1, rank - 2]).collect()
}

struct Scores<'b> {
    extents: Vec<Val<'b>>,
    /// Each has one more axis, over which their product is summed. From the softmax on, the query
    /// is the first.
    factors: [Val<'b>; 2],
    scale: Val<'b>,
    soft_cap: Option<f64>,
    bias: Option<Val<'b>>,
    hiding: Option<Hiding<'b>>,
    masking: Masking,
    /// Known from the softmax on.
    key_axis: Option<usize>,
}

#[derive(Clone, Copy)]
struct Hiding<'b> {
    is_seen: Val<'b>,
    fill: Val<'b>,
}

impl<'b> Scores<'b> {
    fn of_product([left, right]: [Val<'b>; 2]) -> Option<Self> {
        let mut extents = left.dims().ok()?;
        let rank = extents.len();
        extents[rank - 1] = right.dim(rank - 1);
        let rows = left.unsqueeze(&[rank - 1]);
        let columns = right.transpose(&swap_last(rank)).unsqueeze(&[rank - 2]);
        Some(Self {
            extents,
            factors: [rows, columns],
            scale: left.like(1),
            soft_cap: None,
            bias: None,
            hiding: None,
            masking: Masking::default(),
            key_axis: None,
        })
    }

    fn view(&mut self, view: &View<'b>) -> Option<()> {
        if let Some(axis) = self.key_axis {
            self.key_axis = Some(view.result_axis(axis)?);
        }
        self.extents = view.result_extents().to_vec();
        self.factors = self.factors.map(|factor| view.apply(factor));
        self.scale = view.apply(self.scale);
        self.bias = self.bias.map(|bias| view.apply(bias));
        if let Some(Hiding { is_seen, fill }) = self.hiding {
            self.hiding = Some(Hiding { is_seen: view.apply(is_seen), fill: view.apply(fill) });
        }
        Some(())
    }

    fn is_scaled_product(&self) -> bool {
        self.soft_cap.is_none() && self.bias.is_none() && self.hiding.is_none()
    }

    fn scale(&mut self, factor: Val<'b>) -> Option<()> {
        if uniform(factor).is_some() || !self.is_scaled_product() {
            // `c * cap * tanh(x / cap)` is `c * x` under a cap of `c * cap`.
            let constant = moderate_scale(factor)?;
            self.soft_cap = self.soft_cap.map(|cap| cap * constant);
            self.bias = self.bias.map(|bias| bias * factor);
            if let Some(hiding) = &mut self.hiding {
                hiding.fill = hiding.fill * factor;
            }
        }
        self.scale = self.scale * factor;
        Some(())
    }

    fn bend(&mut self) -> Option<()> {
        self.is_scaled_product().then(|| self.soft_cap = Some(1.0))
    }

    fn add(&mut self, term: Val<'b>) {
        self.bias = Some(self.bias.map_or(term, |bias| bias + term));
        if let Some(hiding) = &mut self.hiding {
            hiding.fill = hiding.fill + term;
        }
    }

    fn hide(&mut self, is_seen: Val<'b>, fill: Val<'b>) {
        self.hiding = Some(match self.hiding {
            None => Hiding { is_seen, fill },
            Some(earlier) => Hiding {
                is_seen: earlier.is_seen & is_seen,
                fill: if earlier.fill == fill { fill } else { is_seen.select(earlier.fill, fill) },
            },
        });
    }

    /// The keys are the factor that varies along the axis of the softmax. The other must not.
    fn choose_keys(&mut self, axis: usize) -> Option<()> {
        if varies(self.factors[0], axis) {
            self.factors.reverse();
        }
        self.key_axis = Some(axis);
        (!varies(self.factors[0], axis) && !varies(self.scale, axis)).then_some(())
    }

    /// Ends with the product of the weights, as its left operand, and `values`.
    fn attend_to(mut self, values: Val<'b>) -> Option<Attention<'b>> {
        let b = values.builder();
        let (batch, &[queries, keys]) = self.extents.split_last_chunk()?;
        let (outer, inner) = batch.split_at(outer_axes(batch.len()));
        let [batch, heads] = [b.product(outer), b.product(inner)];
        if self.key_axis != Some(self.extents.len() - 1) {
            return None;
        }
        let value_size = *values.dims().ok()?.last()?;
        self.view(&View::reshape(self.extents.clone(), vec![batch, heads, queries, keys])?)?;

        let [query, key_factor] = self.factors;
        if varies(query, KEY_AXIS) || varies(key_factor, QUERY_AXIS) {
            return None;
        }
        let size = query.dim(RANK);
        let mut attention = Attention::new(
            query.squeeze(&[KEY_AXIS]).broadcast(&[batch, heads, queries, size]),
            key_factor.squeeze(&[QUERY_AXIS]).broadcast(&[batch, heads, keys, size]),
            values.reshape(&[batch, heads, keys, value_size]),
        );
        if (0..RANK).any(|axis| varies(self.scale, axis)) {
            // The op has one scale for all, but each query can carry its own.
            attention.query = attention.query * self.scale;
        } else {
            attention.scale = self.scale;
        }
        attention.soft_cap = values.like(self.soft_cap.unwrap_or(0.0));
        attention.bias = self.bias.unwrap_or(attention.bias);
        if let Some(Hiding { is_seen, fill }) = self.hiding {
            attention.mask = is_seen;
            attention.fill = fill;
        }
        attention.masking = self.masking;
        Some(attention)
    }
}
