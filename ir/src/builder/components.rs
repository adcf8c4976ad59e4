//! Tracks small integer tensors element by element, so that Shape, Gather, Concat and Reshape
//! become scalar code.

use super::{Builder, Val};
use crate::{Dense, ElementType, Op, TensorType};

/// The most elements that a tensor tracked in this way may have.
pub(super) const MAX_COMPONENTS: usize = 32;

/// Whether a tensor could be a shape, or part of one.
pub(super) fn is_shape_like(ty: &TensorType) -> bool {
    ty.rank() == Some(0) || !ty.element().is_float() && small_count(ty).is_some()
}

fn small_count(ty: &TensorType) -> Option<usize> {
    ty.static_count().map(|count| count as usize).filter(|&count| count <= MAX_COMPONENTS)
}

impl<'b> Val<'b> {
    /// The elements of a small tensor as scalars, if no op is needed to get them.
    pub fn components(self) -> Option<Vec<Self>> {
        let b = self.builder();
        let ty = self.ty();
        let count = small_count(ty.as_tensor()?)?;
        if ty.is_scalar() {
            return Some(vec![self]);
        }
        if let Some(constant) = self.as_constant() {
            if constant.element() == ElementType::Str {
                return Some(constant.strings().map(|string| b.string(string)).collect());
            }
            return Some(
                constant.numbers().map(|number| b.scalar(constant.element(), number)).collect(),
            );
        }
        match self.producer()? {
            (Op::Pack, scalars) => Some(scalars),
            (Op::Reshape, operands) => operands[0].made_by(&Op::Pack),
            (Op::Broadcast, operands) if operands[0].ty().is_scalar() => {
                Some(vec![operands[0]; count])
            }
            _ => None,
        }
    }

    /// Whether this is a `core.pack`, under any shape.
    fn is_packed(self) -> bool {
        let unshaped = self.source_of(&Op::Reshape).unwrap_or(self);
        unshaped.source_of(&Op::Pack).is_some()
    }
}

impl Builder {
    /// An op on packed scalars, done on those scalars.
    pub(super) fn fold_components<'b>(
        &'b self,
        op: &Op,
        operands: &[Val<'b>],
        ty: &TensorType,
    ) -> Option<Val<'b>> {
        let count = small_count(ty)?;
        let first = *operands.first()?;
        // A scalar that is given axes is the usual first step to a shape.
        let gives_axes = matches!(op, Op::Reshape | Op::Broadcast) && count == 1;
        let starts_a_pack = gives_axes && is_shape_like(ty) && first.ty().is_scalar();
        if !starts_a_pack && !operands.iter().any(|operand| operand.is_packed()) {
            return None;
        }
        let scalars = self.result_components(op, operands, ty, count)?;
        let shape = ty.static_shape()?;
        if shape.is_empty() {
            return Some(scalars[0]);
        }
        Some(self.pack(&scalars).reshape(&self.indices(&shape)))
    }

    /// The `count` elements of an op's result, as scalars.
    fn result_components<'b>(
        &'b self,
        op: &Op,
        operands: &[Val<'b>],
        ty: &TensorType,
        count: usize,
    ) -> Option<Vec<Val<'b>>> {
        let first = operands[0];
        match op {
            // A pack under another shape is already in its simplest form.
            Op::Reshape if ty.rank() > Some(1) && first.source_of(&Op::Pack).is_some() => None,
            Op::Reshape | Op::Broadcast => {
                first.components().filter(|scalars| scalars.len() == count)
            }
            Op::Reduce { combine, .. } if count == 1 => {
                let scalars = first.components()?.into_iter();
                Some(vec![scalars.reduce(|total, next| total.map2(*combine, next))?])
            }
            Op::Concat { .. } if is_shape_like(ty) => self.rearrange(op, operands, &[]),
            Op::Slice { .. } | Op::Transpose { .. } | Op::Gather { .. } | Op::Tile
                if first.is_packed() =>
            {
                self.rearrange(op, &[first], &operands[1..])
            }
            _ if op.is_elementwise() => {
                let components: Option<Vec<_>> =
                    operands.iter().map(|operand| operand.components()).collect();
                let components = components?;
                let at = |position: usize| {
                    let scalars = self.collect(components.iter().map(|operand| operand[position]));
                    self.op(op.clone(), &scalars)
                };
                Some((0..count).map(at).collect())
            }
            _ => None,
        }
    }

    /// Finds where an op that only moves elements puts each scalar of `data`, by running it on
    /// their positions. `settings` are its other operands.
    fn rearrange<'b>(
        &'b self,
        op: &Op,
        data: &[Val<'b>],
        settings: &[Val<'b>],
    ) -> Option<Vec<Val<'b>>> {
        let settings: Option<Vec<_>> =
            settings.iter().map(|setting| setting.as_constant()).collect();
        let settings = settings?;
        let mut scalars = Vec::new();
        let mut operands = Vec::new();
        for tensor in data {
            let shape = tensor.static_shape().ok()?;
            let start = scalars.len();
            scalars.extend(tensor.unpack().ok()?);
            let positions = Dense::vector(ElementType::I64, start..scalars.len());
            operands.push(positions.reshaped(&shape).ok()?);
        }
        operands.extend(settings);
        let evaluator = self.evaluator?;
        let moved = evaluator(op, &operands)?;
        moved.numbers().map(|position| scalars.get(position.to_i64()? as usize).copied()).collect()
    }
}
