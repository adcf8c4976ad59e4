//! Bounds that keep a run safe, and the time to compile linear. None is tuned for speed.

/// A larger frame comes from the run's memory, since the caller's stack may be small.
pub(crate) const MAX_STACK_FRAME_BYTES: usize = 32 << 10;

/// A longer copy must poll, so that its run can be stopped.
pub(crate) const MAX_UNPOLLED_COPY_BYTES: i64 = 1 << 16;

/// How many ops ahead the user of a load or a product is looked for, to merge the two.
pub(crate) const MAX_SINK_DISTANCE: usize = 64;

/// An index that is a longer sum is not taken apart again to form an address.
pub(crate) const MAX_ADDRESS_TERMS: usize = 6;

/// More results are handed over by several functions, since allocating the registers of one takes
/// more than linear time.
pub(crate) const MAX_RESULTS_PER_FUNCTION: usize = 256;
