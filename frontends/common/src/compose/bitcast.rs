//! Reads the bits of complex numbers as another type, or the other way round.

use tenon_ir::build::{Result, Val};
use tenon_ir::{ElementType, ensure};

/// The bits of `x` as elements of `to`, where either may be complex. Between types of different
/// widths, the narrow one has an extra last axis. `real_bitcast` does the same for real types.
pub fn bitcast_through_parts(
    x: Val,
    to: ElementType,
    real_bitcast: fn(Val, ElementType) -> Result<Val>,
) -> Result<Val> {
    let from = x.element()?;
    if !from.is_complex() && !to.is_complex() {
        return real_bitcast(x, to);
    }
    let b = x.builder();
    let mut extents = x.dims()?;
    let count_in =
        |wide: ElementType, narrow: ElementType| b.index((wide.bits() / narrow.bits()).into());
    if from.bits() > to.bits() {
        extents.push(count_in(from, to));
    } else if from.bits() < to.bits() {
        ensure!(!extents.is_empty(), "a scalar of {from} does not fill a {to}");
        let found = extents.remove(extents.len() - 1);
        let needed = count_in(to, from);
        b.check(found.equal(needed), "a last axis of {} is not {} parts", &[found, needed])?;
    }

    // Both sides are taken as one row of reals.
    let reals = if from.is_complex() { x.complex_to_pairs() } else { x };
    let [old, new] = [from, to].map(ElementType::part_type);
    let mut row = reals.flatten();
    if old.bits() < new.bits() {
        let width = count_in(new, old);
        row = row.reshape(&[row.dim(0) / width, width]);
    }
    let row = real_bitcast(row, new)?;
    if !to.is_complex() {
        return Ok(row.reshape(&extents));
    }
    extents.push(b.index(2));
    Ok(row.reshape(&extents).pairs_to_complex())
}
