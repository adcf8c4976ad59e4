//! A scatter as blocks that are written whole.
//!
//! The trailing axes of the updates along which no index varies make one *block*, such as the row
//! of one head at one step. Only the leading axes need an origin for each of their points.

use tenon_ir::build::{Result, Val};
use tenon_ir::{ElementType, Number, Op};

use super::window::Window;
use crate::indexing::is_unit;

/// Writing a block takes about as long as copying this many bytes.
const BLOCK_COST_BYTES: i64 = 256;

pub(super) struct Scatter<'b> {
    pub wrap: bool,
    updates: Val<'b>,
    /// How many leading axes of the updates count blocks.
    counting_axes: usize,
    /// For each axis of the cache.
    coordinates: Vec<Coordinate<'b>>,
}

/// Where a block lies along one axis of the cache.
#[derive(Clone, Copy)]
enum Coordinate<'b> {
    /// At 0, in a unit axis.
    Zero,
    /// At its own position along this axis of the updates. If that is within a block, the block
    /// starts at 0 and has its extent.
    Follows(usize),
    /// At an element of these indices, which broadcast to the updates.
    Indexed(Val<'b>),
}

impl<'b> Scatter<'b> {
    /// `None` if an axis that the cache lacks has an index that would need a check.
    pub(super) fn of(
        window: &Window,
        follows: &[Option<usize>],
        wrap: bool,
        operands: &[Val<'b>],
    ) -> Option<Self> {
        let (&[_, updates], indices) = operands.split_first_chunk()?;
        let mut indices = indices.iter();
        let mut coordinates = vec![Coordinate::Zero; window.rank];
        for (&followed, &along) in follows.iter().zip(&window.axes) {
            let coordinate = match followed {
                Some(axis) => Coordinate::Follows(axis),
                None => Coordinate::Indexed(before_broadcast(*indices.next()?)),
            };
            if let Some(axis) = along {
                coordinates[axis] = coordinate;
            } else if let Coordinate::Indexed(index) = coordinate
                && index.as_uniform() != Some(Number::Int(0))
            {
                return None;
            }
        }
        let counting_axes = counting_axes(&updates.dims().ok()?, &coordinates);
        Some(Self { wrap, updates, counting_axes, coordinates })
    }

    /// Whether it is known to have so many blocks that a copy of the whole state is quicker.
    pub(super) fn is_slower_than_copying(&self, state: Val) -> bool {
        let mut cost = BLOCK_COST_BYTES;
        for axis in 0..self.counting_axes {
            cost = cost.saturating_mul(self.updates.dim(axis).as_int().unwrap_or(1));
        }
        let bytes = state.ty().as_tensor().and_then(|tensor| tensor.static_bytes());
        bytes.is_some_and(|bytes| cost > bytes)
    }

    /// The operands of its `cache.write`.
    pub(super) fn blocks_and_origins(&self) -> Result<[Val<'b>; 2]> {
        let b = self.updates.builder();
        let sizes = self.updates.dims()?;
        let counts = &sizes[..self.counting_axes];
        let mut shape = counts.to_vec();
        let mut origins = Vec::new();
        for &coordinate in &self.coordinates {
            let (start, size) = match coordinate {
                Coordinate::Zero => (b.index(0), b.index(1)),
                Coordinate::Follows(axis) if axis >= counts.len() => (b.index(0), sizes[axis]),
                Coordinate::Follows(axis) => (b.positions(counts, axis), b.index(1)),
                Coordinate::Indexed(indices) => {
                    let extents = aligned_extents(indices, sizes.len());
                    (indices.reshape(&extents[..counts.len()]), b.index(1))
                }
            };
            origins.push(start.broadcast(counts));
            shape.push(size);
        }
        Ok([self.updates.reshape(&shape), b.stack(&origins, counts.len())])
    }
}

/// How many axes of updates of these `sizes` are left once a block has taken all that it can.
fn counting_axes(sizes: &[Val], coordinates: &[Coordinate]) -> usize {
    // The axes of a block must come in the cache's order.
    let mut block_start = coordinates.len();
    for axis in (0..sizes.len()).rev().filter(|&axis| !is_unit(sizes[axis])) {
        let mut followers = Vec::new();
        let mut has_varying_index = false;
        for (cache_axis, &coordinate) in coordinates.iter().enumerate() {
            match coordinate {
                Coordinate::Follows(followed) if followed == axis => followers.push(cache_axis),
                Coordinate::Indexed(indices) => {
                    has_varying_index |= !is_unit(aligned_extents(indices, sizes.len())[axis]);
                }
                Coordinate::Follows(_) | Coordinate::Zero => {}
            }
        }
        match followers[..] {
            [follower] if follower < block_start && !has_varying_index => block_start = follower,
            _ => return axis + 1,
        }
    }
    0
}

/// The smallest tensor that is known to broadcast to these indices.
fn before_broadcast(indices: Val) -> Val {
    match indices.as_uniform() {
        Some(index) => indices.builder().scalar(ElementType::I64, index),
        None => indices.made_by(&Op::Broadcast).map_or(indices, |operands| operands[0]),
    }
}

/// The extents of a tensor, behind as many of 1 as make up `rank`.
fn aligned_extents(tensor: Val, rank: usize) -> Vec<Val> {
    let extents = tensor.dims().expect("the indices of a scatter have a rank");
    [vec![tensor.builder().index(1); rank - extents.len()], extents].concat()
}
