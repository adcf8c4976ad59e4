//! Rules for the ops that rearrange elements.

use super::{Outcome, guards};
use crate::builder::{Result, Val};
use crate::{Op, ensure};

/// This many extents can be added to another without wrapping.
const EXTENTS_PER_CHECK: usize = 64;

/// The result of a view that changes nothing exactly when it keeps the shape.
fn unless_same_shape<'b>(x: Val<'b>, extents: &[Val<'b>]) -> Result<Outcome<'b>> {
    let extents: Vec<_> = extents.iter().map(|extent| extent.resolved()).collect();
    if x.dims()? == extents {
        return Ok(Outcome::Same(x));
    }
    guards::is_shape(&extents)?;
    Ok(Outcome::Tensor(x.element()?, extents))
}

pub(super) fn reshape<'b>(x: Val<'b>, sizes: &[Val<'b>]) -> Result<Outcome<'b>> {
    let b = x.builder();
    let before = x.count();
    guards::are_sizes(sizes, "an extent of the new shape")?;
    // With both shapes within the limits, neither count has wrapped.
    guards::is_shape(sizes)?;
    let after = b.product(sizes);
    if before != after {
        let shape = vec!["{}"; sizes.len()].join(", ");
        let message =
            format!("cannot reshape {{}} elements to [{shape}]: the number of elements differs");
        b.check(before.equal(after), &message, &[&[before], sizes].concat())?;
    }
    match x.made_by(&Op::Reshape) {
        Some(inner) if inner[0].dims()? == sizes => Ok(Outcome::Same(inner[0])),
        _ => unless_same_shape(x, sizes),
    }
}

pub(super) fn broadcast<'b>(x: Val<'b>, sizes: &[Val<'b>]) -> Result<Outcome<'b>> {
    guards::are_sizes(sizes, "an extent to broadcast to")?;
    ensure!(
        x.rank()? <= sizes.len(),
        "cannot broadcast {} to rank {}",
        x.ty(),
        sizes.len()
    );
    for (extent, &size) in x
        .dims()?
        .into_iter()
        .rev()
        .zip(sizes.iter().rev())
        .filter(|(extent, size)| extent != *size)
    {
        x.builder().check(
            extent.equal(1) | extent.equal(size),
            "cannot broadcast an extent of {} to {}",
            &[extent, size],
        )?;
    }
    unless_same_shape(x, sizes)
}

pub(super) fn transpose<'b>(x: Val<'b>, perm: &[usize]) -> Result<Outcome<'b>> {
    let extents = x.dims()?;
    let is_permutation =
        perm.len() == extents.len() && (0..perm.len()).all(|axis| perm.contains(&axis));
    ensure!(
        is_permutation,
        "{perm:?} is not a permutation of the axes of {}",
        x.ty()
    );
    Ok(match perm.is_sorted() {
        true => Outcome::Same(x),
        false => Outcome::Tensor(
            x.element()?,
            perm.iter().map(|&axis| extents[axis]).collect(),
        ),
    })
}

pub(super) fn slice<'b>(
    x: Val<'b>,
    axis: usize,
    start: Val<'b>,
    size: Val<'b>,
    step: Val<'b>,
) -> Result<Outcome<'b>> {
    guards::has_axis(x, axis)?;
    guards::are_indices(&[start, step])?;
    guards::are_sizes(&[size], "the size of a slice")?;
    let mut extents = x.dims()?;
    let extent = std::mem::replace(&mut extents[axis], size);
    if size == extent
        && start.as_int() == Some(0)
        && (step.as_int() == Some(1) || size.as_int() == Some(1))
    {
        return Ok(Outcome::Same(x));
    }
    let last = start + guards::reach(size, step)?;
    let is_inside = |position: Val<'b>| position.greater_equal(0) & position.less(extent);
    let message = "a slice of {} from position {} is out of range for an extent of {}";
    x.builder().check(
        size.equal(0) | (is_inside(start) & is_inside(last)),
        message,
        &[size, start, extent],
    )?;
    // Only by standing still can a slice be longer than its operand.
    if step.not_equal(0).as_int() == Some(1) {
        x.builder().assume_shape(&extents);
    } else {
        guards::is_shape(&extents)?;
    }
    Ok(Outcome::Tensor(x.element()?, extents))
}

