//! The ops that rearrange elements.

use super::guards;
use crate::builder::{Result, Val};
use crate::ops::definition::{
    Control, Definition, Effects, Mapping, OperandUse, ResultOwner, Typing, attributes,
    with_static_shapes,
};
use crate::ops::draft::{Draft, Outcome};
use crate::ops::operands::Operands;
use crate::{Func, Level, Op, OpId, ensure};

/// The same elements in row-major order.
pub static RESHAPE: Definition = Definition {
    name: "core.reshape",
    signature: "(x, sizes..) -> tensor",
    levels: Level::TENSORS,
    effects: Effects::Pure(with_static_shapes),
    mapping: Mapping::View,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(reshape),
};

fn reshape<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    let (&[x], sizes) = draft.leading()?;
    let b = draft.builder;
    let before = x.count();
    guards::are_sizes(sizes, "an extent of the new shape")?;
    // With both shapes within the limits, neither count has wrapped.
    guards::is_shape(sizes)?;
    let after = b.product(sizes);
    if before != after {
        let shape = vec!["{}"; sizes.len()].join(", ");
        let message =
            format!("cannot reshape {{}} elements to [{shape}]: the number of elements differs");
        b.check(before.equal(after), &message, &b.joined(&[before], sizes))?;
    }
    match x.source_of(&Op::Reshape) {
        Some(inner) if inner.extents()?[..] == *sizes => Ok(Outcome::Folded(inner)),
        _ => unless_same_shape(x, sizes),
    }
}

/// Repeats `x` along new axes and those of extent 1. Axes align at the end.
pub static BROADCAST: Definition = Definition {
    name: "core.broadcast",
    signature: "(x, sizes..) -> tensor",
    levels: Level::TENSORS,
    effects: Effects::Pure(with_static_shapes),
    mapping: Mapping::View,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(broadcast),
};

fn broadcast<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    let (&[x], sizes) = draft.leading()?;
    guards::are_sizes(sizes, "an extent to broadcast to")?;
    ensure!(x.rank()? <= sizes.len(), "cannot broadcast {} to rank {}", x.ty(), sizes.len());
    let extents = x.extents()?;
    for (&extent, &size) in extents.iter().rev().zip(sizes.iter().rev()) {
        if extent != size {
            let fits = extent.equal(1) | extent.equal(size);
            draft.builder.check(fits, "cannot broadcast an extent of {} to {}", &[extent, size])?;
        }
    }
    unless_same_shape(x, sizes)
}

/// Axis `i` of the result is axis `perm[i]` of `x`.
pub static TRANSPOSE: Definition = Definition {
    name: "core.transpose",
    signature: "(x) -> tensor",
    levels: Level::TENSORS,
    effects: Effects::Pure(with_static_shapes),
    mapping: Mapping::View,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(transpose),
};

fn transpose<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    attributes!(Op::Transpose { perm } = draft.op);
    let &[x] = draft.exactly()?;
    let extents = x.extents()?;
    let has_every_axis = (0..extents.len()).all(|axis| perm.contains(&axis));
    ensure!(
        perm.len() == extents.len() && has_every_axis,
        "{perm:?} is not a permutation of the axes of {}",
        x.ty()
    );
    if perm.is_sorted() {
        return Ok(Outcome::Folded(x));
    }
    let permuted = draft.builder.collect(perm.iter().map(|&axis| extents[axis]));
    Ok(Outcome::Tensor(x.element()?, permuted))
}

/// Position `i` along `axis` reads `start + i * step`, which must be in range.
pub static SLICE: Definition = Definition {
    name: "core.slice",
    signature: "(x, start, size, step) -> tensor",
    levels: Level::TENSORS,
    effects: Effects::Pure(with_constant_positions),
    mapping: Mapping::View,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(slice),
};

/// Where the shapes and the positions are all constants, the rule has seen that they are in range.
fn with_constant_positions(func: &Func, id: OpId) -> bool {
    let mut positions = func.operands(id)[1..].iter();
    positions.all(|&position| func.constant(position).is_some()) && with_static_shapes(func, id)
}

fn slice<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    attributes!(&Op::Slice { axis } = draft.op);
    let &[x, start, size, step] = draft.exactly()?;
    let b = draft.builder;
    guards::has_axis(x, axis)?;
    guards::are_indices(&[start, step])?;
    guards::are_sizes(&[size], "the size of a slice")?;
    let mut extents = x.extents()?;
    let extent = extents[axis];
    extents[axis] = size;

    let is_in_order = step.as_int() == Some(1) || size.as_int() == Some(1);
    let is_whole = size == extent && start.as_int() == Some(0);
    if is_whole && is_in_order {
        return Ok(Outcome::Folded(x));
    }

    let last = start + guards::reach(size, step)?;
    let is_inside = |position: Val<'b>| position.greater_equal(0) & position.less(extent);
    let fits = size.equal(0) | (is_inside(start) & is_inside(last));
    let message = "a slice of {} from position {} is out of range for an extent of {}";
    b.check(fits, message, &[size, start, extent])?;
    // Only by standing still can a slice be longer than its operand.
    if step.not_equal(0).as_int() == Some(1) {
        b.assume_shape(&extents);
    } else {
        guards::is_shape(&extents)?;
    }
    Ok(Outcome::Tensor(x.element()?, extents))
}

