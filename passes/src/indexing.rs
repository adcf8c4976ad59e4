//! Arithmetic on extents and indices, which several passes share.

use tenon_ir::build::{Builder, Result, Val};
use tenon_ir::{Dim, Op, TensorType, Type};
use tenon_runtime::target::Target;

/// Whether an extent is known to be 1. A *unit axis* has such an extent, and needs no loop.
pub(crate) fn is_unit(extent: Val) -> bool {
    extent.as_int() == Some(1)
}

/// The condition that an iteration space with these extents has any point.
pub(crate) fn all_positive<'b>(b: &'b Builder, extents: &[Val<'b>]) -> Val<'b> {
    extents.iter().fold(b.boolean(true), |all, extent| all & extent.greater(0))
}

/// The position of an element in row-major order.
pub(crate) fn row_major_position<'b>(
    b: &'b Builder,
    index: &[Val<'b>],
    extents: &[Val<'b>],
) -> Val<'b> {
    let Some((&first, rest)) = index.split_first() else {
        return b.index(0);
    };
    let mut position = first;
    for (&along, &extent) in rest.iter().zip(&extents[1..]) {
        position = position * extent + along;
    }
    position
}

/// The index of the element at a row-major position, in a shape of rank 1 or more.
pub(crate) fn delinearize<'b>(mut position: Val<'b>, extents: &[Val<'b>]) -> Vec<Val<'b>> {
    let mut index = Vec::new();
    for &extent in extents[1..].iter().rev() {
        // With remainders written as differences, the divisions cancel wherever the index is
        // linearised again.
        let outer = position / extent;
        index.push(position - outer * extent);
        position = outer;
    }
    index.push(position);
    index.reverse();
    index
}

/// A `kernel.view` of all of a tensor or a buffer, with other extents.
pub(crate) fn reshaped_view<'b>(memory: Val<'b>, extents: &[Val<'b>]) -> Result<Val<'b>> {
    let b = memory.builder();
    let dims = extents.iter().map(|extent| extent.as_int().map_or(Dim::Dynamic, Dim::Static));
    let shaped = TensorType::ranked(memory.element()?, dims);
    let is_buffer = matches!(b.func().ty(memory.value()), Type::Buffer(_));
    let ty = if is_buffer { Type::Buffer(shaped) } else { Type::Tensor(shaped) };
    Ok(b.emit_value(Op::View, &[&[memory, b.index(0)], extents].concat(), ty))
}

/// How many `f32`s a vector of a generated loop holds.
pub(crate) fn f32_lanes(target: Target) -> i64 {
    (target.loop_vector_bytes / size_of::<f32>()) as i64
}
