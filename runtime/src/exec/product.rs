//! `kernel.matmul` and `kernel.conv` as compiled code calls them: planned ahead where all is
//! static, else on each call.
//!
//! The *sizes* of a product are the extents of its destination and of its two operands, which all
//! have one rank, and then the op's index operands: the strides of both matrices, or those of the
//! weights and the low padding.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::OnceLock;

use smallvec::SmallVec;
use tenon_element::ElementType;

use super::context::Context;
use super::heap::Kind;
use super::parallel::Fork;
use crate::conv::{Conv, Convolution, Filter, FilterShape, Weights};
use crate::gemm::layout::span;
use crate::gemm::{self, Call, Error, Gemm, Output, Packed, Rhs, ShouldStop};
use crate::host::RunError;

type Sizes<T> = SmallVec<[T; 8]>;

/// A plan that may take more is made by each run, and counts against its memory limit.
const SMALL_PLAN_BYTES: usize = 64 << 10;

/// Which product, and all about it but its sizes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    /// The element types of the two operands and the destination.
    MatMul([ElementType; 3]),
    Conv {
        element: ElementType,
        strides: Vec<usize>,
        dilations: Vec<usize>,
        groups: usize,
        transposed: bool,
        allows_winograd: bool,
    },
}

/// A constant right operand in the layout that the kernels read. Clones share it.
#[derive(Clone, Debug)]
pub enum PackedWeights {
    Matrix(Packed),
    Filter(Filter),
}

impl Operation {
    /// Packs the weights that start at element `offset` of `bytes`; `None` if they are not all
    /// there, or do not fit.
    pub fn pack(
        &self,
        bytes: &[u8],
        offset: i64,
        shape: &[i64],
        strides: &[i64],
        zero: i32,
    ) -> Option<PackedWeights> {
        let shape = unsigned(shape);
        let strides = signed(strides);
        let size = match self {
            Self::MatMul([_, element, _]) | Self::Conv { element, .. } => element.size(),
        };
        let lowest = (offset as isize)
            .checked_mul(size as isize)?
            .checked_add(span(&shape, &strides, size).ok()?.start)?;
        let bytes = bytes.get(usize::try_from(lowest).ok()?..)?;
        match *self {
            Self::MatMul(types) => {
                Packed::new(types, &shape, &strides, bytes, zero).ok().map(PackedWeights::Matrix)
            }
            Self::Conv { element, groups, transposed, .. } => {
                Filter::new(&filter_shape(element, transposed, groups, &shape), &strides, bytes)
                    .ok()
                    .map(PackedWeights::Filter)
            }
        }
    }
}

/// One `kernel.matmul` or `kernel.conv` of a compiled function.
#[derive(Debug)]
pub struct Product {
    operation: Operation,
    rank: usize,
    weights: Option<PackedWeights>,
    plan: Option<Plan>,
    /// The function to call on each finished block.
    epilogue: Option<usize>,
}

#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "boxing would allocate on each call that plans")]
enum Plan {
    MatMul(Gemm),
    Conv(Conv),
}

/// The sizes of a product, taken apart.
struct Shapes {
    output: Sizes<usize>,
    lhs: Sizes<usize>,
    rhs: Sizes<usize>,
    /// The strides of both matrices, or those of the weights and the low padding.
    indices: [Sizes<isize>; 2],
}

impl Shapes {
    fn new(rank: usize, sizes: &[i64]) -> Self {
        let [output, lhs, rhs] = [0, 1, 2].map(|index| unsigned(&sizes[index * rank..][..rank]));
        Self {
            output,
            lhs,
            rhs,
            indices: [signed(&sizes[3 * rank..4 * rank]), signed(&sizes[4 * rank..])],
        }
    }
}

/// What compiled code passes for one call. The sizes follow, unless the product is planned.
#[repr(C)]
pub(super) struct Operands {
    destination: *mut u8,
    lhs: *const u8,
    rhs: *const u8,
    zero_points: [i64; 2],
}