/// Repeats `x` along each axis: position `i` reads `i % extent`.
pub static TILE: Definition = Definition {
    name: "core.tile",
    signature: "(x, repeats..) -> tensor",
    levels: Level::TENSORS,
    effects: Effects::Pure(with_static_shapes),
    mapping: Mapping::View,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(tile),
};

fn tile<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    let (&[x], repeats) = draft.leading()?;
    let rank = x.rank()?;
    ensure!(
        repeats.len() == rank,
        "needs one repeat per axis, but has {} for rank {rank}",
        repeats.len()
    );
    guards::are_sizes(repeats, "a repeat")?;
    let mut extents = x.extents()?;
    for (extent, &repeat) in extents.iter_mut().zip(repeats) {
        *extent = guards::scaled_size(*extent, repeat, "a tiled extent")?;
    }
    unless_same_shape(x, &extents)
}

/// `axis` becomes the two axes `count, size`, whose position `i, j` reads `i * stride + j *
/// dilation`, which must be in range.
pub static WINDOW: Definition = Definition {
    name: "core.window",
    signature: "(x, count, size, stride, dilation) -> tensor",
    levels: Level::TENSORS,
    effects: Effects::Pure(with_constant_positions),
    mapping: Mapping::View,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(window),
};

fn window<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    attributes!(&Op::Window { axis } = draft.op);
    let &[x, count, size, stride, dilation] = draft.exactly()?;
    guards::has_axis(x, axis)?;
    guards::are_sizes(&[count, size], "the number or size of the windows")?;
    guards::are_sizes(&[stride, dilation], "a stride or dilation")?;
    let last = guards::reach(count, stride)? + guards::reach(size, dilation)?;
    let mut extents = x.extents()?;
    let fits = count.equal(0) | size.equal(0) | last.less(extents[axis]);
    let message = "a window reaches position {}, out of range for an extent of {}";
    draft.builder.check(fits, message, &[last, extents[axis]])?;
    extents.splice(axis..=axis, [count, size]);
    guards::is_shape(&extents)?;
    Ok(Outcome::Tensor(x.element()?, extents))
}

/// Surrounds `x` with the scalar `fill`, by a pair of non-negative amounts per axis.
pub static PAD: Definition = Definition {
    name: "core.pad",
    signature: "(x, fill, low, high, ..) -> tensor",
    levels: Level::TENSORS,
    effects: Effects::Pure(with_static_shapes),
    mapping: Mapping::Generated,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(pad),
};

fn pad<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    let (&[x, fill], amounts) = draft.leading()?;
    guards::same_element(x, fill)?;
    ensure!(fill.rank()? == 0, "the fill value must be a scalar, not {}", fill.ty());
    let rank = x.rank()?;
    ensure!(
        amounts.len() == 2 * rank,
        "needs two amounts per axis, but has {} for rank {rank}",
        amounts.len()
    );
    guards::are_sizes(amounts, "an amount of padding")?;
    let mut extents = x.extents()?;
    for (extent, sides) in extents.iter_mut().zip(amounts.chunks(2)) {
        *extent = *extent + sides[0] + sides[1];
    }
    guards::are_sizes(&extents, "a padded extent")?;
    unless_same_shape(x, &extents)
}

/// Joins one tensor or more along `axis`.
pub static CONCAT: Definition = Definition {
    name: "core.concat",
    signature: "(x..) -> tensor",
    levels: Level::TENSORS,
    effects: Effects::Pure(with_static_shapes),
    mapping: Mapping::Opaque,
    operands: OperandUse::Borrows,
    results: ResultOwner::Itself,
    control: Control::Sequential,
    typing: Typing::Rule(concat),
};

/// This many extents can be added to another without wrapping.
const EXTENTS_PER_CHECK: usize = 64;

fn concat<'b>(draft: &mut Draft<'_, 'b>) -> Result<Outcome<'b>> {
    attributes!(&Op::Concat { axis } = draft.op);
    let (&[first], others) = draft.leading()?;
    guards::has_axis(first, axis)?;
    let mut extents = first.extents()?;
    let mut total = first.dim(axis);
    for (joined, &part) in (1..).zip(others) {
        guards::same_element(first, part)?;
        ensure!(
            part.rank()? == extents.len(),
            "cannot join {} and {}: their ranks differ",
            first.ty(),
            part.ty()
        );
        // The other axes must agree, and this one does trivially.
        extents[axis] = part.dim(axis);
        extents =
            guards::same_extents(draft.builder, &extents, &part.extents()?, "the tensors to join")?;
        total = total + part.dim(axis);
        if joined % EXTENTS_PER_CHECK == 0 {
            guards::are_sizes(&[total], "the joined extent")?;
        }
    }
    extents[axis] = total;
    guards::are_sizes(&[total], "the joined extent")?;
    guards::is_shape(&extents)?;

    let mut not_empty = draft.operands.iter().filter(|part| part.dim(axis).as_int() != Some(0));
    if let Some(&only) = not_empty.next()
        && not_empty.next().is_none()
    {
        return Ok(Outcome::Folded(only));
    }
    Ok(Outcome::Tensor(first.element()?, extents))
}

/// The result of a view that changes nothing exactly when it keeps the shape.
fn unless_same_shape<'b>(x: Val<'b>, extents: &[Val<'b>]) -> Result<Outcome<'b>> {
    let extents = x.builder().collect(extents.iter().map(|extent| extent.resolved()));
    if x.extents()? == extents {
        return Ok(Outcome::Folded(x));
    }
    guards::is_shape(&extents)?;
    Ok(Outcome::Tensor(x.element()?, extents))
}
