//! Matrix products and convolutions, which the runtime computes. Views of their operands become
//! strides, and an elementwise reader becomes their epilogue.

use tenon_ir::build::{Result, Val};
use tenon_ir::{Op, Region, Type};

use super::access::Layout;
use super::elements::{Emitter, Home};
use super::plan::Fate;
use super::quantized::narrow_factor;
use super::views::{self, declared_type, extents, position, static_count};

/// A product of at most this many multiply-adds is a loop in its reader's kernel.
const MAX_INLINE_WORK: i64 = 512;

pub(super) fn is_product(op: &Op) -> bool {
    matches!(op, Op::MatMul | Op::Conv { .. } | Op::ConvTranspose { .. })
}

/// A call of a runtime routine.
pub(super) struct Product<'b> {
    routine: Op,
    factors: [Val<'b>; 2],
    /// The operands that follow the strides.
    settings: Vec<Val<'b>>,
}

impl<'b> Product<'b> {
    /// The call that computes a value, if one does.
    pub(super) fn of(value: Val<'b>) -> Option<Self> {
        let (op, operands) = value.producer().filter(|(op, _)| is_product(op))?;
        let routine = match op {
            Op::Conv { strides, dilations, groups } => {
                Op::ConvInto { strides, dilations, groups, transposed: false }
            }
            Op::ConvTranspose { strides, dilations, groups } => {
                Op::ConvInto { strides, dilations, groups, transposed: true }
            }
            _ => {
                let work = static_count(value)
                    .zip(extents(operands[0]).last()?.as_int())
                    .map(|(cells, depth)| cells.saturating_mul(depth));
                work.is_none_or(|work| work > MAX_INLINE_WORK).then_some(Op::MatMulInto)?
            }
        };
        if routine == Op::MatMulInto
            && let Some(((left, left_zero), (right, right_zero))) =
                narrow_factor(operands[0]).zip(narrow_factor(operands[1]))
        {
            return Some(Self {
                routine,
                factors: [left, right],
                settings: vec![left_zero, right_zero],
            });
        }
        Some(Self {
            routine,
            factors: [operands[0], operands[1]],
            settings: operands[2..].iter().copied().step_by(2).collect(),
        })
    }

    /// The two factors, and how the routine reads each.
    pub(super) fn operands(&self) -> [(Val<'b>, Layout); 2] {
        let left = if self.routine == Op::MatMulInto { Layout::Strided } else { Layout::RowMajor };
        [(self.factors[0], left), (self.factors[1], Layout::Strided)]
    }
}

impl<'b> Emitter<'_, 'b> {
    /// Computes `value` into the memory of `result`, which is either that or an elementwise
    /// function of it.
    pub(super) fn product(&self, value: Val<'b>, result: Val<'b>) -> Result<Val<'b>> {
        let Some(product) = Product::of(value) else {
            return self.compute(value, &[]);
        };
        let mut operands = vec![self.empty(result)];
        let mut strides = Vec::new();
        for (factor, layout) in product.operands() {
            operands.push(if layout == Layout::Strided {
                self.strided(factor, &mut strides)
            } else {
                factor
            });
        }
        let epilogue = (result != value).then(|| self.epilogue(value, result)).transpose()?;
        let operands = [operands, strides, product.settings].concat();
        self.b.at(&views::loc_of(value), || {
            Ok(self.b.results(self.b.emit(
                product.routine,
                &operands,
                vec![declared_type(result)],
                epilogue.as_slice(),
            ))[0])
        })
    }

    /// The memory at a tensor's first element. Each stride is the step to the next element along
    /// its axis.
    fn strided(&self, tensor: Val<'b>, strides: &mut Vec<Val<'b>>) -> Val<'b> {
        let rank = extents(tensor).len();
        let at = |step: Option<usize>| {
            self.locate(
                tensor,
                (0..rank).map(|axis| self.b.index((Some(axis) == step).into())).collect(),
            )
        };
        let (memory, offset) = at(None);
        strides.extend((0..rank).map(|axis| at(Some(axis)).1 - offset));
        if memory == tensor { tensor } else { self.view(memory, offset, tensor) }
    }

    /// The stored tensor behind a chain of views, and an element's position in it.
    fn locate(&self, mut tensor: Val<'b>, mut index: Vec<Val<'b>>) -> (Val<'b>, Val<'b>) {
        while let Some((op, operands)) =
            tensor.producer().filter(|_| self.plan.fate(tensor) == Some(Fate::Inline))
        {
            match views::source_index(&op, &operands, tensor, &index) {
                Some(source) => (tensor, index) = (operands[0], source),
                None => return (operands[0], position(self.b, &index, &extents(tensor))),
            }
        }
        (tensor, position(self.b, &index, &extents(tensor)))
    }

    fn epilogue(&self, product: Val<'b>, result: Val<'b>) -> Result<Region> {
        let sizes = extents(result);
        let (region, _) =
            self.body(&[Type::index(), Type::index(), declared_type(result)], |args| {
                // With remainders written as differences, the divisions cancel wherever the index
                // is flattened again.
                let mut index = vec![args[1]];
                let mut row = args[0];
                for &size in sizes[1..sizes.len() - 1].iter().rev() {
                    let above = row / size;
                    index.insert(0, row - above * size);
                    row = above;
                }
                index.insert(0, row);
                self.homes
                    .borrow_mut()
                    .extend([product, result].map(|tensor| (tensor, Home::Whole(args[2]))));
                self.compute_and_store(result, &index).map(|_| vec![])
            })?;
        Ok(region)
    }
}
