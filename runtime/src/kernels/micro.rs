//! The microkernels under every product and convolution, and the packing that feeds them.
//!
//! A *microkernel* computes a *tile* of the output, a few rows by a few vectors, with all of its
//! sums in registers. It is given a [`Job`] and a list of [`Row`]s:
//!
//! ```text
//!     left operand, in place          right operand, in panels       output
//!
//!     row 0  [segment]..[segment]     | panel 0 | panel 1 | ..       row 0  | tile | tile | ..
//!     row 1  [segment]..[segment]  x  |  depth  |         |       =  row 1  |      |      |
//!     ..                              |    v    |         |          ..
//! ```
//!
//! - A row of the left operand may start anywhere, and is read as contiguous [`Segment`]s that all
//!   rows share. That describes a matrix row as well as the window of a convolution, so neither is
//!   copied.
//! - The right operand is read in *panels*, as a rule two vectors wide. *Packing* copies it so that
//!   each panel is contiguous.
//! - The *depth* is the axis that is summed over. A *unit* is one element, of any of the three.
//!
//! The order in which an element's sum is taken does not depend on the shape of the tile that holds
//! it. So neither does a result depend on how the output is cut into blocks, or on the threads.

mod buffer;
mod copy;
mod depthwise;
mod dot;
mod job;
mod lanes;
mod packing;
mod pairs;
mod quads;
mod selection;
mod sliding;
mod tile;

pub(super) use buffer::Buffer;
pub(super) use copy::StridedMatrix;
pub(super) use job::{Job, Microkernel, Panels, Prefetch, Prefetcher, Row, Rows, Segment};
pub(super) use packing::{MAX_DOT_COLUMNS, PanelLayout};
pub(super) use quads::{QUAD, STEP_ROWS, in_each_byte, read_quads};
pub(super) use selection::Microkernels;

/// The most rows that the microkernels are given at once.
pub(super) const MAX_ROWS: usize = 240;
/// The height of each tallest microkernel divides this, so that so many rows make whole tiles.
pub(super) const ROW_GROUP: usize = 24;
/// The most units that are summed in one pass over a block of the output.
pub(super) const MAX_DEPTH: usize = 768;
/// A sum that takes several passes is cut at multiples of this many units.
pub(super) const DEPTH_ALIGNMENT: usize = 16;
/// With this many blocks for each worker, none waits long for the others to finish.
pub(super) const BLOCKS_PER_WORKER: usize = 6;
