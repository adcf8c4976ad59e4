//! Turns the `core` ops that have a library kernel into calls of it, as its row in
//! [`tenon_ir::ops::library`] says. Views of a strided input become strides, and an elementwise
//! consumer becomes the epilogue.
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
use tenon_ir::ops::kernel::call::Callee;
use tenon_ir::ops::library;
use tenon_ir::{Op, Region, Type};

use super::access::Layout;
use super::elements::{Emitter, Home};
use super::plan::Fate;
use super::views::{self, declared_type, extents, position, static_count};

/// A matrix product of at most this many multiply-adds is a loop in its consumer's kernel.
const MAX_INLINE_WORK: i64 = 512;

/// The call of a library kernel that computes a value.
pub(super) struct LibraryCall<'b> {
    callee: Callee,
    inputs: Vec<Val<'b>>,
    /// The indices and then the scalars.
    scalars: Vec<Val<'b>>,
}

impl<'b> LibraryCall<'b> {
    /// `None` if the value is computed by generated code.
    pub(super) fn of(value: Val<'b>) -> Option<Self> {
        let (op, operands) = value.producer()?;
        if is_tiny_product(&op, &operands, value) {
            return None;
        }
        let callee = Callee::new(op)?;
        let mut inputs = (callee.kernel().arguments)(operands);
        let scalars = inputs.split_off(callee.kernel().inputs.len());
        Some(Self { callee, inputs, scalars })
    }

    /// The tensors that the kernel reads, and the layout in which it needs each.
    pub(super) fn inputs(&self) -> impl Iterator<Item = (Val<'b>, Layout)> {
        let layouts = self.callee.kernel().inputs.iter().map(|input| match input.layout {
            library::Layout::RowMajor => Layout::RowMajor,
            library::Layout::Strided => Layout::Strided,
        });
        self.inputs.iter().copied().zip(layouts)
    }

    pub(super) fn takes_epilogue(&self) -> bool {
        self.callee.kernel().takes_epilogue
    }
}

/// Whether an op is a matrix product that costs less as a loop than a call does.
fn is_tiny_product(op: &Op, operands: &[Val], result: Val) -> bool {
    if *op != Op::MatMul {
        return false;
    }
    let depth = extents(operands[0]).last().and_then(|depth| depth.as_int());
    match (static_count(result), depth) {
        (Some(count), Some(depth)) => count.saturating_mul(depth) <= MAX_INLINE_WORK,
        _ => false,
    }
}

impl<'b> Emitter<'_, 'b> {
    /// Computes `value` into the memory of `result`, which is either that or an elementwise
    /// function of it.
    pub(super) fn library_call(&self, value: Val<'b>, result: Val<'b>) -> Result<Val<'b>> {
        let Some(call) = LibraryCall::of(value) else {
            return self.compute(value, &[]);
        };
        let mut operands = vec![self.empty(result)];
        for (input, layout) in call.inputs() {
            if layout == Layout::Strided {
                operands.extend(self.memory_and_strides(input));
            } else {
                operands.push(input);
            }
        }
        operands.extend(call.scalars);
        let mut regions = Vec::new();
        if result != value {
            regions.push(self.epilogue(value, result)?);
        }
        self.b.at(&views::loc_of(value), || {
            let op = Op::LibraryCall { callee: call.callee };
            let id = self.b.emit(op, &operands, vec![declared_type(result)], &regions);
            Ok(self.b.results(id)[0])
        })
    }

    /// The memory at a tensor's first element, and then the step to the next element along each
    /// axis.
    fn memory_and_strides(&self, tensor: Val<'b>) -> Vec<Val<'b>> {
        let origin = vec![self.b.index(0); extents(tensor).len()];
        let (memory, offset) = self.locate(tensor, origin.clone());
        let mut strides = Vec::new();
        for axis in 0..origin.len() {
            let mut neighbour = origin.clone();
            neighbour[axis] = self.b.index(1);
            let (_, position) = self.locate(tensor, neighbour);
            strides.push(position - offset);
        }
        let first = if memory == tensor { tensor } else { self.view(memory, offset, tensor) };
        [vec![first], strides].concat()
    }

    /// The stored tensor behind a chain of views, and an element's position in it.
    fn locate(&self, mut tensor: Val<'b>, mut index: Vec<Val<'b>>) -> (Val<'b>, Val<'b>) {
        while self.plan.fate(tensor) == Some(Fate::Inline)
            && let Some((op, operands)) = tensor.producer()
        {
            let Some(source_index) = views::source_index(&op, &operands, tensor, &index) else {
                // A reshape that merges axes keeps each element's position.
                return (operands[0], position(self.b, &index, &extents(tensor)));
            };
            tensor = operands[0];
            index = source_index;
        }
        (tensor, position(self.b, &index, &extents(tensor)))
    }

    /// The region that turns one element of `computed` into that of `result`, in place.
    fn epilogue(&self, computed: Val<'b>, result: Val<'b>) -> Result<Region> {
        let argument_types = [Type::index(), Type::index(), declared_type(result)];
        let (region, _) = self.body(&argument_types, |args| {
            let index = unflattened(args[0], args[1], &extents(result));
            for tensor in [computed, result] {
                self.homes.borrow_mut().insert(tensor, Home::Whole(args[2]));
            }
            self.compute_and_store(result, &index)?;
            Ok(vec![])
        })?;
        Ok(region)
    }
}

/// The index of an element, given its place in the matrix whose columns are the last axis.
fn unflattened<'b>(mut row: Val<'b>, column: Val<'b>, extents: &[Val<'b>]) -> Vec<Val<'b>> {
    let mut index = vec![column];
    for &extent in extents[1..extents.len() - 1].iter().rev() {
        // With remainders written as differences, the divisions cancel wherever the index is
        // flattened again.
        let outer = row / extent;
        index.push(row - outer * extent);
        row = outer;
    }
    index.push(row);
    index.reverse();
    index
}
