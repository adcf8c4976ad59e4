//! Preconditions that several rules share.

use crate::build::{Result, Val};
use crate::limits::MAX_EXTENT;
use crate::{ElementType, Elementwise, ensure};

pub(super) fn are_indices(values: &[Val]) -> Result<()> {
    for value in values.iter().filter(|value| !value.is_index()) {
        value.rank()?;
        ensure!(false, "expected a tensor<i64>, found {}", value.ty());
    }
    Ok(())
}

/// Each is an index that could be an extent. `what` names one in messages.
pub(super) fn are_sizes(sizes: &[Val], what: &str) -> Result<()> {
    are_indices(sizes)?;
    for &size in sizes {
        let (b, range) = (size.builder(), size.builder().range(size));
        if range.least < 0 {
            b.check(size.greater_equal(0), &format!("{what} is negative: {{}}"), &[size])?;
        }
        if !range.is_modest() {
            b.check(size.less_equal(MAX_EXTENT), &format!("{what} is too large: {{}}"), &[size])?;
        }
    }
    Ok(())
}

/// The product of indices, which must not overflow.
pub(super) fn checked_product<'b>(first: Val<'b>, rest: &[Val<'b>]) -> Result<Val<'b>> {
    let b = first.builder();
    let exact =
        rest.iter().try_fold(b.range(first), |product, &factor| product.combine(Elementwise::Mul, b.range(factor)));
    let is_constant = exact.is_some_and(|range| range.least == range.most);
    if !exact.is_some_and(|range| range.fits(ElementType::I64) || range.is_modest() && !is_constant) {
        ensure!(!is_constant, "the number of elements is too large");
        let wide = |factor: Val<'b>| factor.cast(ElementType::F64);
        let factors = rest.iter().copied().chain([first]).filter(|factor| factor.as_int() != Some(1));
        let estimate = factors.map(wide).reduce(|product, factor| product * factor).unwrap_or(first).abs();
        b.check(estimate.less(2f64.powi(62)), "{} elements are too large a number", &[estimate])?;
    }
    Ok(rest.iter().fold(first, |product, &factor| product * factor))
}

pub(super) fn has_axis(x: Val, axis: usize) -> Result<()> {
    ensure!(axis < x.rank()?, "axis {axis} is out of range for {}", x.ty());
    Ok(())
}

/// The element type that both have.
pub(super) fn same_element(a: Val, b: Val) -> Result<ElementType> {
    ensure!(a.element()? == b.element()?, "the element types of {} and {} differ", a.ty(), b.ty());
    a.element()
}

/// Two lists of extents are equal; the result has the best known of each pair.
pub(super) fn same_extents<'b>(a: &[Val<'b>], b: &[Val<'b>], what: &str) -> Result<Vec<Val<'b>>> {
    ensure!(a.len() == b.len(), "{what} differ in rank: {} and {}", a.len(), b.len());
    for (&a, &b) in a.iter().zip(b).filter(|(a, b)| a != b) {
        a.builder().check(a.equal(b), &format!("{what} differ in an extent: {{}} and {{}}"), &[a, b])?;
    }
    Ok(a.iter().map(|extent| extent.resolved()).collect())
}

/// The extents that all of the tensors have.
pub(super) fn same_shape<'b>(tensors: &[Val<'b>], what: &str) -> Result<Vec<Val<'b>>> {
    tensors[1..].iter().try_fold(tensors[0].dims()?, |extents, other| same_extents(&extents, &other.dims()?, what))
}