impl Product {
    /// `sizes` are given if all are static.
    pub fn new(
        operation: Operation,
        rank: usize,
        weights: Option<PackedWeights>,
        sizes: Option<&[i64]>,
        epilogue: Option<usize>,
    ) -> Self {
        let product = Self { operation, rank, weights, plan: None, epilogue };
        let sizes = sizes.filter(|sizes| {
            !product.is_empty(sizes) && product.plan_bytes(sizes) <= SMALL_PLAN_BYTES
        });
        // What cannot be planned is an error only if it runs.
        Self { plan: sizes.and_then(|sizes| product.plan(sizes, None).ok()), ..product }
    }

    /// Whether a call need not pass its sizes.
    pub fn is_planned(&self) -> bool {
        self.plan.is_some()
    }

    /// Whether the destination has no elements. The operands may then be of any size, even too
    /// large to plan for.
    fn is_empty(&self, sizes: &[i64]) -> bool {
        sizes[..self.rank].contains(&0)
    }

    fn plan_bytes(&self, sizes: &[i64]) -> usize {
        match self.operation {
            Operation::MatMul(_) => 0,
            Operation::Conv { .. } => self.convolution(&Shapes::new(self.rank, sizes)).plan_bytes(),
        }
    }

    fn plan(&self, sizes: &[i64], should_stop: Option<ShouldStop>) -> Result<Plan, Error> {
        let shapes = Shapes::new(self.rank, sizes);
        let Operation::MatMul(types) = self.operation else {
            return Conv::new(&self.convolution(&shapes), should_stop).map(Plan::Conv);
        };
        let product = gemm::Product {
            types,
            batch: &shapes.output[..self.rank - 2],
            m: shapes.output[self.rank - 2],
            n: shapes.output[self.rank - 1],
            k: shapes.lhs[self.rank - 1],
            lhs_strides: &shapes.indices[0],
            rhs: match &self.weights {
                Some(PackedWeights::Matrix(packed)) => Rhs::Packed(packed),
                _ => Rhs::Strided(&shapes.indices[1]),
            },
        };
        Gemm::new(&product).map(Plan::MatMul)
    }

    fn convolution<'a>(&'a self, shapes: &'a Shapes) -> Convolution<'a> {
        let Operation::Conv {
            element,
            ref strides,
            ref dilations,
            groups,
            transposed,
            allows_winograd,
        } = self.operation
        else {
            unreachable!("a matrix product is no convolution")
        };
        Convolution {
            filter: filter_shape(element, transposed, groups, &shapes.rhs),
            batch: shapes.output[0],
            input: &shapes.lhs[1..self.rank - 1],
            output: &shapes.output[1..self.rank - 1],
            strides,
            dilations,
            low: &shapes.indices[1],
            weights: match &self.weights {
                Some(PackedWeights::Filter(filter)) => Weights::Packed(filter),
                _ => Weights::Strided(&shapes.indices[0]),
            },
            allows_winograd,
        }
    }

    fn size_count(&self) -> usize {
        match self.operation {
            Operation::MatMul(_) => 5 * self.rank,
            Operation::Conv { .. } => 5 * self.rank - 2,
        }
    }
}

macro_rules! with_plan {
    ($plan:expr, |$inner:ident| $body:expr) => {
        match $plan {
            Plan::MatMul($inner) => $body,
            Plan::Conv($inner) => $body,
        }
    };
}

impl Context {
    /// Runs a product, and returns the site at which it failed, or 0.
    #[inline]
    pub(super) fn multiply(
        &mut self,
        product: &Product,
        operands: *const Operands,
        captures: *const u64,
    ) -> usize {
        // SAFETY: compiled code passes the operands and, where there is no plan, the sizes after
        // them.
        let (operands, sizes) = unsafe {
            let count = if product.is_planned() { 0 } else { product.size_count() };
            (&*operands, std::slice::from_raw_parts(operands.add(1).cast::<i64>(), count))
        };
        let outcome = match &product.plan {
            Some(plan) => self.run_plan(plan, operands, product.epilogue, captures),
            None => self.plan_and_run(product, sizes, operands, captures),
        };
        outcome.unwrap_or_else(|error| self.first_failure(0, Some(error)))
    }

