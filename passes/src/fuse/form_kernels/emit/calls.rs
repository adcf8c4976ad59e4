//! Calls of library kernels. Views of a strided input become strides, and an elementwise consumer
//! becomes the epilogue.
//!
//! ```mlir
//! %t = core.transpose %w {perm = [1, 0]} : tensor<32x64xf32>
//! %p = core.matmul %x, %t : tensor<96x64xf32>
//! %y = core.abs %p : tensor<96x64xf32>
//! ```
//!
//! becomes
//!
//! ```mlir
//! %0 = kernel.empty 96, 64 : tensor<96x64xf32>
//! %t = kernel.view %w, 0, 32, 64 : tensor<32x64xf32>
//! %y = kernel.call matmul into(%0) a(%x) a_strides(32, 1) b(%t) b_strides(1, 32)
//!     : tensor<96x64xf32> (%row, %column, %result: tensor<96x64xf32>) {
//!   // reads an element of %result, and writes back its absolute value
//! }
//! ```

use tenon_ir::build::{Result, Val};
use tenon_ir::ops::library::{Epilogue, Layout};
use tenon_ir::{Op, Region, Type};

use super::{Emitter, Storage};
use crate::fuse::form_kernels::library::LibraryCall;
use crate::fuse::form_kernels::plan::Materialization;
use crate::fuse::form_kernels::tensors::{declared_type, extents, loc_of, planned_op};
use crate::fuse::form_kernels::views::View;
use crate::indexing::{delinearize, row_major_position};

impl<'b> Emitter<'_, 'b> {
    /// Emits a call that writes `stored`, which is either its own result or an elementwise function
    /// of that. The memory is for `stored` alone, unless the call fills some columns of it.
    pub(super) fn library_call(
        &mut self,
        call: &LibraryCall<'b>,
        stored: Val<'b>,
        memory: Val<'b>,
    ) -> Result<Val<'b>> {
        let b = self.b;
        let mut operands = vec![memory];
        for (input, layout) in call.inputs() {
            match layout {
                Layout::RowMajor => operands.push(input),
                Layout::Strided => operands.extend(self.memory_and_strides(input)),
            }
        }
        operands.extend(&call.scalars);
        let mut regions = Vec::new();
        if let Epilogue::Staged(_) = call.callee.kernel().epilogue {
            regions.push(self.staged_epilogue(call.result, stored)?);
        } else if stored != call.result {
            regions.push(self.epilogue_in_place(call, stored, memory)?);
        }
        b.at(&loc_of(call.result), || {
            let op = Op::LibraryCall { callee: call.callee.clone() };
            Ok(b.results(b.emit(op, &operands, vec![declared_type(memory)], &regions))[0])
        })
    }

    /// The memory at a tensor's first element, and then the step to the next element along each
    /// axis.
    fn memory_and_strides(&self, tensor: Val<'b>) -> Vec<Val<'b>> {
        let origin = vec![self.b.index(0); extents(tensor).len()];
        let (memory, offset) = self.position_in_memory(tensor, origin.clone());
        let mut strides = Vec::new();
        for axis in 0..origin.len() {
            let mut neighbour = origin.clone();
            neighbour[axis] = self.b.index(1);
            let (_, position) = self.position_in_memory(tensor, neighbour);
            strides.push(position - offset);
        }
        let first = if memory == tensor { tensor } else { self.view(memory, offset, tensor) };
        [vec![first], strides].concat()
    }

    /// The stored tensor behind a chain of views, and an element's position in it.
    fn position_in_memory(
        &self,
        mut tensor: Val<'b>,
        mut index: Vec<Val<'b>>,
    ) -> (Val<'b>, Val<'b>) {
        while self.plan.materialization(tensor) == Some(Materialization::Inlined) {
            let (op, operands) = planned_op(tensor);
            let view = View::of(&op, &operands, tensor).expect("only views become strides");
            let Some(source_index) = view.source_index(&index) else {
                // A reshape that merges axes keeps each element's position.
                return (view.source, row_major_position(self.b, &index, &extents(tensor)));
            };
            tensor = view.source;
            index = source_index;
        }
        (tensor, row_major_position(self.b, &index, &extents(tensor)))
    }

    /// The region that turns one element of a call's result into that of `stored`, in place.
    fn epilogue_in_place(
        &mut self,
        call: &LibraryCall<'b>,
        stored: Val<'b>,
        memory: Val<'b>,
    ) -> Result<Region> {
        let first_column = call.callee.columns().map_or(0, |columns| columns.start as i64);
        let (region, _) = self.region(2, &[declared_type(memory)], |this, cell, destination| {
            let index = index_of_cell(stored, cell);
            let place = index_of_cell(stored, &[cell[0], cell[1] + first_column]);
            let computed = this.read(destination[0], &place)?;
            this.storage.insert(call.result, Storage::Register(computed));
            let element = this.compute(stored, &index)?;
            this.write(element, destination[0], &place);
            Ok(None)
        })?;
        Ok(region)
    }

    /// The region that is given one element of `computed`, and writes that of `stored`, which may
    /// be the same tensor.
    fn staged_epilogue(&mut self, computed: Val<'b>, stored: Val<'b>) -> Result<Region> {
        let types = [Type::scalar(computed.element()?), declared_type(stored)];
        let (region, _) = self.region(2, &types, |this, cell, arguments| {
            let index = index_of_cell(stored, cell);
            let mut element = arguments[0];
            if stored != computed {
                this.storage.insert(computed, Storage::Register(element));
                element = this.compute(stored, &index)?;
            }
            this.write(element, arguments[1], &index);
            Ok(None)
        })?;
        Ok(region)
    }
}

/// The index of an element, given its row and its column in the matrix whose columns are the
/// tensor's last axis.
fn index_of_cell<'b>(tensor: Val<'b>, cell: &[Val<'b>]) -> Vec<Val<'b>> {
    let extents = extents(tensor);
    let mut index = delinearize(cell[0], &extents[..extents.len() - 1]);
    index.push(cell[1]);
    index
}