pub(super) fn tile<'b>(x: Val<'b>, repeats: &[Val<'b>]) -> Result<Outcome<'b>> {
    ensure!(
        repeats.len() == x.rank()?,
        "needs one repeat per axis, but has {} for rank {}",
        repeats.len(),
        x.rank()?
    );
    guards::are_sizes(repeats, "a repeat")?;
    let tiled = |(extent, &repeat): (Val<'b>, &Val<'b>)| {
        guards::scaled_size(extent, repeat, "a tiled extent")
    };
    unless_same_shape(
        x,
        &x.dims()?
            .into_iter()
            .zip(repeats)
            .map(tiled)
            .collect::<Result<Vec<_>>>()?,
    )
}

pub(super) fn pad<'b>(x: Val<'b>, fill: Val<'b>, amounts: &[Val<'b>]) -> Result<Outcome<'b>> {
    guards::same_element(x, fill)?;
    ensure!(
        fill.rank()? == 0,
        "the fill value must be a scalar, not {}",
        fill.ty()
    );
    ensure!(
        amounts.len() == 2 * x.rank()?,
        "needs two amounts per axis, but has {} for rank {}",
        amounts.len(),
        x.rank()?
    );
    guards::are_sizes(amounts, "an amount of padding")?;
    let padded = x
        .dims()?
        .into_iter()
        .zip(amounts.chunks(2))
        .map(|(extent, sides)| extent + sides[0] + sides[1]);
    let padded: Vec<_> = padded.collect();
    guards::are_sizes(&padded, "a padded extent")?;
    unless_same_shape(x, &padded)
}

pub(super) fn concat<'b>(parts: &[Val<'b>], axis: usize) -> Result<Outcome<'b>> {
    let first = parts[0];
    guards::has_axis(first, axis)?;
    let mut extents = first.dims()?;
    let mut total = first.dim(axis);
    for (position, &part) in parts.iter().enumerate().skip(1) {
        guards::same_element(first, part)?;
        ensure!(
            part.rank()? == extents.len(),
            "cannot join {} and {}: their ranks differ",
            first.ty(),
            part.ty()
        );
        extents[axis] = part.dim(axis);
        extents = guards::same_extents(&extents, &part.dims()?, "the tensors to join")?;
        total = total + part.dim(axis);
        if position % EXTENTS_PER_CHECK == 0 {
            guards::are_sizes(&[total], "the joined extent")?;
        }
    }
    extents[axis] = total;
    guards::are_sizes(&[total], "the joined extent")?;
    guards::is_shape(&extents)?;
    let mut filled = parts
        .iter()
        .filter(|part| part.dim(axis).as_int() != Some(0));
    Ok(match (filled.next(), filled.next()) {
        (Some(&only), None) => Outcome::Same(only),
        _ => Outcome::Tensor(first.element()?, extents),
    })
}

pub(super) fn window<'b>(
    x: Val<'b>,
    axis: usize,
    sizes: [Val<'b>; 2],
    steps: [Val<'b>; 2],
) -> Result<Outcome<'b>> {
    guards::has_axis(x, axis)?;
    guards::are_sizes(&sizes, "the number or size of the windows")?;
    guards::are_sizes(&steps, "a stride or dilation")?;
    let last = guards::reach(sizes[0], steps[0])? + guards::reach(sizes[1], steps[1])?;
    let mut extents = x.dims()?;
    let fits = sizes[0].equal(0) | sizes[1].equal(0) | last.less(extents[axis]);
    x.builder().check(
        fits,
        "a window reaches position {}, out of range for an extent of {}",
        &[last, extents[axis]],
    )?;
    extents.splice(axis..=axis, sizes);
    guards::is_shape(&extents)?;
    Ok(Outcome::Tensor(x.element()?, extents))
}