    fn plan_and_run(
        &mut self,
        product: &Product,
        sizes: &[i64],
        operands: &Operands,
        captures: *const u64,
    ) -> Result<usize, RunError> {
        if product.is_empty(sizes) {
            return Ok(0);
        }
        // A plan has memory of its own. This block, which nothing touches, stands for that in the
        // run's count.
        let plan_bytes = product.plan_bytes(sizes);
        let reserved = (plan_bytes > SMALL_PLAN_BYTES)
            .then(|| self.heap.allocate(plan_bytes, Kind::Bytes))
            .transpose()?;
        let controls = self.environment().controls;
        let stop = OnceLock::new();
        let should_stop = || controls.poll().map_err(|error| stop.set(error)).is_err();
        let outcome = match &product.plan(sizes, controls.can_stop().then_some(&should_stop)) {
            Ok(plan) => self.run_plan(plan, operands, product.epilogue, captures),
            Err(error) => Err(stop.into_inner().unwrap_or_else(|| explain(*error))),
        };
        self.heap.release(reserved);
        outcome
    }

    fn run_plan(
        &mut self,
        plan: &Plan,
        operands: &Operands,
        epilogue: Option<usize>,
        captures: *const u64,
    ) -> Result<usize, RunError> {
        let controls = self.environment().controls;
        let threads = self.environment().threads;
        let scratch_size = with_plan!(plan, |plan| plan.scratch_bytes(threads));
        let scratch = (scratch_size > 0)
            .then(|| self.heap.allocate(scratch_size, Kind::Bytes))
            .transpose()?;
        let stop = OnceLock::new();
        let should_stop = || controls.poll().map_err(|error| stop.set(error)).is_err();
        let mut failure = None;
        let mut run = |fork: Option<&Fork>| {
            let finish = fork.map(|fork| {
                |worker, rows: Range<usize>, columns: Range<usize>| {
                    fork.call(worker, [rows.start, rows.end, columns.start, columns.end])
                }
            });
            // SAFETY: the operands hold what their sizes and strides reach, and the scratch block
            // is this call's.
            let outcome = with_plan!(plan, |plan| plan.run(unsafe {
                Call {
                    lhs: reach(operands.lhs, plan.lhs_span()),
                    rhs: reach(operands.rhs, plan.rhs_span()),
                    output: Output::from_raw_parts(operands.destination, plan.output_bytes()),
                    scratch: scratch.map_or(&mut [], |block| {
                        std::slice::from_raw_parts_mut(
                            block.payload::<MaybeUninit<u8>>(),
                            scratch_size,
                        )
                    }),
                    zero_points: operands.zero_points.map(|zero| zero as i32),
                    threads,
                    epilogue: finish.as_ref().map(|finish| finish as gemm::Epilogue),
                    should_stop: controls.can_stop().then_some(&should_stop),
                }
            }));
            if let Err(error) = outcome {
                failure = Some(error);
            }
        };
        let site = match epilogue {
            Some(function) => self.fork(function, captures, |fork| run(Some(fork))),
            None => {
                run(None);
                0
            }
        };
        self.heap.release(scratch);
        match failure {
            Some(error) if site == 0 => Err(stop.into_inner().unwrap_or_else(|| explain(error))),
            _ => Ok(site),
        }
    }
}

/// # Safety
/// The bytes of `span`, counted from `first`, must be valid.
unsafe fn reach<'a>(first: *const u8, span: Range<isize>) -> &'a [u8] {
    if span.is_empty() {
        &[]
    } else {
        // SAFETY: the caller vouches for a span that is not empty.
        unsafe { std::slice::from_raw_parts(first.offset(span.start), span.len()) }
    }
}

#[cold]
fn explain(error: Error) -> RunError {
    match error {
        Error::TooLarge | Error::OutOfMemory => RunError::OutOfMemory(error.to_string()),
        _ => RunError::Failed(error.to_string()),
    }
}

fn filter_shape(
    element: ElementType,
    transposed: bool,
    groups: usize,
    weights: &[usize],
) -> FilterShape<'_> {
    let (kernel, channels) = weights.split_at(weights.len() - 2);
    let [input_groups, output_groups] = if transposed { [1, groups] } else { [groups, 1] };
    let input_channels = channels[0].saturating_mul(input_groups);
    let output_channels = channels[1].saturating_mul(output_groups);
    FilterShape { element, transposed, kernel, input_channels, output_channels, groups }
}

fn unsigned(sizes: &[i64]) -> Sizes<usize> {
    sizes.iter().map(|&size| size as usize).collect()
}

fn signed(sizes: &[i64]) -> Sizes<isize> {
    sizes.iter().map(|&size| size as isize).collect()
}
