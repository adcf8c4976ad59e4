//! Reads and checks the operands of a source op.
//!
//! A wrong rank is an error at once. A wrong extent is one too if it is static, and otherwise fails
//! the run. A parameter called `what` names the operand in the message.

use tenon_ir::build::{Error, Result, Val, axis_in};
use tenon_ir::{ElementType, Elementwise, ensure};

/// The extents of a tensor that must have rank `N`.
pub fn dims_of<'b, const N: usize>(x: Val<'b>, what: &str) -> Result<[Val<'b>; N]> {
    let extents = x.dims()?;
    <[Val; N]>::try_from(&extents[..])
        .map_err(|_| Error::invalid(format!("{what} must have rank {N}, but is {}", x.ty())))
}

/// The tensor, once it is checked to have exactly the `expected` extents.
pub fn shaped<'b>(x: Val<'b>, expected: &[Val<'b>], what: &str) -> Result<Val<'b>> {
    let rank = expected.len();
    ensure!(x.rank()? == rank, "{what} must have rank {rank}, but is {}", x.ty());
    check_extents(&x.dims()?, expected, |axis| {
        format!("{what} has an extent of {{}} on axis {axis}, where {{}} is needed")
    })?;
    Ok(x)
}

/// Checks that two shapes are the same, where neither is the one that the other has to follow.
pub fn check_shapes<'b>(first: &[Val<'b>], second: &[Val<'b>], what: &str) -> Result<()> {
    ensure!(
        first.len() == second.len(),
        "{what} must have the same shape, but have ranks {} and {}",
        first.len(),
        second.len()
    );
    check_extents(first, second, |_| {
        format!("{what} must have the same shape, but have extents {{}} and {{}}")
    })
}

/// Guards each pair of extents that is not already one value.
fn check_extents<'b>(
    first: &[Val<'b>],
    second: &[Val<'b>],
    message_for_axis: impl Fn(usize) -> String,
) -> Result<()> {
    for (axis, (&one, &other)) in first.iter().zip(second).enumerate() {
        if one != other {
            one.builder().check(one.equal(other), &message_for_axis(axis), &[one, other])?;
        }
    }
    Ok(())
}

/// The one element of a tensor, whose rank need not be known.
pub fn scalar(x: Val) -> Val {
    x.then(|_| Ok(x.item(x.element()?)))
}

/// The one element of an integer tensor, as an index.
pub fn index(x: Val) -> Val {
    x.then(|_| {
        ensure!(x.element()?.is_integer(), "expected an integer, found {}", x.ty());
        Ok(scalar(x).cast(ElementType::I64))
    })
}

/// Axes that count from the end if they are negative, none of them twice.
pub fn distinct_axes(axes: &[i64], rank: usize) -> Result<Vec<usize>> {
    let mut resolved = Vec::new();
    for &axis in axes {
        let axis = axis_in(axis, rank)?;
        ensure!(!resolved.contains(&axis), "axis {axis} is given twice");
        resolved.push(axis);
    }
    Ok(resolved)
}

/// The axes of a tensor of `rank` that are in none of the lists.
pub fn other_axes(rank: usize, lists: &[&[usize]]) -> Vec<usize> {
    (0..rank).filter(|axis| !lists.iter().any(|list| list.contains(axis))).collect()
}

/// Combines all elements into a scalar.
pub fn reduce_all(x: Val, combine: Elementwise) -> Val {
    x.then(|_| {
        let axes: Vec<_> = (0..x.rank()?).collect();
        Ok(x.reduce(combine, &axes, false))
    })
}
