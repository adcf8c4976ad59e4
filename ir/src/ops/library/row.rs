//! What a row of the table of library kernels must say. No field has a default.

use smallvec::SmallVec;

use crate::builder::{Result, Val};
use crate::{Dim, ElementType, Op, TensorType, ensure};

/// How the runtime computes a `core` op.
///
/// A call has a destination, which the kernel fills in row-major order. Its *arguments* follow:
/// `inputs`, `indices` and `scalars`, in that order.
#[non_exhaustive]
pub struct Kernel {
    /// The tensors that it reads.
    pub inputs: &'static [Input],
    /// Indices that its plan depends on, as it does on extents and strides.
    pub indices: &'static [Scalars],
    /// Integers that each run of one plan may choose anew.
    pub scalars: &'static [Scalars],
    /// Whether it may ask for scratch memory, which counts against the run's limit. Its plan says
    /// how much, since that depends on the machine and the threads.
    pub takes_scratch: bool,
    /// Whether its result can be some [columns](crate::ops::kernel::call::Callee::columns) of a
    /// wider destination.
    pub writes_columns: bool,
    /// How it hands the blocks that it has finished to an epilogue.
    pub epilogue: Epilogue,
    /// Picks the arguments from the operands of the `core` op. It must build nothing.
    pub arguments: for<'b> fn(Vec<Val<'b>>) -> Vec<Val<'b>>,
    /// At most about how many multiply-adds each element of the result takes, given the number of
    /// elements in each operand. A costly op is not folded.
    pub(crate) work_per_element: fn(&[i64]) -> i64,
    /// Judges the attributes, and the types of the destination and the inputs.
    pub(crate) verify: fn(&CallTypes) -> Result<()>,
}

/// What a kernel can do with an *epilogue*: code that takes each finished block of its result while
/// that is still in cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Epilogue {
    /// It takes none.
    None,
    /// It may have one, which updates the destination.
    InPlace,
    /// It must have one. Each block is *staged* in scratch memory with elements of this type, and
    /// only the epilogue writes the destination, whose type may be another.
    Staged(ElementType),
}

/// A tensor that a kernel reads.
#[non_exhaustive]
pub struct Input {
    /// Its label in the text.
    pub name: &'static str,
    /// How it must lie in memory.
    pub layout: Layout,
    /// Whether a constant is rearranged once, at link time, into the form that the kernel reads
    /// best.
    pub is_packed: bool,
}

/// How the elements of an input lie in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// One after another, with the last axis varying fastest.
    RowMajor,
    /// A stride apart along each axis, so that a view needs no copy. The strides follow the input
    /// among the call's operands. They count elements, and may be negative or zero.
    Strided,
}

/// A group of scalar arguments of one type.
#[non_exhaustive]
pub struct Scalars {
    /// Its label in the text.
    pub name: &'static str,
    /// The type of each.
    pub(crate) element: fn(&CallTypes) -> ElementType,
    pub(crate) count: fn(&CallTypes) -> usize,
}

/// The op that a call computes, and the types of its memory. Each has a rank of 1 or more.
pub(crate) struct CallTypes<'a> {
    pub op: &'a Op,
    pub destination: &'a TensorType,
    /// One for each of [`Kernel::inputs`].
    pub inputs: SmallVec<[&'a TensorType; 2]>,
}

impl CallTypes<'_> {
    /// The destination's rank.
    pub fn rank(&self) -> usize {
        self.destination_dims().len()
    }

    pub fn destination_dims(&self) -> &[Dim] {
        self.destination.dims().expect("memory has a rank")
    }

    pub fn input_dims(&self, input: usize) -> &[Dim] {
        self.inputs[input].dims().expect("memory has a rank")
    }

    /// Requires the destination and all inputs to have one rank, of `least` or more.
    pub fn have_one_rank(&self, least: usize) -> Result<()> {
        let rank = self.rank();
        ensure!(rank >= least, "needs a destination of rank {least} or more");
        for input in 0..self.inputs.len() {
            let found = self.input_dims(input).len();
            ensure!(found == rank, "needs inputs of rank {rank}, not {found}");
        }
        Ok(())
    }

    /// Requires the destination and all inputs to have one element type, and gives it.
    pub fn one_element(&self) -> Result<ElementType> {
        let element = self.destination.element();
        for input in &self.inputs {
            let found = input.element();
            ensure!(found == element, "needs inputs of {element}, not {found}");
        }
        Ok(element)
    }
}

/// Requires extents, which messages call `what`, to be equal in pairs wherever both are static.
pub(super) fn extents_agree(first: &[Dim], second: &[Dim], what: &str) -> Result<()> {
    for (first, second) in first.iter().zip(second) {
        if let (Some(first), Some(second)) = (first.as_static(), second.as_static()) {
            ensure!(first == second, "has both {first} and {second} for {what}");
        }
    }
    Ok(())
}
