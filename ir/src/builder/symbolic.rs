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

    fn is_packed(self) -> bool {
        let source = self.made_by(&Op::Reshape).map_or(self, |operands| operands[0]);
        source.made_by(&Op::Pack).is_some()
    }
}

impl Builder {
    /// An op on packed scalars, done on those scalars.
    pub(super) fn fold_symbolic<'b>(
        &'b self,
        op: &Op,
        operands: &[Val<'b>],
        ty: &TensorType,
    ) -> Option<Val<'b>> {
        let count = small_count(ty)?;
        let first = *operands.first()?;
        let starts_a_pack = matches!(op, Op::Reshape | Op::Broadcast)
            && count == 1
            && is_shape_like(ty)
            && first.ty().is_scalar();
        if !starts_a_pack && !operands.iter().any(|operand| operand.is_packed()) {
            return None;
        }
        let scalars = match op {
            // A pack under another shape is already in its simplest form.
            Op::Reshape if ty.rank() > Some(1) && first.made_by(&Op::Pack).is_some() => {
                return None;
            }
            Op::Reshape => first.components()?,
            Op::Broadcast if first.components()?.len() == count => first.components()?,
            Op::Reduce { combine, .. } if count == 1 => {
                vec![
                    first
                        .components()?
                        .into_iter()
                        .reduce(|total, next| total.map2(*combine, next))?,
                ]
            }
            Op::Concat { .. } if is_shape_like(ty) => self.rearrange(op, operands, &[])?,
            Op::Slice { .. } | Op::Transpose { .. } | Op::Gather { .. } | Op::Tile
                if first.is_packed() =>
            {
                self.rearrange(op, &operands[..1], &operands[1..])?
            }
            _ if op.is_elementwise() => {
                let columns = operands
                    .iter()
                    .map(|operand| operand.components())
                    .collect::<Option<Vec<_>>>()?;
                let row = |position: usize| {
                    columns.iter().map(|column| column[position]).collect::<Vec<_>>()
                };
                (0..count).map(|position| self.op(op.clone(), &row(position))).collect()
            }
            _ => return None,
        };
        let shape = ty.static_shape()?;
        Some(if shape.is_empty() {
            scalars[0]
        } else {
            self.pack(&scalars).reshape(&self.indices(&shape))
        })
    }

    /// Finds where a view puts each scalar, by running it on their positions.
    fn rearrange<'b>(
        &'b self,
        op: &Op,
        data: &[Val<'b>],
        settings: &[Val<'b>],
    ) -> Option<Vec<Val<'b>>> {
        let settings =
            settings.iter().map(|setting| setting.as_constant()).collect::<Option<Vec<_>>>()?;
        let mut scalars = Vec::new();
        let mut operands = Vec::new();
        for tensor in data {
            let shape = tensor.static_shape().ok()?;
            let start = scalars.len();
            scalars.extend(tensor.unpack().ok()?);
            operands
                .push(Dense::vector(ElementType::I64, start..scalars.len()).reshaped(&shape).ok()?);
        }
        operands.extend(settings);
        let positions = self.evaluator?(op, &operands)?;
        positions
            .numbers()
            .map(|position| scalars.get(position.to_i64()? as usize).copied())
            .collect()
    }
}
