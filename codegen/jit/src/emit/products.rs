//! `kernel.matmul` and `kernel.conv`: calls of the runtime's kernels, with constant weights packed
//! now.

use tenon_ir::{ElementType, Numerics, Op, OpId, Value};
use tenon_runtime::exec::{Operation, PackedWeights, Product, routines};

use super::{Emitter, Result};
use crate::clif::Word;
use crate::family::Weights;
use crate::program::Sites;

impl Emitter<'_> {
    pub(super) fn product_op(&mut self, id: OpId) -> Result<()> {
        let (&[destination, lhs, rhs], scalars) =
            self.func.operands(id).split_first_chunk().expect("it is verified");
        let operation = self.operation(id)?;
        let rank = self.extents(destination)?.len();
        let is_matmul = matches!(operation, Operation::MatMul(_));
        let (indices, zero_points) =
            scalars.split_at(if is_matmul { 2 * rank } else { scalars.len() });
        let indices = self.words(indices)?;
        let zero_points = self.zero_points(zero_points)?;
        let rhs_strides = if is_matmul { &indices[rank..] } else { &indices[..rank] };
        let weights = self.packed_weights(&operation, rhs, rhs_strides, zero_points[1])?;
        let sizes =
            [self.extents(destination)?, self.extents(lhs)?, self.extents(rhs)?, indices.to_vec()]
                .concat();

        let rhs = if weights.is_some() { Word::Known(0) } else { self.buffer(rhs)?.address };
        let mut operands = vec![self.buffer(destination)?.address, self.buffer(lhs)?.address, rhs];
        operands.extend(zero_points);
        let epilogue =
            self.func.regions(id).first().map(|&region| self.outline(id, region)).transpose()?;
        let function = epilogue.as_ref().map(|epilogue| epilogue.function);
        let product = Product::new(operation, rank, weights, known(&sizes).as_deref(), function);
        if !product.is_planned() {
            operands.extend(sizes);
        }
        let (captures, sites) =
            epilogue.map_or((Word::Known(0), Sites::default()), |it| (it.captures, it.sites));
        let words = [
            self.program.product_address(product).into(),
            self.builder.spill_words(&operands).into(),
            captures,
        ];
        self.call_with_region(id, routines::multiply(), &words, sites);
        Ok(())
    }

    fn operation(&self, id: OpId) -> Result<Operation> {
        let element = |position: usize| {
            let operand = self.func.operands(id)[position];
            self.func.ty(operand).element().ok_or_else(|| self.misplaced(operand))
        };
        Ok(match self.func.op(id) {
            Op::ConvInto { strides, dilations, groups, transposed } => Operation::Conv {
                element: element(0)?,
                strides: strides.to_vec(),
                dilations: dilations.to_vec(),
                groups: *groups,
                transposed: *transposed,
                allows_winograd: self.program.numerics() == Numerics::Default,
            },
            _ => Operation::MatMul([element(1)?, element(2)?, element(0)?]),
        })
    }

    fn zero_points(&mut self, operands: &[Value]) -> Result<[Word; 2]> {
        let mut words = [Word::Known(0); 2];
        for (word, &operand) in words.iter_mut().zip(operands) {
            let zero_point = self.data(operand)?;
            *word = self
                .builder
                .cast(zero_point, ElementType::I64)
                .as_uniform()
                .ok_or_else(|| self.misplaced(operand))?;
        }
        Ok(words)
    }

    /// The right operand in the kernels' layout, if it and the way that it is read are known.
    fn packed_weights(
        &mut self,
        operation: &Operation,
        rhs: Value,
        mut strides: &[Word],
        zero_point: Word,
    ) -> Result<Option<PackedWeights>> {
        let mut extents = self.extents(rhs)?;
        if let Operation::MatMul(_) = operation {
            // One matrix serves a whole batch, however large that is.
            let batch_rank = strides.len() - 2;
            for (extent, stride) in extents.iter_mut().zip(&strides[..batch_rank]) {
                if *stride == Word::Known(0) {
                    *extent = Word::Known(1);
                }
            }
            // And it serves products of every rank.
            let leading = extents[..batch_rank]
                .iter()
                .take_while(|&&extent| extent == Word::Known(1))
                .count();
            extents.drain(..leading);
            strides = &strides[leading..];
        }
        let weights = self.constant_behind(rhs).and_then(|(constant, offset)| {
            let shape = known(&extents)?;
            let strides = known(strides)?;
            let zero_point = zero_point.known()? as i32;
            Some(Weights {
                operation: operation.clone(),
                constant: constant.clone(),
                offset,
                shape,
                strides,
                zero_point,
            })
        });
        Ok(weights.and_then(|weights| self.program.pack(weights)))
    }
}

fn known(words: &[Word]) -> Option<Vec<i64>> {
    words.iter().map(|word| word.known()).collect()
}
