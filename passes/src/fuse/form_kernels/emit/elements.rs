//! The scalar code for one element of a tensor.

use tenon_ir::build::{Error, Result, Val};
use tenon_ir::{ElementType, Elementwise, INDEX_OUT_OF_RANGE, Op};

use super::Emitter;
use crate::fuse::form_kernels::plan::Materialization;
use crate::fuse::form_kernels::tensors::{extents, is_scalar, loc_of, planned_op};
use crate::fuse::form_kernels::views::View;
use crate::indexing::is_unit;

impl<'b> Emitter<'_, 'b> {
    /// An element, from wherever the plan has it.
    pub(super) fn element(&mut self, tensor: Val<'b>, index: &[Val<'b>]) -> Result<Val<'b>> {
        if index.is_empty() {
            return Ok(tensor);
        }
        if let Some(number) = tensor.as_uniform() {
            return Ok(self.b.scalar(tensor.element()?, number));
        }
        let key = (tensor, index.to_vec());
        if let Some(&known) = self.elements.iter().rev().find_map(|known| known.get(&key)) {
            return Ok(known);
        }
        let element = if self.awaiting_consumer.remove(&tensor) {
            self.compute_and_store(tensor, index)?
        } else if self.plan.materialization(tensor) == Some(Materialization::Inlined) {
            self.compute(tensor, index)?
        } else {
            self.read_stored(tensor, tensor, index)?
        };
        self.elements.last_mut().expect("the outermost region stays open").insert(key, element);
        Ok(element)
    }

    pub(super) fn compute_and_store(
        &mut self,
        tensor: Val<'b>,
        index: &[Val<'b>],
    ) -> Result<Val<'b>> {
        let element = self.compute(tensor, index)?;
        self.write_stored(element, tensor, index)?;
        Ok(element)
    }

    /// An element, from the operands of the op that makes it.
    pub(super) fn compute(&mut self, tensor: Val<'b>, index: &[Val<'b>]) -> Result<Val<'b>> {
        let b = self.b;
        let (op, operands) = planned_op(tensor);
        b.at(&loc_of(tensor), || {
            if op.is_elementwise() {
                let elements = operands.iter().map(|&operand| self.element(operand, index));
                return Ok(b.op(op.clone(), &elements.collect::<Result<Vec<_>>>()?));
            }
            if let Some(view) = View::of(&op, &operands, tensor) {
                return match view.source_index(index) {
                    Some(source_index) => self.element(view.source, &source_index),
                    None => self.read_merged(view.source, tensor, index),
                };
            }
            match &op {
                Op::Iota => Ok(index[0]),
                Op::Reduce { combine, axes } => self.reduce(operands[0], *combine, axes, index),
                Op::MatMul => self.dot(operands[0], operands[1], index),
                Op::Pad => self.padded(&operands, index),
                Op::Gather { follows, wrap } => {
                    let (&data, indices) = operands.split_first().expect("a gather has its data");
                    let gathered = self.indexed_by(data, indices, follows, *wrap, index)?;
                    self.element(data, &gathered)
                }
                _ => Err(Error::unsupported(format!("{} has no kernel", op.name()))),
            }
        })
    }

    /// An element of a reshape that merges axes of `source`, which the plan has stored.
    fn read_merged(
        &self,
        source: Val<'b>,
        reshaped: Val<'b>,
        index: &[Val<'b>],
    ) -> Result<Val<'b>> {
        if is_scalar(reshaped) {
            // Its one element is the first, whatever extents the source is known to have.
            let origin = vec![self.b.index(0); source.rank()?];
            return self.read_stored(source, source, &origin);
        }
        self.read_stored(source, reshaped, index)
    }

    /// The index in `data` for one point of a gather or a scatter.
    ///
    /// Along each axis of `data`, it either follows an axis of the point, or is the element at that
    /// point of the next tensor of `indices`.
    pub(super) fn indexed_by(
        &mut self,
        data: Val<'b>,
        indices: &[Val<'b>],
        follows: &[Option<usize>],
        wrap: bool,
        point: &[Val<'b>],
    ) -> Result<Vec<Val<'b>>> {
        let mut indices = indices.iter();
        let mut index = Vec::new();
        for (&followed, extent) in follows.iter().zip(extents(data)) {
            if let Some(axis) = followed {
                // The op's rule has checked that this axis is no longer than that of the data.
                index.push(point[axis]);
                continue;
            }
            let tensor = *indices.next().expect("each axis that follows none has its indices");
            let given = self.element(tensor, point)?;
            index.push(self.bounds_checked(given, extent, wrap));
        }
        Ok(index)
    }

    /// An index that comes from data, behind a check that fails the run unless it is below `extent`
    /// and not negative. With `wrap`, a negative one first counts from the end.
    fn bounds_checked(&self, given: Val<'b>, extent: Val<'b>, wrap: bool) -> Val<'b> {
        let index = if wrap { given.less(0).select(given + extent, given) } else { given };
        // The builder can prove the two signed comparisons from ranges, but not the unsigned one.
        let is_proved_inside = (index.greater_equal(0) & index.less(extent)).as_int() == Some(1);
        if !is_proved_inside {
            // One comparison does for both, since a negative index is a large unsigned one.
            let is_inside = index.bitcast(ElementType::U64).less(extent.bitcast(ElementType::U64));
            let check = Op::Check { message: INDEX_OUT_OF_RANGE.into() };
            self.b.emit(check, &[is_inside, given, extent], vec![], &[]);
        }
        index
    }

    fn reduce(
        &mut self,
        terms: Val<'b>,
        combine: Elementwise,
        axes: &[usize],
        index: &[Val<'b>],
    ) -> Result<Val<'b>> {
        let extents = extents(terms);
        let sizes: Vec<_> = axes.iter().map(|&axis| extents[axis]).collect();
        self.fold(combine, &sizes, |this, reduced_index| {
            let mut term_index = index.to_vec();
            for (&axis, &along) in axes.iter().zip(reduced_index) {
                term_index.insert(axis, along);
            }
            this.element(terms, &term_index)
        })
    }

    fn dot(&mut self, left: Val<'b>, right: Val<'b>, index: &[Val<'b>]) -> Result<Val<'b>> {
        let (batch, &[row, column]) = index.split_last_chunk().expect("a product is of matrices");
        let depth = left.dim(index.len() - 1);
        // With one term there is no sum, and the product would be fused into an addition outside
        // the op.
        let is_contracted = left.element()?.is_float() && !is_unit(depth);
        let multiply = if is_contracted { Elementwise::MulContract } else { Elementwise::Mul };
        self.fold(Elementwise::Add, &[depth], |this, term| {
            let from_row = this.element(left, &[batch, &[row, term[0]]].concat())?;
            let from_column = this.element(right, &[batch, &[term[0], column]].concat())?;
            Ok(from_row.map2(multiply, from_column))
        })
    }

    /// Reads the nearest element, which exists, and chooses between it and the fill.
    fn padded(&mut self, operands: &[Val<'b>], index: &[Val<'b>]) -> Result<Val<'b>> {
        let (&[source, fill], amounts) = operands.split_first_chunk().expect("a pad has a fill");
        let mut is_inside = self.b.boolean(true);
        let mut nearest = index.to_vec();
        for (axis, &[low, high]) in amounts.as_chunks().0.iter().enumerate() {
            if low.as_int() != Some(0) || high.as_int() != Some(0) {
                let shifted = index[axis] - low;
                nearest[axis] = shifted.clamp(0, source.dim(axis) - 1);
                is_inside = is_inside & nearest[axis].equal(shifted);
            }
        }
        Ok(is_inside.select(self.element(source, &nearest)?, fill))
    }
}
