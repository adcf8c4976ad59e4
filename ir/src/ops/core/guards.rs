//! Preconditions that several rules share. Each costs nothing where it can be proved, and emits a
//! `core.check` where it cannot.

use crate::analysis::Range;
use crate::builder::{Builder, Error, Result, Val, Vals};
use crate::limits::{MAX_EXTENT, MAX_VOLUME};
use crate::{ElementType, ensure};

/// Distances within these bounds can be added to each other and to an extent without wrapping.
const SAFE_DISTANCES: Range = Range::between(-(1 << 61), 1 << 61);

pub(in crate::ops) fn are_indices(values: &[Val]) -> Result<()> {
    let Some(other) = values.iter().find(|value| !value.is_index()) else {
        return Ok(());
    };
    // A value of unknown rank may yet turn out to be an index.
    other.rank()?;
    Err(Error::invalid(format!("expected a tensor<i64>, found {}", other.ty())))
}

/// Each is an index that could be an extent. `what` names one in messages.
pub(in crate::ops) fn are_sizes(sizes: &[Val], what: &str) -> Result<()> {
    are_indices(sizes)?;
    for &size in sizes {
        let b = size.builder();
        let range = b.range(size);
        if range.least < 0 {
            b.check(size.greater_equal(0), &format!("{what} is negative: {{}}"), &[size])?;
        }
        if range.most > MAX_EXTENT.into() {
            b.check(size.less_equal(MAX_EXTENT), &format!("{what} is too large: {{}}"), &[size])?;
        }
    }
    Ok(())
}

/// Sizes, as by [`are_sizes`], are together the shape of a tensor: their volume is within the
/// limit.
pub(in crate::ops) fn is_shape(sizes: &[Val]) -> Result<()> {
    let Some(b) = sizes.first().map(|size| size.builder()) else {
        return Ok(());
    };
    if b.has_valid_volume(sizes) {
        return Ok(());
    }
    let mut statics = Vec::new();
    let mut dynamics = Vec::new();
    let mut spelled = Vec::new();
    for size in sizes {
        if let Some(known) = size.as_int() {
            statics.push(known);
            spelled.push(known.to_string());
        } else {
            dynamics.push(size.resolved());
            spelled.push("{}".to_owned());
        }
    }
    let message = format!("shape [{}] is too large", spelled.join(", "));
    let Some(static_volume) = tenon_element::shape::volume(statics) else {
        return Err(Error::invalid(message.replace("{}", "?")));
    };

    // Dividing the limit cannot wrap, as multiplying the sizes could. In this order, shapes that
    // differ only in their static sizes or by a transposition share the divisions.
    let mut by_age = dynamics.clone();
    by_age.sort_by_key(|size| size.value());
    let last = by_age.pop().expect("static sizes alone are within the limit");
    let mut room = b.index(MAX_VOLUME);
    for size in by_age {
        room = room / size.max(1);
    }
    b.check(last.max(1).less_equal(room / static_volume), &message, &dynamics)?;
    b.assume_shape(sizes);
    Ok(())
}

/// The product of two sizes, which must be a size too. `what` names it in messages.
pub(in crate::ops) fn scaled_size<'b>(
    size: Val<'b>,
    factor: Val<'b>,
    what: &str,
) -> Result<Val<'b>> {
    let b = size.builder();
    if !b.range_of_product(size, factor).is_within(Range::EXTENT) {
        // Dividing the limit by a constant costs nothing when the model runs.
        let [bounded, divisor] =
            if size.as_int().is_some() { [factor, size] } else { [size, factor] };
        let fits = bounded.less_equal(b.index(MAX_EXTENT) / divisor.max(1));
        b.check(fits, &format!("{what} is too large: {{}} times {{}}"), &[size, factor])?;
    }
    let product = size * factor;
    b.bound(product, Range::EXTENT);
    Ok(product)
}

/// How far the last of `count` positions is from the first, if each is `step` on. `count` is a
/// size.
pub(in crate::ops) fn reach<'b>(count: Val<'b>, step: Val<'b>) -> Result<Val<'b>> {
    let b = count.builder();
    let steps = count - 1;
    if b.range_of_product(steps, step).is_within(SAFE_DISTANCES) {
        return Ok(steps * step);
    }
    // A longer step than any extent is as good as the longest, and has a magnitude, which the least
    // `i64` has not.
    let clamped = step.clamp(-MAX_EXTENT - 1, MAX_EXTENT + 1);
    let most_steps = b.index(MAX_EXTENT) / clamped.max(-clamped).max(1);
    b.check(
        steps.less_equal(most_steps),
        "{} steps of {} are out of range for any extent",
        &[steps, step],
    )?;
    Ok(steps * clamped)
}

pub(in crate::ops) fn has_axis(x: Val, axis: usize) -> Result<()> {
    ensure!(axis < x.rank()?, "axis {axis} is out of range for {}", x.ty());
    Ok(())
}

/// The element type that both have.
pub(in crate::ops) fn same_element(a: Val, b: Val) -> Result<ElementType> {
    ensure!(a.element()? == b.element()?, "the element types of {} and {} differ", a.ty(), b.ty());
    a.element()
}

/// Two lists of extents are equal; the result has the best known of each pair.
pub(in crate::ops) fn same_extents<'b>(
    b: &'b Builder,
    left: &[Val<'b>],
    right: &[Val<'b>],
    what: &str,
) -> Result<Vals<'b>> {
    ensure!(left.len() == right.len(), "{what} differ in rank: {} and {}", left.len(), right.len());
    for (&left, &right) in left.iter().zip(right) {
        if left != right {
            let message = format!("{what} differ in an extent: {{}} and {{}}");
            b.check(left.equal(right), &message, &[left, right])?;
        }
    }
    // Each check has unified its pair.
    Ok(b.collect(left.iter().map(|extent| extent.resolved())))
}

/// The extents that all of the tensors have.
pub(in crate::ops) fn same_shape<'b>(tensors: &[Val<'b>], what: &str) -> Result<Vals<'b>> {
    let mut extents = tensors[0].extents()?;
    for other in &tensors[1..] {
        let others = other.extents()?;
        if others != extents {
            extents = same_extents(other.builder(), &extents, &others, what)?;
        }
    }
    Ok(extents)
}
