//! Sees a wide tensor as `(cast(levels) - zero) * scale`, through any views between those steps.
//!
//! The views are applied to the levels instead, so finding this out builds ops. A pattern that
//! declines drops them.

use tenon_ir::build::{Val, is_widening};
use tenon_ir::{ElementType, Elementwise, Op};

use crate::indexing::is_unit;

/// How many ops may lie between the levels and the tensor.
const MAX_DEPTH: usize = 16;

/// A scale or a zero point. It has the rank of its tensor, and along each axis an extent that
/// divides the tensor's: each of its elements covers a run of that.
#[derive(Clone, Copy)]
pub(super) struct Parameter<'b> {
    pub values: Val<'b>,
}

#[derive(Clone, Copy)]
pub(super) struct Dequantized<'b> {
    /// Narrow integers or floats, with the tensor's extents.
    pub levels: Val<'b>,
    /// The type of the tensor and of both parameters: `f32` or `i32`.
    pub wide: ElementType,
    pub zero: Option<Parameter<'b>>,
    pub scale: Option<Parameter<'b>>,
}

impl<'b> Dequantized<'b> {
    pub fn of(tensor: Val<'b>) -> Option<Self> {
        // The steps are listed first, so that nothing is built for the many tensors that are not.
        let mut steps = Vec::new();
        let mut value = tensor;
        let mut found = loop {
            let (op, mut operands) = value.producer().filter(|_| steps.len() < MAX_DEPTH)?;
            match op {
                Op::Cast { to } if is_widening(operands[0].element().ok()?, to) => {
                    break Self { levels: operands[0], wide: to, zero: None, scale: None };
                }
                Op::Map(Elementwise::Mul) if operands[1].made_by(&Op::Broadcast).is_none() => {
                    operands.reverse();
                }
                Op::Map(Elementwise::Mul | Elementwise::Sub) => {}
                _ if op.is_view() => {}
                _ => return None,
            }
            value = operands[0];
            steps.push((op, operands));
        };
        for (op, operands) in steps.into_iter().rev() {
            found = found.after(op, operands)?;
        }
        Some(found)
    }

    /// What an op makes of this, which is its first operand.
    fn after(self, op: Op, mut operands: Vec<Val<'b>>) -> Option<Self> {
        match op {
            Op::Map(Elementwise::Sub) if self.zero.is_none() && self.scale.is_none() => {
                Some(Self { zero: Some(Parameter::repeated_by(operands[1])?), ..self })
            }
            Op::Map(Elementwise::Mul) if self.scale.is_none() && self.wide.is_float() => {
                Some(Self { scale: Some(Parameter::repeated_by(operands[1])?), ..self })
            }
            Op::Map(_) => None,
            _ => {
                operands[0] = self.levels;
                let levels = self.levels.builder().op(op.clone(), &operands);
                let viewed = |parameter: Option<Parameter<'b>>| match parameter {
                    Some(parameter) => parameter.viewed(&op, &operands, levels).map(Some),
                    None => Some(None),
                };
                Some(Self { levels, zero: viewed(self.zero)?, scale: viewed(self.scale)?, ..self })
            }
        }
    }

    /// The zero points in the type of the levels, if each is known to fit that. Their extents are
    /// those of a [`Parameter`].
    pub fn narrow_zero(&self) -> Option<Parameter<'b>> {
        let b = self.levels.builder();
        let element = self.levels.element().ok()?;
        let rank = self.levels.rank().ok()?;
        let Some(zero @ Parameter { values }) = self.zero else {
            return Parameter { values: b.scalar(element, 0) }.with_rank(rank);
        };
        let widened = Self::of(zero.scalar().unwrap_or(values));
        if let Some(Self { levels, zero: None, scale: None, .. }) = widened
            && levels.element().ok()? == element
        {
            return Parameter { values: levels }.with_rank(rank);
        }
        let fits = |zero| element.convert(zero).to_f64() == zero.to_f64();
        let all_fit = values.as_constant()?.numbers().all(fits);
        all_fit.then(|| Parameter { values: values.cast(element) })
    }

    /// What `select` makes of the tensor, where that only picks some of its elements. No others
    /// are widened.
    pub fn selected_by(&self, select: impl Fn(Val<'b>) -> Val<'b>) -> Option<Val<'b>> {
        let selected = |parameter: Parameter<'b>| match parameter.scalar() {
            Some(scalar) => Some(scalar),
            None => Some(select(parameter.broadcast_like(self.levels)?)),
        };
        let mut result = select(self.levels).cast(self.wide);
        if let Some(zero) = self.zero {
            result = result - selected(zero)?;
        }
        if let Some(scale) = self.scale {
            result = result * selected(scale)?;
        }
        Some(result)
    }
}

impl<'b> Parameter<'b> {
    /// What a broadcast repeats.
    fn repeated_by(broadcast: Val<'b>) -> Option<Self> {
        let source = broadcast.made_by(&Op::Broadcast)?[0];
        Self { values: source }.with_rank(broadcast.rank().ok()?)
    }

    /// With unit axes in front.
    fn with_rank(self, rank: usize) -> Option<Self> {
        let added: Vec<_> = (0..rank - self.values.rank().ok()?).collect();
        Some(Self { values: self.values.unsqueeze(&added) })
    }

    /// Whether one element covers all of an axis.
    pub fn is_uniform_along(self, axis: usize) -> bool {
        is_unit(self.values.dim(axis))
    }

