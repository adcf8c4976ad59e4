//! Memory for constants and large buffers.

use bytes::Bytes;
pub use tenon_system::mapping::set_aside;
pub(crate) use tenon_system::pages::{HUGE, Pages, populate};

use crate::host::aligned_bytes;

/// A copy that is aligned for any element and for 128-bit vectors, unless there is no memory for
/// it.
pub fn aligned_copy(bytes: &[u8]) -> Option<Bytes> {
    let mut words =
        bytemuck::try_zeroed_vec::<u128>(bytes.len().div_ceil(size_of::<u128>())).ok()?;
    bytemuck::cast_slice_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
    let mut copy = aligned_bytes(words);
    copy.truncate(bytes.len());
    Some(copy)
}
