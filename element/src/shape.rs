//! The limits that the shape of every tensor keeps, be it stored, empty or only ever a view.
//!
//! The compiler proves from them that arithmetic on extents cannot wrap, so whatever makes a tensor
//! must hold it to them.

/// The most axes that a tensor may have.
pub const MAX_RANK: usize = 32;

/// The largest extent.
pub const MAX_EXTENT: i64 = 1 << 56;

/// The largest [`volume`].
pub const MAX_VOLUME: i64 = 1 << 62;

/// The product of the extents other than 0, or `None` if the shape is past the limits.
///
/// Unlike the number of elements, this bounds the product of any of the extents of an empty tensor
/// too.
#[inline]
pub fn volume(extents: impl IntoIterator<Item = i64>) -> Option<i64> {
    let mut volume: i64 = 1;
    for extent in extents {
        if !(0..=MAX_EXTENT).contains(&extent) {
            return None;
        }
        volume = volume.checked_mul(extent.max(1))?;
    }
    (volume <= MAX_VOLUME).then_some(volume)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_extent_of_zero_hides_no_others() {
        assert_eq!(volume([3, 0, 5]), Some(15));
        assert_eq!(volume([0, MAX_EXTENT, 64]), Some(MAX_VOLUME));
        assert_eq!(volume([0, MAX_EXTENT, 65]), None);
        assert_eq!(volume([0, 1 << 32, 1 << 32]), None);
        assert_eq!(volume([0, MAX_EXTENT + 1]), None);
        assert_eq!(volume([-1]), None);
    }
}