    /// Its value, if it has only one.
    pub fn scalar(self) -> Option<Val<'b>> {
        let is_one_element = self.values.dims().ok()?.into_iter().all(is_unit);
        is_one_element.then(|| self.values.reshape(&[]))
    }

    /// Whether it broadcasts to its tensor as it is, with no blocks.
    pub fn has_no_blocks(self, tensor: Val<'b>) -> bool {
        let is_whole =
            |axis| self.is_uniform_along(axis) || self.values.dim(axis) == tensor.dim(axis);
        tensor.rank().is_ok_and(|rank| (0..rank).all(is_whole))
    }

    fn broadcast_like(self, tensor: Val<'b>) -> Option<Val<'b>> {
        let extents = tensor.dims().ok()?;
        self.has_no_blocks(tensor).then(|| self.values.broadcast(&extents))
    }

    /// Its values for each position along its tensor's last axis, if they change along no other.
    pub fn per_column(self, tensor: Val<'b>) -> Option<Val<'b>> {
        let last = tensor.rank().ok()? - 1;
        let is_one_row = (0..last).all(|axis| self.is_uniform_along(axis));
        let row = (is_one_row && self.has_no_blocks(tensor)).then_some(self.values)?;
        Some(row.reshape(&[row.dim(last)]).broadcast(&[tensor.dim(last)]))
    }

    /// The parameter of `result`, which is a view of its tensor. That is the first of `operands`.
    fn viewed(self, view: &Op, operands: &[Val<'b>], result: Val<'b>) -> Option<Self> {
        let b = result.builder();
        let rank = result.rank().ok()?;
        if let Some(scalar) = self.scalar() {
            return Self { values: scalar }.with_rank(rank);
        }
        let values = match *view {
            Op::Broadcast => return self.with_rank(rank),
            Op::Transpose { ref perm } => self.values.transpose(perm),
            Op::Slice { axis } if self.is_uniform_along(axis) => self.values,
            Op::Slice { axis } if self.values.dim(axis) == operands[0].dim(axis) => {
                b.op(view.clone(), &[&[self.values], &operands[1..]].concat())
            }
            Op::Reshape => {
                let shapes = [self.values, operands[0], result].map(|x| x.static_shape().ok());
                let [Some(own), Some(from), Some(to)] = shapes else {
                    return None;
                };
                self.values.reshape(&b.indices(&reshaped_extents(&own, &from, &to)?))
            }
            _ => return None,
        };
        Some(Self { values })
    }
}

/// The extents that a parameter has once its tensor is reshaped, if it is still one. Its elements
/// keep their order.
fn reshaped_extents(own: &[i64], from: &[i64], to: &[i64]) -> Option<Vec<i64>> {
    // From the outside in, the tensor's positions fall into factors along which the parameter
    // changes, and factors along which it does not. Neighbours of one kind are merged.
    let mut factors: Vec<(bool, i64)> = Vec::new();
    for (&own, &extent) in own.iter().zip(from) {
        for (changes, factor) in [(true, own), (false, extent.checked_div(own)?)] {
            match factors.last_mut() {
                _ if factor == 0 => return None,
                _ if factor == 1 => {}
                Some((kind, merged)) if *kind == changes => *merged *= factor,
                _ => factors.push((changes, factor)),
            }
        }
    }

    // Each new axis must take a changing factor and then an unchanging one, or a part of either.
    factors.reverse();
    let mut extents = Vec::new();
    for &extent in to {
        let changing = take_factor(&mut factors, true, extent)?;
        let unchanging = take_factor(&mut factors, false, extent / changing)?;
        if changing * unchanging != extent {
            return None;
        }
        extents.push(changing);
    }
    Some(extents)
}

/// Takes as much of the last factor as divides `wanted`, if that is of this kind, and otherwise 1.
fn take_factor(factors: &mut Vec<(bool, i64)>, changes: bool, wanted: i64) -> Option<i64> {
    let Some((_, factor)) = factors.last_mut().filter(|(kind, _)| *kind == changes) else {
        return Some(1);
    };
    let taken = wanted.min(*factor);
    if wanted % taken != 0 || *factor % taken != 0 {
        return None;
    }
    *factor /= taken;
    if *factor == 1 {
        factors.pop();
    }
    Some(taken)
}

#[cfg(test)]
mod tests {
    use super::reshaped_extents;

    #[test]
    fn a_parameter_follows_a_reshape_that_keeps_its_runs_whole() {
        type Extents = &'static [i64];
        let cases: [([Extents; 3], Option<Extents>); 7] = [
            // Blocks are merged into their axis, before or after the columns.
            ([&[4, 1, 6], &[4, 32, 6], &[128, 6]], Some(&[4, 6])),
            ([&[6, 4, 1], &[6, 4, 32], &[6, 128]], Some(&[6, 4])),
            // Columns are split into heads, and unit axes come and go.
            ([&[1, 12], &[5, 12], &[5, 3, 4]], Some(&[1, 3, 4])),
            ([&[1, 1, 12], &[1, 5, 12], &[5, 1, 12, 1]], Some(&[1, 1, 12, 1])),
            // Along these it would start over, or change within a block.
            ([&[1, 12], &[5, 12], &[60]], None),
            ([&[3, 1], &[3, 4], &[2, 6]], None),
            ([&[1, 12], &[0, 12], &[0, 3, 4]], None),
        ];
        for ([own, from, to], expected) in cases {
            assert_eq!(reshaped_extents(own, from, to).as_deref(), expected, "{from:?} to {to:?}");
        }
    }
}
